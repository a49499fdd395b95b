#include "learn/recipe.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* `folder` is the start of a path, up to a slash. */
static uint64_t read_recipe(const char *folder, size_t length, const char *name) {
    static const char key[] = "fingerprint=";
    char text[FILENAME_MAX];
    snprintf(text, sizeof text, "%.*s%s", (int)length, folder, name);
    FILE *file = fopen(text, "r");
    if (!file)
        return 0;
    uint64_t recipe = 0;
    while (!recipe && fgets(text, sizeof text, file))
        if (strncmp(text, key, strlen(key)) == 0)
            recipe = strtoull(text + strlen(key), NULL, 16);
    fclose(file);
    return recipe;
}

static size_t folder_length(const char *path, size_t length) {
    while (length > 0 && path[length - 1] != '/')
        length--;
    return length;
}

uint64_t lrnn_recipe_of(const char *path) {
    if (strcmp(path, "-") == 0)
        return 0;
    const size_t length = folder_length(path, strlen(path));
    const uint64_t recipe = read_recipe(path, length, "import.ini");
    const bool is_fold = length > 0 && strncmp(path + folder_length(path, length - 1), "fold_", strlen("fold_")) == 0;
    return !recipe && is_fold ? read_recipe(path, length, "../import.ini") : recipe;
}

bool lrnn_check_recipe(lrnn_error *error, const char *path, uint64_t own, uint64_t trained) {
    return !own || !trained || own == trained ||
           lrnn_fail(error, LRNN_BAD_INPUT,
                     "%s: error: its import has other scales or classes than that of the training data; "
                     "import it again with --like and the folder of the training data",
                     path);
}

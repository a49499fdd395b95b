/* Finds the data files of a folder, refuses files that nearly have their names, and reads the recipe of an import. */
#include "data/folder.h"

#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

static bool is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool is_fold(const char *name) {
    return strncmp(name, "fold_", strlen("fold_")) == 0;
}

/* A file that is there but out of reach is reported when it is opened, rather than passed over. */
static bool is_present(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0 || errno != ENOENT;
}

/* The path of `name`, which the layout owns. NULL if nothing is there, or if memory runs out. */
static const char *find_path(lrnn_data_layout *layout, lrnn_heap *heap, const char *folder, const char *name,
                             const char *ending) {
    const size_t length = strlen(folder);
    const char *slash = length > 0 && folder[length - 1] == '/' ? "" : "/";
    const size_t size = length + strlen(slash) + strlen(name) + strlen(ending) + 1;
    char *path = lrnn_allocate(heap, size);
    if (!path)
        return NULL;
    snprintf(path, size, "%s%s%s%s", folder, slash, name, ending);
    if (is_present(path) && LRNN_PUSH(heap, layout->paths, path))
        return path;
    lrnn_release(heap, path, size);
    return NULL;
}

/* ---- The names of data files ---- */

enum { NAME_SIZE = 64 }; /* what is longer resembles none */

enum { TRAINING, VALIDATION, TEST, SIDE_COUNT };

/* For each side, its examples and then its queries. */
static const char usual_names[2 * SIDE_COUNT][sizeof "trainExamples"] = {
    "trainExamples", "trainQueries", "valExamples", "valQueries", "testExamples", "testQueries"};

static const char **file_of(lrnn_data_split *split, uint32_t which) {
    lrnn_data_files *files = which / 2 == TRAINING ? &split->train
                             : which / 2 == TEST   ? &split->test
                                                   : &split->validation;
    return which % 2 ? &files->queries : &files->examples;
}

/* Sets `*path` if the folder has NAME.txt or NAME.txt.gz. Two candidates for one path are an error. */
static void find_file(const char **path, lrnn_data_layout *layout, lrnn_heap *heap, const char *folder,
                      const char *name) {
    for (int is_packed = 0; is_packed < 2; is_packed++) {
        const char *found = find_path(layout, heap, folder, name, is_packed ? ".txt.gz" : ".txt");
        if (found && *path)
            lrnn_fail_in(&heap->error, LRNN_BAD_INPUT, (lrnn_location){.file = *path},
                         "%s stands for the same data; move one of them away", found);
        *path = found ? found : *path;
    }
}

/* Removes the first that occurs of some words, each followed by a zero. Tells whether one does. */
static bool remove_word(char *text, const char *words) {
    for (; *words; words += strlen(words) + 1) {
        char *start = strstr(text, words);
        if (start) {
            memmove(start, start + strlen(words), strlen(start) - strlen(words) + 1);
            return true;
        }
    }
    return false;
}

/* Whether a name without its extension is a usual one but for case, separators, the order and form of its two words,
 * or one typo. */
static bool resembles(const char *stem, uint32_t which) {
    static const char sides[SIDE_COUNT][32] = {"training\0train\0", "validation\0valid\0val\0dev\0", "testing\0test\0"};
    char letters[NAME_SIZE], *end = letters;
    for (const char *at = stem; *at; at++)
        if (!strchr("_- .", *at))
            *end++ = (char)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
    *end = '\0';
    if (lrnn_is_one_typo_away(letters, usual_names[which]))
        return true;
    const bool has_side = remove_word(letters, sides[which / 2]) || which / 2 == TRAINING;
    return has_side && remove_word(letters, which % 2 ? "queries\0query\0" : "examples\0example\0") && !*letters;
}

/* A file that nearly has the name of a missing one would be passed over, and its part of the data lost. A file that is
 * not text counts only under the exact name, so that test_examples.py is left alone. */
static void refuse_near_miss(lrnn_data_split *split, lrnn_data_layout *layout, lrnn_heap *heap, const char *folder,
                             const char *name) {
    char stem[NAME_SIZE];
    snprintf(stem, sizeof stem, "%.*s", NAME_SIZE - 1, name);
    char *dot = strrchr(stem, '.');
    const bool is_packed = dot && strncasecmp(dot, ".gz", sizeof ".gz") == 0;
    while ((dot = strrchr(stem, '.')) &&
           (strncasecmp(dot, ".gz", sizeof ".gz") == 0 || strncasecmp(dot, ".txt", sizeof ".txt") == 0))
        *dot = '\0';
    for (uint32_t which = 0; which < 2 * SIDE_COUNT; which++) {
        const size_t length = strlen(usual_names[which]);
        const bool has_other_ending = strncmp(name, usual_names[which], length) == 0 && name[length] == '.';
        if (*file_of(split, which) || !(has_other_ending || resembles(stem, which)))
            continue;
        const char *path = find_path(layout, heap, folder, name, "");
        if (path && !is_folder(path))
            lrnn_fail_in(&heap->error, LRNN_BAD_INPUT, (lrnn_location){.file = path},
                         "under this name it would not be read; call it %s.txt%s, or move it out of the folder",
                         usual_names[which], is_packed ? ".gz" : "");
    }
}

/* Such as fold1, Fold_1 or fold-1. */
static void refuse_near_fold(lrnn_data_layout *layout, lrnn_heap *heap, const char *folder, const char *name) {
    if (strncasecmp(name, "fold", strlen("fold")) != 0 || is_fold(name))
        return;
    const char *number = name + strlen("fold") + strspn(name + strlen("fold"), "_- .");
    const char *path = lrnn_is_digit(*number) ? find_path(layout, heap, folder, name, "") : NULL;
    if (path && is_folder(path))
        lrnn_fail_in(&heap->error, LRNN_BAD_INPUT, (lrnn_location){.file = path},
                     "under this name it would not be read; call it fold_%s, or move it out of the folder", number);
}

static DIR *open_listing(lrnn_heap *heap, const char *folder) {
    DIR *listing = opendir(folder);
    if (!listing)
        lrnn_fail(&heap->error, LRNN_IO_ERROR, "cannot open %s: %s", folder, strerror(errno));
    return listing;
}

static bool check_names(lrnn_data_split *split, lrnn_data_layout *layout, lrnn_heap *heap, const char *folder) {
    DIR *listing = open_listing(heap, folder);
    if (!listing)
        return false;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (entry->d_name[0] != '.')
            refuse_near_miss(split, layout, heap, folder, entry->d_name);
        refuse_near_fold(layout, heap, folder, entry->d_name);
    }
    closedir(listing);
    return heap->error.status == LRNN_OK;
}

/* ---- Folders ---- */

static bool lend_examples(lrnn_heap *heap, lrnn_data_files *files, const char *examples) {
    if (!files->examples && files->queries && !(files->examples = examples))
        return lrnn_fail(&heap->error, LRNN_BAD_INPUT, "%s has no examples.txt or trainExamples.txt beside it",
                         files->queries);
    return true;
}

static bool find_split(lrnn_data_split *split, lrnn_data_layout *layout, lrnn_heap *heap, const char *folder,
                       const char *outer_examples) {
    lrnn_data_files *train = &split->train;
    *split = (lrnn_data_split){0};
    for (uint32_t which = 0; which < 2 * SIDE_COUNT; which++)
        find_file(file_of(split, which), layout, heap, folder, usual_names[which]);
    find_file(&train->examples, layout, heap, folder, "examples");
    find_file(&train->queries, layout, heap, folder, "queries");
    if (!check_names(split, layout, heap, folder))
        return false;
    const char *examples = train->examples ? train->examples : outer_examples;
    return lend_examples(heap, train, examples) && lend_examples(heap, &split->validation, examples) &&
           lend_examples(heap, &split->test, examples);
}

static bool holds_data(const lrnn_data_split *split) {
    return split->train.examples || split->validation.examples || split->test.examples;
}

static bool refuse_empty(lrnn_heap *heap, const char *folder) {
    return lrnn_fail(&heap->error, LRNN_BAD_INPUT,
                     "the folder %s has no examples.txt or trainExamples.txt; "
                     "give files of other names as EXAMPLES [QUERIES]",
                     folder);
}

/* Shorter names first, so that numbers come in order. */
static int compare_fold_paths(const void *a, const void *b) {
    const char *first = *(char *const *)a, *second = *(char *const *)b;
    return strlen(first) == strlen(second) ? strcmp(first, second) : strlen(first) < strlen(second) ? -1 : 1;
}

static bool find_folds(lrnn_data_layout *layout, lrnn_heap *heap, const char *folder) {
    DIR *listing = open_listing(heap, folder);
    if (!listing)
        return false;
    const uint32_t first = layout->paths.count;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (is_fold(entry->d_name))
            find_path(layout, heap, folder, entry->d_name, "");
    closedir(listing);
    const uint32_t end = layout->paths.count;
    if (end > first)
        qsort(layout->paths.items + first, end - first, sizeof *layout->paths.items, compare_fold_paths);
    for (uint32_t i = first; i < end; i++) {
        const char *path = layout->paths.items[i];
        lrnn_data_split fold;
        if (!is_folder(path))
            continue;
        if (!find_split(&fold, layout, heap, path, layout->split.train.examples) ||
            !(holds_data(&fold) || refuse_empty(heap, path)) || !LRNN_PUSH(heap, layout->folds, fold))
            return false;
    }
    return heap->error.status == LRNN_OK;
}

bool lrnn_find_data(lrnn_data_layout *layout, lrnn_heap *heap, const char *path, const char *queries) {
    *layout = (lrnn_data_layout){0};
    if (!is_folder(path)) {
        layout->split.train = (lrnn_data_files){.examples = path, .queries = queries};
        return true;
    }
    if (queries)
        return lrnn_fail(&heap->error, LRNN_BAD_INPUT, "%s is a folder: to go with %s, name an examples file", path,
                         queries);
    return find_split(&layout->split, layout, heap, path, NULL) && find_folds(layout, heap, path) &&
           (holds_data(&layout->split) || layout->folds.count > 0 || refuse_empty(heap, path));
}

void lrnn_data_layout_free(lrnn_data_layout *layout, lrnn_heap *heap) {
    for (uint32_t i = 0; i < layout->paths.count; i++)
        lrnn_release(heap, layout->paths.items[i], strlen(layout->paths.items[i]) + 1);
    LRNN_FREE(heap, layout->paths);
    LRNN_FREE(heap, layout->folds);
    *layout = (lrnn_data_layout){0};
}

/* ---- What the importer leaves ---- */

static size_t folder_length(const char *path, size_t length) {
    while (length > 0 && path[length - 1] != '/')
        length--;
    return length;
}

bool lrnn_find_beside(char path[FILENAME_MAX], const char *data_path, const char *name) {
    snprintf(path, FILENAME_MAX, "%.*s%s", (int)folder_length(data_path, strlen(data_path)), data_path, name);
    return strcmp(data_path, "-") != 0 && is_present(path);
}

static uint64_t read_recipe(const char *data_path, const char *name) {
    static const char key[] = "fingerprint=";
    char text[FILENAME_MAX];
    FILE *file = lrnn_find_beside(text, data_path, name) ? fopen(text, "r") : NULL;
    if (!file)
        return 0;
    uint64_t recipe = 0;
    while (!recipe && fgets(text, sizeof text, file))
        if (strncmp(text, key, strlen(key)) == 0)
            recipe = strtoull(text + strlen(key), NULL, 16);
    fclose(file);
    return recipe;
}

uint64_t lrnn_recipe_of(const char *path) {
    const size_t length = folder_length(path, strlen(path));
    const uint64_t recipe = read_recipe(path, LRNN_RECIPE_FILE);
    const bool is_in_fold = length > 0 && is_fold(path + folder_length(path, length - 1));
    return !recipe && is_in_fold ? read_recipe(path, "../" LRNN_RECIPE_FILE) : recipe;
}

bool lrnn_check_recipe(lrnn_error *error, const char *path, uint64_t own, uint64_t trained) {
    return !own || !trained || own == trained ||
           lrnn_fail_in(error, LRNN_BAD_INPUT, (lrnn_location){.file = path},
                        "its import has other scales or classes than that of the training data; "
                        "import it again with --like and the folder of the training data");
}

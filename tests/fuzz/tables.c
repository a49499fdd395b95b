/* Any bytes as a cell with a date, and as the import.ini that the trainer reads. */
#include "input.h"

#include "base/date.h"
#include "dataset/recipe.h"
#include "import/import.h"

#include <stdlib.h>

/* The rules must take a date for the day that the importer took it for. */
static void check_date(const char *cell, char order) {
    enum { FIRST_DAY = -719162, LAST_DAY = 2932896 };
    const double days = days_in(cell, order);
    if (!(days >= FIRST_DAY && days < LAST_DAY))
        return;
    char text[DATE_BYTES];
    double again;
    spell_date(text, days);
    fuzz_require(lrnn_scan_date(&again, text, strlen(text)) && fabs(again - days) < 1e-9, "a date reads back");
}

static void check_recipe(fuzz_part whole) {
    g_autofree char *folder = g_path_get_dirname(fuzz_file(0, &whole, 1));
    g_autofree char *path = g_build_filename(folder, "import.ini", NULL);
    fuzz_require(rename(fuzz_file(0, &whole, 1), path) == 0, "the scratch file can be renamed");
    lrnn_heap heap = {0};
    lrnn_recipe recipe = {0};
    lrnn_characters cell = {0};
    fuzz_require(lrnn_read_recipe(&recipe, &heap, path), "any text is a recipe");
    for (uint32_t i = 0; i < recipe.lines.count; i++) {
        const lrnn_recipe_line *line = &recipe.lines.items[i];
        fuzz_require(lrnn_recipe_value(&recipe, line, line->key) != NULL, "a line is found in its group");
        lrnn_cell_of_constant(&cell, &heap, lrnn_row_of_query(line->value));
    }
    LRNN_FREE(&heap, cell);
    lrnn_recipe_free(&recipe, &heap);
    remove(path);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    const fuzz_part whole = {bytes, size};
    char *text = fuzz_text(whole);
    lrnn_scan_date(&(double){0}, (const char *)bytes, size);
    for (size_t i = 0; i < sizeof "dmy"; i++)
        check_date(text, "dmy"[i]);
    free(text);
    check_recipe(whole);
    return 0;
}

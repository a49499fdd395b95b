#include "dataset/recipe.h"

#include "base/text.h"
#include "data/folder.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { READ_BYTES = 1 << 16 };

/* False with no error if there is no such file. The text ends in a zero. */
static bool read_beside(lrnn_characters *text, lrnn_heap *heap, const char *data_path, const char *name) {
    char path[FILENAME_MAX];
    if (!data_path || !lrnn_find_beside(path, data_path, name))
        return false;
    FILE *file = fopen(path, "rb");
    if (!file)
        return lrnn_fail(&heap->error, LRNN_IO_ERROR, "cannot read %s: %s", path, strerror(errno));
    while (!feof(file) && !ferror(file) && LRNN_RESERVE(heap, *text, (size_t)text->count + READ_BYTES + 1))
        text->count += (uint32_t)fread(text->items + text->count, 1, READ_BYTES, file);
    if (ferror(file))
        lrnn_fail(&heap->error, LRNN_IO_ERROR, "cannot read %s: %s", path, strerror(errno));
    fclose(file);
    return heap->error.status == LRNN_OK && LRNN_PUSH(heap, *text, '\0');
}

/* Ends the line that starts at `*at`, and moves on to the next. NULL after the last. */
static char *next_line(char **at) {
    char *line = *at;
    const size_t length = strcspn(line, "\r\n");
    if (!*line)
        return NULL;
    *at += length + strspn(line + length, "\r\n");
    line[length] = '\0';
    return line;
}

/* ---- import.ini ---- */

/* The escapes are those of GLib's key files. */
static void unescape(char *value, bool is_list) {
    static const char letters[] = "sntr", meanings[] = " \n\t\r";
    char *out = value;
    for (const char *at = value; *at; at++) {
        if (*at == '\\' && at[1]) {
            const char *letter = strchr(letters, *++at);
            *out++ = *(letter ? &meanings[letter - letters] : at);
        } else {
            *out++ = *(is_list && *at == ';' ? LRNN_LIST_END : at);
        }
    }
    *out = '\0';
}

bool lrnn_read_recipe(lrnn_recipe *recipe, lrnn_heap *heap, const char *data_path) {
    if (!read_beside(&recipe->text, heap, data_path, LRNN_RECIPE_FILE))
        return false;
    const char *group = "";
    for (char *at = recipe->text.items, *line; (line = next_line(&at));) {
        char *sign = strchr(line, '=');
        group = *line == '[' ? line : group;
        if (*line == '[' || !sign)
            continue;
        *sign = '\0';
        unescape(sign + 1,
                 strcmp(line, "labels") == 0 || strcmp(line, "categories") == 0 || strcmp(line, "parts") == 0);
        if (!LRNN_PUSH(heap, recipe->lines, (lrnn_recipe_line){group, line, sign + 1}))
            return false;
    }
    return true;
}

void lrnn_recipe_free(lrnn_recipe *recipe, lrnn_heap *heap) {
    LRNN_FREE(heap, recipe->text);
    LRNN_FREE(heap, recipe->lines);
}

const char *lrnn_recipe_value(const lrnn_recipe *recipe, const lrnn_recipe_line *line, const char *key) {
    const lrnn_recipe_line *at = line, *const end = recipe->lines.items + recipe->lines.count;
    while (at > recipe->lines.items && at[-1].group == line->group)
        at--;
    for (; at < end && at->group == line->group; at++)
        if (strcmp(at->key, key) == 0)
            return at->value;
    return NULL;
}

/* ---- Rows ---- */

lrnn_text lrnn_row_of_query(const char *text) {
    const char *bracket = strchr(text, '(');
    return bracket && bracket[1] ? (lrnn_text){bracket + 1, (uint32_t)strlen(bracket + 1) - 1} : (lrnn_text){"", 0};
}

bool lrnn_unescape_cell(lrnn_characters *out, lrnn_heap *heap, lrnn_text name) {
    const char *at = name.text, *const end = name.text + name.length;
    if (!LRNN_RESERVE(heap, *out, (size_t)name.length + 1))
        return false;
    for (out->count = 0; at < end; at++) {
        const bool is_code =
            *at == '%' && end - at > 2 && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]);
        out->items[out->count++] = (char)(is_code ? strtol((char[]){at[1], at[2], '\0'}, NULL, 16) : *at);
        at += is_code ? 2 : 0;
    }
    out->items[out->count] = '\0';
    return true;
}

bool lrnn_cell_of_constant(lrnn_characters *out, lrnn_heap *heap, lrnn_text constant) {
    const bool is_quoted = constant.length > 1 && (*constant.text == '\'' || *constant.text == '"');
    return lrnn_unescape_cell(out, heap, is_quoted ? (lrnn_text){constant.text + 1, constant.length - 2} : constant);
}

/* ---- cutoffs.txt ---- */

typedef struct {
    lrnn_names rows;
    LRNN_ARRAY(double) times; /* of each */
} cutoff_table;

static bool read_cutoffs(cutoff_table *table, lrnn_heap *heap, const char *data_path) {
    lrnn_characters text = {0};
    bool ok = read_beside(&text, heap, data_path, LRNN_CUTOFFS_FILE);
    for (char *at = text.items, *line; ok && at && (line = next_line(&at));) {
        double time;
        const char *tab = lrnn_scan_number(&time, line, NULL);
        if (tab == line || *tab != '\t')
            ok = lrnn_fail(&heap->error, LRNN_BAD_INPUT,
                           "the " LRNN_CUTOFFS_FILE " beside %s is not as the importer wrote it", data_path);
        else if (lrnn_names_add(heap, &table->rows, tab + 1, (uint32_t)strlen(tab + 1)) == table->times.count)
            ok = LRNN_PUSH(heap, table->times, time);
    }
    LRNN_FREE(heap, text);
    return ok && heap->error.status == LRNN_OK;
}

/* The queries of one row share a lot, and so stay together. */
static bool list_items(lrnn_split_item *items, lrnn_heap *heap, const cutoff_table *table,
                       const lrnn_selection *queries) {
    for (uint32_t i = 0; i < queries->queries.count; i++) {
        const char *text = lrnn_selected(queries, i)->text;
        const lrnn_text row = lrnn_row_of_query(text);
        const uint32_t known = lrnn_names_find(&table->rows, row.text, row.length);
        if (known >= table->times.count)
            return lrnn_fail(&heap->error, LRNN_BAD_INPUT,
                             "%s: the data has times, but " LRNN_CUTOFFS_FILE
                             " has none for %.160s; add it, or remove that file to "
                             "divide the queries at random",
                             lrnn_place_of(queries, i).text, text);
        items[i] = (lrnn_split_item){.lot = lrnn_mix(0, known + 1), .stratum = table->times.items[known]};
    }
    return true;
}

bool lrnn_split_by_cutoffs(uint32_t *part_of, lrnn_heap *heap, const lrnn_selection *queries, lrnn_split_parts parts) {
    const lrnn_data_files *files = queries->dataset->files;
    const uint32_t count = queries->queries.count;
    cutoff_table table = {0};
    lrnn_split_item *items = NULL;
    bool ok = files && !files->examples_text && read_cutoffs(&table, heap, files->examples);
    ok = ok && (items = lrnn_allocate(heap, count * sizeof *items));
    ok = ok && list_items(items, heap, &table, queries);
    ok = ok && lrnn_split_in_order(part_of, heap, items, count, parts) > 1;
    lrnn_release(heap, items, count * sizeof *items);
    lrnn_names_free(heap, &table.rows);
    LRNN_FREE(heap, table.times);
    return ok;
}

/* Reads a table as people save it. libcsv cuts it into records; the first of them show the separator and the header. */
#include "read.h"
#include "text.h"

#include <csv.h>
#include <string.h>

enum { SAMPLE_RECORDS = 100, LONGEST_TITLE = 20, MOST_COLUMNS = 100000 };

typedef struct {
    uint32_t first, count; /* of its cells */
    uint32_t line;
} record;

typedef struct {
    GPtrArray *cells;
    GArray *records; /* but for those with only empty cells */
    record open;
    bool is_filled, has_closed;
    uint32_t unclosed_line; /* of a quote that never ends, or 0 */
} sheet;

static void free_sheet(sheet *s) {
    g_ptr_array_unref(s->cells);
    g_array_unref(s->records);
}

static const record *record_at(const sheet *s, uint32_t index) {
    return &g_array_index(s->records, record, index);
}

static const char *cell_of(const sheet *s, const record *r, uint32_t position) {
    return position < r->count ? s->cells->pdata[r->first + position] : NULL;
}

static void take_cell(void *text, size_t length, void *user) {
    sheet *s = user;
    const char *cell = trim_cell(text, length);
    g_ptr_array_add(s->cells, (void *)cell);
    s->is_filled |= cell != NULL;
}

static void close_record(int ending, void *user) {
    (void)ending;
    sheet *s = user;
    s->open.count = s->cells->len - s->open.first;
    if (s->is_filled)
        g_array_append_val(s->records, s->open);
    s->open.first = s->cells->len;
    s->is_filled = false;
    s->has_closed = true;
}

static size_t line_length(const char *at) {
    const size_t length = strcspn(at, "\r\n");
    return length + (at[length] != '\0') + (at[length] == '\r' && at[length + 1] == '\n');
}

/* A line at a time, so that each record knows where it began. */
static sheet cut_records(const char *text, char separator, uint32_t most) {
    sheet s = {.cells = g_ptr_array_new(), .records = g_array_new(false, false, sizeof(record)), .has_closed = true};
    struct csv_parser parser;
    csv_init(&parser, CSV_REPALL_NL);
    csv_set_delim(&parser, (unsigned char)separator);
    for (uint32_t line = 1; *text && s.records->len < most; line++) {
        const size_t length = line_length(text);
        s.open.line = s.has_closed ? line : s.open.line;
        s.has_closed = false;
        csv_set_blk_size(&parser, csv_get_buffer_size(&parser) + length);
        if (csv_parse(&parser, text, length, take_cell, close_record, &s) != length)
            fail(NULL, "%s", csv_strerror(csv_error(&parser)));
        text += length;
    }
    csv_set_opts(&parser, CSV_STRICT | CSV_STRICT_FINI);
    if (csv_fini(&parser, take_cell, close_record, &s) != 0)
        s.unclosed_line = s.open.line;
    csv_free(&parser);
    return s;
}

/* The number of cells that most of the first records have, and how many have it. Of two, the greater. */
static uint32_t usual_width(const sheet *s, uint32_t *support) {
    const uint32_t count = MIN(s->records->len, SAMPLE_RECORDS);
    uint32_t usual = 0;
    *support = 0;
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t width = record_at(s, i)->count;
        uint32_t alike = 0;
        for (uint32_t j = 0; j < count; j++)
            alike += record_at(s, j)->count == width;
        if (alike > *support || (alike == *support && width > usual)) {
            usual = width;
            *support = alike;
        }
    }
    return usual;
}

/* The one that cuts most records alike. The comma loses a tie, since it is also a decimal mark. */
static char find_separator(const char *text) {
    char best = '\t';
    uint32_t best_support = 0;
    for (const char *separator = "\t;|,"; *separator; separator++) {
        sheet s = cut_records(text, *separator, SAMPLE_RECORDS);
        uint32_t support;
        if (usual_width(&s, &support) > 1 && support > best_support) {
            best = *separator;
            best_support = support;
        }
        free_sheet(&s);
    }
    return best;
}

static uint32_t count_cells(const sheet *s, const record *r, bool (*test)(const char *)) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < r->count; i++)
        count += cell_of(s, r, i) && (!test || test(cell_of(s, r, i)));
    return count;
}

/* Titles have fewer cells than the rows below, or leave half of them empty. */
static uint32_t skip_titles(const sheet *s) {
    uint32_t support, fullest = 0;
    const uint32_t width = usual_width(s, &support), count = MIN(s->records->len, LONGEST_TITLE);
    for (uint32_t i = 0; i < count; i++)
        fullest = MAX(fullest, MIN(width, count_cells(s, record_at(s, i), NULL)));
    for (uint32_t i = 0; i < count; i++) {
        const record *r = record_at(s, i);
        const uint32_t filled = count_cells(s, r, NULL) + !cell_of(s, r, 0);
        if (filled + (r->count >= width) >= fullest && (filled > 2 || filled >= fullest))
            return i;
        if (r->count >= width && filled > 2 && filled > fullest / 2)
            return i;
    }
    return 0;
}

static bool is_number_or_missing(const char *cell) {
    return is_number(cell) || means_missing(cell);
}

static void name_columns(table *t, const origin *from, const sheet *s, const record *header) {

    for (uint32_t i = 0; i < header->count; i++) {
        const char *name = cell_of(s, header, i);
        const column *c = add_column(t, name ? name : i == 0 ? "" : text_of_count(i + 1), from);
        if (g_hash_table_size(t->columns_by_name) < t->columns->len)
            fail(text_of("%s:%u", from->name, header->line),
                 "two columns are named '%s'; if this row is data, give --no-header", shown(c->name));
    }
}

static bool repeats(const sheet *s, const record *r, const record *header) {
    for (uint32_t i = 0; i < r->count; i++)
        if (g_strcmp0(cell_of(s, r, i), cell_of(s, header, i)) != 0)
            return false;
    return r->count > 1;
}

static bool is_total(const sheet *s, const record *r) {
    static const char *const words[] = {"total", "totals", "total:", "grand total", "sum", NULL};
    uint32_t first = 0;
    while (!cell_of(s, r, first))
        first++;
    const uint32_t numbers = count_cells(s, r, is_number);
    return g_strv_contains(words, folded(cell_of(s, r, first))) && numbers + 1 == count_cells(s, r, NULL) && numbers;
}

/* Empty cells at the end of a row do no harm, but a row that is too short or too long would shift its values. */
static void add_row(table *t, const origin *from, const sheet *s, const record *r, uint32_t least) {
    uint32_t count = r->count;
    while (count > t->columns->len && !cell_of(s, r, count - 1))
        count--;
    if (count < least || count > t->columns->len)
        fail(text_of("%s:%u", from->name, r->line), "this row has %u cell%s, but the table has %u columns; %s", count,
             count == 1 ? "" : "s", t->columns->len,
             count < least ? "complete it, or remove it if it is a remark" : "quote cells that hold the separator");
    for (uint32_t i = 0; i < t->columns->len; i++)
        g_ptr_array_add(column_at(t, i)->cells, (void *)cell_of(s, r, i));
    g_array_append_val(from->lines, r->line);
    t->row_count++;
}

static void fill_table(table *t, const origin *from, const sheet *s, header_rule rule) {
    const uint32_t start = rule == NO_HEADER ? 0 : skip_titles(s);
    const record *top = record_at(s, start);
    const bool has_header = rule == HEADER || (rule == HEADER_UNLESS_NUMBERS &&
                                               count_cells(s, top, NULL) > count_cells(s, top, is_number_or_missing));
    const char *place = text_of("%s:%u", from->name, top->line);
    if (top->count > MOST_COLUMNS)
        fail(place, "a table may have %d columns, and this has %u", MOST_COLUMNS, top->count);
    if (start > 0)
        note(place, "the table starts here; what stands above is taken for a title");
    if (has_header && rule != HEADER && 2 * count_cells(s, top, is_number) > top->count)
        note(place, "this row is taken for the header; if it is data, give --no-header");
    if (has_header)
        name_columns(t, from, s, top);
    else
        for (uint32_t i = 0; i < top->count; i++)
            add_column(t, text_of_count(i + 1), from);
    uint32_t least = top->count;
    while (!cell_of(s, top, least - 1))
        least--;
    for (uint32_t i = start + has_header; i < s->records->len; i++) {
        const record *r = record_at(s, i);
        if (has_header && i + 1 == s->records->len && is_total(s, r))
            note(text_of("%s:%u", from->name, r->line), "this row of totals is left out");
        else if (!has_header || !repeats(s, r, top))
            add_row(t, from, s, r, least);
    }
    while (t->columns->len > least && t->row_count > 0) {
        const GPtrArray *cells = column_at(t, t->columns->len - 1)->cells;
        for (guint row = 0; row < cells->len; row++)
            if (cells->pdata[row])
                return;
        const column *empty = g_ptr_array_steal_index(t->columns, t->columns->len - 1);
        g_hash_table_remove(t->columns_by_name, empty->folded_name);
    }
}

static void check_bytes(const GString *bytes, const char *name) {
    const char *bad;
    if (bytes->len >= G_MAXINT32)
        fail(name, "a table may have up to 2 GiB of text");
    if (g_utf8_validate_len(bytes->str, bytes->len, &bad))
        return;
    uint32_t line = 1;
    for (const char *at = bytes->str; at + strcspn(at, "\r\n") < bad; at += line_length(at))
        line++;
    fail(text_of("%s:%u", name, line), "%s; save the table as CSV in UTF-8",
         *bad ? "this is not UTF-8 text" : "text cannot hold a zero byte");
}

static const char *table_name(const char *path) {
    char *name = keep(g_path_get_basename(strcmp(path, "-") == 0 ? "input" : path));
    if (g_str_has_suffix(name, ".gz"))
        *strrchr(name, '.') = '\0';
    if (has_ending(name, ".csv") || has_ending(name, ".tsv") || has_ending(name, ".txt"))
        *strrchr(name, '.') = '\0';
    return name;
}

table *parse_csv(GString *bytes, const char *path, header_rule header) {
    origin *from = NEW(origin, 1);
    from->name = strcmp(path, "-") == 0 ? "<stdin>" : path;
    from->lines = g_array_new(false, false, sizeof(uint32_t));
    check_bytes(bytes, from->name);
    const char *text = bytes->str + (g_str_has_prefix(bytes->str, "\xef\xbb\xbf") ? 3 : 0);
    from->separator = find_separator(text);
    sheet s = cut_records(text, from->separator, UINT32_MAX);
    g_string_free(bytes, true);
    if (s.unclosed_line)
        fail(text_of("%s:%u", from->name, s.unclosed_line), "a quote in this row is never closed");
    if (s.records->len == 0)
        fail(from->name, "the file is empty");
    table *t = new_table(table_name(path));
    fill_table(t, from, &s, header);
    free_sheet(&s);
    return t;
}

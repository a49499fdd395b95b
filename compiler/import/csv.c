/* Reads a table as people save it: finds its header below any titles, and checks that each row fits. */
#include "import/read.h"
#include "import/records.h"
#include "import/text.h"

#include <string.h>

enum { LONGEST_TITLE = 20, MOST_COLUMNS = 100000 };

typedef struct {
    const options *options;
    header_rule rule;
    origin *from;
    sheet sheet;
    table *table;
    uint32_t least_cells; /* of a row; more columns are those without a name */
} reading;

static const char *place_of_line(const origin *from, uint32_t line) {
    return text_of("%s:%u", from->name, line);
}

static uint32_t count_cells(const sheet *s, const record *r, bool (*test)(const char *)) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < r->count; i++)
        count += cell_of(s, r, i) && (!test || test(cell_of(s, r, i)));
    return count;
}

static bool is_number_or_missing(const char *cell) {
    return is_number(cell) || means_missing(cell);
}

static bool holds_names(const sheet *s, const record *r) {
    return count_cells(s, r, NULL) > count_cells(s, r, is_number_or_missing);
}

/* Titles have fewer cells than the rows below, or leave half of them empty. */
static uint32_t skip_titles(const sheet *s) {
    uint32_t fullest = 0;
    const uint32_t width = usual_width(s), count = MIN(s->records->len, LONGEST_TITLE);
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

/* The header, or else the first row. Without a header, numbers with gaps are a row and no title. */
static uint32_t find_top(const reading *in) {
    const sheet *s = &in->sheet;
    if (in->rule != HEADER && in->rule != HEADER_UNLESS_NUMBERS)
        return 0;
    uint32_t top = skip_titles(s);
    if (in->rule != HEADER && !holds_names(s, record_at(s, top)))
        while (top > 0 && !holds_names(s, record_at(s, top - 1)))
            top--;
    return top;
}

/* pandas names columns 0, 1, 2 and so on, after an index without a name. */
static bool counts_from_zero(const sheet *s, const record *r) {
    const uint32_t first = !cell_of(s, r, 0);
    for (uint32_t i = first; i < r->count; i++)
        if (g_strcmp0(cell_of(s, r, i), text_of_count(i - first)) != 0)
            return false;
    return r->count > 2;
}

static bool names_target_by_position(const options *o, uint32_t width) {
    for (char **name = o->targets; name && *name; name++)
        if (g_ascii_string_to_unsigned(*name, 10, 1, width, NULL, NULL))
            return true;
    return false;
}

/* Whether it is safe to take the top row for what its cells suggest. */
static bool check_top(const reading *in, uint32_t index, bool has_header) {
    const sheet *s = &in->sheet;
    const record *top = record_at(s, index), *above = index > 0 ? top - 1 : NULL;
    const char *place = place_of_line(in->from, top->line);
    const bool is_guess = in->rule == HEADER_UNLESS_NUMBERS;
    const uint32_t numbers = count_cells(s, top, is_number);
    const bool has_many_numbers = 2 * numbers > top->count;
    const uint64_t errors = error_count();
    if (top->count > MOST_COLUMNS)
        report_error(in->from, place, "a table may have %d columns, and this has %u", MOST_COLUMNS, top->count);
    else if (above && is_guess && numbers > 0 && above->count > 1 && above->count + 1 == top->count &&
             count_cells(s, above, NULL) == above->count)
        report_error(in->from, place_of_line(in->from, above->line),
                     "the header has %u names for %u columns; add the name that is missing, or give --header if the "
                     "next row is the header",
                     above->count, top->count);
    else if (is_guess && (has_header ? has_many_numbers && names_target_by_position(in->options, top->count)
                                     : counts_from_zero(s, top)))
        report_error(in->from, place, "this row may be the header or data; give --header or --no-header");
    else if (above)
        note(place, "the table starts here; what stands above is taken for a title");
    if (error_count() == errors && is_guess && has_header && has_many_numbers)
        note(place, "this row is taken for the header; if it is data, give --no-header");
    return error_count() == errors;
}

/* As below a row that names groups of columns: it has only words, and the row after it has numbers. */
static bool is_second_header(const sheet *s, uint32_t index) {
    return index + 1 < s->records->len && count_cells(s, record_at(s, index), is_number_or_missing) == 0 &&
           count_cells(s, record_at(s, index + 1), is_number) > 0;
}

/* False if the row is likely no header, so that further errors would mislead. */
static bool name_columns(const reading *in, uint32_t index) {
    const record *header = record_at(&in->sheet, index);
    const char *place = place_of_line(in->from, header->line);
    bool has_repeats = false;
    for (uint32_t i = 0; i < header->count; i++) {
        const char *name = cell_of(&in->sheet, header, i);
        name = name ? name : i == 0 ? "" : text_of_count(i + 1);
        const bool is_taken = column_named(in->table, name);
        if (is_taken && is_second_header(&in->sheet, index + 1)) {
            report_error(in->from, place,
                         "the header has two rows, and in this one two columns are named '%s'; keep one header row, "
                         "with a name for each column",
                         shown(name));
            return false;
        }
        if (is_taken)
            report_error(in->from, place,
                         "two columns are named '%s'; rename one, or give --no-header if this row is data",
                         shown(name));
        column *c = add_column(in->table, is_taken ? text_of("%s (column %u)", name, i + 1) : name, in->from);
        c->role = is_taken ? IGNORED : UNDECIDED;
        has_repeats |= is_taken;
    }
    return !has_repeats || count_cells(&in->sheet, header, is_number) == 0;
}

static bool repeats(const sheet *s, const record *r, const record *header) {
    for (uint32_t i = 0; i < r->count; i++)
        if (g_strcmp0(cell_of(s, r, i), cell_of(s, header, i)) != 0)
            return false;
    return r->count > 1;
}

/* As a line that is drawn under a header, or a row of units for columns without any. */
static bool holds_only_dashes(const sheet *s, const record *r) {
    for (uint32_t i = 0; i < r->count; i++)
        if (cell_of(s, r, i) && cell_of(s, r, i)[strspn(cell_of(s, r, i), "-")])
            return false;
    return true;
}

static const char *advice_on_row(const reading *in, bool is_short) {
    if (in->rule == TUDATASET_FILE)
        return text_of("lines of different lengths, as of labels that change over time, cannot be imported: make them "
                       "alike, or give --ignore '%s'",
                       shown(keep(g_path_get_basename(in->from->name))));
    if (!is_short)
        return "quote cells that hold the separator";
    return in->table->row_count == 0 && in->rule == NO_HEADER ? "complete it, or remove it if it is a title"
                                                              : "complete it, or remove it if it is a remark";
}

/* Empty cells at the end of a row do no harm, but a row that is too short or too long would shift its values. */
static void add_row(const reading *in, const record *r) {
    table *t = in->table;
    uint32_t count = r->count;
    while (count > t->columns->len && !cell_of(&in->sheet, r, count - 1))
        count--;
    if (count < in->least_cells || count > t->columns->len) {
        report_error(t, place_of_line(in->from, r->line), "this row has %u cell%s, but the table has %u column%s; %s",
                     count, count == 1 ? "" : "s", t->columns->len, t->columns->len == 1 ? "" : "s",
                     advice_on_row(in, count < in->least_cells));
        t->is_damaged = true;
        return;
    }
    for (uint32_t i = 0; i < t->columns->len; i++)
        g_ptr_array_add(column_at(t, i)->cells, (void *)cell_of(&in->sheet, r, i));
    g_array_append_val(in->from->lines, r->line);
    t->row_count++;
}

/* Those that only the separators at the ends of lines make. */
static void drop_empty_columns(table *t, uint32_t least) {
    while (t->columns->len > least && t->row_count > 0) {
        const GPtrArray *cells = column_at(t, t->columns->len - 1)->cells;
        for (guint row = 0; row < cells->len; row++)
            if (cells->pdata[row])
                return;
        const column *empty = g_ptr_array_steal_index(t->columns, t->columns->len - 1);
        g_hash_table_remove(t->columns_by_name, empty->folded_name);
    }
}

/* Returns the line of the first, or UINT32_MAX. */
static uint32_t report_stray_quotes(const reading *in) {
    const GArray *strays = in->sheet.stray_quotes;
    for (guint i = 0; i < strays->len; i++) {
        const stray_quote *stray = &g_array_index(strays, stray_quote, i);
        const char *place = place_of_line(in->from, stray->line);
        if (stray->closing_line)
            report_error(in->table, place,
                         "a quote in this row is closed only on line %u, which would make one row of several; write a "
                         "cell such as \"5 in as \"\"\"5 in\", or give --multiline if these lines are one row",
                         stray->closing_line);
        else
            report_error(in->table, place,
                         "a quote in this row is never closed; write a cell such as \"5 in as \"\"\"5 in\"");
        in->table->is_damaged = true;
    }
    return strays->len > 0 ? g_array_index(strays, stray_quote, 0).line : UINT32_MAX;
}

/* The row that shows the columns of a table without a header: the first, unless most rows are longer. */
static const record *model_row(const sheet *s, uint32_t start) {
    const uint32_t width = usual_width(s);
    for (uint32_t i = start; i < s->records->len; i++)
        if (record_at(s, i)->count >= width)
            return record_at(s, i);
    return record_at(s, start);
}

/* False if the columns are not known. */
static bool fill_table(reading *in) {
    const sheet *s = &in->sheet;
    const uint32_t first_stray = report_stray_quotes(in);
    if (s->records->len == 0) {
        if (first_stray == UINT32_MAX && in->rule != TUDATASET_FILE)
            report_error(in->from, in->from->name, "the file is empty");
        return first_stray == UINT32_MAX && in->rule == TUDATASET_FILE;
    }
    const uint32_t start = find_top(in);
    const record *top = record_at(s, start);
    const bool has_header = in->rule == HEADER || (in->rule == HEADER_UNLESS_NUMBERS && holds_names(s, top));
    if ((has_header && first_stray < top->line) || !check_top(in, start, has_header))
        return false;
    if (has_header && !name_columns(in, start))
        return false;

    const record *model = has_header ? top : model_row(s, start);
    for (uint32_t i = 0; i < model->count && !has_header; i++)
        add_column(in->table, text_of_count(i + 1), in->from);
    for (in->least_cells = model->count; !cell_of(s, model, in->least_cells - 1);)
        in->least_cells--;
    uint32_t first = start + has_header;
    first += has_header && first < s->records->len && holds_only_dashes(s, record_at(s, first));
    for (uint32_t i = first; i < s->records->len; i++)
        if (!has_header || !repeats(s, record_at(s, i), top))
            add_row(in, record_at(s, i));
    drop_empty_columns(in->table, in->least_cells);
    return true;
}

static uint32_t line_at(const char *text, size_t offset) {
    uint32_t line = 1;
    for (const char *at = text; at + strcspn(at, "\r\n") < text + offset; at += line_length(at))
        line++;
    return line;
}

/* Makes the bytes UTF-8. */
static bool decode(GString *bytes, const char *encoding, const origin *from) {
    g_autoptr(GError) error = NULL;
    gsize read = 0, written = 0;
    g_autofree char *text = g_convert(bytes->str, (gssize)bytes->len, "UTF-8", encoding, &read, &written, &error);
    if (g_error_matches(error, G_CONVERT_ERROR, G_CONVERT_ERROR_NO_CONVERSION))
        fail_usage("--encoding: '%s' is not known; `iconv -l` lists the names", shown(encoding));
    if (!text || read < bytes->len) {
        g_autofree char *start = g_convert(bytes->str, (gssize)read, "UTF-8", encoding, NULL, &written, NULL);
        report_error(from, place_of_line(from, start ? line_at(start, strlen(start)) : 1),
                     "this is not %s text; give --encoding the file's own encoding", shown(encoding));
        return false;
    }
    g_string_truncate(bytes, 0);
    g_string_append_len(bytes, text, (gssize)written);
    return true;
}

/* After a stray byte below the header, the text is still good for finding other errors. */
static bool check_text(GString *bytes, const origin *from) {
    const char *bad;
    if (bytes->len >= G_MAXINT32) {
        report_error(from, from->name, "a table may have up to 2 GiB of text");
        return false;
    }
    if (g_utf8_validate_len(bytes->str, bytes->len, &bad))
        return true;
    const uint32_t line = line_at(bytes->str, (size_t)(bad - bytes->str));
    const bool has_zero = strlen(bytes->str) < bytes->len;
    report_error(from, place_of_line(from, line), "%s; if it is in another encoding, name that, as in --encoding %s",
                 *bad ? "this is not UTF-8 text" : "text cannot hold a zero byte",
                 has_zero ? "utf-16" : "windows-1252");
    return line > 1 && !has_zero && decode(bytes, "ISO-8859-1", from);
}

static char separator_of(const char *text, header_rule rule) {
    if (rule == TUDATASET_FILE && strchr(text, ','))
        return ',';
    const char separator = find_separator(text);
    return separator ? separator : '\t';
}

table *parse_text(GString *bytes, const char *path, header_rule header, const options *o) {
    reading in = {.options = o, .rule = header, .from = NEW(origin, 1), .table = new_table(table_name(path))};
    in.from->name = strcmp(path, "-") == 0 ? "<stdin>" : path;
    in.from->lines = g_array_new(false, false, sizeof(uint32_t));
    if ((o->encoding && !decode(bytes, o->encoding, in.from)) || !check_text(bytes, in.from)) {
        g_string_free(bytes, true);
        return NULL;
    }
    g_string_append_c(bytes, '\n');
    const char *text = bytes->str + (g_str_has_prefix(bytes->str, "\xef\xbb\xbf") ? 3 : 0);
    in.from->separator = separator_of(text, header);
    in.sheet = cut_records(text, in.from->separator, o->spans_lines);
    g_string_free(bytes, true);
    const bool is_filled = fill_table(&in);
    free_sheet(&in.sheet);
    return is_filled ? in.table : NULL;
}

table *read_csv(const char *path, header_rule header, const options *o) {
    GString *bytes = read_bytes(path);
    return bytes ? parse_text(bytes, path, header, o) : NULL;
}

/* Reads a CSV or TSV file as people save it. It decodes the text, cuts it into records, finds the header below any
 * titles, and checks that each row fits.
 *
 * libcsv cuts the records, a line at a time. Within a line it is lenient, so that 5" is a cell. But one stray quote
 * would make it swallow rows, so a record of several lines must keep to RFC 4180 and must not look like several rows.
 *
 * Tab-separated values have no quoting by their standard (IANA), though spreadsheets and pandas write some. There
 * quotes are ordinary letters if that gives a better table. */
#include "import/import.h"

#include <csv.h>

enum { SAMPLE_RECORDS = 100, LONGEST_TITLE = 20, MOST_COLUMNS = 100000 };

/* ---- Records ---- */

typedef struct {
    uint32_t first, count; /* of its cells */
    uint32_t line;
} record;

/* A line whose quote would take in the lines below it, and should not. It gives no record. */
typedef struct {
    uint32_t line;
    uint32_t closing_line; /* where the quote ends, after lines that look like rows; 0 if it never ends properly */
} stray_quote;

typedef struct {
    GPtrArray *cells; /* trimmed, and NULL where empty */
    GArray *records;  /* but for those with only empty cells */
    GArray *stray_quotes;
} sheet;

typedef enum { LITERAL_QUOTES, CAUTIOUS_QUOTES, TRUSTED_QUOTES } quoting;

typedef struct {
    sheet sheet;
    struct csv_parser parser;
    char separator;
    quoting quoting;
    record open;
    bool is_filled, has_closed;
    GPtrArray *untrimmed; /* the cells of a record of several lines, while one is read */
} cutter;

static const record *record_at(const sheet *s, uint32_t index) {
    return &g_array_index(s->records, record, index);
}

static const char *cell_of(const sheet *s, const record *r, uint32_t position) {
    return position < r->count ? s->cells->pdata[r->first + position] : NULL;
}

static void free_sheet(sheet *s) {
    g_ptr_array_unref(s->cells);
    g_array_unref(s->records);
    g_array_unref(s->stray_quotes);
}

/* With its line break, which is LF, CR or both. */
static size_t line_length(const char *line) {
    const size_t length = strcspn(line, "\r\n");
    return length + (line[length] != '\0') + (line[length] == '\r' && line[length + 1] == '\n');
}

static void take_cell(void *text, size_t length, void *user) {
    cutter *c = user;
    const char *cell = trim_cell(text, length);
    g_ptr_array_add(c->sheet.cells, (void *)cell);
    c->is_filled |= cell != NULL;
    if (c->untrimmed)
        g_ptr_array_add(c->untrimmed, g_strndup(length ? text : "", length));
}

static void close_record(int ending, void *user) {
    (void)ending;
    cutter *c = user;
    c->open.count = c->sheet.cells->len - c->open.first;
    if (c->is_filled)
        g_array_append_val(c->sheet.records, c->open);
    c->open.first = c->sheet.cells->len;
    c->is_filled = false;
    c->has_closed = true;
}

/* Forgets the open record. */
static void restart_parser(cutter *c, unsigned char flags) {
    csv_free(&c->parser);
    csv_init(&c->parser, CSV_REPALL_NL | flags);
    csv_set_delim(&c->parser, (unsigned char)c->separator);
    if (c->quoting == LITERAL_QUOTES)
        csv_set_quote(&c->parser, '\0');
    g_ptr_array_set_size(c->sheet.cells, (gint)c->open.first);
    c->is_filled = false;
}

/* Moves past the line. False if a strict parser objects to it. */
static bool parse_line(cutter *c, const char **text) {
    const size_t length = line_length(*text);
    c->has_closed = false;
    csv_set_blk_size(&c->parser, csv_get_buffer_size(&c->parser) + length);
    const bool is_parsed = csv_parse(&c->parser, *text, length, take_cell, close_record, c) == length;
    if (!is_parsed && csv_error(&c->parser) != CSV_EPARSE)
        fail(NULL, "%s", csv_strerror(csv_error(&c->parser)));
    *text += length;
    return is_parsed;
}

/* 1 if both cells are numbers, -1 if one is a number and the other a word, and otherwise 0. */
static int likeness(const char *cell, const char *other) {
    if (!cell || !other || means_missing(cell) || means_missing(other))
        return 0;
    const int numbers = is_number(cell) + is_number(other);
    return numbers == 2 ? 1 : -numbers;
}

/* Whether each line would be a whole row if the cell's quotes were letters, with numbers where the record has them. */
static bool holds_rows(const cutter *c, const record *r, uint32_t position) {
    const char ends[] = {c->separator, '\r', '\n', '\0'}, *at = c->untrimmed->pdata[position];
    if (!strpbrk(at, "\r\n") || r->count == 1)
        return false;
    int alike = 0;
    for (uint32_t place = position;; place = (place + 1) % r->count) {
        const size_t length = strcspn(at, ends);
        if (place != position)
            alike += likeness(trim_cell(at, length), cell_of(&c->sheet, r, place));
        at += length;
        if (!*at)
            return place == position && alike >= 0;
        if ((*at == c->separator) == (place + 1 == r->count))
            return false;
        at += *at == c->separator ? 1 : strspn(at, "\r\n");
    }
}

static bool swallows_rows(const cutter *c, const record *r) {
    for (uint32_t position = 0; position < r->count && c->quoting != TRUSTED_QUOTES; position++)
        if (holds_rows(c, r, position))
            return true;
    return false;
}

/* Reads a record that its first line leaves open. Moves past the lines dealt with, and returns their number. */
static uint32_t cut_long_record(cutter *c, const char **text) {
    GArray *records = c->sheet.records;
    const guint index = records->len;
    const char *end = *text;
    uint32_t lines = 1;
    restart_parser(c, CSV_STRICT);
    c->untrimmed = g_ptr_array_new_with_free_func(g_free);
    while (parse_line(c, &end) && !c->has_closed && *end)
        lines++;
    stray_quote stray = {.line = c->open.line};
    if (!c->has_closed) {
        end = *text + line_length(*text);
        lines = 1;
        g_array_append_val(c->sheet.stray_quotes, stray);
    } else if (records->len > index && swallows_rows(c, record_at(&c->sheet, index))) {
        stray.closing_line = stray.line + lines - 1;
        g_array_set_size(records, index);
        g_array_append_val(c->sheet.stray_quotes, stray);
    }
    g_clear_pointer(&c->untrimmed, g_ptr_array_unref);
    restart_parser(c, 0);
    *text = end;
    return lines;
}

static sheet cut(const char *text, char separator, quoting how, uint32_t most) {
    cutter c = {.sheet = {.cells = g_ptr_array_new(),
                          .records = g_array_new(false, false, sizeof(record)),
                          .stray_quotes = g_array_new(false, false, sizeof(stray_quote))},
                .separator = separator,
                .quoting = how};
    restart_parser(&c, 0);
    for (c.open.line = 1; *text && c.sheet.records->len + c.sheet.stray_quotes->len < most;) {
        const char *start = text;
        parse_line(&c, &text);
        if (!c.has_closed)
            text = start;
        const uint32_t lines = c.has_closed ? 1 : cut_long_record(&c, &text);
        c.open.line += lines;
    }
    csv_free(&c.parser);
    return c.sheet;
}

static uint32_t count_of_width(const sheet *s, uint32_t width, uint32_t most) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < MIN(s->records->len, most); i++)
        count += record_at(s, i)->count == width;
    return count;
}

/* The number of cells that most of the first records have. Of two, the greater. */
static uint32_t usual_width(const sheet *s) {
    uint32_t usual = 0, support = 0;
    for (uint32_t i = 0; i < MIN(s->records->len, SAMPLE_RECORDS); i++) {
        const uint32_t width = record_at(s, i)->count;
        const uint32_t alike = width == usual ? support : count_of_width(s, width, SAMPLE_RECORDS);
        if (alike > support || (alike == support && width > usual)) {
            usual = width;
            support = alike;
        }
    }
    return usual;
}

static uint32_t count_misfits(const sheet *s, uint32_t width) {
    return s->records->len + s->stray_quotes->len - count_of_width(s, width, UINT32_MAX);
}

/* The text is UTF-8 and ends with a line break. With `spans_lines`, a quoted cell may hold what looks like rows. */
static sheet cut_best(const char *text, char separator, bool spans_lines, uint32_t most) {
    sheet quoted = cut(text, separator, spans_lines ? TRUSTED_QUOTES : CAUTIOUS_QUOTES, most);
    if (separator != '\t' || count_misfits(&quoted, usual_width(&quoted)) == 0 || !strchr(text, '"'))
        return quoted;
    sheet literal = cut(text, separator, LITERAL_QUOTES, most);
    const uint32_t width = usual_width(&literal);
    const bool is_literal = !spans_lines && width > 1 && count_misfits(&literal, width) < count_misfits(&quoted, width);
    free_sheet(is_literal ? &quoted : &literal);
    return is_literal ? literal : quoted;
}

/* The separator that cuts most of the first records alike, or 0 if they have one cell each. The comma loses a tie,
 * since it is also a decimal mark. */
static char find_separator(const char *text) {
    char best = 0;
    uint32_t best_support = 0;
    for (const char *separator = "\t;|,"; *separator; separator++) {
        sheet s = cut_best(text, *separator, false, SAMPLE_RECORDS);
        const uint32_t width = usual_width(&s), support = count_of_width(&s, width, SAMPLE_RECORDS);
        if (width > 1 && support > best_support) {
            best = *separator;
            best_support = support;
        }
        free_sheet(&s);
    }
    return best;
}

uint32_t regular_width(const char *text) {
    const char separator = text[line_length(text)] ? find_separator(text) : 0;
    if (!separator)
        return 0;
    sheet s = cut_best(text, separator, false, SAMPLE_RECORDS);
    const uint32_t width = usual_width(&s);
    const bool is_regular = 5 * count_misfits(&s, width) <= s.records->len;
    free_sheet(&s);
    return is_regular ? width : 0;
}

/* ---- The header and the rows ---- */

typedef struct {
    const options *options;
    header_rule rule;
    origin *from;
    sheet sheet;
    table *table;
    uint32_t least_cells; /* that a row needs; any further columns have no name, so a row may lack them */
} table_reader;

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
static uint32_t find_top(const table_reader *in) {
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
static bool check_top(const table_reader *in, uint32_t index, bool has_header) {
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

/* Whether the row has only words and the next has numbers, as a header below the names of column groups does. */
static bool is_second_header(const sheet *s, uint32_t index) {
    return index + 1 < s->records->len && count_cells(s, record_at(s, index), is_number_or_missing) == 0 &&
           count_cells(s, record_at(s, index + 1), is_number) > 0;
}

/* False if the row is likely no header, so that further errors would mislead. */
static bool name_columns(const table_reader *in, uint32_t index) {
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

static const char *advice_on_row(const table_reader *in, bool is_short) {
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
static void add_row(const table_reader *in, const record *r) {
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

/* Drops the last columns if only separators at the ends of lines made them. */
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

/* Returns the line of the first stray quote, or UINT32_MAX. */
static uint32_t report_stray_quotes(const table_reader *in) {
    const GArray *strays = in->sheet.stray_quotes;
    FOR_EACH_VALUE (stray_quote, stray, strays) {
        const char *place = place_of_line(in->from, stray.line);
        if (stray.closing_line)
            report_error(in->table, place,
                         "a quote in this row is closed only on line %u, which would make one row of several; write a "
                         "cell such as \"5 in as \"\"\"5 in\", or give --multiline if these lines are one row",
                         stray.closing_line);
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
static bool fill_table(table_reader *in) {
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

/* ---- Encodings, and the whole file ---- */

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
    table_reader in = {.options = o, .rule = header, .from = NEW(origin, 1), .table = new_table(table_name(path))};
    in.from->name = strcmp(path, "-") == 0 ? "<stdin>" : path;
    in.from->lines = g_array_new(false, false, sizeof(uint32_t));
    if ((o->encoding && !decode(bytes, o->encoding, in.from)) || !check_text(bytes, in.from)) {
        g_string_free(bytes, true);
        return NULL;
    }
    g_string_append_c(bytes, '\n');
    const char *text = bytes->str + (g_str_has_prefix(bytes->str, "\xef\xbb\xbf") ? 3 : 0);
    in.from->separator = separator_of(text, header);
    in.sheet = cut_best(text, in.from->separator, o->spans_lines, UINT32_MAX);
    g_string_free(bytes, true);
    const bool is_filled = fill_table(&in);
    free_sheet(&in.sheet);
    return is_filled ? in.table : NULL;
}

table *read_csv(const char *path, header_rule header, const options *o) {
    GString *bytes = read_bytes(path);
    return bytes ? parse_text(bytes, path, header, o) : NULL;
}

/* libcsv cuts the records, a line at a time. Within a line it is lenient, so that 5" is a cell. But one stray quote
 * would make it swallow rows, so a record of several lines must keep to RFC 4180 and must not look like several rows.
 *
 * Tab-separated values have no quoting by their standard (IANA), though spreadsheets and pandas write some. There
 * quotes are ordinary letters if that gives a better table. */
#include "import/records.h"
#include "import/text.h"

#include <csv.h>
#include <string.h>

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

void free_sheet(sheet *s) {
    g_ptr_array_unref(s->cells);
    g_array_unref(s->records);
    g_array_unref(s->stray_quotes);
}

size_t line_length(const char *line) {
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
static void restart_parser(cutter *c, unsigned char options) {
    csv_free(&c->parser);
    csv_init(&c->parser, CSV_REPALL_NL | options);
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
    for (uint32_t column = position;; column = (column + 1) % r->count) {
        const size_t length = strcspn(at, ends);
        if (column != position)
            alike += likeness(trim_cell(at, length), cell_of(&c->sheet, r, column));
        at += length;
        if (!*at)
            return column == position && alike >= 0;
        if ((*at == c->separator) == (column + 1 == r->count))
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

/* Reads a record that its first line leaves open. Moves past the lines that are dealt with, and returns their number.
 */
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

uint32_t usual_width(const sheet *s) {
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

sheet cut_records(const char *text, char separator, bool spans_lines) {
    return cut_best(text, separator, spans_lines, UINT32_MAX);
}

/* The comma loses a tie, since it is also a decimal mark. */
char find_separator(const char *text) {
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
    const char separator = find_separator(text);
    if (!separator)
        return 0;
    sheet s = cut_best(text, separator, false, SAMPLE_RECORDS);
    const uint32_t width = usual_width(&s);
    const bool is_regular = 5 * count_misfits(&s, width) <= s.records->len;
    free_sheet(&s);
    return is_regular ? width : 0;
}

/* Cuts text into records of cells, as RFC 4180 has it and as far as people keep to that. */
#ifndef IMPORTER_RECORDS_H
#define IMPORTER_RECORDS_H

#include "import/support.h"

enum { SAMPLE_RECORDS = 100 };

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

/* The text is UTF-8 and ends with a line break. With `spans_lines`, a quoted cell may hold what looks like rows. */
sheet cut_records(const char *text, char separator, bool spans_lines);
void free_sheet(sheet *s);

/* The separator that cuts most of the first records alike, or 0 if they have one cell each. */
char find_separator(const char *text);

/* The number of cells that nearly all of the first records have with that separator, or 0. */
uint32_t regular_width(const char *text);

/* The number of cells that most of the first records have. Of two, the greater. */
uint32_t usual_width(const sheet *s);

/* With its line break, which is LF, CR or both. */
size_t line_length(const char *line);

static inline const record *record_at(const sheet *s, uint32_t index) {
    return &g_array_index(s->records, record, index);
}

static inline const char *cell_of(const sheet *s, const record *r, uint32_t position) {
    return position < r->count ? s->cells->pdata[r->first + position] : NULL;
}

#endif

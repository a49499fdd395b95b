/* Drops the rows of totals that spreadsheets end in, since they are no data.
 *
 * Such a row is known by its numbers, whatever its name: each is the sum or the mean of the cells above it. In a few
 * rows or among small whole numbers that happens by chance, and there the row must also be called a total or a mean. */
#include "import/import.h"

enum { MOST_TOTALS = 3, FEWEST_TERMS = 3 };

static const char *const sum_words[] = {"total", "totals", "grand_total", "sum", NULL};
static const char *const mean_words[] = {"mean", "average", "avg", NULL};
static const double NEGLIGIBLE_CHANCE = 0.003, ROUNDING_ERROR = 1e-9;

/* Of the numbers in a column's first rows. */
typedef struct {
    double sum, least, greatest;
    uint32_t rows, count, nonzero;
    bool has_fractions, has_commas; /* the latter in cells that could not be read */
} summary;

typedef struct {
    const table *table;
    uint32_t data_rows; /* it only grows, so that each cell is read once */
    summary *summaries; /* per column: with a decimal point, and with a decimal comma */
} totals_search;

/* How the numbers of a row compare with their columns. */
typedef struct {
    uint32_t numbers, sums, means, matches;
    double chance; /* that a row of data matches as well */
} comparison;

static void extend_summary(summary *s, const column *c, uint32_t rows, char decimal_mark) {
    for (; s->rows < rows; s->rows++) {
        const char *cell = cell_at(c, s->rows);
        double number;
        if (!cell || !read_number(&number, cell, decimal_mark)) {
            s->has_commas = s->has_commas || (cell && strchr(cell, ','));
            continue;
        }
        s->sum += number;
        s->least = s->count ? MIN(s->least, number) : number;
        s->greatest = s->count ? MAX(s->greatest, number) : number;
        s->count++;
        s->nonzero += number != 0;
        s->has_fractions = s->has_fractions || number != floor(number);
    }
}

/* The value of the last decimal place, as 0.01 for 3.25. */
static double last_place(double number) {
    double scale = 1;
    while (fabs(number * scale - round(number * scale)) > ROUNDING_ERROR * fabs(number * scale))
        scale *= 10;
    return 1 / scale;
}

/* Adds a cell to the comparison if it matches. */
static bool match_number(comparison *result, double number, const summary *above) {
    const double unit = last_place(number), range = above->greatest - above->least, mean = above->sum / above->count;
    const double noise = ROUNDING_ERROR * MAX(fabs(above->least), fabs(above->greatest)) * above->count;
    /* A spreadsheet adds up what it holds, and saves it rounded. */
    const double slack = above->has_fractions && unit < 1 ? unit * sqrt(above->count) : 0;
    const bool is_sum = fabs(number - above->sum) <= (unit + slack) / 2 + noise;
    const bool is_mean = fabs(number - mean) <= unit / 2 + noise / above->count;
    if (!is_sum && !is_mean)
        return false;
    result->sums += is_sum;
    result->means += is_mean;
    result->matches++;
    if (above->nonzero < FEWEST_TERMS)
        return true;
    if (is_sum && (number < above->least || number > above->greatest))
        result->chance = 0;
    else if (is_mean && range > 0)
        result->chance *= MIN(1, unit / range) / (fabs(number - mean) <= noise / above->count ? above->count : 1);
    return true;
}

static void compare_cell(comparison *result, const totals_search *at, uint32_t position, uint32_t row) {
    static const char marks[] = {'.', ','};
    const column *c = column_at(at->table, position);
    const char *cell = cell_at(c, row);
    bool is_among_numbers = false;
    for (size_t i = 0; i < sizeof marks; i++) {
        summary *above = &at->summaries[sizeof marks * position + i];
        double number;
        if (!read_number(&number, cell, marks[i]))
            continue;
        extend_summary(above, c, at->data_rows, marks[i]);
        is_among_numbers |= above->count > 0;
        if (above->count > 0 && match_number(result, number, above))
            break;
        if (!above->has_commas && c->origin->separator != ';' && !strchr(cell, ','))
            break;
    }
    result->numbers += is_among_numbers;
}

/* A text that the rows above have too is a category, and no label. */
static bool has_category(const table *t, uint32_t row, uint32_t data_rows) {
    FOR_EACH (const column, c, t->columns) {
        const char *cell = cell_at(c, row);
        if (!cell || is_number(cell) || means_missing(cell) || strcmp(cell, "-") == 0)
            continue;
        for (uint32_t above = 0; above < data_rows; above++)
            if (g_strcmp0(cell, cell_at(c, above)) == 0)
                return true;
    }
    return false;
}

static bool is_called(const table *t, uint32_t row, const char *const *words) {
    FOR_EACH (const column, c, t->columns)
        if (cell_at(c, row))
            return g_strv_contains(words, word_for(cell_at(c, row)));
    return false;
}

typedef enum { DATA, PERHAPS_TOTALS, PARTLY_TOTALS, TOTALS } verdict;

static verdict judge_row(const totals_search *at, uint32_t row) {
    const table *t = at->table;
    if (has_category(t, row, at->data_rows))
        return DATA;
    const bool is_called_sum = is_called(t, row, sum_words), is_called_mean = is_called(t, row, mean_words);
    comparison result = {.chance = 1};
    FOR_EACH (const column, c, t->columns)
        if (cell_at(c, row) && (is_called_sum || result.matches == result.numbers))
            compare_cell(&result, at, c_at, row);
    const bool is_telling = result.chance < NEGLIGIBLE_CHANCE;
    if (result.matches < result.numbers || result.numbers == 0)
        return is_called_sum && is_telling ? PARTLY_TOTALS : DATA;
    const bool is_so_called = (is_called_sum && result.sums > 0) || (is_called_mean && result.means > 0);
    return is_telling || is_so_called ? TOTALS : PERHAPS_TOTALS;
}

/* Whether all rows after the data hold totals, of which the first is beyond doubt. */
static bool end_in_totals(const totals_search *at) {
    const table *t = at->table;
    bool is_sure = false;
    for (uint32_t row = t->row_count; row-- > at->data_rows;) {
        const verdict found = judge_row(at, row);
        if (found == PARTLY_TOTALS && row == at->data_rows)
            report_error(t, place_of(column_at(t, 0), row),
                         "this row holds the sums of only some of its columns; remove it, or rename it if it is data");
        if (found == DATA || found == PARTLY_TOTALS)
            return false;
        is_sure = found == TOTALS;
    }
    return is_sure;
}

void drop_totals(table *t) {
    const uint64_t errors = error_count();
    summary *summaries = NEW(summary, 2 * t->columns->len);
    totals_search at = {t, t->row_count > MOST_TOTALS ? t->row_count - MOST_TOTALS : 1, summaries};
    while (at.data_rows < t->row_count && !end_in_totals(&at))
        at.data_rows++;
    if (at.data_rows == t->row_count && error_count() == errors && is_called(t, t->row_count - 1, sum_words))
        note(place_of(column_at(t, 0), t->row_count - 1), "this row is data, since it does not hold its columns' sums");
    if (at.data_rows >= t->row_count)
        return;
    for (uint32_t row = at.data_rows; row < t->row_count; row++)
        note(place_of(column_at(t, 0), row), "this row of totals is left out");
    t->row_count = at.data_rows;
    FOR_EACH (column, c, t->columns)
        g_ptr_array_set_size(c->cells, (gint)t->row_count);
}

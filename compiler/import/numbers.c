/* Reads a column of numbers. All its cells have one format: a decimal mark, and perhaps a currency or a % sign.
 * What could be read in two ways is refused, with the option that settles it. */
#include "import/steps.h"
#include "import/text.h"

#include <math.h>
#include <string.h>

enum { SAMPLE_CELLS = 1000 };

/* The mark that the cell proves, as 1,5 and 1,234.5 do but 1,234 and 12 do not; or 0. */
static char proven_mark(const char *cell) {
    double number;
    if (!cell || !strpbrk(cell, ".,"))
        return 0;
    const bool with_point = read_number(&number, cell, '.'), with_comma = read_number(&number, cell, ',');
    return with_point == with_comma ? 0 : with_point ? '.' : ',';
}

static char column_mark(const column *c, uint32_t most) {
    char mark = 0;
    for (uint32_t row = 0; row < MIN(c->table->row_count, most) && !mark; row++)
        mark = proven_mark(cell_at(c, row));
    return mark;
}

/* The mark of the table's columns, if they agree. */
static char table_mark(table *t) {
    if (t->has_sought_mark)
        return t->decimal_mark;
    t->has_sought_mark = true;
    FOR_EACH (const column, c, t->columns) {
        const char other = column_mark(c, SAMPLE_CELLS);
        if (t->decimal_mark && other && other != t->decimal_mark)
            return t->decimal_mark = 0;
        t->decimal_mark = other ? other : t->decimal_mark;
    }
    return t->decimal_mark;
}

static uint32_t first_number_with(const column *c, const char *marks) {
    for (uint32_t row = 0; row < c->table->row_count; row++)
        if (cell_at(c, row) && strpbrk(cell_at(c, row), marks) && is_number(cell_at(c, row)))
            return row;
    return NO_ROW;
}

/* 0 if no cell has a mark. */
static char find_mark(const database *db, const column *c) {
    uint32_t row = first_number_with(c, ".,");
    if (row == NO_ROW)
        return 0;
    if (c->type == DECLARED_NUMBER)
        return '.';
    const char mark = db->options->decimal_mark ? db->options->decimal_mark : column_mark(c, NO_ROW);
    if (mark)
        return mark;

    /* The earlier import's mark is no guide to the numbers that a database has spelt. */
    const char earlier = c->origin->lines || c->type == DECLARED_TEXT ? c->decimal_mark : 0;
    /* Tables with semicolons come from countries where 1.234 may be a thousand. */
    if (!earlier && c->origin->separator != ';' && (row = first_number_with(c, ",")) == NO_ROW)
        return '.';
    const char others = table_mark(c->table);
    const bool is_settled = earlier ? !others || others == earlier : others;
    if (!is_settled)
        report_error(c, place_of(c, row),
                     "'%s' in the column '%s' may have decimals or thousands; give --decimal point or --decimal comma",
                     shown(cell_at(c, row)), shown(c->name));
    return earlier ? earlier : others ? others : '.';
}

static const char *unit_name(gunichar unit) {
    char text[8] = "";
    g_unichar_to_utf8(unit, text);
    return unit ? text_of("in %s", text) : "without a unit";
}

/* A bare amount is in the column's currency. But 25 beside 25% may be that, or a hundred times as much. */
static void check_units(const database *db, column *c, gunichar first_unit) {
    const bool is_fixed = c->unit || (db->recipe_version > 1 && first_unit == '%');
    c->unit = is_fixed ? c->unit : first_unit;
    for (uint32_t row = 0; row < c->table->row_count; row++) {
        if (isnan(c->numbers[row]) || c->numbers[row] == 0)
            continue;
        const gunichar unit = unit_of(cell_at(c, row));
        if (unit != c->unit && (unit || c->unit == '%'))
            report_error(c, place_of(c, row), "'%s' does not fit the column '%s', which %s %s; write it so too%s",
                         shown(cell_at(c, row)), shown(c->name), is_fixed ? "the earlier import had" : "has numbers",
                         unit_name(c->unit), db->options->like ? "" : ", or name the column with --ignore");
    }
}

static void refuse_cell(const database *db, const column *c, uint32_t row, char mark) {
    const char *cell = cell_at(c, row);
    if (is_number(cell))
        report_error(c, place_of(c, row), "'%s' does not fit the column '%s', which has a decimal %s", shown(cell),
                     shown(c->name), mark == ',' ? "comma" : "point");
    else
        report_error(c, place_of(c, row),
                     "'%s' is not a number, but the column '%s' holds numbers; mend or empty the cell%s", shown(cell),
                     shown(c->name),
                     db->options->like
                         ? ""
                         : text_of(", give it with --missing, or name %s with --category or --ignore", full_name(c)));
}

void read_numbers(const database *db, column *c) {
    char mark = 0;
    bool has_sought_mark = false; /* that waits for a cell that is more than digits */
    gunichar first_unit = 0;
    c->numbers = NEW(double, c->table->row_count);
    for (uint32_t row = 0; row < c->table->row_count; row++) {
        const char *cell = cell_at(c, row);
        if (cell && read_digits(&c->numbers[row], cell))
            continue;
        if (cell && !has_sought_mark) {
            mark = find_mark(db, c);
            has_sought_mark = true;
        }
        if (cell && read_number(&c->numbers[row], cell, mark ? mark : '.')) {
            first_unit = first_unit ? first_unit : unit_of(cell);
            continue;
        }
        if (!is_gap_among_numbers(cell))
            refuse_cell(db, c, row, mark);
        c->numbers[row] = NAN;
    }
    c->decimal_mark = mark ? mark : db->options->decimal_mark;
    if (first_unit || c->unit)
        check_units(db, c, first_unit);
}

cell_sample sample_cells(const column *c) {
    cell_sample sample = {0};
    for (uint32_t row = 0; row < c->table->row_count && sample.filled < SAMPLE_CELLS; row++) {
        const char *cell = cell_at(c, row);
        if (cell && is_number(cell))
            sample.numbers++;
        else if (is_gap_among_numbers(cell))
            continue;
        else if (is_decorated_number(cell) && sample.decorated++ == 0)
            sample.first_decorated = row;
        sample.filled++;
    }
    return sample;
}

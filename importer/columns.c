/* Decides whether a column holds numbers, categories or nothing to learn from, and reads it so.
 * What could be read in two ways is refused, with the option that settles it. */
#include "steps.h"
#include "text.h"

#include <math.h>
#include <string.h>

enum { FEW_ROWS = 20, MOST_SCALARS = 32, SAMPLE_CELLS = 1000, SAFE_DIGITS = 9 };

static bool is_gap_among_numbers(const char *cell) {
    return !cell || means_missing(cell) || strcmp(cell, "-") == 0 || strcmp(cell, ".") == 0 ||
           g_ascii_strcasecmp(cell, "none") == 0;
}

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

/* The mark of the table's other columns, if they agree. */
static char table_mark(table *t) {
    if (t->decimal_mark)
        return t->decimal_mark;
    char mark = 0;
    FOR_EACH (const column, c, t->columns) {
        const char other = column_mark(c, SAMPLE_CELLS);
        if (mark && other && other != mark)
            return 0;
        mark = other ? other : mark;
    }
    return t->decimal_mark = mark;
}

static char decimal_mark(const database *db, const column *c) {
    char mark = db->options->decimal_mark ? db->options->decimal_mark : column_mark(c, NO_ROW);
    /* Tables with semicolons come from countries where 1.234 may be a thousand. */
    const char *doubtful = c->origin->separator == ';' ? ".," : ",";
    for (uint32_t row = 0; row < c->table->row_count && !mark; row++) {
        const char *cell = cell_at(c, row);
        if (cell && strpbrk(cell, doubtful) && is_number(cell) && !(mark = table_mark(c->table)))
            fail(place_of(c, row),
                 "'%s' in the column '%s' may have decimals or thousands; give --decimal point or "
                 "--decimal comma",
                 shown(cell), shown(c->name));
    }
    return mark ? mark : '.';
}

static bool read_digits(double *number, const char *cell) {
    uint32_t whole = 0, length = 0;
    for (; g_ascii_isdigit(cell[length]) && length < SAFE_DIGITS; length++)
        whole = whole * 10 + (uint32_t)(cell[length] - '0');
    *number = whole;
    return !cell[length];
}

static void read_numbers(const database *db, column *c) {
    char mark = 0; /* sought only when a cell needs it */
    c->numbers = NEW(double, c->table->row_count);
    for (uint32_t row = 0; row < c->table->row_count; row++) {
        const char *cell = cell_at(c, row);
        if (cell && read_digits(&c->numbers[row], cell))
            continue;
        mark = mark || !cell ? mark : decimal_mark(db, c);
        if (cell && read_number(&c->numbers[row], cell, mark))
            continue;
        if (cell && is_number(cell))
            fail(place_of(c, row), "'%s' does not fit the column '%s', which has a decimal %s", shown(cell),
                 shown(c->name), mark == '.' ? "point" : "comma");
        if (!is_gap_among_numbers(cell))
            fail(place_of(c, row), "'%s' is not a number, but the column '%s' holds numbers; mend or empty the cell%s",
                 shown(cell), shown(c->name),
                 db->options->like ? "" : ", or name the column with --category or --ignore");
        c->numbers[row] = NAN;
    }
}

/* Gives up when there are more than `most` spellings. */
static bool read_categories(const database *db, column *c, uint32_t most) {
    g_autoptr(GHashTable) spellings = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) meanings = g_hash_table_new(g_str_hash, g_str_equal);
    c->codes = NEW(uint32_t, c->table->row_count);
    c->values = new_list();
    bool has_merged = false;
    for (uint32_t row = 0; row < c->table->row_count; row++) {
        const char *cell = cell_at(c, row);
        c->codes[row] = NO_ROW;
        if (!cell || (c == db->target && means_missing(cell)))
            continue;
        uint32_t *code = g_hash_table_lookup(spellings, cell);
        if (!code) {
            const char *meaning = db->keeps_case ? canonical(cell) : folded(cell);
            if (!(code = g_hash_table_lookup(meanings, meaning))) {
                *(code = &c->codes[row]) = c->values->len;
                g_ptr_array_add(c->values, (void *)constant_for(meaning));
                g_hash_table_insert(meanings, (void *)meaning, code);
            } else if (!has_merged && strcmp(canonical(cell), canonical(cell_at(c, code - c->codes))) != 0) {
                note(place_of(c, row), "'%s' counts as '%s', unless you give --keep-case", shown(cell),
                     shown(cell_at(c, code - c->codes)));
                has_merged = true;
            }
            g_hash_table_insert(spellings, (void *)cell, code);
        }
        c->codes[row] = *code;
        if (c->values->len > most)
            return false;
    }
    return true;
}

/* "red." beside "red" is a slip more often than a category. */
static void note_stray_punctuation(const column *c) {
    g_autoptr(GHashTable) values = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (char, value, c->values)
        g_hash_table_add(values, value);
    for (uint32_t row = 0; row < c->table->row_count; row++) {
        const char *cell = cell_at(c, row);
        const size_t length = cell ? strlen(cell) : 0;
        if (length < 2 || !strchr(".,;", cell[length - 1]))
            continue;
        const char *bare = keep_text(cell, length - 1);
        if (g_hash_table_contains(values, constant_for(folded(bare)))) {
            note(place_of(c, row), "'%s' and '%s' are two categories of '%s'", shown(cell), shown(bare),
                 shown(c->name));
            return;
        }
    }
}

void read_column(database *db, column *c) {
    if (c->role == NUMBER)
        read_numbers(db, c);
    else if (c->role == CATEGORY)
        read_categories(db, c, NO_ROW);
}

static void leave_out(column *c, const char *reason) {
    note(c->origin->name, "the column '%s' is left out: %s", shown(c->name), reason);
    c->role = IGNORED;
}

/* Whether most of the first cells are numbers. A column of "5 kg" and the like is refused. */
static bool holds_numbers(const column *c, uint32_t *filled) {
    uint32_t numbers = 0, decorated = 0, first_decorated = 0;
    *filled = 0;
    for (uint32_t row = 0; row < c->table->row_count && *filled < SAMPLE_CELLS; row++) {
        const char *cell = cell_at(c, row);
        if (cell && is_number(cell))
            numbers++;
        else if (is_gap_among_numbers(cell))
            continue;
        else if (is_decorated_number(cell) && decorated++ == 0)
            first_decorated = row;
        ++*filled;
    }
    if (2 * numbers <= *filled && 2 * (numbers + decorated) > *filled)
        fail(place_of(c, first_decorated),
             "'%s' is more than a number; keep only numbers in the column '%s', or name it with --category or --ignore",
             shown(cell_at(c, first_decorated)), shown(c->name));
    return 2 * numbers > *filled;
}

static bool holds_free_text(const database *db, column *c) {
    uint32_t filled = 0;
    for (uint32_t row = 0; row < c->table->row_count; row++)
        filled += cell_at(c, row) != NULL;
    return !read_categories(db, c, c == db->target || filled < FEW_ROWS ? NO_ROW : filled / 2);
}

void decide_role(database *db, column *c) {
    uint32_t filled;
    if (c != db->target && is_identifier(c)) {
        leave_out(c, "it is named like a key, but is none and links to none (see --link, --by and --category)");
    } else if (holds_numbers(c, &filled)) {
        c->role = NUMBER;
        read_numbers(db, c);
    } else if (filled == 0 && c != db->target) {
        leave_out(c, "it is empty");
    } else if (holds_free_text(db, c)) {
        leave_out(c, "most of its texts differ (--category keeps it)");
    } else {
        c->role = CATEGORY;
        note_stray_punctuation(c);
    }
}

void read_columns(database *db) {
    FOR_EACH (table, t, db->tables) {
        FOR_EACH (column, c, t->columns) {
            if (c == db->by && c->role == UNDECIDED)
                c->role = IGNORED;
            if (c->role == UNDECIDED)
                decide_role(db, c);
            else
                read_column(db, c);
        }
    }
}

static void choose_vector(database *db, table *t) {
    const options *o = db->options;
    uint32_t count = 0;
    FOR_EACH (const column, c, t->columns)
        count += is_feature(db, c) && c->role == NUMBER;
    if (o->image_width && t == db->target->table) {
        if (count != o->image_height * o->image_width)
            fail(NULL, "--image needs %u numeric columns beside the target, and there are %u",
                 o->image_height * o->image_width, count);
        t->image_width = o->image_width;
        t->vector = new_predicate(db, "pixel");
    } else if (count > MOST_SCALARS) {
        t->vector = new_predicate(db, db->tables->len > 1 ? text_of("%s_values", t->predicate) : "values");
    }
}

/* A column is named after its table too if it is a link, or if another has its name. */
void name_predicates(database *db) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) shared = g_hash_table_new(g_str_hash, g_str_equal);
    db->target->predicate = new_predicate(db, word_for(db->target->name));
    FOR_EACH (table, t, db->tables) {
        t->predicate = new_predicate(db, db->tables->len > 1 ? word_for(t->name) : "row");
        FOR_EACH (const column, c, t->columns)
            if ((c == db->target || is_feature(db, c)) && !g_hash_table_add(seen, (void *)c->folded_name))
                g_hash_table_add(shared, (void *)c->folded_name);
    }
    FOR_EACH (table, t, db->tables) {
        choose_vector(db, t);
        FOR_EACH (column, c, t->columns) {
            const char *word = word_for(c->name);
            if (c->role == LINK || g_hash_table_contains(shared, c->folded_name))
                word = text_of("%s_%s", t->predicate, word);
            if (c->role == LINK ? !t->ends[0] : is_feature(db, c) && !(t->vector && c->role == NUMBER))
                c->predicate = new_predicate(db, word);
        }
    }
}

/* Decides whether a column holds numbers, categories, text or nothing to learn from, reads it so, and names its
 * predicate.
 *
 * A number becomes the value of a fact, as in `34 age(ann)`. A category becomes an argument, as in `city(ann,oslo)`,
 * and so do a date and each word of a text. */
#include "import/import.h"

enum { SAMPLE_CELLS = 1000, FEW_ROWS = 20, MOST_SCALARS = 32, ROWS_PER_FLAW = 50, PROSE_WORDS = 3 };

/* ---- Numbers ---- */

/* All cells of a column have one format: a decimal mark, and perhaps a currency or a % sign. What could be read in two
 * ways is refused, with the option that settles it. */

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
    return unit ? text_of("in %s", (char *)keep(g_ucs4_to_utf8(&unit, 1, NULL, NULL, NULL))) : "without a unit";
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
    bool has_sought_mark = false; /* it is sought at the first cell that is more than digits */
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

/* 1 for true or t, 0 for false or f, and else -1. */
static int truth_of(const char *cell) {
    static const char *const words[] = {"false", "true", "f", "t"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (g_ascii_strcasecmp(cell, words[i]) == 0)
            return (int)(i % 2);
    return -1;
}

/* A column with nothing but F is rather one of women. */
static bool holds_truths(const column *c) {
    bool is_clear = false;
    for (uint32_t row = 0; row < c->table->row_count; row++) {
        const char *cell = cell_at(c, row);
        if (!cell || means_missing(cell))
            continue;
        if (truth_of(cell) < 0)
            return false;
        is_clear |= cell[1] || truth_of(cell) == 1 || c->role == NUMBER;
    }
    return is_clear;
}

/* Each source spells truth in its own way, and SQLite as 1 and 0. */
void read_flags(const database *db) {
    FOR_EACH_COLUMN (c, db) {
        if (c->is_target || (c->role != UNDECIDED && c->role != NUMBER) || !holds_truths(c))
            continue;
        c->type = DECLARED_NUMBER;
        for (uint32_t row = 0; row < c->table->row_count; row++)
            if (cell_at(c, row) && truth_of(cell_at(c, row)) >= 0)
                c->cells->pdata[row] = truth_of(cell_at(c, row)) ? "1" : "0";
    }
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

/* ---- Categories ---- */

/* The one spelling of all cells that are the same category as this. */
static const char *meaning_in(const database *db, const column *c, const char *cell) {
    return c->keeps_spelling && ends_in_point_zero(cell) ? cell : db->keeps_case ? canonical(cell) : folded(cell);
}

uint32_t class_named(const database *db, const column *target, const char *cell) {
    const char *constant = constant_for(meaning_in(db, target, cell));
    guint index;
    return g_ptr_array_find_with_equal_func(target->categories, constant, g_str_equal, &index) ? index : NO_ROW;
}

/* Whether the cell, which would count as an earlier one, differs from it as 1.0 does from 1 and must be told apart. */
static bool must_keep_spelling(const database *db, const column *c, uint32_t row, uint32_t earlier) {
    if (db->options->like || !(ends_in_point_zero(cell_at(c, row)) || ends_in_point_zero(cell_at(c, earlier))))
        return false;
    if (c->is_target)
        report_error(c, place_of(c, row), "'%s' and '%s' may be one class or two; spell them alike, or rename one",
                     shown(cell_at(c, row)), shown(cell_at(c, earlier)));
    else
        note(place_of(c, row), "'%s' and '%s' are two categories of '%s'", shown(cell_at(c, row)),
             shown(cell_at(c, earlier)), shown(c->name));
    return true;
}

typedef enum { ALL_READ, TOO_MANY, SPELLING_MATTERS } reading;

static reading number_categories(const database *db, column *c, uint32_t most) {
    /* Both map a text to the place in `codes` of the first row with its meaning. */
    g_autoptr(GHashTable) spellings = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) meanings = g_hash_table_new(g_str_hash, g_str_equal);
    c->values = new_list();
    c->first_rows = keep(g_array_new(false, false, sizeof(uint32_t)));
    bool has_merged = false;
    for (uint32_t row = 0; row < c->table->row_count && c->values->len <= most; row++) {
        const char *cell = cell_at(c, row);
        uint32_t *code = cell ? g_hash_table_lookup(spellings, cell) : NULL;
        if (cell && !code) {
            const char *meaning = meaning_in(db, c, cell);
            if (!(code = g_hash_table_lookup(meanings, meaning))) {
                *(code = &c->codes[row]) = c->values->len;
                g_ptr_array_add(c->values, (void *)constant_for(meaning));
                g_array_append_val(c->first_rows, row);
                g_hash_table_insert(meanings, (void *)meaning, code);
            } else if (!c->keeps_spelling && must_keep_spelling(db, c, row, (uint32_t)(code - c->codes))) {
                return SPELLING_MATTERS;
            } else if (!has_merged && strcmp(canonical(cell), canonical(cell_at(c, code - c->codes))) != 0) {
                note(place_of(c, row), "'%s' counts as '%s'%s", shown(cell), shown(cell_at(c, code - c->codes)),
                     db->options->like ? "" : ", unless you give --keep-case");
                has_merged = true;
            }
            g_hash_table_insert(spellings, (void *)cell, code);
        }
        c->codes[row] = code ? *code : NO_ROW;
    }
    return c->values->len > most ? TOO_MANY : ALL_READ;
}

static bool is_word(const char *cell) {
    while (g_ascii_isalpha(*cell))
        cell++;
    return !*cell;
}

/* Among words, NA may be North America. A database has NULL for its gaps, and --category says that all are classes. */
static void empty_unknown_classes(const database *db, column *target) {
    const cell_sample sample = sample_cells(target);
    const bool holds_numbers = 2 * sample.numbers > sample.filled;
    for (uint32_t row = 0; row < target->table->row_count; row++) {
        const char *cell = cell_at(target, row);
        if (!cell || !(db->options->like && holds_numbers ? is_gap_among_numbers(cell) : means_missing(cell)))
            continue;
        if (db->options->like ? class_named(db, target, cell) == NO_ROW : holds_numbers || !is_word(cell)) {
            target->cells->pdata[row] = NULL;
        } else if (target->role == UNDECIDED && target->type != DECLARED_TEXT) {
            report_error(
                target, place_of(target, row),
                "'%s' may be a class of '%s' or a gap; give --category '%s' if it is a class, or --missing '%s'",
                shown(cell), shown(target->name), shown(target->name), shown(cell));
            return;
        }
    }
}

/* Gives up when there are more than `most`. */
static bool read_categories(const database *db, column *c, uint32_t most) {
    if (c->is_target)
        empty_unknown_classes(db, c);
    for (uint32_t row = 0; row < c->table->row_count && c->type == DECLARED_TEXT && !db->options->like; row++)
        c->keeps_spelling |= cell_at(c, row) && ends_in_point_zero(cell_at(c, row));
    c->codes = NEW(uint32_t, c->table->row_count);
    reading result = number_categories(db, c, most);
    if (result == SPELLING_MATTERS) {
        c->keeps_spelling = true;
        result = number_categories(db, c, most);
    }
    return result == ALL_READ;
}

/* "red." beside "red" is a slip more often than a category. */
static void note_stray_punctuation(const column *c) {
    g_autoptr(GHashTable) values = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (char, value, c->values)
        g_hash_table_add(values, value);
    FOR_EACH_VALUE (uint32_t, row, c->first_rows) {
        const char *cell = cell_at(c, row);
        const size_t length = strlen(cell);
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

/* ---- Text ---- */

static bool holds_prose(const column *c) {
    uint32_t filled = 0, spaces = 0;
    for (uint32_t row = 0; row < c->table->row_count && filled < SAMPLE_CELLS; row++) {
        filled += cell_at(c, row) != NULL;
        for (const char *at = cell_at(c, row); at && (at = strchr(at, ' ')); at++)
            spaces++;
    }
    return filled > 0 && spaces >= (PROSE_WORDS - 1) * filled;
}

static void read_text(column *c) {
    c->role = WORDS;
    c->numbers = NEW(double, c->table->row_count);
    for (uint32_t row = 0; row < c->table->row_count; row++)
        c->numbers[row] = cell_at(c, row) ? (double)g_str_hash(cell_at(c, row)) : NAN;
}

/* ---- Roles ---- */

static void leave_out(column *c, const char *reason) {
    if (c->is_target)
        report_error(c, c->origin->name, "the column '%s' cannot be a target: %s", shown(c->name), reason);
    else
        note(c->origin->name, "the column '%s' is left out: %s", shown(c->name), reason);
    c->role = IGNORED;
}

/* Whether the column holds whole numbers with hardly a gap or repeat, most of which follow on another. In a sorted file
 * such numbers would give the target away. */
static bool counts_rows(const column *c) {
    const uint32_t count = c->table->row_count;
    if (c->unit)
        return false;
    g_autoptr(GArray) storage = g_array_sized_new(false, false, sizeof(gint64), count);
    gint64 *wholes = (void *)g_array_set_size(storage, count)->data;
    g_autoptr(GHashTable) seen = g_hash_table_new(g_int64_hash, g_int64_equal);
    uint32_t distinct = 0, followers = 0;
    for (uint32_t row = 0; row < count; row++) {
        const double number = c->numbers[row];
        if (number == floor(number) && fabs(number) < 0x1p53) {
            wholes[distinct] = (gint64)number;
            if (!g_hash_table_contains(seen, &wholes[distinct]))
                g_hash_table_add(seen, &wholes[distinct++]);
        }
        if (row + 1 - distinct > count / ROWS_PER_FLAW)
            return false;
    }
    for (uint32_t i = 0; i < distinct; i++)
        followers += g_hash_table_contains(seen, &(gint64){wholes[i] - 1});
    return followers > count / 2;
}

/* A counter is kept if nothing else is there to learn from, as the year is in a table of years and harvests. */
static bool is_only_input(const database *db, const column *c) {
    FOR_EACH (const column, other, c->table->columns)
        if (other != c && other->role != KEY && !other->is_target)
            return false;
    return db->tables->len == 1;
}

/* Where an id numbers the rows, or a link says whose they are, a later column of such numbers is a quantity. */
static bool may_be_counter(const database *db, const column *c) {
    const column *key = c->table->key;
    const bool is_numbered = key && !is_frame_index(key) && cell_at(key, 0) && is_digits(cell_at(key, 0));
    if (c->is_target || is_only_input(db, c))
        return false;
    return c == column_at(c->table, 0) || (c->table == db->target_table && !is_numbered);
}

static void take_as_numbers(const database *db, column *c) {
    c->role = NUMBER;
    read_numbers(db, c);
    if (c->table->row_count >= FEW_ROWS && may_be_counter(db, c) && counts_rows(c))
        leave_out(c, "it only counts the rows (--number keeps it)");
}

uint32_t count_filled(const column *c) {
    uint32_t filled = 0;
    for (uint32_t row = 0; row < c->table->row_count; row++)
        filled += cell_at(c, row) != NULL;
    return filled;
}

/* An id that links to nothing is still worth learning from, if its values recur. */
static void take_as_ids(const database *db, column *c) {
    const uint32_t filled = count_filled(c);
    if (filled >= FEW_ROWS && !is_frame_index(c) && read_categories(db, c, filled / LEAST_RECURRENCE))
        c->role = CATEGORY;
    else
        leave_out(c,
                  "it is named like a key, but is none and links to none (see --link, --by, --category and --number)");
}

static void take_as_texts(const database *db, column *c) {
    const uint32_t filled = count_filled(c);
    /* Prices that are stored as text would become a class each. */
    const bool holds_classes = c->is_target && (c->type != DECLARED_TEXT || c->parent || c->is_foreign_key);
    if (read_categories(db, c, holds_classes || filled < FEW_ROWS ? NO_ROW : filled / 2)) {
        c->role = CATEGORY;
        note_stray_punctuation(c);
    } else if (!c->is_target && holds_prose(c)) {
        read_text(c);
    } else if (c->type == DECLARED_TEXT) {
        leave_out(c, "it is declared as text, and most of its texts differ (--category or --number keeps it)");
    } else {
        leave_out(c, "most of its texts differ (--category or --text keeps it)");
    }
}

static void decide_role(const database *db, column *c) {
    const cell_sample sample = sample_cells(c);
    const bool holds_names =
        c->type == DECLARED_TEXT || (c->is_target && (c->parent || c->is_foreign_key || is_identifier(c)));
    if (c->type == DECLARED_BLOB) {
        leave_out(c, "it holds binary data");
    } else if (!c->is_target && is_identifier(c)) {
        take_as_ids(db, c);
    } else if (!c->is_target && sample.filled == 0) {
        leave_out(c, "it is empty");
    } else if (holds_names || 2 * (sample.numbers + sample.decorated) <= sample.filled) {
        take_as_texts(db, c);
    } else if (2 * sample.numbers > sample.filled) {
        take_as_numbers(db, c);
    } else {
        report_error(
            c, place_of(c, sample.first_decorated),
            "'%s' is more than a number; keep only numbers in the column '%s', or name it with --category or --ignore",
            shown(cell_at(c, sample.first_decorated)), shown(c->name));
        c->role = IGNORED;
    }
}

/* A date that cannot be compared with the cut-off may not have passed. */
static void take_as_dates(const database *db, column *c) {
    if (!db->has_times || times_are_dates(db))
        c->role = DATETIME;
    else if (c->role != KEY)
        leave_out(c, "the cut-offs are numbers, so its dates may lie after them");
}

void read_column(const database *db, column *c) {
    if (c->is_date && !db->options->like && (c->role == UNDECIDED || c->role == KEY))
        take_as_dates(db, c);
    else if (c->role == UNDECIDED)
        decide_role(db, c);
    else if (c->role == WORDS)
        read_text(c);
    else if (c->role == NUMBER)
        read_numbers(db, c);
    else if (c->role == CATEGORY)
        read_categories(db, c, NO_ROW);
}

void read_columns(const database *db) {
    if (db->by && db->by->role == UNDECIDED)
        db->by->role = IGNORED;
    FOR_EACH_COLUMN (c, db)
        read_column(db, c);
}

void empty_missing_cells(const database *db, char **texts) {
    FOR_EACH_COLUMN (c, db)
        for (uint32_t row = 0; texts && row < c->table->row_count; row++)
            if (cell_at(c, row) && g_strv_contains((const char **)texts, cell_at(c, row)))
                c->cells->pdata[row] = NULL;
}

void release_cells(const database *db) {
    FOR_EACH_COLUMN (c, db) {
        g_clear_pointer(&c->rows_by_key, g_hash_table_unref);
        if (c != db->by && !c->is_date && c->role != WORDS)
            g_free(g_ptr_array_steal(c->cells, NULL));
    }
}

uint32_t count_numeric_features(const table *t) {
    uint32_t count = 0;
    FOR_EACH (const column, c, t->columns)
        count += is_numeric_feature(c);
    return count;
}

bool has_features(const table *t) {
    FOR_EACH (const column, c, t->columns)
        if (is_feature(c))
            return true;
    return false;
}

/* ---- Predicates ---- */

static void choose_vector(database *db, table *t) {
    const options *o = db->options;
    const uint32_t count = count_numeric_features(t);
    if (o->image_width && t == db->target_table) {
        if (count != o->image_height * o->image_width)
            report_error(NULL, NULL, "--image needs %u numeric columns beside the target, and there are %u",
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
    FOR_EACH (column, target, db->targets)
        target->predicate = new_predicate(db, target->word);
    FOR_EACH (table, t, db->tables) {
        t->predicate = new_predicate(db, db->tables->len > 1 ? t->word : "row");
        FOR_EACH (const column, c, t->columns)
            if ((c->is_target || is_feature(c) || c == t->time) && !g_hash_table_add(seen, (void *)c->folded_name))
                g_hash_table_add(shared, (void *)c->folded_name);
    }
    FOR_EACH (table, t, db->tables) {
        choose_vector(db, t);
        FOR_EACH (column, c, t->columns) {
            const char *word = c->word;
            if (c->role == LINK || g_hash_table_contains(shared, c->folded_name))
                word = text_of("%s_%s", t->predicate, word);
            if (c->role == LINK ? !t->ends[0] : is_feature(c) && !(t->vector && c->role == NUMBER))
                c->predicate = new_predicate(db, word);
            if (c == t->time)
                t->time_predicate = new_predicate(db, c->predicate ? text_of("%s_time", t->predicate) : word);
        }
    }
    if (!isnan(db->horizon)) {
        db->known_predicate = new_predicate(db, "known_from");
        FOR_EACH (column, target, db->targets)
            target->past_predicate = new_predicate(db, text_of("past_%s", target->predicate));
    }
}

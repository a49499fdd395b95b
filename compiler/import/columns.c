/* Decides whether a column holds numbers, categories or nothing to learn from, reads it so, and names its predicate. */
#include "import/steps.h"
#include "import/text.h"

#include <math.h>
#include <string.h>

enum { FEW_ROWS = 20, MOST_SCALARS = 32, ROWS_PER_FLAW = 50 };

/* ---- Categories ---- */

const char *meaning_in(const database *db, const column *c, const char *cell) {
    return c->keeps_spelling && ends_in_point_zero(cell) ? cell : db->keeps_case ? canonical(cell) : folded(cell);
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
    /* Both lead to the code of the first row with that meaning. */
    g_autoptr(GHashTable) spellings = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) meanings = g_hash_table_new(g_str_hash, g_str_equal);
    c->values = new_list();
    bool has_merged = false;
    for (uint32_t row = 0; row < c->table->row_count && c->values->len <= most; row++) {
        const char *cell = cell_at(c, row);
        uint32_t *code = cell ? g_hash_table_lookup(spellings, cell) : NULL;
        if (cell && !code) {
            const char *meaning = meaning_in(db, c, cell);
            if (!(code = g_hash_table_lookup(meanings, meaning))) {
                *(code = &c->codes[row]) = c->values->len;
                g_ptr_array_add(c->values, (void *)constant_for(meaning));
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
    /* Codes are given in order, so each value is looked at in its first row. */
    for (uint32_t row = 0, code = 0; code < c->values->len; row++) {
        if (c->codes[row] != code)
            continue;
        code++;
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

/* ---- Roles ---- */

static void leave_out(column *c, const char *reason) {
    if (c->is_target)
        report_error(c, c->origin->name, "the column '%s' cannot be a target: %s", shown(c->name), reason);
    else
        note(c->origin->name, "the column '%s' is left out: %s", shown(c->name), reason);
    c->role = IGNORED;
}

/* Whole numbers with hardly a gap or repeat, most of which follow on another. In a sorted file they give the target
 * away. */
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

/* As the year is in a table of years and harvests. */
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

static void take_as_texts(const database *db, column *c) {
    uint32_t filled = 0;
    for (uint32_t row = 0; row < c->table->row_count; row++)
        filled += cell_at(c, row) != NULL;
    /* Prices that are stored as text would become a class each. */
    const bool holds_classes = c->is_target && (c->type != DECLARED_TEXT || c->parent || c->is_foreign_key);
    if (read_categories(db, c, holds_classes || filled < FEW_ROWS ? NO_ROW : filled / 2)) {
        c->role = CATEGORY;
        note_stray_punctuation(c);
    } else if (c->type == DECLARED_TEXT) {
        leave_out(c, "it is declared as text, and most of its texts differ (--category or --number keeps it)");
    } else {
        leave_out(c, "most of its texts differ (--category keeps it)");
    }
}

static void decide_role(const database *db, column *c) {
    const cell_sample sample = sample_cells(c);
    const bool holds_names =
        c->type == DECLARED_TEXT || (c->is_target && (c->parent || c->is_foreign_key || is_identifier(c)));
    if (c->type == DECLARED_BLOB) {
        leave_out(c, "it holds binary data");
    } else if (!c->is_target && is_identifier(c)) {
        leave_out(c,
                  "it is named like a key, but is none and links to none (see --link, --by, --category and --number)");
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

void read_column(const database *db, column *c) {
    if (c->role == UNDECIDED)
        decide_role(db, c);
    else if (c->role == NUMBER)
        read_numbers(db, c);
    else if (c->role == CATEGORY)
        read_categories(db, c, NO_ROW);
}

void read_columns(const database *db) {
    if (db->by && db->by->role == UNDECIDED)
        db->by->role = IGNORED;
    FOR_EACH (const table, t, db->tables)
        FOR_EACH (column, c, t->columns)
            read_column(db, c);
}

void empty_missing_cells(const database *db, char **texts) {
    FOR_EACH (const table, t, db->tables)
        FOR_EACH (const column, c, t->columns)
            for (uint32_t row = 0; texts && row < t->row_count; row++)
                if (cell_at(c, row) && g_strv_contains((const char **)texts, cell_at(c, row)))
                    c->cells->pdata[row] = NULL;
}

void release_cells(const database *db) {
    FOR_EACH (const table, t, db->tables) {
        FOR_EACH (column, c, t->columns) {
            g_clear_pointer(&c->rows_by_key, g_hash_table_unref);
            if (c != db->by)
                g_free(g_ptr_array_steal(c->cells, NULL));
        }
    }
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
    uint32_t count = 0;
    FOR_EACH (const column, c, t->columns)
        count += is_numeric_feature(c);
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
            if ((c->is_target || is_feature(c)) && !g_hash_table_add(seen, (void *)c->folded_name))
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
        }
    }
}

/* Fits scaling and category lists, on the rows that training examples hold and on no others. */
#include "import/steps.h"
#include "import/text.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { MOST_CATEGORIES = 200 };

int compare_categories(const void *a, const void *b) {
    double first, second;
    const bool is_first = read_number(&first, *(char *const *)a, '.');
    const bool is_second = read_number(&second, *(char *const *)b, '.');
    if (is_first != is_second)
        return is_first ? -1 : 1;
    return is_first && first != second ? (first > second) - (first < second) : compare_texts(a, b);
}

static void mark_training_rows(database *db) {
    table *top = db->target_table;
    g_autoptr(GArray) rows = g_array_new(false, false, sizeof(table_row));
    start_walk(db, rows);
    for (uint32_t row = 0; row < top->row_count; row++)
        if (db->parts[row] == TRAIN)
            visit_row(db, rows, top, row);
    finish_walk(db, rows);
    FOR_EACH (table, t, db->tables) {
        t->is_training = NEW(bool, t->row_count);
        for (uint32_t row = 0; row < t->row_count; row++)
            t->is_training[row] = t == top ? db->parts[row] == TRAIN : t->visits[row] == db->walk_count;
    }
}

/* Flags of 0 and 1 stay as they are, and so stay sparse. */
static void fit_scale(const database *db, column *c) {
    double count = 0, sum = 0, squares = 0, first = NAN;
    bool is_flag = true;
    for (uint32_t row = 0; row < c->table->row_count; row++) {
        const double number = c->numbers[row];
        if (!c->table->is_training[row] || isnan(number))
            continue;
        first = count++ == 0 ? number : first;
        sum += number - first;
        squares += (number - first) * (number - first);
        is_flag &= number == 0 || number == 1;
    }
    c->mean = 0;
    c->scale = 1;
    if (is_flag || (db->options->keeps_scale && !c->is_target))
        return;
    const double shift = sum / count, variance = squares / count - shift * shift;
    c->mean = first + shift;
    c->scale = variance > 0 ? sqrt(variance) : c->is_target && c->mean != 0 ? fabs(c->mean) : 1;
}

/* A model's values are floats, which have about seven digits. */
static void require_precision(const database *db, const column *target) {
    if (target->role == NUMBER && !db->options->keeps_scale && fabs(target->mean) * FLT_EPSILON > target->scale / 4)
        report_error(target, target->origin->name,
                     "the values of '%s' differ by about %.2g near %.9g, which is too little for a float; subtract a "
                     "constant, or give --no-scale and compile with --double",
                     shown(target->name), target->scale, target->mean);
}

/* Pixels share one scale, which keeps zero at zero. */
static void fit_image(const database *db, const table *t) {
    double brightest = 0;
    FOR_EACH (const column, c, t->columns)
        for (uint32_t row = 0; row < t->row_count && is_numeric_feature(c); row++)
            brightest = t->is_training[row] ? fmax(brightest, fabs(c->numbers[row])) : brightest;
    FOR_EACH (column, c, t->columns) {
        if (is_feature(c)) {
            c->mean = 0;
            c->scale = brightest > 0 && !db->options->keeps_scale ? brightest : 1;
        }
    }
}

typedef struct {
    const char *value;
    uint32_t count;
} tally;

static int compare_tallies(const void *a, const void *b) {
    const tally *first = a, *second = b;
    return first->count != second->count ? (first->count < second->count) - (first->count > second->count)
                                         : strcmp(first->value, second->value);
}

static void fit_categories(column *c) {
    tally *tallies = NEW(tally, c->values->len);
    for (uint32_t code = 0; code < c->values->len; code++)
        tallies[code].value = c->values->pdata[code];
    for (uint32_t row = 0; row < c->table->row_count; row++)
        if (c->table->is_training[row] && c->codes[row] != NO_ROW)
            tallies[c->codes[row]].count++;
    qsort(tallies, c->values->len, sizeof *tallies, compare_tallies);
    c->categories = new_list();
    for (uint32_t i = 0; i < MOST_CATEGORIES && tallies[i].count > 0; i++)
        g_ptr_array_add(c->categories, (void *)tallies[i].value);
    if (tallies[c->categories->len].count > 0)
        note(c->origin->name, "only the %d commonest values of '%s' get weights", MOST_CATEGORIES, shown(c->name));
    g_ptr_array_sort(c->categories, compare_categories);
}

void fit_features(database *db) {
    mark_training_rows(db);
    FOR_EACH (table, t, db->tables) {
        FOR_EACH (column, c, t->columns) {
            if (c->role == NUMBER)
                fit_scale(db, c);
            else if (is_feature(c))
                fit_categories(c);
        }
        if (t->image_width)
            fit_image(db, t);
    }
    FOR_EACH (const column, target, db->targets)
        require_precision(db, target);
}

static void note_new_categories(const column *c) {
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (char, category, c->categories)
        g_hash_table_add(known, category);
    for (uint32_t row = 0; row < c->table->row_count; row++) {
        if (c->codes[row] != NO_ROW && !g_hash_table_contains(known, c->values->pdata[c->codes[row]])) {
            note(place_of(c, row), "'%s' was not among the training values of '%s', so it has no weights",
                 shown(cell_at(c, row)), shown(c->name));
            return;
        }
    }
}

void check_categories(const database *db) {
    FOR_EACH (const table, t, db->tables)
        FOR_EACH (const column, c, t->columns)
            if (c->role == CATEGORY && is_feature(c))
                note_new_categories(c);
}

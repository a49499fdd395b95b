/* Fits scaling and category lists, on the rows that training examples hold and on no others. */
#include "steps.h"
#include "text.h"

#include <math.h>
#include <string.h>

enum { MOST_CATEGORIES = 200, MOST_CLASSES = 1000, FEW_VALUES = 20, ENOUGH_TO_MATCH = 20 };

/* Numbers by value, then other texts by spelling. */
static int compare_categories(const void *a, const void *b) {
    double first, second;
    const bool is_first = read_number(&first, *(char *const *)a, '.');
    const bool is_second = read_number(&second, *(char *const *)b, '.');
    if (is_first != is_second)
        return is_first ? -1 : 1;
    return is_first && first != second ? (first > second) - (first < second) : compare_texts(a, b);
}

/* How many different whole numbers there are; past FEW_VALUES if there are more, or other numbers. */
static uint32_t count_whole_values(const column *c) {
    double seen[FEW_VALUES + 1];
    uint32_t count = 0;
    for (uint32_t row = 0; row < c->table->row_count && count <= FEW_VALUES; row++) {
        const double number = c->numbers[row];
        uint32_t i = 0;
        while (i < count && seen[i] != number)
            i++;
        if (i == count && !isnan(number))
            seen[count++] = number;
        if (!isnan(number) && number != floor(number))
            return FEW_VALUES + 1;
    }
    return count;
}

static void put_positive_last(const database *db, GPtrArray *classes) {
    const char *given = keep(g_utf8_make_valid(db->options->positive, -1));
    const char *positive = constant_for(db->keeps_case ? canonical(given) : folded(given));
    guint index;
    if (!classes || classes->len != 2)
        fail(NULL, "--positive needs a target with two classes");
    if (!g_ptr_array_find_with_equal_func(classes, positive, g_str_equal, &index))
        fail(NULL, "--positive: the classes are %s and %s", shown(classes->pdata[0]), shown(classes->pdata[1]));
    g_ptr_array_add(classes, g_ptr_array_remove_index(classes, index));
}

/* The classes come from all rows, since each needs its place in the targets. */
void fit_classes(database *db) {
    column *target = db->target;
    const uint32_t whole = target->role == NUMBER ? count_whole_values(target) : 0;
    if (whole == 2) {
        for (uint32_t row = 0; row < target->table->row_count; row++)
            target->cells->pdata[row] =
                isnan(target->numbers[row]) ? NULL : text_of("%.0f", target->numbers[row] + 0.0);
        target->role = CATEGORY;
        read_column(db, target);
    } else if (whole > 2 && whole <= FEW_VALUES) {
        note(target->origin->name,
             "the target is taken as a quantity; if its %u values are classes, name it with "
             "--category too",
             whole);
    }
    if (target->role == CATEGORY) {
        target->categories = keep(g_ptr_array_copy(target->values, NULL, NULL));
        g_ptr_array_sort(target->categories, compare_categories);
        if (target->categories->len < 2 || target->categories->len > MOST_CLASSES)
            fail(target->origin->name, "the target '%s' needs 2 to %d classes, and has %u", shown(target->name),
                 MOST_CLASSES, target->categories->len);
    }
    if (db->options->positive)
        put_positive_last(db, target->categories);
}

static double value_at(const column *c, uint32_t row) {
    return row == NO_ROW ? NAN : c->role == NUMBER ? c->numbers[row] : c->codes[row] == NO_ROW ? NAN : c->codes[row];
}

/* Whether the column is a class target under other names. `rows` leads to the target's rows, or is NULL. */
static bool renames_classes(const column *c, const column *target, const uint32_t *rows) {
    const uint32_t class_count = target->values->len;
    double *names = NEW(double, class_count);
    bool *is_named = NEW(bool, class_count);
    uint32_t matches = 0;
    for (uint32_t row = 0; row < c->table->row_count; row++) {
        const double name = value_at(c, row), class = value_at(target, rows ? rows[row] : row);
        if (isnan(name) || isnan(class))
            continue;
        const uint32_t code = (uint32_t) class;
        for (uint32_t other = 0; other < class_count && !is_named[code]; other++)
            if (is_named[other] && names[other] == name)
                return false;
        if (is_named[code] && names[code] != name)
            return false;
        matches += is_named[code];
        names[code] = name;
        is_named[code] = true;
    }
    uint32_t named = 0;
    for (uint32_t code = 0; code < class_count; code++)
        named += is_named[code];
    return named > 1 && matches >= ENOUGH_TO_MATCH;
}

static bool copies_target(const column *c, const column *target, const uint32_t *rows) {
    if (target->role == CATEGORY)
        return renames_classes(c, target, rows);
    uint32_t matches = 0;
    for (uint32_t row = 0; row < c->table->row_count && c->role == NUMBER; row++) {
        const double value = value_at(c, row), wanted = value_at(target, rows ? rows[row] : row);
        if (value != wanted && !isnan(value) && !isnan(wanted))
            return false;
        matches += value == wanted;
    }
    return matches >= ENOUGH_TO_MATCH;
}

static void drop_copies_in(const database *db, const table *t, const uint32_t *rows) {
    FOR_EACH (column, c, t->columns) {
        if (is_feature(db, c) && copies_target(c, db->target, rows)) {
            note(c->origin->name, "the column '%s' is left out: it only repeats the target", shown(c->name));
            c->role = IGNORED;
        }
    }
}

void drop_copies_of_target(database *db) {
    drop_copies_in(db, db->target->table, NULL);
    FOR_EACH (const column, link, db->links)
        if (link->parent == db->target->table && link->table != link->parent)
            drop_copies_in(db, link->table, link->parent_rows);
}

static void mark_training_rows(database *db) {
    table *top = db->target->table;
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
    if (is_flag || (db->options->keeps_scale && c != db->target))
        return;
    const double shift = sum / count, variance = squares / count - shift * shift;
    c->mean = first + shift;
    c->scale = variance > 0 ? sqrt(variance) : 1;
}

/* Pixels share one scale, which keeps zero at zero. */
static void fit_image(const database *db, const table *t) {
    double brightest = 0;
    FOR_EACH (const column, c, t->columns)
        for (uint32_t row = 0; row < t->row_count && is_feature(db, c) && c->role == NUMBER; row++)
            brightest = t->is_training[row] ? fmax(brightest, fabs(c->numbers[row])) : brightest;
    FOR_EACH (column, c, t->columns) {
        if (is_feature(db, c)) {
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
            else if (is_feature(db, c))
                fit_categories(c);
        }
        if (t->image_width)
            fit_image(db, t);
    }
}

static void check_column(const database *db, const column *c) {
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (char, category, c->categories)
        g_hash_table_add(known, category);
    for (uint32_t row = 0; row < c->table->row_count; row++) {
        if (c->codes[row] == NO_ROW || g_hash_table_contains(known, c->values->pdata[c->codes[row]]))
            continue;
        if (c == db->target)
            fail(place_of(c, row), "the class '%s' is new, so the model has no place for it", shown(cell_at(c, row)));
        note(place_of(c, row), "'%s' was not among the training values of '%s', so it has no weights",
             shown(cell_at(c, row)), shown(c->name));
        return;
    }
}

void check_categories(const database *db) {
    FOR_EACH (const table, t, db->tables)
        FOR_EACH (const column, c, t->columns)
            if (c->role == CATEGORY)
                check_column(db, c);
}

void number_classes(column *target) {
    if (target->role != CATEGORY)
        return;
    target->class_of_code = NEW(uint32_t, target->values->len);
    for (guint code = 0; code < target->values->len; code++)
        g_ptr_array_find_with_equal_func(target->categories, target->values->pdata[code], g_str_equal,
                                         &target->class_of_code[code]);
}

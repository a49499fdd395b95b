/* What is fitted to the data: the classes of each target, the mean and scale of each number, and the categories that
 * get weights. It also drops the columns that only repeat a target.
 *
 * Classes come from all rows. Scales and categories come only from the rows that training examples hold. */
#include "import/import.h"

#include <float.h>

enum { MOST_CLASSES = 1000, FEW_VALUES = 20, ENOUGH_TO_MATCH = 20, MOST_CATEGORIES = 200, FINEST_STEPS = 100 };

/* ---- Classes ---- */

/* For sorting constants: numbers by value, then other texts by spelling. */
static int compare_categories(const void *a, const void *b) {
    double first, second;
    const bool is_first = read_number(&first, *(char *const *)a, '.');
    const bool is_second = read_number(&second, *(char *const *)b, '.');
    if (is_first != is_second)
        return is_first ? -1 : 1;
    return is_first && first != second ? ORDER(first, second) : compare_texts(a, b);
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

static void take_as_classes(const database *db, column *target) {
    const char *names[2] = {0};
    double first = NAN;
    for (uint32_t row = 0; row < target->table->row_count; row++) {
        const double number = target->numbers[row];
        first = isnan(first) ? number : first;
        const char **name = &names[number != first];
        if (!isnan(number) && !*name)
            *name = text_of("%.0f", number + 0.0);
        target->cells->pdata[row] = isnan(number) ? NULL : (void *)*name;
    }
    target->role = CATEGORY;
    read_column(db, target);
}

/* The classes come from all rows, since each needs its place in the targets. */
static void find_classes(const database *db, column *target) {
    const uint32_t whole = target->role == NUMBER && !target->is_given_as_number ? count_whole_values(target) : 0;
    if (whole == 2)
        take_as_classes(db, target);
    else if (whole > 2 && whole <= FEW_VALUES)
        note(target->origin->name,
             "the target '%s' is taken as a quantity; if its %u values are classes, name it with --category too",
             shown(target->name), whole);
    if (target->role != CATEGORY)
        return;
    target->categories = keep(g_ptr_array_copy(target->values, NULL, NULL));
    g_ptr_array_sort(target->categories, compare_categories);
    const uint32_t count = target->categories->len;
    if (count < 2 || count > MOST_CLASSES)
        report_error(target, target->origin->name, "the target '%s' needs 2 to %d classes, and has %u%s",
                     shown(target->name), MOST_CLASSES, count,
                     count > 0 && is_number(target->categories->pdata[0]) ? "; --number makes it a quantity" : "");
}

/* Of COLUMN=CLASS, the target that is named; else NULL. */
static const column *target_before_sign(const database *db, const char *choice) {
    const char *sign = strchr(choice, '=');
    const char *name = sign ? folded(keep_text(choice, (size_t)(sign - choice))) : "";
    FOR_EACH (const column, target, db->targets)
        if (sign && (strcmp(name, target->folded_name) == 0 ||
                     strcmp(name, text_of("%s.%s", target->table->folded_name, target->folded_name)) == 0))
            return target;
    return NULL;
}

/* A class alone is meant for every target that has it. `settled` has the targets of the earlier choices. */
static void put_positive_last(const database *db, const char *choice, GHashTable *settled) {
    const column *named = target_before_sign(db, choice);
    const char *class = named ? strchr(choice, '=') + 1 : choice;
    const GPtrArray *offered = NULL;
    bool is_used = false;
    FOR_EACH (column, target, db->targets) {
        if ((named && target != named) || target->role != CATEGORY || target->categories->len != 2)
            continue;
        offered = target->categories;
        const uint32_t index = class_named(db, target, class);
        if (index == NO_ROW)
            continue;
        is_used = true;
        if (!g_hash_table_add(settled, target) && index == 0)
            report_error(target, NULL, "--positive names both classes of '%s'; give COLUMN=CLASS once for each target",
                         shown(target->name));
        g_ptr_array_add(target->categories, g_ptr_array_remove_index(target->categories, index));
    }
    if (!offered)
        report_error(choice, NULL, "--positive needs a target with two classes");
    else if (!is_used)
        report_error(choice, NULL, "--positive: the classes are %s and %s", shown(offered->pdata[0]),
                     shown(offered->pdata[1]));
}

static void label_classes(column *target) {
    target->labels = new_list();
    FOR_EACH (const char, class, target->categories) {
        guint code = 0;
        g_ptr_array_find(target->values, class, &code);
        g_ptr_array_add(target->labels, (void *)cell_at(target, g_array_index(target->first_rows, uint32_t, code)));
    }
}

void fit_classes(const database *db) {
    FOR_EACH (column, target, db->targets)
        find_classes(db, target);
    g_autoptr(GHashTable) settled = g_hash_table_new(NULL, NULL);
    for (char **choice = db->options->positives; choice && *choice; choice++)
        put_positive_last(db, keep(g_utf8_make_valid(*choice, -1)), settled);
    FOR_EACH (column, target, db->targets)
        if (target->role == CATEGORY)
            label_classes(target);
}

/* Two whole numbers became classes by their value, so 1.00 and 01 are the class 1 in new data too. */
static uint32_t class_of_cell(const database *db, const column *target, const char *cell) {
    const uint32_t class = class_named(db, target, cell);
    double number;
    if (class != NO_ROW || !read_any_number(&number, cell) || number != floor(number))
        return class;
    return class_named(db, target, text_of("%.0f", number + 0.0));
}

void number_classes(const database *db) {
    FOR_EACH (column, target, db->targets) {
        if (target->role != CATEGORY)
            continue;
        target->class_of_code = NEW(uint32_t, target->values->len);
        FOR_EACH_VALUE (uint32_t, row, target->first_rows)
            if ((target->class_of_code[row_at] = class_of_cell(db, target, cell_at(target, row))) == NO_ROW)
                report_error(target, place_of(target, row), "the class '%s' is new, so the model has no place for it",
                             shown(cell_at(target, row)));
    }
}

/* ---- Columns that give a target away ---- */

/* Whether the column is a class target under other names. `rows` leads to the target's rows, or is NULL. */
static bool renames_classes(const column *c, const column *target, const uint32_t *rows) {
    const uint32_t class_count = target->values->len;
    double *names = NEW(double, class_count);
    bool *is_named = NEW(bool, class_count);
    uint32_t matches = 0, named = 0;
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
        named += !is_named[code];
        names[code] = name;
        is_named[code] = true;
    }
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

static void drop_copies_in(const table *t, const column *target, const uint32_t *rows) {
    FOR_EACH (column, c, t->columns) {
        if (is_feature(c) && c->role != DATETIME && copies_target(c, target, rows)) {
            note(c->origin->name, "the column '%s' is left out: it only repeats the target '%s'", shown(c->name),
                 shown(target->name));
            c->role = IGNORED;
        }
    }
}

void drop_copies_of_targets(const database *db) {
    const table *top = db->target_table;
    FOR_EACH (const column, target, db->targets) {
        if (target->role == IGNORED)
            continue;
        drop_copies_in(top, target, NULL);
        FOR_EACH (const column, link, top->links)
            if (link->table != top)
                drop_copies_in(link->table, target, link->parent_rows);
    }
}

/* ---- Scales and categories ---- */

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
    const bool is_too_fine = variance > 0 && fabs(c->mean) * FLT_EPSILON > c->scale / FINEST_STEPS;
    c->is_scaled = db->options->states_scaled || is_too_fine;
    if (is_too_fine && !c->is_target && !db->options->states_scaled)
        note(c->origin->name,
             "the values of '%s' differ too little for a float, so its facts hold (value - %.12g) / %.6g",
             shown(c->name), c->mean, c->scale);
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
        if (is_numeric_feature(c)) {
            c->is_scaled = db->options->states_scaled;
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
    return first->count != second->count ? ORDER(second->count, first->count) : strcmp(first->value, second->value);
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
    uint32_t count = 0, cells = 0;
    while (tallies[count].count > 0)
        cells += tallies[count++].count;
    c->is_embedded = count > MOST_CATEGORIES && cells / count >= LEAST_RECURRENCE;
    for (uint32_t i = 0; i < MIN(count, MOST_CATEGORIES) && !c->is_embedded; i++)
        g_ptr_array_add(c->categories, (void *)tallies[i].value);
    if (count > MOST_CATEGORIES && !c->is_embedded)
        note(c->origin->name, "only the %d commonest values of '%s' get weights", MOST_CATEGORIES, shown(c->name));
    g_ptr_array_sort(c->categories, compare_categories);
}

void fit_features(const database *db) {
    FOR_EACH (table, t, db->tables) {
        FOR_EACH (column, c, t->columns) {
            if (c->role == NUMBER)
                fit_scale(db, c);
            else if (c->role == CATEGORY && !c->is_target)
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
    FOR_EACH (const char, constant, c->values) {
        if (!g_hash_table_contains(known, constant)) {
            const uint32_t row = g_array_index(c->first_rows, uint32_t, constant_at);
            note(place_of(c, row), "'%s' was not among the training values of '%s', so it has no weights",
                 shown(cell_at(c, row)), shown(c->name));
            return;
        }
    }
}

void check_categories(const database *db) {
    FOR_EACH_COLUMN (c, db)
        if (c->role == CATEGORY && is_feature(c) && !c->is_embedded)
            note_new_categories(c);
}

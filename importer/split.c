/* Divides the target's rows into training, validation and test data. An example's rows stay together. */
#include "learn/random.h"
#include "read.h"
#include "steps.h"
#include "text.h"

#include <math.h>
#include <string.h>

uint64_t draw_lot(const options *o, const char *name) {
    lrnn_random random = lrnn_random_stream((uint64_t)o->seed, name);
    return lrnn_random_bits(&random);
}

static int compare_items(const void *a, const void *b) {
    const split_item *first = a, *second = b;
    if (first->stratum != second->stratum)
        return first->stratum < second->stratum ? -1 : 1;
    return (first->lot > second->lot) - (first->lot < second->lot);
}

/* Each item goes to the part that is furthest behind its share, so each stratum is divided as the whole is. */
void deal_parts(part *parts, GArray *items, const options *o) {
    double owed[UNLABELLED] = {0};
    uint32_t counts[UNLABELLED] = {0};
    g_array_sort(items, compare_items);
    for (guint i = 0; i < items->len; i++) {
        part neediest = TRAIN;
        for (part p = TRAIN; p < UNLABELLED; p++) {
            owed[p] += o->shares[p];
            neediest = owed[p] > owed[neediest] ? p : neediest;
        }
        owed[neediest]--;
        counts[neediest]++;
        parts[g_array_index(items, split_item, i).item] = neediest;
    }
    for (part p = TRAIN; p < UNLABELLED; p++)
        if (o->shares[p] > 0 && counts[p] == 0)
            fail(NULL, "--split: %u examples are too few to give each part its share", items->len);
}

static bool has_target(const column *target, uint32_t row) {
    return target->role == NUMBER ? !isnan(target->numbers[row]) : target->codes[row] != NO_ROW;
}

/* A row without a value in the column is an example of its own. */
static void group_rows(database *db) {
    const uint32_t count = db->target->table->row_count;
    g_autoptr(GHashTable) last_rows = g_hash_table_new(g_str_hash, g_str_equal);
    db->first_of_example = NEW(uint32_t, count);
    db->next_of_example = NEW(uint32_t, count);
    for (uint32_t row = 0; row < count; row++) {
        const char *name = db->by && cell_at(db->by, row) ? canonical(cell_at(db->by, row)) : NULL;
        uint32_t *after_last = name ? g_hash_table_lookup(last_rows, name) : NULL;
        db->first_of_example[row] = after_last ? db->first_of_example[after_last - db->next_of_example] : row;
        db->next_of_example[row] = NO_ROW;
        if (after_last)
            *after_last = row;
        if (name)
            g_hash_table_insert(last_rows, (void *)name, &db->next_of_example[row]);
    }
}

static void split_at_random(database *db) {
    const column *target = db->target;
    const uint32_t count = target->table->row_count;
    g_autoptr(GArray) items = g_array_new(false, false, sizeof(split_item));
    bool *is_listed = NEW(bool, count);
    for (uint32_t row = 0; row < count; row++) {
        const uint32_t first = db->first_of_example[row];
        if (!has_target(target, row) || is_listed[first])
            continue;
        const bool is_grouped = db->by && cell_at(db->by, row);
        const char *name = is_grouped ? canonical(cell_at(db->by, row)) : target->table->constants[row];
        const uint32_t stratum = target->role == CATEGORY && !db->by ? target->class_of_code[target->codes[row]] : 0;
        const split_item item = {stratum, first, draw_lot(db->options, name)};
        g_array_append_val(items, item);
        is_listed[first] = true;
    }
    deal_parts(db->parts, items, db->options);
    for (uint32_t row = 0; row < count; row++)
        db->parts[row] = db->parts[db->first_of_example[row]];
}

static part part_named(const char *name) {
    static const char *const names[UNLABELLED][4] = {{"train", "training"}, {"validation", "valid", "val"}, {"test"}};
    part p = TRAIN;
    while (p < UNLABELLED && !(name && g_strv_contains(names[p], folded(name))))
        p++;
    return p;
}

static void split_as_given(database *db, const char *path) {
    const table *given = parse_csv(read_bytes(path), path, NO_HEADER), *top = db->target->table;
    if (given->columns->len != 2)
        fail(path, "--parts needs two columns: a key, and train, validation or test");
    GHashTable *rows = new_text_map();
    for (uint32_t row = 0; row < top->row_count; row++) {
        g_hash_table_insert(rows, (void *)top->constants[row], &db->parts[row]);
        db->parts[row] = UNLABELLED;
    }
    const column *keys = column_at(given, 0), *names = column_at(given, 1);
    for (uint32_t i = 0; i < given->row_count; i++) {
        const char *key = cell_at(keys, i) ? cell_at(keys, i) : "";
        part *chosen = g_hash_table_lookup(rows, constant_for(canonical(key)));
        const part p = part_named(cell_at(names, i));
        if (i == 0 && p == UNLABELLED && !chosen)
            continue; /* a header */
        if (p == UNLABELLED)
            fail(place_of(keys, i), "a part is train, validation or test");
        if (!chosen || *chosen != UNLABELLED)
            fail(place_of(keys, i), "'%s' is %s", shown(key), chosen ? "listed twice" : "the key of no row");
        *chosen = p;
    }
}

void split_rows(database *db) {
    const column *target = db->target;
    const uint32_t count = target->table->row_count;
    db->parts = NEW(part, count);
    group_rows(db);
    if (db->options->parts)
        split_as_given(db, db->options->parts);
    else if (db->options->splits)
        split_at_random(db);
    bool has_training = false;
    for (uint32_t row = 0; row < count; row++) {
        db->parts[row] = has_target(target, row) ? db->parts[row] : UNLABELLED;
        has_training |= db->parts[row] == TRAIN;
    }
    if (!has_training && !db->options->like)
        fail(target->origin->name, "no training row has a value for the target '%s'", shown(target->name));
}

/* Puts the target's rows into training, validation and test data.
 *
 * With times, the parts follow each other in time. Otherwise they are drawn at random: an example's rows stay in one
 * part, and so do examples that differ only in their keys and targets. */
#include "import/import.h"

enum { HASHED_LINKS = 8 };

/* ---- Equal examples ---- */

static uint64_t mix(uint64_t hash, uint64_t value) {
    hash = (hash ^ value ^ value >> 32) * 0x9e3779b97f4a7c15u + 1;
    return hash ^ hash >> 29;
}

static void hash_cells(table *t) {
    t->hashes = g_new0(uint64_t, (gsize)t->row_count + 1);
    FOR_EACH (const column, c, t->columns) {
        if (!is_feature(c))
            continue;
        for (uint32_t row = 0; row < t->row_count; row++) {
            const double value = value_at(c, row) + 0.0; /* -0 is 0 */
            uint64_t bits;
            memcpy(&bits, &value, sizeof bits);
            t->hashes[row] = mix(t->hashes[row], bits);
        }
    }
}

/* Children are summed, so that their order plays no part. */
static uint64_t hash_with_neighbours(const table *t, uint32_t row) {
    uint64_t hash = mix(0, t->hashes[row]);
    FOR_EACH (const column, link, t->links) {
        if (link->table == t)
            hash =
                mix(hash, link->parent_rows[row] == NO_ROW ? 0 : mix(1, link->parent->hashes[link->parent_rows[row]]));
        if (!leads_to_children(link, t))
            continue;
        uint64_t sum = 0;
        for (uint32_t child = link->first_child[row]; child != NO_ROW; child = link->next_child[child])
            sum += mix(1, link->table->hashes[child]);
        hash = mix(hash, sum);
    }
    return hash;
}

/* Gives each row a hash of the features that it reaches, whatever their keys and order, by colour refinement
 * (Weisfeiler and Leman, 1968). A table's new hashes come from the old ones of its own rows, so none depends on the
 * order of rows. */
static void hash_rows(const database *db) {
    FOR_EACH (table, t, db->tables)
        hash_cells(t);
    for (int round = 0; round < HASHED_LINKS && db->target_table->links->len > 0; round++) {
        FOR_EACH (table, t, db->tables) {
            uint64_t *hashes = g_new(uint64_t, (gsize)t->row_count + 1);
            for (uint32_t row = 0; row < t->row_count; row++)
                hashes[row] = hash_with_neighbours(t, row);
            g_free(t->hashes);
            t->hashes = hashes;
        }
    }
}

/* ---- The split ---- */

uint64_t draw_lot(const options *o, const char *name) {
    lrnn_random random = lrnn_random_stream((uint64_t)o->seed, name);
    return lrnn_random_bits(&random);
}

void deal_parts(part *parts, const GArray *items, const options *o) {
    g_autofree uint32_t *part_of = g_new(uint32_t, (gsize)items->len + 1);
    lrnn_heap heap = {0};
    const lrnn_split_parts wanted = {UNLABELLED, o->shares, NULL};
    const uint32_t groups = lrnn_split_items(part_of, &heap, (void *)items->data, items->len, wanted);
    if (heap.error.status != LRNN_OK)
        fail(NULL, "%s", heap.error.message);
    uint32_t least = 0;
    for (part p = TRAIN; p < UNLABELLED; p++)
        least += o->shares[p] > 0;
    if (groups < least)
        fail(NULL, "--split: %u examples are too few to give each part its share", groups);
    FOR_EACH_VALUE (lrnn_split_item, item, items)
        parts[item.group] = (part)part_of[item_at];
}

bool has_any_target(const database *db, uint32_t row) {
    FOR_EACH (const column, target, db->targets)
        if (!isnan(value_at(target, row)))
            return true;
    return false;
}

/* Each known target of each row is an item. */
static void list_example(GArray *items, const database *db, uint32_t first) {
    const table *top = db->target_table;
    const bool is_grouped = db->by && cell_at(db->by, first);
    lrnn_split_item item = {.group = first};
    item.lot = draw_lot(db->options, is_grouped ? loosely(cell_at(db->by, first)) : top->constants[first]);
    for (uint32_t row = first; row != NO_ROW; row = db->next_of_example[row])
        item.form += top->hashes[row];
    for (uint32_t row = first; row != NO_ROW; row = db->next_of_example[row]) {
        FOR_EACH (const column, target, db->targets) {
            if (isnan(value_at(target, row)))
                continue;
            item.task = target_at;
            item.stratum = target->role == CATEGORY ? target->class_of_code[target->codes[row]] : 0;
            g_array_append_val(items, item);
        }
    }
}

static void split_at_random(database *db) {
    const uint32_t count = db->target_table->row_count;
    g_autoptr(GArray) items = g_array_sized_new(false, false, sizeof(lrnn_split_item), count);
    hash_rows(db);
    for (uint32_t row = 0; row < count; row++)
        if (db->first_of_example[row] == row)
            list_example(items, db, row);
    FOR_EACH (table, t, db->tables)
        g_clear_pointer(&t->hashes, g_free);
    if (items->len > 0)
        deal_parts(db->parts, items, db->options);
    for (uint32_t row = 0; row < count; row++)
        db->parts[row] = db->parts[db->first_of_example[row]];
}

/* ---- Forward in time ---- */

static void split_at_times(database *db, const char *text) {
    g_auto(GStrv) words = g_strsplit(text, ",", -1);
    if (g_strv_length(words) != 2)
        fail_usage("--split-at takes two times: where validation starts, and where the test does");
    const double validation = time_given(db, g_strstrip(words[0]), "--split-at");
    const double test = time_given(db, g_strstrip(words[1]), "--split-at");
    if (validation > test)
        fail_usage("--split-at takes the earlier time first");
    const table *top = db->target_table;
    for (uint32_t row = 0; row < top->row_count; row++)
        db->parts[row] = top->times[row] < validation ? TRAIN : top->times[row] < test ? VALIDATION : TEST;
}

/* False if all cut-offs are one. */
static bool split_forward(database *db) {
    const table *top = db->target_table;
    g_autoptr(GArray) items = g_array_new(false, false, sizeof(lrnn_split_item));
    for (uint32_t row = 0; row < top->row_count; row++)
        if (has_any_target(db, row))
            APPEND(lrnn_split_item, items,
                   {.group = row, .lot = draw_lot(db->options, top->constants[row]), .stratum = top->times[row]});
    g_autofree uint32_t *part_of = g_new(uint32_t, (gsize)items->len + 1);
    lrnn_heap heap = {0};
    const lrnn_split_parts wanted = {UNLABELLED, db->options->shares, NULL};
    const uint32_t times = lrnn_split_in_order(part_of, &heap, (void *)items->data, items->len, wanted);
    if (heap.error.status != LRNN_OK)
        fail(NULL, "--split: %s", heap.error.message);
    for (guint i = 0; times > 1 && i < items->len; i++)
        db->parts[g_array_index(items, lrnn_split_item, i).group] = (part)part_of[i];
    return times > 1;
}

/* ---- A given split ---- */

static part part_named(const char *name) {
    static const char *const names[UNLABELLED][4] = {{"train", "training"}, {"validation", "valid", "val"}, {"test"}};
    part p = TRAIN;
    while (p < UNLABELLED && !(name && g_strv_contains(names[p], folded(name))))
        p++;
    return p;
}

static void split_as_given(database *db, const char *path) {
    const table *given = read_csv(path, NO_HEADER, db->options), *top = db->target_table;
    if (given && given->columns->len != 2)
        report_error(path, path, "--parts needs two columns: a key, and train, validation or test");
    if (!given || given->columns->len != 2)
        return;
    GHashTable *rows = new_text_map();
    for (uint32_t row = 0; row < top->row_count; row++) {
        g_hash_table_insert(rows, (void *)top->constants[row], &db->parts[row]);
        db->parts[row] = UNLABELLED;
    }
    const column *keys = column_at(given, 0), *names = column_at(given, 1);
    for (uint32_t i = 0; i < given->row_count; i++) {
        const char *key = cell_at(keys, i) ? cell_at(keys, i) : "";
        char date[DATE_BYTES];
        if (top->key && top->key->is_date && !isnan(days_in(key, top->key->date_order)))
            key = spell_date(date, days_in(key, top->key->date_order));
        part *chosen = g_hash_table_lookup(rows, constant_for(top->key ? spelling_in(top->key, key) : canonical(key)));
        const part p = part_named(cell_at(names, i));
        if (i == 0 && p == UNLABELLED && !chosen)
            continue; /* a header */
        if (p == UNLABELLED)
            report_error(path, place_of(keys, i), "a part is train, validation or test");
        else if (!chosen || *chosen != UNLABELLED)
            report_error(path, place_of(keys, i), "'%s' is %s", shown(key),
                         chosen ? "listed twice" : "the key of no row");
        else
            *chosen = p;
    }
}

static void require_training_rows(const database *db, const column *target) {
    for (uint32_t row = 0; row < target->table->row_count; row++)
        if (db->parts[row] == TRAIN && !isnan(value_at(target, row)))
            return;
    report_error(target, target->origin->name, "no training row has a value for the target '%s'", shown(target->name));
}

void split_rows(database *db) {
    const uint32_t count = db->target_table->row_count;
    db->parts = NEW(part, count);
    const options *o = db->options;
    if (o->parts)
        split_as_given(db, o->parts);
    else if (o->split_at && error_count() == 0)
        split_at_times(db, o->split_at);
    else if (o->splits && error_count() == 0 && !(db->has_times && split_forward(db)))
        split_at_random(db);
    stop_on_errors();
    for (uint32_t row = 0; row < count; row++)
        db->parts[row] = has_any_target(db, row) ? db->parts[row] : UNLABELLED;
    if (!db->options->like)
        FOR_EACH (const column, target, db->targets)
            require_training_rows(db, target);
}

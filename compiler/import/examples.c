/* Puts rows into examples, and examples into training, validation and test data.
 *
 * An example holds a row of the target's table and what that reaches: the rows that it refers to, the rows of deeper
 * tables that refer to it, and so on. A customer's example has her orders and their products, but no other customer's
 * orders. A row that several examples reach is copied into each.
 *
 * An example's rows stay in one part, and so do examples that differ only in their keys and targets. */
#include "import/import.h"

enum { MOST_COPIES = 10, HASHED_LINKS = 8 };

/* ---- The rows of an example ---- */

static void start_walk(database *db, GArray *rows) {
    db->walk_count++;
    g_array_set_size(rows, 0);
}

static void visit_row(database *db, GArray *rows, table *t, uint32_t row) {
    if (row == NO_ROW || t->visits[row] == db->walk_count)
        return;
    t->visits[row] = db->walk_count;
    APPEND(table_row, rows, {t, row});
}

/* Adds all that the visited rows reach. */
static void finish_walk(database *db, GArray *rows) {
    FOR_EACH_VALUE (table_row, at, rows) {
        FOR_EACH (const column, link, at.table->links) {
            if (link->table == at.table)
                visit_row(db, rows, link->parent, link->parent_rows[at.row]);
            if (leads_to_children(link, at.table))
                for (uint32_t child = link->first_child[at.row]; child != NO_ROW; child = link->next_child[child])
                    visit_row(db, rows, link->table, child);
        }
    }
}

void walk_example(database *db, GArray *rows, uint32_t first_row) {
    start_walk(db, rows);
    for (uint32_t row = first_row; row != NO_ROW; row = db->next_of_example[row])
        visit_row(db, rows, db->target_table, row);
    finish_walk(db, rows);
}

void mark_training_rows(database *db) {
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

/* In a social network, say, each row reaches most others, and each example would be a copy of nearly everything. */
void avoid_copying(database *db) {
    if (db->keeps_one || db->target_table->links->len == 0)
        return;
    g_autoptr(GArray) rows = g_array_new(false, false, sizeof(table_row));
    int64_t allowance = 0;
    FOR_EACH (const table, t, db->tables)
        allowance += (int64_t)t->row_count * MOST_COPIES;
    for (uint32_t row = 0; row < db->target_table->row_count && allowance >= 0; row++) {
        if (db->first_of_example[row] == row) {
            walk_example(db, rows, row);
            allowance -= rows->len;
        }
    }
    db->keeps_one = allowance < 0;
    if (db->keeps_one)
        note(NULL, "all rows are kept as one example, since separate ones would share most of them");
}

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

static bool has_any_target(const database *db, uint32_t row) {
    FOR_EACH (const column, target, db->targets)
        if (!isnan(value_at(target, row)))
            return true;
    return false;
}

/* A row without a value in the column is an example of its own. */
static void group_rows(database *db) {
    const uint32_t count = db->target_table->row_count;
    g_autoptr(GHashTable) last_rows = g_hash_table_new(g_str_hash, g_str_equal);
    db->first_of_example = NEW(uint32_t, count);
    db->next_of_example = NEW(uint32_t, count);
    for (uint32_t row = 0; row < count; row++) {
        const char *name = db->by && cell_at(db->by, row) ? loosely(cell_at(db->by, row)) : NULL;
        uint32_t *after_last = name ? g_hash_table_lookup(last_rows, name) : NULL;
        db->first_of_example[row] = after_last ? db->first_of_example[after_last - db->next_of_example] : row;
        db->next_of_example[row] = NO_ROW;
        if (after_last)
            *after_last = row;
        if (name)
            g_hash_table_insert(last_rows, (void *)name, &db->next_of_example[row]);
    }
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
    group_rows(db);
    if (db->options->parts)
        split_as_given(db, db->options->parts);
    else if (db->options->splits && error_count() == 0)
        split_at_random(db);
    stop_on_errors();
    for (uint32_t row = 0; row < count; row++)
        db->parts[row] = has_any_target(db, row) ? db->parts[row] : UNLABELLED;
    if (!db->options->like)
        FOR_EACH (const column, target, db->targets)
            require_training_rows(db, target);
}

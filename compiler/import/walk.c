/* An example holds a row of the target's table and what it reaches: the rows that it refers to, and the rows of
 * deeper tables that refer to it, and so on. A row that several examples reach is copied into each. */
#include "import/steps.h"

#include <string.h>

enum { MOST_COPIES = 10, HASHED_LINKS = 8 };

void start_walk(database *db, GArray *rows) {
    db->walk_count++;
    g_array_set_size(rows, 0);
}

void visit_row(database *db, GArray *rows, table *t, uint32_t row) {
    if (row == NO_ROW || t->visits[row] == db->walk_count)
        return;
    t->visits[row] = db->walk_count;
    const table_row visited = {t, row};
    g_array_append_val(rows, visited);
}

static bool leads_to_children(const column *link, const table *t) {
    return link->parent == t && (link->table->depth > t->depth || link->table == t);
}

void finish_walk(database *db, GArray *rows) {
    for (guint i = 0; i < rows->len; i++) {
        const table_row at = g_array_index(rows, table_row, i);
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

/* In a network, each row reaches most others. */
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

static uint64_t mix(uint64_t hash, uint64_t value) {
    hash = (hash ^ value ^ value >> 32) * 0x9e3779b97f4a7c15u + 1;
    return hash ^ hash >> 29;
}

static void hash_cells(table *t) {
    t->forms = g_new0(uint64_t, (gsize)t->row_count + 1);
    FOR_EACH (const column, c, t->columns) {
        if (!is_feature(c))
            continue;
        for (uint32_t row = 0; row < t->row_count; row++) {
            const double value = value_at(c, row) + 0.0; /* -0 is 0 */
            uint64_t bits;
            memcpy(&bits, &value, sizeof bits);
            t->forms[row] = mix(t->forms[row], bits);
        }
    }
}

/* Children are summed, so that their order plays no part. */
static uint64_t hash_with_neighbours(const table *t, uint32_t row) {
    uint64_t hash = mix(0, t->forms[row]);
    FOR_EACH (const column, link, t->links) {
        if (link->table == t)
            hash =
                mix(hash, link->parent_rows[row] == NO_ROW ? 0 : mix(1, link->parent->forms[link->parent_rows[row]]));
        if (!leads_to_children(link, t))
            continue;
        uint64_t sum = 0;
        for (uint32_t child = link->first_child[row]; child != NO_ROW; child = link->next_child[child])
            sum += mix(1, link->table->forms[child]);
        hash = mix(hash, sum);
    }
    return hash;
}

/* Colour refinement (Weisfeiler and Leman, 1968), along the steps of a walk. A table's new hashes come from the old
 * ones of its own rows, so none depends on the order of rows. */
void hash_forms(const database *db) {
    FOR_EACH (table, t, db->tables)
        hash_cells(t);
    for (int round = 0; round < HASHED_LINKS && db->target_table->links->len > 0; round++) {
        FOR_EACH (table, t, db->tables) {
            uint64_t *forms = g_new(uint64_t, (gsize)t->row_count + 1);
            for (uint32_t row = 0; row < t->row_count; row++)
                forms[row] = hash_with_neighbours(t, row);
            g_free(t->forms);
            t->forms = forms;
        }
    }
}

/* An example holds a row of the target's table and what it reaches: the rows that it refers to, and the rows of
 * deeper tables that refer to it, and so on. A row that several examples reach is copied into each. */
#include "steps.h"

enum { MOST_COPIES = 10 };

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

void finish_walk(database *db, GArray *rows) {
    for (guint i = 0; i < rows->len && db->links->len > 0; i++) {
        const table_row at = g_array_index(rows, table_row, i);
        FOR_EACH (const column, link, db->links) {
            if (link->table == at.table)
                visit_row(db, rows, link->parent, link->parent_rows[at.row]);
            if (link->parent == at.table && (link->table->depth > at.table->depth || link->table == at.table))
                for (uint32_t child = link->first_child[at.row]; child != NO_ROW; child = link->next_child[child])
                    visit_row(db, rows, link->table, child);
        }
    }
}

void walk_example(database *db, GArray *rows, uint32_t first_row) {
    start_walk(db, rows);
    for (uint32_t row = first_row; row != NO_ROW; row = db->next_of_example[row])
        visit_row(db, rows, db->target->table, row);
    finish_walk(db, rows);
}

/* In a network, each row reaches most others. */
void avoid_copying(database *db) {
    if (db->keeps_one || db->links->len == 0)
        return;
    g_autoptr(GArray) rows = g_array_new(false, false, sizeof(table_row));
    int64_t allowance = 0;
    FOR_EACH (const table, t, db->tables)
        allowance += (int64_t)t->row_count * MOST_COPIES;
    for (uint32_t row = 0; row < db->target->table->row_count && allowance >= 0; row++) {
        if (db->first_of_example[row] == row) {
            walk_example(db, rows, row);
            allowance -= rows->len;
        }
    }
    db->keeps_one = allowance < 0;
    if (db->keeps_one)
        note(NULL, "all rows are kept as one example, since separate ones would share most of them");
}

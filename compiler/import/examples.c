/* Puts rows into examples.
 *
 * An example holds a row of the target's table and what that reaches: the rows that it refers to, the rows of deeper
 * tables that refer to it, and so on. A customer's example has her orders and their products, but no other customer's
 * orders. A row that several examples reach is copied into each.
 *
 * With times, an example holds all cut-offs that share a history, such as those of one customer, and that history once
 * and whole. The rules hide its future from each cut-off. Where histories overlap, all rows are one example. */
#include "import/import.h"

enum { MOST_COPIES = 10, MOST_COPIES_WITH_TIMES = 3 };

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

static void visit_children(database *db, GArray *rows, const column *link, uint32_t parent) {
    for (uint32_t child = link->first_child[parent]; child != NO_ROW; child = link->next_child[child])
        visit_row(db, rows, link->table, child);
}

/* Adds all that the visited rows reach. Those are the target's, and their siblings bring only their own cells. */
static void follow_links(database *db, GArray *rows) {
    const guint target_count = rows->len;
    FOR_EACH_VALUE (table_row, at, rows) {
        FOR_EACH (const column, link, at.table->links) {
            if (link->table == at.table)
                visit_row(db, rows, link->parent, link->parent_rows[at.row]);
            if (leads_to_children(link, at.table))
                visit_children(db, rows, link, at.row);
        }
    }
    FOR_EACH (const column, link, db->target_table->links) {
        for (guint i = 0; link->has_siblings && i < target_count; i++) {
            const uint32_t parent = link->parent_rows[g_array_index(rows, table_row, i).row];
            if (parent != NO_ROW)
                visit_children(db, rows, link, parent);
        }
    }
}

/* The rows from `first` on are those of the route. Appends those of each longer route, which may repeat them. */
static void follow_routes(database *db, GArray *rows, const route *r, guint first) {
    const guint end = rows->len;
    FOR_EACH (const route, next, r->next) {
        const guint start = rows->len;
        db->walk_count++;
        for (uint32_t row = 0; !next->link && row < next->table->row_count; row++)
            visit_row(db, rows, next->table, row);
        for (guint i = first; next->link && i < end; i++) {
            const uint32_t row = g_array_index(rows, table_row, i).row;
            if (next->is_down)
                visit_children(db, rows, next->link, row);
            else
                visit_row(db, rows, next->table, next->link->parent_rows[row]);
        }
        follow_routes(db, rows, next, start);
    }
}

/* Drops the repeats, and adds the rows from which others inherit their times. */
static void settle_history(database *db, GArray *rows) {
    guint kept = 0;
    db->walk_count++;
    FOR_EACH_VALUE (table_row, at, rows) {
        if (at.table->visits[at.row] != db->walk_count)
            g_array_index(rows, table_row, kept++) = at;
        at.table->visits[at.row] = db->walk_count;
    }
    g_array_set_size(rows, kept);
    FOR_EACH_VALUE (table_row, at, rows)
        FOR_EACH (const column, link, at.table->links)
            if (inherits_through(link, at.table))
                visit_row(db, rows, link->parent, link->parent_rows[at.row]);
}

void walk_example(database *db, GArray *rows, uint32_t first_row) {
    start_walk(db, rows);
    for (uint32_t row = first_row; row != NO_ROW; row = db->next_of_example[row])
        visit_row(db, rows, db->target_table, row);
    if (db->has_times) {
        follow_routes(db, rows, db->routes->pdata[0], 0);
        settle_history(db, rows);
    } else {
        follow_links(db, rows);
    }
}

void mark_training_rows(database *db) {
    table *top = db->target_table;
    FOR_EACH (table, t, db->tables)
        t->is_training = NEW(bool, t->row_count);
    if (db->has_times) {
        mark_visible_rows(db);
        return;
    }
    g_autoptr(GArray) rows = g_array_new(false, false, sizeof(table_row));
    start_walk(db, rows);
    for (uint32_t row = 0; row < top->row_count; row++)
        if (db->parts[row] == TRAIN)
            visit_row(db, rows, top, row);
    follow_links(db, rows);
    FOR_EACH_VALUE (table_row, at, rows)
        at.table->is_training[at.row] = at.table != top || db->parts[at.row] == TRAIN;
}

/* ---- Which of the target's rows share an example ---- */

/* A row without a value in the column is an example of its own. */
void group_rows(database *db) {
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

static uint64_t count_rows(const database *db) {
    uint64_t count = 0;
    FOR_EACH (const table, t, db->tables)
        count += t->row_count;
    return count;
}

/* The rows that all examples hold together. It stops once they are more than `most`. */
static uint64_t count_held_rows(database *db, uint64_t most) {
    g_autoptr(GArray) rows = g_array_new(false, false, sizeof(table_row));
    uint64_t count = 0;
    for (uint32_t row = 0; row < db->target_table->row_count && count <= most; row++) {
        if (db->first_of_example[row] == row) {
            walk_example(db, rows, row);
            count += rows->len;
        }
    }
    return count;
}

/* In a social network, say, each row reaches most others, and each example would be a copy of nearly everything. */
void avoid_copying(database *db) {
    if (db->keeps_one || db->target_table->links->len == 0)
        return;
    const uint64_t allowance = count_rows(db) * MOST_COPIES;
    db->keeps_one = count_held_rows(db, allowance) > allowance;
    if (db->keeps_one)
        note(NULL, "all rows are kept as one example, since separate ones would share most of them");
}

/* Where a route that only steps up leads from a target's row, or NO_ROW. */
static uint32_t row_above(const route *r, uint32_t row) {
    row = r->before ? row_above(r->before, row) : row;
    return r->before && row != NO_ROW ? r->link->parent_rows[row] : row;
}

static void group_by_route(database *db, const route *r) {
    g_autofree uint32_t *last_rows = g_new0(uint32_t, (gsize)r->table->row_count + 1); /* each plus 1 */
    for (uint32_t row = 0; row < db->target_table->row_count; row++) {
        const uint32_t owner = row_above(r, row), last = owner == NO_ROW ? NO_ROW : last_rows[owner] - 1;
        db->first_of_example[row] = last == NO_ROW ? row : db->first_of_example[last];
        db->next_of_example[row] = NO_ROW;
        if (last != NO_ROW)
            db->next_of_example[last] = row;
        if (owner != NO_ROW)
            last_rows[owner] = row + 1;
    }
}

/* Whether no row of a history would be in two examples: the route `owner` leads to every row that has rows below. */
static bool owns_histories(const database *db, const route *owner) {
    FOR_EACH (const route, r, db->routes) {
        if (!r->is_down || !r->times)
            continue;
        const route *top = r;
        for (; top->downs > 0; top = top->before)
            if (!top->is_down || !top->link)
                return false;
        const route *below_owner = owner;
        while (below_owner && below_owner != top)
            below_owner = below_owner->before;
        if (!below_owner)
            return false;
    }
    return true;
}

/* Examples by owner may still repeat the rows that they look up, such as products. */
void group_by_history(database *db) {
    const route *best = NULL;
    uint64_t least = count_rows(db) * MOST_COPIES_WITH_TIMES;
    FOR_EACH (const route, r, db->routes) {
        if (db->keeps_one || r->downs > 0 || !owns_histories(db, r))
            continue;
        group_by_route(db, r);
        const uint64_t count = count_held_rows(db, least);
        best = count < least ? r : best;
        least = MIN(least, count);
    }
    db->keeps_one = !best;
    if (best)
        group_by_route(db, best);
}

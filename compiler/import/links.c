/* The links between tables: which tables they reach, and which row each cell leads to. */
#include "import/steps.h"
#include "import/text.h"

#include <string.h>

static void list_links(const database *db) {
    FOR_EACH (table, t, db->tables) {
        t->links = new_list();
        t->depth = NO_ROW;
    }
    FOR_EACH (table, t, db->tables) {
        FOR_EACH (column, c, t->columns) {
            if (c->role == LINK)
                g_ptr_array_add(t->links, c);
            if (c->role == LINK && c->parent != t)
                g_ptr_array_add(c->parent->links, c);
        }
    }
}

/* Breadth first, over the tables that have no depth yet. Returns those that it reached. */
static GPtrArray *spread_depths(table *start) {
    GPtrArray *reached = new_list();
    if (start->depth == NO_ROW) {
        start->depth = 0;
        g_ptr_array_add(reached, start);
    }
    FOR_EACH (const table, t, reached) {
        FOR_EACH (const column, link, t->links) {
            table *next = across(link, t);
            if (next->depth == NO_ROW) {
                next->depth = t->depth + 1;
                g_ptr_array_add(reached, next);
            }
        }
    }
    return reached;
}

static void drop_table(database *db, table *t, const char *reason) {
    note(NULL, "the table '%s' is left out: %s", shown(t->name), reason);
    g_ptr_array_remove(db->tables, t);
}

static bool is_optional(const GPtrArray *tables) {
    FOR_EACH (const table, t, tables)
        if (!t->is_optional)
            return false;
    return true;
}

static void measure_depths(database *db) {
    spread_depths(db->target_table);
    FOR_EACH (const column, target, db->targets) {
        const GPtrArray *behind = target->parent ? spread_depths(target->parent) : new_list();
        FOR_EACH (table, t, behind)
            drop_table(db, t, "only the target leads to it");
    }
    const GPtrArray *tables = keep(g_ptr_array_copy(db->tables, NULL, NULL));
    FOR_EACH (table, start, tables) {
        const GPtrArray *apart = spread_depths(start);
        const bool is_error = !is_optional(apart);
        FOR_EACH (table, t, apart) {
            if (is_error)
                report_error(t, NULL,
                             "no link leads from the table '%s' to '%s'; name one with --link TABLE.COLUMN=TABLE.KEY, "
                             "or leave the table out with --ignore",
                             shown(t->name), shown(db->target_table->name));
            else
                drop_table(db, t, "it is virtual, and no link leads to it");
        }
    }
}

/* `link` is what refers to the column, or NULL if the column is its table's key and so can have no gaps either. */
static void require_unique(column *key, const column *link) {
    const bool is_unique = index_column(key);
    if (is_unique && (link || g_hash_table_size(key->rows_by_key) == key->table->row_count))
        return;
    const char *advice = link ? text_of(", so %s cannot refer to it; mend it, or --ignore that link", full_name(link))
                              : "; mend it, or choose another key with --key";
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t row = 0; row < key->table->row_count; row++) {
        const char *cell = cell_at(key, row);
        if (!cell && !link && !key->is_absent)
            report_error(key, place_of(key, row), "the key '%s' is empty%s", shown(key->name), advice);
        else if (cell && !is_unique && !g_hash_table_add(seen, (void *)canonical(cell)))
            report_error(key, place_of(key, row), "the key '%s' is '%s' in an earlier row too%s", shown(key->name),
                         shown(cell), advice);
    }
}

static uint32_t *new_rows(uint32_t count) {
    return memset(NEW(uint32_t, count), 0xff, count * sizeof(uint32_t));
}

bool is_dangling(const column *link, uint32_t row) {
    return link->parent_rows[row] == NO_ROW && cell_at(link, row) && !means_missing(cell_at(link, row));
}

static void report_dangling(const column *link) {
    uint32_t count = 0, first = 0;
    for (uint32_t row = 0; row < link->table->row_count; row++) {
        if (!is_dangling(link, row))
            continue;
        if (fits_several_keys(link->refers_to, cell_at(link, row)))
            report_error(
                link, place_of(link, row),
                "'%s' fits several values of %s but for letter case or leading zeros; spell it as the one that "
                "it means",
                shown(cell_at(link, row)), full_name(link->refers_to));
        else if (count++ == 0)
            first = row;
    }
    if (count > 0)
        note(place_of(link, first), "no %s is '%s'; %u such link%s to no row", full_name(link->refers_to),
             shown(cell_at(link, first)), count, count == 1 ? " leads" : "s lead");
}

static void resolve_link(column *link) {
    const uint32_t count = link->table->row_count;
    if (link->refers_to != link->parent->key)
        require_unique(link->refers_to, link);
    link->parent_rows = new_rows(count);
    link->next_child = new_rows(count);
    link->first_child = new_rows(link->parent->row_count);
    for (uint32_t row = count; row-- > 0;) {
        const uint32_t parent = link->parent_rows[row] = row_of_key(link->refers_to, cell_at(link, row));
        if (parent != NO_ROW) {
            link->next_child[row] = link->first_child[parent];
            link->first_child[parent] = row;
        }
    }
    if (link->refers_to->rows_by_key && !link->parent->is_damaged && !link->refers_to->is_absent)
        report_dangling(link);
}

void resolve_links(database *db) {
    list_links(db);
    if (db->target_table)
        measure_depths(db);
    FOR_EACH (table, t, db->tables) {
        if (t->key)
            require_unique(t->key, NULL);
        t->visits = NEW(uint32_t, t->row_count);
    }
    FOR_EACH (const table, t, db->tables)
        FOR_EACH (column, c, t->columns)
            if (c->role == LINK)
                resolve_link(c);
}

void name_rows(database *db) {
    FOR_EACH (table, t, db->tables) {
        if (t->ends[0])
            continue;
        t->constants = NEW(const char *, t->row_count);
        for (uint32_t row = 0; row < t->row_count; row++)
            t->constants[row] = t->key && cell_at(t->key, row) ? constant_for(spelling_in(t->key, cell_at(t->key, row)))
                                                               : text_of_count(row + 1);
    }
}

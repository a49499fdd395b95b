/* The links between tables, followed row by row in both directions. */
#include "steps.h"
#include "text.h"

#include <stdlib.h>
#include <string.h>

static void require_key(column *key) {
    if (index_column(key))
        return;
    GHashTable *seen = new_text_map();
    uint32_t row = 0;
    while (cell_at(key, row) && g_hash_table_add(seen, (void *)canonical(cell_at(key, row))))
        row++;
    if (!cell_at(key, row))
        fail(place_of(key, row), "the key '%s' is empty", shown(key->name));
    fail(place_of(key, row), "the key '%s' is '%s' in an earlier row too", shown(key->name), shown(cell_at(key, row)));
}

static uint32_t *new_rows(uint32_t count) {
    return memset(NEW(uint32_t, count), 0xff, count * sizeof(uint32_t));
}

static void resolve_link(column *link) {
    const uint32_t count = link->table->row_count;
    link->parent_rows = new_rows(count);
    link->next_child = new_rows(count);
    link->first_child = new_rows(link->parent->row_count);
    uint32_t dangling = 0, first_dangling = 0;
    for (uint32_t row = count; row-- > 0;) {
        const char *cell = cell_at(link, row);
        const uint32_t parent = link->parent_rows[row] = row_of_key(link->parent->key, cell);
        if (parent != NO_ROW) {
            link->next_child[row] = link->first_child[parent];
            link->first_child[parent] = row;
        } else if (cell && !means_missing(cell)) {
            dangling++;
            first_dangling = row;
        }
    }
    if (dangling > 0)
        note(place_of(link, first_dangling), "no %s is '%s'; %u such link%s left out", full_name(link->parent->key),
             shown(cell_at(link, first_dangling)), dangling, dangling == 1 ? " is" : "s are");
}

void resolve_links(database *db) {
    FOR_EACH (table, t, db->tables) {
        if (t->key)
            require_key(t->key);
        t->visits = NEW(uint32_t, t->row_count);
    }
    db->links = new_list();
    FOR_EACH (table, t, db->tables)
        FOR_EACH (column, c, t->columns)
            if (c->role == LINK)
                g_ptr_array_add(db->links, c);
    FOR_EACH (column, link, db->links)
        resolve_link(link);
}

static int compare_pairs(const void *a, const void *b) {
    const uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

static uint64_t *sorted_pairs(const column *from, const column *to) {
    const uint32_t count = from->table->row_count;
    uint64_t *pairs = g_new(uint64_t, (gsize)count + 1);
    for (uint32_t row = 0; row < count; row++)
        pairs[row] = (uint64_t)from->parent_rows[row] << 32 | to->parent_rows[row];
    qsort(pairs, count, sizeof *pairs, compare_pairs);
    return pairs;
}

static bool repeats_a_pair(const column *from, const column *to) {
    g_autofree uint64_t *pairs = sorted_pairs(from, to);
    for (uint32_t i = 1; i < from->table->row_count; i++)
        if (pairs[i] == pairs[i - 1])
            return true;
    return false;
}

bool is_symmetric(const table *link_table) {
    column *const *ends = link_table->ends;
    g_autofree uint64_t *forward = sorted_pairs(ends[0], ends[1]), *backward = sorted_pairs(ends[1], ends[0]);
    return ends[0]->parent == ends[1]->parent &&
           memcmp(forward, backward, link_table->row_count * sizeof *forward) == 0;
}

static bool is_referred_to(const database *db, const table *parent) {
    FOR_EACH (const column, link, db->links)
        if (link->parent == parent)
            return true;
    return false;
}

/* The rows of a table with just two links are known by those, unless that would merge rows that say something. */
void find_link_tables(database *db) {
    FOR_EACH (table, t, db->tables) {
        GPtrArray *links = new_list();
        bool has_features = false;
        FOR_EACH (column, c, t->columns) {
            has_features |= is_feature(db, c);
            if (c->role == LINK)
                g_ptr_array_add(links, c);
        }
        if (links->len != 2 || t == db->target->table || is_referred_to(db, t) ||
            (has_features && repeats_a_pair(links->pdata[0], links->pdata[1])))
            continue;
        t->ends[0] = links->pdata[0];
        t->ends[1] = links->pdata[1];
        if (t->key && t->key->role == KEY)
            t->key->role = IGNORED;
        t->key = NULL;
    }
}

static bool deepen(const table *near, table *far, uint32_t depth) {
    if (near->depth != depth || far->depth != NO_ROW)
        return false;
    far->depth = depth + 1;
    return true;
}

void measure_depths(database *db) {
    FOR_EACH (table, t, db->tables)
        t->depth = t == db->target->table ? 0 : NO_ROW;
    for (uint32_t depth = 0, reached = 1; reached > 0; depth++) {
        reached = 0;
        FOR_EACH (const column, link, db->links)
            reached += deepen(link->table, link->parent, depth) || deepen(link->parent, link->table, depth);
    }
    FOR_EACH (const table, t, db->tables)
        if (t->depth == NO_ROW)
            fail(NULL,
                 "no link leads from the table '%s' to '%s'; name one with --link TABLE.COLUMN=TABLE.KEY, "
                 "or leave the table out with --ignore",
                 shown(t->name), shown(db->target->table->name));
}

void name_rows(database *db) {
    FOR_EACH (table, t, db->tables) {
        t->constants = NEW(const char *, t->row_count);
        for (uint32_t row = 0; row < t->row_count && !t->ends[0]; row++)
            t->constants[row] = t->key ? constant_for(canonical(cell_at(t->key, row))) : text_of_count(row + 1);
    }
}

/* Links that nothing declares, and that lead to no key of their name.
 *
 * Some ids have no table: `sales.store_id` may be all there is of the stores. Where rows must be linked through such
 * ids, the importer adds the table that they imply. Other links show only in their values. Those are too uncertain to
 * follow unasked, so they are offered as options. */
#include "import/import.h"

enum { SAMPLE_CELLS = 200, MOST_TRIALS = 20000, MOST_OFFERS = 3 };
static const double LEAST_SHARE_FOUND = 0.8;

/* ---- Implied tables ---- */

table *new_implied_table(const char *name) {
    table *t = new_table(name);
    origin *from = NEW(origin, 1);
    from->name = shown(name);
    t->is_implied = true;
    t->key = add_column(t, name, from);
    t->key->role = KEY;
    return t;
}

void fill_implied_tables(const database *db) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (table, t, db->tables) {
        if (!t->is_implied)
            continue;
        g_hash_table_remove_all(seen);
        FOR_EACH_COLUMN (c, db) {
            for (uint32_t row = 0; c->role == LINK && c->parent == t && row < c->table->row_count; row++) {
                const char *cell = cell_at(c, row);
                if (cell && !means_missing(cell) && g_hash_table_add(seen, (void *)canonical(cell)))
                    g_ptr_array_add(t->key->cells, (void *)cell);
            }
        }
        t->row_count = t->key->cells->len;
    }
}

static GHashTable *tables_linked_to(const database *db, table *start) {
    GHashTable *linked = keep(g_hash_table_new(NULL, NULL));
    g_hash_table_add(linked, start);
    for (guint before = 0; before < g_hash_table_size(linked);) {
        before = g_hash_table_size(linked);
        FOR_EACH_COLUMN (c, db) {
            if (c->role == LINK &&
                (g_hash_table_contains(linked, c->table) || g_hash_table_contains(linked, c->parent))) {
                g_hash_table_add(linked, c->table);
                g_hash_table_add(linked, c->parent);
            }
        }
    }
    return linked;
}

static bool is_loose_id(const database *db, const column *c) {
    const bool is_id = c == db->by || (is_identifier(c) && !is_frame_index(c) && strcmp(c->word, "id") != 0);
    return is_id && c->role == UNDECIDED && !c->is_target && !c->is_date && c != c->table->time && !c->parts;
}

static bool may_be_time(const column *c) {
    return c->table->time ? c == c->table->time : c->is_date;
}

/* A table that is looked up by a name and a time, as weather is by its town and hour, holds a series for each name. */
static void imply_series(database *db, const column *link) {
    const GPtrArray *parts = link->refers_to->parts;
    if (!parts || parts->len != 2 || may_be_time(parts->pdata[0]) == may_be_time(parts->pdata[1]))
        return;
    column *name = parts->pdata[may_be_time(parts->pdata[0])];
    if ((name->role != UNDECIDED && name->role != KEY) || name->is_target || table_named(db, name->name))
        return;
    table *implied = new_implied_table(name->name);
    g_ptr_array_add(db->tables, implied);
    declare_link(name, implied->key);
}

/* An id of the target's table implies a table if that links another table, or the earlier rows of its own. Where those
 * have another link and no targets to show, it is just a category. */
void imply_tables(database *db) {
    table *top = db->target_table;
    bool has_parent = false;
    FOR_EACH (const column, c, top->columns) {
        has_parent |= c->role == LINK;
        if (c->role == LINK)
            imply_series(db, c);
    }
    FOR_EACH (column, c, top->columns) {
        if (!is_loose_id(db, c) || table_named(db, c->name))
            continue;
        GHashTable *linked = tables_linked_to(db, top);
        GPtrArray *links = new_list();
        g_ptr_array_add(links, c);
        FOR_EACH (const table, t, db->tables) {
            column *namesake = g_hash_table_contains(linked, t) ? NULL : column_named(t, c->name);
            if (namesake && is_loose_id(db, namesake) && !namesake->is_part)
                g_ptr_array_add(links, namesake);
        }
        const bool has_history = db->options->horizon || (top->time && (!has_parent || c == db->by));
        if (links->len == 1 && (!has_history || index_column(c)))
            continue;
        table *implied = new_implied_table(c->name);
        g_ptr_array_add(db->tables, implied);
        FOR_EACH (column, link, links)
            declare_link(link, implied->key);
    }
}

/* ---- Offers ---- */

typedef struct {
    const char *option;
    double merit;
} offer;

typedef struct {
    GArray *offers;
    uint32_t trials;
} offer_search;

/* Small whole numbers are found in any column of ids, so a link is likelier the more of the keys it uses. */
static void try_link(offer_search *search, const column *link, column *key) {
    if (link->role == LINK || link->role == IGNORED || link->is_target || key->is_target || key->role == IGNORED)
        return;
    if (search->trials++ >= MOST_TRIALS || !index_column(key))
        return;
    g_autoptr(GHashTable) keys = g_hash_table_new(NULL, NULL);
    uint32_t filled = 0, found = 0;
    const uint32_t stride = link->table->row_count / SAMPLE_CELLS + 1;
    for (uint32_t row = 0; row < link->table->row_count; row += stride) {
        const uint32_t parent = row_of_key(key, cell_at(link, row));
        filled += cell_at(link, row) && !means_missing(cell_at(link, row));
        found += parent != NO_ROW;
        if (parent != NO_ROW)
            g_hash_table_add(keys, &key->cells->pdata[parent]);
    }
    if (found == 0 || found < LEAST_SHARE_FOUND * filled)
        return;
    const double used = (double)g_hash_table_size(keys) / MIN(found, key->table->row_count);
    const double merit = used * found / filled + (key == key->table->key) / 2.0 - (link == link->table->key) / 2.0;
    const char *pair = text_of("%s.%s=%s.%s", link->table->name, link->name, key->table->name, key->name);
    APPEND(offer, search->offers, {text_of("--link %s", for_shell(pair)), merit + (link->parts != NULL)});
}

/* The columns that two tables share by name may be a key together. */
static void try_shared_columns(offer_search *search, table *from, table *to) {
    GPtrArray *own = new_list(), *theirs = new_list();
    FOR_EACH (column, c, from->columns) {
        column *namesake = column_named(to, c->name);
        if (namesake && !c->parts && !c->is_target && !namesake->is_target && strcmp(c->word, "id") != 0) {
            g_ptr_array_add(own, c);
            g_ptr_array_add(theirs, namesake);
        }
    }
    if (own->len < 2)
        return;
    const guint counts[] = {from->columns->len, to->columns->len};
    column *link = joined_column(own), *key = joined_column(theirs);
    join_cells(link);
    join_cells(key);
    try_link(search, link, key);
    g_ptr_array_set_size(from->columns, (gint)counts[0]);
    g_ptr_array_set_size(to->columns, (gint)counts[1]);
}

static void try_tables(offer_search *search, table *from, table *to) {
    FOR_EACH (const column, link, from->columns)
        FOR_EACH (column, key, to->columns)
            try_link(search, link, key);
    try_shared_columns(search, from, to);
}

static int best_first(const void *a, const void *b) {
    return ORDER(((const offer *)b)->merit, ((const offer *)a)->merit);
}

const char *suggest_links(const database *db, const GPtrArray *apart) {
    offer_search search = {keep(g_array_new(false, false, sizeof(offer))), 0};
    FOR_EACH (table, t, apart) {
        FOR_EACH (table, other, db->tables) {
            if (search.trials >= MOST_TRIALS || other->is_implied || g_ptr_array_find((GPtrArray *)apart, other, NULL))
                continue;
            try_tables(&search, t, other);
            try_tables(&search, other, t);
        }
    }
    g_array_sort(search.offers, best_first);
    GString *text = keep(g_string_new(NULL));
    for (guint i = 0; i < MIN(search.offers->len, MOST_OFFERS); i++)
        g_string_append_printf(text, "%s%s", i ? " or " : "", g_array_index(search.offers, offer, i).option);
    return text->len > 0 ? text->str : NULL;
}

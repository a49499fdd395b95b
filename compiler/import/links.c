/* Follows the links between tables: how far each table is from the target's, which row each cell of a link leads to,
 * and which tables only link two others. */
#include "import/import.h"

#include <stdlib.h>

/* ---- Tables ---- */

static void list_links(const database *db) {
    FOR_EACH (table, t, db->tables) {
        t->links = new_list();
        t->depth = NO_ROW;
    }
    FOR_EACH_COLUMN (c, db) {
        if (c->role == LINK)
            g_ptr_array_add(c->table->links, c);
        if (c->role == LINK && c->parent != c->table)
            g_ptr_array_add(c->parent->links, c);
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
        const char *offers = is_error ? suggest_links(db, apart) : NULL;
        FOR_EACH (table, t, apart) {
            if (is_error)
                report_error(t, NULL,
                             "no link leads from the table '%s' to '%s'; name one with --link TABLE.COLUMN=TABLE.KEY, "
                             "or leave the table out with --ignore%s%s",
                             shown(t->name), shown(db->target_table->name), offers ? ". The values suggest " : "",
                             offers ? offers : "");
            else
                drop_table(db, t, "it is virtual, and no link leads to it");
        }
    }
}

/* ---- Rows ---- */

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
    FOR_EACH_COLUMN (c, db)
        if (c->role == LINK)
            resolve_link(c);
}

/* Before the split, all rows count. */
double fan_out_of(const column *link) {
    const bool *is_training = link->table->is_training;
    double children = 0, parents = 0;
    for (uint32_t parent = 0; parent < link->parent->row_count; parent++) {
        uint32_t count = 0;
        for (uint32_t row = link->first_child[parent]; row != NO_ROW; row = link->next_child[row])
            count += !is_training || is_training[row];
        children += count;
        parents += count > 0;
    }
    return parents > 0 ? children / parents : 1;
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

/* ---- Link tables ---- */

/* A link table's rows are known by the two rows that they link: `likes(1,7)`.
 *
 * Facts are a set, so such a fact cannot tell apart rows that repeat a pair, nor name an end that is missing. Yet every
 * row must count. Repeats without cells of their own become one fact with their number as its value: `4 likes(1,7)`.
 * Other such rows get a stand-in for one end, with a name of its own and the cells, if any, of the row that it stands
 * for: `likes(1,'7#12'), 2 stars(1,'7#12'), film('7#12'), genre('7#12',drama)`. */

static int compare_pairs(const void *a, const void *b) {
    return ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

static uint64_t *sorted_pairs(const column *from, const column *to) {
    const uint32_t count = from->table->row_count;
    uint64_t *pairs = g_new(uint64_t, (gsize)count + 1);
    for (uint32_t row = 0; row < count; row++)
        pairs[row] = (uint64_t)from->parent_rows[row] << 32 | to->parent_rows[row];
    qsort(pairs, count, sizeof *pairs, compare_pairs);
    return pairs;
}

bool is_symmetric(const table *link_table) {
    column *const *ends = link_table->ends;
    if (ends[0]->parent != ends[1]->parent)
        return false;
    g_autofree uint64_t *forward = sorted_pairs(ends[0], ends[1]), *backward = sorted_pairs(ends[1], ends[0]);
    return memcmp(forward, backward, link_table->row_count * sizeof *forward) == 0;
}

/* For each row, how many rows have its pair if it is the first of them, and else 0. NULL if no pair repeats. */
static uint32_t *count_repeats(const column *from, const column *to) {
    const uint32_t row_count = from->table->row_count;
    uint32_t *counts = NEW(uint32_t, row_count);
    /* While the rows of one `from` are gone through, the first of them for each `to`; else anything. */
    uint32_t *first_rows = g_new0(uint32_t, (gsize)to->parent->row_count + 1);
    bool has_repeats = false;
    for (uint32_t row = 0; row < row_count; row++)
        counts[row] = from->parent_rows[row] == NO_ROW || to->parent_rows[row] == NO_ROW;
    for (uint32_t parent = 0; parent < from->parent->row_count; parent++) {
        for (uint32_t row = from->first_child[parent]; row != NO_ROW; row = from->next_child[row]) {
            const uint32_t other = to->parent_rows[row];
            if (other == NO_ROW)
                continue;
            uint32_t *first = &first_rows[other];
            if (from->parent_rows[*first] != parent || to->parent_rows[*first] != other)
                *first = row;
            has_repeats |= ++counts[*first] > 1;
        }
    }
    g_free(first_rows);
    return has_repeats ? counts : NULL;
}

static bool only_joins_two_rows(const table *t) {
    if (t->depth == 0 || t->links->len != 2)
        return false;
    FOR_EACH (const column, c, t->columns)
        if (c->is_date)
            return false;
    FOR_EACH (const column, link, t->links)
        if (link->parent == t)
            return false;
    return true;
}

/* A table whose pairs repeat with cells of their own keeps its rows, which needs no stand-ins. So does one with dates,
 * whose pairs are events that will repeat. */
void find_link_tables(database *db) {
    FOR_EACH (table, t, db->tables) {
        if (!only_joins_two_rows(t) || (has_features(t) && count_repeats(t->links->pdata[0], t->links->pdata[1])))
            continue;
        t->ends[0] = t->links->pdata[0];
        t->ends[1] = t->links->pdata[1];
        if (t->key && t->key->role == KEY)
            t->key->role = IGNORED;
        t->key = NULL;
    }
}

static void give_stand_in(column *end, uint32_t row) {
    if (!end->stand_ins)
        end->stand_ins = NEW(const char *, end->table->row_count);
    end->stand_ins[row] = constant_for(text_of("%s#%u", cell_at(end, row) ? cell_at(end, row) : "", row + 1));
}

/* The rules must be able to tell that a row refers to a missing one, which may be of the future. */
void name_missing_parents(const database *db) {
    FOR_EACH_COLUMN (link, db)
        for (uint32_t row = 0;
             link->role == LINK && inherits_through(link, link->table) && row < link->table->row_count; row++)
            if (is_dangling(link, row))
                give_stand_in(link, row);
}

/* The end whose row a stand-in can copy. NULL if other rows belong to that row, as the copy would lack them. */
static column *end_to_copy(const table *t) {
    column *end = t->ends[t->ends[1]->parent->depth > t->ends[0]->parent->depth];
    if (end->parent->depth < t->depth)
        return NULL;
    FOR_EACH (const column, link, end->parent->links)
        if (link != end && leads_to_children(link, end->parent))
            return NULL;
    return end;
}

static void separate_repeats(const table *t, const uint32_t *counts) {
    column *end = end_to_copy(t);
    for (uint32_t row = 0; row < t->row_count; row++) {
        if (counts[row] == 0 && end)
            give_stand_in(end, row);
        else if (counts[row] == 0)
            report_error(
                t, place_of(t->ends[0], row),
                "an earlier row links '%s' and '%s' too, and the earlier import knows the rows of '%s' only by "
                "their links; merge the rows, or import such data without --like and train on that",
                shown(cell_at(t->ends[0], row)), shown(cell_at(t->ends[1], row)), shown(t->name));
    }
}

/* A row whose `end` is missing gets a stand-in there if it belongs to the example of its other end, and says something:
 * it has cells of its own, or names a row that is not there. */
static void replace_missing(column *end, const column *other) {
    const table *t = end->table;
    const bool has_cells = has_features(t);
    for (uint32_t row = 0; row < t->row_count && other->parent->depth < t->depth; row++)
        if (end->parent_rows[row] == NO_ROW && other->parent_rows[row] != NO_ROW &&
            (has_cells || is_dangling(end, row)))
            give_stand_in(end, row);
}

void count_every_pair(database *db) {
    FOR_EACH (table, t, db->tables) {
        if (!t->ends[0])
            continue;
        /* The models of version 1 were trained without such rows. */
        if (db->recipe_version != 1) {
            replace_missing(t->ends[0], t->ends[1]);
            replace_missing(t->ends[1], t->ends[0]);
        }
        uint32_t *counts = count_repeats(t->ends[0], t->ends[1]);
        if (counts && has_features(t))
            separate_repeats(t, counts);
        else
            t->pair_counts = counts;
    }
}

/* Link tables, whose rows are known by the two rows that they link: `likes(1,7)`.
 *
 * Facts are a set, so such a fact cannot tell apart rows that repeat a pair, nor name an end that is missing. Yet every
 * row must count. Repeats without cells of their own become one fact with their number as its value: `4 likes(1,7)`.
 * Other such rows get a stand-in for one end, with a name of its own and the cells, if any, of the row that it stands
 * for: `likes(1,'7#12'), 2 stars(1,'7#12'), film('7#12'), genre('7#12',drama)`. */
#include "import/steps.h"
#include "import/text.h"

#include <stdlib.h>
#include <string.h>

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
    FOR_EACH (const column, link, t->links)
        if (link->parent == t)
            return false;
    return true;
}

/* A table whose pairs repeat with cells of their own keeps its rows, which needs no stand-ins. */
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

/* A copy is as good as the row itself if no other rows belong to that. Else this is NULL. */
static column *end_to_copy(const table *t) {
    column *end = t->ends[t->ends[1]->parent->depth > t->ends[0]->parent->depth];
    if (end->parent->depth < t->depth)
        return NULL;
    FOR_EACH (const column, link, end->parent->links)
        if (link != end && link->parent == end->parent &&
            (link->table->depth > end->parent->depth || link->table == end->parent))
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

/* A row matters if it belongs to its other end, and says more than an empty cell does. */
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

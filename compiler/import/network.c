/* The starter's rules for a database without times: a relational graph network (Schlichtkrull et al., 2018).
 *
 * Each row has a state, made from its own cells and from the states of the linked rows in deeper tables. Rows of one
 * table that are linked to each other then exchange states for a few rounds. A target is read from its row's state.
 *
 * Some links lead back up or sideways, as a client's district does where a loan has a district too. Their rows are read
 * in a further pass, which starts from the states of the first. */
#include "import/starter.h"

enum { ROUNDS = 3 };

/* A way from the row X to the rows Y. */
typedef struct {
    const table *pairs; /* or NULL, for a link of the table to itself */
    const char *literal;
    double fan_out; /* how many there are for each X, on average */
} relation;

/* ---- Linked rows ---- */

static void gather_mean(starter *s, const char *head, const char *body) {
    PRINT(s, "{%d,%d} %s :- %s.\n", WIDTH, WIDTH, head, body);
}

/* The sum knows how many rows there are. It is scaled to the size of one. */
static void gather_sum(starter *s, const char *head, const char *body, double fan_out) {
    PRINT(s, "{%d,%d} %s :- <%.2g> %s. [aggregation=sum]\n", WIDTH, WIDTH, head, 1 / fan_out, body);
}

/* A body that reads the state of Y once for each row that leads there. A link table without cells has the number of
 * such rows as the value of its fact. */
static const char *neighbour_body(const char *state, const table *pairs, const char *literal) {
    return text_of(pairs && !has_features(pairs) ? "%s(Y) * %s" : "%s(Y), *%s", state, literal);
}

/* The arguments of the link's table, with X for the row that it refers to. */
static const char *seen_from_parent(const column *link) {
    return link->table->ends[0] == link ? "X,Y" : "Y,X";
}

static const table *other_end(const column *link) {
    return link->table->ends[link->table->ends[0] == link]->parent;
}

static bool is_mirror(const column *link) {
    return link->table->ends[1] == link && is_symmetric(link->table);
}

/* Whatever the limit on rows. */
static void read_count(starter *s, const char *head, const column *link) {
    GArray *counts = new_numbers();
    for (uint32_t parent = 0; parent < link->parent->row_count; parent++) {
        double count = 0;
        for (uint32_t row = link->first_child[parent]; row != NO_ROW; row = link->next_child[row])
            count++;
        if (link->parent->is_training[parent])
            g_array_append_val(counts, count);
    }
    const char *name = NAME(s, "%s_count", link->predicate);
    PRINT(s, "%s(X) :- *%s(X), N = count{Y : %s(Y,X)}, @add_eval(N,0).\n", name, link->parent->predicate,
          link->predicate);
    read_ranks(s, head, name, "X", counts, (model_input){.table = link->table, .column = "(rows)"});
}

static bool is_shared_link(const starter *s, const column *link) {
    FOR_EACH (const route, r, s->db->routes)
        if (r->link == link && r->is_down)
            return is_shared(r);
    return false;
}

static void read_children(starter *s, const char *head, const column *link) {
    const table *child = link->table;
    const double fan_out = fan_out_of(link);
    if (!child->ends[0]) {
        const bool is_limited = is_crowded(s, link, is_shared_link(s, link));
        const char *body = text_of("%s(Y), %s", child->state, children_literal(s, link, is_limited, "Y"));
        gather_mean(s, head, body);
        if (is_limited)
            read_count(s, head, link);
        else if (fan_out > 1)
            gather_sum(s, head, body, fan_out);
        if (fan_out > 1)
            PRINT(s, "{%d,%d} %s :- %s. [aggregation=elmax]\n{%d,%d} %s :- %s. [aggregation=elmin]\n", WIDTH, WIDTH,
                  head, body, WIDTH, WIDTH, head, body);
    } else if (child->state && !is_mirror(link)) {
        const char *body = text_of("%s(%s)", child->state, seen_from_parent(link));
        gather_mean(s, head, body);
        gather_sum(s, head, body, fan_out);
    } else if (other_end(link)->depth > child->depth) {
        const char *state = other_end(link)->state;
        const char *pair = text_of("%s(%s)", child->predicate, seen_from_parent(link));
        gather_mean(s, head, text_of("%s(Y), *%s", state, pair));
        gather_sum(s, head, neighbour_body(state, child, pair), fan_out);
    }
}

static void read_parent(starter *s, const char *head, const column *link) {
    const table *t = link->table;
    const char *row = t->ends[0] == link ? "X" : "Y", *predicate = t->ends[0] ? t->predicate : link->predicate;
    gather_mean(s, head, text_of("%s(%s), *%s(X,Y)", link->parent->state, row, predicate));
}

/* Whether a link of `t` leads to a row that the first pass does not read: one that is no deeper, and need not be the
 * row that reads this one. Links within one table have their rounds. */
static bool is_second_path(const column *link, const table *t) {
    if (link->table != t || link->parent == t || link->parent->depth > t->depth ||
        (t->ends[0] && t->ends[0]->parent == t->ends[1]->parent))
        return false;
    FOR_EACH (const column, other, t->links)
        if (other != link && across(other, t)->depth < t->depth)
            return true;
    return false;
}

static bool has_second_path(const table *t) {
    FOR_EACH (const column, link, t->links)
        if (is_second_path(link, t))
            return true;
    return false;
}

/* Whether this pass has changed the deeper table that the link leads to. */
static bool leads_to_change(const starter *s, const column *link, const table *t) {
    return across(link, t)->depth > t->depth && across(link, t)->last_pass == s->pass;
}

static void read_links(starter *s, const char *head, const table *t) {
    FOR_EACH (const column, link, t->links)
        if (leads_to_change(s, link, t))
            (link->parent == t ? read_children : read_parent)(s, head, link);
}

static GArray *relations_within(const table *t) {
    GArray *relations = keep(g_array_new(false, false, sizeof(relation)));
    FOR_EACH (const column, link, t->links) {
        const table *child = link->table;
        if (link->parent == t && child == t) {
            APPEND(relation, relations, {NULL, text_of("%s(X,Y)", link->predicate), 1});
            APPEND(relation, relations, {NULL, text_of("%s(Y,X)", link->predicate), 1});
        } else if (link->parent == t && child->ends[0] && other_end(link) == t && !is_mirror(link)) {
            APPEND(relation, relations,
                   {child, text_of("%s(%s)", child->predicate, seen_from_parent(link)), fan_out_of(link)});
        }
    }
    return relations;
}

/* ---- Tables ---- */

/* Returns the head of its rules. It starts from the table's state so far. */
static const char *new_state(starter *s, table *t) {
    const char *before = t->state;
    t->state = new_predicate(s->db, text_of("%s_state%d", t->predicate, t->state_count++));
    PRINT(s, "%s/%d [transformation=relu]\n", t->state, t->ends[0] ? 2 : 1);
    const char *head = text_of("%s(%s)", t->state, arguments_of(t));
    if (before)
        gather_mean(s, head, text_of("%s(%s)", before, arguments_of(t)));
    return head;
}

static void describe_table(starter *s, table *t) {
    if (t->ends[0] && !has_features(t) && !has_second_path(t))
        return;
    PRINT(s, "\n%% The state of each %s, from its cells and the rows that belong to it.\n", t->predicate);
    bool has_siblings = false;
    FOR_EACH (const column, link, t->links)
        has_siblings |= link->has_siblings && link->table == t;
    const char *head = new_state(s, t);
    if (has_siblings) {
        t->cells = NAME(s, "%s_cells", t->predicate);
        PRINT(s, "%s :- %s(X).\n", head, t->cells);
    }
    read_cells(s, has_siblings ? text_of("%s(X)", t->cells) : head, t);
    read_links(s, head, t);
    const GArray *relations = relations_within(t);
    for (int round = 1; round <= ROUNDS && relations->len > 0; round++) {
        const char *before = t->state;
        PRINT(s, round == 1 ? "\n%% Each round reaches one neighbour further.\n" : "\n");
        head = new_state(s, t);
        FOR_EACH_VALUE (relation, r, relations)
            gather_sum(s, head, neighbour_body(before, r.pairs, r.literal), r.fan_out);
    }
}

static void revise_table(starter *s, table *t) {
    bool changes = has_second_path(t);
    FOR_EACH (const column, link, t->links)
        changes |= leads_to_change(s, link, t);
    if (changes)
        t->last_pass = s->pass;
    if (!changes || !t->state)
        return;
    PRINT(s, "\n%% Each %s again, with the rows that a second path leads to.\n", t->predicate);
    const char *head = new_state(s, t);
    read_links(s, head, t);
    FOR_EACH (const column, link, t->links)
        if (is_second_path(link, t))
            read_parent(s, head, link);
}

/* After the first. Where one second path leads on to another, each pass follows one more. */
static int count_further_passes(const database *db) {
    int passes = 0;
    FOR_EACH (const table, t, db->tables)
        FOR_EACH (const column, link, t->links)
            if (is_second_path(link, t))
                passes = MAX(passes, has_second_path(link->parent) ? ROUNDS : 1);
    return passes;
}

/* The siblings of a row are those that share a parent with it, itself included. They bring only their own cells. */
static void read_siblings(starter *s, table *top) {
    const char *cells = top->cells, *head = NULL;
    FOR_EACH (const column, link, top->links) {
        if (!link->has_siblings)
            continue;
        PRINT(s, "\n%% The rows that share a row of %s.\n", link->parent->predicate);
        head = head ? head : new_state(s, top);
        const char *family = NAME(s, "%s_siblings", link->predicate), *member = NAME(s, "%s_sibling", link->predicate);
        const char *body = text_of("%s(Y), %s", member, children_literal(s, link, is_crowded(s, link, true), "Y"));
        PRINT(s, "%s(X) :- %s(X). [transformation=relu]\n", member, cells);
        gather_mean(s, text_of("%s(X)", family), body);
        gather_sum(s, text_of("%s(X)", family), body, fan_out_of(link));
        read_count(s, text_of("%s(X)", family), link);
        PRINT(s, "%s :- %s(Y), *%s(X,Y).\n", head, family, link->predicate);
    }
}

static int deepest_first(const void *a, const void *b) {
    return ORDER((*(table *const *)b)->depth, (*(table *const *)a)->depth);
}

const char *describe_network(starter *s) {
    GPtrArray *tables = keep(g_ptr_array_copy(s->db->tables, NULL, NULL));
    g_ptr_array_sort(tables, deepest_first);
    const int last_pass = count_further_passes(s->db);
    for (; s->pass <= last_pass; s->pass++)
        FOR_EACH (table, t, tables)
            (s->pass == 0 ? describe_table : revise_table)(s, t);
    read_siblings(s, s->db->target_table);
    return s->db->target_table->state;
}

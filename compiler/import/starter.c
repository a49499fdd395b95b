/* Writes a template that fits the database: a relational graph network (Schlichtkrull et al., 2018).
 *
 * Each row has a state, made from its own cells and from the states of the linked rows in deeper tables. Rows of one
 * table that are linked to each other then exchange states for a few rounds. A target is read from its row's state.
 *
 * Some links lead back up or sideways, as a client's district does where a loan has a district too. Their rows are read
 * in a further pass, which starts from the states of the first. */
#include "import/import.h"

enum { WIDTH = 32, ROUNDS = 3 };

typedef struct {
    GString *out;
    database *db;
    int pass; /* from 0 */
} starter;

/* A way from the row X to the rows Y. */
typedef struct {
    const table *pairs; /* or NULL, for a link of the table to itself */
    const char *literal;
    double fan_out; /* how many there are for each X, on average */
} relation;

#define PRINT(s, ...) g_string_append_printf((s)->out, __VA_ARGS__)

static const char *arguments_of(const table *t) {
    return t->ends[0] ? "X,Y" : "X";
}

/* How many training rows refer to a row that any refers to. */
static double fan_out_of(const column *link) {
    double children = 0, parents = 0;
    for (uint32_t parent = 0; parent < link->parent->row_count; parent++) {
        uint32_t count = 0;
        for (uint32_t row = link->first_child[parent]; row != NO_ROW; row = link->next_child[row])
            count += link->table->is_training[row];
        children += count;
        parents += count > 0;
    }
    return parents > 0 ? children / parents : 1;
}

/* ---- A row's own cells ---- */

static void read_categories(starter *s, const char *head, const column *c) {
    if (c->categories->len == 0)
        return;
    const char *vector = new_predicate(s->db, text_of("%s_vector", c->predicate));
    PRINT(s, "%s :- %s(%s,V) * %s(V).\n", head, c->predicate, arguments_of(c->table), vector);
    FOR_EACH (const char, category, c->categories)
        PRINT(s, "%s{%d} %s(%s).%s", category_at % 3 ? " " : "    ", WIDTH, vector, category,
              category_at % 3 == 2 || category_at + 1 == c->categories->len ? "\n" : "");
}

static void read_cells(starter *s, const char *head, const table *t) {
    PRINT(s, "{%d} %s :- %s(%s).\n", WIDTH, head, t->predicate, arguments_of(t));
    FOR_EACH (const column, c, t->columns) {
        if (is_feature(c) && c->role == CATEGORY)
            read_categories(s, head, c);
        else if (is_feature(c) && c->predicate)
            PRINT(s, "{%d} %s :- %s(%s).\n", WIDTH, head, c->predicate, arguments_of(t));
    }
    if (t->image_width) {
        const char *place = new_predicate(s->db, "embed_place");
        PRINT(s, "{%d} @%s(Row,Column) :- *%s(_,Row,Column).\n", WIDTH, place, t->vector);
        PRINT(s, "%s :- %s(X,Row,Column) * %s(Row,Column). [aggregation=sum]\n", head, t->vector, place);
    } else if (t->vector) {
        PRINT(s, "{%d,%u} %s :- %s(%s).\n", WIDTH, count_numeric_features(t), head, t->vector, arguments_of(t));
    }
}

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

static void read_children(starter *s, const char *head, const column *link) {
    const table *child = link->table;
    const double fan_out = fan_out_of(link);
    if (!child->ends[0]) {
        const char *body = text_of("%s(Y), *%s(Y,X)", child->state, link->predicate);
        gather_mean(s, head, body);
        if (fan_out > 1)
            gather_sum(s, head, body, fan_out);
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

/* ---- Tables and targets ---- */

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
    const char *head = new_state(s, t);
    read_cells(s, head, t);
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

static void describe_target(starter *s, const column *target, const char *hidden) {
    const char *name = target->predicate;
    if (target->role == NUMBER) {
        const char *score = new_predicate(s->db, s->db->targets->len > 1 ? text_of("%s_score", name) : "score");
        PRINT(s, "\n%% In standard deviations from the mean, and then in the target's own units.\n");
        PRINT(s, "%s(X) :- {1,%d} %s(X), 0.\n", score, WIDTH, hidden);
        PRINT(s, "%s(X) :- <%.6g> %s(X), <%.12g>.\n", name, target->scale, score, target->mean);
    } else if (target->categories->len == 2) {
        PRINT(s, "\n%% The probability of %s.\n", (const char *)target->categories->pdata[1]);
        PRINT(s, "%s/1 [transformation=sigmoid]\n%s(X) :- {1,%d} %s(X), 0.\n", name, name, WIDTH, hidden);
    } else {
        PRINT(s, "\n%% The probability of each class, in the order of import.ini.\n");
        PRINT(s, "%s/1 [transformation=softmax]\n", name);
        PRINT(s, "%s(X) :- {%u,%d} %s(X), {%u}.\n", name, target->categories->len, WIDTH, hidden,
              target->categories->len);
    }
}

/* Few rows make few steps in an epoch. */
static int epochs_for(const table *t) {
    uint32_t rows = 0;
    for (uint32_t row = 0; row < t->row_count; row++)
        rows += t->is_training[row];
    return rows < 250 ? 100 : rows < 50000 ? 50 : 10;
}

static void choose_options(starter *s) {
    bool has_quantity = false;
    FOR_EACH (const column, target, s->db->targets)
        has_quantity |= target->role == NUMBER;
    PRINT(s, "[preset=linear, optimizer=adam, lr=0.002, schedule=cosine, epochs=%d%s]\n",
          epochs_for(s->db->target_table), has_quantity ? ", standardise=true" : "");
}

static int deepest_first(const void *a, const void *b) {
    return ORDER((*(table *const *)b)->depth, (*(table *const *)a)->depth);
}

void write_starter(database *db) {
    g_autoptr(GString) out = g_string_new(NULL);
    starter s = {.out = out, .db = db};
    choose_options(&s);
    GPtrArray *tables = keep(g_ptr_array_copy(db->tables, NULL, NULL));
    g_ptr_array_sort(tables, deepest_first);
    const int last_pass = count_further_passes(db);
    for (; s.pass <= last_pass; s.pass++)
        FOR_EACH (table, t, tables)
            (s.pass == 0 ? describe_table : revise_table)(&s, t);
    const char *hidden = new_predicate(db, "hidden");
    PRINT(&s, "\n%s(X) :- {%d,%d} %s(X), {%d}. [transformation=relu]\n", hidden, WIDTH, WIDTH, db->target_table->state,
          WIDTH);
    FOR_EACH (const column, target, db->targets)
        describe_target(&s, target, hidden);
    write_file("template.lrnn", out->str);
}

/* Writes a template that fits the database: a relational graph network (Schlichtkrull et al., 2018).
 *
 * Each row has a state, made from its own cells and from the states of the linked rows in deeper tables. Rows of one
 * table that are linked to each other then exchange states for a few rounds. The target is read from its row's state.
 */
#include "steps.h"

enum { WIDTH = 32, ROUNDS = 3 };

#define FEW_MORE_THAN_ONE 1.1

typedef struct {
    GString *out;
    database *db;
    GHashTable *states; /* from a table to the predicate of its final state */
} starter;

/* A way from the row X to the rows Y. */
typedef struct {
    const char *literal;
    double fan; /* how many there are for each X, on average */
} relation;

#define SAY(s, ...) g_string_append_printf((s)->out, __VA_ARGS__)

static const char *state_of(const starter *s, const table *t) {
    return g_hash_table_lookup(s->states, t);
}

static const char *arguments_of(const table *t) {
    return t->ends[0] ? "X,Y" : "X";
}

/* How many training rows refer to a row that any refers to. */
static double fan_of(const column *link) {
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

static bool has_features(const starter *s, const table *t) {
    FOR_EACH (const column, c, t->columns)
        if (is_feature(s->db, c))
            return true;
    return false;
}

static void read_categories(starter *s, const char *head, const column *c) {
    if (c->categories->len == 0)
        return;
    const char *vector = new_predicate(s->db, text_of("%s_vector", c->predicate));
    SAY(s, "%s :- %s(%s,V) * %s(V).\n", head, c->predicate, arguments_of(c->table), vector);
    FOR_EACH (const char, category, c->categories)
        SAY(s, "%s{%d} %s(%s).%s", category_index % 3 ? " " : "    ", WIDTH, vector, category,
            category_index % 3 == 2 || category_index + 1 == c->categories->len ? "\n" : "");
}

static void read_cells(starter *s, const char *head, const table *t) {
    uint32_t numbers = 0;
    SAY(s, "{%d} %s :- %s(%s).\n", WIDTH, head, t->predicate, arguments_of(t));
    FOR_EACH (const column, c, t->columns) {
        numbers += is_feature(s->db, c) && c->role == NUMBER;
        if (is_feature(s->db, c) && c->role == CATEGORY)
            read_categories(s, head, c);
        else if (is_feature(s->db, c) && c->predicate)
            SAY(s, "{%d} %s :- %s(%s).\n", WIDTH, head, c->predicate, arguments_of(t));
    }
    if (t->image_width) {
        const char *place = new_predicate(s->db, "embed_place");
        SAY(s, "{%d} @%s(Row,Column) :- *%s(_,Row,Column).\n", WIDTH, place, t->vector);
        SAY(s, "%s :- %s(X,Row,Column) * %s(Row,Column). [aggregation=sum]\n", head, t->vector, place);
    } else if (t->vector) {
        SAY(s, "{%d,%u} %s :- %s(%s).\n", WIDTH, numbers, head, t->vector, arguments_of(t));
    }
}

/* The sum knows how many rows there are. It is scaled to the size of one. */
static void gather_sum(starter *s, const char *head, const char *body, double fan) {
    SAY(s, "{%d,%d} %s :- <%.2g> %s. [aggregation=sum]\n", WIDTH, WIDTH, head, 1 / fan, body);
}

static void gather(starter *s, const char *head, const char *body, double fan) {
    SAY(s, "{%d,%d} %s :- %s.\n", WIDTH, WIDTH, head, body);
    if (fan > FEW_MORE_THAN_ONE)
        gather_sum(s, head, body, fan);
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
    const char *pair = seen_from_parent(link);
    if (!child->ends[0])
        gather(s, head, text_of("%s(Y), *%s(Y,X)", state_of(s, child), link->predicate), fan_of(link));
    else if (state_of(s, child) && !is_mirror(link))
        gather(s, head, text_of("%s(%s)", state_of(s, child), pair), fan_of(link));
    else if (other_end(link)->depth > child->depth)
        gather(s, head, text_of("%s(Y), *%s(%s)", state_of(s, other_end(link)), child->predicate, pair), fan_of(link));
}

static void read_links(starter *s, const char *head, const table *t) {
    FOR_EACH (const column, link, s->db->links) {
        if (link->parent == t && link->table->depth > t->depth)
            read_children(s, head, link);
        if (link->table != t || link->parent->depth <= t->depth)
            continue;
        const char *parent = state_of(s, link->parent);
        if (t->ends[0])
            gather(s, head, text_of("%s(%s), *%s(X,Y)", parent, t->ends[0] == link ? "X" : "Y", t->predicate), 1);
        else
            gather(s, head, text_of("%s(Y), *%s(X,Y)", parent, link->predicate), 1);
    }
}

static void add_relation(GPtrArray *relations, const char *predicate, const char *arguments, double fan) {
    relation *r = NEW(relation, 1);
    *r = (relation){text_of("%s(%s)", predicate, arguments), fan};
    g_ptr_array_add(relations, r);
}

static GPtrArray *relations_within(const starter *s, const table *t) {
    GPtrArray *relations = new_list();
    FOR_EACH (const column, link, s->db->links) {
        if (link->parent == t && link->table == t) {
            add_relation(relations, link->predicate, "X,Y", 1);
            add_relation(relations, link->predicate, "Y,X", 1);
        } else if (link->parent == t && link->table->ends[0] && other_end(link) == t && !is_mirror(link)) {
            add_relation(relations, link->table->predicate, seen_from_parent(link), fan_of(link));
        }
    }
    return relations;
}

static const char *new_state(starter *s, const table *t, int round) {
    const char *state = new_predicate(s->db, text_of("%s_state%d", t->predicate, round));
    g_hash_table_insert(s->states, (void *)t, (void *)state);
    SAY(s, "%s/%d [transformation=relu]\n", state, t->ends[0] ? 2 : 1);
    return text_of("%s(%s)", state, arguments_of(t));
}

static void describe_table(starter *s, const table *t) {
    SAY(s, "\n%% The state of each %s, from its cells and the rows that belong to it.\n", t->predicate);
    const char *head = new_state(s, t, 0);
    read_cells(s, head, t);
    read_links(s, head, t);
    const GPtrArray *relations = relations_within(s, t);
    for (int round = 1; round <= ROUNDS && relations->len > 0; round++) {
        const char *before = state_of(s, t);
        SAY(s, round == 1 ? "\n%% Each round reaches one neighbour further.\n" : "\n");
        head = new_state(s, t, round);
        SAY(s, "{%d,%d} %s :- %s(X).\n", WIDTH, WIDTH, head, before);
        FOR_EACH (const relation, r, relations)
            gather_sum(s, head, text_of("%s(Y), *%s", before, r->literal), r->fan);
    }
}

static void describe_target(starter *s, const column *target) {
    const char *hidden = new_predicate(s->db, "hidden"), *name = target->predicate;
    SAY(s, "\n%s(X) :- {%d,%d} %s(X), {%d}. [transformation=relu]\n", hidden, WIDTH, WIDTH, state_of(s, target->table),
        WIDTH);
    if (target->role == NUMBER) {
        const char *score = new_predicate(s->db, "score");
        SAY(s, "%s(X) :- {1,%d} %s(X), 0.\n", score, WIDTH, hidden);
        SAY(s, "\n%% Back to the target's own units.\n%s(X) :- <%.6g> %s(X), <%.9g>.\n", name, target->scale, score,
            target->mean);
    } else if (target->categories->len == 2) {
        SAY(s, "\n%% The probability of %s.\n", (const char *)target->categories->pdata[1]);
        SAY(s, "%s/1 [transformation=sigmoid]\n%s(X) :- {1,%d} %s(X), 0.\n", name, name, WIDTH, hidden);
    } else {
        SAY(s, "\n%% The probability of each class, in the order of import.ini.\n");
        SAY(s, "%s/1 [transformation=softmax]\n", name);
        SAY(s, "%s(X) :- {%u,%d} %s(X), {%u}.\n", name, target->categories->len, WIDTH, hidden,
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

void write_starter(GString *out, database *db) {
    starter s = {out, db, keep(g_hash_table_new(NULL, NULL))};
    SAY(&s, "[preset=linear, optimizer=adam, lr=0.002, schedule=cosine, epochs=%d]\n", epochs_for(db->target->table));
    for (uint32_t depth = db->tables->len; depth-- > 0;)
        FOR_EACH (const table, t, db->tables)
            if (t->depth == depth && (!t->ends[0] || has_features(&s, t)))
                describe_table(&s, t);
    describe_target(&s, db->target);
}

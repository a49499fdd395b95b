/* Writes a template that fits the database. Each row has a vector, its state, which is made from its cells and from the
 * states of linked rows: see starter.h. This file reads the targets from the state of their row, and chooses how to
 * train. */
#include "import/starter.h"

/* ---- The limit on rows ---- */

/* A large table has more to learn from, and less time for each row. */
uint32_t row_limit(const starter *s) {
    const uint32_t given = s->db->options->latest;
    return given ? given : s->training_rows < 50000 ? 32 : s->training_rows < 500000 ? 16 : 8;
}

bool is_shared(const route *r) {
    return r->before && ((!r->is_down && fan_out_of(r->link) > 1) || is_shared(r->before));
}

bool is_crowded(const starter *s, const column *link, bool is_shared) {
    for (uint32_t parent = 0; (is_shared || s->db->options->latest) && parent < link->parent->row_count; parent++) {
        uint32_t count = 0;
        for (uint32_t row = link->first_child[parent]; row != NO_ROW; row = link->next_child[row])
            if (++count > row_limit(s))
                return true;
    }
    return false;
}

const char *children_literal(starter *s, const column *link, bool is_limited, const char *child) {
    if (!is_limited)
        return text_of("*%s(%s,X)", link->predicate, child);
    const char *last = NAME(s, "last_%s", link->table->predicate);
    PRINT(s, "%s(X,Y) :- *%s(X), top(%u){Y : %s(Y,X)}.\n", last, link->parent->predicate, row_limit(s),
          link->predicate);
    return text_of("*%s(X,%s)", last, child);
}

/* ---- Targets and options ---- */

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
static void choose_options(starter *s) {
    bool has_quantity = false;
    FOR_EACH (const column, target, s->db->targets)
        has_quantity |= target->role == NUMBER;
    const uint32_t rows = s->training_rows;
    PRINT(s, "[preset=linear, optimizer=adam, lr=0.002, schedule=cosine, epochs=%d%s]\n",
          rows < 250     ? 100
          : rows < 50000 ? 50
                         : 10,
          has_quantity ? ", standardise=true" : "");
}

void write_starter(database *db) {
    g_autoptr(GString) out = g_string_new(NULL);
    starter s = {.out = out, .db = db};
    db->inputs = keep(g_array_new(false, false, sizeof(model_input)));
    for (uint32_t row = 0; row < db->target_table->row_count; row++)
        s.training_rows += db->target_table->is_training[row];
    choose_options(&s);
    const char *state = db->has_times ? describe_history(&s) : describe_network(&s);
    const char *hidden = db->last_layer = new_predicate(db, "hidden");
    PRINT(&s, "\n%s(X) :- {%d,%d} %s(X), {%d}. [transformation=relu]\n", hidden, WIDTH, WIDTH, state, WIDTH);
    FOR_EACH (const column, target, db->targets)
        describe_target(&s, target, hidden);
    write_file("template.lrnn", out->str);
}

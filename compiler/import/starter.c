/* Writes a template that fits the database. Each row has a vector, its state, which is made from its cells and from the
 * states of linked rows: see starter.h. This file reads the targets from the state of their row, and chooses how to
 * train. */
#include "import/starter.h"

/* ---- The limit on rows ---- */

bool is_large(const starter *s) {
    return s->training_rows >= 500000;
}

/* A large table has more to learn from, and less time for each row. */
uint32_t row_limit(const starter *s) {
    const uint32_t given = s->db->options->latest;
    return given ? given : is_large(s) ? 8 : s->training_rows < 50000 ? 32 : 16;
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

/* Forecasts are noisy, and the mean of several models is steadier. They get about half a minute of one core together.
 * Rows of one example share the states of their history, unless that example is everything. */
static uint32_t count_members(const starter *s, double visits) {
    enum { MOST_MEMBERS = 10, SHARING = 5 };
    static const double budget = 30, seconds_for_history = 1.5e-6;
    uint32_t histories = 1;
    FOR_EACH (const route, r, s->db->routes)
        histories += r->is_down;
    const double seconds = visits * histories * seconds_for_history * (s->db->keeps_one ? SHARING : 1);
    return (uint32_t)CLAMP(budget / seconds, 1, MOST_MEMBERS);
}

/* Training visits about so many rows, whatever the size of the table, and the weights decay by a fixed measure over
 * the whole of it. */
static void choose_options(starter *s) {
    enum { VISITS = 350000, FEWEST_EPOCHS = 3, MOST_EPOCHS = 100, STEPS_IN_EPOCH = 32, LARGEST_BATCH = 128 };
    static const double whole_decay = 8;
    /* A network without times has more layers, and less noise to resist. */
    const double rate = s->db->has_times ? 0.01 : 0.004, greatest_decay = s->db->has_times ? 0.3 : 0.1;
    bool has_quantity = false;
    FOR_EACH (const column, target, s->db->targets)
        has_quantity |= target->role == NUMBER;
    const uint32_t rows = MAX(1, s->training_rows), epochs = CLAMP(VISITS / rows, FEWEST_EPOCHS, MOST_EPOCHS);
    const uint32_t batch = CLAMP(rows / STEPS_IN_EPOCH, 1, LARGEST_BATCH) * s->db->targets->len;
    const double visits = (double)rows * epochs, steps = visits * s->db->targets->len / batch;
    PRINT(s, "[preset=linear, optimizer=adamw, lr=%g, weight-decay=%.2g, schedule=cosine, batch=%u, epochs=%u", rate,
          fmin(greatest_decay, whole_decay / rate / steps), batch, epochs);
    if (s->db->has_times)
        PRINT(s, ", ensemble=%u", count_members(s, visits));
    PRINT(s, "%s]\n", has_quantity ? ", standardise=true" : "");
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

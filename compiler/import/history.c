/* The starter's rules for a database with times. They follow each route (routes.c) from a target's row X, and add what
 * they find to its state. Every comparison with the cut-off is here, in rules that the user can change:
 *
 *     orders_of(P,T,R) :- *orders_customer(R,P), *placed(R,T).
 *     seen_orders(X,R,T) :- *seen_customers(X,P), *cutoff(X,C), top(32){T, R : orders_of(P,T,R), T < C}.
 *     {32,32} state(X) :- orders_state(R), *seen_orders(X,R,T), *cutoff(X,C), T >= C - 90.
 *
 * The state of a row holds only what is visible whenever the row itself is, such as its product or its lines. So it is
 * computed once, for all cut-offs. A step that depends on the cut-off is instead pooled straight into the state of X.
 *
 * Windows and scales are fitted to a sample of what the training rows see. */
#include "import/starter.h"

enum { SAMPLE_SIZE = 1000, MOST_VISITS = 3000000, NESTED_SHARE = 8, WINDOW_COUNT = 2 };

/* Beyond any time either way, and yet within 64 bits. */
static const char NEVER[] = "9e18", ALWAYS[] = "-1e15";

/* A row, as one cut-off sees it. */
typedef struct {
    uint32_t row;
    double cutoff, time;
} sighting;

/* What a sample of the training rows sees at the end of a route. */
typedef struct {
    GArray *sightings;
    GArray *counts, *recencies; /* for each row before: how many rows it leads to, and the age of the latest */
    double mean_count;          /* of those within the limit */
} sample;

typedef struct {
    starter *starter;
    const char *cutoff, *head; /* the head is that of X's state */
    GHashTable *inherited;     /* what list_inherited has defined, by table */
} historian;

/* A route as the rules know it. */
typedef struct {
    const route *route;
    sample sample;
    const char *name;
    const char *seen; /* the predicate that pairs X with the route's rows, or NULL */
} step;

/* ---- Kinds of step ---- */

static bool is_history(const route *r) {
    return r->is_down && r->times;
}

/* Whether its rows go straight into the state of X, and not into that of the row before. */
static bool is_pooled(const route *r) {
    return r->downs == 0 || is_history(r);
}

/* Whether its rows say more than that they exist. */
static bool has_content(const route *r) {
    return has_features(r->table) || r->has_targets || r->next->len > 0;
}

static bool leads_to_pooled(const route *r) {
    FOR_EACH (const route, next, r->next)
        if (is_pooled(next) || leads_to_pooled(next))
            return true;
    return false;
}

static uint32_t limit_of(const historian *h, const route *r) {
    const uint32_t limit = row_limit(h->starter);
    return r->downs > 1 && !h->starter->db->options->latest ? MAX(2, limit / NESTED_SHARE) : limit;
}

/* ---- The sample ---- */

static sample new_sample(void) {
    return (sample){keep(g_array_new(false, false, sizeof(sighting))), new_numbers(), new_numbers(), 1};
}

static sample sample_targets(const starter *s) {
    const table *top = s->db->target_table;
    const sample drawn = new_sample();
    const uint32_t stride = s->training_rows / SAMPLE_SIZE + 1;
    for (uint32_t row = 0; row < top->row_count; row++)
        if (top->is_training[row] && draw_lot(s->db->options, top->constants[row]) % stride == 0)
            APPEND(sighting, drawn.sightings, {row, top->times[row], top->times[row]});
    return drawn;
}

static int latest_first(const void *a, const void *b) {
    return ORDER(((const sighting *)b)->time, ((const sighting *)a)->time);
}

/* Lists the visible rows that the route's last step leads to, and returns how many it has tried. */
static uint32_t look_from(GArray *seen, const database *db, const route *r, sighting from) {
    const column *link = r->link;
    uint32_t row = !link ? 0 : r->is_down ? link->first_child[from.row] : link->parent_rows[from.row], visits = 0;
    for (; row < r->table->row_count; row = !link ? row + 1 : r->is_down ? link->next_child[row] : NO_ROW, visits++) {
        const double time = !r->times ? from.time : r->times[row] + (r->has_targets ? db->horizon : 0);
        if (is_visible(db, r, row, from.cutoff))
            APPEND(sighting, seen, {row, from.cutoff, time});
    }
    return visits;
}

/* The rows before are taken in a scattered order, in case the budget ends early. */
static sample sample_step(const historian *h, const route *r, const GArray *before) {
    enum { PRIME = 1000003 };
    sample drawn = new_sample();
    g_autoptr(GArray) seen = g_array_new(false, false, sizeof(sighting));
    for (uint64_t i = 0, visits = 0; i < MIN(before->len, SAMPLE_SIZE * 2) && visits < MOST_VISITS; i++) {
        const sighting from = g_array_index(before, sighting, i * PRIME % before->len);
        visits += look_from(g_array_set_size(seen, 0), h->starter->db, r, from);
        g_array_sort(seen, latest_first);
        APPEND(double, drawn.counts, seen->len);
        if (seen->len > 0 && isfinite(g_array_index(seen, sighting, 0).time))
            APPEND(double, drawn.recencies, from.cutoff - g_array_index(seen, sighting, 0).time);
        g_array_append_vals(drawn.sightings, seen->data, MIN(seen->len, limit_of(h, r)));
    }
    drawn.mean_count = fmax(1, (double)drawn.sightings->len / MAX(1, drawn.recencies->len));
    return drawn;
}

/* The least round span that is no shorter. */
static double round_span(const database *db, double span) {
    static const double days[] = {0.05, 0.125, 0.25, 0.5, 1, 2, 3, 7, 14, 30, 60, 90, 180, 365, 730, 1095, 1825};
    static const double steps[] = {1, 2, 3, 5, 10};
    for (size_t i = 0; i < G_N_ELEMENTS(days) && times_are_dates(db); i++)
        if (days[i] >= span)
            return days[i];
    const double unit = pow(10, floor(log10(span)));
    size_t i = 0;
    while (i + 1 < G_N_ELEMENTS(steps) && steps[i] * unit < span)
        i++;
    return span > 0 ? steps[i] * unit : 0;
}

static int youngest_first(const void *a, const void *b) {
    const sighting *first = a, *second = b;
    return ORDER(first->cutoff - first->time, second->cutoff - second->time);
}

/* ---- The times of rows ---- */

static bool has_empty_cell(const column *link) {
    for (uint32_t row = 0; row < link->table->row_count; row++)
        if (link->parent_rows[row] == NO_ROW && !(link->stand_ins && link->stand_ins[row]))
            return true;
    return false;
}

/* Defines a predicate with every time that a row inherits through a link other than `except`. */
static const char *list_inherited(historian *h, const table *t, const column *except) {
    starter *s = h->starter;
    if (!except && g_hash_table_contains(h->inherited, t))
        return g_hash_table_lookup(h->inherited, t);
    const char *times = NAME(s, "%s_times", t->predicate);
    if (!except)
        g_hash_table_insert(h->inherited, (void *)t, (void *)times);
    PRINT(s, "%s(R,%s) :- *%s(R).\n", times, ALWAYS, t->predicate);
    FOR_EACH (const column, link, t->links) {
        if (link == except || !inherits_through(link, t))
            continue;
        const table *parent = link->parent;
        const char *theirs = parent->time ? parent->time_predicate : list_inherited(h, parent, NULL);
        PRINT(s, "%s(R,T) :- *%s(R,P), *%s(P,T).\n", times, link->predicate, theirs);
        PRINT(s, "%s(R,%s) :- *%s(R,P), !%s(P%s).\n", times, NEVER, link->predicate,
              parent->time ? theirs : parent->predicate, parent->time ? ",_" : "");
    }
    return times;
}

/* Literals that give the row R its time T. They fail, or give NEVER, if that is not known. */
static const char *time_of_row(historian *h, const table *t, const column *except) {
    if (t->time)
        return text_of("*%s(R,T)", t->time_predicate);
    const column *only = NULL;
    uint32_t count = 0;
    FOR_EACH (const column, link, t->links)
        if (link != except && inherits_through(link, t) && count++ == 0)
            only = link;
    if (count == 1 && only->parent->time && !has_empty_cell(only))
        return text_of("*%s(R,Q), *%s(Q,T)", only->predicate, only->parent->time_predicate);
    return text_of("*%s(R), T = max{U : %s(R,U)}", t->predicate, list_inherited(h, t, except));
}

/* ---- The rows that a cut-off sees ---- */

/* A hidden literal that pairs X with a row of the step. */
static const char *seen_as(const step *at, const char *row, const char *time) {
    return text_of("*%s(X,%s%s)", at->seen, row, is_history(at->route) ? text_of(",%s", time) : "");
}

/* Literals that lead from X to the row before, and the name of that row. */
static const char *up_to(const char **row, const step *before) {
    *row = before->route->before ? "P" : "X";
    return before->route->before ? text_of("%s, ", seen_as(before, "P", "_")) : "";
}

static void see_parent(historian *h, const step *at, const step *before) {
    const route *r = at->route;
    const char *row, *start = up_to(&row, before), *condition = "";
    if (r->times && r->before->table->time)
        condition = text_of(", *%s(X,C), %s, T %s C", h->cutoff, time_of_row(h, r->table, NULL),
                            r->length == 1 && r->table->time ? "<=" : "<");
    PRINT(h->starter, "%s(X,R) :- %s*%s(%s,R)%s.\n", at->seen, start, r->link->predicate, row, condition);
}

/* Also reads how many rows there are, whatever the limit, and how long ago the latest was. */
static void see_history(historian *h, const step *at, const step *before) {
    starter *s = h->starter;
    const route *r = at->route;
    const char *time = r->has_targets ? text_of("*%s(R,T)", s->db->known_predicate) : time_of_row(h, r->table, r->link);
    const char *index = NAME(s, "%s_by_time", at->name), *row = NULL, *start = r->link ? up_to(&row, before) : "";
    if (r->link)
        PRINT(s, "%s(P,T,R) :- *%s(R,P), %s.\n", index, r->link->predicate, time);
    else
        PRINT(s, "%s(T,R) :- %s.\n", index, time);
    const char *earlier = text_of("%s(%s%sT,R), T %s C", index, row ? row : "", row ? "," : "",
                                  r->has_targets && s->db->horizon > 0 ? "<=" : "<");
    start = text_of("%s*%s(X,C)", start, h->cutoff);
    PRINT(s, "%s(X,R,T) :- %s, top(%u){T, R : %s}.\n", at->seen, start, limit_of(h, r), earlier);
    if (r->downs == 1 && has_content(r))
        PRINT(s, "{%d,%d} %s :- %s_state(R), %s, top(1){T, R : %s}.\n", WIDTH, WIDTH, h->head, at->name, start,
              earlier);

    const char *count = NAME(s, "%s_count", at->name), *recency = NAME(s, "%s_recency", at->name);
    PRINT(s, "%s(X) :- %s, N = count{R, T : %s}, @add_eval(N,0).\n", count, start, earlier);
    read_ranks(s, h->head, count, "X", at->sample.counts, (model_input){.table = r->table, .column = "(rows so far)"});
    PRINT(s, "%s(X) :- %s, L = max{T : %s}, A = C - L, @add_eval(A,0). [aggregation=min]\n", recency, start, earlier);
    const char *label = times_are_dates(s->db) ? "(days since the latest)" : "(time since the latest)";
    read_ranks(s, h->head, recency, "X", at->sample.recencies, (model_input){.table = r->table, .column = label});
}

/* ---- Pooling ---- */

static void pool(const historian *h, const step *at, const char *window, const char *aggregation, double factor) {
    PRINT(h->starter, "{%d,%d} %s :- %s%s_state(R), %s%s. [aggregation=%s]\n", WIDTH, WIDTH, h->head,
          factor == 1 ? "" : text_of("<%.2g> ", factor), at->name, seen_as(at, "R", *window ? "T" : "_"), window,
          aggregation);
}

/* Two windows hold about a sixth and a half of the rows. A sum is scaled to the size of one row.
 * Each pool takes memory for each cut-off, so a large table has fewer. */
static void pool_history(const historian *h, const step *at) {
    const double shares[WINDOW_COUNT] = {0.15, 0.45};
    GArray *sightings = at->sample.sightings;
    g_array_sort(sightings, youngest_first);
    double shorter = -1;
    for (int i = is_large(h->starter); i < WINDOW_COUNT && sightings->len > 0 && at->route->downs == 1; i++) {
        const sighting edge = g_array_index(sightings, sighting, (guint)(shares[i] * sightings->len));
        const sighting oldest = g_array_index(sightings, sighting, sightings->len - 1);
        const double span = isfinite(edge.time) ? round_span(h->starter->db, edge.cutoff - edge.time) : shorter;
        if (span <= shorter || span >= oldest.cutoff - oldest.time)
            continue;
        const char *window = text_of(", *%s(X,C), T >= C - %g", h->cutoff, span);
        pool(h, at, window, "sum", 1 / fmax(1, shares[i] * at->sample.mean_count));
        shorter = span;
    }
    if (!has_content(at->route) && shorter >= 0)
        return;
    pool(h, at, "", "avg", 1);
    pool(h, at, "", "elmax", 1);
    if (is_large(h->starter))
        return;
    pool(h, at, "", "sum", 1 / at->sample.mean_count);
    pool(h, at, "", "elmin", 1);
}

/* A date counts from when it has passed. In a row without a time, its age is read. In a row with one, cells.c has read
 * it unless it is later than the row, as a delivery is; then the delay is read. */
static void read_passed_date(const historian *h, const step *at, const column *c) {
    starter *s = h->starter;
    const table *t = c->table;
    GArray *spans = new_numbers();
    FOR_EACH_VALUE (sighting, seen, at->sample.sightings) {
        const double date = c->numbers[seen.row];
        if (date <= seen.cutoff && (!t->time || date > t->times[seen.row]))
            APPEND(double, spans, t->time ? date - t->times[seen.row] : seen.cutoff - date);
    }
    if (spans->len == 0)
        return;
    const char *span = NAME(s, "%s_%s", c->predicate, t->time ? "delay" : "age");
    PRINT(s, "%s(R,X) :- %s, *%s(X,C), *%s(R,D), D %s C, %s, @add_eval(A,0).\n", span, seen_as(at, "R", "_"), h->cutoff,
          c->predicate, at->route->downs == 0 ? "<=" : "<",
          t->time ? text_of("*%s(R,T), D > T, A = D - T", t->time_predicate) : "A = C - D");
    const char *label =
        t->time ? text_of("%s (days after %s)", c->name, t->time->name) : text_of("%s (days ago)", c->name);
    read_ranks(s, h->head, span, "R,X", spans, (model_input){.table = t, .column = label, .row_arguments = 1});
}

static void read_year(const historian *h, const step *at, const column *c) {
    starter *s = h->starter;
    GArray *ages = new_numbers();
    FOR_EACH_VALUE (sighting, seen, at->sample.sightings)
        if (!isnan(c->numbers[seen.row]))
            APPEND(double, ages, seen.cutoff - c->numbers[seen.row]);
    const char *age = NAME(s, "%s_age", c->predicate);
    PRINT(s, "%s(R,X) :- <-1> %s(R), %s, *%s(X,C), @add_eval(C,0).\n", age, c->predicate, seen_as(at, "R", "_"),
          h->cutoff);
    const model_input input = {.table = c->table, .column = text_of("%s (years ago)", c->name), .row_arguments = 1};
    read_ranks(s, h->head, age, "R,X", ages, input);
}

/* ---- Following the routes ---- */

static const char *cells_of(starter *s, table *t) {
    if (t->cells)
        return t->cells;
    t->cells = NAME(s, "%s_cells", t->predicate);
    PRINT(s, "\n%% The cells of a row of %s.\n", t->predicate);
    read_cells(s, text_of("%s(X)", t->cells), t);
    return t->cells;
}

/* Adds the step's rows to the state of the row before. A row with a time reads a parent that is no later. */
static void nest(historian *h, const step *at, const step *before) {
    starter *s = h->starter;
    const route *r = at->route;
    const char *head = before->route->before ? text_of("%s_state(X)", before->name) : h->head, *link;
    if (r->is_down) {
        const bool is_limited = is_crowded(s, r->link, is_shared(r));
        link = children_literal(s, r->link, is_limited, "R");
        PRINT(s, "{%d,%d} %s :- %s_state(R), %s.\n", WIDTH, WIDTH, head, at->name, link);
        PRINT(s, "{%d,%d} %s :- <%.2g> %s_state(R), %s. [aggregation=sum]\n", WIDTH, WIDTH, head,
              1 / (is_limited ? fmin(fan_out_of(r->link), row_limit(s)) : fan_out_of(r->link)), at->name, link);
    } else {
        const table *t = r->before->table;
        link = text_of("*%s(X,R)", r->link->predicate);
        if (r->times && t->time)
            link = text_of("%s, *%s(X,Own), %s, T <= Own", link, t->time_predicate, time_of_row(h, r->table, NULL));
        PRINT(s, "{%d,%d} %s :- %s_state(R), %s.\n", WIDTH, WIDTH, head, at->name, link);
    }
    if (!at->seen)
        return;
    const char *pairs = NAME(s, "%s_pairs", at->name), *row, *start = up_to(&row, before);
    PRINT(s, "%s(X,R) :- %s.\n%s(X,R) :- %s*%s(%s,R).\n", pairs, link, at->seen, start, pairs, row);
}

static bool is_read_as_age(const starter *s, const route *r, const column *c) {
    if (c->role != DATETIME)
        return r->downs == 0 && is_year(s, c);
    return times_are_dates(s->db) && !r->has_targets && (r->table->time ? r->before != NULL : r->downs == 0);
}

static bool has_ages(const starter *s, const route *r) {
    FOR_EACH (const column, c, r->table->columns)
        if (is_read_as_age(s, r, c))
            return true;
    return false;
}

static void read_dates_on(const historian *h, const step *at) {
    FOR_EACH (const column, c, at->route->table->columns)
        if (is_read_as_age(h->starter, at->route, c))
            (c->role == DATETIME ? read_passed_date : read_year)(h, at, c);
}

/* A step's predicates are named after it, so the name must leave room for its state. */
static const char *name_step(const historian *h, const route *r) {
    const char *word = r->has_targets ? text_of("known_%s", r->table->predicate) : r->table->predicate;
    const char *name = word;
    for (uint32_t copy = 2; g_hash_table_contains(h->starter->db->predicates, text_of("%s_state", name)); copy++)
        name = text_of("%s%u", word, copy);
    NAME(h->starter, "%s_state", name);
    return name;
}

static void follow(historian *h, const route *r, const step *before) {
    starter *s = h->starter;
    step at = {r, sample_step(h, r, before->sample.sightings), name_step(h, r), NULL};
    const char *cells = cells_of(s, r->table);
    PRINT(s, "\n%% %s\n%s_state/1 [transformation=relu]\n", route_name(r), at.name);
    PRINT(s, "%s_state(X) :- %s(X).\n", at.name, cells);
    for (guint i = 0; r->has_targets && i < s->db->targets->len; i++)
        read_past_target(s, text_of("%s_state(X)", at.name), s->db->targets->pdata[i]);
    if (is_pooled(r) || leads_to_pooled(r))
        at.seen = NAME(s, "seen_%s", at.name);
    if (is_history(r)) {
        see_history(h, &at, before);
        pool_history(h, &at);
    } else if (is_pooled(r)) {
        see_parent(h, &at, before);
        PRINT(s, "{%d,%d} %s :- %s_state(R), %s.\n", WIDTH, WIDTH, h->head, at.name, seen_as(&at, "R", NULL));
    } else {
        nest(h, &at, before);
    }
    if (is_pooled(r))
        read_dates_on(h, &at);
    FOR_EACH (const route, next, r->next)
        follow(h, next, &at);
}

const char *describe_history(starter *s) {
    const route *root = s->db->routes->pdata[0];
    const char *state = NAME(s, "state");
    historian h = {s, NAME(s, "cutoff"), text_of("%s(X)", state), keep(g_hash_table_new(NULL, NULL))};
    if (root->next->len > 0 || has_ages(s, root)) {
        PRINT(s, "\n%% The cut-off of a row. No rule reads anything later%s.\n",
              times_are_dates(s->db) ? ". Dates count in days" : "");
        const char *time = time_of_row(&h, root->table, NULL);
        PRINT(s, "%s(R,T) :- %s.\n", h.cutoff, time);
    }
    const char *cells = cells_of(s, root->table);
    PRINT(s, "\n%% The state of a row at its cut-off. Each path below adds to it.\n");
    PRINT(s, "%s/1 [transformation=relu]\n%s :- %s(X).\n", state, h.head, cells);
    step start = {.route = root, .sample = sample_targets(s)};
    if (has_ages(s, root)) {
        start.seen = NAME(s, "itself");
        PRINT(s, "%s(X,X) :- *%s(X).\n", start.seen, root->table->predicate);
    }
    read_dates_on(&h, &start);
    FOR_EACH (const route, next, root->next)
        follow(&h, next, &start);
    return state;
}

/* Weighted theories: a logistic or linear model over rules, grown on a sample one rule at a time.
 *
 * Each new rule is the one that does most for the residuals of the others, and all weights are then fitted again. An
 * early rule is often only a compromise between two true ones. So rules are also dropped once they no longer pay for
 * themselves, and each is exchanged if a better one is found in its absence.
 *
 * Where a body holds in several ways, as for each paper that two people share, the number may say more than the truth.
 * So each rule, and each of the shortest components, is also tried as a rule that counts. */
#include "search/grow.h"

#define LEAST_IMPROVEMENT 0.05 /* nats */
#define LEAST_VARIANCE 1e-6    /* of residuals, as a share of that of the targets */
#define UNDERRATED 0.6f        /* a rule's true gain may be more than its estimate, as the other weights move too */
#define MOST_LOSS 8.0
#define COUNTING_COST 1.0f
enum { RULES_FITTED = 3, FEW_RULES = 4, MOST_EXCHANGES = 2 };
enum { SHORT_COUNTERS = 64, COUNTERS_FITTED = 2, COUNTING_STEPS = 1 << 14 };

static const search *search_of(const booster *b) {
    return b->grower->language->s;
}

static bool is_linear(const booster *b) {
    return search_of(b)->task == LRNN_REGRESSION;
}

/* Of all rules but one, which may be LRNN_NONE. */
static fit *fit_all(const booster *b, uint32_t left_out) {
    fit *f = fit_new(b->table, b->held_out);
    FOR_EACH_VALUE (uint32_t, index, b->columns)
        if (index_at != left_out)
            add_term(f, index);
    solve_fit(f);
    return f;
}

static double variance_of(const fit *f, double *count) {
    double squares = 0;
    *count = 0;
    FOR_EACH_VALUE (table_row, query, f->table->rows) {
        *count += is_trained(&query, f->held_out);
        squares += is_trained(&query, f->held_out) ? pow(query.target - logit_of_row(f, query_at), 2) : 0;
    }
    return squares / MAX(*count, 1) + LEAST_VARIANCE;
}

/* Frees the fit. For numbers, the variance of the noise is fitted too. */
static double loss_of(const booster *b, fit *f) {
    double count, loss = f->loss;
    if (is_linear(b)) {
        loss = log(variance_of(f, &count));
        loss *= count / 2;
    }
    fit_free(f);
    return loss;
}

booster booster_new(grower *g, uint32_t held_out) {
    const sample *queries = g->queries;
    booster b = {g, table_of_sample(g->language->s, queries->target, queries->rows), held_out, new_bodies(),
                 .columns = NEW_ARRAY(uint32_t)};
    b.counters = new_bodies();
    b.counter_columns = NEW_ARRAY(uint32_t);
    b.counted = g_hash_table_new(NULL, NULL);
    b.loss = b.null_loss = loss_of(&b, fit_all(&b, LRNN_NONE));
    return b;
}

void booster_free(booster *b) {
    table_free(b->table);
    g_ptr_array_unref(b->rules);
    g_array_unref(b->columns);
    g_ptr_array_unref(b->counters);
    g_array_unref(b->counter_columns);
    g_hash_table_unref(b->counted);
}

/* Whether a rule other than that at `left_out` has the same literals, and does not count. */
static bool has_twin(const booster *b, const body *counter, uint32_t left_out) {
    FOR_EACH (const body, grown, b->rules)
        if (grown_at != left_out && !grown->counts && grown->shape == counter->shape)
            return true;
    return false;
}

/* Literals that another rule has cost nothing more. */
static float cost_of_rule(const booster *b, const body *grown, uint32_t left_out) {
    return RULE_COST + (grown->counts && has_twin(b, grown, left_out) ? COUNTING_COST : grown->cost);
}

static double cost_of_all(const booster *b, uint32_t left_out) {
    double cost = 0;
    FOR_EACH (const body, grown, b->rules)
        cost += grown_at == left_out ? 0 : cost_of_rule(b, grown, left_out);
    return cost;
}

double description_length(const booster *b) {
    return b->loss + cost_of_all(b, LRNN_NONE);
}

static double chance_of(double logit) {
    return 1 / (1 + exp(-logit));
}

void append_losses(GArray *outcomes, const booster *b) {
    fit *f = fit_all(b, LRNN_NONE);
    FOR_EACH_VALUE (table_row, query, b->table->rows) {
        const double logit = logit_of_row(f, query_at);
        const double loss =
            is_linear(b) ? pow(query.target - logit, 2) : -log(chance_of(query.target > 0 ? logit : -logit));
        if (query.fold == b->held_out)
            APPEND(outcome, outcomes, {query.weight * (float)fmin(loss, MOST_LOSS), (logit > 0) == (query.target > 0)});
    }
    fit_free(f);
}

/* ---- Proposals ---- */

static objective objective_of_residuals(const booster *b, const fit *f, float price) {
    objective o = objective_new(b->grower->queries);
    o.price = price;
    o.is_linear = is_linear(b);
    o.only_raises = b->table->target->is_closed;
    const double spread = o.is_linear ? sqrt(variance_of(f, &(double){0})) : 1;
    FOR_EACH_VALUE (table_row, query, b->table->rows) {
        if (!is_trained(&query, b->held_out))
            continue;
        const float residual = (float)((query.target - logit_of_row(f, query_at)) / spread);
        const float p = (float)chance_of(logit_of_row(f, query_at));
        weigh_row(&o, query_at,
                  query.weight * (o.is_linear ? (moments){MAX(residual, 0), 1, MAX(-residual, 0), residual * residual}
                                  : query.target > 0 ? (moments){1 - p, p * (1 - p), 0, 0}
                                                     : (moments){0, 0, p, p * (1 - p)}));
    }
    return o;
}

static uint32_t add_rule_column(booster *b, const body *grown) {
    g_autoptr(GArray) rows = NEW_ARRAY(uint32_t);
    FOR_EACH_BIT (row, grown->rows, b->grower->queries->words)
        append_word(rows, (uint32_t)row);
    return add_sample_column(b->table, rows, NULL);
}

static void count_match(void *count, const uint32_t *values) {
    (void)values;
    ++*(float *)count;
}

/* The literals of a rule that counts are visible, so they cannot be thresholds or vectors. */
static bool can_count(const booster *b, const body *grown) {
    bool can = !grown->counts && grown->variable_count > b->grower->queries->arity;
    for (const body_literal *l = grown->literals; l < grown->literals + grown->length; l++)
        can &= !l->mode->threshold.sign && !(l->mode->read && l->mode->read->has_vectors);
    return can;
}

/* Keeps a copy of the body that counts, if any count is above 1, and none takes too many steps. */
static void offer_counter(booster *b, const body *grown) {
    const sample *queries = b->grower->queries;
    if (!can_count(b, grown) || !add_digest(b->counted, grown->shape))
        return;
    g_autoptr(GArray) rows = NEW_ARRAY(uint32_t), counts = NEW_ARRAY(float);
    FOR_EACH_BIT (row, grown->rows, queries->words)
        append_word(rows, (uint32_t)row);
    g_autofree form *f = form_of_body(queries, grown, NULL);
    float count = 0, most = 0;
    matcher *m = matcher_of_form(search_of(b), queries, f, count_match, &count);
    for (guint i = 0; i < rows->len && most < INFINITY; i++) {
        count = 0;
        const uint64_t steps = COUNTING_STEPS + (uint64_t)i * COUNTING_STEPS / 64 - steps_taken(m);
        most = run_match(m, head_of(queries, word_at(rows, i)), steps) == CUT_SHORT ? INFINITY : MAX(most, count);
        g_array_append_val(counts, count);
    }
    matcher_free(m);
    if (most <= 1 || most == INFINITY)
        return;
    body *counter = copy_body(queries, grown);
    counter->counts = true;
    counter->cost += COUNTING_COST;
    g_ptr_array_add(b->counters, counter);
    append_word(b->counter_columns, add_sample_column(b->table, rows, counts));
}

/* By the score test: the square of the column's gradient over twice its variance. */
static float promise_of_counter(const booster *b, const objective *o, guint index, uint32_t left_out) {
    const table_column *c = column_at(b->table, word_at(b->counter_columns, index));
    double gradient = 0, count = 0, sum = 0, squares = 0;
    for (uint32_t i = 0; i < c->count; i++) {
        const moments m = o->of_row[c->rows[i]];
        const double curvature = o->is_linear ? m[1] : m[1] + m[3];
        gradient += (m[0] - m[2]) * c->values[i];
        count += curvature;
        sum += curvature * c->values[i];
        squares += curvature * c->values[i] * c->values[i];
    }
    const body *counter = b->counters->pdata[index];
    if (!has_twin(b, counter, left_out))
        count = o->is_linear ? o->total[1] : o->total[1] + o->total[3];
    const double variance = squares - sum * sum / count;
    const bool is_allowed = variance > 1e-3 * squares && (gradient > 0 || !o->only_raises);
    const float cost = cost_of_rule(b, counter, left_out);
    return is_allowed ? (float)(gradient * gradient / (2 * variance)) - o->price * cost : -INFINITY;
}

static void propose_counters(GPtrArray *found, GArray *columns, booster *b, const objective *o, uint32_t left_out) {
    for (guint i = 0; i < MIN(b->grower->pool->len, SHORT_COUNTERS) && b->rules->len < FEW_RULES; i++)
        offer_counter(b, b->grower->pool->pdata[i]);
    FOR_EACH (body, counter, b->counters)
        counter->promise = promise_of_counter(b, o, counter_at, left_out);
    for (int turn = 0; turn < COUNTERS_FITTED && b->counters->len > 0; turn++) {
        guint best = 0;
        FOR_EACH (const body, counter, b->counters)
            best = counter->promise > ((const body *)b->counters->pdata[best])->promise ? counter_at : best;
        body *counter = b->counters->pdata[best];
        if (counter->promise == -INFINITY)
            return;
        counter->promise = -INFINITY;
        g_ptr_array_add(found, copy_body(b->grower->queries, counter));
        append_word(columns, word_at(b->counter_columns, best));
    }
}

static void remove_rule(booster *b, guint index) {
    g_ptr_array_remove_index(b->rules, index);
    g_array_remove_index(b->columns, index);
}

/* The most promising rules to join all but one of the present ones, with their columns. */
static GPtrArray *propose(GArray *columns, booster *b, uint32_t left_out, float price, bool grows) {
    fit *f = fit_all(b, left_out);
    objective o = objective_of_residuals(b, f, price);
    const double rise = loss_of(b, f) - b->loss;
    const float wanted = (float)(rise - price * (cost_of_all(b, LRNN_NONE) - cost_of_all(b, left_out)));
    o.floor = UNDERRATED * wanted - price * 2 * RULE_COST;
    GPtrArray *found = find_conjunctions(b->grower, &o, RULES_FITTED);
    if (grows) {
        o.floor = found->len ? MAX(o.floor, ((const body *)found->pdata[found->len - 1])->promise - 1) : o.floor;
        grow_components(b->grower, &o);
        g_ptr_array_unref(found);
        found = find_conjunctions(b->grower, &o, RULES_FITTED);
    }
    FOR_EACH (const body, grown, found)
        append_word(columns, add_rule_column(b, grown));
    propose_counters(found, columns, b, &o, left_out);
    objective_free(&o);
    return found;
}

/* ---- Steps ---- */

/* Adds the best new rule, in place of the one at `replaced` unless that is LRNN_NONE. False if none improves things. */
static bool take_best_rule(booster *b, uint32_t replaced, float price, bool grows) {
    g_autoptr(GArray) columns = NEW_ARRAY(uint32_t);
    g_autoptr(GPtrArray) found = propose(columns, b, replaced, price, grows);
    double least = b->loss + price * cost_of_all(b, LRNN_NONE) - LEAST_IMPROVEMENT;
    uint32_t best = LRNN_NONE;
    FOR_EACH (body, grown, found) {
        g_ptr_array_add(b->rules, grown);
        append_word(b->columns, word_at(columns, grown_at));
        const double loss = loss_of(b, fit_all(b, replaced)), length = loss + price * cost_of_all(b, replaced);
        g_ptr_array_steal_index(b->rules, b->rules->len - 1);
        g_array_set_size(b->columns, b->rules->len);
        if (length < least) {
            least = length;
            best = grown_at;
            b->loss = loss;
        }
    }
    if (best == LRNN_NONE)
        return false;
    if (replaced != LRNN_NONE)
        remove_rule(b, replaced);
    offer_counter(b, found->pdata[best]);
    g_ptr_array_add(b->rules, g_ptr_array_steal_index(found, best));
    append_word(b->columns, word_at(columns, best));
    return true;
}

/* Drops the rule that pays least for itself, if it does not. */
static bool drop_weakest_rule(booster *b, float price) {
    fit *f = fit_all(b, LRNN_NONE);
    const double unit = is_linear(b) ? variance_of(f, &(double){0}) : 1;
    uint32_t weakest = LRNN_NONE;
    double least = 0, loss = b->loss;
    for (guint i = 0; i < b->rules->len; i++) {
        const double saved = price * (cost_of_all(b, LRNN_NONE) - cost_of_all(b, i));
        if (term_at(f, i)->saliency / unit > saved)
            continue;
        const double without = loss_of(b, fit_all(b, i)), worth = without - b->loss - saved;
        if (worth < least) {
            least = worth;
            weakest = i;
            loss = without;
        }
    }
    fit_free(f);
    if (weakest != LRNN_NONE)
        remove_rule(b, weakest);
    b->loss = loss;
    return weakest != LRNN_NONE;
}

/* New components are grown for each of the first rules, and later only when the pool has nothing more to give. */
static void add_rules(booster *b, float price) {
    const search *s = search_of(b);
    while (b->rules->len < s->options.rules && !is_late(s)) {
        if (!(b->rules->len >= FEW_RULES && take_best_rule(b, LRNN_NONE, price, false)) &&
            !take_best_rule(b, LRNN_NONE, price, true))
            return;
        while (drop_weakest_rule(b, price))
            ;
    }
}

/* An exchanged rule goes to the end of the list. */
static bool exchange_rules(booster *b, float price) {
    bool has_changed = false;
    for (guint turn = 0, count = b->rules->len, at = 0; turn < count && !is_late(search_of(b)); turn++) {
        const bool is_exchanged = take_best_rule(b, at, price, count <= FEW_RULES);
        has_changed |= is_exchanged;
        at += !is_exchanged;
    }
    while (has_changed && drop_weakest_rule(b, price))
        ;
    return has_changed;
}

void boost(booster *b, float price) {
    add_rules(b, price);
    for (int turn = 0; turn < (b->rules->len <= 2 * FEW_RULES ? MOST_EXCHANGES : 1) && exchange_rules(b, price); turn++)
        add_rules(b, price);
}

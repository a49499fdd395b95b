/* Two estimates of how much each rule of a variant matters: its salience, by which rules are ordered for removal, and
 * its support, which orders those without weights and is shown in the pruned template. */
#include "prune/prune.h"

#include <string.h>

/* ---- Salience ---- */

typedef struct {
    lrnn_heap *heap;
    lrnn_arena arena;
    lrnn_parameters *terms; /* laid out as the weights: for each, the sum over queries of (weight * gradient)^2 */
    const void *weights;
    lrnn_reals gradient;
    lrnn_evaluator *evaluator;
    lrnn_scheduler *scheduler;
    LRNN_ARRAY(double) signs;
    lrnn_random random;
} salience_sums;

/* Leaves the gradient zero. */
static void add_terms(salience_sums *p, const lrnn_touch *touch) {
    const uint32_t size = p->terms->model->real_size;
    for (size_t at = (size_t)touch->block * LRNN_BLOCK; at < ((size_t)touch->block + touch->count) * LRNN_BLOCK; at++) {
        const double change = lrnn_get_real(p->weights, at, size) * lrnn_get_real(p->gradient.items, at, size);
        lrnn_set_real(p->terms->values, at, size, lrnn_get_real(p->terms->values, at, size) + change * change);
        lrnn_set_real(p->gradient.items, at, size, 0);
    }
}

/* With random signs, one backward pass serves all the elements of a value. */
static bool probe_query(salience_sums *p, const lrnn_dataset *dataset, const lrnn_query *query) {
    if (!query->is_derivable || query->output == LRNN_NONE)
        return true;
    const lrnn_schedule *cone = lrnn_cone(p->scheduler, dataset->examples[query->example].network, &query->output, 1);
    if (!cone || !LRNN_RESERVE(p->heap, p->signs, query->size) || !lrnn_forward(p->evaluator, cone))
        return false;
    for (uint32_t i = 0; i < query->size; i++)
        p->signs.items[i] = lrnn_random_below(&p->random, 2) ? 1 : -1;
    lrnn_seed(p->evaluator, lrnn_outputs(cone), p->signs.items);
    lrnn_backward(p->evaluator, p->gradient.items);
    for (uint32_t i = 0; i < cone->touch_count; i++)
        add_terms(p, &lrnn_touches(cone)[i]);
    return true;
}

/* The model's weights, then its embeddings. */
static uint32_t weight_number(const lrnn_model *model, const lrnn_listing_piece *piece) {
    return piece->parts ? model->weight_count + piece->weight : piece->weight;
}

static bool sum_by_rule(double *saliences, salience_sums *p, const bool *keeps) {
    const lrnn_model *model = p->terms->model;
    const size_t count = (size_t)model->weight_count + model->embedding_count;
    double *sums = lrnn_prune_array(p->heap, &p->arena, count, sizeof *sums);
    uint32_t *uses = lrnn_prune_array(p->heap, &p->arena, count, sizeof *uses);
    if (!sums || !uses)
        return false;
    for (uint32_t i = 0; i < p->terms->tensors.count; i++) {
        const lrnn_weight *weight = p->terms->tensors.items[i].weight;
        double *sum = &sums[i < model->weight_count ? i : model->weight_count + (weight - model->embeddings)];
        for (uint32_t k = 0; k < lrnn_size(weight->shape); k++)
            *sum += weight->learnable ? lrnn_tensor_get(p->terms, i, k) : NAN;
    }
    for (uint32_t rule = 0; rule < model->written_rule_count; rule++)
        saliences[rule] = NAN;
    for (int pass = 0; pass < 2; pass++) {
        for (uint32_t i = 0; i < model->listing_count; i++) {
            const uint32_t rule = model->listing[i].rule, weight = weight_number(model, &model->listing[i]);
            if (rule == LRNN_NONE || !keeps[rule] || model->listing[i].weight == LRNN_NONE)
                continue;
            if (pass == 0)
                uses[weight]++;
            else if (uses[weight] == 1)
                saliences[rule] = fmax(saliences[rule], sums[weight]);
        }
    }
    return true;
}

bool lrnn_find_saliences(double *saliences, const lrnn_variant *variant, const lrnn_words *queries) {
    const lrnn_learner *learner = &variant->pruning->learner;
    const lrnn_model *model = &variant->mask.model;
    const lrnn_dataset *dataset = variant->dataset;
    salience_sums p = {.heap = learner->heap,
                       .terms = lrnn_parameters_copy(variant->parameters),
                       .weights = variant->parameters->values,
                       .evaluator = lrnn_evaluator_new(learner->heap, model),
                       .scheduler = lrnn_scheduler_new(learner->heap, model),
                       .random = lrnn_random_stream(learner->settings.seed, "the saliences")};
    bool ok = p.terms && p.evaluator && p.scheduler &&
              lrnn_reserve_reals(p.heap, &p.gradient, p.terms->count, model->real_size);
    if (ok) {
        memset(p.terms->values, 0, (size_t)p.terms->count * model->real_size);
        lrnn_use_weights(p.evaluator, p.weights);
    }
    for (uint32_t i = 0; ok && i < queries->count; i++)
        ok = probe_query(&p, dataset, &dataset->queries[queries->items[i]]);
    ok = ok && sum_by_rule(saliences, &p, variant->mask.keeps);
    lrnn_arena_free(p.heap, &p.arena);
    LRNN_FREE(p.heap, p.signs);
    lrnn_release_reals(p.heap, &p.gradient);
    lrnn_scheduler_free(p.scheduler);
    lrnn_evaluator_free(p.evaluator);
    lrnn_parameters_free(p.terms);
    return ok || lrnn_fail(&p.heap->error, LRNN_NO_MEMORY, "out of memory");
}

/* ---- Support. Sets of 64 queries, a bit each, pass down the groundings of an example ---- */

/* A set of queries for each item, which grows until nothing changes. `news` are those that the item has yet to pass on,
 * and the items that have some are in `queue` from `next` on. */
typedef struct {
    LRNN_ARRAY(uint64_t) sets, news;
    lrnn_words queue;
    uint32_t next;
} worklist;

typedef struct {
    lrnn_heap *heap;
    const lrnn_model *model;
    const lrnn_grounder *grounder;
    uint32_t *supports;
    worklist atoms, rules, hidden; /* the last is by predicate */
    LRNN_ARRAY(bool) has_fired;    /* for each rule, in this example */
} support_count;

static bool make_room(worklist *s, lrnn_heap *heap, size_t count) {
    if (!LRNN_RESERVE(heap, s->sets, count + 1) || !LRNN_RESERVE(heap, s->news, count + 1))
        return false;
    memset(s->sets.items, 0, count * sizeof(uint64_t));
    memset(s->news.items, 0, count * sizeof(uint64_t));
    return true;
}

static void reach(worklist *s, lrnn_heap *heap, uint32_t item, uint64_t queries) {
    queries &= ~s->sets.items[item];
    if (!queries || (!s->news.items[item] && !LRNN_PUSH(heap, s->queue, item)))
        return;
    s->sets.items[item] |= queries;
    s->news.items[item] |= queries;
}

static bool take_news(uint32_t *item, uint64_t *queries, worklist *s) {
    if (s->next == s->queue.count)
        return false;
    *item = s->queue.items[s->next++];
    *queries = s->news.items[*item];
    s->news.items[*item] = 0;
    return true;
}

static void clear(worklist *s) {
    for (; s->queue.count > 0; s->queue.count--)
        s->sets.items[s->queue.items[s->queue.count - 1]] = 0;
    s->next = 0;
}

static void release(worklist *s, lrnn_heap *heap) {
    LRNN_FREE(heap, s->sets);
    LRNN_FREE(heap, s->news);
    LRNN_FREE(heap, s->queue);
}

static void follow_groundings(support_count *t, uint32_t atom, uint64_t queries) {
    for (uint32_t at = lrnn_view_atom(t->grounder, atom).first_grounding; at != LRNN_NONE;) {
        const lrnn_grounding_view grounding = lrnn_view_grounding(t->grounder, at);
        at = grounding.next;
        if (grounding.is_dropped)
            continue;
        if (grounding.rule < t->model->written_rule_count)
            reach(&t->rules, t->heap, grounding.rule, queries);
        for (uint32_t i = 0; i < t->model->rules[grounding.rule].visible_count; i++)
            reach(&t->atoms, t->heap, grounding.body[i], queries);
    }
}

static void follow_literals(support_count *t, uint32_t rule, uint64_t queries, bool only_hidden) {
    const lrnn_rule *written = &t->model->rules[rule];
    for (const lrnn_goal *goal = written->body; goal < written->body + written->body_count; goal++)
        if (goal->kind == LRNN_GOAL_ATOM && !(only_hidden && goal->flags & LRNN_GOAL_VISIBLE))
            reach(&t->hidden, t->heap, goal->predicate, queries);
}

static void count_queries(support_count *t, const lrnn_answer *answers, uint32_t count) {
    uint32_t item;
    uint64_t queries;
    for (uint32_t i = 0; i < count; i++)
        if (answers[i].atom != LRNN_NONE)
            reach(&t->atoms, t->heap, answers[i].atom, (uint64_t)1 << i);
    while (take_news(&item, &queries, &t->atoms))
        follow_groundings(t, item, queries);
    for (uint32_t i = 0; i < t->rules.queue.count; i++)
        follow_literals(t, t->rules.queue.items[i], t->rules.sets.items[t->rules.queue.items[i]], true);
    while (take_news(&item, &queries, &t->hidden)) {
        for (uint32_t rule = t->model->predicates[item].first_rule; rule != LRNN_NONE;
             rule = t->model->rules[rule].next_rule) {
            if (t->has_fired.items[rule]) {
                reach(&t->rules, t->heap, rule, queries);
                follow_literals(t, rule, queries, false);
            }
        }
    }
    while (take_news(&item, &queries, &t->rules))
        t->supports[item] += (uint32_t)__builtin_popcountll(queries);
    clear(&t->atoms);
    clear(&t->rules);
    clear(&t->hidden);
}

static bool count_example(void *user, const lrnn_example_visit *visit) {
    support_count *t = user;
    const uint32_t atom_count = lrnn_atom_count(t->grounder = visit->grounder);
    if (!make_room(&t->atoms, t->heap, atom_count))
        return false;
    memset(t->has_fired.items, 0, t->model->rule_count);
    for (uint32_t atom = 0; atom < atom_count; atom++) {
        for (uint32_t at = lrnn_view_atom(t->grounder, atom).first_grounding; at != LRNN_NONE;) {
            const lrnn_grounding_view grounding = lrnn_view_grounding(t->grounder, at);
            t->has_fired.items[grounding.rule] = true;
            at = grounding.next;
        }
    }
    uint32_t count;
    const lrnn_answer *answers = lrnn_answers(t->grounder, &count);
    for (uint32_t first = 0; first < count && t->heap->error.status == LRNN_OK; first += 64)
        count_queries(t, answers + first, count - first < 64 ? count - first : 64);
    return t->heap->error.status == LRNN_OK;
}

bool lrnn_find_supports(uint32_t *supports, const lrnn_variant *variant) {
    const lrnn_model *model = &variant->mask.model;
    const lrnn_load_options options = {.grounder = lrnn_grounding_for(variant->parameters, true), .threads = 1};
    support_count t = {.heap = variant->pruning->learner.heap, .model = model, .supports = supports};
    memset(supports, 0, model->written_rule_count * sizeof *supports);
    if (make_room(&t.rules, t.heap, model->rule_count) && make_room(&t.hidden, t.heap, model->predicate_count) &&
        LRNN_RESERVE(t.heap, t.has_fired, (size_t)model->rule_count + 1))
        lrnn_dataset_free(lrnn_dataset_visit(t.heap, model, variant->dataset->files, &options, count_example, &t));
    release(&t.atoms, t.heap);
    release(&t.rules, t.heap);
    release(&t.hidden, t.heap);
    LRNN_FREE(t.heap, t.has_fired);
    return t.heap->error.status == LRNN_OK;
}

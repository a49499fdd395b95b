/* Passes sets of 64 queries at a time, a bit each, down the groundings of an example. */
#include "prune/prune.h"

#include <string.h>

/* Sets that grow until nothing changes. The items of `queue` from `next` on have news to pass on. */
typedef struct {
    LRNN_ARRAY(uint64_t) sets, news;
    lrnn_words queue;
    uint32_t next;
} spread;

typedef struct {
    lrnn_heap *heap;
    const lrnn_rulebook *book;
    const lrnn_grounder *grounder;
    uint32_t *supports;
    spread atoms, rules, hidden; /* the last is by predicate */
    LRNN_ARRAY(bool) has_fired;  /* for each rule, in this example */
} tally;

static bool make_room(spread *s, lrnn_heap *heap, size_t count) {
    if (!LRNN_RESERVE(heap, s->sets, count + 1) || !LRNN_RESERVE(heap, s->news, count + 1))
        return false;
    memset(s->sets.items, 0, count * sizeof(uint64_t));
    memset(s->news.items, 0, count * sizeof(uint64_t));
    return true;
}

static void reach(spread *s, lrnn_heap *heap, uint32_t item, uint64_t queries) {
    queries &= ~s->sets.items[item];
    if (!queries || (!s->news.items[item] && !LRNN_PUSH(heap, s->queue, item)))
        return;
    s->sets.items[item] |= queries;
    s->news.items[item] |= queries;
}

static bool take_news(uint32_t *item, uint64_t *queries, spread *s) {
    if (s->next == s->queue.count)
        return false;
    *item = s->queue.items[s->next++];
    *queries = s->news.items[*item];
    s->news.items[*item] = 0;
    return true;
}

static void clear(spread *s) {
    for (; s->queue.count > 0; s->queue.count--)
        s->sets.items[s->queue.items[s->queue.count - 1]] = 0;
    s->next = 0;
}

static void release(spread *s, lrnn_heap *heap) {
    LRNN_FREE(heap, s->sets);
    LRNN_FREE(heap, s->news);
    LRNN_FREE(heap, s->queue);
}

static void follow_groundings(tally *t, uint32_t atom, uint64_t queries) {
    for (uint32_t at = lrnn_view_atom(t->grounder, atom).first_grounding; at != LRNN_NONE;) {
        const lrnn_grounding_view grounding = lrnn_view_grounding(t->grounder, at);
        at = grounding.next;
        if (grounding.is_dropped)
            continue;
        if (grounding.rule < t->book->model->written_rule_count)
            reach(&t->rules, t->heap, grounding.rule, queries);
        for (uint32_t i = 0; i < t->book->model->rules[grounding.rule].visible_count; i++)
            reach(&t->atoms, t->heap, grounding.body[i], queries);
    }
}

static void follow_literals(tally *t, uint32_t rule, uint64_t queries, bool only_hidden) {
    for (const lrnn_goal *end, *goal = lrnn_body_of(&end, t->book, rule); goal < end; goal++)
        if (goal->kind == LRNN_GOAL_ATOM && !(only_hidden && goal->flags & LRNN_GOAL_VISIBLE))
            reach(&t->hidden, t->heap, goal->predicate, queries);
}

static void count_queries(tally *t, const lrnn_answer *answers, uint32_t count) {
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
        for (uint32_t rule = t->book->model->predicates[item].first_rule; rule != LRNN_NONE;
             rule = t->book->model->rules[rule].next_rule) {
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
    tally *t = user;
    const uint32_t atom_count = lrnn_atom_count(t->grounder = visit->grounder);
    if (!make_room(&t->atoms, t->heap, atom_count))
        return false;
    memset(t->has_fired.items, 0, t->book->model->rule_count);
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

bool lrnn_find_supports(uint32_t *supports, lrnn_variant *variant) {
    const lrnn_workshop *shop = variant->shop;
    const lrnn_model *model = &variant->mask.model;
    const lrnn_load_options options = {.grounder = lrnn_grounding_for(variant->parameters, true), .threads = 1};
    tally t = {.heap = shop->heap, .book = &shop->book, .supports = supports};
    memset(supports, 0, shop->book.model->written_rule_count * sizeof *supports);
    if (make_room(&t.rules, t.heap, model->rule_count) && make_room(&t.hidden, t.heap, model->predicate_count) &&
        LRNN_RESERVE(t.heap, t.has_fired, (size_t)model->rule_count + 1))
        lrnn_dataset_free(lrnn_dataset_visit(t.heap, model, shop->data->files.items, &options, count_example, &t));
    release(&t.atoms, t.heap);
    release(&t.rules, t.heap);
    release(&t.hidden, t.heap);
    LRNN_FREE(t.heap, t.has_fired);
    return t.heap->error.status == LRNN_OK;
}

/* Chooses the part of a proof that is shown. The strongest grounding of each atom is followed down, breadth first, so
 * that one proof is whole. Then, while steps are left, the strongest runner-up anywhere joins, and is followed down in
 * the same way. An atom's groundings are shown once, however many literals read it. */
#include "explain/explainer.h"

#include <math.h>

enum { DEFAULT_DEPTH = 10, DEFAULT_BREADTH = 3, DEFAULT_STEPS = 12 };

/* ---- The heap of runners-up ---- */

static bool runs_ahead(const lrnn_explainer *x, uint32_t a, uint32_t b) {
    const double left = fabs(x->candidates.items[x->drafts.items[a].next].effect);
    const double right = fabs(x->candidates.items[x->drafts.items[b].next].effect);
    return left != right ? left > right : a < b;
}

static void add_runner_up(lrnn_explainer *x, uint32_t draft) {
    if (!LRNN_PUSH(x->heap, x->runners_up, draft))
        return;
    uint32_t *heap = x->runners_up.items, at = x->runners_up.count - 1;
    for (; at > 0 && runs_ahead(x, draft, heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = draft;
}

static uint32_t take_runner_up(lrnn_explainer *x) {
    uint32_t *heap = x->runners_up.items;
    const uint32_t count = --x->runners_up.count, first = heap[0], moving = heap[count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && runs_ahead(x, heap[child + 1], heap[child]);
        if (!runs_ahead(x, heap[child], moving))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moving;
    return first;
}

/* ---- Atoms ---- */

static double sum_of_neuron(lrnn_explainer *x, uint32_t grounding) {
    const uint32_t size = lrnn_read_probe(x, lrnn_probe_rule_neuron(x->tracer, grounding));
    double sum = 0;
    for (uint32_t e = 0; e < size; e++)
        sum += x->numbers.items[e];
    return isnan(sum) ? 0 : sum;
}

/* It calls itself only for a score, which has no score of its own. */
static void list_groundings(lrnn_explainer *x, uint32_t head) {
    for (uint32_t at = lrnn_view_atom(x->grounder, head).first_grounding, next; at != LRNN_NONE; at = next) {
        const lrnn_grounding_view grounding = lrnn_view_grounding(x->grounder, at);
        next = grounding.next;
        if (grounding.is_dropped)
            continue;
        if (lrnn_shared_score(x->grounder, grounding) != LRNN_NONE)
            list_groundings(x, grounding.body[0]);
        else
            (void)LRNN_PUSH(x->heap, x->candidates,
                            (lrnn_candidate){head, at, x->effects.items[at], sum_of_neuron(x, at)});
    }
}

/* One proof is enough for a hidden atom, as only its truth counts. */
static void list_candidates(lrnn_explainer *x, uint32_t id) {
    lrnn_step_draft *draft = &x->drafts.items[id];
    draft->next = x->candidates.count;
    if (draft->step.is_hidden)
        (void)LRNN_PUSH(x->heap, x->candidates, lrnn_oldest_grounding(x, draft->subject));
    else
        list_groundings(x, draft->subject);
    lrnn_rank_candidates(x, draft->next);
    draft->step.omitted = x->candidates.count - draft->next;
    const uint32_t breadth = lrnn_limit_or(x->limits.breadth, DEFAULT_BREADTH);
    draft->end = draft->next + (draft->step.omitted < breadth ? draft->step.omitted : breadth);
    /* The losers of a maximum are shown only on request. */
    const lrnn_candidate *all = x->candidates.items;
    while (!x->limits.breadth && draft->end > draft->next && all[draft->end - 1].effect == 0 &&
           all[draft->next].effect != 0)
        draft->end--;
}

/* `use` is the probe that gives its value and effect; LRNN_NONE if it is hidden. */
static void draft_atom(lrnn_explainer *x, uint32_t parent, uint32_t atom, lrnn_probe use, double effect) {
    const lrnn_atom_view view = lrnn_view_atom(x->grounder, atom);
    const bool is_hidden = use == LRNN_NONE, is_special = x->model->predicates[view.predicate].is_internal;
    const lrnn_step step = {.kind = is_special ? LRNN_STEP_TEST : LRNN_STEP_ATOM,
                            .text = lrnn_keep_atom(x, atom),
                            .value = lrnn_keep_elements(x, use, false),
                            .effect = effect,
                            .has_effect = !is_hidden,
                            .is_fact = view.is_stated && !is_special,
                            .is_hidden = is_hidden};
    const uint32_t id = lrnn_draft_step(x, parent, step);
    lrnn_atom_note *note = lrnn_note_of(x, atom);
    if (id == LRNN_NONE || !note || view.first_grounding == LRNN_NONE || (is_hidden && view.is_stated))
        return;
    lrnn_step_draft *draft = &x->drafts.items[id];
    draft->subject = atom;
    draft->step.is_repeat = note->is_proved || (is_hidden && note->is_proved_hidden);
    if (draft->step.is_repeat)
        return;
    list_candidates(x, id);
    if (draft->next < draft->end && draft->step.depth / 2 < lrnn_limit_or(x->limits.depth, DEFAULT_DEPTH)) {
        *(is_hidden ? &note->is_proved_hidden : &note->is_proved) = true;
        (void)LRNN_PUSH(x->heap, x->queue, id);
    }
}

/* ---- Groundings ---- */

static void draft_literals(lrnn_explainer *x, uint32_t id, lrnn_candidate grounding, bool is_hidden) {
    const lrnn_matcher *m = &x->matcher;
    const bool has_one = x->drafts.items[id].step.rule->visible_count == 1;
    for (uint32_t i = 0, visible = 0; i < m->rule->body_count; i++) {
        const lrnn_goal *goal = lrnn_body_goal(m, i);
        const uint32_t atom = m->match.atoms.items[i];
        if (goal->kind == LRNN_GOAL_DOMAIN || goal->kind == LRNN_GOAL_TYPE || atom == LRNN_NONE)
            continue;
        if (goal->flags & LRNN_GOAL_VISIBLE && !is_hidden) {
            const lrnn_probe use = lrnn_probe_literal(x->tracer, grounding.number, visible++);
            draft_atom(x, id, atom, use, has_one ? grounding.effect : lrnn_effect_of(x, use));
        } else if (lrnn_is_positive(goal)) {
            draft_atom(x, id, atom, LRNN_NONE, 0);
        } else {
            lrnn_draft_step(x, id, (lrnn_step){.kind = LRNN_STEP_TEST, .text = lrnn_keep_goal(x, goal)});
        }
    }
}

static void draft_next_grounding(lrnn_explainer *x, uint32_t parent) {
    lrnn_step_draft *draft = &x->drafts.items[parent];
    const lrnn_candidate chosen = x->candidates.items[draft->next++];
    const bool is_hidden = draft->step.is_hidden;
    draft->step.omitted--;
    if (draft->next < draft->end)
        add_runner_up(x, parent);
    if (!lrnn_match_grounding(&x->matcher, lrnn_view_atom(x->grounder, chosen.head).constants,
                              lrnn_view_grounding(x->grounder, chosen.number), is_hidden ? chosen.head : LRNN_NONE))
        return;
    const lrnn_probe neuron = is_hidden ? LRNN_NONE : lrnn_probe_rule_neuron(x->tracer, chosen.number);
    const uint32_t id = lrnn_draft_match(x, parent,
                                         (lrnn_step){.kind = LRNN_STEP_GROUNDING,
                                                     .value = lrnn_keep_elements(x, neuron, false),
                                                     .effect = chosen.effect,
                                                     .has_effect = !is_hidden,
                                                     .is_hidden = is_hidden});
    if (id != LRNN_NONE)
        draft_literals(x, id, chosen, is_hidden);
}

static void draft_proof(lrnn_explainer *x, uint32_t query) {
    draft_atom(x, LRNN_NONE, query, lrnn_probe_atom(x->tracer, query), 0);
    if (lrnn_explains_on(x))
        x->drafts.items[0].step.has_effect = false;
    for (uint32_t due = 0, shown = 0; lrnn_explains_on(x); shown++) {
        if (due < x->queue.count)
            draft_next_grounding(x, x->queue.items[due++]);
        else if (x->runners_up.count && shown < lrnn_limit_or(x->limits.steps, DEFAULT_STEPS))
            draft_next_grounding(x, take_runner_up(x));
        else
            break;
    }
}

static bool trace_element(lrnn_explainer *x, uint32_t query) {
    const lrnn_probe top = lrnn_probe_atom(x->tracer, query);
    const uint32_t size = lrnn_probe_size(x->tracer, top);
    if (x->limits.element > size)
        return lrnn_fail(&x->heap->error, LRNN_BAD_INPUT, "there is no element %u: the value of %.200s has %u",
                         x->limits.element, lrnn_keep_atom(x, query), size);
    if (!LRNN_RESERVE(x->heap, x->numbers, size))
        return false;
    double *elements = x->numbers.items;
    uint32_t largest = 0;
    lrnn_probe_value(elements, x->tracer, top);
    for (uint32_t e = 1; e < size; e++)
        largest = elements[e] > elements[largest] ? e : largest;
    x->report.element = lrnn_limit_or(x->limits.element, largest + 1);
    for (uint32_t e = 0; e < size; e++)
        elements[e] = e + 1 == x->report.element;
    return lrnn_trace_backward(x->tracer, elements);
}

const lrnn_report *lrnn_explain_atom(lrnn_explainer *x, uint32_t atom) {
    lrnn_begin_report(x);
    if (lrnn_trace(x->tracer, x->grounder, x->parameters->values, x->parameters->count, atom) &&
        trace_element(x, atom) && lrnn_weigh_proof(x))
        draft_proof(x, atom);
    return lrnn_finish_report(x);
}

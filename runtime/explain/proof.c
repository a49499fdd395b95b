/* Explains a true atom: measures the effect of each grounding and fact beneath it, and chooses what is shown.
 *
 * The strongest grounding of each atom is followed down, breadth first, so that one proof is whole. Then, while steps
 * are left, the strongest runner-up anywhere joins, and is followed down in the same way. An atom's groundings are
 * shown once, however many literals read it.
 *
 * A grounding's effect is the sum of its visible literals' effects. Gradients say nothing of two kinds of fact:
 *   - A hidden fact has no gradient, so it is credited with the effects of the groundings that would vanish with it.
 *   - A bare fact such as c(a1) is either there or not. The gradient through a saturated `group(a1) :- c(a1)` is zero,
 *     though without the fact the head would be gone. If that is the only grounding, the fact has the head's effect. */
#include "explain/explainer.h"

#include <math.h>

enum { DEFAULT_FACTS = 10, DEFAULT_DEPTH = 10, DEFAULT_BREADTH = 3, DEFAULT_STEPS = 12 };

/* ---- Effects ---- */

/* Leaves in `numbers` the probe's values, its gradients and its effect: each the mean over an ensemble's members.
 * Returns its size, or 0 for LRNN_NONE. */
static uint32_t read_probe(lrnn_explainer *x, lrnn_probe probe) {
    const size_t size = probe == LRNN_NONE ? 0 : lrnn_probe_size(x->tracer, probe), count = 2 * size + 1;
    if (size == 0 || !LRNN_RESERVE(x->heap, x->numbers, 2 * count))
        return 0;
    double *means = x->numbers.items, *own = means + count;
    for (uint32_t member = 0; member < x->tracers.count; member++) {
        lrnn_probe_value(own, x->tracers.items[member], probe);
        lrnn_probe_gradient(own + size, x->tracers.items[member], probe);
        own[2 * size] = 0;
        for (size_t e = 0; e < size; e++)
            if (own[e] != 0) /* its slope may be infinite */
                own[2 * size] += own[e] * own[size + e];
        for (size_t i = 0; i < count; i++)
            means[i] = member ? means[i] + own[i] : own[i];
    }
    for (size_t i = 0; i < count; i++)
        means[i] /= x->tracers.count;
    return (uint32_t)size;
}

/* A copy that lasts as long as the report. */
static lrnn_elements keep_elements(lrnn_explainer *x, lrnn_probe probe, bool gradient) {
    const uint32_t size = read_probe(x, probe);
    const double *kept =
        size ? lrnn_arena_copy(x->heap, &x->arena, x->numbers.items + (gradient ? size : 0), size * sizeof *kept)
             : NULL;
    return (lrnn_elements){kept, kept ? size : 0};
}

/* Gradient times value, summed over the elements; 0 for LRNN_NONE. */
static double effect_of(lrnn_explainer *x, lrnn_probe probe) {
    const size_t size = read_probe(x, probe);
    const double effect = size ? x->numbers.items[2 * size] : 0;
    return isnan(effect) ? 0 : effect;
}

/* NULL if memory runs out. Good until the next call. */
static lrnn_atom_note *note_of(lrnn_explainer *x, uint32_t atom) {
    const bool is_new = lrnn_map_get(&x->noted, atom) == LRNN_NONE;
    if (!LRNN_RESERVE(x->heap, x->notes, (size_t)x->notes.count + is_new) || !x->notes.items)
        return NULL;
    if (is_new) {
        if (!lrnn_map_put(&x->noted, x->heap, atom, x->notes.count))
            return NULL;
        x->notes.items[x->notes.count++] = (lrnn_atom_note){0};
    }
    return &x->notes.items[lrnn_map_get(&x->noted, atom)];
}

/* The grounding of a written rule that first made the atom true. Its whole body is older than its head. */
static lrnn_candidate oldest_grounding(const lrnn_explainer *x, uint32_t atom) {
    uint32_t at = lrnn_view_atom(x->grounder, atom).first_grounding;
    for (;;) {
        const lrnn_grounding_view grounding = lrnn_view_grounding(x->grounder, at);
        if (grounding.next != LRNN_NONE)
            at = grounding.next;
        else if (lrnn_shared_score(x->grounder, grounding) != LRNN_NONE)
            at = lrnn_view_atom(x->grounder, atom = grounding.body[0]).first_grounding;
        else
            return (lrnn_candidate){.head = atom, .number = at};
    }
}

static bool hides_an_atom(const lrnn_rule *rule) {
    for (uint32_t i = 0; i < rule->body_count; i++)
        if (lrnn_is_positive(&rule->body[i]) && !(rule->body[i].flags & LRNN_GOAL_VISIBLE))
            return true;
    return false;
}

/* The proof of a hidden head reads only older atoms, so that it cannot go round in a circle. */
static bool match_candidate(lrnn_explainer *x, lrnn_candidate grounding, bool is_hidden) {
    return lrnn_match_grounding(&x->matcher, lrnn_view_atom(x->grounder, grounding.head).constants,
                                lrnn_view_grounding(x->grounder, grounding.number),
                                is_hidden ? grounding.head : LRNN_NONE);
}

/* Credits the grounding's hidden atoms with its effect. If the head is itself hidden, all its atoms count as hidden. */
static void credit_hidden_atoms(lrnn_explainer *x, lrnn_candidate source, bool is_hidden) {
    const lrnn_matcher *m = &x->matcher;
    if (!match_candidate(x, source, is_hidden))
        return;
    for (uint32_t i = 0; i < m->rule->body_count; i++) {
        const lrnn_goal *goal = &m->rule->body[i];
        const uint32_t atom = m->match.atoms.items[i];
        if (!lrnn_is_positive(goal) || atom == LRNN_NONE || (goal->flags & LRNN_GOAL_VISIBLE && !is_hidden))
            continue;
        lrnn_atom_note *note = note_of(x, atom);
        if (note)
            note->credit += source.effect;
    }
}

static bool is_bare_fact(lrnn_explainer *x, uint32_t atom) {
    return lrnn_view_atom(x->grounder, atom).first_grounding == LRNN_NONE &&
           read_probe(x, lrnn_probe_fact(x->tracer, atom)) == 1 && x->numbers.items[0] == 1;
}

static double weigh_grounding(lrnn_explainer *x, uint32_t head, uint32_t at, bool is_query) {
    const lrnn_atom_view view = lrnn_view_atom(x->grounder, head);
    const lrnn_grounding_view grounding = lrnn_view_grounding(x->grounder, at);
    const uint32_t length = x->model->rules[grounding.rule].visible_count;
    double effect = 0;
    for (uint32_t i = 0; i < length; i++)
        effect += effect_of(x, lrnn_probe_literal(x->tracer, at, i));
    const bool is_only = at == view.first_grounding && grounding.next == LRNN_NONE && !view.is_stated;
    if (!is_only || length > 1 || (length == 1 && (is_query || !is_bare_fact(x, grounding.body[0]))))
        return effect;
    const double whole = effect_of(x, lrnn_probe_atom(x->tracer, head));
    lrnn_atom_note *note = length ? note_of(x, grounding.body[0]) : NULL;
    if (note)
        note->correction += whole - effect;
    return whole;
}

static void weigh_atom(lrnn_explainer *x, uint32_t head, bool is_query) {
    for (uint32_t at = lrnn_view_atom(x->grounder, head).first_grounding, next; at != LRNN_NONE; at = next) {
        const lrnn_grounding_view grounding = lrnn_view_grounding(x->grounder, at);
        next = grounding.next;
        if (grounding.is_dropped || x->model->rules[grounding.rule].is_internal ||
            !LRNN_RESERVE(x->heap, x->effects, (size_t)at + 1))
            continue;
        const double effect = x->effects.items[at] = weigh_grounding(x, head, at, is_query);
        if (effect != 0 && hides_an_atom(&x->model->rules[grounding.rule]))
            credit_hidden_atoms(x, (lrnn_candidate){head, at, effect, 0}, false);
    }
}

/* A hidden atom that is derived passes its credit on to its oldest proof, whose atoms have smaller numbers. So these
 * atoms are all found first, by passing on a credit of 0, and are then taken from the largest number down. */
static void pass_on_credit(lrnn_explainer *x) {
    for (uint32_t i = 0; i < x->noted.keys.count; i++) {
        const uint32_t atom = x->noted.keys.items[i];
        if (lrnn_view_atom(x->grounder, atom).is_stated)
            continue;
        credit_hidden_atoms(x, oldest_grounding(x, atom), true);
        (void)LRNN_PUSH(x->heap, x->candidates, (lrnn_candidate){.number = atom});
    }
    lrnn_rank_candidates(x, 0);
    while (x->candidates.count > 0) {
        const uint32_t atom = x->candidates.items[--x->candidates.count].number;
        lrnn_candidate oldest = oldest_grounding(x, atom);
        oldest.effect = x->notes.items[lrnn_map_get(&x->noted, atom)].credit;
        credit_hidden_atoms(x, oldest, true);
    }
}

static double steepness_of(lrnn_explainer *x, lrnn_probe probe) {
    const size_t size = read_probe(x, probe);
    double steepest = 0;
    for (size_t e = 0; e < size; e++)
        steepest = fmax(steepest, fabs(x->numbers.items[size + e]));
    return steepest;
}

/* A learnable fact of the preset fuzzy has no probe of its own, but without rules it is all that its atom has. */
static lrnn_probe probe_of_fact(const lrnn_explainer *x, uint32_t atom) {
    const lrnn_probe fact = lrnn_probe_fact(x->tracer, atom);
    const bool has_rules = lrnn_view_atom(x->grounder, atom).first_grounding != LRNN_NONE;
    return fact != LRNN_NONE || has_rules ? fact : lrnn_probe_atom(x->tracer, atom);
}

/* Whether it only holds the value of a special literal. */
static bool is_special(const lrnn_explainer *x, uint32_t atom) {
    return x->model->predicates[lrnn_written_predicate(x->grounder, atom)].is_internal;
}

/* Lists the facts among the atoms that have notes, the strongest first. */
static void rank_facts(lrnn_explainer *x) {
    for (uint32_t i = 0; i < x->noted.keys.count; i++) {
        const uint32_t atom = x->noted.keys.items[i];
        const lrnn_atom_view view = lrnn_view_atom(x->grounder, atom);
        const lrnn_atom_note *note = note_of(x, atom);
        if (!note || !view.is_stated || is_special(x, atom))
            continue;
        const lrnn_probe probe = probe_of_fact(x, atom);
        const lrnn_candidate fact = {atom, atom, effect_of(x, probe) + note->correction + note->credit,
                                     steepness_of(x, probe)};
        if (fact.effect != 0 || fact.strength != 0)
            (void)LRNN_PUSH(x->heap, x->candidates, fact);
    }
    lrnn_rank_candidates(x, 0);
    const uint32_t most = lrnn_limit_or(x->limits.facts, DEFAULT_FACTS);
    for (uint32_t i = 0; i < x->candidates.count && i < most; i++) {
        const lrnn_candidate fact = x->candidates.items[i];
        const lrnn_probe probe = probe_of_fact(x, fact.head);
        (void)LRNN_PUSH(x->heap, x->report.facts,
                        (lrnn_ranked_fact){lrnn_keep_atom(x, fact.head), keep_elements(x, probe, false),
                                           keep_elements(x, probe, true), fact.effect});
    }
    x->report.omitted_facts = x->candidates.count - x->report.facts.count;
    x->candidates.count = 0;
}

/* Fills `effects` and the report's facts, once the tracer has gone backward. */
static bool weigh_proof(lrnn_explainer *x) {
    const lrnn_words *atoms = lrnn_traced_atoms(x->tracer);
    for (uint32_t i = 0; i < atoms->count && lrnn_explainer_is_ok(x); i++)
        weigh_atom(x, atoms->items[i], i + 1 == atoms->count);
    pass_on_credit(x);
    for (uint32_t i = 0; i < atoms->count; i++)
        note_of(x, atoms->items[i]);
    rank_facts(x);
    return lrnn_explainer_is_ok(x);
}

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
    const uint32_t size = read_probe(x, lrnn_probe_rule_neuron(x->tracer, grounding));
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
        (void)LRNN_PUSH(x->heap, x->candidates, oldest_grounding(x, draft->subject));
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
    const bool is_hidden = use == LRNN_NONE, is_test = is_special(x, atom);
    const lrnn_step step = {.kind = is_test ? LRNN_STEP_TEST : LRNN_STEP_ATOM,
                            .text = lrnn_keep_atom(x, atom),
                            .value = keep_elements(x, use, false),
                            .effect = effect,
                            .has_effect = !is_hidden,
                            .is_fact = view.is_stated && !is_test,
                            .is_hidden = is_hidden};
    const uint32_t id = lrnn_draft_step(x, parent, step);
    lrnn_atom_note *note = note_of(x, atom);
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
    const bool has_one_literal = x->drafts.items[id].step.rule->visible_count == 1;
    for (uint32_t i = 0, visible = 0; i < m->rule->body_count; i++) {
        const lrnn_goal *goal = &m->rule->body[i];
        const uint32_t atom = m->match.atoms.items[i];
        if (goal->kind == LRNN_GOAL_DOMAIN || goal->kind == LRNN_GOAL_TYPE || atom == LRNN_NONE)
            continue;
        const uint32_t position = visible;
        visible += (goal->flags & LRNN_GOAL_VISIBLE) != 0;
        /* An index reaches the rule neuron as a value, but only to say which element is meant. */
        if (goal->flags & LRNN_GOAL_VISIBLE && !is_hidden && goal->kind != LRNN_GOAL_ELEMENT) {
            const lrnn_probe use = lrnn_probe_literal(x->tracer, grounding.number, position);
            draft_atom(x, id, atom, use, has_one_literal ? grounding.effect : effect_of(x, use));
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
    if (!match_candidate(x, chosen, is_hidden))
        return;
    const lrnn_probe neuron = is_hidden ? LRNN_NONE : lrnn_probe_rule_neuron(x->tracer, chosen.number);
    const uint32_t id = lrnn_draft_match(x, parent,
                                         (lrnn_step){.kind = LRNN_STEP_GROUNDING,
                                                     .value = keep_elements(x, neuron, false),
                                                     .effect = chosen.effect,
                                                     .has_effect = !is_hidden,
                                                     .is_hidden = is_hidden});
    if (id != LRNN_NONE)
        draft_literals(x, id, chosen, is_hidden);
}

/* The position of the first set that has the atom with the largest value of the element that is explained. */
static uint32_t winning_set(lrnn_explainer *x, uint32_t query, uint32_t count) {
    uint32_t winner = LRNN_NONE;
    double largest = 0;
    for (uint32_t position = 0; position < count; position++) {
        const uint32_t atom = lrnn_atom_in_set(x, query, lrnn_set_number(x, position));
        if (atom == LRNN_NONE || !read_probe(x, lrnn_probe_atom(x->tracer, atom)))
            continue;
        if (winner == LRNN_NONE || x->numbers.items[x->report.element - 1] > largest) {
            winner = position;
            largest = x->numbers.items[x->report.element - 1];
        }
    }
    return winner;
}

/* Beneath the value across all sets come the winning set, and the atom as that set has it. */
static void draft_winner(lrnn_explainer *x, uint32_t query, uint32_t position) {
    const lrnn_elements value = keep_elements(x, lrnn_probe_atom(x->tracer, query), false);
    lrnn_draft_step(x, LRNN_NONE,
                    (lrnn_step){.kind = LRNN_STEP_ATOM, .text = lrnn_keep_atom(x, query), .value = value});
    lrnn_draft_set(x, 0, position);
    const uint32_t atom = lrnn_atom_in_set(x, query, lrnn_set_number(x, position));
    const lrnn_probe probe = lrnn_probe_atom(x->tracer, atom);
    draft_atom(x, x->drafts.count - 1, atom, probe, effect_of(x, probe));
}

static void draft_proof(lrnn_explainer *x, uint32_t query) {
    const uint32_t winner = winning_set(x, query, lrnn_count_sets(x, lrnn_view_atom(x->grounder, query).predicate));
    if (winner != LRNN_NONE)
        draft_winner(x, query, winner);
    else
        draft_atom(x, LRNN_NONE, query, lrnn_probe_atom(x->tracer, query), 0);
    if (lrnn_explainer_is_ok(x))
        x->drafts.items[0].step.has_effect = false;
    for (uint32_t due = 0, shown = 0; lrnn_explainer_is_ok(x); shown++) {
        if (due < x->queue.count)
            draft_next_grounding(x, x->queue.items[due++]);
        else if (x->runners_up.count && shown < lrnn_limit_or(x->limits.steps, DEFAULT_STEPS))
            draft_next_grounding(x, take_runner_up(x));
        else
            break;
    }
}

/* Goes backward from the element of the query that was asked for, or else from its largest. */
static bool trace_element(lrnn_explainer *x, uint32_t query) {
    const lrnn_probe top = lrnn_probe_atom(x->tracer, query);
    const uint32_t size = lrnn_probe_size(x->tracer, top);
    if (x->limits.element > size)
        return lrnn_fail(&x->heap->error, LRNN_BAD_INPUT, "there is no element %u: the value of %.200s has %u",
                         x->limits.element, lrnn_keep_atom(x, query), size);
    if (!read_probe(x, top))
        return false;
    double *elements = x->numbers.items;
    uint32_t largest = 0;
    for (uint32_t e = 1; e < size; e++)
        largest = elements[e] > elements[largest] ? e : largest;
    x->report.element = lrnn_limit_or(x->limits.element, largest + 1);
    for (uint32_t e = 0; e < size; e++)
        elements[e] = e + 1 == x->report.element;
    for (uint32_t member = 0; member < x->tracers.count; member++)
        if (!lrnn_trace_backward(x->tracers.items[member], elements))
            return false;
    return true;
}

const lrnn_report *lrnn_explain_atom(lrnn_explainer *x, uint32_t atom) {
    lrnn_begin_report(x);
    for (uint32_t member = 0; member < x->tracers.count; member++)
        if (!lrnn_trace(x->tracers.items[member], x->grounder, lrnn_member_values(x->parameters, member),
                        x->parameters->count, atom))
            return NULL;
    if (!trace_element(x, atom))
        return NULL;
    if (weigh_proof(x))
        draft_proof(x, atom);
    return lrnn_finish_report(x);
}

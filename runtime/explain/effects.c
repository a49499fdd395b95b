/* The effects of groundings and of facts.
 *
 * A grounding's effect is the sum of its visible literals'. Gradients cannot speak for two kinds of fact. A hidden one
 * has none, so it borrows the effects of the groundings that would vanish with it. And a bare fact such as c(a1) is
 * either there or not: the gradient through a saturated group(a1) :- c(a1) is zero, though without the fact the head
 * would be gone. So where that is the head's only grounding, the fact takes the head's effect. */
#include "explain/explainer.h"

#include <math.h>

enum { DEFAULT_FACTS = 10 };

double lrnn_effect_of(lrnn_explainer *x, lrnn_probe probe) {
    const size_t size = lrnn_read_probe(x, probe);
    double effect = 0;
    for (size_t e = 0; e < size; e++)
        if (x->numbers.items[e] != 0) /* its slope may be infinite */
            effect += x->numbers.items[e] * x->numbers.items[size + e];
    return isnan(effect) ? 0 : effect;
}

lrnn_atom_note *lrnn_note_of(lrnn_explainer *x, uint32_t atom) {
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

lrnn_candidate lrnn_oldest_grounding(const lrnn_explainer *x, uint32_t atom) {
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

static bool hides_an_atom(const lrnn_explainer *x, uint32_t rule) {
    const lrnn_written_rule *written = &x->explanation->rules[rule];
    const lrnn_goal *body = &x->explanation->goals[written->head + 1];
    for (uint32_t i = 0; i < written->body_count; i++)
        if (lrnn_is_positive(&body[i]) && !(body[i].flags & LRNN_GOAL_VISIBLE))
            return true;
    return false;
}

/* Lends the effect to the grounding's hidden atoms or, if the head is itself hidden, to all of them. */
static void lend_effect(lrnn_explainer *x, lrnn_candidate source, bool is_hidden) {
    lrnn_matcher *m = &x->matcher;
    if (!lrnn_match_grounding(m, lrnn_view_atom(x->grounder, source.head).constants,
                              lrnn_view_grounding(x->grounder, source.number), is_hidden ? source.head : LRNN_NONE))
        return;
    for (uint32_t i = 0; i < m->rule->body_count; i++) {
        const lrnn_goal *goal = lrnn_body_goal(m, i);
        const uint32_t atom = m->match.atoms.items[i];
        if (!lrnn_is_positive(goal) || atom == LRNN_NONE || (goal->flags & LRNN_GOAL_VISIBLE && !is_hidden))
            continue;
        lrnn_atom_note *note = lrnn_note_of(x, atom);
        if (note)
            note->borrowed += source.effect;
    }
}

static bool is_bare_fact(lrnn_explainer *x, uint32_t atom) {
    return lrnn_view_atom(x->grounder, atom).first_grounding == LRNN_NONE &&
           lrnn_read_probe(x, lrnn_probe_fact(x->tracer, atom)) == 1 && x->numbers.items[0] == 1;
}

static double weigh_grounding(lrnn_explainer *x, uint32_t head, uint32_t at, bool is_query) {
    const lrnn_atom_view view = lrnn_view_atom(x->grounder, head);
    const lrnn_grounding_view grounding = lrnn_view_grounding(x->grounder, at);
    const uint32_t length = x->model->rules[grounding.rule].visible_count;
    double effect = 0;
    for (uint32_t i = 0; i < length; i++)
        effect += lrnn_effect_of(x, lrnn_probe_literal(x->tracer, at, i));
    const bool is_only = at == view.first_grounding && grounding.next == LRNN_NONE && !view.is_stated;
    if (!is_only || length > 1 || (length == 1 && (is_query || !is_bare_fact(x, grounding.body[0]))))
        return effect;
    const double whole = lrnn_effect_of(x, lrnn_probe_atom(x->tracer, head));
    lrnn_atom_note *note = length ? lrnn_note_of(x, grounding.body[0]) : NULL;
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
        if (effect != 0 && hides_an_atom(x, grounding.rule))
            lend_effect(x, (lrnn_candidate){head, at, effect, 0}, false);
    }
}

/* A hidden atom that is derived passes what it borrowed on to its oldest proof, whose atoms have smaller numbers. So
 * the lenders are all found first, by lending nothing, and then take their turns from the largest number down. */
static void pass_on_loans(lrnn_explainer *x) {
    for (uint32_t i = 0; i < x->noted.keys.count; i++) {
        const uint32_t atom = x->noted.keys.items[i];
        if (lrnn_view_atom(x->grounder, atom).is_stated)
            continue;
        lend_effect(x, lrnn_oldest_grounding(x, atom), true);
        (void)LRNN_PUSH(x->heap, x->candidates, (lrnn_candidate){.number = atom});
    }
    lrnn_rank_candidates(x, 0);
    while (x->candidates.count > 0) {
        const uint32_t atom = x->candidates.items[--x->candidates.count].number;
        lrnn_candidate oldest = lrnn_oldest_grounding(x, atom);
        oldest.effect = x->notes.items[lrnn_map_get(&x->noted, atom)].borrowed;
        lend_effect(x, oldest, true);
    }
}

static double steepness_of(lrnn_explainer *x, lrnn_probe probe) {
    const size_t size = lrnn_read_probe(x, probe);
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

/* Of the atoms that have notes. */
static void rank_facts(lrnn_explainer *x) {
    for (uint32_t i = 0; i < x->noted.keys.count; i++) {
        const uint32_t atom = x->noted.keys.items[i];
        const lrnn_atom_view view = lrnn_view_atom(x->grounder, atom);
        const lrnn_atom_note *note = lrnn_note_of(x, atom);
        if (!note || !view.is_stated || x->model->predicates[view.predicate].is_internal)
            continue;
        const lrnn_probe probe = probe_of_fact(x, atom);
        const lrnn_candidate fact = {atom, atom, lrnn_effect_of(x, probe) + note->correction + note->borrowed,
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
                        (lrnn_ranked_fact){lrnn_keep_atom(x, fact.head), lrnn_keep_elements(x, probe, false),
                                           lrnn_keep_elements(x, probe, true), fact.effect});
    }
    x->report.omitted_facts = x->candidates.count - x->report.facts.count;
    x->candidates.count = 0;
}

bool lrnn_weigh_proof(lrnn_explainer *x) {
    uint32_t count;
    const uint32_t *atoms = lrnn_traced_atoms(x->tracer, &count);
    for (uint32_t i = 0; i < count && lrnn_explains_on(x); i++)
        weigh_atom(x, atoms[i], i + 1 == count);
    pass_on_loans(x);
    for (uint32_t i = 0; i < count; i++)
        lrnn_note_of(x, atoms[i]);
    rank_facts(x);
    return lrnn_explains_on(x);
}

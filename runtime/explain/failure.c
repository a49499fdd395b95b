/* Explains why an atom cannot be derived.
 *
 * Each rule whose head fits is attempted, and shown with the substitution that got furthest. For `p(a) :- q(a,Y), r(Y)`
 * that may be Y = b, where q(a,b) holds and r(b) does not. The literal that failed is explained in turn, breadth first,
 * and only once. */
#include "explain/explainer.h"

enum { DEFAULT_FAILURE_DEPTH = 10, DEFAULT_ATTEMPTS = 10, DEFAULT_FAILURE_STEPS = 30 };

/* Variables are renumbered, so that literals that differ only in their names are one pattern. */
static void draft_missing(lrnn_explainer *x, uint32_t parent, const char *text, uint32_t predicate,
                          const uint32_t *terms) {
    const uint32_t arity = x->model->predicates[predicate].arity, start = x->patterns.count;
    const uint32_t id = lrnn_draft_step(x, parent, (lrnn_step){.kind = LRNN_STEP_FAILURE, .text = text});
    if (id == LRNN_NONE || !LRNN_RESERVE(x->heap, x->patterns, (size_t)start + 1 + arity))
        return;
    uint32_t *pattern = x->patterns.items + start;
    pattern[0] = predicate;
    for (uint32_t i = 0; i < arity; i++) {
        uint32_t first = 0;
        while (terms[first] != terms[i])
            first++;
        pattern[1 + i] = lrnn_is_variable(terms[i]) ? LRNN_VARIABLE(first) : terms[i];
    }
    x->patterns.count += 1 + arity;
    x->drafts.items[id].subject = start;
    (void)LRNN_PUSH(x->heap, x->queue, id);
}

static const char *cause_of_test(const lrnn_goal *goal) {
    switch (goal->kind) {
    case LRNN_GOAL_ATOM:
        return "the negated atom is true";
    case LRNN_GOAL_DOMAIN:
        return "no true atom has such a constant";
    case LRNN_GOAL_TYPE:
        return "the constant lacks that type";
    case LRNN_GOAL_ELEMENT:
        return "the vector has no such element";
    case LRNN_GOAL_AGGREGATE:
        return "the aggregate has no such result";
    default:
        return "the test is false";
    }
}

static void draft_failing_goal(lrnn_explainer *x, uint32_t parent) {
    const lrnn_goal *goal = &x->matcher.rule->body[x->matcher.match.failing];
    const char *text = lrnn_keep_goal(x, goal);
    if (!lrnn_is_positive(goal)) {
        lrnn_draft_step(x, parent, (lrnn_step){.kind = LRNN_STEP_FAILURE, .text = text, .cause = cause_of_test(goal)});
        return;
    }
    uint32_t terms[LRNN_MAX_ARITY] = {0};
    for (uint32_t i = 0; i < goal->arity; i++)
        terms[i] = lrnn_matched_term(&x->matcher, goal, i);
    draft_missing(x, parent, text, goal->predicate, terms);
}

static void draft_attempt(lrnn_explainer *x, uint32_t parent) {
    const lrnn_matcher *m = &x->matcher;
    const uint32_t id = lrnn_draft_match(x, parent, (lrnn_step){.kind = LRNN_STEP_ATTEMPT});
    for (uint32_t i = 0; i < m->rule->body_count; i++) {
        const lrnn_goal *goal = &m->rule->body[i];
        const uint32_t atom = m->match.atoms.items[i];
        if (atom == LRNN_NONE || goal->kind == LRNN_GOAL_DOMAIN || goal->kind == LRNN_GOAL_TYPE)
            continue;
        lrnn_draft_step(x, id,
                        (lrnn_step){.kind = lrnn_is_positive(goal) ? LRNN_STEP_ATOM : LRNN_STEP_TEST,
                                    .text = lrnn_keep_goal(x, goal),
                                    .is_fact = lrnn_is_positive(goal) && lrnn_view_atom(x->grounder, atom).is_stated});
    }
    /* A search that was cut short has not shown that its last goal fails. */
    if (!m->gave_up)
        draft_failing_goal(x, id);
}

/* Ranks the rules by the share of their goals that they met. Returns whether the predicate has any. */
static bool list_attempts(lrnn_explainer *x, uint32_t start) {
    const lrnn_matcher *m = &x->matcher;
    const uint32_t *pattern = x->patterns.items + start;
    bool has_rules = false;
    x->candidates.count = 0;
    for (uint32_t rule = 0; rule < x->model->written_rule_count; rule++) {
        if (x->model->rules[rule].written_head != pattern[0])
            continue;
        has_rules = true;
        if (lrnn_match_failure(&x->matcher, rule, pattern + 1))
            (void)LRNN_PUSH(x->heap, x->candidates,
                            (lrnn_candidate){.number = rule, .strength = (double)m->match.met / m->rule->body_count});
    }
    lrnn_rank_candidates(x, 0);
    return has_rules;
}

/* Returns how many attempts it has drafted: at most `most`. */
static uint32_t explain_missing(lrnn_explainer *x, uint32_t id, uint32_t most) {
    lrnn_step *step = &x->drafts.items[id].step;
    const uint32_t start = x->drafts.items[id].subject, *pattern = x->patterns.items + start;
    const uint32_t bytes = (1 + x->model->predicates[pattern[0]].arity) * (uint32_t)sizeof *pattern;
    step->is_repeat = lrnn_names_find(&x->tried, (const char *)pattern, bytes) != LRNN_NONE;
    if (step->is_repeat)
        return 0;
    const bool has_rules = list_attempts(x, start);
    const uint32_t count = x->candidates.count < most ? x->candidates.count : most;
    step->omitted = x->candidates.count - count;
    if (x->candidates.count == 0)
        step->cause = has_rules ? "no fact matches, and no rule's head fits" : "no fact matches";
    if (count)
        lrnn_names_add(x->heap, &x->tried, (const char *)pattern, bytes);
    for (uint32_t i = 0; i < count; i++)
        if (lrnn_match_failure(&x->matcher, x->candidates.items[i].number, x->patterns.items + start + 1))
            draft_attempt(x, id);
    return count;
}

const lrnn_report *lrnn_explain_failure(lrnn_explainer *x, uint32_t predicate, const uint32_t *terms,
                                        const char *text) {
    const uint32_t depth = lrnn_limit_or(x->limits.depth, DEFAULT_FAILURE_DEPTH);
    const uint32_t breadth = lrnn_limit_or(x->limits.breadth, DEFAULT_ATTEMPTS);
    uint32_t left = lrnn_limit_or(x->limits.steps, DEFAULT_FAILURE_STEPS);
    lrnn_begin_report(x);
    draft_missing(x, LRNN_NONE, lrnn_keep_text(x, text), predicate, terms);
    if (lrnn_count_sets(x, predicate) > 0 && lrnn_explainer_is_ok(x)) {
        x->matcher.set = lrnn_set_number(x, 0);
        lrnn_draft_set(x, 0, 0);
    }
    for (uint32_t due = 0; due < x->queue.count && lrnn_explainer_is_ok(x); due++) {
        const uint32_t id = x->queue.items[due];
        const bool is_too_deep = x->drafts.items[id].step.depth / 2 >= depth;
        left -= explain_missing(x, id, is_too_deep ? 0 : left < breadth ? left : breadth);
    }
    return lrnn_finish_report(x);
}

const lrnn_report *lrnn_explain_lack_of_types(lrnn_explainer *x, const char *text) {
    lrnn_begin_report(x);
    lrnn_draft_step(x, LRNN_NONE,
                    (lrnn_step){.kind = LRNN_STEP_FAILURE,
                                .text = lrnn_keep_text(x, text),
                                .cause = "atoms match, but none has the types of the query's variables"});
    return lrnn_finish_report(x);
}

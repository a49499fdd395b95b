/* The explainer, and the report that it builds: a tree of steps with their texts.
 *
 * proof.c and failure.c draft steps in any order, each under its parent.
 * lrnn_finish_report then lists them depth first. */
#include "explain/explainer.h"

#include <math.h>
#include <stdlib.h>

lrnn_explainer *lrnn_explainer_new(lrnn_heap *heap, const lrnn_parameters *parameters, lrnn_explain_limits limits) {
    lrnn_explainer *x = lrnn_allocate(heap, sizeof *x);
    if (!x)
        return NULL;
    *x = (lrnn_explainer){heap, parameters->model, parameters, .limits = limits, .matcher.heap = heap};
    while (x->tracers.count < parameters->members && LRNN_PUSH(heap, x->tracers, NULL))
        x->tracers.items[x->tracers.count - 1] = lrnn_tracer_new(heap, x->model, true);
    x->tracer = x->tracers.count ? *x->tracers.items : NULL;
    if (lrnn_explainer_is_ok(x))
        return x;
    lrnn_explainer_free(x);
    return NULL;
}

void lrnn_explainer_free(lrnn_explainer *x) {
    if (!x)
        return;
    lrnn_heap *heap = x->heap;
    for (uint32_t member = 0; member < x->tracers.count; member++)
        lrnn_tracer_free(x->tracers.items[member]);
    LRNN_FREE(heap, x->tracers);
    lrnn_matcher_free(&x->matcher);
    lrnn_arena_free(heap, &x->arena);
    lrnn_names_free(heap, &x->tried);
    LRNN_FREE(heap, x->report.steps);
    LRNN_FREE(heap, x->report.facts);
    LRNN_FREE(heap, x->drafts);
    LRNN_FREE(heap, x->candidates);
    LRNN_FREE(heap, x->queue);
    LRNN_FREE(heap, x->effects);
    LRNN_FREE(heap, x->notes);
    lrnn_map_free(&x->noted, heap);
    LRNN_FREE(heap, x->runners_up);
    LRNN_FREE(heap, x->patterns);
    LRNN_FREE(heap, x->spelling);
    LRNN_FREE(heap, x->name);
    LRNN_FREE(heap, x->numbers);
    lrnn_release(heap, x, sizeof *x);
}

void lrnn_explain_in(lrnn_explainer *x, const lrnn_grounder *grounder) {
    x->grounder = grounder;
    x->matcher.db = lrnn_grounder_wiring(grounder)->db;
}

/* ---- Steps ---- */

void lrnn_begin_report(lrnn_explainer *x) {
    lrnn_map_clear(&x->noted);
    lrnn_arena_free(x->heap, &x->arena);
    lrnn_names_truncate(&x->tried, 0);
    x->report.element = x->report.steps.count = x->report.facts.count = x->report.omitted_facts = 0;
    x->drafts.count = x->candidates.count = x->queue.count = 0;
    x->notes.count = x->runners_up.count = x->patterns.count = 0;
}

/* Goes through the tree by its links. A draft's `subject` becomes its place in the report. */
const lrnn_report *lrnn_finish_report(lrnn_explainer *x) {
    if (!lrnn_explainer_is_ok(x) || !LRNN_RESERVE(x->heap, x->report.steps, x->drafts.count))
        return NULL;
    lrnn_step_draft *drafts = x->drafts.items;
    for (uint32_t at = 0; at != LRNN_NONE;) {
        lrnn_step step = drafts[at].step;
        step.parent = step.parent == LRNN_NONE ? LRNN_NONE : drafts[step.parent].subject;
        drafts[at].subject = x->report.steps.count;
        x->report.steps.items[x->report.steps.count++] = step;
        if (drafts[at].first_child != LRNN_NONE) {
            at = drafts[at].first_child;
            continue;
        }
        while (at != 0 && drafts[at].next_sibling == LRNN_NONE)
            at = drafts[at].step.parent;
        at = drafts[at].next_sibling;
    }
    return &x->report;
}

uint32_t lrnn_draft_step(lrnn_explainer *x, uint32_t parent, lrnn_step step) {
    const uint32_t id = x->drafts.count;
    if (!lrnn_explainer_is_ok(x))
        return LRNN_NONE;
    step.parent = parent;
    step.depth = parent == LRNN_NONE ? 0 : x->drafts.items[parent].step.depth + 1;
    if (!LRNN_PUSH(x->heap, x->drafts, (lrnn_step_draft){step, LRNN_NONE, LRNN_NONE, LRNN_NONE, LRNN_NONE, 0, 0}))
        return LRNN_NONE;
    if (parent != LRNN_NONE) {
        lrnn_step_draft *above = &x->drafts.items[parent];
        *(above->last_child == LRNN_NONE ? &above->first_child : &x->drafts.items[above->last_child].next_sibling) = id;
        above->last_child = id;
    }
    return id;
}

static const char *spell_constant(lrnn_explainer *x, uint32_t constant) {
    return lrnn_spell_constant(x->heap, &x->name, lrnn_constant_name(x->grounder, constant)) ? x->name.items : "";
}

uint32_t lrnn_draft_match(lrnn_explainer *x, uint32_t parent, lrnn_step step) {
    const lrnn_matcher *m = &x->matcher;
    lrnn_binding *bindings = lrnn_arena_take(x->heap, &x->arena, (m->rule->variable_count + 1) * sizeof *bindings);
    for (uint32_t v = 0; bindings && v < m->rule->variable_count; v++) {
        const char *name = lrnn_variable_name(m, LRNN_VARIABLE(v));
        const uint32_t constant = m->match.constants.items[v];
        if (constant != LRNN_NONE && strcmp(name, "_") != 0)
            bindings[step.binding_count++] = (lrnn_binding){name, lrnn_keep_text(x, spell_constant(x, constant))};
    }
    step.rule = m->rule;
    step.bindings = bindings;
    step.cause = m->gave_up ? "the search was cut short" : NULL;
    return lrnn_draft_step(x, parent, step);
}

static int order_candidates(const void *left, const void *right) {
    const lrnn_candidate *a = left, *b = right;
    if (islessgreater(fabs(a->effect), fabs(b->effect)))
        return fabs(a->effect) > fabs(b->effect) ? -1 : 1;
    if (a->strength != b->strength)
        return a->strength > b->strength ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

void lrnn_rank_candidates(lrnn_explainer *x, uint32_t first) {
    if (x->candidates.count > first)
        qsort(x->candidates.items + first, x->candidates.count - first, sizeof(lrnn_candidate), order_candidates);
}

/* ---- Spelling ---- */

const char *lrnn_keep_text(lrnn_explainer *x, const char *text) {
    const char *kept = lrnn_arena_copy(x->heap, &x->arena, text, strlen(text) + 1);
    return kept ? kept : "";
}

const char *lrnn_keep_atom(lrnn_explainer *x, uint32_t atom) {
    return lrnn_spell_written_atom(x->heap, &x->spelling, x->grounder, atom) ? lrnn_keep_text(x, x->spelling.items)
                                                                             : "";
}

void lrnn_append_text(lrnn_explainer *x, const char *text) {
    const size_t length = strlen(text);
    if (!LRNN_RESERVE(x->heap, x->spelling, x->spelling.count + length + 1))
        return;
    memcpy(x->spelling.items + x->spelling.count, text, length + 1);
    x->spelling.count += (uint32_t)length;
}

static void spell_argument(lrnn_explainer *x, const lrnn_goal *goal, uint32_t argument) {
    const uint32_t term = lrnn_matched_term(&x->matcher, goal, argument);
    lrnn_append_text(x, lrnn_is_variable(term) ? lrnn_variable_name(&x->matcher, term) : spell_constant(x, term));
}

static void spell_literal(lrnn_explainer *x, const lrnn_goal *goal) {
    lrnn_append_text(x, goal->flags & LRNN_GOAL_NEGATED ? "!" : "");
    if (goal->kind == LRNN_GOAL_ATOM) {
        const lrnn_predicate bare = {.name = x->model->predicates[goal->predicate].name};
        lrnn_append_text(x, lrnn_spell_ground_atom(x->heap, &x->name, x->grounder, &bare, NULL) ? x->name.items : "");
    } else {
        lrnn_append_text(x, "@");
        lrnn_append_text(x, lrnn_goal_name(goal->kind));
    }
    for (uint32_t i = 0; i < goal->arity; i++) {
        lrnn_append_text(x, i ? "," : "(");
        spell_argument(x, goal, i);
    }
    lrnn_append_text(x, goal->arity ? ")" : "");
}

/* As `4 = 1 + 3`. */
static void spell_formula(lrnn_explainer *x, const lrnn_goal *goal) {
    uint32_t argument = 0;
    for (const char *at = goal->text; *at; at++)
        if (*at == '_')
            spell_argument(x, goal, argument++);
        else
            lrnn_append_text(x, (const char[]){*at, '\0'});
}

static void spell_marked_text(lrnn_explainer *x, const char *text) {
    while (*text) {
        if (*text != LRNN_VARIABLE_MARK) {
            lrnn_append_text(x, (const char[]){*text++, '\0'});
            continue;
        }
        char *end;
        const uint32_t variable = LRNN_VARIABLE((uint32_t)strtoul(text + 1, &end, 10));
        spell_argument(x, &(lrnn_goal){.terms = &variable}, 0);
        text = end;
    }
}

/* As `count{Y : edge(a, Y)} = 3`, if it has a result. Those of a `top` are among the rule's bindings. */
static void spell_aggregate(lrnn_explainer *x, const lrnn_goal *goal) {
    spell_marked_text(x, goal->text);
    if (goal->fold == LRNN_FOLD_TOP || lrnn_is_variable(lrnn_matched_term(&x->matcher, goal, 0)))
        return;
    lrnn_append_text(x, " = ");
    spell_argument(x, goal, 0);
}

const char *lrnn_keep_goal(lrnn_explainer *x, const lrnn_goal *goal) {
    x->spelling.count = 0;
    if (goal->kind == LRNN_GOAL_TYPE) {
        spell_argument(x, goal, 1);
        lrnn_append_text(x, ":");
    }
    if (goal->kind == LRNN_GOAL_TYPE || goal->kind == LRNN_GOAL_DOMAIN)
        spell_argument(x, goal, 0);
    else if (goal->formula)
        spell_formula(x, goal);
    else if (goal->kind == LRNN_GOAL_AGGREGATE)
        spell_aggregate(x, goal);
    else if (goal->kind == LRNN_GOAL_ELEMENT)
        spell_marked_text(x, goal->text);
    else
        spell_literal(x, goal);
    return lrnn_explainer_is_ok(x) ? lrnn_keep_text(x, x->spelling.items) : "";
}

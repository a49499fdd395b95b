/* Orders a clause's goals greedily, whatever order they were written in: tests as soon as they can be made, then the
 * loop likely to be shortest. Where only the data can tell, the choice is left to run time.
 *
 * So `q :- e(A,B), e(B,C), e(C,A).` scans e(A,B), and then looks up whichever of e(B,C) and e(C,A) has fewer rows.
 *
 * Arithmetic comes as late as it can without costing a loop, so that other literals keep from it what would overflow.
 * A division by a variable comes after all that does not need its result, so that any literal can guard it. */
#include "logic/logic.h"

#include <string.h>

enum { MOST_ALTERNATIVES = 4, MOST_COPIES = 8, MOST_STEPS_IN_PART = 8 };

/* From the first to be taken to the last. */
typedef enum {
    RANK_NEW_ROWS,
    RANK_TEST,
    RANK_PROBE,
    RANK_ARITHMETIC_TEST,
    RANK_ASSIGNMENT, /* for which another goal waits */
    RANK_ASKED_PROBE,
    RANK_SOLVE,
    RANK_LOOKUP,
    RANK_ASKED_LOOKUP,
    RANK_GUARD_LOOKUP,
    RANK_CONSTANT_LOOKUP,
    RANK_SCAN,
    RANK_ASKED_SCAN,
    RANK_INDEXES,
    RANK_DOMAIN,
    RANK_DIVIDING_TEST,
    RANK_DIVISION,
    RANK_RESULT, /* any other assignment */
    RANK_NOT_YET,
} goal_rank;

typedef struct {
    planner *planner;
    clause *clause;
    bool sets_demands;
    bool can_repeat;
} ordering;

/* One path through the plan. */
typedef struct {
    bool *is_bound, *is_done;
    bool is_searching, has_loop;
    uint32_t copies; /* of this path's rest that choices have made */
} progress;

typedef struct {
    goal_rank rank;
    uint64_t known;
    uint32_t unknown, unknown_outputs;
} assessment;

static const goal *goal_at(const ordering *o, guint index) {
    return &g_array_index(o->clause->goals, goal, index);
}

static bool is_asked(const ordering *o, const goal *g) {
    return g->asked && (!g->is_recursive || o->sets_demands);
}

static bool is_unknown(const progress *at, term t) {
    return t.is_variable && !at->is_bound[t.index];
}

/* NULL unless there is just one. */
static const term *only_unknown(const progress *at, const goal *g) {
    const term *found = NULL;
    for (const term *t = g->terms; t < g->terms + g->arity; t++) {
        if (is_unknown(at, *t) && found)
            return NULL;
        found = is_unknown(at, *t) ? t : found;
    }
    return found;
}

/* Whether the variable may stand for a number that is only made once an atom is asked for. */
static bool may_be_unmade(const ordering *o, term t) {
    for (const goal *g = goal_at(o, 0); g < goal_at(o, o->clause->goals->len); g++)
        for (uint32_t i = 0; is_asked(o, g) && !g->negated && !g->tuples && i < g->arity; i++)
            if (same_term(g->terms[i], t) && o->planner->result->order->computed_of[g->asked->id] >> i & 1)
                return true;
    return false;
}

/* Solving finds the constants that exist. It can make one only if it is the whole result, and not for a demand within
 * a recursion, which might then count without end. */
static bool can_solve(term_bound *equation, const ordering *o, const progress *at, const goal *g) {
    const term *unknown = only_unknown(at, g);
    if (!unknown || !solve_for(equation, g, unknown) || equation->comparison != '=')
        return false;
    if (is_computed(o->clause->rule, *unknown) || may_divide_by_zero(o->planner->prog, g))
        return false;
    return !may_be_unmade(o, *unknown) || (equation->is_direct && !o->sets_demands);
}

static bool is_awaited(const ordering *o, const progress *at, const goal *assignment) {
    for (guint i = 0; i < o->clause->goals->len; i++) {
        const goal *g = goal_at(o, i);
        if (!at->is_done[i] && g != assignment &&
            // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): an assignment has a term
            has_term(&(literal){.arity = g->arity, .terms = (term *)g->terms}, *assignment->terms))
            return true;
    }
    return false;
}

/* Of a goal that is no atom. */
static goal_rank rank_condition(const ordering *o, const progress *at, const goal *g, uint32_t unknown) {
    const bool assigns = g->special == LRNN_GOAL_ASSIGN && only_unknown(at, g) == g->terms;
    if ((unknown == 0 || assigns) && may_divide_by_zero(o->planner->prog, g))
        return assigns ? RANK_DIVISION : RANK_DIVIDING_TEST;
    if (assigns)
        return is_awaited(o, at, g) ? RANK_ASSIGNMENT : RANK_RESULT;
    if (unknown == 0)
        return g->formula && g->formula[3] ? RANK_ARITHMETIC_TEST : RANK_TEST;
    if (g->special == LRNN_GOAL_ELEMENT)
        return RANK_INDEXES;
    const literal written = {
        .special = g->special, .negated = g->negated, .arity = g->arity, .terms = (term *)g->terms};
    return unknown == 1 && (lists_constants(&written) || can_solve(&(term_bound){0}, o, at, g)) ? RANK_SOLVE
                                                                                                : RANK_NOT_YET;
}

static goal_rank rank_aggregate(const goal *g, uint64_t known) {
    if (~known & key_columns(g->tuples, g->arity))
        return RANK_NOT_YET;
    return g->tuples->most_results > 1 ? RANK_ASKED_LOOKUP : RANK_ASKED_PROBE;
}

static goal_rank rank_loop(const ordering *o, const goal *g, uint64_t known, bool is_connected) {
    if (is_connected)
        return g->relation->asked ? RANK_GUARD_LOOKUP : is_asked(o, g) ? RANK_ASKED_LOOKUP : RANK_LOOKUP;
    if (g->relation == o->planner->tables->domain)
        return RANK_DOMAIN;
    return is_asked(o, g) ? RANK_ASKED_SCAN : known ? RANK_CONSTANT_LOOKUP : RANK_SCAN;
}

static assessment assess(const ordering *o, const progress *at, const goal *g) {
    assessment view = {RANK_NOT_YET, 0, 0, 0};
    bool is_connected = false;
    for (uint32_t i = 0; i < g->arity; i++) {
        const term t = g->terms[i];
        if (t.is_variable && !at->is_bound[t.index]) {
            view.unknown++;
            view.unknown_outputs += o->clause->is_output[t.index];
            continue;
        }
        view.known |= (uint64_t)1 << i % 64;
        is_connected |= t.is_variable;
    }
    if (g->range == ROWS_NEW)
        view.rank = RANK_NEW_ROWS;
    else if (g->kind != GOAL_ATOM)
        view.rank = rank_condition(o, at, g, view.unknown);
    else if (g->tuples)
        view.rank = rank_aggregate(g, view.known);
    else if (view.unknown == 0)
        view.rank = is_asked(o, g) ? RANK_ASKED_PROBE : RANK_PROBE;
    else if (!g->negated)
        view.rank = rank_loop(o, g, view.known, is_connected);
    return view;
}

static bool is_better(assessment a, assessment b) {
    if (a.rank != b.rank)
        return a.rank < b.rank;
    /* Of two steps of a labelled path, the one that knows its node is far shorter than the one that knows only its
     * label. */
    const int more_known = __builtin_popcountll(a.known) - __builtin_popcountll(b.known);
    if (more_known != 0 && more_known == (int)b.unknown - (int)a.unknown)
        return more_known > 0;
    if ((a.unknown_outputs > 0) != (b.unknown_outputs > 0))
        return a.unknown_outputs > 0;
    if (a.unknown != b.unknown)
        return a.unknown < b.unknown;
    return more_known > 0;
}

static bool share_unknown(const progress *at, const goal *a, const goal *b) {
    const literal other = {.arity = b->arity, .terms = (term *)b->terms};
    for (uint32_t i = 0; i < a->arity; i++)
        if (a->terms[i].is_variable && !at->is_bound[a->terms[i].index] && has_term(&other, a->terms[i]))
            return true;
    return false;
}

static uint32_t count_hops(const ordering *o) {
    uint32_t hops = 0;
    for (guint i = 0; i < o->clause->goals->len; i++)
        hops += goal_at(o, i)->kind == GOAL_ATOM && !goal_at(o, i)->negated && goal_at(o, i)->arity > 1;
    return hops;
}

/* Rivals of a look-up close the same cycle. Rivals of the first loop of a long join start it from another relation. */
static uint32_t find_rivals(guint *rivals, const ordering *o, const progress *at, assessment best) {
    const bool is_start = !at->has_loop && best.rank >= RANK_CONSTANT_LOOKUP && best.rank <= RANK_SCAN;
    uint32_t count = 1;
    if (!o->clause->may_choose || o->sets_demands || !(best.rank == RANK_LOOKUP || (is_start && count_hops(o) > 1)))
        return count;
    for (guint i = 0; i < o->clause->goals->len && count < MOST_ALTERNATIVES; i++) {
        const goal *g = goal_at(o, i);
        const assessment view = assess(o, at, g);
        if (at->is_done[i] || i == rivals[0] || at->copies * (count + 1) > MOST_COPIES)
            continue;
        bool is_rival = is_start ? view.rank <= RANK_SCAN && !g->tuples && view.unknown <= best.unknown
                                 : view.rank == RANK_LOOKUP && share_unknown(at, g, goal_at(o, rivals[0]));
        for (uint32_t j = 0; is_start && j < count; j++)
            is_rival &= g->relation != goal_at(o, rivals[j])->relation || view.known;
        if (is_rival)
            rivals[count++] = i;
    }
    return count;
}

/* A copy of `from`, or with NULL the start of the clause. */
static progress new_progress(context *ctx, const clause *c, const progress *from) {
    progress made = from ? *from : (progress){.copies = 1};
    made.is_bound = context_new(ctx, bool, c->rule->variable_count + 1);
    made.is_done = context_new(ctx, bool, c->goals->len + 1);
    if (from) {
        memcpy(made.is_bound, from->is_bound, c->rule->variable_count);
        memcpy(made.is_done, from->is_done, c->goals->len);
    }
    return made;
}

static bool has_all_outputs(const clause *c, const progress *at) {
    for (uint32_t v = 0; v < c->rule->variable_count; v++)
        if (c->is_output[v] && !at->is_bound[v])
            return false;
    return true;
}

static step_kind kind_of_step(const goal *g, assessment view) {
    if (g->kind != GOAL_ATOM && view.unknown == 0)
        return STEP_TEST;
    if (view.rank == RANK_SOLVE)
        return g->special == LRNN_GOAL_IN ? STEP_LIST : STEP_SOLVE;
    if (g->kind != GOAL_ATOM)
        return view.rank == RANK_INDEXES ? STEP_COUNT : STEP_ASSIGN;
    if (view.rank == RANK_NEW_ROWS)
        return STEP_SCAN;
    return view.unknown == 0 ? STEP_PROBE : view.known ? STEP_LOOKUP : STEP_SCAN;
}

static const term_bound *keep_bound(const ordering *o, term_bound found) {
    return memcpy(context_new(o->planner->ctx, term_bound, 1), &found, sizeof found);
}

/* Gives the loop the bounds that waiting conditions set on one of its columns. Returns how many it has. */
static uint32_t find_bounds(step *loop, const ordering *o, const progress *at, uint32_t column) {
    for (guint i = 0; i < o->clause->goals->len; i++) {
        const goal *g = goal_at(o, i);
        const term *unknown = g->formula && !at->is_done[i] ? only_unknown(at, g) : NULL;
        term_bound found;
        if (!unknown || !same_term(*unknown, loop->goal->terms[column]) || !solve_for(&found, g, unknown))
            continue;
        if (found.comparison == '=' || (found.comparison == '>' && !loop->lower))
            loop->lower = keep_bound(o, found);
        if (found.comparison == '=' || (found.comparison == '<' && !loop->upper))
            loop->upper = keep_bound(o, found);
    }
    loop->column = column;
    return (loop->lower != NULL) + (loop->upper != NULL);
}

/* Makes the loop a window on the column with most bounds, if there is one. Sorting does not pay for a loop that runs
 * once, or for rows that a recursion still adds to. */
static bool open_window(step *loop, const ordering *o, const progress *at) {
    const goal *g = loop->goal;
    if (!o->planner->tables->computes || !at->has_loop || g->is_recursive ||
        (g->tuples && g->tuples->most_results == 1))
        return false;
    const step plain = *loop;
    uint32_t most = 0;
    for (uint32_t column = 0; column < g->arity; column++) {
        step window = plain;
        const uint32_t count = is_unknown(at, g->terms[column]) ? find_bounds(&window, o, at, column) : 0;
        if (count > most) {
            *loop = window;
            loop->kind = STEP_WINDOW;
            most = count;
        }
    }
    return most > 0;
}

static step *take_goal(ordering *o, progress *at, guint index) {
    const goal *g = goal_at(o, index);
    const assessment view = assess(o, at, g);
    g_assert(view.rank != RANK_NOT_YET);
    step *s = context_new(o->planner->ctx, step, 1);
    *s = (step){.kind = kind_of_step(g, view), .goal = g, .known = view.known};
    if (s->kind == STEP_LOOKUP && !o->planner->is_trial)
        s->index = find_index(o->planner, g->relation, view.known);
    if (g->asked && !g->is_recursive && !o->planner->is_trial)
        s->demand =
            demand_relation(o->planner, g->asked, g->tuples ? key_columns(g->tuples, g->asked->arity) : view.known);
    term_bound equation;
    if (s->kind == STEP_SOLVE && can_solve(&equation, o, at, g)) {
        s->lower = keep_bound(o, equation);
        s->makes_solution = may_be_unmade(o, *equation.unknown);
    }
    const bool has_one_match = is_check(s) || (g->tuples && g->tuples->most_results == 1);
    o->can_repeat |= !at->is_searching && !has_one_match && view.unknown > view.unknown_outputs;
    at->is_done[index] = !only_proposes(s);
    return s;
}

static void pass_step(progress *at, const step *s) {
    for (uint32_t i = 0; !is_check(s) && i < s->goal->arity; i++)
        at->has_loop |= is_unknown(at, s->goal->terms[i]);
    mark_variables(at->is_bound, s->goal->terms, s->goal->arity);
}

static bool find_best(guint *index, assessment *best, const ordering *o, const progress *at) {
    bool found = false;
    for (guint i = 0; i < o->clause->goals->len; i++) {
        if (at->is_done[i])
            continue;
        const assessment view = assess(o, at, goal_at(o, i));
        if (!found || is_better(view, *best)) {
            *best = view;
            *index = i;
        }
        found = true;
    }
    return found;
}

static step *plan_rest(ordering *o, progress *at);

static step *plan_choice(ordering *o, const progress *at, const guint *rivals, uint32_t count) {
    step *choice = context_new(o->planner->ctx, step, 1);
    *choice = (step){.kind = STEP_CHOOSE, .alternatives = context_list(o->planner->ctx)};
    for (uint32_t i = 0; i < count; i++) {
        progress branch = new_progress(o->planner->ctx, o->clause, at);
        branch.copies *= count;
        step *first = take_goal(o, &branch, rivals[i]);
        pass_step(&branch, first);
        first->next = plan_rest(o, &branch);
        g_ptr_array_add(choice->alternatives, first);
    }
    return choice;
}

static step *plan_rest(ordering *o, progress *at) {
    step *first = NULL, **link = &first;
    guint rivals[MOST_ALTERNATIVES] = {0};
    for (assessment best = {0}; find_best(&rivals[0], &best, o, at); link = &(*link)->next) {
        step trial = {.kind = kind_of_step(goal_at(o, rivals[0]), best), .goal = goal_at(o, rivals[0])};
        const bool is_search =
            !at->is_searching && best.unknown > 0 && !is_check(&trial) && has_all_outputs(o->clause, at);
        at->is_searching |= is_search;
        const bool is_window = (trial.kind == STEP_SCAN || trial.kind == STEP_LOOKUP) && open_window(&trial, o, at);
        const uint32_t count = is_window ? 1 : find_rivals(rivals, o, at, best);
        *link = count > 1 ? plan_choice(o, at, rivals, count) : take_goal(o, at, rivals[0]);
        (*link)->is_search = is_search;
        if (count > 1)
            return first;
        if (is_window)
            open_window(*link, o, at);
        pass_step(at, *link);
    }
    *link = context_new(o->planner->ctx, step, 1);
    (*link)->kind = STEP_EMIT;
    return first;
}

/* A part has one loop or result at most, as its first step, and then a few checks. It has `taken` steps so far. */
static void split_into_parts(step *s, uint32_t taken) {
    for (; s; s = s->next) {
        s->starts_part = taken >= (is_check(s) ? MOST_STEPS_IN_PART : 1);
        taken = s->starts_part ? 1 : taken + 1;
        for (guint i = 0; s->kind == STEP_CHOOSE && i < s->alternatives->len; i++)
            split_into_parts(((step *)g_ptr_array_index(s->alternatives, i))->next, taken);
    }
}

bool order_joins(planner *p, clause *c, bool sets_demands) {
    ordering o = {.planner = p, .clause = c, .sets_demands = sets_demands};
    progress start = new_progress(p->ctx, c, NULL);
    c->first = plan_rest(&o, &start);
    if (c->is_in_parts)
        split_into_parts(c->first, MOST_STEPS_IN_PART);
    return o.can_repeat;
}

/* ---- Verifying ---- */

/* On every path, each goal is taken once, knows just the arguments that are bound, and leaves no output unbound. */
static void verify_steps(context *ctx, const clause *c, const step *s, progress at) {
    for (; s->goal; s = s->next) {
        const goal *g = s->goal;
        const ptrdiff_t number = g - (const goal *)c->goals->data;
        g_assert(number >= 0 && number < c->goals->len && !at.is_done[number]);
        const bool is_keyed = s->kind == STEP_LOOKUP || (s->kind == STEP_WINDOW && s->known);
        g_assert(is_keyed == (s->index && s->index->columns == s->known));
        at.is_done[number] = !only_proposes(s);
        for (uint32_t i = 0; i < g->arity; i++) {
            const bool is_known = !g->terms[i].is_variable || at.is_bound[g->terms[i].index];
            g_assert(is_known || (s->kind == STEP_ASSIGN ? i == 0 : !is_check(s) && !g->negated));
            g_assert(g->arity > 64 || is_known == (s->known >> i & 1));
        }
        mark_variables(at.is_bound, g->terms, g->arity);
    }
    if (s->kind == STEP_CHOOSE) {
        FOR_EACH (step, first, s->alternatives) {
            verify_steps(ctx, c, first, new_progress(ctx, c, &at));
        }
        return;
    }
    g_assert(s->kind == STEP_EMIT && !memchr(at.is_done, false, c->goals->len));
    g_assert(has_all_outputs(c, &at));
}

void verify_plan(context *ctx, const plan *p) {
    for (guint number = 1; number < p->order->strata->len; number++)
        FOR_EACH (clause, c, p->strata[number].clauses) {
            verify_steps(ctx, c, c->first, new_progress(ctx, c, NULL));
        }
}

/* Orders a clause's goals greedily, whatever order they were written in: tests as soon as they can be made, then the
 * loop likely to be shortest. Where only the data can tell, the choice is left to run time.
 *
 * So `q :- e(A,B), e(B,C), e(C,A).` scans e(A,B), and then looks up whichever of e(B,C) and e(C,A) has fewer rows.
 * The verifier and the printer of plans are here too. */
#include "logic/logic.h"

#include <string.h>

enum { MOST_ALTERNATIVES = 4, MOST_COPIES = 8, MOST_STEPS_IN_PART = 8, MOST_LOOPS_SHOWN = 12 };

/* From the first to be taken to the last. */
typedef enum {
    RANK_NEW_ROWS,
    RANK_TEST,
    RANK_PROBE,
    RANK_ASKED_PROBE,
    RANK_SOLVE,
    RANK_LOOKUP,
    RANK_ASKED_LOOKUP,
    RANK_GUARD_LOOKUP,
    RANK_CONSTANT_LOOKUP,
    RANK_SCAN,
    RANK_ASKED_SCAN,
    RANK_DOMAIN,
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

static bool is_solvable(const goal *g, uint64_t known) {
    if (g->kind != GOAL_SPECIAL || g->negated)
        return false;
    if (g->special == LRNN_GOAL_IN)
        return lists_constants(&(literal){.special = g->special, .arity = g->arity, .terms = (term *)g->terms});
    return g->special == LRNN_GOAL_EQ || g->special == LRNN_GOAL_NEXT || g->special == LRNN_GOAL_ADD ||
           g->special == LRNN_GOAL_SUB || (g->special == LRNN_GOAL_MOD && known == 3);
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
    else if (view.unknown == 0)
        view.rank = g->kind != GOAL_ATOM ? RANK_TEST : is_asked(o, g) ? RANK_ASKED_PROBE : RANK_PROBE;
    else if (view.unknown == 1 && is_solvable(g, view.known))
        view.rank = RANK_SOLVE;
    else if (g->kind == GOAL_ATOM && !g->negated)
        view.rank = rank_loop(o, g, view.known, is_connected);
    return view;
}

static bool is_better(assessment a, assessment b) {
    if (a.rank != b.rank)
        return a.rank < b.rank;
    if ((a.unknown_outputs > 0) != (b.unknown_outputs > 0))
        return a.unknown_outputs > 0;
    if (a.unknown != b.unknown)
        return a.unknown < b.unknown;
    return __builtin_popcountll(a.known) > __builtin_popcountll(b.known);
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
        bool is_rival = is_start ? view.rank <= RANK_SCAN && view.unknown <= best.unknown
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
    if (view.rank == RANK_TEST)
        return STEP_TEST;
    if (view.rank == RANK_SOLVE)
        return g->special == LRNN_GOAL_IN ? STEP_LIST : STEP_SOLVE;
    if (view.rank == RANK_NEW_ROWS)
        return STEP_SCAN;
    return view.unknown == 0 ? STEP_PROBE : view.known ? STEP_LOOKUP : STEP_SCAN;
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
        s->demand = demand_relation(o->planner, g->asked, view.known);
    o->can_repeat |= !at->is_searching && view.unknown > view.unknown_outputs;
    at->has_loop |= view.unknown > 0;
    at->is_done[index] = true;
    mark_variables(at->is_bound, g->terms, g->arity);
    return s;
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
        first->next = plan_rest(o, &branch);
        g_ptr_array_add(choice->alternatives, first);
    }
    return choice;
}

static step *plan_rest(ordering *o, progress *at) {
    step *first = NULL, **link = &first;
    guint rivals[MOST_ALTERNATIVES] = {0};
    for (assessment best = {0}; find_best(&rivals[0], &best, o, at); link = &(*link)->next) {
        const bool is_search = !at->is_searching && best.unknown > 0 && has_all_outputs(o->clause, at);
        at->is_searching |= is_search;
        const uint32_t count = find_rivals(rivals, o, at, best);
        *link = count > 1 ? plan_choice(o, at, rivals, count) : take_goal(o, at, rivals[0]);
        (*link)->is_search = is_search;
        if (count > 1)
            return first;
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
        g_assert((s->kind == STEP_LOOKUP) == (s->index && s->index->columns == s->known));
        at.is_done[number] = true;
        for (uint32_t i = 0; i < g->arity; i++) {
            const bool is_known = !g->terms[i].is_variable || at.is_bound[g->terms[i].index];
            g_assert(is_known || (!is_check(s) && !g->negated));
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

/* ---- Printing ---- */

void print_terms(GString *out, const program *prog, const rule *r, const term *terms, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        const char *name = terms[i].is_variable
                               ? r->variables[terms[i].index].name
                               : ((constant *)g_ptr_array_index(prog->constants, terms[i].index))->name;
        g_string_append_printf(out, "%s%s%s", i ? ", " : "(", name, i + 1 == count ? ")" : "");
    }
}

const char *goal_name(const goal *g) {
    if (g->kind == GOAL_ATOM)
        return g->relation->name;
    return g->kind == GOAL_DIFFERENT ? "alldiff" : g->kind == GOAL_TYPE ? "type" : special_name(g->special);
}

static void print_goal(GString *out, const program *prog, const rule *r, const goal *g) {
    static const char *const ranges[] = {"", "new ", "settled ", "known "};
    g_string_append_printf(out, " %s%s%s%s", ranges[g->range], g->negated ? "!" : "", g->kind == GOAL_ATOM ? "" : "@",
                           goal_name(g));
    print_terms(out, prog, r, g->terms, g->arity);
}

static void print_steps(GString *out, const program *prog, const clause *c, const step *s, int depth) {
    static const char *const verbs[] = {"scan", "look up", "probe", "test", "solve", "list", "choose", "emit"};
    for (; s; s = s->next) {
        g_string_append_printf(out, "%*s%s%s", 2 * depth, "", s->demand ? "ask and " : "", verbs[s->kind]);
        if (s->goal)
            print_goal(out, prog, c->rule, s->goal);
        if (s->kind == STEP_EMIT && c->target) {
            g_string_append_printf(out, " %s", c->target->name);
            print_terms(out, prog, c->rule, c->target_terms, c->target->arity);
        }
        g_string_append_printf(out, "%s%s\n", s->is_search ? ", until one matches" : "",
                               s->kind == STEP_EMIT && c->seen ? " once" : "");
        depth += !is_check(s);
        for (guint i = 0; s->kind == STEP_CHOOSE && i < s->alternatives->len; i++)
            print_steps(out, prog, c, g_ptr_array_index(s->alternatives, i), depth);
    }
}

void print_loops(GString *out, const program *prog, const clause *c) {
    uint32_t count = 0;
    for (const step *s = c->first; s; s = s->next) {
        s = s->kind == STEP_CHOOSE ? g_ptr_array_index(s->alternatives, 0) : s;
        if ((s->kind != STEP_SCAN && s->kind != STEP_LOOKUP) || s->goal->relation->asked)
            continue;
        if (count == MOST_LOOPS_SHOWN) {
            g_string_append(out, " x ...");
            return;
        }
        g_string_append_printf(out, "%s%s", count++ ? " x " : "", s->goal->relation->name);
        print_terms(out, prog, c->rule, s->goal->terms, s->goal->arity);
    }
    if (count < 2)
        g_string_truncate(out, 0);
}

void print_plan(GString *out, const program *prog, const plan *p) {
    for (guint number = 1; number < p->order->strata->len; number++)
        FOR_EACH (clause, c, p->strata[number].clauses) {
            g_string_append_printf(out, "%s\n", c->rule->text);
            print_steps(out, prog, c, c->first, 1);
        }
}

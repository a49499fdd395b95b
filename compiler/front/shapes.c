/* Shape inference. Predicates are taken in order of dependence, a recursive group at a time.
 *
 * In such a group a scalar says little, as it may be broadcast: in `h(0) :- 1.  h(T) :- {4,4} h(S)`, h is a column.
 * So a worklist settles first what is certain, then what a matrix suggests, and the rest as scalars. A predicate is
 * settled once, and a last pass checks that the rules give back the shapes that were assumed. */
#include "base/components.h"
#include "front/shape_rules.h"

typedef struct {
    shaper shaper;
    graph_components groups;
    GPtrArray **readers;     /* by predicate: the rules of its own group that read it, or NULL */
    uint32_t *open_rules;    /* by predicate: how many have no shape yet */
    GQueue certain, guesses; /* of rule */
    GQueue scalars;          /* of predicate */
} solver;

/* A matrix that is applied to an input predicate tells its shape, if nothing else does. */
static void take_hints(checker *c, const rule *r, const expr *e, const weight *applied, span where) {
    if (e->kind == EXPR_LITERAL) {
        const predicate *p = r->body[e->literal].predicate;
        if (p && applied && applied->shape.cols > 1 && !is_known(notes_of(c, p)->hint.shape))
            notes_of(c, p)->hint = (shape_source){{applied->shape.cols, 1}, where};
        return;
    }
    if (e->kind == EXPR_WEIGHTED && !is_scalar(e->weight->shape)) {
        applied = e->weight;
        where = e->span;
    }
    uint32_t valued_inputs = 0;
    for (uint32_t i = 0; i < e->input_count; i++)
        valued_inputs += e->inputs[i]->kind != EXPR_WEIGHT && e->inputs[i]->kind != EXPR_NUMBER;
    const bool passes_on = e->kind == EXPR_COMBINE ? valued_inputs == 1 && broadcasts(e->combination)
                           : e->kind == EXPR_TRANSFORM
                               ? keeps_shape(e->transform.kind) || e->transform.kind == TRANSFORM_SOFTMAX ||
                                     e->transform.kind == TRANSFORM_SPARSEMAX
                               : true;
    for (uint32_t i = 0; i < e->input_count; i++)
        take_hints(c, r, e->inputs[i], passes_on ? applied : NULL, where);
}

/* Weights in bodies come before those of heads. */
static void gather_hints(checker *c) {
    for (int with_heads = 0; with_heads <= 1; with_heads++)
        for (guint i = 0; i < c->prog->rules->len; i++) {
            const rule *r = c->prog->rules->pdata[i];
            const bool head_counts =
                with_heads && r->aggregation != AGGREGATE_COUNT && r->aggregation != AGGREGATE_SOFTMAX;
            if (r->neuron)
                take_hints(c, r, r->neuron, head_counts ? r->weight : NULL, r->span);
        }
}

static const predicate *read_for_value(const rule *r, uint32_t index) {
    return r->body[index].visible ? r->body[index].predicate : NULL;
}

static solver new_solver(checker *c) {
    const GPtrArray *rules = c->prog->rules;
    const uint32_t count = c->prog->predicates->len;
    GArray *edges = context_array(c->ctx, sizeof(graph_edge));
    GPtrArray *edge_rules = context_list(c->ctx);
    for (guint i = 0; i < rules->len; i++) {
        rule *r = rules->pdata[i];
        for (uint32_t k = 0; k < r->body_count; k++)
            if (read_for_value(r, k)) {
                const graph_edge edge = {r->head.predicate->id, read_for_value(r, k)->id};
                g_array_append_val(edges, edge);
                g_ptr_array_add(edge_rules, r);
            }
    }
    solver v = {.shaper = {.c = c},
                .groups = find_components(c->ctx, count, edges),
                .readers = context_new(c->ctx, GPtrArray *, count),
                .open_rules = context_new(c->ctx, uint32_t, count)};
    for (guint i = 0; i < edges->len; i++) {
        const graph_edge edge = g_array_index(edges, graph_edge, i);
        if (v.groups.of_node[edge.from] != v.groups.of_node[edge.to])
            continue;
        if (!v.readers[edge.to])
            v.readers[edge.to] = context_list(c->ctx);
        g_ptr_array_add(v.readers[edge.to], edge_rules->pdata[i]);
    }
    return v;
}

static uint32_t group_size(const solver *v, uint32_t group) {
    return v->groups.first[group + 1] - v->groups.first[group];
}

static predicate *member(const solver *v, uint32_t group, uint32_t index) {
    return v->shaper.c->prog->predicates->pdata[v->groups.nodes[v->groups.first[group] + index]];
}

static void settle(solver *v, predicate *p, lrnn_shape shape) {
    p->shape = is_known(shape) ? shape : SCALAR;
    for (guint i = 0; i < v->readers[p->id]->len; i++)
        g_queue_push_tail(&v->certain, v->readers[p->id]->pdata[i]);
}

static void try_rule(solver *v, rule *r, bool is_guessing) {
    predicate *p = r->head.predicate;
    if (is_known(p->shape) || is_known(r->shape))
        return;
    v->shaper.is_guessing = is_guessing;
    const lrnn_shape shape = rule_shape(&v->shaper, r);
    v->shaper.is_guessing = false;
    if (!is_known(shape) && !is_guessing)
        g_queue_push_tail(&v->guesses, r);
    if (is_scalar(shape))
        g_queue_push_tail(&v->scalars, p);
    if (!is_known(shape) || (is_guessing && is_scalar(shape)))
        return;
    r->shape = shape;
    const bool decides_alone = p->combination == COMBINE_MAX || p->combination == COMBINE_MIN ||
                               (broadcasts(p->combination) && !is_scalar(shape));
    if (--v->open_rules[p->id] == 0 || decides_alone)
        settle(v, p, predicate_shape(&v->shaper, p));
}

static void assume_scalar_inputs(solver *v, predicate *p) {
    if (is_known(p->shape))
        return;
    v->shaper.is_guessing = true;
    settle(v, p, predicate_shape(&v->shaper, p));
    v->shaper.is_guessing = false;
}

static void open_predicate(solver *v, predicate *p) {
    v->open_rules[p->id] = notes_of(v->shaper.c, p)->visible_rule_count;
    for (guint i = 0; i < p->rules->len; i++) {
        rule *r = p->rules->pdata[i];
        r->shape = r->neuron ? UNKNOWN_SHAPE : rule_shape(&v->shaper, r);
        g_queue_push_tail(&v->certain, r);
    }
    p->shape = predicate_shape(&v->shaper, p);
}

static void assume_shapes(solver *v, uint32_t group, bool prefers_scalars) {
    for (uint32_t i = 0; i < group_size(v, group); i++)
        open_predicate(v, member(v, group, i));
    for (uint32_t next = 0;;) {
        if (v->certain.length > 0)
            try_rule(v, g_queue_pop_head(&v->certain), false);
        else if (v->scalars.length > 0 && (prefers_scalars || v->guesses.length == 0))
            assume_scalar_inputs(v, g_queue_pop_head(&v->scalars));
        else if (v->guesses.length > 0)
            try_rule(v, g_queue_pop_head(&v->guesses), true);
        else if (next < group_size(v, group))
            assume_scalar_inputs(v, member(v, group, next++));
        else
            return;
    }
}

static lrnn_shape shape_from_rules(shaper *s, predicate *p) {
    for (guint i = 0; i < p->rules->len; i++) {
        rule *r = p->rules->pdata[i];
        r->shape = rule_shape(s, r);
    }
    return predicate_shape(s, p);
}

static bool confirm_shapes(solver *v, uint32_t group, bool is_final) {
    shaper s = {.c = v->shaper.c, .is_final = is_final};
    for (uint32_t i = 0; i < group_size(v, group); i++) {
        predicate *p = member(v, group, i);
        const lrnn_shape shape = shape_from_rules(&s, p);
        if (is_known(shape) && !lrnn_same_shape(shape, p->shape) && !s.has_failed && shape_fails(&s))
            report_error(s.c->ctx, notes_of(s.c, p)->shape_origin,
                         "'%s/%u' has no one shape: if it is %s, its recursion makes it %s", p->name, p->arity,
                         describe_shape(s.c->ctx, p->shape), describe_shape(s.c->ctx, shape));
    }
    return !s.has_failed;
}

static bool is_in_doubt(const solver *v, uint32_t group) {
    for (uint32_t i = 0; i < group_size(v, group); i++) {
        const predicate *p = member(v, group, i);
        if (g_hash_table_contains(v->shaper.c->doubtful, p->name))
            return true;
        for (guint k = 0; k < p->rules->len; k++) {
            const rule *r = p->rules->pdata[k];
            for (uint32_t l = 0; l < r->body_count; l++) {
                const predicate *read = read_for_value(r, l);
                if (read && v->groups.of_node[read->id] != group && !is_known(read->shape))
                    return true;
            }
        }
    }
    return false;
}

/* Where a guess misleads, as that a matrix multiplies a column, the rules may still settle if they start from scalars.
 */
static void grow_from_scalars(solver *v, uint32_t group) {
    enum { MOST_PASSES = 8 };
    for (uint32_t i = 0; i < group_size(v, group); i++)
        member(v, group, i)->shape = SCALAR;
    for (int pass = 0; pass < MOST_PASSES; pass++)
        for (uint32_t i = 0; i < group_size(v, group); i++) {
            const lrnn_shape shape = shape_from_rules(&(shaper){.c = v->shaper.c}, member(v, group, i));
            if (is_known(shape))
                member(v, group, i)->shape = shape;
        }
}

static void solve_recursion(solver *v, uint32_t group) {
    if (is_in_doubt(v, group))
        return;
    assume_shapes(v, group, false);
    if (!confirm_shapes(v, group, false))
        assume_shapes(v, group, true);
    if (!confirm_shapes(v, group, false))
        grow_from_scalars(v, group);
    if (!confirm_shapes(v, group, false)) /* the first reading gives the clearest message */
        assume_shapes(v, group, false);
    if (!confirm_shapes(v, group, true))
        for (uint32_t i = 0; i < group_size(v, group); i++)
            member(v, group, i)->shape = UNKNOWN_SHAPE;
}

void infer_shapes(checker *c) {
    gather_hints(c);
    solver v = new_solver(c);
    for (uint32_t group = 0; group < v.groups.count; group++) {
        predicate *first = member(&v, group, 0);
        if (v.readers[first->id])
            solve_recursion(&v, group);
        else
            first->shape = shape_from_rules(&(shaper){.c = c, .is_final = true}, first);
    }
}

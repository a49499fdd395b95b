/* Sorts the literals of a rule into those that know the query and those that know the candidate. For holds(h,r,?), in
 *
 *     holds(H,R,T) :- gap(H,R,T) * bias(R,T), @neq(H,T).        gap(H,R,T) :- e(H), r(R), e(T).
 *
 * gap/3 knows both, so its own body takes its place. Then e(H) and r(R) know the query, and e(T) and bias(R,T) know the
 * candidate. The latter has the key R: a middle argument, which many queries share. The test is left to the runtime. */
#include "neural/answers.h"

enum { MOST_FLAT_LITERALS = 128, MOST_OPENED = 32 };

typedef struct {
    context *ctx;
    sided_rule *out;
    GArray *body, *variables;
    term candidate, opposite; /* the head's terms at its two ends */
} flattening;

/* ---- Taking in the rules of literals that know both sides ---- */

static bool has_many_groundings(const rule *r) {
    for (const literal *l = r->body; l < r->body + r->body_count; l++)
        for (const term *t = l->terms; t < l->terms + l->arity; t++)
            if ((l->visible || r->duplicate_groundings) && t->is_variable && !has_term(&r->head, *t))
                return true;
    return false;
}

/* Whether it is `A != B`. */
static bool is_inequality(const literal *l) {
    return l->special == LRNN_GOAL_COMPARE && !l->negated &&
           strcmp(l->formula, (const char[]){'!', LRNN_TERM, LRNN_TERM, '\0'}) == 0;
}

static bool is_plain(const rule *r) {
    for (const literal *l = r->body; l < r->body + r->body_count; l++)
        if (is_condition(l) && !is_inequality(l))
            return false;
    return r->neuron && !has_dropout(r) && r->aggregation != AGGREGATE_COUNT && !(r->weight && r->weight->per_atom);
}

static bool can_open(const predicate *p) {
    const rule *r = p->rules->len == 1 ? g_ptr_array_index(p->rules, 0) : NULL;
    if (!r || p->facts->len || p->dropout > 0 || p->combination != COMBINE_SUM || !is_plain(r) ||
        has_many_groundings(r))
        return false;
    for (uint32_t i = 0; i < p->arity; i++)
        if (!r->head.terms[i].is_variable || has_term(&(literal){.arity = i, .terms = r->head.terms}, r->head.terms[i]))
            return false;
    return true;
}

static expr *with_values(context *ctx, const expr *e, expr *const *values) {
    if (e->kind == EXPR_LITERAL)
        return values[e->literal];
    expr *copy = copy_expr(ctx, e);
    for (uint32_t i = 0; i < e->input_count; i++)
        copy->inputs[i] = with_values(ctx, e->inputs[i], values);
    return copy;
}

static expr *take_in_rule(flattening *f, const rule *r, const term *renamed);

/* The terms that stand for the variables of the literal's rule. NULL if their types clash. */
static term *bind_head(flattening *f, const rule *r, const literal *l) {
    term *renamed = context_new(f->ctx, term, r->variable_count + 1);
    for (uint32_t v = 0; v < r->variable_count; v++) {
        uint32_t at = 0;
        while (at < l->arity && r->head.terms[at].index != v)
            at++;
        renamed[v] = at < l->arity ? l->terms[at] : (term){true, f->variables->len};
        const char *type = r->variables[v].type;
        if (at == l->arity)
            g_array_append_val(f->variables, r->variables[v]);
        else if (type && (!renamed[v].is_variable ||
                          g_strcmp0(g_array_index(f->variables, variable, renamed[v].index).type, type) != 0))
            return NULL;
    }
    return renamed;
}

/* The value of the literal, or NULL on failure. */
static expr *take_in_literal(flattening *f, literal l) {
    predicate *p = l.predicate;
    const bool knows_both = f->opposite.is_variable && has_term(&l, f->candidate) && has_term(&l, f->opposite);
    if (!knows_both || !l.visible || l.special != LRNN_GOAL_ATOM) {
        g_array_append_val(f->body, l);
        return f->body->len <= MOST_FLAT_LITERALS ? literal_expr(f->ctx, f->body->len - 1, p ? p->shape : SCALAR)
                                                  : NULL;
    }
    if (!can_open(p) || f->out->opened->len == MOST_OPENED)
        return NULL;
    g_ptr_array_add(f->out->opened, p);
    const rule *r = g_ptr_array_index(p->rules, 0);
    const term *renamed = bind_head(f, r, &l);
    expr *value = renamed ? take_in_rule(f, r, renamed) : NULL;
    if (value && p->offset)
        value = pair_exprs(f->ctx, COMBINE_SUM, p->combined_shape, p->offset, value);
    return value ? transform_expr(f->ctx, p->transform, p->shape, value) : NULL;
}

/* What the rule gives its atom, or NULL. */
static expr *take_in_rule(flattening *f, const rule *r, const term *renamed) {
    expr **values = context_new(f->ctx, expr *, r->body_count + 1);
    for (uint32_t i = 0; i < r->body_count; i++) {
        literal l = r->body[i];
        l.terms = context_new(f->ctx, term, l.arity + 1);
        for (uint32_t j = 0; j < l.arity; j++)
            l.terms[j] = r->body[i].terms[j].is_variable ? renamed[r->body[i].terms[j].index] : r->body[i].terms[j];
        if (!(values[i] = take_in_literal(f, l)))
            return NULL;
    }
    expr *value = with_values(f->ctx, r->neuron, values);
    if (!r->weight)
        return value;
    value = wrap_expr(f->ctx, EXPR_WEIGHTED, r->shape, value);
    value->weight = r->weight;
    return value;
}

static bool flatten(flattening *f, const rule *r) {
    term *same = context_new(f->ctx, term, r->variable_count);
    for (uint32_t v = 0; v < r->variable_count; v++)
        same[v] = (term){true, v};
    g_array_append_vals(f->variables, r->variables, r->variable_count);
    f->out->value = take_in_rule(f, r, same);
    f->out->flat = *r;
    f->out->flat.body = (literal *)f->body->data;
    f->out->flat.body_count = f->body->len;
    f->out->flat.variables = (variable *)f->variables->data;
    f->out->flat.variable_count = f->variables->len;
    return f->out->value;
}

/* ---- Sides ---- */

static bool reads_any(const literal *l, const bool *variables) {
    for (const term *t = l->terms; t < l->terms + l->arity; t++)
        if (t->is_variable && variables[t->index])
            return true;
    return false;
}

/* The candidate's variable, and those outside the head that a chain of literals ties to it. */
static const bool *tied_to_candidate(const flattening *f) {
    const rule *r = &f->out->flat;
    bool *is_tied = context_new(f->ctx, bool, r->variable_count);
    is_tied[f->candidate.index] = true;
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (const literal *l = r->body; l < r->body + r->body_count; l++)
            for (const term *t = l->terms; reads_any(l, is_tied) && t < l->terms + l->arity; t++)
                if (t->is_variable && !is_tied[t->index] && !has_term(&r->head, *t))
                    has_grown = is_tied[t->index] = true;
    }
    return is_tied;
}

static bool tests_difference(const flattening *f, const literal *l) {
    const bool differs =
        l->negated ? l->special == LRNN_GOAL_EQ : l->special == LRNN_GOAL_NEQ || l->special == LRNN_GOAL_ALLDIFF;
    return (differs || is_inequality(l)) && l->arity == 2 && has_term(l, f->candidate);
}

static bool has_only_keys(const flattening *f, const literal *l) {
    for (const term *t = l->terms; t < l->terms + l->arity; t++)
        if (t->is_variable && (same_term(*t, f->opposite) || !has_term(&f->out->flat.head, *t)))
            return false;
    return true;
}

bool find_sides(sided_rule *out, context *ctx, const rule *r, uint32_t argument, bool shares_keys) {
    *out = (sided_rule){.argument = argument, .opened = context_list(ctx), .has_many = has_many_groundings(r)};
    flattening f = {ctx,
                    out,
                    context_array(ctx, sizeof(literal)),
                    context_array(ctx, sizeof(variable)),
                    .candidate = r->head.terms[argument],
                    .opposite = r->head.terms[argument ? 0 : r->head.arity - 1]};
    const literal others = {.arity = r->head.arity - 1, .terms = r->head.terms + (argument == 0)};
    if (!f.candidate.is_variable || has_term(&others, f.candidate) || !is_plain(r) || !flatten(&f, r))
        return false;
    if (out->opened->len && (out->has_many || r->duplicate_groundings)) /* the flat rule might count them otherwise */
        return false;
    const bool *is_tied = tied_to_candidate(&f);
    out->sides = context_new(ctx, uint8_t, f.body->len + 1);
    FOR_EACH_VALUE (literal, l, f.body) {
        const bool knows_both = reads_any(&l, is_tied) && f.opposite.is_variable && has_term(&l, f.opposite);
        if (knows_both ? !tests_difference(&f, &l) : is_condition(&l))
            return false;
        out->has_tests |= knows_both;
        out->sides[l_at] = knows_both                             ? LEFT_OUT
                           : reads_any(&l, is_tied)               ? ON_CANDIDATE
                           : shares_keys && has_only_keys(&f, &l) ? 0
                                                                  : ON_QUERY;
    }
    return !out->has_many || r->aggregation == AGGREGATE_SUM || r->aggregation == AGGREGATE_AVG;
}

/* ---- The rule of one side ---- */

static bool is_on_side(const sided_rule *sided, uint32_t index, unsigned side) {
    return sided->sides[index] == side || sided->sides[index] == 0;
}

static bool side_reads(const sided_rule *sided, unsigned side, term t) {
    for (uint32_t i = 0; t.is_variable && i < sided->flat.body_count; i++)
        if (is_on_side(sided, i, side) && has_term(&sided->flat.body[i], t))
            return true;
    return false;
}

bool rule_of_side(rule *out, uint64_t *arguments, context *ctx, const sided_rule *sided, unsigned side) {
    const rule *flat = &sided->flat;
    *out = *flat;
    out->weight = NULL;
    out->aggregation = sided->has_many ? flat->aggregation : AGGREGATE_SUM;
    out->body = context_new(ctx, literal, flat->body_count + 1);
    out->head.terms = context_new(ctx, term, flat->head.arity);
    out->position = out->body_count = out->head.arity = 0;
    for (uint32_t i = 0; i < flat->body_count; i++)
        if (is_on_side(sided, i, side))
            out->body[out->body_count++] = flat->body[i];
    *arguments = 0;
    for (uint32_t i = 0; i < flat->head.arity; i++) {
        const term t = flat->head.terms[i];
        const bool is_key = side_reads(sided, ON_CANDIDATE, t);
        const bool is_repeat =
            has_term(&(literal){.arity = i, .terms = flat->head.terms}, t) ||
            has_term(&(literal){.arity = flat->head.arity - i - 1, .terms = flat->head.terms + i + 1}, t);
        if (i == sided->argument || !(side == ON_QUERY ? !is_key || is_repeat || side_reads(sided, side, t) : is_key))
            continue;
        *arguments |= (uint64_t)1 << i;
        out->head.terms[out->head.arity++] = t;
    }
    if (side == ON_CANDIDATE)
        out->head.terms[out->head.arity++] = flat->head.terms[sided->argument];
    for (uint32_t v = 0; v < flat->variable_count; v++)
        if (ranges_over_domain(out, v) && !ranges_over_domain(flat, v))
            return false;
    return true;
}

expr *value_on_side(context *ctx, const sided_rule *sided, unsigned side, const expr *e) {
    expr **values = context_new(ctx, expr *, sided->flat.body_count + 1);
    for (uint32_t i = 0, count = 0; i < sided->flat.body_count; i++) {
        const predicate *p = sided->flat.body[i].predicate;
        if (is_on_side(sided, i, side))
            values[i] = literal_expr(ctx, count++, p ? p->shape : SCALAR);
    }
    return with_values(ctx, e, values);
}

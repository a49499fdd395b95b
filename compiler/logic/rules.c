/* Answers questions about rules, and makes the predicates, rules and expressions that the back end adds to them. */
#include "logic/logic.h"

/* ---- Questions ---- */

bool has_term(const literal *l, term t) {
    for (uint32_t i = 0; i < l->arity; i++)
        if (same_term(l->terms[i], t))
            return true;
    return false;
}

void mark_variables(bool *marks, const term *terms, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        if (terms[i].is_variable)
            marks[terms[i].index] = true;
}

bool occurs_in_rule(const rule *r, term t) {
    for (const literal *l = r->body; l < r->body + r->body_count; l++)
        if (has_term(l, t))
            return true;
    return has_term(&r->head, t);
}

static bool occurs_positively(const rule *r, term t) {
    for (const literal *l = r->body; l < r->body + r->body_count; l++)
        if (is_positive(l) && has_term(l, t))
            return true;
    return false;
}

bool is_computed(const rule *r, term t) {
    for (const literal *l = r->body; l < r->body + r->body_count; l++)
        if (has_term(&(literal){.arity = count_results(l), .terms = l->terms}, t))
            return true;
    return false;
}

bool ranges_over_domain(const rule *r, uint32_t variable_index) {
    const term t = {true, variable_index};
    if (has_term(&(literal){.arity = r->key_count, .terms = r->head.terms + r->head.arity - r->key_count}, t))
        return false;
    for (const literal *l = r->body; l < r->body + r->body_count; l++)
        if (has_term(l, t) && (is_positive(l) || lists_constants(l)))
            return false;
    return occurs_in_rule(r, t) && !is_computed(r, t);
}

bool can_add_constant(const rule *r, uint32_t argument) {
    const term t = r->head.terms[argument];
    return !r->fold && !occurs_positively(r, t) &&
           !(t.is_variable && (ranges_over_domain(r, t.index) || is_computed(r, t)));
}

bool reads_domain(const rule *r) {
    for (uint32_t i = 0; i < r->variable_count; i++)
        if (ranges_over_domain(r, i))
            return true;
    return false;
}

bool defines_domain(const rule *r) {
    for (uint32_t i = 0; i < r->head.arity; i++)
        if (can_add_constant(r, i))
            return true;
    return false;
}

uint32_t count_visible(const rule *r, uint32_t before) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < before; i++)
        count += r->body[i].visible;
    return count;
}

bool gives_fact(const program *prog, const rule *r) {
    return !r->neuron && !(prog->preset == PRESET_FUZZY && r->weight && r->weight->learnable);
}

/* ---- Making ---- */

predicate *add_internal_predicate(context *ctx, program *prog, const char *name, uint32_t arity, lrnn_shape shape,
                                  span where) {
    predicate *p = context_new(ctx, predicate, 1);
    *p = (predicate){.id = prog->predicates->len,
                     .name = name,
                     .arity = arity,
                     .span = where,
                     .shape = shape,
                     .combined_shape = shape,
                     .rules = context_list(ctx),
                     .facts = context_list(ctx),
                     .is_internal = true};
    g_ptr_array_add(prog->predicates, p);
    return p;
}

rule *add_internal_rule(context *ctx, program *prog, const rule *source) {
    rule *r = context_new(ctx, rule, 1);
    *r = *source;
    r->id = r->family = prog->rules->len;
    r->is_internal = true;
    g_ptr_array_add(prog->rules, r);
    return r;
}

rule *add_rule_over_variables(context *ctx, program *prog, const rule *origin, uint32_t variable_count,
                              uint32_t body_count) {
    const rule blank = {.span = origin->span,
                        .text = origin->text,
                        .body_count = body_count,
                        .body = context_new(ctx, literal, body_count),
                        .variable_count = variable_count,
                        .variables = context_new(ctx, variable, variable_count),
                        .aggregation = AGGREGATE_SUM,
                        .shape = SCALAR};
    for (uint32_t i = 0; i < variable_count; i++)
        blank.variables[i].name = context_format(ctx, "V%u", i);
    return add_internal_rule(ctx, prog, &blank);
}

literal literal_over_variables(context *ctx, predicate *p, uint32_t count, const bool *skipped) {
    literal made = {.span = p->span, .predicate = p, .visible = true, .terms = context_new(ctx, term, count)};
    for (uint32_t i = 0; i < count; i++)
        if (!skipped || !skipped[i])
            made.terms[made.arity++] = (term){true, i};
    return made;
}

expr *make_expr(context *ctx, expr_kind kind, lrnn_shape shape, uint32_t input_count) {
    expr *e = context_new(ctx, expr, 1);
    *e = (expr){.kind = kind, .shape = shape, .input_count = input_count};
    e->inputs = context_new(ctx, expr *, input_count);
    return e;
}

expr *copy_expr(context *ctx, const expr *source) {
    expr *e = context_new(ctx, expr, 1);
    *e = *source;
    e->inputs = context_new(ctx, expr *, e->input_count);
    for (uint32_t i = 0; i < e->input_count; i++)
        e->inputs[i] = source->inputs[i];
    return e;
}

expr *wrap_expr(context *ctx, expr_kind kind, lrnn_shape shape, expr *input) {
    expr *e = make_expr(ctx, kind, shape, 1);
    e->inputs[0] = input;
    return e;
}

expr *literal_expr(context *ctx, uint32_t index, lrnn_shape shape) {
    expr *e = make_expr(ctx, EXPR_LITERAL, shape, 0);
    e->literal = index;
    return e;
}

expr *weight_expr(context *ctx, weight *w) {
    expr *e = make_expr(ctx, EXPR_WEIGHT, w->shape, 0);
    e->weight = w;
    return e;
}

expr *number_expr(context *ctx, double number) {
    expr *e = make_expr(ctx, EXPR_NUMBER, SCALAR, 0);
    e->number = number;
    return e;
}

expr *transform_expr(context *ctx, transform function, lrnn_shape shape, expr *input) {
    if (function.kind == TRANSFORM_IDENTITY)
        return input;
    expr *e = wrap_expr(ctx, EXPR_TRANSFORM, shape, input);
    e->transform = function;
    return e;
}

expr *dropout_expr(context *ctx, double rate, expr *input) {
    if (rate == 0)
        return input;
    expr *e = wrap_expr(ctx, EXPR_DROPOUT, input->shape, input);
    e->number = rate;
    return e;
}

expr *combine_exprs(context *ctx, combination kind, lrnn_shape shape, const GPtrArray *inputs) {
    if (inputs->len == 1)
        return g_ptr_array_index(inputs, 0);
    expr *e = make_expr(ctx, EXPR_COMBINE, shape, inputs->len);
    e->combination = kind;
    for (guint i = 0; i < inputs->len; i++)
        e->inputs[i] = g_ptr_array_index(inputs, i);
    return e;
}

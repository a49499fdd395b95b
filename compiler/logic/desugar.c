/* Copies the checked program, and in the copy rewrites the rarer parts of the language as internal predicates and
 * rules, so that later passes never meet them. For example,
 *
 *     q(X) :- a(X), !e(X,_).    becomes    q(X) :- a(X), !e(X).    e(V0) :- *e(V0,V1).
 *
 * where e/1 is internal, and so is no predicate that the template or the data could name. */
#include "logic/logic.h"

#include <string.h>

static void define(rule *r, literal head) {
    r->head = head;
    g_ptr_array_add(head.predicate->rules, r);
}

static expr *scalar_pair(context *ctx, combination kind, expr *left, expr *right) {
    GPtrArray *inputs = context_list(ctx);
    g_ptr_array_add(inputs, left);
    g_ptr_array_add(inputs, right);
    return combine_exprs(ctx, kind, SCALAR, inputs);
}

/* exp(body[0] - body[1]) */
static expr *shifted_exponential(context *ctx) {
    expr *peak = scalar_pair(ctx, COMBINE_PRODUCT, number_expr(ctx, -1), literal_expr(ctx, 1, SCALAR));
    expr *shifted = scalar_pair(ctx, COMBINE_SUM, literal_expr(ctx, 0, SCALAR), peak);
    return transform_expr(ctx, (transform){.kind = TRANSFORM_EXP}, SCALAR, shifted);
}

static rule *add_softmax_step(context *ctx, program *prog, const rule *origin, const literal *body, uint32_t count) {
    rule *made = add_rule_over_variables(ctx, prog, origin, origin->head.arity, count);
    memcpy(made->body, body, count * sizeof *body);
    return made;
}

static literal softmax_part(context *ctx, program *prog, const rule *r, const char *part, const bool *skipped) {
    const char *name = context_format(ctx, "%s:%s", r->head.predicate->name, part);
    predicate *p = add_internal_predicate(ctx, prog, name, 0, SCALAR, r->span);
    const literal made = literal_over_variables(ctx, p, r->head.arity, skipped);
    p->arity = made.arity;
    return made;
}

/* score(X,Y) is the rule's average; peak(X) is the greatest score, total(X) the sum of exp(score - peak), and the head
 * gets exp(score - peak) / total. */
static void expand_softmax(context *ctx, program *prog, rule *r) {
    const literal parts[] = {softmax_part(ctx, prog, r, "score", NULL),
                             softmax_part(ctx, prog, r, "peak", r->softmax_over),
                             softmax_part(ctx, prog, r, "total", r->softmax_over)};
    rule *peak = add_softmax_step(ctx, prog, r, parts, 1);
    peak->neuron = literal_expr(ctx, 0, SCALAR);
    peak->aggregation = AGGREGATE_MAX;
    define(peak, parts[1]);

    rule *total = add_softmax_step(ctx, prog, r, parts, 2);
    total->neuron = shifted_exponential(ctx);
    define(total, parts[2]);

    rule *share = add_softmax_step(ctx, prog, r, parts, 3);
    const transform inverse = {.kind = TRANSFORM_INVERSE};
    share->neuron = scalar_pair(ctx, COMBINE_PRODUCT, shifted_exponential(ctx),
                                transform_expr(ctx, inverse, SCALAR, literal_expr(ctx, 2, SCALAR)));
    share->head = literal_over_variables(ctx, r->head.predicate, r->head.arity, NULL);
    share->weight = r->weight;
    share->shape = r->shape;
    guint at = 0;
    g_ptr_array_find(r->head.predicate->rules, r, &at);
    g_ptr_array_index(r->head.predicate->rules, at) = share;

    r->weight = NULL;
    r->shape = SCALAR;
    r->aggregation = AGGREGATE_AVG;
    r->head.predicate = parts[0].predicate;
    define(r, r->head);
}

static bool is_wildcard(const rule *r, term t) {
    return t.is_variable && strcmp(r->variables[t.index].name, "_") == 0;
}

/* !e(X,_) becomes !some(X), with some(X) :- *e(X,_). The new predicate keeps the name, for messages. */
static void project_negation(context *ctx, program *prog, const rule *r, literal *negated) {
    bool *skipped = context_new(ctx, bool, negated->arity);
    term *kept = context_new(ctx, term, negated->arity);
    uint32_t arity = 0;
    for (uint32_t i = 0; i < negated->arity; i++) {
        skipped[i] = is_wildcard(r, negated->terms[i]);
        if (!skipped[i])
            kept[arity++] = negated->terms[i];
    }
    if (arity == negated->arity)
        return;
    predicate *some = add_internal_predicate(ctx, prog, negated->predicate->name, arity, SCALAR, negated->span);
    rule *projection = add_rule_over_variables(ctx, prog, r, negated->arity, 1);
    for (uint32_t i = 0; i < negated->arity; i++)
        projection->variables[i].type = skipped[i] ? r->variables[negated->terms[i].index].type : NULL;
    projection->body[0] = literal_over_variables(ctx, negated->predicate, negated->arity, NULL);
    projection->body[0].visible = false;
    define(projection, literal_over_variables(ctx, some, negated->arity, skipped));
    negated->predicate = some;
    negated->arity = arity;
    negated->terms = kept;
}

static void number_positions(const program *prog, const predicate *p) {
    uint32_t position = 0;
    for (int facts = 0; facts <= 1; facts++)
        FOR_EACH (rule, r, p->rules) {
            if (gives_fact(prog, r) == facts)
                r->position = position++;
        }
}

void number_rules(const program *prog) {
    FOR_EACH (predicate, p, prog->predicates) {
        number_positions(prog, p);
    }
}

static predicate *copy_of(const program *copy, const predicate *p) {
    return p ? g_ptr_array_index(copy->predicates, p->id) : NULL;
}

static literal *copy_body(context *ctx, const program *copy, const rule *source) {
    literal *body = context_new(ctx, literal, source->body_count);
    for (uint32_t i = 0; i < source->body_count; i++) {
        body[i] = source->body[i];
        body[i].predicate = copy_of(copy, source->body[i].predicate);
    }
    return body;
}

/* The braces become the one rule of a predicate, which is named after the aggregate. */
static void define_aggregate(context *ctx, program *prog, const rule *r, literal *l) {
    rule *tuples = l->tuples = add_internal_rule(ctx, prog, l->tuples);
    tuples->text = r->text;
    tuples->span = r->span;
    tuples->body = copy_body(ctx, prog, tuples);
    tuples->variable_count = r->variable_count;
    tuples->variables = r->variables;
    tuples->shape = SCALAR;
    tuples->head.predicate = l->predicate =
        add_internal_predicate(ctx, prog, fold_name(tuples->fold), l->arity, SCALAR, l->span);
    define(tuples, tuples->head);
}

/* It shares what no pass changes: weights, expressions, terms, constants and facts. */
static program *copy_program(context *ctx, const program *written) {
    program *copy = context_new(ctx, program, 1);
    *copy = *written;
    copy->predicates = context_list(ctx);
    copy->rules = context_list(ctx);
    copy->weights = context_list(ctx);
    g_ptr_array_extend(copy->weights, written->weights, NULL, NULL);
    FOR_EACH (predicate, source, written->predicates) {
        predicate *p = memcpy(context_new(ctx, predicate, 1), source, sizeof *p);
        p->rules = context_list(ctx);
        g_ptr_array_add(copy->predicates, p);
    }
    FOR_EACH (rule, source, written->rules) {
        rule *r = memcpy(context_new(ctx, rule, 1), source, sizeof *r);
        r->head.predicate = copy_of(copy, source->head.predicate);
        r->body = copy_body(ctx, copy, source);
        g_ptr_array_add(copy->rules, r);
        g_ptr_array_add(r->head.predicate->rules, r);
    }
    return copy;
}

program *desugar(context *ctx, const program *written) {
    program *prog = copy_program(ctx, written);
    predicate *evaluated[LRNN_GOAL_ELEMENT + 1] = {0};
    FOR_EACH (rule, r, prog->rules) {
        r->family = r->id;
        if (r->aggregation == AGGREGATE_ELMAX || r->aggregation == AGGREGATE_ELMIN) {
            r->aggregation = r->aggregation == AGGREGATE_ELMAX ? AGGREGATE_MAX : AGGREGATE_MIN;
            r->by_lanes = true;
        }
        if (r->neuron)
            r->neuron = dropout_expr(ctx, r->dropout, r->neuron);
        if (r->neuron && r->aggregation == AGGREGATE_SOFTMAX)
            expand_softmax(ctx, prog, r);
        for (literal *l = r->body; l < r->body + r->body_count; l++) {
            if (l->negated && l->predicate)
                project_negation(ctx, prog, r, l);
            if (l->tuples)
                define_aggregate(ctx, prog, r, l);
            if (!l->visible || !l->special)
                continue;
            const char *name = context_format(ctx, "@%s", special_name(l->special));
            if (!evaluated[l->special])
                evaluated[l->special] = add_internal_predicate(ctx, prog, name, l->arity, SCALAR, l->span);
            l->predicate = evaluated[l->special];
        }
    }
    number_rules(prog);
    return prog;
}

void verify_desugared(const program *prog) {
    FOR_EACH (rule, r, prog->rules) {
        g_assert(r->id == r_at && r->head.predicate == copy_of(prog, r->head.predicate));
        g_assert(!r->neuron || r->aggregation != AGGREGATE_SOFTMAX);
        g_assert(r->aggregation != AGGREGATE_ELMAX && r->aggregation != AGGREGATE_ELMIN);
        for (const literal *l = r->body; l < r->body + r->body_count; l++) {
            g_assert(l->predicate == copy_of(prog, l->predicate) && (l->predicate || !l->visible));
            for (uint32_t i = 0; l->negated && l->predicate && i < l->arity; i++)
                g_assert(!is_wildcard(r, l->terms[i]));
        }
    }
}

static void print_literal(GString *out, const program *prog, const rule *r, const literal *l) {
    const bool is_hidden = l != &r->head && is_positive(l) && !l->visible;
    const bool is_special = !l->predicate || (l->special && l->predicate->name[0] == '@');
    if (l->formula) {
        print_formula(out, prog, r, l->text, l->terms);
        return;
    }
    g_string_append(out, l->negated ? "!" : is_hidden ? "*" : "");
    g_string_append_printf(out, is_special ? "@%s" : "%s", is_special ? special_name(l->special) : l->predicate->name);
    for (uint32_t i = 0; i < l->arity; i++) {
        const term t = l->terms[i];
        const constant *c = t.is_variable ? NULL : g_ptr_array_index(prog->constants, t.index);
        const char *type = c ? c->type : r->variables[t.index].type;
        g_string_append_printf(out, "%s%s%s%s", i ? ", " : "(", type ? type : "", type ? ":" : "",
                               c ? c->name : r->variables[t.index].name);
    }
    g_string_append(out, l->arity ? ")" : "");
}

void print_desugared(GString *out, const program *prog) {
    FOR_EACH (rule, r, prog->rules) {
        g_string_append(out, r->is_internal ? "internal: " : "");
        print_literal(out, prog, r, &r->head);
        for (uint32_t i = 0; i < r->body_count; i++) {
            g_string_append(out, i ? ", " : " :- ");
            print_literal(out, prog, r, &r->body[i]);
        }
        g_string_append_printf(out, r->neuron ? ". [%s]\n" : ".\n", aggregation_name(r->aggregation));
    }
}

/* Finds what the trainer must know of each predicate to judge its targets: the range of its values, whether it ends
 * in a sigmoid, and the arguments that tell several targets apart.
 *
 * A range comes from interval arithmetic, and may be too wide but never too narrow. A function counts with its whole
 * range, so under `q :- <2> h. [transformation=identity]` with a sigmoid h, q lies from 0 to 2. */
#include "neural/neural.h"

#include "logic/build.h"

#include <math.h>

/* Each pass narrows the ranges through one more layer of rules, at least. */
enum { MOST_PASSES = 8 };

#define ANY ((lrnn_interval){-INFINITY, INFINITY})
#define EMPTY ((lrnn_interval){INFINITY, -INFINITY})
#define NOT_NEGATIVE ((lrnn_interval){0, INFINITY})
#define UNIT ((lrnn_interval){0, 1})

static lrnn_interval just(double value) {
    return (lrnn_interval){value, value};
}

static lrnn_interval either(lrnn_interval a, lrnn_interval b) {
    return (lrnn_interval){fmin(a.least, b.least), fmax(a.most, b.most)};
}

static lrnn_interval plus(lrnn_interval a, lrnn_interval b) {
    return (lrnn_interval){a.least + b.least, a.most + b.most};
}

static lrnn_interval product_of_ends(double a, double b) {
    return just(a == 0 || b == 0 ? 0 : a * b);
}

static lrnn_interval times(lrnn_interval a, lrnn_interval b) {
    return either(either(product_of_ends(a.least, b.least), product_of_ends(a.least, b.most)),
                  either(product_of_ends(a.most, b.least), product_of_ends(a.most, b.most)));
}

/* Of a sum of any number of them. */
static lrnn_interval repeated(lrnn_interval each) {
    return times(each, (lrnn_interval){1, INFINITY});
}

static lrnn_interval weight_range(const weight *w) {
    if (!w)
        return just(1);
    return w->learnable || !w->values || !is_scalar(w->shape) ? ANY : just(w->values[0]);
}

static lrnn_interval transformed(transform_kind kind, lrnn_interval input) {
    switch (kind) {
    case TRANSFORM_IDENTITY:
    case TRANSFORM_TRANSPOSE:
    case TRANSFORM_SLICE:
    case TRANSFORM_RESHAPE:
        return input;
    case TRANSFORM_REVERSE:
        return (lrnn_interval){1 - input.most, 1 - input.least};
    case TRANSFORM_TANH:
        return (lrnn_interval){-1, 1};
    case TRANSFORM_SIGMOID:
    case TRANSFORM_LUKASIEWICZ:
    case TRANSFORM_SIGNUM:
    case TRANSFORM_SOFTMAX:
    case TRANSFORM_SPARSEMAX:
        return UNIT;
    case TRANSFORM_RELU:
    case TRANSFORM_EXP:
    case TRANSFORM_SQRT:
        return NOT_NEGATIVE;
    default:
        return ANY;
    }
}

/* Of a combination so far, and one more input. */
static lrnn_interval combined(combination kind, lrnn_interval so_far, lrnn_interval input) {
    switch (kind) {
    case COMBINE_SUM:
    case COMBINE_CROSSSUM:
        return plus(so_far, input);
    case COMBINE_ELPRODUCT:
        return times(so_far, input);
    case COMBINE_AVG:
    case COMBINE_MAX:
    case COMBINE_MIN:
    case COMBINE_CONCAT:
    case COMBINE_STACK:
        return either(so_far, input);
    case COMBINE_COSSIM:
        return (lrnn_interval){-1, 1};
    default:
        return ANY;
    }
}

/* Some combinations change even a lone input. */
static lrnn_interval finished(combination kind, lrnn_interval inputs) {
    return kind == COMBINE_SOFTMAX || kind == COMBINE_SPARSEMAX ? UNIT : kind == COMBINE_COUNT ? NOT_NEGATIVE : inputs;
}

static lrnn_interval expr_range(const expr *e, const rule *r) {
    switch (e->kind) {
    case EXPR_LITERAL:
        return r && r->body[e->literal].predicate ? r->body[e->literal].predicate->range : ANY;
    case EXPR_WEIGHT:
        return weight_range(e->weight);
    case EXPR_NUMBER:
        return just(e->number);
    case EXPR_WEIGHTED:
        return times(weight_range(e->weight), expr_range(e->inputs[0], r));
    case EXPR_TRANSFORM:
        return transformed(e->transform.kind, expr_range(e->inputs[0], r));
    case EXPR_COMBINE: {
        lrnn_interval inputs = expr_range(e->inputs[0], r);
        for (uint32_t i = 1; i < e->input_count; i++)
            inputs = combined(e->combination, inputs, expr_range(e->inputs[i], r));
        return finished(e->combination, inputs);
    }
    default:
        return ANY;
    }
}

/* Of what the rule gives its atom. */
static lrnn_interval rule_range(const rule *r) {
    const lrnn_interval neuron = r->neuron ? expr_range(r->neuron, r) : just(1);
    const lrnn_interval aggregate = r->aggregation == AGGREGATE_SUM       ? repeated(neuron)
                                    : r->aggregation == AGGREGATE_COUNT   ? NOT_NEGATIVE
                                    : r->aggregation == AGGREGATE_SOFTMAX ? UNIT
                                                                          : neuron;
    return times(weight_range(r->weight), aggregate);
}

/* An atom may lack any of its rules. Its facts pass through no function, unless they are inputs of a disjunction. */
static lrnn_interval predicate_range(const predicate *p) {
    lrnn_interval facts = EMPTY, inputs = p->offset ? expr_range(p->offset, NULL) : EMPTY;
    FOR_EACH (rule, r, p->rules) {
        const lrnn_interval given = rule_range(r);
        const bool is_first = inputs.least > inputs.most;
        inputs = is_first ? given : either(either(inputs, given), combined(p->combination, inputs, given));
        if (!r->neuron && !(p->is_disjunction && r->weight && r->weight->learnable))
            facts = either(facts, r->weight || !p->offset || p->offset_is_implied ? weight_range(r->weight) : ANY);
    }
    FOR_EACH (fact, f, p->facts) {
        if (!(p->is_disjunction && f->weight && f->weight->learnable))
            facts = either(facts, weight_range(f->weight));
    }
    if (p->rules->len == 0 && !p->is_disjunction)
        return ANY;
    return either(facts, transformed(p->transform.kind, p->is_disjunction ? ANY : finished(p->combination, inputs)));
}

static bool passes_lone_input(combination kind) {
    return kind == COMBINE_SUM || kind == COMBINE_AVG || kind == COMBINE_MAX || kind == COMBINE_MIN;
}

static bool is_sigmoid(const expr *e, const rule *r) {
    switch (e->kind) {
    case EXPR_LITERAL:
        return r->body[e->literal].predicate && r->body[e->literal].predicate->ends_in_sigmoid;
    case EXPR_TRANSFORM:
        return e->transform.kind == TRANSFORM_SIGMOID ||
               (e->transform.kind == TRANSFORM_IDENTITY && is_sigmoid(e->inputs[0], r));
    case EXPR_COMBINE:
        return e->input_count == 1 && passes_lone_input(e->combination) && is_sigmoid(e->inputs[0], r);
    default:
        return false;
    }
}

static bool ends_in_sigmoid(const predicate *p) {
    if (p->transform.kind != TRANSFORM_IDENTITY)
        return p->transform.kind == TRANSFORM_SIGMOID;
    if (p->offset || p->rules->len != 1 || !passes_lone_input(p->combination))
        return false;
    const rule *r = g_ptr_array_index(p->rules, 0);
    const bool stays_between =
        r->aggregation != AGGREGATE_SUM && r->aggregation != AGGREGATE_COUNT && r->aggregation != AGGREGATE_SOFTMAX;
    return stays_between && !r->weight && r->neuron && is_sigmoid(r->neuron, r);
}

static uint64_t constant_arguments(const predicate *p) {
    uint64_t in_all = p->rules->len ? UINT64_MAX : 0;
    FOR_EACH (rule, r, p->rules) {
        uint64_t in_head = 0;
        for (uint32_t i = 0; i < p->arity; i++)
            in_head |= (uint64_t)!r->head.terms[i].is_variable << i;
        in_all &= in_head;
    }
    return in_all;
}

void find_ranges(program *prog) {
    FOR_EACH (predicate, p, prog->predicates) {
        p->range = ANY;
        p->target_arguments = constant_arguments(p);
    }
    bool has_narrowed = true;
    for (int pass = 0; has_narrowed && pass < MOST_PASSES; pass++) {
        has_narrowed = false;
        FOR_EACH (predicate, p, prog->predicates) {
            const lrnn_interval range = predicate_range(p);
            if (range.least > p->range.least || range.most < p->range.most) {
                p->range = range;
                has_narrowed = true;
            }
            if (!p->ends_in_sigmoid && ends_in_sigmoid(p))
                has_narrowed = p->ends_in_sigmoid = true;
        }
    }
}

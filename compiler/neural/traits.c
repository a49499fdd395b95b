/* Finds what the trainer must know of the template as it is written, beyond how to compute it.
 *
 * To judge a predicate's targets, it needs the range of its values, whether it ends in a sigmoid, and the arguments
 * that tell several targets apart. A range comes from interval arithmetic, and may be too wide but never too narrow. A
 * function counts with its whole range, so under `q :- <2> h. [transformation=identity]` with a sigmoid h, q lies from
 * 0 to 2.
 *
 * To prune, it needs the rules that cannot go without changing their predicate's atom neuron: see lrnn_predicate. */
#include "neural/neural.h"

#include <math.h>

static bool is_learned(const weight *w) {
    return w && w->learnable;
}

/* ---- Ranges ---- */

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
    if (kind == TRANSFORM_REVERSE)
        return (lrnn_interval){1 - input.most, 1 - input.least};
    return transform_has(kind, MOVES) ? input : transform_range(kind);
}

/* Of a product or a noisy or of any number of them. */
static lrnn_interval multiplied(lrnn_interval each) {
    return each.least >= 0 && each.most <= 1 ? UNIT : ANY;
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
    case COMBINE_NOISYOR:
        return multiplied(either(so_far, input));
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

static lrnn_interval expr_range(const lrnn_predicate *known, const expr *e, const rule *r) {
    switch (e->kind) {
    case EXPR_LITERAL:
        return r && r->body[e->literal].predicate ? known[r->body[e->literal].predicate->id].range : ANY;
    case EXPR_WEIGHT:
        return weight_range(e->weight);
    case EXPR_NUMBER:
        return just(e->number);
    case EXPR_WEIGHTED:
        return times(weight_range(e->weight), expr_range(known, e->inputs[0], r));
    case EXPR_TRANSFORM:
        return transformed(e->transform.kind, expr_range(known, e->inputs[0], r));
    case EXPR_ELEMENT:
        return expr_range(known, e->inputs[0], r);
    case EXPR_COMBINE: {
        lrnn_interval inputs = expr_range(known, e->inputs[0], r);
        for (uint32_t i = 1; i < e->input_count; i++)
            inputs = combined(e->combination, inputs, expr_range(known, e->inputs[i], r));
        return finished(e->combination, inputs);
    }
    default:
        return ANY;
    }
}

static bool multiplies_groundings(const rule *r) {
    return r->aggregation == AGGREGATE_PRODUCT || r->aggregation == AGGREGATE_NOISYOR;
}

/* Of what the rule gives its atom. */
static lrnn_interval rule_range(const lrnn_predicate *known, const rule *r) {
    const lrnn_interval neuron = r->neuron ? expr_range(known, r->neuron, r) : just(1);
    const lrnn_interval aggregate = r->aggregation == AGGREGATE_SUM       ? repeated(neuron)
                                    : r->aggregation == AGGREGATE_COUNT   ? NOT_NEGATIVE
                                    : r->aggregation == AGGREGATE_SOFTMAX ? UNIT
                                    : multiplies_groundings(r)            ? multiplied(neuron)
                                                                          : neuron;
    return times(weight_range(r->weight), aggregate);
}

/* An atom may lack any of its rules. Its facts pass through no function, unless they are inputs of a disjunction. */
static lrnn_interval predicate_range(const lrnn_predicate *known, const predicate *p) {
    lrnn_interval facts = EMPTY, inputs = p->offset ? expr_range(known, p->offset, NULL) : EMPTY;
    FOR_EACH (rule, r, p->rules) {
        const lrnn_interval given = rule_range(known, r);
        const bool is_first = inputs.least > inputs.most;
        inputs = is_first ? given : either(either(inputs, given), combined(p->combination, inputs, given));
        if (!r->neuron && !(p->is_disjunction && is_learned(r->weight)))
            facts = either(facts, r->weight || !p->offset || p->offset_is_implied ? weight_range(r->weight) : ANY);
    }
    FOR_EACH (fact, f, p->facts) {
        if (!(p->is_disjunction && is_learned(f->weight)))
            facts = either(facts, weight_range(f->weight));
    }
    if (p->rules->len == 0 && !p->is_disjunction)
        return ANY;
    return either(facts, transformed(p->transform.kind, p->is_disjunction ? ANY : finished(p->combination, inputs)));
}

static bool passes_lone_input(combination kind) {
    return kind == COMBINE_SUM || kind == COMBINE_AVG || kind == COMBINE_MAX || kind == COMBINE_MIN;
}

static bool is_sigmoid(const lrnn_predicate *known, const expr *e, const rule *r) {
    switch (e->kind) {
    case EXPR_LITERAL:
        return r->body[e->literal].predicate && known[r->body[e->literal].predicate->id].ends_in_sigmoid;
    case EXPR_TRANSFORM:
        return e->transform.kind == TRANSFORM_SIGMOID ||
               (e->transform.kind == TRANSFORM_IDENTITY && is_sigmoid(known, e->inputs[0], r));
    case EXPR_COMBINE:
        return e->input_count == 1 && passes_lone_input(e->combination) && is_sigmoid(known, e->inputs[0], r);
    default:
        return false;
    }
}

static bool ends_in_sigmoid(const lrnn_predicate *known, const predicate *p) {
    if (p->transform.kind != TRANSFORM_IDENTITY)
        return p->transform.kind == TRANSFORM_SIGMOID;
    if (p->offset || p->rules->len != 1 || !passes_lone_input(p->combination))
        return false;
    const rule *r = g_ptr_array_index(p->rules, 0);
    const bool stays_between = r->aggregation != AGGREGATE_SUM && r->aggregation != AGGREGATE_COUNT &&
                               r->aggregation != AGGREGATE_SOFTMAX && !multiplies_groundings(r);
    return stays_between && !r->weight && r->neuron && is_sigmoid(known, r->neuron, r);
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

static void find_ranges(lrnn_predicate *known, const program *prog) {
    FOR_EACH (predicate, p, prog->predicates) {
        known[p->id].range = ANY;
        known[p->id].target_arguments = constant_arguments(p);
    }
    bool has_narrowed = true;
    for (int pass = 0; has_narrowed && pass < MOST_PASSES; pass++) {
        has_narrowed = false;
        FOR_EACH (predicate, p, prog->predicates) {
            const lrnn_interval range = predicate_range(known, p);
            if (range.least > known[p->id].range.least || range.most < known[p->id].range.most) {
                known[p->id].range = range;
                has_narrowed = true;
            }
            if (!known[p->id].ends_in_sigmoid && ends_in_sigmoid(known, p))
                has_narrowed = known[p->id].ends_in_sigmoid = true;
        }
    }
}

/* ---- Anchors, which follow from how the front end settles an atom neuron ---- */

static bool has_typed_constant(const program *prog, const literal *l) {
    for (uint32_t i = 0; i < l->arity; i++)
        if (!l->terms[i].is_variable && ((const constant *)prog->constants->pdata[l->terms[i].index])->type)
            return true;
    return false;
}

static bool gives_types(const program *prog, const rule *r) {
    bool gives = has_typed_constant(prog, &r->head);
    for (uint32_t i = 0; i < r->body_count; i++)
        gives |= has_typed_constant(prog, &r->body[i]) || (r->body[i].tuples && gives_types(prog, r->body[i].tuples));
    return gives;
}

/* How statements shape their predicate's atom neuron. An anchor has all the influence that they have together. */
typedef struct {
    bool has_inputs;   /* a rule or a fact is an input of its atoms */
    bool has_weights;  /* one such has a weight */
    bool is_full;      /* one such has the shape of their combination, and is not broadcast to it */
    bool lends_offset; /* a rule makes facts with the offset for their value */
} influence;

static influence influence_of_rule(const program *prog, const predicate *p, const rule *r) {
    const bool is_input = !gives_fact(prog, r);
    return (influence){is_input, is_input && r->weight, lrnn_same_shape(r->shape, p->combined_shape),
                       !r->neuron && !r->weight && p->offset};
}

static influence influence_of_fact(const predicate *p, const fact *f) {
    const bool is_input = p->is_disjunction && is_learned(f->weight);
    return (influence){is_input, is_input, true, false};
}

static void add_influence(influence *all, influence one) {
    if (one.has_inputs != all->has_inputs) /* where there are inputs, only their shapes count */
        all->is_full &= all->has_inputs;
    all->has_inputs |= one.has_inputs;
    all->has_weights |= one.has_weights;
    all->is_full |= one.is_full && one.has_inputs == all->has_inputs;
    all->lends_offset |= one.lends_offset;
}

/* Without an offset, it is a weight or a second rule that makes a disjunction. */
static bool is_anchor(const predicate *p, influence all, influence one) {
    return (all.has_inputs ? one.has_inputs : one.lends_offset == all.lends_offset) && (one.is_full || !all.is_full) &&
           (p->offset || !p->is_disjunction || one.has_weights == all.has_weights);
}

static bool needs_all_rules(const predicate *p) {
    bool needs = p->combination >= COMBINE_CONCAT;
    FOR_EACH (rule, r, p->rules) {
        needs |= p->combination == COMBINE_PRODUCT && r->shape.rows != r->shape.cols;
    }
    return needs;
}

static void find_anchors(lrnn_predicate *made, lrnn_rule *rules, const program *prog, const predicate *p) {
    influence all = {0};
    uint32_t fact_makers = 0;
    FOR_EACH (rule, r, p->rules) {
        add_influence(&all, influence_of_rule(prog, p, r));
        fact_makers += gives_fact(prog, r);
    }
    FOR_EACH (fact, f, p->facts) {
        add_influence(&all, influence_of_fact(p, f));
        made->always_stays |= has_typed_constant(prog, &f->atom);
    }
    made->least_anchors = p->is_disjunction && !p->offset && !all.has_weights ? 2 : 1;
    FOR_EACH (fact, f, p->facts) {
        made->least_anchors *= !is_anchor(p, all, influence_of_fact(p, f));
    }
    uint32_t anchors = 0;
    FOR_EACH (rule, r, p->rules) {
        anchors += is_anchor(p, all, influence_of_rule(prog, p, r));
    }
    const bool pins_all = anchors < made->least_anchors || needs_all_rules(p);
    FOR_EACH (rule, r, p->rules) {
        const bool has_types = gives_types(prog, r);
        made->always_stays |= has_types;
        rules[r->id].is_anchor = is_anchor(p, all, influence_of_rule(prog, p, r));
        rules[r->id].is_pinned = pins_all || has_types;
    }
    const combination kind = p->combination;
    made->has_order = fact_makers > 1 || !(kind == COMBINE_SUM || kind == COMBINE_AVG || kind == COMBINE_COUNT ||
                                           kind == COMBINE_ELPRODUCT || kind == COMBINE_NOISYOR);
}

template_traits find_traits(context *ctx, const program *written) {
    const template_traits found = {context_new(ctx, lrnn_predicate, written->predicates->len),
                                   context_new(ctx, lrnn_rule, written->rules->len)};
    find_ranges(found.predicates, written);
    FOR_EACH (predicate, p, written->predicates) {
        find_anchors(&found.predicates[p->id], found.rules, written, p);
    }
    return found;
}

void verify_traits(const program *written, template_traits traits) {
    FOR_EACH (predicate, p, written->predicates) {
        const lrnn_predicate *own = &traits.predicates[p->id];
        uint32_t anchors = 0;
        bool all_pinned = true;
        FOR_EACH (rule, r, p->rules) {
            anchors += traits.rules[r->id].is_anchor;
            all_pinned &= traits.rules[r->id].is_pinned;
        }
        g_assert(anchors >= own->least_anchors || all_pinned);
        g_assert(!isnan(own->range.least) && !isnan(own->range.most));
    }
}

void print_traits(GString *out, const program *written, template_traits traits) {
    FOR_EACH (predicate, p, written->predicates) {
        const lrnn_predicate *own = &traits.predicates[p->id];
        g_string_append_printf(out, "%s/%u: from %g to %g%s\n", p->name, p->arity, own->range.least, own->range.most,
                               own->ends_in_sigmoid ? ", a sigmoid" : "");
        FOR_EACH (rule, r, p->rules) {
            g_string_append_printf(out, "  %s%s%s\n", traits.rules[r->id].is_anchor ? "anchor: " : "",
                                   traits.rules[r->id].is_pinned ? "pinned: " : "", r->text);
        }
    }
}

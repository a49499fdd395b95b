/* What lowering makes: the set of stages, the layout of the weights, and the verifier and the printer of the wiring. */
#include "neural/neural.h"

/* ---- Stages ---- */

static const struct {
    const char *name;
    lrnn_operand_format format;
    uint32_t arity;
    const char *formula; /* that of a sum follows from its terms */
} operations[] = {
    [OP_DATA] = {"data", LRNN_OPERANDS_DATA, 0, "a constant"},
    [OP_SUM] = {"sum", LRNN_OPERANDS_TERMS, 0, NULL},
    [OP_LINEAR] = {"linear", LRNN_OPERANDS_FIXED, 1, "w x"},
    [OP_DOT] = {"dot", LRNN_OPERANDS_FIXED, 1, "w x"},
    [OP_LOOKUP] = {"lookup", LRNN_OPERANDS_DATA, 0, "w x, for a constant x that is mostly zeros"},
    [OP_COUNT] = {"count", LRNN_OPERANDS_TERMS, 0, "the number of its inputs"},
    [OP_MAX] = {"max", LRNN_OPERANDS_ROWS, 0, "by element, the greatest of its rows' sums x + ..."},
    [OP_MIN] = {"min", LRNN_OPERANDS_ROWS, 0, "by element, the least of its rows' sums x + ..."},
    [OP_CHOOSE] = {"choose", LRNN_OPERANDS_ROWS, 1, NULL},
    [OP_ELPRODUCT] = {"elproduct", LRNN_OPERANDS_FIXED, 2, "x1 x2, by element"},
    [OP_PRODUCT] = {"product", LRNN_OPERANDS_ROWS, 1, "by element, the product of its inputs"},
    [OP_NOISYOR] = {"noisyor", LRNN_OPERANDS_ROWS, 1, "by element, 1 - the product of all 1 - x"},
    [OP_ELEMENT] = {"element", LRNN_OPERANDS_FIXED, 2, "element number x1 of x2"},
    [OP_SCALE] = {"scale", LRNN_OPERANDS_FIXED, 2, "x1 x2, for a scalar x1"},
    [OP_MATMUL] = {"matmul", LRNN_OPERANDS_FIXED, 2, "x1 x2, as matrices"},
    [OP_COSSIM] = {"cossim", LRNN_OPERANDS_FIXED, 2, "x1 . x2 / (|x1| |x2|)"},
    [OP_BROADCAST] = {"broadcast", LRNN_OPERANDS_FIXED, 1, "the scalar x in every element"},
    [OP_REMAP] = {"remap", LRNN_OPERANDS_FIXED, 1, "the elements of x that its map lists"},
    [OP_PLACE] = {"place", LRNN_OPERANDS_FIXED, 1, "x between zeros"},
    [OP_LOAD] = {"load", LRNN_OPERANDS_TERMS, 0, "c w, row by row"},
    [OP_NORM] = {"norm", LRNN_OPERANDS_FIXED, 1, "(x - its mean) / its standard deviation"},
    [OP_DROPOUT] = {"dropout", LRNN_OPERANDS_FIXED, 1, "x, in training with elements dropped at random"},
};

const char *operation_name(operation op) {
    return operations[op].name;
}

stage_set *new_stage_set(context *ctx) {
    stage_set *set = context_new(ctx, stage_set, 1);
    *set = (stage_set){.ctx = ctx, .stages = context_list(ctx), .by_key = context_map(ctx)};
    find_stage(set, (stage){.op = OP_DATA, .size = 1});
    return set;
}

static lrnn_link link_of(const stage *s) {
    return s->transform.kind == TRANSFORM_SIGMOID   ? LRNN_LINK_SIGMOID
           : s->transform.kind == TRANSFORM_SOFTMAX ? LRNN_LINK_SOFTMAX
                                                    : LRNN_LINK_NONE;
}

static char *key_of(const stage *s) {
    GString *key = g_string_new(NULL);
    g_string_printf(key, "%d %u %u %u %u %u %u %d %d %d %u %d %a", s->op, s->size, s->input_size, s->rows, s->arity,
                    s->at, s->terms, s->product, s->least, s->lexicographic, s->weight ? s->weight->id + 1 : 0,
                    s->transform.kind, s->transform.kind == TRANSFORM_LEAKYRELU ? s->transform.slope : 0);
    g_string_append_printf(key, " %a", s->rate);
    for (uint32_t i = 0; s->map && i < s->size; i++)
        g_string_append_printf(key, " %u", s->map[i]);
    return g_string_free(key, false);
}

stage *find_stage(stage_set *set, stage wanted) {
    char *key = key_of(&wanted);
    stage *s = g_hash_table_lookup(set->by_key, key);
    if (s) {
        g_free(key);
        return s;
    }
    s = context_new(set->ctx, stage, 1);
    *s = wanted;
    s->id = set->stages->len;
    g_ptr_array_add(set->stages, s);
    g_hash_table_insert(set->by_key, context_own(set->ctx, key, g_free), s);
    s->data = find_stage(set, (stage){.op = OP_DATA, .size = s->size});
    if (link_of(s) != LRNN_LINK_NONE) {
        wanted.transform = (transform){0};
        s->logit = find_stage(set, wanted);
    }
    return s;
}

lrnn_stage describe_stage(const stage *s) {
    const uint32_t stride = lrnn_stride(s->size);
    const bool is_extreme = s->op == OP_MAX || s->op == OP_MIN, is_plain = s->transform.kind == TRANSFORM_IDENTITY;
    const bool has_factors = s->op == OP_PRODUCT || s->op == OP_NOISYOR;
    lrnn_stage described = {
        .size = s->size,
        .pitch = is_extreme ? 2 * stride : stride,
        .format = (uint8_t)operations[s->op].format,
        .terms = (uint8_t)s->terms,
        .link = (uint8_t)link_of(s),
        .forwards_lone_input = is_plain && (s->op == OP_SUM || s->op == OP_CHOOSE || is_extreme || has_factors),
        .keeps_order = (s->op == OP_CHOOSE && !s->lexicographic) || has_factors,
        .is_random = s->op == OP_DROPOUT,
        .arity = is_extreme ? s->arity : operations[s->op].arity,
        .weight_extent = s->weight ? lrnn_weight_extent(s->weight->shape) : 0,
    };
    if (s->terms & LRNN_TERMS_WEIGHT)
        described.term_extent =
            s->op == OP_LOAD ? lrnn_weight_extent((lrnn_shape){s->rows, s->size / s->rows}) : stride;
    if (s->terms & LRNN_TERMS_PRODUCT)
        described.product_extent = s->product == PRODUCT_SCALAR_WEIGHT ? 1 : stride;
    return described;
}

uint32_t cache_extent(const stage *s) {
    return s->op == OP_LINEAR ? lrnn_whole_blocks(lrnn_stride(s->input_size) * s->size) : 0;
}

bool has_backward(const stage *s) {
    return s->op != OP_DATA && s->op != OP_COUNT;
}

bool can_break_down(const stage *s) {
    return s->op == OP_COSSIM || transform_has(s->transform.kind, BREAKS_DOWN);
}

void print_stage_formula(GString *out, const stage *s) {
    static const char *const sums[] = {"sum of c x", "sum of c w", "sum of c w x"};
    const bool has_function = s->transform.kind != TRANSFORM_IDENTITY;
    g_string_append_printf(out, has_function ? "y[%u] = %s(" : "y[%u] = ", s->size, transform_name(s->transform.kind));
    for (unsigned bit = 0; s->op == OP_SUM && bit < G_N_ELEMENTS(sums); bit++)
        if (s->terms >> bit & 1)
            g_string_append_printf(out, "%s%s", sums[bit], s->terms >> (bit + 1) ? " + " : "");
    if (s->op == OP_CHOOSE)
        g_string_append(out, s->least ? "the least whole x" : "the greatest whole x");
    if (operations[s->op].formula)
        g_string_append(out, operations[s->op].formula);
    g_string_append(out, has_function ? ")" : "");
    if (s->input_size)
        g_string_append_printf(out, s->op == OP_MATMUL ? ", with %u columns in x1" : ", with x[%u]", s->input_size);
}

void print_stages(GString *out, const stage_set *set) {
    FOR_EACH (stage, s, set->stages) {
        g_string_append_printf(out, "%u: %s of size %u", s->id, operation_name(s->op), s->size);
        if (s->weight)
            g_string_append_printf(out, " by '%s'", s->weight->name);
        if (s->transform.kind != TRANSFORM_IDENTITY)
            g_string_append_printf(out, ", then %s", transform_name(s->transform.kind));
        if (s->origin)
            g_string_append_printf(out, ", for %s", s->origin->text);
        g_string_append_c(out, '\n');
    }
}

/* ---- The layout of the weights ---- */

/* The largest first, so that each is aligned without a gap; otherwise in template order, as rules that stand together
 * tend to fire together. */
static int by_alignment(const void *left, const void *right) {
    const weight *a = *(weight *const *)left, *b = *(weight *const *)right;
    const uint32_t x = MIN(lrnn_weight_extent(a->shape), LRNN_BLOCK), y = MIN(lrnn_weight_extent(b->shape), LRNN_BLOCK);
    return ORDER(y, x);
}

static uint32_t place_weights(uint32_t *offsets, GPtrArray *weights, uint32_t offset) {
    g_ptr_array_sort(weights, by_alignment);
    FOR_EACH (weight, w, weights) {
        offsets[w->id] = offset;
        for (uint32_t i = 0; w->lanes && i < lrnn_size(w->shape); i++)
            offsets[w->lanes[i]->id] = offset + i;
        offset += lrnn_weight_extent(w->shape);
    }
    return lrnn_whole_blocks(offset);
}

parameter_layout lay_out_weights(context *ctx, const program *prog) {
    bool *is_lane = context_new(ctx, bool, prog->weights->len);
    FOR_EACH (weight, w, prog->weights) {
        for (uint32_t i = 0; w->lanes && i < lrnn_size(w->shape); i++)
            is_lane[w->lanes[i]->id] = true;
    }
    GPtrArray *fixed = context_list(ctx), *families = context_list(ctx), *others = context_list(ctx);
    parameter_layout layout = {.offsets = context_new(ctx, uint32_t, prog->weights->len)};
    uint32_t embeddings = 0;
    FOR_EACH (weight, w, prog->weights) {
        if (w->per_atom)
            layout.offsets[w->id] = embeddings++;
        else if (!is_lane[w->id])
            g_ptr_array_add(!w->learnable ? fixed : w->lanes ? families : others, w);
    }
    layout.first_learnable = place_weights(layout.offsets, fixed, 0);
    layout.family_weights_end = place_weights(layout.offsets, families, layout.first_learnable);
    layout.parameter_count = place_weights(layout.offsets, others, layout.family_weights_end);
    return layout;
}

/* No two weights share a real, each is aligned, and the learnable ones lie apart from the fixed ones. */
void verify_layout(context *ctx, const program *prog, parameter_layout layout) {
    uint16_t *taken = context_new(ctx, uint16_t, layout.parameter_count / LRNN_BLOCK); /* a bit for each real */
    FOR_EACH (weight, w, prog->weights) {
        if (w->per_atom || w->lanes)
            continue;
        const uint32_t offset = layout.offsets[w->id], extent = lrnn_weight_extent(w->shape);
        const uint32_t width = MIN(extent, LRNN_BLOCK), reals = ((1u << width) - 1) << offset % LRNN_BLOCK;
        g_assert(offset % width == 0 && offset + extent <= layout.parameter_count);
        g_assert(w->learnable == (offset >= layout.first_learnable));
        for (uint32_t at = offset; at < offset + extent; at += width) {
            g_assert(!(taken[at / LRNN_BLOCK] & reals));
            taken[at / LRNN_BLOCK] |= (uint16_t)reals;
        }
    }
}

void print_layout(GString *out, const program *prog, parameter_layout layout) {
    FOR_EACH (weight, w, prog->weights) {
        g_string_append_printf(out, w->per_atom ? "%s: embedding %u, of %u reals each\n" : "%s: at %u, %u reals\n",
                               w->name, layout.offsets[w->id], lrnn_weight_extent(w->shape));
    }
}

/* ---- Verifying the wiring ---- */

/* NULL if the rule has too few. */
static const literal *visible_literal(const rule *r, uint32_t number) {
    for (uint32_t i = 0; r && i < r->body_count; i++)
        if (r->body[i].visible && number-- == 0)
            return &r->body[i];
    return NULL;
}

typedef struct {
    const rule *rule;
    uint32_t stage_count; /* of the stages that it may use */
    bool has_grounding;   /* at hand, for its literals to be read */
} wire_scope;

static void verify_terms(wire_scope scope, const GPtrArray *terms, const stage *closing);

/* Returns the size of its neuron, or 0 if that is not known before it runs. */
static uint32_t verify_wire(wire_scope scope, const wire *w) {
    const stage *s = w->stage;
    g_assert(!s || s->id < scope.stage_count);
    if (w->kind == WIRE_BODY) {
        const literal *l = visible_literal(scope.rule, w->index);
        g_assert(scope.has_grounding && l);
        return lrnn_size(l->predicate->shape);
    }
    g_assert((w->kind != WIRE_INPUT && w->kind != WIRE_FINISH) || !scope.rule);
    for (int i = 0; i < 2 && w->inputs[i]; i++) {
        const uint32_t size = verify_wire(scope, w->inputs[i]);
        if (!s || !size || s->op == OP_MATMUL)
            continue;
        const bool takes_scalar = s->op == OP_BROADCAST || ((s->op == OP_SCALE || s->op == OP_ELEMENT) && i == 0);
        g_assert(size == (takes_scalar ? 1 : s->input_size ? s->input_size : s->size));
    }
    if (w->kind == WIRE_APPLY)
        g_assert(s && (w->inputs[1] != NULL) == (operations[s->op].arity == 2));
    if (w->kind == WIRE_CLOSE)
        verify_terms(scope, w->terms, s);
    return s ? s->size : w->kind == WIRE_NUMBER;
}

/* The stage that closes the terms, where it is known, has kernels for each of their kinds, and their size. */
static void verify_terms(wire_scope scope, const GPtrArray *terms, const stage *closing) {
    static const unsigned kinds[] = {[TERM_VALUE] = LRNN_TERMS_VALUE,
                                     [TERM_WEIGHT] = LRNN_TERMS_WEIGHT,
                                     [TERM_PRODUCT] = LRNN_TERMS_PRODUCT,
                                     [TERM_SCALED] = LRNN_TERMS_VALUE};
    for (guint i = 0; terms && i < terms->len; i++) {
        const wire_term *t = g_ptr_array_index(terms, i);
        if (t->kind == TERM_EACH) {
            g_assert(scope.rule && !scope.has_grounding);
            verify_terms((wire_scope){scope.rule, scope.stage_count, true}, t->terms, closing);
            continue;
        }
        const uint32_t size = t->value ? verify_wire(scope, t->value) : 0;
        const uint32_t scalar_size = t->scalar ? verify_wire(scope, t->scalar) : 0;
        g_assert(scalar_size <= 1);
        if (!closing || closing->op == OP_COUNT)
            continue;
        g_assert(closing->op == OP_SUM ? (closing->terms & kinds[t->kind]) != 0 : t->kind == TERM_VALUE);
        g_assert(size == 0 || size == closing->size || (size == 1 && t->kind == TERM_PRODUCT));
    }
}

/* The stage that closes an atom's open neuron, or NULL if its inputs go by position. */
static const stage *closing_stage(const wire *w) {
    while (w && w->kind != WIRE_FINISH)
        w = w->terms ? NULL : w->inputs[0];
    return w ? w->stage : NULL;
}

void verify_wiring(const program *prog, const wiring *network) {
    const uint32_t own = network->stage_count;
    FOR_EACH (rule, r, prog->rules) {
        const wire *combine = network->predicates[r->head.predicate->id].combine;
        g_assert(network->rules[r->id] && (combine || gives_fact(prog, r)));
        verify_terms((wire_scope){r, own, false}, network->rules[r->id],
                     gives_fact(prog, r) ? NULL : closing_stage(combine));
        verify_terms((wire_scope){r, network->stages->stages->len, true}, network->neurons[r->id], NULL);
    }
    FOR_EACH (predicate, p, prog->predicates) {
        const predicate_wiring *w = &network->predicates[p->id];
        const wire_scope atom = {.stage_count = own};
        verify_terms(atom, w->offset, closing_stage(w->combine));
        const uint32_t size = w->combine ? verify_wire(atom, w->combine) : 0;
        g_assert(w->data->size == lrnn_size(p->shape) && (size == 0 || size == w->data->size));
    }
}

/* ---- Printing the wiring. Braces hold what is repeated for each grounding. ---- */

static void print_term_list(GString *out, const program *prog, const rule *r, const GPtrArray *terms, bool is_sum) {
    g_assert(terms);
    FOR_EACH (wire_term, t, terms) {
        g_string_append(out, t_at == 0 ? "" : is_sum ? " + " : ", ");
        if (t->kind == TERM_EACH) {
            const wire_term *first = g_ptr_array_index(t->terms, 0);
            g_string_append(out, !is_sum ? "{" : first->factor.is_shared ? "mean{" : "sum{");
            print_term_list(out, prog, r, t->terms, true);
            g_string_append_c(out, '}');
            continue;
        }
        if (t->factor.number != 1)
            g_string_append_printf(out, "%g * ", t->factor.number);
        if (t->weight)
            g_string_append_printf(out, "'%s'", t->weight->name);
        if (t->scalar)
            print_wire(out, prog, r, t->scalar);
        g_string_append(out, t->kind == TERM_PRODUCT || t->kind == TERM_SCALED ? " * " : "");
        if (t->value)
            print_wire(out, prog, r, t->value);
    }
}

void print_wire_terms(GString *out, const program *prog, const rule *r, const GPtrArray *terms) {
    print_term_list(out, prog, r, terms, true);
}

static void print_stage_inputs(GString *out, const program *prog, const rule *r, const wire *w) {
    if (w->kind == WIRE_FINISH)
        g_string_append(out, w->stage->op != OP_SUM ? "inputs" : w->averages ? "mean of inputs" : "sum of inputs");
    if (w->kind == WIRE_CLOSE)
        print_term_list(out, prog, r, w->terms, w->stage->op == OP_SUM);
    if (w->stage->weight)
        g_string_append_printf(out, "'%s' * ", w->stage->weight->name);
    for (int i = 0; i < 2 && w->inputs[i]; i++) {
        g_string_append(out, i ? ", " : "");
        print_wire(out, prog, r, w->inputs[i]);
    }
}

void print_wire(GString *out, const program *prog, const rule *r, const wire *w) {
    if (w->kind == WIRE_BODY) {
        const literal *l = visible_literal(r, w->index);
        g_string_append(out, l->predicate->name);
        print_terms(out, prog, r, l->terms, l->arity);
    } else if (w->kind == WIRE_INPUT) {
        g_string_append_printf(out, "input %u", w->index + 1);
    } else if (w->kind == WIRE_NUMBER) {
        g_string_append_printf(out, "%g", w->number);
    } else if (w->kind == WIRE_WEIGHT) {
        g_string_append_printf(out, "'%s'", w->weight->name);
    } else {
        const stage *s = w->stage;
        const bool has_function = s->transform.kind != TRANSFORM_IDENTITY, is_named = s->op != OP_SUM && !s->weight;
        const bool is_bracketed = !has_function && !is_named && w->terms && w->terms->len > 1;
        const char *name = s->op != OP_CHOOSE ? operation_name(s->op) : s->least ? "least" : "greatest";
        if (has_function)
            g_string_append_printf(out, "%s(", transform_name(s->transform.kind));
        if (is_named || is_bracketed)
            g_string_append_printf(out, "%s(", is_named ? name : "");
        print_stage_inputs(out, prog, r, w);
        g_string_append_len(out, "))", has_function + (is_named || is_bracketed));
    }
}

void print_wiring(GString *out, const program *prog, const wiring *network) {
    FOR_EACH (rule, r, prog->rules) {
        g_string_append_printf(out, "%s\n  %s/%u %s ", r->text, r->head.predicate->name, r->head.predicate->arity,
                               gives_fact(prog, r) ? "is stated as" : "gets");
        print_wire_terms(out, prog, r, network->rules[r->id]);
        g_string_append_c(out, '\n');
    }
    FOR_EACH (predicate, p, prog->predicates) {
        const predicate_wiring *w = &network->predicates[p->id];
        if (!w->combine)
            continue;
        g_string_append_printf(out, "%s/%u = ", p->name, p->arity);
        print_wire(out, prog, NULL, w->combine);
        if (w->offset) {
            g_string_append(out, ", with the offset ");
            print_wire_terms(out, prog, NULL, w->offset);
        }
        g_string_append_c(out, '\n');
    }
}

/* Shape inference: it gives every expression, rule and predicate its rows and columns.
 *
 *     h(X) :- {2,3} a(X).     makes a/1 a column of 3, unless something else says, and h/1 a column of 2
 *
 * A product takes a scalar on either side, a sum takes scalars beside one shape, and nothing else broadcasts.
 *
 * A shape with no rows is unknown: it is still open in a recursion, or an error spoilt it. What depends on an unknown
 * shape is unknown too, and raises no error. */
#include "base/components.h"
#include "front/checker.h"

#define UNKNOWN_SHAPE ((lrnn_shape){0, 0})

typedef struct {
    checker *c;
    bool is_final;    /* errors are reported, and the open ends of slices settled */
    bool is_guessing; /* an unknown shape is taken for the column or the scalar that would fit */
    bool has_failed;
} shaper;

typedef struct {
    lrnn_shape shape;
    span span;
    const char *noun;        /* such as "this rule" */
    const predicate *source; /* whose shape it has, or NULL */
} operand;

static bool is_known(lrnn_shape shape) {
    return shape.rows > 0;
}

/* ---- The shape that each function gives ---- */

const char *describe_shape(context *ctx, lrnn_shape shape) {
    if (is_scalar(shape))
        return "a scalar";
    if (shape.rows == 1 || shape.cols == 1)
        return context_format(ctx, "a %s of %u", shape.cols == 1 ? "column" : "row", lrnn_size(shape));
    return context_format(ctx, "a matrix of %ux%u", shape.rows, shape.cols);
}

static const char *describe(const shaper *s, const operand *input) {
    return describe_shape(s->c->ctx, input->shape);
}

static bool is_vector(lrnn_shape shape) {
    return shape.rows == 1 || shape.cols == 1;
}

/* Scalars may stand beside one other shape. */
static bool broadcasts(combination kind) {
    return kind == COMBINE_SUM || kind == COMBINE_AVG || kind == COMBINE_ELPRODUCT || kind == COMBINE_NOISYOR;
}

static bool keeps_shape(transform_kind kind) {
    return acts_by_element(kind) || kind == TRANSFORM_NORM;
}

/* Notes a failure. True if it is to be reported. */
static bool shape_fails(shaper *s) {
    s->has_failed = true;
    return s->is_final;
}

/* Adds to the last error a note on where the operand's predicate gets its shape. */
static void note_source(shaper *s, const operand *input) {
    const predicate *p = input->source;
    if (!p)
        return;
    const predicate_notes *notes = notes_of(s->c, p);
    if (is_input(p) && !notes->settings.written.shape && !is_known(notes->sampled.shape))
        report_note(s->c->ctx, notes->shape_origin,
                    "'%s/%u' is taken for %s from this; give --data, or declare '%s/%u [shape=...]'", p->name, p->arity,
                    describe(s, input), p->name, p->arity);
    else
        report_note(s->c->ctx, notes->shape_origin, "'%s/%u' gets its shape here", p->name, p->arity);
}

static lrnn_shape sized(shaper *s, span where, uint64_t rows, uint64_t cols) {
    if (rows <= MAX_SHAPE_SIZE && rows * cols <= MAX_SHAPE_SIZE)
        return (lrnn_shape){(uint32_t)rows, (uint32_t)cols};
    if (shape_fails(s))
        report_error(s->c->ctx, where, "this makes a value of more than %u elements, which is the limit",
                     MAX_SHAPE_SIZE);
    return UNKNOWN_SHAPE;
}

static lrnn_shape product_shape(shaper *s, span where, const operand *left, const operand *right) {
    const lrnn_shape a = left->shape, b = right->shape;
    if (!is_known(a) || !is_known(b))
        return s->is_guessing && is_known(a) && !is_scalar(a) ? (lrnn_shape){a.rows, 1} : UNKNOWN_SHAPE;
    if (is_scalar(a) || is_scalar(b))
        return is_scalar(a) ? b : a;
    if (a.cols == b.rows)
        return sized(s, where, a.rows, b.cols);
    if (shape_fails(s)) {
        context *ctx = s->c->ctx;
        const char *takes =
            a.cols == 1 ? "a scalar or a row" : context_format(ctx, b.cols == 1 ? "a column of %u" : "%u rows", a.cols);
        const char *giver =
            right->source ? context_format(ctx, "'%s/%u'", right->source->name, right->source->arity) : right->noun;
        report_error(ctx, where, "%s is %s and takes %s, but %s gives %s", left->noun, describe(s, left), takes, giver,
                     describe(s, right));
        note_source(s, left);
        note_source(s, right);
    }
    return UNKNOWN_SHAPE;
}

static lrnn_shape refuse_input(shaper *s, span where, const char *function, const char *wanted, const operand *input) {
    if (shape_fails(s)) {
        report_error(s->c->ctx, where, "'%s' takes %s, but is given %s", function, wanted, describe(s, input));
        note_source(s, input);
    }
    return UNKNOWN_SHAPE;
}

static lrnn_shape slice_shape(shaper *s, span where, transform *slice, const operand *input) {
    const uint32_t row_end = slice->row_end ? slice->row_end : input->shape.rows;
    const uint32_t col_end = slice->col_end ? slice->col_end : input->shape.cols;
    if (row_end > input->shape.rows || col_end > input->shape.cols) {
        const char *least = describe_shape(s->c->ctx, (lrnn_shape){row_end, col_end});
        return refuse_input(s, where, "slice", context_format(s->c->ctx, "at least %s here", least), input);
    }
    if (s->is_final) {
        slice->row_end = row_end;
        slice->col_end = col_end;
    }
    return (lrnn_shape){row_end - slice->row_start, col_end - slice->col_start};
}

static lrnn_shape transform_shape(shaper *s, span where, transform *function, const operand *input) {
    const lrnn_shape shape = input->shape;
    if (function->kind == TRANSFORM_RESHAPE) {
        const lrnn_shape result = {function->row_end, function->col_end};
        if (!is_known(shape) || lrnn_size(shape) == lrnn_size(result))
            return result;
        return refuse_input(s, where, "reshape", context_format(s->c->ctx, "%u elements here", lrnn_size(result)),
                            input);
    }
    if (!is_known(shape) || keeps_shape(function->kind))
        return shape;
    if (function->kind == TRANSFORM_TRANSPOSE)
        return (lrnn_shape){shape.cols, shape.rows};
    if (function->kind == TRANSFORM_SLICE)
        return slice_shape(s, where, function, input);
    if (!is_vector(shape))
        return refuse_input(s, where, transform_name(function->kind), "a vector", input);
    return (lrnn_shape){lrnn_size(shape), 1};
}

static lrnn_shape refuse_pair(shaper *s, combination kind, const char *needs, const operand *first,
                              const operand *second) {
    if (shape_fails(s)) {
        report_error(s->c->ctx, second->span, "%s is %s, but another input is %s; '%s' needs %s", second->noun,
                     describe(s, second), describe(s, first), combination_name(kind), needs);
        note_source(s, second);
        report_note(s->c->ctx, first->span, "%s is %s", first->noun, describe(s, first));
        note_source(s, first);
    }
    return UNKNOWN_SHAPE;
}

static lrnn_shape common_shape(shaper *s, combination kind, const operand *inputs, uint32_t count) {
    const operand *first = NULL;
    bool has_unknown = false, has_scalar = false;
    for (const operand *input = inputs; input < inputs + count; input++) {
        if (!is_known(input->shape))
            has_unknown = true;
        else if (broadcasts(kind) && is_scalar(input->shape))
            has_scalar = true;
        else if (!first)
            first = input;
        else if (!lrnn_same_shape(first->shape, input->shape))
            return refuse_pair(s, kind, "equal shapes", first, input);
    }
    return first ? first->shape : has_scalar && (!has_unknown || s->is_guessing) ? SCALAR : UNKNOWN_SHAPE;
}

static lrnn_shape chain_shape(shaper *s, const operand *inputs, uint32_t count) {
    operand left = inputs[0];
    left.noun = "the factor before this";
    for (uint32_t i = 1; i < count; i++)
        left = (operand){product_shape(s, inputs[i].span, &left, &inputs[i]), .noun = "the product before this"};
    return left.shape;
}

/* For the combinations that lay their inputs side by side, or cross them. */
static lrnn_shape joined_shape(shaper *s, combination kind, const operand *inputs, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        if (!is_known(inputs[i].shape))
            return UNKNOWN_SHAPE;
    lrnn_shape whole = {kind == COMBINE_CROSSSUM, kind == COMBINE_STACK ? inputs[0].shape.cols : 1};
    for (const operand *input = inputs; input < inputs + count; input++) {
        if (kind == COMBINE_STACK && input->shape.cols != whole.cols)
            return refuse_pair(s, kind, "rows of equal width", inputs, input);
        const uint64_t rows = lrnn_size(input->shape) / whole.cols;
        whole = sized(s, input->span, kind == COMBINE_CROSSSUM ? whole.rows * rows : whole.rows + rows, whole.cols);
        if (!is_known(whole))
            break;
    }
    return whole;
}

static lrnn_shape cossim_shape(shaper *s, const operand *inputs, uint32_t count) {
    if (count > 2) {
        if (shape_fails(s))
            report_error(s->c->ctx, inputs[2].span, "'cossim' takes two vectors, but %s is a third input",
                         inputs[2].noun);
        return UNKNOWN_SHAPE;
    }
    const lrnn_shape a = inputs[0].shape, b = inputs[1].shape;
    if (is_known(a) && is_known(b) && (!is_vector(a) || !is_vector(b) || lrnn_size(a) != lrnn_size(b)))
        return refuse_pair(s, COMBINE_COSSIM, "two vectors of one length", &inputs[0], &inputs[1]);
    return SCALAR;
}

static lrnn_shape distribution_shape(shaper *s, combination kind, const operand *inputs, uint32_t count) {
    for (const operand *input = inputs; input < inputs + count; input++)
        if (is_known(input->shape) && !is_scalar(input->shape))
            return refuse_input(s, input->span, combination_name(kind), "scalars as a combination", input);
    return sized(s, inputs[0].span, count, 1);
}

static lrnn_shape combination_shape(shaper *s, combination kind, const operand *inputs, uint32_t count) {
    switch (count == 1 ? combination_of_one(kind) : kind) {
    case COMBINE_COUNT:
        return SCALAR;
    case COMBINE_PRODUCT:
        return chain_shape(s, inputs, count);
    case COMBINE_CONCAT:
    case COMBINE_STACK:
    case COMBINE_CROSSSUM:
        return joined_shape(s, kind, inputs, count);
    case COMBINE_COSSIM:
        return cossim_shape(s, inputs, count);
    case COMBINE_SOFTMAX:
    case COMBINE_SPARSEMAX:
        return distribution_shape(s, kind, inputs, count);
    default:
        return common_shape(s, kind, inputs, count);
    }
}

/* ---- The shape of one rule or one predicate, given those of the predicates that it reads ---- */

static operand shape_expr(shaper *s, const rule *r, expr *e) {
    operand result = {SCALAR, e->span, "this input", NULL};
    if (e->kind == EXPR_LITERAL && r->body[e->literal].predicate) {
        result.source = r->body[e->literal].predicate;
        result.shape = result.source->shape;
    } else if (e->kind == EXPR_WEIGHT) {
        result = (operand){e->weight->shape, e->span, "the offset", NULL};
    } else if (e->kind == EXPR_COMBINE) {
        operand *inputs = g_new(operand, e->input_count);
        for (uint32_t i = 0; i < e->input_count; i++)
            inputs[i] = shape_expr(s, r, e->inputs[i]);
        result.shape = combination_shape(s, e->combination, inputs, e->input_count);
        g_free(inputs);
    } else if (e->kind == EXPR_WEIGHTED) {
        const operand left = {e->weight->shape, e->span, "the weight", NULL}, input = shape_expr(s, r, e->inputs[0]);
        result.shape = product_shape(s, e->span, &left, &input);
        result.source = is_scalar(left.shape) ? input.source : NULL;
    } else if (e->kind == EXPR_ELEMENT) {
        const operand vector = shape_expr(s, r, e->inputs[0]);
        shape_expr(s, r, e->inputs[1]);
        r->body[e->inputs[1]->literal].size = lrnn_size(vector.shape);
    } else if (e->kind == EXPR_TRANSFORM) {
        const operand input = shape_expr(s, r, e->inputs[0]);
        result.shape = transform_shape(s, e->span, &e->transform, &input);
        result.source = keeps_shape(e->transform.kind) ? input.source : NULL;
    }
    e->shape = result.shape;
    return result;
}

static lrnn_shape rule_shape(shaper *s, const rule *r) {
    if (!r->neuron) {
        const expr *offset = r->head.predicate->offset;
        const weight *value = r->weight ? r->weight : offset ? offset->weight : NULL;
        return value ? value->shape : SCALAR;
    }
    operand body = shape_expr(s, r, r->neuron);
    body.noun = "the body";
    if (r->aggregation == AGGREGATE_SOFTMAX && is_known(body.shape) && !is_scalar(body.shape) && shape_fails(s)) {
        report_error(s->c->ctx, body.span, "a softmax aggregation takes scalars, but the body gives %s",
                     describe_shape(s->c->ctx, body.shape));
        note_source(s, &body);
    }
    if (r->aggregation == AGGREGATE_SOFTMAX || r->aggregation == AGGREGATE_COUNT)
        body = (operand){SCALAR, body.span, body.noun, NULL};
    if (!r->weight)
        return body.shape;
    const operand left = {r->weight->shape, r->span, "the weight", NULL};
    return product_shape(s, r->span, &left, &body);
}

/* What gives a predicate its shape. */
typedef struct {
    GArray *inputs;   /* of operand: what its combination takes */
    GArray *stated;   /* of operand: what must have its shape exactly */
    operand expected; /* the first of those, else what the sample has */
} predicate_parts;

static void add_fact(predicate_parts *parts, const predicate *p, operand value, const weight *w, bool is_rule) {
    const bool is_input = p->is_disjunction && w && w->learnable;
    if (is_input)
        g_array_append_val(parts->inputs, value);
    /* An atom has any number of facts, so a product must not change shape with them. */
    const bool is_broadcast = is_rule && is_scalar(value.shape) && broadcasts(p->combination);
    if (is_input ? p->combination == COMBINE_PRODUCT : !is_broadcast)
        g_array_append_val(parts->stated, value);
}

static predicate_parts gather_parts(shaper *s, const predicate *p) {
    const predicate_notes *notes = notes_of(s->c, p);
    predicate_parts parts = {g_array_new(false, false, sizeof(operand)), g_array_new(false, false, sizeof(operand)),
                             .expected = {notes->sampled.shape, notes->sampled.span, "this fact", NULL}};
    if (notes->settings.written.shape)
        APPEND(operand, parts.stated,
               {notes->settings.shape, notes->settings.written.shape->span, "the declared shape", NULL});
    if (p->offset) {
        p->offset->shape = p->offset->weight ? p->offset->weight->shape : SCALAR;
        if (notes->visible_rule_count > 0 || (p->is_disjunction && notes->has_learnable_fact))
            APPEND(operand, parts.inputs, {p->offset->shape, p->offset->span, "the offset", NULL});
    }
    FOR_EACH (const rule, r, p->rules) {
        const operand given = {r->shape, r->span, "this rule", NULL};
        if (r->neuron)
            g_array_append_val(parts.inputs, given);
        else
            add_fact(&parts, p, given, r->weight, true);
    }
    FOR_EACH (const fact, f, p->facts)
        add_fact(&parts, p, (operand){f->weight ? f->weight->shape : SCALAR, f->span, "this fact", NULL}, f->weight,
                 false);
    if (parts.stated->len > 0)
        parts.expected = g_array_index(parts.stated, operand, 0);
    return parts;
}

/* Of the last operand, if none has it. */
static span first_with_shape(const GArray *operands, lrnn_shape shape) {
    FOR_EACH_VALUE (operand, input, operands)
        if (lrnn_same_shape(input.shape, shape))
            return input.span;
    return g_array_index(operands, operand, operands->len - 1).span;
}

static shape_source shape_atom_neuron(shaper *s, predicate *p, const predicate_parts *parts) {
    const ast_node *written = notes_of(s->c, p)->settings.written.transformation;
    const lrnn_shape expected = parts->expected.shape;
    operand combined = {.noun = "the input"};
    combined.shape = combination_shape(s, p->combination, (const operand *)parts->inputs->data, parts->inputs->len);
    combined.span = first_with_shape(parts->inputs, combined.shape);
    if (is_scalar(combined.shape) && is_known(expected) && !is_scalar(expected) && broadcasts(p->combination) &&
        keeps_shape(p->transform.kind))
        combined = parts->expected;
    p->combined_shape = combined.shape;
    const span where = written && !keeps_shape(p->transform.kind) ? written->span : combined.span;
    return (shape_source){transform_shape(s, where, &p->transform, &combined), where};
}

static void check_stated(shaper *s, const predicate *p, shape_source own, const GArray *stated) {
    for (guint i = 0; i < stated->len && is_known(own.shape); i++) {
        const operand *value = &g_array_index(stated, operand, i);
        if (!is_known(value->shape) || lrnn_same_shape(value->shape, own.shape) || !shape_fails(s))
            continue;
        report_error(s->c->ctx, value->span, "%s is %s, but '%s/%u' is %s", value->noun,
                     describe_shape(s->c->ctx, value->shape), p->name, p->arity, describe_shape(s->c->ctx, own.shape));
        report_note(s->c->ctx, own.span, "'%s/%u' gets its shape here", p->name, p->arity);
        return;
    }
}

static lrnn_shape predicate_shape(shaper *s, predicate *p) {
    predicate_notes *notes = notes_of(s->c, p);
    if (is_doubtful(s->c, p))
        return UNKNOWN_SHAPE;
    const predicate_parts parts = gather_parts(s, p);
    shape_source own = {parts.expected.shape, parts.expected.span};
    if (parts.inputs->len > 0) {
        const shape_source computed = shape_atom_neuron(s, p, &parts);
        /* Scalars in the sample say nothing yet of a predicate whose rules are still open. */
        if (is_known(computed.shape) || (parts.stated->len == 0 && is_scalar(own.shape)))
            own = computed;
    } else {
        if (!is_known(own.shape) && parts.stated->len == 0)
            own = is_input(p) && is_known(notes->hint.shape) ? notes->hint : (shape_source){SCALAR, p->span};
        p->combined_shape = own.shape;
    }
    check_stated(s, p, own, parts.stated);
    notes->shape_origin = own.span;
    g_array_unref(parts.inputs);
    g_array_unref(parts.stated);
    return own.shape;
}

/* ---- The whole program ---- */

/* Predicates are taken in order of dependence, a recursive group at a time.
 *
 * In such a group a scalar says little, as it may be broadcast: in `h(0) :- 1.  h(T) :- {4,4} h(S)`, h is a column.
 * So a worklist settles first what is certain, then what a matrix suggests, and the rest as scalars. A predicate is
 * settled once, and a last pass checks that the rules give back the shapes that were assumed. */

typedef struct {
    shaper shaper;
    graph_components groups;
    GPtrArray *members;      /* of predicate: the group under way */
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
                               : e->kind != EXPR_ELEMENT;
    for (uint32_t i = 0; i < e->input_count; i++)
        take_hints(c, r, e->inputs[i], passes_on ? applied : NULL, where);
}

/* A hint from a weight in a body wins over a hint from a head weight. */
static void gather_hints(checker *c) {
    for (int with_heads = 0; with_heads <= 1; with_heads++)
        FOR_EACH (const rule, r, c->prog->rules) {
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
    FOR_EACH (rule, r, rules)
        for (uint32_t k = 0; k < r->body_count; k++)
            if (read_for_value(r, k)) {
                APPEND(graph_edge, edges, {r->head.predicate->id, read_for_value(r, k)->id});
                g_ptr_array_add(edge_rules, r);
            }
    solver v = {.shaper = {.c = c},
                .groups = find_components(c->ctx, count, edges),
                .members = context_list(c->ctx),
                .readers = context_new(c->ctx, GPtrArray *, count),
                .open_rules = context_new(c->ctx, uint32_t, count)};
    FOR_EACH_VALUE (graph_edge, edge, edges) {
        if (v.groups.of_node[edge.from] != v.groups.of_node[edge.to])
            continue;
        if (!v.readers[edge.to])
            v.readers[edge.to] = context_list(c->ctx);
        g_ptr_array_add(v.readers[edge.to], edge_rules->pdata[edge_at]);
    }
    return v;
}

static void settle(solver *v, predicate *p, lrnn_shape shape) {
    p->shape = is_known(shape) ? shape : SCALAR;
    FOR_EACH (rule, reader, v->readers[p->id])
        g_queue_push_tail(&v->certain, reader);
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
    FOR_EACH (rule, r, p->rules) {
        r->shape = r->neuron ? UNKNOWN_SHAPE : rule_shape(&v->shaper, r);
        g_queue_push_tail(&v->certain, r);
    }
    p->shape = predicate_shape(&v->shaper, p);
}

static void assume_shapes(solver *v, bool prefers_scalars) {
    FOR_EACH (predicate, p, v->members)
        open_predicate(v, p);
    for (uint32_t next = 0;;) {
        if (v->certain.length > 0)
            try_rule(v, g_queue_pop_head(&v->certain), false);
        else if (v->scalars.length > 0 && (prefers_scalars || v->guesses.length == 0))
            assume_scalar_inputs(v, g_queue_pop_head(&v->scalars));
        else if (v->guesses.length > 0)
            try_rule(v, g_queue_pop_head(&v->guesses), true);
        else if (next < v->members->len)
            assume_scalar_inputs(v, v->members->pdata[next++]);
        else
            return;
    }
}

static lrnn_shape shape_from_rules(shaper *s, predicate *p) {
    FOR_EACH (rule, r, p->rules)
        r->shape = rule_shape(s, r);
    return predicate_shape(s, p);
}

static bool confirm_shapes(solver *v, bool is_final) {
    shaper s = {.c = v->shaper.c, .is_final = is_final};
    FOR_EACH (predicate, p, v->members) {
        const lrnn_shape shape = shape_from_rules(&s, p);
        if (is_known(shape) && !lrnn_same_shape(shape, p->shape) && !s.has_failed && shape_fails(&s))
            report_error(s.c->ctx, notes_of(s.c, p)->shape_origin,
                         "'%s/%u' has no one shape: if it is %s, its recursion makes it %s", p->name, p->arity,
                         describe_shape(s.c->ctx, p->shape), describe_shape(s.c->ctx, shape));
    }
    return !s.has_failed;
}

static bool is_in_doubt(const solver *v) {
    FOR_EACH (const predicate, p, v->members) {
        if (is_doubtful(v->shaper.c, p))
            return true;
        FOR_EACH (const rule, r, p->rules)
            for (uint32_t l = 0; l < r->body_count; l++) {
                const predicate *read = read_for_value(r, l);
                if (read && v->groups.of_node[read->id] != v->groups.of_node[p->id] && !is_known(read->shape))
                    return true;
            }
    }
    return false;
}

/* The guess that a matrix multiplies a column can be wrong. The rules may then still settle if they start from
 * scalars. */
static void grow_from_scalars(solver *v) {
    enum { MOST_PASSES = 8 };
    FOR_EACH (predicate, p, v->members)
        p->shape = SCALAR;
    for (int pass = 0; pass < MOST_PASSES; pass++)
        FOR_EACH (predicate, p, v->members) {
            const lrnn_shape shape = shape_from_rules(&(shaper){.c = v->shaper.c}, p);
            if (is_known(shape))
                p->shape = shape;
        }
}

/* Tries three ways to assume the shapes, and keeps the first that the rules confirm. */
static void solve_recursion(solver *v) {
    if (is_in_doubt(v))
        return;
    assume_shapes(v, false);
    if (!confirm_shapes(v, false))
        assume_shapes(v, true);
    if (!confirm_shapes(v, false))
        grow_from_scalars(v);
    if (!confirm_shapes(v, false)) /* none fits; the first attempt gives the clearest message */
        assume_shapes(v, false);
    if (!confirm_shapes(v, true))
        FOR_EACH (predicate, p, v->members)
            p->shape = UNKNOWN_SHAPE;
}

void infer_shapes(checker *c) {
    gather_hints(c);
    solver v = new_solver(c);
    for (uint32_t group = 0; group < v.groups.count; group++) {
        g_ptr_array_set_size(v.members, 0);
        for (uint32_t i = v.groups.first[group]; i < v.groups.first[group + 1]; i++)
            g_ptr_array_add(v.members, c->prog->predicates->pdata[v.groups.nodes[i]]);
        predicate *first = v.members->pdata[0];
        if (v.readers[first->id])
            solve_recursion(&v);
        else
            first->shape = shape_from_rules(&(shaper){.c = c, .is_final = true}, first);
    }
}

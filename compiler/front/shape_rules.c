/* A product takes a scalar on either side, a sum takes scalars beside one shape, and nothing else broadcasts. */
#include "front/shape_rules.h"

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

bool broadcasts(combination kind) {
    return kind == COMBINE_SUM || kind == COMBINE_AVG || kind == COMBINE_ELPRODUCT;
}

bool keeps_shape(transform_kind kind) {
    return kind <= TRANSFORM_REVERSE || kind == TRANSFORM_NORM;
}

bool shape_fails(shaper *s) {
    s->has_failed = true;
    return s->is_final;
}

void note_source(shaper *s, const operand *input) {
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

void note_operand(shaper *s, const operand *input) {
    report_note(s->c->ctx, input->span, "%s is %s", input->noun, describe(s, input));
    note_source(s, input);
}

static lrnn_shape sized(shaper *s, span where, uint64_t rows, uint64_t cols) {
    if (rows <= MAX_SHAPE_SIZE && rows * cols <= MAX_SHAPE_SIZE)
        return (lrnn_shape){(uint32_t)rows, (uint32_t)cols};
    if (shape_fails(s))
        report_error(s->c->ctx, where, "this makes a value of more than %u elements, which is the limit",
                     MAX_SHAPE_SIZE);
    return UNKNOWN_SHAPE;
}

lrnn_shape product_shape(shaper *s, span where, const operand *left, const operand *right) {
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

lrnn_shape transform_shape(shaper *s, span where, transform *function, const operand *input) {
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
        note_operand(s, first);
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

lrnn_shape combination_shape(shaper *s, combination kind, const operand *inputs, uint32_t count) {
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

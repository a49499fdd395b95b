/* Writes a scalar of a query and a candidate as a sum of inner products, each of a column that knows only the query
 * with one that knows only the candidate. So with d = a(H) + b(T), the distance transpose(d) @ d becomes
 *
 *     <a . a, 1> + <a + a, b> + <1, b . b>
 *
 * It works on a product: a list of factors that are multiplied element by element, and then summed over the elements.
 * While some factor knows both sides, that factor is taken apart: a sum is multiplied out, a product gives more
 * factors, and a matrix moves over to the other factors, transposed. */
#include "neural/answers.h"

enum { MOST_PRODUCTS = 512 }; /* that one scalar may go through, as multiplying out grows exponentially */

/* Columns of `size` elements, and scalars. */
typedef struct {
    GPtrArray *factors;
    uint32_t size;
} product;

/* ---- Spelling ---- */

void spell_literal(GString *out, uint32_t *numbers, const rule *r, const literal *l) {
    g_string_append_printf(out, " %d %s %d %d %d(", l->special, l->formula ? l->formula : "", l->negated, l->visible,
                           l->predicate ? (int)l->predicate->id : -1);
    for (const term *t = l->terms; t < l->terms + l->arity; t++) {
        const char *type = t->is_variable ? r->variables[t->index].type : NULL;
        if (t->is_variable && !numbers[t->index + 1])
            numbers[t->index + 1] = ++numbers[0];
        g_string_append_printf(out, "%c%u:%zu:%s,", t->is_variable ? 'v' : 'c',
                               t->is_variable ? numbers[t->index + 1] : t->index, type ? strlen(type) : 0,
                               type ? type : "");
    }
}

void spell_value(GString *out, uint32_t *numbers, const rule *r, const expr *e) {
    const transform *f = &e->transform;
    g_string_append_printf(out, " [%d %u %u %d %a %d", e->kind, e->shape.rows, e->shape.cols,
                           e->weight ? (int)e->weight->id : -1, e->number, e->combination);
    if (e->kind == EXPR_TRANSFORM)
        g_string_append_printf(out, " %d %u %u %a", f->kind, f->row_start, f->col_start, f->slope);
    if (e->kind == EXPR_LITERAL)
        spell_literal(out, numbers, r, &r->body[e->literal]);
    for (uint32_t i = 0; i < e->input_count; i++)
        spell_value(out, numbers, r, e->inputs[i]);
    g_string_append_c(out, ']');
}

static bool same_value(const split_rule *split, const expr *a, const expr *b) {
    g_autoptr(GString) first = g_string_new(NULL);
    g_autoptr(GString) second = g_string_new(NULL);
    g_autofree uint32_t *numbers = g_new0(uint32_t, split->rule->variable_count + 1);
    spell_value(first, numbers, split->rule, a);
    spell_value(second, numbers, split->rule, b);
    return g_string_equal(first, second);
}

/* ---- Making expressions ---- */

static lrnn_shape column_of(uint32_t size) {
    return (lrnn_shape){size, 1};
}

expr *pair_exprs(context *ctx, combination kind, lrnn_shape shape, expr *left, expr *right) {
    expr *e = make_expr(ctx, EXPR_COMBINE, shape, 2);
    e->combination = kind;
    e->inputs[0] = left;
    e->inputs[1] = right;
    return e;
}

static expr *reshaped(context *ctx, expr *e, lrnn_shape shape) {
    const transform reshape = {.kind = TRANSFORM_RESHAPE, .row_end = shape.rows, .col_end = shape.cols};
    return lrnn_same_shape(e->shape, shape) ? e : transform_expr(ctx, reshape, shape, e);
}

static expr *as_column(context *ctx, expr *e) {
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): `separate` gives both parts or fails
    return reshaped(ctx, e, column_of(lrnn_size(e->shape)));
}

static expr *transposed(context *ctx, expr *e) {
    return transform_expr(ctx, (transform){.kind = TRANSFORM_TRANSPOSE}, (lrnn_shape){e->shape.cols, e->shape.rows}, e);
}

static expr *matrix_product(context *ctx, expr *left, expr *right) {
    return pair_exprs(ctx, COMBINE_PRODUCT, (lrnn_shape){left->shape.rows, right->shape.cols}, left, right);
}

static expr *spread(context *ctx, expr *e, uint32_t size) {
    return lrnn_size(e->shape) == size ? e : pair_exprs(ctx, COMBINE_SUM, column_of(size), e, number_expr(ctx, 0));
}

static expr *inner_product(context *ctx, expr *a, expr *b) {
    return is_scalar(a->shape) ? matrix_product(ctx, a, b) : matrix_product(ctx, transposed(ctx, a), b);
}

/* Of columns and scalars. It is 1 if there are none. */
static expr *combined(context *ctx, combination kind, const GPtrArray *inputs) {
    uint32_t size = 1;
    FOR_EACH (expr, e, inputs) {
        size = MAX(size, lrnn_size(e->shape));
    }
    return inputs->len ? combine_exprs(ctx, kind, column_of(size), inputs) : number_expr(ctx, 1);
}

static expr *unit_vector(context *ctx, expr *e) {
    expr *length = transform_expr(ctx, (transform){.kind = TRANSFORM_SQRT}, SCALAR, inner_product(ctx, e, e));
    expr *inverse = transform_expr(ctx, (transform){.kind = TRANSFORM_INVERSE}, SCALAR, length);
    return pair_exprs(ctx, COMBINE_ELPRODUCT, e->shape, inverse, e);
}

/* ---- Products without a mixed factor ---- */

static unsigned sides_of(const split_rule *split, const expr *e) {
    unsigned sides = e->kind == EXPR_LITERAL ? split->sides[e->literal] : 0;
    for (uint32_t i = 0; i < e->input_count && sides != ON_BOTH; i++)
        sides |= sides_of(split, e->inputs[i]);
    return sides;
}

/* Pairs that share one column become one, which makes the matrices narrower. */
static void add_pair(GArray *pairs, const split_rule *split, factor_pair added) {
    for (guint i = 0; i < pairs->len; i++) {
        factor_pair *p = &g_array_index(pairs, factor_pair, i);
        if (same_value(split, p->candidate, added.candidate)) {
            p->query = pair_exprs(split->ctx, COMBINE_SUM, added.query->shape, p->query, added.query);
            return;
        }
        if (same_value(split, p->query, added.query)) {
            p->candidate = pair_exprs(split->ctx, COMBINE_SUM, added.query->shape, p->candidate, added.candidate);
            return;
        }
    }
    g_array_append_val(pairs, added);
}

static expr *total(context *ctx, expr *e, uint32_t size) {
    return size == 1 ? e : inner_product(ctx, spread(ctx, number_expr(ctx, 1), size), spread(ctx, e, size));
}

/* A weight joins the query, unless only the candidate has a column, which can then be summed once for all queries. */
static void finish_product(GArray *pairs, const split_rule *split, product p) {
    context *ctx = split->ctx;
    unsigned with_columns = 0, with_factors = 0;
    FOR_EACH (expr, e, p.factors) {
        with_factors |= sides_of(split, e);
        with_columns |= is_scalar(e->shape) ? 0 : sides_of(split, e);
    }
    const unsigned takes_weights =
        (with_columns ? with_columns : with_factors) == ON_CANDIDATE ? ON_CANDIDATE : ON_QUERY;
    GPtrArray *of_query = context_list(ctx), *of_candidate = context_list(ctx);
    FOR_EACH (expr, e, p.factors) {
        const unsigned side = sides_of(split, e) ? sides_of(split, e) : takes_weights;
        g_ptr_array_add(side == ON_QUERY ? of_query : of_candidate, e);
    }
    factor_pair pair = {combined(ctx, COMBINE_ELPRODUCT, of_query), combined(ctx, COMBINE_ELPRODUCT, of_candidate)};
    if (is_scalar(pair.candidate->shape))
        pair.query = total(ctx, pair.query, p.size);
    else if (is_scalar(pair.query->shape))
        pair.candidate = total(ctx, pair.candidate, p.size);
    g_array_append_val(pairs, pair);
}

/* ---- Taking a mixed factor apart. `rest` is the product without it ---- */

static bool expand(GArray *pairs, split_rule *split, product p);

static product times(context *ctx, product p, expr *factor) {
    product more = {context_list(ctx), p.size};
    g_ptr_array_extend(more.factors, p.factors, NULL, NULL);
    g_ptr_array_add(more.factors, as_column(ctx, factor));
    return more;
}

/* The inputs that know one side stay together. */
static bool expand_sum(GArray *pairs, split_rule *split, product rest, const expr *sum) {
    context *ctx = split->ctx;
    if (sum->combination == COMBINE_AVG)
        rest = times(ctx, rest, number_expr(ctx, 1.0 / sum->input_count));
    GPtrArray *of_query = context_list(ctx), *of_candidate = context_list(ctx);
    for (uint32_t i = 0; i < sum->input_count; i++) {
        const unsigned sides = sides_of(split, sum->inputs[i]);
        if (sides != ON_BOTH)
            g_ptr_array_add(sides == ON_CANDIDATE ? of_candidate : of_query, as_column(ctx, sum->inputs[i]));
        else if (!expand(pairs, split, times(ctx, rest, sum->inputs[i])))
            return false;
    }
    if (of_query->len && !expand(pairs, split, times(ctx, rest, combined(ctx, COMBINE_SUM, of_query))))
        return false;
    return !of_candidate->len || expand(pairs, split, times(ctx, rest, combined(ctx, COMBINE_SUM, of_candidate)));
}

/* Parts the factors into the product of the columns, which is returned, and a product of the scalars. */
static expr *part_columns(product *scalars, context *ctx, product p) {
    GPtrArray *columns = context_list(ctx);
    *scalars = (product){context_list(ctx), 1};
    FOR_EACH (expr, e, p.factors) {
        g_ptr_array_add(is_scalar(e->shape) ? scalars->factors : columns, e);
    }
    return spread(ctx, combined(ctx, COMBINE_ELPRODUCT, columns), p.size);
}

/* <w, A B> is <transpose(A) w, B>, and also <w transpose(B), A>. Either serves if its first half knows one side. */
static bool expand_matrix_product(GArray *pairs, split_rule *split, product rest, expr *a, expr *b) {
    context *ctx = split->ctx;
    if (is_scalar(a->shape) || is_scalar(b->shape))
        return expand(pairs, split, times(ctx, times(ctx, rest, a), b));
    product scalars;
    expr *w = reshaped(ctx, part_columns(&scalars, ctx, rest), (lrnn_shape){a->shape.rows, b->shape.cols});
    if (a->shape.rows == 1 && b->shape.cols == 1) {
        scalars.size = a->shape.cols;
        return expand(pairs, split, times(ctx, times(ctx, scalars, a), b));
    }
    const bool may_move_a = (sides_of(split, w) | sides_of(split, a)) != ON_BOTH;
    const bool may_move_b = (sides_of(split, w) | sides_of(split, b)) != ON_BOTH;
    if (!may_move_a && !may_move_b)
        return false;
    expr *kept = may_move_a ? b : a;
    expr *moved = may_move_a ? transposed(ctx, matrix_product(ctx, transposed(ctx, w), a))
                             : transposed(ctx, matrix_product(ctx, b, transposed(ctx, w)));
    scalars.size = lrnn_size(kept->shape);
    return expand(pairs, split, times(ctx, times(ctx, scalars, moved), kept));
}

/* All but the last factor of a matrix product. */
static expr *leading_factors(context *ctx, const expr *chain) {
    expr *left = chain->inputs[0];
    for (uint32_t i = 1; i + 1 < chain->input_count; i++) {
        expr *right = chain->inputs[i];
        const bool scales = is_scalar(left->shape) || is_scalar(right->shape);
        left = scales
                   ? pair_exprs(ctx, COMBINE_PRODUCT, is_scalar(left->shape) ? right->shape : left->shape, left, right)
                   : matrix_product(ctx, left, right);
    }
    return left;
}

static bool expand_concatenation(GArray *pairs, split_rule *split, product rest, const expr *whole) {
    context *ctx = split->ctx;
    product scalars;
    expr *w = part_columns(&scalars, ctx, rest);
    for (uint32_t i = 0, start = 0; i < whole->input_count; i++, start += scalars.size) {
        scalars.size = lrnn_size(whole->inputs[i]->shape);
        const transform slice = {TRANSFORM_SLICE, .row_start = start, .row_end = start + scalars.size, .col_end = 1};
        expr *own = transform_expr(ctx, slice, column_of(scalars.size), w);
        if (!expand(pairs, split, times(ctx, times(ctx, scalars, own), whole->inputs[i])))
            return false;
    }
    return true;
}

static bool expand_combination(GArray *pairs, split_rule *split, product rest, const expr *e) {
    context *ctx = split->ctx;
    expr *first = e->inputs[0], *last = e->inputs[e->input_count - 1];
    switch (e->combination) {
    case COMBINE_SUM:
    case COMBINE_AVG:
        return expand_sum(pairs, split, rest, e);
    case COMBINE_ELPRODUCT:
        for (uint32_t i = 0; i < e->input_count; i++)
            rest = times(ctx, rest, e->inputs[i]);
        return expand(pairs, split, rest);
    case COMBINE_PRODUCT:
        return e->input_count == 1 ? expand(pairs, split, times(ctx, rest, first))
                                   : expand_matrix_product(pairs, split, rest, leading_factors(ctx, e), last);
    case COMBINE_CONCAT:
    case COMBINE_STACK:
        return expand_concatenation(pairs, split, rest, e);
    case COMBINE_COSSIM:
        return e->input_count == 2 &&
               expand_matrix_product(pairs, split, rest, transposed(ctx, unit_vector(ctx, as_column(ctx, first))),
                                     unit_vector(ctx, as_column(ctx, last)));
    default:
        return false;
    }
}

/* Whether it is linear in its input number `index`, whatever its other inputs are. */
static bool is_linear(const split_rule *split, const expr *e, uint32_t index) {
    for (uint32_t i = 0; i < e->input_count; i++)
        if (i != index && sides_of(split, e->inputs[i]))
            return false;
    if (e->kind == EXPR_COMBINE)
        return e->combination == COMBINE_PRODUCT || e->combination == COMBINE_ELPRODUCT;
    return e->kind == EXPR_WEIGHTED || (e->kind == EXPR_TRANSFORM && transform_has(e->transform.kind, MOVES));
}

static expr *add_or_first(context *ctx, lrnn_shape shape, expr *sum, expr *e) {
    if (!e || (!sum && lrnn_same_shape(e->shape, shape)))
        return e ? e : sum;
    return pair_exprs(ctx, COMBINE_SUM, shape, sum ? sum : number_expr(ctx, 0), e);
}

/* Writes `e` as a part for the query plus one for the candidate, as W (a + b) is W a + W b. A part may stay NULL. */
static bool separate(expr *parts[2], const split_rule *split, expr *e) {
    if (sides_of(split, e) != ON_BOTH) {
        parts[sides_of(split, e) == ON_CANDIDATE] = e;
        return true;
    }
    const bool is_sum = e->kind == EXPR_COMBINE && e->combination == COMBINE_SUM;
    for (uint32_t i = 0; i < e->input_count; i++) {
        expr *of_input[2] = {0};
        if (!is_sum && !sides_of(split, e->inputs[i]))
            continue;
        if ((!is_sum && !is_linear(split, e, i)) || !separate(of_input, split, e->inputs[i]))
            return false;
        for (int side = 0; side < 2; side++) {
            parts[side] =
                is_sum ? add_or_first(split->ctx, e->shape, parts[side], of_input[side]) : copy_expr(split->ctx, e);
            if (!is_sum)
                parts[side]->inputs[i] = of_input[side];
        }
    }
    return true;
}

static bool expand_factor(GArray *pairs, split_rule *split, product rest, expr *e) {
    context *ctx = split->ctx;
    const transform_kind kind = e->kind == EXPR_TRANSFORM ? e->transform.kind : TRANSFORM_IDENTITY;
    const bool is_flat = e->shape.rows == 1 || e->shape.cols == 1;
    if (kind == TRANSFORM_RESHAPE || (kind == TRANSFORM_TRANSPOSE && is_flat))
        return expand_factor(pairs, split, rest, e->inputs[0]);
    expr *parts[2] = {0};
    if (!is_scalar(e->shape) && separate(parts, split, e))
        return expand(pairs, split, times(ctx, rest, parts[0])) && expand(pairs, split, times(ctx, rest, parts[1]));
    if (kind == TRANSFORM_REVERSE)
        return expand(pairs, split, rest) &&
               expand(pairs, split, times(ctx, times(ctx, rest, number_expr(ctx, -1)), e->inputs[0]));
    if (e->kind == EXPR_WEIGHTED)
        return expand_matrix_product(pairs, split, rest, weight_expr(ctx, e->weight), e->inputs[0]);
    return e->kind == EXPR_COMBINE && expand_combination(pairs, split, rest, e);
}

/* A mixed scalar beside columns is summed over them first, which needs them to know one side. */
static bool expand(GArray *pairs, split_rule *split, product p) {
    context *ctx = split->ctx;
    if (split->work_left == 0)
        return false;
    split->work_left--;
    expr *mixed = NULL;
    FOR_EACH (expr, e, p.factors) {
        if (sides_of(split, e) == ON_BOTH && (!mixed || is_scalar(mixed->shape)))
            mixed = e;
    }
    if (!mixed) {
        finish_product(pairs, split, p);
        return true;
    }
    product rest = {context_list(ctx), p.size};
    g_ptr_array_extend(rest.factors, p.factors, NULL, NULL);
    g_ptr_array_remove(rest.factors, mixed);
    if (is_scalar(mixed->shape) && p.size > 1) {
        expr *sum = total(ctx, part_columns(&rest, ctx, rest), p.size);
        if (sides_of(split, sum) == ON_BOTH)
            return false;
        rest = times(ctx, rest, sum);
    }
    return expand_factor(pairs, split, rest, mixed);
}

bool factorise(GArray *pairs, split_rule *split, expr *e) {
    split->work_left = MOST_PRODUCTS;
    GArray *found = context_array(split->ctx, sizeof(factor_pair));
    if (!expand(found, split, times(split->ctx, (product){context_list(split->ctx), 1}, e)))
        return false;
    FOR_EACH_VALUE (factor_pair, pair, found) {
        add_pair(pairs, split, pair);
    }
    return true;
}

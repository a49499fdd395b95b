/* Turns written values into weights, each with a unique name, a shape, and its first values or their random range.
 *
 *     h(X) :- {2,3} a(X), $w=0.5 b(X).      has the weights "h/1.rule1.a" and "w"
 *
 * All uses of one `$name` are one weight. */
#include "front/checker.h"

#include <math.h>
#include <string.h>

/* A weights file keeps its metadata under this name. */
#define RESERVED_NAME "__metadata__"

typedef struct {
    const ast_value *value;
    weight_use use;
    weight *weight; /* NULL until a use that counts */
} named_weight;

static bool same_array(const GArray *a, const GArray *b) {
    return a == b || (a && b && a->len == b->len && memcmp(a->data, b->data, a->len * sizeof(double)) == 0);
}

static bool same_entries(const GArray *a, const GArray *b) {
    for (guint i = 0; i < a->len && a->len == b->len; i++) {
        const ast_entry *x = &g_array_index(a, ast_entry, i), *y = &g_array_index(b, ast_entry, i);
        if (x->indexes[0] != y->indexes[0] || x->indexes[1] != y->indexes[1] || x->number != y->number)
            return false;
    }
    return a->len == b->len;
}

static bool same_value(const ast_value *a, const ast_value *b) {
    return a->kind == b->kind && a->is_fixed == b->is_fixed && a->scalar == b->scalar && a->row_count == b->row_count &&
           same_array(a->numbers, b->numbers) && (a->kind != VALUE_SPARSE || same_entries(a->entries, b->entries));
}

/* The listing of an embedding repeats its body's weights as `$_1=0`, where the 0 is not meant as a value. */
static bool is_placeholder(const ast_value *value) {
    return value->name[0] == '_' && value->kind == VALUE_SCALAR && strcmp(value->spelling, "0") == 0;
}

void define_named_weight(checker *c, const ast_value *value, weight_use use) {
    if (!value->name)
        return;
    named_weight *named = g_hash_table_lookup(c->named, value->name);
    if (!named) {
        named = context_new(c->ctx, named_weight, 1);
        *named = (named_weight){.value = value, .use = {value->name, use.is_head, false}};
        g_hash_table_insert(c->named, (void *)value->name, named);
    } else if (!same_value(value, named->value) && !is_placeholder(value)) {
        report_warning(c->ctx, WARN_NO_EFFECT, value->span,
                       "'$%s' has another value already, so this one has no effect", value->name);
        report_note(c->ctx, named->value->span, "this value counts");
    }
    named->use.is_fixed |= use.is_fixed;
}

const ast_value *find_named_value(const checker *c, const char *name) {
    const named_weight *named = g_hash_table_lookup(c->named, name);
    return named ? named->value : NULL;
}

weight *find_named_weight(const checker *c, const char *name) {
    const named_weight *named = g_hash_table_lookup(c->named, name);
    return named ? named->weight : NULL;
}

static named_weight *definition_of(const checker *c, const ast_value *value) {
    return value->name ? g_hash_table_lookup(c->named, value->name) : NULL;
}

bool is_learnable(const checker *c, const ast_value *value) {
    const named_weight *named = definition_of(c, value);
    return named ? !named->value->is_fixed && !named->use.is_fixed : !value->is_fixed;
}

bool make_shape(lrnn_shape *out, checker *c, span where, double rows, double cols) {
    if (rows < 1 || cols < 1 || rows != floor(rows) || cols != floor(cols)) {
        report_error(c->ctx, where, "a dimension is a whole number, 1 or more");
        return false;
    }
    if (rows * cols > MAX_SHAPE_SIZE) {
        report_error(c->ctx, where, "this has %.0f elements, but the limit is %u", rows * cols, MAX_SHAPE_SIZE);
        return false;
    }
    *out = (lrnn_shape){(uint32_t)rows, (uint32_t)cols};
    return true;
}

static bool read_value_shape(lrnn_shape *out, checker *c, const ast_value *value) {
    if (value->kind == VALUE_SCALAR)
        return make_shape(out, c, value->span, 1, 1);
    const guint count = value->numbers->len;
    if (value->kind == VALUE_VECTOR)
        return make_shape(out, c, value->span, count, 1);
    if (value->is_ragged) {
        report_error(c->ctx, value->bare_span, "the rows of this matrix differ in length");
        return false;
    }
    if (value->kind == VALUE_MATRIX)
        return make_shape(out, c, value->span, value->row_count, (double)count / value->row_count);
    if (count > 2) {
        report_error(c->ctx, value->bare_span, "a weight has one or two dimensions, not %u", count);
        return false;
    }
    const double *dimensions = (const double *)value->numbers->data;
    return make_shape(out, c, value->bare_span, dimensions[0], count == 2 ? dimensions[1] : 1);
}

static bool is_index(double number, uint32_t count) {
    return number >= 0 && number < count && number == floor(number);
}

void check_number(checker *c, span where, double number) {
    if (!isfinite(number))
        report_error(c->ctx, where, "a number here is too large");
    else if (!c->options->use_doubles && !isfinite((float)number))
        report_error(c->ctx, where, "%g is too large for a float; compile with --double", number);
}

static const double *read_sparse(checker *c, const ast_value *value, lrnn_shape shape) {
    const bool had_room = c->sparse_element_count <= MAX_SPARSE_ELEMENTS;
    c->sparse_element_count += lrnn_size(shape);
    if (c->sparse_element_count > MAX_SPARSE_ELEMENTS) {
        if (had_room)
            report_error(c->ctx, value->span, "with this one, weights given by entries pass the limit of %u elements",
                         MAX_SPARSE_ELEMENTS);
        return NULL;
    }
    double *elements = context_new(c->ctx, double, lrnn_size(shape));
    FOR_EACH_VALUE (ast_entry, entry, value->entries) {
        check_number(c, entry.span, entry.number);
        if (entry.index_count != value->numbers->len)
            report_error(c->ctx, entry.span, "an entry of a %s",
                         entry.index_count == 1 ? "matrix is 'row,column: value'" : "vector is 'index: value'");
        else if (!is_index(entry.indexes[0], shape.rows) || !is_index(entry.indexes[1], shape.cols))
            report_error(c->ctx, entry.span, "this index lies outside %s; indexes count from 0",
                         describe_shape(c->ctx, shape));
        else
            elements[(size_t)entry.indexes[0] * shape.cols + (size_t)entry.indexes[1]] = entry.number;
    }
    return elements;
}

static const double *read_elements(checker *c, const ast_value *value, lrnn_shape shape) {
    if (value->kind == VALUE_SPARSE)
        return read_sparse(c, value, shape);
    const double *elements = value->kind == VALUE_SCALAR ? &value->scalar : (const double *)value->numbers->data;
    for (uint32_t i = 0; i < lrnn_size(shape); i++)
        check_number(c, value->bare_span, elements[i]);
    return elements;
}

static const char *unique_name(checker *c, const char *wanted) {
    const char *name = wanted;
    uint32_t count = MAX(GPOINTER_TO_UINT(g_hash_table_lookup(c->name_counts, wanted)), 1);
    while (g_hash_table_contains(c->name_counts, name) || strcmp(name, RESERVED_NAME) == 0)
        name = context_format(c->ctx, "%s.%u", wanted, ++count);
    g_hash_table_insert(c->name_counts, (void *)name, GUINT_TO_POINTER(1));
    g_hash_table_insert(c->name_counts, (void *)wanted, GUINT_TO_POINTER(count));
    return name;
}

static weight *new_weight(checker *c, const char *name, span where) {
    weight *w = context_new(c->ctx, weight, 1);
    *w = (weight){.id = c->prog->weights->len, .name = unique_name(c, name), .span = where};
    g_ptr_array_add(c->prog->weights, w);
    return w;
}

static bool has_room_for(checker *c, const weight *w) {
    const bool had_room = c->parameter_count < MAX_PARAMETERS;
    c->parameter_count += lrnn_whole_blocks(lrnn_weight_extent(w->shape));
    if (had_room && c->parameter_count >= MAX_PARAMETERS)
        report_error(c->ctx, w->span, "with this weight, the template passes the limit of %u parameters",
                     MAX_PARAMETERS);
    return c->parameter_count < MAX_PARAMETERS;
}

weight *new_scalar_weight(checker *c, const char *name, span where, double value) {
    weight *w = new_weight(c, name, where);
    double *element = context_new(c->ctx, double, 1);
    *element = value;
    w->shape = SCALAR;
    w->learnable = true;
    w->values = element;
    has_room_for(c, w);
    return w;
}

static bool starts_at_random(const checker *c, const ast_value *value, const weight *w, bool is_head) {
    return value->kind == VALUE_RANDOM || (c->prog->preset == PRESET_FUZZY && is_head && w->learnable &&
                                           value->kind == VALUE_SCALAR && strcmp(value->spelling, "0.0") == 0);
}

/* After an error its shape is unknown. */
static weight *make_weight(checker *c, const ast_value *value, weight_use use) {
    weight *w = new_weight(c, use.name, value->span);
    w->written_name = value->name;
    w->learnable = !value->is_fixed && !use.is_fixed;
    if (!read_value_shape(&w->shape, c, value) || !has_room_for(c, w))
        return w;
    if (starts_at_random(c, value, w, use.is_head))
        w->bound = is_scalar(w->shape) ? 1 : glorot_bound(w->shape.rows, w->shape.cols);
    else
        w->values = read_elements(c, value, w->shape);
    return w;
}

weight *read_weight(checker *c, const ast_value *value, weight_use use) {
    named_weight *named = definition_of(c, value);
    if (named && !named->weight)
        named->weight = make_weight(c, named->value, named->use);
    return named ? named->weight : make_weight(c, value, use);
}

double glorot_bound(uint32_t outputs, uint32_t inputs) {
    return sqrt(6.0 / ((double)outputs + inputs));
}

/* Functions by name, with their parameters: the same whether they stand in a setting or are called in a body. */
#include "front/checker.h"

#include <math.h>
#include <string.h>

#define DEFAULT_SLOPE 0.01

/* Letter case is free, but a capital first letter would make a variable. */
static bool names_function(const char *written, const char *name) {
    return !g_ascii_isupper(written[0]) && g_ascii_strcasecmp(written, name) == 0;
}

bool find_transform(transform_kind *found, const char *name) {
    name = names_function(name, "sigm") ? "sigmoid" : names_function(name, "layernorm") ? "norm" : name;
    for (*found = 0; transform_name(*found); ++*found)
        if (names_function(name, transform_name(*found)))
            return true;
    *found = TRANSFORM_IDENTITY;
    return false;
}

bool find_combination(combination *found, const char *name) {
    for (*found = 0; combination_name(*found); ++*found)
        if (names_function(name, combination_name(*found)))
            return true;
    *found = COMBINE_SUM;
    return false;
}

static bool find_aggregation(aggregation *found, const char *name) {
    for (*found = 0; aggregation_name(*found); ++*found)
        if (names_function(name, aggregation_name(*found)))
            return true;
    *found = AGGREGATE_SUM;
    return false;
}

bool is_function_name(const char *name) {
    transform_kind as_transform;
    combination as_combination;
    return find_transform(&as_transform, name) || find_combination(&as_combination, name);
}

combination combination_of_one(combination kind) {
    return kind == COMBINE_COUNT || kind == COMBINE_SOFTMAX || kind == COMBINE_SPARSEMAX ? COMBINE_COUNT : COMBINE_SUM;
}

const char *suggest_function(checker *c, const char *name) {
    lrnn_nearest nearest = {.wanted = name};
    for (transform_kind kind = 0; transform_name(kind); kind++)
        lrnn_consider_name(&nearest, transform_name(kind), 0);
    for (combination kind = 0; combination_name(kind); kind++)
        lrnn_consider_name(&nearest, combination_name(kind), 0);
    return did_you_mean(c->ctx, nearest.name);
}

static const char *name_of(const ast_node *function) {
    return function->kind == AST_NAME ? function->text : "";
}

/* `role` is the key that it was given for. */
static void report_unknown(checker *c, const ast_node *function, const char *role) {
    const char *name = name_of(function), *hyphen = strchr(name, '-');
    const char *first = hyphen ? context_format(c->ctx, "%.*s", (int)(hyphen - name), name) : "";
    transform_kind as_transform;
    combination as_combination;
    if (function->kind != AST_NAME)
        report_error(c->ctx, function->span, "expected the name of a function");
    else if (hyphen && find_combination(&as_combination, first) && find_transform(&as_transform, hyphen + 1))
        report_error(c->ctx, function->span, "unknown %s '%s'; write 'combination=%s, transformation=%s'", role, name,
                     first, hyphen + 1);
    else if (is_function_name(name))
        report_error(c->ctx, function->span, "'%s' cannot be the %s: it is a %s", name, role,
                     find_transform(&as_transform, name) ? "transformation" : "combination");
    else
        report_error(c->ctx, function->span, "unknown %s '%s'%s", role, name, suggest_function(c, name));
}

static bool is_number(const ast_node *node) {
    return node->kind == AST_VALUE && node->value->kind == VALUE_SCALAR && !node->value->name;
}

/* Reads `3`, `(2, 3)`, `(4,)` or `[1, 3]`. Returns how many numbers there are, or 0 if it is anything else. */
static uint32_t read_pair(double numbers[2], const ast_node *node) {
    if (is_number(node)) {
        numbers[0] = node->value->scalar;
        return 1;
    }
    if (node->kind == AST_VALUE && node->value->kind == VALUE_VECTOR && node->value->numbers->len <= 2) {
        memcpy(numbers, node->value->numbers->data, node->value->numbers->len * sizeof(double));
        return node->value->numbers->len;
    }
    if (node->kind != AST_GROUP || node->children.count > 2)
        return 0;
    uint32_t count = 0;
    AST_EACH (child, node->children) {
        if (!is_number(child))
            return 0;
        numbers[count++] = child->value->scalar;
    }
    return count;
}

lrnn_shape read_shape(checker *c, const ast_node *node) {
    double numbers[2] = {1, 1};
    lrnn_shape shape = {0};
    if (read_pair(numbers, node) == 0)
        report_error(c->ctx, node->span, "a shape is a length, such as 3, or rows and columns, such as (2,3)");
    else
        make_shape(&shape, c, node->span, numbers[0], numbers[1]);
    return shape;
}

static void read_range(uint32_t *start, uint32_t *end, checker *c, const ast_node *node) {
    double ends[2];
    if (node->kind == AST_ELLIPSIS)
        return;
    if (read_pair(ends, node) != 2 || ends[0] != floor(ends[0]) || ends[1] != floor(ends[1]) || ends[0] < 0 ||
        ends[1] <= ends[0] || ends[1] > MAX_SHAPE_SIZE) {
        report_error(c->ctx, node->span, "a range is '...' or [start, end], with whole numbers and 0 <= start < end");
        return;
    }
    *start = (uint32_t)ends[0];
    *end = (uint32_t)ends[1];
}

static bool is_parameter(const ast_node *node, const char *key) {
    return node->kind == AST_SETTING && strcmp(node->text, key) == 0;
}

static void report_parameter(checker *c, const ast_node *function, const ast_node *parameter) {
    report_error(c->ctx, parameter->span, "'%s' has no such parameter", function->text);
}

static bool read_transform_parameter(transform *out, checker *c, const ast_node *parameter) {
    const ast_node *value = parameter->kind == AST_SETTING ? parameter->children.first : parameter;
    if (out->kind == TRANSFORM_SLICE && is_parameter(parameter, "rows")) {
        read_range(&out->row_start, &out->row_end, c, value);
    } else if (out->kind == TRANSFORM_SLICE && is_parameter(parameter, "cols")) {
        read_range(&out->col_start, &out->col_end, c, value);
    } else if (out->kind == TRANSFORM_RESHAPE && is_parameter(parameter, "shape")) {
        const lrnn_shape shape = read_shape(c, value);
        out->row_end = shape.rows;
        out->col_end = shape.cols;
    } else if (out->kind == TRANSFORM_LEAKYRELU && (value == parameter || is_parameter(parameter, "slope")) &&
               is_number(value) && isfinite((float)value->value->scalar)) {
        out->slope = value->value->scalar;
        if (out->slope < 0)
            report_error(c->ctx, value->span, "the slope cannot be negative");
    } else {
        return false;
    }
    return true;
}

/* The open end of a slice is 0 until shapes are inferred. */
void read_transform(transform *out, checker *c, const ast_node *function, bool is_call) {
    *out = (transform){0};
    if (!find_transform(&out->kind, name_of(function))) {
        report_unknown(c, function, "transformation");
        return;
    }
    const uint32_t errors = error_count(c->ctx);
    out->slope = out->kind == TRANSFORM_LEAKYRELU ? DEFAULT_SLOPE : 0;
    AST_EACH (parameter, function->children)
        if ((!is_call || parameter->kind == AST_SETTING) && !read_transform_parameter(out, c, parameter))
            report_parameter(c, function, parameter);
    if (out->kind == TRANSFORM_RESHAPE && out->row_end == 0 && error_count(c->ctx) == errors)
        report_error(c->ctx, function->span, "'reshape' needs a shape, as in 'shape=(2,3)'");
}

void read_combination(combination *out, checker *c, const ast_node *function, bool is_call) {
    if (!find_combination(out, name_of(function))) {
        report_unknown(c, function, "combination");
        return;
    }
    AST_EACH (parameter, function->children) {
        if (is_call && parameter->kind != AST_SETTING)
            continue;
        const ast_node *axis = parameter->children.first;
        if (*out != COMBINE_CONCAT || !is_parameter(parameter, "axis"))
            report_parameter(c, function, parameter);
        else if (is_number(axis) && axis->value->scalar == 0)
            *out = COMBINE_STACK;
        else if (!is_number(axis) || axis->value->scalar != -1)
            report_error(c->ctx, axis->span, "the axis is 0, to stack rows, or -1, to flatten");
    }
}

void read_aggregation(settings *into, checker *c, const ast_node *function) {
    const char *name = name_of(function);
    const bool is_known = find_aggregation(&into->aggregation, name);
    const bool is_softmax = into->aggregation == AGGREGATE_SOFTMAX;
    into->softmax_terms = NULL;
    if (names_function(name, "concat") || names_function(name, "sparsemax") ||
        (is_softmax && function->children.count == 0)) {
        report_error(c->ctx, function->span, "'%s' cannot be the aggregation: its width would vary with the data%s",
                     name, is_softmax ? "; for attention, write 'softmax(agg_terms=[Y])'" : "");
        return;
    }
    if (!is_known) {
        report_unknown(c, function, "aggregation");
        return;
    }
    AST_EACH (parameter, function->children) {
        if (!is_softmax || !is_parameter(parameter, "agg_terms"))
            report_parameter(c, function, parameter);
        else if (parameter->children.first->kind != AST_WORDS)
            report_error(c->ctx, parameter->span, "'agg_terms' takes variables of the head, as in '[Y]'");
        else
            into->softmax_terms = parameter->children.first;
    }
}

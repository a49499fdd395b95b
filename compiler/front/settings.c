/* Lists of settings, and the functions that they name.
 *
 *     h(X) :- a(X). [transformation=leakyrelu(0.1), aggregation=sum]
 *
 * A function and its parameters are read in the same way where a body calls it. The table `keys` says which settings
 * there are, and where each has an effect. Training options are not in it: the trainer's own table checks them. */
#include "base/settings.h"
#include "front/print.h"

#include <math.h>
#include <stddef.h>
#include <string.h>

/* ---- Functions ---- */

#define DEFAULT_SLOPE 0.01

bool find_preset(preset *found, const char *name) {
    for (*found = 0; preset_name(*found); ++*found)
        if (strcmp(name, preset_name(*found)) == 0)
            return true;
    return false;
}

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
    return find_transform(&(transform_kind){0}, name) || find_combination(&(combination){0}, name);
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

static lrnn_shape read_shape(checker *c, const ast_node *node) {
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

static void read_aggregation(settings *into, checker *c, const ast_node *function) {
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

/* ---- Training options ---- */

/* A template may come from anyone, so it names no file to read or write. */
static bool is_about_files(lrnn_setting setting) {
    return lrnn_setting_at(setting)->uses & LRNN_FOR_FILES;
}

/* As a command line would give it, or NULL if none could. */
static const char *option_text(context *ctx, const ast_node *node) {
    const ast_value *value = node->value;
    if (node->kind == AST_NAME && !node->has_parentheses)
        return g_ascii_strcasecmp(node->text, "true") == 0    ? "true"
               : g_ascii_strcasecmp(node->text, "false") == 0 ? "false"
                                                              : node->text;
    if (node->kind != AST_VALUE || value->name || value->is_fixed || value->kind > VALUE_VECTOR)
        return NULL;
    if (value->kind == VALUE_SCALAR)
        return value->spelling;
    GString *list = g_string_new(NULL);
    for (guint i = 0; i < value->numbers->len; i++)
        print_number(g_string_append(list, i ? "," : ""), g_array_index(value->numbers, double, i), false);
    return context_take(ctx, list);
}

static void read_training_option(checker *c, const ast_node *setting, bool has_effect) {
    const lrnn_setting which = (lrnn_setting)lrnn_find_setting(setting->text);
    const char *name = lrnn_setting_at(which)->name;
    const ast_node *value = setting->children.first;
    const char *text = option_text(c->ctx, value);
    lrnn_error error = {0};
    if (is_about_files(which)) {
        report_error(c->ctx, setting->span, "'%s' is about files, so give it to the trainer: --%s", name, name);
    } else if (!text) {
        report_error(c->ctx, value->span, "expected a word, a quoted text, a number or a list of numbers");
    } else if (!lrnn_set_setting(&(lrnn_settings){0}, &error, name, text)) {
        report_error(c->ctx, value->span, "%s", error.message);
    } else if (!has_effect) {
        report_error(c->ctx, setting->span, "'%s' has an effect only in the first statement; move it there", name);
    } else {
        g_ptr_array_add(c->prog->options, (void *)name);
        g_ptr_array_add(c->prog->options, (void *)text);
    }
}

/* ---- Lists of settings ---- */

enum {
    ON_RULE = 1 << FOR_RULE,
    ON_PREDICATE = 1 << FOR_PREDICATE,
    ON_TEMPLATE = 1 << FOR_TEMPLATE | 1 << FOR_LATER_LIST
};

typedef struct {
    const char *name;
    size_t slot; /* in written_settings */
    unsigned targets;
    const char *home; /* where it has an effect */
} setting_key;

#define SLOT(field) offsetof(written_settings, field)
#define ANY_NEURON ON_RULE | ON_PREDICATE, "after a rule or a predicate"
#define RULE_ONLY ON_RULE, "after a rule"
#define PREDICATE_ONLY ON_PREDICATE, "after a predicate, as in 'p/1 [...]'"

static const setting_key keys[] = {
    {"transformation", SLOT(transformation), ANY_NEURON},
    {"activation", SLOT(transformation), ANY_NEURON},
    {"combination", SLOT(combination), ANY_NEURON},
    {"dropout", SLOT(dropout), ANY_NEURON},
    {"aggregation", SLOT(aggregation), RULE_ONLY},
    {"learnable", SLOT(learnable), RULE_ONLY},
    {"duplicate_grounding", SLOT(duplicates), RULE_ONLY},
    {"offset", SLOT(offset), PREDICATE_ONLY},
    {"shape", SLOT(shape), PREDICATE_ONLY},
    {"restates", SLOT(restates), PREDICATE_ONLY},
    {"answer-sets", SLOT(answer_sets), 1 << FOR_TEMPLATE, "in the first statement"},
    {"preset", SLOT(preset), ON_TEMPLATE, "in the first statement"},
};

static const char *word_of(const ast_node *value) {
    return value->kind == AST_NAME && !value->has_parentheses ? value->text : "";
}

static bool read_truth(checker *c, const ast_node *value) {
    const bool is_true = g_ascii_strcasecmp(word_of(value), "true") == 0;
    if (!is_true && g_ascii_strcasecmp(word_of(value), "false") != 0)
        report_error(c->ctx, value->span, "expected 'true' or 'false'");
    return is_true;
}

/* An offset and a preset are only checked here. Their readers take them from `into->written`. */
static void read_value(settings *into, checker *c, const setting_key *key, const ast_node *value) {
    switch (key->slot) {
    case SLOT(transformation):
        read_transform(&into->transform, c, value, false);
        break;
    case SLOT(combination):
        read_combination(&into->combination, c, value, false);
        break;
    case SLOT(aggregation):
        read_aggregation(into, c, value);
        break;
    case SLOT(shape):
        into->shape = read_shape(c, value);
        break;
    case SLOT(restates):
        if (*word_of(value))
            break;
        into->written.restates = NULL;
        report_error(c->ctx, value->span, "expected the name of a predicate, as in 'restates=triple'");
        break;
    case SLOT(answer_sets):
        if (!g_str_equal(word_of(value), "max") && !g_str_equal(word_of(value), "avg"))
            report_error(c->ctx, value->span, "a query's values in the answer sets are pooled by 'max' or 'avg'");
        break;
    case SLOT(learnable):
        into->is_fixed = !read_truth(c, value);
        break;
    case SLOT(duplicates):
        into->duplicate_groundings = read_truth(c, value);
        break;
    case SLOT(dropout):
        if (is_number(value) && value->value->scalar >= 0 && value->value->scalar < 1)
            into->dropout = value->value->scalar;
        else
            report_error(c->ctx, value->span, "a dropout rate is a number from 0 up to, but not including, 1");
        break;
    case SLOT(offset):
        if (value->kind == AST_VALUE || (value->kind == AST_REFERENCE && find_named_value(c, value->text)))
            break;
        into->written.offset = NULL;
        if (value->kind == AST_REFERENCE)
            report_error(c->ctx, value->span, "no weight is named '$%s'", value->text);
        else
            report_error(c->ctx, value->span, "an offset is a value, or the name of a weight as in '$w'");
        break;
    default: /* the preset */
        if (!find_preset(&(preset){0}, word_of(value)))
            report_error(c->ctx, value->span, "unknown preset; the choices are 'fuzzy', 'tanh' and 'linear'");
        if (value->kind != AST_NAME)
            into->written.preset = NULL;
    }
}

static const setting_key *find_key(checker *c, const ast_node *setting) {
    lrnn_nearest nearest = {.wanted = setting->text};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (strcmp(setting->text, keys[i].name) == 0)
            return &keys[i];
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        lrnn_consider_name(&nearest, keys[i].name, 0);
    for (lrnn_setting known = 0; known < LRNN_SETTING_COUNT; known++)
        if (!is_about_files(known))
            lrnn_consider_name(&nearest, lrnn_setting_at(known)->name, 0);
    const span word = {setting->span.file, setting->span.start, setting->span.start + (uint32_t)strlen(setting->text)};
    report_error(c->ctx, word, "unknown setting '%s'%s", setting->text, did_you_mean(c->ctx, nearest.name));
    return NULL;
}

static void report_misplaced(checker *c, const setting_key *key, const ast_node *setting) {
    const char *message = context_format(c->ctx, "'%s' has an effect only %s", key->name, key->home);
    if (key->slot != SLOT(preset))
        report_dropped(c, setting->span, message);
    else if (c->options->preset || g_strcmp0(setting->children.first->text, preset_name(c->prog->preset)) == 0)
        report_warning(c->ctx, WARN_NO_EFFECT, setting->span, "%s", message);
    else
        report_error(c->ctx, setting->span, "%s; move it there", message);
}

static const char *meaning_of(const ast_node *setting) {
    return strcmp(setting->text, "activation") == 0 ? "transformation" : setting->text;
}

/* Separate lists may override each other, as a template overrides its import. Two values in one list are a slip. */
static void check_repeat(checker *c, const ast_node *setting) {
    const ast_node *later = setting->next;
    while (later && strcmp(meaning_of(later), meaning_of(setting)) != 0)
        later = later->next;
    if (later && strcmp(context_text(c->ctx, later->children.first->span),
                        context_text(c->ctx, setting->children.first->span)) != 0)
        report_dropped(
            c, setting->span,
            context_format(c->ctx, "'%s' has another value later in this list; keep one", meaning_of(setting)));
}

void read_settings(settings *into, checker *c, ast_list list, settings_target target) {
    const uint32_t errors = error_count(c->ctx);
    AST_EACH (setting, list) {
        if (lrnn_find_setting(setting->text) >= 0) {
            check_repeat(c, setting);
            read_training_option(c, setting, target == FOR_TEMPLATE);
            continue;
        }
        const setting_key *key = find_key(c, setting);
        if (!key)
            continue;
        check_repeat(c, setting);
        settings ignored = {0};
        settings *changed = key->targets & 1U << target ? into : &ignored;
        *(const ast_node **)((char *)&changed->written + key->slot) = setting;
        if (changed == into || key->slot != SLOT(offset))
            read_value(changed, c, key, setting->children.first);
        if (changed == &ignored)
            report_misplaced(c, key, setting);
    }
    into->is_faulty |= error_count(c->ctx) > errors;
}

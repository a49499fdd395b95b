/* Lists of settings: which keys there are, where each has an effect, and what it takes. */
#include "front/checker.h"

#include <stddef.h>
#include <string.h>

static void read_truth(bool *out, checker *c, const ast_node *value) {
    const char *word = value->kind == AST_NAME && !value->has_parentheses ? value->text : "";
    *out = g_ascii_strcasecmp(word, "true") == 0;
    if (!*out && g_ascii_strcasecmp(word, "false") != 0)
        report_error(c->ctx, value->span, "expected 'true' or 'false'");
}

static void set_transformation(settings *into, checker *c, const ast_node *value) {
    read_transform(&into->transform, c, value, false);
}

static void set_combination(settings *into, checker *c, const ast_node *value) {
    read_combination(&into->combination, c, value, false);
}

static void set_shape(settings *into, checker *c, const ast_node *value) {
    into->shape = read_shape(c, value);
}

static void set_learnable(settings *into, checker *c, const ast_node *value) {
    bool learnable;
    read_truth(&learnable, c, value);
    into->is_fixed = !learnable;
}

static void set_duplicates(settings *into, checker *c, const ast_node *value) {
    read_truth(&into->duplicate_groundings, c, value);
}

static void set_dropout(settings *into, checker *c, const ast_node *value) {
    const ast_value *rate = value->kind == AST_VALUE ? value->value : NULL;
    if (rate && rate->kind == VALUE_SCALAR && !rate->name && rate->scalar >= 0 && rate->scalar < 1)
        into->dropout = rate->scalar;
    else
        report_error(c->ctx, value->span, "a dropout rate is a number from 0 up to, but not including, 1");
}

static void set_offset(settings *into, checker *c, const ast_node *value) {
    if (value->kind == AST_VALUE || (value->kind == AST_REFERENCE && find_named_value(c, value->text)))
        return;
    into->written.offset = NULL;
    if (value->kind == AST_REFERENCE)
        report_error(c->ctx, value->span, "no weight is named '$%s'", value->text);
    else
        report_error(c->ctx, value->span, "an offset is a value, or the name of a weight as in '$w'");
}

static void set_preset(settings *into, checker *c, const ast_node *value) {
    preset found;
    if (value->kind == AST_NAME && !value->has_parentheses && find_preset(&found, value->text))
        return;
    report_error(c->ctx, value->span, "unknown preset; the choices are 'fuzzy', 'tanh' and 'linear'");
    if (value->kind != AST_NAME)
        into->written.preset = NULL;
}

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
    void (*set)(settings *into, checker *c, const ast_node *value);
} setting_key;

#define SLOT(field) offsetof(written_settings, field)
#define ANY_NEURON ON_RULE | ON_PREDICATE, "after a rule or a predicate"
#define RULE_ONLY ON_RULE, "after a rule"
#define PREDICATE_ONLY ON_PREDICATE, "after a predicate, as in 'p/1 [...]'"

static const setting_key keys[] = {
    {"transformation", SLOT(transformation), ANY_NEURON, set_transformation},
    {"activation", SLOT(transformation), ANY_NEURON, set_transformation},
    {"combination", SLOT(combination), ANY_NEURON, set_combination},
    {"dropout", SLOT(dropout), ANY_NEURON, set_dropout},
    {"aggregation", SLOT(aggregation), RULE_ONLY, read_aggregation},
    {"learnable", SLOT(learnable), RULE_ONLY, set_learnable},
    {"duplicate_grounding", SLOT(duplicates), RULE_ONLY, set_duplicates},
    {"offset", SLOT(offset), PREDICATE_ONLY, set_offset},
    {"shape", SLOT(shape), PREDICATE_ONLY, set_shape},
    {"preset", SLOT(preset), ON_TEMPLATE, "in the first statement", set_preset},
};

static const setting_key *find_key(checker *c, const ast_node *setting) {
    lrnn_nearest nearest = {.wanted = setting->text};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (strcmp(setting->text, keys[i].name) == 0)
            return &keys[i];
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        lrnn_consider_name(&nearest, keys[i].name, 0);
    consider_training_options(&nearest);
    const span word = {setting->span.file, setting->span.start, setting->span.start + (uint32_t)strlen(setting->text)};
    report_error(c->ctx, word, "unknown setting '%s'%s", setting->text, did_you_mean(c->ctx, nearest.name));
    return NULL;
}

static void report_misplaced(checker *c, const setting_key *key, const ast_node *setting) {
    const char *message = context_format(c->ctx, "'%s' has an effect only %s", key->name, key->home);
    if (key->set != set_preset)
        report_dropped(c, setting->span, message);
    else if (c->options->preset || g_strcmp0(setting->children.first->text, preset_name(c->prog->preset)) == 0)
        report_warning(c->ctx, WARN_NO_EFFECT, setting->span, "%s", message);
    else
        report_error(c->ctx, setting->span, "%s; move it there", message);
}

static const char *meaning_of(const ast_node *setting) {
    return strcmp(setting->text, "activation") == 0 ? "transformation" : setting->text;
}

/* Separate lists may override each other, as a template overrides its import. Within one, it is a slip. */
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
        if (is_training_option(setting->text)) {
            check_repeat(c, setting);
            read_training_option(c, setting, target == FOR_TEMPLATE);
            continue;
        }
        const setting_key *key = find_key(c, setting);
        if (!key || !is_within_nesting(c, setting))
            continue;
        check_repeat(c, setting);
        settings ignored = {0};
        settings *changed = key->targets & 1U << target ? into : &ignored;
        *(const ast_node **)((char *)&changed->written + key->slot) = setting;
        if (changed == into || key->set != set_offset)
            key->set(changed, c, setting->children.first);
        if (changed == &ignored)
            report_misplaced(c, key, setting);
    }
    into->is_faulty |= error_count(c->ctx) > errors;
}

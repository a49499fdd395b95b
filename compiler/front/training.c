/* The training options of a template's first statement. The trainer's own table checks them. */
#include "base/settings.h"
#include "front/print.h"

#include <string.h>

/* A template may come from anyone, so it names no file to read or write. */
static bool is_about_files(lrnn_setting setting) {
    return lrnn_setting_at(setting)->uses & LRNN_FOR_FILES;
}

bool is_training_option(const char *name) {
    return lrnn_find_setting(name) >= 0;
}

void consider_training_options(lrnn_nearest *nearest) {
    for (lrnn_setting known = 0; known < LRNN_SETTING_COUNT; known++)
        if (!is_about_files(known))
            lrnn_consider_name(nearest, lrnn_setting_at(known)->name, 0);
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

void read_training_option(checker *c, const ast_node *setting, bool has_effect) {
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

/* Prints a report. Text and DOT describe a step in the same words; JSON has every digit. */
#include "cli/print.h"

#include "base/format.h"

#include <string.h>

/* Beyond this depth a number stands for the indentation, which would otherwise make a long proof quadratic. */
enum { MOST_INDENTS = 40, MOST_ELEMENTS = 5 };

typedef struct {
    FILE *out;
    void (*put)(FILE *out, const char *text); /* for users' text */
    const char *new_line;                     /* between a rule and its substitution */
} step_style;

static bool has_rule(const lrnn_step *step) {
    return step->kind == LRNN_STEP_GROUNDING || step->kind == LRNN_STEP_ATTEMPT;
}

static void describe_value(FILE *out, lrnn_elements value) {
    for (uint32_t e = 0; value.elements && e < value.size && e < MOST_ELEMENTS; e++)
        fprintf(out, "%s%.4g", e ? ", " : value.size > 1 ? " = [" : " = ", value.elements[e] + 0.0);
    if (value.size > MOST_ELEMENTS)
        fprintf(out, ", and %u more", value.size - MOST_ELEMENTS);
    if (value.size > 1)
        putc(']', out);
}

static void describe_rule(const step_style *style, const lrnn_step *step) {
    fputs(step->kind == LRNN_STEP_ATTEMPT ? "not by " : "by ", style->out);
    style->put(style->out, step->rule->place);
    fputs("  ", style->out);
    style->put(style->out, step->rule->text);
    if (step->binding_count || step->value.elements)
        fputs(style->new_line, style->out);
    for (uint32_t i = 0; i < step->binding_count; i++) {
        fputs(i ? ", " : "{", style->out);
        style->put(style->out, step->bindings[i].variable);
        putc('=', style->out);
        style->put(style->out, step->bindings[i].constant);
    }
    fputs(!step->binding_count ? "" : step->value.elements ? "} " : "}", style->out);
    fputs(step->value.elements ? "neuron" : "", style->out);
}

static void describe_remarks(FILE *out, const lrnn_step *step) {
    char effect[48], omitted[48];
    const char *counted = step->kind == LRNN_STEP_FAILURE ? "rule" : "grounding", *remarks[6];
    size_t count = 0;
    snprintf(effect, sizeof effect, step->effect == 0 ? "no effect" : "effect %+.3g", step->effect);
    snprintf(omitted, sizeof omitted, "%u %s%s not shown", step->omitted, counted, step->omitted == 1 ? "" : "s");
    if (step->is_fact || (step->is_hidden && !has_rule(step)))
        remarks[count++] = !step->is_fact ? "hidden" : step->is_hidden ? "hidden fact" : "fact";
    if (step->has_effect)
        remarks[count++] = effect;
    if (step->cause)
        remarks[count++] = step->cause;
    if (step->is_repeat)
        remarks[count++] = "explained elsewhere";
    if (step->omitted)
        remarks[count++] = omitted;
    for (size_t i = 0; i < count; i++)
        fprintf(out, "%s%s%s", i ? ", " : "  (", remarks[i], i + 1 == count ? ")" : "");
}

static void describe_step(const step_style *style, const lrnn_step *step) {
    if (has_rule(step))
        describe_rule(style, step);
    else
        style->put(style->out, step->text);
    if (step->kind == LRNN_STEP_FAILURE)
        fputs(step->depth ? " fails" : " cannot be derived", style->out);
    else if (!has_rule(step) && !step->value.elements)
        fputs(" holds", style->out);
    describe_value(style->out, step->value);
    describe_remarks(style->out, step);
}

/* ---- Text ---- */

static void print_report_text(FILE *out, const lrnn_report *report, uint32_t example) {
    const step_style style = {out, lrnn_put_text, "  "};
    fprintf(out, "Example %u", example);
    if (report->steps.items[0].value.size > 1)
        fprintf(out, ", with effects on element %u", report->element);
    fputs(":\n", out);
    for (const lrnn_step *step = report->steps.items; step < report->steps.items + report->steps.count; step++) {
        if (step->depth <= MOST_INDENTS)
            fprintf(out, "%*s", 2 * (int)step->depth, "");
        else
            fprintf(out, "%*u| ", 2 * MOST_INDENTS, step->depth);
        describe_step(&style, step);
        putc('\n', out);
    }
    if (report->facts.count)
        fprintf(out, "\n%10s  fact\n", "effect");
    for (uint32_t i = 0; i < report->facts.count; i++) {
        const lrnn_ranked_fact *fact = &report->facts.items[i];
        fprintf(out, "%+10.3g  %s", fact->effect + 0.0, fact->text);
        if (fact->value.size != 1 || fact->value.elements[0] != 1)
            describe_value(out, fact->value);
        putc('\n', out);
    }
    if (report->omitted_facts)
        fprintf(out, "%10s  and %u more\n", "", report->omitted_facts);
}

/* ---- DOT ---- */

static const char *look_of(const lrnn_step *step) {
    if (step->kind == LRNN_STEP_FAILURE || step->kind == LRNN_STEP_ATTEMPT)
        return "style=dashed, color=firebrick";
    return step->is_fact ? "style=filled" : step->is_hidden || step->kind == LRNN_STEP_TEST ? "style=dotted" : "";
}

static void print_report_dot(FILE *out, const lrnn_report *report, uint32_t example) {
    const step_style style = {out, lrnn_put_dot_text, "\\n"};
    fprintf(out, "digraph example_%u {\n    ordering=out;\n    edge [dir=back];\n", example);
    for (uint32_t i = 0; i < report->steps.count; i++) {
        const lrnn_step *step = &report->steps.items[i];
        fprintf(out, "    s%u [label=\"", i);
        describe_step(&style, step);
        fprintf(out, "\", shape=%s%s%s];\n", has_rule(step) ? "box" : "ellipse", *look_of(step) ? ", " : "",
                look_of(step));
        if (i)
            fprintf(out, "    s%u -> s%u;\n", step->parent, i);
    }
    fputs("}\n", out);
}

/* ---- JSON ---- */

static void put_text_member(FILE *out, const char *before, const char *text) {
    if (!text)
        return;
    fputs(before, out);
    lrnn_put_json_string(out, text, strlen(text));
}

static void put_elements_member(FILE *out, const char *name, lrnn_elements value, uint32_t real_size) {
    if (!value.elements)
        return;
    fprintf(out, ", \"%s\": [", name);
    for (uint32_t e = 0; e < value.size; e++) {
        fputs(e ? ", " : "", out);
        lrnn_put_json_real(out, value.elements[e], real_size);
    }
    putc(']', out);
}

static void put_effect_member(FILE *out, double effect, uint32_t real_size) {
    fputs(", \"effect\": ", out);
    lrnn_put_json_real(out, effect + 0.0, real_size);
}

static void put_rule_members(FILE *out, const lrnn_step *step) {
    put_text_member(out, ", \"place\": ", step->rule->place);
    put_text_member(out, ", \"rule\": ", step->rule->text);
    fputs(", \"substitution\": {", out);
    for (uint32_t i = 0; i < step->binding_count; i++) {
        put_text_member(out, i ? ", " : "", step->bindings[i].variable);
        put_text_member(out, ": ", step->bindings[i].constant);
    }
    putc('}', out);
}

static void print_step_json(FILE *out, const lrnn_step *step, uint32_t real_size) {
    static const char *const kinds[] = {"atom", "grounding", "test", "failure", "attempt"};
    fprintf(out, "{\"kind\": \"%s\", \"depth\": %u, \"parent\": ", kinds[step->kind], step->depth);
    if (step->depth)
        lrnn_put_count(out, step->parent);
    else
        fputs("null", out);
    put_text_member(out, ", \"literal\": ", step->text);
    if (has_rule(step))
        put_rule_members(out, step);
    put_elements_member(out, "value", step->value, real_size);
    if (step->has_effect)
        put_effect_member(out, step->effect, real_size);
    put_text_member(out, ", \"cause\": ", step->cause);
    fprintf(out, "%s%s%s", step->is_fact ? ", \"fact\": true" : "", step->is_hidden ? ", \"hidden\": true" : "",
            step->is_repeat ? ", \"repeat\": true" : "");
    if (step->omitted)
        fprintf(out, ", \"omitted\": %u", step->omitted);
    putc('}', out);
}

static void print_report_json(FILE *out, const lrnn_report *report, uint32_t example, uint32_t real_size) {
    const lrnn_step *query = &report->steps.items[0];
    fprintf(out, "{\"example\": %u", example);
    put_text_member(out, ", \"query\": ", query->text);
    fprintf(out, ", \"derived\": %s", query->kind == LRNN_STEP_FAILURE ? "false" : "true");
    put_elements_member(out, "value", query->value, real_size);
    if (report->element)
        fprintf(out, ", \"element\": %u", report->element);
    fputs(", \"steps\": [", out);
    for (uint32_t i = 0; i < report->steps.count; i++) {
        fputs(i ? ", " : "", out);
        print_step_json(out, &report->steps.items[i], real_size);
    }
    fputs("], \"facts\": [", out);
    for (uint32_t i = 0; i < report->facts.count; i++) {
        const lrnn_ranked_fact *fact = &report->facts.items[i];
        put_text_member(out, i ? ", {\"fact\": " : "{\"fact\": ", fact->text);
        put_effect_member(out, fact->effect, real_size);
        put_elements_member(out, "value", fact->value, real_size);
        put_elements_member(out, "gradient", fact->gradient, real_size);
        putc('}', out);
    }
    fprintf(out, "], \"omitted_facts\": %u}\n", report->omitted_facts);
}

void lrnn_print_report(FILE *out, const lrnn_report *report, uint32_t example, uint32_t real_size,
                       lrnn_explain_format format) {
    if (format == LRNN_EXPLAIN_JSON)
        print_report_json(out, report, example, real_size);
    else if (format == LRNN_EXPLAIN_DOT)
        print_report_dot(out, report, example);
    else
        print_report_text(out, report, example);
}

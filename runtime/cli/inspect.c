/* The commands that look inside a model. `ground` shows what the template unfolds into, and `explain` shows the proof
 * behind one prediction: as text, as JSON, or as graphs for Graphviz. `describe` lists its predicates and rules. */
#include "cli/tables.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>

/* ---- Users' text inside a DOT file ---- */

/* For use between quotes. A byte that is not UTF-8, as a path may hold, becomes a question mark. */
static void put_dot_text(FILE *out, const char *text) {
    for (size_t at = 0, length = strlen(text), bytes; at < length; at += bytes ? bytes : 1) {
        bytes = lrnn_character_bytes(text + at, length - at);
        if (text[at] == '"' || text[at] == '\\')
            putc('\\', out);
        if (bytes == 0 || text[at] == '&')
            fputs(bytes ? "&amp;" : "?", out);
        else
            fwrite(text + at, 1, bytes, out);
    }
}

/* Opens a node's attributes, which the caller closes. */
static void put_dot_label(const char *text) {
    fputs(" [label=\"", stdout);
    put_dot_text(stdout, text);
    putc('"', stdout);
}

/* ---- ground: counting ---- */

/* Only the atoms beneath the queries are shown: the others were merely tried on the way. The groundings of a softmax
 * rule are shown under the head that it was written with: see explain/explain.h. */

typedef struct {
    uint64_t atoms, facts;
} predicate_tally;

typedef struct {
    uint64_t atoms; /* that have a grounding of the rule */
    uint64_t groundings, dropped;
    uint64_t last_head; /* the serial of the last of those atoms */
} rule_tally;

typedef struct {
    lrnn_heap *heap;
    const lrnn_model *model;
    lrnn_ground_format format;
    const lrnn_grounder *grounder;
    lrnn_characters spelling;
    uint64_t examples, queries;
    rule_tally all;
    uint64_t serial; /* of the atom being counted */
    predicate_tally *predicates;
    rule_tally *rules;
} ground_printer;

static bool is_written(const ground_printer *printer, uint32_t atom) {
    return !printer->model->predicates[lrnn_written_predicate(printer->grounder, atom)].is_internal;
}

/* The atom that is counted and drawn for this one. A score stands in for a head that no query needs. */
static uint32_t shown_atom(const ground_printer *printer, uint32_t atom) {
    const uint32_t written = lrnn_written_atom(printer->grounder, atom);
    return written != LRNN_NONE && lrnn_view_atom(printer->grounder, written).is_needed ? written : atom;
}

/* The first grounding from `at` on that is of a written rule. */
static uint32_t written_grounding(const ground_printer *printer, uint32_t at) {
    while (at != LRNN_NONE && printer->model->rules[lrnn_view_grounding(printer->grounder, at).rule].is_internal)
        at = lrnn_view_grounding(printer->grounder, at).next;
    return at;
}

/* Good until the next call. If memory runs out it is empty, and the heap's error ends the visit. */
static const char *spell(ground_printer *printer, uint32_t atom) {
    return lrnn_spell_written_atom(printer->heap, &printer->spelling, printer->grounder, atom) ? printer->spelling.items
                                                                                               : "";
}

static void count_atom(ground_printer *printer, uint32_t atom, lrnn_atom_view view) {
    predicate_tally *predicate = &printer->predicates[lrnn_written_predicate(printer->grounder, atom)];
    const bool is_own = shown_atom(printer, atom) == atom;
    printer->serial++;
    printer->all.atoms += is_own;
    predicate->atoms += is_own;
    predicate->facts += view.is_stated;
    for (uint32_t at = view.first_grounding; (at = written_grounding(printer, at)) != LRNN_NONE;) {
        const lrnn_grounding_view grounding = lrnn_view_grounding(printer->grounder, at);
        rule_tally *rule = &printer->rules[grounding.rule];
        at = grounding.next;
        if (grounding.is_dropped) {
            rule->dropped++;
            printer->all.dropped++;
            continue;
        }
        rule->groundings++;
        printer->all.groundings++;
        rule->atoms += rule->last_head != printer->serial;
        rule->last_head = printer->serial;
    }
}

/* ---- ground: a ground program, as text ---- */

static void print_atom_text(ground_printer *printer, uint32_t atom, lrnn_atom_view view) {
    const uint32_t number = lrnn_set_of(printer->grounder, atom);
    const char *set = number == LRNN_NONE ? "" : lrnn_constant_name(printer->grounder, number).text;
    if (view.is_stated)
        printf("%s.%s%s\n", spell(printer, atom), *set ? "  % in answer set " : "", set);
    for (uint32_t at = view.first_grounding; (at = written_grounding(printer, at)) != LRNN_NONE;) {
        const lrnn_grounding_view grounding = lrnn_view_grounding(printer->grounder, at);
        const lrnn_rule *rule = &printer->model->rules[grounding.rule];
        lrnn_put_text(stdout, grounding.is_dropped ? "% dropped: " : "");
        lrnn_put_text(stdout, spell(printer, atom));
        for (uint32_t i = 0; i < rule->visible_count; i++) {
            lrnn_put_text(stdout, i ? ", " : " :- ");
            lrnn_put_text(stdout, spell(printer, grounding.body[i]));
        }
        lrnn_put_text(stdout, ".  % ");
        printf("%s%s%s\n", rule->place, *set ? ", in answer set " : "", set);
        at = grounding.next;
    }
}

static void print_queries_text(const lrnn_example_visit *visit) {
    for (uint32_t i = 0; i < visit->query_count; i++)
        printf("%% query %s%s\n", visit->queries[i].text, visit->queries[i].is_derivable ? "" : " cannot be derived");
    lrnn_put_text(stdout, "\n");
}

/* ---- ground --dot: an ellipse for each atom and a box for each grounding ---- */

static void print_atom_dot(ground_printer *printer, uint32_t atom, lrnn_atom_view view) {
    const uint32_t head = shown_atom(printer, atom);
    if (head == atom) {
        printf("    a%u", atom);
        put_dot_label(spell(printer, atom));
        lrnn_put_text(stdout, view.is_stated ? ", style=filled];\n" : "];\n");
    }
    for (uint32_t at = view.first_grounding; (at = written_grounding(printer, at)) != LRNN_NONE;) {
        const lrnn_grounding_view grounding = lrnn_view_grounding(printer->grounder, at);
        const lrnn_rule *rule = &printer->model->rules[grounding.rule];
        if (!grounding.is_dropped) {
            printf("    g%u", at);
            put_dot_label(rule->text);
            printf(", shape=box];\n    g%u -> a%u;\n", at, head);
            for (uint32_t i = 0; i < rule->visible_count; i++)
                printf("    a%u -> g%u;\n", shown_atom(printer, grounding.body[i]), at);
        }
        at = grounding.next;
    }
}

static void print_queries_dot(const lrnn_example_visit *visit) {
    uint32_t count;
    const lrnn_answer *answers = lrnn_answers(visit->grounder, &count);
    for (uint32_t i = 0; i < visit->query_count; i++) {
        const lrnn_query *query = &visit->queries[i];
        if (query->output != LRNN_NONE && query->is_derivable) {
            printf("    a%u [peripheries=2];\n", answers[query->output].atom);
        } else {
            printf("    q%u", i);
            put_dot_label(query->text);
            printf(", peripheries=2, style=%s];\n", query->is_derivable ? "filled" : "dashed");
        }
    }
    lrnn_put_text(stdout, "}\n");
}

static bool print_example(void *user, const lrnn_example_visit *visit) {
    ground_printer *printer = user;
    const bool is_text = printer->format == LRNN_GROUND_TEXT, is_dot = printer->format == LRNN_GROUND_DOT;
    printer->grounder = visit->grounder;
    printer->examples++;
    printer->queries += visit->query_count;
    if (is_text)
        printf("%% example %u\n", visit->example.number);
    if (is_dot)
        printf("digraph example_%u {\n    rankdir=BT;\n", visit->example.number);
    for (uint32_t atom = 0; atom < lrnn_atom_count(visit->grounder); atom++) {
        const lrnn_atom_view view = lrnn_view_atom(visit->grounder, atom);
        const bool is_shown = view.is_needed && is_written(printer, atom);
        if (is_shown)
            count_atom(printer, atom, view);
        if (is_text && is_shown)
            print_atom_text(printer, atom, view);
        /* An _eval literal is no atom, but edges need it as a node. */
        if (is_dot && (is_shown || (view.is_needed && view.is_stated)))
            print_atom_dot(printer, atom, view);
    }
    if (is_text)
        print_queries_text(visit);
    if (is_dot)
        print_queries_dot(visit);
    return printer->heap->error.status == LRNN_OK;
}

/* ---- ground: the counts ---- */

static void print_counts_text(const ground_printer *printer) {
    const lrnn_model *model = printer->model;
    printf("%10s %10s  predicate\n", "atoms", "stated");
    for (uint32_t i = 0; i < model->predicate_count; i++)
        if (!model->predicates[i].is_internal)
            printf("%10" PRIu64 " %10" PRIu64 "  %s/%u\n", printer->predicates[i].atoms, printer->predicates[i].facts,
                   model->predicates[i].name, model->predicates[i].arity);
    printf("\n%10s %10s %10s  rule\n", "atoms", "groundings", "dropped");
    for (uint32_t i = 0; i < model->rule_count; i++)
        if (!model->rules[i].is_internal)
            printf("%10" PRIu64 " %10" PRIu64 " %10" PRIu64 "  %s: %s\n", printer->rules[i].atoms,
                   printer->rules[i].groundings, printer->rules[i].dropped, model->rules[i].place,
                   model->rules[i].text);
    printf("\nexamples: %" PRIu64 ", queries: %" PRIu64 ", atoms: %" PRIu64 ", groundings: %" PRIu64
           ", dropped in cycles: %" PRIu64 "\n",
           printer->examples, printer->queries, printer->all.atoms, printer->all.groundings, printer->all.dropped);
}

static void put_rule_counts(lrnn_json *json, const rule_tally *tally) {
    lrnn_json_count(json, "atoms", tally->atoms);
    lrnn_json_count(json, "groundings", tally->groundings);
    lrnn_json_count(json, "dropped", tally->dropped);
}

static void print_counts_json(const ground_printer *printer) {
    const lrnn_model *model = printer->model;
    lrnn_json json = {.out = stdout};
    lrnn_json_open(&json, NULL, '{');
    lrnn_json_count(&json, "examples", printer->examples);
    lrnn_json_count(&json, "queries", printer->queries);
    put_rule_counts(&json, &printer->all);
    lrnn_json_open(&json, "predicates", '[');
    for (uint32_t i = 0; i < model->predicate_count; i++) {
        if (model->predicates[i].is_internal)
            continue;
        lrnn_json_open(&json, NULL, '{');
        lrnn_json_text(&json, "name", model->predicates[i].name);
        lrnn_json_count(&json, "arity", model->predicates[i].arity);
        lrnn_json_count(&json, "atoms", printer->predicates[i].atoms);
        lrnn_json_count(&json, "stated", printer->predicates[i].facts);
        lrnn_json_close(&json, '}');
    }
    lrnn_json_close(&json, ']');
    lrnn_json_open(&json, "rules", '[');
    for (uint32_t i = 0; i < model->rule_count; i++) {
        if (model->rules[i].is_internal)
            continue;
        lrnn_json_open(&json, NULL, '{');
        lrnn_json_text(&json, "place", model->rules[i].place);
        lrnn_json_text(&json, "rule", model->rules[i].text);
        put_rule_counts(&json, &printer->rules[i]);
        lrnn_json_close(&json, '}');
    }
    lrnn_json_close(&json, ']');
    lrnn_json_close(&json, '}');
    putchar('\n');
}

bool lrnn_run_ground(lrnn_job *job) {
    const lrnn_data_files *files = lrnn_job_files(job, false);
    if (!files)
        return false;
    lrnn_heap *heap = job->heap;
    const lrnn_model *model = job->instance->model;
    ground_printer printer = {.heap = heap, .model = model, .format = job->options.ground_format};
    printer.predicates = lrnn_allocate(heap, model->predicate_count * sizeof *printer.predicates);
    printer.rules = lrnn_allocate(heap, model->rule_count * sizeof *printer.rules);
    const lrnn_load_options options = {.grounder = lrnn_grounding_for(job->instance->parameters, true)};
    const double start = lrnn_now();
    lrnn_dataset *visited = NULL;
    if (printer.predicates && printer.rules)
        visited = lrnn_dataset_visit(heap, model, files, &options, print_example, &printer);
    job->load_s = lrnn_now() - start;
    if (visited && printer.format == LRNN_GROUND_JSON)
        print_counts_json(&printer);
    else if (visited && printer.format != LRNN_GROUND_DOT)
        print_counts_text(&printer);
    if (visited)
        lrnn_warn_of_dataset(job->instance, visited);
    lrnn_dataset_free(visited);
    LRNN_FREE(heap, printer.spelling);
    lrnn_release(heap, printer.predicates, model->predicate_count * sizeof *printer.predicates);
    lrnn_release(heap, printer.rules, model->rule_count * sizeof *printer.rules);
    return lrnn_job_goes_on(job);
}

/* ---- explain: one step, in the same words for text and DOT ---- */

/* Beyond this depth a number stands for the indentation, which would otherwise make a long proof quadratic. */
enum { MOST_INDENTS = 40, MOST_ELEMENTS = 5 };

typedef struct {
    FILE *out;
    void (*put)(FILE *out, const char *text); /* for users' text */
    const char *new_line;                     /* between a rule and its substitution */
} step_style;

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
    if (step->is_fact || (step->is_hidden && !lrnn_step_has_rule(step)))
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
    if (lrnn_step_has_rule(step))
        describe_rule(style, step);
    else
        style->put(style->out, step->text);
    if (step->kind == LRNN_STEP_FAILURE)
        fputs(step->depth ? " fails" : " cannot be derived", style->out);
    else if (!lrnn_step_has_rule(step) && !step->value.elements)
        fputs(" holds", style->out);
    describe_value(style->out, step->value);
    describe_remarks(style->out, step);
}

/* ---- explain: a report ---- */

static void print_report_text(FILE *out, const lrnn_report *report, uint32_t example, uint32_t real_size) {
    (void)real_size;
    const step_style style = {out, lrnn_put_text, "  "};
    fprintf(out, "%sExample %u", ftell(out) > 0 ? "\n" : "", example);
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

static const char *look_of(const lrnn_step *step) {
    if (step->kind == LRNN_STEP_FAILURE || step->kind == LRNN_STEP_ATTEMPT)
        return "style=dashed, color=firebrick";
    return step->is_fact ? "style=filled" : step->is_hidden || step->kind == LRNN_STEP_TEST ? "style=dotted" : "";
}

static void print_report_dot(FILE *out, const lrnn_report *report, uint32_t example, uint32_t real_size) {
    (void)real_size;
    const step_style style = {out, put_dot_text, "\\n"};
    fprintf(out, "digraph example_%u {\n    ordering=out;\n    edge [dir=back];\n", example);
    for (uint32_t i = 0; i < report->steps.count; i++) {
        const lrnn_step *step = &report->steps.items[i];
        fprintf(out, "    s%u [label=\"", i);
        describe_step(&style, step);
        fprintf(out, "\", shape=%s%s%s];\n", lrnn_step_has_rule(step) ? "box" : "ellipse", *look_of(step) ? ", " : "",
                look_of(step));
        if (i)
            fprintf(out, "    s%u -> s%u;\n", step->parent, i);
    }
    fputs("}\n", out);
}

bool lrnn_run_explain(lrnn_job *job) {
    const lrnn_options *options = &job->options;
    const lrnn_data_files *files = lrnn_job_files(job, true);
    const bool needs_proof = files && !lrnn_explain_cells(job, files) && job->heap->error.status == LRNN_OK;
    lrnn_data *data = needs_proof ? lrnn_job_data(job, files, 1) : NULL;
    lrnn_report_printer *print = options->ground_format == LRNN_GROUND_DOT ? print_report_dot : print_report_text;
    if (data)
        lrnn_explain_data(stdout, data, &options->explain, options->is_json ? lrnn_put_report : print);
    return lrnn_job_goes_on(job);
}

/* ---- describe ---- */

bool lrnn_run_describe(lrnn_job *job) {
    const char *json = lrnn_instance_describe(job->instance);
    if (json)
        puts(json);
    return json;
}

/* Shows only the atoms beneath the queries: the others were merely tried on the way.
 * The groundings of a softmax rule are shown under the head that it was written with: see explain/explain.h. */
#include "cli/print.h"

#include "base/format.h"
#include "explain/explain.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    uint64_t atoms, facts;
} predicate_tally;

typedef struct {
    uint64_t atoms; /* that have a grounding of the rule */
    uint64_t groundings, dropped;
    uint64_t last_head; /* the serial of the last of those atoms */
} rule_tally;

typedef struct {
    FILE *out;
    lrnn_heap *heap;
    const lrnn_model *model;
    lrnn_ground_format format;
    const lrnn_grounder *grounder;
    lrnn_characters spelling;
    uint64_t examples, queries, atoms, groundings, dropped;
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
    printer->atoms += is_own;
    predicate->atoms += is_own;
    predicate->facts += view.is_stated;
    for (uint32_t at = view.first_grounding; (at = written_grounding(printer, at)) != LRNN_NONE;) {
        const lrnn_grounding_view grounding = lrnn_view_grounding(printer->grounder, at);
        rule_tally *rule = &printer->rules[grounding.rule];
        at = grounding.next;
        if (grounding.is_dropped) {
            rule->dropped++;
            printer->dropped++;
            continue;
        }
        rule->groundings++;
        printer->groundings++;
        rule->atoms += rule->last_head != printer->serial;
        rule->last_head = printer->serial;
    }
}

/* ---- As text: a ground program ---- */

static void print_atom_text(ground_printer *printer, uint32_t atom, lrnn_atom_view view) {
    FILE *out = printer->out;
    if (view.is_stated)
        fprintf(out, "%s.\n", spell(printer, atom));
    for (uint32_t at = view.first_grounding; (at = written_grounding(printer, at)) != LRNN_NONE;) {
        const lrnn_grounding_view grounding = lrnn_view_grounding(printer->grounder, at);
        const lrnn_rule *rule = &printer->model->rules[grounding.rule];
        lrnn_put_text(out, grounding.is_dropped ? "% dropped: " : "");
        lrnn_put_text(out, spell(printer, atom));
        for (uint32_t i = 0; i < rule->visible_count; i++) {
            lrnn_put_text(out, i ? ", " : " :- ");
            lrnn_put_text(out, spell(printer, grounding.body[i]));
        }
        lrnn_put_text(out, ".  % ");
        lrnn_put_text(out, rule->place);
        lrnn_put_text(out, "\n");
        at = grounding.next;
    }
}

static void print_queries_text(FILE *out, const lrnn_example_visit *visit) {
    for (uint32_t i = 0; i < visit->query_count; i++)
        fprintf(out, "%% query %s%s\n", visit->queries[i].text,
                visit->queries[i].is_derivable ? "" : " cannot be derived");
    lrnn_put_text(out, "\n");
}

/* ---- As DOT: an ellipse for each atom and a box for each grounding ---- */

static void print_atom_dot(ground_printer *printer, uint32_t atom, lrnn_atom_view view) {
    FILE *out = printer->out;
    const uint32_t head = shown_atom(printer, atom);
    if (head == atom) {
        fprintf(out, "    a%u", atom);
        lrnn_put_dot_label(out, spell(printer, atom));
        lrnn_put_text(out, view.is_stated ? ", style=filled];\n" : "];\n");
    }
    for (uint32_t at = view.first_grounding; (at = written_grounding(printer, at)) != LRNN_NONE;) {
        const lrnn_grounding_view grounding = lrnn_view_grounding(printer->grounder, at);
        const lrnn_rule *rule = &printer->model->rules[grounding.rule];
        if (!grounding.is_dropped) {
            fprintf(out, "    g%u", at);
            lrnn_put_dot_label(out, rule->text);
            fprintf(out, ", shape=box];\n    g%u -> a%u;\n", at, head);
            for (uint32_t i = 0; i < rule->visible_count; i++)
                fprintf(out, "    a%u -> g%u;\n", grounding.body[i], at);
        }
        at = grounding.next;
    }
}

static void print_queries_dot(FILE *out, const lrnn_example_visit *visit) {
    uint32_t count;
    const lrnn_answer *answers = lrnn_answers(visit->grounder, &count);
    for (uint32_t i = 0; i < visit->query_count; i++) {
        const lrnn_query *query = &visit->queries[i];
        if (query->output != LRNN_NONE && query->is_derivable) {
            fprintf(out, "    a%u [peripheries=2];\n", answers[query->output].atom);
        } else {
            fprintf(out, "    q%u", i);
            lrnn_put_dot_label(out, query->text);
            fprintf(out, ", peripheries=2, style=%s];\n", query->is_derivable ? "filled" : "dashed");
        }
    }
    lrnn_put_text(out, "}\n");
}

static bool print_example(void *user, const lrnn_example_visit *visit) {
    ground_printer *printer = user;
    const bool is_text = printer->format == LRNN_GROUND_TEXT, is_dot = printer->format == LRNN_GROUND_DOT;
    printer->grounder = visit->grounder;
    printer->examples++;
    printer->queries += visit->query_count;
    if (is_text)
        fprintf(printer->out, "%% example %u\n", visit->example.number);
    if (is_dot)
        fprintf(printer->out, "digraph example_%u {\n    rankdir=BT;\n", visit->example.number);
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
        print_queries_text(printer->out, visit);
    if (is_dot)
        print_queries_dot(printer->out, visit);
    return printer->heap->error.status == LRNN_OK;
}

/* ---- Counts ---- */

static void print_counts_text(const ground_printer *printer) {
    FILE *out = printer->out;
    const lrnn_model *model = printer->model;
    fprintf(out, "%10s %10s  predicate\n", "atoms", "stated");
    for (uint32_t i = 0; i < model->predicate_count; i++)
        if (!model->predicates[i].is_internal)
            fprintf(out, "%10" PRIu64 " %10" PRIu64 "  %s/%u\n", printer->predicates[i].atoms,
                    printer->predicates[i].facts, model->predicates[i].name, model->predicates[i].arity);
    fprintf(out, "\n%10s %10s %10s  rule\n", "atoms", "groundings", "dropped");
    for (uint32_t i = 0; i < model->rule_count; i++)
        if (!model->rules[i].is_internal)
            fprintf(out, "%10" PRIu64 " %10" PRIu64 " %10" PRIu64 "  %s: %s\n", printer->rules[i].atoms,
                    printer->rules[i].groundings, printer->rules[i].dropped, model->rules[i].place,
                    model->rules[i].text);
    fprintf(out,
            "\nexamples: %" PRIu64 ", queries: %" PRIu64 ", atoms: %" PRIu64 ", groundings: %" PRIu64
            ", dropped in cycles: %" PRIu64 "\n",
            printer->examples, printer->queries, printer->atoms, printer->groundings, printer->dropped);
}

static void print_json_text(FILE *out, const char *before, const char *text) {
    lrnn_put_text(out, before);
    lrnn_put_json_string(out, text, strlen(text));
}

static void print_json_rule_counts(FILE *out, uint64_t atoms, uint64_t groundings, uint64_t dropped) {
    fprintf(out, ", \"atoms\": %" PRIu64 ", \"groundings\": %" PRIu64 ", \"dropped\": %" PRIu64, atoms, groundings,
            dropped);
}

static void print_counts_json(const ground_printer *printer) {
    FILE *out = printer->out;
    const lrnn_model *model = printer->model;
    fprintf(out, "{\"examples\": %" PRIu64 ", \"queries\": %" PRIu64, printer->examples, printer->queries);
    print_json_rule_counts(out, printer->atoms, printer->groundings, printer->dropped);
    lrnn_put_text(out, ", \"predicates\": [");
    for (uint32_t i = 0, shown = 0; i < model->predicate_count; i++) {
        if (model->predicates[i].is_internal)
            continue;
        print_json_text(out, shown++ ? ", {\"name\": " : "{\"name\": ", model->predicates[i].name);
        fprintf(out, ", \"arity\": %u, \"atoms\": %" PRIu64 ", \"stated\": %" PRIu64 "}", model->predicates[i].arity,
                printer->predicates[i].atoms, printer->predicates[i].facts);
    }
    lrnn_put_text(out, "], \"rules\": [");
    for (uint32_t i = 0, shown = 0; i < model->rule_count; i++) {
        if (model->rules[i].is_internal)
            continue;
        print_json_text(out, shown++ ? ", {\"place\": " : "{\"place\": ", model->rules[i].place);
        print_json_text(out, ", \"rule\": ", model->rules[i].text);
        print_json_rule_counts(out, printer->rules[i].atoms, printer->rules[i].groundings, printer->rules[i].dropped);
        lrnn_put_text(out, "}");
    }
    lrnn_put_text(out, "]}\n");
}

lrnn_dataset *lrnn_print_ground(FILE *out, lrnn_heap *heap, const lrnn_model *model, const lrnn_data_files *files,
                                const lrnn_load_options *options, lrnn_ground_format format) {
    ground_printer printer = {.out = out, .heap = heap, .model = model, .format = format};
    printer.predicates = lrnn_allocate(heap, model->predicate_count * sizeof *printer.predicates);
    printer.rules = lrnn_allocate(heap, model->rule_count * sizeof *printer.rules);
    lrnn_load_options literal = *options;
    literal.grounder.literal = true;
    lrnn_dataset *dataset = NULL;
    if (printer.predicates && printer.rules)
        dataset = lrnn_dataset_visit(heap, model, files, &literal, print_example, &printer);
    if (dataset && format == LRNN_GROUND_JSON)
        print_counts_json(&printer);
    else if (dataset && format != LRNN_GROUND_DOT)
        print_counts_text(&printer);
    LRNN_FREE(heap, printer.spelling);
    lrnn_release(heap, printer.predicates, model->predicate_count * sizeof *printer.predicates);
    lrnn_release(heap, printer.rules, model->rule_count * sizeof *printer.rules);
    return dataset;
}

/* `predict --show`: asks each example for the atoms of a predicate, and evaluates them in one merged network. */
#include "cli/print.h"

#include "engine/wiring.h"
#include "explain/explain.h"
#include "explain/trace.h"
#include "predict/predictor.h"

typedef struct {
    FILE *out;
    lrnn_heap *heap;
    const lrnn_parameters *parameters;
    bool is_json;
    lrnn_asking asking;
    lrnn_encoder encoder;
    lrnn_evaluator *evaluator;
    LRNN_ARRAY(lrnn_output) outputs;
    LRNN_ARRAY(double) elements;
    lrnn_characters spelling;
} atom_printer;

/* Replaces the evaluator's bare message with one that names the rule. */
static void locate_shown_nan(atom_printer *p, const lrnn_grounder *grounder, const lrnn_schedule *schedule) {
    const lrnn_error bare = p->heap->error;
    p->heap->error.status = LRNN_OK;
    lrnn_tracer *tracer = lrnn_tracer_new(p->heap, p->parameters->model, NULL);
    for (uint32_t i = 0; tracer && i < schedule->output_count; i++)
        if (!lrnn_trace(tracer, grounder, p->parameters->values, p->parameters->count, p->asking.answers.items[i].atom))
            break;
    lrnn_tracer_free(tracer);
    lrnn_fail(&p->heap->error, bare.status, "%s", bare.message);
}

static const lrnn_schedule *evaluate_answers(atom_printer *p, const lrnn_grounder *grounder, uint32_t size) {
    const lrnn_database *db = lrnn_grounder_wiring(grounder)->db;
    p->outputs.count = 0;
    for (uint32_t i = 0; i < p->asking.answers.count; i++) {
        const uint32_t neuron = db->atoms.items[p->asking.answers.items[i].atom].neuron;
        if (!LRNN_PUSH(p->heap, p->outputs, (lrnn_output){neuron, size, LRNN_LINK_NONE}))
            return NULL;
    }
    const lrnn_network *network = lrnn_encode(&p->encoder, db->graph, p->outputs.items, p->outputs.count);
    if (!network)
        return NULL;
    lrnn_use_weights(p->evaluator, p->parameters->values);
    if (lrnn_forward(p->evaluator, lrnn_network_schedule(network)))
        return lrnn_network_schedule(network);
    if (p->heap->error.status == LRNN_NAN)
        locate_shown_nan(p, grounder, lrnn_network_schedule(network));
    return NULL;
}

static bool show_example(void *user, const lrnn_example_visit *visit) {
    atom_printer *p = user;
    const lrnn_model *model = p->parameters->model;
    const uint32_t size = lrnn_size(model->predicates[p->asking.predicate].shape);
    if (!lrnn_ask_example(&p->asking, visit->grounder) || !LRNN_RESERVE(p->heap, p->elements, size))
        return false;
    const lrnn_schedule *schedule = p->asking.answers.count ? evaluate_answers(p, visit->grounder, size) : NULL;
    for (uint32_t i = 0; schedule && i < schedule->output_count; i++) {
        if (!lrnn_spell_written_atom(p->heap, &p->spelling, visit->grounder, p->asking.answers.items[i].atom))
            return false;
        lrnn_read_output(p->elements.items, p->evaluator, &lrnn_outputs(schedule)[i]);
        if (!lrnn_check_prediction(&p->heap->error, p->spelling.items, visit->example.number, p->elements.items, size))
            return false;
        lrnn_put_prediction(p->out, p->is_json, visit->example.number,
                            &(lrnn_query){.size = size, .is_derivable = true, .text = p->spelling.items},
                            p->elements.items, model->real_size);
    }
    return p->heap->error.status == LRNN_OK;
}

lrnn_dataset *lrnn_print_atoms(FILE *out, lrnn_heap *heap, lrnn_parameters *parameters, const lrnn_data_files *files,
                               const char *wanted, bool is_json) {
    const lrnn_model *model = parameters->model;
    atom_printer p = {
        out, heap, parameters, is_json, .asking.heap = heap, .encoder.draft = {.heap = heap, .model = model}};
    const lrnn_load_options loading = lrnn_options_to_inspect(parameters);
    lrnn_dataset *dataset = NULL;
    if (lrnn_read_asking_or_predicate(&p.asking, model, wanted, "--show") &&
        (p.evaluator = lrnn_evaluator_new(heap, model)))
        dataset = lrnn_dataset_visit(heap, model, files, &loading, show_example, &p);
    lrnn_evaluator_free(p.evaluator);
    lrnn_encoder_free(&p.encoder);
    lrnn_asking_free(&p.asking);
    LRNN_FREE(heap, p.outputs);
    LRNN_FREE(heap, p.elements);
    LRNN_FREE(heap, p.spelling);
    return dataset;
}

/* The calls that read data without keeping it: predicting and scoring in constant memory, showing the atoms of a
 * pattern, and explaining. Each is a sink for the examples as they are ground. */
#include "api/instance.h"

#include "engine/wiring.h"
#include "explain/trace.h"
#include "predict/usage.h"
#include "score/streaming.h"

#include <string.h>

static bool begin_reading(lrnn_data *data) {
    return lrnn_begin_call(data->instance) && lrnn_check_data_recipe(data) && lrnn_check_learned(data->instance);
}

/* Passes one value to the caller, who may interrupt. Other threads may be reporting progress meanwhile. */
static bool pass_value(lrnn_instance *instance, lrnn_error *error, const lrnn_value_sink *sink,
                       const lrnn_query_info *query, const double *value) {
    if (sink->take(sink->user, query, value) == 0)
        return true;
    pthread_mutex_lock(&instance->monitor.lock);
    instance->monitor.is_interrupted = true;
    pthread_mutex_unlock(&instance->monitor.lock);
    return lrnn_fail(error, LRNN_BAD_INPUT, "interrupted");
}

/* ---- Predicting and scoring ---- */

typedef struct {
    lrnn_instance *instance;
    const lrnn_value_sink *sink; /* NULL for scoring */
    uint32_t part;
    bool is_held_out;
    lrnn_heap heap; /* of the rows */
    lrnn_kept_rows kept;
    uint32_t unseen_count;
} row_stream;

static bool pass_outcome(row_stream *stream, const lrnn_outcome *outcome) {
    const lrnn_query *query = outcome->query;
    const lrnn_query_info info = {query->text, query->target,       query->example,
                                  query->size, query->is_derivable, stream->part};
    return pass_value(stream->instance, &stream->heap.error, stream->sink, &info, outcome->value);
}

static bool pass_rows(void *stream, const uint64_t *rows, size_t size) {
    lrnn_row_view row;
    for (size_t at = 0; at < size;) {
        at += lrnn_view_row(&row, rows + at);
        if (!pass_outcome(stream, &(lrnn_outcome){.query = &row.query, .value = row.value, .weight = 1}))
            return false;
    }
    return true;
}

static bool pause_rows(void *user) {
    row_stream *stream = user;
    return !stream->sink->pause || stream->sink->pause(&stream->heap.error);
}

/* Passes the rows on as they come, or else keeps them; then warns of the data. */
static bool read_rows(row_stream *stream, const lrnn_data_files *files) {
    lrnn_instance *instance = stream->instance;
    const bool keeps = !stream->sink || stream->sink->waits_for_warnings;
    stream->heap.allocator = instance->heap.allocator;
    stream->kept = lrnn_no_kept_rows(&stream->heap, instance->model, files);
    lrnn_load_progress progress;
    lrnn_streaming streaming = {.parameters = instance->parameters,
                                .loading = lrnn_loading_for(&progress, instance, files, 1),
                                .is_held_out = stream->is_held_out,
                                .settings = &instance->settings,
                                .take = keeps ? lrnn_keep_rows : pass_rows,
                                .pause = keeps ? NULL : pause_rows,
                                .user = keeps ? (void *)&stream->kept : stream,
                                .row_heap = &stream->heap};
    streaming.loading.needs_targets = streaming.loading.is_scored = !stream->sink;
    if (stream->sink && !keeps && stream->sink->hides_progress)
        streaming.loading.progress = NULL;
    lrnn_dataset *dataset =
        lrnn_require_device(instance) ? lrnn_predict_stream(&streaming, &instance->heap, files) : NULL;
    if (!dataset)
        return false;
    stream->unseen_count = streaming.unseen_count;
    stream->kept.outcomes.scoring = lrnn_scoring_of(instance);
    stream->kept.outcomes.ranges_hold = lrnn_ranges_hold(instance->model, dataset);
    const bool fits = lrnn_warn_of_dataset(instance, dataset) &&
                      lrnn_check_facts_are_read(&instance->heap.error, instance->model, dataset->usage);
    lrnn_dataset_free(dataset);
    return fits;
}

static bool end_rows(row_stream *stream) {
    lrnn_error *error = &stream->instance->heap.error;
    lrnn_kept_rows_free(&stream->kept);
    lrnn_pass_error(error, &stream->heap.error);
    return error->status == LRNN_OK;
}

bool lrnn_stream_values(lrnn_data *data, const lrnn_value_sink *sink) {
    bool is_going = begin_reading(data);
    if (data->columns.facts.count || data->columns.queries.count)
        return lrnn_fail(&data->instance->heap.error, LRNN_BAD_INPUT,
                         "only files and texts can be streamed; predict tables with lrnn_subset_predict");
    for (uint32_t part = 0; is_going && part < data->files.count; part++) {
        row_stream stream = {.instance = data->instance, .sink = sink, .part = part};
        if (read_rows(&stream, &data->files.items[part])) {
            lrnn_warn_of_unseen(data->instance, stream.unseen_count, false);
            lrnn_outcomes *kept = &stream.kept.outcomes;
            lrnn_outcome outcome;
            for (uint64_t place = 0; kept->read(&outcome, kept, &place);)
                if (!pass_outcome(&stream, &outcome))
                    break;
        }
        is_going = end_rows(&stream);
    }
    return is_going;
}

lrnn_result lrnn_data_stream(lrnn_data *data, lrnn_value_callback *take, void *user) {
    lrnn_stream_values(data, &(lrnn_value_sink){.take = take, .user = user});
    return lrnn_instance_status(data->instance);
}

static bool score_rows(lrnn_evaluation *result, row_stream *stream, const lrnn_data_files *files) {
    lrnn_instance *instance = stream->instance;
    lrnn_outcomes *outcomes = &stream->kept.outcomes;
    outcomes->heap = &instance->heap; /* the scores outlive the stream */
    const lrnn_loss given = (lrnn_loss)instance->settings.loss;
    if (stream->kept.spill.size == 0)
        return lrnn_refuse_no_queries(&instance->heap.error, files);
    lrnn_objective objective;
    if (!lrnn_choose_objective_of(&objective, outcomes, instance->settings.texts[LRNN_SETTING_LOSS] ? &given : NULL))
        return false;
    lrnn_warn_of_unseen(instance, stream->unseen_count, false);
    return lrnn_score_stream(&result->scores, outcomes, objective);
}

bool lrnn_evaluate_stream(lrnn_evaluation *result, lrnn_data *data, bool is_held_out) {
    if (!begin_reading(data))
        return false;
    row_stream stream = {.instance = data->instance, .is_held_out = is_held_out};
    if (read_rows(&stream, data->files.items))
        score_rows(result, &stream, data->files.items);
    return result->is_scored = end_rows(&stream);
}

/* ---- Examples as they are written, without merging ---- */

/* Grounds each example of the tables again, or just the one with this number. */
static void visit_tables(lrnn_data *data, const lrnn_grounder_options *options, uint32_t number,
                         lrnn_example_visitor *visit, void *user) {
    lrnn_heap *heap = &data->instance->heap;
    if (!lrnn_require_ground(data))
        return;
    const lrnn_dataset *dataset = data->dataset;
    lrnn_row_reader rows = {.heap = heap, .grounder = lrnn_grounder_new(heap, dataset->model, options)};
    lrnn_batch batch = {0};
    LRNN_ARRAY(lrnn_query) queries = {0};
    if (!rows.grounder || !lrnn_gather_batch(&batch, heap, dataset, NULL, dataset->query_count))
        goto done;
    for (uint32_t i = 0; i < dataset->example_count; i++) {
        const lrnn_example example = dataset->examples[i];
        if (number && example.number != number)
            continue;
        if (!lrnn_state_rows(&rows, &data->columns, example.number - 1))
            goto done;
        const lrnn_group *group = &batch.groups.items[batch.group_of_example.items[i]];
        queries.count = 0;
        for (uint32_t at = group->first; at != LRNN_NONE; at = batch.next.items[at])
            if (!LRNN_PUSH(heap, queries, dataset->queries[at]) ||
                !lrnn_ask_query(rows.grounder, &dataset->queries[at]))
                goto done;
        if (!lrnn_ground(rows.grounder) ||
            !visit(user, &(lrnn_example_visit){example, rows.grounder, queries.count, queries.items}))
            goto done;
    }
done:
    LRNN_FREE(heap, queries);
    lrnn_release_batch(&batch, heap);
    lrnn_grounder_free(rows.grounder);
}

/* All the tables are one part. */
static uint32_t part_count(const lrnn_data *data) {
    return data->files.count ? data->files.count : 1;
}

/* Shows the examples of one part to a visitor. The result has only what warnings need. It is NULL on failure, and for
 * tables, whose warnings come when they are ground. */
static lrnn_dataset *visit_part(lrnn_data *data, uint32_t part, uint32_t first_example, lrnn_example_visitor *visit,
                                void *user) {
    lrnn_instance *instance = data->instance;
    const lrnn_load_options options = {.grounder = lrnn_grounding_for(instance->parameters, true),
                                       .first_example = first_example,
                                       .needs_no_queries = true};
    if (data->files.count)
        return lrnn_dataset_visit(&instance->heap, instance->model, &data->files.items[part], &options, visit, user);
    visit_tables(data, &options.grounder, first_example, visit, user);
    return NULL;
}

/* Warns of what was visited, and frees it. A failure to add an embedded atom must not linger for the next call. */
static bool end_visit(lrnn_instance *instance, lrnn_dataset *visited) {
    lrnn_check_parameters(instance);
    if (instance->heap.error.status == LRNN_OK && (!visited || lrnn_warn_of_dataset(instance, visited)))
        lrnn_warn_of_new_atoms(instance);
    lrnn_dataset_free(visited);
    return instance->heap.error.status == LRNN_OK;
}

/* ---- Showing the atoms of a pattern ---- */

/* Each example is asked for the pattern, and the answers are evaluated in one merged network. */
typedef struct {
    lrnn_instance *instance;
    lrnn_heap *heap;
    const lrnn_parameters *parameters;
    lrnn_value_sink sink;
    uint32_t part;
    lrnn_question asking;
    lrnn_encoder encoder;
    lrnn_evaluator *evaluator;
    LRNN_ARRAY(lrnn_output) outputs;
    lrnn_mean_outputs means;
    lrnn_characters spelling;
} atom_viewer;

/* Replaces the evaluator's bare message with one that names the rule. */
static void locate_shown_nan(atom_viewer *viewer, const lrnn_grounder *grounder, const lrnn_schedule *schedule) {
    const lrnn_error bare = viewer->heap->error;
    viewer->heap->error.status = LRNN_OK;
    lrnn_tracer *tracer = lrnn_tracer_new(viewer->heap, viewer->parameters->model, false);
    for (uint32_t i = 0; tracer && i < schedule->output_count; i++)
        if (!lrnn_trace(tracer, grounder, viewer->parameters->values, viewer->parameters->count,
                        viewer->asking.answers.items[i].atom))
            break;
    lrnn_tracer_free(tracer);
    lrnn_fail(&viewer->heap->error, bare.status, "%s", bare.message);
}

static const lrnn_schedule *evaluate_answers(atom_viewer *viewer, const lrnn_grounder *grounder, uint32_t size) {
    const lrnn_database *db = lrnn_grounder_wiring(grounder)->db;
    viewer->outputs.count = 0;
    for (uint32_t i = 0; i < viewer->asking.answers.count; i++) {
        const uint32_t neuron = db->atoms.items[viewer->asking.answers.items[i].atom].neuron;
        if (!LRNN_PUSH(viewer->heap, viewer->outputs, (lrnn_output){neuron, size, LRNN_LINK_NONE}))
            return NULL;
    }
    const lrnn_network *network =
        lrnn_encode(&viewer->encoder, db->graph, viewer->outputs.items, viewer->outputs.count);
    if (!network)
        return NULL;
    if (lrnn_forward_ensemble(&viewer->means, viewer->heap, viewer->evaluator, lrnn_ensemble_of(viewer->parameters),
                              lrnn_network_schedule(network)))
        return lrnn_network_schedule(network);
    if (viewer->heap->error.status == LRNN_NAN)
        locate_shown_nan(viewer, grounder, lrnn_network_schedule(network));
    return NULL;
}

static bool show_example(void *user, const lrnn_example_visit *visit) {
    atom_viewer *viewer = user;
    const lrnn_model *model = viewer->parameters->model;
    const uint32_t size = lrnn_size(model->predicates[viewer->asking.predicate].shape);
    if (!lrnn_ask_example(&viewer->asking, visit->grounder))
        return false;
    const lrnn_schedule *schedule =
        viewer->asking.answers.count ? evaluate_answers(viewer, visit->grounder, size) : NULL;
    for (uint32_t i = 0; schedule && i < schedule->output_count; i++) {
        if (!lrnn_spell_written_atom(viewer->heap, &viewer->spelling, visit->grounder,
                                     viewer->asking.answers.items[i].atom))
            return false;
        const double *value = lrnn_stored_mean(&viewer->means, i);
        if (!lrnn_check_prediction(&viewer->heap->error, viewer->spelling.items, visit->example.number, value, size))
            return false;
        const lrnn_query_info info = {.text = viewer->spelling.items,
                                      .example = visit->example.number - 1,
                                      .size = size,
                                      .is_derivable = true,
                                      .part = viewer->part};
        if (!pass_value(viewer->instance, &viewer->heap->error, &viewer->sink, &info, value))
            return false;
    }
    return viewer->heap->error.status == LRNN_OK;
}

lrnn_result lrnn_data_show(lrnn_data *data, const char *pattern, lrnn_value_callback *take, void *user) {
    lrnn_instance *instance = data->instance;
    lrnn_heap *heap = &instance->heap;
    atom_viewer viewer = {instance,
                          heap,
                          instance->parameters,
                          {.take = take, .user = user},
                          .asking.heap = heap,
                          .encoder.draft = {.heap = heap, .model = instance->model}};
    if (begin_reading(data) && lrnn_read_asking_or_predicate(&viewer.asking, instance->model, pattern, "--show"))
        viewer.evaluator = lrnn_evaluator_new(heap, instance->model);
    for (; viewer.evaluator && viewer.part < part_count(data); viewer.part++)
        if (!end_visit(instance, visit_part(data, viewer.part, 0, show_example, &viewer)))
            break;
    lrnn_evaluator_free(viewer.evaluator);
    lrnn_encoder_free(&viewer.encoder);
    lrnn_asking_free(&viewer.asking);
    LRNN_FREE(heap, viewer.outputs);
    LRNN_FREE(heap, viewer.means.starts);
    LRNN_FREE(heap, viewer.means.elements);
    LRNN_FREE(heap, viewer.spelling);
    return lrnn_instance_status(instance);
}

/* ---- Explaining ---- */

/* How well an example suits the query. */
typedef enum { FIT_NONE, FIT_STRANGER, FIT_KNOWS_CONSTANTS, FIT_DERIVES, FIT_ASKS } example_fit;

/* Picks the example to explain. The data is read once, as it may be a pipe, so the explanation of the best example so
 * far waits in memory until none can beat it. */
typedef struct {
    lrnn_heap *heap;
    const lrnn_model *model;
    const lrnn_explain_options *options;
    lrnn_report_printer *print;
    lrnn_explainer *explainer;
    lrnn_question asking;
    example_fit fit;
    lrnn_text_file *best;
} example_picker;

static bool print_answers(example_picker *picker, const lrnn_example_visit *visit) {
    const lrnn_question *asking = &picker->asking;
    for (uint32_t i = 0; i == 0 || i < asking->answers.count; i++) {
        const lrnn_report *report;
        if (asking->answers.count)
            report = lrnn_explain_atom(picker->explainer, asking->answers.items[i].atom);
        else if (asking->lacks_types)
            report = lrnn_explain_lack_of_types(picker->explainer, asking->spelling.items);
        else
            report = lrnn_explain_failure(picker->explainer, asking->predicate, asking->terms, asking->spelling.items);
        if (!report)
            return false;
        picker->print(picker->best->out, report, visit->example.number, picker->model->real_size);
    }
    return true;
}

static bool print_own_queries(example_picker *picker, const lrnn_example_visit *visit) {
    for (uint32_t i = 0; i < visit->query_count; i++) {
        if (!lrnn_read_asking(&picker->asking, picker->model, visit->queries[i].text, "a query"))
            return false;
        if (!lrnn_ask_example(&picker->asking, visit->grounder) || !print_answers(picker, visit))
            return false;
    }
    return true;
}

static bool keep_explanation(example_picker *picker, const lrnn_example_visit *visit) {
    if (!lrnn_open_text_file(picker->best, &picker->heap->error))
        return false;
    lrnn_explain_in(picker->explainer, visit->grounder);
    const bool is_printed = (picker->options->query ? print_answers : print_own_queries)(picker, visit);
    return lrnn_close_text_file(picker->best, &picker->heap->error) && is_printed;
}

static example_fit fit_of(example_picker *picker, const lrnn_example_visit *visit) {
    lrnn_question *asking = &picker->asking;
    if (!picker->options->query)
        return visit->query_count ? FIT_ASKS : FIT_NONE;
    bool asks = false;
    for (uint32_t i = 0; i < visit->query_count && !asks; i++)
        asks = strcmp(visit->queries[i].text, asking->spelling.items) == 0;
    if ((!asks && picker->fit == FIT_DERIVES) || !lrnn_ask_example(asking, visit->grounder))
        return FIT_NONE;
    return asks                       ? FIT_ASKS
           : asking->answers.count    ? FIT_DERIVES
           : asking->has_new_constant ? FIT_STRANGER
                                      : FIT_KNOWS_CONSTANTS;
}

static bool is_picked(const example_picker *picker) {
    return picker->fit >= (picker->options->example ? FIT_STRANGER : FIT_ASKS);
}

static bool consider_example(void *user, const lrnn_example_visit *visit) {
    example_picker *picker = user;
    const example_fit fit = fit_of(picker, visit);
    if (fit > picker->fit && keep_explanation(picker, visit))
        picker->fit = fit;
    if (picker->options->example && picker->fit == FIT_NONE)
        lrnn_fail(&picker->heap->error, LRNN_BAD_INPUT, "example %u has no query: name one with --query",
                  visit->example.number);
    return picker->heap->error.status == LRNN_OK && !is_picked(picker);
}

/* Stop it even if this fails. */
static bool start_picker(example_picker *picker, lrnn_data *data, const lrnn_explain_options *options,
                         lrnn_report_printer *print) {
    lrnn_instance *instance = data->instance;
    lrnn_heap *heap = &instance->heap;
    *picker = (example_picker){heap, instance->model, options, print, .asking.heap = heap, .best = &instance->result};
    if (!begin_reading(data) ||
        (options->query && !lrnn_read_asking(&picker->asking, instance->model, options->query, "--query")))
        return false;
    picker->explainer = lrnn_explainer_new(heap, instance->parameters, options->limits);
    return picker->explainer;
}

static void stop_picker(example_picker *picker) {
    lrnn_explainer_free(picker->explainer);
    lrnn_asking_free(&picker->asking);
}

bool lrnn_explain_data(FILE *out, lrnn_data *data, const lrnn_explain_options *options, lrnn_report_printer *print) {
    lrnn_instance *instance = data->instance;
    lrnn_heap *heap = &instance->heap;
    example_picker picker;
    lrnn_dataset *visited = NULL;
    const char *name = data->files.count ? data->files.items->examples : "the data";
    if (!start_picker(&picker, data, options, print))
        goto done;
    for (uint32_t part = 0; part < part_count(data) && !is_picked(&picker) && heap->error.status == LRNN_OK; part++) {
        lrnn_dataset_free(visited);
        visited = visit_part(data, part, options->example, consider_example, &picker);
    }
    if (picker.fit == FIT_NONE && options->example)
        lrnn_fail(&heap->error, LRNN_BAD_INPUT, "%s has no example %u", name, options->example);
    else if (picker.fit == FIT_NONE)
        lrnn_fail(&heap->error, LRNN_BAD_INPUT, "%s has no queries: name one with --query", name);
    else if (out && heap->error.status == LRNN_OK)
        fwrite(picker.best->text, 1, picker.best->length, out);
done:
    stop_picker(&picker);
    return end_visit(instance, visited);
}

static bool print_example(void *user, const lrnn_example_visit *visit) {
    example_picker *picker = user;
    lrnn_explain_in(picker->explainer, visit->grounder);
    if (!picker->options->query)
        return print_own_queries(picker, visit);
    return lrnn_ask_example(&picker->asking, visit->grounder) && print_answers(picker, visit);
}

static void explain_every_example(lrnn_data *data, const lrnn_explain_options *options) {
    example_picker picker;
    bool ok = start_picker(&picker, data, options, lrnn_put_report);
    ok = ok && lrnn_open_text_file(picker.best, &picker.heap->error);
    for (uint32_t part = 0; ok && part < part_count(data); part++)
        ok = end_visit(data->instance, visit_part(data, part, 0, print_example, &picker));
    lrnn_close_text_file(picker.best, &picker.heap->error);
    stop_picker(&picker);
}

const char *lrnn_data_explain(lrnn_data *data, const lrnn_explain_options *options) {
    const lrnn_explain_options defaults = {0};
    if (options && options->example == LRNN_EVERY_EXAMPLE)
        explain_every_example(data, options);
    else
        lrnn_explain_data(NULL, data, options ? options : &defaults, lrnn_put_report);
    return data->instance->heap.error.status == LRNN_OK ? data->instance->result.text : NULL;
}

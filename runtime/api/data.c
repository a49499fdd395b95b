/* Data: the files, texts or tables that the caller adds, their grounding, and subsets of their queries.
 *
 * A data only collects its sources until a call needs its networks. lrnn_require_ground then loads them all into one
 * dataset, and nothing more can be added. */
#include "api/instance.h"

#include "dataset/storage.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* ---- Making and freeing ---- */

lrnn_data *lrnn_data_new(lrnn_instance *instance) {
    lrnn_data *data = lrnn_begin_call(instance) ? lrnn_allocate(&instance->heap, sizeof *data) : NULL;
    if (data)
        *data = (lrnn_data){.instance = instance, .columns = {.heap = &instance->heap, .model = instance->model}};
    return data;
}

static void release_weights(lrnn_data *data) {
    if (data->origin.weights)
        lrnn_release(&data->instance->heap, data->origin.weights, data->dataset->query_count * sizeof(double));
}

void lrnn_data_free(lrnn_data *data) {
    if (!data)
        return;
    lrnn_heap *heap = &data->instance->heap;
    lrnn_training_set_end(&data->training_set);
    LRNN_FREE(heap, data->all.queries);
    LRNN_FREE(heap, data->is_noted);
    release_weights(data);
    lrnn_dataset_free(data->dataset);
    lrnn_dataset_free(data->listed);
    LRNN_FREE(heap, data->files);
    lrnn_columns_free(&data->columns);
    lrnn_arena_free(heap, &data->copies);
    lrnn_release(heap, data, sizeof *data);
}

/* ---- Adding ---- */

static bool begin_adding(lrnn_data *data, bool adds_table) {
    lrnn_error *error = &data->instance->heap.error;
    if (!lrnn_begin_call(data->instance))
        return false;
    if (data->dataset)
        return lrnn_fail(error, LRNN_BAD_INPUT, "this data is ground, so nothing can be added to it");
    return !(adds_table ? data->files.count : data->columns.facts.count + data->columns.queries.count) ||
           lrnn_fail(error, LRNN_BAD_INPUT, "one data holds files and texts, or else tables, but not both");
}

static bool keep_text(lrnn_data *data, const char **text) {
    return !*text || (*text = lrnn_arena_copy(&data->instance->heap, &data->copies, *text, strlen(*text) + 1));
}

static bool keep_files(lrnn_data *data, lrnn_data_files files) {
    data->knows_recipe = false;
    const char **const texts[] = {&files.examples, &files.queries, &files.examples_text, &files.queries_text};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        if (!keep_text(data, texts[i]))
            return false;
    return LRNN_PUSH(&data->instance->heap, data->files, files);
}

static void keep_folder(lrnn_data *data, const char *path, const char *side) {
    lrnn_heap *heap = &data->instance->heap;
    lrnn_data_layout layout;
    const bool is_found = lrnn_find_data(&layout, heap, path, NULL);
    const lrnn_data_files sides[LRNN_ROLE_COUNT] = {layout.split.train, layout.split.validation, layout.split.test};
    int role = 0;
    while (role < LRNN_ROLE_COUNT && strcmp(side, lrnn_role_name(role)) != 0)
        role++;
    if (is_found && role < LRNN_ROLE_COUNT && sides[role].examples)
        keep_files(data, sides[role]);
    else
        lrnn_fail(&heap->error, LRNN_BAD_INPUT, "the folder %s has no '%s' files", path, side);
    lrnn_data_layout_free(&layout, heap);
}

lrnn_result lrnn_data_add_files(lrnn_data *data, const char *examples, const char *queries) {
    struct stat file;
    if (begin_adding(data, false)) {
        if (stat(examples, &file) == 0 && S_ISDIR(file.st_mode))
            keep_folder(data, examples, queries ? queries : "train");
        else
            keep_files(data, (lrnn_data_files){.examples = examples, .queries = queries});
    }
    return lrnn_instance_status(data->instance);
}

lrnn_result lrnn_data_add_text(lrnn_data *data, const char *examples, const char *queries) {
    if (begin_adding(data, false))
        keep_files(data, (lrnn_data_files){.examples = "<examples>",
                                           .queries = queries ? "<queries>" : NULL,
                                           .examples_text = examples,
                                           .queries_text = queries});
    return lrnn_instance_status(data->instance);
}

static bool keep_table(lrnn_data *data, lrnn_table table, bool holds_queries) {
    lrnn_heap *heap = &data->instance->heap;
    if (!begin_adding(data, true))
        return false;
    if (table.arity > LRNN_MAX_ARITY)
        return lrnn_fail(&heap->error, LRNN_BAD_INPUT, "'%.200s' has over %d arguments", table.predicate,
                         LRNN_MAX_ARITY);
    if (!keep_text(data, &table.predicate))
        return false;
    if (table.arity > 0)
        table.arguments = lrnn_arena_copy(heap, &data->copies, table.arguments, table.arity * sizeof(lrnn_column));
    return heap->error.status == LRNN_OK && lrnn_add_table(&data->columns, &table, holds_queries);
}

lrnn_result lrnn_data_add_facts(lrnn_data *data, const lrnn_table *facts) {
    keep_table(data, *facts, false);
    return lrnn_instance_status(data->instance);
}

lrnn_result lrnn_data_add_queries(lrnn_data *data, const lrnn_table *queries) {
    keep_table(data, *queries, true);
    return lrnn_instance_status(data->instance);
}

/* ---- Grounding ---- */

static double size_of_examples(const lrnn_data_files *files) {
    struct stat file;
    if (files->examples_text)
        return (double)strlen(files->examples_text);
    return stat(files->examples, &file) == 0 && S_ISREG(file.st_mode) ? (double)file.st_size : 0;
}

/* The total is guessed from the bytes read. A file that unpacks to more than its size soon shows that it is unknown. */
static bool report_loading(void *user, lrnn_error *error, uint32_t examples, size_t bytes) {
    lrnn_load_progress *progress = user;
    lrnn_monitor *monitor = progress->monitor;
    progress->bytes += (double)bytes;
    const bool is_known = progress->bytes > 0 && progress->bytes <= progress->all_bytes;
    monitor->total = is_known ? (monitor->done + examples) * progress->all_bytes / progress->bytes : 0;
    return lrnn_report_progress(monitor, error, &(lrnn_progress){.phase = LRNN_PHASE_LOADING}, examples);
}

lrnn_load_options lrnn_loading_for(lrnn_load_progress *progress, lrnn_instance *instance, const lrnn_data_files *files,
                                   uint32_t count) {
    *progress = (lrnn_load_progress){.monitor = &instance->monitor};
    for (uint32_t i = 0; i < count; i++)
        progress->all_bytes += size_of_examples(&files[i]);
    instance->monitor.done = 0;
    return (lrnn_load_options){.grounder = lrnn_grounding_for(instance->parameters, false),
                               .threads = instance->settings.threads,
                               .progress = report_loading,
                               .progress_user = progress};
}

static lrnn_dataset *load_files(lrnn_data *data, const lrnn_load_options *options) {
    lrnn_instance *instance = data->instance;
    const char *cache = instance->settings.texts[LRNN_SETTING_CACHE];
    const lrnn_data_files *files = data->files.items;
    return cache ? lrnn_load_through_cache(&instance->heap, cache, instance->parameters, files, data->files.count,
                                           options)
                 : lrnn_dataset_load(&instance->heap, instance->model, files, data->files.count, options);
}

static lrnn_dataset *load_files_in_communicator(lrnn_data *data, lrnn_load_options options) {
    lrnn_instance *instance = data->instance;
    const uint32_t first_tensor = instance->parameters->tensors.count;
    options.share = instance->communicator->ranks.rank;
    options.share_count = instance->communicator->ranks.count;
    /* The ranks agree first, so that a failure need not wait for loading. */
    if (!lrnn_agree(instance->communicator, &instance->heap.error, NULL))
        return NULL;
    return lrnn_join_shares(load_files(data, &options), instance->communicator, instance->parameters, first_tensor,
                            data->files.items);
}

bool lrnn_require_ground(lrnn_data *data) {
    lrnn_instance *instance = data->instance;
    data->origin.scoring = lrnn_scoring_of(instance); /* the options may have changed since the last call */
    if (!lrnn_require_device(instance))
        return false;
    if (data->dataset)
        return true;
    lrnn_load_progress progress;
    lrnn_load_options options = lrnn_loading_for(&progress, instance, data->files.items, data->files.count);
    const lrnn_settings settings = lrnn_settings_of(instance);
    options.keeps_facts = (settings.negatives || settings.ranks || settings.neighbours) && !instance->communicator;
    options.needs_targets = data->needs_targets;
    options.grounder.folds_saturated = lrnn_resumes_early_checkpoint(&instance->settings);
    options.skips_forms = data->skips_forms && !settings.texts[LRNN_SETTING_CACHE]; /* a cache serves any command */
    if (data->files.count)
        data->dataset = instance->communicator ? load_files_in_communicator(data, options) : load_files(data, &options);
    else
        data->dataset = lrnn_load_columns(&data->columns, &options, &instance->monitor);
    if (!lrnn_check_parameters(instance) || !data->dataset)
        return false;
    return lrnn_warn_of_dataset(instance, data->dataset);
}

lrnn_result lrnn_data_ground(lrnn_data *data) {
    if (lrnn_begin_call(data->instance))
        lrnn_require_ground(data);
    return lrnn_instance_status(data->instance);
}

/* ---- Queries ---- */

static uint32_t part_of_query(const lrnn_dataset *dataset, size_t query) {
    uint32_t part = 0;
    while (query >= (size_t)dataset->parts[part].first + dataset->parts[part].count)
        part++;
    return part;
}

size_t lrnn_data_query_count(const lrnn_data *data) {
    return data->dataset ? data->dataset->query_count : 0;
}

bool lrnn_refuse_no_queries(lrnn_error *error, const lrnn_data_files *files) {
    return lrnn_fail_in(error, LRNN_BAD_INPUT,
                        (lrnn_location){.file = files->queries ? files->queries : files->examples},
                        "there are no queries");
}

static bool refuse_query_number(const lrnn_data *data, size_t number) {
    return lrnn_fail(&data->instance->heap.error, LRNN_BAD_INPUT, "there is no query number %zu: the data has %u",
                     number, data->dataset->query_count);
}

static bool begin_on_queries(lrnn_data *data, size_t first, size_t count) {
    if (!lrnn_begin_call(data->instance) || !lrnn_require_ground(data))
        return false;
    return (first <= data->dataset->query_count && count <= data->dataset->query_count - first) ||
           refuse_query_number(data, first + count - 1);
}

lrnn_result lrnn_data_endings(lrnn_ending *endings, lrnn_data *data, size_t first, size_t count) {
    static const lrnn_ending of_link[] = {[LRNN_LINK_NONE] = LRNN_ENDS_IN_NEITHER,
                                          [LRNN_LINK_SIGMOID] = LRNN_ENDS_IN_SIGMOID,
                                          [LRNN_LINK_SOFTMAX] = LRNN_ENDS_IN_SOFTMAX};
    const bool is_sound = begin_on_queries(data, first, count);
    for (size_t i = 0; is_sound && i < count; i++)
        endings[i] = of_link[data->dataset->queries[first + i].link];
    return lrnn_instance_status(data->instance);
}

lrnn_result lrnn_data_queries(lrnn_query_info *infos, lrnn_data *data, size_t first, size_t count) {
    const bool is_sound = begin_on_queries(data, first, count);
    for (size_t i = 0; is_sound && i < count; i++) {
        const lrnn_query *query = &data->dataset->queries[first + i];
        infos[i] =
            (lrnn_query_info){query->text, query->target,       data->dataset->examples[query->example].number - 1,
                              query->size, query->is_derivable, part_of_query(data->dataset, first + i)};
    }
    return lrnn_instance_status(data->instance);
}

static bool check_weights(const lrnn_data *data, const double *weights, size_t count) {
    lrnn_error *error = &data->instance->heap.error;
    if (count != data->dataset->query_count)
        return lrnn_fail(error, LRNN_BAD_INPUT, "there are %zu weights for %u queries", count,
                         data->dataset->query_count);
    for (size_t i = 0; i < count; i++)
        if (!isfinite(weights[i]) || weights[i] < 0)
            return lrnn_fail(error, LRNN_BAD_INPUT, "the weight of the query %.200s is negative or not finite",
                             data->dataset->queries[i].text);
    return true;
}

lrnn_result lrnn_data_weigh_queries(lrnn_data *data, const double *weights, size_t count) {
    lrnn_instance *instance = data->instance;
    const bool is_sound = lrnn_begin_call(instance) && lrnn_require_ground(data) && check_weights(data, weights, count);
    double *copy = is_sound && count ? lrnn_allocate(&instance->heap, count * sizeof *copy) : NULL;
    if (copy) {
        release_weights(data);
        data->origin.weights = memcpy(copy, weights, count * sizeof *copy);
        data->prepared_loop = 0;
    }
    return lrnn_instance_status(instance);
}

void lrnn_data_set_start_callback(lrnn_data *data, lrnn_start_callback *prepare, void *user) {
    data->origin.prepare = prepare;
    data->origin.prepare_user = user;
}

/* ---- Recipes: data must come from the same import as the weights' training data. See data/folder.h ---- */

static bool find_recipe(lrnn_data *data) {
    for (uint32_t i = 0; i < data->files.count; i++) {
        const lrnn_data_files *files = &data->files.items[i];
        const uint64_t own = files->examples_text ? 0 : lrnn_recipe_of(files->examples);
        if (!lrnn_check_recipe(&data->instance->heap.error, files->examples, own, data->origin.recipe))
            return false;
        if (own) {
            data->origin.recipe = own;
            data->imported_file = files->examples;
        }
    }
    return data->knows_recipe = true;
}

bool lrnn_has_recipe(const lrnn_data *data, uint64_t trained) {
    return lrnn_check_recipe(&data->instance->heap.error, data->imported_file, data->origin.recipe, trained);
}

bool lrnn_check_data_recipe(lrnn_data *data) {
    return (data->knows_recipe || find_recipe(data)) &&
           lrnn_has_recipe(data, data->instance->parameters->provenance.recipe);
}

/* ---- Subsets ---- */

static bool check_targets(lrnn_error *error, const lrnn_selection *selection) {
    for (uint32_t i = 0; i < selection->queries.count; i++) {
        const lrnn_query *query = lrnn_selected(selection, i);
        if (!query->target)
            return lrnn_fail(error, LRNN_BAD_INPUT,
                             "the query %.200s needs a target: write the wanted value before it, as in '1 %.200s'",
                             query->text, query->text);
    }
    return selection->queries.count > 0 || lrnn_fail(error, LRNN_BAD_INPUT, "there are no queries");
}

bool lrnn_list_subset(lrnn_selection *selection, lrnn_instance *instance, const lrnn_subset *subset) {
    lrnn_data *data = subset->data;
    if (data->instance != instance)
        return lrnn_fail(&instance->heap.error, LRNN_BAD_INPUT, "this data belongs to another instance");
    if (!lrnn_require_ground(data))
        return false;
    if (!lrnn_check_facts_are_read(&instance->heap.error, instance->model, data->dataset->usage))
        return false;
    for (size_t i = 0; subset->queries && i < subset->count; i++)
        if (subset->queries[i] >= data->dataset->query_count)
            return refuse_query_number(data, subset->queries[i]);
    selection->dataset = data->dataset;
    selection->origin = &data->origin;
    return lrnn_select(selection, &instance->heap, subset->queries,
                       subset->queries ? subset->count : data->dataset->query_count);
}

bool lrnn_select_subset(lrnn_selection *selection, lrnn_instance *instance, const lrnn_subset *subset,
                        bool needs_targets) {
    if (!lrnn_list_subset(selection, instance, subset) || !lrnn_check_data_recipe(subset->data))
        return false;
    return !needs_targets || check_targets(&instance->heap.error, selection);
}

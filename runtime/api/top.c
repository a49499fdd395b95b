/* The best answers of queries with variables, and the data of known atoms that these and ranks pass over. Neither needs
 * the networks of the data's own queries, so those are read but not ground. */
#include "api/instance.h"

#include "score/ranking.h"

#include <string.h>

bool lrnn_select_known_atoms(lrnn_selection *selection, lrnn_instance *instance, lrnn_data *data) {
    const bool draws_weights = instance->model->embedding_count && instance->settings.allows_random; /* by grounding */
    if (data->instance != instance || data->dataset || data->files.count == 0 || draws_weights)
        return lrnn_select_subset(selection, instance, &(lrnn_subset){.data = data}, false);
    if (!lrnn_check_data_recipe(data))
        return false;
    if (!data->listed) {
        lrnn_load_progress progress;
        lrnn_load_options options = lrnn_loading_for(&progress, instance, data->files.items, data->files.count);
        options.grounder.skips = LRNN_SKIPS_GROUND_QUERIES;
        options.skips_forms = true;
        data->listed =
            lrnn_dataset_load(&instance->heap, instance->model, data->files.items, data->files.count, &options);
    }
    if (!lrnn_check_parameters(instance) || !data->listed)
        return false;
    selection->dataset = data->listed;
    selection->origin = &data->origin;
    return lrnn_select(selection, &instance->heap, NULL, data->listed->query_count);
}

/* One data of known atoms. Its queries are sorted by the numbers of their examples. */
typedef struct {
    lrnn_selection all;
    uint32_t next;
} known_atoms;

typedef struct {
    lrnn_learner learner;
    lrnn_top_options options;
    known_atoms *known;
    lrnn_selection *of_example; /* they borrow from those */
    lrnn_answer_callback *take;
    void *user;
    size_t first_query; /* of the example at hand */
    uint32_t part, example;
} top_stream;

static uint32_t example_number(const lrnn_selection *selection, uint32_t index) {
    return selection->dataset->examples[lrnn_selected(selection, index)->example].number;
}

static bool sort_by_example(lrnn_selection *selection, lrnn_heap *heap) {
    const size_t count = selection->queries.count;
    uint64_t *keys = lrnn_allocate(heap, count * sizeof *keys);
    for (uint32_t i = 0; keys && i < count; i++)
        keys[i] = (uint64_t)example_number(selection, i) << 32 | selection->queries.items[i];
    lrnn_sort_keys(keys, keys ? count : 0);
    for (uint32_t i = 0; keys && i < count; i++)
        selection->queries.items[i] = (uint32_t)keys[i];
    lrnn_release(heap, keys, count * sizeof *keys);
    return keys;
}

static lrnn_selection known_in_example(known_atoms *known, uint32_t number) {
    const lrnn_selection *all = &known->all;
    while (known->next < all->queries.count && example_number(all, known->next) < number)
        known->next++;
    lrnn_selection own = {
        all->dataset, all->origin, {.items = all->queries.count ? all->queries.items + known->next : NULL}};
    while (known->next + own.queries.count < all->queries.count &&
           example_number(all, known->next + own.queries.count) == number)
        own.queries.count++;
    return own;
}

static bool pass_answer(void *user, const lrnn_best_answer *answer) {
    const top_stream *stream = user;
    const lrnn_query_info info = {.text = answer->text,
                                  .example = stream->example - 1,
                                  .size = 1,
                                  .is_derivable = answer->is_derivable,
                                  .part = stream->part};
    if (stream->take(stream->user, stream->first_query + answer->query, &info, &answer->value) == 0)
        return true;
    stream->learner.monitor->is_interrupted = true;
    return lrnn_fail(&stream->learner.heap->error, LRNN_BAD_INPUT, "interrupted");
}

static bool answer_example(void *user, const lrnn_example_visit *visit) {
    top_stream *stream = user;
    uint32_t count;
    stream->example = visit->example.number;
    for (size_t k = 0; k < stream->options.known_count; k++)
        stream->of_example[k] = known_in_example(&stream->known[k], stream->example);
    const bool ok = lrnn_find_best_answers(&count, &stream->learner, visit->grounder, &stream->options);
    stream->first_query += count;
    return ok;
}

/* Its queries would have no answers, and the numbers of the later ones would be wrong. */
static bool check_asked(lrnn_error *error, const lrnn_usage *usage) {
    for (uint32_t i = 0; i < usage->predicates.count; i++) {
        const lrnn_data_predicate *noted = &usage->predicates.items[i];
        if (noted->is_asked && noted->predicate == LRNN_NONE)
            return lrnn_fail(error, LRNN_BAD_INPUT, "a query asks for '%.200s/%u', which the template lacks",
                             lrnn_names_text(&usage->names, noted->name).text, noted->arity);
    }
    return true;
}

static void answer_parts(top_stream *stream, const lrnn_data *data) {
    lrnn_instance *instance = data->instance;
    lrnn_load_options options = {.grounder = lrnn_grounding_for(instance->parameters, false)};
    options.grounder.skips = LRNN_SKIPS_ALL_QUERIES;
    for (; stream->part < data->files.count && instance->heap.error.status == LRNN_OK; stream->part++) {
        for (size_t k = 0; k < stream->options.known_count; k++)
            stream->known[k].next = 0;
        lrnn_dataset *visited = lrnn_dataset_visit(&instance->heap, instance->model, &data->files.items[stream->part],
                                                   &options, answer_example, stream);
        if (visited && check_asked(&instance->heap.error, visited->usage))
            lrnn_check_facts_are_read(&instance->heap.error, instance->model, visited->usage);
        lrnn_dataset_free(visited);
    }
}

lrnn_result lrnn_data_top(lrnn_data *data, uint32_t count, lrnn_data *const *known, size_t known_count,
                          lrnn_answer_callback *take, void *user) {
    lrnn_instance *instance = data->instance;
    lrnn_heap *heap = &instance->heap;
    top_stream stream = {{heap, instance->parameters, &instance->monitor, .settings = instance->settings},
                         {.count = count, .known_count = known_count, .take = pass_answer, .user = &stream},
                         .take = take,
                         .user = user};
    if (!lrnn_begin_call(instance) || !lrnn_check_data_recipe(data) || !lrnn_check_learned(instance) ||
        !lrnn_check_one_member(instance, "finding the best answers"))
        return lrnn_instance_status(instance);
    if (count == 0)
        lrnn_fail(&heap->error, LRNN_BAD_INPUT, "ask for at least one answer");
    if (data->columns.facts.count || data->columns.queries.count)
        lrnn_fail(&heap->error, LRNN_BAD_INPUT, "a table's queries have no variables; give the data as files or texts");
    stream.known = lrnn_allocate(heap, known_count * sizeof *stream.known);
    stream.options.known = stream.of_example = lrnn_allocate(heap, known_count * sizeof *stream.of_example);
    for (size_t k = 0; k < known_count && heap->error.status == LRNN_OK; k++)
        if (lrnn_select_known_atoms(&stream.known[k].all, instance, known[k]))
            sort_by_example(&stream.known[k].all, heap);
    answer_parts(&stream, data);
    for (size_t k = 0; stream.known && k < known_count; k++)
        LRNN_FREE(heap, stream.known[k].all.queries);
    lrnn_release(heap, stream.known, known_count * sizeof *stream.known);
    lrnn_release(heap, stream.of_example, known_count * sizeof *stream.of_example);
    return lrnn_instance_status(instance);
}

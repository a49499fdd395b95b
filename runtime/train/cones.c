/* A pass runs the whole network of its example, a cone that is cut for it, or a cone that was kept from an earlier
 * epoch. With the option `neighbours` it runs a sampled cone, of a network that is ground here for that purpose. */
#include "train/cones.h"

#include "predict/driver.h"

#include <string.h>

enum { MOST_BYTES_AHEAD = 4096 }; /* of a schedule; the processor follows a longer one by itself */

/* The memory for cones that are kept from epoch to epoch. Each query has an even share: filling it with a few
 * large cones would save little time. */
#define ROOM_FOR_CONES ((size_t)64 << 20)

/* Stands for the schedule of queries that have no output. */
static const lrnn_schedule no_neurons = {0};

/* ---- Networks for sampling ---- */

typedef struct {
    lrnn_cones *cones;
    const lrnn_training_set *set;
    lrnn_batch examples;     /* the set's queries */
    lrnn_words outputs;      /* of one example's */
    lrnn_words group_of;     /* for each example of the dataset, or LRNN_NONE */
    uint32_t next_example;   /* of a file that is read again */
    lrnn_grounder *grounder; /* for its facts */
} sampling_job;

/* The grounder has the example's facts. */
static bool ground_for_sampling(sampling_job *job, lrnn_grounder *grounder, const lrnn_group *group) {
    lrnn_cones *cones = job->cones;
    job->outputs.count = 0;
    for (uint32_t at = group->first; at != LRNN_NONE; at = job->examples.next.items[at]) {
        const lrnn_query *query = lrnn_selected(job->set->queries, at);
        if (query->output != LRNN_NONE &&
            !(lrnn_ask_query(grounder, query) && LRNN_PUSH(cones->heap, job->outputs, query->output)))
            return false;
    }
    const lrnn_schedule *whole = lrnn_network_schedule(cones->dataset->examples[group->example].network);
    cones->sampled[group->example] =
        lrnn_ground_for_sampling(&cones->arena, grounder, job->set->settings.neighbours, job->outputs.items,
                                 job->outputs.count, whole->output_count);
    return cones->heap->error.status == LRNN_OK;
}

static bool take_facts(void *user, lrnn_loader *loader) {
    sampling_job *job = user;
    const lrnn_dataset *dataset = job->cones->dataset;
    const uint32_t example = job->next_example++;
    if (example >= dataset->example_count || dataset->examples[example].number != loader->number)
        return lrnn_fail(&loader->heap->error, LRNN_BAD_INPUT, "the examples have changed since they were read");
    if (job->group_of.items[example] == LRNN_NONE)
        return true;
    lrnn_arena arena = {0};
    const lrnn_facts *facts = lrnn_keep_facts(loader->heap, &arena, loader->grounder);
    const bool ok = facts && lrnn_state_kept_facts(job->grounder, facts) &&
                    ground_for_sampling(job, job->grounder, &job->examples.groups.items[job->group_of.items[example]]);
    lrnn_arena_free(loader->heap, &arena);
    return ok;
}

static bool pass_over_example(void *user, lrnn_loader *loader, const lrnn_example *example, uint32_t place) {
    (void)user, (void)loader, (void)example, (void)place;
    return true;
}

/* Where the facts were not kept, as under MPI or with a cache, each file is read again just once. */
static bool ground_from_files(sampling_job *job, const lrnn_grounder_options *options) {
    const lrnn_dataset *dataset = job->cones->dataset;
    lrnn_heap *heap = job->cones->heap;
    job->grounder = lrnn_grounder_new(heap, dataset->model, options);
    /* The driver grounds each example too, and must add no embedded atom to the weights. */
    lrnn_parameters *copy = lrnn_parameters_copy(job->set->parameters);
    bool ok = job->grounder && (copy || lrnn_fail(&heap->error, LRNN_NO_MEMORY, "out of memory"));
    for (uint32_t part = 0; ok && part < dataset->part_count; part++) {
        lrnn_loader loader = {.heap = heap};
        ok = lrnn_check_rereadable(&heap->error, &dataset->files[part]) &&
             lrnn_drive_files(&loader, dataset->model, &dataset->files[part],
                              &(lrnn_load_options){.grounder = lrnn_grounding_for(copy, false)},
                              &(lrnn_sink){.take_facts = take_facts, .take_example = pass_over_example, .user = job});
        lrnn_loader_free(&loader);
    }
    lrnn_parameters_free(copy);
    lrnn_grounder_free(job->grounder);
    return ok;
}

static bool ground_examples(sampling_job *job) {
    const lrnn_dataset *dataset = job->cones->dataset;
    lrnn_heap *heap = job->cones->heap;
    lrnn_grounder_options options = lrnn_grounding_for(job->set->parameters, false);
    options.samples = true;
    memset(job->group_of.items, 0xff, dataset->example_count * sizeof *job->group_of.items);
    for (uint32_t g = 0; g < job->examples.groups.count; g++)
        if (dataset->examples[job->examples.groups.items[g].example].network)
            job->group_of.items[job->examples.groups.items[g].example] = g;
    if (!dataset->facts && dataset->files && dataset->example_count > 1)
        return ground_from_files(job, &options);
    for (uint32_t example = 0; example < dataset->example_count; example++) {
        if (job->group_of.items[example] == LRNN_NONE)
            continue;
        lrnn_grounder *grounder = lrnn_restate(heap, dataset, example, &options);
        const bool ok =
            grounder && ground_for_sampling(job, grounder, &job->examples.groups.items[job->group_of.items[example]]);
        lrnn_grounder_free(grounder);
        if (!ok)
            return false;
    }
    return true;
}

static bool prepare_sampling(lrnn_cones *cones, const lrnn_training_set *set) {
    lrnn_heap *heap = cones->heap;
    const lrnn_words *queries = &set->queries->queries;
    sampling_job job = {cones, .set = set};
    cones->sampled = lrnn_allocate(heap, cones->dataset->example_count * sizeof(const lrnn_sampled_network *));
    const bool ok = cones->sampled && LRNN_RESERVE(heap, job.group_of, cones->dataset->example_count) &&
                    lrnn_gather_batch(&job.examples, heap, cones->dataset, queries->items, queries->count) &&
                    ground_examples(&job);
    lrnn_release_batch(&job.examples, heap);
    LRNN_FREE(heap, job.outputs);
    LRNN_FREE(heap, job.group_of);
    return ok;
}

static const lrnn_sampled_network *sampled_network(const lrnn_cones *cones, uint32_t example) {
    return cones->sampled ? cones->sampled[example] : NULL;
}

/* ---- Plans ---- */

static void set_schedule(lrnn_query_plan *plan, const lrnn_schedule *schedule) {
    const size_t bytes = lrnn_schedule_size(schedule);
    plan->schedule = schedule;
    plan->bytes = bytes < MOST_BYTES_AHEAD ? (uint32_t)bytes : MOST_BYTES_AHEAD;
}

static lrnn_query_plan plan_query(const lrnn_cones *cones, const lrnn_query *query) {
    if (query->output == LRNN_NONE)
        return (lrnn_query_plan){.schedule = &no_neurons};
    const lrnn_schedule *whole = lrnn_network_schedule(cones->dataset->examples[query->example].network);
    lrnn_query_plan plan = {.cost = (whole->value_count / 2 + whole->operand_count / 2) / whole->output_count};
    if (whole->output_count == 1 && !sampled_network(cones, query->example))
        set_schedule(&plan, whole);
    return plan;
}

bool lrnn_cones_start(lrnn_cones *cones, const lrnn_training_set *set) {
    const lrnn_dataset *dataset = set->queries->dataset;
    *cones = (lrnn_cones){.heap = set->heap, .dataset = dataset};
    cones->plans = lrnn_allocate(cones->heap, dataset->query_count * sizeof *cones->plans);
    if (!cones->plans || (set->settings.neighbours && !prepare_sampling(cones, set)))
        return false;
    for (uint32_t q = 0; q < dataset->query_count; q++)
        if (lrnn_is_here(dataset, &dataset->queries[q]))
            cones->plans[q] = plan_query(cones, &dataset->queries[q]);
    return true;
}

void lrnn_cones_stop(lrnn_cones *cones) {
    if (!cones->heap)
        return;
    lrnn_release(cones->heap, cones->plans, cones->dataset->query_count * sizeof *cones->plans);
    lrnn_release(cones->heap, cones->sampled, cones->dataset->example_count * sizeof(const lrnn_sampled_network *));
    lrnn_arena_free(cones->heap, &cones->arena);
}

/* ---- Cutting ---- */

static uint32_t key_output(uint64_t key) {
    return (uint32_t)(key >> 32);
}

/* The cone of the outputs of the first `count` keys. */
static const lrnn_schedule *cut_cone(lrnn_cutter *cutter, const lrnn_cones *cones, const lrnn_pass_queries *pass,
                                     uint32_t count) {
    const lrnn_network *network = cones->dataset->examples[pass->group->example].network;
    const lrnn_sampled_network *sampled = sampled_network(cones, pass->group->example);
    lrnn_words *outputs = &cutter->outputs;
    bool is_same = cutter->cone && cutter->network == network && outputs->count == count;
    if (!LRNN_RESERVE(cutter->heap, *outputs, count))
        return NULL;
    for (uint32_t i = 0; i < count; i++) {
        is_same = is_same && outputs->items[i] == key_output(cutter->keys.items[i]);
        outputs->items[i] = key_output(cutter->keys.items[i]);
    }
    outputs->count = count;
    cutter->network = network;
    if (sampled)
        cutter->cone = lrnn_sampled_cone(cutter->scheduler, sampled, pass->seed, outputs->items, count);
    else if (!is_same)
        cutter->cone = lrnn_cone(cutter->scheduler, network, outputs->items, count);
    return cutter->cone;
}

/* A query's own cone is kept for later epochs if it is small. */
static bool keep_cone(lrnn_cutter *cutter, const lrnn_cones *cones, uint32_t query) {
    const size_t bytes = lrnn_schedule_size(cutter->cone);
    if (bytes > ROOM_FOR_CONES / ((size_t)cones->dataset->query_count + 1))
        return true;
    if (!LRNN_RESERVE(cutter->heap, cutter->kept, cutter->kept.count + 1))
        return false;
    lrnn_schedule *copy = lrnn_allocate(cutter->heap, bytes);
    if (!copy)
        return false;
    cutter->kept.items[cutter->kept.count++] = memcpy(copy, cutter->cone, bytes);
    set_schedule(&cones->plans[query], copy);
    return true;
}

/* The queries are sorted by output, so that a set of them has one cone, however it was shuffled. */
const lrnn_schedule *lrnn_cut_pass(lrnn_loss_term *terms, lrnn_cutter *cutter, const lrnn_cones *cones,
                                   const lrnn_pass_queries *pass) {
    const uint32_t count = pass->group->count, example = pass->group->example;
    if (!LRNN_RESERVE(cutter->heap, cutter->keys, count))
        return NULL;
    uint64_t *keys = cutter->keys.items;
    for (uint32_t i = 0, at = pass->group->first; i < count; i++) {
        at = i > 0 ? pass->batch->next.items[at] : at;
        keys[i] = (uint64_t)cones->dataset->queries[pass->queries[at]].output << 32 | pass->queries[at];
    }
    lrnn_sort_keys(keys, count);
    uint32_t answered = 0, distinct = 0; /* queries without an output sort last */
    for (; answered < count && key_output(keys[answered]) != LRNN_NONE; answered++)
        distinct += answered == 0 || key_output(keys[answered]) != key_output(keys[answered - 1]);

    const bool samples = answered && sampled_network(cones, example);
    const lrnn_schedule *whole =
        answered ? lrnn_network_schedule(cones->dataset->examples[example].network) : &no_neurons;
    const bool needs_whole = distinct == whole->output_count && !samples;
    for (uint32_t i = 0; i < count; i++)
        terms[i] = (lrnn_loss_term){(uint32_t)keys[i], needs_whole || i >= answered ? key_output(keys[i]) : i, 0};
    if (needs_whole)
        return whole;
    if (!cut_cone(cutter, cones, pass, answered) || (count == 1 && !samples && !keep_cone(cutter, cones, terms->query)))
        return NULL;
    return cutter->cone;
}

void lrnn_cutter_free(lrnn_cutter *cutter) {
    lrnn_heap *heap = cutter->heap;
    for (uint32_t k = 0; k < cutter->kept.count; k++)
        lrnn_release(heap, cutter->kept.items[k], lrnn_schedule_size(cutter->kept.items[k]));
    LRNN_FREE(heap, cutter->kept);
    LRNN_FREE(heap, cutter->outputs);
    LRNN_FREE(heap, cutter->keys);
    lrnn_scheduler_free(cutter->scheduler);
}

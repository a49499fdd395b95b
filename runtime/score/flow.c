#include "score/flow.h"

#include "predict/loader.h"
#include "score/score.h"
#include "score/worker.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    TRAYS_PER_THREAD = 4,     /* how far a thread may get ahead of a slow chunk */
    MOST_NEW_ATOMS = 1 << 14, /* that a thread keeps, unless the model has more of its own */
};

/* Each thread has a copy of the weights if there are embeddings, so very large ones get fewer threads. */
#define ROOM_FOR_COPIES ((size_t)256 << 20)

/* A chunk's rows: for each entry a word that holds its number and the size of its rows, and then those. */
typedef struct {
    lrnn_heap heap;
    lrnn_rows rows;
    bool is_ready, is_last;
} flow_tray;

typedef struct {
    lrnn_worker worker; /* its evaluator is NULL until the thread has had a chunk */
    lrnn_parameters *copy;
    lrnn_hasher hasher;  /* only if the queries are held out */
    uint64_t facts_hash; /* likewise, of the example under way */
    struct flow_state *state;
} flow_lane;

typedef struct flow_state {
    lrnn_flow *flow;
    const lrnn_data_files *files;
    flow_lane *lanes; /* one for each thread */
    flow_tray *trays; /* a ring, by the number of the chunk */
    uint32_t tray_count;

    pthread_mutex_t lock; /* of what follows, and of the flow's row_heap */
    pthread_cond_t has_moved;
    uint32_t passed; /* chunks */
    bool has_stopped;
    lrnn_row_queue queue;
    lrnn_sorter unseen; /* hashes of names, with repeats */
} flow_state;

static bool is_sound(const lrnn_heap *heap) {
    return heap->error.status == LRNN_OK;
}

static bool pass_on_error(lrnn_heap *heap, const lrnn_heap *from) {
    return is_sound(from) || lrnn_fail(&heap->error, from->error.status, "%s", from->error.message);
}

/* ---- Embedded atoms ---- */

static uint32_t embed_in_copy(void *user, uint32_t embedding, const lrnn_text *arguments, uint32_t arity) {
    return lrnn_parameters_embed(((flow_lane *)user)->copy, embedding, arguments, arity);
}

static void drop_copy(flow_state *state, flow_lane *lane) {
    const lrnn_parameters *copy = lane->copy;
    pthread_mutex_lock(&state->lock);
    for (uint32_t i = 0; copy && copy->new_atoms_are_zero && i < copy->tensors.count; i++) {
        const char *name = lrnn_tensor_name(copy, i);
        if (!copy->tensors.items[i].is_known &&
            !lrnn_sorter_add(&state->unseen, (lrnn_sorted_item){.key = XXH3_64bits(name, strlen(name))}))
            break;
    }
    pthread_mutex_unlock(&state->lock);
    lrnn_parameters_free(lane->copy);
    lane->copy = NULL;
}

/* Forgets the atoms that examples have added, once they have paid for a new copy. */
static bool renew_copy(flow_state *state, flow_lane *lane, lrnn_heap *heap) {
    const lrnn_parameters *original = state->flow->parameters;
    const uint32_t own = original->tensors.count;
    if (!original->model->embedding_count || (lane->copy && lane->copy->tensors.count - own <= own + MOST_NEW_ATOMS))
        return true;
    drop_copy(state, lane);
    return (lane->copy = lrnn_parameters_copy(original)) || lrnn_fail(&heap->error, LRNN_NO_MEMORY, "out of memory");
}

/* Terms are summed in the order of their weights' places, and a new atom's place depends on what its thread has seen.
 * That can change the rounding, unless new atoms are zero. */
static uint32_t useful_threads(const lrnn_parameters *parameters, uint32_t threads) {
    const lrnn_model *model = parameters->model;
    for (uint32_t i = 0; i < model->embedding_count; i++)
        if (!parameters->new_atoms_are_zero || lrnn_is_constant(&model->embeddings[i]))
            return 1;
    const size_t copies = model->embedding_count ? 1 + ROOM_FOR_COPIES / (parameters->heap.used + 1) : threads;
    return threads < 1 ? 1 : threads < copies ? threads : (uint32_t)copies;
}

static uint32_t count_unseen(lrnn_sorter *unseen) {
    uint32_t count = 0;
    lrnn_sorted_item item, last = {0};
    if (lrnn_sorter_sort(unseen))
        for (; lrnn_sorter_take(&item, unseen); last = item)
            count += count == 0 || item.key != last.key;
    return count;
}

/* ---- One example ---- */

typedef struct {
    lrnn_origin origin; /* first, so that it leads back here */
    const lrnn_model *model;
    const lrnn_chunk *chunk;
    uint32_t index;
} example_at_hand;

static lrnn_grounder *restate(const lrnn_origin *origin, lrnn_heap *heap, const lrnn_grounder_options *options,
                              uint32_t example) {
    (void)example;
    const example_at_hand *at = (const example_at_hand *)origin;
    return lrnn_restate_example(heap, at->model, options, at->chunk, &at->chunk->statements.items[at->index]);
}

/* Names the rule that made a NaN, as is done for a dataset. */
static void blame_example(lrnn_loader *loader, lrnn_parameters *parameters, const lrnn_dataset *dataset,
                          const example_at_hand *at) {
    lrnn_heap spare = {.allocator = loader->heap->allocator};
    lrnn_selection all = {.dataset = dataset, .origin = &at->origin};
    if (lrnn_select(&all, &spare, NULL, dataset->query_count))
        lrnn_blame_nan(&loader->heap->error, parameters, &all);
    LRNN_FREE(&spare, all.queries);
}

/* Makes the loader's queries a dataset of this one example, and runs its network if any of them needs that. */
static bool evaluate_example(flow_state *state, flow_lane *lane, lrnn_loader *loader, const lrnn_network *network,
                             const example_at_hand *at) {
    const lrnn_example example = {.network = network, .number = loader->example + 1, .facts_hash = lane->facts_hash};
    const lrnn_dataset dataset = {.example_count = 1,
                                  .query_count = loader->queries.count,
                                  .examples = &example,
                                  .queries = loader->queries.items};
    const lrnn_query *first = NULL;
    for (uint32_t i = loader->queries.count; i-- > 0;) {
        loader->queries.items[i].example = 0;
        first = loader->queries.items[i].output == LRNN_NONE ? first : &loader->queries.items[i];
    }
    const lrnn_provenance *trained = &state->flow->parameters->provenance;
    if (state->flow->is_held_out && !lrnn_check_untrained(&loader->heap->error, trained, &dataset, state->files))
        return false;
    if (lane->copy)
        lrnn_use_weights(lane->worker.evaluator, lane->copy->values);
    lane->worker.dataset = &dataset;
    bool is_done = !first || lrnn_worker_forward(&lane->worker, lrnn_network_schedule(network), first);
    if (is_done && first && state->flow->loading.needs_targets)
        is_done = lrnn_compute_arguments(lane->worker.evaluator);
    lane->worker.dataset = NULL;
    if (is_done)
        return true;
    pass_on_error(loader->heap, &lane->worker.heap);
    /* Without embeddings there is no copy, and nothing is added to the parameters. */
    blame_example(loader, lane->copy ? lane->copy : (lrnn_parameters *)state->flow->parameters, &dataset, at);
    return false;
}

static bool add_outcome(flow_tray *tray, flow_lane *lane, const lrnn_query *query, const lrnn_network *network) {
    const lrnn_output *output =
        query->output == LRNN_NONE ? NULL : &lrnn_outputs(lrnn_network_schedule(network))[query->output];
    const bool has_neuron = output && output->value != LRNN_NONE;
    double *value =
        lrnn_add_row(&tray->rows, &tray->heap, query, has_neuron ? (lrnn_link)output->link : LRNN_LINK_NONE);
    if (!value)
        return false;
    if (!lrnn_worker_read(value, &lane->worker, query, output, query->example + 1))
        return pass_on_error(&tray->heap, &lane->worker.heap);
    if (lane->state->flow->loading.needs_targets)
        lrnn_worker_read_argument(value + query->size, &lane->worker, query, output);
    return true;
}

/* The loader's queries are in the order of these entries. */
static bool fill_tray(flow_tray *tray, flow_lane *lane, lrnn_loader *loader, const lrnn_network *network,
                      const uint32_t *entries, uint32_t count) {
    for (uint32_t i = 0, query = 0; i < count; i++) {
        const uint32_t start = tray->rows.count;
        bool is_going = LRNN_PUSH(&tray->heap, tray->rows, 0);
        for (; is_going && query < loader->queries.count && loader->orders.items[query] == entries[i]; query++) {
            loader->queries.items[query].example = loader->example;
            is_going = add_outcome(tray, lane, &loader->queries.items[query], network);
        }
        if (!is_going) {
            tray->rows.count = start;
            return pass_on_error(loader->heap, &tray->heap);
        }
        tray->rows.items[start] = (uint64_t)entries[i] << 32 | (tray->rows.count - start - 1);
    }
    return true;
}

static void predict_example(flow_lane *lane, flow_tray *tray, lrnn_loader *loader, const lrnn_pairing *pairing,
                            const lrnn_paired_chunk *paired, uint32_t index) {
    flow_state *state = lane->state;
    if (!renew_copy(state, lane, loader->heap) || !lrnn_read_example(loader, pairing, paired, index))
        return;
    if (loader->hasher && !lrnn_hash_facts(&lane->facts_hash, loader->hasher, loader->grounder))
        return;
    const lrnn_network *network = lrnn_ground_example(loader, &paired->chunk, index);
    if (!network)
        return;
    const example_at_hand at = {{.restate = restate}, loader->model, &paired->chunk, index};
    const uint32_t first = index ? paired->ends.items[index - 1] : 0;
    const bool is_labelled = paired->ends.items[index] == first;
    const lrnn_float_mode mode = lrnn_flush_denormals();
    if (evaluate_example(state, lane, loader, network, &at))
        fill_tray(tray, lane, loader, network, is_labelled ? &loader->example : paired->entries.items + first,
                  is_labelled ? 1 : paired->ends.items[index] - first);
    lrnn_restore_float_mode(mode);
    loader->queries.count = loader->orders.count = 0;
}

/* ---- Chunks, in their order ---- */

static bool empty_tray(flow_state *state, flow_tray *tray) {
    const uint64_t *words = tray->rows.items;
    bool is_going = true;
    for (uint32_t at = 0; is_going && at < tray->rows.count; at += 1 + (uint32_t)words[at])
        is_going = lrnn_queue_rows(&state->queue, (uint32_t)(words[at] >> 32), words + at + 1, (uint32_t)words[at]);
    tray->rows.count = 0;
    tray->is_ready = false;
    return is_going && !tray->is_last;
}

/* Whoever finishes the oldest chunk passes on its rows, and those of the chunks that were waiting for it. */
static void hand_in(flow_state *state, flow_tray *tray, lrnn_heap *heap) {
    const lrnn_flow *flow = state->flow;
    pthread_mutex_lock(&state->lock);
    tray->is_ready = true;
    tray->is_last = !is_sound(heap);
    for (flow_tray *oldest;
         !state->has_stopped && (oldest = &state->trays[state->passed % state->tray_count])->is_ready; state->passed++)
        state->has_stopped = !empty_tray(state, oldest);
    if (flow->pause && is_sound(flow->row_heap))
        flow->pause(flow->user);
    state->has_stopped |= !pass_on_error(heap, flow->row_heap);
    pthread_cond_broadcast(&state->has_moved);
    pthread_mutex_unlock(&state->lock);
}

/* NULL if the flow has stopped. */
static flow_tray *await_tray(flow_state *state, uint32_t number) {
    pthread_mutex_lock(&state->lock);
    while (!state->has_stopped && number - state->passed >= state->tray_count)
        pthread_cond_wait(&state->has_moved, &state->lock);
    flow_tray *tray = state->has_stopped ? NULL : &state->trays[number % state->tray_count];
    pthread_mutex_unlock(&state->lock);
    return tray;
}

static void predict_chunk(void *user, lrnn_loader *loader, const lrnn_pairing *pairing,
                          const lrnn_paired_chunk *paired) {
    flow_lane *lane = user;
    flow_state *state = lane->state;
    flow_tray *tray = await_tray(state, paired->number);
    if (!tray)
        return;
    lrnn_worker *worker = &lane->worker;
    if (!worker->evaluator && lrnn_worker_start(worker, &tray->heap, loader->model, NULL))
        lrnn_use_weights(worker->evaluator, state->flow->parameters->values);
    pass_on_error(loader->heap, &worker->heap);
    lane->hasher = (lrnn_hasher){.heap = loader->heap, .skips_forms = true};
    loader->hasher = state->flow->is_held_out ? &lane->hasher : NULL;
    for (uint32_t i = 0; i < paired->ends.count && is_sound(loader->heap); i++)
        predict_example(lane, tray, loader, pairing, paired, i);
    lrnn_hasher_free(&lane->hasher);
    lrnn_arena_free(loader->heap, &loader->arena);
    hand_in(state, tray, loader->heap);
}

/* ---- The whole ---- */

static lrnn_dataset *scan_examples(flow_state *state, lrnn_heap *heap, uint32_t threads) {
    lrnn_flow *flow = state->flow;
    lrnn_load_options options = flow->loading;
    options.threads = threads;
    options.grounder.embed = embed_in_copy;
    for (uint32_t i = 0; i < threads; i++)
        state->lanes[i].state = state;
    for (uint32_t i = 0; i < state->tray_count; i++)
        state->trays[i].heap.allocator = heap->allocator;
    lrnn_dataset *dataset = lrnn_dataset_scan(heap, flow->parameters->model, state->files, &options, predict_chunk,
                                              state->lanes, sizeof *state->lanes);
    for (flow_lane *lane = state->lanes; lane < state->lanes + threads; lane++) {
        drop_copy(state, lane);
        lrnn_worker_stop(&lane->worker);
    }
    for (uint32_t i = 0; i < state->tray_count; i++)
        LRNN_FREE(&state->trays[i].heap, state->trays[i].rows);
    flow->unseen_count = dataset ? count_unseen(&state->unseen) : 0;
    if (pass_on_error(heap, flow->row_heap))
        return dataset;
    lrnn_dataset_free(dataset);
    return NULL;
}

lrnn_dataset *lrnn_run_flow(lrnn_flow *flow, lrnn_heap *heap, const lrnn_data_files *files) {
    const uint32_t threads = useful_threads(flow->parameters, flow->loading.threads);
    flow_state state = {.flow = flow,
                        .files = files,
                        .tray_count = TRAYS_PER_THREAD * threads,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .has_moved = PTHREAD_COND_INITIALIZER,
                        .queue = lrnn_empty_queue(flow->row_heap, flow->take, flow->user),
                        .unseen = lrnn_empty_sorter(flow->row_heap, true)};
    state.lanes = lrnn_allocate(heap, threads * sizeof *state.lanes);
    state.trays = lrnn_allocate(heap, state.tray_count * sizeof *state.trays);
    lrnn_dataset *dataset = state.lanes && state.trays ? scan_examples(&state, heap, threads) : NULL;
    lrnn_release(heap, state.trays, state.tray_count * sizeof *state.trays);
    lrnn_release(heap, state.lanes, threads * sizeof *state.lanes);
    lrnn_sorter_free(&state.unseen);
    lrnn_queue_free(&state.queue);
    pthread_cond_destroy(&state.has_moved);
    pthread_mutex_destroy(&state.lock);
    return dataset;
}

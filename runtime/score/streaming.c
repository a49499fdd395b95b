/* The driver's sink that predicts on threads. Each chunk's rows go into a buffer of a ring. Whoever finishes the oldest
 * chunk passes on its rows, and those of the later chunks that were waiting for it.
 *
 * With a device, the examples of a chunk wait until it ends, and go there as one batch. */
#include "score/streaming.h"

#include "dataset/storage.h"
#include "device/outputs.h"
#include "engine/parallel.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    BUFFERS_PER_THREAD = 4,       /* how far a thread may get ahead of a slow chunk */
    MOST_NEW_ATOMS = 1 << 14,     /* that a thread keeps, unless the model has more of its own */
    MOST_WAITING_BYTES = 1 << 22, /* of networks, as a short text may have large ones */
};

/* Each thread has a copy of the weights if there are embeddings, so very large ones get fewer threads. */
#define ROOM_FOR_COPIES ((size_t)256 << 20)

typedef struct {
    lrnn_heap heap; /* its own, as it passes from thread to thread */
    lrnn_rows rows;
    bool is_ready, is_last;
} chunk_buffer;

/* An example, and what its loader knew of it. */
typedef struct {
    lrnn_example example;
    const lrnn_statement *statement;
    const uint32_t *entries;
    uint32_t entry_count, first_query, end_query;
} waiting_example;

/* A loader's state. */
typedef struct {
    lrnn_inference inference; /* its evaluator is NULL until the thread has had a chunk */
    lrnn_parameters *copy;
    chunk_buffer *buffer; /* of the chunk under way; NULL once the stream has stopped */
    LRNN_ARRAY(waiting_example) waiting;
    size_t waiting_bytes;
    lrnn_device_outputs computed;
} predicting_thread;

typedef struct {
    lrnn_streaming *job;
    const lrnn_data_files *files;
    chunk_buffer *buffers; /* a ring, by the number of the chunk */
    uint32_t buffer_count;
    lrnn_forward_job *on_device; /* or NULL */

    pthread_mutex_t lock; /* of what follows, and of the job's row_heap */
    pthread_cond_t has_moved;
    uint32_t passed; /* chunks */
    bool has_stopped;
    lrnn_row_queue queue;
    lrnn_sorter unseen; /* hashes of names, with repeats */
} prediction_stream;

/* ---- Embedded atoms ---- */

/* A new atom is added so that it can be counted. Its place depends on the atoms before it, and would show in the order
 * of sums. So if its weights are zero, it reads its embedding's blank. */
static uint32_t embed_in_copy(void *thread, uint32_t embedding, const lrnn_text *arguments, uint32_t arity) {
    lrnn_parameters *copy = ((predicting_thread *)thread)->copy;
    const uint32_t offset = lrnn_parameters_embed(copy, embedding, arguments, arity);
    return offset == LRNN_NONE ? offset : lrnn_parameters_look_up(copy, embedding, arguments, arity);
}

static void drop_copy(prediction_stream *stream, predicting_thread *thread) {
    const lrnn_parameters *copy = thread->copy;
    pthread_mutex_lock(&stream->lock);
    for (uint32_t i = 0; copy && copy->new_atoms_are_zero && i < copy->tensors.count; i++) {
        const char *name = lrnn_tensor_name(copy, i);
        if (!copy->tensors.items[i].is_known &&
            !lrnn_sorter_add(&stream->unseen, (lrnn_sorted_item){.key = XXH3_64bits(name, strlen(name))}))
            break;
    }
    pthread_mutex_unlock(&stream->lock);
    lrnn_parameters_free(thread->copy);
    thread->copy = NULL;
}

/* Forgets the atoms that examples have added, once they have paid for a new copy. */
static bool renew_copy(void *user, lrnn_loader *loader) {
    prediction_stream *stream = user;
    predicting_thread *thread = loader->state;
    const lrnn_parameters *original = stream->job->parameters;
    const uint32_t own = original->tensors.count;
    if (!original->model->embedding_count ||
        (thread->copy && thread->copy->tensors.count - own <= own + MOST_NEW_ATOMS))
        return true;
    drop_copy(stream, thread);
    thread->copy = lrnn_parameters_copy(original);
    return thread->copy ? lrnn_reserve_blanks(thread->copy, &loader->heap->error)
                        : lrnn_fail(&loader->heap->error, LRNN_NO_MEMORY, "out of memory");
}

/* Whether networks may read weights that their examples have added. */
static bool reads_new_atoms(const lrnn_parameters *parameters) {
    const lrnn_model *model = parameters->model;
    for (uint32_t i = 0; i < model->embedding_count; i++)
        if (!parameters->new_atoms_are_zero || lrnn_is_constant(&model->embeddings[i]))
            return true;
    return false;
}

/* Terms are summed in the order of their weights' places, and a new atom's place depends on what its thread has seen.
 * That can change the rounding, unless new atoms are zero. */
static uint32_t useful_threads(const lrnn_parameters *parameters, uint32_t threads) {
    const lrnn_model *model = parameters->model;
    if (reads_new_atoms(parameters))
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

/* Names the rule that made a NaN, as is done for any dataset. That needs the facts, whose text is still at hand. */
static void blame_example(const lrnn_loader *loader, lrnn_parameters *parameters, lrnn_dataset dataset) {
    lrnn_heap heap = {.allocator = loader->heap->allocator};
    lrnn_loader again = {.heap = &heap};
    lrnn_selection all = {.dataset = &dataset};
    const lrnn_facts *facts = NULL;
    dataset.facts = &facts;
    if (lrnn_start_loader(&again, loader->model, &(lrnn_grounder_options){0}) && lrnn_begin_loading(&again) &&
        lrnn_load_text_facts(&again, loader->chunk, loader->statement))
        facts = lrnn_keep_facts(&heap, &again.arena, again.grounder);
    if (facts && lrnn_select(&all, &heap, NULL, dataset.query_count))
        lrnn_blame_nan(&loader->heap->error, parameters, &all);
    LRNN_FREE(&heap, all.queries);
    lrnn_loader_free(&again);
}

static bool predict_example(void *user, lrnn_loader *loader, const lrnn_example *example, uint32_t place) {
    (void)place;
    const prediction_stream *stream = user;
    const lrnn_parameters *parameters = stream->job->parameters;
    predicting_thread *thread = loader->state;
    lrnn_error *error = &loader->heap->error;
    const lrnn_dataset alone = {.example_count = 1,
                                .query_count = loader->queries.count - loader->first_query,
                                .examples = example,
                                .queries = loader->queries.items ? loader->queries.items + loader->first_query : NULL,
                                .model = loader->model};
    if (stream->job->is_held_out && !lrnn_check_untrained(error, &parameters->provenance, &alone, stream->files))
        return false;
    if (thread->copy)
        lrnn_infer_with(&thread->inference, lrnn_ensemble_of(thread->copy));
    if (lrnn_predict_rows(&thread->buffer->rows, &thread->buffer->heap, &thread->inference, loader, example))
        return true;
    /* Without embeddings there is no copy, and nothing is added to the parameters. */
    if (error->status == LRNN_NAN)
        blame_example(loader, thread->copy ? thread->copy : (lrnn_parameters *)parameters, alone);
    return false;
}

/* ---- Examples that wait for a device. The loader keeps their queries, and its arena their networks ---- */

/* The chunk may have ended on a failure, which then comes after these examples. */
static void predict_waiting(prediction_stream *stream, lrnn_loader *loader) {
    predicting_thread *thread = loader->state;
    const lrnn_parameters *parameters = thread->copy ? thread->copy : stream->job->parameters;
    const lrnn_error later = loader->heap->error;
    loader->heap->error.status = LRNN_OK;
    bool ok = lrnn_compute_outputs(&thread->computed, lrnn_ensemble_of(parameters), parameters->count,
                                   reads_new_atoms(parameters));
    for (uint32_t i = 0; ok && i < thread->waiting.count; i++) {
        const waiting_example *waiting = &thread->waiting.items[i];
        loader->statement = waiting->statement;
        loader->entries = waiting->entries;
        loader->entry_count = waiting->entry_count;
        loader->first_query = waiting->first_query;
        loader->queries.count = waiting->end_query;
        ok = lrnn_hand_out(thread->inference.evaluator, &thread->computed, i, waiting->example.number) &&
             predict_example(stream, loader, &waiting->example, 0);
    }
    lrnn_pass_error(&loader->heap->error, &later);
    lrnn_begin_outputs(&thread->computed);
    thread->waiting_bytes = 0;
    thread->waiting.count = loader->queries.count = loader->orders.count = 0;
    lrnn_arena_clear(loader->heap, &loader->arena);
}

static bool queue_example(void *user, lrnn_loader *loader, const lrnn_example *example, uint32_t place) {
    (void)place;
    predicting_thread *thread = loader->state;
    waiting_example waiting = {
        *example, loader->statement, loader->entries, loader->entry_count, loader->first_query, loader->queries.count};
    waiting.example.network =
        lrnn_arena_copy(loader->heap, &loader->arena, example->network, lrnn_network_bytes(example->network));
    if (!waiting.example.network || !lrnn_queue_outputs(&thread->computed, lrnn_network_schedule(example->network)) ||
        !LRNN_PUSH(loader->heap, thread->waiting, waiting))
        return false;
    thread->waiting_bytes += lrnn_network_bytes(example->network);
    if (thread->waiting_bytes > MOST_WAITING_BYTES)
        predict_waiting(user, loader);
    return loader->heap->error.status == LRNN_OK;
}

/* ---- Chunks, in their order ---- */

/* Waits until the chunk's buffer is free. */
static bool begin_chunk(void *user, lrnn_loader *loader, uint32_t number) {
    prediction_stream *stream = user;
    predicting_thread *thread = loader->state;
    pthread_mutex_lock(&stream->lock);
    while (!stream->has_stopped && number - stream->passed >= stream->buffer_count)
        pthread_cond_wait(&stream->has_moved, &stream->lock);
    thread->buffer = stream->has_stopped ? NULL : &stream->buffers[number % stream->buffer_count];
    pthread_mutex_unlock(&stream->lock);

    if (!thread->inference.evaluator) {
        thread->inference =
            (lrnn_inference){.heap = loader->heap, .evaluator = lrnn_evaluator_new(loader->heap, loader->model)};
        if (!thread->inference.evaluator ||
            !lrnn_use_threads(thread->inference.evaluator, stream->job->loading.threads, false))
            return false;
        lrnn_infer_with(&thread->inference, lrnn_ensemble_of(stream->job->parameters));
        thread->computed = (lrnn_device_outputs){loader->heap, .job = stream->on_device};
    }
    return thread->buffer && (!stream->on_device || renew_copy(stream, loader));
}

static void end_chunk(void *user, lrnn_loader *loader) {
    prediction_stream *stream = user;
    const lrnn_streaming *job = stream->job;
    chunk_buffer *buffer = ((predicting_thread *)loader->state)->buffer;
    if (!buffer)
        return;
    if (stream->on_device)
        predict_waiting(stream, loader);
    pthread_mutex_lock(&stream->lock);
    buffer->is_ready = true;
    buffer->is_last = loader->heap->error.status != LRNN_OK;
    for (; !stream->has_stopped; stream->passed++) {
        chunk_buffer *oldest = &stream->buffers[stream->passed % stream->buffer_count];
        if (!oldest->is_ready)
            break;
        oldest->is_ready = false;
        stream->has_stopped = !lrnn_queue_rows(&stream->queue, &oldest->rows) || oldest->is_last;
    }
    if (job->pause && job->row_heap->error.status == LRNN_OK)
        job->pause(job->user);
    stream->has_stopped |= !lrnn_pass_error(&loader->heap->error, &job->row_heap->error);
    pthread_cond_broadcast(&stream->has_moved);
    pthread_mutex_unlock(&stream->lock);
}

static void finish_threads(void *user, lrnn_loader *loaders, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        predicting_thread *thread = loaders[i].state;
        drop_copy(user, thread);
        lrnn_end_inference(&thread->inference);
        lrnn_free_outputs(&thread->computed);
        LRNN_FREE(loaders[i].heap, thread->waiting);
    }
}

/* ---- The whole ---- */

static void drive_stream(prediction_stream *stream, lrnn_storage *storage, uint32_t threads) {
    lrnn_load_options options = stream->job->loading;
    options.grounder.embed = embed_in_copy;
    options.grounder.user = NULL;
    options.skips_forms = true;
    const lrnn_sink sink = {.begin_chunk = begin_chunk,
                            .end_chunk = end_chunk,
                            .take_facts = stream->on_device ? NULL : renew_copy,
                            .take_example = stream->on_device ? queue_example : predict_example,
                            .user = stream,
                            .needs_hashes = stream->job->is_held_out,
                            .keeps_queries = stream->on_device};
    lrnn_text_examples text;
    lrnn_driver driver = {.model = storage->dataset.model, .options = &options, .source = &text.source, .sink = &sink};
    if (lrnn_open_examples(&text, storage->heap, stream->files, &options, true))
        lrnn_drive_threads(storage->heap, &storage->usage, &driver,
                           &(lrnn_sink_threads){threads, sizeof(predicting_thread), finish_threads});
    lrnn_close_examples(&text);
}

lrnn_dataset *lrnn_predict_stream(lrnn_streaming *job, lrnn_heap *heap, const lrnn_data_files *files) {
    lrnn_storage *storage = lrnn_storage_new(heap, job->parameters->model, files);
    if (!storage)
        return NULL;
    const uint32_t threads = useful_threads(job->parameters, job->loading.threads);
    prediction_stream stream = {.job = job,
                                .files = files,
                                .buffer_count = BUFFERS_PER_THREAD * threads,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .has_moved = PTHREAD_COND_INITIALIZER,
                                .queue = lrnn_empty_queue(job->row_heap, true, job->take, job->user),
                                .unseen = lrnn_empty_sorter(job->row_heap, true)};
    lrnn_device *device = job->settings ? lrnn_device_of(job->settings) : NULL;
    lrnn_forward_job on_device = {0};
    if (device)
        lrnn_start_forward_job(stream.on_device = &on_device, heap->allocator, device, job->parameters->model,
                               job->settings, job->loading.needs_targets && job->parameters->members == 1);
    stream.buffers = lrnn_allocate(heap, stream.buffer_count * sizeof *stream.buffers);
    if (stream.buffers) {
        for (uint32_t i = 0; i < stream.buffer_count; i++)
            stream.buffers[i].heap.allocator = heap->allocator;
        drive_stream(&stream, storage, threads);
        for (uint32_t i = 0; i < stream.buffer_count; i++)
            LRNN_FREE(&stream.buffers[i].heap, stream.buffers[i].rows);
    }
    job->unseen_count = heap->error.status == LRNN_OK ? count_unseen(&stream.unseen) : 0;
    lrnn_pass_error(&heap->error, &job->row_heap->error);

    lrnn_release(heap, stream.buffers, stream.buffer_count * sizeof *stream.buffers);
    lrnn_end_forward_job(&on_device);
    lrnn_sorter_free(&stream.unseen);
    lrnn_queue_free(&stream.queue);
    pthread_cond_destroy(&stream.has_moved);
    pthread_mutex_destroy(&stream.lock);
    return lrnn_publish_dataset(storage);
}

/* ---- Kept rows ---- */

static bool read_kept(lrnn_outcome *outcome, lrnn_outcomes *outcomes, uint64_t *place) {
    lrnn_kept_rows *kept = (lrnn_kept_rows *)outcomes;
    lrnn_row_view *view = &kept->view;
    if (*place == kept->spill.size || !lrnn_read_spilled_row(&kept->row, &kept->spill, *place))
        return false;
    *place += lrnn_view_row(view, kept->row.items) * sizeof *kept->row.items;
    *outcome = (lrnn_outcome){&view->query, view->value, view->argument, .weight = 1};
    return true;
}

static lrnn_place locate_kept(const lrnn_outcomes *outcomes) {
    const lrnn_kept_rows *kept = (const lrnn_kept_rows *)outcomes;
    return lrnn_place_in(kept->files, kept->view.query.line);
}

lrnn_kept_rows lrnn_no_kept_rows(lrnn_heap *heap, const lrnn_model *model, const lrnn_data_files *files) {
    return (lrnn_kept_rows){
        .outcomes = {.read = read_kept, .locate = locate_kept, .heap = heap, .model = model, .spills = true},
        .files = files,
        .spill = {.heap = heap, .most_pages = LRNN_FEW_PAGES}};
}

void lrnn_kept_rows_free(lrnn_kept_rows *kept) {
    LRNN_FREE(kept->spill.heap, kept->row);
    lrnn_spill_free(&kept->spill);
}

bool lrnn_keep_rows(void *kept, const uint64_t *rows, size_t size) {
    return lrnn_spill_append(&((lrnn_kept_rows *)kept)->spill, rows, size * sizeof *rows);
}

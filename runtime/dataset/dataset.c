/* Workers take turns at the examples file, each cutting off the next chunk, and ground their chunks side by side.
 * What they made is put in file order afterwards, and of their failures the one earliest in the file is reported. */
#include "predict/dataset.h"

#include "base/threads.h"
#include "dataset/storage.h"
#include "engine/network.h"
#include "predict/loader.h"

#include <pthread.h>
#include <sys/mman.h>

/* Networks are packed once a worker has made this much, which no cache of the processor holds anyway.
 * Shares divide it, so that together they take no more memory than the whole. */
#define BYTES_BEFORE_PACKING ((uint64_t)64 << 20)

typedef struct {
    lrnn_heap heap;
    lrnn_loader loader; /* its heap is NULL until the worker has had a chunk */
    lrnn_hasher hasher;
    lrnn_paired_chunk paired;
    LRNN_ARRAY(lrnn_example) examples;
    lrnn_words staged; /* networks on their way to the arena or the sink */
    uint64_t bytes_made;
    uint32_t chunk_start; /* of its last chunk, which ranks its failure */
} load_worker;

typedef struct {
    const lrnn_model *model;
    const lrnn_load_options *options;
    lrnn_network_sink *sink;   /* or NULL */
    lrnn_chunk_visitor *visit; /* NULL unless it is a scan */
    void *user;                /* of either */
    size_t user_size;          /* in a scan, `user` is an array with an element for each worker */
    uint32_t part, worker_count;
    load_worker *workers;
    lrnn_pairing pairing;
    bool has_failed;
    pthread_mutex_t lock; /* of the pairing and has_failed */
} load_job;

lrnn_storage *lrnn_storage_new(lrnn_heap *heap, const lrnn_model *model) {
    lrnn_storage *storage = lrnn_allocate(heap, sizeof *storage);
    if (storage) {
        storage->heap = heap;
        lrnn_usage_init(&storage->usage, heap, model);
    }
    return storage;
}

void lrnn_dataset_free(lrnn_dataset *dataset) {
    lrnn_storage *storage = (lrnn_storage *)dataset;
    if (!storage)
        return;
    lrnn_heap *heap = storage->heap;
    LRNN_FREE(heap, storage->examples);
    LRNN_FREE(heap, storage->queries);
    LRNN_FREE(heap, storage->parts);
    LRNN_FREE(heap, storage->orders);
    LRNN_FREE(heap, storage->example_ends);
    LRNN_FREE(heap, storage->links);
    lrnn_arena_free(heap, &storage->arena);
    lrnn_usage_free(&storage->usage, heap);
    if (storage->map)
        munmap(storage->map, storage->map_size);
    lrnn_release(heap, storage, sizeof *storage);
}

lrnn_dataset *lrnn_publish_dataset(lrnn_storage *storage) {
    if (storage->heap->error.status != LRNN_OK) {
        lrnn_dataset_free(&storage->dataset);
        return NULL;
    }
    storage->dataset = (lrnn_dataset){.example_count = storage->examples.count,
                                      .query_count = storage->queries.count,
                                      .part_count = storage->parts.count,
                                      .examples = storage->examples.items,
                                      .queries = storage->queries.items,
                                      .parts = storage->parts.items,
                                      .underivable_count = storage->usage.underivable.count,
                                      .usage = &storage->usage};
    return &storage->dataset;
}

/* False when there is nothing more to do. After a failure, chunks already taken may still hold an earlier one. */
static bool take_chunk(load_job *job, load_worker *worker) {
    pthread_mutex_lock(&job->lock);
    job->has_failed |= worker->heap.error.status != LRNN_OK;
    const bool goes_on = !job->has_failed;
    if (goes_on)
        lrnn_next_examples(&worker->paired, &worker->heap, &job->pairing);
    if (goes_on && job->options->progress && worker->paired.ends.count > 0)
        job->has_failed = !job->options->progress(job->options->progress_user, &job->pairing.heap->error,
                                                  worker->paired.ends.count, worker->paired.chunk.length);
    pthread_mutex_unlock(&job->lock);
    return goes_on && worker->paired.ends.count > 0;
}

static const lrnn_network *network_at(size_t place) {
    return (const lrnn_network *)place; // NOLINT(performance-no-int-to-ptr): it is an address once the file is mapped
}

static bool keep_network(const load_job *job, load_worker *worker, lrnn_example example) {
    const lrnn_network *network = example.network;
    lrnn_heap *heap = &worker->heap;
    lrnn_words *staged = &worker->staged;
    const size_t place = staged->count * sizeof *staged->items;
    const uint32_t shares = job->options->share_count ? job->options->share_count : 1;
    const bool packs = worker->bytes_made * shares > BYTES_BEFORE_PACKING && !network->neuron_count;
    worker->bytes_made += network->bytes;
    if ((packs || job->sink) && !lrnn_append_network(staged, heap, network, packs))
        return false;
    if (job->sink) {
        example.network = network_at(place);
        return LRNN_PUSH(heap, worker->examples, example);
    }
    network = packs ? (const lrnn_network *)staged->items : network;
    staged->count = 0;
    example.network = lrnn_arena_copy(heap, &worker->loader.arena, network, network->bytes);
    return example.network && LRNN_PUSH(heap, worker->examples, example);
}

static void keep_example(const load_job *job, load_worker *worker, uint32_t index) {
    lrnn_loader *loader = &worker->loader;
    lrnn_example example = {.number = worker->paired.chunk.first + index + 1};
    if (!lrnn_read_example(loader, &job->pairing, &worker->paired, index))
        return;
    if (!lrnn_hash_facts(&example.facts_hash, &worker->hasher, loader->grounder))
        return;
    example.network = lrnn_ground_example(loader, &worker->paired.chunk, index);
    if (!example.network)
        return;
    example.form_hash = lrnn_hash_form(&worker->hasher, loader->grounder);
    keep_network(job, worker, example);
}

static void sink_networks(const load_job *job, load_worker *worker, uint32_t first_example) {
    size_t place;
    if (job->sink(job->user, &worker->heap.error, &place, worker->staged.items,
                  worker->staged.count * sizeof(uint32_t)))
        for (uint32_t i = first_example; i < worker->examples.count; i++)
            worker->examples.items[i].network = network_at(place + (size_t)worker->examples.items[i].network);
    worker->staged.count = 0;
}

static void keep_chunk(const load_job *job, load_worker *worker) {
    const lrnn_load_options *options = job->options;
    const uint32_t kept_before = worker->examples.count;
    for (uint32_t i = 0; i < worker->paired.ends.count && worker->heap.error.status == LRNN_OK; i++) {
        const uint32_t place = worker->paired.chunk.first + i;
        if (!options->share_count || place % options->share_count == options->share)
            keep_example(job, worker, i);
    }
    if (job->sink && worker->heap.error.status == LRNN_OK)
        sink_networks(job, worker, kept_before);
}

static void ground_chunk(const load_job *job, load_worker *worker) {
    lrnn_loader *loader = &worker->loader;
    worker->chunk_start = worker->paired.chunk.first;
    void *user = job->visit ? (char *)job->user + (worker - job->workers) * job->user_size : NULL;
    if (!loader->heap) {
        lrnn_load_options options = *job->options;
        options.grounder.user = user ? user : options.grounder.user;
        lrnn_loader_init(loader, &worker->heap, job->model, &options);
    }
    loader->part = job->part;
    loader->hasher = job->visit ? NULL : &worker->hasher;
    if (job->visit)
        job->visit(user, loader, &job->pairing, &worker->paired);
    else
        keep_chunk(job, worker);
}

static void ground_chunks(void *user, uint32_t thread) {
    load_job *job = user;
    while (take_chunk(job, &job->workers[thread]))
        ground_chunk(job, &job->workers[thread]);
}

/* A failure of the pairing is later than any example that it handed out, so a worker's replaces it. */
static bool report_first_failure(const load_job *job, lrnn_heap *heap) {
    const load_worker *first = NULL;
    for (const load_worker *worker = job->workers; worker < job->workers + job->worker_count; worker++)
        if (worker->heap.error.status != LRNN_OK && (!first || worker->chunk_start < first->chunk_start))
            first = worker;
    if (first)
        heap->error = first->heap.error;
    return heap->error.status == LRNN_OK;
}

/* Turns counts into the places where each one's items start, and returns the place after them all. */
static size_t counts_to_places(uint32_t *counts, uint32_t length, size_t place) {
    for (uint32_t i = 0; i < length; i++) {
        const uint32_t count = counts[i];
        counts[i] = (uint32_t)place;
        place += count;
    }
    return place;
}

/* Sets `indexes` to where the examples of the file went. */
static bool gather_examples(lrnn_storage *storage, const load_job *job, uint32_t *indexes) {
    load_worker *const end = job->workers + job->worker_count;
    for (const load_worker *worker = job->workers; worker < end; worker++)
        for (uint32_t i = 0; i < worker->examples.count; i++)
            indexes[worker->examples.items[i].number - 1] = 1;
    const size_t total = counts_to_places(indexes, job->pairing.example_count, storage->examples.count);
    if (!LRNN_RESERVE(storage->heap, storage->examples, total))
        return false;
    storage->examples.count = (uint32_t)total;
    for (load_worker *worker = job->workers; worker < end; worker++) {
        for (uint32_t i = 0; i < worker->examples.count; i++)
            storage->examples.items[indexes[worker->examples.items[i].number - 1]] = worker->examples.items[i];
        worker->examples.count = 0;
    }
    return true;
}

/* A counting sort. Queries of one order come from one worker, so they stay as written. */
static bool gather_queries(lrnn_storage *storage, const load_job *job, const uint32_t *example_indexes,
                           uint32_t *places, uint32_t order_count) {
    load_worker *const end = job->workers + job->worker_count;
    for (const load_worker *worker = job->workers; worker < end; worker++)
        for (uint32_t i = 0; i < worker->loader.orders.count; i++)
            places[worker->loader.orders.items[i]]++;
    const uint32_t first = storage->queries.count;
    const size_t total = counts_to_places(places, order_count, first);
    const bool is_share = job->options->share_count;
    if (!LRNN_RESERVE(storage->heap, storage->queries, total) ||
        (is_share && !(LRNN_RESERVE(storage->heap, storage->orders, total) &&
                       LRNN_PUSH(storage->heap, storage->example_ends, storage->examples.count))))
        return false;
    storage->queries.count = (uint32_t)total;
    storage->orders.count = is_share ? (uint32_t)total : 0;
    for (load_worker *worker = job->workers; worker < end; worker++) {
        lrnn_loader *loader = &worker->loader;
        for (uint32_t i = 0; i < loader->queries.count; i++) {
            const uint32_t order = loader->orders.items[i], place = places[order]++;
            if (is_share)
                storage->orders.items[place] = order;
            lrnn_query *query = &storage->queries.items[place];
            *query = loader->queries.items[i];
            query->example = example_indexes[query->example];
        }
        loader->queries.count = loader->orders.count = 0;
    }
    return LRNN_PUSH(storage->heap, storage->parts, (lrnn_part){first, storage->queries.count - first});
}

static void gather_part(lrnn_storage *storage, const load_job *job) {
    const lrnn_pairing *pairing = &job->pairing;
    const uint32_t order_count = pairing->way == LRNN_BY_LABELS ? pairing->example_count : pairing->entry_count;
    const size_t size = ((size_t)pairing->example_count + order_count) * sizeof(uint32_t);
    uint32_t *indexes = lrnn_allocate(storage->heap, size);
    if (indexes && gather_examples(storage, job, indexes))
        gather_queries(storage, job, indexes, indexes + pairing->example_count, order_count);
    lrnn_release(storage->heap, indexes, size);
}

static void load_part(lrnn_storage *storage, load_job *job, const lrnn_data_files *files) {
    lrnn_heap *heap = storage->heap;
    if (lrnn_open_spilling_pairing(&job->pairing, heap, files, job->visit || job->sink)) {
        lrnn_run_threads(job->worker_count, ground_chunks, job);
        if (report_first_failure(job, heap) && lrnn_check_pairing(&job->pairing) && !job->visit)
            gather_part(storage, job);
    }
    lrnn_close_pairing(&job->pairing);
}

static void retire_worker(lrnn_storage *storage, load_worker *worker) {
    lrnn_loader *loader = &worker->loader;
    if (loader->heap) {
        if (storage->heap->error.status == LRNN_OK)
            lrnn_merge_usage(&storage->usage, storage->heap, &loader->usage, loader->grounder);
        lrnn_arena_adopt(storage->heap, &storage->arena, &worker->heap, &loader->arena);
        lrnn_loader_free(loader);
    }
    lrnn_hasher_free(&worker->hasher);
    lrnn_paired_chunk_free(&worker->heap, &worker->paired);
    LRNN_FREE(&worker->heap, worker->examples);
    LRNN_FREE(&worker->heap, worker->staged);
}

static lrnn_dataset *run_job(lrnn_heap *heap, load_job job, const lrnn_data_files *files, uint32_t count) {
    lrnn_storage *storage = lrnn_storage_new(heap, job.model);
    if (!storage)
        return NULL;
    /* Embeddings get their places in the parameter block as they are met, which must be in the same order each time. */
    const uint32_t threads =
        job.options->threads > 1 && (job.visit || job.model->embedding_count == 0) ? job.options->threads : 1;
    job.workers = lrnn_allocate(heap, threads * sizeof(load_worker));
    job.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    job.worker_count = job.workers ? threads : 0;
    for (uint32_t i = 0; i < job.worker_count; i++) {
        job.workers[i].heap = (lrnn_heap){.allocator = heap->allocator, .used = heap->used, .limit = heap->limit};
        job.workers[i].hasher = (lrnn_hasher){.heap = &job.workers[i].heap, .skips_forms = job.options->skips_forms};
    }
    for (; job.part < count && heap->error.status == LRNN_OK; job.part++)
        load_part(storage, &job, &files[job.part]);
    for (uint32_t i = 0; i < job.worker_count; i++)
        retire_worker(storage, &job.workers[i]);
    lrnn_release(heap, job.workers, threads * sizeof(load_worker));
    return lrnn_publish_dataset(storage);
}

lrnn_dataset *lrnn_dataset_load_into(lrnn_heap *heap, const lrnn_model *model, const lrnn_data_files *files,
                                     uint32_t count, const lrnn_load_options *options, lrnn_network_sink *sink,
                                     void *user) {
    return run_job(heap, (load_job){.model = model, .options = options, .sink = sink, .user = user}, files, count);
}

lrnn_dataset *lrnn_dataset_load(lrnn_heap *heap, const lrnn_model *model, const lrnn_data_files *files, uint32_t count,
                                const lrnn_load_options *options) {
    return lrnn_dataset_load_into(heap, model, files, count, options, NULL, NULL);
}

lrnn_dataset *lrnn_dataset_scan(lrnn_heap *heap, const lrnn_model *model, const lrnn_data_files *files,
                                const lrnn_load_options *options, lrnn_chunk_visitor *visit, void *users,
                                size_t user_size) {
    const load_job job = {.model = model, .options = options, .visit = visit, .user = users, .user_size = user_size};
    return run_job(heap, job, files, 1);
}

static bool visit_chunk(lrnn_loader *loader, const lrnn_pairing *pairing, const lrnn_paired_chunk *paired,
                        uint32_t first_example, lrnn_example_visitor *visit, void *user) {
    /* The examples before a failure of the pairing come first. */
    const lrnn_error later = loader->heap->error;
    loader->heap->error.status = LRNN_OK;
    for (uint32_t i = 0; i < paired->ends.count; i++) {
        if (paired->chunk.first + i + 1 < first_example)
            continue;
        const lrnn_network *network = lrnn_load_example(loader, pairing, paired, i);
        const lrnn_example example = {.network = network, .number = paired->chunk.first + i + 1};
        const lrnn_example_visit seen = {example, loader->grounder, loader->queries.count, loader->queries.items};
        if (loader->heap->error.status != LRNN_OK || (network && !visit(user, &seen)))
            return false;
        loader->queries.count = loader->orders.count = 0;
        lrnn_arena_free(loader->heap, &loader->arena);
    }
    loader->heap->error = later;
    return later.status == LRNN_OK;
}

lrnn_dataset *lrnn_dataset_visit(lrnn_heap *heap, const lrnn_model *model, const lrnn_data_files *files,
                                 const lrnn_load_options *options, lrnn_example_visitor *visit, void *user) {
    lrnn_storage *storage = lrnn_storage_new(heap, model);
    if (!storage)
        return NULL;
    lrnn_loader loader;
    lrnn_pairing pairing;
    lrnn_paired_chunk paired = {0};
    bool goes_on = lrnn_loader_init(&loader, heap, model, options);
    goes_on &= lrnn_open_pairing(&pairing, heap, files);
    pairing.needs_no_queries = options->needs_no_queries;
    for (bool has_more = true; goes_on && has_more; has_more = paired.ends.count > 0) {
        lrnn_next_examples(&paired, heap, &pairing);
        goes_on = visit_chunk(&loader, &pairing, &paired, options->first_example, visit, user);
    }
    if (heap->error.status == LRNN_OK && (!goes_on || lrnn_check_pairing(&pairing)))
        lrnn_merge_usage(&storage->usage, heap, &loader.usage, loader.grounder);
    lrnn_paired_chunk_free(heap, &paired);
    lrnn_close_pairing(&pairing);
    lrnn_loader_free(&loader);
    return lrnn_publish_dataset(storage);
}

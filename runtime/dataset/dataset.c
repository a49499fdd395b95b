/* The driver on threads, and three of its sinks: one keeps a dataset, one shows examples, and one finds an example's
 * facts again. Each thread keeps what it has made, and that is put in the order of the source afterwards. */
#include "dataset/storage.h"

#include "base/threads.h"
#include "dataset/bulk_facts.h"
#include "engine/network.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* Networks are packed once a thread has made this much, which no cache of the processor holds anyway.
 * Shares divide it, so that together they take no more memory than the whole. */
#define BYTES_BEFORE_PACKING ((uint64_t)64 << 20)

/* ---- Storage ---- */

lrnn_storage *lrnn_storage_new(lrnn_heap *heap, const lrnn_model *model, const lrnn_data_files *files) {
    lrnn_storage *storage = lrnn_allocate(heap, sizeof *storage);
    if (storage) {
        storage->dataset = (lrnn_dataset){.usage = &storage->usage, .model = model, .files = files, .storage = storage};
        storage->heap = heap;
        lrnn_usage_init(&storage->usage, heap, model);
    }
    return storage;
}

void lrnn_dataset_free(lrnn_dataset *dataset) {
    if (!dataset)
        return;
    lrnn_storage *storage = dataset->storage;
    lrnn_heap *heap = storage->heap;
    LRNN_FREE(heap, storage->examples);
    LRNN_FREE(heap, storage->facts);
    LRNN_FREE(heap, storage->queries);
    LRNN_FREE(heap, storage->parts);
    LRNN_FREE(heap, storage->orders);
    LRNN_FREE(heap, storage->example_ends);
    lrnn_arena_free(heap, &storage->arena);
    lrnn_usage_free(&storage->usage, heap);
    if (storage->map)
        munmap(storage->map, storage->map_size);
    lrnn_release(heap, storage, sizeof *storage);
}

lrnn_dataset *lrnn_publish_dataset(lrnn_storage *storage) {
    lrnn_dataset *dataset = &storage->dataset;
    if (storage->heap->error.status != LRNN_OK) {
        lrnn_dataset_free(dataset);
        return NULL;
    }
    dataset->example_count = storage->examples.count;
    dataset->query_count = storage->queries.count;
    dataset->part_count = storage->parts.count;
    dataset->examples = storage->examples.items;
    dataset->facts = storage->facts.items;
    dataset->queries = storage->queries.items;
    dataset->parts = storage->parts.items;
    dataset->underivable_count = storage->usage.underivable.count;
    return dataset;
}

/* ---- The driver on threads ---- */

typedef struct {
    lrnn_driver *driver;
    lrnn_loader *loaders;
} driving_threads;

static void hold_mutex(void *mutex, bool takes) {
    (takes ? pthread_mutex_lock : pthread_mutex_unlock)(mutex);
}

static void drive_thread(void *user, uint32_t thread) {
    const driving_threads *job = user;
    lrnn_drive(job->driver, &job->loaders[thread]);
}

/* What a thread's loader points to. */
typedef struct {
    lrnn_heap heap;
    lrnn_bulk bulk;
    lrnn_hasher hasher;
} loader_parts;

static void equip_loader(lrnn_loader *loader, loader_parts *parts, const lrnn_driver *driver,
                         lrnn_allocator allocator) {
    const lrnn_load_options *options = driver->options;
    parts->heap.allocator = allocator;
    parts->bulk = lrnn_new_bulk(&parts->heap, options->threads, options->grain);
    parts->hasher = lrnn_new_hasher(&parts->heap, &parts->bulk, options->skips_forms);
    loader->heap = &parts->heap;
    loader->bulk = &parts->bulk;
    loader->load_text_in_bulk = lrnn_load_text_in_bulk;
    loader->hasher = driver->sink->needs_hashes ? &parts->hasher : NULL;
}

bool lrnn_drive_threads(lrnn_heap *heap, lrnn_usage *usage, lrnn_driver *driver, const lrnn_sink_threads *threads) {
    lrnn_example_source *source = driver->source;
    const uint32_t count =
        source->most_chunks && source->most_chunks < threads->count ? source->most_chunks : threads->count;
    const size_t bytes = count * (sizeof(lrnn_loader) + sizeof(loader_parts) + threads->state_size);
    lrnn_loader *loaders = lrnn_allocate(heap, bytes);
    if (!loaders)
        return false;
    loader_parts *parts = (loader_parts *)(loaders + count);
    for (uint32_t i = 0; i < count; i++) {
        equip_loader(&loaders[i], &parts[i], driver, heap->allocator);
        loaders[i].state = (char *)(parts + count) + i * threads->state_size;
    }
    if (source->stream) {
        source->stream->skim = lrnn_skim;
        source->stream->threads = parts->bulk.most_threads;
    }

    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    driver->lock = hold_mutex;
    driver->lock_user = &mutex;
    lrnn_run_threads(count, drive_thread, &(driving_threads){driver, loaders});
    driver->lock_user = NULL;
    lrnn_finish_driving(driver, &heap->error);

    /* The grounders go first, to make room for what the sink gathers. */
    for (lrnn_loader *loader = loaders; loader < loaders + count; loader++) {
        if (loader->grounder && heap->error.status == LRNN_OK)
            lrnn_merge_usage(usage, heap, &loader->usage, loader->grounder);
        lrnn_grounder_free(loader->grounder);
        loader->grounder = NULL;
        lrnn_hasher_free(&parts[loader - loaders].hasher);
        lrnn_bulk_free(loader->bulk);
    }
    threads->finish(driver->sink->user, loaders, count);
    for (uint32_t i = 0; i < count; i++)
        lrnn_loader_free(&loaders[i]);
    lrnn_release(heap, loaders, bytes);
    return heap->error.status == LRNN_OK;
}

/* ---- The sink that keeps ---- */

typedef struct {
    lrnn_storage *storage;
    const lrnn_load_options *options;
    const lrnn_network_store *store; /* or NULL */
} keeper;

/* What one thread has kept. Its loader has the queries, whose `example` is a place in the source. */
typedef struct {
    LRNN_ARRAY(lrnn_example) examples;
    lrnn_words places;                    /* of each, in the source */
    LRNN_ARRAY(const lrnn_facts *) facts; /* of each, or none */
    lrnn_words staged;                    /* networks on their way to the arena or the store */
    uint32_t first_staged;                /* the first example that the store has not had */
    uint64_t bytes_made;
} kept_examples;

static bool keep_facts(void *user, lrnn_loader *loader) {
    (void)user;
    kept_examples *kept = loader->state;
    const lrnn_facts *facts = lrnn_keep_facts(loader->heap, &loader->arena, loader->grounder);
    return facts && LRNN_PUSH(loader->heap, kept->facts, facts);
}

/* The text of a large example's facts makes room for its network. A message may still show how the statement starts,
 * and would count the lines before any statement that follows. */
static bool drop_text(void *user, lrnn_loader *loader) {
    (void)user;
    enum { SHOWN_BYTES = 1 << 10 };
    const lrnn_chunk *chunk = loader->chunk;
    const lrnn_statement *facts = loader->statement;
    if (chunk && facts + 1 == chunk->statements.items + chunk->statements.count &&
        facts->end - facts->body > SHOWN_BYTES)
        lrnn_discard(loader->heap, chunk->text + facts->body + SHOWN_BYTES, facts->end - facts->body - SHOWN_BYTES);
    return true;
}

static const lrnn_network *network_at(size_t place) {
    return (const lrnn_network *)place; // NOLINT(performance-no-int-to-ptr): it is an address once the file is mapped
}

/* Copies the network to the arena, or stages it for the store, and gives the example its new address. */
static bool keep_network(lrnn_example *example, const keeper *k, lrnn_loader *loader) {
    kept_examples *kept = loader->state;
    const lrnn_network *network = example->network;
    const size_t place = kept->staged.count * sizeof *kept->staged.items;
    const uint32_t shares = k->options->share_count ? k->options->share_count : 1;
    const bool packs =
        k->storage->dataset.files && kept->bytes_made * shares > BYTES_BEFORE_PACKING && !network->neuron_count;
    kept->bytes_made += network->bytes;
    if ((packs || k->store) && !lrnn_append_network(&kept->staged, loader->heap, network, packs))
        return false;
    if (k->store) {
        example->network = network_at(place);
        return true;
    }
    if (!packs && loader->bulk->network.blocks) { /* it is large, and has its own block already */
        lrnn_arena_adopt(loader->heap, &loader->arena, loader->heap, &loader->bulk->network);
        return true;
    }
    network = packs ? (const lrnn_network *)kept->staged.items : network;
    kept->staged.count = 0;
    example->network = lrnn_arena_copy(loader->heap, &loader->arena, network, network->bytes);
    return example->network != NULL;
}

static bool keep_example(void *user, lrnn_loader *loader, const lrnn_example *example, uint32_t place) {
    kept_examples *kept = loader->state;
    lrnn_example copy = *example;
    for (uint32_t i = loader->first_query; i < loader->queries.count; i++)
        loader->queries.items[i].example = place;
    if (!keep_network(&copy, user, loader))
        return false;
    return LRNN_PUSH(loader->heap, kept->places, place) && LRNN_PUSH(loader->heap, kept->examples, copy);
}

static void store_networks(void *user, lrnn_loader *loader) {
    const lrnn_network_store *store = ((const keeper *)user)->store;
    kept_examples *kept = loader->state;
    lrnn_error *error = &loader->heap->error;
    size_t place;
    if (error->status != LRNN_OK ||
        !store->append(store->user, error, &place, kept->staged.items, kept->staged.count * sizeof(uint32_t)))
        return;
    for (; kept->first_staged < kept->examples.count; kept->first_staged++) {
        lrnn_example *example = &kept->examples.items[kept->first_staged];
        example->network = network_at(place + (size_t)example->network);
    }
    kept->staged.count = 0;
}

/* ---- Putting what the threads have kept in order ---- */

/* One list of keys for each thread. */
typedef const lrnn_words *key_list(const lrnn_loader *loader);

static const lrnn_words *places_of(const lrnn_loader *loader) {
    return &((const kept_examples *)loader->state)->places;
}

static const lrnn_words *orders_of(const lrnn_loader *loader) {
    return &loader->orders;
}

/* The first half of a counting sort: for each key, where its items start if all of them start at `first`. The last of
 * the `starts` is where they all end. */
static bool count_keys(lrnn_words *starts, lrnn_heap *heap, const lrnn_loader *loaders, uint32_t count, key_list *keys,
                       uint32_t first) {
    uint32_t key_count = 0;
    for (const lrnn_loader *loader = loaders; loader < loaders + count; loader++)
        for (uint32_t i = 0; i < keys(loader)->count; i++)
            key_count = keys(loader)->items[i] < key_count ? key_count : keys(loader)->items[i] + 1;
    if (!LRNN_RESERVE(heap, *starts, (size_t)key_count + 1))
        return false;
    starts->count = key_count + 1;
    memset(starts->items, 0, starts->count * sizeof *starts->items);
    for (const lrnn_loader *loader = loaders; loader < loaders + count; loader++)
        for (uint32_t i = 0; i < keys(loader)->count; i++)
            starts->items[keys(loader)->items[i] + 1]++;
    uint64_t total = first;
    for (uint32_t key = 0; key <= key_count; key++) {
        total += starts->items[key];
        starts->items[key] = total < UINT32_MAX ? (uint32_t)total : UINT32_MAX; /* which no table can reserve */
    }
    return true;
}

/* Sets `indexes` to where the example at each place of the source went. */
static bool gather_examples(lrnn_words *indexes, const keeper *k, const lrnn_loader *loaders, uint32_t count) {
    lrnn_storage *storage = k->storage;
    if (!count_keys(indexes, storage->heap, loaders, count, places_of, storage->examples.count))
        return false;
    const uint32_t total = indexes->items[indexes->count - 1];
    if (!LRNN_RESERVE(storage->heap, storage->examples, total) ||
        (k->options->keeps_facts && !LRNN_RESERVE(storage->heap, storage->facts, total)))
        return false;
    storage->examples.count = total;
    for (const lrnn_loader *loader = loaders; loader < loaders + count; loader++) {
        const kept_examples *kept = loader->state;
        for (uint32_t i = 0; i < kept->examples.count; i++)
            storage->examples.items[indexes->items[kept->places.items[i]]] = kept->examples.items[i];
        for (uint32_t i = 0; i < kept->facts.count; i++)
            storage->facts.items[indexes->items[kept->places.items[i]]] = kept->facts.items[i];
    }
    return true;
}

/* Queries of one order come from one thread, so they stay as written. */
static bool gather_queries(lrnn_words *starts, const keeper *k, const lrnn_loader *loaders, uint32_t count,
                           const uint32_t *example_indexes) {
    lrnn_storage *storage = k->storage;
    lrnn_heap *heap = storage->heap;
    const uint32_t first = storage->queries.count;
    if (!count_keys(starts, heap, loaders, count, orders_of, first))
        return false;
    const uint32_t total = starts->items[starts->count - 1];
    const bool is_share = k->options->share_count;
    if (!LRNN_RESERVE(heap, storage->queries, total) || (is_share && !LRNN_RESERVE(heap, storage->orders, total)))
        return false;
    storage->queries.count = total;
    storage->orders.count = is_share ? total : 0;
    for (const lrnn_loader *loader = loaders; loader < loaders + count; loader++) {
        for (uint32_t i = 0; i < loader->queries.count; i++) {
            const uint32_t order = loader->orders.items[i], at = starts->items[order]++;
            if (is_share)
                storage->orders.items[at] = order;
            storage->queries.items[at] = loader->queries.items[i];
            storage->queries.items[at].example = example_indexes[loader->queries.items[i].example];
        }
    }
    if (is_share && !LRNN_PUSH(heap, storage->example_ends, storage->examples.count))
        return false;
    return LRNN_PUSH(heap, storage->parts, (lrnn_part){first, total - first});
}

static void gather_part(void *user, lrnn_loader *loaders, uint32_t count) {
    const keeper *k = user;
    lrnn_heap *heap = k->storage->heap;
    lrnn_words indexes = {0}, starts = {0};
    if (heap->error.status == LRNN_OK && gather_examples(&indexes, k, loaders, count))
        gather_queries(&starts, k, loaders, count, indexes.items);
    LRNN_FREE(heap, indexes);
    LRNN_FREE(heap, starts);
    for (lrnn_loader *loader = loaders; loader < loaders + count; loader++) {
        kept_examples *kept = loader->state;
        lrnn_arena_adopt(heap, &k->storage->arena, loader->heap, &loader->arena);
        LRNN_FREE(loader->heap, kept->examples);
        LRNN_FREE(loader->heap, kept->places);
        LRNN_FREE(loader->heap, kept->facts);
        LRNN_FREE(loader->heap, kept->staged);
    }
}

/* ---- Loading ---- */

bool lrnn_keep_part(lrnn_storage *storage, lrnn_example_source *source, const lrnn_load_options *options,
                    const lrnn_network_store *store) {
    const lrnn_model *model = storage->dataset.model;
    keeper k = {storage, options, store};
    const lrnn_sink sink = {.take_facts = options->keeps_facts ? keep_facts : NULL,
                            .take_queries = drop_text,
                            .take_example = keep_example,
                            .end_chunk = store ? store_networks : NULL,
                            .user = &k,
                            .needs_hashes = true,
                            .needs_only_networks = true,
                            .keeps_queries = true};
    lrnn_driver driver = {
        .model = model, .options = options, .source = source, .sink = &sink, .part = storage->parts.count};
    /* Embeddings get their places in the parameter block as they are met, which must be in the same order each time. */
    const uint32_t count = options->threads > 1 && model->embedding_count == 0 ? options->threads : 1;
    const lrnn_sink_threads threads = {count, sizeof(kept_examples), gather_part};
    return lrnn_drive_threads(storage->heap, &storage->usage, &driver, &threads);
}

lrnn_dataset *lrnn_dataset_load_into(lrnn_heap *heap, const lrnn_model *model, const lrnn_data_files *files,
                                     uint32_t count, const lrnn_load_options *options,
                                     const lrnn_network_store *store) {
    lrnn_storage *storage = lrnn_storage_new(heap, model, files);
    if (!storage)
        return NULL;
    for (uint32_t part = 0; part < count && heap->error.status == LRNN_OK; part++) {
        lrnn_text_examples text;
        if (lrnn_open_examples(&text, heap, &files[part], options, store != NULL))
            lrnn_keep_part(storage, &text.source, options, store);
        lrnn_close_examples(&text);
    }
    return lrnn_publish_dataset(storage);
}

lrnn_dataset *lrnn_dataset_load(lrnn_heap *heap, const lrnn_model *model, const lrnn_data_files *files, uint32_t count,
                                const lrnn_load_options *options) {
    return lrnn_dataset_load_into(heap, model, files, count, options, NULL);
}

/* ---- The sinks that show examples, and find their facts again ---- */

typedef struct {
    lrnn_example_visitor *visit;
    void *user;
} visitor;

static bool show_example(void *user, lrnn_loader *loader, const lrnn_example *example, uint32_t place) {
    (void)place;
    const visitor *v = user;
    return v->visit(v->user,
                    &(lrnn_example_visit){*example, loader->grounder, loader->queries.count, loader->queries.items});
}

lrnn_dataset *lrnn_dataset_visit(lrnn_heap *heap, const lrnn_model *model, const lrnn_data_files *files,
                                 const lrnn_load_options *options, lrnn_example_visitor *visit, void *user) {
    lrnn_storage *storage = lrnn_storage_new(heap, model, files);
    if (!storage)
        return NULL;
    lrnn_loader loader = {.heap = heap};
    const lrnn_sink sink = {.take_example = show_example, .user = &(visitor){visit, user}};
    lrnn_load_options quiet = *options;
    quiet.progress = NULL;
    if (heap->error.status == LRNN_OK && lrnn_drive_files(&loader, model, files, &quiet, &sink) && loader.grounder)
        lrnn_merge_usage(&storage->usage, heap, &loader.usage, loader.grounder);
    lrnn_loader_free(&loader);
    return lrnn_publish_dataset(storage);
}

static bool take_grounder(void *grounder, lrnn_loader *loader) {
    *(lrnn_grounder **)grounder = loader->grounder;
    loader->grounder = NULL;
    return false;
}

static const lrnn_data_files *files_of_example(const lrnn_dataset *dataset, uint32_t example) {
    uint32_t query = 0, part = 0;
    while (dataset->queries[query].example != example)
        query++;
    while (query >= dataset->parts[part].first + dataset->parts[part].count)
        part++;
    return &dataset->files[part];
}

bool lrnn_check_rereadable(lrnn_error *error, const lrnn_data_files *files) {
    struct stat file;
    return files->examples_text ||
           (strcmp(files->examples, "-") != 0 && stat(files->examples, &file) == 0 && S_ISREG(file.st_mode)) ||
           lrnn_fail(error, LRNN_BAD_INPUT,
                     "%s must be read again for negatives, ranks or neighbours, so it must be a file", files->examples);
}

static lrnn_grounder *read_facts_again(lrnn_heap *heap, const lrnn_dataset *dataset, uint32_t example,
                                       const lrnn_grounder_options *options) {
    const lrnn_data_files *files = files_of_example(dataset, example);
    if (!lrnn_check_rereadable(&heap->error, files))
        return NULL;
    lrnn_grounder *grounder = NULL;
    lrnn_loader loader = {.heap = heap};
    const lrnn_load_options one = {.grounder = *options, .first_example = dataset->examples[example].number};
    lrnn_drive_files(&loader, dataset->model, files, &one,
                     &(lrnn_sink){.take_facts = take_grounder, .user = &grounder});
    lrnn_loader_free(&loader);
    if (!grounder)
        lrnn_fail(&heap->error, LRNN_BAD_INPUT, "%s has changed since it was read", files->examples);
    return grounder;
}

lrnn_grounder *lrnn_restate(lrnn_heap *heap, const lrnn_dataset *dataset, uint32_t example,
                            const lrnn_grounder_options *options) {
    if (!dataset->facts && dataset->files)
        return read_facts_again(heap, dataset, example, options);
    lrnn_grounder *grounder = lrnn_grounder_new(heap, dataset->model, options);
    if (!grounder)
        return NULL;
    const bool is_stated = dataset->facts ? lrnn_state_kept_facts(grounder, dataset->facts[example])
                                          : lrnn_state_rows(&(lrnn_row_reader){.heap = heap, .grounder = grounder},
                                                            dataset->columns, dataset->examples[example].number - 1);
    if (is_stated)
        return grounder;
    lrnn_grounder_free(grounder);
    return NULL;
}

/* Threads take turns at the source, each cutting off the next chunk, and work through their chunks side by side.
 * After a failure no more chunks are taken, but those already taken are finished, as they may hold an earlier one. */
#include "predict/driver.h"

/* ---- The loop ---- */

/* The pipeline, for one example. False to stop. */
static bool drive_example(const lrnn_driver *driver, lrnn_loader *loader, const lrnn_example_chunk *chunk,
                          uint32_t index) {
    const lrnn_example_source *source = driver->source;
    const lrnn_sink *sink = driver->sink;

    if (!source->state_facts(source->user, chunk, index, loader))
        return loader->heap->error.status == LRNN_OK;
    if (sink->take_facts && !sink->take_facts(sink->user, loader))
        return false;
    if (!source->ask_queries(source->user, chunk, index, loader))
        return false;
    if (sink->take_queries && !sink->take_queries(sink->user, loader))
        return false;

    lrnn_example example = {.number = loader->number};
    if (LRNN_IN_TRAINER && loader->hasher &&
        !loader->hasher->hash_facts(&example.facts_hash, loader->hasher, loader->grounder))
        return false;
    example.network = lrnn_ground_example(loader);
    if (!example.network)
        return false;
    if (LRNN_IN_TRAINER && loader->hasher)
        example.form_hash = loader->hasher->hash_form(loader->hasher, loader->grounder);
    lrnn_note_weights(&loader->usage, lrnn_network_schedule(example.network));

    return sink->take_example(sink->user, loader, &example, chunk->first + index);
}

static bool is_wanted(const lrnn_load_options *options, uint32_t place) {
    return place + 1 >= options->first_example &&
           (!options->share_count || place % options->share_count == options->share);
}

/* False to stop. */
static bool drive_chunk(const lrnn_driver *driver, lrnn_loader *loader, const lrnn_example_chunk *chunk,
                        uint32_t number) {
    const lrnn_sink *sink = driver->sink;
    if (!loader->model) {
        lrnn_grounder_options options = driver->options->grounder;
        options.user = options.user ? options.user : loader->state;
        options.bulk = loader->bulk;
        options.sheds_tables = sink->needs_only_networks;
        lrnn_start_loader(loader, driver->model, &options);
    }
    bool goes_on = !sink->begin_chunk || sink->begin_chunk(sink->user, loader, number);
    for (uint32_t i = 0; goes_on && i < chunk->count && loader->heap->error.status == LRNN_OK; i++)
        if (is_wanted(driver->options, chunk->first + i))
            goes_on = drive_example(driver, loader, chunk, i);
    if (!goes_on && driver->source->place_failure)
        driver->source->place_failure(loader);
    if (sink->end_chunk)
        sink->end_chunk(sink->user, loader);
    return goes_on && loader->heap->error.status == LRNN_OK;
}

static void hold_lock(const lrnn_driver *driver, bool takes) {
    if (driver->lock)
        driver->lock(driver->lock_user, takes);
}

/* Returns the chunk's number, or LRNN_NONE if there is nothing more to do. */
static uint32_t take_chunk(lrnn_example_chunk *chunk, lrnn_driver *driver, lrnn_heap *heap) {
    const lrnn_load_options *options = driver->options;
    lrnn_example_source *source = driver->source;
    chunk->count = 0;
    hold_lock(driver, true);
    if (!driver->has_stopped)
        source->next_chunk(source->user, chunk, heap);
    const uint32_t number = chunk->count > 0 ? driver->chunk_count++ : LRNN_NONE;
    if (chunk->count > 0 && options->progress)
        driver->has_stopped =
            !options->progress(options->progress_user, &source->heap.error, chunk->count, chunk->bytes);
    hold_lock(driver, false);
    return number;
}

static void stop_at(lrnn_driver *driver, const lrnn_loader *loader, uint32_t chunk) {
    hold_lock(driver, true);
    driver->has_stopped = true;
    if (!driver->stopper || chunk < driver->stopper_chunk) {
        driver->stopper = loader;
        driver->stopper_chunk = chunk;
    }
    hold_lock(driver, false);
}

void lrnn_drive(lrnn_driver *driver, lrnn_loader *loader) {
    const lrnn_example_source *source = driver->source;
    lrnn_heap *heap = loader->heap;
    lrnn_example_chunk chunk = {.scratch = lrnn_allocate(heap, source->scratch_size)};
    if (!chunk.scratch) {
        stop_at(driver, loader, LRNN_NONE);
        return;
    }
    loader->keeps_queries = driver->sink->keeps_queries;
    loader->needs_targets = driver->options->needs_targets;
    loader->is_scored = driver->options->is_scored;
    loader->part = driver->part;

    for (uint32_t number; (number = take_chunk(&chunk, driver, heap)) != LRNN_NONE;)
        if (!drive_chunk(driver, loader, &chunk, number))
            stop_at(driver, loader, number);

    if (source->free_scratch)
        source->free_scratch(chunk.scratch, heap);
    lrnn_release(heap, chunk.scratch, source->scratch_size);
}

/* A failure of the source is later than any example that it handed out. */
bool lrnn_finish_driving(lrnn_driver *driver, lrnn_error *error) {
    lrnn_example_source *source = driver->source;
    if (driver->stopper)
        return lrnn_pass_error(error, &driver->stopper->heap->error);
    if (source->finish && source->heap.error.status == LRNN_OK)
        source->finish(source->user);
    return lrnn_pass_error(error, &source->heap.error);
}

/* ---- Text as a source. A thread's scratch is an lrnn_paired_chunk. ---- */

static void next_text_chunk(void *pairing, lrnn_example_chunk *chunk, lrnn_heap *heap) {
    lrnn_paired_chunk *paired = chunk->scratch;
    lrnn_next_examples(paired, heap, pairing);
    chunk->first = paired->chunk.first;
    chunk->count = paired->ends.count;
    chunk->bytes = paired->chunk.length;
}

static bool state_text_facts(void *user, const lrnn_example_chunk *chunk, uint32_t index, lrnn_loader *loader) {
    const lrnn_pairing *pairing = user;
    const lrnn_paired_chunk *paired = chunk->scratch;
    const lrnn_statement *example = &paired->chunk.statements.items[index];
    const uint32_t first = lrnn_first_entry(paired, index);
    loader->number = chunk->first + index + 1;
    loader->chunk = &paired->chunk;
    loader->statement = example;
    loader->entry_count = paired->ends.items[index] - first;
    loader->entries = loader->entry_count ? paired->entries.items + first : NULL;
    if (loader->entry_count == 0 && !pairing->needs_no_queries) {
        lrnn_read_body(loader->reader, &paired->chunk, example);
        lrnn_skip_facts(loader->reader);
        return false;
    }
    return lrnn_begin_loading(loader) &&
           (LRNN_IN_TRAINER && loader->bulk ? loader->load_text_in_bulk : lrnn_load_text_facts)(loader, &paired->chunk,
                                                                                                example);
}

static bool ask_text_queries(void *user, const lrnn_example_chunk *chunk, uint32_t index, lrnn_loader *loader) {
    (void)user;
    const lrnn_paired_chunk *paired = chunk->scratch;
    for (uint32_t entry = lrnn_first_entry(paired, index); entry < paired->ends.items[index]; entry++) {
        const uint32_t before = loader->queries.count;
        const lrnn_chunk *text = lrnn_start_entry(loader->reader, paired, entry);
        if (!lrnn_load_text_queries(loader, text, paired->entries.items[entry]))
            return false;
        if (loader->queries.count == before && !paired->has_labels)
            return lrnn_fail_at(loader->heap, text, text->text + paired->queries.statements.items[entry].end,
                                "expected a query, but found '.'");
    }
    return lrnn_answer_from_text(loader, &paired->chunk, &paired->chunk.statements.items[index]);
}

static void finish_text(void *pairing) {
    lrnn_check_pairing(pairing);
}

static void free_text_chunk(void *paired, lrnn_heap *heap) {
    lrnn_paired_chunk_free(heap, paired);
}

bool lrnn_open_examples(lrnn_text_examples *text, lrnn_heap *heap, const lrnn_data_files *files,
                        const lrnn_load_options *options, bool spills) {
    text->source = (lrnn_example_source){.next_chunk = next_text_chunk,
                                         .state_facts = state_text_facts,
                                         .ask_queries = ask_text_queries,
                                         .finish = finish_text,
                                         .free_scratch = free_text_chunk,
                                         .scratch_size = sizeof(lrnn_paired_chunk),
                                         .user = &text->pairing,
                                         .stream = &text->pairing.examples,
                                         .heap.allocator = heap->allocator};
    lrnn_open_pairing(&text->pairing, &text->source.heap, files, spills);
    text->pairing.needs_no_queries = options->needs_no_queries;
    return lrnn_pass_error(&heap->error, &text->source.heap.error);
}

void lrnn_close_examples(lrnn_text_examples *text) {
    lrnn_close_pairing(&text->pairing);
}

bool lrnn_drive_files(lrnn_loader *loader, const lrnn_model *model, const lrnn_data_files *files,
                      const lrnn_load_options *options, const lrnn_sink *sink) {
    lrnn_text_examples text;
    lrnn_driver driver = {.model = model, .options = options, .source = &text.source, .sink = sink};
    if (lrnn_open_examples(&text, loader->heap, files, options, false))
        lrnn_drive(&driver, loader);
    const bool is_done = lrnn_finish_driving(&driver, &loader->heap->error);
    lrnn_close_examples(&text);
    return is_done;
}

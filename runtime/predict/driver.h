/* The one loop over examples:
 *
 *     source -> facts -> ground program -> schedule -> sink
 *
 * A source hands out examples a chunk at a time, and puts their facts and queries into a loader. Text is the source
 * here, and columns that in dataset/columns.c. A sink takes each ground example, to keep it, cache it, predict it or
 * show it. A predictor's calls need no loop, and so take the loader's steps themselves.
 *
 *     lrnn_loader loader = {.heap = heap};
 *     lrnn_drive_files(&loader, model, files, &options, &(lrnn_sink){.take_example = count_queries, .user = &count});
 *     lrnn_loader_free(&loader);
 *
 * This needs only libc. lrnn_drive_threads in dataset/dataset.h runs the same loop on several threads at once. */
#ifndef LRNN_DRIVER_H
#define LRNN_DRIVER_H

#include "data/pairing.h"
#include "predict/loader.h"

typedef struct {
    lrnn_grounder_options grounder; /* if its `user` is NULL, `embed` is given the loader's state */
    uint32_t threads;               /* changes neither the results nor which error is reported */
    uint32_t grain;                 /* 0, but in tests: see engine/bulk.h */
    bool needs_targets;             /* a query without a target is an error */
    bool is_scored;                 /* and so is one that sees its own answer */
    bool needs_no_queries;          /* examples without queries are grounded too */
    bool skips_forms;               /* leaves each form_hash 0 */
    bool keeps_facts;               /* in a dataset, for lrnn_restate */

    /* Which examples to take. The others are skipped unread, but for their links. */
    uint32_t first_example;      /* a number, from 1; or 0 */
    uint32_t share, share_count; /* unless the count is 0, those whose place, from 0, leaves the remainder `share` */

    /* May be NULL. It is told of each chunk, by one thread at a time, and fails to stop the driver. */
    bool (*progress)(void *user, lrnn_error *error, uint32_t examples, size_t bytes);
    void *progress_user;
} lrnn_load_options;

/* ---- Sources ---- */

/* Consecutive examples that one thread has taken. */
typedef struct {
    uint32_t first, count; /* places in the source, from 0 */
    size_t bytes;          /* of their text */
    void *scratch;         /* the source's, for this thread; zeroed at first */
} lrnn_example_chunk;

typedef struct {
    /* Only one thread at a time calls this. It gives no examples at the end. A failure goes to the source's own heap,
     * and leaves the examples before it. */
    void (*next_chunk)(void *user, lrnn_example_chunk *chunk, lrnn_heap *heap);
    /* Begins the example and states its facts. False with no error for one that no query uses. */
    bool (*state_facts)(void *user, const lrnn_example_chunk *chunk, uint32_t index, lrnn_loader *loader);
    bool (*ask_queries)(void *user, const lrnn_example_chunk *chunk, uint32_t index, lrnn_loader *loader);
    /* These may be NULL. The first adds to the message of an example's failure, where that has no place of its own.
     * The second makes the checks that need all the examples. */
    void (*place_failure)(lrnn_loader *loader);
    void (*finish)(void *user);
    void (*free_scratch)(void *scratch, lrnn_heap *heap);
    size_t scratch_size;
    void *user;
    lrnn_stream *stream;  /* NULL, or where the examples are cut from text */
    uint32_t most_chunks; /* 0 if that is not known */
    lrnn_heap heap;
} lrnn_example_source;

/* The examples of a file or a text, with their queries. It must not move once open. */
typedef struct {
    lrnn_example_source source;
    lrnn_pairing pairing;
} lrnn_text_examples;

/* Close it even if this fails. It takes the heap's allocator. With `spills`, links take constant memory. */
bool lrnn_open_examples(lrnn_text_examples *text, lrnn_heap *heap, const lrnn_data_files *files,
                        const lrnn_load_options *options, bool spills);
void lrnn_close_examples(lrnn_text_examples *text);

/* ---- Sinks ---- */

/* Each call comes on the thread of its loader. It gives false to stop the driver, which is a failure if it has set the
 * error of the loader's heap. All but `take_example` may be NULL. */
typedef struct {
    /* These two enclose each chunk that is taken, even after a failure. Chunks are numbered from 0. */
    bool (*begin_chunk)(void *user, lrnn_loader *loader, uint32_t number);
    void (*end_chunk)(void *user, lrnn_loader *loader);
    /* Between an example's facts and its queries. */
    bool (*take_facts)(void *user, lrnn_loader *loader);
    /* Between its queries and its grounding. */
    bool (*take_queries)(void *user, lrnn_loader *loader);
    /* `place` is the example's in the source. Its queries are the loader's, from first_query on. */
    bool (*take_example)(void *user, lrnn_loader *loader, const lrnn_example *example, uint32_t place);
    void *user;
    bool needs_hashes;        /* which only lrnn_drive_threads gives */
    bool needs_only_networks; /* and not the ground programs */
    bool keeps_queries;       /* in the loader, from example to example */
} lrnn_sink;

/* ---- The driver ---- */

typedef struct {
    const lrnn_model *model;
    const lrnn_load_options *options;
    lrnn_example_source *source;
    const lrnn_sink *sink;
    uint32_t part; /* for the places of warnings */

    /* NULL on one thread. Otherwise it takes or gives up a lock, which guards the source and what follows. */
    void (*lock)(void *user, bool takes);
    void *lock_user;
    uint32_t chunk_count;
    bool has_stopped;           /* before the source's end */
    const lrnn_loader *stopper; /* NULL, or the loader that stopped or failed earliest in the source */
    uint32_t stopper_chunk;
} lrnn_driver;

/* One thread's part: takes chunks until none is left, or any thread stops. Starts the loader at its first chunk. */
void lrnn_drive(lrnn_driver *driver, lrnn_loader *loader);

/* When all threads have ended: gives `error` the failure that is earliest in the source. False if there is one. */
bool lrnn_finish_driving(lrnn_driver *driver, lrnn_error *error);

/* All of that for a pair of files, on this thread and on the loader's heap. */
bool lrnn_drive_files(lrnn_loader *loader, const lrnn_model *model, const lrnn_data_files *files,
                      const lrnn_load_options *options, const lrnn_sink *sink);

#endif

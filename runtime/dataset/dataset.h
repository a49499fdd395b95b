/* Examples as ground networks, and the queries on them. Once loaded it is constant, so threads may share it. */
#ifndef LRNN_DATASET_H
#define LRNN_DATASET_H

#include "engine/facts.h"
#include "predict/driver.h"

/* The queries that came from one pair of files. */
typedef struct {
    uint32_t first, count;
} lrnn_part;

typedef struct lrnn_dataset {
    uint32_t example_count, query_count, part_count;
    const lrnn_example *examples; /* in file order, but for those that no query uses */
    const lrnn_query *queries;    /* in file order */
    const lrnn_part *parts;
    uint32_t underivable_count;
    const lrnn_usage *usage;                /* for warnings */
    struct lrnn_communicator *communicator; /* whose ranks share the networks, or NULL: see dataset/storage.h */

    /* For lrnn_restate. */
    const lrnn_model *model;
    const lrnn_facts *const *facts;     /* of each example; NULL unless they were kept */
    const lrnn_data_files *files;       /* of each part; NULL for tables */
    const struct lrnn_columns *columns; /* NULL for files */

    struct lrnn_storage *storage; /* what owns all of it */
} lrnn_dataset;

static inline bool lrnn_is_here(const lrnn_dataset *dataset, const lrnn_query *query) {
    return !dataset->communicator || dataset->examples[query->example].network;
}

/* Loads `count` pairs of files, such as training and validation data, or folds, as the parts of one dataset.
 * It borrows the heap, the model and the files. NULL on failure. */
lrnn_dataset *lrnn_dataset_load(lrnn_heap *heap, const lrnn_model *model, const lrnn_data_files *files, uint32_t count,
                                const lrnn_load_options *options);
void lrnn_dataset_free(lrnn_dataset *dataset);

/* A new grounder with the facts of one of the dataset's examples stated, or NULL. Threads may call it at once.
 * If the dataset has not kept its facts, they are read again, which a pipe does not allow. */
lrnn_grounder *lrnn_restate(lrnn_heap *heap, const lrnn_dataset *dataset, uint32_t example,
                            const lrnn_grounder_options *options);

/* Fails for a pipe. */
bool lrnn_check_rereadable(lrnn_error *error, const lrnn_data_files *files);

/* ---- Going through examples without keeping them ---- */

/* One example just grounded. All of it is good only during the visit. */
typedef struct {
    lrnn_example example;
    const lrnn_grounder *grounder;
    uint32_t query_count;
    const lrnn_query *queries;
} lrnn_example_visit;

/* Returns false to stop, which is a failure if it has set the heap's error. */
typedef bool lrnn_example_visitor(void *user, const lrnn_example_visit *visit);

/* Shows each example in file order, on this thread, and keeps none: the dataset has only its usage and
 * underivable_count. NULL on failure. */
lrnn_dataset *lrnn_dataset_visit(lrnn_heap *heap, const lrnn_model *model, const lrnn_data_files *files,
                                 const lrnn_load_options *options, lrnn_example_visitor *visit, void *user);

/* ---- The driver on threads ---- */

/* What a sink needs to run on several threads. */
typedef struct {
    uint32_t count;    /* of threads */
    size_t state_size; /* each loader's `state` is so many zeroed bytes */
    /* Is shown the loaders when all have ended, whether they failed or not, and frees what their states hold. */
    void (*finish)(void *user, lrnn_loader *loaders, uint32_t count);
} lrnn_sink_threads;

/* Runs a driver to its end, and adds to `usage` what its loaders saw. Each thread has a heap of its own, with the
 * allocator of `heap`, which gets the failure that is earliest in the source. */
bool lrnn_drive_threads(lrnn_heap *heap, lrnn_usage *usage, lrnn_driver *driver, const lrnn_sink_threads *threads);

#endif

/* Examples as ground networks, and the queries on them. Once loaded it is constant, so threads may share it. */
#ifndef LRNN_DATASET_H
#define LRNN_DATASET_H

#include "data/folder.h"
#include "engine/grounder.h"

typedef struct {
    const lrnn_network *network; /* NULL if another rank has it */
    uint32_t number;             /* in its file, from 1 */
    /* Only in a loaded dataset: see predict/hasher.h. */
    uint64_t facts_hash, form_hash;
} lrnn_example;

typedef struct {
    uint32_t example;   /* index in the dataset's examples */
    uint32_t output;    /* of that example's network; LRNN_NONE if the template does not mention its predicate */
    uint32_t size;      /* elements of its value, and of its target */
    uint32_t predicate; /* LRNN_NONE likewise */
    uint32_t line;      /* in the file that states it */
    bool is_derivable;
    bool is_stated;         /* its example has the atom as a fact, which can reach its value */
    const double *target;   /* NULL if it has none; NaN is a gap, an element that is not known */
    const double *constant; /* without an output: the value of the fact that answers it, or NULL for zeros */
    const char *text;       /* such as "q(a,b)" */
} lrnn_query;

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
    const struct lrnn_usage *usage;         /* for predict/usage.h */
    struct lrnn_communicator *communicator; /* whose ranks share the networks, or NULL: see dataset/storage.h */
    const uint16_t *links;                  /* with a communicator, the lrnn_link of each query */
} lrnn_dataset;

/* Whether scoring it would compare a known target with a value that rests on the same atom, as a fact. */
bool lrnn_sees_own_answer(const lrnn_query *query);

/* Takes the query's text. */
#define LRNN_OWN_ANSWER_MESSAGE                                                                                        \
    "the example states %.160s as a fact, so the query would see its own answer; remove the fact, or give the query "  \
    "a predicate of its own"

/* Fails with LRNN_NAN if a prediction is infinite or NaN. `example` is its number, or 0 if it has none. */
bool lrnn_check_prediction(lrnn_error *error, const char *atom, uint32_t example, const double *value, uint32_t size);

static inline bool lrnn_is_here(const lrnn_dataset *dataset, const lrnn_query *query) {
    return !dataset->communicator || dataset->examples[query->example].network;
}

static inline lrnn_link lrnn_query_link(const lrnn_dataset *dataset, const lrnn_query *query) {
    if (dataset->links)
        return (lrnn_link)dataset->links[query - dataset->queries];
    if (!query->is_derivable || query->output == LRNN_NONE)
        return LRNN_LINK_NONE;
    return lrnn_outputs(lrnn_network_schedule(dataset->examples[query->example].network))[query->output].link;
}

typedef struct {
    lrnn_grounder_options grounder;
    uint32_t threads;   /* changes neither the dataset nor which error is reported */
    bool needs_targets; /* a query without a target is an error */
    bool is_scored;     /* and so is one that sees its own answer */
    /* Only for lrnn_dataset_load, and may be NULL. Told of each chunk by one thread at a time; fails to stop. */
    bool (*progress)(void *user, lrnn_error *error, uint32_t examples, size_t bytes);
    void *progress_user;
    /* Only for lrnn_dataset_load. If `share_count` is not 0, it loads just the examples whose place in their file, from
     * 0, leaves the remainder `share`, and their queries. The others are skipped unread, but for their links. */
    uint32_t share, share_count;
    bool skips_forms; /* leaves each form_hash 0 */
    /* Only for lrnn_dataset_visit. */
    uint32_t first_example; /* those with a lower number are skipped unread */
    bool needs_no_queries;  /* examples without queries are shown too */
} lrnn_load_options;

/* Loads `count` pairs of files, such as training and validation data, or folds, as the parts of one dataset.
 * It borrows the heap, the model and the paths. NULL on failure; a message that names a place holds ": error: ". */
lrnn_dataset *lrnn_dataset_load(lrnn_heap *heap, const lrnn_model *model, const lrnn_data_files *files, uint32_t count,
                                const lrnn_load_options *options);
void lrnn_dataset_free(lrnn_dataset *dataset);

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

#endif

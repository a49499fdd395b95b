/* A model with its weights built in. All of it is constant, so any number of threads may use it. */
#ifndef LRNN_PREDICTOR_H
#define LRNN_PREDICTOR_H

#include "engine/database.h"
#include "predict/driver.h"
#include "predict/rows.h"

#include <stdio.h>

/* The atoms of one embedding that training saw, sorted by their arguments, byte by byte. */
typedef struct {
    uint32_t count;
    const char *const *arguments; /* atom after atom */
    const uint32_t *offsets;      /* of their weights */
    uint32_t other_offset;        /* of the weight of any other atom */
    bool others_are_untrained;    /* that weight is a stand-in, not the template's own */
} lrnn_embedded_atoms;

typedef struct {
    const lrnn_model *model;
    lrnn_ensemble weights;
    const lrnn_embedded_atoms *embedded;
    uint64_t recipe; /* of the training data, or 0: see data/folder.h */
} lrnn_predictor;

/* A program that acts as the trainer's `predict`. Returns its exit status. */
int lrnn_predictor_main(const lrnn_predictor *predictor, int count, char **arguments);

/* ---- The workspace ----
 *
 * What one thread needs to predict, kept from example to example: begin, state facts, ask, answer.
 *
 * A predictor's exports are thin wrappers of these calls. The first failure sticks until the next example begins. */

typedef struct {
    const char *atom;
    const double *value;
    uint32_t size;
    bool is_derivable;
} lrnn_predicted;

typedef struct {
    lrnn_heap heap;
    lrnn_budget budget;
    const lrnn_predictor *predictor;
    lrnn_loader loader;
    lrnn_inference inference;
    uint64_t untrained_count; /* uses of embedded atoms that training never saw */
    bool is_open;             /* an example has begun, and is not yet answered */
    bool has_added_fact;      /* by its predicate's number */

    lrnn_stream stream; /* over a caller's text */
    lrnn_chunk chunk;

    lrnn_words results; /* for each of the loader's queries, where its value starts in `elements` */
    LRNN_ARRAY(double) elements;
} lrnn_workspace;

/* Its first example has begun. It copies the allocator's budget. NULL if memory runs out. */
lrnn_workspace *lrnn_workspace_new(const lrnn_predictor *predictor, lrnn_allocator allocator);
void lrnn_workspace_free(lrnn_workspace *ws);

lrnn_status lrnn_workspace_begin(lrnn_workspace *ws);

/* `value` has the predicate's shape, or is NULL for the scalar 1. */
lrnn_status lrnn_workspace_state(lrnn_workspace *ws, uint32_t predicate, const char *const *constants,
                                 const double *value);
lrnn_status lrnn_workspace_set_type(lrnn_workspace *ws, const char *constant, const char *type);

/* NULL in place of a constant stands for any. */
lrnn_status lrnn_workspace_ask(lrnn_workspace *ws, uint32_t predicate, const char *const *constants);

lrnn_status lrnn_workspace_read_facts(lrnn_workspace *ws, const char *text);
lrnn_status lrnn_workspace_read_queries(lrnn_workspace *ws, const char *text);

/* Fills `results`, and ends the example. */
lrnn_status lrnn_workspace_answer(lrnn_workspace *ws);

/* Zeroed if there is no such result. */
lrnn_predicted lrnn_workspace_result(const lrnn_workspace *ws, size_t index);

/* Predicts the examples of files, and keeps none of them. It prints the rows in the order of the queries, and flushes
 * `out` before it waits for input. False, with the workspace's error set, on failure. */
bool lrnn_stream_predictions(FILE *out, lrnn_workspace *ws, const lrnn_data_files *files, bool is_json);

#endif

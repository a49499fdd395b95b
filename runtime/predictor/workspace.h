/* What one thread needs to predict, kept from example to example: begin, state facts, ask, answer.
 *
 * A predictor's exports are thin wrappers of these calls. The first failure sticks until the next example begins. */
#ifndef LRNN_WORKSPACE_H
#define LRNN_WORKSPACE_H

#include "data/loader.h"
#include "engine/budget.h"
#include "engine/evaluate.h"
#include "predictor/predictor.h"

typedef struct {
    uint32_t text, value; /* where they start in the workspace's texts and elements */
    uint32_t size;
    bool is_derivable;
} lrnn_kept_result;

typedef struct {
    const char *atom;
    const double *value;
    uint32_t size;
    bool is_derivable;
} lrnn_result;

typedef struct {
    lrnn_heap heap;
    lrnn_budget budget;
    const lrnn_predictor *predictor;
    lrnn_loader loader;
    lrnn_evaluator *evaluator;
    uint64_t untrained_count; /* uses of embedded atoms that training never saw */
    bool is_open;             /* an example has begun, and is not yet answered */
    bool has_added_fact;      /* by its predicate's number */

    lrnn_stream stream; /* over a caller's text */
    lrnn_chunk chunk;
    lrnn_words asked_terms, asked_starts; /* of each query: its predicate, then its terms */

    LRNN_ARRAY(lrnn_kept_result) results;
    lrnn_characters texts;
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
lrnn_result lrnn_workspace_result(const lrnn_workspace *ws, size_t index);

#endif

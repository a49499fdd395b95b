/* A ground example and its queries, and the one way in which they are predicted.
 *
 *     lrnn_inference inference = {.heap = heap, .evaluator = evaluator};
 *     lrnn_infer_with(&inference, weights);
 *     lrnn_begin_inference(&inference, example);
 *     for each query of the example:
 *         lrnn_predict_query(value, NULL, &inference, query);
 */
#ifndef LRNN_EXAMPLE_H
#define LRNN_EXAMPLE_H

#include "data/reader.h"
#include "engine/ensemble.h"
#include "engine/grounder.h"

typedef struct {
    const lrnn_network *network;    /* NULL if another rank has it */
    uint32_t number;                /* in its file, from 1; 0 if it came by calls */
    uint64_t facts_hash, form_hash; /* 0 unless they were asked for: see predict/hasher.h */
} lrnn_example;

/* ---- Queries ---- */

typedef struct {
    uint32_t example;   /* index in the dataset's examples */
    uint32_t output;    /* of that example's network; LRNN_NONE if the template does not mention its predicate */
    uint32_t size;      /* elements of its value, and of its target */
    uint32_t predicate; /* LRNN_NONE likewise */
    uint32_t line;      /* in the file that states it */
    uint8_t arity;
    uint8_t link; /* the lrnn_link of its output, kept here as the network may be on disk or with another rank */
    bool is_derivable;
    bool is_stated;         /* its example has the atom as a fact, which can reach its value */
    const double *target;   /* NULL if it has none; NaN is a gap, an element that is not known */
    const double *constant; /* without an output: the value of the fact that answers it, or NULL for zeros */
    const char *text;       /* such as "q(a,b)" */
} lrnn_query;

/* A query's names lie within its text, so its tuple takes little more room than that: after the text's zero come the
 * lengths of all names but the last, in 16 bits each. This is the size of the whole, for whoever copies it. */
static inline size_t lrnn_query_text_bytes(const lrnn_query *query) {
    return strlen(query->text) + 1 + query->arity * sizeof(uint16_t);
}

/* Sets the query's text, which goes into the arena, and its arity. `spelling` is scratch. */
bool lrnn_name_query(lrnn_query *query, lrnn_heap *heap, lrnn_arena *arena, lrnn_characters *spelling,
                     const lrnn_tuple *tuple, uint64_t variables);

/* The names point into the query's text. */
void lrnn_query_tuple(lrnn_tuple *tuple, const lrnn_query *query);

/* Asks a grounder a query whose predicate the template mentions. */
bool lrnn_ask_query(lrnn_grounder *grounder, const lrnn_query *query);

/* Whether it has a target that is not all gaps. */
bool lrnn_knows_target(const lrnn_query *query);

/* Whether scoring it would compare a known target with a value that rests on the same atom, as a fact. */
static inline bool lrnn_sees_own_answer(const lrnn_query *query) {
    return query->is_stated && lrnn_knows_target(query);
}

/* Takes the query's text. */
#define LRNN_OWN_ANSWER_MESSAGE                                                                                        \
    "the example states %.160s as a fact, so the query would see its own answer; remove the fact, or give the query "  \
    "a predicate of its own"

/* ---- Predicting ---- */

/* What one thread predicts with. Its owner sets the first two fields, and lrnn_end_inference frees the evaluator. */
typedef struct {
    lrnn_heap *heap; /* the evaluator's */
    lrnn_evaluator *evaluator;
    lrnn_ensemble weights;
    lrnn_mean_outputs means; /* only of several members */
    const lrnn_example *example;
    bool has_values, has_arguments; /* of that example */
} lrnn_inference;

/* Borrows the weights. Call it again whenever they change. */
static inline void lrnn_infer_with(lrnn_inference *inference, lrnn_ensemble weights) {
    inference->weights = weights;
    lrnn_use_weights(inference->evaluator, weights.first);
}

/* It may be zeroed. */
void lrnn_end_inference(lrnn_inference *inference);

static inline void lrnn_begin_inference(lrnn_inference *inference, const lrnn_example *example) {
    inference->example = example;
    inference->has_values = inference->has_arguments = false;
}

/* Writes the value of one of the example's queries, and what lrnn_read_argument gives for it; either may be NULL.
 * The network runs once, for the first query that needs it. Fails on a NaN, an infinite value, or if memory runs out.
 */
bool lrnn_predict_query(double *value, double *argument, lrnn_inference *inference, const lrnn_query *query);

/* Once a query is predicted, writes its value before its link, and returns the link. */
lrnn_link lrnn_predicted_logits(double *logits, const lrnn_inference *inference, const lrnn_query *query);

/* NULL if it has none. */
static inline const lrnn_output *lrnn_output_of(const lrnn_example *example, const lrnn_query *query) {
    return query->output == LRNN_NONE ? NULL : &lrnn_outputs(lrnn_network_schedule(example->network))[query->output];
}

/* The steps of that, for training and explaining, which run schedules of their own. */

/* After a forward pass has failed on a NaN, names the example in the message, and the query if the schedule is for it
 * alone. Returns false. */
bool lrnn_name_nan(lrnn_error *error, const lrnn_schedule *schedule, const lrnn_query *query, uint32_t number);

/* Writes the query's value before its link, and returns the link. `output` is the query's in the last forward pass, or
 * NULL if it has none. */
lrnn_link lrnn_read_logits(double *logits, const lrnn_evaluator *evaluator, const lrnn_query *query,
                           const lrnn_output *output);

/* Fails with LRNN_NAN if a prediction is infinite or NaN. `example` is its number, or 0 if it has none. */
bool lrnn_check_prediction(lrnn_error *error, const char *atom, uint32_t example, const double *value, uint32_t size);

#endif

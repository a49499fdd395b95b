/* A whole run of training: epochs of shuffled minibatches, watched on validation queries if there are any. */
#ifndef LRNN_FIT_H
#define LRNN_FIT_H

#include "learn/parameters.h"
#include "learn/selection.h"
#include "learn/train.h"

typedef struct {
    uint32_t epoch;   /* from 1 */
    uint32_t queries; /* trained on since the last report */
    bool ends_epoch;
    double loss;            /* the mean over the epoch so far */
    double validation_loss; /* NaN until it is first measured */
} lrnn_progress;

typedef struct {
    lrnn_training_options training;
    uint32_t epochs;
    bool shuffles;                                             /* before each epoch, from the parameters' seed */
    void (*report)(void *user, const lrnn_progress *progress); /* may be NULL */
    void *user;
} lrnn_fit_options;

/* Settings that suit this many training queries. */
uint32_t lrnn_default_batch(uint32_t query_count);
uint32_t lrnn_default_epochs(uint32_t query_count, uint32_t batch);
double lrnn_default_rate(lrnn_optimizer optimizer, uint32_t batch);

/* Trains in place. If `validation` has queries, it leaves the weights that had the least loss on them, else the last;
 * `kept_epoch` tells which, with 0 for those it started from. Embedded atoms that no training has reached become zero.
 * Unless there are no epochs, all queries need targets. Fails on a NaN, if no training query can be derived, or if
 * memory runs out. */
bool lrnn_fit(uint32_t *kept_epoch, lrnn_parameters *parameters, lrnn_heap *heap, const lrnn_selection *training,
              const lrnn_selection *validation, const lrnn_fit_options *options);

#endif

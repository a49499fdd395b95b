/* A whole run of training: epochs of shuffled minibatches, watched on validation queries if there are any, and started
 * again from other random weights if the settings say so. */
#ifndef LRNN_FIT_H
#define LRNN_FIT_H

#include "learn/monitor.h"
#include "learn/parameters.h"
#include "learn/selection.h"
#include "learn/settings.h"

typedef struct {
    uint32_t epochs;                       /* that the kept run took */
    uint32_t kept_epoch;                   /* 0 for the weights that it started from */
    uint32_t kept_run;                     /* from 1 */
    double training_loss, validation_loss; /* of the last epoch as it went, and of the kept one; NaN if there is none */
} lrnn_fit_result;

/* Trains in place, by complete settings. It leaves the weights that had the least loss on `validation` if that has
 * queries, else the last of the run with the least training loss. Embedded atoms that no training has reached become
 * zero. Unless there are no epochs, all queries need targets. Reports number its runs on from `runs_before`.
 * After a failure the weights are those that it started from; after an interruption, those that it had.
 * If the settings name a checkpoint, it saves that at intervals and when interrupted, and may resume from it. */
bool lrnn_fit(lrnn_fit_result *result, lrnn_parameters *parameters, lrnn_heap *heap, const lrnn_selection *training,
              const lrnn_selection *validation, const lrnn_settings *settings, lrnn_monitor *monitor,
              uint32_t runs_before);

#endif

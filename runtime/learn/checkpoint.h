/* Saves all that a run of training depends on, and goes on from it to the same bytes. See docs/checkpoints.md. */
#ifndef LRNN_CHECKPOINT_H
#define LRNN_CHECKPOINT_H

#include "learn/fitting.h"

/* Whether the settings resume an early checkpoint: one without a hash of its facts. Its run goes on as it began, so
 * with a validation share that was drawn query by query, and with dropout by the places of neurons. */
bool lrnn_resumes_early_checkpoint(const lrnn_settings *settings);

/* The loss that such a run has for all its targets, where none is named. */
lrnn_loss lrnn_early_default_loss(const lrnn_settings *settings);

/* Call it on the state in which the first run starts. It resumes if the settings ask and there is a checkpoint, and
 * then sets `has_file`. Otherwise it moves an unfinished one out of the way. */
bool lrnn_begin_checkpoints(lrnn_fitting *fit);

/* Saves if the interval has passed or the caller has interrupted; at the finish, if there is a file to bring up to date
 * or the settings ask for one. A failure is told to the monitor, and training goes on. */
void lrnn_checkpoint_if_due(lrnn_fitting *fit);

#endif

/* The state of a run of training, which fit.c moves on and checkpoint.c saves and restores. A resumed run ends in the
 * same bytes as one that was never stopped: see docs/checkpoints.md. It is only for this folder.
 *
 * An early checkpoint is one of a release that did not hash the facts. Its run goes on as it began. */
#ifndef LRNN_CHECKPOINT_H
#define LRNN_CHECKPOINT_H

#include "train/fit.h"

/* Hashes that tell whether two runs are the same run. */
typedef struct {
    uint64_t queries; /* of the datasets, with their targets */
    uint64_t split;   /* which of them train and which validate, in what order and with what factors */
    uint64_t facts;   /* of the datasets' examples */

    /* What stands for the facts in an early checkpoint, which has no hash of them. */
    uint64_t networks;
    uint64_t stages; /* networks can be compared only if this is equal: it changes with how a template is compiled */
} lrnn_identity;

/* All but the networks and the stages. */
lrnn_identity lrnn_identify_data(const lrnn_selection *training, const lrnn_selection *validation);

/* Adds those. With `asks_more`, training grounds queries of its own, so facts count that lie beneath none of these. */
bool lrnn_identify_networks(lrnn_identity *identity, lrnn_heap *heap, lrnn_parameters *parameters,
                            const lrnn_selection *training, const lrnn_selection *validation, bool asks_more);

/* Of the template's rates, which decide training, though no weights file or network holds them. */
uint64_t lrnn_hash_dropout(const lrnn_model *model);

typedef struct {
    lrnn_parameters *parameters;
    lrnn_heap *heap;
    const lrnn_settings *settings;
    lrnn_monitor *monitor;
    lrnn_communicator *communicator; /* or NULL. With one there is a monitor, and all ranks hold the same state */
    const lrnn_selection *training, *validation;
    uint32_t runs_before;
    lrnn_training_set training_set, validation_set;
    size_t block_bytes;
    void *start, *best_of_run, *best; /* copies of the parameter block; the last two only where they are needed */
    uint32_t stride;                  /* queries between two looks at the clock */

    /* Of all runs. */
    uint32_t run; /* from 1 */
    uint32_t is_finished;
    lrnn_random seeds;
    lrnn_fit_result kept;
    double kept_loss;

    /* Of this run. Its seed is the optimiser's. */
    lrnn_optimiser optimiser;
    lrnn_selection order;
    lrnn_random random;
    lrnn_progress report;
    uint32_t epoch, done; /* the epochs that have ended, and the queries of the next that have been trained on */
    double loss_sum;      /* of those queries */
    double least_loss;
    uint32_t best_epoch;

    /* Of checkpoints. */
    const char *path; /* NULL if there are none */
    bool has_file, has_identity;
    bool is_early; /* it resumes a checkpoint without a hash of its facts, and keeps to that form */
    double due;
    lrnn_identity identity;
    uint64_t start_hash;
} lrnn_fitting;

/* The loss that a run from an early checkpoint has for all its targets, where none is named. */
lrnn_loss lrnn_early_default_loss(const lrnn_settings *settings);

/* Call it on the state in which the first run starts. It resumes if the settings ask and there is a checkpoint, and
 * then sets `has_file`. Otherwise it moves an unfinished one out of the way. */
bool lrnn_begin_checkpoints(lrnn_fitting *fit);

/* Saves if the interval has passed or the caller has interrupted; at the finish, if there is a file to bring up to date
 * or the settings ask for one. A failure is told to the monitor, and training goes on. */
void lrnn_checkpoint_if_due(lrnn_fitting *fit);

#endif

/* The state of lrnn_fit, which fit.c moves on and checkpoint.c saves and restores. */
#ifndef LRNN_FITTING_H
#define LRNN_FITTING_H

#include "learn/course.h"
#include "learn/fit.h"
#include "learn/identity.h"
#include "learn/random.h"
#include "team/team.h"

typedef struct {
    lrnn_parameters *parameters;
    lrnn_heap *heap;
    const lrnn_settings *settings;
    lrnn_monitor *monitor;
    lrnn_team *team; /* or NULL. With one there is a monitor, and all ranks hold the same state */
    const lrnn_selection *training, *validation;
    uint32_t runs_before;
    lrnn_course course, check;
    size_t block_bytes;
    void *start, *best_of_run, *best; /* copies of the parameter block; the last two only where they are needed */
    uint32_t stride;                  /* queries between two looks at the clock */

    /* Of all runs. */
    uint32_t run; /* from 1 */
    uint32_t is_finished;
    lrnn_random seeds;
    lrnn_fit_result kept;
    double kept_loss;

    /* Of this run. Its seed is the descent's. */
    lrnn_descent descent;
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

#endif

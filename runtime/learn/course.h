/* Some queries made ready for training or for validation: weighed, and with their negatives if the settings draw any.
 */
#ifndef LRNN_COURSE_H
#define LRNN_COURSE_H

#include "learn/batch.h"
#include "learn/sampling.h"
#include "learn/train.h"
#include "learn/weighting.h"

/* Empty when zeroed. */
typedef struct {
    lrnn_heap *heap;
    lrnn_parameters *parameters;
    const lrnn_selection *queries;
    lrnn_settings settings;
    lrnn_losses losses;
    lrnn_query_weights weights;
    double loss_scale; /* for the descent */
    bool shuffles_by_example;
    lrnn_shuffler shuffler;
    lrnn_sampler *sampler;
    lrnn_training *training;
} lrnn_course;

/* The settings are complete, and the queries have targets. To train, pass no `training`: the embedded atoms beneath the
 * queries then become known. To validate, pass the training queries. End it even if this fails. */
bool lrnn_course_begin(lrnn_course *course, lrnn_heap *heap, lrnn_parameters *parameters, const lrnn_selection *queries,
                       const lrnn_selection *training, const lrnn_settings *settings);
void lrnn_course_end(lrnn_course *course);

/* Puts some of its queries in the order of an epoch: see lrnn_join_examples. */
bool lrnn_course_shuffle(lrnn_course *course, lrnn_random *random, uint32_t *queries, uint32_t count);

/* Takes a step for each `batch` of some of its queries, and adds up their losses. Always pass the same descent. */
bool lrnn_course_train(lrnn_course *course, lrnn_descent *descent, const uint32_t *queries, uint32_t count,
                       uint32_t batch, double *loss_sum);

/* The mean loss of its queries, weighed as in training. */
bool lrnn_course_loss(double *mean, lrnn_course *course);

#endif

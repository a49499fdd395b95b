/* What one thread needs to evaluate the queries of a dataset, for prediction and training alike. */
#ifndef LRNN_WORKER_H
#define LRNN_WORKER_H

#include "engine/evaluate.h"
#include "predict/dataset.h"
#include "score/loss.h"

/* It has a heap of its own, so it must not move once started. */
typedef struct {
    lrnn_heap heap;
    const lrnn_dataset *dataset;
    lrnn_evaluator *evaluator;
    LRNN_ARRAY(double) scratch;
} lrnn_worker;

/* Takes the allocator and the limit of `parent`. Stop it even if this fails. */
bool lrnn_worker_start(lrnn_worker *worker, const lrnn_heap *parent, const lrnn_model *model,
                       const lrnn_dataset *dataset);
void lrnn_worker_stop(lrnn_worker *worker);

/* A forward pass whose error names the query's example, and the query too if the schedule is for it alone. */
bool lrnn_worker_forward(lrnn_worker *worker, const lrnn_schedule *schedule, const lrnn_query *query);

/* In these three, `output` is the query's in the last forward pass, or NULL if it has none. The first fails if the
 * value is infinite; `example` is the number for its message. The second follows lrnn_compute_arguments. */
bool lrnn_worker_read(double *elements, lrnn_worker *worker, const lrnn_query *query, const lrnn_output *output,
                      uint32_t example);
void lrnn_worker_read_argument(double *elements, const lrnn_worker *worker, const lrnn_query *query,
                               const lrnn_output *output);

/* Adds the query's loss to `sum`. Returns its slope, which is good until the next call, or NULL if memory runs out. */
double *lrnn_worker_loss(double *sum, lrnn_worker *worker, lrnn_loss loss, const lrnn_query *query,
                         const lrnn_output *output);

static inline size_t lrnn_schedule_size(const lrnn_schedule *schedule) {
    const uint32_t words = schedule->packed_count ? schedule->packed_count : schedule->operand_count;
    return (size_t)((const char *)(lrnn_operands(schedule) + words) - (const char *)schedule);
}

#endif

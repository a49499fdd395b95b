/* Decides whether a job gains from a GPU, by a rough reckoning from its schedules.
 *
 * It times nothing, and assumes a large CPU whatever the machine has. So the same job on the same idle GPU always gets
 * the same choice, and with it the same bytes, and a doubtful one stays on the CPU. */
#ifndef LRNN_RECKONING_H
#define LRNN_RECKONING_H

#include "engine/model.h"

/* Of one epoch. Empty when zeroed. */
typedef struct {
    double flops, operands;       /* the second counts elements */
    double words, cut_words;      /* of schedules, that are translated once and at every step */
    double bytes;                 /* of all examples in one batch */
    double most_runs, most_bytes; /* of one example */
} lrnn_epoch_work;

/* With `is_cut`, each step makes a schedule of its own from this one. */
void lrnn_reckon_example(lrnn_epoch_work *work, const lrnn_model *model, const lrnn_schedule *schedule, bool is_cut);

/* `flops` is the GPU's peak. The first counts the time to open it. The second is for a GPU that is open: each member of
 * an ensemble goes forward once, through so many batches. */
bool lrnn_training_gains(lrnn_epoch_work work, double steps, double epochs, double flops);
bool lrnn_predicting_gains(lrnn_epoch_work work, double batches, double members, double flops);

#endif

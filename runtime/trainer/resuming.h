/* What `train` adds to the checkpoints of the C API: a default file, signals, the log, and messages. */
#ifndef LRNN_RESUMING_H
#define LRNN_RESUMING_H

#include "trainer/job.h"

/* Does nothing when zeroed. It must not move once started. */
typedef struct {
    lrnn_job *job;
    lrnn_progress_callback *show_progress; /* the job's */
    bool is_watching;                      /* for signals */
    bool has_file, is_current;             /* whether the run has a checkpoint, and the last try to save it went well */
} lrnn_resuming;

/* Names the checkpoint and checks that it can be written. Call it before the data is loaded. */
bool lrnn_start_resuming(lrnn_resuming *resuming, lrnn_job *job);

/* Opens --log. With checkpoints, its records stay until it is known which of them belong to this run. */
bool lrnn_open_training_log(lrnn_resuming *resuming, lrnn_job *job);

/* Call it once training has ended, and the weights are saved or will not be. It removes a checkpoint that has served,
 * or says how to go on from it. After SIGINT or SIGTERM it ends the process by that signal. */
void lrnn_end_resuming(lrnn_resuming *resuming, bool are_weights_saved);

#endif

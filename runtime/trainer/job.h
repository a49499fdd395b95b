/* One run of the trainer, and the steps that its commands share. A step that fails sets the heap's error. */
#ifndef LRNN_JOB_H
#define LRNN_JOB_H

#include "learn/cross_validation.h"
#include "trainer/options.h"
#include "trainer/progress.h"

typedef struct {
    const lrnn_model *model;
    lrnn_options options;
    lrnn_heap heap;
    lrnn_parameters *parameters;
    lrnn_data_layout layout;
    lrnn_dataset *dataset;
    double load_s;
    lrnn_display display;
} lrnn_job;

/* Gets the weights and finds the data. End the job even if this fails. */
bool lrnn_job_start(lrnn_job *job);
void lrnn_job_end(lrnn_job *job);

lrnn_load_options lrnn_job_load_options(const lrnn_job *job, bool needs_targets);

/* Reads and grounds, with no warnings. The caller frees the result. */
lrnn_dataset *lrnn_job_read(lrnn_job *job, const lrnn_data_files *files, uint32_t count, bool needs_targets);

/* The same for the job's own dataset, with warnings. */
bool lrnn_job_load(lrnn_job *job, const lrnn_data_files *files, uint32_t count, bool needs_targets);

/* Each fails if a warning that it gives is an error. */
bool lrnn_job_warn_of_data(lrnn_job *job, const lrnn_dataset *dataset, const lrnn_warning_levels *warnings);
bool lrnn_job_warn_of_unseen(lrnn_job *job, uint32_t count);
bool lrnn_job_warn_if_random(lrnn_job *job);

/* Takes --loss if it is given. Fails if there are no queries. */
bool lrnn_job_objective(lrnn_objective *objective, lrnn_job *job, const lrnn_selection *queries);

/* Fills in the defaults, announces them, and starts the display. `splits` are what will be trained on. */
lrnn_fit_options lrnn_job_begin_fitting(lrnn_job *job, const lrnn_split *splits, uint32_t count, lrnn_loss loss);

/* The commands. */
bool lrnn_run_train(lrnn_job *job);
bool lrnn_run_predict(lrnn_job *job);
bool lrnn_run_eval(lrnn_job *job);
bool lrnn_run_cv(lrnn_job *job);
bool lrnn_run_ground(lrnn_job *job);
bool lrnn_run_explain(lrnn_job *job);
bool lrnn_run_weights(lrnn_job *job);

#endif

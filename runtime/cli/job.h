/* One run of the trainer, and the steps that its commands share. A step that fails sets the heap's error.
 *
 * Learning goes through the C API. Only the commands that look inside a model reach past it, to the parameters. */
#ifndef LRNN_JOB_H
#define LRNN_JOB_H

#include "api/instance.h"
#include "cli/options.h"
#include "cli/progress.h"

typedef struct {
    lrnn_options options;
    lrnn_instance *instance;
    lrnn_heap *heap; /* the instance's */
    lrnn_data_layout layout;
    LRNN_ARRAY(lrnn_data *) data;
    lrnn_warning_levels warnings; /* in force now */
    bool has_fatal_warning, saves_to_stdout;
    double load_s;
    lrnn_display display;
} lrnn_job;

/* Sets the options, gets the weights and finds the data. End the job even if this fails. */
bool lrnn_job_start(lrnn_job *job);
void lrnn_job_end(lrnn_job *job);

/* Whether the last call of the API went well, and gave no warning that is an error. */
bool lrnn_job_goes_on(lrnn_job *job);

/* The same for a call that returns JSON. The caller owns the result, which is NULL on failure. */
json_t *lrnn_job_result(lrnn_job *job, const char *json);

/* Sets "files" in `scores` to the paths of the examples and queries that were scored. */
bool lrnn_job_name_files(json_t *scores, lrnn_job *job, const lrnn_data_files *files, uint32_t count);

/* The test files if there are any, else the training files; or the other way round. NULL if there are neither. */
const lrnn_data_files *lrnn_job_files(lrnn_job *job, bool prefers_test);

/* Returns false. */
bool lrnn_job_refuse_no_queries(lrnn_job *job, const lrnn_data_files *files);

/* Reads and grounds these as the parts of one data, which the job owns. NULL on failure. */
lrnn_data *lrnn_job_load(lrnn_job *job, const lrnn_data_files *files, uint32_t count, bool needs_targets);

/* The same, with no warning but perhaps that of queries that cannot be derived. */
lrnn_data *lrnn_job_load_quietly(lrnn_job *job, const lrnn_data_files *files, bool warns_of_queries);

/* Appends the numbers of the queries of one part. */
bool lrnn_job_list_part(lrnn_words *queries, lrnn_job *job, const lrnn_data *data, uint32_t part);

/* No subset at all if there are no queries. */
static inline lrnn_subset lrnn_subset_of(lrnn_data *data, const lrnn_words *queries) {
    return (lrnn_subset){queries->count ? data : NULL, queries->items, queries->count};
}

/* Whether scores will have ranks. */
bool lrnn_job_ranks(const lrnn_job *job);

/* For what was read past the API, and may be NULL after a failure. Frees it. */
bool lrnn_job_warn_of_dataset(lrnn_job *job, lrnn_dataset *dataset);

/* Fails if writing `what` there would overwrite a file that the job reads. It may be that of --weights. */
bool lrnn_job_check_output(lrnn_job *job, const char *path, const char *what);

/* Whether --weights is this file. */
bool lrnn_job_starts_from(const lrnn_job *job, const char *path);

/* Fails if -o cannot be written now. Ask again after loading, as a cache may have made a folder there. */
bool lrnn_job_claim_output(lrnn_job *job, const struct lrnn_file_kind *kind);

/* Once -o is saved: if it is standard output too, what is printed next goes to standard error, so as not to spoil it.
 */
void lrnn_job_leave_output(const lrnn_job *job);

/* Opens --log, if it is given. */
bool lrnn_job_open_log(lrnn_job *job);

/* The commands. */
bool lrnn_run_train(lrnn_job *job);
bool lrnn_run_predict(lrnn_job *job);
bool lrnn_run_eval(lrnn_job *job);
bool lrnn_run_cv(lrnn_job *job);
bool lrnn_run_ground(lrnn_job *job);
bool lrnn_run_explain(lrnn_job *job);
bool lrnn_run_weights(lrnn_job *job);
bool lrnn_run_prune(lrnn_job *job);

/* ---- Ranks ---- */

/* How the trainer starts as one of several ranks. */

/* Fails if a launcher has started several of a trainer that cannot reach the others: each would do all the work. */
bool lrnn_check_alone(lrnn_error *error);

/* What a follower prints, the leader prints too. */
void lrnn_silence_follower(void);

/* lrnn_job_start, after which the instance has the communicator only if the ranks share the work. If they do not, the
 * communicator is left, and a follower has nothing to do. `arguments` ends with NULL. */
bool lrnn_job_start_in_communicator(lrnn_job *job, lrnn_communicator *communicator, char **arguments);

/* ---- Resuming ---- */

/* What `train` adds to the checkpoints of the C API: a default file, signals, the log, and messages. */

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

/* ---- Side files ---- */

/* The small files that go with data: weights of queries, and folds. A failure sets the heap's error. */

/* Applies --query-weights, if it is given: a number for each query of the data's first `parts` parts, in order. */
bool lrnn_read_query_weights(lrnn_job *job, lrnn_data *data, uint32_t parts);

typedef struct {
    lrnn_words training, validation, test;
} lrnn_listed_fold;

typedef LRNN_ARRAY(lrnn_listed_fold) lrnn_listed_folds;

/* Appends the folds of a JSON file. The caller frees them even if this fails. */
bool lrnn_read_splits(lrnn_listed_folds *folds, lrnn_heap *heap, const char *path, uint32_t query_count);

#endif

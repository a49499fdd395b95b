/* The trainer: a front over the typed calls of api/instance.h.
 *
 * run.c reads the command line, starts a job and calls the command. A command loads the job's data, makes a typed call,
 * and prints the result as a table or as JSON. A step that fails sets the heap's error. */
#ifndef LRNN_JOB_H
#define LRNN_JOB_H

#include "base/output_file.h"
#include "base/threads.h"
#include "cli/options.h"
#include "cli/print.h"

/* ---- Progress ---- */

/* Shows how long work goes, on standard error: one line that is redrawn on a terminal, or else a few plain ones about
 * training. It also keeps the log of epochs. */
typedef struct {
    FILE *log;      /* or NULL */
    bool keeps_log; /* opening it leaves its records, until lrnn_display_cut_log */
    bool resumes;   /* set it before the first report of a run that does */
    uint32_t epoch_count;
    double best_epoch_s, all_epochs_s;

    /* Private. */
    bool is_terminal, has_folds, logs_csv, has_phase;
    int drawn_width;
    double start, shown_at, epoch_start, first_done, last_done, logged_s;
} lrnn_display;

lrnn_display lrnn_display_start(bool has_folds);

/* CSV if the name ends in .csv, else JSON lines. False, with errno set, on failure. The caller closes `log`.
 * If the file is open already as the descriptor `stream`, which is otherwise -1, records join what is written there. */
bool lrnn_display_open_log(lrnn_display *display, const char *path, int stream);

/* Keeps just the records up to this epoch, from which a run goes on. */
void lrnn_display_cut_log(lrnn_display *display, const char *path, uint32_t run, uint32_t epoch);

void lrnn_display_report(lrnn_display *display, const lrnn_progress *progress);

/* Both move off the line that it drew. The second also ends a phase. */
void lrnn_display_leave_line(lrnn_display *display);
void lrnn_display_break(lrnn_display *display);

extern const lrnn_file_kind lrnn_log_kind;

/* ---- The job ---- */

/* One run of the trainer. */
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

/* ---- Data ---- */

/* The test files if there are any, else the training files; or the other way round. NULL if there are neither. */
const lrnn_data_files *lrnn_job_files(lrnn_job *job, bool prefers_test);

/* These files as the parts of one data, which the job owns. The second also grounds it. NULL on failure. */
lrnn_data *lrnn_job_data(lrnn_job *job, const lrnn_data_files *files, uint32_t count);
lrnn_data *lrnn_job_load(lrnn_job *job, const lrnn_data_files *files, uint32_t count, bool needs_targets);

/* The same for one pair of files, with no warning but perhaps that of queries that cannot be derived. */
lrnn_data *lrnn_job_load_quietly(lrnn_job *job, const lrnn_data_files *files, bool warns_of_queries);

/* Loads the training files, and the validation files as a second part, and applies --query-weights. */
lrnn_data *lrnn_job_load_training(lrnn_job *job);

/* Loads the test files, if there are any, and fails unless they and the validation files of `data` are held out. */
bool lrnn_job_load_test(lrnn_data **test, lrnn_job *job, lrnn_data *data);

/* Applies --query-weights, if it is given: a number for each query of the data's first `parts` parts, in order. */
bool lrnn_job_weigh_queries(lrnn_job *job, lrnn_data *data, uint32_t parts);

/* Reads a small file, and returns its text after any byte-order mark, or NULL. The caller frees `text` either way. */
const char *lrnn_read_side_file(lrnn_characters *text, lrnn_heap *heap, const char *path);

/* Appends the numbers of the queries of one part, if the data has that part. The second leaves out those without a
 * target. */
bool lrnn_job_list_part(lrnn_words *queries, lrnn_job *job, const lrnn_data *data, uint32_t part);
bool lrnn_job_list_known(lrnn_words *queries, lrnn_job *job, const lrnn_data *data, uint32_t part);

/* No subset at all if there are no queries. */
static inline lrnn_subset lrnn_subset_of(lrnn_data *data, const lrnn_words *queries) {
    return (lrnn_subset){queries->count ? data : NULL, queries->items, queries->count};
}

/* Whether this is `train --epochs 0`, which needs no targets. */
static inline bool lrnn_job_only_saves(const lrnn_job *job) {
    return job->options.command == LRNN_COMMAND_TRAIN && lrnn_trains_no_epochs(job->instance);
}

/* As JSON, or else as a table with this title. */
void lrnn_job_print(const lrnn_job *job, const char *title, const lrnn_evaluation *evaluation);

/* ---- Output files ---- */

/* Fails if writing `what` there would overwrite a file that the job reads. It may be that of --weights. */
bool lrnn_job_check_output(lrnn_job *job, const char *path, const char *what);

/* Whether --weights is this file. */
bool lrnn_job_starts_from(const lrnn_job *job, const char *path);

/* Fails if -o cannot be written now. Ask again after loading, as a cache may have made a folder there. */
bool lrnn_job_claim_output(lrnn_job *job, const lrnn_file_kind *kind);

/* Call it once -o is saved. If that is standard output, what is printed next goes to standard error instead. */
void lrnn_job_leave_output(const lrnn_job *job);

/* Opens --log, if it is given. */
bool lrnn_job_open_log(lrnn_job *job);

/* ---- The commands ---- */

bool lrnn_run_train(lrnn_job *job);
bool lrnn_run_predict(lrnn_job *job);
bool lrnn_run_eval(lrnn_job *job);
bool lrnn_run_cv(lrnn_job *job);
bool lrnn_run_ground(lrnn_job *job);
bool lrnn_run_explain(lrnn_job *job);
bool lrnn_run_weights(lrnn_job *job);
bool lrnn_run_prune(lrnn_job *job);
bool lrnn_run_describe(lrnn_job *job);

#endif

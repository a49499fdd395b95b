/* What stands behind the handles of lrnn.h, and the typed calls that the C API and the trainer share.
 *
 * A typed call fills in a struct, and the front that made it prints that struct. So lrnn_subset_score is
 * lrnn_evaluate_subset and then lrnn_put_evaluation, and the command `eval` is lrnn_evaluate_subset and then a table.
 * A call that fails sets the error of the instance's heap. */
#ifndef LRNN_INSTANCE_H
#define LRNN_INSTANCE_H

#include "base/format.h"
#include "base/output_file.h"
#include "base/settings.h"
#include "dataset/columns.h"
#include "dataset/communicator.h"
#include "dataset/monitor.h"
#include "device/device.h"
#include "explain/explain.h"
#include "score/score.h"
#include "train/fit.h"
#include "train/train.h"
#include "weights/file.h"

#include <jansson.h>

struct lrnn_instance {
    const lrnn_model *model;
    lrnn_heap heap;
    lrnn_budget budget; /* shared by that heap and by every heap with its allocator */
    uint64_t machine_bytes;
    uint32_t default_threads;
    lrnn_parameters *parameters;
    lrnn_settings settings;
    char *texts[LRNN_SETTING_COUNT]; /* the values of the settings that the caller gave */
    lrnn_devices devices;
    lrnn_monitor monitor;
    lrnn_communicator *communicator; /* NULL except in a trainer under MPI */
    lrnn_warning_callback *warn;
    lrnn_error refusal;          /* why this instance can never run, if it cannot */
    lrnn_text_file result;       /* the last text returned */
    json_t *stable_rule_names;   /* NULL until they are asked for */
    lrnn_weight_name weight_key; /* the last one returned */
    lrnn_reals gradient;
    uint32_t warned_tensors; /* the number of tensors at the last warning of unseen atoms */

    /* For the caller's own loop. A change of the options or the weights ends one loop, and numbers the next. */
    lrnn_optimiser optimiser;
    uint64_t loop, epoch_count;
};

struct lrnn_data {
    lrnn_instance *instance;
    lrnn_origin origin;
    LRNN_ARRAY(lrnn_data_files) files;
    lrnn_columns columns;
    lrnn_arena copies;     /* of what the caller passed */
    lrnn_dataset *dataset; /* NULL until it is ground */
    lrnn_dataset *listed;  /* NULL, or its queries without networks: see lrnn_select_known_atoms */
    bool needs_targets;    /* so that loading can show the place of a query without one */
    bool skips_forms;      /* it will not be split, so its examples need no form_hash */

    bool knows_recipe;
    const char *imported_file; /* one that has the origin's recipe */

    /* For the caller's own loop. */
    LRNN_ARRAY(bool) is_noted; /* for each query: it is in the weights' provenance */
    lrnn_selection all;
    lrnn_training_set training_set;     /* on `all` */
    uint64_t noted_loop, prepared_loop; /* the loops that `is_noted` and `training_set` are good for */
};

/* ---- The instance ---- */

/* Every call starts with this, and goes on only if it gives true. */
bool lrnn_begin_call(lrnn_instance *instance);

/* A call that returns text writes it between these two. The second gives NULL if the call has failed. */
bool lrnn_begin_result(lrnn_json *json, lrnn_instance *instance);
const char *lrnn_end_result(lrnn_instance *instance);

/* The settings with their defaults filled in, except for the defaults that depend on the data. */
lrnn_settings lrnn_settings_of(const lrnn_instance *instance);

lrnn_scoring lrnn_scoring_of(const lrnn_instance *instance);

/* Opens the device that the options name, if they name one. */
bool lrnn_require_device(lrnn_instance *instance);

/* Ends the caller's own loop, if there is one. */
void lrnn_forget_optimiser(lrnn_instance *instance);

/* Passes on a failure of the parameters. Returns whether there was none. */
bool lrnn_check_parameters(lrnn_instance *instance);

/* Fails if some weight is random and untrained, unless the options allow that. */
bool lrnn_check_learned(lrnn_instance *instance);

/* Fails if the weights are an ensemble. `what` starts the message, as in "pruning". */
bool lrnn_check_one_member(lrnn_instance *instance, const char *what);

/* These call the warning callback. The last is silent unless embedded atoms have been met since it last spoke. */
bool lrnn_warn_of_dataset(lrnn_instance *instance, const lrnn_dataset *dataset);
void lrnn_warn_of_unseen(const lrnn_instance *instance, uint32_t count, bool in_folds);
void lrnn_warn_of_new_atoms(lrnn_instance *instance);

/* ---- Data ---- */

typedef struct {
    lrnn_monitor *monitor;
    double bytes, all_bytes;
} lrnn_load_progress;

/* How the instance reads these files. The options borrow `progress`. */
lrnn_load_options lrnn_loading_for(lrnn_load_progress *progress, lrnn_instance *instance, const lrnn_data_files *files,
                                   uint32_t count);

/* Returns false. */
bool lrnn_refuse_no_queries(lrnn_error *error, const lrnn_data_files *files);

/* Grounds the data if that is still to do. */
bool lrnn_require_ground(lrnn_data *data);

/* Adds the subset's queries to an empty selection, which the caller frees either way. With `needs_targets`, fails if
 * there are none, or one has no target. */
bool lrnn_select_subset(lrnn_selection *selection, lrnn_instance *instance, const lrnn_subset *subset,
                        bool needs_targets);

/* The same for a call that uses no weights, and so does not compare their recipe with the data's. */
bool lrnn_list_subset(lrnn_selection *selection, lrnn_instance *instance, const lrnn_subset *subset);

/* Selects all its queries, for their atoms alone. If the data is not ground yet, it is only read. */
bool lrnn_select_known_atoms(lrnn_selection *selection, lrnn_instance *instance, lrnn_data *data);

/* Fails unless their values have `size` elements in all. */
bool lrnn_check_size(lrnn_instance *instance, const lrnn_selection *queries, size_t size);

/* The first finds the data's recipe, and fails if its files differ in it, or the weights have another. After that, the
 * second fails if training data of the recipe `trained` comes from another import. */
bool lrnn_check_data_recipe(lrnn_data *data);
bool lrnn_has_recipe(const lrnn_data *data, uint64_t trained);

/* ---- Learning ---- */

/* With `epochs` 0, a fit needs no targets, and only settles which embedded atoms are known. */
static inline bool lrnn_trains_no_epochs(const lrnn_instance *instance) {
    return instance->settings.texts[LRNN_SETTING_EPOCHS] && instance->settings.epochs == 0;
}

/* Scores, and all that printing them needs. Start it zeroed, and free its scores even after a failure. */
typedef struct {
    bool is_scored;
    bool is_sampled; /* against negatives, so it has only the mean loss */
    lrnn_scores scores;
    uint32_t folds, repeats;      /* if these are means, which have deviations; else 0 */
    const lrnn_data_files *files; /* that were scored: only the trainer names them */
    uint32_t file_count;
} lrnn_evaluation;

typedef enum { LRNN_ROLE_TRAINING, LRNN_ROLE_VALIDATION, LRNN_ROLE_TEST, LRNN_ROLE_COUNT } lrnn_role;

/* Empty when zeroed. End it with lrnn_fitted_free, even after a failure. */
typedef struct {
    lrnn_fit_result run;
    lrnn_settings settings;                 /* as used; good until an option is set */
    lrnn_evaluation sides[LRNN_ROLE_COUNT]; /* only the trainer scores a test */
} lrnn_fitted;

void lrnn_fitted_free(lrnn_fitted *fitted);

/* The typed calls behind lrnn_subset_fit and lrnn_subset_score. If `after` is not NULL, the scores have its loss. */
bool lrnn_fit_subset(lrnn_fitted *result, const lrnn_subset *training, const lrnn_subset *validation);
bool lrnn_evaluate_subset(lrnn_evaluation *result, const lrnn_subset *subset, lrnn_data *const *known,
                          size_t known_count, const lrnn_fitted *after);

/* The typed calls behind lrnn_subset_cross_validate and lrnn_data_cross_validate. `validation` is NULL, or queries of
 * the same data that serve every fold. */
bool lrnn_evaluate_folds(lrnn_evaluation *result, const lrnn_subset *subset, const uint32_t *folds,
                         const lrnn_subset *validation);
bool lrnn_evaluate_splits(lrnn_evaluation *result, lrnn_data *data, const lrnn_fold *folds, size_t count);

/* ---- Reading data without keeping it ---- */

typedef struct {
    lrnn_value_callback *take;
    bool (*pause)(lrnn_error *error); /* NULL, or called when no more values are at hand */
    void *user;
    bool waits_for_warnings; /* the values are spilled until all the data is read and warned of */
    bool hides_progress;
} lrnn_value_sink;

/* The typed call behind lrnn_data_stream. */
bool lrnn_stream_values(lrnn_data *data, const lrnn_value_sink *sink);

/* Scores one pair of files in constant memory, without ranks. With `is_held_out`, it refuses a query that the weights
 * were trained on. */
bool lrnn_evaluate_stream(lrnn_evaluation *result, lrnn_data *data, bool is_held_out);

/* `example` counts from 1. */
typedef void lrnn_report_printer(FILE *out, const lrnn_report *report, uint32_t example, uint32_t real_size);

/* The typed call behind lrnn_data_explain. The text becomes the instance's result. Unless `out` is NULL, the text is
 * also written there, before any warnings. */
bool lrnn_explain_data(FILE *out, lrnn_data *data, const lrnn_explain_options *options, lrnn_report_printer *print);

/* ---- Results ---- */

/* "train", "validation" or "test". */
const char *lrnn_role_name(lrnn_role side);

static inline bool lrnn_has_metric(const lrnn_evaluation *evaluation, lrnn_metric metric) {
    return evaluation->is_sampled ? metric == LRNN_METRIC_LOSS
                                  : lrnn_task_has(evaluation->scores.objective.task, metric);
}

/* Goes through the targets in the template's order, from LRNN_NONE to LRNN_NONE. */
uint32_t lrnn_next_target(const lrnn_scores *scores, uint32_t previous);

/* Pair `index / 2` has its examples at the even index, and its queries at the odd one. NULL if there are no queries, or
 * if the pair before has the same examples. */
const char *lrnn_path_at(const lrnn_data_files *files, uint32_t index);

/* Results as JSON. */
void lrnn_put_files(lrnn_json *json, const lrnn_data_files *files, uint32_t count);
void lrnn_put_evaluation(lrnn_json *json, const char *key, const lrnn_evaluation *evaluation);
void lrnn_put_fitted(lrnn_json *json, const lrnn_fitted *fitted);
void lrnn_put_report(FILE *out, const lrnn_report *report, uint32_t example, uint32_t real_size);

static inline bool lrnn_step_has_rule(const lrnn_step *step) {
    return step->kind == LRNN_STEP_GROUNDING || step->kind == LRNN_STEP_ATTEMPT;
}

#endif

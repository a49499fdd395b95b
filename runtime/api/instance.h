/* What stands behind the handles of lrnn.h, and the steps that its calls share. */
#ifndef LRNN_INSTANCE_H
#define LRNN_INSTANCE_H

#include "base/settings.h"
#include "dataset/columns.h"
#include "dataset/communicator.h"
#include "dataset/monitor.h"
#include "score/score.h"
#include "train/fit.h"
#include "train/train.h"
#include "weights/file.h"

#include <jansson.h>

#define LRNN_UNSEEN_EMBEDDING "unseen-embedding"

struct lrnn_instance {
    const lrnn_model *model;
    lrnn_heap heap;
    lrnn_budget budget; /* of that heap, and of all that take its allocator */
    uint64_t machine_bytes;
    uint32_t default_threads;
    lrnn_parameters *parameters;
    lrnn_settings settings;
    char *texts[LRNN_SETTING_COUNT]; /* those of the settings that the caller gave */
    lrnn_monitor monitor;
    lrnn_communicator *communicator; /* whose ranks each load a share of the files; NULL but in the trainer under MPI */
    lrnn_warning_callback *warn;
    lrnn_error refusal;          /* why this instance can never run, if it cannot */
    char *json;                  /* the last text returned */
    json_t *stable_rule_names;   /* NULL until they are asked for */
    lrnn_weight_name weight_key; /* the last one returned */
    lrnn_reals gradient;
    uint32_t warned_tensors; /* how many there were at the last warning of unseen ones */

    /* For the caller's own loop. A data's training set is good while its `era` is this one. */
    lrnn_optimiser optimiser;
    uint64_t era, epoch_count;
};

struct lrnn_data {
    lrnn_origin origin; /* first, so that it leads back here */
    lrnn_instance *instance;
    LRNN_ARRAY(lrnn_data_files) files;
    lrnn_columns columns;
    lrnn_arena copies;     /* of what the caller passed */
    lrnn_dataset *dataset; /* NULL until it is ground */
    bool needs_targets;    /* so that loading can show the place of a query without one */
    bool skips_forms;      /* it will not be split, so its examples need no form_hash */

    /* For api/leaks.c. */
    bool knows_recipe;
    const char *imported_file; /* one that has the origin's recipe */
    LRNN_ARRAY(bool) is_noted; /* for each query: it is in the weights' provenance, if this is the era */
    uint64_t noted_era;

    lrnn_selection all;
    lrnn_training_set training_set;
    uint64_t era;
};

/* lrnn_instance_new, for any model. */
lrnn_instance *lrnn_instance_of(const lrnn_model *model);

/* Every call starts with the first, and goes on only if it gives true. */
bool lrnn_begin_call(lrnn_instance *instance);

/* Ends a call that returns JSON, and takes the value, which is NULL after a failure. */
const char *lrnn_return_json(lrnn_instance *instance, json_t *value);

/* Ends the caller's own loop, if there is one. */
void lrnn_forget_optimiser(lrnn_instance *instance);

/* Passes on a failure of the parameters. Returns whether there was none. */
bool lrnn_check_parameters(lrnn_instance *instance, lrnn_parameters *parameters);

void lrnn_warn_of_unseen(const lrnn_instance *instance, uint32_t count, bool in_folds);

typedef struct {
    lrnn_monitor *monitor;
    double bytes, all_bytes;
} lrnn_load_progress;

/* How the instance reads these files. The options borrow `progress`. */
lrnn_load_options lrnn_loading_for(lrnn_load_progress *progress, lrnn_instance *instance, const lrnn_data_files *files,
                                   uint32_t count);

/* Grounds the data if that is still to do. */
bool lrnn_require_ground(lrnn_data *data);

/* Adds the subset's queries to an empty selection, which the caller frees either way. With `needs_targets`, fails if
 * there are none, or one has no target. */
bool lrnn_select_subset(lrnn_selection *selection, lrnn_instance *instance, const lrnn_subset *subset,
                        bool needs_targets);

/* The same for a call that uses no weights, and so does not compare their recipe with the data's. */
bool lrnn_list_subset(lrnn_selection *selection, lrnn_instance *instance, const lrnn_subset *subset);

/* ---- Learning ---- */

/* What the calls on subsets share. */

/* Fails unless their values have `size` elements in all. */
bool lrnn_check_size(lrnn_instance *instance, const lrnn_selection *queries, size_t size);

/* lrnn_select_subset for training or scoring: all queries need targets, and those that are all gaps are left out. */
bool lrnn_select_known(lrnn_selection *selection, lrnn_instance *instance, const lrnn_subset *subset);

/* The instance's settings with their defaults for `count` training queries, and the loss that suits `queries`. */
bool lrnn_plan_learning(lrnn_settings *settings, lrnn_objective *objective, lrnn_instance *instance,
                        const lrnn_selection *queries, uint32_t count);

/* Starts the phase of training, on `count` queries in each of `runs`, and reports its settings. */
bool lrnn_announce_training(lrnn_instance *instance, const lrnn_settings *settings, double count, uint32_t runs);

/* lrnn_subset_cross_validate, with validation queries of the same data that serve every fold, or NULL. */
const char *lrnn_cross_validate_beside(const lrnn_subset *subset, const uint32_t *folds, const lrnn_subset *validation);

/* ---- Leaks ---- */

/* Refuses held-out queries that are not held out, and data of another import than the weights'.
 * Two queries are the same if their atoms, their targets and their examples' facts are. See docs/validation.md. */

/* For a split that the caller gave, whose parts may be empty or of different data: fails if a query is in two. */
bool lrnn_check_given_split(lrnn_instance *instance, const lrnn_split *split);

/* Fails if the example of one of them states it as a fact. */
bool lrnn_check_unstated(lrnn_instance *instance, const lrnn_selection *queries);

/* For any split: fails if a validation or a test query is stated so, or the instance's weights were trained on it. */
bool lrnn_check_held_out(lrnn_instance *instance, const lrnn_split *split);

/* All of these, for the files of a folder. `data` has the training files, and may have validation files as its second
 * part. `test` may be NULL, and its queries need no targets. */
bool lrnn_check_folder(lrnn_data *data, lrnn_data *test);

/* Finds the recipe of ground data, and fails if its files differ in it, or the weights have another. */
bool lrnn_check_data_recipe(lrnn_data *data);

/* Records that the weights are trained on these queries of the data, at little cost if they have been before. */
bool lrnn_note_step(lrnn_data *data, const lrnn_selection *queries);

/* ---- Results ---- */

/* The JSON that the API returns. Each gives a new value, or NULL if memory runs out. */

json_t *lrnn_model_json(const lrnn_model *model, const lrnn_settings *settings);

/* The settings of training, by name. */
json_t *lrnn_settings_json(const lrnn_settings *settings);

/* The same as options of the command line: the main ones, and those that were given. */
void lrnn_spell_settings(char *text, size_t size, const lrnn_settings *settings);

/* Scores of folds have deviations. */
json_t *lrnn_scores_json(const lrnn_scores *scores, lrnn_objective objective, bool has_deviations);

/* It is null unless it is finite. */
json_t *lrnn_number_json(double number);

/* Takes both values, and gives the object, or NULL if either is. */
json_t *lrnn_with_member(json_t *object, const char *key, json_t *value);

#endif

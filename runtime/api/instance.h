/* What stands behind the handles of lrnn.h, and the steps that its calls share. */
#ifndef LRNN_INSTANCE_H
#define LRNN_INSTANCE_H

#include "api/columns.h"
#include "learn/course.h"
#include "learn/monitor.h"
#include "learn/rule_names.h"
#include "team/team.h"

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
    lrnn_team *team; /* whose ranks each load a share of the files; NULL but in the trainer under MPI */
    lrnn_warning_callback *warn;
    lrnn_error refusal;          /* why this instance can never run, if it cannot */
    char *json;                  /* the last text returned */
    json_t *stable_rule_names;   /* NULL until they are asked for */
    lrnn_weight_name weight_key; /* the last one returned */
    lrnn_reals gradient;
    uint32_t warned_tensors; /* how many there were at the last warning of unseen ones */

    /* For the caller's own loop. A data's course is good while its `era` is this one. */
    lrnn_descent descent;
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
    lrnn_course course;
    uint64_t era;
};

/* lrnn_instance_new, for any model. */
lrnn_instance *lrnn_instance_of(const lrnn_model *model);

/* Every call starts with the first, and goes on only if it gives true. */
bool lrnn_begin_call(lrnn_instance *instance);

/* Ends a call that returns JSON, and takes the value, which is NULL after a failure. */
const char *lrnn_return_json(lrnn_instance *instance, json_t *value);

/* Ends the caller's own loop, if there is one. */
void lrnn_forget_descent(lrnn_instance *instance);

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

#endif

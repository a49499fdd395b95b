/* The C API of a compiled template, which `lrnnc model.lrnn -o model.so` exports. docs/c-api.md has examples.
 *
 * An instance holds weights and options. Data holds facts and queries, and once ground, their networks. An instance and
 * its data serve one thread at a time; instances share nothing. Nothing here prints, exits or depends on the locale.
 * Numbers pass as doubles, row-major, whatever the model's precision. A text that a call returns belongs to the
 * instance and is good until the next call on it. After a failure, the instance and its data stay usable. */
#ifndef LRNN_H
#define LRNN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define LRNN_API __attribute__((visibility("default")))

/* Raised whenever a declaration here changes its meaning or layout. Compare it with the library's before all else. */
#define LRNN_API_VERSION 1
LRNN_API int lrnn_api_version(void);

typedef enum {
    LRNN_RESULT_OK,
    LRNN_RESULT_BAD_INPUT,
    LRNN_RESULT_NO_MEMORY,
    LRNN_RESULT_NAN,
    LRNN_RESULT_IO_ERROR,
    LRNN_RESULT_INTERRUPTED
} lrnn_result;

/* ---- Instances ---- */

typedef struct lrnn_instance lrnn_instance;

/* Has the template's initial weights and its own options. NULL only if memory runs out. Check lrnn_instance_status at
 * once: it fails if the template has a bad option, or this processor cannot run the code. Free its data first. */
LRNN_API lrnn_instance *lrnn_instance_new(void);
LRNN_API void lrnn_instance_free(lrnn_instance *instance);

/* The outcome of the last call. A message that names a place in a file holds ": error: ". */
LRNN_API lrnn_result lrnn_instance_status(const lrnn_instance *instance);
LRNN_API const char *lrnn_instance_message(const lrnn_instance *instance);

/* JSON: {"name", "real_size", "predicates": [{"name", "arity", "shape": [rows, columns], "range": [least, most] (null
 * for no bound), "defined", "read"}], "rules": [{"place", "text", "head", "body", "learned_head_weight" (a name, or
 * null), "weights" (all their names)}], "options": [{"name", "value" (as set, or null), "help"}]}. A head is {"name",
 * "arguments": [{"variable"} or {"constant", "type"}]}, and a body lists such literals, each also with "special",
 * "visible" and "negated". NULL on failure. */
LRNN_API const char *lrnn_instance_describe(lrnn_instance *instance);

/* Sets an option of the command line, named without its dashes: ("lr", "0.01"), ("shuffle", "false"). In a name, `_`
 * is `-`. A NULL value restores the template's, or the default. `seed` and `init` draw anew the weights
 * that were never trained, loaded or written. */
LRNN_API lrnn_result lrnn_instance_set_option(lrnn_instance *instance, const char *name, const char *value);

typedef enum { LRNN_PHASE_LOADING, LRNN_PHASE_TRAINING, LRNN_PHASE_RANKING } lrnn_phase;

typedef struct {
    lrnn_phase phase;
    uint32_t run;           /* the restart, or the fold of all repeats, from 1 */
    uint32_t epoch, epochs; /* from 1, and the most there will be */
    int ends_epoch;
    double done, total;     /* of the whole phase, in queries, or in examples while loading; total is 0 if unknown */
    double loss;            /* the mean over the epoch so far */
    double validation_loss; /* NaN until it is measured */
    double rate;            /* of learning */
    const char *plan;       /* in the first report of training, its size and options in words; else NULL */
} lrnn_progress;

/* `progress` is called after each epoch and many times a second, by one thread at a time but maybe not the caller's.
 * If it returns nonzero, the call ends with LRNN_RESULT_INTERRUPTED, and training keeps the weights that it has.
 * `warning` gets names such as "unfired-rule". Either may be NULL. */
typedef int lrnn_progress_callback(void *user, const lrnn_progress *report);
typedef void lrnn_warning_callback(void *user, const char *name, const char *place, const char *text);
LRNN_API void lrnn_instance_set_callbacks(lrnn_instance *instance, lrnn_progress_callback *progress,
                                          lrnn_warning_callback *warning, void *user);

/* ---- Weights ---- */

typedef struct {
    const char *name; /* as in docs/weights.md; an embedded atom is `name[a,b]` */
    uint32_t rows, columns;
    int is_learnable;
    int is_known; /* 0 for an embedded atom that was met in data but never trained, loaded or written */
} lrnn_weight_info;

/* The template's weights come first. Grounding and loading append embedded atoms. */
LRNN_API size_t lrnn_weight_count(const lrnn_instance *instance);
LRNN_API lrnn_result lrnn_weight_at(lrnn_weight_info *info, lrnn_instance *instance, size_t index);

/* A name that stays with the weight when rules are added or moved, such as `h/1.rule-5f0c2a9be3d1.bond`. A hash of what
 * the rule says stands in place of the rule's number. Good until the next such call; NULL on failure. */
LRNN_API const char *lrnn_weight_key(lrnn_instance *instance, size_t index);

/* `size` must be rows * columns. Writing adds an embedded atom that is missing. */
LRNN_API lrnn_result lrnn_weight_read(double *elements, size_t size, lrnn_instance *instance, const char *name);
LRNN_API lrnn_result lrnn_weight_write(lrnn_instance *instance, const char *name, const double *elements, size_t size);

/* Safetensors files. A failed load changes no weight. `import` takes, from the file of any template, just the weights
 * whose rule or $name is here too, with their shape, and fails if there are none; `count` may be NULL. */
LRNN_API lrnn_result lrnn_weights_save(lrnn_instance *instance, const char *path);
LRNN_API lrnn_result lrnn_weights_load(lrnn_instance *instance, const char *path);
LRNN_API lrnn_result lrnn_weights_import(size_t *count, lrnn_instance *instance, const char *path);

/* The name of a weight that is still random and untrained, or NULL. Predicting and scoring then need the option
 * `random-weights`. */
LRNN_API const char *lrnn_weights_find_random(const lrnn_instance *instance);

/* Gives the weights their initial values again, from the options `seed` and `init`. Ground data stays good. */
LRNN_API lrnn_result lrnn_weights_reset(lrnn_instance *instance);

/* A fit with the option `ensemble` leaves several sets of weights, its members, and predictions are their mean. A
 * weight is read from the first member, and written to all. The second call drops all members but one, counted from 1.
 */
LRNN_API size_t lrnn_member_count(const lrnn_instance *instance);
LRNN_API lrnn_result lrnn_weights_keep_member(lrnn_instance *instance, size_t member);

/* Call this once an optimiser of your own has written the weights that it trains. As after a fit, embedded atoms that
 * are not known then become zero, and so do those that are met later. */
LRNN_API lrnn_result lrnn_weights_settle_embeddings(lrnn_instance *instance);

/* ---- Data: add files and texts, or else tables; then ground it, once ---- */

typedef struct lrnn_data lrnn_data;

/* NULL if memory runs out. A call on the data reports its outcome through the instance. */
LRNN_API lrnn_data *lrnn_data_new(lrnn_instance *instance);
LRNN_API void lrnn_data_free(lrnn_data *data);

/* `queries` is NULL if the examples carry their own. Both copy their arguments. For a data folder, `examples` is its
 * path, and `queries` is NULL or "train" for its training files, or "validation" or "test". */
LRNN_API lrnn_result lrnn_data_add_files(lrnn_data *data, const char *examples, const char *queries);
LRNN_API lrnn_result lrnn_data_add_text(lrnn_data *data, const char *examples, const char *queries);

/* One argument of every row. With no names, the numbers are the constants, so 7 is the `7` of a data file. */
typedef struct {
    const int64_t *numbers;
    const char *const *names; /* NULL, or what the numbers index: UTF-8, without quotes */
    size_t name_count;
} lrnn_column;

/* Ground atoms of one predicate, in any order. */
typedef struct {
    const char *predicate;
    size_t row_count;
    const int64_t *examples; /* each row's, from 0 and below 2^31; NULL puts facts in every example, and queries in 0 */
    const lrnn_column *arguments;
    size_t arity;
    const double *values; /* value_size for each row: values of facts, or targets of queries; or NULL */
    size_t value_size;
} lrnn_table;

/* These copy the table, its predicate and its lrnn_columns, but borrow the arrays and names until the data is freed.
 * Queries keep the order in which they are added. */
LRNN_API lrnn_result lrnn_data_add_facts(lrnn_data *data, const lrnn_table *facts);
LRNN_API lrnn_result lrnn_data_add_queries(lrnn_data *data, const lrnn_table *queries);

/* Reads and grounds, on as many threads as the option says. A later call that needs ground data does this itself. */
LRNN_API lrnn_result lrnn_data_ground(lrnn_data *data);

typedef struct {
    const char *text;     /* such as "q(a,b)"; like `target`, good as long as the data */
    const double *target; /* NULL if it has none */
    uint32_t example;     /* its number in its file or in the tables, from 0 */
    uint32_t size;        /* elements of its value */
    int is_derivable;
    uint32_t part; /* which of the files and texts it came from, from 0 */
} lrnn_query_info;

/* 0 until the data is ground. */
LRNN_API size_t lrnn_data_query_count(const lrnn_data *data);

/* Describes `count` queries from number `first`. */
LRNN_API lrnn_result lrnn_data_queries(lrnn_query_info *infos, lrnn_data *data, size_t first, size_t count);

/* What a query's network ends in. One that cannot be derived, or that is folded to a constant, ends in neither. */
typedef enum { LRNN_ENDS_IN_NEITHER, LRNN_ENDS_IN_SIGMOID, LRNN_ENDS_IN_SOFTMAX } lrnn_ending;
LRNN_API lrnn_result lrnn_data_endings(lrnn_ending *endings, lrnn_data *data, size_t first, size_t count);

/* Copies a factor for each query's loss in training. Training leaves out a query whose factor is 0. */
LRNN_API lrnn_result lrnn_data_weigh_queries(lrnn_data *data, const double *weights, size_t count);

/* Some weights are set from the data, as a target's mean is, and must not see what is held out. `prepare` is called
 * before a fit on this data and before each fold, with the numbers of the queries that will be trained on. It may write
 * the weights that this run starts from, and must not use the instance. Folds call it from several threads at once.
 * If it returns nonzero, the call fails. NULL removes it. Steps and epochs of your own loop do not call it. */
typedef struct lrnn_start lrnn_start;
typedef int lrnn_start_callback(void *user, lrnn_start *start, const uint32_t *queries, size_t count);
LRNN_API void lrnn_data_set_start_callback(lrnn_data *data, lrnn_start_callback *prepare, void *user);

/* lrnn_weight_write for that callback, on a weight that exists. If it fails, so does the fit, with the message. */
LRNN_API lrnn_result lrnn_start_write_weight(lrnn_start *start, const char *name, const double *elements, size_t size);

/* ---- Learning ---- */

typedef struct {
    lrnn_data *data;
    const uint32_t *queries; /* their numbers, from 0; NULL for all */
    size_t count;
} lrnn_subset;

/* The number of elements in the values of all the subset's queries, or 0 on failure. */
LRNN_API size_t lrnn_subset_size(const lrnn_subset *subset);

/* Writes the queries' values, one after another. `size` must be the subset's. */
LRNN_API lrnn_result lrnn_subset_predict(double *values, size_t size, const lrnn_subset *subset);

/* Also writes the argument of each value's last function if that can saturate, as a sigmoid does; else the value. */
LRNN_API lrnn_result lrnn_subset_predict_with_logits(double *values, double *logits, size_t size,
                                                     const lrnn_subset *subset);

/* Writes the standard deviation of each element among the members of an ensemble. Fails if there is only one. */
LRNN_API lrnn_result lrnn_subset_spread(double *spreads, size_t size, const lrnn_subset *subset);

/* The JSON object of `eval --json`, or NULL on failure. With the option `rank` it has filtered ranks too, which pass
 * over the true queries of the subset's data and of `known`: `known_count` other data. */
LRNN_API const char *lrnn_subset_score(const lrnn_subset *subset, lrnn_data *const *known, size_t known_count);

/* A whole run of training from the present weights, as the options say. `validation` may be NULL.
 * Returns the JSON object {"epochs", "kept_epoch", "kept_run", "options": {name: value as used}, "train": scores,
 * "validation": scores}, or NULL. A step that fails puts the weights back as they were before the call.
 * With the option `checkpoint` it saves its state there, and with `resume` goes on from it: docs/checkpoints.md. */
LRNN_API const char *lrnn_subset_fit(const lrnn_subset *training, const lrnn_subset *validation);

/* The JSON object of `cv --json`, or NULL. `folds` has each query's test fold, from 0; NULL asks for stratified ones.
 * The weights do not change. */
LRNN_API const char *lrnn_subset_cross_validate(const lrnn_subset *subset, const uint32_t *folds);

typedef struct {
    lrnn_subset training, validation, test; /* a validation whose data is NULL is none */
} lrnn_fold;

/* Cross-validates on whole splits of one data. All the data's queries need targets. */
LRNN_API const char *lrnn_data_cross_validate(lrnn_data *data, const lrnn_fold *folds, size_t count);

/* For a loop of your own: one update on all of the subset, or a pass over it in shuffled batches. The optimiser's state
 * lasts from call to call until an option but `lr` is set, or weights are fitted, loaded or reset.
 * `loss` may be NULL. */
LRNN_API lrnn_result lrnn_subset_step(double *loss, const lrnn_subset *subset);
LRNN_API lrnn_result lrnn_subset_epoch(double *loss, const lrnn_subset *subset);

/* Differentiates the sum of `adjoints` times the values that lrnn_subset_predict gives, and changes no weight.
 * `fact_gradients` is NULL, or has an entry for each table of facts in the order added: NULL, or room for as many
 * numbers as its `values`. They are overwritten, at the cost of grounding again; an lrnn_layer saves that. */
LRNN_API lrnn_result lrnn_subset_backward(double *const *fact_gradients, const lrnn_subset *subset,
                                          const double *adjoints, size_t size);

/* lrnn_subset_predict and lrnn_subset_backward as in training. Calls with one seed and the same data drop the same
 * elements. The seed 0 drops none, nor does any seed if lrnn_has_dropout gives 0. */
LRNN_API int lrnn_has_dropout(const lrnn_instance *instance);
LRNN_API lrnn_result lrnn_subset_predict_with_dropout(double *values, size_t size, const lrnn_subset *subset,
                                                      uint64_t seed);
LRNN_API lrnn_result lrnn_subset_backward_with_dropout(double *const *fact_gradients, const lrnn_subset *subset,
                                                       const double *adjoints, size_t size, uint64_t seed);

/* A layer is a subset that is ready for many passes. Its inputs are the values of `count` tables of facts, which are
 * given by their numbers in the order added, from 0. New inputs need no grounding. NULL on failure. Free a layer before
 * its data. */
typedef struct lrnn_layer lrnn_layer;
LRNN_API lrnn_layer *lrnn_layer_new(const lrnn_subset *subset, const size_t *tables, size_t count);
LRNN_API void lrnn_layer_free(lrnn_layer *layer);

/* These arrays alone have the model's precision: float, or double under --double. Each has `batch` rows. A row of
 * `inputs` or `input_gradients` has the values of those tables, one table after another. A row of `values` or
 * `adjoints` is as for lrnn_subset_predict. The gradients of weights are summed over the batch. `seed` is for dropout.
 */
LRNN_API lrnn_result lrnn_layer_forward(void *values, lrnn_layer *layer, const void *inputs, size_t batch,
                                        uint64_t seed);
LRNN_API lrnn_result lrnn_layer_backward(void *input_gradients, lrnn_layer *layer, const void *inputs,
                                         const void *adjoints, size_t batch, uint64_t seed);

/* What the last backward pass found for a weight. It is zero for one that is not learnable. */
LRNN_API lrnn_result lrnn_weight_gradient(double *elements, size_t size, lrnn_instance *instance, const char *name);

/* A GPU for layers whose arrays lie there, their weights among them. `card` counts from 0, as CUDA does. With
 * LRNN_HOST_ARRAYS it is the device that the options name, and the arrays are copied there and back. `weights` has the
 * numbers of the learnable weights that each pass is given; the others are the instance's. It needs a model that was
 * compiled with --gpu. NULL on failure. Free it before its instance. */
typedef struct lrnn_gpu lrnn_gpu;
#define LRNN_HOST_ARRAYS (-1)
LRNN_API lrnn_gpu *lrnn_gpu_new(lrnn_instance *instance, int card, const size_t *weights, size_t count);
LRNN_API void lrnn_gpu_free(lrnn_gpu *gpu);

typedef struct {
    lrnn_gpu *gpu;
    const void *inputs;
    const void *weights; /* in the model's precision: each row-major, end to end in the order of their numbers there */
    size_t batch;
    uint64_t seed;
    uint64_t name; /* 0, or one that no pass with other inputs, weights or seed has. The values may then be kept */
    void *stream;  /* of CUDA, in the card's primary context. The pass follows its work so far, and precedes the rest */
} lrnn_gpu_pass;

/* lrnn_layer_forward and lrnn_layer_backward, which here do not wait for the GPU. So they cannot fail for a NaN: a pass
 * that meets one, or whose inputs or weights are not finite, gives NaN in its values and gradients. Either array of
 * gradients may be NULL. */
LRNN_API lrnn_result lrnn_layer_forward_on_gpu(void *values, lrnn_layer *layer, const lrnn_gpu_pass *pass);
LRNN_API lrnn_result lrnn_layer_backward_on_gpu(void *input_gradients, void *weight_gradients, lrnn_layer *layer,
                                                const lrnn_gpu_pass *pass, const void *adjoints);

/* ---- Reading data without keeping it ---- */

/* These read the files and texts anew at each call, and forget each example once it has served. Tables cannot be
 * streamed. To be shown or explained they are ground, so only their examples that have a query count. */

/* `value` has `query->size` elements. Both are good only during the call, which must not use the instance. One thread
 * at a time calls it, but maybe not the caller's. If it returns nonzero, reading ends with LRNN_RESULT_INTERRUPTED. */
typedef int lrnn_value_callback(void *user, const lrnn_query_info *query, const double *value);

/* Predicts the queries in their order, in constant memory, on as many threads as the option says. If an example is
 * faulty, the queries before it have been passed on. */
LRNN_API lrnn_result lrnn_data_stream(lrnn_data *data, lrnn_value_callback *take, void *user);

/* As `predict --show`: passes on, example by example, each true atom that fits a pattern such as "h", "h/2" or
 * "h(a,X)". The examples need no queries, and the atoms have no targets. */
LRNN_API lrnn_result lrnn_data_show(lrnn_data *data, const char *pattern, lrnn_value_callback *take, void *user);

/* As `predict --top`: passes on the `count` best answers of each query with variables, the best first, and the value of
 * each ground query. It hides no fact, and passes over the true queries that `known`, which are `known_count` other
 * data, have on the example of the same number. `query` counts the queries from 0, example by example. */
typedef int lrnn_answer_callback(void *user, size_t query, const lrnn_query_info *answer, const double *value);
LRNN_API lrnn_result lrnn_data_top(lrnn_data *data, uint32_t count, lrnn_data *const *known, size_t known_count,
                                   lrnn_answer_callback *take, void *user);

/* How much an explanation shows. 0 stands for the default. */
typedef struct {
    uint32_t element; /* of the query's value, from 1; by default the largest */
    uint32_t depth;   /* in rules */
    uint32_t breadth; /* groundings of one atom, or rules that fail to derive it */
    uint32_t steps;   /* once this many groundings or failing rules are shown, only the proofs begun are finished */
    uint32_t facts;   /* to rank */
} lrnn_explain_limits;

#define LRNN_EVERY_EXAMPLE UINT32_MAX

typedef struct {
    const char *query; /* any atom, perhaps with variables; NULL for the example's own queries */
    uint32_t example;  /* from 1, as in the JSON; 0 for the first that suits the query best; or LRNN_EVERY_EXAMPLE */
    lrnn_explain_limits limits;
} lrnn_explain_options;

/* What `explain --json` prints, or NULL: a JSON object on a line for each atom that is explained. See docs/explain.md.
 * `options` may be NULL for the defaults. */
LRNN_API const char *lrnn_data_explain(lrnn_data *data, const lrnn_explain_options *options);

#ifdef __cplusplus
}
#endif

#endif

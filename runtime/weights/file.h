/* Weights as a safetensors file, which docs/weights.md describes. A call that fails sets the heap's error.
 *
 *     lrnn_save_weights(heap, "model.safetensors", parameters);
 *     lrnn_load_weights(other_parameters, heap, "model.safetensors"); */
#ifndef LRNN_WEIGHTS_FILE_H
#define LRNN_WEIGHTS_FILE_H

#include "weights/parameters.h"

#include <jansson.h>

/* Checkpoints are of this kind too. */
extern const struct lrnn_file_kind lrnn_weights_kind;

/* Saves the known tensors. The same values give the same bytes, and an older file survives any failure. */
bool lrnn_save_weights(lrnn_heap *heap, const char *path, const lrnn_parameters *parameters);

/* Reads a file of either precision into parameters that are no ensemble, though the file may be one. It adds its
 * embedded atoms as known, and its provenance to the parameters'. On failure, the parameters may hold some of the
 * file's values. */
bool lrnn_load_weights(lrnn_parameters *parameters, lrnn_heap *heap, const char *path);

/* The same for the file of any template: takes the tensors that have a learnable counterpart of their shape, and counts
 * them. Fails if there are none. A rule's weight goes to that rule, any other to its namesake. */
bool lrnn_import_weights(uint32_t *count, lrnn_parameters *parameters, lrnn_heap *heap, const char *path);

/* ---- Checkpoints: weights files with an annex, which the readers above check and pass over ---- */

#define LRNN_MOST_ANNEX_BLOCKS 4

typedef struct {
    const char *prefix; /* of its tensors' names; it starts with # */
    void *values;       /* laid out as the parameters */
} lrnn_annex_block;

typedef struct {
    json_t *notes; /* an object of strings */
    lrnn_annex_block blocks[LRNN_MOST_ANNEX_BLOCKS];
    uint32_t block_count;
    lrnn_words *order; /* may be NULL */
} lrnn_annex;

bool lrnn_save_with_annex(lrnn_heap *heap, const char *path, const lrnn_parameters *parameters,
                          const lrnn_annex *annex);

/* Reads only the header, and compares the template unless `parameters` is NULL. NULL on failure; else the caller's. */
json_t *lrnn_read_annex_notes(lrnn_heap *heap, const char *path, lrnn_parameters *parameters);

/* Fills the known tensors, the annex's blocks and its order, which must be just what the file has. */
bool lrnn_load_with_annex(lrnn_parameters *parameters, lrnn_heap *heap, const char *path, const lrnn_annex *annex);

/* ---- Names of rules ---- */

/* A weight is named after its rule's place, as `h/1.rule2.bond` is after `h/1.rule2`, so the name changes when rules
 * are added or moved. A signature, which every weights file has, tells what the rule of each such name says.
 *
 * The next two calls give a JSON object from the names of rules to other names for them, or NULL if memory runs out. */

/* Names such as `h/1.rule-5f0c2a9be3d1`, which no order of the rules changes. */
json_t *lrnn_stable_rule_names(lrnn_heap *heap, const lrnn_model *model);

/* The names in `model` of the rules of another template's signature, or null for those that it lacks. A rule is paired
 * with an equal one, or else with one that has the same head and literals, whatever its weights and functions. */
json_t *lrnn_pair_rules(lrnn_heap *heap, const lrnn_model *model, const char *signature);

typedef LRNN_ARRAY(char) lrnn_weight_name;

/* Writes a weight's name with its rule renamed so: unchanged if it is not named after a rule, and empty if the rule has
 * no new name. False if memory runs out. */
bool lrnn_rename_weight(lrnn_weight_name *renamed, lrnn_heap *heap, const json_t *new_names, const char *weight);

#endif

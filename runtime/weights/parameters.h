/* The values of a model's weights: one flat block of its reals, laid out as engine/model.h says, and a table of names.
 *
 *     lrnn_parameters *parameters = lrnn_parameters_new(model, seed);
 *     lrnn_tensor_get(parameters, lrnn_find_tensor(parameters, "h/1.rule1.atom"), 0);
 *     lrnn_use_weights(evaluator, parameters->values);
 *
 * A tensor is one of the template's weights, or the weight of one embedded atom. A random one is drawn from the seed
 * and its name, so it does not depend on the layout, nor on the order in which threads met the atoms.
 *
 * An ensemble has a block for each member. A tensor is read from the first, and written to all. */
#ifndef LRNN_PARAMETERS_H
#define LRNN_PARAMETERS_H

#include "base/settings.h"
#include "engine/ensemble.h"
#include "engine/grounder.h"

#include <pthread.h>

#define LRNN_SKETCH_SIZE 1024

/* What weights were trained on. It goes wherever they go: into files, and on through further training.
 *
 * Of many queries it keeps those with the least hashes (a bottom-k sketch). That is a random sample which depends on
 * neither their order nor their repeats, so it meets any sizeable part of them. Empty when zeroed. */
typedef struct {
    uint64_t recipe; /* see data/folder.h */
    uint32_t count;
    uint64_t queries[LRNN_SKETCH_SIZE]; /* ascending */
} lrnn_provenance;

/* `hash` is from lrnn_hash_query. */
void lrnn_add_to_sketch(lrnn_provenance *provenance, uint64_t hash);
bool lrnn_sketch_has(const lrnn_provenance *provenance, uint64_t hash);

typedef struct {
    const lrnn_weight *weight; /* for an embedded atom, its embedding */
    uint32_t offset;           /* in `values` */
    bool is_known;             /* false for an embedded atom that no training has seen, here or in a file */
    bool is_set;               /* trained, loaded or written, so no seed changes it */
    bool is_frozen;            /* whatever the settings say */
} lrnn_tensor;

/* Such a weight's value is part of the template, which may have it more exactly than a file does. */
static inline bool lrnn_is_constant(const lrnn_weight *entry) {
    return !entry->learnable && entry->values;
}

typedef struct {
    const lrnn_model *model;
    void *values;     /* aligned to a block of reals, with zeros for padding; moves when an atom is embedded */
    uint32_t count;   /* reals in `values`: a multiple of LRNN_BLOCK */
    uint32_t members; /* of the ensemble, from 1; `values` is the block of the first */
    uint64_t seed;
    lrnn_initialiser initialiser;
    bool new_atoms_are_zero;         /* set it to use trained weights without training them further */
    LRNN_ARRAY(lrnn_tensor) tensors; /* the model's weights in their order, then the embedded atoms in any */
    lrnn_provenance provenance;
    lrnn_heap heap; /* its error is that of any call here that fails */

    /* Private. */
    pthread_mutex_t lock;
    lrnn_names names; /* of the tensors, by their numbers */
    LRNN_ARRAY(char) spelling;
    lrnn_words blanks; /* for each embedding, the offset of its blank; empty until they are reserved */
    void *storage;
    size_t storage_bytes;
    uint32_t capacity, end;
} lrnn_parameters;

/* Holds the template's initial values. NULL if memory runs out. */
lrnn_parameters *lrnn_parameters_new(const lrnn_model *model, uint64_t seed);
lrnn_parameters *lrnn_parameters_copy(const lrnn_parameters *source);
void lrnn_parameters_free(lrnn_parameters *parameters);

/* Good until the block moves. */
static inline lrnn_ensemble lrnn_ensemble_of(const lrnn_parameters *parameters) {
    return (lrnn_ensemble){parameters->values, parameters->members,
                           (size_t)parameters->capacity * parameters->model->real_size};
}

static inline void *lrnn_member_values(const lrnn_parameters *parameters, uint32_t member) {
    return (char *)parameters->values + member * lrnn_ensemble_of(parameters).stride;
}

/* These move the block, and fail if memory runs out. The first adds copies of member 0, up to `count` members. */
bool lrnn_add_members(lrnn_parameters *parameters, uint32_t count);
bool lrnn_keep_member(lrnn_parameters *parameters, uint32_t member);

/* Takes a member's values, and what is known and set, from a copy of the parameters that has been trained. */
void lrnn_adopt_member(lrnn_parameters *parameters, uint32_t member, const lrnn_parameters *trained);

/* The `embed` of lrnn_grounder_options, whose `user` is the parameters. Threads may call it at the same time, but
 * nothing else may use the parameters meanwhile. */
uint32_t lrnn_parameters_embed(void *parameters, uint32_t embedding, const lrnn_text *arguments, uint32_t arity);

static inline lrnn_grounder_options lrnn_grounding_for(lrnn_parameters *parameters, bool is_literal) {
    return (lrnn_grounder_options){.literal = is_literal, .embed = lrnn_parameters_embed, .user = parameters};
}

/* Two more `embed` functions, for atoms that are ground while the weights are in use. Adopting makes the atom known.
 * Looking up never moves the block: an atom that is missing or counts as zero gets its embedding's blank, which holds
 * zeros, or the value of a constant embedding. No other thread may add or adopt meanwhile. */
uint32_t lrnn_parameters_adopt(void *parameters, uint32_t embedding, const lrnn_text *arguments, uint32_t arity);
uint32_t lrnn_parameters_look_up(void *parameters, uint32_t embedding, const lrnn_text *arguments, uint32_t arity);

/* Blanks must be reserved before their first use, and cleared after each update. */
bool lrnn_reserve_blanks(lrnn_parameters *parameters, lrnn_error *error);
void lrnn_clear_blanks(lrnn_parameters *parameters);

/* Gives a tensor its initial value, as from this seed. */
void lrnn_draw_tensor(lrnn_parameters *parameters, uint32_t tensor, uint64_t seed);

/* Draws anew the tensors that are not set, and do not count as zero. */
void lrnn_reseed(lrnn_parameters *parameters, uint64_t seed, lrnn_initialiser initialiser);

/* Makes all tensors as they were when they were added, and so trained on nothing, and no ensemble. */
void lrnn_forget_values(lrnn_parameters *parameters);

/* The known tensors become set. */
void lrnn_mark_trained(lrnn_parameters *parameters);

/* An embedded atom is named `embedding[a,b]`. In its arguments, `%XX` stands for a byte that is one of `%,[]`, a
 * control character, or not UTF-8. Both give a tensor's number, or LRNN_NONE. The second adds an embedded atom that
 * is missing, and sets the error only if memory runs out. */
uint32_t lrnn_find_tensor(const lrnn_parameters *parameters, const char *name);
uint32_t lrnn_require_tensor(lrnn_parameters *parameters, const char *name);

static inline const char *lrnn_tensor_name(const lrnn_parameters *parameters, uint32_t tensor) {
    return lrnn_names_text(&parameters->names, tensor).text;
}

/* Decodes an embedded atom's arguments into `text`, which has room for its name. */
void lrnn_tensor_arguments(lrnn_text *arguments, char *text, const lrnn_parameters *parameters, uint32_t tensor);

/* Element number `index`, counted row-major. */
double lrnn_tensor_get(const lrnn_parameters *parameters, uint32_t tensor, uint32_t index);
void lrnn_tensor_set(lrnn_parameters *parameters, uint32_t tensor, uint32_t index, double value);

/* The numbers of the tensors: the model's weights, then embedded atoms by name. Free it from `heap`. */
bool lrnn_sorted_tensors(lrnn_words *tensors, lrnn_heap *heap, const lrnn_parameters *parameters, bool only_known);

static inline bool lrnn_known_tensors(lrnn_words *tensors, lrnn_heap *heap, const lrnn_parameters *parameters) {
    return lrnn_sorted_tensors(tensors, heap, parameters, true);
}

/* Embedded atoms that are not known. */
uint32_t lrnn_unseen_count(const lrnn_parameters *parameters);

/* Call before training. `touched` has the lanes of each block that training will reach, or is NULL. Embedded atoms
 * among them become known, and those still unknown become zero. */
void lrnn_settle_embeddings(lrnn_parameters *parameters, const uint16_t *touched);

/* The name of a weight that still has its value from the seed, or of an embedding whose atoms all would; or NULL. */
const char *lrnn_find_random_weight(const lrnn_parameters *parameters);

#endif

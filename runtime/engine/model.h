/* What a generated file tells the runtime about its template. All of it is constant. */
#ifndef LRNN_MODEL_H
#define LRNN_MODEL_H

#include "engine/schedule.h"

typedef struct lrnn_logic lrnn_logic;   /* the grounder's code and tables: engine/logic.h */
typedef struct lrnn_update lrnn_update; /* one step of an optimiser: engine/update.h */

typedef struct {
    const char *name;
    lrnn_shape shape;
    uint32_t offset; /* in the parameter block; for an embedding, the arity of its atoms */
    bool learnable;
    double bound;         /* a random weight starts uniform on +-bound */
    const double *values; /* row-major; NULL if it starts at random */
} lrnn_weight;

typedef struct {
    double least, most; /* either may be infinite */
} lrnn_interval;

typedef struct {
    const char *name;
    uint32_t arity;
    lrnn_shape shape;
    bool is_defined;   /* by a rule or a fact of the template */
    bool is_read;      /* by the body of a rule */
    bool is_internal;  /* made by the compiler: data cannot name it */
    const char *place; /* "file:line:column" of its first occurrence */

    /* Not in a predictor. */
    lrnn_interval range;       /* that holds every element of the atoms that the template gives */
    uint64_t target_arguments; /* a bit for each argument that is a constant in all its heads: see learn/targets.h */
    bool ends_in_sigmoid;      /* as written: its atoms are sigmoids, or the average or an extreme of some */
} lrnn_predicate;

typedef struct {
    const char *place; /* "file:line:column" */
    const char *text;
    uint32_t head;          /* a predicate */
    uint32_t visible_count; /* atoms in a grounding; 0 for a rule that makes facts */
    bool is_internal;       /* made by the compiler, to serve the rule at the same place */
    uint32_t written_head;  /* differs from `head` where the compiler has put an internal predicate in its place */
} lrnn_rule;

/* The template as `weights` prints it: `text`, then the value of `weight` unless that is LRNN_NONE.
 * If `parts` is set, `weight` is an embedding, and the piece is printed once for each of its atoms, as
 * text, value, parts[0], argument 0, parts[1], argument 1, ..., parts[arity]. */
typedef struct {
    const char *text;
    uint32_t weight;
    const char *const *parts;
} lrnn_listing_piece;

struct lrnn_model {
    const char *name;   /* of the template's file */
    uint32_t real_size; /* sizeof(float) or sizeof(double) */
    const char *cpu;    /* the instruction sets that its code needs, each followed by a space */
    const char *digest; /* of the generated file and its C compiler: equal ones make equal networks; or NULL */

    uint32_t predicate_count, rule_count;
    const lrnn_predicate *predicates;
    const lrnn_rule *rules;

    /* The parameter block holds the fixed weights, then from first_learnable the others, then from parameter_count
     * the embeddings that data calls for. Both are multiples of LRNN_BLOCK. A weight is aligned to its extent, or to a
     * block if it is larger. An embedding is the pattern of an @embed rule's weights: one for each ground head. */
    uint32_t weight_count, embedding_count;
    const lrnn_weight *weights, *embeddings;
    uint32_t first_learnable, parameter_count;

    uint32_t stage_count;
    const lrnn_stage *stages;
    uint32_t cache_count; /* reals in lrnn_pass.cache */
    bool may_hide_nan;    /* a NaN can arise from finite values, so outputs alone cannot show that none did */
    void (*update)(const lrnn_update *step);

    const lrnn_logic *logic;

    uint32_t listing_count, signature_count;
    const lrnn_listing_piece *listing;
    const char *const *signature; /* a canonical line for each thing that the fingerprint covers */
    const char *const *options;   /* for training, from the template: name, value, ..., NULL */
};

/* Defined by the generated file. */
extern const lrnn_model lrnn_compiled_model;

#endif

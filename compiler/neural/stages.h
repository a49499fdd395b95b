/* The kernel IR. A stage is one operation at constant shapes, then at most one function in place. Equal stages are
 * made once, so that their neurons can merge and run together whichever rules they come from. */
#ifndef LRNNC_NEURAL_STAGES_H
#define LRNNC_NEURAL_STAGES_H

#include "engine/schedule.h"
#include "program.h"

typedef enum {
    OP_DATA,
    OP_SUM,
    OP_LINEAR,
    OP_DOT,
    OP_LOOKUP,
    OP_COUNT,
    OP_MAX,
    OP_MIN,
    OP_CHOOSE,
    OP_ELPRODUCT,
    OP_SCALE,
    OP_MATMUL,
    OP_COSSIM,
    OP_BROADCAST,
    OP_REMAP,
    OP_PLACE,
    OP_LOAD,
    OP_NORM,
    OP_DROPOUT,
} operation;

/* Which side of a sum's product terms is a scalar. */
typedef enum { PRODUCT_NONE, PRODUCT_SCALAR_WEIGHT, PRODUCT_SCALAR_VALUE, PRODUCT_ELEMENTWISE } product_kind;

typedef struct stage {
    operation op;
    uint32_t size;       /* of a value */
    uint32_t input_size; /* where that differs; of a matrix product, the inner dimension */
    uint32_t rows;       /* of a matrix product or a loaded weight */
    uint32_t arity;      /* of a row of a maximum or a minimum */
    uint32_t at;         /* where a placed input starts */
    unsigned terms;      /* LRNN_TERMS_* */
    product_kind product;
    bool least, lexicographic; /* of a choice */
    double rate;               /* of dropout */
    const weight *weight;
    const uint32_t *map;
    transform transform;

    /* Filled in by find_stage. */
    uint32_t id;
    const rule *origin; /* the first that needed it, or NULL */
    const predicate *owner;
    struct stage *data, *logit, *lookup;
} stage;

typedef struct {
    context *ctx;
    GPtrArray *stages; /* the first is for scalar data */
    GHashTable *by_key;
    uint64_t mapped; /* elements of the maps made so far */
} stage_set;

stage_set *new_stage_set(context *ctx);
stage *find_stage(stage_set *set, stage wanted);

const char *operation_name(operation op);

/* What the runtime needs to know of a stage, but for its kernels and its place in the cache. */
lrnn_stage describe_stage(const stage *s);
uint32_t cache_extent(const stage *s);
bool has_backward(const stage *s);

/* Whether it can turn finite numbers into a NaN or an infinity. */
bool can_break_down(const stage *s);

void print_stages(GString *out, const stage_set *set);

#endif

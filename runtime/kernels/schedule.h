/* A ground network laid out for evaluation: a few integer arrays, with no pointer and no object per neuron.
 *
 * Every neuron belongs to a stage, which is a pair of kernels with constant shapes. A run is a stretch of neurons of
 * one stage, independent of each other, whose values lie side by side. Runs are listed inputs first. */
#ifndef LRNN_SCHEDULE_H
#define LRNN_SCHEDULE_H

#include "base/memory.h"
#include "kernels/portable.h"

typedef struct {
    uint32_t stage;
    uint32_t count;    /* neurons */
    uint32_t first;    /* offset of the first value, a multiple of LRNN_BLOCK; the run owns whole blocks */
    uint32_t operands; /* where its operands start */
} lrnn_run;

typedef struct {
    uint32_t value; /* its offset, or LRNN_NONE for a query that cannot be derived: zeros, and no gradient */
    uint32_t size;
    uint32_t link;
} lrnn_output;

/* Learnable weights that occur in the network: the `lanes` (a bit each) of `count` blocks from `block`.
 * If count > 1 it is one whole weight with all lanes set, so two touches are disjoint or share their first block. */
typedef struct {
    uint32_t block, count, lanes;
} lrnn_touch;

#define LRNN_ALL_LANES ((1u << LRNN_BLOCK) - 1)

/* One relocatable block: this header, then the runs, outputs, touches and operands. */
typedef struct {
    uint32_t run_count, output_count, touch_count, operand_count;
    uint32_t value_count;  /* reals needed for the values, and as many for their adjoints */
    uint32_t packed_count; /* words that the operands take if they are packed, or 0: see engine/network.h */
} lrnn_schedule;

static inline const lrnn_run *lrnn_runs(const lrnn_schedule *schedule) {
    return (const lrnn_run *)(schedule + 1);
}

static inline const lrnn_output *lrnn_outputs(const lrnn_schedule *schedule) {
    return (const lrnn_output *)(lrnn_runs(schedule) + schedule->run_count);
}

static inline const lrnn_touch *lrnn_touches(const lrnn_schedule *schedule) {
    return (const lrnn_touch *)(lrnn_outputs(schedule) + schedule->output_count);
}

static inline const uint32_t *lrnn_operands(const lrnn_schedule *schedule) {
    return (const uint32_t *)(lrnn_touches(schedule) + schedule->touch_count);
}

/* Writes all `operand_count` of them, whether they are packed or not. */
void lrnn_copy_operands(uint32_t *operands, const lrnn_schedule *schedule);

/* A neuron's operands, as 32-bit words. `x` is the offset of a value and `w` of a weight; `c` is a real, which takes
 * two words, not aligned, in a model of doubles. Within a run, neurons with equal counts stand together. */
typedef enum {
    LRNN_OPERANDS_FIXED, /* `arity` times x; then, if the stage is random, the key of its mask */
    LRNN_OPERANDS_TERMS, /* for each kind of term that the stage has, in the order of their bits: n, then n terms */
    LRNN_OPERANDS_DATA,  /* n, then n times (index, c): the elements of a constant that are not zero; or see below */
    LRNN_OPERANDS_ROWS,  /* n >= 1, then n rows of `arity` times x */
} lrnn_operand_format;

/* In the place of n, in a stage of data. A look-up has neither. */
#define LRNN_DENSE UINT32_MAX          /* all `size` elements follow */
#define LRNN_BORROWED (UINT32_MAX - 1) /* two words follow, with the address of those in the network of a cone */

/* In the place of an index, in a look-up of data that passes through dropout. Its c is the number of that stage, the
 * next term's index is the key, and that mask applies to the elements that follow. */
#define LRNN_MASK UINT32_MAX

typedef struct lrnn_stage lrnn_stage;

/* What kernels work on. The arrays hold the model's reals and are aligned to a block of them. */
typedef struct {
    const lrnn_stage *stages;
    const uint32_t *operands;
    void *values;
    void *adjoints;     /* laid out as values, and zero before the outputs are seeded; a kernel may overwrite its own */
    void *own_adjoints; /* of the run, if they do not lie among those; else NULL */
    const void *weights;
    void *gradient; /* laid out as weights; kernels add to it */
    /* A stage's own reals, kept between passes: good while cache_versions[stage] equals weights_version. */
    void *cache;
    uint64_t *cache_versions;
    uint64_t weights_version;
    /* 0 turns dropout off. An odd seed draws masks by the neurons' keys. An even one draws them by their places among
     * the values, as the runs do whose checkpoints date from before there were keys. */
    uint64_t dropout_seed;
    bool reads_constants; /* the run does, so backward may leave out the adjoints of its operands */
} lrnn_pass;

typedef void lrnn_kernel(const lrnn_pass *pass, const lrnn_run *run);

struct lrnn_stage {
    lrnn_kernel *forward, *backward; /* backward is NULL where no gradient flows */
    uint32_t size;                   /* elements of a value */
    uint32_t input_size;             /* of an operand, where that differs; else 0 */
    uint32_t pitch;                  /* reals from one neuron to the next: the stride, and any notes for backward */
    uint8_t format;                  /* an lrnn_operand_format */
    uint8_t terms;                   /* the kinds of term it has */
    uint8_t link;                    /* its last step, if that is an lrnn_link */
    bool forwards_lone_input;        /* of just one input, it gives that input */
    bool keeps_order;                /* of its rows, as the first wins a tie */
    bool is_random;                  /* dropout, whose neurons lrnn_drop makes */
    bool is_sum;                     /* of its terms, before its last step */
    bool is_plain_product;           /* of two operands, the first a scalar, with no step after it */
    bool ignores_result;             /* its backward kernel does not read the neuron's own value */
    uint32_t arity;
    uint32_t logit;          /* with a link: the stage without that step */
    uint32_t lookup;         /* the stage that stands in for it where its input is data, or 0 */
    uint32_t pooled_by;      /* if it is linear in its terms: the stage that sums those of several neurons; else 0 */
    uint32_t data;           /* the stage for constants of its size */
    uint32_t weight;         /* offset of the weight that all its neurons apply */
    uint32_t weight_extent;  /* reals of that weight; 0 if it has none */
    uint32_t term_extent;    /* reals of the weight in a weight term */
    uint32_t product_extent; /* reals of the weight in a product term */
    uint32_t cache;          /* offset of its part of the cache, a multiple of LRNN_BLOCK */
    lrnn_kernel *argument;   /* if its last step is an increasing function that saturates: `forward` without that */
    double dropout;          /* its rate, if it is dropout with no function after it */
};

/* Everything that is kept of one example: a relocatable block, aligned to 8 bytes. It has an output per answer. */
typedef struct lrnn_network lrnn_network;

size_t lrnn_network_bytes(const lrnn_network *network);

/* The schedule of all its outputs. */
const lrnn_schedule *lrnn_network_schedule(const lrnn_network *network);

/* One thread's scratch for cutting cones out of networks. */
typedef struct lrnn_scheduler lrnn_scheduler;
typedef struct lrnn_model lrnn_model;

lrnn_scheduler *lrnn_scheduler_new(lrnn_heap *heap, const lrnn_model *model);
void lrnn_scheduler_free(lrnn_scheduler *scheduler);

/* The schedule of just the neurons beneath these outputs, which may repeat and become its outputs 0 to count - 1.
 * It takes time in proportion to that cone. Good until the next call; NULL if memory runs out. */
const lrnn_schedule *lrnn_cone(lrnn_scheduler *scheduler, const lrnn_network *network, const uint32_t *outputs,
                               uint32_t count);

/* ---- Update ---- */

/* One step of an optimiser, as the trainer hands it to the model's `update`.
 *
 * The arrays hold the model's reals, laid out as the parameter block and aligned to a block of them.
 * Only touched lanes change, and their gradient is left at zero. No two touches share a lane. */
typedef struct {
    lrnn_optimizer optimizer;
    void *weights, *gradient;
    void *mean, *variance; /* Adam's moments of the gradient */
    const lrnn_touch *touches;
    uint32_t touch_count;

    /* A batch in shards: the touched blocks of these are first added to `gradient`, in order, and cleared. */
    void *const *shards;
    uint32_t shard_count;

    /* SGD subtracts rate * gradient. Adam subtracts rate * mean / (sqrt(variance) + epsilon), so the caller folds
     * both corrections for bias into these two. */
    double rate, epsilon;
} lrnn_update;

#endif

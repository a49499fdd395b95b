/* How networks and batches lie on a device. The host writes these structs, and the kernels read them.
 *
 * A *phase* is one stage at one place in the order of evaluation, and the networks of a dataset share their phases. A
 * *part* is the neurons of one network in one phase, and they are its *rows*. A batch joins the parts of its networks
 * phase by phase, and each is then a *segment* of the rows that one kernel works on.
 *
 * A network never changes, and so it names no place in memory. It says "offset 608 of area 5", and the batch says where
 * each area lies. Joining therefore costs the host a few words for each part, and nothing for a neuron.
 *
 * Nothing scatters. A row's adjoint is a sum over the rows that read it: of their own adjoints if they are sums, and
 * otherwise of their *messages*, of which each term has one. Padding is never read into an element, and may hold
 * anything. */
#ifndef LRNN_DEVICE_LAYOUT_H
#define LRNN_DEVICE_LAYOUT_H

#include "kernels/portable.h"

/* ---- Networks: words, with each table aligned to four of them ---- */

/* A network's areas are these, and then the three of each part. */
enum {
    LRNN_AREA_SEEDS,   /* the adjoints of its outputs */
    LRNN_AREA_SCRATCH, /* of its items */
    LRNN_DROPOUT_SEED, /* stands among the places of the areas, but is none */
    LRNN_FIRST_PART_AREA
};
enum { LRNN_AREA_VALUES, LRNN_AREA_ADJOINTS, LRNN_AREA_MESSAGES, LRNN_AREAS_OF_PART };

#define LRNN_AREA_WEIGHTS 0xfffffffeu /* the parameter block */

/* A part has a list of terms for each of these. A term is the words (area, offset) and a real factor. Some stages have
 * a second record for each operand:
 *
 *     sum with products     (LRNN_AREA_WEIGHTS, offset of w), or (LRNN_NONE, 0) for a term that is no product
 *     dropout               (place on the CPU, key): see lrnn_pass
 *     look-up with masks    (the stage of dropout or 0, key of the element)
 *
 * In the lists for gradients, a term is (row, number of the operand). Those have only pieces, each of one weight. */
enum { LRNN_OPERANDS, LRNN_READ_BY, LRNN_GRADIENT_OF_WEIGHTS, LRNN_GRADIENT_OF_PRODUCTS, LRNN_LISTS };

/* The terms of a row. A long sum is cut into *pieces*, which are summed first, each by threads of its own. */
typedef struct {
    uint32_t begin, end;
    uint32_t first_piece; /* among the part's; in the span of a piece, its row */
    uint32_t piece_count;
} lrnn_span;

/* Where a part's tables start among the network's words. For data, the terms of the first list are the values. */
typedef struct {
    uint32_t rows[LRNN_LISTS], pieces[LRNN_LISTS], terms[LRNN_LISTS];
} lrnn_part_tables;

typedef struct {
    uint32_t area, offset; /* the first is LRNN_NONE if it cannot be derived */
    uint32_t size, link;
    uint32_t seed; /* its offset in that area */
} lrnn_device_output;

/* ---- Batches ---- */

typedef struct {
    uint64_t words;       /* where its network starts */
    uint32_t is_streamed; /* that is among the batch's tables, and not in the store */
    uint32_t name;        /* of the network, for a NaN */
    uint32_t areas;       /* the word of the tables where the places of the network's areas start */
    uint32_t own_area;    /* the part's first */
    uint32_t tables;      /* the word of the network that has its lrnn_part_tables, or its first item */
    uint32_t first_row, first_piece[LRNN_LISTS];
} lrnn_segment;

/* It outlasts batches, so that the host need not wait for each. */
typedef struct {
    double loss_sum, squared_norm;
    uint32_t nan_name;  /* the least of the networks with a NaN, or LRNN_NONE */
    uint32_t is_halted; /* an earlier batch had a NaN, so nothing more may change */
} lrnn_device_status;

/* ---- The arguments of kernels. Each starts with its number of threads ---- */

/* For the rows of a phase, or for the pieces of one of its lists. */
typedef struct {
    uint32_t threads, width; /* in all, and for each row */
    uint32_t count, size;    /* of the rows; and of a value, for a kernel that serves all stages */
    uint32_t segments, segment_count;
    uint32_t list, over_pieces;
    uint64_t scratch; /* the place of the pieces' sums, of packed inputs, or of a result for each item */
    double number;
    uint64_t is_bare; /* a sum leaves out its function, and the result goes to the adjoints */
} lrnn_row_task;

/* Adds the sums of pieces to the gradient. `weights` has the pairs (offset, first entry), and the entries are the
 * numbers of pieces. Both are words of the tables. */
typedef struct {
    uint32_t threads, extent;
    uint32_t weights, entries;
    uint64_t sums, gradient;
} lrnn_gradient_task;

/* Thread t adds up every `threads`-th of `count` doubles, from number t on, and may leave the sum in its place. */
enum { LRNN_FOLD_TO_MEMORY, LRNN_FOLD_TO_LOSS, LRNN_FOLD_TO_NORM };

typedef struct {
    uint32_t threads, count, goal, unused;
    uint64_t place;
} lrnn_fold_task;

/* Blocks of weights to update. They are numbered on from `first` among all that are touched. */
typedef struct {
    uint32_t first, block, lanes;
} lrnn_device_touch;

/* The tables are the touches, and the store has the frozen lanes of each block. The weights are followed by their
 * gradient and the two moments, `weight_count` apart. */
typedef struct {
    uint32_t threads, element_count;
    uint32_t touch_count, weight_count;
    uint32_t optimizer, frozen_count;
    double rate, epsilon, clip;
    lrnn_adjustment by;
} lrnn_update_task;

/* ---- The loss of a query, which is an item of its network ---- */

typedef struct {
    double weight, huber_delta;
    uint32_t outputs, negatives; /* the word where its own output is, which theirs follow; or LRNN_NONE */
    uint32_t size, loss;
    uint32_t target, stated;  /* words where doubles start. The second is its value without an output, or LRNN_NONE */
    uint32_t scratch, unused; /* in doubles */
} lrnn_loss_item;

#endif

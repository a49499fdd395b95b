/* How questions and their scores lie on a device, for `--negatives all`: see score/questions.h for the words. The host
 * writes these structs, and the kernels of scoring.h read them.
 *
 * Tables and questions are networks, in batches of their own. *Transfers* copy their outputs side by side, where the
 * library can multiply them, and bring the adjoints back. A *slice* is some questions against all their candidates. Its
 * planes go candidate by candidate, with the questions side by side, so that a thread for each question reads what its
 * neighbours leave of a line of memory. Places count reals. */
#ifndef LRNN_DEVICE_SCORING_LAYOUT_H
#define LRNN_DEVICE_SCORING_LAYOUT_H

#include "kernels/losses.h"

/* ---- Transfers. Their `memory` is the batch's, and the other side stands in for the `weights` ---- */

/* In the place of a value, where no batch has one. */
enum { LRNN_ABSENT_VALUE, LRNN_VALUE_OF_ONES };

/* The copy has `size` elements, and then the presence. */
typedef struct {
    uint64_t value, seed, copy;
    uint32_t size, unused;
} lrnn_transfer;

typedef struct {
    uint32_t threads, lanes;    /* in all, and for each transfer */
    uint32_t transfers, clears; /* the word of the tables where they start; whether an adjoint is taken away */
    uint64_t copies;            /* what their places count from: among the values, or among the adjoints */
} lrnn_transfer_task;

/* ---- Noise: how far rounding may have moved a plane ---- */

/* Row r of the result has the largest magnitudes of every `threads / pitch`-th column, from number r on. */
typedef struct {
    uint32_t threads, pitch, count, unused;
    uint64_t columns, largest;
} lrnn_largest_task;

/* For the questions of a band. `largest` is among the tables, which stand in for the `weights`. */
typedef struct {
    uint32_t threads, width, pitch, unused;
    uint64_t vectors, largest, noise;
} lrnn_noise_task;

/* ---- Slices ---- */

typedef struct {
    double weight, target, huber_delta;
    uint32_t loss, rival_count;
    uint32_t own_column, own_entry;    /* where its own score is; either or both are LRNN_NONE */
    uint32_t first_entry, whole_count; /* its whole entries come first. Its sparse ones end where the next starts */
    uint32_t first_mask, unused;
} lrnn_device_question;

/* An entry that has a value. That takes two reals, with its presence. */
typedef struct {
    uint32_t question, column;
    uint32_t is_sparse, link;
} lrnn_device_entry;

/* A score that the planes must not give, as the atom is known or has a whole entry. */
typedef struct {
    uint32_t question, column;
} lrnn_masked_score;

typedef struct {
    uint32_t kind, left, right, function;
    uint32_t is_root, unused;
    double parameter;
} lrnn_device_operation;

/* What one kernel leaves to the next about a question. */
typedef struct {
    double own_score;
    lrnn_exponential_sum sum; /* of its scores less its own */
    double scale;             /* which its slopes still lack */
} lrnn_question_state;

/* A thread takes one *stripe* of a question's candidates, and leaves two doubles as its share. Separate losses need
 * three more, as their formulas work in memory. */
enum { LRNN_DOUBLES_OF_SHARE = 2, LRNN_DOUBLES_OF_SCRATCH = 3 };

/* Its places, its `questions` and its `masks` start with the slice, and its entries with the round. Entries and masks
 * name questions by their numbers in the group, where the slice starts at `first`. */
typedef struct {
    uint32_t threads, count, first, stripes;
    uint32_t columns, pitch; /* of a plane; there are none without a plan */
    uint32_t plane_count, operation_count;
    uint32_t is_plain; /* all atoms can be derived, and the sums are the scores, so there is no other plane */
    uint32_t link, vector_pitch, unused;
    uint32_t questions, entries, masks, operations; /* words of the tables */
    uint32_t first_entry, mask_count;
    uint64_t scores; /* the first plane; it is that of the presence until the operations have been made */
    uint64_t vectors, entry_values, to_adjoints; /* the last is the distance of theirs */
    uint64_t states, losses, shares, scratch;
    uint64_t noise;     /* for each slot, a real for each question */
    double unit, scale; /* of that noise; and of the gradient */
} lrnn_slice_task;

#endif

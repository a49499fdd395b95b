/* The kernels that take questions from the planes of their scores to the loss, and back. train/device_scores.c shows
 * their order. This is code for a device: see dialect.h and scoring_layout.h.
 *
 * Scores are many, so the softmax reads and writes each just once. It shifts them by the question's own score, which is
 * known beforehand, and leaves the division by their sum to the question's vectors. */
#include "device/functions.h"
#include "device/place.h"
#include "device/scoring_layout.h"

/* ---- Transfers ---- */

LRNN_KERNEL(lrnn_copy_outputs, lrnn_transfer_task) {
    const lrnn_transfer t = ((LRNN_GLOBAL const lrnn_transfer *)(tables + task.transfers))[thread / task.lanes];
    for (uint32_t e = thread % task.lanes; e <= t.size; e += task.lanes) {
        const lrnn_real x = t.value > LRNN_VALUE_OF_ONES && e < t.size ? memory[t.value + e] : t.value > 0;
        weights[task.copies + t.copy + e] = x;
        if (LRNN_IS_NAN(x))
            LRNN_ATOMIC_MIN(&status->nan_name, 0u);
    }
}

LRNN_KERNEL(lrnn_seed_outputs, lrnn_transfer_task) {
    const lrnn_transfer t = ((LRNN_GLOBAL const lrnn_transfer *)(tables + task.transfers))[thread / task.lanes];
    LRNN_GLOBAL lrnn_real *adjoint = weights + task.copies + t.copy;
    for (uint32_t e = thread % task.lanes; e < t.size; e += task.lanes) {
        memory[t.seed + e] = adjoint[e];
        if (task.clears)
            adjoint[e] = 0;
    }
}

/* ---- What the kernels of a slice read ---- */

typedef struct {
    LRNN_GLOBAL lrnn_real *memory;
    LRNN_GLOBAL const lrnn_device_question *questions;
    LRNN_GLOBAL const lrnn_device_entry *entries;
    LRNN_GLOBAL const lrnn_masked_score *masks;
    LRNN_GLOBAL const lrnn_device_operation *operations;
    LRNN_GLOBAL lrnn_question_state *states;
    LRNN_GLOBAL lrnn_device_status *status;
    lrnn_slice_task task;
} lrnn_slice;

/* Its body has the slice as `s`. */
#define LRNN_SLICE_KERNEL(name)                                                                                        \
    LRNN_INLINE void name##_of_slice(const lrnn_slice *s, uint32_t thread);                                            \
    LRNN_KERNEL(name, lrnn_slice_task) {                                                                               \
        const lrnn_slice slice = {memory,                                                                              \
                                  (LRNN_GLOBAL const lrnn_device_question *)(tables + task.questions),                 \
                                  (LRNN_GLOBAL const lrnn_device_entry *)(tables + task.entries),                      \
                                  (LRNN_GLOBAL const lrnn_masked_score *)(tables + task.masks),                        \
                                  (LRNN_GLOBAL const lrnn_device_operation *)(tables + task.operations),               \
                                  (LRNN_GLOBAL lrnn_question_state *)(memory + task.states),                           \
                                  status,                                                                              \
                                  task};                                                                               \
        name##_of_slice(&slice, thread);                                                                               \
    }                                                                                                                  \
    LRNN_INLINE void name##_of_slice(const lrnn_slice *s, uint32_t thread)

LRNN_INLINE LRNN_GLOBAL lrnn_real *lrnn_score_at(const lrnn_slice *s, uint32_t question, uint32_t column) {
    return s->memory + s->task.scores + (uint64_t)column * s->task.pitch + question;
}

LRNN_INLINE LRNN_GLOBAL lrnn_real *lrnn_in_plane(const lrnn_slice *s, LRNN_GLOBAL lrnn_real *score, uint32_t plane) {
    return score + (s->task.is_plain ? 0 : (uint64_t)plane * s->task.columns * s->task.pitch);
}

LRNN_INLINE LRNN_GLOBAL lrnn_real *lrnn_entry_value(const lrnn_slice *s, uint32_t entry) {
    return s->memory + s->task.entry_values + 2 * (uint64_t)entry;
}

LRNN_INLINE LRNN_GLOBAL lrnn_real *lrnn_noise_of(const lrnn_slice *s, uint32_t question, uint32_t slot) {
    return s->memory + s->task.noise + (uint64_t)slot * s->task.pitch + question;
}

/* ---- Noise, which keeps the argument of a root clear of zero: see score/sweep.c ---- */

LRNN_KERNEL(lrnn_find_largest, lrnn_largest_task) {
    const uint64_t end = (uint64_t)task.count * task.pitch;
    lrnn_real largest = 0;
#pragma unroll 8
    for (uint64_t at = thread; at < end; at += task.threads)
        largest = lrnn_larger_16(fabs(memory[task.columns + at]), largest);
    memory[task.largest + thread] = largest;
}

LRNN_KERNEL(lrnn_add_noise, lrnn_noise_task) {
    lrnn_real sum = 0;
    for (uint32_t e = 0; e < task.width; e++)
        sum += fabs(memory[task.vectors + (uint64_t)thread * task.pitch + e]) * weights[task.largest + e];
    memory[task.noise + thread] += sum;
}

/* For each question: adds that of its sparse entries, and goes on to the results of the operations. */
LRNN_SLICE_KERNEL(lrnn_spread_noise) {
    LRNN_GLOBAL const lrnn_device_question *question = s->questions + thread;
    lrnn_real largest = 0;
    for (uint32_t i = question->first_entry + question->whole_count; i < question[1].first_entry; i++)
        largest = lrnn_larger_16(fabs(*lrnn_entry_value(s, i)), largest);
    *lrnn_noise_of(s, thread, LRNN_SUM_PLANE) += largest;
    for (uint32_t i = 0; i < s->task.operation_count; i++)
        if (s->operations[i].kind == LRNN_SCORE_ADD)
            *lrnn_noise_of(s, thread, s->task.plane_count + i) =
                *lrnn_noise_of(s, thread, s->operations[i].left) + *lrnn_noise_of(s, thread, s->operations[i].right);
}

/* ---- From the planes to the scores, and back ---- */

/* For each mask, and then each entry. */
LRNN_SLICE_KERNEL(lrnn_apply_entries) {
    if (thread < s->task.mask_count) {
        const lrnn_masked_score mask = s->masks[thread];
        *lrnn_score_at(s, mask.question - s->task.first, mask.column) = -INFINITY;
        return;
    }
    const uint32_t number = s->task.first_entry + (thread - s->task.mask_count);
    const lrnn_device_entry entry = s->entries[number];
    if (!entry.is_sparse)
        return;
    LRNN_GLOBAL lrnn_real *presence = lrnn_score_at(s, entry.question - s->task.first, entry.column);
    *lrnn_in_plane(s, presence, LRNN_SUM_PLANE) += *lrnn_entry_value(s, number);
    if (!s->task.is_plain)
        *presence = 1;
}

/* Fills in the slots of one atom, and returns the number of the last. */
LRNN_INLINE uint32_t lrnn_operate(lrnn_real *slots, const lrnn_slice *s, LRNN_GLOBAL lrnn_real *score,
                                  uint32_t question) {
    for (uint32_t plane = LRNN_SUM_PLANE; plane < s->task.plane_count; plane++)
        slots[plane] = *lrnn_in_plane(s, score, plane);
    uint32_t last = LRNN_SUM_PLANE;
    for (uint32_t i = 0; i < s->task.operation_count; i++) {
        const lrnn_device_operation op = s->operations[i];
        lrnn_real a = slots[op.left];
        if (op.is_root)
            a = lrnn_clear_of_noise(a, (lrnn_real)s->task.unit * *lrnn_noise_of(s, question, op.left));
        last = s->task.plane_count + i;
        slots[last] = op.kind == LRNN_SCORE_FUNCTION ? lrnn_function_value(op.function, (lrnn_real)op.parameter, a)
                                                     : lrnn_combine_slots(op.kind, a, slots[op.right]);
    }
    return last;
}

/* For each atom. */
LRNN_SLICE_KERNEL(lrnn_evaluate_planes) {
    const uint32_t question = thread % s->task.count;
    LRNN_GLOBAL lrnn_real *score = lrnn_score_at(s, question, thread / s->task.count);
    lrnn_real slots[LRNN_MOST_SLOTS];
    *score = *score > 0 ? slots[lrnn_operate(slots, s, score, question)] : -INFINITY;
}

/* The scores have been replaced by their slopes. It replaces the planes by theirs. */
LRNN_SLICE_KERNEL(lrnn_differentiate_planes) {
    const uint32_t question = thread % s->task.count;
    LRNN_GLOBAL lrnn_real *score = lrnn_score_at(s, question, thread / s->task.count);
    lrnn_real slots[LRNN_MOST_SLOTS], adjoints[LRNN_MOST_SLOTS];
    adjoints[lrnn_operate(slots, s, score, question)] = *score;
    for (uint32_t i = s->task.operation_count; i-- > 0;) {
        const lrnn_device_operation op = s->operations[i];
        const lrnn_real y = slots[s->task.plane_count + i], dy = adjoints[s->task.plane_count + i];
        if (op.kind == LRNN_SCORE_FUNCTION) {
            adjoints[op.left] = dy == 0 ? dy : lrnn_function_adjoint(op.function, (lrnn_real)op.parameter, y, dy);
        } else {
            adjoints[op.left] = lrnn_adjoint_of_slot(op.kind, false, slots[op.right], dy);
            adjoints[op.right] = lrnn_adjoint_of_slot(op.kind, true, slots[op.left], dy);
        }
    }
    for (uint32_t plane = LRNN_SUM_PLANE; plane < s->task.plane_count; plane++)
        *lrnn_in_plane(s, score, plane) = adjoints[plane];
}

/* ---- Stripes ---- */

/* Scores that lie `step` apart, and their slopes, which may take their place. */
typedef struct {
    LRNN_GLOBAL const lrnn_real *scores;
    LRNN_GLOBAL lrnn_real *slopes;
    uint64_t step;
    uint32_t first, count; /* columns, or entries */
    uint32_t own;          /* the number of the question's own among these, if that is below `count` */
} lrnn_stripe;

/* A thread has a stripe of the columns, and one of the whole entries. */
LRNN_INLINE lrnn_stripe lrnn_stripe_of(const lrnn_slice *s, uint32_t thread, bool of_entries) {
    const uint32_t row = thread % s->task.count, number = thread / s->task.count;
    LRNN_GLOBAL const lrnn_device_question *question = s->questions + row;
    const uint32_t all = of_entries ? question->whole_count : s->task.columns;
    const uint32_t length = (all + s->task.stripes - 1) / s->task.stripes;
    const uint32_t before = min(number * length, all), own = of_entries ? question->own_entry : question->own_column;
    lrnn_stripe stripe;
    stripe.first = (of_entries ? question->first_entry : 0) + before;
    stripe.count = min(length, all - before);
    stripe.own = own - before;
    stripe.step = of_entries ? 2 : s->task.pitch;
    stripe.slopes = of_entries ? lrnn_entry_value(s, stripe.first) : lrnn_score_at(s, row, stripe.first);
    stripe.scores = stripe.slopes;
    stripe.slopes += of_entries ? s->task.to_adjoints : 0;
    return stripe;
}

LRNN_INLINE LRNN_GLOBAL double *lrnn_share_of(const lrnn_slice *s, uint32_t thread) {
    return (LRNN_GLOBAL double *)(s->memory + s->task.shares) + LRNN_DOUBLES_OF_SHARE * (uint64_t)thread;
}

LRNN_SLICE_KERNEL(lrnn_find_own_scores) {
    const lrnn_device_question question = s->questions[thread];
    s->states[thread].own_score = question.own_entry != LRNN_NONE
                                      ? *lrnn_entry_value(s, question.first_entry + question.own_entry)
                                  : question.own_column != LRNN_NONE ? *lrnn_score_at(s, thread, question.own_column)
                                                                     : -INFINITY;
}

LRNN_INLINE void lrnn_end_question(const lrnn_slice *s, uint32_t question, double loss, double scale) {
    const double weight = s->questions[question].weight;
    ((LRNN_GLOBAL double *)(s->memory + s->task.losses))[question] = weight * loss;
    s->states[question].scale = weight * s->task.scale * scale;
    if (isnan(loss))
        LRNN_ATOMIC_MIN(&s->status->nan_name, 0u);
}

/* ---- The softmax ---- */

/* A score further above the question's own is rare. It is kept as the negative of that lead, as its exponential might
 * overflow, and then all those of its question are shifted by the largest lead. */
#define LRNN_SAFE_LEAD 32

LRNN_INLINE lrnn_real lrnn_shifted_exponential(lrnn_real kept, lrnn_real shift) {
    return kept < 0 ? exp(-kept - shift) : kept * exp(-shift);
}

#define LRNN_SCORES_AT_ONCE 8

/* Takes `count` scores off the stripe, and returns the sum of what it keeps. It loads all before it stores any, so that
 * the loads overlap. */
LRNN_INLINE lrnn_real lrnn_keep_exponentials(lrnn_stripe *stripe, lrnn_real *least, lrnn_real own, uint32_t count) {
    lrnn_real leads[LRNN_SCORES_AT_ONCE], sum = 0;
#pragma unroll
    for (uint32_t k = 0; k < count; k++)
        leads[k] = stripe->scores[k * stripe->step] - own;
#pragma unroll
    for (uint32_t k = 0; k < count; k++) {
        const lrnn_real exponential = exp(leads[k]), kept = leads[k] > LRNN_SAFE_LEAD ? -leads[k] : exponential;
        stripe->slopes[k * stripe->step] = kept;
        *least = fmin(kept, *least);
        sum += kept;
    }
    stripe->scores += count * stripe->step;
    stripe->slopes += count * stripe->step;
    stripe->count -= count;
    return sum;
}

/* Without a score of its own, a question has no slopes. */
LRNN_INLINE lrnn_exponential_sum lrnn_exponentiate_stripe(lrnn_stripe stripe, lrnn_real own) {
    lrnn_stripe left = stripe;
    lrnn_real least = 0;
    double total = 0;
    while (own == -INFINITY && left.count > 0)
        left.slopes[--left.count * left.step] = 0;
    while (left.count >= LRNN_SCORES_AT_ONCE)
        total += lrnn_keep_exponentials(&left, &least, own, LRNN_SCORES_AT_ONCE);
    while (left.count > 0)
        total += lrnn_keep_exponentials(&left, &least, own, 1);
    lrnn_exponential_sum result = {-least, least < 0 ? 0 : total};
#pragma unroll 1
    for (uint32_t i = 0; least < 0 && i < stripe.count; i++)
        result.total += lrnn_shifted_exponential(stripe.slopes[i * stripe.step], -least);
    return result;
}

LRNN_SLICE_KERNEL(lrnn_exponentiate_scores) {
    const lrnn_real own = (lrnn_real)s->states[thread % s->task.count].own_score;
    lrnn_exponential_sum sum = lrnn_exponentiate_stripe(lrnn_stripe_of(s, thread, false), own);
    const lrnn_stripe entries = lrnn_stripe_of(s, thread, true);
    if (entries.count > 0)
        sum = lrnn_add_exponentials(sum, lrnn_exponentiate_stripe(entries, own));
    lrnn_share_of(s, thread)[0] = sum.largest;
    lrnn_share_of(s, thread)[1] = sum.total;
}

/* The shares of a question, added up as they are. */
LRNN_INLINE void lrnn_add_shares(double *sums, const lrnn_slice *s, uint32_t question) {
    sums[0] = sums[1] = 0;
#pragma unroll 16
    for (uint32_t stripe = 0; stripe < s->task.stripes; stripe++) {
        sums[0] += lrnn_share_of(s, stripe * s->task.count + question)[0];
        sums[1] += lrnn_share_of(s, stripe * s->task.count + question)[1];
    }
}

LRNN_SLICE_KERNEL(lrnn_end_contrasts) {
    double sums[LRNN_DOUBLES_OF_SHARE];
    lrnn_add_shares(sums, s, thread);
    lrnn_exponential_sum sum = {0, sums[0] == 0 ? sums[1] : 0};
    for (uint32_t stripe = 0; sums[0] != 0 && stripe < s->task.stripes; stripe++) {
        LRNN_GLOBAL const double *share = lrnn_share_of(s, stripe * s->task.count + thread);
        const lrnn_exponential_sum more = {share[0], share[1]};
        sum = lrnn_add_exponentials(sum, more);
    }
    s->states[thread].sum = sum;
    if (s->states[thread].own_score == -INFINITY)
        lrnn_end_question(s, thread, lrnn_loss_of_tie(s->questions[thread].rival_count), 0);
    else
        lrnn_end_question(s, thread, sum.largest + log(sum.total), 1 / sum.total);
}

/* The slope of a score is its exponential, less their sum if it is the question's own. */
LRNN_SLICE_KERNEL(lrnn_slope_contrasts) {
    const lrnn_exponential_sum sum = s->states[thread % s->task.count].sum;
    for (int of_entries = 0; of_entries <= 1; of_entries++) {
        const lrnn_stripe stripe = lrnn_stripe_of(s, thread, of_entries);
#pragma unroll 1
        for (uint32_t i = 0; sum.largest > 0 && i < stripe.count; i++)
            stripe.slopes[i * stripe.step] =
                lrnn_shifted_exponential(stripe.slopes[i * stripe.step], (lrnn_real)sum.largest);
        if (stripe.own < stripe.count)
            stripe.slopes[stripe.own * stripe.step] -= sum.total;
    }
}

/* ---- Losses in which each atom counts by itself ---- */

/* Leaves the slope at the start of the thread's scratch. */
LRNN_INLINE double lrnn_loss_of_atom(LRNN_GLOBAL double *scratch, lrnn_device_question question, lrnn_real score,
                                     uint32_t link, bool is_own) {
    const lrnn_criterion criterion = {(lrnn_loss)question.loss, question.huber_delta};
    scratch[1] = score;
    scratch[2] = is_own ? question.target : 0;
    return lrnn_query_loss(scratch, scratch + 1, criterion, scratch + 2, 1, (lrnn_link)link);
}

LRNN_INLINE LRNN_GLOBAL double *lrnn_scratch_of(const lrnn_slice *s, uint32_t thread) {
    return (LRNN_GLOBAL double *)(s->memory + s->task.scratch) + LRNN_DOUBLES_OF_SCRATCH * (uint64_t)thread;
}

/* A share is the loss, and the number of rivals that can be derived. */
LRNN_SLICE_KERNEL(lrnn_separate_scores) {
    const lrnn_device_question question = s->questions[thread % s->task.count];
    LRNN_GLOBAL double *scratch = lrnn_scratch_of(s, thread);
    double loss = 0, present = 0;
#pragma unroll 1
    for (int of_entries = 0; of_entries <= 1; of_entries++) {
        const lrnn_stripe stripe = lrnn_stripe_of(s, thread, of_entries);
        for (uint32_t i = 0; i < stripe.count; i++) {
            const lrnn_real score = stripe.scores[i * stripe.step];
            const uint32_t link = of_entries ? s->entries[stripe.first + i].link : s->task.link;
            const bool is_present = of_entries || score != -INFINITY;
            loss += is_present ? lrnn_loss_of_atom(scratch, question, score, link, i == stripe.own) : 0;
            present += is_present && i != stripe.own;
            stripe.slopes[i * stripe.step] = is_present ? (lrnn_real)*scratch : 0;
        }
    }
    lrnn_share_of(s, thread)[0] = loss;
    lrnn_share_of(s, thread)[1] = present;
}

/* An atom that cannot be derived has the value 0. */
LRNN_SLICE_KERNEL(lrnn_end_separate_losses) {
    const lrnn_device_question question = s->questions[thread];
    double sums[LRNN_DOUBLES_OF_SHARE];
    lrnn_add_shares(sums, s, thread);
    const bool has_own = question.own_entry != LRNN_NONE || s->states[thread].own_score != -INFINITY;
#pragma unroll 1
    for (int is_own = 0; is_own <= !has_own; is_own++)
        sums[0] += (is_own ? 1 : question.rival_count - sums[1]) *
                   lrnn_loss_of_atom(lrnn_scratch_of(s, thread), question, 0, LRNN_LINK_NONE, is_own);
    lrnn_end_question(s, thread, sums[0], 1);
}

/* ---- The scale that the slopes lack ---- */

LRNN_SLICE_KERNEL(lrnn_scale_entries) {
    const uint32_t number = s->task.first_entry + thread;
    const lrnn_device_entry entry = s->entries[number];
    const uint32_t question = entry.question - s->task.first;
    LRNN_GLOBAL lrnn_real *adjoint = lrnn_entry_value(s, number) + s->task.to_adjoints;
    if (entry.is_sparse)
        *adjoint = *lrnn_in_plane(s, lrnn_score_at(s, question, entry.column), LRNN_SUM_PLANE);
    *adjoint *= s->states[question].scale;
}

/* For each element. The vectors themselves take the scale on to the tables. */
LRNN_SLICE_KERNEL(lrnn_scale_vectors) {
    LRNN_GLOBAL lrnn_real *element = s->memory + s->task.vectors + thread;
    const lrnn_real scale = (lrnn_real)s->states[thread / s->task.vector_pitch].scale;
    element[0] *= scale;
    element[s->task.to_adjoints] *= scale;
}

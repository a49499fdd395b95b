/* The kernels that are the same for every template: losses, the last step of a gradient, and the update.
 * This is code for a device: see dialect.h and layout.h. */
#include "device/place.h"
#include "device/port_kernels.h"
#include "kernels/formulas.h"
#include "kernels/losses.h"

/* For a template in which a NaN may not reach the outputs. */
LRNN_ROW_KERNEL(lrnn_find_nan) {
    if (LRNN_IS_NAN(lrnn_own(p, LRNN_AREA_VALUES, p->own, p->task.size)[p->lane]))
        lrnn_report_nan(p);
}

LRNN_KERNEL(lrnn_add_gradient, lrnn_gradient_task) {
    LRNN_GLOBAL const uint32_t *weight = tables + task.weights + 2 * (uint64_t)(thread / task.extent);
    const uint32_t e = thread % task.extent, end = weight[3];
    lrnn_real sum = 0;
#pragma unroll 8
    for (uint32_t i = weight[1]; i < end; i++)
        sum += memory[task.sums + (uint64_t)tables[task.entries + i] * task.extent + e];
    weights[task.gradient + weight[0] + e] += sum;
}

LRNN_KERNEL(lrnn_fold, lrnn_fold_task) {
    LRNN_GLOBAL double *numbers = (LRNN_GLOBAL double *)(memory + task.place);
    double sum = 0;
#pragma unroll 8
    for (uint32_t i = thread; i < task.count; i += task.threads)
        sum += numbers[i];
    if (task.goal == LRNN_FOLD_TO_MEMORY) {
        numbers[thread] = sum;
    } else if (task.goal == LRNN_FOLD_TO_NORM) {
        status->squared_norm = sum;
    } else {
        status->loss_sum += sum;
        status->is_halted = status->nan_name != LRNN_NONE;
    }
}

/* For predictions: see outputs.c. */
LRNN_ROW_KERNEL(lrnn_copy_results) {
    const lrnn_device_output output = ((LRNN_GLOBAL const lrnn_device_output *)(p->words + p->segment->tables))[p->own];
    for (uint32_t e = 0; output.area != LRNN_NONE && e < output.size; e++)
        lrnn_area(p, LRNN_AREA_SEEDS)[output.seed + e] = lrnn_area(p, output.area)[output.offset + e];
}

/* ---- Losses ---- */

/* Those of an atom that cannot be derived are `absent`. */
LRNN_INLINE void lrnn_read_logits(LRNN_GLOBAL double *logits, const lrnn_place *p, lrnn_device_output output,
                                  double absent) {
    lrnn_real largest = -INFINITY;
    for (uint32_t e = 0; e < output.size && output.area == LRNN_NONE; e++)
        logits[e] = absent;
    for (uint32_t e = 0; e < output.size && output.area != LRNN_NONE; e++) {
        const lrnn_real x = lrnn_area(p, output.area)[output.offset + e];
        largest = x > largest || LRNN_IS_NAN(x) ? x : largest;
        logits[e] = x;
    }
    if (LRNN_IS_NAN(largest) || (output.area != LRNN_NONE && output.link == LRNN_LINK_SOFTMAX && isinf(largest)))
        lrnn_report_nan(p);
}

/* Each atom counts by itself, and the target of a negative is 0. */
LRNN_INLINE double lrnn_separate_losses(LRNN_GLOBAL double *slopes, LRNN_GLOBAL double *logits, const lrnn_place *p,
                                        lrnn_loss_item item) {
    LRNN_GLOBAL const lrnn_device_output *outputs = (LRNN_GLOBAL const lrnn_device_output *)(p->words + item.outputs);
    LRNN_GLOBAL double *zero = logits + item.size;
    const lrnn_criterion criterion = {(lrnn_loss)item.loss, item.huber_delta};
    double loss = 0;
    *zero = 0;
    for (uint32_t i = 0; i <= item.negatives; i++) {
        const bool is_derivable = item.outputs != LRNN_NONE && outputs[i].area != LRNN_NONE;
        const bool has_constant = i == 0 && item.stated != LRNN_NONE;
        if (is_derivable)
            lrnn_read_logits(logits, p, outputs[i], 0);
        for (uint32_t e = 0; !is_derivable && e < item.size; e++)
            logits[e] = has_constant ? ((LRNN_GLOBAL const double *)(p->words + item.stated))[e] : 0;
        LRNN_GLOBAL const double *target = i == 0 ? (LRNN_GLOBAL const double *)(p->words + item.target) : zero;
        loss += lrnn_query_loss(slopes + i, logits, criterion, target, item.size,
                                is_derivable ? (lrnn_link)outputs[i].link : LRNN_LINK_NONE);
    }
    return loss;
}

/* Writes the loss of each item, and seeds its outputs with `number` times the derivative, unless that is 0. Only scalar
 * queries have negatives. */
LRNN_ROW_KERNEL(lrnn_find_losses) {
    const lrnn_loss_item item = ((LRNN_GLOBAL const lrnn_loss_item *)(p->words + p->segment->tables))[p->own];
    LRNN_GLOBAL const lrnn_device_output *outputs = (LRNN_GLOBAL const lrnn_device_output *)(p->words + item.outputs);
    const uint32_t count = item.outputs == LRNN_NONE ? 0 : 1 + item.negatives, size = item.size + item.negatives;
    LRNN_GLOBAL double *slopes = (LRNN_GLOBAL double *)lrnn_area(p, LRNN_AREA_SCRATCH) + item.scratch;
    LRNN_GLOBAL double *logits = slopes + size;
    double loss;
    if (item.loss == LRNN_LOSS_CONTRAST && count > 0) {
        for (uint32_t i = 0; i < count; i++)
            lrnn_read_logits(logits + i, p, outputs[i], -INFINITY);
        loss = lrnn_contrast_loss(slopes, logits, logits + size, count, outputs->area != LRNN_NONE);
    } else {
        loss = lrnn_separate_losses(slopes, logits, p, item);
    }
    ((LRNN_GLOBAL double *)(p->memory + p->task.scratch))[p->index] = item.weight * loss;
    for (uint32_t i = 0; p->task.number != 0 && i < count; i++) {
        LRNN_GLOBAL lrnn_real *seed = lrnn_area(p, LRNN_AREA_SEEDS) + outputs[i].seed;
        for (uint32_t e = 0; e < item.size; e++)
            seed[e] = (lrnn_real)(slopes[i + e] * (item.weight * p->task.number));
    }
}

/* ---- The update ---- */

/* The offset of a weight among the touched blocks, or LRNN_NONE if its lane is not touched. */
LRNN_INLINE uint32_t lrnn_touched_weight(LRNN_GLOBAL const uint32_t *tables, uint32_t count, uint32_t element) {
    LRNN_GLOBAL const lrnn_device_touch *touch = (LRNN_GLOBAL const lrnn_device_touch *)tables;
    const uint32_t block = element / LRNN_BLOCK, lane = element % LRNN_BLOCK;
    while (count > 1) {
        const uint32_t middle = count / 2;
        touch += touch[middle].first <= block ? middle : 0;
        count -= middle;
    }
    return touch->lanes >> lane & 1 ? (touch->block + block - touch->first) * LRNN_BLOCK + lane : LRNN_NONE;
}

LRNN_INLINE bool lrnn_is_frozen(LRNN_GLOBAL const uint32_t *store, uint32_t frozen_count, uint32_t at) {
    LRNN_GLOBAL const unsigned short *lanes = (LRNN_GLOBAL const unsigned short *)store;
    return at / LRNN_BLOCK < frozen_count && lanes[at / LRNN_BLOCK] >> at % LRNN_BLOCK & 1;
}

/* Each thread writes a double, for lrnn_fold. */
LRNN_KERNEL(lrnn_square_gradient, lrnn_update_task) {
    double sum = 0;
    for (uint64_t element = thread; element < task.element_count; element += task.threads) {
        const uint32_t at = lrnn_touched_weight(tables, task.touch_count, (uint32_t)element);
        const bool counts = at != LRNN_NONE && !lrnn_is_frozen(store, task.frozen_count, at);
        const double g = counts ? weights[(uint64_t)task.weight_count + at] : 0;
        sum += g * g;
    }
    ((LRNN_GLOBAL double *)memory)[thread] = sum;
}

LRNN_KERNEL(lrnn_update_weights, lrnn_update_task) {
    const uint32_t at = lrnn_touched_weight(tables, task.touch_count, thread);
    if (at == LRNN_NONE || status->is_halted)
        return;
    LRNN_GLOBAL lrnn_real *weight = weights + at, *gradient = weight + task.weight_count;
    LRNN_GLOBAL lrnn_real *mean = gradient + task.weight_count, *variance = mean + task.weight_count;
    lrnn_real w = *weight, g = *gradient;
    *gradient = 0;
    if (lrnn_is_frozen(store, task.frozen_count, at))
        return;
    const lrnn_adjustment by = task.by;
    const double scale = task.clip > 0 ? fmin(1.0, task.clip / sqrt(status->squared_norm)) : 1;
    if (scale < 1 || by.l1 + by.l2 + by.shrink > 0) {
        g = LRNN_PENALISED(g, w, (lrnn_real)scale, (lrnn_real)by.l1, (lrnn_real)by.l2);
        w *= (lrnn_real)(1 - by.shrink);
    }
    if (by.momentum > 0)
        g = *mean = (lrnn_real)by.momentum * *mean + g;
    if (task.optimizer == LRNN_ADAM) {
        lrnn_real m = *mean, v = *variance;
        g = lrnn_adam_direction(&m, &v, g, (lrnn_real)task.epsilon);
        *mean = m;
        *variance = v;
    }
    *weight = w - (lrnn_real)task.rate * g;
}

#include "device/scoring.h"

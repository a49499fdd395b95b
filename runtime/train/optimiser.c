/* The optimiser. The model's own `update` does plain SGD and Adam. Everything else (clipping, penalties, decay,
 * momentum, freezing) is a pass before it, taken only when asked for. All of it is lazy: it reaches only the weights
 * that the step has touched. */
#include "train/train.h"

#include "base/text.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define PI 3.14159265358979323846
#define LAST_EXPONENTIAL_SHARE 0.01

/* ---- Freezing weights by name ---- */

/* Takes the next of the names, which spaces or commas outside brackets keep apart. It is empty at the end. */
static lrnn_text next_pattern(const char **names) {
    const char *start = *names + strspn(*names, " ,"), *end = start;
    for (int depth = 0; *end && (depth > 0 || (*end != ' ' && *end != ',')); end++)
        depth += (*end == '[' || *end == '(') - (*end == ']' || *end == ')');
    *names = end;
    return (lrnn_text){start, (uint32_t)(end - start)};
}

/* Not fnmatch, to which the brackets of an embedded atom would mean a set of characters. */
static bool fits_pattern(lrnn_text pattern, const char *name) {
    const char *at = pattern.text, *end = at + pattern.length, *after_star = NULL, *retry = NULL;
    while (*name || (at < end && *at == '*')) {
        if (at < end && *at == '*') {
            after_star = ++at;
            retry = name;
        } else if (at < end && *at == *name) {
            at++, name++;
        } else if (after_star) {
            at = after_star;
            name = ++retry;
        } else {
            return false;
        }
    }
    return at == end;
}

static bool names_tensor(lrnn_text pattern, const lrnn_parameters *parameters, uint32_t tensor) {
    return fits_pattern(pattern, lrnn_tensor_name(parameters, tensor)) ||
           fits_pattern(pattern, parameters->tensors.items[tensor].weight->name);
}

bool lrnn_is_frozen(const lrnn_parameters *parameters, uint32_t tensor, const char *names) {
    for (lrnn_text pattern; names && (pattern = next_pattern(&names)).length;)
        if (names_tensor(pattern, parameters, tensor))
            return true;
    return parameters->tensors.items[tensor].is_frozen;
}

static bool check_pattern(lrnn_error *error, const lrnn_parameters *parameters, lrnn_text pattern) {
    for (uint32_t i = 0; i < parameters->tensors.count; i++)
        if (names_tensor(pattern, parameters, i))
            return true;
    char name[200];
    snprintf(name, sizeof name, "%.*s", (int)pattern.length, pattern.text);
    lrnn_nearest nearest = {.wanted = name};
    for (uint32_t i = 0; i < parameters->tensors.count; i++)
        lrnn_consider_name(&nearest, parameters->tensors.items[i].weight->name, 0);
    return lrnn_fail(error, LRNN_BAD_INPUT, "there is no weight '%s' to freeze%s%s%s", name,
                     nearest.name ? "; did you mean '" : "", nearest.name ? nearest.name : "",
                     nearest.name ? "'?" : "");
}

static bool freeze_tensor(lrnn_optimiser *optimiser, const lrnn_tensor *tensor) {
    const uint32_t blocks = optimiser->parameters->count / LRNN_BLOCK;
    if (optimiser->frozen.count == 0) {
        if (!LRNN_RESERVE(optimiser->heap, optimiser->frozen, blocks) ||
            !LRNN_RESERVE(optimiser->heap, optimiser->unfrozen, blocks))
            return false;
        memset(optimiser->frozen.items, 0, blocks * sizeof *optimiser->frozen.items);
        optimiser->frozen.count = blocks;
    }
    for (uint32_t at = tensor->offset, end = at + lrnn_weight_extent(tensor->weight->shape); at < end; at++)
        optimiser->frozen.items[at / LRNN_BLOCK] |= (uint16_t)(1u << at % LRNN_BLOCK);
    return true;
}

/* A fixed embedded atom lies among the learnable weights, so it is frozen too. */
static bool find_frozen(lrnn_optimiser *optimiser) {
    const lrnn_parameters *parameters = optimiser->parameters;
    optimiser->frozen.count = 0;
    for (uint32_t i = 0; i < parameters->tensors.count; i++) {
        const lrnn_tensor *tensor = &parameters->tensors.items[i];
        const bool stays = tensor->weight->learnable
                               ? lrnn_is_frozen(parameters, i, optimiser->settings.texts[LRNN_SETTING_FREEZE])
                               : i >= parameters->model->weight_count;
        if (stays && !freeze_tensor(optimiser, tensor))
            return false;
    }
    return true;
}

/* ---- State ---- */

static bool extend_reals(lrnn_optimiser *optimiser, lrnn_reals *reals) {
    const uint32_t real_size = optimiser->parameters->model->real_size;
    lrnn_reals larger = {0};
    if (!lrnn_reserve_reals(optimiser->heap, &larger, optimiser->parameters->count, real_size))
        return false;
    if (reals->count)
        memcpy(larger.items, reals->items, reals->count * real_size);
    lrnn_release_reals(optimiser->heap, reals);
    *reals = larger;
    return true;
}

bool lrnn_optimiser_follow(lrnn_optimiser *optimiser) {
    const lrnn_settings *s = &optimiser->settings;
    if (optimiser->weight_count == optimiser->parameters->count &&
        optimiser->tensor_count == optimiser->parameters->tensors.count)
        return true;
    if ((optimiser->uses_adam || s->momentum > 0) && !extend_reals(optimiser, &optimiser->mean))
        return false;
    if (optimiser->uses_adam && !extend_reals(optimiser, &optimiser->variance))
        return false;
    if (!find_frozen(optimiser))
        return false;
    optimiser->weight_count = optimiser->parameters->count;
    optimiser->tensor_count = optimiser->parameters->tensors.count;
    optimiser->is_plain = s->momentum + s->decay + s->l1 + s->l2 + s->clip == 0 && optimiser->frozen.count == 0;
    return true;
}

bool lrnn_optimiser_start(lrnn_optimiser *optimiser, lrnn_heap *heap, lrnn_parameters *parameters,
                          const lrnn_settings *settings, uint32_t query_count) {
    *optimiser = (lrnn_optimiser){.heap = heap,
                                  .parameters = parameters,
                                  .settings = *settings,
                                  .total_steps = ((uint64_t)query_count + settings->batch - 1) / settings->batch *
                                                 settings->epochs,
                                  .rate = settings->rate,
                                  .uses_adam = lrnn_uses_adam(settings),
                                  .has_schedule = settings->schedule != LRNN_RATE_CONSTANT || settings->warmup > 0,
                                  .weight_count = LRNN_NONE,
                                  .beta1_power = 1,
                                  .beta2_power = 1};
    if (optimiser->uses_adam && settings->momentum > 0)
        return lrnn_fail(&heap->error, LRNN_BAD_INPUT, "momentum goes with the optimizer sgd; Adam has its own");
    const char *names = settings->texts[LRNN_SETTING_FREEZE];
    for (lrnn_text pattern; names && (pattern = next_pattern(&names)).length;)
        if (!check_pattern(&heap->error, parameters, pattern))
            return false;
    return lrnn_optimiser_follow(optimiser);
}

void lrnn_optimiser_stop(lrnn_optimiser *optimiser) {
    if (!optimiser->heap)
        return;
    lrnn_release_reals(optimiser->heap, &optimiser->mean);
    lrnn_release_reals(optimiser->heap, &optimiser->variance);
    LRNN_FREE(optimiser->heap, optimiser->frozen);
    LRNN_FREE(optimiser->heap, optimiser->unfrozen);
    *optimiser = (lrnn_optimiser){0};
}

bool lrnn_are_moments_due(const lrnn_optimiser *optimiser) {
    return optimiser->uses_adam &&
           (optimiser->steps >= 2 * optimiser->checked_steps || optimiser->steps == optimiser->total_steps);
}

bool lrnn_check_moments(lrnn_optimiser *optimiser) {
    const lrnn_parameters *parameters = optimiser->parameters;
    const uint32_t real_size = parameters->model->real_size;
    if (!lrnn_are_moments_due(optimiser))
        return true;
    optimiser->checked_steps = optimiser->steps;
    for (uint32_t i = 0; i < optimiser->tensor_count; i++) {
        const lrnn_tensor *tensor = &parameters->tensors.items[i];
        for (uint32_t at = tensor->offset, end = at + lrnn_weight_extent(tensor->weight->shape); at < end; at++)
            if (isinf(lrnn_get_real(optimiser->variance.items, at, real_size)))
                return lrnn_fail(
                    &optimiser->heap->error, LRNN_BAD_INPUT,
                    "the gradient of the weight '%.200s' is too large for Adam to square; bring the values of "
                    "facts and targets nearer to 1, or use --clip%s; if training diverged, lower the learning rate",
                    lrnn_tensor_name(parameters, i), real_size == sizeof(float) ? " or compile with --double" : "");
    }
    return true;
}

/* ---- The pass before an update ---- */

#define REAL float
#define FOR_REAL(name) name##_in_floats
#include "train/optimiser_passes.h"
#undef REAL
#undef FOR_REAL

#define REAL double
#define FOR_REAL(name) name##_in_doubles
#include "train/optimiser_passes.h"

/* Leaves the frozen lanes out of the touches, with a gradient of zero. */
static void drop_frozen(lrnn_update *step, lrnn_optimiser *optimiser) {
    const uint32_t real_size = optimiser->parameters->model->real_size;
    uint32_t count = 0;
    for (const lrnn_touch *touch = step->touches; touch < step->touches + step->touch_count; touch++) {
        for (uint32_t block = touch->block; block < touch->block + touch->count; block++) {
            const uint32_t frozen = optimiser->frozen.items[block], free = touch->lanes & LRNN_ALL_LANES & ~frozen;
            for (uint32_t lanes = touch->lanes & frozen; lanes; lanes &= lanes - 1)
                lrnn_set_real(step->gradient, (size_t)block * LRNN_BLOCK + (size_t)__builtin_ctz(lanes), real_size, 0);
            if (free)
                optimiser->unfrozen.items[count++] = (lrnn_touch){block, 1, free};
        }
    }
    step->touches = optimiser->unfrozen.items;
    step->touch_count = count;
}

void lrnn_add_up_shards(lrnn_update *step, const lrnn_model *model) {
    (model->real_size == sizeof(float) ? collect_shards_in_floats : collect_shards_in_doubles)(step);
    step->shard_count = 0;
}

lrnn_adjustment lrnn_adjustment_of(const lrnn_optimiser *optimiser) {
    const lrnn_settings *s = &optimiser->settings;
    return (lrnn_adjustment){.scale = 1,
                             .l1 = s->l1 * optimiser->loss_scale,
                             .l2 = s->l2 * optimiser->loss_scale,
                             .shrink = optimiser->rate * s->decay,
                             .momentum = s->momentum};
}

static void adjust_gradient(lrnn_update *step, lrnn_optimiser *optimiser) {
    const lrnn_settings *s = &optimiser->settings;
    const bool is_float = optimiser->parameters->model->real_size == sizeof(float);
    lrnn_add_up_shards(step, optimiser->parameters->model);
    if (optimiser->frozen.count)
        drop_frozen(step, optimiser);
    lrnn_adjustment by = lrnn_adjustment_of(optimiser);
    if (s->clip > 0)
        by.scale = fmin(1, s->clip * optimiser->loss_scale /
                               sqrt((is_float ? squared_norm_in_floats : squared_norm_in_doubles)(step)));
    if (by.scale < 1 || by.l1 + by.l2 + by.shrink + by.momentum > 0)
        (is_float ? adjust_in_floats : adjust_in_doubles)(step, by);
}

/* ---- A step ---- */

static double scheduled_share(const lrnn_optimiser *optimiser) {
    const double step = (double)optimiser->steps, total = (double)optimiser->total_steps;
    const double warm = floor(optimiser->settings.warmup * total);
    if (step < warm)
        return (step + 1) / warm;
    const double elapsed = fmin(1, (step - warm) / (total - warm));
    switch (optimiser->settings.schedule) {
    case LRNN_RATE_COSINE:
        return (1 + cos(PI * elapsed)) / 2;
    case LRNN_RATE_LINEAR:
        return 1 - elapsed;
    case LRNN_RATE_EXPONENTIAL:
        return pow(LAST_EXPONENTIAL_SHARE, elapsed);
    default:
        return 1;
    }
}

void lrnn_count_step(lrnn_optimiser *optimiser) {
    if (optimiser->has_schedule)
        optimiser->rate = optimiser->settings.rate * scheduled_share(optimiser);
    optimiser->steps++;
}

void lrnn_count_update(lrnn_update *step, lrnn_optimiser *optimiser) {
    lrnn_count_step(optimiser);
    step->optimizer = optimiser->uses_adam ? LRNN_ADAM : LRNN_SGD;
    step->weights = optimiser->parameters->values;
    step->mean = optimiser->mean.items;
    step->variance = optimiser->variance.items;
    step->rate = optimiser->rate;
    if (optimiser->uses_adam) {
        optimiser->beta1_power *= LRNN_ADAM_BETA1;
        optimiser->beta2_power *= LRNN_ADAM_BETA2;
        const double correction = sqrt(1 - optimiser->beta2_power);
        step->rate *= correction / (1 - optimiser->beta1_power);
        step->epsilon = LRNN_ADAM_EPSILON * correction;
    }
}

void lrnn_prepare_update(lrnn_update *step, lrnn_optimiser *optimiser) {
    lrnn_count_update(step, optimiser);
    if (!optimiser->is_plain)
        adjust_gradient(step, optimiser);
}

/* A pass is a loop over the schedule's runs, which calls each one's kernel: forward in order, and backward in reverse.
 * A backend may take over a large one. The rest of this file finds NaNs, and reads outputs. */
#include "engine/evaluate.h"

#include "engine/built_in.h"

#include <math.h>
#include <string.h>

/* Values and operands together. A smaller schedule is not worth showing to a backend. */
enum { LARGE_SCHEDULE = 1 << 18 };

struct lrnn_evaluator {
    lrnn_heap *heap;
    const lrnn_model *model;
    const lrnn_schedule *schedule;
    lrnn_pass pass;
    lrnn_reals reals, cache; /* `reals` holds the schedule's values, then their adjoints */
    lrnn_words unpacked;     /* the schedule's operands, if they are packed */
    lrnn_words has_argument; /* for each run, whether its arguments stand in the place of its adjoints */
    bool is_seeded;
    lrnn_backend *backend;   /* or NULL */
    lrnn_backend_pass taken; /* by it, of the pass at hand */
    uint64_t name;           /* of the next schedule */
    const char *given;       /* NULL, or the results of the next pass */
    bool gives_arguments;
};

/* ---- Denormals ---- */

#if defined __SSE2__
#define LRNN_FLUSH_BITS 0x8040u /* results, and operands */
#elif defined __aarch64__
#define LRNN_FLUSH_BITS 0x1000000u
#else
#define LRNN_FLUSH_BITS 0u
#endif

static lrnn_float_mode get_float_mode(void) {
    lrnn_float_mode mode = 0;
#if defined __SSE2__
    mode = __builtin_ia32_stmxcsr();
#elif defined __aarch64__
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
#endif
    return mode;
}

static void set_float_mode(lrnn_float_mode mode) {
#if defined __SSE2__
    __builtin_ia32_ldmxcsr((uint32_t)mode);
#elif defined __aarch64__
    __asm__ volatile("msr fpcr, %0" : : "r"(mode));
#else
    (void)mode;
#endif
}

lrnn_float_mode lrnn_flush_denormals(void) {
    const lrnn_float_mode mode = get_float_mode();
    if (~mode & LRNN_FLUSH_BITS)
        set_float_mode(mode | LRNN_FLUSH_BITS);
    return mode;
}

void lrnn_restore_float_mode(lrnn_float_mode mode) {
    if (~mode & LRNN_FLUSH_BITS)
        set_float_mode(mode);
}

/* ---- Memory ---- */

bool lrnn_reserve_reals(lrnn_heap *heap, lrnn_reals *reals, size_t count, uint32_t real_size) {
    if (reals->allocation && count <= reals->count)
        return true;
    const size_t alignment = (size_t)LRNN_BLOCK * real_size, ample = reals->count + reals->count / 2;
    count = count < ample ? ample : count;
    lrnn_release_reals(heap, reals);
    if (count > (SIZE_MAX - alignment) / real_size) {
        lrnn_fail(&heap->error, LRNN_NO_MEMORY, "out of memory");
        return false;
    }
    const size_t bytes = count * real_size + alignment;
    char *allocation = lrnn_allocate(heap, bytes);
    if (allocation)
        *reals = (lrnn_reals){allocation + (-(uintptr_t)allocation & (alignment - 1)), count, allocation, bytes};
    return allocation != NULL;
}

void lrnn_release_reals(lrnn_heap *heap, lrnn_reals *reals) {
    lrnn_release(heap, reals->allocation, reals->bytes);
    *reals = (lrnn_reals){0};
}

lrnn_evaluator *lrnn_evaluator_new(lrnn_heap *heap, const lrnn_model *model) {
    lrnn_evaluator *evaluator = lrnn_allocate(heap, sizeof *evaluator);
    if (!evaluator)
        return NULL;
    *evaluator = (lrnn_evaluator){.heap = heap, .model = model, .pass.stages = model->stages};
    evaluator->pass.cache_versions = lrnn_allocate(heap, model->stage_count * sizeof(uint64_t));
    if (!evaluator->pass.cache_versions ||
        !lrnn_reserve_reals(heap, &evaluator->cache, model->cache_count, model->real_size)) {
        lrnn_evaluator_free(evaluator);
        return NULL;
    }
    evaluator->pass.cache = evaluator->cache.items;
    return evaluator;
}

void lrnn_evaluator_free(lrnn_evaluator *evaluator) {
    if (!evaluator)
        return;
    lrnn_heap *heap = evaluator->heap;
    if (evaluator->backend)
        evaluator->backend->free(evaluator->backend);
    lrnn_release_reals(heap, &evaluator->reals);
    lrnn_release_reals(heap, &evaluator->cache);
    LRNN_FREE(heap, evaluator->unpacked);
    LRNN_FREE(heap, evaluator->has_argument);
    lrnn_release(heap, evaluator->pass.cache_versions, evaluator->model->stage_count * sizeof(uint64_t));
    lrnn_release(heap, evaluator, sizeof *evaluator);
}

void lrnn_rest_evaluator(lrnn_evaluator *evaluator) {
    if (evaluator->reals.count >= (size_t)64 * LARGE_SCHEDULE)
        lrnn_release_reals(evaluator->heap, &evaluator->reals);
}

lrnn_heap *lrnn_evaluator_heap(const lrnn_evaluator *evaluator) {
    return evaluator->heap;
}

const lrnn_model *lrnn_evaluator_model(const lrnn_evaluator *evaluator) {
    return evaluator->model;
}

void lrnn_use_backend(lrnn_evaluator *evaluator, lrnn_backend *backend) {
    evaluator->backend = backend;
}

void lrnn_name_schedule(lrnn_evaluator *evaluator, uint64_t name) {
    evaluator->name = name;
}

void lrnn_use_weights(lrnn_evaluator *evaluator, const void *weights) {
    evaluator->pass.weights = weights;
    evaluator->pass.weights_version++;
}

void lrnn_seed_dropout(lrnn_evaluator *evaluator, uint64_t seed) {
    evaluator->pass.dropout_seed = seed;
}

void lrnn_give_results(lrnn_evaluator *evaluator, const void *results, bool have_arguments) {
    evaluator->given = results;
    evaluator->gives_arguments = results && have_arguments;
}

/* ---- Forward ---- */

/* A quick look at whole blocks, padding and all. In doubles, it finds the exponent in every other word. */
static bool blocks_may_hold_nan(const void *values, size_t first, size_t count, size_t real_size) {
    typedef int32_t words __attribute__((vector_size(16), may_alias));
    const int32_t infinity = real_size == sizeof(float) ? 0x7f800000 : 0x7ff00000;
    const words *at = (const words *)((const char *)values + first * real_size);
    words found = {0};
    for (const words *end = at + (count * real_size + sizeof *at - 1) / sizeof *at; at < end; at++)
        found |= (*at & INT32_MAX) > infinity;
    return found[0] | found[1] | found[2] | found[3];
}

bool lrnn_run_holds_nan(const lrnn_model *model, const void *values, const lrnn_run *run) {
    const lrnn_stage *stage = &model->stages[run->stage];
    if (!stage->forward ||
        !blocks_may_hold_nan(values, run->first, (size_t)run->count * stage->pitch, model->real_size))
        return false;
    for (size_t i = 0; i < run->count; i++)
        for (size_t e = 0; e < stage->size; e++)
            if (isnan(lrnn_get_real(values, run->first + i * stage->pitch + e, model->real_size)))
                return true;
    return false;
}

static bool output_is_nan(const lrnn_evaluator *evaluator, const lrnn_output *output) {
    if (output->value == LRNN_NONE)
        return false;
    double largest = -INFINITY;
    for (size_t e = 0; e < output->size; e++) {
        const double x = lrnn_get_real(evaluator->pass.values, output->value + e, evaluator->model->real_size);
        if (isnan(x))
            return true;
        largest = x > largest ? x : largest;
    }
    return output->link == LRNN_LINK_SOFTMAX && isinf(largest);
}

static bool outputs_hold_nan(const lrnn_evaluator *evaluator) {
    for (uint32_t i = 0; i < evaluator->schedule->output_count; i++)
        if (output_is_nan(evaluator, &lrnn_outputs(evaluator->schedule)[i]))
            return true;
    return false;
}

/* False if it met a NaN that the outputs may hide. */
static bool forward_runs(const lrnn_evaluator *evaluator) {
    const lrnn_pass *pass = &evaluator->pass;
    const lrnn_run *const first = lrnn_runs(evaluator->schedule), *const end = first + evaluator->schedule->run_count;
    const lrnn_float_mode mode = lrnn_flush_denormals();
    for (const lrnn_run *run = first; run < end; run++) {
        lrnn_kernel *forward = pass->stages[run->stage].forward;
        if (forward)
            forward(pass, run);
    }
    lrnn_restore_float_mode(mode);
    for (const lrnn_run *run = first; evaluator->model->may_hide_nan && run < end; run++)
        if (lrnn_run_holds_nan(evaluator->model, pass->values, run))
            return false;
    return true;
}

/* Puts each output's elements in their place among the values, or among the adjoints. */
static void place_given(lrnn_evaluator *evaluator, char *reals) {
    const size_t real_size = evaluator->model->real_size;
    const lrnn_output *output = lrnn_outputs(evaluator->schedule);
    for (const lrnn_output *end = output + evaluator->schedule->output_count; output < end; output++) {
        if (output->value != LRNN_NONE)
            memcpy(reals + output->value * real_size, evaluator->given, output->size * real_size);
        evaluator->given += output->size * real_size;
    }
}

static bool is_given(const lrnn_evaluator *evaluator) {
    return LRNN_IN_TRAINER && evaluator->given;
}

static bool begin_pass(lrnn_evaluator *evaluator, const lrnn_schedule *schedule) {
    lrnn_pass *pass = &evaluator->pass;
    const uint64_t name = evaluator->name;
    evaluator->name = 0;
    evaluator->schedule = schedule;
    evaluator->is_seeded = false;
    evaluator->taken = (lrnn_backend_pass){0};
    pass->operands = lrnn_operands(schedule);
    if (schedule->packed_count && !is_given(evaluator)) {
        if (!LRNN_RESERVE(evaluator->heap, evaluator->unpacked, schedule->operand_count))
            return false;
        lrnn_copy_operands(evaluator->unpacked.items, schedule);
        pass->operands = evaluator->unpacked.items;
    }
    const size_t value_count = lrnn_whole_blocks(schedule->value_count);
    if ((uint64_t)value_count + schedule->operand_count >= LARGE_SCHEDULE && evaluator->backend &&
        !is_given(evaluator) &&
        !evaluator->backend->prepare(evaluator->backend, &evaluator->taken, schedule, pass, name))
        return false;
    const size_t with_adjoints = value_count <= SIZE_MAX / 2 ? 2 * value_count : SIZE_MAX;
    const size_t count = with_adjoints > evaluator->taken.real_count ? with_adjoints : evaluator->taken.real_count;
    if (!lrnn_reserve_reals(evaluator->heap, &evaluator->reals, count, evaluator->model->real_size))
        return false;
    pass->values = evaluator->reals.items;
    pass->adjoints = (char *)pass->values + value_count * evaluator->model->real_size;
    return true;
}

bool lrnn_forward(lrnn_evaluator *evaluator, const lrnn_schedule *schedule) {
    if (!begin_pass(evaluator, schedule))
        return false;
    bool is_clean = true;
    if (is_given(evaluator))
        place_given(evaluator, evaluator->pass.values);
    else if (evaluator->taken.goes_forward)
        is_clean = evaluator->backend->forward(evaluator->backend, &evaluator->pass);
    else
        is_clean = forward_runs(evaluator);
    if (is_given(evaluator) && evaluator->gives_arguments)
        place_given(evaluator, evaluator->pass.adjoints);
    return (is_clean && !outputs_hold_nan(evaluator)) || lrnn_fail(&evaluator->heap->error, LRNN_NAN, "a value is NaN");
}

void lrnn_read_stored(double *elements, const lrnn_evaluator *evaluator, const lrnn_output *output) {
    const uint32_t real_size = evaluator->model->real_size;
    for (size_t e = 0; e < output->size; e++)
        elements[e] =
            output->value == LRNN_NONE ? 0 : lrnn_get_real(evaluator->pass.values, output->value + e, real_size);
}

const void *lrnn_stored_values(const lrnn_evaluator *evaluator) {
    return evaluator->pass.values;
}

void lrnn_read_output(double *elements, const lrnn_evaluator *evaluator, const lrnn_output *output) {
    lrnn_read_stored(elements, evaluator, output);
    if (output->value != LRNN_NONE)
        lrnn_apply_link(elements, output->size, (lrnn_link)output->link);
}

/* ---- Arguments of saturating functions ---- */

/* The number of the run that holds an output's value, if its stage has an `argument`; else LRNN_NONE. */
static uint32_t saturating_run(const lrnn_evaluator *evaluator, const lrnn_output *output) {
    if (output->value == LRNN_NONE || output->link != LRNN_LINK_NONE)
        return LRNN_NONE;
    const lrnn_run *runs = lrnn_runs(evaluator->schedule);
    uint32_t found = 0;
    for (uint32_t end = evaluator->schedule->run_count; end - found > 1;) {
        const uint32_t middle = found + (end - found) / 2;
        *(runs[middle].first <= output->value ? &found : &end) = middle;
    }
    return evaluator->model->stages[runs[found].stage].argument ? found : LRNN_NONE;
}

bool lrnn_compute_arguments(lrnn_evaluator *evaluator) {
    const lrnn_schedule *schedule = evaluator->schedule;
    if (is_given(evaluator) && evaluator->gives_arguments)
        return true;
    if (schedule->value_count > INT32_MAX)
        return lrnn_fail(&evaluator->heap->error, LRNN_NO_MEMORY, "the network of one example has over 2^31 values");
    if (!LRNN_RESERVE(evaluator->heap, evaluator->has_argument, (size_t)schedule->run_count + 1))
        return false;
    uint32_t *is_done = memset(evaluator->has_argument.items, 0, schedule->run_count * sizeof *is_done);
    const lrnn_float_mode mode = lrnn_flush_denormals();
    for (uint32_t i = 0; i < schedule->output_count; i++) {
        const uint32_t number = saturating_run(evaluator, &lrnn_outputs(schedule)[i]);
        if (number == LRNN_NONE || is_done[number])
            continue;
        lrnn_run moved = lrnn_runs(schedule)[number];
        moved.first += lrnn_whole_blocks(schedule->value_count);
        evaluator->pass.stages[moved.stage].argument(&evaluator->pass, &moved);
        is_done[number] = true;
    }
    lrnn_restore_float_mode(mode);
    return true;
}

void lrnn_read_argument(double *elements, const lrnn_evaluator *evaluator, const lrnn_output *output) {
    if (saturating_run(evaluator, output) == LRNN_NONE)
        lrnn_read_stored(elements, evaluator, output);
    else
        lrnn_read_adjoint(elements, evaluator, output);
}

/* ---- Backward ---- */

void lrnn_seed(lrnn_evaluator *evaluator, const lrnn_output *output, const double *adjoint) {
    if (output->value == LRNN_NONE)
        return;
    const uint32_t real_size = evaluator->model->real_size;
    const lrnn_schedule *schedule = evaluator->schedule;
    const uint32_t *seeds = evaluator->taken.seeds;
    char *adjoints = seeds ? evaluator->pass.values : evaluator->pass.adjoints;
    if (!evaluator->is_seeded) {
        const size_t first = seeds ? seeds[0] : 0, end = seeds ? seeds[schedule->output_count] : schedule->value_count;
        memset(adjoints + first * real_size, 0, (end - first) * real_size);
    }
    evaluator->is_seeded = true;
    for (size_t e = 0, at = seeds ? seeds[output - lrnn_outputs(schedule)] : output->value; e < output->size; e++, at++)
        lrnn_set_real(adjoints, at, real_size, lrnn_get_real(adjoints, at, real_size) + adjoint[e]);
}

void lrnn_read_adjoint(double *elements, const lrnn_evaluator *evaluator, const lrnn_output *output) {
    for (size_t e = 0; e < output->size; e++)
        elements[e] = lrnn_get_real(evaluator->pass.adjoints, output->value + e, evaluator->model->real_size);
}

void lrnn_backward(lrnn_evaluator *evaluator, void *gradient) {
    if (!evaluator->is_seeded)
        return;
    evaluator->is_seeded = false;
    lrnn_pass *pass = &evaluator->pass;
    pass->gradient = gradient;
    if (evaluator->taken.seeds) {
        evaluator->backend->backward(evaluator->backend, pass);
        return;
    }
    const lrnn_float_mode mode = lrnn_flush_denormals();
    const lrnn_run *first = lrnn_runs(evaluator->schedule);
    for (const lrnn_run *run = first + evaluator->schedule->run_count; run > first;) {
        lrnn_kernel *backward = pass->stages[(--run)->stage].backward;
        if (backward)
            backward(pass, run);
    }
    lrnn_restore_float_mode(mode);
}

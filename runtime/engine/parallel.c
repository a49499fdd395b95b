/* Runs a plan on threads: run by run, each a parallel loop over its tiles or its shards. */
#include "engine/parallel.h"

#include "base/threads.h"
#include "engine/matrix.h"
#include "engine/operands.h"
#include "engine/plan.h"

#include <stdatomic.h>
#include <string.h>

#ifdef LRNN_PREDICTOR
#error "predictors do without threads"
#endif

enum {
    LEAST_WORK_OF_RUN = 1 << 15, /* on average; a deep and thin network leaves threads nothing to share */
    MOST_RUNS = 1 << 12,         /* as planning takes time in their square */
    /* Planning costs about as much for each operand as this much work. A plan that lasts is made anyway. */
    WORK_PER_PLANNED = 24,
    LEAST_SPARED = 1 << 20, /* values */
    TURNS_PER_THREAD = 64,
    MIRROR_STRETCH = 1 << 13,
};

typedef struct {
    lrnn_backend backend;
    lrnn_plan plan;
    uint32_t threads;
    bool trains;
    uint64_t planned; /* the name of the plan's schedule, or 0 */
    bool goes_back;   /* the plan does */
    lrnn_reals scratch;

    /* Of the pass at hand. */
    const lrnn_schedule *schedule;
    const lrnn_pass *pass;
    const lrnn_backward_run *back;
    uint32_t first_tile;
    atomic_bool has_nan;
} threaded_backend;

static void *real_at(const threaded_backend *b, const void *reals, ptrdiff_t offset) {
    return (char *)reals + offset * (ptrdiff_t)b->plan.model->real_size;
}

static void clear_reals(const threaded_backend *b, void *reals, size_t count) {
    memset(reals, 0, count * b->plan.model->real_size);
}

static uint32_t extent_of(const threaded_backend *b, const lrnn_run *run) {
    return lrnn_whole_blocks(run->count * b->pass->stages[run->stage].pitch);
}

typedef void item_work(threaded_backend *b, uint32_t thread, uint32_t item);

typedef struct {
    threaded_backend *backend;
    item_work *work;
} item_loop;

static const lrnn_error *take_items(void *user, uint32_t thread, uint32_t first, uint32_t end) {
    const item_loop *loop = user;
    const lrnn_float_mode mode = lrnn_flush_denormals();
    for (uint32_t item = first; item < end; item++)
        loop->work(loop->backend, thread, item);
    lrnn_restore_float_mode(mode);
    return NULL;
}

static void for_each_item(threaded_backend *b, uint32_t count, item_work *work) {
    const uint32_t threads = lrnn_spare_threads(b->threads);
    lrnn_parallel_for(NULL, count, 1 + count / threads / TURNS_PER_THREAD, threads, take_items, &(item_loop){b, work});
}

/* ---- Forward ---- */

static void forward_tile(threaded_backend *b, uint32_t thread, uint32_t number) {
    (void)thread;
    const lrnn_run *tile = &b->plan.tiles.items[b->first_tile + number];
    b->pass->stages[tile->stage].forward(b->pass, tile);
    if (b->plan.model->may_hide_nan && lrnn_run_holds_nan(b->plan.model, b->pass->values, tile))
        b->has_nan = true;
}

static bool forward_runs(lrnn_backend *backend, const lrnn_pass *pass) {
    threaded_backend *b = (threaded_backend *)backend;
    lrnn_pass moved = *pass;
    moved.operands = b->plan.operands.items;
    b->has_nan = false;
    for (uint32_t number = 0; number < b->schedule->run_count; number++) {
        const lrnn_forward_run *run = &b->plan.forward_runs.items[number];
        b->pass = run->has_own_operands ? &moved : pass;
        b->first_tile = run->first_tile;
        if (pass->stages[lrnn_runs(b->schedule)[number].stage].forward)
            for_each_item(b, run->tile_count, forward_tile);
    }
    b->pass = NULL;
    return !b->has_nan;
}

/* ---- Backward ---- */

/* Each thread has three stretches of scratch. */
typedef enum { OWN_ADJOINTS, SLOT_VALUES, UNREAD_MESSAGES, SCRATCH_PARTS } scratch_part;

static void *scratch_of(const threaded_backend *b, uint32_t thread, scratch_part part) {
    return real_at(b, b->scratch.items, (ptrdiff_t)((size_t)thread * SCRATCH_PARTS + part) * b->plan.scratch_extent);
}

/* Sums the messages to a tile's neurons, and returns where it has put them. */
static void *gather_adjoints(const threaded_backend *b, uint32_t thread, const lrnn_backward_tile *tile) {
    const lrnn_stage *stage = &b->pass->stages[tile->run.stage];
    const uint32_t in_run = tile->run.first - b->plan.backward_tiles.items[b->back->first_tile].run.first;
    void *adjoints = b->back->adjoints == LRNN_NONE ? scratch_of(b, thread, OWN_ADJOINTS)
                                                    : real_at(b, b->pass->values, b->back->adjoints + in_run);
    lrnn_sum_rows(&(lrnn_row_sums){.to = adjoints,
                                   .from = b->pass->values,
                                   .starts = b->plan.of_neurons.starts.items + tile->neuron,
                                   .terms = b->plan.of_neurons.terms.items,
                                   .count = tile->run.count,
                                   .pitch = stage->pitch,
                                   .width = lrnn_stride(stage->size),
                                   .real_size = b->plan.model->real_size});
    return adjoints;
}

static inline void copy_reals(void *to, const void *from, size_t bytes) {
    if (bytes == sizeof(float))
        memcpy(to, from, sizeof(float));
    else
        memcpy(to, from, bytes);
}

/* Makes the pass and the run read a tile's slots, and write its messages. */
static void enter_slots(lrnn_pass *pass, lrnn_run *run, const threaded_backend *b, uint32_t thread,
                        const lrnn_backward_tile *tile) {
    const lrnn_stage *stage = &pass->stages[run->stage];
    const size_t real_size = b->plan.model->real_size;
    if (stage->format == LRNN_OPERANDS_DATA)
        return;
    pass->operands = b->plan.operands.items;
    run->operands = tile->operands;
    if (tile->slot_count == 0)
        return;
    char *copies = scratch_of(b, thread, SLOT_VALUES);
    for (const lrnn_slot *slot = b->plan.slots.items + tile->first_slot, *end = slot + tile->slot_count; slot < end;
         slot++)
        copy_reals(copies + slot->place * real_size,
                   (const char *)(slot->is_weight ? pass->weights : pass->values) + slot->source * real_size,
                   slot->extent * real_size);
    if (!stage->ignores_result)
        memcpy(copies + tile->extent * real_size, real_at(b, pass->values, run->first), extent_of(b, run) * real_size);
    run->first = tile->extent;
    pass->adjoints =
        pass->reads_constants ? scratch_of(b, thread, UNREAD_MESSAGES) : real_at(b, pass->values, tile->messages);
    if (!pass->reads_constants)
        clear_reals(b, pass->adjoints, tile->extent);
    pass->values = copies;
    if (!stage->weight_extent) {
        pass->weights = copies;
        pass->gradient = pass->adjoints;
    }
}

static uint32_t mirror_of(const lrnn_backward_run *back, uint32_t shard) {
    return shard ? back->other_mirrors + (shard - 1) * back->mirror_extent : back->first_mirror;
}

/* Clears a shard's mirror, and returns where the adjoint of value 0 would lie in it. */
static void *enter_mirror(const threaded_backend *b, uint32_t shard) {
    const lrnn_run *runs = lrnn_runs(b->schedule);
    const uint32_t *sources = b->plan.sources.items + b->back->first_source;
    void *adjoints = real_at(b, b->pass->values, (ptrdiff_t)mirror_of(b->back, shard) - runs[*sources].first);
    for (const uint32_t *source = sources; source < sources + b->back->source_count; source++)
        clear_reals(b, real_at(b, adjoints, runs[*source].first), extent_of(b, &runs[*source]));
    return adjoints;
}

/* Adds one stretch of the other mirrors to the first. What lies between their runs is left alone. */
static void join_mirrors(threaded_backend *b, uint32_t thread, uint32_t stretch) {
    (void)thread;
    const lrnn_backward_run *back = b->back;
    const uint32_t real_size = b->plan.model->real_size, *sources = b->plan.sources.items + back->first_source;
    const lrnn_run *runs = lrnn_runs(b->schedule);
    uint32_t terms[3 * LRNN_MOST_MIRRORS], *term = terms;
    for (uint32_t shard = 1; shard < back->shard_count; shard++) {
        *term = mirror_of(back, shard);
        term = lrnn_put_factor(term + 1, 1, real_size);
    }
    const uint64_t start = (uint64_t)stretch * MIRROR_STRETCH, stop = start + MIRROR_STRETCH;
    for (const uint32_t *source = sources; source < sources + back->source_count; source++) {
        const uint64_t own = runs[*source].first - runs[*sources].first, own_end = own + extent_of(b, &runs[*source]);
        const uint64_t first = own > start ? own : start, end = own_end < stop ? own_end : stop;
        if (first < end)
            lrnn_sum_rows(&(lrnn_row_sums){.to = real_at(b, b->pass->values, (ptrdiff_t)first),
                                           .from = real_at(b, b->pass->values, (ptrdiff_t)first),
                                           .starts = LRNN_IDS(0, back->shard_count - 1),
                                           .terms = terms,
                                           .targets = &back->first_mirror,
                                           .count = 1,
                                           .width = (uint32_t)(end - first),
                                           .real_size = real_size});
    }
}

static void backward_shard(threaded_backend *b, uint32_t thread, uint32_t shard) {
    const lrnn_backward_run *back = b->back;
    lrnn_pass of_shard = *b->pass;
    of_shard.reads_constants = back->reads_constants;
    if (back->weight_extent) {
        const ptrdiff_t own = (ptrdiff_t)back->gradients + (ptrdiff_t)shard * lrnn_whole_blocks(back->weight_extent);
        clear_reals(b, real_at(b, of_shard.values, own), back->weight_extent);
        of_shard.gradient = real_at(b, of_shard.values, own - back->weight);
    }
    if (back->source_count)
        of_shard.adjoints = enter_mirror(b, shard);

    const lrnn_backward_tile *tiles = b->plan.backward_tiles.items + back->first_tile;
    const uint64_t end = lrnn_share_start(back->tile_count, shard + 1, back->shard_count);
    for (uint64_t t = lrnn_share_start(back->tile_count, shard, back->shard_count); t < end; t++) {
        lrnn_pass pass = of_shard;
        lrnn_run run = tiles[t].run;
        pass.own_adjoints = gather_adjoints(b, thread, &tiles[t]);
        if (back->route == LRNN_BY_SLOT)
            enter_slots(&pass, &run, b, thread, &tiles[t]);
        pass.stages[run.stage].backward(&pass, &run);
    }
}

static void gather_gradient(threaded_backend *b, uint32_t thread, uint32_t number) {
    (void)thread;
    const lrnn_gradient_tile *tile = &b->plan.gradient_tiles.items[b->first_tile + number];
    lrnn_sum_rows(&(lrnn_row_sums){.to = real_at(b, b->pass->gradient, tile->column),
                                   .from = real_at(b, b->pass->values, tile->column),
                                   .starts = b->plan.of_weights.starts.items + tile->first,
                                   .terms = b->plan.of_weights.terms.items,
                                   .targets = b->plan.weights.items + tile->first,
                                   .count = tile->count,
                                   .width = tile->width,
                                   .real_size = b->plan.model->real_size});
}

static void backward_runs(lrnn_backend *backend, const lrnn_pass *pass) {
    threaded_backend *b = (threaded_backend *)backend;
    b->pass = pass;
    for (uint32_t run = b->schedule->run_count; run-- > 0;) {
        const uint32_t stage = lrnn_runs(b->schedule)[run].stage;
        b->back = &b->plan.backward_runs.items[run];
        if (b->back->route == LRNN_STAYS)
            continue;
        if (pass->stages[stage]
                .weight_extent) /* a run of no neurons fills the stage's cache, which threads then share */
            pass->stages[stage].backward(pass, &(lrnn_run){.stage = stage});
        for_each_item(b, b->back->shard_count, backward_shard);
        if (b->back->source_count && b->back->shard_count > 1)
            for_each_item(b, 1 + b->back->mirror_extent / MIRROR_STRETCH, join_mirrors);
        b->first_tile = b->back->first_gradient_tile;
        for (size_t batch = 0; batch < 2; b->first_tile += b->back->gradient_tile_counts[batch++])
            for_each_item(b, b->back->gradient_tile_counts[batch], gather_gradient);
    }
}

/* ---- Choosing ---- */

/* Values move only where the same pages will then stay untouched, and where that is worth rewriting operands for. */
static lrnn_plan_aims choose_aims(const threaded_backend *b, uint64_t work, bool lasts) {
    const lrnn_schedule *schedule = b->schedule;
    const bool is_wide = work >= (uint64_t)schedule->operand_count * WORK_PER_PLANNED;
    const bool is_bulky = schedule->value_count >= LEAST_SPARED && schedule->value_count / 2 >= schedule->operand_count;
    return (lrnn_plan_aims){.goes_back = b->trains && (lasts || is_wide),
                            .spares_memory = is_bulky && (lasts || !b->trains)};
}

static bool make_plan(threaded_backend *b, const uint32_t *operands, lrnn_plan_aims aims, bool lasts) {
    lrnn_plan *plan = &b->plan;
    if (!lrnn_plan_passes(plan, b->schedule, operands, aims))
        return false;
    if (plan->real_count >= LRNN_NONE) /* its offsets have overflowed */
        return make_plan(b, operands, (lrnn_plan_aims){0}, lasts);
    if (lasts)
        lrnn_trim_plan(plan);
    b->goes_back = aims.goes_back;
    const size_t scratch = (size_t)b->threads * SCRATCH_PARTS * plan->scratch_extent;
    return !aims.goes_back || lrnn_reserve_reals(plan->heap, &b->scratch, scratch, plan->model->real_size);
}

static bool prepare_pass(lrnn_backend *backend, lrnn_backend_pass *taken, const lrnn_schedule *schedule,
                         const lrnn_pass *pass, uint64_t name) {
    threaded_backend *b = (threaded_backend *)backend;
    const uint64_t work = lrnn_work_of_pass(b->plan.model, schedule);
    const bool masks_by_place = pass->dropout_seed && pass->dropout_seed % 2 == 0;
    if (schedule->run_count > MOST_RUNS || work < (uint64_t)schedule->run_count * LEAST_WORK_OF_RUN || masks_by_place)
        return true;
    b->schedule = schedule;
    if (name == 0 || name != b->planned) {
        const lrnn_plan_aims aims = choose_aims(b, work, name);
        b->planned = 0;
        if (!aims.goes_back && !aims.spares_memory && b->threads == 1)
            return true;
        if (!make_plan(b, pass->operands, aims, name))
            return false;
        b->planned = name;
    }
    taken->goes_forward = true;
    taken->seeds = b->goes_back ? b->plan.seeds.items : NULL;
    taken->real_count = b->goes_back ? (size_t)b->plan.real_count : 0;
    return true;
}

static void free_backend(lrnn_backend *backend) {
    threaded_backend *b = (threaded_backend *)backend;
    lrnn_heap *heap = b->plan.heap;
    lrnn_plan_free(&b->plan);
    lrnn_release_reals(heap, &b->scratch);
    lrnn_release(heap, b, sizeof *b);
}

bool lrnn_use_threads(lrnn_evaluator *evaluator, uint32_t threads, bool trains) {
    lrnn_heap *heap = lrnn_evaluator_heap(evaluator);
    threaded_backend *b = lrnn_allocate(heap, sizeof *b);
    if (!b)
        return false;
    b->backend = (lrnn_backend){prepare_pass, forward_runs, backward_runs, free_backend};
    b->plan = (lrnn_plan){.heap = heap, .model = lrnn_evaluator_model(evaluator)};
    b->threads = threads ? threads : 1;
    b->trains = trains;
    lrnn_use_backend(evaluator, &b->backend);
    return true;
}

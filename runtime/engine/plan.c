/* Cuts runs into tiles of about equal work, finds which values are needed for how long, and plans the forward pass. */
#include "engine/planner.h"

#include <string.h>

enum {
    MATRIX_ROWS = 48, /* a multiple of a block, and of the height of a product's tile */
    MATRIX_DISCOUNT = 16,
};

/* ---- Work ---- */

/* Of so many neurons with so many words of operands, apart from a matrix. */
static uint64_t work_of_neurons(const lrnn_stage *stage, uint64_t count, uint64_t words) {
    if (stage->format == LRNN_OPERANDS_FIXED)
        return count * stage->pitch + words * (stage->input_size ? stage->input_size : stage->pitch);
    const bool is_data = stage->format == LRNN_OPERANDS_DATA && !stage->weight_extent;
    return count * stage->pitch + words * (is_data ? 1 : 1 + lrnn_stride(stage->size) / 2);
}

uint64_t lrnn_work_of_run(const lrnn_model *model, const lrnn_schedule *schedule, uint32_t number) {
    const lrnn_run *run = &lrnn_runs(schedule)[number];
    const lrnn_stage *stage = &model->stages[run->stage];
    const uint64_t of_matrix = stage->format == LRNN_OPERANDS_FIXED ? stage->weight_extent / MATRIX_DISCOUNT : 0;
    return work_of_neurons(stage, run->count, word_count(schedule, number)) + run->count * of_matrix;
}

uint64_t lrnn_work_of_pass(const lrnn_model *model, const lrnn_schedule *schedule) {
    uint64_t work = 0;
    for (uint32_t run = 0; run < schedule->run_count; run++)
        work += lrnn_work_of_run(model, schedule, run);
    return work;
}

lrnn_run lrnn_cut_tile(lrnn_run *rest, const lrnn_model *model, const uint32_t *operands, const uint32_t *messages) {
    const lrnn_stage *stage = &model->stages[rest->stage];
    const bool has_matrix = stage->format == LRNN_OPERANDS_FIXED && stage->weight_extent;
    const uint32_t grain = has_matrix ? MATRIX_ROWS : stage->pitch < LRNN_BLOCK ? LRNN_BLOCK / stage->pitch : 1;
    const uint32_t *const start = operands + rest->operands, *words = start, factor_words = real_words(model);
    lrnn_run tile = *rest;
    tile.count = 0;
    for (uint64_t gathered = 0; tile.count < rest->count;) {
        for (uint32_t i = 0; i < grain && tile.count < rest->count; i++, tile.count++) {
            words = read_neuron(words, stage, factor_words).end;
            gathered += messages ? (uint64_t)messages[tile.count] * (1 + lrnn_stride(stage->size)) : 0;
        }
        const size_t own_words = messages && stage->is_sum && stage->terms == LRNN_TERMS_VALUE ? 0 : words - start;
        if (work_of_neurons(stage, tile.count, own_words) + gathered >= TILE_WORK)
            break;
    }
    *rest = (lrnn_run){rest->stage, rest->count - tile.count, rest->first + tile.count * stage->pitch,
                       (uint32_t)(words - operands)};
    return tile;
}

/* ---- What each run is needed for ---- */

static void survey_run(lrnn_plan *plan, uint32_t number, bool finds_readers) {
    lrnn_planner *p = plan->planner;
    const lrnn_run *run = &lrnn_runs(p->schedule)[number];
    const lrnn_stage *stage = &plan->model->stages[run->stage];
    run_facts *facts = &p->runs.items[number];
    facts->learns = stage->weight_extent || stage->terms > LRNN_TERMS_VALUE;
    const bool reads_values = !stage->is_sum || stage->terms & LRNN_TERMS_PRODUCT;
    const uint32_t *words = p->operands + run->operands, count = stage->format == LRNN_OPERANDS_DATA ? 0 : run->count;
    for (uint32_t i = 0; i < count && (finds_readers || reads_values || !facts->learns); i++) {
        const neuron_operands read = read_neuron(words, stage, real_words(plan->model));
        FOR_EACH_LIST(list, read) {
            if (list->kind == LRNN_TERMS_WEIGHT)
                continue;
            FOR_EACH_TERM(term, list) {
                run_facts *source = run_of(p, value_in(term, list));
                facts->learns |= source->learns;
                source->is_read |= !stage->is_sum || list->kind != LRNN_TERMS_VALUE;
                /* Arguments are computed after the pass, from the inputs of an output. */
                if (source->last_reader != LRNN_NONE)
                    source->last_reader = facts->last_reader == LRNN_NONE && stage->argument ? LRNN_NONE : number;
            }
        }
        words = read.end;
    }
    facts->learns &= stage->backward != NULL;
    facts->is_read |= facts->learns && !stage->ignores_result;
}

static bool begin_plan(lrnn_plan *plan, const lrnn_schedule *schedule, const uint32_t *operands) {
    lrnn_heap *heap = plan->heap;
    lrnn_planner *p = plan->planner = plan->planner ? plan->planner : lrnn_allocate(heap, sizeof *p);
    if (!p || !LRNN_RESERVE(heap, p->runs, schedule->run_count) || !LRNN_RESERVE(heap, p->regions, schedule->run_count))
        return false;
    p->schedule = schedule;
    p->operands = operands;
    p->found = p->regions.count = 0;
    p->runs.count = schedule->run_count;
    for (uint32_t number = 0, neuron = 0; number < schedule->run_count; number++) {
        const lrnn_run *run = &lrnn_runs(schedule)[number];
        const uint32_t pitch = plan->model->stages[run->stage].pitch;
        p->runs.items[number] = (run_facts){run->first, run->first + lrnn_whole_blocks(run->count * pitch), pitch,
                                            neuron, .place = run->first};
        neuron += run->count;
    }
    for (const lrnn_output *output = lrnn_outputs(schedule); output < lrnn_outputs(schedule) + schedule->output_count;
         output++)
        if (output->value != LRNN_NONE)
            run_of(p, output->value)->last_reader = LRNN_NONE;
    plan->real_count = lrnn_whole_blocks(schedule->value_count);
    return true;
}

/* ---- Forward ---- */

/* Values that are soon dead take the place of earlier such values. Their own is never touched, so it costs no memory.
 */
static void reuse_values(lrnn_plan *plan, bool goes_back) {
    lrnn_planner *p = plan->planner;
    for (uint32_t number = 0; number < p->runs.count; number++) {
        run_facts *run = &p->runs.items[number];
        if (run->last_reader == LRNN_NONE || (goes_back && run->is_read))
            continue;
        region *const end = p->regions.items + p->regions.count, *tightest = end;
        for (region *r = p->regions.items; r < end; r++)
            if (r->last_run < number && r->end - r->first >= run->end - run->first &&
                (tightest == end || r->end - r->first < tightest->end - tightest->first))
                tightest = r;
        if (tightest == end)
            p->regions.items[p->regions.count++] = (region){.first = run->first, .end = run->end};
        tightest->last_run = run->last_reader;
        run->place = (uint32_t)tightest->first;
    }
}

/* Gives a run operands of the plan's own, if it reads values that have moved. */
static bool follow_moves(lrnn_plan *plan, uint32_t number) {
    lrnn_planner *p = plan->planner;
    const lrnn_run *run = &lrnn_runs(p->schedule)[number];
    const lrnn_stage *stage = &plan->model->stages[run->stage];
    bool may_read_moved = false;
    for (const run_facts *source = p->runs.items; source < p->runs.items + number; source++)
        may_read_moved |= source->place != source->first && source->last_reader >= number;
    if (!may_read_moved || stage->format == LRNN_OPERANDS_DATA)
        return true;
    const uint32_t first = plan->operands.count, count = word_count(p->schedule, number);
    if (!LRNN_RESERVE(plan->heap, plan->operands, (size_t)first + count))
        return false;
    uint32_t *const copy = memcpy(plan->operands.items + first, p->operands + run->operands, count * sizeof *copy);
    bool has_changed = false;
    for (const uint32_t *words = copy; words < copy + count;) {
        const neuron_operands read = read_neuron(words, stage, real_words(plan->model));
        FOR_EACH_LIST(list, read) {
            if (list->kind == LRNN_TERMS_WEIGHT)
                continue;
            FOR_EACH_TERM(term, list) {
                const run_facts *source = run_of(p, value_in(term, list));
                copy[term - copy + (list->kind == LRNN_TERMS_PRODUCT)] += source->place - source->first;
                has_changed |= source->place != source->first;
            }
        }
        words = read.end;
    }
    plan->operands.count += has_changed ? count : 0;
    return true;
}

static bool plan_forward(lrnn_plan *plan, bool has_moves) {
    const lrnn_planner *p = plan->planner;
    if (!LRNN_RESERVE(plan->heap, plan->forward_runs, p->runs.count))
        return false;
    plan->tiles.count = plan->operands.count = 0;
    for (uint32_t number = 0; number < p->runs.count; number++) {
        lrnn_run rest = lrnn_runs(p->schedule)[number];
        const uint32_t first_tile = plan->tiles.count, first_operand = plan->operands.count;
        if (has_moves && !follow_moves(plan, number))
            return false;
        const bool has_own_operands = plan->operands.count > first_operand;
        rest.first = p->runs.items[number].place;
        rest.operands = has_own_operands ? first_operand : rest.operands;
        const uint32_t *operands = has_own_operands ? plan->operands.items : p->operands;
        while (rest.count > 0)
            if (!LRNN_PUSH(plan->heap, plan->tiles, lrnn_cut_tile(&rest, plan->model, operands, NULL)))
                return false;
        plan->forward_runs.items[number] =
            (lrnn_forward_run){first_tile, plan->tiles.count - first_tile, has_own_operands};
    }
    return true;
}

bool lrnn_plan_passes(lrnn_plan *plan, const lrnn_schedule *schedule, const uint32_t *operands, lrnn_plan_aims aims) {
    if (!begin_plan(plan, schedule, operands))
        return false;
    for (uint32_t number = 0; (aims.goes_back || aims.spares_memory) && number < schedule->run_count; number++)
        survey_run(plan, number, aims.spares_memory);
    if (aims.spares_memory)
        reuse_values(plan, aims.goes_back);
    return plan_forward(plan, aims.spares_memory) && (!aims.goes_back || lrnn_plan_backward(plan));
}

void lrnn_trim_plan(lrnn_plan *plan) {
    lrnn_planner *p = plan->planner;
    if (!p)
        return;
    LRNN_FREE(plan->heap, p->runs);
    LRNN_FREE(plan->heap, p->regions);
    LRNN_FREE(plan->heap, p->to_neurons);
    LRNN_FREE(plan->heap, p->to_weights[0]);
    LRNN_FREE(plan->heap, p->to_weights[1]);
    LRNN_FREE(plan->heap, p->keys);
    lrnn_release(plan->heap, p, sizeof *p);
    plan->planner = NULL;
}

void lrnn_plan_free(lrnn_plan *plan) {
    lrnn_heap *heap = plan->heap;
    lrnn_trim_plan(plan);
    LRNN_FREE(heap, plan->tiles);
    LRNN_FREE(heap, plan->forward_runs);
    LRNN_FREE(heap, plan->backward_runs);
    LRNN_FREE(heap, plan->backward_tiles);
    LRNN_FREE(heap, plan->slots);
    LRNN_FREE(heap, plan->operands);
    LRNN_FREE(heap, plan->sources);
    LRNN_FREE(heap, plan->of_neurons.starts);
    LRNN_FREE(heap, plan->of_neurons.terms);
    LRNN_FREE(heap, plan->of_weights.starts);
    LRNN_FREE(heap, plan->of_weights.terms);
    LRNN_FREE(heap, plan->weights);
    LRNN_FREE(heap, plan->gradient_tiles);
    LRNN_FREE(heap, plan->seeds);
}

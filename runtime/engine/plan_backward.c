/* Plans the backward pass, from the last run to the first. In that order all the readers of a run have been planned
 * before it, so it is known how many messages each of its neurons gets. */
#include "engine/planner.h"

#include "base/sort.h"
#include "engine/operands.h"

enum {
    MOST_SHARDS = 64,
    ENOUGH_MIRRORS = 8,
    WORK_PER_CLEARED = 4, /* so much must a shard do for each real that it clears, and that is gathered later */
    WIDEST_GRADIENT_TILE = 1024,
};

/* ---- Memory ---- */

/* The first gap that is large enough while run `now` has its turn. Offsets past 32 bits are refused at the end. */
static uint32_t take_region(lrnn_plan *plan, uint64_t extent, uint32_t now, uint32_t last_run) {
    lrnn_planner *p = plan->planner;
    if (extent == 0 || !LRNN_RESERVE(plan->heap, p->regions, (size_t)p->regions.count + 1))
        return 0;
    region *regions = p->regions.items;
    uint32_t count = 0, at = 0;
    for (uint32_t i = 0; i < p->regions.count; i++)
        if (regions[i].last_run <= now)
            regions[count++] = regions[i];
    extent = (extent + LRNN_BLOCK - 1) / LRNN_BLOCK * LRNN_BLOCK;
    uint64_t first = 0;
    for (; at < count && regions[at].first - first < extent; at++)
        first = regions[at].end;
    memmove(regions + at + 1, regions + at, (count - at) * sizeof *regions);
    regions[at] = (region){first, first + extent, last_run};
    p->regions.count = count + 1;
    plan->real_count = first + extent > plan->real_count ? first + extent : plan->real_count;
    return (uint32_t)first;
}

/* Where a value of this extent can start, at `offset` or after. */
static uint64_t aligned(uint64_t offset, uint32_t extent) {
    const uint32_t alignment = extent < LRNN_BLOCK ? extent : LRNN_BLOCK;
    return (offset + alignment - 1) & ~(uint64_t)(alignment - 1);
}

/* ---- Messages ---- */

static inline bool send(lrnn_plan *plan, message_list *list, uint32_t target, uint32_t offset, const uint32_t *factor) {
    const message sent = {target, offset, {factor[0], factor[real_words(plan->model) - 1]}};
    return LRNN_PUSH(plan->heap, *list, sent);
}

/* To the neuron with the value at `value`, if it needs an adjoint. */
static inline bool send_to_value(lrnn_plan *plan, uint32_t value, uint32_t offset, const uint32_t *factor) {
    lrnn_planner *p = plan->planner;
    const run_facts *source = run_of(p, value);
    if (!source->learns)
        return true;
    p->first_source = p->found < p->first_source ? p->found : p->first_source;
    return send(plan, &p->to_neurons, source->neuron + (value - source->first) / source->pitch, offset, factor);
}

/* Messages are sent before their memory is known. This moves those from number `first` on there. */
static void move_messages(message_list *list, uint32_t first, uint32_t by) {
    for (uint32_t i = first; i < list->count; i++)
        list->items[i].offset += by;
}

static void put_term(uint32_t *terms, size_t number, const message *m, uint32_t factor_words) {
    uint32_t *term = terms + number * (1 + factor_words);
    term[0] = m->offset;
    term[1] = m->factor[0];
    term[factor_words] = m->factor[1];
}

/* The counts have been kept two places further on. The messages of a neuron stay in the order in which they came. */
static bool sort_messages_of_neurons(lrnn_plan *plan) {
    const message_list *messages = &plan->planner->to_neurons;
    const uint32_t factor_words = real_words(plan->model);
    lrnn_gathering *out = &plan->of_neurons;
    if (!LRNN_RESERVE(plan->heap, out->terms, (size_t)messages->count * (1 + factor_words) + 1))
        return false;
    uint32_t *starts = out->starts.items;
    for (uint32_t i = 1; i < out->starts.count; i++)
        starts[i] += starts[i - 1];
    for (const message *m = messages->items; m < messages->items + messages->count; m++)
        put_term(out->terms.items, starts[m->target + 1]++, m, factor_words);
    return true;
}

static bool add_gradient_tiles(lrnn_plan *plan, uint32_t first, uint32_t extent) {
    const uint32_t *starts = plan->of_weights.starts.items;
    for (uint32_t end = first; first < plan->weights.count; first = end) {
        while (end < plan->weights.count && (uint64_t)(starts[end] - starts[first]) * extent < TILE_WORK)
            end++;
        for (uint32_t column = 0; column < extent; column += WIDEST_GRADIENT_TILE) {
            const uint32_t width = extent - column < WIDEST_GRADIENT_TILE ? extent - column : WIDEST_GRADIENT_TILE;
            if (!LRNN_PUSH(plan->heap, plan->gradient_tiles, (lrnn_gradient_tile){first, end - first, column, width}))
                return false;
        }
    }
    return true;
}

/* Makes a sum for each weight that has messages, and empties the list. The weights have one extent. */
static bool gather_for_weights(lrnn_plan *plan, message_list *messages, uint32_t extent) {
    lrnn_planner *p = plan->planner;
    lrnn_gathering *out = &plan->of_weights;
    const uint32_t first_sum = plan->weights.count, factor_words = real_words(plan->model), count = messages->count;
    const uint32_t first_term = out->starts.items[first_sum];
    if (!LRNN_RESERVE(plan->heap, p->keys, count) ||
        !LRNN_RESERVE(plan->heap, out->starts, (size_t)first_sum + count + 1) ||
        !LRNN_RESERVE(plan->heap, plan->weights, (size_t)first_sum + count) ||
        !LRNN_RESERVE(plan->heap, out->terms, ((size_t)first_term + count) * (1 + factor_words)))
        return false;
    for (uint32_t i = 0; i < count; i++)
        p->keys.items[i] = (uint64_t)messages->items[i].target << 32 | i;
    lrnn_sort_keys(p->keys.items, count);
    for (uint32_t i = 0; i < count; i++) {
        const message *m = &messages->items[(uint32_t)p->keys.items[i]];
        if (i == 0 || m->target != plan->weights.items[plan->weights.count - 1])
            plan->weights.items[plan->weights.count++] = m->target;
        put_term(out->terms.items, (size_t)first_term + i, m, factor_words);
        out->starts.items[plan->weights.count] = first_term + i + 1;
    }
    messages->count = 0;
    return add_gradient_tiles(plan, first_sum, extent);
}

/* ---- The route by slots ---- */

/* Turns an operand of the tile's own into the place of its slot. `list` takes a weight's message; NULL means a value.
 */
static inline bool give_slot(lrnn_plan *plan, lrnn_backward_tile *tile, uint32_t *operand, uint32_t extent,
                             message_list *list) {
    lrnn_planner *p = plan->planner;
    uint32_t *recent = &p->recent[(*operand * 0x9E3779B1u >> 24) % RECENT_SLOTS];
    if (*recent >= tile->first_slot && *recent < plan->slots.count) {
        const lrnn_slot *held = &plan->slots.items[*recent];
        if (held->source == *operand && held->is_weight == (list != NULL) && held->extent == extent) {
            *operand = held->place;
            return true;
        }
    }
    const lrnn_slot slot = {*operand, (uint32_t)aligned(tile->extent, extent), extent, list != NULL};
    tile->extent = slot.place + extent;
    tile->slot_count++;
    *recent = plan->slots.count;
    *operand = slot.place;
    return LRNN_PUSH(plan->heap, plan->slots, slot) &&
           (list ? send(plan, list, slot.source, tile->messages + slot.place, p->one)
                 : send_to_value(plan, slot.source, tile->messages + slot.place, p->one));
}

static bool give_slots(lrnn_plan *plan, lrnn_backward_tile *tile, uint32_t *term, uint32_t kind) {
    lrnn_planner *p = plan->planner;
    const lrnn_stage *stage = &plan->model->stages[tile->run.stage];
    const bool is_product = kind == LRNN_TERMS_PRODUCT;
    if (kind != LRNN_TERMS_VALUE &&
        !give_slot(plan, tile, term++, is_product ? stage->product_extent : stage->term_extent,
                   &p->to_weights[is_product]))
        return false;
    if (kind == LRNN_TERMS_WEIGHT)
        return true;
    const lrnn_run *source = &lrnn_runs(p->schedule)[run_of(p, *term) - p->runs.items];
    return give_slot(plan, tile, term, lrnn_stride(plan->model->stages[source->stage].size), NULL);
}

/* Writes the operands of one neuron of the tile. The values of a sum read its adjoint at `own`, so it keeps none. */
static bool route_neuron(lrnn_plan *plan, lrnn_backward_tile *tile, const uint32_t **words, uint32_t own,
                         uint64_t room) {
    const lrnn_stage *stage = &plan->model->stages[tile->run.stage];
    const neuron_operands read = read_neuron(*words, stage, real_words(plan->model));
    const uint32_t *kept = *words;
    *words = read.end;
    const bool skips_values = sums_values(stage);
    if (skips_values) {
        FOR_EACH_TERM(term, read.lists) {
            if (!send_to_value(plan, *term, own, term + 1))
                return false;
        }
        kept += (size_t)read.lists->count * read.lists->step;
    }
    if (!LRNN_RESERVE(plan->heap, plan->operands, plan->operands.count + (size_t)(read.end - kept)))
        return false;
    uint32_t *copy = plan->operands.items + plan->operands.count;
    for (const uint32_t *word = kept; word < read.end; word++)
        plan->operands.items[plan->operands.count++] = skips_values && word == kept ? 0 : *word;
    for (const term_list *list = read.lists + skips_values; list < read.lists + read.list_count; list++) {
        FOR_EACH_TERM(term, list) {
            if (tile->extent > room || !give_slots(plan, tile, copy + (term - kept), list->kind))
                return false;
        }
    }
    return true;
}

/* False if the messages would take too much memory, or if memory runs out. */
static bool route_by_slots(lrnn_plan *plan, uint32_t number, bool has_slots) {
    lrnn_planner *p = plan->planner;
    lrnn_backward_run *back = &plan->backward_runs.items[number];
    const run_facts *run = &p->runs.items[number];
    const lrnn_stage *stage = &plan->model->stages[lrnn_runs(p->schedule)[number].stage];
    lrnn_backward_tile *const tiles = plan->backward_tiles.items + back->first_tile;
    const uint32_t first_message = p->to_neurons.count;
    const bool keeps_adjoints = sums_values(stage);
    const uint64_t ample = (uint64_t)p->schedule->value_count + 8 * (uint64_t)word_count(p->schedule, number);
    const uint64_t most = !has_slots ? UINT32_MAX : ample < INT32_MAX ? ample : INT32_MAX;
    uint64_t extent = keeps_adjoints ? run->end - run->first : 0;
    for (lrnn_backward_tile *tile = tiles; tile < tiles + back->tile_count; tile++) {
        tile->operands = plan->operands.count;
        tile->first_slot = plan->slots.count;
        tile->messages = (uint32_t)extent;
        const uint32_t *words = p->operands + tile->run.operands, own = tile->run.first - run->first;
        for (uint32_t i = 0; stage->format != LRNN_OPERANDS_DATA && i < tile->run.count; i++)
            if (extent > most || !route_neuron(plan, tile, &words, own + i * stage->pitch, most - extent))
                return false;
        tile->extent = lrnn_whole_blocks(tile->extent);
        extent += tile->extent;
    }
    back->route = LRNN_BY_SLOT;
    back->reads_constants = p->to_neurons.count == first_message && !p->to_weights[0].count && !p->to_weights[1].count;
    if (back->reads_constants)
        return true;
    const uint32_t first = take_region(plan, extent, number, p->first_source);
    back->adjoints = keeps_adjoints ? first : LRNN_NONE;
    for (lrnn_backward_tile *tile = tiles; tile < tiles + back->tile_count; tile++)
        tile->messages += first;
    move_messages(&p->to_neurons, first_message, first);
    move_messages(&p->to_weights[0], 0, first);
    move_messages(&p->to_weights[1], 0, first);
    return true;
}

/* ---- The route by mirrors ---- */

/* The largest power of two up to both, which divides well among threads; at least 1. */
static uint32_t shards_within(uint64_t a, uint64_t b) {
    uint32_t count = MOST_SHARDS;
    while (count > 1 && (count > a || count > b))
        count /= 2;
    return count;
}

/* Lists the runs that a run reads, and finds the span of the weights in its terms. */
static bool find_sources(lrnn_plan *plan, lrnn_backward_run *back, uint32_t number) {
    lrnn_planner *p = plan->planner;
    const lrnn_run *run = &lrnn_runs(p->schedule)[number];
    const lrnn_stage *stage = &plan->model->stages[run->stage];
    const uint32_t *words = p->operands + run->operands;
    uint32_t first = LRNN_NONE, end = 0;
    for (uint32_t i = 0; i < run->count; i++) {
        const neuron_operands read = read_neuron(words, stage, real_words(plan->model));
        FOR_EACH_LIST(list, read) {
            const uint32_t extent = list->kind == LRNN_TERMS_WEIGHT ? stage->term_extent : stage->product_extent;
            FOR_EACH_TERM(term, list) {
                if (list->kind != LRNN_TERMS_WEIGHT)
                    run_of(p, value_in(term, list))->is_source = true;
                first = list->kind != LRNN_TERMS_VALUE && *term < first ? *term : first;
                end = list->kind != LRNN_TERMS_VALUE && *term + extent > end ? *term + extent : end;
            }
        }
        words = read.end;
    }
    if (end > 0) {
        back->weight = first / LRNN_BLOCK * LRNN_BLOCK;
        back->weight_extent = lrnn_whole_blocks(end) - back->weight;
    }
    back->first_source = plan->sources.count;
    for (uint32_t source = 0; source < number; source++) {
        if (p->runs.items[source].is_source && !LRNN_PUSH(plan->heap, plan->sources, source))
            return false;
        p->runs.items[source].is_source = false;
    }
    back->source_count = plan->sources.count - back->first_source;
    return true;
}

/* Gives the run as many shards as pay for their mirrors, and as memory allows. Nothing is sent yet. */
static bool size_mirrors(lrnn_plan *plan, lrnn_backward_run *back, uint32_t number) {
    const lrnn_planner *p = plan->planner;
    if (!find_sources(plan, back, number))
        return false;
    const uint32_t *sources = plan->sources.items + back->first_source;
    uint64_t cleared = back->weight_extent;
    for (uint32_t i = 0; i < back->source_count; i++) {
        cleared += p->runs.items[sources[i]].end - p->runs.items[sources[i]].first;
        back->mirror_extent = p->runs.items[sources[i]].end - p->runs.items[*sources].first;
    }
    const uint64_t paid_for = lrnn_work_of_run(plan->model, p->schedule, number) / (2 * cleared + 1);
    const uint64_t held = 2 * (uint64_t)p->schedule->value_count + p->schedule->operand_count;
    back->route = LRNN_BY_MIRROR;
    back->shard_count =
        shards_within(paid_for < LRNN_MOST_MIRRORS ? paid_for : LRNN_MOST_MIRRORS, held / (back->mirror_extent + 1));
    return true;
}

static bool route_by_mirrors(lrnn_plan *plan, uint32_t number) {
    lrnn_planner *p = plan->planner;
    lrnn_backward_run *back = &plan->backward_runs.items[number];
    if (back->source_count == 0)
        return true;
    const uint32_t *sources = plan->sources.items + back->first_source;
    back->first_mirror = take_region(plan, back->mirror_extent, number, *sources);
    back->other_mirrors = take_region(plan, (uint64_t)(back->shard_count - 1) * back->mirror_extent, number, number);
    for (const uint32_t *source = sources; source < sources + back->source_count; source++) {
        const run_facts *run = &p->runs.items[*source];
        const uint32_t start = back->first_mirror + (run->first - p->runs.items[*sources].first);
        for (uint32_t i = 0; run->learns && i < lrnn_runs(p->schedule)[*source].count; i++)
            if (!send(plan, &p->to_neurons, run->neuron + i, start + i * run->pitch, p->one))
                return false;
    }
    return true;
}

/* ---- One run ---- */

/* Mirrors are the cheaper where many operands share few values, as the edges of a graph do. That does not hold for the
 * values of a sum, which need no slots; and a matrix needs more shards than mirrors would allow. */
static bool route_run(lrnn_plan *plan, uint32_t number, const lrnn_stage *stage) {
    lrnn_planner *p = plan->planner;
    lrnn_backward_run *back = &plan->backward_runs.items[number], mirrored = *back;
    const bool has_slots = stage->format != LRNN_OPERANDS_DATA && (!stage->is_sum || stage->terms > LRNN_TERMS_VALUE);
    if (has_slots && !size_mirrors(plan, &mirrored, number))
        return false;
    if (!has_slots || sums_values(stage) || stage->weight_extent || mirrored.shard_count < ENOUGH_MIRRORS) {
        const uint32_t messages = p->to_neurons.count, slots = plan->slots.count, operands = plan->operands.count;
        p->first_source = number;
        if (route_by_slots(plan, number, has_slots))
            return true;
        p->to_neurons.count = messages;
        p->to_weights[0].count = p->to_weights[1].count = 0;
        plan->slots.count = slots;
        plan->operands.count = operands;
        for (uint32_t t = back->first_tile; t < plan->backward_tiles.count; t++)
            plan->backward_tiles.items[t].slot_count = plan->backward_tiles.items[t].extent = 0;
    }
    *back = mirrored;
    return plan->heap->error.status == LRNN_OK && route_by_mirrors(plan, number);
}

static bool plan_gradient(lrnn_plan *plan, uint32_t number, const lrnn_stage *stage) {
    lrnn_planner *p = plan->planner;
    lrnn_backward_run *back = &plan->backward_runs.items[number];
    if (back->shard_count == 1)
        back->weight_extent = 0;
    const uint32_t apart = lrnn_whole_blocks(back->weight_extent);
    back->gradients = take_region(plan, (uint64_t)back->shard_count * apart, number, number);
    for (uint32_t shard = 0; apart && shard < back->shard_count; shard++)
        if (!send(plan, &p->to_weights[0], back->weight, back->gradients + shard * apart, p->one))
            return false;
    const uint32_t extents[] = {apart ? back->weight_extent : stage->term_extent, stage->product_extent};
    back->first_gradient_tile = plan->gradient_tiles.count;
    for (size_t kind = 0; kind < 2; kind++) {
        const uint32_t before = plan->gradient_tiles.count;
        if (p->to_weights[kind].count && !gather_for_weights(plan, &p->to_weights[kind], extents[kind]))
            return false;
        back->gradient_tile_counts[kind] = plan->gradient_tiles.count - before;
    }
    return true;
}

static void count_messages(lrnn_plan *plan, uint32_t first) {
    const message_list *messages = &plan->planner->to_neurons;
    for (uint32_t i = first; i < messages->count; i++)
        plan->of_neurons.starts.items[messages->items[i].target + 2]++;
}

static bool plan_run(lrnn_plan *plan, uint32_t number) {
    lrnn_planner *p = plan->planner;
    lrnn_run rest = lrnn_runs(p->schedule)[number];
    const lrnn_stage *stage = &plan->model->stages[rest.stage];
    lrnn_backward_run *back = &plan->backward_runs.items[number];
    *back = (lrnn_backward_run){.first_tile = plan->backward_tiles.count,
                                .adjoints = LRNN_NONE,
                                .weight = stage->weight,
                                .weight_extent = stage->weight_extent};
    if (!p->runs.items[number].learns)
        return true;
    for (uint32_t neuron = p->runs.items[number].neuron; rest.count > 0; back->tile_count++) {
        const lrnn_run tile =
            lrnn_cut_tile(&rest, plan->model, p->operands, plan->of_neurons.starts.items + neuron + 2);
        if (!LRNN_PUSH(plan->heap, plan->backward_tiles, (lrnn_backward_tile){tile, .neuron = neuron}))
            return false;
        neuron += tile.count;
    }
    const uint64_t work = lrnn_work_of_run(plan->model, p->schedule, number);
    back->shard_count = stage->weight_extent
                            ? shards_within(back->tile_count, work / stage->weight_extent / WORK_PER_CLEARED)
                            : back->tile_count;
    const uint32_t first_message = p->to_neurons.count;
    if (!route_run(plan, number, stage))
        return false;
    count_messages(plan, first_message);
    for (uint32_t t = back->first_tile; t < plan->backward_tiles.count; t++) {
        const lrnn_backward_tile *tile = &plan->backward_tiles.items[t];
        const uint32_t extent = tile->extent + lrnn_whole_blocks(tile->run.count * stage->pitch);
        plan->scratch_extent = extent > plan->scratch_extent ? extent : plan->scratch_extent;
    }
    return plan_gradient(plan, number, stage);
}

/* ---- The whole ---- */

/* The seeds lie after the values, as they are written while those are still read. */
static bool place_seeds(lrnn_plan *plan) {
    lrnn_planner *p = plan->planner;
    const lrnn_output *outputs = lrnn_outputs(p->schedule);
    const uint32_t count = p->schedule->output_count;
    if (!LRNN_RESERVE(plan->heap, plan->seeds, (size_t)count + 1))
        return false;
    const uint64_t first = plan->real_count;
    p->first_source = p->runs.count - 1;
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t extent = outputs[i].value == LRNN_NONE ? 1 : lrnn_stride(outputs[i].size);
        plan->real_count = aligned(plan->real_count, extent);
        plan->seeds.items[i] = (uint32_t)plan->real_count;
        if (outputs[i].value != LRNN_NONE && !send_to_value(plan, outputs[i].value, plan->seeds.items[i], p->one))
            return false;
        plan->real_count += extent;
    }
    plan->real_count = aligned(plan->real_count, LRNN_BLOCK);
    plan->seeds.items[count] = (uint32_t)plan->real_count;
    plan->seeds.count = count + 1;
    count_messages(plan, 0);
    return LRNN_PUSH(plan->heap, p->regions, (region){first, plan->real_count, p->first_source});
}

bool lrnn_plan_backward(lrnn_plan *plan) {
    lrnn_planner *p = plan->planner;
    const uint32_t count = p->runs.count;
    lrnn_words *starts = &plan->of_neurons.starts;
    const size_t neurons = (size_t)p->runs.items[count - 1].neuron + lrnn_runs(p->schedule)[count - 1].count;
    if (!LRNN_RESERVE(plan->heap, plan->backward_runs, count) || !LRNN_RESERVE(plan->heap, *starts, neurons + 2) ||
        !LRNN_RESERVE(plan->heap, plan->of_weights.starts, 1))
        return false;
    starts->count = (uint32_t)neurons + 2;
    memset(starts->items, 0, starts->count * sizeof *starts->items);
    memset(p->recent, 0xff, sizeof p->recent);
    lrnn_put_factor(p->one, 1, plan->model->real_size);
    p->regions.count = p->to_neurons.count = p->to_weights[0].count = p->to_weights[1].count = 0;
    plan->backward_tiles.count = plan->slots.count = plan->sources.count = plan->gradient_tiles.count = 0;
    plan->weights.count = plan->of_weights.starts.items[0] = plan->scratch_extent = 0;

    /* The place that a run has left stays untouched. */
    for (uint32_t number = 0; number < count; number++) {
        const run_facts *run = &p->runs.items[number];
        if (run->is_read || run->place != run->first)
            p->regions.items[p->regions.count++] = (region){run->first, run->end, run->is_read ? number : 0};
    }
    if (!place_seeds(plan))
        return false;
    for (uint32_t number = count; number-- > 0;)
        if (!plan_run(plan, number))
            return false;
    return plan->heap->error.status == LRNN_OK && sort_messages_of_neurons(plan);
}

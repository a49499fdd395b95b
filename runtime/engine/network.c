#include "engine/network.h"

#include <string.h>

size_t lrnn_network_bytes(const lrnn_network *network) {
    return (size_t)network->bytes;
}

const lrnn_schedule *lrnn_network_schedule(const lrnn_network *network) {
    return (const lrnn_schedule *)(network + 1);
}

/* ---- Packing ---- */

typedef uint16_t packed_code __attribute__((may_alias));

enum { PACKED_TOP_HALF = 0x8000, PACKED_AT_ONCE = 16 };

static inline packed_code code_of_operand(uint32_t word) {
    return (packed_code)(word < PACKED_TOP_HALF ? word : PACKED_TOP_HALF | word >> 16);
}

static inline uint32_t operand_of_code(uint16_t code) {
    const uint16_t is_top = (uint16_t) - (code >> 15);
    return (uint16_t)(code & ~is_top) | (uint32_t)(uint16_t)(code & is_top & (PACKED_TOP_HALF - 1)) << 16;
}

static uint32_t words_of_codes(uint32_t count) {
    return (count + 1) / 2;
}

/* Returns the words written, or 0 if they would be no fewer than `count`. */
static uint32_t pack_operands(uint32_t *packed, const uint32_t *operands, uint32_t count) {
    uint32_t end = words_of_codes(count);
    if (end >= count)
        return 0;
    packed[end - 1] = 0;
    for (uint32_t i = 0; i < count; i++) {
        const uint16_t code = ((packed_code *)packed)[i] = code_of_operand(operands[i]);
        if (operand_of_code(code) == operands[i])
            continue;
        if (end + 2 >= count)
            return 0;
        packed[end++] = i;
        packed[end++] = operands[i];
    }
    return end;
}

/* The inner loop has a constant length, so that compilers make vector code of it. */
static void unpack_codes(uint32_t *restrict operands, const packed_code *restrict codes, size_t count) {
    size_t done = 0;
    for (; done + PACKED_AT_ONCE <= count; done += PACKED_AT_ONCE)
        for (size_t i = 0; i < PACKED_AT_ONCE; i++)
            operands[done + i] = operand_of_code(codes[done + i]);
    for (; done < count; done++)
        operands[done] = operand_of_code(codes[done]);
}

void lrnn_copy_operands(uint32_t *operands, const lrnn_schedule *schedule) {
    const uint32_t *stored = lrnn_operands(schedule), count = schedule->operand_count;
    if (!schedule->packed_count) {
        memcpy(operands, stored, count * sizeof *stored);
        return;
    }
    unpack_codes(operands, (const packed_code *)stored, count);
    for (uint32_t at = words_of_codes(count); at < schedule->packed_count; at += 2)
        operands[stored[at]] = stored[at + 1];
}

bool lrnn_append_network(lrnn_words *block, lrnn_heap *heap, const lrnn_network *network, bool may_pack) {
    if (!LRNN_RESERVE(heap, *block, block->count + network->bytes / sizeof(uint32_t)))
        return false;
    const lrnn_schedule *whole = lrnn_network_schedule(network);
    const uint32_t *operands = lrnn_operands(whole), head = (uint32_t)(operands - (const uint32_t *)network);
    uint32_t *const start = block->items + block->count;
    const uint32_t packed =
        may_pack && !network->neuron_count ? pack_operands(start + head, operands, whole->operand_count) : 0;
    lrnn_network *copy = memcpy(start, network, packed ? head * sizeof *start : network->bytes);
    if (packed) {
        start[head + packed] = 0;
        copy->bytes = (uint64_t)((head + packed + 1) & ~1u) * sizeof *start;
        ((lrnn_schedule *)(copy + 1))->packed_count = packed;
    }
    block->count += (uint32_t)(copy->bytes / sizeof *start);
    return true;
}

/* ---- Drafts ---- */

void lrnn_draft_reset(lrnn_draft *draft) {
    for (uint32_t i = 0; i < draft->touches.count; i++)
        draft->touch_of_block.items[draft->touches.items[i].block] = LRNN_NONE;
    draft->runs.count = draft->outputs.count = draft->touches.count = draft->operands.count = draft->block.count = 0;
    draft->value_count = 0;
}

void lrnn_draft_free(lrnn_draft *draft) {
    LRNN_FREE(draft->heap, draft->runs);
    LRNN_FREE(draft->heap, draft->outputs);
    LRNN_FREE(draft->heap, draft->touches);
    LRNN_FREE(draft->heap, draft->touch_of_block);
    LRNN_FREE(draft->heap, draft->operands);
    LRNN_FREE(draft->heap, draft->block);
}

uint32_t lrnn_draft_run(lrnn_draft *draft, uint32_t stage, uint32_t count) {
    const lrnn_stage *s = &draft->model->stages[stage];
    const uint32_t first = (uint32_t)draft->value_count;
    draft->value_count += ((uint64_t)count * s->pitch + LRNN_BLOCK - 1) / LRNN_BLOCK * LRNN_BLOCK;
    if (draft->value_count >= LRNN_NONE) {
        lrnn_fail(&draft->heap->error, LRNN_NO_MEMORY, "the network of one example has over 2^32 values");
        return LRNN_NONE;
    }
    if (s->weight_extent && !lrnn_draft_touch(draft, lrnn_touch_of(s->weight, s->weight_extent)))
        return LRNN_NONE;
    const lrnn_run run = {stage, count, first, draft->operands.count};
    return LRNN_PUSH(draft->heap, draft->runs, run) ? first : LRNN_NONE;
}

static bool add_touch(lrnn_draft *draft, lrnn_touch touch) {
    lrnn_words *index = &draft->touch_of_block;
    if (touch.block >= index->count) {
        if (!LRNN_RESERVE(draft->heap, *index, (size_t)touch.block + 1))
            return false;
        memset(index->items + index->count, 0xff, (index->capacity - index->count) * sizeof *index->items);
        index->count = index->capacity;
    }
    if (index->items[touch.block] != LRNN_NONE) {
        draft->touches.items[index->items[touch.block]].lanes |= touch.lanes;
        return true;
    }
    if (!LRNN_PUSH(draft->heap, draft->touches, touch))
        return false;
    index->items[touch.block] = draft->touches.count - 1;
    return true;
}

bool lrnn_draft_touch(lrnn_draft *draft, lrnn_touch touch) {
    if (touch.block < draft->model->first_learnable / LRNN_BLOCK)
        return true;
    /* Another example of the batch may touch single lanes of a family's vector, so that goes block by block. */
    for (; touch.count > 1 && touch.block < draft->model->logic->family_weights_end / LRNN_BLOCK; touch.count--)
        if (!add_touch(draft, (lrnn_touch){touch.block++, 1, touch.lanes}))
            return false;
    return add_touch(draft, touch);
}

bool lrnn_draft_append(lrnn_draft *draft, const void *words, size_t bytes) {
    const size_t count = draft->block.count + bytes / sizeof(uint32_t);
    if (!LRNN_RESERVE(draft->heap, draft->block, count))
        return false;
    if (bytes)
        memcpy(draft->block.items + draft->block.count, words, bytes);
    draft->block.count = (uint32_t)count;
    return true;
}

bool lrnn_draft_finish(lrnn_draft *draft) {
    const lrnn_schedule header = {draft->runs.count,     draft->outputs.count,         draft->touches.count,
                                  draft->operands.count, (uint32_t)draft->value_count, 0};
    return lrnn_draft_append(draft, &header, sizeof header) &&
           lrnn_draft_append(draft, draft->runs.items, header.run_count * sizeof(lrnn_run)) &&
           lrnn_draft_append(draft, draft->outputs.items, header.output_count * sizeof(lrnn_output)) &&
           lrnn_draft_append(draft, draft->touches.items, header.touch_count * sizeof(lrnn_touch)) &&
           lrnn_draft_append(draft, draft->operands.items, header.operand_count * sizeof(uint32_t));
}

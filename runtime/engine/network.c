#include "engine/network.h"

#include <string.h>

size_t lrnn_network_bytes(const lrnn_network *network) {
    return (size_t)network->bytes;
}

const lrnn_schedule *lrnn_network_schedule(const lrnn_network *network) {
    return (const lrnn_schedule *)(network + 1);
}

/* ---- Packing ---- */

/* A stretch of operands is a word that holds its length and the size of its palette, a byte for each operand, padded to
 * whole words, and the palette that those index. */
enum { PALETTE_SIZE = 256, PALETTE_BITS = 9, LONGEST_STRETCH = (1 << 22) - 1, PALETTE_HASH_BITS = 12 };

static uint32_t words_of_codes(uint32_t count) {
    return (count + 3) / 4;
}

/* Packs from `*at` until the palette is full, and returns the end of what it wrote. Where two words share a hash, one
 * just enters the palette again. */
static uint32_t *pack_stretch(uint32_t *packed, const uint32_t **at, const uint32_t *end) {
    uint32_t palette[PALETTE_SIZE], size = 0, length = 0;
    uint8_t code_of_hash[1 << PALETTE_HASH_BITS] = {0}, *codes = (uint8_t *)(packed + 1);
    const uint32_t *operands = *at,
                   most = end - operands < LONGEST_STRETCH ? (uint32_t)(end - operands) : LONGEST_STRETCH;
    for (; length < most && size < PALETTE_SIZE; length++) {
        const uint32_t word = palette[size] = operands[length];
        uint8_t *code = &code_of_hash[word * 0x9E3779B1u >> (32 - PALETTE_HASH_BITS)];
        codes[length] = *code = palette[*code] == word ? *code : (uint8_t)size;
        size += codes[length] == size;
    }
    memset(codes + length, 0, words_of_codes(length) * sizeof *packed - length);
    *at += length;
    *packed = length << PALETTE_BITS | size;
    return (uint32_t *)memcpy(packed + 1 + words_of_codes(length), palette, size * sizeof *palette) + size;
}

void lrnn_copy_operands(uint32_t *operands, const lrnn_schedule *schedule) {
    const uint32_t *stored = lrnn_operands(schedule), *const end = stored + schedule->packed_count;
    if (!schedule->packed_count)
        memcpy(operands, stored, schedule->operand_count * sizeof *stored);
    while (stored < end) {
        const uint32_t length = *stored >> PALETTE_BITS, *palette = stored + 1 + words_of_codes(length);
        const uint8_t *codes = (const uint8_t *)(stored + 1);
        stored = palette + (*stored & ((1 << PALETTE_BITS) - 1));
#pragma GCC unroll 8
        for (size_t i = 0; i < length; i++)
            operands[i] = palette[codes[i]];
        operands += length;
    }
}

bool lrnn_append_network(lrnn_words *block, lrnn_heap *heap, const lrnn_network *network, bool may_pack) {
    const lrnn_schedule *whole = lrnn_network_schedule(network);
    const uint32_t count = may_pack && !network->neuron_count ? whole->operand_count : 0;
    if (!LRNN_RESERVE(heap, *block, block->count + network->bytes / sizeof(uint32_t) + count / 2 + 2))
        return false;
    const uint32_t *operands = lrnn_operands(whole), head = (uint32_t)(operands - (const uint32_t *)network);
    uint32_t *const start = block->items + block->count, *end = start + head;
    for (const uint32_t *at = operands; at < operands + count;)
        end = pack_stretch(end, &at, operands + count);
    const uint32_t packed = (uint32_t)(end - start) - head;
    lrnn_network *copy = memcpy(start, network, packed < count ? head * sizeof *start : network->bytes);
    if (packed < count) {
        *end = 0;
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

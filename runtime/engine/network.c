#include "engine/network.h"

#include <string.h>

size_t lrnn_network_bytes(const lrnn_network *network) {
    return (size_t)network->bytes;
}

const lrnn_schedule *lrnn_network_schedule(const lrnn_network *network) {
    return (const lrnn_schedule *)(network + 1);
}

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
    const lrnn_schedule header = {draft->runs.count, draft->outputs.count, draft->touches.count, draft->operands.count,
                                  (uint32_t)draft->value_count};
    return lrnn_draft_append(draft, &header, sizeof header) &&
           lrnn_draft_append(draft, draft->runs.items, header.run_count * sizeof(lrnn_run)) &&
           lrnn_draft_append(draft, draft->outputs.items, header.output_count * sizeof(lrnn_output)) &&
           lrnn_draft_append(draft, draft->touches.items, header.touch_count * sizeof(lrnn_touch)) &&
           lrnn_draft_append(draft, draft->operands.items, header.operand_count * sizeof(uint32_t));
}

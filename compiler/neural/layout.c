#include "neural/neural.h"

#include "logic/build.h"

/* The largest first, so that each is aligned without a gap; otherwise in template order, as rules that stand together
 * tend to fire together. */
static int by_alignment(const void *left, const void *right) {
    const weight *a = *(weight *const *)left, *b = *(weight *const *)right;
    const uint32_t x = MIN(lrnn_weight_extent(a->shape), LRNN_BLOCK), y = MIN(lrnn_weight_extent(b->shape), LRNN_BLOCK);
    return (x < y) - (x > y);
}

static uint32_t place_weights(uint32_t *offsets, GPtrArray *weights, uint32_t offset) {
    g_ptr_array_sort(weights, by_alignment);
    FOR_EACH (weight, w, weights) {
        offsets[w->id] = offset;
        for (uint32_t i = 0; w->lanes && i < lrnn_size(w->shape); i++)
            offsets[w->lanes[i]->id] = offset + i;
        offset += lrnn_weight_extent(w->shape);
    }
    return lrnn_whole_blocks(offset);
}

parameter_layout lay_out_weights(context *ctx, const program *prog) {
    bool *is_lane = context_new(ctx, bool, prog->weights->len);
    FOR_EACH (weight, w, prog->weights) {
        for (uint32_t i = 0; w->lanes && i < lrnn_size(w->shape); i++)
            is_lane[w->lanes[i]->id] = true;
    }
    GPtrArray *fixed = context_list(ctx), *families = context_list(ctx), *others = context_list(ctx);
    parameter_layout layout = {.offsets = context_new(ctx, uint32_t, prog->weights->len)};
    uint32_t embeddings = 0;
    FOR_EACH (weight, w, prog->weights) {
        if (w->per_atom)
            layout.offsets[w->id] = embeddings++;
        else if (!is_lane[w->id])
            g_ptr_array_add(!w->learnable ? fixed : w->lanes ? families : others, w);
    }
    layout.first_learnable = place_weights(layout.offsets, fixed, 0);
    layout.family_weights_end = place_weights(layout.offsets, families, layout.first_learnable);
    layout.parameter_count = place_weights(layout.offsets, others, layout.family_weights_end);
    return layout;
}

/* Writes a neuron's terms as the operands that its kernels read (see engine/schedule.h). */
#ifndef LRNN_OPERANDS_H
#define LRNN_OPERANDS_H

#include "engine/schedule.h"

#include "engine/graph.h"

#include <string.h>

/* No neuron with this many terms takes more words. */
static inline size_t lrnn_most_operands(size_t term_count) {
    return 3 + 4 * term_count;
}

static inline uint32_t *lrnn_put_factor(uint32_t *out, double factor, uint32_t real_size) {
    const float narrow = (float)factor;
    if (real_size == sizeof factor)
        memcpy(out, &factor, sizeof factor);
    else
        memcpy(out, &narrow, sizeof narrow);
    return out + real_size / sizeof *out;
}

static inline uint32_t lrnn_term_kind(const lrnn_term *term) {
    return term->weight == LRNN_NONE   ? LRNN_TERMS_VALUE
           : term->neuron == LRNN_NONE ? LRNN_TERMS_WEIGHT
                                       : LRNN_TERMS_PRODUCT;
}

/* Returns the end of what it wrote. The value of term i's neuron is at offsets[i], and
 * places[i] is set to the word, counted from `out`, that holds that offset. */
static inline uint32_t *lrnn_put_operands(uint32_t *out, uint32_t *places, const lrnn_stage *stage,
                                          const lrnn_term *terms, const uint32_t *offsets, uint32_t count,
                                          uint32_t real_size) {
    const uint32_t *start = out;
    if (stage->format == LRNN_OPERANDS_DATA) {
        *out++ = count;
        for (uint32_t i = 0; i < count; i++) {
            *out++ = terms[i].weight;
            out = lrnn_put_factor(out, terms[i].factor, real_size);
        }
        return out;
    }
    if (stage->format != LRNN_OPERANDS_TERMS) {
        if (stage->format == LRNN_OPERANDS_ROWS)
            *out++ = count / stage->arity;
        for (uint32_t i = 0; i < count; i++) {
            places[i] = (uint32_t)(out - start);
            *out++ = offsets[i];
        }
        return out;
    }
    for (uint32_t kind = LRNN_TERMS_VALUE; kind <= stage->terms; kind *= 2) {
        if (!(stage->terms & kind))
            continue;
        uint32_t *counter = out++, of_kind = 0;
        for (uint32_t i = 0; i < count; i++) {
            if (lrnn_term_kind(terms + i) != kind)
                continue;
            of_kind++;
            if (kind != LRNN_TERMS_VALUE)
                *out++ = terms[i].weight;
            if (kind != LRNN_TERMS_WEIGHT) {
                places[i] = (uint32_t)(out - start);
                *out++ = offsets[i];
            }
            out = lrnn_put_factor(out, terms[i].factor, real_size);
        }
        *counter = of_kind;
    }
    return out;
}

#endif

/* Writes a neuron's terms as the operands that its kernels read (see kernels/schedule.h). */
#ifndef LRNN_OPERANDS_H
#define LRNN_OPERANDS_H

#include "kernels/schedule.h"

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

/* Where operands go, and where their neurons' values are. */
typedef struct {
    const uint32_t *offset_of; /* for each neuron */
    uint32_t *places; /* if not NULL, gets for each term the word of the neuron's operands that has its offset */
    uint32_t real_size;
} lrnn_operand_target;

LRNN_ALWAYS_INLINE uint32_t *lrnn_put_terms(uint32_t *out, const uint32_t *start, lrnn_operand_target to,
                                            const lrnn_term *terms, uint32_t count, uint32_t kind, bool is_only_kind) {
    uint32_t *counter = out++, of_kind = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (!is_only_kind && lrnn_term_kind(terms + i) != kind)
            continue;
        of_kind++;
        if (kind != LRNN_TERMS_VALUE)
            *out++ = terms[i].weight;
        if (kind != LRNN_TERMS_WEIGHT && to.places)
            to.places[i] = (uint32_t)(out - start);
        if (kind != LRNN_TERMS_WEIGHT)
            *out++ = to.offset_of[terms[i].neuron];
        out = lrnn_put_factor(out, terms[i].factor, to.real_size);
    }
    *counter = of_kind;
    return out;
}

/* Returns the end of what it wrote. */
LRNN_ALWAYS_INLINE uint32_t *lrnn_put_operands(uint32_t *out, lrnn_operand_target to, const lrnn_stage *stage,
                                               const lrnn_term *terms, uint32_t count) {
    const uint32_t *start = out;
    if (stage->terms == LRNN_TERMS_VALUE)
        return lrnn_put_terms(out, start, to, terms, count, LRNN_TERMS_VALUE, true);
    if (stage->format == LRNN_OPERANDS_DATA && lrnn_are_dense(terms, count)) {
        *out++ = LRNN_DENSE;
        memcpy(out, lrnn_dense_reals(terms), (size_t)stage->size * to.real_size);
        return out + stage->size * (to.real_size / sizeof *out);
    }
    if (stage->format == LRNN_OPERANDS_DATA)
        return lrnn_put_terms(out, start, to, terms, count, LRNN_TERMS_WEIGHT, true);
    for (uint32_t kind = LRNN_TERMS_VALUE; kind <= stage->terms; kind *= 2)
        if (stage->terms & kind)
            out = lrnn_put_terms(out, start, to, terms, count, kind, false);
    if (stage->format == LRNN_OPERANDS_ROWS)
        *out++ = count / stage->arity;
    for (uint32_t i = 0; stage->format != LRNN_OPERANDS_TERMS && i < count; i++) {
        if (to.places)
            to.places[i] = (uint32_t)(out - start);
        *out++ = to.offset_of[terms[i].neuron];
    }
    if (stage->is_random)
        *out++ = terms->weight;
    return out;
}

/* How many words that writes. */
static inline size_t lrnn_count_operands(const lrnn_stage *stage, const lrnn_term *terms, uint32_t count,
                                         uint32_t real_size) {
    const size_t real_words = real_size / sizeof(uint32_t);
    if (stage->format == LRNN_OPERANDS_DATA && lrnn_are_dense(terms, count))
        return 1 + stage->size * real_words;
    if (stage->format == LRNN_OPERANDS_FIXED || stage->format == LRNN_OPERANDS_ROWS)
        return (size_t)count + (stage->format == LRNN_OPERANDS_ROWS) + stage->is_random;
    size_t words = count * (1 + real_words) + (stage->terms ? (size_t)__builtin_popcount(stage->terms) : 1);
    for (uint32_t i = 0; stage->terms & LRNN_TERMS_PRODUCT && i < count; i++)
        words += lrnn_term_kind(terms + i) == LRNN_TERMS_PRODUCT;
    return words;
}

#endif

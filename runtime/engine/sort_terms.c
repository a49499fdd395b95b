/* Puts a neuron's terms in the one order that lets equal multisets be recognised. Short stretches are sorted
 * by insertion, then merged. */
#include "engine/graph.h"

#include <string.h>

enum { SHORT_STRETCH = 12 };

static inline bool row_precedes(const lrnn_term *a, const lrnn_term *b, uint32_t width) {
    uint32_t i = 0;
    while (i + 1 < width && lrnn_term_key(a + i) == lrnn_term_key(b + i))
        i++;
    return lrnn_term_key(a + i) < lrnn_term_key(b + i);
}

static void insertion_sort_terms(lrnn_term *terms, size_t count) {
    for (size_t i = 1; i < count; i++) {
        const lrnn_term moving = terms[i];
        size_t at = i;
        for (; at > 0 && lrnn_term_key(&moving) < lrnn_term_key(terms + at - 1); at--)
            terms[at] = terms[at - 1];
        terms[at] = moving;
    }
}

static inline void merge_rows(lrnn_term *out, const lrnn_term *left, const lrnn_term *middle, const lrnn_term *end,
                              uint32_t width) {
    const lrnn_term *right = middle;
    for (; left < middle && right < end; out += width) {
        const bool from_right = row_precedes(right, left, width);
        const lrnn_term *next = from_right ? right : left;
        for (uint32_t i = 0; i < width; i++)
            out[i] = next[i];
        right += from_right ? width : 0;
        left += from_right ? 0 : width;
    }
    memcpy(out, left, (size_t)(middle - left) * sizeof *out);
    memcpy(out + (middle - left), right, (size_t)(end - right) * sizeof *out);
}

bool lrnn_sort_rows(lrnn_graph *graph, lrnn_term *terms, uint32_t row_count, uint32_t width) {
    const size_t count = (size_t)row_count * width;
    size_t stretch = width;
    if (width == 1) {
        stretch = SHORT_STRETCH;
        for (size_t at = 0; at < count; at += stretch)
            insertion_sort_terms(terms + at, count - at < stretch ? count - at : stretch);
    }
    if (count <= stretch)
        return true;
    if (!LRNN_RESERVE(graph->heap, graph->sorting, count))
        return false;
    lrnn_term *from = terms, *to = graph->sorting.items;
    for (; stretch < count; stretch *= 2) {
        for (size_t at = 0; at < count; at += 2 * stretch) {
            const lrnn_term *middle = from + (at + stretch < count ? at + stretch : count);
            const lrnn_term *end = from + (at + 2 * stretch < count ? at + 2 * stretch : count);
            if (width == 1)
                merge_rows(to + at, from + at, middle, end, 1);
            else
                merge_rows(to + at, from + at, middle, end, width);
        }
        lrnn_term *sorted = to;
        to = from;
        from = sorted;
    }
    if (from != terms)
        memcpy(terms, from, count * sizeof *terms);
    return true;
}

/* Embedded atoms are found by bisection, so their table needs no setting up. */
#include "predictor/predictor.h"

#include <string.h>

static int compare_embedded(const lrnn_text *arguments, const char *const *listed, uint32_t arity) {
    for (uint32_t i = 0; i < arity; i++) {
        const size_t length = arguments[i].length, listed_length = strlen(listed[i]);
        const int order = memcmp(arguments[i].text, listed[i], length < listed_length ? length : listed_length);
        if (order != 0 || length != listed_length)
            return order != 0 ? order : length < listed_length ? -1 : 1;
    }
    return 0;
}

uint32_t lrnn_find_embedded(const lrnn_embedded_atoms *atoms, const lrnn_text *arguments, uint32_t arity) {
    for (uint32_t low = 0, high = atoms->count; low < high;) {
        const uint32_t middle = low + (high - low) / 2;
        const int order = arity ? compare_embedded(arguments, atoms->arguments + (size_t)middle * arity, arity) : 0;
        if (order == 0)
            return atoms->offsets[middle];
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return LRNN_NONE;
}

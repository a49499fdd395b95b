#include "base/random.h"

#include <string.h>

#ifdef LRNN_PREDICTOR
#error "predictors do without xxHash"
#endif

#define XXH_INLINE_ALL
#include <xxhash.h>

lrnn_random lrnn_random_stream(uint64_t seed, const char *name) {
    return (lrnn_random){XXH3_64bits_withSeed(name, strlen(name), seed)};
}

uint64_t lrnn_random_bits(lrnn_random *random) {
    uint64_t bits = random->state += 0x9e3779b97f4a7c15u;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9u;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebu;
    return bits ^ (bits >> 31);
}

double lrnn_random_unit(lrnn_random *random) {
    return (double)(lrnn_random_bits(random) >> 11) * 0x1p-53;
}

uint32_t lrnn_random_below(lrnn_random *random, uint32_t bound) {
    /* The top of a 96-bit product, which needs no division and has a bias below 2^-32. */
    const uint64_t bits = lrnn_random_bits(random);
    return (uint32_t)(((bits >> 32) * bound + (((bits & UINT32_MAX) * bound) >> 32)) >> 32);
}

void lrnn_shuffle(lrnn_random *random, uint32_t *items, uint32_t count) {
    for (uint32_t left = count; left > 1; left--) {
        const uint32_t chosen = lrnn_random_below(random, left);
        const uint32_t item = items[chosen];
        items[chosen] = items[left - 1];
        items[left - 1] = item;
    }
}

/* Seeded random numbers that are the same on every platform: SplitMix64 (Steele, Lea and Flood, 2014).
 *
 * Each use has a stream of its own, chosen by a name, so that no draw depends on the draws made for anything else. */
#ifndef LRNN_RANDOM_H
#define LRNN_RANDOM_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t state;
} lrnn_random;

lrnn_random lrnn_random_stream(uint64_t seed, const char *name);

uint64_t lrnn_random_bits(lrnn_random *random);

/* Uniform on [0, 1). */
double lrnn_random_unit(lrnn_random *random);

/* Uniform on 0 to bound - 1. */
uint32_t lrnn_random_below(lrnn_random *random, uint32_t bound);

void lrnn_shuffle(lrnn_random *random, uint32_t *items, uint32_t count);

#endif

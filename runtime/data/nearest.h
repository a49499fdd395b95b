/* Finds what a mistyped name was meant to be. */
#ifndef LRNN_NEAREST_H
#define LRNN_NEAREST_H

#include <stdbool.h>
#include <stdint.h>

/* Start with (lrnn_nearest){.wanted = ..., .wanted_arity = ...}. Names that have no arity use 0. */
typedef struct {
    const char *wanted;
    uint32_t wanted_arity;
    const char *name; /* the best so far; NULL while none is close enough to suggest */
    uint32_t arity;
    uint32_t cost;
} lrnn_nearest;

/* Borrows the name. The wanted name itself, at its arity, is passed over; of equally good ones the first stays. */
void lrnn_consider_name(lrnn_nearest *nearest, const char *name, uint32_t arity);

/* Whether at most one edit parts them. Case is free. */
bool lrnn_is_one_typo_away(const char *a, const char *b);

#endif

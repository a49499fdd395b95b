/* Sorting of integers, in which callers pack a key above what goes with it. */
#ifndef LRNN_SORT_H
#define LRNN_SORT_H

#include <stddef.h>
#include <stdint.h>

/* In ascending order, in place, and in linear time. */
void lrnn_sort_keys(uint64_t *keys, size_t count);

#endif

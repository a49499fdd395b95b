/* The statements that a pruning has kept, with their weights, and over each rule a comment on what it does. */
#ifndef LRNN_PRUNE_LISTING_H
#define LRNN_PRUNE_LISTING_H

#include "prune/prune.h"

#include <stdio.h>

/* False if memory runs out. */
bool lrnn_print_pruned(FILE *out, lrnn_pruning *pruning);

#endif

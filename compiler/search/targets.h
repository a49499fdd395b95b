/* What the search is to predict, and which queries it holds out to choose by. */
#ifndef LRNNC_TARGETS_H
#define LRNNC_TARGETS_H

#include "search/search.h"

/* Fills in the search's goal, targets and splits, once its forms are read. False after an error. */
bool read_targets(search *s);

#endif

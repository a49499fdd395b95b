/* What the trainer must know of each predicate to judge its targets. */
#ifndef LRNNC_NEURAL_RANGES_H
#define LRNNC_NEURAL_RANGES_H

#include "program.h"

/* Sets the range, the ending and the target arguments of each predicate. It comes before desugaring. */
void find_ranges(program *prog);

#endif

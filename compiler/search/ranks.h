/* Filtered ranks of held-out queries among a table's rows. Each is ranked on its first and on its last argument,
 * against every other constant of its example that is not known to make it true. Ties rank at their mean. */
#ifndef LRNNC_RANKS_H
#define LRNNC_RANKS_H

#include "search/fit.h"

/* Appends a mark for each rank of a query. From now on the table takes no columns. */
void mark_ranks(GArray *marks, const fit *f, uint32_t query);

void rivals_free(struct rivals *rivals);

#endif

/* Grows recursive definitions of a target from rules that did well, by hill climbing. Each step is judged by the whole
 * fixpoint that it leads to, since the worth of a recursive rule shows in nothing less. */
#ifndef LRNNC_RECURSION_H
#define LRNNC_RECURSION_H

#include "search/table.h"

/* Appends to `definitions` a GArray of clauses for each that it finds. `seeds` holds clauses. It stops with the joins.
 */
void grow_recursions(GPtrArray *definitions, table *t, const GArray *seeds, const GPtrArray *vocabulary);

#endif

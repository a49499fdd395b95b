/* Reads the file of metarules for the search. A rule with an open head, or for a predicate that the queries ask, is a
 * metarule. The other rules and facts are background knowledge. */
#ifndef LRNNC_FORMS_H
#define LRNNC_FORMS_H

#include "search/search.h"

/* Fills in the search's metarules, concepts and given concepts. False after an error. */
bool read_forms(search *s, const program *prog, GHashTable *metavariables);

#endif

/* Which queries the search holds out. */
#ifndef LRNNC_FOLDS_H
#define LRNNC_FOLDS_H

#include "search/search.h"

/* Gives each target its `folds`, and sets how many are held out in turn. */
void choose_folds(search *s);

#endif

/* The recipe of imported data: the fingerprint, in its import.ini, of how cells became facts and targets. Weights keep
 * that of their training data, since the same numbers mean something else in data that was scaled otherwise. */
#ifndef LRNN_RECIPE_H
#define LRNN_RECIPE_H

#include "engine/memory.h"

/* That of the data file's folder, or for a folder fold_*, of the one above. 0 if there is none. */
uint64_t lrnn_recipe_of(const char *path);

/* Fails if the file at `path` has a recipe, `own`, and the training data had another. */
bool lrnn_check_recipe(lrnn_error *error, const char *path, uint64_t own, uint64_t trained);

#endif

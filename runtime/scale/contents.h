/* All of a cached dataset but its networks: its examples and queries, what the warnings need, and the embedded atoms
 * that grounding added. It is written as this machine lays it out, in pieces that are padded to 8 bytes. */
#ifndef LRNN_CONTENTS_H
#define LRNN_CONTENTS_H

#include "data/storage.h"
#include "learn/parameters.h"

#include <stdio.h>

/* The examples have places for addresses. `first_tensor` is the first that loading added. Leaves failures to ferror. */
void lrnn_write_contents(FILE *out, const lrnn_dataset *dataset, const lrnn_parameters *parameters,
                         uint32_t first_tensor);

/* Reads what that wrote, which the queries then point into, and adds the atoms. `files` give names to the places of
 * warnings. False if memory runs out, with the error of the storage's heap or of the parameters' set. */
bool lrnn_read_contents(lrnn_storage *storage, lrnn_parameters *parameters, const lrnn_data_files *files,
                        const char *contents);

#endif

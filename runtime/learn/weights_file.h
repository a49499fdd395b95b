/* Weights as a safetensors file. docs/weights.md describes the format. */
#ifndef LRNN_WEIGHTS_FILE_H
#define LRNN_WEIGHTS_FILE_H

#include "learn/parameters.h"

/* Saves the known tensors. The same values give the same bytes, and an older file survives any failure. */
bool lrnn_save_weights(lrnn_heap *heap, const char *path, const lrnn_parameters *parameters);

/* Reads a file of either precision, and adds its embedded atoms as known. On failure, which sets the heap's error,
 * the parameters may hold some of the file's values. */
bool lrnn_load_weights(lrnn_parameters *parameters, lrnn_heap *heap, const char *path);

/* The same for the file of any template: takes the tensors that have a learnable namesake of their shape, and counts
 * them. Fails if there are none. */
bool lrnn_import_weights(uint32_t *count, lrnn_parameters *parameters, lrnn_heap *heap, const char *path);

#endif

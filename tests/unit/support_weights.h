/* A model that has weights and nothing else, for the tests of parameters and their files. */
#ifndef SUPPORT_WEIGHTS_H
#define SUPPORT_WEIGHTS_H

#include "weights/parameters.h"

/* `fixed` is 0.1, `given` is [[1, 2, 3], [4, 5, 6]], and `drawn` is a random column of 5. */
enum { SAMPLE_FIXED, SAMPLE_GIVEN, SAMPLE_DRAWN };

/* `pair` has two arguments and is a random column of 3; `single` has one and starts at 7. */
enum { SAMPLE_PAIR, SAMPLE_SINGLE };

lrnn_model sample_weights_model(uint32_t real_size);

/* Each returns the atom's offset. */
uint32_t sample_embed_pair(lrnn_parameters *parameters, const char *first, const char *second);
uint32_t sample_embed_single(lrnn_parameters *parameters, const char *argument);

/* Acts as if training reached every embedded atom. */
void sample_see_all(lrnn_parameters *parameters);

/* Whether `other` has every tensor of `parameters`, with the same values once they are rounded to floats. */
bool sample_values_agree(const lrnn_parameters *parameters, const lrnn_parameters *other);

#endif

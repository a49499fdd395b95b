/* Hashes that tell whether two runs of training are the same run.
 *
 * Each is a sum over queries, examples or weights, and knows an embedded atom only by its name. So none depends on who
 * holds which example, nor on the order in which atoms were met. */
#ifndef LRNN_IDENTITY_H
#define LRNN_IDENTITY_H

#include "learn/parameters.h"
#include "learn/selection.h"

typedef struct {
    uint64_t queries; /* of the datasets, with their targets */
    uint64_t split;   /* which of them train and which validate, in what order and with what factors */
    uint64_t facts;   /* of the datasets' examples */

    /* What stands for the facts in an early checkpoint, which has no hash of them. */
    uint64_t networks;
    uint64_t stages; /* networks can be compared only if this is equal: it changes with how a template is compiled */
} lrnn_identity;

/* All but the networks and the stages. */
lrnn_identity lrnn_identify_data(const lrnn_selection *training, const lrnn_selection *validation);

/* Adds those. With `asks_more`, training grounds queries of its own, so facts count that lie beneath none of these. */
bool lrnn_identify_networks(lrnn_identity *identity, lrnn_heap *heap, lrnn_parameters *parameters,
                            const lrnn_selection *training, const lrnn_selection *validation, bool asks_more);

/* Of the known tensors in a block that is laid out as the parameters. The same in either precision. */
uint64_t lrnn_hash_weights(const lrnn_parameters *parameters, const void *block);

/* Of the template's rates, which decide training, though no weights file or network holds them. */
uint64_t lrnn_hash_dropout(const lrnn_model *model);

#endif

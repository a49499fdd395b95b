/* Several processes that train as one. Each has all the weights and queries, but only its share of the networks.
 *
 * All run the same code, and meet in the calls here. Each meeting opens with the same roll call. So a rank that fails
 * just returns, as a single process does: when it leaves, it answers the roll call at which the others wait, and from
 * then on every call fails at once on every rank. Without a communicator, which is NULL, the calls do nothing. */
#ifndef LRNN_COMMUNICATOR_H
#define LRNN_COMMUNICATOR_H

#include "base/memory.h"
#include "lrnn_ranks.h"

typedef struct lrnn_communicator {
    lrnn_ranks ranks;
    lrnn_error failure; /* of the first rank that failed */
    bool has_left;
} lrnn_communicator;

/* Rank 0 leads: it alone prints and writes. */
static inline bool lrnn_follows(const lrnn_communicator *communicator) {
    return communicator && communicator->ranks.rank > 0;
}

/* The roll call. Fails if any rank's error is set. It also sums `number` over the ranks, unless that is NULL. */
bool lrnn_agree(lrnn_communicator *communicator, lrnn_error *error, double *number);

bool lrnn_reduce(lrnn_communicator *communicator, lrnn_error *error, void *items, size_t count, lrnn_reduction how);
bool lrnn_broadcast(lrnn_communicator *communicator, lrnn_error *error, void *bytes, size_t size, uint32_t from);

/* Fails if this rank's hash of `what` is not the leader's. */
bool lrnn_check_alike(lrnn_communicator *communicator, lrnn_error *error, uint64_t hash, const char *what);

/* The last meeting, if it has not been held yet. If any rank has failed, it fails with that rank's error. */
bool lrnn_leave(lrnn_communicator *communicator, lrnn_error *error);

#endif

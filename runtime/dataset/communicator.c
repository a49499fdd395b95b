#include "dataset/communicator.h"

#include <stdio.h>
#include <string.h>

static void learn_of_failure(lrnn_communicator *communicator, const lrnn_error *own) {
    lrnn_error *failure = &communicator->failure;
    for (uint32_t rank = 0; failure->status == LRNN_OK; rank++) {
        *failure = *own;
        communicator->ranks.broadcast(failure, sizeof *failure, rank);
        const size_t length = strlen(failure->message);
        if (rank > 0)
            snprintf(failure->message + length, sizeof failure->message - length, "\n  (on rank %u)", rank);
    }
}

bool lrnn_agree(lrnn_communicator *communicator, lrnn_error *error, double *number) {
    if (!communicator)
        return true;
    if (communicator->failure.status == LRNN_OK) {
        double sums[] = {error->status != LRNN_OK, number ? *number : 0};
        communicator->ranks.reduce(sums, 2, LRNN_ADD_DOUBLES);
        if (number)
            *number = sums[1];
        if (sums[0] > 0)
            learn_of_failure(communicator, error);
    }
    return communicator->failure.status == LRNN_OK ||
           lrnn_fail(error, LRNN_BAD_INPUT, "%s", communicator->failure.message);
}

bool lrnn_reduce(lrnn_communicator *communicator, lrnn_error *error, void *items, size_t count, lrnn_reduction how) {
    const bool goes_on = lrnn_agree(communicator, error, NULL);
    if (communicator && goes_on)
        communicator->ranks.reduce(items, count, how);
    return goes_on;
}

bool lrnn_broadcast(lrnn_communicator *communicator, lrnn_error *error, void *bytes, size_t size, uint32_t from) {
    const bool goes_on = lrnn_agree(communicator, error, NULL);
    if (communicator && goes_on)
        communicator->ranks.broadcast(bytes, size, from);
    return goes_on;
}

bool lrnn_check_alike(lrnn_communicator *communicator, lrnn_error *error, uint64_t hash, const char *what) {
    uint64_t leaders = hash;
    return lrnn_broadcast(communicator, error, &leaders, sizeof leaders, 0) &&
           (leaders == hash || lrnn_fail(error, LRNN_BAD_INPUT, "the ranks do not all have the same %s", what));
}

bool lrnn_leave(lrnn_communicator *communicator, lrnn_error *error) {
    if (!communicator)
        return true;
    if (!communicator->has_left) {
        lrnn_agree(communicator, error, NULL);
        communicator->ranks.end();
        communicator->has_left = true;
    }
    if (communicator->failure.status != LRNN_OK)
        *error = communicator->failure;
    return communicator->failure.status == LRNN_OK;
}

/* All that the trainer needs in order to run as several processes. lrnn_mpi.h supplies it. */
#ifndef LRNN_RANKS_H
#define LRNN_RANKS_H

#include <stddef.h>
#include <stdint.h>

typedef enum { LRNN_ADD_FLOATS, LRNN_ADD_DOUBLES, LRNN_ADD_HASHES, LRNN_OR_LANES } lrnn_reduction;

/* Every rank makes the same calls, from its main thread. A call that fails ends them all. */
typedef struct {
    uint32_t rank, count;
    uint32_t neighbours; /* the ranks on this machine, with this one */
    uint32_t local_rank; /* its number among those */
    /* In place, with the same result on all. Hashes are uint64_t, and lanes uint16_t. */
    void (*reduce)(void *items, size_t count, lrnn_reduction how);
    void (*broadcast)(void *bytes, size_t size, uint32_t from);
    void (*end)(void);
} lrnn_ranks;

/* The trainer, which returns its exit status. `ranks` is NULL for a single process; else it ends them. */
int lrnn_trainer_main(int count, char **arguments, const lrnn_ranks *ranks);

#endif

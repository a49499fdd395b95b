/* The `main` of a trainer that is built with --mpi, and every call that it makes to MPI.
 *
 * The generated file includes this, so the runtime is built without MPI, and serves whichever one the user has. */
#ifndef LRNN_MPI_H
#define LRNN_MPI_H

#include "lrnn_ranks.h"

#include <mpi.h>
#include <stdbool.h>
#include <stdlib.h>

/* MPI counts in int. */
static int lrnn_mpi_piece(size_t left) {
    return left < 1 << 26 ? (int)left : 1 << 26;
}

static void lrnn_mpi_reduce(void *items, size_t count, lrnn_reduction how) {
    const MPI_Datatype types[] = {[LRNN_ADD_FLOATS] = MPI_FLOAT,
                                  [LRNN_ADD_DOUBLES] = MPI_DOUBLE,
                                  [LRNN_ADD_HASHES] = MPI_UINT64_T,
                                  [LRNN_OR_LANES] = MPI_UINT16_T};
    int size;
    MPI_Type_size(types[how], &size);
    for (size_t done = 0; done < count; done += (size_t)lrnn_mpi_piece(count - done))
        MPI_Allreduce(MPI_IN_PLACE, (char *)items + done * (size_t)size, lrnn_mpi_piece(count - done), types[how],
                      how == LRNN_OR_LANES ? MPI_BOR : MPI_SUM, MPI_COMM_WORLD);
}

static void lrnn_mpi_broadcast(void *bytes, size_t size, uint32_t from) {
    for (size_t done = 0; done < size; done += (size_t)lrnn_mpi_piece(size - done))
        MPI_Bcast((char *)bytes + done, lrnn_mpi_piece(size - done), MPI_BYTE, (int)from, MPI_COMM_WORLD);
}

static void lrnn_mpi_end(void) {
    MPI_Finalize();
}

/* Without a launcher, MPI would start a daemon just to find that this process is alone. */
static bool lrnn_mpi_is_launched(void) {
    static const char *const signs[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK",   "PMI_RANK",     "PMI_ID",
                                        "PALS_RANKID",          "ALPS_APP_PE", "SLURM_STEP_ID"};
    for (size_t i = 0; i < sizeof signs / sizeof *signs; i++)
        if (getenv(signs[i]))
            return true;
    return false;
}

int main(int count, char **arguments) {
    if (!lrnn_mpi_is_launched())
        return lrnn_trainer_main(count, arguments, NULL);
    int threading, rank, size, neighbours, local_rank;
    MPI_Comm machine;
    MPI_Init_thread(&count, &arguments, MPI_THREAD_FUNNELED, &threading);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_size(machine, &neighbours);
    MPI_Comm_rank(machine, &local_rank);
    MPI_Comm_free(&machine);
    if (size == 1)
        MPI_Finalize();
    const lrnn_ranks ranks = {.rank = (uint32_t)rank,
                              .count = (uint32_t)size,
                              .neighbours = (uint32_t)neighbours,
                              .local_rank = (uint32_t)local_rank,
                              .reduce = lrnn_mpi_reduce,
                              .broadcast = lrnn_mpi_broadcast,
                              .end = lrnn_mpi_end};
    return lrnn_trainer_main(count, arguments, size > 1 ? &ranks : NULL);
}

#endif

/* A generated file has no main unless it is for MPI, so the linker takes this one from the library. */
#include "lrnn_ranks.h"

int main(int count, char **arguments) {
    return lrnn_trainer_main(count, arguments, NULL);
}

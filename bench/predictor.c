/* usage: predictor EXAMPLES
 *
 * Predicts `predict` for each line of the file, from its text, for about a second. Prints as JSON the mean time of a
 * prediction in the fastest round, and the values. */
#define _POSIX_C_SOURCE 200809L
#include "mol.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { MOST_EXAMPLES = 4096 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static double predict(mol_workspace *ws, const char *facts) {
    mol_begin(ws);
    mol_read_facts(ws, facts);
    mol_ask_predict(ws);
    if (mol_predict(ws) != MOL_SUCCESS) {
        fprintf(stderr, "%s\n", mol_message(ws));
        exit(EXIT_FAILURE);
    }
    return mol_value(ws, 0)[0];
}

int main(int argc, char **argv) {
    static char *examples[MOST_EXAMPLES];
    FILE *file = argc == 2 ? fopen(argv[1], "r") : NULL;
    mol_workspace *ws = mol_new(NULL);
    if (!file || !ws)
        return EXIT_FAILURE;
    int count = 0;
    while (count < MOST_EXAMPLES && getline(&examples[count], &(size_t){0}, file) > 0)
        count++;
    double best = 1;
    for (double start = now(), end = start + 1; start < end; start = now()) {
        for (int i = 0; i < count; i++)
            predict(ws, examples[i]);
        const double mean = (now() - start) / count;
        best = mean < best ? mean : best;
    }
    printf("{\"warm_s\": %.9f, \"predictions\": [", best);
    for (int i = 0; i < count; i++)
        printf("%s%.9g", i ? ", " : "", predict(ws, examples[i]));
    puts("]}");
    mol_free(ws);
    return fclose(file);
}

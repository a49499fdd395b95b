/* What the ceiling programs share. Each is one workload written directly in C for AVX2, on networks that
 * prepare.py has already grounded and merged, and shows how fast one core can be. */
#ifndef BENCH_CEILING_H
#define BENCH_CEILING_H

#include <immintrin.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef float v8 __attribute__((vector_size(32)));
typedef int i8 __attribute__((vector_size(32)));

/* Trains on the example at `p`, adds to `loss`, and returns the next example. */
typedef const int *step_function(const int *p, float rate, double *loss);

/* Updates `count` vectors of weights, and clears their gradient. */
static inline void adam(v8 *w, v8 *g, v8 *m, v8 *v, size_t count, float rate) {
    for (size_t i = 0; i < count; i++) {
        m[i] = .9f * m[i] + .1f * g[i];
        v[i] = .999f * v[i] + .001f * g[i] * g[i];
        g[i] = (v8){0};
        w[i] -= rate * m[i] / (_mm256_sqrt_ps(v[i]) + 1e-8f);
    }
}

/* Reads prepare.py's integers from standard input, and prints the last loss and the best epoch as JSON. */
static inline int time_epochs(step_function *step, int epochs) {
    struct {
        unsigned examples, size;
    } header;
    int *data = fread(&header, sizeof header, 1, stdin) == 1 ? calloc(header.size, sizeof *data) : NULL;
    if (!data || fread(data, sizeof *data, header.size, stdin) != header.size) {
        fputs("expected the output of prepare.py on standard input\n", stderr);
        free(data);
        return 1;
    }
    _mm_setcsr(_mm_getcsr() | 0x8040); /* flush denormals */
    double best = INFINITY, loss = 0, decay1 = 1, decay2 = 1;
    for (int epoch = 0; epoch < epochs; epoch++) {
        const clock_t start = clock();
        const int *p = data;
        loss = 0;
        for (unsigned i = 0; i < header.examples; i++) {
            decay1 *= .9;
            decay2 *= .999;
            p = step(p, .001 * sqrt(1 - decay2) / (1 - decay1), &loss);
        }
        best = fmin(best, (double)(clock() - start) / CLOCKS_PER_SEC);
    }
    printf("{\"loss\": %.3f, \"epoch_s\": %.6f}\n", loss / header.examples, best);
    free(data);
    return 0;
}

#endif

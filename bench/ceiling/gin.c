/* The ceiling of nci1-gin: width 10, five layers, Adam after every graph. Nodes are merged by colour refinement. */
#define _DEFAULT_SOURCE /* drand48 */
#include "ceiling.h"

enum { D = 10, L = 5, FEATURES = 40, NODES = 1024 };
typedef union {
    struct {
        v8 lo, hi;
    };
    float f[16];
} row;
typedef struct {
    row embed[FEATURES], a[L][D], b[L][D], out[L];
} params; /* matrices by column */

static params w, g, m, v;
static row h[L + 1][NODES], dh[L + 1][NODES], s[L][NODES], t[L][NODES], dz[NODES], dt[NODES];
static const v8 zero;

static inline row relu(row x) {
    return (row){{_mm256_max_ps(x.lo, zero), _mm256_max_ps(x.hi, zero)}};
}
static inline row gate(row d, const row *y) {
    return (row){{(v8)((i8)d.lo & (y->lo > 0)), (v8)((i8)d.hi & (y->hi > 0))}};
}
static inline void add(row *to, row x) {
    to->lo += x.lo;
    to->hi += x.hi;
}
static inline row times(const row *col, const row *x) {
    row y = {{zero, zero}};
#pragma GCC unroll 10
    for (int j = 0; j < D; j++) {
        y.lo += col[j].lo * x->f[j];
        y.hi += col[j].hi * x->f[j];
    }
    return y;
}
static void transpose(row *to, const row *from) {
    for (int i = 0; i < D; i++)
        for (int j = 0; j < D; j++)
            to[i].f[j] = from[j].f[i];
}
static inline void outer(row *grad, const row *d, const row *x, int n) {
    for (int j0 = 0; j0 < D; j0 += 5) {
        row acc[5] = {0};
        for (int i = 0; i < n; i++)
#pragma GCC unroll 5
            for (int j = 0; j < 5; j++) {
                acc[j].lo += d[i].lo * x[i].f[j0 + j];
                acc[j].hi += d[i].hi * x[i].f[j0 + j];
            }
        for (int j = 0; j < 5; j++)
            grad[j0 + j] = acc[j];
    }
}

static const int *step(const int *p, float rate, double *loss) {
    const int target = *p++, nodes = *p++, n0 = *p++, *feature = p, *layer[L];
    int n[L + 1] = {n0};
    row pool[L] = {0};
    float z = 0;
    p += n0;
    for (int i = 0; i < n0; i++) {
        h[0][i] = w.embed[feature[i]];
        dh[0][i] = (row){0};
    }
    for (int l = 0; l < L; l++) {
        n[l + 1] = *p++;
        layer[l] = p;
        const int *count = p, *end = p + n[l + 1], *in = end + n[l + 1];
        int k = 0;
        for (int i = 0; i < n[l + 1]; i++) {
            row sum = {0};
            for (; k < end[i]; k++)
                add(&sum, h[l][in[k]]);
            s[l][i] = sum;
        }
        p = in + k;
        for (int i = 0; i < n[l + 1]; i++)
            t[l][i] = relu(times(w.a[l], &s[l][i]));
        for (int i = 0; i < n[l + 1]; i++) {
            row y = h[l + 1][i] = relu(times(w.b[l], &t[l][i]));
            pool[l].lo += y.lo * (float)count[i];
            pool[l].hi += y.hi * (float)count[i];
            dh[l + 1][i] = (row){0};
        }
        for (int j = 0; j < D; j++)
            z += w.out[l].f[j] * pool[l].f[j] / nodes;
    }
    const float y = 1 / (1 + expf(-z)), e = (y - target) / nodes;
    *loss -= logf((target ? y : 1 - y) + 1e-12f);
    for (int l = L - 1; l >= 0; l--) {
        static row at[D], bt[D];
        const int c = n[l + 1], *count = layer[l], *end = count + c, *in = end + c;
        transpose(at, w.a[l]);
        transpose(bt, w.b[l]);
        g.out[l] = (row){{pool[l].lo * e, pool[l].hi * e}};
        for (int i = 0; i < c; i++) {
            row d = dh[l + 1][i];
            d.lo += w.out[l].lo * (e * count[i]);
            d.hi += w.out[l].hi * (e * count[i]);
            dz[i] = gate(d, &h[l + 1][i]);
        }
        for (int i = 0; i < c; i++)
            dt[i] = gate(times(bt, &dz[i]), &t[l][i]);
        outer(g.b[l], dz, t[l], c);
        outer(g.a[l], dt, s[l], c);
        for (int i = 0, k = 0; i < c; i++) {
            row d = times(at, &dt[i]);
            for (; k < end[i]; k++)
                add(&dh[l][in[k]], d);
        }
    }
    for (int i = 0; i < n0; i++)
        g.embed[feature[i]] = dh[0][i];
    adam((v8 *)&w, (v8 *)&g, (v8 *)&m, (v8 *)&v, sizeof w / sizeof(v8), rate);
    return p;
}

int main(void) {
    for (size_t r = 0; r < sizeof w / sizeof(row); r++)
        for (int j = 0; j < D; j++)
            ((row *)&w)[r].f[j] = (float)(drand48() - .5) * .8f;
    return time_epochs(step, 50);
}

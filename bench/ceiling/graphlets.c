/* The ceiling of graphlets-max: 243 rules share one join, with a vector lane per rule and Adam after every
 * molecule. It reads the distinct chains of atom and bond types. */
#define _DEFAULT_SOURCE /* drand48 */
#include "ceiling.h"

enum { TYPES = 48, PATHS = 512, V = 4 }; /* 27 left halves in V vectors, times 9 right halves */
typedef struct {
    v8 rule[9][V];
    float group[TYPES][4], offset[2][4], bias[8];
} params;

static params w, g, m, v;
static i8 digit[3][V];
static v8 live[V];

static inline v8 pick(v8 x, i8 lanes) {
    return _mm256_permutevar8x32_ps(x, (__m256i)lanes);
}

static inline v8 sigmoid(v8 x) {
    const v8 t = -x * 1.442695041f, n = _mm256_round_ps(t, 8), r = (t - n) * .693147181f;
    const v8 p = 1 + r * (1 + r * (.5f + r * (.166666667f + r * (.041666667f + r * (.008333333f + r * .001388889f)))));
    return 1 / (1 + (v8)((i8)p + ((i8)_mm256_cvtps_epi32(n) << 23)));
}

static const int *step(const int *p, float rate, double *loss) {
    static v8 value[TYPES], left[PATHS][V];
    static float right[PATHS][9], grad[TYPES][4];
    const int target = *p++, types = *p++, *type = p, paths = p[2 * types],
              (*path)[5] = (const int(*)[5])(p + 2 * types + 1);
    for (int i = 0; i < types; i++) {
        const __m128 x = _mm_loadu_ps(w.group[type[2 * i]]) + _mm_loadu_ps(w.offset[type[2 * i + 1]]);
        value[i] = sigmoid(_mm256_zextps128_ps256(x)), _mm_storeu_ps(grad[i], _mm_setzero_ps());
    }
    for (int k = 0; k < paths; k++) {
        for (int u = 0; u < V; u++)
            left[k][u] = pick(value[path[k][0]], digit[0][u]) + pick(value[path[k][1]], digit[1][u]) +
                         pick(value[path[k][2]], digit[2][u]);
        for (int r = 0; r < 9; r++)
            right[k][r] = value[path[k][3]][r / 3] + value[path[k][4]][r % 3];
    }
    v8 out[9][V], total = {0};
    i8 winner[9][V];
    for (int r = 0; r < 9; r++) {
        v8 best[V] = {0};
        i8 at[V] = {0};
        for (int k = 0; k < paths; k++)
            for (int u = 0; u < V; u++) {
                const v8 x = left[k][u] + right[k][r];
                at[u] = (i8)_mm256_blendv_ps((v8)at[u], (v8)_mm256_set1_epi32(k), (v8)(x > best[u])),
                best[u] = _mm256_max_ps(x, best[u]);
            }
        for (int u = 0; u < V; u++) {
            out[r][u] = sigmoid(best[u] - 4) * live[u];
            winner[r][u] = at[u];
            total += out[r][u] * w.rule[r][u];
        }
    }
    float z = w.bias[0];
    for (int j = 0; j < 8; j++)
        z += total[j];
    const float y = 1 / (1 + expf(-z)), e = 2 * (y - target) * y * (1 - y);
    *loss += (y - target) * (y - target);
    g.bias[0] = e;
    for (int r = 0; r < 9; r++) {
        v8 d[V];
        for (int u = 0; u < V; u++) {
            g.rule[r][u] = out[r][u] * e;
            d[u] = w.rule[r][u] * e * out[r][u] * (1 - out[r][u]);
        }
        for (int j = 0; j < 27; j++) {
            const int *on = path[winner[r][j / 8][j % 8]];
            const float x = d[j / 8][j % 8];
            grad[on[0]][j / 9] += x;
            grad[on[1]][j / 3 % 3] += x;
            grad[on[2]][j % 3] += x;
            grad[on[3]][r / 3] += x;
            grad[on[4]][r % 3] += x;
        }
    }
    for (int i = 0; i < types; i++)
        for (int j = 0; j < 3; j++) {
            const float x = grad[i][j] * value[i][j] * (1 - value[i][j]);
            g.group[type[2 * i]][j] = x, g.offset[type[2 * i + 1]][j] += x;
        }
    adam((v8 *)&w, (v8 *)&g, (v8 *)&m, (v8 *)&v, sizeof w / sizeof(v8), rate);
    return path[paths];
}

int main(void) {
    for (int j = 0; j < 27; j++) {
        digit[0][j / 8][j % 8] = j / 9;
        digit[1][j / 8][j % 8] = j / 3 % 3;
        digit[2][j / 8][j % 8] = j % 3;
        live[j / 8][j % 8] = 1;
    }
    for (size_t i = 0; i < sizeof w / sizeof(float); i++)
        ((float *)&w)[i] = (float)(drand48() * 2 - 1);
    return time_epochs(step, 1000);
}

#include "support_formulas.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { SCALAR_WEIGHT = 1, SCALAR_VALUE = 2 };                           /* as in kernels/target.h */
enum { POOL = 5, LOOKUP_COLUMNS = 7, MOST_TERMS = 25, LARGEST = 1536 }; /* operands of a kind, ..., elements */
enum { REALS = 1 << 16, WORDS = 1 << 14 };

/* A run on random operands. The formulas read `inputs` and `weights`, which the kernels get in their own precision. */
typedef struct {
    const kernel_case *kernel;
    uint32_t real_size, size, weight_end, word_count;
    uint64_t random;
    lrnn_stage stage;
    lrnn_run run;
    uint32_t words[WORDS];
    double inputs[REALS], weights[REALS]; /* zero only for padding */
    double seeds[REALS];                  /* the adjoints of the run, with no padding */
    _Alignas(128) double values[REALS], adjoints[REALS], parameters[REALS], gradient[REALS], cache[REALS];
} trial;

static uint32_t below(trial *t, uint32_t bound) {
    t->random = t->random * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(t->random >> 33) % bound;
}

static bool follows(const trial *t, const char *name) {
    return t->kernel->then && strcmp(t->kernel->then, name) == 0;
}

/* Exact as a float, and not zero. */
static double any_real(trial *t) {
    const double magnitude = (1 + below(t, 1 << 20)) / (double)(1 << 20);
    if (follows(t, "log") || follows(t, "sqrt") || follows(t, "inverse"))
        return 0.25 + magnitude;
    return below(t, 2) ? magnitude : -magnitude;
}

const uint32_t *formula_map(uint32_t size, uint32_t source_size) {
    static uint32_t map[256];
    for (uint32_t e = 0; e < 256; e++)
        map[e] = e >= size || e % 11 == 5 ? LRNN_NONE : (e + e / 3) % source_size;
    return map;
}

/* ---- Laying out a run ---- */

typedef struct {
    uint32_t first, step;
} pool;

static pool add_values(trial *t, uint32_t size) {
    const pool values = {t->run.first, lrnn_stride(size)};
    for (uint32_t i = 0; i < POOL; i++)
        for (uint32_t e = 0; e < size; e++)
            t->inputs[values.first + i * values.step + e] = any_real(t);
    t->run.first += lrnn_whole_blocks(POOL * values.step);
    return values;
}

static pool add_weights(trial *t, lrnn_shape shape, uint32_t count) {
    const pool weights = {t->weight_end, lrnn_weight_extent(shape)};
    for (uint32_t i = 0; i < count; i++)
        for (uint32_t col = 0; col < shape.cols; col++)
            for (uint32_t row = 0; row < shape.rows; row++)
                t->weights[weights.first + i * weights.step + col * lrnn_stride(shape.rows) + row] = any_real(t);
    t->weight_end += lrnn_whole_blocks(count * weights.step);
    return weights;
}

static uint32_t put(trial *t, uint32_t word) {
    return t->words[t->word_count++] = word;
}

static void put_one_of(trial *t, pool from) {
    put(t, from.first + below(t, POOL) * from.step);
}

static void put_real(trial *t, double c) {
    const float narrow = (float)c;
    memcpy(t->words + t->word_count, t->real_size == sizeof c ? (const void *)&c : &narrow, t->real_size);
    t->word_count += t->real_size / 4;
}

/* Terms of one operand, or of two if `second` has a step. */
static void put_terms(trial *t, pool first, pool second) {
    for (uint32_t n = put(t, t->kernel->then ? 1 : below(t, MOST_TERMS + 1)); n; n--) {
        put_one_of(t, first);
        if (second.step)
            put_one_of(t, second);
        put_real(t, any_real(t));
    }
}

static void lay_out_sums(trial *t, uint32_t terms, uint32_t product) {
    const pool none = {0}, x = add_values(t, t->size), w = add_weights(t, (lrnn_shape){t->size, 1}, POOL);
    const pool scalar_x = add_values(t, 1), scalar_w = add_weights(t, (lrnn_shape){1, 1}, POOL);
    for (uint32_t i = 0; i < t->run.count; i++) {
        if (terms & LRNN_TERMS_VALUE)
            put_terms(t, x, none);
        if (terms & LRNN_TERMS_WEIGHT)
            put_terms(t, w, none);
        if (terms & LRNN_TERMS_PRODUCT)
            put_terms(t, product == SCALAR_WEIGHT ? scalar_w : w, product == SCALAR_VALUE ? scalar_x : x);
    }
}

static void lay_out_data(trial *t, uint32_t size) {
    for (uint32_t i = 0; i < t->run.count; i++)
        for (uint32_t n = put(t, below(t, size + 1)), first = below(t, size); n; n--) {
            put(t, (first + n) % size);
            put_real(t, any_real(t));
        }
}

/* Operand k of each row comes from a pool of its own, so only rows that are the same can tie. */
static void lay_out_rows(trial *t, uint32_t arity) {
    pool x[8];
    for (uint32_t k = 0; k < arity; k++)
        x[k] = add_values(t, t->size);
    for (uint32_t i = 0; i < t->run.count; i++)
        for (uint32_t n = put(t, 1 + below(t, 6)); n; n--)
            for (uint32_t k = 0; k < arity; k++)
                put_one_of(t, x[k]);
}

/* `second_size` is 0 for one operand. */
static void lay_out_fixed(trial *t, uint32_t size, uint32_t first_size, uint32_t second_size) {
    const pool first = add_values(t, first_size),
               second = second_size == first_size ? first : add_values(t, second_size);
    t->size = size;
    for (uint32_t i = 0; i < t->run.count; i++) {
        put_one_of(t, first);
        if (second_size)
            put_one_of(t, second);
    }
}

static void lay_out_loads(trial *t, lrnn_shape shape) {
    const pool w = add_weights(t, shape, POOL);
    t->size = lrnn_size(shape);
    for (uint32_t i = 0; i < t->run.count; i++) {
        put(t, 1);
        put_one_of(t, w);
        put_real(t, 1);
    }
}

static void lay_out(trial *t) {
    const uint32_t a = t->kernel->constants[0], b = t->kernel->constants[1], c = t->kernel->constants[2];
    const formula_kind kind = t->kernel->kind;
    t->size = a;
    t->stage.weight = t->weight_end = t->stage.cache = LRNN_BLOCK;
    if (kind == FORMULA_LOOKUP || kind == FORMULA_LINEAR)
        add_weights(t, (lrnn_shape){a, kind == FORMULA_LINEAR ? b : LOOKUP_COLUMNS}, 1);
    if (kind == FORMULA_DOT)
        add_weights(t, (lrnn_shape){1, a}, 1);

    if (kind == FORMULA_SUM || kind == FORMULA_COUNT)
        lay_out_sums(t, kind == FORMULA_SUM ? b : LRNN_TERMS_VALUE, c);
    else if (kind == FORMULA_LOOKUP || kind == FORMULA_DATA)
        lay_out_data(t, kind == FORMULA_DATA ? a : LOOKUP_COLUMNS);
    else if (kind == FORMULA_LOAD)
        lay_out_loads(t, (lrnn_shape){a, b});
    else if (kind == FORMULA_MAX || kind == FORMULA_MIN || kind == FORMULA_CHOOSE)
        lay_out_rows(t, kind == FORMULA_CHOOSE ? 1 : b);
    else if (kind == FORMULA_LINEAR || kind == FORMULA_REMAP || kind == FORMULA_PLACE)
        lay_out_fixed(t, a, b, 0);
    else if (kind == FORMULA_DOT || kind == FORMULA_COSSIM)
        lay_out_fixed(t, 1, a, kind == FORMULA_DOT ? 0 : a);
    else if (kind == FORMULA_ELPRODUCT || kind == FORMULA_SCALE)
        lay_out_fixed(t, a, kind == FORMULA_SCALE ? 1 : a, a);
    else if (kind == FORMULA_MATMUL)
        lay_out_fixed(t, a * c, a * b, b * c);
    else
        lay_out_fixed(t, a, kind == FORMULA_BROADCAST ? 1 : a, 0);
    t->stage.size = t->size;
    t->stage.pitch = lrnn_stride(t->size) * (kind == FORMULA_MAX || kind == FORMULA_MIN ? 2 : 1);
}

/* ---- The formulas. Each gives element `e` of one neuron, and moves `words` past its operands. ---- */

static double take_real(const trial *t, const uint32_t **words) {
    double wide = 0;
    float narrow = 0;
    memcpy(t->real_size == sizeof wide ? (void *)&wide : &narrow, *words, t->real_size);
    *words += t->real_size / 4;
    return wide + narrow;
}

static double sum_formula(const trial *t, const uint32_t **words, uint32_t e) {
    const uint32_t terms = t->kernel->constants[1], product = t->kernel->constants[2];
    double y = 0;
    for (uint32_t kind = LRNN_TERMS_VALUE; kind <= LRNN_TERMS_PRODUCT; kind *= 2)
        for (uint32_t n = terms & kind ? *(*words)++ : 0; n; n--) {
            const bool both = kind == LRNN_TERMS_PRODUCT;
            double term = 1;
            if (kind != LRNN_TERMS_VALUE)
                term *= t->weights[*(*words)++ + (both && product == SCALAR_WEIGHT ? 0 : e)];
            if (kind != LRNN_TERMS_WEIGHT)
                term *= t->inputs[*(*words)++ + (both && product == SCALAR_VALUE ? 0 : e)];
            y += term * take_real(t, words);
        }
    return y;
}

static double weight_element(const trial *t, uint32_t offset, lrnn_shape shape, uint32_t row, uint32_t col) {
    return t->weights[offset + lrnn_weight_slot(shape, row * shape.cols + col)];
}

static double list_formula(const trial *t, const uint32_t **words, uint32_t e) {
    const lrnn_shape loaded = {t->kernel->constants[0], t->kernel->constants[1]}, table = {t->size, LOOKUP_COLUMNS};
    const formula_kind kind = t->kernel->kind;
    double y = 0;
    for (uint32_t n = *(*words)++; n; n--) {
        const uint32_t word = *(*words)++;
        y += take_real(t, words) * (kind == FORMULA_LOOKUP ? weight_element(t, t->stage.weight, table, e, word)
                                    : kind == FORMULA_LOAD ? t->weights[word + lrnn_weight_slot(loaded, e)]
                                    : kind == FORMULA_DATA ? word == e
                                                           : 1);
    }
    return y;
}

static double total(const double *x, uint32_t size) {
    double sum = 0;
    for (uint32_t e = 0; e < size; e++)
        sum += x[e];
    return sum;
}

static double rows_formula(const trial *t, const uint32_t **words, uint32_t e) {
    const bool is_whole = t->kernel->kind == FORMULA_CHOOSE;
    const bool least = is_whole ? t->kernel->constants[1] : t->kernel->kind == FORMULA_MIN;
    double y = 0, best = -INFINITY;
    for (uint32_t n = *(*words)++; n; n--) {
        double x = 0;
        for (uint32_t k = 0; k < (is_whole ? 1 : t->kernel->constants[1]); k++)
            x += t->inputs[*(*words)++ + e];
        const double score = (least ? -1 : 1) * (is_whole ? total(t->inputs + (*words)[-1], t->size) : x);
        y = score > best ? x : y;
        best = fmax(best, score);
    }
    return y;
}

static double inner(const double *a, const double *b, size_t b_step, uint32_t size) {
    double sum = 0;
    for (size_t k = 0; k < size; k++)
        sum += a[k] * b[k * b_step];
    return sum;
}

static double fixed_formula(const trial *t, const uint32_t **words, uint32_t e) {
    const uint32_t a = t->kernel->constants[0], b = t->kernel->constants[1], c = t->kernel->constants[2];
    const double *x = t->inputs + *(*words)++, *w = t->weights + t->stage.weight;
    switch (t->kernel->kind) {
    case FORMULA_LINEAR:
        return inner(x, w + e, lrnn_stride(a), b);
    case FORMULA_DOT:
        return inner(x, w, 1, a);
    case FORMULA_ELPRODUCT:
        return x[e] * t->inputs[*(*words)++ + e];
    case FORMULA_SCALE:
        return x[0] * t->inputs[*(*words)++ + e];
    case FORMULA_MATMUL:
        return inner(x + e / c * b, t->inputs + *(*words)++ + e % c, c, b);
    case FORMULA_COSSIM: {
        const double *other = t->inputs + *(*words)++;
        return inner(x, other, 1, a) / sqrt(inner(x, x, 1, a) * inner(other, other, 1, a));
    }
    case FORMULA_BROADCAST:
        return x[0];
    case FORMULA_REMAP: {
        const uint32_t source = formula_map(a, b)[e];
        return source == LRNN_NONE ? 0 : x[source];
    }
    case FORMULA_PLACE:
        return e >= c && e < c + b ? x[e - c] : 0;
    default: {
        const double mean = total(x, a) / a;
        return (x[e] - mean) / sqrt(inner(x, x, 1, a) / a - mean * mean + 1e-10);
    }
    }
}

double formula_of_element(const char *name, double x) {
    const struct {
        const char *name;
        double y;
    } table[] = {{"tanh", tanh(x)},
                 {"sigmoid", 1 / (1 + exp(-x))},
                 {"lukasiewicz", 1 / (1 + exp(-6 * x - 0.5))},
                 {"relu", x > 0 ? x : 0},
                 {"leaky", x > 0 ? x : FORMULA_LEAK * x},
                 {"exp", exp(x)},
                 {"log", log(x)},
                 {"sqrt", sqrt(x)},
                 {"signum", x > 0},
                 {"inverse", 1 / x},
                 {"reverse", 1 - x}};
    for (size_t i = 0; i < sizeof table / sizeof *table; i++)
        if (strcmp(name, table[i].name) == 0)
            return table[i].y;
    abort();
}

/* Finds the level by bisection. */
static void sparsemax_formula(double *y, uint32_t size) {
    double low = -8, high = 8;
    for (int round = 0; round < 64; round++) {
        double sum = 0;
        for (uint32_t e = 0; e < size; e++)
            sum += fmax(y[e] - (low + high) / 2, 0);
        *(sum > 1 ? &low : &high) = (low + high) / 2;
    }
    for (uint32_t e = 0; e < size; e++)
        y[e] = fmax(y[e] - low, 0);
}

static void neuron_formula(double *y, const trial *t, const uint32_t **words) {
    const formula_kind kind = t->kernel->kind;
    const uint32_t *first = *words;
    for (uint32_t e = 0; e < t->size; e++) {
        *words = first;
        y[e] = kind == FORMULA_SUM      ? sum_formula(t, words, e)
               : kind <= FORMULA_LOAD   ? list_formula(t, words, e)
               : kind <= FORMULA_CHOOSE ? rows_formula(t, words, e)
                                        : fixed_formula(t, words, e);
        if (t->kernel->then && !follows(t, "sparsemax"))
            y[e] = formula_of_element(follows(t, "softmax") ? "exp" : t->kernel->then, y[e]);
    }
    if (follows(t, "sparsemax"))
        sparsemax_formula(y, t->size);
    const double sum = follows(t, "softmax") ? total(y, t->size) : 1;
    for (uint32_t e = 0; e < t->size; e++)
        y[e] /= sum;
}

/* ---- Comparing ---- */

static double tolerance(const trial *t) {
    return t->real_size == sizeof(double) ? 1e-7 : 5e-5;
}

static const char *check_forward(trial *t, const lrnn_pass *pass) {
    for (size_t i = 0; i < REALS; i++) {
        lrnn_set_real(t->values, i, t->real_size, i < t->run.first ? t->inputs[i] : NAN);
        lrnn_set_real(t->parameters, i, t->real_size, t->weights[i]);
    }
    t->kernel->forward(pass, &t->run);
    const uint32_t *words = t->words + t->run.operands;
    for (size_t i = 0; i < t->run.count; i++) {
        double y[LARGEST] = {0};
        neuron_formula(y, t, &words);
        for (size_t e = 0; e < lrnn_stride(t->size); e++) {
            const double got = lrnn_get_real(t->values, t->run.first + i * t->stage.pitch + e, t->real_size);
            if (e >= t->size && got != 0)
                return "a value's padding is not zero";
            if (!(fabs(got - y[e]) <= tolerance(t) * (1 + fabs(y[e]))))
                return "a value is wrong";
        }
    }
    const size_t end = t->run.first + lrnn_whole_blocks(t->run.count * t->stage.pitch);
    return isnan(lrnn_get_real(t->values, end, t->real_size)) ? NULL : "it wrote past its run";
}

/* The function whose gradient a backward pass gives. */
static double seeded_sum(const trial *t) {
    const uint32_t *words = t->words + t->run.operands;
    double sum = 0, y[LARGEST] = {0};
    for (size_t i = 0; i < t->run.count; i++) {
        neuron_formula(y, t, &words);
        sum += inner(y, t->seeds + i * t->size, 1, t->size);
    }
    return sum;
}

/* Moves `point` by `distance` in the direction that `seed` picks. Returns the slope that way according to `gradient`,
 * of which 1 was there before the kernel added to it. */
static double move(trial *t, double *point, uint32_t count, const void *gradient, uint64_t seed, double distance) {
    double slope = 0;
    t->random = seed;
    for (size_t i = 0; i < count; i++) {
        const double direction = point[i] != 0 ? any_real(t) : 0;
        point[i] += distance * direction;
        slope += direction * (lrnn_get_real(gradient, i, t->real_size) - 1);
    }
    return slope;
}

static const char *check_gradient(trial *t, double *point, uint32_t count, const void *gradient) {
    const double step = 1e-7;
    double squares = 1;
    for (size_t i = 0; i < count; i++) {
        const double element = lrnn_get_real(gradient, i, t->real_size) - 1;
        if (point[i] == 0 && element != 0)
            return "a gradient's padding is not zero";
        squares += element * element;
    }
    for (uint64_t seed = 1; seed <= 3; seed++) {
        const double slope = move(t, point, count, gradient, seed, step), above = seeded_sum(t);
        move(t, point, count, gradient, seed, -2 * step);
        const double difference = (above - seeded_sum(t)) / (2 * step);
        move(t, point, count, gradient, seed, step);
        if (!(fabs(difference - slope) <= fmax(tolerance(t), 1e-6) * sqrt(squares)))
            return point == t->inputs ? "an adjoint is wrong" : "the gradient of a weight is wrong";
    }
    return NULL;
}

static const char *check_backward(trial *t, const lrnn_pass *pass) {
    for (size_t i = 0; i < REALS; i++) {
        lrnn_set_real(t->adjoints, i, t->real_size, i < t->run.first);
        lrnn_set_real(t->gradient, i, t->real_size, 1);
    }
    for (size_t i = 0; i < t->run.count; i++)
        for (size_t e = 0; e < t->size; e++) {
            t->seeds[i * t->size + e] = any_real(t);
            lrnn_set_real(t->adjoints, t->run.first + i * t->stage.pitch + e, t->real_size, t->seeds[i * t->size + e]);
        }
    t->kernel->backward(pass, &t->run);
    const char *wrong = check_gradient(t, t->inputs, t->run.first, t->adjoints);
    return wrong ? wrong : check_gradient(t, t->weights, t->weight_end + LRNN_BLOCK, t->gradient);
}

const char *check_kernel(const kernel_case *kernel, uint32_t real_size) {
    static trial t;
    const bool is_small_linear = kernel->kind == FORMULA_LINEAR && kernel->constants[0] * kernel->constants[1] < 500;
    const uint32_t counts[] = {1, 21, is_small_linear ? 200 : 4};
    const char *wrong = NULL;
    for (size_t i = 0; i < sizeof counts / sizeof *counts && !wrong; i++) {
        memset(&t, 0, sizeof t);
        t.kernel = kernel;
        t.real_size = real_size;
        t.random = i;
        t.run.count = counts[i];
        t.run.operands = t.word_count = 3;
        lay_out(&t);
        uint64_t cache_version = 0;
        const lrnn_pass pass = {.stages = &t.stage,
                                .operands = t.words,
                                .values = t.values,
                                .adjoints = t.adjoints,
                                .weights = t.parameters,
                                .gradient = t.gradient,
                                .cache = t.cache,
                                .cache_versions = &cache_version,
                                .weights_version = 1};
        wrong = check_forward(&t, &pass);
        /* The second time finds the cache filled. */
        for (int round = 0; round < 2 && kernel->backward && !wrong; round++)
            wrong = check_backward(&t, &pass);
    }
    return wrong;
}

/* What the kernels know of the machine and the C compiler: the type of a real, and the widest vector of them.
 *
 * Vectors are those of GCC and Clang, so one text serves every instruction set. The headers of intrinsics would take
 * longer to parse than a model takes to compile. */
#ifndef LRNN_TARGET_H
#define LRNN_TARGET_H

#include "kernels/schedule.h"

#if defined __AVX512F__
#define LRNN_VECTOR_BYTES 64
#elif defined __AVX__
#define LRNN_VECTOR_BYTES 32
#else
#define LRNN_VECTOR_BYTES 16
#endif

/* A tile of a matrix product has this many vectors by LRNN_TILE_HEIGHT, and leaves registers for its operands. */
#if defined __AVX512F__ || defined __aarch64__
#define LRNN_TILE_VECTORS 4
#else
#define LRNN_TILE_VECTORS 2
#endif
#define LRNN_TILE_HEIGHT 6
#define LRNN_ACCUMULATORS (LRNN_TILE_VECTORS * LRNN_TILE_HEIGHT)

#ifdef LRNN_DOUBLE
typedef double lrnn_real;
typedef int64_t lrnn_integer; /* as wide as a real */
#define LRNN_REAL_WORDS 2
#define LRNN_LIBM(name) __builtin_##name
#define LRNN_X86(name) "v" name "pd"
#else
typedef float lrnn_real;
typedef int32_t lrnn_integer;
#define LRNN_REAL_WORDS 1
#define LRNN_LIBM(name) __builtin_##name##f
#define LRNN_X86(name) "v" name "ps"
#endif

#define LRNN_IS_NAN __builtin_isnan
#define LRNN_LANES (LRNN_VECTOR_BYTES / 4 / LRNN_REAL_WORDS)
#define LRNN_VECTOR_OF(type, lanes) type __attribute__((vector_size((lanes) * sizeof(type)), aligned(sizeof(type))))

/* An LRNN_INLINE function is specialised for the constants of each call, and an LRNN_SHARED one is compiled once.
 * LRNN_UNROLLED marks a loop over registers, and LRNN_ROLLED one that copies would only make larger. */
#if !defined __OPTIMIZE__ || defined __SANITIZE_ADDRESS__
#define LRNN_INLINE static inline
#define LRNN_SHARED static inline
#define LRNN_UNROLLED
#define LRNN_ROLLED
#elif defined __clang__
#define LRNN_INLINE static inline __attribute__((always_inline))
#define LRNN_SHARED static __attribute__((noinline, unused))
#define LRNN_UNROLLED
#define LRNN_ROLLED _Pragma("clang loop unroll(disable) vectorize(disable)")
#else
#define LRNN_INLINE static inline __attribute__((always_inline))
#define LRNN_SHARED static __attribute__((noinline, noclone, unused))
#define LRNN_UNROLLED _Pragma("GCC unroll 24")
#define LRNN_ROLLED _Pragma("GCC unroll 1")
#endif

#define LRNN_PASTE_TOKENS(a, b) a##b
#define LRNN_PASTE(a, b) LRNN_PASTE_TOKENS(a, b)

/* `text` if `macro` is defined as 1, which alone yields the comma that makes it the second argument; else "". */
// NOLINTNEXTLINE(bugprone-macro-parentheses): adjacent strings
#define LRNN_TEXT_IF(macro, text) LRNN_SECOND(LRNN_PASTE(LRNN_COMMA_IF_, macro) text, "", "")
#define LRNN_COMMA_IF_1 "",
#define LRNN_SECOND(...) LRNN_SECOND_OF(__VA_ARGS__)
#define LRNN_SECOND_OF(first, second, ...) second

/* The instruction sets that this file may use, as __builtin_cpu_supports or on Arm /proc/cpuinfo names them. */
// clang-format off
#define LRNN_CPU                                                                                                       \
    LRNN_TEXT_IF(__SSE3__, "sse3 ")                 LRNN_TEXT_IF(__SSSE3__, "ssse3 ")                                  \
    LRNN_TEXT_IF(__SSE4_1__, "sse4.1 ")             LRNN_TEXT_IF(__SSE4_2__, "sse4.2 ")                                \
    LRNN_TEXT_IF(__POPCNT__, "popcnt ")             LRNN_TEXT_IF(__FMA__, "fma ")                                      \
    LRNN_TEXT_IF(__BMI__, "bmi ")                   LRNN_TEXT_IF(__BMI2__, "bmi2 ")                                    \
    LRNN_TEXT_IF(__AVX__, "avx ")                   LRNN_TEXT_IF(__AVX2__, "avx2 ")                                    \
    LRNN_TEXT_IF(__AVX512F__, "avx512f ")           LRNN_TEXT_IF(__AVX512VL__, "avx512vl ")                            \
    LRNN_TEXT_IF(__AVX512BW__, "avx512bw ")         LRNN_TEXT_IF(__AVX512DQ__, "avx512dq ")                            \
    LRNN_TEXT_IF(__AVX512CD__, "avx512cd ")         LRNN_TEXT_IF(__AVX512VBMI__, "avx512vbmi ")                        \
    LRNN_TEXT_IF(__AVX512VBMI2__, "avx512vbmi2 ")   LRNN_TEXT_IF(__AVX512VNNI__, "avx512vnni ")                        \
    LRNN_TEXT_IF(__AVX512IFMA__, "avx512ifma ")     LRNN_TEXT_IF(__AVX512BITALG__, "avx512bitalg ")                    \
    LRNN_TEXT_IF(__FMA4__, "fma4 ")                 LRNN_TEXT_IF(__AVX512VPOPCNTDQ__, "avx512vpopcntdq ")              \
    LRNN_TEXT_IF(__GFNI__, "gfni ")                                                                                    \
    LRNN_TEXT_IF(__ARM_FEATURE_SVE, "sve ")         LRNN_TEXT_IF(__ARM_FEATURE_SVE2, "sve2 ")                          \
    LRNN_TEXT_IF(__ARM_FEATURE_ATOMICS, "atomics ") LRNN_TEXT_IF(__ARM_FEATURE_DOTPROD, "asimddp ")                    \
    LRNN_TEXT_IF(__ARM_FEATURE_QRDMX, "asimdrdm ")  LRNN_TEXT_IF(__ARM_FEATURE_COMPLEX, "fcma ")                       \
    LRNN_TEXT_IF(__ARM_FEATURE_SHA3, "sha3 ")       LRNN_TEXT_IF(__ARM_FEATURE_CRC32, "crc32 ")
// clang-format on

/* Words in a term (x, c) or (w, c), and in a term (w, x, c). */
enum { LRNN_TERM_WORDS = 1 + LRNN_REAL_WORDS, LRNN_PRODUCT_WORDS = 2 + LRNN_REAL_WORDS };

LRNN_INLINE lrnn_real lrnn_coefficient(const uint32_t *words) {
    lrnn_real coefficient;
    __builtin_memcpy(&coefficient, words, sizeof coefficient);
    return coefficient;
}

/* A kernel's copy of its arguments, typed, and where no store through a vector can be thought to change them. */
typedef struct {
    const uint32_t *operands;
    uint32_t count;
    lrnn_real *y, *dy;            /* the run's values and adjoints */
    lrnn_real *values, *adjoints; /* everyone's */
    const lrnn_real *weights;
    lrnn_real *gradient;
} lrnn_frame;

LRNN_INLINE lrnn_frame lrnn_frame_of(const lrnn_pass *pass, const lrnn_run *run) {
    lrnn_real *values = pass->values, *adjoints = pass->adjoints;
    return (lrnn_frame){.operands = pass->operands + run->operands,
                        .count = run->count,
                        .y = values + run->first,
                        .dy = pass->own_adjoints ? pass->own_adjoints : adjoints + run->first,
                        .values = values,
                        .adjoints = adjoints,
                        .weights = pass->weights,
                        .gradient = pass->gradient};
}

LRNN_INLINE const lrnn_real *lrnn_stage_weight(const lrnn_pass *pass, const lrnn_run *run) {
    return (const lrnn_real *)pass->weights + pass->stages[run->stage].weight;
}

LRNN_INLINE lrnn_real *lrnn_stage_gradient(const lrnn_pass *pass, const lrnn_run *run) {
    return (lrnn_real *)pass->gradient + pass->stages[run->stage].weight;
}

/* Calls the function of this name for the class of `size`. */
#define LRNN_FOR_SIZE(size, name, ...)                                                                                 \
    ((size) <= 1   ? name##_1(__VA_ARGS__)                                                                             \
     : (size) <= 4 ? name##_4(__VA_ARGS__)                                                                             \
     : (size) <= 8 ? name##_8(__VA_ARGS__)                                                                             \
                   : name##_16(__VA_ARGS__))

#endif

/* Checks a pair of kernels against a plain formula in doubles, and against its central differences. */
#ifndef LRNN_SUPPORT_FORMULAS_H
#define LRNN_SUPPORT_FORMULAS_H

#include "kernels/schedule.h"

typedef enum {
    FORMULA_SUM,       /* size, terms, product */
    FORMULA_LOOKUP,    /* rows */
    FORMULA_DATA,      /* size */
    FORMULA_COUNT,     /* 1 */
    FORMULA_LOAD,      /* rows, cols */
    FORMULA_MAX,       /* size, arity */
    FORMULA_MIN,       /* size, arity */
    FORMULA_CHOOSE,    /* size, least */
    FORMULA_LINEAR,    /* rows, cols */
    FORMULA_DOT,       /* size */
    FORMULA_ELPRODUCT, /* size */
    FORMULA_SCALE,     /* size */
    FORMULA_MATMUL,    /* rows, inner, cols */
    FORMULA_COSSIM,    /* size */
    FORMULA_BROADCAST, /* size */
    FORMULA_REMAP,     /* size, source_size */
    FORMULA_PLACE,     /* size, source_size, at */
    FORMULA_NORM,      /* size */
} formula_kind;

typedef struct {
    const char *name;
    lrnn_kernel *forward, *backward;
    formula_kind kind;
    uint32_t constants[3]; /* as listed beside the kind */
    const char *then;      /* the transformation that follows in place, or NULL */
} kernel_case;

#define FORMULA_LEAK 0.2

/* The map of the remap cases, up to a stride of 256. Good until the next call. */
const uint32_t *formula_map(uint32_t size, uint32_t source_size);

/* A transformation of single elements, by name. */
double formula_of_element(const char *name, double x);

/* Returns what is wrong, or NULL. */
const char *check_kernel(const kernel_case *kernel, uint32_t real_size);

#endif

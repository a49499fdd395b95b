/* Between the files that print the grounder: strata.c has its tables, joins.c the loops of each join, and conditions.c
 * the expressions within those. */
#ifndef LRNNC_JOINS_H
#define LRNNC_JOINS_H

#include "emit/emit.h"

/* `parts` holds function_use, and gains those of a long clause. */
function_use *use_join(emitter *e, GPtrArray *parts, const clause *c);

/* Whether threads can share the clause's outer loop. */
bool is_divisible(const emitter *e, const clause *c);

/* One join while it is printed. */
typedef struct {
    context *ctx;
    emitter *e;
    const function_use *use;
    const clause *clause;
    const step *part; /* the first step, if it is a part */
    code body;
    bool *is_read; /* for each variable: whether any line has used it */
    uint32_t locals, open_loops;
} join_printer;

const char *variable_name(join_printer *p, const term *t);

/* It counts as a use. */
const char *term_value(join_printer *p, const term *t);

/* An array of these strings. */
const char *c_ids(context *ctx, const GPtrArray *values);

/* The terms in `columns`, as an array. */
const char *key_of(join_printer *p, const term *terms, uint32_t count, uint64_t columns);

/* An expression that is true if the goal does not hold. */
const char *failure_of(join_printer *p, const goal *g);

/* The double that is the value of a visible special literal. */
const char *value_of_special(join_printer *p, const goal *g);

/* The constant that an assignment gives, or LRNN_NONE. */
const char *result_of(join_printer *p, const goal *g);

/* A pointer to an lrnn_bound; NULL for NULL. */
const char *bound_of(join_printer *p, const term_bound *b);

#endif

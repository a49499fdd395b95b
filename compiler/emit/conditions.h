/* The C for a clause's terms, and for its goals that are no atoms. */
#ifndef LRNNC_EMIT_CONDITIONS_H
#define LRNNC_EMIT_CONDITIONS_H

#include "emit/emit.h"

/* One clause while it is printed. */
typedef struct {
    emitter *e;
    const clause *clause;
    code body;
    bool *is_read; /* for each variable: whether any line has used it */
    uint32_t locals, open_loops;
    uint32_t steps_in_part; /* so far, if the clause is in parts */
} join_printer;

/* Element `index` of the array that the parts of a join share: its variables, then its visible atoms. */
const char *shared_slot(join_printer *p, uint32_t index);

const char *variable_name(join_printer *p, uint32_t index);

/* Counts as a use. */
const char *term_value(join_printer *p, term t);

/* The terms in `columns`, as an array. */
const char *key_of(join_printer *p, const term *terms, uint32_t count, uint64_t columns);

/* An expression that is true if the goal does not hold. */
const char *failure_of(join_printer *p, const goal *g);

/* The lrnn_range of the constants that the goal's one unknown argument can take. */
const char *solutions_of(join_printer *p, const goal *g, uint32_t unknown);

/* The double that an _eval literal contributes. */
const char *evaluation_of(join_printer *p, const goal *g);

static inline bool same_term(term a, term b) {
    return a.is_variable == b.is_variable && a.index == b.index;
}

#endif

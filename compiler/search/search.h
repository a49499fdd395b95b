/* The search for rules (`lrnnc learn`), after Šourek and others, "Stacked structure learning for lifted relational
 * neural networks" (2017), with the metarules of Muggleton, Lin and Tamaddoni-Nezhad (2015).
 *
 * What a rule gives a query depends only on what is true: whether its body holds, or in how many ways. So the weights
 * of a target's rules are those of a generalised linear model, whose fit is convex and needs no compiled network. The
 * template that is written computes the same model. */
#ifndef LRNNC_SEARCH_H
#define LRNNC_SEARCH_H

#include "base/random.h"
#include "front/evidence.h"
#include "front/front.h"

#include <signal.h>

/* ---- Rules ---- */

/* A literal. Its predicate and its arguments are slots of its form. */
typedef struct {
    special special;
    bool is_negated;
    uint32_t predicate, arity;
    uint32_t *arguments;
} form_literal;

enum { EXAMPLE_SLOT, FIRST_OPEN_SLOT };

/* A rule or a metarule. Its slots are the example, then the metavariables, then variables and constants. */
typedef struct {
    span span;
    uint32_t slot_count, open_count;
    uint32_t *fixed;           /* for each slot: a constant, the id of a concept, or LRNN_NONE */
    const char **variables;    /* for each slot: its name if it is a variable, else NULL */
    const listed_atoms *asked; /* the target that it is for; NULL if any predicate may be its head */
    form_literal head;         /* only its arguments count */
    form_literal *body;
    uint32_t body_count;
    bool counts; /* its value is the number of ways in which its body holds */
} form;

/* An instance of a form. */
typedef struct {
    const form *form;
    const uint32_t *values; /* of its metavariables */
} clause;

/* In a body, the head's own predicate. */
enum { SELF };

/* A predicate that bodies can read. */
typedef struct {
    uint32_t id;      /* index in search.concepts; an invention depends only on lower ones */
    const char *name; /* NULL for an invention */
    uint32_t arity;
    GArray *tuples;  /* of uint32_t, without repeats */
    GArray *clauses; /* of clause: its definition, if it has one */
    bool has_vectors;
    const predicate *written; /* in the file of metarules, or NULL */
} concept;

/* A clause with the atoms that it derives. */
typedef struct {
    clause clause;
    GArray *tuples; /* of uint32_t, without repeats */
    GArray *counts; /* of float, one for each tuple; NULL if all are 1 */
} candidate;

/* ---- The search ---- */

typedef enum { GOAL_CLASSES, GOAL_VALUES, GOAL_RANKS } goal_kind;

typedef struct {
    const listed_atoms *atoms;
    uint32_t *folds;      /* for each query: the fold that holds it out, or ALWAYS_TRAINED */
    bool is_closed;       /* all its queries are true, so all other atoms count as false */
    bool *is_underivable; /* for each query: it names a constant that no fact of its example has, so its value is 0 */
    GArray *restating;    /* the ids of the concepts that state its training queries as facts */
} target;

/* The folds of rows that no fit sees, and of those that all see; and a fold that no row has. */
#define UNTRAINED UINT32_MAX
#define ALWAYS_TRAINED (UINT32_MAX - 1)
#define NO_FOLD (UINT32_MAX - 2)

#define FOLDS_TO_SUIT UINT32_MAX

typedef struct {
    uint32_t rules, rounds, folds, seconds, seed;
} search_options;

typedef enum { GOING, OUT_OF_STEPS, OUT_OF_ROOM, OUT_OF_TIME } search_state;

typedef struct {
    context *ctx;
    evidence *ev;
    search_options options;
    uint32_t invented;    /* how many predicates may be */
    GPtrArray *metarules; /* of form */
    GPtrArray *concepts;
    GPtrArray *given; /* the concepts of the data and of the other rules */
    GArray *targets;

    goal_kind goal;
    bool has_minus_ones; /* as the targets of false queries */
    bool has_closed_target;
    double literal_price; /* in nats: what a literal must gain, where validation does not decide */
    uint32_t split_count; /* how many folds are held out in turn */
    uint32_t final_fold;  /* that the final weights do not see, or NO_FOLD */

    search_state state;
    uint64_t steps_left; /* for joins */
    gint64 start, last_shown;
    const volatile sig_atomic_t *is_interrupted;
    GArray *places; /* scratch, of uint32_t: one for each tuple, all zero between uses */
    lrnn_random random;
} search;

static inline concept *concept_at(const search *s, uint32_t id) {
    return s->concepts->pdata[id];
}

static inline const target *target_at(const search *s, guint index) {
    return &g_array_index(s->targets, target, index);
}

static inline clause clause_at(const GArray *clauses, guint index) {
    return g_array_index(clauses, clause, index);
}

/* What a slot holds before the join: LRNN_NONE for a variable. */
static inline uint32_t slot_value(clause c, uint32_t slot) {
    const bool is_open = slot >= FIRST_OPEN_SLOT && slot < FIRST_OPEN_SLOT + c.form->open_count;
    return is_open && c.values ? c.values[slot - FIRST_OPEN_SLOT] : c.form->fixed[slot];
}

/* The concept that a literal reads, or LRNN_NONE if it is special. */
static inline uint32_t concept_read(clause c, uint32_t index) {
    return c.form->body[index].special ? LRNN_NONE : slot_value(c, c.form->body[index].predicate);
}

#endif

/* The search for rules (`lrnnc learn`), after Šourek and others, "Stacked structure learning for lifted relational
 * neural networks" (2017), with the metarules of Muggleton, Lin and Tamaddoni-Nezhad (2015).
 *
 * What a rule gives a query depends only on what is true: whether its body holds, or in how many ways. So the weights
 * of a target's rules are those of a generalised linear model, whose fit is convex and needs no compiled network. The
 * template that is written computes the same model.
 *
 * This header has the logical side: rules, concepts, targets and joins. fit.h has the statistical side, and rounds.c
 * the loop that alternates between them. */
#ifndef LRNNC_SEARCH_H
#define LRNNC_SEARCH_H

#include "base/random.h"
#include "base/task.h"
#include "front/front.h"
#include "front/survey.h"

#include <signal.h>

#define NEW_ARRAY(type) g_array_new(false, false, sizeof(type))

/* ---- Rules ---- */

/* A literal. Its predicate and its arguments are slots of its form: indexes among the values that a join binds. */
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
    form_literal head;         /* its predicate is not used */
    form_literal *body;
    uint32_t body_count;
    bool counts; /* its value is the number of ways in which its body holds */
} form;

/* An instance of a form. */
typedef struct {
    const form *form;
    const uint32_t *values; /* of its metavariables */
} clause;

/* A view of clauses that are stored elsewhere: all_of makes one of an array, and `just` of a single clause. */
typedef struct {
    const clause *clauses;
    guint count;
} clause_list;

/* The id of the concept that stands, in a recursive body, for the head's own predicate. */
enum { SELF };

/* A predicate that bodies can read. */
typedef struct {
    uint32_t id;      /* index in search.concepts; an invention depends only on lower ones */
    const char *name; /* NULL for an invention */
    uint32_t arity;
    GArray *tuples;    /* of uint32_t, without repeats */
    GArray *clauses;   /* of clause: its definition, if it has one */
    GArray *is_member; /* of bool, by tuple, while derive_all adds to it; else NULL */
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

typedef struct {
    const listed_atoms *atoms;
    uint32_t *folds;      /* for each query: the fold that holds it out, or ALWAYS_TRAINED */
    bool is_closed;       /* all its queries are true, so all other atoms count as false */
    bool *is_underivable; /* for each query: it names a constant that no fact of its example has, so its value is 0 */
    GArray *restating;    /* the ids of the concepts that state its training queries as facts */
} target;

/* Special folds. */
#define UNTRAINED UINT32_MAX            /* of the rows that no fit sees */
#define ALWAYS_TRAINED (UINT32_MAX - 1) /* of the rows that every fit sees */
#define NO_FOLD (UINT32_MAX - 2)        /* no row has it, so to hold it out is to train on all */

/* In search_options: the number of queries decides the number of folds. */
#define FOLDS_TO_SUIT UINT32_MAX

typedef struct {
    uint32_t rules, rounds, folds, seconds, seed;
} search_options;

typedef enum { RUNNING, OUT_OF_STEPS, OUT_OF_ROOM, OUT_OF_TIME } search_state;

typedef struct {
    context *ctx;
    survey *data;
    search_options options;
    uint32_t invented;    /* the most predicates that may be invented */
    GPtrArray *metarules; /* of form */
    GPtrArray *concepts;
    GPtrArray *given; /* the concepts of the data and of the other rules */
    GArray *targets;

    lrnn_task_kind task; /* LRNN_LABELS, LRNN_REGRESSION or LRNN_RANKS_ONLY */
    bool has_minus_ones; /* as the targets of false queries */
    bool has_closed_target;
    double literal_price; /* in nats: what a literal must gain, where validation does not decide */
    uint32_t split_count; /* how many folds are held out in turn */
    uint32_t final_fold;  /* that the final weights do not see, or NO_FOLD */

    search_state state;
    uint64_t steps_left; /* for joins */
    gint64 start, last_shown;
    const volatile sig_atomic_t *is_interrupted;
    GArray *scratch; /* see tuple_scratch */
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

static inline void append_clause(GArray *clauses, clause c) {
    g_array_append_val(clauses, c);
}

static inline void append_word(GArray *words, uint32_t word) {
    g_array_append_val(words, word);
}

static inline clause_list all_of(const GArray *clauses) {
    return (clause_list){(const void *)clauses->data, clauses->len};
}

static inline clause_list just(const clause *one) {
    return (clause_list){one, 1};
}

static inline uint32_t example_of(const survey *data, uint32_t tuple) {
    uint32_t example;
    memcpy(&example, lrnn_names_text(&data->tuples, tuple).text, sizeof example);
    return example;
}

static inline bool is_open_slot(const form *f, uint32_t slot) {
    return slot >= FIRST_OPEN_SLOT && slot < FIRST_OPEN_SLOT + f->open_count;
}

/* What a slot holds before the join: LRNN_NONE for a variable. */
static inline uint32_t slot_value(clause c, uint32_t slot) {
    return is_open_slot(c.form, slot) && c.values ? c.values[slot - FIRST_OPEN_SLOT] : c.form->fixed[slot];
}

/* The concept that a literal reads, or LRNN_NONE if it is special. */
static inline uint32_t concept_read(clause c, uint32_t index) {
    return c.form->body[index].special ? LRNN_NONE : slot_value(c, c.form->body[index].predicate);
}

static inline bool can_define(const form *f, const listed_atoms *asked) {
    return f->asked ? f->asked == asked : f->head.arity == asked->arity;
}

/* Notes in the state that time is up, or that the user has interrupted. Returns whether the search goes on. */
bool has_time(search *s);

/* A line on standard error. One is due when nothing has been shown for some seconds. */
void show_progress(search *s, const char *format, ...) G_GNUC_PRINTF(2, 3);
bool is_progress_due(const search *s);

/* ---- Setting up (forms.c, targets.c) ---- */

/* Fills in the search's metarules, concepts and given concepts. False after an error. */
bool read_forms(search *s, const program *prog, GHashTable *metavariables);

/* Then fills in its task, targets and splits. False after an error. */
bool read_targets(search *s);

/* How a clause reads the facts that restate its target's queries. */
typedef enum {
    READS_NONE,
    READS_DIRECTLY, /* in positive literals of its own, where a join can pass over one fact */
    READS_OTHERWISE /* under a negation or through other rules, where it cannot */
} restating_use;

restating_use use_of_restating(const search *s, const target *t, clause c);

/* ---- Concepts (concepts.c) ---- */

/* Without tuples or clauses, as yet. */
concept *add_concept(search *s, const char *name, uint32_t arity);

/* A word for each tuple, good until more are interned. All are zero, and the caller must leave them so. */
uint32_t *tuple_scratch(search *s);
void mark_tuples(uint32_t *marks, const GArray *tuples, bool is_marked);

/* Appends those of `more` that `tuples` lacks. */
void unite_tuples(GArray *tuples, search *s, const GArray *more);

/* Equal sets have equal digests, in whatever order. */
uint64_t digest_of_tuples(const GArray *tuples);

bool is_recursive(clause c);
bool has_recursion(const GArray *clauses);
bool has_clause(const GArray *clauses, clause c);
void add_new_clause(GArray *clauses, clause c); /* unless it is there */

/* Appends the ids of the concepts that the clauses depend on, but for those listed already and those of the data. */
void list_needs(GArray *needs, const search *s, clause_list listed);
uint32_t count_inventions(const search *s, const GArray *ids);

typedef struct {
    uint32_t rules, literals, inventions;
} theory_size;

/* Of the clauses and of all the inventions that they need. Those in `paid`, which may be NULL, do not count. */
theory_size size_of(const search *s, clause_list listed, const GArray *paid);

/* Adds to these concepts all that their clauses derive. No clause may negate one of them. It stops early if the state
 * changes from RUNNING. */
void derive_all(search *s, concept *const *concepts, guint count);

/* Makes the concept SELF hold just what the clauses derive, and returns its tuples. */
GArray *derive_self(search *s, const GArray *clauses, uint32_t arity);

/* ---- Joins (join.c) ---- */

#define MOST_CANDIDATES (1u << 22)
#define MOST_MATCHES (1u << 28) /* of one metarule */
#define MOST_TUPLES (1u << 25)

typedef struct {
    const GPtrArray *vocabulary; /* the concepts that an open predicate ranges over */
    bool only_known;             /* leave out atoms whose tuple no fact and no query has */
    const GArray *restating;     /* NULL, or ids of concepts whose atom with the head's arguments is passed over */
} join_scope;

/* For a clause of that target. */
static inline join_scope scope_of_target(const target *t) {
    return (join_scope){NULL, !t->is_closed, t->restating->len ? t->restating : NULL};
}

/* A list that owns its candidates. */
GPtrArray *new_candidates(void);

/* Appends to `found`. `pattern` may leave any metavariable open: as LRNN_NONE, or all with no values at all.
 * If the state changes from RUNNING, what was appended is incomplete. */
void find_candidates(GPtrArray *found, search *s, clause pattern, join_scope scope);

/* The candidate of a clause that leaves nothing open. It may have no tuples. The caller frees it. */
candidate *derive_clause(search *s, clause c, join_scope scope);
void candidate_free(candidate *c);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(candidate, candidate_free)

/* For recursion: a join of one clause that keeps its indexes while concepts grow. */
typedef struct join join;

/* `watched` is the number of a positive literal, or LRNN_NONE. */
join *open_join(search *s, clause c, uint32_t watched);
void close_join(join *j);

/* Appends the head of each match that has, at the watched literal, a tuple that the last call did not see. */
void resume_join(GArray *derived, join *j);

/* ---- Invention (invention.c) ---- */

typedef struct {
    GPtrArray *concepts;
    guint first_guess; /* the guesses come last */
} vocabulary;

/* `strongest` holds a GArray of clauses for each target and sign, and `definitions` one for each recursion. */
vocabulary propose_vocabulary(search *s, const GPtrArray *strongest, const GPtrArray *definitions);

/* Keeps the guesses with the fewest tuples, up to `most` tuples in all. Returns how many it keeps. */
uint64_t thin_guesses(vocabulary *v, uint64_t most);

/* Vocabularies whose concepts hold the same atoms at the same cost have the same digest. */
uint64_t digest_of_vocabulary(const search *s, const vocabulary *v);

#endif

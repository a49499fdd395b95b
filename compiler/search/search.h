/* The search for rules (`lrnnc learn`), after Šourek and others, "Stacked structure learning for lifted relational
 * neural networks" (2017), with the metarules of Muggleton, Lin and Tamaddoni-Nezhad (2015).
 *
 * What a rule gives a query depends only on what is true: whether its body holds, or in how many ways. So the weights
 * of a target's rules are those of a generalised linear model, whose fit is convex and needs no compiled network. The
 * template that is written computes the same model.
 *
 * This header has the logical side: rules, concepts, targets and joins. fit.h has the statistical side. Three searches
 * stand on them: rounds.c fills in metarules, grow.h grows rules freely, and paths.h finds those of a knowledge graph.
 */
#ifndef LRNNC_SEARCH_H
#define LRNNC_SEARCH_H

#include "base/random.h"
#include "base/task.h"
#include "front/front.h"
#include "front/survey.h"

#include <signal.h>

#define NEW_ARRAY(type) g_array_new(false, false, sizeof(type))

/* ---- Rules ---- */

/* A condition on the value of a fact. */
typedef struct {
    int sign; /* 1 if the value must be above the cut, -1 if below, and 0 for no condition */
    uint32_t element;
    float cut;
} threshold;

/* A literal. Its predicate and its arguments are slots of its form: indexes among the values that a join binds. */
typedef struct {
    special special;
    bool is_negated;
    uint32_t predicate, arity;
    uint32_t *arguments;
    threshold threshold;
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

typedef struct relation relation;

/* A predicate that bodies can read. */
typedef struct {
    uint32_t id;      /* index in search.concepts; an invention depends only on lower ones */
    const char *name; /* NULL for an invention */
    uint32_t arity;
    GArray *tuples;    /* of uint32_t, without repeats */
    GArray *clauses;   /* of clause: its definition, if it has one */
    GArray *is_member; /* of bool, by tuple, while derive_all adds to it; else NULL */
    relation *rows;    /* see match.h; NULL until a join needs them */
    bool has_vectors;
    uint32_t value_size;      /* 0 unless its facts have values that a threshold can read */
    const float *values;      /* so many for each tuple */
    const predicate *written; /* in the file of metarules, or NULL */
} concept;

static inline bool passes_threshold(const concept *c, uint32_t index, threshold t) {
    const float value = c->values[(size_t)index * c->value_size + t.element];
    return t.sign > 0 ? value > t.cut : value < t.cut;
}

/* A clause with the atoms that it derives. */
typedef struct {
    clause clause;
    GArray *tuples; /* of uint32_t, without repeats */
    GArray *counts; /* of float, one for each tuple; NULL if all are 1 */
} candidate;

/* ---- The search ---- */

typedef struct {
    const listed_atoms *atoms;
    GArray *tuples;       /* of its queries, without repeats */
    uint32_t *folds;      /* for each query: the fold that holds it out, or ALWAYS_TRAINED */
    bool is_closed;       /* all its queries are true, so all other atoms count as false */
    bool *is_underivable; /* for each query: it names a constant outside its example's domain, so its value is 0 */
    GArray *restating;    /* the ids of the concepts that state its training queries as facts */
} target;

/* Special folds. */
#define UNTRAINED UINT32_MAX            /* of the rows that no fit sees */
#define ALWAYS_TRAINED (UINT32_MAX - 1) /* of the rows that every fit sees */
#define NO_FOLD (UINT32_MAX - 2)        /* no row has it, so to hold it out is to train on all */

/* In search_options: the number of queries decides the number of folds. */
#define FOLDS_TO_SUIT UINT32_MAX

typedef struct {
    uint32_t rules, rounds, folds, seconds, seed, threads;
} search_options;

typedef enum { RUNNING, OUT_OF_STEPS, OUT_OF_TIME } search_state;

typedef struct {
    context *ctx;
    survey *data;
    search_options options;
    uint32_t invented;    /* the most predicates that may be invented */
    GPtrArray *metarules; /* of form */
    GPtrArray *concepts;
    GPtrArray *given;    /* the concepts of the data and of the other rules */
    GPtrArray *readable; /* those of them that the search may put in a body of its own accord */
    GArray *targets;
    GPtrArray *vector_targets; /* of listed_atoms; each element of these is a target of its own */
    GArray *
        classes; /* constants that queries share and facts lack; the template states them, to have them in the domain */

    lrnn_task_kind task; /* LRNN_LABELS, LRNN_REGRESSION or LRNN_RANKS_ONLY */
    bool has_minus_ones; /* as the targets of false queries */
    bool has_closed_target;
    bool has_rare_class;  /* so few queries are true that accuracy cannot see them */
    double ridge;         /* on each weight */
    double literal_price; /* in nats: what a literal must gain, where validation does not decide */
    uint32_t split_count; /* how many folds are held out in turn */
    uint32_t final_fold;  /* that the final weights do not see, or NO_FOLD */

    search_state state;
    uint64_t steps_left; /* for joins */
    double start, deadline, last_shown;
    const volatile sig_atomic_t *is_interrupted;
    bool is_in_grace, was_cut_short;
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

static inline const char *element_name(const search *s, const listed_atoms *whole, uint32_t element) {
    return context_format(s->ctx, "%s[%u]", whole->name, element);
}

static inline bool can_define(const form *f, const listed_atoms *asked) {
    return f->asked ? f->asked == asked : f->head.arity == asked->arity;
}

/* The numbers below `count`, shuffled. The caller frees them. */
static inline uint32_t *random_order(lrnn_random *random, uint32_t count) {
    uint32_t *order = g_new0(uint32_t, (size_t)count + 1);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    lrnn_shuffle(random, order, count);
    return order;
}

/* ---- Digests ---- */

static inline uint64_t combine_digests(uint64_t digest, uint64_t word) {
    digest = (digest ^ word) * 0x9E3779B97F4A7C15u;
    return (digest ^ digest >> 29) * 0xBF58476D1CE4E5B9u + 1;
}

/* For a table of g_hash_table_new(NULL, NULL). False if the digest was there. */
static inline bool add_digest(GHashTable *seen, uint64_t digest) {
    return g_hash_table_add(seen, GSIZE_TO_POINTER(digest ^ digest >> 32));
}

/* From 64-bit keys to numbers. Empty when zeroed. */
typedef struct {
    struct key_slot {
        uint64_t key;
        uint32_t number; /* plus 1; 0 in an empty slot */
    } * slots;
    uint32_t count, mask;
} key_table;

static inline struct key_slot *find_slot(const key_table *keys, uint64_t key) {
    uint32_t at = (uint32_t)((key ^ key >> 29) * 0x9E3779B97F4A7C15u >> 32) & keys->mask;
    while (keys->slots[at].number && keys->slots[at].key != key)
        at = (at + 1) & keys->mask;
    return &keys->slots[at];
}

/* Numbers keys from 0, in the order in which they come. */
uint32_t number_key(key_table *keys, uint64_t key);

/* ---- Time, progress and threads (clock.c) ---- */

/* Whether the time of this phase is up, or the user has interrupted. Any thread may ask. */
bool is_late(const search *s);
/* Notes that in the state. Returns whether the search goes on. */
bool has_time(search *s);

/* The phase may take that share of the time that is left. */
void begin_phase(search *s, double share);
/* For work without which there would be no answer: it gets a second at least, even after an interrupt. */
void begin_last_phase(search *s);
/* Ends a limit on the steps of joins. Running out of them was no failure. */
void lift_step_limit(search *s);

/* A line on standard error. One is due when nothing has been shown for some seconds. */
void show_progress(search *s, const char *format, ...) G_GNUC_PRINTF(2, 3);
bool is_progress_due(const search *s);
/* Such as "1 rule" and "2 rules". */
const char *count_of(context *ctx, uint64_t count, const char *noun);

/* Calls `work` for each index below `count`, on up to so many threads. */
typedef void index_work(void *user, uint32_t index);
void for_each_index(uint32_t threads, uint32_t count, index_work *work, void *user);

/* ---- Setting up (forms.c, targets.c) ---- */

/* Fills in the search's metarules, concepts and given concepts. False after an error. */
bool read_forms(search *s, const program *prog, GHashTable *metavariables);

/* Then fills in its task, targets and splits. False after an error. */
bool read_targets(search *s);

/* A concept with the constants of each example. A rule needs no literal for it, so none is written. */
concept *add_domain(search *s);

/* How a clause reads the facts that restate its target's queries. */
typedef enum {
    READS_NONE,
    READS_DIRECTLY, /* in positive literals of its own, where a join can pass over one fact */
    READS_OTHERWISE /* under a negation or through other rules, where it cannot */
} restating_use;

restating_use use_of_restating(const search *s, const target *t, clause c);
/* Whether background rules derive the concept from such facts. */
bool rests_on_restating(const search *s, const target *t, const concept *c);

/* ---- Concepts (concepts.c) ---- */

/* Without tuples or clauses, as yet. */
concept *add_concept(search *s, const char *name, uint32_t arity);
void clear_concept(concept *c); /* of its tuples */

/* A word for each tuple, good until more are interned. All are zero, and the caller must leave them so. */
uint32_t *tuple_scratch(search *s);
void mark_tuples(uint32_t *marks, const GArray *tuples, bool is_marked);

/* Appends those of `more` that `tuples` lacks. */
void unite_tuples(GArray *tuples, search *s, const GArray *more);

/* Equal sets have equal digests, in whatever order. */
uint64_t digest_of_tuples(const GArray *tuples);

bool is_recursive(clause c);
bool has_recursion(const GArray *clauses);
bool is_same_clause(clause a, clause b);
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

/* ---- Candidates (instances.c) ---- */

#define MOST_CANDIDATES (1u << 22)
#define MOST_TUPLES (1u << 25)

typedef struct {
    const GPtrArray *vocabulary; /* the concepts that an open predicate ranges over */
    bool only_known;             /* leave out atoms whose tuple no fact and no query has */
    const GArray *restating;     /* NULL, or ids of concepts whose atom with the head's arguments is passed over */
    const GArray *heads;         /* NULL, or the only tuples to derive, without repeats */
} join_scope;

/* For a clause of that target. */
static inline join_scope scope_of_target(const target *t) {
    return (join_scope){NULL, !t->is_closed, t->restating->len ? t->restating : NULL, t->is_closed ? NULL : t->tuples};
}

/* A list that owns its candidates. */
GPtrArray *new_candidates(void);

/* Appends to `found`. A pattern may leave any metavariable open: as LRNN_NONE, or all with no values at all.
 * If the state changes from RUNNING, what was appended is incomplete. */
void find_candidates(GPtrArray *found, search *s, clause_list patterns, join_scope scope);

/* The same, but a pattern with too many matches gives only its most promising instances. It uses up `patterns`. */
void find_or_sample_candidates(GPtrArray *found, search *s, GArray *patterns, join_scope scope);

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

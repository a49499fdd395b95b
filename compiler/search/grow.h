/* The free search, which needs no metarules. It grows rules literal by literal on a sample of the queries.
 *
 * A body falls into components: groups of literals that share only the head's variables. In
 *
 *     east(T) :- car(T,A), long(A),   car(T,B), open(B).
 *
 * there are two, and the rule holds where both do. So only components are ever joined with the data, and each is then
 * a set of queries in a pool. Rules are intersections of those sets, which cost next to nothing to try.
 *
 *     modes.c         the literals that the data allows: types, constants, thresholds
 *     bodies.c        a body as a form for the matcher, and what it is worth
 *     components.c    grows the pool
 *     conjunctions.c  makes rules of the pool
 *     cover.c         the cheapest set of rules that is exact
 *     boost.c         a weighted set of rules
 *     free.c          decides between the two, and whether either is more than chance
 *
 * Costs and gains are in nats. A rule costs about what it takes to pick it from among the others (Rissanen, 1978). */
#ifndef LRNNC_GROW_H
#define LRNNC_GROW_H

#include "search/fit.h"
#include "search/match.h"

enum { MOST_ARITY = 12, MOST_INPUTS = 3, MOST_LITERALS = 8, MOST_VARIABLES = 32, MOST_COMPONENTS = 7 };

#define RULE_COST 3.0f
#define NEGATION_COST 2.0f

GPtrArray *grow_theory(search *s);

/* ---- Modes (modes.c) ---- */

/* The numbers that a threshold can lie between: one element of a concept's values, or the constants of a type. */
typedef struct scale scale;

typedef enum {
    MODE_FACT,
    MODE_TEST,  /* a special literal */
    MODE_FIX,   /* an argument of the head is a constant */
    MODE_UNIFY, /* two arguments of the head are one variable */
} mode_kind;

typedef enum { ROLE_INPUT, ROLE_OUTPUT, ROLE_CONSTANT } argument_role;

/* A way to add a literal (Muggleton, 1995). Its inputs are variables of the body so far, and its outputs new ones. */
typedef struct {
    mode_kind kind;
    special special;
    const concept *read;
    uint32_t arity, output_count;
    uint8_t roles[MOST_ARITY];
    uint32_t constants[MOST_ARITY], types[MOST_ARITY];
    threshold threshold;
    scale *scale; /* with `cut`, where its threshold lies; or NULL */
    uint32_t cut;
    float cost;
    float fan; /* the facts for one choice of the inputs, on average */
    bool is_negatable;
    bool links;      /* it is a fact of several variables, with no constant and no threshold */
    uint64_t digest; /* whichever of its variables are inputs */
} mode;

typedef enum {
    BY_FACTS,     /* its modes hold for some constants in some example */
    BY_CONSTANT,  /* for one constant, in every example */
    BY_COMPARING, /* it has the modes of `comparisons`, and no masks */
} signature_kind;

enum { DIFFERS, UNIFIES, IS_LESS, IS_GREATER, IS_AT_MOST, IS_AT_LEAST };

/* All modes whose inputs have certain types. A mask has a bit for each, so one look-up tells which of them hold. */
typedef struct {
    signature_kind kind;
    uint32_t input_count;
    GPtrArray *modes;
    uint32_t width; /* of a mask, in words */
    key_table keys; /* of inputs */
    GArray *masks;  /* of uint64_t: one of zeros, and then one for each key */
    bool repeats;   /* some fact has one constant at two inputs */
} signature;

static inline uint64_t key_of_inputs(uint32_t example, const uint32_t *constants) {
    return example * 0xD6E8FEB86659FD93u + constants[0] * 0xA0761D6478BD642Fu + constants[1] * 0xE7037ED1A0B428DBu +
           constants[2] * 0x8EBC6AF09C88C6E3u;
}

static inline const uint64_t *mask_of(const signature *sig, uint64_t key) {
    return &g_array_index(sig->masks, uint64_t, (size_t)find_slot(&sig->keys, key)->number * sig->width);
}

/* The language in which rules are written. */
typedef struct {
    search *s;
    const concept *domain;
    const uint32_t **head_types; /* for each target */
    float literal_cost;
    GHashTable *signatures;
    uint32_t most_inputs;

    /* Private. */
    GArray *types, *columns;
    GPtrArray *scales;
} language;

language *language_new(search *s);
void language_free(language *l);

/* NULL if there are no such modes. */
const signature *find_signature(const language *l, signature_kind kind, const uint32_t *types, uint32_t count);

/* Adds finer thresholds on both sides of those of these modes. False if there are none. Older modes stay valid. */
bool refine_thresholds(language *l, const GPtrArray *modes);

/* ---- Samples, bodies and their worth (bodies.c) ---- */

/* The queries that rules are grown on. A set of them is an array of `words` words. */
typedef struct {
    const target *target;
    const uint32_t *head_types;
    uint32_t arity, count, words;
    GArray *rows;    /* of table_row */
    uint32_t *heads; /* the words of each row's tuple */
} sample;

static inline bool has_row(const uint64_t *set, uint32_t row) {
    return set[row / 64] >> row % 64 & 1;
}

static inline void put_row(uint64_t *set, uint32_t row) {
    set[row / 64] |= (uint64_t)1 << row % 64;
}

/* Declares `bit` as each member of a set in turn. `break` does not leave it. */
#define FOR_EACH_BIT(bit, set, words)                                                                                  \
    for (uint32_t bit##_word = 0; bit##_word < (words); bit##_word++)                                                  \
        for (uint64_t bit##_rest = (set)[bit##_word], bit;                                                             \
             bit##_rest && ((bit) = bit##_word * 64 + (uint32_t)__builtin_ctzll(bit##_rest), true);                    \
             bit##_rest &= bit##_rest - 1)

uint64_t digest_of_set(const uint64_t *set, uint32_t words);

enum { NO_VARIABLE = UINT8_MAX };

typedef struct {
    const mode *mode;
    bool is_negated;
    uint8_t variables[MOST_ARITY]; /* the head's come first; NO_VARIABLE for a constant or a `_` under negation */
} body_literal;

/* A component, or the body of a whole rule. It is one block of memory. */
typedef struct {
    uint32_t length, variable_count;
    body_literal *literals;
    float cost;     /* of the literals */
    uint64_t *rows; /* for which it holds */
    bool counts;    /* its weight counts once for each match */

    /* While it is grown. */
    bool is_measured;  /* else `rows` may have too many */
    float promise;     /* its value under the present objective */
    float bound;       /* on the value of anything that it can become */
    float work, order; /* what it will cost to extend; and its place in a queue */
    uint64_t shape;    /* the same for bodies that differ only in their order and their names */
    uint64_t niche;    /* the same for bodies that link their variables alike */
} body;

/* With room for so many literals, and no rows. */
body *body_new(const sample *queries, uint32_t length);
body *copy_body(const sample *queries, const body *b);
GPtrArray *new_bodies(void);

/* One block of memory. With a `domain`, the head's variables range over it where no fact binds them. */
form *form_of_body(const sample *queries, const body *b, const concept *domain);

static inline clause clause_of_form(const form *f) {
    return (clause){f, f->fixed + FIRST_OPEN_SLOT};
}

/* For one query at a time. It needs the form for as long as it lives. With `visit`, it finds all matches. */
matcher *matcher_of_form(const search *s, const sample *queries, const form *f, void (*visit)(void *, const uint32_t *),
                         void *user);

static inline const uint32_t *head_of(const sample *queries, uint32_t row) {
    return queries->heads + (size_t)row * (1 + queries->arity);
}

/* Sums over queries. With classes, and p as the chance that the theory so far gives a query's own class, they are
 * 1 - p and p (1 - p) over the true queries, and then the same over the false ones. With numbers they are the positive
 * residuals, the count, the negative residuals, and the squares. */
typedef float moments __attribute__((vector_size(16), aligned(4)));

/* What the next rule should do. Its value is its gain in likelihood, less the price of its cost. */
typedef struct {
    moments *of_row, total;
    uint64_t *relevant; /* the rows that count */
    bool is_linear;
    bool only_raises; /* a rule must speak for the queries that it covers */
    bool is_exact;    /* it must cover no false query */
    float least_true; /* of the first moment */
    float price, most_cost;
    float floor; /* no rule of a lower value is wanted */
} objective;

objective objective_new(const sample *queries);
void objective_free(objective *o);
void weigh_row(objective *o, uint32_t row, moments weights);

moments sum_moments(const objective *o, const uint64_t *set, uint32_t words);
float rule_value_of(const objective *o, moments sums, float cost);
/* The most that a rule can be worth if it covers some of these queries; -INFINITY if none is allowed. */
float most_value_of(const objective *o, moments sums, float cost);

/* ---- Growing (components.c, conjunctions.c) ---- */

/* It only reads the search, so several can work at once. */
typedef struct {
    const language *language;
    const sample *queries;
    uint32_t threads;
    uint64_t effort; /* for one call, in units of a few nanoseconds */
    uint64_t work;   /* in all */
    GPtrArray *pool; /* of components, no two with the same rows */
} grower;

/* Adds the components that serve the objective best. */
void grow_components(grower *g, const objective *o);

/* Sorts the pool, the most useful first, and drops what the effort has no use for. */
void rank_pool(grower *g, const objective *o);

/* Up to `count` bodies above the floor, the best first. */
GPtrArray *find_conjunctions(grower *g, const objective *o, uint32_t count);

/* ---- Exact theories (cover.c) ---- */

typedef struct {
    grower *grower;
    uint64_t *positives, *negatives;
    GPtrArray *archive;  /* the rules so far that cover no negative */
    GPtrArray *tried;    /* those of them that the last pass chose */
    GPtrArray *cheapest; /* those that cover all positives at the least cost so far; empty if none do */
    float cost;          /* of these, or INFINITY */
    uint64_t most_work;  /* of the grower; a pass ends there */
} coverer;

/* `targets` has one for each row: 1, 0, or NaN for a row that does not count. */
coverer coverer_new(grower *g, const float *targets);
void coverer_free(coverer *c);

/* One pass at the grower's effort. It gives up on covers that would cost more than `limit`. */
void improve_cover(coverer *c, float limit);

/* Whether each rule of the cheapest cover explains more than it costs. */
bool is_well_supported(const coverer *c);

/* ---- Weighted theories (boost.c) ---- */

typedef struct {
    grower *grower;
    table *table;
    uint32_t held_out;
    GPtrArray *rules; /* of body */
    GArray *columns;  /* of the table, one for each rule */
    double loss, null_loss;

    /* Private. */
    GPtrArray *counters; /* bodies that count, which may yet become rules */
    GArray *counter_columns;
    GHashTable *counted; /* digests of the bodies that have been offered as such */
} booster;

booster booster_new(grower *g, uint32_t held_out);
void booster_free(booster *b);

/* Adds, drops and exchanges rules while that lowers the loss plus `price` times the cost. */
void boost(booster *b, float price);

/* The loss plus the cost. */
double description_length(const booster *b);

/* Appends an outcome for each held-out row, whose loss is its cross-entropy or its squared error. Its score is 1 if
 * the sign is right. */
void append_losses(GArray *outcomes, const booster *b);

#endif

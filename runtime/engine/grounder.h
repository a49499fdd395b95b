/* Turns one example at a time into a ground network: begin, state its facts, ask its queries, ground.
 *
 * A grounder belongs to one thread and keeps its memory from example to example. A call that fails sets the heap's
 * error, with a cause but no place; lrnn_begin_example clears it. Constants are ids that hold for one example. */
#ifndef LRNN_GROUNDER_H
#define LRNN_GROUNDER_H

#include "base/names.h"
#include "engine/built_in.h"

#define LRNN_MAX_ARITY 64

/* In a query, variable number n, from 0. Equal numbers take equal constants. */
#define LRNN_VARIABLE(n) (0x80000000u | (n))

typedef struct lrnn_grounder lrnn_grounder;

typedef struct lrnn_bulk lrnn_bulk;

/* Queries that are only read: a ground one gets the answer that it cannot be derived, and any other gets none. */
typedef enum { LRNN_SKIPS_NONE, LRNN_SKIPS_GROUND_QUERIES, LRNN_SKIPS_ALL_QUERIES } lrnn_skipping;

typedef struct {
    /* Grounds each rule as written, not as part of a family, so that the views below are in the template's terms. */
    bool literal;
    bool samples; /* so it uses no families either, as their rules would share their draws */
    /* Folds constants even where a function saturates, as in the networks that an early checkpoint has hashed. */
    bool folds_saturated;
    lrnn_skipping skips;
    /* Nothing will search for atoms once they are wired, so a large example's indexes make room for its network. */
    bool sheds_tables;
    /* The offset in the parameter block of an embedding's weight for the atom with these arguments, or LRNN_NONE if
     * memory runs out. Needed if the model has embeddings. */
    uint32_t (*embed)(void *user, uint32_t embedding, const lrnn_text *arguments, uint32_t arity);
    void *user;
    lrnn_bulk *bulk; /* NULL, or what shares a large example among threads: see engine/bulk.h */
} lrnn_grounder_options;

/* It keeps to the budget of the heap's allocator. */
lrnn_grounder *lrnn_grounder_new(lrnn_heap *heap, const lrnn_model *model, const lrnn_grounder_options *options);
void lrnn_grounder_free(lrnn_grounder *grounder);

/* LRNN_NONE if the template does not mention it. */
uint32_t lrnn_find_predicate(const lrnn_grounder *grounder, const char *name, uint32_t length, uint32_t arity);

bool lrnn_begin_example(lrnn_grounder *grounder);

/* Copies the name. LRNN_NONE if memory runs out. */
uint32_t lrnn_intern(lrnn_grounder *grounder, const char *name, uint32_t length);
lrnn_text lrnn_constant_name(const lrnn_grounder *grounder, uint32_t constant);

/* `type` is interned like a constant. Fails if the constant has another type. */
bool lrnn_set_type(lrnn_grounder *grounder, uint32_t constant, uint32_t type);

/* The value 1 of a scalar fact that has none. */
#define LRNN_TRUE 0u

/* With the predicate LRNN_NONE, only adds the constants to the domain. */
bool lrnn_state_fact(lrnn_grounder *grounder, uint32_t predicate, const uint32_t *constants, uint32_t arity,
                     uint32_t value);

/* The variable at this argument of the next query takes only constants of the type. */
bool lrnn_require_type(lrnn_grounder *grounder, uint32_t argument, uint32_t type);

/* `terms` are constants and variables, as many as the predicate's arity. */
bool lrnn_ask(lrnn_grounder *grounder, uint32_t predicate, const uint32_t *terms);

/* The three steps from facts and queries to a network, each once and in this order. Deriving gives the ground program:
 * the atoms and groundings that the queries need, and the answers. Wiring gives a neuron to each atom beneath an
 * answer. Encoding lays the neurons out as a network, which is good until the next example, or NULL on failure. */
bool lrnn_derive_answers(lrnn_grounder *grounder);
bool lrnn_wire_answers(lrnn_grounder *grounder);
const lrnn_network *lrnn_encode_answers(lrnn_grounder *grounder);

/* All three. */
const lrnn_network *lrnn_ground(lrnn_grounder *grounder);

/* After lrnn_ground, keeps the example open to further queries on the same predicates, with constants that are interned
 * by now. Each lrnn_ground_more answers those asked since, in a network that gives no cones. A query
 * with variables then gets its answers in any order, and facts among them. */
bool lrnn_keep_example(lrnn_grounder *grounder);
const lrnn_network *lrnn_ground_more(lrnn_grounder *grounder);

/* Forgets all that has been derived in a kept example, and from then on hides the facts that these queries restate.
 * Each query is its predicate and then its constants, and they have `length` words in all. A literal grounder of a
 * template that restates need not be kept. Its first grounding hides a fact only if there is just one query. */
bool lrnn_hide_facts(lrnn_grounder *grounder, const uint32_t *queries, size_t length);

/* Goes through the queries of a grounder that skips all, from a zeroed cursor. NULL after the last. A query is its
 * predicate and then its terms. `types` gets the type that each argument must have, or LRNN_NONE. */
typedef struct {
    uint32_t word, type;
} lrnn_query_cursor;

const uint32_t *lrnn_next_asked(uint32_t *types, const lrnn_grounder *grounder, lrnn_query_cursor *cursor);

/* The constants that are in the domain for other facts than those of the template's predicates. NULL unless it matters,
 * as facts can be hidden. */
const lrnn_words *lrnn_stray_constants(const lrnn_grounder *grounder);

/* Answer i is output i of the network. A ground query has one answer. A query with variables has one for each
 * matching atom that rules derive, sorted by spelling. Answers are in the order of their queries. */
typedef struct {
    uint32_t query; /* counted from 0, in the order asked */
    uint32_t atom;  /* LRNN_NONE if it cannot be derived; LRNN_FORGOTTEN if it was derived with its fact hidden */
} lrnn_answer;

#define LRNN_FORGOTTEN (LRNN_NONE - 1)

const lrnn_answer *lrnn_answers(const lrnn_grounder *grounder, uint32_t *count);

/* Whether hiding the query's own fact has left one of its constants in no fact at all. */
bool lrnn_is_stranded(const lrnn_grounder *grounder, uint32_t query);

/* Whether an answer's atom is a fact of the example, unless rules override that fact and nothing else reads it. */
bool lrnn_example_states(const lrnn_grounder *grounder, uint32_t atom);

/* Whether the rule had a grounding in any example that this grounder has seen. */
bool lrnn_rule_fired(const lrnn_grounder *grounder, uint32_t rule);

/* ---- The example just grounded. Only a literal grounder shows all of it in the template's terms. ---- */

typedef struct {
    uint32_t predicate;
    const uint32_t *constants;
    bool is_stated;           /* as a fact, by the example or the template */
    bool is_needed;           /* it lies beneath a query; others were only tried on the way */
    uint32_t first_grounding; /* LRNN_NONE if it has none */
} lrnn_atom_view;

typedef struct {
    uint32_t rule;
    const uint32_t *body; /* the visible atoms, in body order */
    bool is_dropped;      /* by the rule for cycles */
    uint32_t next;        /* grounding of the same head, or LRNN_NONE */
} lrnn_grounding_view;

/* The database and the wiring behind the views: see engine/wiring.h. */
const struct lrnn_wiring *lrnn_grounder_wiring(const lrnn_grounder *grounder);

/* After wiring, the output of each answer, with a neuron of the graph for its `value`. */
const lrnn_output *lrnn_wired_outputs(const lrnn_grounder *grounder);

/* LRNN_NONE unless it is stated or has been derived. */
uint32_t lrnn_find_atom(const lrnn_grounder *grounder, uint32_t predicate, const uint32_t *constants);

uint32_t lrnn_atom_count(const lrnn_grounder *grounder);
lrnn_atom_view lrnn_view_atom(const lrnn_grounder *grounder, uint32_t atom);
lrnn_grounding_view lrnn_view_grounding(const lrnn_grounder *grounder, uint32_t grounding);

#endif

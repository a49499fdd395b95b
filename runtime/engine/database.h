/* One example's true atoms and groundings, as the emitted joins read and write them.
 *
 * A relation is an append-only table of rows: the arguments, then the atom. Indexes catch up when they are read, and
 * chain the rows of a key from the newest. So a join may go on reading while rows are added, if it holds no pointer.
 *
 * Constants are numbered densely. A key of one column is therefore looked up directly, in a table with a slot for each
 * constant, unless the rows are far fewer than the constants. Other keys are hashed. */
#ifndef LRNN_DATABASE_H
#define LRNN_DATABASE_H

#include "base/names.h"
#include "engine/computing.h"
#include "engine/grounder.h"

/* Calls a function whose last parameter is a number of columns, as a constant where it is small. */
#define LRNN_BY_WIDTH(width, function, ...)                                                                            \
    ((width) == 1   ? function(__VA_ARGS__, 1)                                                                         \
     : (width) == 2 ? function(__VA_ARGS__, 2)                                                                         \
     : (width) == 3 ? function(__VA_ARGS__, 3)                                                                         \
                    : function(__VA_ARGS__, width))

typedef struct {
    lrnn_words rows;
    lrnn_words slots; /* the rows by all their arguments; stale while there are none */
    uint32_t shift;
    uint32_t direct;            /* if not 0, the slots are those of so many constants */
    uint32_t count, last_count; /* of rows, in this example and the last that had some */
    /* Semi-naive evaluation: this round's new rows are [settled, known), and later ones wait for the next. */
    uint32_t settled, known;
} lrnn_relation;

/* The bits of a slot that hold its row. The others hold part of the row's hash, which spares reading other rows. */
static inline uint32_t lrnn_row_mask(const lrnn_relation *r) {
    return r->direct ? UINT32_MAX : r->slots.count - 1;
}

LRNN_ALWAYS_INLINE uint64_t lrnn_hash_key(const uint32_t *key, uint32_t width) {
    uint64_t hash = 0;
    for (uint32_t i = 0; i < width; i++)
        hash = lrnn_mix(hash, key[i]);
    return hash;
}

static inline uint32_t lrnn_row_tag(const lrnn_relation *r, uint64_t hash) {
    return (uint32_t)hash & ~lrnn_row_mask(r);
}

typedef struct {
    uint32_t next, remaining; /* the next older row with this key, and how many there are from this one on */
} lrnn_chain_link;

typedef struct {
    LRNN_ARRAY(lrnn_chain_link) chain; /* for each row indexed so far */
    lrnn_words slots;                  /* the newest row of each key */
    uint32_t shift, direct;            /* as in a relation */
    uint32_t relation;
} lrnn_index;

/* An index for the queries of a predicate that bind these columns, which the compiler cannot foresee. */
typedef struct {
    uint32_t predicate, uses;
    uint64_t columns;
    lrnn_index index;
} lrnn_query_index;

typedef struct {
    uint32_t predicate, row;
    uint32_t groundings; /* the newest, or LRNN_NONE */
    uint32_t stated;     /* the neuron of its value as a fact, or LRNN_NONE */
    uint32_t learned;    /* fuzzy only: the neuron of its learnable fact, or LRNN_NONE */
    uint32_t neuron;     /* LRNN_NONE until it is wired */
} lrnn_ground_atom;

/* A grounding is these words, then its visible atoms. */
enum { LRNN_GROUNDING_NEXT, LRNN_GROUNDING_RULE, LRNN_GROUNDING_BODY };

/* Set in a grounding's rule word by the rule for cycles. */
#define LRNN_DROPPED 0x80000000u

/* Where a join's writes go if it runs on a thread, over tables that others read too. */
typedef struct {
    bool (*derive)(lrnn_database *db, uint32_t rule, const uint32_t *head, const uint32_t *body);
    uint32_t (*first)(lrnn_database *db, uint32_t index, const uint32_t *key); /* if the index has not caught up */
} lrnn_detour;

struct lrnn_database {
    lrnn_heap *heap;
    const lrnn_model *model;
    const lrnn_program *program;
    lrnn_graph *graph;

    lrnn_names constants;
    uint32_t last_constant_count; /* of the last example */
    lrnn_words types;             /* of the constants; missing or LRNN_NONE if untyped */
    LRNN_ARRAY(double) numbers;   /* of the constants; NaN if not numeric */
    lrnn_computing computing;

    lrnn_relation *relations;
    lrnn_index *indexes;
    LRNN_ARRAY(lrnn_query_index) query_indexes;
    bool *is_complete; /* for each stratum */
    bool *has_fired;   /* for each rule, in any example */
    LRNN_ARRAY(lrnn_ground_atom) atoms;
    lrnn_words groundings;
    uint64_t input_count; /* the example's facts, the elements of their values and its queries */
    uint64_t groundings_left, tries_left;
    uint64_t embedded_bytes, afforded_value_bytes; /* of this example's embedded atoms; of the largest example so far */
    uint64_t *rule_loads;                          /* scratch for a message, which cannot count on getting memory */
    bool is_blamed;                                /* the error names a rule already */
    bool lists_heads;
    lrnn_words heads; /* while listed: the atom of each grounding, in order, but for immediate repeats */

    lrnn_bulk *bulk;                 /* NULL, or what takes over once the example is large */
    const lrnn_detour *detour;       /* or NULL */
    uint32_t share_first, share_end; /* of its outer rows, a divisible join takes only these */
    uint32_t outer_count;            /* it has so many in all */
};

bool lrnn_database_init(lrnn_database *db, lrnn_heap *heap, const lrnn_model *model, lrnn_graph *graph);
void lrnn_database_reset(lrnn_database *db);
void lrnn_database_free(lrnn_database *db);

/* Adds a row unless it is there, and returns its atom (0 if the relation is no predicate). LRNN_NONE on failure. */
uint32_t lrnn_insert(lrnn_database *db, uint32_t relation, const uint32_t *arguments);

bool lrnn_add_grounding(lrnn_database *db, uint32_t rule, const uint32_t *head, const uint32_t *body);

/* Makes the head true and records its grounding. False on failure. */
LRNN_ALWAYS_INLINE bool lrnn_derive(lrnn_database *db, uint32_t rule, const uint32_t *head, const uint32_t *body) {
    if (LRNN_IN_TRAINER && db->detour)
        return db->detour->derive(db, rule, head, body);
    return lrnn_add_grounding(db, rule, head, body);
}

/* Empties a relation's slots, with room for `count` rows. Those that it has must be entered again. */
bool lrnn_clear_row_slots(lrnn_database *db, uint32_t relation, size_t count);

/* Brings an index up to date. False on failure. */
bool lrnn_update_index(lrnn_database *db, uint32_t index);

/* Adds a row, and tells whether it was missing. */
bool lrnn_is_new(lrnn_database *db, uint32_t relation, const uint32_t *row);

/* Derives all of a relation that is not derived on demand, if that is still to do. Tells whether it has rows. */
bool lrnn_complete(lrnn_database *db, uint32_t relation);

/* Derives the atoms that match a new row of a demand pattern's relation. False on failure. */
bool lrnn_demand(lrnn_database *db, uint32_t relation, const uint32_t *bound);

uint32_t lrnn_search_index(lrnn_database *db, uint32_t index, const uint32_t *key);

/* The newest row whose key columns hold `key`, or LRNN_NONE. */
LRNN_ALWAYS_INLINE uint32_t lrnn_first(lrnn_database *db, uint32_t index, const uint32_t *key) {
    const lrnn_index *table = &db->indexes[index];
    return key && *key < table->direct && table->chain.count == db->relations[table->relation].count
               ? table->slots.items[*key]
               : lrnn_search_index(db, index, key);
}

/* The same for a query, whose `terms` are bound in `columns`. Returns the number of the index that chains the older
 * rows. It returns LRNN_NONE and leaves `row` alone on failure, or while there are at most `few` rows or such queries.
 */
uint32_t lrnn_first_for_query(uint32_t *row, lrnn_database *db, uint32_t predicate, uint64_t columns,
                              const uint32_t *terms, uint32_t few);

/* The next older row by that index; without one, of all rows. */
static inline uint32_t lrnn_next_for_query(const lrnn_database *db, uint32_t index, uint32_t row) {
    return index == LRNN_NONE ? row - 1 : db->query_indexes.items[index].index.chain.items[row].next;
}

uint32_t lrnn_search_rows(const lrnn_database *db, uint32_t relation, const uint32_t *arguments);

/* The row with these arguments, or LRNN_NONE. */
LRNN_ALWAYS_INLINE uint32_t lrnn_find(const lrnn_database *db, uint32_t relation, const uint32_t *arguments) {
    const lrnn_relation *r = &db->relations[relation];
    return arguments && r->direct && *arguments < r->direct ? r->slots.items[*arguments]
                                                            : lrnn_search_rows(db, relation, arguments);
}

/* Narrows the outer loop of a divisible join, from `first` to `*end`, to this database's share. Returns its start. */
static inline uint32_t lrnn_share_rows(lrnn_database *db, uint32_t first, uint32_t *end) {
    db->outer_count = *end - first;
    *end = db->share_end < db->outer_count ? first + db->share_end : *end;
    return first + db->share_first;
}

bool lrnn_refuse_tries(lrnn_database *db);

/* Counts a turn of an inner loop, so that a join that finds nothing cannot run for hours. False once it must stop. */
static inline bool lrnn_try(lrnn_database *db) {
    return db->tries_left-- > 0 || lrnn_refuse_tries(db);
}

static inline uint32_t lrnn_next(const lrnn_database *db, uint32_t index, uint32_t row) {
    return db->indexes[index].chain.items[row].next;
}

/* How many rows a loop that starts at `row` will visit. */
static inline uint32_t lrnn_remaining(const lrnn_database *db, uint32_t index, uint32_t row) {
    return row == LRNN_NONE ? 0 : db->indexes[index].chain.items[row].remaining;
}

static inline const uint32_t *lrnn_row(const lrnn_database *db, uint32_t relation, uint32_t arity, uint32_t row) {
    return db->relations[relation].rows.items + (size_t)row * (arity + 1);
}

static inline uint32_t lrnn_body_length(const lrnn_database *db, uint32_t grounding) {
    return LRNN_MODEL(db)->rules[db->groundings.items[grounding + LRNN_GROUNDING_RULE] & ~LRNN_DROPPED].visible_count;
}

static inline uint32_t lrnn_type(const lrnn_database *db, uint32_t constant) {
    return constant < db->types.count ? db->types.items[constant] : LRNN_NONE;
}

/* For an example that has a fact or a query on it. That might contradict a family, which holds for all its members or
 * for none. */
static inline void lrnn_mention_predicate(lrnn_database *db, uint32_t predicate) {
    if (LRNN_MODEL(db)->logic->predicates[predicate].in_family)
        db->program = LRNN_MODEL(db)->logic->plain;
}

static inline bool lrnn_failed(const lrnn_database *db) {
    return db->heap->error.status != LRNN_OK;
}

/* ---- Answers: the atoms that a query stands for. No more is derived than it needs. ---- */

typedef LRNN_ARRAY(lrnn_answer) lrnn_answer_list;

/* Derives at least the atoms that have the terms of the `bound` arguments. */
void lrnn_derive_matches(lrnn_database *db, uint32_t predicate, const uint32_t *terms, uint64_t bound);

/* Appends the answers of query number `query`. `with_facts` lets variables match what no rule derives, too.
 * False on failure. */
bool lrnn_list_matches(lrnn_answer_list *answers, lrnn_database *db, uint32_t query, uint32_t predicate,
                       const uint32_t *terms, bool with_facts);

/* The same, but not sorted by spelling. */
bool lrnn_find_matches(lrnn_answer_list *answers, lrnn_database *db, uint32_t query, uint32_t predicate,
                       const uint32_t *terms, bool with_facts);

/* Of the answers from `first` on, which all have an atom, keeps those whose argument has the type. */
void lrnn_keep_typed_answers(lrnn_answer_list *answers, uint32_t first, const lrnn_database *db, uint32_t argument,
                             uint32_t type);

/* ---- The budget ----
 *
 * It keeps a rule that explodes from taking the machine, or hours: limits on memory, groundings and rows tried.
 *
 * By default one example gets only what takes seconds to fill, and more for each of its facts. So a large input passes
 * where a small one that multiplies is stopped. */

/* Limits that are 0 are chosen for a machine with so many bytes, which may be 0 for unknown. */
void lrnn_set_budget(lrnn_budget *budget, uint64_t machine_bytes, uint64_t most_bytes, uint64_t most_groundings);

/* Allows groundings and tries anew, by db->input_count. Returns the limit for the heap meanwhile, or 0. */
size_t lrnn_renew_budget(lrnn_database *db);

bool lrnn_refuse_groundings(lrnn_database *db);

/* The values of a network and the weights of embedded atoms are allocated elsewhere, where no rule is known. So these
 * fail beforehand if there is no room for them. */
bool lrnn_afford_values(lrnn_database *db, uint64_t count);
bool lrnn_afford_embedded_atom(lrnn_database *db, uint32_t predicate);

/* If memory or the budget has run out, and no rule is named yet, adds one to the message: that of the clause, or if
 * that is NULL, the one that gave the network most. */
void lrnn_blame_rule(lrnn_database *db, const lrnn_clause *clause);

#endif

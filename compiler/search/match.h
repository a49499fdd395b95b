/* The search's one matcher: it finds the ways in which the body of a rule or a metarule holds in the shared facts.
 *
 *     matcher *m = matcher_new(s, pattern, (match_options){.knows_head = true, .visit = note, .user = &notes});
 *     for each query: run_match(m, words, steps);        `note` is shown each match
 *
 * Matchers only read the search, so any number of them can run at once. */
#ifndef LRNNC_MATCH_H
#define LRNNC_MATCH_H

#include "search/search.h"

/* ---- Relations ---- */

/* A row is a concept's id, an example, and the arguments. */
enum { CONCEPT_COLUMN, EXAMPLE_COLUMN, FIRST_ARGUMENT_COLUMN, MOST_COLUMNS = LRNN_MAX_ARITY + FIRST_ARGUMENT_COLUMN };

typedef struct {
    uint32_t newest, size;
} bucket;

/* A hash table from an example and one column's value to the chain of rows that may have them. */
typedef struct {
    bucket *buckets;
    uint32_t *older; /* for each row, the next of its chain, or LRNN_NONE */
    uint32_t chain_count;
} column_index;

struct relation {
    uint32_t width, count, capacity, shift;
    uint32_t *rows;
    column_index *indexes; /* for each column; that of the concept is not used */
};

static inline const uint32_t *row_of(const relation *r, uint32_t row) {
    return r->rows + (size_t)row * r->width;
}

/* The concept's tuples as rows, in the same order. It changes nothing if the concept has gained none since the last
 * call, so call it for each concept before threads make matchers. */
const relation *relation_of(const search *s, concept *c);
void relation_free(relation *r);

/* The rows of several concepts together, so that one look-up finds every predicate that a metavariable can take. */
typedef struct {
    const GPtrArray *concepts;
    relation *of_arity[LRNN_MAX_ARITY + 1]; /* each is made when a matcher first needs it */
} merged_relations;

void merged_relations_clear(merged_relations *merged);

/* ---- Matchers ---- */

typedef struct matcher matcher;

typedef struct {
    bool knows_head; /* each run is about one atom of the head */
    bool wants_all;  /* else only one match is sure to be found for each head and each choice of the metavariables */
    uint32_t fan;    /* unless it is 0, each literal takes a sample of about so many of its rows */
    const form_literal *watched; /* NULL, or a literal that reads only the rows that the last run did not see */
    merged_relations *open;      /* what open predicates range over */
    const GArray *restating;     /* NULL, or ids of concepts whose atom with the head's arguments is passed over */
    void (*visit)(void *user, const uint32_t *values); /* gets the slots of each match; may be NULL */
    void *user;
} match_options;

/* `pattern` may leave any metavariable open: as LRNN_NONE, or all with no values at all. */
matcher *matcher_new(const search *s, clause pattern, match_options options);
void matcher_free(matcher *m);

typedef enum { NO_MATCH, MATCHED, CUT_SHORT } match_result;

/* `head` is an example and the head's arguments, or NULL unless the matcher knows its head. A run is cut short if time
 * is up, or after it has read `most_steps` rows. */
match_result run_match(matcher *m, const uint32_t *head, uint64_t most_steps);

/* For `visit`: cuts the present run short. */
void stop_match(matcher *m);

/* The rows that all runs have read. */
uint64_t steps_taken(const matcher *m);

#endif

/* Finds the instances of a form that derive anything, and what they derive. */
#ifndef LRNNC_JOIN_H
#define LRNNC_JOIN_H

#include "search/search.h"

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
 * If the state changes from GOING, what was appended is incomplete. */
void find_candidates(GPtrArray *found, search *s, clause pattern, join_scope scope);

/* For recursion: a join of one clause that keeps its indexes while concepts grow. */
typedef struct join join;

/* `watched` is the number of a positive literal, or LRNN_NONE. */
join *open_join(search *s, clause c, uint32_t watched);
void close_join(join *j);

/* Appends the head of each match that has, at the watched literal, a tuple that the last call did not see. */
void resume_join(GArray *derived, join *j);

/* s->places, grown to the number of tuples. */
uint32_t *tuple_places(search *s);

/* Equal sets have equal digests, in whatever order. */
uint64_t digest_of_tuples(const GArray *tuples);

#endif

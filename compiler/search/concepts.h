/* Predicates that rules define: what they hold, what they need, and what they cost. */
#ifndef LRNNC_CONCEPTS_H
#define LRNNC_CONCEPTS_H

#include "search/fixpoint.h"

/* Without tuples or clauses, as yet. */
concept *add_concept(search *s, const char *name, uint32_t arity);

/* Appends those of `more` that `tuples` lacks. */
void unite_tuples(GArray *tuples, search *s, const GArray *more);

bool is_recursive(clause c);
bool has_recursion(const GArray *clauses);

/* Appends the ids of the concepts that the clause depends on, but for those listed already and those of the data. */
void list_needs(GArray *needs, const search *s, clause c);

typedef struct {
    uint32_t rules, literals, inventions;
} theory_size;

/* Of the clauses and of all the inventions that they need. Those in `paid`, which may be NULL, do not count. */
theory_size size_of_clauses(const search *s, const GArray *clauses, const GArray *paid);
theory_size size_of_clause(const search *s, clause c, const GArray *paid);

/* `ids` are of concepts. */
uint32_t count_inventions(const search *s, const GArray *ids);

static inline bool can_define(const form *f, const listed_atoms *asked) {
    return f->asked ? f->asked == asked : f->head.arity == asked->arity;
}

bool has_clause(const GArray *clauses, clause c);

#endif

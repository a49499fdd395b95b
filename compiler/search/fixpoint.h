/* Derives all that some clauses can, semi-naively: each pass joins only the tuples that are new. */
#ifndef LRNNC_FIXPOINT_H
#define LRNNC_FIXPOINT_H

#include "search/join.h"

/* A clause, and the concept that gains what it derives. */
typedef struct {
    clause clause;
    concept *head;
} derivation;

/* `derivations` holds those. None may negate the head of any. It stops early if the state changes from GOING. */
void derive_all(search *s, const GArray *derivations);

/* Makes the concept SELF hold just what the clauses derive, and returns its tuples. */
GArray *derive_self(search *s, const GArray *clauses, uint32_t arity);

#endif

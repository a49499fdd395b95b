/* What a model tells the runtime about its answer sets. compiler/logic/answer_sets.c explains the predicates.
 *
 * The functions lie in dataset/answer_sets.c, out of the reach of predictors, as they need clingo. */
#ifndef LRNN_ANSWER_SETS_H
#define LRNN_ANSWER_SETS_H

#include "engine/database.h"

enum { LRNN_MOST_ANSWER_SETS = 100000 };

/* A predicate whose atoms may differ between answer sets. Each field is a predicate, or LRNN_NONE if it has none. */
typedef struct {
    uint32_t written;  /* has its facts, and then the values across all sets */
    uint32_t in_set;   /* its atoms in each set, whose number is a last argument */
    uint32_t possible; /* those that some set may have */
    uint32_t absent;   /* those that a grounding of a possible atom negates */
    uint32_t chosen;   /* as `in_set`, but stated from the solver's result */
} lrnn_open_predicate;

/* An aggregate over possible atoms. */
typedef struct {
    lrnn_fold_kind kind;
    uint32_t rule;
    uint32_t tuples, outcomes; /* predicates, whose last `key_count` arguments are its keys */
    uint32_t key_count;
} lrnn_open_aggregate;

typedef struct lrnn_answer_sets {
    bool (*solve)(lrnn_database *db); /* lrnn_find_answer_sets */
    uint32_t numbers;                 /* the predicate of the sets' numbers; LRNN_NONE if nothing is open */
    uint32_t violation;               /* the head of the constraints, or the possible one; LRNN_NONE without any */
    uint32_t domain; /* the `in_set` predicate that stands for the domain if that is open, or LRNN_NONE */
    const lrnn_open_predicate *predicates;
    const lrnn_open_aggregate *aggregates;
    const uint32_t *copied_rules; /* pairs: a written rule, and its copy that derives possible atoms */
    uint32_t predicate_count, aggregate_count, copied_count;
} lrnn_answer_sets;

/* Call it once all facts are stated. It states the sets' numbers and chosen atoms, and gives each set the facts of the
 * open predicates. It fails if there is no answer set, or more than the limit. */
bool lrnn_find_answer_sets(lrnn_database *db);

/* As lrnn_aggregate, but it adds each outcome that some of the possible tuples could give. */
bool lrnn_list_outcomes(lrnn_database *db, uint32_t outcomes, uint32_t demands, const uint32_t *keys);

/* Where the atoms of a written predicate are true or false in each set, or LRNN_NONE if they are the same in all. */
static inline uint32_t lrnn_in_set(const lrnn_model *model, uint32_t predicate) {
    const lrnn_answer_sets *sets = model->logic->answer_sets;
    for (uint32_t i = 0; sets && i < sets->predicate_count; i++)
        if (sets->predicates[i].written == predicate)
            return sets->predicates[i].in_set;
    return LRNN_NONE;
}

/* The reverse: the predicate itself, unless it is the `in_set` of a written one. */
static inline uint32_t lrnn_across_sets(const lrnn_model *model, uint32_t predicate) {
    const lrnn_answer_sets *sets = model->logic->answer_sets;
    for (uint32_t i = 0; sets && i < sets->predicate_count; i++)
        if (sets->predicates[i].in_set == predicate && sets->predicates[i].written != LRNN_NONE)
            return sets->predicates[i].written;
    return predicate;
}

#endif

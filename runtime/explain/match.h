/* Searches for a substitution of one written rule. Groundings keep only their visible atoms, so this is how an
 * explanation learns the hidden ones; and where there is no substitution, it tells how far the best one got.
 *
 * It interprets the tables of engine/explanation.h over the example that a literal grounder has just grounded. */
#ifndef LRNN_MATCH_H
#define LRNN_MATCH_H

#include "engine/database.h"
#include "engine/explanation.h"
#include "engine/grounder.h"

/* A substitution, perhaps partial. */
typedef struct {
    lrnn_words constants; /* for each variable, or LRNN_NONE */
    lrnn_words atoms;     /* for each goal of the body: LRNN_NONE until it is met, then its atom if it has one */
    uint32_t met;         /* how many goals */
    uint32_t failing;     /* the goal that came next */
} lrnn_match;

/* Ready when zeroed and given its first two fields. */
typedef struct {
    lrnn_heap *heap;
    const lrnn_explanation *explanation;

    /* Of the last search. */
    const lrnn_written_rule *rule;
    lrnn_match match;
    bool gave_up; /* it ran out of steps */

    /* Private. */
    lrnn_database *db;
    lrnn_match furthest;
    bool seeks_failure;
    uint32_t older_than, steps_left;
    lrnn_words arguments;
    /* The database again, but with the indexes that searches have called for. */
    lrnn_database indexed;
    lrnn_model model;
    lrnn_logic logic;
    lrnn_names index_names;
    LRNN_ARRAY(lrnn_index_key) index_keys;
    LRNN_ARRAY(lrnn_index) indexes;
} lrnn_matcher;

void lrnn_match_in(lrnn_matcher *matcher, const lrnn_grounder *grounder);
void lrnn_matcher_free(lrnn_matcher *matcher);

/* Completes a grounding of a written rule for `head`. Its hidden atoms will be below `older_than`. */
bool lrnn_match_grounding(lrnn_matcher *matcher, const uint32_t *head, lrnn_grounding_view grounding,
                          uint32_t older_than);

/* Whether the rule's head fits the terms, and its body then fails. If so, the match is the one that got furthest. */
bool lrnn_match_failure(lrnn_matcher *matcher, uint32_t rule, const uint32_t *terms);

static inline const lrnn_goal *lrnn_body_goal(const lrnn_matcher *matcher, uint32_t goal) {
    return &matcher->explanation->goals[matcher->rule->head + 1 + goal];
}

static inline bool lrnn_is_positive(const lrnn_goal *goal) {
    return goal->kind == LRNN_GOAL_ATOM && !(goal->flags & LRNN_GOAL_NEGATED);
}

static inline bool lrnn_is_variable(uint32_t term) {
    return term >= LRNN_VARIABLE(0);
}

/* The constant that the match gives an argument, or else its variable. */
uint32_t lrnn_matched_term(const lrnn_matcher *matcher, const lrnn_goal *goal, uint32_t argument);
const char *lrnn_variable_name(const lrnn_matcher *matcher, uint32_t term);

#endif

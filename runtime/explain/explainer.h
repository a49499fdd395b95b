/* What the files of the explainer share. Its users include explain.h. */
#ifndef LRNN_EXPLAINER_H
#define LRNN_EXPLAINER_H

#include "explain/explain.h"
#include "explain/trace.h"

/* ---- Matching a rule (match.c) ---- */

/* Searches for a substitution of one written rule. Groundings keep only their visible atoms, so this is how an
 * explanation learns the hidden ones. Where there is no substitution, it tells how far the best one got. */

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
    lrnn_database *db; /* of the example */
    uint32_t set;      /* the number of the answer set in which failures are sought, where that matters */

    /* Of the last search. */
    const lrnn_rule *rule;
    lrnn_match match;
    bool gave_up; /* it ran out of steps */

    /* Private. */
    lrnn_match furthest;
    bool seeks_failure;
    uint32_t older_than, steps_left;
} lrnn_matcher;

void lrnn_matcher_free(lrnn_matcher *matcher);

/* Finds the hidden atoms of a grounding of a written rule for `head`, among the atoms with ids below `older_than`. */
bool lrnn_match_grounding(lrnn_matcher *matcher, const uint32_t *head, lrnn_grounding_view grounding,
                          uint32_t older_than);

/* Whether the rule's head fits the terms, and its body then fails. If so, the match is the one that got furthest. */
bool lrnn_match_failure(lrnn_matcher *matcher, uint32_t rule, const uint32_t *terms);

static inline bool lrnn_is_positive(const lrnn_goal *goal) {
    return goal->kind == LRNN_GOAL_ATOM && !(goal->flags & (LRNN_GOAL_NEGATED | LRNN_GOAL_AGGREGATED));
}

static inline bool lrnn_is_variable(uint32_t term) {
    return term >= LRNN_VARIABLE(0);
}

/* The constant that the match gives an argument, or else its variable. */
uint32_t lrnn_matched_term(const lrnn_matcher *matcher, const lrnn_goal *goal, uint32_t argument);
const char *lrnn_variable_name(const lrnn_matcher *matcher, uint32_t term);

/* ---- Drafting a report (report.c) ---- */

typedef struct {
    lrnn_step step;
    uint32_t first_child, last_child, next_sibling;
    uint32_t subject;   /* in a proof, the atom; of a failure, where its predicate and terms start in `patterns` */
    uint32_t next, end; /* the candidates that may yet become its children */
} lrnn_step_draft;

/* A grounding of a written rule, or a rule to attempt. */
typedef struct {
    uint32_t head, number;
    double effect, strength; /* the second breaks ties */
} lrnn_candidate;

typedef struct {
    double credit;     /* the effects of the groundings in which it is hidden */
    double correction; /* to its effect as a visible fact */
    bool is_proved, is_proved_hidden;
} lrnn_atom_note;

struct lrnn_explainer {
    lrnn_heap *heap;
    const lrnn_model *model;
    const lrnn_parameters *parameters;
    lrnn_explain_limits limits;
    const lrnn_grounder *grounder;
    lrnn_tracer *tracer;               /* of the first member. Its probes serve them all */
    LRNN_ARRAY(lrnn_tracer *) tracers; /* for each member of the ensemble */
    lrnn_matcher matcher;

    lrnn_report report;
    lrnn_arena arena;
    LRNN_ARRAY(lrnn_step_draft) drafts;
    LRNN_ARRAY(lrnn_candidate) candidates;
    lrnn_words queue; /* the drafts that have yet to get their first child */

    /* Of a proof. */
    LRNN_ARRAY(double) effects; /* at each grounding's number */
    LRNN_ARRAY(lrnn_atom_note) notes;
    lrnn_id_map noted;     /* from an atom to its note */
    lrnn_words runners_up; /* a heap of drafts, by their next candidates */

    /* Of a failure. */
    lrnn_words patterns;
    lrnn_names tried;

    lrnn_characters spelling, name;
    LRNN_ARRAY(double) numbers;
};

static inline uint32_t lrnn_limit_or(uint32_t given, uint32_t otherwise) {
    return given ? given : otherwise;
}

/* False after a failure. The calls below then give harmless results, so a caller checks once in a while. */
static inline bool lrnn_explainer_is_ok(const lrnn_explainer *x) {
    return x->heap->error.status == LRNN_OK;
}

void lrnn_begin_report(lrnn_explainer *x);
const lrnn_report *lrnn_finish_report(lrnn_explainer *x);

/* The new draft, or LRNN_NONE. */
uint32_t lrnn_draft_step(lrnn_explainer *x, uint32_t parent, lrnn_step step);

/* With the matcher's rule and substitution. */
uint32_t lrnn_draft_match(lrnn_explainer *x, uint32_t parent, lrnn_step step);

/* Sorts the candidates from `first` on, the strongest first. */
void lrnn_rank_candidates(lrnn_explainer *x, uint32_t first);

/* Adds to x->spelling. */
void lrnn_append_text(lrnn_explainer *x, const char *text);

/* What these return lasts as long as the report. A goal is spelt under the matcher's substitution. */
const char *lrnn_keep_text(lrnn_explainer *x, const char *text);
const char *lrnn_keep_atom(lrnn_explainer *x, uint32_t atom);
const char *lrnn_keep_goal(lrnn_explainer *x, const lrnn_goal *goal);

/* ---- Answer sets (sets.c). A set has a position, from 0, and a number, which is a constant. ---- */

/* 0 if the written predicate's atoms are the same in all. */
uint32_t lrnn_count_sets(const lrnn_explainer *x, uint32_t predicate);
uint32_t lrnn_set_number(const lrnn_explainer *x, uint32_t position);

/* Of a written atom that has been wired; LRNN_NONE if it is false there. */
uint32_t lrnn_atom_in_set(const lrnn_explainer *x, uint32_t atom, uint32_t number);

void lrnn_draft_set(lrnn_explainer *x, uint32_t parent, uint32_t position);

#endif

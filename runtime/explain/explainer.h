/* What the parts of an explainer share. Steps are drafted in any order, and put in that of the report at the end. */
#ifndef LRNN_EXPLAINER_H
#define LRNN_EXPLAINER_H

#include "data/arena.h"
#include "explain/explain.h"
#include "explain/id_map.h"
#include "explain/match.h"
#include "explain/trace.h"
#include "explain/written.h"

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
    double borrowed;   /* the effects of the groundings in which it is hidden */
    double correction; /* to its effect as a visible fact */
    bool is_proved, is_proved_hidden;
} lrnn_atom_note;

struct lrnn_explainer {
    lrnn_heap *heap;
    const lrnn_model *model;
    const lrnn_explanation *explanation;
    const lrnn_parameters *parameters;
    lrnn_explain_limits limits;
    const lrnn_grounder *grounder;
    lrnn_tracer *tracer;
    lrnn_matcher matcher;

    lrnn_report report;
    lrnn_arena arena;
    LRNN_ARRAY(lrnn_step_draft) drafts;
    LRNN_ARRAY(lrnn_candidate) candidates;
    lrnn_words queue; /* of the drafts whose first children are due */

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
    LRNN_ARRAY(lrnn_binding) bindings;
};

static inline uint32_t lrnn_limit_or(uint32_t given, uint32_t otherwise) {
    return given ? given : otherwise;
}

/* After a failure these give harmless results, and the heap's error is set. */

static inline bool lrnn_explains_on(const lrnn_explainer *x) {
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

/* Leaves the probe's values in `numbers`, with its gradients after them. Returns its size, or 0 for LRNN_NONE. */
uint32_t lrnn_read_probe(lrnn_explainer *x, lrnn_probe probe);

/* What these return lasts as long as the report. A goal is spelt under the matcher's substitution. */
const char *lrnn_keep_text(lrnn_explainer *x, const char *text);
const char *lrnn_keep_atom(lrnn_explainer *x, uint32_t atom);
const char *lrnn_keep_goal(lrnn_explainer *x, const lrnn_goal *goal);
lrnn_elements lrnn_keep_elements(lrnn_explainer *x, lrnn_probe probe, bool gradient);

/* ---- Effects, once the tracer has gone backward. ---- */

/* Gradient times value, summed over the elements; 0 for LRNN_NONE. */
double lrnn_effect_of(lrnn_explainer *x, lrnn_probe probe);

/* Fills `effects` and the report's facts. */
bool lrnn_weigh_proof(lrnn_explainer *x);

/* NULL if memory runs out. Good until the next call. */
lrnn_atom_note *lrnn_note_of(lrnn_explainer *x, uint32_t atom);

/* The grounding of a written rule that first made the atom true. All it rests on is older than its head. */
lrnn_candidate lrnn_oldest_grounding(const lrnn_explainer *x, uint32_t atom);

#endif

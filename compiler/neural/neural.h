/* Rule families: scalar rules that differ only in weights, and in predicates that are true of the same atoms, become
 * one rule with a vector lane for each. They then share one join, and their neurons are computed side by side. */
#ifndef LRNNC_NEURAL_H
#define LRNNC_NEURAL_H

#include "base/program.h"
#include "logic/plan.h"

/* Adds internal predicates, rules and weights to the program, and returns the rules that then do the work of those in
 * `order`; or NULL if there is no family. They give the same values and gradients, and touch the same weights, for any
 * example that has no fact or query on a predicate marked in_family. */
GPtrArray *form_families(context *ctx, program *prog, const stratification *order);

void print_families(GString *out, const program *prog);

/* ---- Between the files of this pass. ---- */

/* Predicates whose rules have the same forms, and which therefore hold for the same arguments. */
typedef struct {
    GPtrArray *members; /* of predicate; if just one, it is left as it is */
    predicate *packed;
} predicate_class;

typedef struct {
    context *ctx;
    program *prog;
    const stratification *order;
    uint32_t *weight_uses;
    /* For each predicate. */
    bool *stands_alone;
    predicate_class **class_of;
    uint32_t *lane_of;
    GPtrArray **groups_of; /* of lists of rule: its rules by form, in an order that its whole class shares */
} family_search;

/* Sets class_of, lane_of and groups_of. */
void classify_predicates(family_search *search);

/* Whether the weight serves just one place, so that it can be a lane of a vector. */
static inline bool is_private(const family_search *search, const weight *w) {
    return search->weight_uses[w->id] == 1;
}

/* Whether the rules of one group, in a predicate that stands alone, become a family. */
bool forms_family(const family_search *search, const GPtrArray *group);

/* ---- Layout ---- */

/* Gives each weight its place in the one flat block of parameters (see engine/model.h). */

typedef struct {
    uint32_t first_learnable, family_weights_end, parameter_count;
    uint32_t *offsets; /* for each weight; if it is per_atom, the number of its embedding */
} parameter_layout;

parameter_layout lay_out_weights(context *ctx, const program *prog);

/* ---- Traits ---- */

/* The rows of the written predicates and rules, with just these fields: range, target_arguments, ends_in_sigmoid,
 * least_anchors, has_order and gives_types; is_anchor and is_pinned. */
typedef struct {
    lrnn_predicate *predicates;
    lrnn_rule *rules;
} template_traits;

template_traits find_traits(context *ctx, const program *written);

/* ---- Rewrite ---- */

/* Spells out what a rule gives its atom, and rewrites that into a cheaper expression of the same value. */

/* The head weight times the aggregate; or, for a rule without a visible literal, the value of its facts. */
expr *contribution_of(context *ctx, const rule *r);

/* Moves work out of the aggregation, where it is done once for each grounding: matrices out of a sum or an average,
 * and offsets and increasing functions out of a maximum or a minimum. Fixed scalars become numbers.
 * Without `optimise` it only brings the rule's last function to the top, where a loss finds it at any level. */
expr *rewrite_contribution(context *ctx, const rule *r, const expr *contribution, bool optimise);

#endif

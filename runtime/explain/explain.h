/* Explains one atom of the example that a literal grounder has just grounded: its proof, and its main facts.
 *
 *     lrnn_explain_in(explainer, grounder);
 *     const lrnn_report *report = lrnn_explain_atom(explainer, atom);
 *
 * An effect is a value times the query's gradient there: to first order, how much of the query is owed to it. */
#ifndef LRNN_EXPLAIN_H
#define LRNN_EXPLAIN_H

#include "data/reader.h"
#include "engine/model.h"
#include "engine/wiring.h"
#include "lrnn.h"
#include "weights/parameters.h"

typedef enum {
    LRNN_STEP_ATOM,      /* a true atom; its children are groundings */
    LRNN_STEP_GROUNDING, /* its children are its literals */
    LRNN_STEP_TEST,      /* a special or negated literal that holds */
    LRNN_STEP_FAILURE,   /* a literal that does not hold; its children are attempts */
    LRNN_STEP_ATTEMPT,   /* a rule that fails; its children are the literals that hold, then the one that does not */
} lrnn_step_kind;

typedef struct {
    const char *variable, *constant;
} lrnn_binding;

typedef struct {
    const double *elements; /* NULL where there is no value */
    uint32_t size;
} lrnn_elements;

typedef struct {
    lrnn_step_kind kind;
    uint32_t parent, depth; /* the first step has the parent LRNN_NONE and the depth 0 */
    const char *text;       /* the literal; NULL for a grounding or an attempt, which have a rule */
    const lrnn_rule *rule;
    const lrnn_binding *bindings;
    uint32_t binding_count;
    lrnn_elements value; /* a grounding's is that of its rule neuron */
    double effect;
    bool has_effect;
    bool is_fact, is_hidden;
    bool is_repeat;    /* its children are those of another step */
    const char *cause; /* of a failure that has no attempts, or of an attempt that was given up */
    uint32_t omitted;  /* groundings or attempts beyond the limits */
} lrnn_step;

typedef struct {
    const char *text;
    lrnn_elements value, gradient; /* a fact that is only hidden has neither */
    double effect;
} lrnn_ranked_fact;

/* Good until the explainer's next call. */
typedef struct {
    uint32_t element;                   /* of the query, which the effects are on */
    LRNN_ARRAY(lrnn_step) steps;        /* each before its children, which come strongest first */
    LRNN_ARRAY(lrnn_ranked_fact) facts; /* strongest first */
    uint32_t omitted_facts;
} lrnn_report;

typedef struct lrnn_explainer lrnn_explainer;

lrnn_explainer *lrnn_explainer_new(lrnn_heap *heap, const lrnn_parameters *parameters, lrnn_explain_limits limits);
void lrnn_explainer_free(lrnn_explainer *x);

/* Call it for each example, before those below. */
void lrnn_explain_in(lrnn_explainer *x, const lrnn_grounder *grounder);

/* The atom must be wired. Both give NULL on failure. */
const lrnn_report *lrnn_explain_atom(lrnn_explainer *x, uint32_t atom);

/* For terms, spelt as `text`, that no true atom matches. */
const lrnn_report *lrnn_explain_failure(lrnn_explainer *x, uint32_t predicate, const uint32_t *terms, const char *text);

/* For a query whose matches all lack the types of its variables. */
const lrnn_report *lrnn_explain_lack_of_types(lrnn_explainer *x, const char *text);

/* ---- Questions ---- */

/* An atom that a user asks about, perhaps with variables, in an example that is grounded already.
 * Ready when zeroed and given its heap. */
typedef struct {
    lrnn_heap *heap;
    uint32_t predicate;
    lrnn_characters spelling;

    /* Of the example last asked. */
    uint32_t terms[LRNN_MAX_ARITY];
    bool has_new_constant;    /* one that neither the example nor the template mentions */
    bool lacks_types;         /* there are no answers, but would be if its variables had no types */
    lrnn_answer_list answers; /* all of them true, and wired; facts are among them */

    /* Private. */
    lrnn_atom atom;
    lrnn_chunk chunk;
} lrnn_question;

/* Reads text such as "p(a,X)". `origin` stands for the file in messages. Fails if the template lacks the predicate. */
bool lrnn_read_asking(lrnn_question *asking, const lrnn_model *model, const char *text, const char *origin);

/* The same, but "p/2" stands for all atoms of that predicate, and so does "p" if only one has that name. */
bool lrnn_read_asking_or_predicate(lrnn_question *asking, const lrnn_model *model, const char *text,
                                   const char *origin);

/* Derives more in the example that a literal grounder has just grounded. Its network stays as it is. */
bool lrnn_ask_example(lrnn_question *asking, const lrnn_grounder *grounder);

void lrnn_asking_free(lrnn_question *asking);

/* ---- Atoms as they are written ---- */

/* A literal grounder's atoms and groundings in the terms of the template as it is written.
 *
 * The compiler gives a rule that aggregates by softmax an internal head, its score, and adds internal rules that lead
 * from the scores to the written head. It also keeps the values of _eval literals in internal atoms. And an atom
 * that differs between answer sets has an internal one in each, which these functions treat like a score. */

/* Of a score, the predicate that its rule was written for; otherwise the atom's own. */
uint32_t lrnn_written_predicate(const lrnn_grounder *grounder, uint32_t atom);

/* Of a score, the written head if that has been derived, or else LRNN_NONE; otherwise the atom itself. */
uint32_t lrnn_written_atom(const lrnn_grounder *grounder, uint32_t atom);

/* If the grounding hands a score's share to the written head, that score; otherwise LRNN_NONE. */
uint32_t lrnn_shared_score(const lrnn_grounder *grounder, lrnn_grounding_view grounding);

/* The constant that is the number of an internal atom's answer set, or LRNN_NONE. */
uint32_t lrnn_set_of(const lrnn_grounder *grounder, uint32_t atom);

/* Replaces `out`, as the functions of data/reader.h do. */
bool lrnn_spell_written_atom(lrnn_heap *heap, lrnn_characters *out, const lrnn_grounder *grounder, uint32_t atom);

#endif

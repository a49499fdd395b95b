/* What a generated file tells of its rules as they are written. Only explanations read it, and predictors lack it. */
#ifndef LRNN_EXPLANATION_H
#define LRNN_EXPLANATION_H

#include "engine/logic.h"

typedef enum {
    LRNN_GOAL_ATOM,
    LRNN_GOAL_DOMAIN, /* left unsaid: the variable is a constant of some true atom */
    LRNN_GOAL_TYPE,   /* left unsaid: the variable has the type that follows it */
    LRNN_GOAL_EQ,     /* from here on, the special literals */
    LRNN_GOAL_NEQ,
    LRNN_GOAL_LT,
    LRNN_GOAL_LEQ,
    LRNN_GOAL_GT,
    LRNN_GOAL_GEQ,
    LRNN_GOAL_ALLDIFF,
    LRNN_GOAL_IN,
    LRNN_GOAL_MAXCARD,
    LRNN_GOAL_NEXT,
    LRNN_GOAL_ADD,
    LRNN_GOAL_SUB,
    LRNN_GOAL_MOD,
    LRNN_GOAL_TRUE,
    LRNN_GOAL_FALSE,
    LRNN_GOAL_EVAL, /* any of the _eval literals */
} lrnn_goal_kind;

enum {
    LRNN_GOAL_VISIBLE = 1,
    LRNN_GOAL_NEGATED = 2,
    LRNN_GOAL_LISTS = 4, /* an @in that can supply the values of its first argument */
};

typedef struct {
    uint8_t kind, flags;
    uint32_t name; /* a predicate; or, of a special literal, an index in `names` */
    uint32_t arity;
    uint32_t terms; /* where they start: constants, and LRNN_VARIABLE(n) */
} lrnn_goal;

/* A variable's name and, if it is a "_" under "!", the type that it asks for or LRNN_NONE. */
typedef struct {
    uint32_t name, type;
} lrnn_written_variable;

typedef struct {
    lrnn_wire *neuron; /* adds the rule neuron of one grounding; NULL if no literal is visible */
    const uint32_t *site;
    uint32_t head, body_count; /* the goals of the body follow that of the head */
    uint32_t variables, variable_count;
} lrnn_written_rule;

typedef struct {
    uint32_t rule_count; /* the template's own rules, which come first among the model's */
    const lrnn_written_rule *rules;
    const lrnn_goal *goals;
    const uint32_t *terms;
    const lrnn_written_variable *variables;
    const char *const *names;

    /* Stages that only the rule neurons need, and only forward. They are numbered on from the model's. */
    uint32_t stage_count, cache_count;
    const lrnn_stage *stages;
} lrnn_explanation;

/* Defined by the generated file. */
extern const lrnn_explanation lrnn_compiled_explanation;

#endif

/* What a generated file tells of its statements, so that some can be left out. Only pruning reads it.
 *
 * A predicate's atom neuron depends on which rules it has: on their shapes, and in `fuzzy` on their number and weights.
 * It stays as it is while enough of its *anchors* do. Then a rule that never fires is the same as one never written. */
#ifndef LRNN_OUTLINE_H
#define LRNN_OUTLINE_H

#include "engine/model.h"

enum {
    LRNN_RULE_ANCHOR = 1,
    LRNN_RULE_PINNED = 2, /* it goes only with its predicate */
};

typedef struct {
    uint32_t least_anchors;
    bool has_order;    /* the order of its rules has a meaning */
    bool gives_types;  /* to constants, which other statements may rely on; so it always stays */
    bool is_recursive; /* so the rules that are left might not tell its shape */
} lrnn_predicate_outline;

/* Either may be LRNN_NONE: the rule in a fact or a declaration, and both in the first statement. */
typedef struct {
    uint32_t predicate, rule;
} lrnn_piece_owner;

typedef struct {
    const uint8_t *rule_flags; /* of the template's own rules */
    const lrnn_predicate_outline *predicates;
    const lrnn_piece_owner *owners; /* of the pieces of the model's listing */
} lrnn_outline;

/* Defined by the generated file. */
extern const lrnn_outline lrnn_compiled_outline;

#endif

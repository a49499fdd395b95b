/* A model with some of its rules switched off: their joins never run, so they derive nothing and count in no average.
 * It keeps the stages and the layout of weights, so one block of parameters serves it and the whole model alike. */
#ifndef LRNN_MASK_H
#define LRNN_MASK_H

#include "data/arena.h"
#include "engine/explanation.h"
#include "engine/outline.h"

/* A template's own rules. */
typedef struct {
    const lrnn_model *model;
    const lrnn_explanation *written;
    const lrnn_outline *outline;
    uint32_t *first_rule, *next_rule; /* of each predicate, and after each rule, up to LRNN_NONE */
    bool *is_root;                    /* for each predicate: it stays, though no rule may read it */
} lrnn_rulebook;

/* Zeroed items that last as long as the arena, or NULL. */
void *lrnn_prune_array(lrnn_heap *heap, lrnn_arena *arena, size_t count, size_t size);

/* Fills in all but the first three fields. The roots are those that give types. False if memory runs out. */
bool lrnn_index_rules(lrnn_rulebook *book, lrnn_heap *heap, lrnn_arena *arena);

static inline uint32_t lrnn_head_of(const lrnn_rulebook *book, uint32_t rule) {
    return book->model->rules[rule].written_head;
}

/* The goals of its body, up to `end`. */
static inline const lrnn_goal *lrnn_body_of(const lrnn_goal **end, const lrnn_rulebook *book, uint32_t rule) {
    const lrnn_goal *first = book->written->goals + book->written->rules[rule].head + 1;
    *end = first + book->written->rules[rule].body_count;
    return first;
}

/* It must not move once made. */
typedef struct {
    lrnn_model model;
    bool *keeps;      /* for each rule */
    uint32_t *depths; /* for each predicate: how many rules it lies beneath a root, or LRNN_NONE if it has gone */
    bool *is_read;    /* for each predicate: by a rule that is kept */
    uint32_t rule_count;

    /* Private. */
    lrnn_logic logic;
    lrnn_program program;
} lrnn_mask;

/* Keeps those of the `wanted` rules, or of all if that is NULL, that a root needs. False if memory runs out. */
bool lrnn_make_mask(lrnn_mask *mask, lrnn_heap *heap, lrnn_arena *arena, const lrnn_rulebook *book, const bool *wanted);

#endif

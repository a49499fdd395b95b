/* Stops a rule that takes more memory, groundings or time than an example may, and names that rule. */
#include "engine/database.h"

#include <stdio.h>

#define LEAST_EXAMPLE_BYTES ((uint64_t)2 << 30)

enum {
    EXAMPLES_PER_MACHINE = 12,
    BYTES_PER_GROUNDING = 128,
    TRIES_PER_GROUNDING = 16,
    BYTES_PER_INPUT = 1024,
    GROUNDINGS_PER_INPUT = 16,
    ELEMENTS_PER_GROUNDING = 16, /* a grounding weighs as much as so many elements of its head's value */
};

static size_t bytes_within_reach(uint64_t bytes) {
    return bytes < SIZE_MAX ? (size_t)bytes : SIZE_MAX;
}

void lrnn_set_budget(lrnn_budget *budget, uint64_t machine_bytes, uint64_t most_bytes, uint64_t most_groundings) {
    const uint64_t share = machine_bytes / EXAMPLES_PER_MACHINE;
    const uint64_t example_bytes = share > LEAST_EXAMPLE_BYTES ? share : LEAST_EXAMPLE_BYTES;
    budget->most_bytes = bytes_within_reach(most_bytes ? most_bytes : machine_bytes / 4 * 3);
    budget->example_bytes = most_bytes || most_groundings ? 0 : bytes_within_reach(example_bytes);
    budget->groundings = most_groundings ? most_groundings : example_bytes / BYTES_PER_GROUNDING;
    budget->groundings_per_input = most_groundings ? 0 : GROUNDINGS_PER_INPUT;
}

static uint64_t groundings_allowed(const lrnn_database *db) {
    const lrnn_budget *budget = db->heap->allocator.budget;
    const uint64_t most = UINT64_MAX / TRIES_PER_GROUNDING;
    return budget && budget->groundings < most ? budget->groundings + budget->groundings_per_input * db->input_count
                                               : most;
}

size_t lrnn_renew_budget(lrnn_database *db) {
    const lrnn_budget *budget = db->heap->allocator.budget;
    db->groundings_left = groundings_allowed(db);
    db->tries_left = db->groundings_left * TRIES_PER_GROUNDING;
    db->is_blamed = false;
    db->embedded_bytes = 0;
    if (!budget || !budget->example_bytes)
        return 0;
    return bytes_within_reach((uint64_t)db->heap->used + budget->example_bytes + BYTES_PER_INPUT * db->input_count);
}

/* An evaluator keeps its room from example to example, so only the growth counts. */
bool lrnn_afford_values(lrnn_database *db, uint64_t count) {
    const uint64_t bytes = 2 * count * LRNN_MODEL(db)->real_size; /* with their adjoints */
    if (bytes <= db->afforded_value_bytes)
        return true;
    if (!lrnn_can_afford(db->heap, bytes - db->afforded_value_bytes))
        return false;
    db->afforded_value_bytes = bytes;
    return true;
}

/* The weights' own heap counts them towards the total, so here they count only towards the example's limit. */
bool lrnn_afford_embedded_atom(lrnn_database *db, uint32_t predicate) {
    db->embedded_bytes += (uint64_t)lrnn_size(LRNN_MODEL(db)->predicates[predicate].shape) * LRNN_MODEL(db)->real_size;
    return !db->heap->limit || db->embedded_bytes < db->heap->limit / 2 ||
           lrnn_can_afford(db->heap, 2 * db->embedded_bytes);
}

bool lrnn_refuse_tries(lrnn_database *db) {
    db->tries_left = 0;
    return lrnn_fail(&db->heap->error, LRNN_NO_MEMORY,
                     "joins tried more rows than the budget of %llu groundings (%s) allows",
                     (unsigned long long)groundings_allowed(db), db->heap->allocator.budget->groundings_option);
}

static uint32_t heaviest_rule(const lrnn_database *db, bool counts_width) {
    const lrnn_model *model = LRNN_MODEL(db);
    uint64_t *loads = memset(db->rule_loads, 0, model->rule_count * sizeof *loads);
    uint32_t heaviest = LRNN_NONE;
    for (uint32_t at = 0; at < db->groundings.count;) {
        const uint32_t id = db->groundings.items[at + LRNN_GROUNDING_RULE] & ~LRNN_DROPPED;
        const lrnn_rule *rule = &model->rules[id];
        loads[id] += ELEMENTS_PER_GROUNDING + (counts_width ? lrnn_size(model->predicates[rule->head].shape) : 0);
        heaviest = heaviest == LRNN_NONE || loads[id] > loads[heaviest] ? id : heaviest;
        at += LRNN_GROUNDING_BODY + rule->visible_count;
    }
    return heaviest;
}

/* The loops of the rule's longest join. */
static const char *loops_of_rule(const lrnn_program *program, uint32_t rule) {
    const char *longest = NULL;
    for (const lrnn_stratum *s = program->strata; s < program->strata + program->stratum_count; s++)
        for (uint32_t i = s->first_clause; i < s->first_clause + s->clause_count; i++) {
            const char *loops = program->clauses[i].loops;
            if (program->clauses[i].rule == rule && loops && (!longest || strlen(loops) > strlen(longest)))
                longest = loops;
        }
    return longest;
}

static LRNN_COLD void name_rule(lrnn_database *db, uint32_t id, const char *loops) {
    const lrnn_rule *rule = &LRNN_MODEL(db)->rules[id];
    char *message = db->heap->error.message;
    const size_t length = strlen(message);
    snprintf(message + length, sizeof db->heap->error.message - length, ", in the rule at %.200s, %.300s%s%.250s",
             rule->place, rule->text, loops ? " Its rows multiply as " : "", loops ? loops : "");
    db->is_blamed = true;
}

static LRNN_COLD void name_heaviest_rule(lrnn_database *db, bool counts_width) {
    const uint32_t rule = heaviest_rule(db, counts_width);
    if (rule != LRNN_NONE)
        name_rule(db, rule, loops_of_rule(db->program, rule));
}

/* The rule that takes the last grounding need not be the one that took the others. */
LRNN_COLD bool lrnn_refuse_groundings(lrnn_database *db) {
    if (lrnn_failed(db))
        return false;
    lrnn_fail(&db->heap->error, LRNN_NO_MEMORY, "the budget of %llu groundings (%s) is spent",
              (unsigned long long)groundings_allowed(db), db->heap->allocator.budget->groundings_option);
    name_heaviest_rule(db, false);
    return false;
}

void lrnn_blame_rule(lrnn_database *db, const lrnn_clause *clause) {
    if (db->heap->error.status != LRNN_NO_MEMORY || db->is_blamed)
        return;
    if (clause)
        name_rule(db, clause->rule, clause->loops);
    else
        name_heaviest_rule(db, true);
}

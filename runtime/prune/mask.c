#include "prune/prune.h"

void *lrnn_prune_array(lrnn_heap *heap, lrnn_arena *arena, size_t count, size_t size) {
    const size_t bytes = (count + 1) * size;
    void *zeros = lrnn_allocate(heap, bytes), *items = zeros ? lrnn_arena_copy(heap, arena, zeros, bytes) : NULL;
    lrnn_release(heap, zeros, bytes);
    return items;
}

bool lrnn_index_rules(lrnn_rulebook *book, lrnn_heap *heap, lrnn_arena *arena) {
    const uint32_t predicate_count = book->model->predicate_count;
    if (!(book->is_root = lrnn_prune_array(heap, arena, predicate_count, sizeof(bool))))
        return false;
    for (uint32_t predicate = 0; predicate < predicate_count; predicate++)
        book->is_root[predicate] = book->model->predicates[predicate].gives_types;
    return true;
}

/* Breadth first. `queue` has room for every predicate. */
static void keep_what_is_needed(lrnn_mask *mask, uint32_t *queue, const lrnn_rulebook *book, const bool *wanted) {
    uint32_t count = 0;
    for (uint32_t predicate = 0; predicate < book->model->predicate_count; predicate++) {
        mask->depths[predicate] = book->is_root[predicate] ? 0 : LRNN_NONE;
        if (book->is_root[predicate])
            queue[count++] = predicate;
    }
    for (uint32_t at = 0; at < count; at++) {
        for (uint32_t rule = book->model->predicates[queue[at]].first_rule; rule != LRNN_NONE;
             rule = book->model->rules[rule].next_rule) {
            if (wanted && !wanted[rule])
                continue;
            mask->keeps[rule] = true;
            mask->rule_count++;
            for (const lrnn_goal *end, *goal = lrnn_body_of(&end, book, rule); goal < end; goal++) {
                if (goal->kind != LRNN_GOAL_ATOM)
                    continue;
                mask->is_read[goal->predicate] = true;
                if (mask->depths[goal->predicate] != LRNN_NONE)
                    continue;
                mask->depths[goal->predicate] = mask->depths[queue[at]] + 1;
                queue[count++] = goal->predicate;
            }
        }
    }
}

static bool mask_facts(lrnn_mask *mask, lrnn_heap *heap, lrnn_arena *arena, const lrnn_logic *whole) {
    lrnn_template_fact *facts = lrnn_prune_array(heap, arena, whole->fact_count, sizeof *facts);
    mask->logic.facts = facts;
    mask->logic.fact_count = 0;
    for (uint32_t i = 0; facts && i < whole->fact_count; i++)
        if (mask->depths[whole->facts[i].predicate] != LRNN_NONE)
            facts[mask->logic.fact_count++] = whole->facts[i];
    return facts;
}

static void join_nothing(lrnn_database *db, const uint32_t *site) {
    (void)db, (void)site;
}

/* A clause keeps its place and its trigger, which other joins of its recursion count on to start their rounds. The
 * compiler's own rules stay: nothing reads what they derive but the rule that they serve. */
static bool mask_clauses(lrnn_mask *mask, lrnn_heap *heap, lrnn_arena *arena, const lrnn_rulebook *book) {
    static const uint32_t no_needs[] = {LRNN_NONE};
    const lrnn_program *whole = book->model->logic->plain;
    const lrnn_stratum *last = &whole->strata[whole->stratum_count - 1];
    const uint32_t count = last->first_clause + last->clause_count;
    lrnn_clause *clauses = lrnn_prune_array(heap, arena, count, sizeof *clauses);
    for (uint32_t i = 0; clauses && i < count; i++) {
        clauses[i] = whole->clauses[i];
        if (clauses[i].rule < book->model->written_rule_count && !mask->keeps[clauses[i].rule]) {
            clauses[i].join = join_nothing;
            clauses[i].needs = no_needs;
        }
    }
    mask->program = *whole;
    mask->program.clauses = clauses;
    mask->logic.plain = &mask->program;
    return clauses;
}

bool lrnn_make_mask(lrnn_mask *mask, lrnn_heap *heap, lrnn_arena *arena, const lrnn_rulebook *book,
                    const bool *wanted) {
    const lrnn_model *whole = book->model;
    *mask = (lrnn_mask){.model = *whole, .logic = *whole->logic};
    mask->model.logic = &mask->logic;
    mask->model.digest = NULL;
    uint32_t *queue = lrnn_prune_array(heap, arena, whole->predicate_count, sizeof *queue);
    if (!queue || !(mask->depths = lrnn_prune_array(heap, arena, whole->predicate_count, sizeof(uint32_t))) ||
        !(mask->is_read = lrnn_prune_array(heap, arena, whole->predicate_count, sizeof(bool))) ||
        !(mask->keeps = lrnn_prune_array(heap, arena, book->model->written_rule_count, sizeof(bool))))
        return false;
    keep_what_is_needed(mask, queue, book, wanted);
    if (mask->rule_count < book->model->written_rule_count) /* a family holds for all its members or for none */
        mask->logic.with_families = NULL;
    return mask_facts(mask, heap, arena, whole->logic) && mask_clauses(mask, heap, arena, book);
}

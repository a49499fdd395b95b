#include "engine/wiring.h"

static bool is_variable(uint32_t term) {
    return term >= LRNN_VARIABLE(0);
}

/* Of the ways to ask for the predicate, the one that uses most of what is bound. NULL if it is derived whole. */
static const lrnn_demand_pattern *best_pattern(const lrnn_program *program, uint32_t predicate, uint64_t bound) {
    const lrnn_stratum *stratum = &program->strata[program->stratum_of[predicate]];
    const lrnn_demand_pattern *best = NULL;
    for (uint32_t i = 0; i < stratum->pattern_count; i++) {
        const lrnn_demand_pattern *pattern = &program->patterns[stratum->first_pattern + i];
        if (pattern->predicate == predicate && pattern->bound == bound)
            return pattern;
        if (pattern->predicate == predicate && !(pattern->bound & ~bound) &&
            (!best || __builtin_popcountll(pattern->bound) > __builtin_popcountll(best->bound)))
            best = pattern;
    }
    return best;
}

void lrnn_derive_matches(lrnn_database *db, uint32_t predicate, const uint32_t *terms, uint64_t bound) {
    const lrnn_demand_pattern *pattern = best_pattern(db->program, predicate, bound);
    if (!pattern) {
        lrnn_complete(db, predicate);
        return;
    }
    uint32_t key[LRNN_MAX_ARITY], width = 0;
    for (uint64_t rest = pattern->bound; rest; rest &= rest - 1)
        key[width++] = terms[__builtin_ctzll(rest)];
    lrnn_demand(db, pattern->relation, key);
}

static bool matches_query(const uint32_t *row, const uint32_t *terms, uint32_t arity) {
    for (uint32_t i = 0; i < arity; i++) {
        uint32_t first = 0;
        while (terms[first] != terms[i])
            first++;
        if (row[i] != (is_variable(terms[i]) ? row[first] : terms[i]))
            return false;
    }
    return true;
}

static bool is_spelt_before(const lrnn_database *db, uint32_t left, uint32_t right) {
    const lrnn_ground_atom *a = &db->atoms.items[left], *b = &db->atoms.items[right];
    const uint32_t arity = db->model->predicates[a->predicate].arity;
    const uint32_t *x = lrnn_row(db, a->predicate, arity, a->row), *y = lrnn_row(db, a->predicate, arity, b->row);
    for (uint32_t i = 0; i < arity; i++)
        if (x[i] != y[i])
            return lrnn_names_compare(&db->constants, x[i], y[i]) < 0;
    return false;
}

static void sift_answer(const lrnn_database *db, lrnn_answer *heap, size_t count, size_t at) {
    const lrnn_answer moving = heap[at];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && is_spelt_before(db, heap[child].atom, heap[child + 1].atom);
        if (!is_spelt_before(db, moving.atom, heap[child].atom))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moving;
}

/* Heapsort, since C's qsort cannot pass the database to its comparison. */
static void sort_by_spelling(const lrnn_database *db, lrnn_answer *answers, size_t count) {
    for (size_t at = count / 2; at-- > 0;)
        sift_answer(db, answers, count, at);
    while (count-- > 1) {
        const lrnn_answer last = answers[count];
        answers[count] = answers[0];
        answers[0] = last;
        sift_answer(db, answers, count, 0);
    }
}

bool lrnn_list_matches(lrnn_answer_list *answers, lrnn_database *db, uint32_t query, uint32_t predicate,
                       const uint32_t *terms, bool with_facts) {
    const uint32_t arity = db->model->predicates[predicate].arity, first = answers->count;
    uint64_t bound = 0;
    for (uint32_t i = 0; i < arity; i++)
        bound |= (uint64_t)!is_variable(terms[i]) << i;
    lrnn_derive_matches(db, predicate, terms, bound);
    if (bound == (arity ? UINT64_MAX >> (64 - arity) : 0)) {
        const uint32_t row = lrnn_find(db, predicate, terms);
        const lrnn_answer answer = {query, row == LRNN_NONE ? LRNN_NONE : lrnn_row(db, predicate, arity, row)[arity]};
        return LRNN_PUSH(db->heap, *answers, answer) && !lrnn_failed(db);
    }
    uint32_t i = db->relations[predicate].count - 1; /* from the newest row; LRNN_NONE comes before the first */
    enum { FEW = 16 }; /* for so few rows or queries, going through all rows is cheaper than an index */
    const uint32_t index = lrnn_first_for_query(&i, db, predicate, bound, terms, FEW);
    for (; i != LRNN_NONE && lrnn_try(db); i = lrnn_next_for_query(db, index, i)) {
        const uint32_t *row = lrnn_row(db, predicate, arity, i);
        if (matches_query(row, terms, arity) && (with_facts || db->atoms.items[row[arity]].groundings != LRNN_NONE) &&
            !LRNN_PUSH(db->heap, *answers, (lrnn_answer){query, row[arity]}))
            return false;
    }
    if (answers->count > first)
        sort_by_spelling(db, answers->items + first, answers->count - first);
    return !lrnn_failed(db);
}

void lrnn_keep_typed_answers(lrnn_answer_list *answers, uint32_t first, const lrnn_database *db, uint32_t argument,
                             uint32_t type) {
    uint32_t kept = first;
    for (uint32_t i = first; i < answers->count; i++) {
        const lrnn_ground_atom *atom = &db->atoms.items[answers->items[i].atom];
        const uint32_t arity = db->model->predicates[atom->predicate].arity;
        if (lrnn_type(db, lrnn_row(db, atom->predicate, arity, atom->row)[argument]) == type)
            answers->items[kept++] = answers->items[i];
    }
    answers->count = kept;
}

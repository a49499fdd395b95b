/* Explains an atom that differs between answer sets in one of them: the one where its value is largest, or the first if
 * no set has it. The explanation opens with a step that names the set and lists its atoms. */
#include "explain/explainer.h"

#include "engine/answer_sets.h"

#include <stdio.h>

enum { MOST_LISTED_ATOMS = 40 };

static const lrnn_answer_sets *sets_of(const lrnn_explainer *x) {
    return x->model->logic->answer_sets;
}

uint32_t lrnn_count_sets(const lrnn_explainer *x, uint32_t predicate) {
    return lrnn_in_set(x->model, predicate) == LRNN_NONE ? 0 : x->matcher.db->relations[sets_of(x)->numbers].count;
}

uint32_t lrnn_set_number(const lrnn_explainer *x, uint32_t position) {
    return *lrnn_row(x->matcher.db, sets_of(x)->numbers, 1, position);
}

uint32_t lrnn_atom_in_set(const lrnn_explainer *x, uint32_t atom, uint32_t number) {
    const lrnn_atom_view view = lrnn_view_atom(x->grounder, atom);
    const uint32_t arity = x->model->predicates[view.predicate].arity;
    uint32_t constants[LRNN_MAX_ARITY];
    memcpy(constants, view.constants, arity * sizeof *constants);
    constants[arity] = number;
    return lrnn_find_atom(x->grounder, lrnn_in_set(x->model, view.predicate), constants);
}

/* Adds the set's atoms of one predicate to x->queue, from which the caller takes them again. */
static void queue_atoms(lrnn_explainer *x, uint32_t in_set, uint32_t number) {
    lrnn_database *db = x->matcher.db;
    const uint32_t arity = x->model->predicates[in_set].arity;
    uint32_t terms[LRNN_MAX_ARITY];
    for (uint32_t i = 0; i < arity; i++)
        terms[i] = i + 1 < arity ? LRNN_VARIABLE(i) : number;
    lrnn_answer_list found = {0};
    lrnn_list_matches(&found, db, 0, in_set, terms, true);
    for (uint32_t i = 0; i < found.count; i++)
        if (found.items[i].atom != LRNN_NONE)
            (void)LRNN_PUSH(x->heap, x->queue, found.items[i].atom);
    LRNN_FREE(db->heap, found);
}

void lrnn_draft_set(lrnn_explainer *x, uint32_t parent, uint32_t position) {
    const lrnn_answer_sets *sets = sets_of(x);
    const uint32_t first = x->queue.count;
    for (const lrnn_open_predicate *p = sets->predicates; p < sets->predicates + sets->predicate_count; p++)
        if (p->written != LRNN_NONE && p->possible != LRNN_NONE && p->possible != sets->violation)
            queue_atoms(x, p->in_set, lrnn_set_number(x, position));
    const uint32_t count = x->queue.count - first, listed = count < MOST_LISTED_ATOMS ? count : MOST_LISTED_ATOMS;
    const char *names[MOST_LISTED_ATOMS];
    for (uint32_t i = 0; i < listed; i++)
        names[i] = lrnn_keep_atom(x, x->queue.items[first + i]);
    x->queue.count = first;

    char words[sizeof "answer set 4294967295 of 4294967295: {"];
    snprintf(words, sizeof words, "answer set %u of %u: {", position + 1,
             x->matcher.db->relations[sets->numbers].count);
    x->spelling.count = 0;
    lrnn_append_text(x, words);
    for (uint32_t i = 0; i < listed; i++) {
        lrnn_append_text(x, i ? ", " : "");
        lrnn_append_text(x, names[i]);
    }
    snprintf(words, sizeof words, " and %u more}", count - listed);
    lrnn_append_text(x, count > listed ? words : "}");
    if (lrnn_explainer_is_ok(x))
        lrnn_draft_step(x, parent, (lrnn_step){.kind = LRNN_STEP_TEST, .text = lrnn_keep_text(x, x->spelling.items)});
}

#include "explain/explain.h"

#include "engine/wiring.h"

#include <string.h>

const lrnn_model *lrnn_grounder_model(const lrnn_grounder *grounder) {
    return lrnn_grounder_wiring(grounder)->db->model;
}

uint32_t lrnn_written_predicate(const lrnn_grounder *grounder, uint32_t atom) {
    const lrnn_model *model = lrnn_grounder_model(grounder);
    const lrnn_atom_view view = lrnn_view_atom(grounder, atom);
    if (!model->predicates[view.predicate].is_internal || view.first_grounding == LRNN_NONE)
        return view.predicate;
    const lrnn_rule *own = &model->rules[lrnn_view_grounding(grounder, view.first_grounding).rule];
    return own->written_head;
}

uint32_t lrnn_written_atom(const lrnn_grounder *grounder, uint32_t atom) {
    const lrnn_model *model = lrnn_grounder_model(grounder);
    const lrnn_atom_view view = lrnn_view_atom(grounder, atom);
    const uint32_t predicate = lrnn_written_predicate(grounder, atom);
    return model->predicates[predicate].is_internal ? atom : lrnn_find_atom(grounder, predicate, view.constants);
}

uint32_t lrnn_shared_score(const lrnn_grounder *grounder, lrnn_grounding_view grounding) {
    const lrnn_model *model = lrnn_grounder_model(grounder);
    const lrnn_rule *rule = &model->rules[grounding.rule];
    return rule->is_internal && !model->predicates[rule->head].is_internal ? grounding.body[0] : LRNN_NONE;
}

bool lrnn_spell_written_atom(lrnn_heap *heap, lrnn_characters *out, const lrnn_grounder *grounder, uint32_t atom) {
    lrnn_predicate predicate = lrnn_grounder_model(grounder)->predicates[lrnn_written_predicate(grounder, atom)];
    const bool is_special = predicate.is_internal && predicate.name[0] == '@';
    predicate.name += is_special; /* which would otherwise be quoted */
    if (!lrnn_spell_ground_atom(heap, out, grounder, &predicate, lrnn_view_atom(grounder, atom).constants) ||
        !LRNN_RESERVE(heap, *out, (size_t)out->count + 2))
        return false;
    if (is_special) {
        memmove(out->items + 1, out->items, ++out->count);
        out->items[0] = '@';
    }
    return true;
}

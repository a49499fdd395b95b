/* Before its queries are asked, a grounder's database holds only the facts, and its graph only their values.
 * Keeping the facts copies both; stating them again makes the same calls in the same order. */
#include "engine/facts.h"

#include "engine/wiring.h"

enum { ATOM_PREDICATE, ATOM_VALUE, ATOM_CONSTANTS };

/* Room for one item more than is asked, so that NULL always means a failure. */
#define TAKE_ITEMS(type, count) (type *)lrnn_arena_take(heap, arena, ((size_t)(count) + 1) * sizeof(type))

static bool keep_constants(lrnn_facts *facts, lrnn_heap *heap, lrnn_arena *arena, const lrnn_database *db,
                           const lrnn_words *strays) {
    const lrnn_names *names = &db->constants;
    const uint32_t count = names->entries.count, domain = db->model->logic->domain;
    const uint32_t domain_count = strays ? strays->count : domain == LRNN_NONE ? 0 : db->relations[domain].count;
    char *spellings = TAKE_ITEMS(char, names->spellings.count);
    lrnn_text *constants = TAKE_ITEMS(lrnn_text, count);
    uint32_t *types = TAKE_ITEMS(uint32_t, count), *members = TAKE_ITEMS(uint32_t, domain_count);
    if (!spellings || !constants || !types || !members)
        return false;
    for (uint32_t id = 0; id < count; id++) {
        const lrnn_text name = lrnn_names_text(names, id);
        constants[id] = (lrnn_text){memcpy(spellings, name.text, name.length), name.length};
        spellings += name.length;
        types[id] = lrnn_type(db, id);
    }
    for (uint32_t row = 0; row < domain_count; row++)
        members[row] = strays ? strays->items[row] : *lrnn_row(db, domain, 1, row);
    facts->constant_count = count;
    facts->constants = constants;
    facts->types = types;
    facts->domain_count = domain_count;
    facts->domain = members;
    return true;
}

static bool keep_values(lrnn_facts *facts, lrnn_heap *heap, lrnn_arena *arena, const lrnn_graph *graph) {
    lrnn_kept_value *values = TAKE_ITEMS(lrnn_kept_value, graph->neurons.count);
    const lrnn_term *terms = lrnn_arena_copy(heap, arena, graph->terms.items, graph->terms.count * sizeof *terms);
    if (!values || !terms)
        return false;
    for (uint32_t id = 0; id < graph->neurons.count; id++) {
        const lrnn_neuron *neuron = &graph->neurons.items[id];
        values[id] = (lrnn_kept_value){neuron->stage, neuron->term_count, terms + neuron->first_term};
    }
    facts->value_count = graph->neurons.count;
    facts->values = values;
    return true;
}

static bool keep_atoms(lrnn_facts *facts, lrnn_heap *heap, lrnn_arena *arena, const lrnn_database *db) {
    const lrnn_model *model = db->model;
    size_t word_count = 0;
    for (uint32_t predicate = 0; predicate < model->predicate_count; predicate++)
        word_count += (size_t)db->relations[predicate].count * (ATOM_CONSTANTS + model->predicates[predicate].arity);
    uint32_t *words = TAKE_ITEMS(uint32_t, word_count);
    if (!words)
        return false;
    facts->atom_count = db->atoms.count;
    facts->atoms = words;
    for (uint32_t id = 0; id < db->atoms.count; id++) {
        const lrnn_ground_atom *atom = &db->atoms.items[id];
        const uint32_t arity = model->predicates[atom->predicate].arity;
        words[ATOM_PREDICATE] = atom->predicate;
        words[ATOM_VALUE] = atom->stated;
        memcpy(words + ATOM_CONSTANTS, lrnn_row(db, atom->predicate, arity, atom->row), arity * sizeof *words);
        words += ATOM_CONSTANTS + arity;
    }
    return true;
}

const lrnn_facts *lrnn_keep_facts(lrnn_heap *heap, lrnn_arena *arena, const lrnn_grounder *grounder) {
    const lrnn_database *db = lrnn_grounder_wiring(grounder)->db;
    lrnn_facts *facts = lrnn_arena_take(heap, arena, sizeof *facts);
    if (!facts || !keep_constants(facts, heap, arena, db, lrnn_stray_constants(grounder)) ||
        !keep_values(facts, heap, arena, db->graph))
        return NULL;
    return keep_atoms(facts, heap, arena, db) ? facts : NULL;
}

bool lrnn_state_kept_facts(lrnn_grounder *grounder, const lrnn_facts *facts) {
    const lrnn_database *db = lrnn_grounder_wiring(grounder)->db;
    if (!lrnn_begin_example(grounder))
        return false;
    for (uint32_t id = 0; id < facts->constant_count && !lrnn_failed(db); id++) {
        lrnn_intern(grounder, facts->constants[id].text, facts->constants[id].length);
        if (facts->types[id] != LRNN_NONE)
            lrnn_set_type(grounder, id, facts->types[id]);
    }
    for (uint32_t id = LRNN_TRUE + 1; id < facts->value_count; id++)
        lrnn_intern_neuron(db->graph, facts->values[id].stage, facts->values[id].terms, facts->values[id].term_count);
    lrnn_state_fact(grounder, LRNN_NONE, facts->domain, facts->domain_count, LRNN_TRUE);
    const uint32_t *atom = facts->atoms;
    for (uint32_t id = 0; id < facts->atom_count && !lrnn_failed(db); id++) {
        const uint32_t arity = db->model->predicates[atom[ATOM_PREDICATE]].arity;
        lrnn_state_fact(grounder, atom[ATOM_PREDICATE], atom + ATOM_CONSTANTS, arity, atom[ATOM_VALUE]);
        atom += ATOM_CONSTANTS + arity;
    }
    return !lrnn_failed(db);
}

/* The atom neuron: hands each rule its groundings, and settles what facts count for beside the rules. */
#include "engine/grounder.h"
#include "engine/wiring.h"

#include <stdlib.h>

static int order_keys(const void *left, const void *right) {
    const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a < b) - (a > b);
}

/* Lists the kept groundings as (position of the rule, grounding), in descending order. */
static bool list_by_rule(lrnn_wiring *wiring, const lrnn_ground_atom *atom) {
    const lrnn_database *db = wiring->db;
    const uint32_t *words = db->groundings.items;
    uint64_t last = UINT64_MAX;
    bool is_sorted = true;
    wiring->by_rule.count = 0;
    for (uint32_t at = atom->groundings; at != LRNN_NONE; at = words[at + LRNN_GROUNDING_NEXT]) {
        const uint32_t rule = words[at + LRNN_GROUNDING_RULE];
        if (rule & LRNN_DROPPED)
            continue;
        const uint64_t key = (uint64_t)db->model->logic->rules[rule].position << 32 | at;
        if (!LRNN_PUSH(db->heap, wiring->by_rule, key))
            return false;
        is_sorted &= key < last;
        last = key;
    }
    if (!is_sorted)
        qsort(wiring->by_rule.items, wiring->by_rule.count, sizeof(uint64_t), order_keys);
    return true;
}

static bool find_embedding(lrnn_wiring *wiring, const lrnn_ground_atom *atom, uint32_t embedding) {
    lrnn_database *db = wiring->db;
    const uint32_t arity = db->model->predicates[atom->predicate].arity;
    const uint32_t *constants = lrnn_row(db, atom->predicate, arity, atom->row);
    lrnn_text arguments[LRNN_MAX_ARITY];
    for (uint32_t i = 0; i < arity; i++)
        arguments[i] = lrnn_names_text(&db->constants, constants[i]);
    db->graph->embedding = wiring->embed(wiring->user, embedding, arguments, arity);
    return db->graph->embedding != LRNN_NONE || lrnn_fail(&db->heap->error, LRNN_NO_MEMORY, "out of memory");
}

/* Takes the groundings of the next rule off the list, and lets it add its terms. */
static void wire_rule(lrnn_wiring *wiring, const lrnn_ground_atom *atom, const lrnn_rule_wiring *rule) {
    lrnn_database *db = wiring->db;
    const uint64_t *keys = wiring->by_rule.items;
    const uint32_t end = wiring->by_rule.count, length = lrnn_body_length(db, (uint32_t)keys[end - 1]);
    uint32_t start = end - 1;
    while (start > 0 && keys[start - 1] >> 32 == rule->position)
        start--;
    wiring->by_rule.count = start;
    if (!LRNN_RESERVE(db->heap, wiring->bodies, (size_t)(end - start) * length + 1))
        return;
    uint32_t *neuron = wiring->bodies.items;
    for (uint32_t i = end; i-- > start;) {
        const uint32_t *body = db->groundings.items + (uint32_t)keys[i] + LRNN_GROUNDING_BODY;
        for (uint32_t j = 0; j < length; j++)
            *neuron++ = db->atoms.items[body[j]].neuron;
    }
    if (rule->embedding == LRNN_NONE || find_embedding(wiring, atom, rule->embedding))
        rule->wire(db->graph, rule->site, wiring->bodies.items, end - start);
}

static void refuse_atom(const lrnn_database *db, const lrnn_ground_atom *atom, const char *cause, const char *detail) {
    const lrnn_predicate *predicate = &db->model->predicates[atom->predicate];
    db->heap->error.status = LRNN_OK;
    lrnn_fail(&db->heap->error, LRNN_BAD_INPUT, "'%s/%u' would have several shapes: %s%s", predicate->name,
              predicate->arity, cause, detail);
}

static void name_missing_rule(const lrnn_database *db, const lrnn_ground_atom *atom, uint32_t position) {
    for (uint32_t id = 0; id < db->model->rule_count; id++)
        if (db->model->rules[id].head == atom->predicate && db->model->logic->rules[id].position == position)
            refuse_atom(db, atom, "its combination needs all its rules, but for one atom nothing fits the rule at ",
                        db->model->rules[id].place);
}

/* How the inputs of an atom stand while its rules are wired. */
typedef struct {
    uint32_t mark, count;
    uint32_t position; /* of the next input */
    uint32_t missing;  /* the position of a rule that did not fire */
} atom_inputs;

static void skip_to(lrnn_graph *graph, atom_inputs *inputs, uint32_t position) {
    for (; inputs->position < position; inputs->position++) {
        lrnn_add(graph, LRNN_NONE, 1);
        inputs->missing = inputs->position;
    }
    inputs->position++;
}

static void add_fact(const lrnn_database *db, const lrnn_ground_atom *atom, atom_inputs *inputs, uint32_t fact) {
    const lrnn_predicate_wiring *predicate = &db->model->logic->predicates[atom->predicate];
    if (fact != LRNN_NONE && predicate->refuses_facts)
        refuse_atom(db, atom, "a fact cannot be an input beside its rules", "");
    if (fact != LRNN_NONE || predicate->positions)
        lrnn_add(db->graph, fact, 1);
    inputs->count += fact != LRNN_NONE;
}

/* Returns the value that the atom has as a fact, or LRNN_NONE. */
static uint32_t wire_rules(lrnn_wiring *wiring, const lrnn_ground_atom *atom, atom_inputs *inputs) {
    lrnn_database *db = wiring->db;
    lrnn_graph *graph = db->graph;
    const lrnn_logic *logic = db->model->logic;
    const lrnn_predicate_wiring *predicate = &logic->predicates[atom->predicate];
    uint32_t fact = atom->stated;
    while (wiring->by_rule.count && !lrnn_failed(db)) {
        const uint32_t grounding = (uint32_t)wiring->by_rule.items[wiring->by_rule.count - 1];
        const lrnn_rule_wiring *rule = &logic->rules[db->groundings.items[grounding + LRNN_GROUNDING_RULE]];
        if (predicate->positions && !rule->gives_fact)
            skip_to(graph, inputs, rule->position);
        wire_rule(wiring, atom, rule);
        inputs->count += !rule->gives_fact;
        if (rule->gives_fact && !lrnn_failed(db)) {
            const uint32_t given = graph->open.items[--graph->open.count].neuron;
            fact = logic->is_fuzzy ? lrnn_larger(graph, predicate->larger_stage, fact, given) : given;
        }
    }
    if (predicate->positions)
        skip_to(graph, inputs, predicate->positions);
    return fact;
}

void lrnn_wire_atom(lrnn_wiring *wiring, uint32_t id) {
    lrnn_database *db = wiring->db;
    lrnn_graph *graph = db->graph;
    lrnn_ground_atom *atom = &db->atoms.items[id];
    const lrnn_predicate_wiring *predicate = &db->model->logic->predicates[atom->predicate];
    atom_inputs inputs = {.mark = lrnn_open(graph), .missing = LRNN_NONE};
    atom->neuron = 0;
    if (!list_by_rule(wiring, atom))
        return;
    if (predicate->offset)
        predicate->offset(graph, predicate->offset_site, NULL, 0);
    const uint32_t fact = wire_rules(wiring, atom, &inputs);
    if (inputs.count == 0 && atom->learned == LRNN_NONE) {
        atom->neuron = fact;
    } else if (!lrnn_failed(db)) {
        if (predicate->takes_facts) {
            add_fact(db, atom, &inputs, atom->learned);
            add_fact(db, atom, &inputs, fact);
        }
        if (lrnn_failed(db))
            return;
        atom->neuron = predicate->combine(graph, predicate->site, inputs.mark, inputs.count);
        if (db->heap->error.status == LRNN_BAD_INPUT)
            name_missing_rule(db, atom, inputs.missing);
        if (db->model->logic->is_fuzzy && !predicate->takes_facts)
            atom->neuron = lrnn_larger(graph, predicate->larger_stage, fact, atom->neuron);
    }
    graph->open.count = inputs.mark;
}

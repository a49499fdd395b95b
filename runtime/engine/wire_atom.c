/* The atom neuron: hands each rule its groundings, and settles what facts count for beside the rules. */
#include "engine/database.h"
#include "engine/wiring.h"

#include <stdlib.h>

static const lrnn_rule_wiring *wiring_of(const lrnn_database *db, uint32_t rule) {
    return &db->model->logic->rules[rule];
}

static uint32_t row_width(const lrnn_database *db, uint32_t rule) {
    return db->model->rules[rule].visible_count + wiring_of(db, rule)->has_dropout;
}

static uint64_t mix_arguments(uint64_t hash, const lrnn_database *db, const lrnn_ground_atom *atom) {
    const uint32_t arity = db->model->predicates[atom->predicate].arity;
    const uint32_t *constants = lrnn_row(db, atom->predicate, arity, atom->row);
    for (uint32_t i = 0; i < arity; i++) {
        const lrnn_name *name = &db->constants.entries.items[constants[i]];
        hash = lrnn_mix(lrnn_mix(hash, name->digest), name->length);
    }
    return hash;
}

/* The key of a dropout mask, for an atom (rule 0) or for a grounding of its n-th rule. It hashes only what the template
 * and the example spell, so the optimiser and the order of facts change no mask. */
static uint32_t mask_key(const lrnn_database *db, const lrnn_ground_atom *head, uint32_t nth_rule, const uint32_t *body,
                         uint32_t length) {
    uint64_t hash = mix_arguments(lrnn_mix(lrnn_mix(1, head->predicate), nth_rule), db, head);
    for (uint32_t i = 0; i < length; i++)
        hash = mix_arguments(hash, db, &db->atoms.items[body[i]]);
    return (uint32_t)(hash >> 32);
}

static int by_value(const void *left, const void *right) {
    const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* Gives each repeat of a grounding a key of its own. Their rows are alike, so it does not matter which gets which. */
static void separate_repeats(lrnn_wiring *wiring, const lrnn_stretch *stretch) {
    const size_t width = row_width(wiring->db, stretch->rule);
    uint32_t *keys = wiring->bodies.items + stretch->start + width - 1;
    if (!LRNN_RESERVE(wiring->db->heap, wiring->sorted_keys, stretch->count))
        return;
    uint64_t *sorted = wiring->sorted_keys.items; /* a key, then its row */
    for (uint32_t row = 0; row < stretch->count; row++)
        sorted[row] = (uint64_t)keys[row * width] << 32 | row;
    qsort(sorted, stretch->count, sizeof *sorted, by_value);
    for (uint32_t i = 1, repeat = 0; i < stretch->count; i++) {
        repeat = sorted[i] >> 32 == sorted[i - 1] >> 32 ? repeat + 1 : 0;
        keys[(uint32_t)sorted[i] * width] += (uint32_t)(lrnn_mix(0, repeat) >> 32);
    }
}

/* Lists the neurons of the kept groundings' bodies, in stretches of one rule. Tells whether the rules then descend. */
static bool gather_bodies(lrnn_wiring *wiring, const lrnn_ground_atom *atom) {
    const lrnn_database *db = wiring->db;
    const uint32_t *words = db->groundings.items;
    const lrnn_ground_atom *atoms = db->atoms.items;
    lrnn_stretch *last = NULL;
    uint32_t used = 0, length = 0;
    bool descends = true, has_keys = false;
    wiring->stretches.count = 0;
    for (uint32_t at = atom->groundings; at != LRNN_NONE; at = words[at + LRNN_GROUNDING_NEXT]) {
        const uint32_t rule = words[at + LRNN_GROUNDING_RULE];
        if (!last || rule != last->rule) {
            if (rule & LRNN_DROPPED)
                continue;
            const lrnn_stretch begun = {rule, wiring_of(db, rule)->position, used, 0};
            descends &= !last || begun.position < last->position;
            if (!LRNN_PUSH(db->heap, wiring->stretches, begun))
                break;
            last = &wiring->stretches.items[wiring->stretches.count - 1];
            length = db->model->rules[rule].visible_count;
            has_keys = wiring_of(db, rule)->has_dropout;
        }
        if (!LRNN_RESERVE(db->heap, wiring->bodies, (size_t)used + length + 1))
            break;
        for (uint32_t i = 0; i < length; i++)
            wiring->bodies.items[used++] = atoms[words[at + LRNN_GROUNDING_BODY + i]].neuron;
        if (has_keys)
            wiring->bodies.items[used++] =
                mask_key(db, atom, last->position + 1, words + at + LRNN_GROUNDING_BODY, length);
        last->count++;
    }
    wiring->bodies.count = used;
    return descends;
}

static int by_descending_position(const void *left, const void *right) {
    const lrnn_stretch *a = left, *b = right;
    return a->position != b->position ? (a->position < b->position) * 2 - 1 : (a->start > b->start) * 2 - 1;
}

/* Recursion and demands find the groundings of several rules in turns. This makes one stretch of each rule's. */
static void join_stretches(lrnn_wiring *wiring) {
    const lrnn_database *db = wiring->db;
    lrnn_stretch *stretches = wiring->stretches.items;
    uint32_t end = wiring->bodies.count, kept = 0;
    if (!LRNN_RESERVE(db->heap, wiring->bodies, 2 * (size_t)end + 1))
        return;
    qsort(stretches, wiring->stretches.count, sizeof *stretches, by_descending_position);
    for (uint32_t i = 0; i < wiring->stretches.count; i++) {
        const lrnn_stretch next = stretches[i];
        const uint32_t length = next.count * row_width(db, next.rule);
        if (kept == 0 || stretches[kept - 1].rule != next.rule)
            stretches[kept++] = (lrnn_stretch){next.rule, next.position, end, 0};
        stretches[kept - 1].count += next.count;
        memcpy(wiring->bodies.items + end, wiring->bodies.items + next.start, length * sizeof(uint32_t));
        end += length;
    }
    wiring->stretches.count = kept;
}

static bool find_embedding(lrnn_wiring *wiring, const lrnn_ground_atom *atom, uint32_t embedding) {
    lrnn_database *db = wiring->db;
    const uint32_t arity = db->model->predicates[atom->predicate].arity;
    const uint32_t *constants = lrnn_row(db, atom->predicate, arity, atom->row);
    lrnn_text arguments[LRNN_MAX_ARITY];
    for (uint32_t i = 0; i < arity; i++)
        arguments[i] = lrnn_names_text(&db->constants, constants[i]);
    if (!lrnn_afford_embedded_atom(db, atom->predicate))
        return false;
    db->graph->embedding = wiring->embed(wiring->user, embedding, arguments, arity);
    return db->graph->embedding != LRNN_NONE ||
           lrnn_fail(&db->heap->error, LRNN_NO_MEMORY, "embedded atoms run out of memory (--max-memory)");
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
    for (uint32_t i = wiring->stretches.count; i-- > 0 && !lrnn_failed(db);) {
        const lrnn_stretch *stretch = &wiring->stretches.items[i];
        const lrnn_rule_wiring *rule = wiring_of(db, stretch->rule);
        if (predicate->positions && !rule->gives_fact)
            skip_to(graph, inputs, rule->position);
        if (rule->repeats_keys)
            separate_repeats(wiring, stretch);
        if (rule->embedding == LRNN_NONE || find_embedding(wiring, atom, rule->embedding))
            rule->wire(graph, rule->site, wiring->bodies.items + stretch->start, stretch->count);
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
    if (!gather_bodies(wiring, atom))
        join_stretches(wiring);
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
        if (predicate->has_dropout)
            graph->atom_key = mask_key(db, atom, 0, NULL, 0);
        atom->neuron = predicate->combine(graph, predicate->site, inputs.mark, inputs.count);
        if (db->heap->error.status == LRNN_BAD_INPUT)
            name_missing_rule(db, atom, inputs.missing);
        if (db->model->logic->is_fuzzy && !predicate->takes_facts)
            atom->neuron = lrnn_larger(graph, predicate->larger_stage, fact, atom->neuron);
    }
    graph->open.count = inputs.mark;
}

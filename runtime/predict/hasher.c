/* Facts are hashed one by one and added up, so their order does not matter. The form is found by colour refinement
 * (Weisfeiler and Leman, 1968): a constant starts with the colour of its facts of one argument, and each round mixes in
 * the colours of its neighbours. Different examples get one form only if no constant's surroundings tell them apart. */
#include "predict/hasher.h"

#include "engine/graph.h"
#include "engine/specials.h"
#include "engine/wiring.h"

enum { ROUNDS = 3 };

enum { EDGE_LABEL, EDGE_ARITY, EDGE_CONSTANTS };

void lrnn_hasher_free(lrnn_hasher *hasher) {
    lrnn_heap *heap = hasher->heap;
    LRNN_FREE(heap, hasher->predicates);
    lrnn_names_free(heap, &hasher->unmentioned);
    LRNN_FREE(heap, hasher->unmentioned_values);
    LRNN_FREE(heap, hasher->values);
    LRNN_FREE(heap, hasher->names);
    LRNN_FREE(heap, hasher->colours);
    LRNN_FREE(heap, hasher->sums);
    LRNN_FREE(heap, hasher->edges);
}

/* Not lrnn_mix, which is free to change with the needs of the engine's tables. */
static inline uint64_t stir(uint64_t hash, uint64_t word) {
    hash = (hash + word) * 0xD6E8FEB86659FD93u;
    return hash ^ hash >> 32;
}

static uint64_t hash_name(lrnn_text name, uint64_t seed) {
    uint64_t hash = seed + 0xCBF29CE484222325u;
    for (uint32_t i = 0; i < name.length; i++)
        hash = (hash ^ (unsigned char)name.text[i]) * 0x100000001B3u;
    return stir(hash, 0);
}

/* A value is the sum of its elements that are not 0. */
static uint64_t hash_element(uint32_t index, double element) {
    const float rounded = (float)element;
    uint32_t bits;
    memcpy(&bits, &rounded, sizeof bits);
    return stir(stir(index, (uint64_t)bits << 32), 0);
}

bool lrnn_hash_unmentioned_fact(lrnn_hasher *hasher, lrnn_text predicate, const uint32_t *constants, uint32_t arity,
                                const double *elements, uint32_t size) {
    const uint64_t name = hash_name(predicate, arity);
    char key[sizeof name + LRNN_MAX_ARITY * sizeof *constants];
    memcpy(key, &name, sizeof name);
    memcpy(key + sizeof name, constants, arity * sizeof *constants);
    const uint32_t index =
        lrnn_names_add(hasher->heap, &hasher->unmentioned, key, (uint32_t)(sizeof name + arity * sizeof *constants));
    if (index != hasher->unmentioned_values.count)
        return index != LRNN_NONE;
    uint64_t value = elements ? 0 : hash_element(0, 1);
    for (uint32_t i = 0; elements && i < size; i++)
        value += elements[i] != 0 ? hash_element(i, elements[i]) : 0;
    return LRNN_PUSH(hasher->heap, hasher->unmentioned_values, value);
}

/* ---- The facts ---- */

static bool hash_predicates(lrnn_hasher *hasher, const lrnn_model *model) {
    while (hasher->predicates.count < model->predicate_count) {
        const lrnn_predicate *predicate = &model->predicates[hasher->predicates.count];
        const lrnn_text name = {predicate->name, (uint32_t)strlen(predicate->name)};
        if (!LRNN_PUSH(hasher->heap, hasher->predicates, hash_name(name, predicate->arity)))
            return false;
    }
    return true;
}

/* Before grounding, every neuron is the value of a fact. */
static bool hash_values(lrnn_hasher *hasher, const lrnn_graph *graph) {
    if (!LRNN_RESERVE(hasher->heap, hasher->values, graph->neurons.count))
        return false;
    for (uint32_t id = 0; id < graph->neurons.count; id++) {
        const lrnn_neuron *neuron = &graph->neurons.items[id];
        const lrnn_term *terms = lrnn_terms(graph, neuron);
        uint64_t value = 0;
        for (uint32_t i = 0; i < neuron->term_count; i++)
            value += hash_element(terms[i].weight, terms[i].factor);
        hasher->values.items[id] = value;
    }
    return true;
}

static bool hash_constants(lrnn_hasher *hasher, const lrnn_database *db) {
    const uint32_t count = db->constants.entries.count;
    if (!LRNN_RESERVE(hasher->heap, hasher->names, count) || !LRNN_RESERVE(hasher->heap, hasher->colours, count) ||
        !LRNN_RESERVE(hasher->heap, hasher->sums, count))
        return false;
    hasher->names.count = count;
    for (uint32_t id = 0; id < count; id++) {
        const uint32_t type = lrnn_type(db, id);
        const uint64_t type_name = type == LRNN_NONE ? 0 : hash_name(lrnn_names_text(&db->constants, type), 0);
        hasher->names.items[id] = hash_name(lrnn_names_text(&db->constants, id), type_name);
        hasher->colours.items[id] = type_name;
        hasher->sums.items[id] = 0;
    }
    return true;
}

static bool reserve_edges(lrnn_hasher *hasher, uint32_t count, uint32_t arity) {
    return arity < 2 || hasher->skips_forms ||
           LRNN_RESERVE(hasher->heap, hasher->edges, hasher->edges.count + (size_t)count * (EDGE_CONSTANTS + arity));
}

LRNN_ALWAYS_INLINE void keep_for_form(lrnn_hasher *hasher, uint64_t label, const uint32_t *constants, uint32_t arity) {
    if (arity == 0) {
        hasher->nullary += label;
    } else if (arity == 1) {
        hasher->sums.items[constants[0]] += label;
    } else {
        uint32_t *edge = hasher->edges.items + hasher->edges.count;
        hasher->edges.count += EDGE_CONSTANTS + arity;
        edge[EDGE_LABEL] = (uint32_t)label;
        edge[EDGE_ARITY] = arity;
        for (uint32_t i = 0; i < arity; i++)
            edge[EDGE_CONSTANTS + i] = constants[i];
    }
}

/* Returns the fact's hash. */
LRNN_ALWAYS_INLINE uint64_t take_fact(lrnn_hasher *hasher, uint64_t predicate, uint64_t value,
                                      const uint32_t *constants, uint32_t arity) {
    const uint64_t label = stir(predicate, value);
    uint64_t hash = label;
    for (uint32_t i = 0; i < arity; i++)
        hash = stir(hash, hasher->names.items[constants[i]]);
    if (!hasher->skips_forms)
        keep_for_form(hasher, label, constants, arity);
    return hash;
}

static bool take_unmentioned_facts(uint64_t *hash, lrnn_hasher *hasher) {
    for (uint32_t i = 0; i < hasher->unmentioned_values.count; i++) {
        const lrnn_text key = lrnn_names_text(&hasher->unmentioned, i);
        uint64_t predicate;
        uint32_t constants[LRNN_MAX_ARITY];
        const uint32_t arity = (uint32_t)((key.length - sizeof predicate) / sizeof *constants);
        if (!reserve_edges(hasher, 1, arity))
            return false;
        memcpy(&predicate, key.text, sizeof predicate);
        memcpy(constants, key.text + sizeof predicate, arity * sizeof *constants);
        *hash += take_fact(hasher, predicate, hasher->unmentioned_values.items[i], constants, arity);
    }
    lrnn_names_truncate(&hasher->unmentioned, 0);
    hasher->unmentioned_values.count = 0;
    return true;
}

LRNN_ALWAYS_INLINE uint64_t take_relation(lrnn_hasher *hasher, const lrnn_database *db, uint32_t predicate,
                                          uint32_t arity) {
    const lrnn_words rows = db->relations[predicate].rows;
    const uint64_t name = hasher->predicates.items[predicate];
    uint64_t hash = 0;
    for (const uint32_t *row = rows.items; row < rows.items + rows.count; row += arity + 1)
        hash += take_fact(hasher, name, hasher->values.items[db->atoms.items[row[arity]].stated], row, arity);
    return hash;
}

bool lrnn_hash_facts(uint64_t *hash, lrnn_hasher *hasher, const lrnn_grounder *grounder) {
    const lrnn_database *db = lrnn_grounder_wiring(grounder)->db;
    *hash = hasher->nullary = hasher->edges.count = 0;
    if (!hash_predicates(hasher, db->model) || !hash_values(hasher, db->graph) || !hash_constants(hasher, db))
        return false;
    for (uint32_t predicate = 0; predicate < db->model->predicate_count; predicate++) {
        const uint32_t count = db->relations[predicate].count;
        if (count == 0)
            continue;
        const uint32_t arity = db->model->predicates[predicate].arity;
        if (!reserve_edges(hasher, count, arity))
            return false;
        *hash += LRNN_BY_WIDTH(arity, take_relation, hasher, db, predicate);
    }
    return take_unmentioned_facts(hash, hasher);
}

/* ---- The form ---- */

static void colour_embedded_constants(lrnn_hasher *hasher, const lrnn_database *db, uint32_t predicate) {
    const uint32_t arity = db->model->predicates[predicate].arity;
    for (uint32_t i = 0; i < db->relations[predicate].count; i++) {
        const uint32_t *row = lrnn_row(db, predicate, arity, i);
        for (uint32_t k = 0; db->atoms.items[row[arity]].neuron != LRNN_NONE && k < arity; k++)
            hasher->colours.items[row[k]] = hasher->names.items[row[k]];
    }
}

/* A constant whose name can matter starts with that as its colour. */
static void colour_by_name(lrnn_hasher *hasher, const lrnn_database *db) {
    const lrnn_model *model = db->model;
    const lrnn_logic *logic = model->logic;
    for (uint32_t id = 0; id < (logic->uses_numbers ? hasher->names.count : logic->constant_count); id++)
        if (id < logic->constant_count || lrnn_is_numeric(db, id))
            hasher->colours.items[id] = hasher->names.items[id];
    for (uint32_t rule = 0; model->embedding_count && rule < model->rule_count; rule++)
        if (logic->rules[rule].embedding != LRNN_NONE)
            colour_embedded_constants(hasher, db, model->rules[rule].head);
}

static void recolour(lrnn_hasher *hasher) {
    uint64_t *colours = hasher->colours.items;
    const uint64_t *sums = hasher->sums.items;
    for (uint32_t id = 0, count = hasher->names.count; id < count; id++)
        colours[id] = stir(colours[id], sums[id]);
}

LRNN_ALWAYS_INLINE const uint32_t *spread_over_edge(uint64_t *sums, const uint64_t *colours, const uint32_t *edge,
                                                    uint32_t arity) {
    const uint32_t *constants = edge + EDGE_CONSTANTS;
    uint64_t hash = edge[EDGE_LABEL];
    for (uint32_t i = 0; i < arity; i++)
        hash = stir(hash, colours[constants[i]]);
    for (uint32_t i = 0; i < arity; i++)
        sums[constants[i]] += hash * (2 * i + 1);
    return constants + arity;
}

uint64_t lrnn_hash_form(lrnn_hasher *hasher, const lrnn_grounder *grounder) {
    if (hasher->skips_forms)
        return 0;
    colour_by_name(hasher, lrnn_grounder_wiring(grounder)->db);
    uint64_t *sums = hasher->sums.items;
    const uint64_t *colours = hasher->colours.items;
    for (uint32_t round = 0; hasher->edges.count && round < ROUNDS; round++) {
        recolour(hasher);
        for (const uint32_t *edge = hasher->edges.items, *end = edge + hasher->edges.count; edge < end;)
            edge = LRNN_BY_WIDTH(edge[EDGE_ARITY], spread_over_edge, sums, colours, edge);
    }
    uint64_t hash = hasher->nullary;
    for (uint32_t id = 0; id < hasher->names.count; id++)
        hash += sums[id] ? stir(stir(colours[id], sums[id]), 0) : 0; /* a constant without facts is no part of it */
    return hash;
}

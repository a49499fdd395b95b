/* Facts are hashed one by one and added up, so their order does not matter. The form is found by colour refinement
 * (Weisfeiler and Leman, 1968): a constant starts with the colour of its facts of one argument, and each round mixes in
 * the colours of its neighbours. Different examples get one form only if no constant's surroundings tell them apart. */
#include "predict/hasher.h"

#include "engine/bulk.h"
#include "engine/specials.h"
#include "predict/loader.h"

enum { ROUNDS = 3, MOST_THREADS_FOR_FORMS = 4 };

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
    LRNN_FREE(heap, hasher->cuts);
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

uint64_t lrnn_hash_value(const double *elements, uint32_t size) {
    uint64_t value = elements ? 0 : hash_element(0, 1);
    for (uint32_t i = 0; elements && i < size; i++)
        value += elements[i] != 0 ? hash_element(i, elements[i]) : 0;
    return value;
}

bool lrnn_hash_unmentioned_fact(lrnn_hasher *hasher, lrnn_text predicate, const uint32_t *constants, uint32_t arity,
                                uint64_t value) {
    const uint64_t name = hash_name(predicate, arity);
    char key[sizeof name + LRNN_MAX_ARITY * sizeof *constants];
    memcpy(key, &name, sizeof name);
    memcpy(key + sizeof name, constants, arity * sizeof *constants);
    const uint32_t index =
        lrnn_names_add(hasher->heap, &hasher->unmentioned, key, (uint32_t)(sizeof name + arity * sizeof *constants));
    if (index != hasher->unmentioned_values.count)
        return index != LRNN_NONE;
    return LRNN_PUSH(hasher->heap, hasher->unmentioned_values, value);
}

static bool take_unmentioned(lrnn_hasher *hasher, const lrnn_fact *fact) {
    return lrnn_hash_unmentioned_fact(hasher, fact->name, fact->constants, fact->arity,
                                      lrnn_hash_value(fact->elements, fact->size));
}

/* What a loop works on. Its results are sums, so threads may add to them in any order. */
typedef struct {
    lrnn_hasher *hasher;
    const lrnn_database *db;
    uint32_t predicate;
    uint64_t hash;
} hashing;

static inline void share(hashing *h, uint32_t count, lrnn_range_work *work) {
    if (h->hasher->threads > 1)
        h->hasher->bulk->share(h->hasher->threads, count, h->hasher->bulk->grain, work, h);
    else
        work(h, 0, 0, count);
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
static void hash_values(void *user, uint32_t thread, uint32_t first, uint32_t end) {
    (void)thread;
    const hashing *h = user;
    const lrnn_graph *graph = h->db->graph;
    for (uint32_t id = first; id < end; id++) {
        const lrnn_neuron *neuron = &graph->neurons.items[id];
        const lrnn_term *terms = lrnn_terms(graph, neuron);
        uint64_t value = 0;
        for (uint32_t i = 0; !neuron->is_dense && i < neuron->term_count; i++)
            value += hash_element(terms[i].weight, terms[i].factor);
        for (uint32_t i = 0, size = neuron->is_dense ? graph->model->stages[neuron->stage].size : 0; i < size; i++) {
            const double element = lrnn_get_real(lrnn_dense_reals(terms), i, graph->model->real_size);
            value += element != 0 ? hash_element(i, element) : 0;
        }
        h->hasher->values.items[id] = value;
    }
}

/* Each thread of the form has sums of its own. */
static uint32_t copies_of_sums(const lrnn_hasher *hasher) {
    return hasher->skips_forms                        ? 0
           : hasher->threads < MOST_THREADS_FOR_FORMS ? hasher->threads
                                                      : MOST_THREADS_FOR_FORMS;
}

static void hash_constants(void *user, uint32_t thread, uint32_t first, uint32_t end) {
    (void)thread;
    const hashing *h = user;
    lrnn_hasher *hasher = h->hasher;
    for (uint32_t id = first; id < end; id++) {
        const uint32_t type = lrnn_type(h->db, id);
        const uint64_t type_name = type == LRNN_NONE ? 0 : hash_name(lrnn_names_text(&h->db->constants, type), 0);
        hasher->names.items[id] = hash_name(lrnn_names_text(&h->db->constants, id), type_name);
        if (!hasher->skips_forms)
            hasher->colours.items[id] = type_name;
    }
    for (size_t copy = 0; copy < copies_of_sums(hasher); copy++)
        memset(hasher->sums.items + copy * hasher->names.count + first, 0, (end - first) * sizeof(uint64_t));
}

/* Makes room for so many more edges, and notes where threads may cut them. */
static bool reserve_edges(lrnn_hasher *hasher, uint32_t count, uint32_t arity) {
    const size_t words = EDGE_CONSTANTS + arity;
    if (arity < 2 || hasher->skips_forms)
        return true;
    for (size_t i = hasher->bulk->grain; hasher->threads > 1 && i < count; i += hasher->bulk->grain)
        if (!LRNN_PUSH(hasher->heap, hasher->cuts, (uint32_t)(hasher->edges.count + i * words)))
            return false;
    return LRNN_RESERVE(hasher->heap, hasher->edges, hasher->edges.count + count * words);
}

static void count_edges(lrnn_hasher *hasher, uint32_t count, uint32_t arity) {
    hasher->edges.count += arity < 2 || hasher->skips_forms ? 0 : count * (EDGE_CONSTANTS + arity);
}

/* It is number `nth` of the facts that have room. */
LRNN_ALWAYS_INLINE void keep_for_form(lrnn_hasher *hasher, uint32_t nth, uint64_t label, const uint32_t *constants,
                                      uint32_t arity) {
    if (arity == 0) {
        hasher->nullary += label;
    } else if (arity == 1) {
        hasher->sums.items[constants[0]] += label;
    } else {
        uint32_t *edge = hasher->edges.items + hasher->edges.count + (size_t)nth * (EDGE_CONSTANTS + arity);
        edge[EDGE_LABEL] = (uint32_t)label;
        edge[EDGE_ARITY] = arity;
        for (uint32_t i = 0; i < arity; i++)
            edge[EDGE_CONSTANTS + i] = constants[i];
    }
}

/* Returns the fact's hash. */
LRNN_ALWAYS_INLINE uint64_t take_fact(lrnn_hasher *hasher, uint32_t nth, uint64_t predicate, uint64_t value,
                                      const uint32_t *constants, uint32_t arity) {
    const uint64_t label = stir(predicate, value);
    uint64_t hash = label;
    for (uint32_t i = 0; i < arity; i++)
        hash = stir(hash, hasher->names.items[constants[i]]);
    if (!hasher->skips_forms)
        keep_for_form(hasher, nth, label, constants, arity);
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
        *hash += take_fact(hasher, 0, predicate, hasher->unmentioned_values.items[i], constants, arity);
        count_edges(hasher, 1, arity);
    }
    lrnn_names_truncate(&hasher->unmentioned, 0);
    hasher->unmentioned_values.count = 0;
    return true;
}

LRNN_ALWAYS_INLINE uint64_t take_rows(const hashing *h, uint32_t first, uint32_t end, uint32_t arity) {
    lrnn_hasher *hasher = h->hasher;
    const uint64_t name = hasher->predicates.items[h->predicate];
    const uint32_t *row = lrnn_row(h->db, h->predicate, arity, first);
    uint64_t hash = 0;
    for (uint32_t i = first; i < end; i++, row += arity + 1)
        hash += take_fact(hasher, i, name, hasher->values.items[h->db->atoms.items[row[arity]].stated], row, arity);
    return hash;
}

static void hash_rows(void *user, uint32_t thread, uint32_t first, uint32_t end) {
    (void)thread;
    hashing *h = user;
    const uint32_t arity = h->db->model->predicates[h->predicate].arity;
    __atomic_fetch_add(&h->hash, LRNN_BY_WIDTH(arity, take_rows, h, first, end), __ATOMIC_RELAXED);
}

static bool hash_facts(uint64_t *hash, lrnn_hasher *hasher, const lrnn_grounder *grounder) {
    const lrnn_database *db = lrnn_grounder_wiring(grounder)->db;
    const uint32_t constant_count = db->constants.entries.count, value_count = db->graph->neurons.count;
    hashing h = {hasher, .db = db};
    hasher->threads = lrnn_is_large(hasher->bulk, db->atoms.count) ? lrnn_bulk_threads(hasher->bulk) : 1;
    hasher->nullary = hasher->edges.count = hasher->cuts.count = 0;
    if (!hash_predicates(hasher, db->model) || !LRNN_PUSH(hasher->heap, hasher->cuts, 0))
        return false;
    if (!LRNN_RESERVE(hasher->heap, hasher->values, value_count) ||
        !LRNN_RESERVE(hasher->heap, hasher->names, constant_count) ||
        !LRNN_RESERVE(hasher->heap, hasher->colours, hasher->skips_forms ? 0 : constant_count) ||
        !LRNN_RESERVE(hasher->heap, hasher->sums, (size_t)copies_of_sums(hasher) * constant_count + 1))
        return false;
    hasher->names.count = constant_count;
    share(&h, value_count, hash_values);
    share(&h, constant_count, hash_constants);
    for (; h.predicate < db->model->predicate_count; h.predicate++) {
        const uint32_t count = db->relations[h.predicate].count, arity = db->model->predicates[h.predicate].arity;
        if (count == 0)
            continue;
        if (!reserve_edges(hasher, count, arity))
            return false;
        share(&h, count, hash_rows);
        count_edges(hasher, count, arity);
    }
    *hash = h.hash;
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

static inline uint64_t sum_of(const lrnn_hasher *hasher, uint32_t constant) {
    uint64_t sum = hasher->sums.items[constant];
    for (size_t copy = 1; hasher->threads > 1 && copy < copies_of_sums(hasher); copy++)
        sum += hasher->sums.items[copy * hasher->names.count + constant];
    return sum;
}

static void recolour(void *user, uint32_t thread, uint32_t first, uint32_t end) {
    (void)thread;
    const lrnn_hasher *hasher = ((const hashing *)user)->hasher;
    for (uint32_t id = first; id < end; id++)
        hasher->colours.items[id] = stir(hasher->colours.items[id], sum_of(hasher, id));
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

static void spread_colours(void *user, uint32_t thread, uint32_t first, uint32_t end) {
    const lrnn_hasher *hasher = user;
    uint64_t *sums = hasher->sums.items + (size_t)thread * hasher->names.count;
    const uint32_t *edges = hasher->edges.items;
    const uint32_t *last = edges + (end < hasher->cuts.count ? hasher->cuts.items[end] : hasher->edges.count);
    for (const uint32_t *edge = edges + hasher->cuts.items[first]; edge < last;)
        edge = LRNN_BY_WIDTH(edge[EDGE_ARITY], spread_over_edge, sums, hasher->colours.items, edge);
}

static uint64_t hash_form(lrnn_hasher *hasher, const lrnn_grounder *grounder) {
    if (hasher->skips_forms)
        return 0;
    colour_by_name(hasher, lrnn_grounder_wiring(grounder)->db);
    for (uint32_t round = 0; hasher->edges.count && round < ROUNDS; round++) {
        share(&(hashing){.hasher = hasher}, hasher->names.count, recolour);
        hasher->bulk->share(copies_of_sums(hasher), hasher->cuts.count, 1, spread_colours, hasher);
    }
    uint64_t hash = hasher->nullary;
    for (uint32_t id = 0; id < hasher->names.count; id++) {
        const uint64_t sum = sum_of(hasher, id);
        hash += sum ? stir(stir(hasher->colours.items[id], sum), 0) : 0; /* a constant without facts is no part of it */
    }
    return hash;
}

lrnn_hasher lrnn_new_hasher(lrnn_heap *heap, lrnn_bulk *bulk, bool skips_forms) {
    return (lrnn_hasher){take_unmentioned, hash_facts, hash_form, heap, bulk, .skips_forms = skips_forms};
}

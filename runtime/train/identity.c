/* The hashes by which a checkpoint knows its run. Files store them, so they must never change.
 *
 * Each is a sum over queries, examples or weights, and knows an embedded atom only by its name. So none depends on
 * which rank holds an example, nor on the order in which atoms were met. */
#include "train/checkpoint.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

static uint64_t hash_text(const char *text, uint64_t seed) {
    return XXH3_64bits_withSeed(text, strlen(text), seed);
}

#define HASH_WORDS(...) XXH3_64bits((const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}))

uint64_t lrnn_hash_weights(const lrnn_parameters *parameters, const void *block) {
    uint64_t sum = 0;
    for (uint32_t t = 0; t < parameters->tensors.count; t++) {
        const lrnn_tensor *tensor = &parameters->tensors.items[t];
        const lrnn_shape shape = tensor->weight->shape;
        uint64_t hash = hash_text(lrnn_tensor_name(parameters, t), 0);
        for (uint32_t i = 0; i < lrnn_size(shape); i++) {
            const size_t slot = (size_t)tensor->offset + lrnn_weight_slot(shape, i);
            const float value = (float)lrnn_get_real(block, slot, parameters->model->real_size);
            hash = XXH3_64bits_withSeed(&value, sizeof value, hash);
        }
        sum += tensor->is_known ? hash : 0;
    }
    return sum;
}

/* A gap is any NaN, so targets with one are hashed an element at a time. */
static uint64_t hash_target(const lrnn_query *query, uint64_t seed) {
    const uint32_t size = query->target ? query->size : 0;
    bool has_gap = false;
    for (uint32_t i = 0; i < size; i++)
        has_gap |= isnan(query->target[i]);
    if (!has_gap)
        return XXH3_64bits_withSeed(query->target, size * sizeof(double), seed);
    for (uint32_t i = 0; i < size; i++)
        seed = XXH3_64bits_withSeed(&query->target[i], isnan(query->target[i]) ? 0 : sizeof(double), seed);
    return seed;
}

static uint64_t hash_facts(const lrnn_dataset *dataset) {
    uint64_t sum = 0;
    for (uint32_t e = 0; e < dataset->example_count; e++)
        sum += HASH_WORDS(e, dataset->examples[e].facts_hash);
    return sum;
}

static uint64_t hash_queries(const lrnn_dataset *dataset) {
    uint64_t sum = 0;
    for (uint32_t q = 0; q < dataset->query_count; q++) {
        const lrnn_query *query = &dataset->queries[q];
        const uint64_t atom = hash_text(query->text, HASH_WORDS(q, query->example, query->is_derivable));
        sum += hash_target(query, atom);
    }
    return sum;
}

static uint64_t hash_selection(const lrnn_selection *selection, bool validates) {
    uint64_t sum = 0;
    for (uint32_t i = 0; i < selection->queries.count; i++) {
        const uint32_t query = selection->queries.items[i];
        const double factor = selection->origin->weights ? selection->origin->weights[query] : 1;
        sum += XXH3_64bits_withSeed(&factor, sizeof factor, HASH_WORDS(validates, i, query));
    }
    return sum;
}

static bool are_apart(const lrnn_selection *training, const lrnn_selection *validation) {
    return validation->queries.count && validation->dataset != training->dataset;
}

lrnn_identity lrnn_identify_data(const lrnn_selection *training, const lrnn_selection *validation) {
    lrnn_identity identity = {.queries = hash_queries(training->dataset),
                              .split = hash_selection(training, false) + hash_selection(validation, true),
                              .facts = hash_facts(training->dataset)};
    if (are_apart(training, validation)) {
        identity.queries += lrnn_mix(0, hash_queries(validation->dataset));
        identity.facts += lrnn_mix(0, hash_facts(validation->dataset));
    }
    return identity;
}

uint64_t lrnn_hash_dropout(const lrnn_model *model) {
    static const char setting[] = "dropout=";
    uint64_t hash = 0;
    for (uint32_t i = 0; i < model->listing_count; i++)
        for (const char *at = model->listing[i].text; (at = strstr(at, setting)); at++)
            hash = XXH3_64bits_withSeed(at, strcspn(at, ",]"), hash);
    return hash;
}

/* ---- Networks, for early checkpoints ---- */

static uint64_t hash_stages(const lrnn_model *model) {
    uint64_t hash = model->real_size;
    for (const lrnn_stage *s = model->stages; s < model->stages + model->stage_count; s++)
        hash = HASH_WORDS(hash, s->size, s->pitch, s->format, s->terms, s->link, s->arity, s->weight);
    return hash;
}

typedef struct {
    lrnn_heap *heap;
    const lrnn_model *model;
    uint32_t *names;     /* at the offset of each embedded atom, a hash of its name */
    lrnn_words operands; /* of one network, with those in place of the offsets */
    LRNN_ARRAY(lrnn_run) runs;
} network_hasher;

/* Returns the end of one neuron's terms. */
static uint32_t *rename_terms(uint32_t *at, const network_hasher *hasher, const lrnn_stage *stage) {
    const uint32_t factor_words = hasher->model->real_size / sizeof *at;
    for (uint32_t kind = LRNN_TERMS_VALUE; kind <= stage->terms; kind *= 2) {
        for (uint32_t left = stage->terms & kind ? *at++ : 0; left > 0; left--) {
            if (kind != LRNN_TERMS_VALUE && *at >= hasher->model->parameter_count)
                *at = hasher->names[*at];
            at += 1 + (kind == LRNN_TERMS_PRODUCT) + factor_words;
        }
    }
    return at;
}

/* Copies the runs and operands as they are hashed: with embedded atoms by name, and without the keys of dropout. */
static bool copy_network(network_hasher *hasher, const lrnn_schedule *schedule) {
    if (!LRNN_RESERVE(hasher->heap, hasher->operands, (size_t)schedule->operand_count + 1) ||
        !LRNN_RESERVE(hasher->heap, hasher->runs, schedule->run_count))
        return false;
    const lrnn_run *runs = lrnn_runs(schedule);
    uint32_t *operands = hasher->operands.items, kept = 0;
    lrnn_copy_operands(operands, schedule);
    for (uint32_t r = 0; r < schedule->run_count; r++) {
        const lrnn_stage *stage = &hasher->model->stages[runs[r].stage];
        const bool may_embed = hasher->model->embedding_count && stage->format == LRNN_OPERANDS_TERMS;
        uint32_t *at = operands + runs[r].operands;
        for (uint32_t i = 0; may_embed && i < runs[r].count; i++)
            at = rename_terms(at, hasher, stage);
        hasher->runs.items[r] = runs[r];
        hasher->runs.items[r].operands = kept;
        const uint32_t end = r + 1 < schedule->run_count ? runs[r + 1].operands : schedule->operand_count;
        for (uint32_t i = runs[r].operands; i < end; i += stage->is_random ? 2 : 1)
            operands[kept++] = operands[i];
    }
    hasher->operands.count = kept;
    return true;
}

static bool add_networks(uint64_t *sum, network_hasher *hasher, const lrnn_dataset *dataset) {
    for (uint32_t e = 0; e < dataset->example_count; e++) {
        if (!dataset->examples[e].network)
            continue;
        const lrnn_schedule *schedule = lrnn_network_schedule(dataset->examples[e].network);
        if (!copy_network(hasher, schedule))
            return false;
        const uint64_t runs = XXH3_64bits(hasher->runs.items, schedule->run_count * sizeof(lrnn_run));
        const uint64_t outputs = XXH3_64bits(lrnn_outputs(schedule), schedule->output_count * sizeof(lrnn_output));
        const uint64_t operands = XXH3_64bits(hasher->operands.items, hasher->operands.count * sizeof(uint32_t));
        *sum += HASH_WORDS(e, runs, outputs, operands);
    }
    return true;
}

static uint64_t hash_atom(const lrnn_grounder *grounder, const lrnn_model *model, lrnn_atom_view atom) {
    uint64_t hash = hash_text(model->predicates[atom.predicate].name, 0);
    for (uint32_t i = 0; i < model->predicates[atom.predicate].arity; i++) {
        const lrnn_text constant = lrnn_constant_name(grounder, atom.constants[i]);
        hash = XXH3_64bits_withSeed(constant.text, constant.length, hash);
    }
    return hash;
}

/* Those of the example that negatives are asked of. */
static bool add_facts(uint64_t *sum, lrnn_heap *heap, lrnn_parameters *parameters, const lrnn_selection *queries) {
    const lrnn_grounder_options options = {.embed = lrnn_parameters_look_up, .user = parameters};
    lrnn_grounder *grounder = lrnn_restate(heap, queries->dataset, lrnn_selected(queries, 0)->example, &options);
    if (!grounder)
        return false;
    for (uint32_t atom = 0; atom < lrnn_atom_count(grounder); atom++)
        *sum += hash_atom(grounder, parameters->model, lrnn_view_atom(grounder, atom));
    lrnn_grounder_free(grounder);
    return true;
}

bool lrnn_identify_networks(lrnn_identity *identity, lrnn_heap *heap, lrnn_parameters *parameters,
                            const lrnn_selection *training, const lrnn_selection *validation, bool asks_more) {
    const lrnn_model *model = parameters->model;
    identity->stages = hash_stages(model);
    const size_t bytes = parameters->count * sizeof(uint32_t);
    network_hasher hasher = {.heap = heap, .model = model, .names = lrnn_allocate(heap, bytes)};
    for (uint32_t t = model->weight_count; hasher.names && t < parameters->tensors.count; t++)
        hasher.names[parameters->tensors.items[t].offset] = (uint32_t)hash_text(lrnn_tensor_name(parameters, t), 0);
    bool ok = hasher.names && add_networks(&identity->networks, &hasher, training->dataset);
    ok = ok && (!are_apart(training, validation) || add_networks(&identity->networks, &hasher, validation->dataset));
    ok = ok && (!asks_more || add_facts(&identity->networks, heap, parameters, training));
    ok = ok && lrnn_reduce(training->dataset->communicator, &heap->error, &identity->networks, 1, LRNN_ADD_HASHES);
    LRNN_FREE(heap, hasher.operands);
    LRNN_FREE(heap, hasher.runs);
    lrnn_release(heap, hasher.names, bytes);
    return ok;
}

/* Negative sampling (Bordes and others, 2013). Each true query is set against fresh false ones, made by replacing its
 * first or its last argument. They are ground for the step that needs them, and then forgotten. */
#include "train/train.h"

enum {
    SHARING = 32, /* so many true queries draw the same constants, whose embeddings are then fetched just once */
    ADOPTION_ROUND = 8192, /* candidates that are ground at a time */
};

/* The weights must not move while they train, so the embedded atoms of all candidates become known beforehand. */
static bool adopt_candidates(lrnn_sampler *sampler, lrnn_side side) {
    const lrnn_knowledge *knowledge = &sampler->knowledge;
    const lrnn_words *candidates = &knowledge->candidates[side], *queries = &knowledge->queries->queries;
    for (uint32_t i = 0; i < candidates->count; i++) {
        const uint32_t *atom = lrnn_atom_of(knowledge, queries->items[i % queries->count]);
        const uint32_t place = lrnn_side_place(knowledge->model->predicates[atom[0]].arity, side);
        if (!lrnn_ask_replaced(&sampler->asker, atom, place, candidates->items[i]))
            return false;
        if ((i % ADOPTION_ROUND == 0 || i + 1 == candidates->count) && !lrnn_ground_asked(&sampler->asker))
            return false;
    }
    return true;
}

bool lrnn_sampler_start(lrnn_sampler *sampler, const lrnn_training_set *set, const lrnn_selection *training,
                        lrnn_heap *thread_heap) {
    *sampler = (lrnn_sampler){.settings = &set->settings};
    if (!lrnn_build_knowledge(&sampler->knowledge, set->heap, set->parameters, set->queries, training,
                              training != NULL))
        return false;
    if (!LRNN_RESERVE(set->heap, sampler->drawn, (size_t)LRNN_SIDE_COUNT * set->settings.negatives))
        return false;
    sampler->knowledge.neighbours = training ? 0 : set->settings.neighbours;
    if (!lrnn_query_grounder_start(&sampler->asker, thread_heap, set->parameters, &sampler->knowledge))
        return false;
    sampler->asker.adopts = !training && set->parameters->model->embedding_count;
    for (lrnn_side side = 0; sampler->asker.adopts && side < LRNN_SIDE_COUNT; side++)
        if (lrnn_is_replaced(sampler->settings, side) && !adopt_candidates(sampler, side))
            return false;
    sampler->asker.adopts = false;
    return true;
}

void lrnn_sampler_stop(lrnn_sampler *sampler) {
    lrnn_query_grounder_stop(&sampler->asker);
    LRNN_FREE(sampler->knowledge.heap, sampler->drawn);
    lrnn_knowledge_free(&sampler->knowledge);
}

static void draw_constants(lrnn_sampler *sampler, lrnn_random *random) {
    uint32_t *drawn = sampler->drawn.items;
    for (int side = 0; side < LRNN_SIDE_COUNT; side++) {
        const lrnn_words *candidates = &sampler->knowledge.candidates[side];
        for (uint32_t i = 0; i < sampler->settings->negatives; i++)
            *drawn++ = candidates->items[lrnn_random_below(random, candidates->count)];
    }
}

/* A constant that gives a true atom is passed over. The first of several negatives has the same constant on both sides
 * (Wang and others, 2022): models of similarity favour that atom, and chance would hardly ever draw it. */
static bool ask_negatives(lrnn_loss_term *term, lrnn_sampler *sampler, const uint32_t *atom, lrnn_random *random) {
    const uint32_t count = sampler->settings->negatives, arity = sampler->knowledge.model->predicates[atom[0]].arity;
    lrnn_side side = lrnn_random_below(random, 2) ? LRNN_LAST_SIDE : LRNN_FIRST_SIDE;
    if (!lrnn_is_replaced(sampler->settings, side))
        side = LRNN_LAST_SIDE - side;
    const lrnn_gap gap = lrnn_find_gap(&sampler->knowledge, atom, side);
    const uint32_t *drawn = sampler->drawn.items + (size_t)side * count;
    const bool mirrors = sampler->knowledge.shares_candidates && arity > 1 && count > 1;
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t constant = i == 0 && mirrors ? atom[lrnn_side_place(arity, LRNN_LAST_SIDE - side)] : drawn[i];
        if (lrnn_fills_gap(gap, constant))
            continue;
        if (!lrnn_ask_replaced(&sampler->asker, atom, gap.place, constant))
            return false;
        term->negatives++;
    }
    return true;
}

const lrnn_schedule *lrnn_ground_with_negatives(lrnn_loss_term *terms, lrnn_sampler *sampler, lrnn_random *random,
                                                const uint32_t *queries, uint32_t count, uint64_t seed) {
    const lrnn_dataset *dataset = sampler->knowledge.queries->dataset;
    const bool begins_afresh = sampler->knowledge.model->logic->restating || sampler->knowledge.neighbours;
    if (begins_afresh && !lrnn_hide_queries(&sampler->asker, queries, count))
        return NULL;
    if (seed)
        lrnn_draw_neighbours(&sampler->asker, seed);
    for (uint32_t i = 0, output = 0; i < count; output += 1 + terms[i++].negatives) {
        const uint32_t *atom = lrnn_atom_of(&sampler->knowledge, queries[i]);
        terms[i] = (lrnn_loss_term){.query = queries[i], .output = output};
        if (i % SHARING == 0)
            draw_constants(sampler, random);
        if (!lrnn_ask_replaced(&sampler->asker, atom, 0, 0))
            return NULL;
        if (lrnn_is_true(&dataset->queries[queries[i]]) && !ask_negatives(&terms[i], sampler, atom, random))
            return NULL;
    }
    return lrnn_ground_asked(&sampler->asker);
}

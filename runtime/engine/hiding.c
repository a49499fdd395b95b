/* States which facts are hidden, and which constants leave the domain with them. */
#include "engine/hiding.h"

#include <string.h>

uint32_t lrnn_restated_fact(const lrnn_database *db, uint32_t predicate, const uint32_t *constants) {
    const lrnn_restatement *restated = lrnn_restatement_of(db->model, predicate);
    const uint32_t arity = db->model->predicates[predicate].arity;
    const uint32_t row = restated ? lrnn_find(db, restated->fact, constants) : LRNN_NONE;
    return row == LRNN_NONE ? LRNN_NONE : lrnn_row(db, restated->fact, arity, row)[arity];
}

void lrnn_hiding_free(lrnn_hiding *hiding, lrnn_heap *heap) {
    LRNN_FREE(heap, hiding->facts);
    LRNN_FREE(heap, hiding->strays);
    LRNN_FREE(heap, hiding->mentions);
    LRNN_FREE(heap, hiding->is_stranded);
}

static const uint32_t *constants_of(uint32_t *arity, const lrnn_database *db, uint32_t atom) {
    const lrnn_ground_atom *fact = &db->atoms.items[atom];
    *arity = db->model->predicates[fact->predicate].arity;
    return lrnn_row(db, fact->predicate, *arity, fact->row);
}

/* A rule's head may bring a constant of the template into the domain, so those count as mentioned. */
static bool count_mentions(lrnn_hiding *hiding, const lrnn_database *db) {
    const uint32_t count = db->constants.entries.count;
    if (!LRNN_RESERVE(db->heap, hiding->mentions, (size_t)count + 1))
        return false;
    uint32_t *mentions = hiding->mentions.items;
    for (uint32_t constant = 0; constant < count; constant++)
        mentions[constant] = constant < db->model->logic->constant_count;
    for (uint32_t i = 0; i < hiding->strays.count; i++)
        mentions[hiding->strays.items[i]]++;
    for (uint32_t atom = 0, arity; atom < db->atoms.count; atom++) {
        const uint32_t *constants = constants_of(&arity, db, atom);
        for (uint32_t i = 0; i < arity; i++)
            mentions[constants[i]]++;
    }
    return true;
}

/* All that can change is derived on demand, but for the stratum of the domain. */
bool lrnn_prepare_hiding(lrnn_hiding *hiding, lrnn_database *db) {
    const lrnn_logic *logic = db->model->logic;
    const uint32_t *stratum_of = db->program->stratum_of;
    hiding->facts.count = hiding->is_stranded.count = 0;
    if (!count_mentions(hiding, db))
        return false;
    for (uint32_t predicate = 0; predicate < db->model->predicate_count; predicate++)
        if (db->program->strata[stratum_of[predicate]].pattern_count == 0 &&
            (logic->domain == LRNN_NONE || stratum_of[predicate] != stratum_of[logic->domain]))
            lrnn_complete(db, predicate);
    return !lrnn_failed(db);
}

bool lrnn_has_lone_constant(const lrnn_hiding *hiding, const lrnn_database *db, uint32_t fact) {
    uint32_t arity;
    const uint32_t *constants = constants_of(&arity, db, fact);
    for (uint32_t i = 0; i < arity; i++) {
        uint32_t own = 0;
        for (uint32_t j = 0; j < arity; j++)
            own += constants[j] == constants[i];
        if (hiding->mentions.items[constants[i]] == own)
            return true;
    }
    return false;
}

bool lrnn_add_hidden(lrnn_hiding *hiding, const lrnn_database *db, uint32_t predicate, const uint32_t *constants) {
    const uint32_t fact = lrnn_restated_fact(db, predicate, constants);
    if (fact == LRNN_NONE)
        return true;
    const ptrdiff_t number = lrnn_restatement_of(db->model, predicate) - db->model->logic->restating->list;
    return LRNN_PUSH(db->heap, hiding->facts, (uint32_t)number) && LRNN_PUSH(db->heap, hiding->facts, fact);
}

/* Adds `change` to the mentions of the constants of the hidden facts. Those that are left with none are gone. */
static void count_hidden(lrnn_hiding *hiding, lrnn_database *db, uint32_t change) {
    const lrnn_restating *restating = db->model->logic->restating;
    for (const lrnn_restatement *each = restating->list; each < restating->list + restating->count; each++) {
        const lrnn_restatement *first = restating->list;
        while (first->hidden != each->hidden)
            first++;
        const uint32_t arity = db->model->predicates[each->hidden].arity;
        for (uint32_t row = 0; first == each && row < db->relations[each->hidden].count; row++)
            for (const uint32_t *at = lrnn_row(db, each->hidden, arity, row), *end = at + arity; at < end; at++)
                if ((hiding->mentions.items[*at] += change) == 0)
                    lrnn_insert(db, restating->gone, at);
    }
}

bool lrnn_apply_hiding(lrnn_hiding *hiding, lrnn_database *db) {
    const lrnn_restating *restating = db->model->logic->restating;
    if (hiding->facts.count == 0 || db->relations[restating->list[hiding->facts.items[0]].hidden].count > 0)
        return true;
    for (uint32_t i = 0, arity; i < hiding->facts.count; i += 2) {
        const uint32_t *constants = constants_of(&arity, db, hiding->facts.items[i + 1]);
        if (lrnn_insert(db, restating->list[hiding->facts.items[i]].hidden, constants) == LRNN_NONE)
            return false;
    }
    if (restating->gone != LRNN_NONE) {
        count_hidden(hiding, db, (uint32_t)-1);
        count_hidden(hiding, db, 1);
    }
    return !lrnn_failed(db);
}

bool lrnn_is_hidden(const lrnn_database *db, uint32_t relation, const uint32_t *row) {
    const lrnn_restating *restating = db->model->logic->restating;
    if (restating && relation == db->model->logic->domain)
        return restating->gone != LRNN_NONE && lrnn_find(db, restating->gone, row) != LRNN_NONE;
    for (uint32_t i = 0; restating && i < restating->count; i++)
        if (restating->list[i].fact == relation)
            return lrnn_find(db, restating->list[i].hidden, row) != LRNN_NONE;
    return false;
}

#include "engine/wiring.h"

#include <string.h>

/* Going back costs about as much as adding one atom or neuron for so many of the neurons and slots that it goes over.
 */
enum { NEURONS_PER_ADDED = 16, SLOTS_PER_ADDED = 256 };

#define KEEP_COPY(heap, array, source, length)                                                                         \
    (LRNN_RESERVE(heap, array, (size_t)(length) + 1) && ((array).count = (length), true) &&                            \
     (!(length) || memcpy((array).items, source, (length) * sizeof *(array).items)))

bool lrnn_set_bookmark(lrnn_bookmark *bookmark, lrnn_database *db) {
    db->heads.count = 0;
    db->lists_heads = true;
    const lrnn_graph *graph = db->graph;
    bookmark->grounding_words = db->groundings.count;
    bookmark->term_count = graph->terms.count;
    bookmark->hashed_count = graph->hashed_count;
    return KEEP_COPY(db->heap, bookmark->relations, db->relations, db->model->logic->relation_count) &&
           KEEP_COPY(db->heap, bookmark->is_complete, db->is_complete, db->program->stratum_count) &&
           KEEP_COPY(db->heap, bookmark->atoms, db->atoms.items, db->atoms.count) &&
           KEEP_COPY(db->heap, bookmark->neurons, graph->neurons.items, graph->neurons.count);
}

void lrnn_bookmark_free(lrnn_bookmark *bookmark, lrnn_heap *heap) {
    LRNN_FREE(heap, bookmark->relations);
    LRNN_FREE(heap, bookmark->is_complete);
    LRNN_FREE(heap, bookmark->atoms);
    LRNN_FREE(heap, bookmark->neurons);
    LRNN_FREE(heap, bookmark->pending);
}

/* A table's size is a power of two, so it goes in whole vectors unless it is tiny. */
static void empty_later_slots(lrnn_words table, uint32_t mask, uint32_t first_gone) {
    typedef uint32_t four_slots __attribute__((vector_size(16), aligned(4), may_alias));
    uint32_t at = 0;
    for (; at + 4 <= table.count; at += 4)
        *(four_slots *)(table.items + at) |= (four_slots)((*(four_slots *)(table.items + at) & mask) >= first_gone);
    for (; at < table.count; at++)
        table.items[at] = (table.items[at] & mask) < first_gone ? table.items[at] : LRNN_NONE;
}

static void cut_relations(lrnn_database *db, const lrnn_bookmark *bookmark) {
    const lrnn_logic *logic = db->model->logic;
    for (uint32_t i = 0; i < logic->relation_count; i++) {
        lrnn_relation *relation = &db->relations[i];
        const lrnn_relation *kept = &bookmark->relations.items[i];
        if (relation->count > kept->count)
            empty_later_slots(relation->slots, lrnn_row_mask(relation), kept->count);
        relation->rows.count = kept->rows.count;
        relation->count = kept->count;
        relation->settled = kept->settled;
        relation->known = kept->known;
    }
    for (uint32_t i = 0; i < logic->index_count; i++)
        if (db->indexes[i].chain.count > db->relations[logic->indexes[i].relation].count)
            db->indexes[i].chain.count = 0;
    for (uint32_t i = 0; i < db->query_indexes.count; i++) {
        lrnn_query_index *own = &db->query_indexes.items[i];
        if (own->index.chain.count > db->relations[own->predicate].count)
            own->uses = own->index.chain.count = 0;
    }
}

static bool is_worth_returning(const lrnn_database *db, const lrnn_bookmark *bookmark) {
    size_t slots = db->graph->slots.count;
    for (uint32_t i = 0; i < bookmark->relations.count; i++)
        slots += db->relations[i].count > bookmark->relations.items[i].count ? db->relations[i].slots.count : 0;
    const size_t added = (size_t)db->heads.count + db->graph->neurons.count - bookmark->neurons.count;
    return added > bookmark->neurons.count / NEURONS_PER_ADDED + slots / SLOTS_PER_ADDED;
}

/* If a kept atom has changed, restores it, and leaves the groundings that it had to be looked through. */
static inline bool restore_atom(lrnn_database *db, lrnn_bookmark *bookmark, uint32_t id) {
    if (id >= bookmark->atoms.count)
        return true;
    lrnn_ground_atom *atom = &db->atoms.items[id];
    const lrnn_ground_atom *kept = &bookmark->atoms.items[id];
    if (atom->neuron == kept->neuron && atom->groundings == kept->groundings)
        return true;
    const uint32_t groundings = atom->groundings;
    *atom = *kept;
    return LRNN_PUSH(db->heap, bookmark->pending, groundings);
}

static bool restore_inputs(lrnn_database *db, lrnn_bookmark *bookmark, uint32_t grounding) {
    const uint32_t *words = db->groundings.items;
    for (; grounding != LRNN_NONE; grounding = words[grounding + LRNN_GROUNDING_NEXT])
        for (uint32_t i = 0, length = lrnn_body_length(db, grounding); i < length; i++)
            if (!restore_atom(db, bookmark, words[grounding + LRNN_GROUNDING_BODY + i]))
                return false;
    return true;
}

/* A kept atom changes only if it is derived again, or is wired beneath an answer. */
static bool restore_atoms(lrnn_database *db, lrnn_bookmark *bookmark) {
    for (const uint32_t *id = db->heads.items; db->heads.count > 0; id++, db->heads.count--)
        if (!(*id < bookmark->atoms.count ? restore_atom(db, bookmark, *id)
                                          : restore_inputs(db, bookmark, db->atoms.items[*id].groundings)))
            return false;
    while (bookmark->pending.count > 0)
        if (!restore_inputs(db, bookmark, bookmark->pending.items[--bookmark->pending.count]))
            return false;
    db->atoms.count = bookmark->atoms.count;
    return true;
}

void lrnn_return_to_bookmark(lrnn_database *db, lrnn_bookmark *bookmark, const lrnn_answer *answers, uint32_t count) {
    lrnn_graph *graph = db->graph;
    for (uint32_t i = 0; i < count; i++)
        if (answers[i].atom < bookmark->atoms.count && !LRNN_PUSH(db->heap, db->heads, answers[i].atom))
            return;
    if (!is_worth_returning(db, bookmark) || !restore_atoms(db, bookmark))
        return;
    cut_relations(db, bookmark);
    memcpy(db->is_complete, bookmark->is_complete.items, bookmark->is_complete.count * sizeof *db->is_complete);
    db->groundings.count = bookmark->grounding_words;
    graph->neurons.count = bookmark->neurons.count;
    memcpy(graph->neurons.items, bookmark->neurons.items, graph->neurons.count * sizeof *graph->neurons.items);
    graph->terms.count = bookmark->term_count;
    graph->hashed_count = bookmark->hashed_count;
    empty_later_slots(graph->slots, UINT32_MAX, graph->neurons.count);
}

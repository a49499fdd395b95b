#include "engine/bookmark.h"

#include <string.h>

/* Going back costs about as much as adding this share of the kept atoms did. */
enum { KEPT_PER_ADDED = 16 };

#define KEEP_COPY(heap, array, source, length)                                                                         \
    (LRNN_RESERVE(heap, array, (size_t)(length) + 1) && ((array).count = (length), true) &&                            \
     (!(length) || memcpy((array).items, source, (length) * sizeof *(array).items)))

bool lrnn_set_bookmark(lrnn_bookmark *bookmark, const lrnn_database *db) {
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
}

/* A table's size is a power of two, so it goes in whole vectors unless it is tiny. */
static void empty_later_slots(lrnn_words table, uint32_t first_gone) {
    typedef uint32_t four_slots __attribute__((vector_size(16), aligned(4), may_alias));
    uint32_t at = 0;
    for (; at + 4 <= table.count; at += 4)
        *(four_slots *)(table.items + at) |= (four_slots)(*(four_slots *)(table.items + at) >= first_gone);
    for (; at < table.count; at++)
        table.items[at] = table.items[at] < first_gone ? table.items[at] : LRNN_NONE;
}

static void cut_relations(lrnn_database *db, const lrnn_bookmark *bookmark) {
    const lrnn_logic *logic = db->model->logic;
    for (uint32_t i = 0; i < logic->relation_count; i++) {
        lrnn_relation *relation = &db->relations[i];
        const lrnn_relation *kept = &bookmark->relations.items[i];
        if (relation->count > kept->count)
            empty_later_slots(relation->slots, kept->count);
        relation->rows.count = kept->rows.count;
        relation->count = kept->count;
        relation->settled = kept->settled;
        relation->known = kept->known;
    }
    for (uint32_t i = 0; i < logic->index_count; i++)
        if (db->indexes[i].chain.count > db->relations[logic->indexes[i].relation].count)
            db->indexes[i].chain.count = 0;
}

void lrnn_return_to_bookmark(lrnn_database *db, const lrnn_bookmark *bookmark) {
    lrnn_graph *graph = db->graph;
    const size_t kept = (size_t)bookmark->atoms.count + bookmark->neurons.count;
    if ((size_t)db->atoms.count + graph->neurons.count - kept <= kept / KEPT_PER_ADDED)
        return;
    cut_relations(db, bookmark);
    memcpy(db->is_complete, bookmark->is_complete.items, bookmark->is_complete.count * sizeof *db->is_complete);
    db->atoms.count = bookmark->atoms.count;
    if (db->atoms.count)
        memcpy(db->atoms.items, bookmark->atoms.items, db->atoms.count * sizeof *db->atoms.items);
    db->groundings.count = bookmark->grounding_words;
    graph->neurons.count = bookmark->neurons.count;
    memcpy(graph->neurons.items, bookmark->neurons.items, graph->neurons.count * sizeof *graph->neurons.items);
    graph->terms.count = bookmark->term_count;
    graph->hashed_count = bookmark->hashed_count;
    empty_later_slots(graph->slots, graph->neurons.count);
}

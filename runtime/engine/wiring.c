/* Walks the ground atoms depth first, on a stack of its own, and finds cycles on the way (Tarjan, 1972). */
#include "engine/wiring.h"

static void begin_visit(lrnn_wiring *wiring, uint32_t atom) {
    lrnn_database *db = wiring->db;
    lrnn_ground_atom *a = &db->atoms.items[atom];
    if (a->groundings == LRNN_NONE) {
        if (a->learned == LRNN_NONE)
            a->neuron = a->stated;
        else
            lrnn_wire_atom(wiring, atom);
        return;
    }
    a->neuron = LRNN_UNFINISHED | wiring->unfinished.count;
    (void)(LRNN_PUSH(db->heap, wiring->unfinished, atom) &&
           LRNN_PUSH(db->heap, wiring->visits, (lrnn_walk){atom, a->groundings, 0, LRNN_NONE}));
}

/* The next input that has not been visited, or LRNN_NONE. */
static uint32_t next_input(const lrnn_database *db, lrnn_walk *visit) {
    while (visit->grounding != LRNN_NONE) {
        const uint32_t *grounding = db->groundings.items + visit->grounding;
        for (const uint32_t length = lrnn_body_length(db, visit->grounding); visit->literal < length;) {
            const uint32_t input = grounding[LRNN_GROUNDING_BODY + visit->literal++];
            const uint32_t neuron = db->atoms.items[input].neuron;
            if (neuron == LRNN_NONE)
                return input;
            if (neuron & LRNN_UNFINISHED && (neuron & ~LRNN_UNFINISHED) < visit->reach)
                visit->reach = neuron & ~LRNN_UNFINISHED;
        }
        visit->grounding = grounding[LRNN_GROUNDING_NEXT];
        visit->literal = 0;
    }
    return LRNN_NONE;
}

static void end_visit(lrnn_wiring *wiring) {
    const lrnn_walk visit = wiring->visits.items[--wiring->visits.count];
    const uint32_t place = wiring->db->atoms.items[visit.atom].neuron & ~LRNN_UNFINISHED;
    if (visit.reach < place) {
        lrnn_walk *caller = &wiring->visits.items[wiring->visits.count - 1];
        caller->reach = visit.reach < caller->reach ? visit.reach : caller->reach;
        return;
    }
    if (visit.reach == place)
        lrnn_wire_cycle(wiring, place);
    else
        lrnn_wire_atom(wiring, visit.atom);
    wiring->unfinished.count = place;
}

bool lrnn_wire_beneath(lrnn_wiring *wiring, uint32_t atom) {
    const lrnn_database *db = wiring->db;
    wiring->visits.count = wiring->unfinished.count = 0;
    if (db->atoms.items[atom].neuron == LRNN_NONE)
        begin_visit(wiring, atom);
    while (wiring->visits.count && !lrnn_failed(db)) {
        const uint32_t input = next_input(db, &wiring->visits.items[wiring->visits.count - 1]);
        if (input != LRNN_NONE)
            begin_visit(wiring, input);
        else
            end_visit(wiring);
    }
    return !lrnn_failed(db);
}

void lrnn_wiring_free(lrnn_wiring *wiring) {
    lrnn_heap *heap = wiring->db->heap;
    LRNN_FREE(heap, wiring->visits);
    LRNN_FREE(heap, wiring->unfinished);
    LRNN_FREE(heap, wiring->stretches);
    LRNN_FREE(heap, wiring->bodies);
    LRNN_FREE(heap, wiring->sorted_keys);
    LRNN_FREE(heap, wiring->cycle);
    LRNN_FREE(heap, wiring->marks);
}

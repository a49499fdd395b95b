/* Wires a template without recursion in two sweeps, which mispredict far fewer branches than a walk does.
 *
 * There an atom gets its last grounding before any rule reads it. So going back through the heads, as they were
 * derived, meets each atom after all its readers, and the reverse of that order has inputs first. */
#include "engine/wiring.h"

enum { IS_WANTED = 1, IS_LISTED = 2 };

static void want_inputs(uint8_t *marks, const lrnn_database *db, uint32_t atom) {
    const uint32_t *words = db->groundings.items;
    for (uint32_t at = db->atoms.items[atom].groundings; at != LRNN_NONE; at = words[at + LRNN_GROUNDING_NEXT])
        for (uint32_t i = lrnn_body_length(db, at); i-- > 0;)
            marks[words[at + LRNN_GROUNDING_BODY + i]] = IS_WANTED;
}

bool lrnn_wire_acyclic(lrnn_wiring *wiring, const lrnn_answer *answers, uint32_t count) {
    lrnn_database *db = wiring->db;
    uint32_t *heads = db->heads.items, first = db->heads.count;
    if (!LRNN_RESERVE(db->heap, wiring->marks, (size_t)db->atoms.count + 1))
        return false;
    uint8_t *marks = memset(wiring->marks.items, 0, db->atoms.count);
    for (uint32_t i = 0; i < count; i++)
        if (answers[i].atom != LRNN_NONE)
            marks[answers[i].atom] = IS_WANTED;
    for (uint32_t i = db->heads.count; i-- > 0;) {
        const uint32_t atom = heads[i];
        if (marks[atom] != IS_WANTED)
            continue;
        marks[atom] = IS_LISTED;
        heads[--first] = atom;
        want_inputs(marks, db, atom);
    }
    /* What is wanted but not listed is a fact and no more. */
    for (uint32_t id = 0; id < db->atoms.count; id++) {
        lrnn_ground_atom *atom = &db->atoms.items[id];
        atom->neuron = marks[id] == IS_WANTED ? atom->stated : LRNN_NONE;
        if (atom->learned != LRNN_NONE && marks[id] == IS_WANTED)
            lrnn_wire_atom(wiring, id);
    }
    for (uint32_t i = first; i < db->heads.count && !lrnn_failed(db); i++)
        lrnn_wire_atom(wiring, heads[i]);
    return !lrnn_failed(db);
}

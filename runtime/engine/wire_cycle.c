/* The rule for cycles. In a strongly connected component, an atom's depth is the height of its shallowest proof, and
 * a grounding is kept if its literals in the component are all shallower than its head. Depths are found breadth
 * first, by counting down each grounding's literals of unknown depth, so the time is linear. */
#include "engine/wiring.h"

/* Members are counted from 0; so are their groundings ("proofs") and those groundings' literals ("uses"). */
typedef struct {
    lrnn_database *db;
    const uint32_t *members;
    uint32_t first, count, queued;
    uint32_t *depth, *queue, *first_use; /* for each member */
    uint32_t *head, *waiting;            /* for each proof */
    uint32_t *proof_of, *next_use;       /* for each use */
} cycle_state;

static uint32_t member_of(const cycle_state *c, uint32_t grounding, uint32_t literal) {
    const uint32_t atom = c->db->groundings.items[grounding + LRNN_GROUNDING_BODY + literal];
    const uint32_t neuron = c->db->atoms.items[atom].neuron;
    return neuron & LRNN_UNFINISHED ? (neuron & ~LRNN_UNFINISHED) - c->first : LRNN_NONE;
}

#define FOR_EACH_PROOF(grounding, c, member)                                                                           \
    for (uint32_t grounding = (c)->db->atoms.items[(c)->members[member]].groundings; (grounding) != LRNN_NONE;         \
         (grounding) = (c)->db->groundings.items[(grounding) + LRNN_GROUNDING_NEXT])

static bool lay_out_cycle(cycle_state *c, lrnn_wiring *wiring) {
    size_t proofs = 0, uses = 0;
    for (uint32_t member = 0; member < c->count; member++)
        FOR_EACH_PROOF (grounding, c, member) {
            proofs++;
            uses += lrnn_body_length(c->db, grounding);
        }
    if (!LRNN_RESERVE(c->db->heap, wiring->cycle, 3 * (size_t)c->count + 2 * proofs + 2 * uses))
        return false;
    c->depth = wiring->cycle.items;
    c->first_use = c->depth + c->count;
    c->queue = c->first_use + c->count;
    c->head = c->queue + c->count;
    c->waiting = c->head + proofs;
    c->proof_of = c->waiting + proofs;
    c->next_use = c->proof_of + uses;
    memset(c->depth, 0xff, 2 * (size_t)c->count * sizeof *c->depth);
    return true;
}

static void reach_member(cycle_state *c, uint32_t member, uint32_t depth) {
    if (c->depth[member] != LRNN_NONE)
        return;
    c->depth[member] = depth;
    c->queue[c->queued++] = member;
}

static void link_uses(cycle_state *c) {
    uint32_t proof = 0, use = 0;
    for (uint32_t member = 0; member < c->count; member++) {
        const lrnn_ground_atom *atom = &c->db->atoms.items[c->members[member]];
        if (atom->stated != LRNN_NONE || atom->learned != LRNN_NONE)
            reach_member(c, member, 0);
        FOR_EACH_PROOF (grounding, c, member) {
            const uint32_t first_use = use;
            for (uint32_t i = 0; i < lrnn_body_length(c->db, grounding); i++) {
                const uint32_t input = member_of(c, grounding, i);
                if (input == LRNN_NONE)
                    continue;
                c->proof_of[use] = proof;
                c->next_use[use] = c->first_use[input];
                c->first_use[input] = use++;
            }
            c->head[proof] = member;
            c->waiting[proof++] = use - first_use;
            if (use == first_use)
                reach_member(c, member, 0);
        }
    }
}

static void drop_deep_groundings(const cycle_state *c, uint32_t member) {
    FOR_EACH_PROOF (grounding, c, member) {
        for (uint32_t i = 0; i < lrnn_body_length(c->db, grounding); i++) {
            const uint32_t input = member_of(c, grounding, i);
            if (input != LRNN_NONE && c->depth[input] >= c->depth[member])
                c->db->groundings.items[grounding + LRNN_GROUNDING_RULE] |= LRNN_DROPPED;
        }
    }
}

void lrnn_wire_cycle(lrnn_wiring *wiring, uint32_t first) {
    cycle_state c = {.db = wiring->db,
                     .members = wiring->unfinished.items + first,
                     .first = first,
                     .count = wiring->unfinished.count - first};
    if (!lay_out_cycle(&c, wiring))
        return;
    link_uses(&c);
    for (uint32_t i = 0; i < c.queued; i++)
        for (uint32_t use = c.first_use[c.queue[i]]; use != LRNN_NONE; use = c.next_use[use])
            if (--c.waiting[c.proof_of[use]] == 0)
                reach_member(&c, c.head[c.proof_of[use]], c.depth[c.queue[i]] + 1);
    for (uint32_t member = 0; member < c.count; member++)
        drop_deep_groundings(&c, member);
    for (uint32_t i = 0; i < c.queued && !lrnn_failed(c.db); i++)
        lrnn_wire_atom(wiring, c.members[c.queue[i]]);
}

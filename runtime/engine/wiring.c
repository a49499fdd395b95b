/* Gives a neuron to each ground atom beneath a query. The first part wires one atom whose inputs have theirs. The
 * others find an order in which that holds: a walk for any template, with a rule for cycles, and two sweeps for a
 * template without recursion. */
#include "engine/wiring.h"

#include <stdlib.h>

/* ---- One atom: hands each rule its groundings, and settles what facts count for beside the rules ---- */

static const lrnn_rule_wiring *wiring_of(const lrnn_database *db, uint32_t rule) {
    return &LRNN_MODEL(db)->logic->rules[rule];
}

static uint32_t row_width(const lrnn_database *db, uint32_t rule) {
    return LRNN_MODEL(db)->rules[rule].visible_count + wiring_of(db, rule)->has_dropout;
}

static uint64_t mix_arguments(uint64_t hash, const lrnn_database *db, const lrnn_ground_atom *atom) {
    const uint32_t arity = LRNN_MODEL(db)->predicates[atom->predicate].arity;
    const uint32_t *constants = lrnn_row(db, atom->predicate, arity, atom->row);
    for (uint32_t i = 0; i < arity; i++) {
        const lrnn_name *name = &db->constants.entries.items[constants[i]];
        hash = lrnn_mix(lrnn_mix(hash, name->digest), name->length);
    }
    return hash;
}

/* The key of a dropout mask, for an atom (rule 0) or for a grounding of its n-th rule. It hashes only what the template
 * and the example spell, so the optimiser and the order of facts change no mask. */
static LRNN_OUT_OF_LINE uint32_t mask_key(const lrnn_database *db, const lrnn_ground_atom *head, uint32_t nth_rule,
                                          const uint32_t *body, uint32_t length) {
    uint64_t hash = mix_arguments(lrnn_mix(lrnn_mix(1, head->predicate), nth_rule), db, head);
    for (uint32_t i = 0; i < length; i++)
        hash = mix_arguments(hash, db, &db->atoms.items[body[i]]);
    return (uint32_t)(hash >> 32);
}

static int by_value(const void *left, const void *right) {
    const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* Gives each repeat of a grounding a key of its own. Their rows are alike, so it does not matter which gets which. */
static LRNN_OUT_OF_LINE void separate_repeats(lrnn_wiring *wiring, const lrnn_stretch *stretch) {
    const size_t width = row_width(wiring->db, stretch->rule);
    uint32_t *keys = wiring->bodies.items + stretch->start + width - 1;
    if (!LRNN_RESERVE(wiring->db->heap, wiring->sorted_keys, stretch->count))
        return;
    uint64_t *sorted = wiring->sorted_keys.items; /* a key, then its row */
    for (uint32_t row = 0; row < stretch->count; row++)
        sorted[row] = (uint64_t)keys[row * width] << 32 | row;
    qsort(sorted, stretch->count, sizeof *sorted, by_value);
    for (uint32_t i = 1, repeat = 0; i < stretch->count; i++) {
        repeat = sorted[i] >> 32 == sorted[i - 1] >> 32 ? repeat + 1 : 0;
        keys[(uint32_t)sorted[i] * width] += (uint32_t)(lrnn_mix(0, repeat) >> 32);
    }
}

/* Appends the neurons of the bodies from `at` on, for as long as the groundings are the stretch's. Returns the next. */
static inline uint32_t gather_stretch(lrnn_wiring *wiring, lrnn_stretch *stretch, const lrnn_ground_atom *atom,
                                      uint32_t at) {
    const lrnn_database *db = wiring->db;
    const uint32_t *words = db->groundings.items, rule = stretch->rule,
                   length = LRNN_MODEL(db)->rules[rule].visible_count;
    const lrnn_ground_atom *atoms = db->atoms.items;
    const bool has_keys = wiring_of(db, rule)->has_dropout;
    size_t used = wiring->bodies.count;
    uint32_t count = stretch->count;
    do {
        if (!LRNN_RESERVE(db->heap, wiring->bodies, used + length + 1))
            return LRNN_NONE;
        const uint32_t *body = words + at + LRNN_GROUNDING_BODY;
        for (size_t i = 0; i < length; i++)
            wiring->bodies.items[used++] = atoms[body[i]].neuron;
        if (has_keys)
            wiring->bodies.items[used++] = mask_key(db, atom, stretch->position + 1, body, length);
        count++;
        at = words[at + LRNN_GROUNDING_NEXT];
    } while (at != LRNN_NONE && words[at + LRNN_GROUNDING_RULE] == rule);
    wiring->bodies.count = (uint32_t)used;
    stretch->count = count;
    return at;
}

/* Lists the neurons of the kept groundings' bodies, in stretches of one rule. Tells whether the rules then descend. */
static bool gather_bodies(lrnn_wiring *wiring, const lrnn_ground_atom *atom) {
    const lrnn_database *db = wiring->db;
    lrnn_stretch *last = NULL;
    bool descends = true;
    wiring->stretches.count = wiring->bodies.count = 0;
    for (uint32_t at = atom->groundings; at != LRNN_NONE;) {
        const uint32_t rule = db->groundings.items[at + LRNN_GROUNDING_RULE];
        if (rule & LRNN_DROPPED) {
            at = db->groundings.items[at + LRNN_GROUNDING_NEXT];
            continue;
        }
        if (!last || rule != last->rule) {
            const lrnn_stretch begun = {rule, wiring_of(db, rule)->position, wiring->bodies.count, 0};
            descends &= !last || begun.position < last->position;
            if (!LRNN_PUSH(db->heap, wiring->stretches, begun))
                break;
            last = &wiring->stretches.items[wiring->stretches.count - 1];
        }
        at = gather_stretch(wiring, last, atom, at);
    }
    return descends;
}

static int by_descending_position(const void *left, const void *right) {
    const lrnn_stretch *a = left, *b = right;
    return a->position != b->position ? (a->position < b->position) * 2 - 1 : (a->start > b->start) * 2 - 1;
}

/* Recursion and demands find the groundings of several rules in turns. This makes one stretch of each rule's. */
static LRNN_OUT_OF_LINE void join_stretches(lrnn_wiring *wiring) {
    const lrnn_database *db = wiring->db;
    lrnn_stretch *stretches = wiring->stretches.items;
    uint32_t end = wiring->bodies.count, kept = 0;
    if (!LRNN_RESERVE(db->heap, wiring->bodies, 2 * (size_t)end + 1))
        return;
    qsort(stretches, wiring->stretches.count, sizeof *stretches, by_descending_position);
    for (uint32_t i = 0; i < wiring->stretches.count; i++) {
        const lrnn_stretch next = stretches[i];
        const uint32_t length = next.count * row_width(db, next.rule);
        if (kept == 0 || stretches[kept - 1].rule != next.rule)
            stretches[kept++] = (lrnn_stretch){next.rule, next.position, end, 0};
        stretches[kept - 1].count += next.count;
        memcpy(wiring->bodies.items + end, wiring->bodies.items + next.start, length * sizeof(uint32_t));
        end += length;
    }
    wiring->stretches.count = kept;
}

static bool find_embedding(lrnn_wiring *wiring, const lrnn_ground_atom *atom, uint32_t rule) {
    lrnn_database *db = wiring->db;
    const lrnn_predicate *predicates = LRNN_MODEL(db)->predicates;
    const uint32_t *constants = lrnn_row(db, atom->predicate, predicates[atom->predicate].arity, atom->row);
    const uint32_t arity =
        predicates[LRNN_MODEL(db)->rules[rule].written_head].arity; /* without an answer set's number */
    lrnn_text arguments[LRNN_MAX_ARITY];
    for (uint32_t i = 0; i < arity; i++)
        arguments[i] = lrnn_names_text(&db->constants, constants[i]);
    if (!lrnn_afford_embedded_atom(db, atom->predicate))
        return false;
    db->graph->embedding = wiring->embed(wiring->user, wiring_of(db, rule)->embedding, arguments, arity);
    return db->graph->embedding != LRNN_NONE ||
           lrnn_fail(&db->heap->error, LRNN_NO_MEMORY, "embedded atoms run out of memory (--max-memory)");
}

static LRNN_COLD void refuse_atom(const lrnn_database *db, const lrnn_ground_atom *atom, const char *cause,
                                  const char *detail) {
    const lrnn_predicate *predicate = &LRNN_MODEL(db)->predicates[atom->predicate];
    db->heap->error.status = LRNN_OK;
    lrnn_fail(&db->heap->error, LRNN_BAD_INPUT, "'%s/%u' would have several shapes: %s%s", predicate->name,
              predicate->arity, cause, detail);
}

static LRNN_COLD void name_missing_rule(const lrnn_database *db, const lrnn_ground_atom *atom, uint32_t position) {
    for (uint32_t id = 0; id < LRNN_MODEL(db)->rule_count; id++)
        if (LRNN_MODEL(db)->rules[id].head == atom->predicate && LRNN_MODEL(db)->logic->rules[id].position == position)
            refuse_atom(db, atom, "its combination needs all its rules, but for one atom nothing fits the rule at ",
                        LRNN_MODEL(db)->rules[id].place);
}

/* How the inputs of an atom stand while its rules are wired. */
typedef struct {
    uint32_t mark, count;
    uint32_t position; /* of the next input */
    uint32_t missing;  /* the position of a rule that did not fire */
} atom_inputs;

static void skip_to(lrnn_graph *graph, atom_inputs *inputs, uint32_t position) {
    for (; inputs->position < position; inputs->position++) {
        lrnn_add(graph, LRNN_NONE, 1);
        inputs->missing = inputs->position;
    }
    inputs->position++;
}

static void add_fact(const lrnn_database *db, const lrnn_ground_atom *atom, atom_inputs *inputs, uint32_t fact) {
    const lrnn_predicate_wiring *predicate = &LRNN_MODEL(db)->logic->predicates[atom->predicate];
    if (fact != LRNN_NONE && predicate->refuses_facts)
        refuse_atom(db, atom, "a fact cannot be an input beside its rules", "");
    if (fact != LRNN_NONE || predicate->positions)
        lrnn_add(db->graph, fact, 1);
    inputs->count += fact != LRNN_NONE;
}

/* Returns the value that the atom has as a fact, or LRNN_NONE. */
static uint32_t wire_rules(lrnn_wiring *wiring, const lrnn_ground_atom *atom, atom_inputs *inputs) {
    lrnn_database *db = wiring->db;
    lrnn_graph *graph = db->graph;
    const lrnn_logic *logic = LRNN_MODEL(db)->logic;
    const lrnn_predicate_wiring *predicate = &logic->predicates[atom->predicate];
    uint32_t fact = atom->stated;
    for (uint32_t i = wiring->stretches.count; i-- > 0 && !lrnn_failed(db);) {
        const lrnn_stretch *stretch = &wiring->stretches.items[i];
        const lrnn_rule_wiring *rule = wiring_of(db, stretch->rule);
        if (predicate->positions && !rule->gives_fact)
            skip_to(graph, inputs, rule->position);
        if (rule->repeats_keys)
            separate_repeats(wiring, stretch);
        if (LRNN_IN_TRAINER && graph->sampling)
            graph->sampling->begin_rule(graph, (uint32_t)(atom - db->atoms.items), stretch->rule, stretch->count);
        if (rule->embedding == LRNN_NONE || find_embedding(wiring, atom, stretch->rule))
            rule->wire(graph, rule->site, wiring->bodies.items + stretch->start, stretch->count);
        inputs->count += !rule->gives_fact;
        if (rule->gives_fact && !lrnn_failed(db)) {
            const uint32_t given = graph->open.items[--graph->open.count].neuron;
            fact = logic->is_fuzzy ? lrnn_larger(graph, predicate->larger_stage, fact, given) : given;
        }
    }
    if (predicate->positions)
        skip_to(graph, inputs, predicate->positions);
    return fact;
}

void lrnn_wire_atom(lrnn_wiring *wiring, uint32_t id) {
    lrnn_database *db = wiring->db;
    lrnn_graph *graph = db->graph;
    lrnn_ground_atom *atom = &db->atoms.items[id];
    const lrnn_predicate_wiring *predicate = &LRNN_MODEL(db)->logic->predicates[atom->predicate];
    atom_inputs inputs = {.mark = lrnn_open(graph), .missing = LRNN_NONE};
    atom->neuron = 0;
    if (!gather_bodies(wiring, atom))
        join_stretches(wiring);
    if (predicate->offset)
        predicate->offset(graph, predicate->offset_site, NULL, 0);
    const uint32_t fact = wire_rules(wiring, atom, &inputs);
    if (inputs.count == 0 && atom->learned == LRNN_NONE) {
        atom->neuron = fact;
    } else if (!lrnn_failed(db)) {
        if (predicate->takes_facts) {
            add_fact(db, atom, &inputs, atom->learned);
            add_fact(db, atom, &inputs, fact);
        }
        if (lrnn_failed(db))
            return;
        if (predicate->has_dropout)
            graph->atom_key = mask_key(db, atom, 0, NULL, 0);
        atom->neuron = predicate->combine(graph, predicate->site, inputs.mark, inputs.count);
        if (db->heap->error.status == LRNN_BAD_INPUT)
            name_missing_rule(db, atom, inputs.missing);
        if (LRNN_MODEL(db)->logic->is_fuzzy && !predicate->takes_facts)
            atom->neuron = lrnn_larger(graph, predicate->larger_stage, fact, atom->neuron);
    }
    graph->open.count = inputs.mark;
}

lrnn_output lrnn_output_of_atom(lrnn_database *db, uint32_t atom) {
    const lrnn_model *model = LRNN_MODEL(db);
    const uint32_t predicate = db->atoms.items[atom].predicate, neuron = db->atoms.items[atom].neuron;
    const uint32_t size = lrnn_size(model->predicates[predicate].shape), stage = db->graph->neurons.items[neuron].stage;
    const lrnn_link link = model->predicates[predicate].is_internal ? LRNN_LINK_NONE : model->stages[stage].link;
    if (link == LRNN_LINK_SIGMOID || (link == LRNN_LINK_SOFTMAX && model->logic->predicates[predicate].has_softmax))
        return (lrnn_output){lrnn_logit(db->graph, neuron), size, link};
    return (lrnn_output){neuron, size, LRNN_LINK_NONE};
}

/* ---- Drawing neighbours ----
 *
 * An atom draws before its inputs are visited, so that the walk passes over the others. Under recursion it draws only
 * when it is wired, as the rule for cycles needs all groundings. */

static inline void draw_groundings(const lrnn_database *db, uint32_t atom, bool if_recursive) {
    const lrnn_sampling *sampling = LRNN_IN_TRAINER ? db->graph->sampling : NULL;
    if (sampling && sampling->draw && db->program->is_recursive == if_recursive)
        sampling->draw(db->graph, atom);
}

/* The atom keeps the groundings that the walk has followed, as a bookmark finds by them what it must restore. */
static void wire_visited(lrnn_wiring *wiring, uint32_t atom) {
    const uint32_t followed = wiring->db->atoms.items[atom].groundings;
    draw_groundings(wiring->db, atom, true);
    lrnn_wire_atom(wiring, atom);
    wiring->db->atoms.items[atom].groundings = followed;
}

/* ---- The rule for cycles ----
 *
 * In a strongly connected component, an atom's depth is the height of its shallowest proof, and
 * a grounding is kept if its literals in the component are all shallower than its head. Depths are found breadth
 * first, by counting down each grounding's literals of unknown depth, so the time is linear. */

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

/* The unfinished atoms from place `first` on are a strongly connected component. Drops the groundings that are not
 * well-founded, and wires the atoms. */
static void wire_cycle(lrnn_wiring *wiring, uint32_t first) {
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
        wire_visited(wiring, c.members[c.queue[i]]);
}

/* ---- The walk: depth first, on a stack of its own. It finds cycles on the way (Tarjan, 1972). ---- */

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
    draw_groundings(db, atom, false);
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
    const lrnn_logic *logic = LRNN_MODEL(wiring->db)->logic;
    if (visit.reach == place && (logic->plain->is_recursive || logic->with_families))
        wire_cycle(wiring, place);
    else
        wire_visited(wiring, visit.atom);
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

LRNN_COLD void lrnn_wiring_free(lrnn_wiring *wiring) {
    lrnn_heap *heap = wiring->db->heap;
    LRNN_FREE(heap, wiring->visits);
    LRNN_FREE(heap, wiring->unfinished);
    LRNN_FREE(heap, wiring->stretches);
    LRNN_FREE(heap, wiring->bodies);
    LRNN_FREE(heap, wiring->sorted_keys);
    LRNN_FREE(heap, wiring->cycle);
    LRNN_FREE(heap, wiring->marks);
    LRNN_FREE(heap, wiring->signatures);
}

/* ---- Two sweeps, which mispredict far fewer branches than the walk does ----
 *
 * Without recursion, an atom gets its last grounding before any rule reads it. So going back through the heads, as they
 * were derived, meets each atom after all its readers, and the reverse of that order has inputs first. */

enum { IS_WANTED = 1, IS_LISTED = 2 };

static inline void want_inputs(uint8_t *marks, const lrnn_rule *rules, const uint32_t *words, uint32_t at) {
    for (; at != LRNN_NONE; at = words[at + LRNN_GROUNDING_NEXT]) {
        const uint32_t *body = words + at + LRNN_GROUNDING_BODY;
        for (const uint32_t *end = body + rules[words[at + LRNN_GROUNDING_RULE]].visible_count; body < end; body++)
            marks[*body] = IS_WANTED;
    }
}

/* In a molecule, many atoms have the same groundings but for their names, and so get the same neuron. An atom's
 * signature has a key for each grounding: its rule and the neurons of its body, in 16 bits each. Wiring remembers the
 * last atoms by those. */
enum { KEY_BITS = 16, LONGEST_KEYED_BODY = 3 };

/* False if the atom has no signature. The keys are sorted, unless their order could show in the result. */
static inline bool sign_atom(lrnn_signature *signature, const lrnn_database *db, const lrnn_ground_atom *atom,
                             bool sorts) {
    const uint32_t *words = db->groundings.items;
    uint32_t count = 0;
    for (uint32_t at = atom->groundings; at != LRNN_NONE; at = words[at + LRNN_GROUNDING_NEXT]) {
        const uint32_t rule = words[at + LRNN_GROUNDING_RULE], length = LRNN_MODEL(db)->rules[rule].visible_count;
        if (count == LRNN_SIGNATURE_KEYS || length > LONGEST_KEYED_BODY || wiring_of(db, rule)->embedding != LRNN_NONE)
            return false;
        uint64_t key = 0;
        for (size_t i = 0; i < length; i++)
            key = (key | db->atoms.items[words[at + LRNN_GROUNDING_BODY + i]].neuron) << KEY_BITS;
        key |= rule;
        for (uint32_t i = 0; sorts && i < count; i++) {
            const uint64_t held = signature->keys[i];
            signature->keys[i] = held < key ? held : key;
            key = held < key ? key : held;
        }
        signature->keys[count++] = key;
    }
    signature->count = count;
    return count > 0 && (atom->stated & atom->learned) == LRNN_NONE;
}

static inline void wire_or_recall(lrnn_wiring *wiring, uint32_t id, bool sorts) {
    lrnn_ground_atom *atom = &wiring->db->atoms.items[id];
    lrnn_signature own;
    if (wiring->db->graph->neurons.count >> KEY_BITS || !sign_atom(&own, wiring->db, atom, sorts)) {
        lrnn_wire_atom(wiring, id);
        return;
    }
    const size_t place =
        lrnn_mix(own.keys[0], own.keys[own.count - 1] + own.keys[own.count / 2]) >> (64 - LRNN_SIGNATURE_BITS);
    lrnn_signature *known = &wiring->signatures.items[place];
    uint64_t difference = wiring->signature_counts[place] ^ own.count;
    for (uint32_t i = 0; i < own.count; i++)
        difference |= known->keys[i] ^ own.keys[i];
    if (difference) {
        lrnn_wire_atom(wiring, id);
        wiring->signature_counts[place] = (uint8_t)own.count;
        *known = own;
        known->neuron = atom->neuron;
    }
    atom->neuron = known->neuron;
}

static void wire_in_order(lrnn_wiring *wiring, const uint32_t *atoms, const uint32_t *end) {
    const lrnn_database *db = wiring->db;
    const lrnn_graph *graph = db->graph;
    const bool recalls = LRNN_MODEL(db)->logic->merges && !(LRNN_MODEL(db)->rule_count >> KEY_BITS) &&
                         !graph->has_dropout && !(LRNN_IN_TRAINER && graph->sampling);
    const bool sorts = !graph->has_ordered_rows && !graph->sorts_by_content && !graph->folds_saturated;
    if (recalls && !wiring->signatures.items) {
        if (!LRNN_RESERVE(db->heap, wiring->signatures, sizeof wiring->signature_counts))
            return;
        memset(wiring->signatures.items, 0, sizeof wiring->signature_counts * sizeof(lrnn_signature));
    }
    memset(wiring->signature_counts, 0, sizeof wiring->signature_counts);
    for (; atoms < end && !lrnn_failed(db); atoms++) {
        if (recalls)
            wire_or_recall(wiring, *atoms, sorts);
        else
            lrnn_wire_atom(wiring, *atoms);
    }
}

bool lrnn_wire_acyclic(lrnn_wiring *wiring, const lrnn_answer *answers, uint32_t count) {
    lrnn_database *db = wiring->db;
    const uint32_t atom_count = db->atoms.count, *words = db->groundings.items;
    const lrnn_rule *rules = LRNN_MODEL(db)->rules;
    lrnn_ground_atom *atoms = db->atoms.items;
    if (!LRNN_RESERVE(db->heap, wiring->marks, (size_t)atom_count + 1) || !LRNN_RESERVE(db->heap, db->heads, 1))
        return false;
    uint8_t *marks = memset(wiring->marks.items, 0, atom_count);
    for (uint32_t i = 0; i < count; i++)
        if (answers[i].atom != LRNN_NONE)
            marks[answers[i].atom] = IS_WANTED;
    uint32_t *const heads = db->heads.items, *const end = heads + db->heads.count, *first = end;
    for (const uint32_t *head = end; head > heads;) {
        const uint32_t atom = *--head;
        if (marks[atom] != IS_WANTED)
            continue;
        marks[atom] = IS_LISTED;
        *--first = atom;
        want_inputs(marks, rules, words, atoms[atom].groundings);
    }
    /* What is wanted but not listed is a fact and no more. */
    for (uint32_t id = 0; id < atom_count; id++) {
        atoms[id].neuron = marks[id] == IS_WANTED ? atoms[id].stated : LRNN_NONE;
        if (LRNN_MODEL(db)->logic->is_fuzzy && atoms[id].learned != LRNN_NONE && marks[id] == IS_WANTED)
            lrnn_wire_atom(wiring, id);
    }
    wire_in_order(wiring, first, end);
    return !lrnn_failed(db);
}

/* Notes the aggregations while an example is wired, keeps them beside its network, and draws from them. The last part
 * draws at once, for a network that serves one step. */
#include "engine/sampling.h"

#include "base/random.h"
#include "base/sort.h"
#include "engine/encoder.h"
#include "engine/wiring.h"

#include <string.h>

#ifdef LRNN_PREDICTOR
#error "predictors do without sampling"
#endif

/* ---- Noting ---- */

typedef struct {
    uint32_t neuron;
    lrnn_aggregation aggregation;
} noted_aggregation;

typedef struct {
    lrnn_sampling calls;
    const lrnn_grounder *grounder;
    uint32_t neighbours;
    lrnn_aggregation of_rule;             /* its key and its rows; none if it is not sampled */
    LRNN_ARRAY(lrnn_aggregation) open;    /* of the open neurons, with `first` among the open terms */
    LRNN_ARRAY(noted_aggregation) closed; /* in the order of their neurons */
    lrnn_names digests;                   /* of sampled neurons, if queries hide facts */
    lrnn_words neuron_of_digest;
} notebook;

static uint64_t key_of(const lrnn_grounder *grounder, const lrnn_model *model, uint32_t rule, uint32_t head) {
    const lrnn_atom_view atom = lrnn_view_atom(grounder, head);
    uint64_t key = lrnn_mix(1, rule);
    for (uint32_t i = 0; i < model->predicates[atom.predicate].arity; i++) {
        const lrnn_text name = lrnn_constant_name(grounder, atom.constants[i]);
        for (uint32_t at = 0; at < name.length; at++)
            key = lrnn_mix(key, (unsigned char)name.text[at]);
        key = lrnn_mix(key, name.length);
    }
    return key;
}

/* An internal rule takes all its groundings. Those of a softmax find the total that makes its shares add up to 1. */
static bool is_too_long(const lrnn_model *model, uint32_t rule, uint32_t groundings, uint32_t neighbours) {
    return groundings > neighbours && !model->rules[rule].is_internal;
}

static void begin_rule(lrnn_graph *graph, uint32_t atom, uint32_t rule, uint32_t count) {
    notebook *notes = (notebook *)graph->sampling;
    notes->of_rule.rows = is_too_long(graph->model, rule, count, notes->neighbours) ? count : 0;
    if (notes->of_rule.rows)
        notes->of_rule.key = key_of(notes->grounder, graph->model, rule, atom);
}

static void end_groundings(lrnn_graph *graph, uint32_t first) {
    notebook *notes = (notebook *)graph->sampling;
    const uint32_t rows = notes->of_rule.rows;
    if (rows)
        (void)LRNN_PUSH(graph->heap, notes->open,
                        (lrnn_aggregation){notes->of_rule.key, first, rows, (graph->open.count - first) / rows});
}

/* Each query that hides a fact wires its atoms anew, and most come out as before. Finds the neuron with the open terms
 * from `mark` on and the open aggregations from `first` on. If there is none, it remembers that the next will be. */
static uint32_t find_twin(notebook *notes, lrnn_graph *graph, uint32_t stage, uint32_t mark, uint32_t first) {
    const lrnn_term *terms = graph->open.items + mark;
    const uint32_t count = graph->open.count - mark;
    uint64_t digest = lrnn_hash_neuron(graph, stage, terms, count);
    for (uint32_t i = first; i < notes->open.count; i++)
        digest = lrnn_mix(digest, notes->open.items[i].key);
    const uint32_t id = lrnn_names_add(graph->heap, &notes->digests, (const char *)&digest, sizeof digest);
    if (id >= notes->neuron_of_digest.count) {
        (void)LRNN_PUSH(graph->heap, notes->neuron_of_digest, graph->neurons.count);
        return LRNN_NONE;
    }
    const uint32_t twin = notes->neuron_of_digest.items[id];
    const lrnn_neuron *held = &graph->neurons.items[twin];
    return twin < graph->neurons.count && lrnn_is_neuron(graph, held, held->hash, stage, terms, count) ? twin
                                                                                                       : LRNN_NONE;
}

static uint32_t close_neuron(lrnn_graph *graph, uint32_t stage, uint32_t mark) {
    notebook *notes = (notebook *)graph->sampling;
    uint32_t first = notes->open.count;
    while (first > 0 && notes->open.items[first - 1].first >= mark)
        first--;
    if (first == notes->open.count)
        return LRNN_NONE;
    const uint32_t twin = graph->model->logic->restating ? find_twin(notes, graph, stage, mark, first) : LRNN_NONE;
    const uint32_t neuron =
        twin != LRNN_NONE ? twin : lrnn_new_neuron(graph, stage, graph->open.items + mark, graph->open.count - mark);
    for (uint32_t i = first; twin == LRNN_NONE && i < notes->open.count; i++) {
        noted_aggregation noted = {neuron, notes->open.items[i]};
        noted.aggregation.first -= mark;
        (void)LRNN_PUSH(graph->heap, notes->closed, noted);
    }
    notes->open.count = first;
    graph->open.count = mark;
    return neuron;
}

/* The number of a neuron's first aggregation, or of the next neuron's if it has none. */
static uint32_t find_notes(const notebook *notes, uint32_t neuron) {
    uint32_t first = 0;
    for (uint32_t end = notes->closed.count; first < end;) {
        const uint32_t middle = first + (end - first) / 2;
        if (notes->closed.items[middle].neuron < neuron)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

static uint32_t copy_as_logit(lrnn_graph *graph, uint32_t neuron) {
    notebook *notes = (notebook *)graph->sampling;
    const uint32_t first = find_notes(notes, neuron), end = find_notes(notes, neuron + 1), mark = lrnn_open(graph);
    if (first == end)
        return LRNN_NONE;
    const lrnn_neuron *linked = &graph->neurons.items[neuron];
    for (uint32_t i = 0; i < linked->term_count; i++)
        (void)LRNN_PUSH(graph->heap, graph->open, lrnn_terms(graph, linked)[i]);
    for (uint32_t i = first; i < end; i++) {
        lrnn_aggregation again = notes->closed.items[i].aggregation;
        again.first += mark;
        (void)LRNN_PUSH(graph->heap, notes->open, again);
    }
    return close_neuron(graph, graph->model->stages[linked->stage].logit, mark);
}

/* ---- Keeping ---- */

typedef struct {
    const notebook *notes;
    const lrnn_graph *graph;
    const lrnn_encoder *encoder;
    lrnn_sampled_entry *entries;
    lrnn_term *terms;
    lrnn_aggregation *aggregations;
    uint32_t most_rows;
} sampled_tables;

/* Fills the entries. If the other two tables are there, it fills them too. */
static void fill_tables(sampled_tables *t) {
    lrnn_sampled_entry next = {0};
    for (uint32_t number = 0; number < t->encoder->order.count; number++) {
        const uint32_t id = t->encoder->order.items[number];
        const lrnn_neuron *neuron = &t->graph->neurons.items[id];
        t->entries[number] = next;
        if (neuron->is_data || t->graph->model->stages[neuron->stage].format == LRNN_OPERANDS_FIXED)
            continue;
        const noted_aggregation *noted = t->notes->closed.items + find_notes(t->notes, id);
        for (; noted < t->notes->closed.items + t->notes->closed.count && noted->neuron == id; noted++) {
            t->most_rows = noted->aggregation.rows > t->most_rows ? noted->aggregation.rows : t->most_rows;
            if (t->aggregations)
                t->aggregations[next.aggregations] = noted->aggregation;
            next.aggregations++;
        }
        if (next.aggregations == t->entries[number].aggregations)
            continue;
        for (uint32_t i = 0; t->terms && i < neuron->term_count; i++) {
            lrnn_term term = lrnn_terms(t->graph, neuron)[i];
            term.neuron = term.neuron == LRNN_NONE ? LRNN_NONE : t->encoder->number_of.items[term.neuron];
            t->terms[next.terms + i] = term;
        }
        next.terms += neuron->term_count;
    }
    t->entries[t->encoder->order.count] = next;
}

static const lrnn_sampled_network *keep_network(lrnn_arena *arena, sampled_tables t, const lrnn_network *network) {
    lrnn_heap *heap = t.graph->heap;
    t.entries = lrnn_arena_take(heap, arena, ((size_t)network->neuron_count + 1) * sizeof *t.entries);
    if (!t.entries)
        return NULL;
    fill_tables(&t);
    const lrnn_sampled_entry counts = t.entries[network->neuron_count];
    if (counts.aggregations == 0)
        return NULL;
    t.terms = lrnn_arena_take(heap, arena, counts.terms * sizeof *t.terms);
    t.aggregations = lrnn_arena_take(heap, arena, counts.aggregations * sizeof *t.aggregations);
    network = lrnn_arena_copy(heap, arena, network, lrnn_network_bytes(network));
    if (!t.terms || !t.aggregations || !network)
        return NULL;
    fill_tables(&t);
    const lrnn_sampled_network sampled = {network,        t.entries,           t.terms,
                                          t.aggregations, t.notes->neighbours, t.most_rows};
    return lrnn_arena_copy(heap, arena, &sampled, sizeof sampled);
}

const lrnn_sampled_network *lrnn_ground_for_sampling(lrnn_arena *arena, lrnn_grounder *grounder, uint32_t neighbours,
                                                     const uint32_t *outputs, uint32_t count, uint32_t output_count) {
    lrnn_graph *graph = lrnn_grounder_wiring(grounder)->db->graph;
    lrnn_heap *heap = graph->heap;
    notebook notes = {
        {begin_rule, end_groundings, close_neuron, copy_as_logit, NULL}, grounder, .neighbours = neighbours};
    lrnn_encoder encoder = {.draft = {.heap = heap, .model = graph->model}};
    LRNN_ARRAY(lrnn_output) placed = {0};
    const lrnn_sampled_network *sampled = NULL;
    output_count += output_count == 1; /* only a network of several outputs has the tables for cones */

    graph->sampling = &notes.calls;
    const bool is_wired = lrnn_derive_answers(grounder) && lrnn_wire_answers(grounder);
    graph->sampling = NULL;
    if (is_wired && notes.closed.count > 0 && LRNN_RESERVE(heap, placed, output_count)) {
        for (uint32_t i = 0; i < output_count; i++)
            placed.items[i] = (lrnn_output){.value = LRNN_NONE};
        for (uint32_t i = 0; i < count; i++)
            placed.items[outputs[i]] = lrnn_wired_outputs(grounder)[i];
        const lrnn_network *network = lrnn_encode(&encoder, graph, placed.items, output_count);
        sampled = network ? keep_network(arena, (sampled_tables){&notes, graph, .encoder = &encoder}, network) : NULL;
    }
    lrnn_encoder_free(&encoder);
    LRNN_FREE(heap, placed);
    LRNN_FREE(heap, notes.open);
    LRNN_FREE(heap, notes.closed);
    lrnn_names_free(heap, &notes.digests);
    LRNN_FREE(heap, notes.neuron_of_digest);
    return sampled;
}

/* ---- Drawing from a kept network ---- */

/* Every set of so many different rows is equally likely (Bentley and Floyd, 1987). */
static void draw_rows(lrnn_draw *draw, uint32_t count, uint32_t rows, lrnn_random random) {
    for (uint32_t i = 0, last = rows - count; i < count; i++, last++) {
        const uint32_t row = lrnn_random_below(&random, last + 1);
        draw->rows.items[i] = draw->is_drawn.items[row] ? last : row;
        draw->is_drawn.items[draw->rows.items[i]] = true;
    }
    for (uint32_t i = 0; i < count; i++)
        draw->is_drawn.items[draw->rows.items[i]] = false;
}

static bool make_room_for_rows(lrnn_draw *draw, lrnn_heap *heap, uint32_t count, uint32_t rows) {
    if (draw->is_drawn.count < rows) {
        if (!LRNN_RESERVE(heap, draw->is_drawn, rows))
            return false;
        draw->is_drawn.count = rows;
        memset(draw->is_drawn.items, 0, rows * sizeof *draw->is_drawn.items);
    }
    return LRNN_RESERVE(heap, draw->rows, count);
}

static lrnn_term *copy_terms(lrnn_term *out, const lrnn_term *terms, uint32_t count, double scale) {
    for (uint32_t i = 0; i < count; i++)
        *out++ = (lrnn_term){terms[i].neuron, terms[i].weight, terms[i].factor * scale};
    return out;
}

bool lrnn_draw_terms(lrnn_draw *draw, lrnn_heap *heap, const lrnn_sampled_network *sampled, uint32_t neuron,
                     bool is_sum, uint64_t seed) {
    const lrnn_sampled_entry entry = sampled->neurons[neuron], end = sampled->neurons[neuron + 1];
    const lrnn_term *terms = sampled->terms + entry.terms;
    if (!make_room_for_rows(draw, heap, sampled->neighbours, sampled->most_rows) ||
        !LRNN_RESERVE(heap, draw->terms, (size_t)draw->terms.count + (end.terms - entry.terms)))
        return false;
    lrnn_term *out = draw->terms.items + draw->terms.count;
    uint32_t done = 0;
    for (uint32_t i = entry.aggregations; i < end.aggregations; i++) {
        const lrnn_aggregation *a = &sampled->aggregations[i];
        const double scale = is_sum ? (double)a->rows / sampled->neighbours : 1;
        out = copy_terms(out, terms + done, a->first - done, 1);
        draw_rows(draw, sampled->neighbours, a->rows, (lrnn_random){lrnn_mix(a->key, seed)});
        for (uint32_t k = 0; k < sampled->neighbours; k++)
            out = copy_terms(out, terms + a->first + (size_t)draw->rows.items[k] * a->width, a->width, scale);
        done = a->first + a->rows * a->width;
    }
    out = copy_terms(out, terms + done, end.terms - entry.terms - done, 1);
    draw->terms.count = (uint32_t)(out - draw->terms.items);
    return true;
}

void lrnn_draw_free(lrnn_draw *draw, lrnn_heap *heap) {
    LRNN_FREE(heap, draw->terms);
    LRNN_FREE(heap, draw->is_drawn);
    LRNN_FREE(heap, draw->rows);
}

/* ---- Drawing while wiring. An atom gets a new, short list of groundings, which are copies of those drawn ---- */

static void copy_grounding(lrnn_database *db, uint32_t atom, uint32_t grounding) {
    const uint32_t copy = db->groundings.count, words = LRNN_GROUNDING_BODY + lrnn_body_length(db, grounding);
    if (!LRNN_RESERVE(db->heap, db->groundings, (size_t)copy + words))
        return;
    memcpy(db->groundings.items + copy, db->groundings.items + grounding, words * sizeof *db->groundings.items);
    db->groundings.items[copy + LRNN_GROUNDING_NEXT] = db->atoms.items[atom].groundings;
    db->atoms.items[atom].groundings = copy;
    db->groundings.count += words;
}

static void draw_for_rule(lrnn_wiring_draw *w, lrnn_database *db, lrnn_drawn_rule of, const uint64_t *groundings) {
    if (!is_too_long(db->model, of.rule, of.groundings, w->neighbours)) {
        for (uint32_t i = 0; i < of.groundings; i++)
            copy_grounding(db, of.atom, (uint32_t)groundings[i]);
        return;
    }
    if (!make_room_for_rows(&w->draw, db->heap, w->neighbours, of.groundings) || !LRNN_PUSH(db->heap, w->unwired, of))
        return;
    const uint64_t key = key_of(w->grounder, db->model, of.rule, of.atom);
    draw_rows(&w->draw, w->neighbours, of.groundings, (lrnn_random){lrnn_mix(key, w->seed)});
    for (uint32_t i = 0; i < w->neighbours; i++)
        copy_grounding(db, of.atom, (uint32_t)groundings[w->draw.rows.items[i]]);
}

static void draw_for_atom(lrnn_graph *graph, uint32_t atom) {
    lrnn_wiring_draw *w = (lrnn_wiring_draw *)graph->sampling;
    lrnn_database *db = lrnn_grounder_wiring(w->grounder)->db;
    const uint32_t *words = db->groundings.items;
    w->groundings.count = 0;
    for (uint32_t at = db->atoms.items[atom].groundings; at != LRNN_NONE; at = words[at + LRNN_GROUNDING_NEXT]) {
        const uint64_t rule = words[at + LRNN_GROUNDING_RULE];
        if (!(rule & LRNN_DROPPED) && !LRNN_PUSH(db->heap, w->groundings, rule << 32 | at))
            return;
    }
    if (w->groundings.count <= w->neighbours)
        return;
    lrnn_sort_keys(w->groundings.items, w->groundings.count);
    db->atoms.items[atom].groundings = LRNN_NONE;
    const uint64_t *sorted = w->groundings.items;
    for (uint32_t first = 0, end = 0; first < w->groundings.count; first = end) {
        while (end < w->groundings.count && sorted[end] >> 32 == sorted[first] >> 32)
            end++;
        draw_for_rule(w, db, (lrnn_drawn_rule){atom, (uint32_t)(sorted[first] >> 32), end - first}, sorted + first);
    }
}

static void find_scale(lrnn_graph *graph, uint32_t atom, uint32_t rule, uint32_t count) {
    lrnn_wiring_draw *w = (lrnn_wiring_draw *)graph->sampling;
    lrnn_drawn_rule *unwired = w->unwired.items;
    w->scale = 1;
    for (uint32_t i = w->unwired.count; i-- > 0 && unwired[i].atom == atom;)
        if (unwired[i].rule == rule) {
            w->scale = graph->model->logic->rules[rule].adds_up ? (double)unwired[i].groundings / count : 1;
            unwired[i] = unwired[--w->unwired.count];
            return;
        }
}

static void scale_terms(lrnn_graph *graph, uint32_t first) {
    for (uint32_t i = first; i < graph->open.count; i++)
        graph->open.items[i].factor *= ((const lrnn_wiring_draw *)graph->sampling)->scale;
}

static uint32_t close_as_usual(lrnn_graph *graph, uint32_t stage, uint32_t mark) {
    (void)graph, (void)stage, (void)mark;
    return LRNN_NONE;
}

static uint32_t logit_as_usual(lrnn_graph *graph, uint32_t neuron) {
    (void)graph, (void)neuron;
    return LRNN_NONE;
}

void lrnn_draw_while_wiring(lrnn_wiring_draw *draw, lrnn_grounder *grounder, uint32_t neighbours, uint64_t seed) {
    draw->calls = (lrnn_sampling){find_scale, scale_terms, close_as_usual, logit_as_usual, draw_for_atom};
    draw->grounder = grounder;
    draw->neighbours = neighbours;
    draw->seed = seed;
    draw->unwired.count = 0;
    lrnn_grounder_wiring(grounder)->db->graph->sampling = neighbours ? &draw->calls : NULL;
}

void lrnn_wiring_draw_free(lrnn_wiring_draw *draw, lrnn_heap *heap) {
    LRNN_FREE(heap, draw->groundings);
    LRNN_FREE(heap, draw->unwired);
    lrnn_draw_free(&draw->draw, heap);
}

/* Notes the aggregations while an example is wired, keeps them beside its network, and draws from them. */
#include "engine/sampling.h"

#include "base/random.h"
#include "engine/encoder.h"
#include "engine/wiring.h"

#include <string.h>

#ifdef LRNN_PREDICTOR
#error "predictors do without sampling"
#endif

/* ---- While wiring ---- */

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
} notebook;

static uint64_t key_of(const notebook *notes, const lrnn_model *model, uint32_t rule, uint32_t head) {
    const lrnn_atom_view atom = lrnn_view_atom(notes->grounder, head);
    uint64_t key = lrnn_mix(1, rule);
    for (uint32_t i = 0; i < model->predicates[atom.predicate].arity; i++) {
        const lrnn_text name = lrnn_constant_name(notes->grounder, atom.constants[i]);
        for (uint32_t at = 0; at < name.length; at++)
            key = lrnn_mix(key, (unsigned char)name.text[at]);
        key = lrnn_mix(key, name.length);
    }
    return key;
}

/* An internal rule takes all its groundings. Those of a softmax find the total that makes its shares add up to 1. */
static void begin_rule(lrnn_graph *graph, uint32_t atom, uint32_t rule, uint32_t count) {
    notebook *notes = (notebook *)graph->sampling;
    notes->of_rule.rows = count > notes->neighbours && !graph->model->rules[rule].is_internal ? count : 0;
    if (notes->of_rule.rows)
        notes->of_rule.key = key_of(notes, graph->model, rule, atom);
}

static void end_groundings(lrnn_graph *graph, uint32_t first) {
    notebook *notes = (notebook *)graph->sampling;
    const uint32_t rows = notes->of_rule.rows;
    if (rows)
        (void)LRNN_PUSH(graph->heap, notes->open,
                        (lrnn_aggregation){notes->of_rule.key, first, rows, (graph->open.count - first) / rows});
}

static uint32_t close_neuron(lrnn_graph *graph, uint32_t stage, uint32_t mark) {
    notebook *notes = (notebook *)graph->sampling;
    uint32_t first = notes->open.count;
    while (first > 0 && notes->open.items[first - 1].first >= mark)
        first--;
    if (first == notes->open.count)
        return LRNN_NONE;
    const uint32_t neuron = lrnn_new_neuron(graph, stage, graph->open.items + mark, graph->open.count - mark);
    for (uint32_t i = first; i < notes->open.count; i++) {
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
    notebook notes = {{begin_rule, end_groundings, close_neuron, copy_as_logit}, grounder, .neighbours = neighbours};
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
    return sampled;
}

/* ---- Drawing ---- */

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

static bool make_room(lrnn_draw *draw, lrnn_heap *heap, const lrnn_sampled_network *sampled, uint32_t term_count) {
    if (draw->is_drawn.count < sampled->most_rows) {
        if (!LRNN_RESERVE(heap, draw->is_drawn, sampled->most_rows))
            return false;
        draw->is_drawn.count = sampled->most_rows;
        memset(draw->is_drawn.items, 0, sampled->most_rows * sizeof *draw->is_drawn.items);
    }
    return LRNN_RESERVE(heap, draw->rows, sampled->neighbours) &&
           LRNN_RESERVE(heap, draw->terms, (size_t)draw->terms.count + term_count);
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
    if (!make_room(draw, heap, sampled, end.terms - entry.terms))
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

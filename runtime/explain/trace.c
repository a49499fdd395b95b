/* Wires the grounder's atoms a second time, with the model's own wiring and kernels, into a graph that does not merge.
 *
 * A probe is a neuron that copies its input. One stands on each stated fact, on each atom, and on each use of an atom
 * by a grounding. The wiring cannot look through a probe, so nothing folds or becomes a look-up; and a probe's adjoint
 * is the gradient with respect to just that fact, atom or use. */
#include "explain/trace.h"

#include "engine/wiring.h"
#include "explain/explain.h"

#include <math.h>

#define SEVERAL_RULES (LRNN_NONE - 1)

/* What a neuron was made for. `rule` is LRNN_NONE if no grounding feeds it. */
typedef struct {
    uint32_t atom, rule;
} neuron_origin;

typedef struct {
    uint32_t atom, grounding, literal;
} atom_walk;

struct lrnn_tracer {
    lrnn_heap *heap;
    bool has_rule_neurons;
    const lrnn_grounder *grounder;
    /* The model with more stages: its own, then a probe for each, then for each a probe that passes nothing back. */
    lrnn_model model;
    lrnn_logic logic;
    LRNN_ARRAY(lrnn_stage) stages;
    uint32_t own_stages;

    /* Borrows all but its atoms and groundings. Of those it fills in only what lies beneath the traced atom, under the
     * same ids. Each use of an atom is an atom of its own. */
    lrnn_database db;
    lrnn_graph graph;
    lrnn_wiring wiring;
    lrnn_encoder encoder;
    lrnn_evaluator *evaluator;
    const lrnn_schedule *schedule; /* output i is neuron i */
    lrnn_reals gradient;
    bool is_spent; /* a backward pass has used up the forward one */

    lrnn_id_map reached, atom_probes, fact_probes; /* by atom */
    lrnn_id_map grounding_probes; /* at a grounding, its rule neuron; at each word of its body, that use */
    lrnn_id_map copies;           /* of the grounder's neurons */
    LRNN_ARRAY(neuron_origin) origins;
    LRNN_ARRAY(lrnn_output) outputs;
    LRNN_ARRAY(atom_walk) walks;
    LRNN_ARRAY(double) elements;
    lrnn_words order, bodies;
    lrnn_probe top; /* of the traced atom */
    uint32_t logit; /* of the traced atom, if it ends in a sigmoid */
};

/* ---- Probes ---- */

static inline void copy_values(const lrnn_pass *pass, const lrnn_run *run, size_t real_size) {
    const size_t bytes = pass->stages[run->stage].pitch * real_size;
    char *values = pass->values;
    for (size_t i = 0; i < run->count; i++)
        memcpy(values + run->first * real_size + i * bytes, values + pass->operands[run->operands + i] * real_size,
               bytes);
}

static inline void add_adjoints(const lrnn_pass *pass, const lrnn_run *run, uint32_t real_size) {
    const lrnn_stage *stage = &pass->stages[run->stage];
    for (size_t i = 0; i < run->count; i++) {
        const size_t from = run->first + i * stage->pitch, to = pass->operands[run->operands + i];
        for (size_t e = 0; e < stage->size; e++)
            lrnn_set_real(pass->adjoints, to + e, real_size,
                          lrnn_get_real(pass->adjoints, to + e, real_size) +
                              lrnn_get_real(pass->adjoints, from + e, real_size));
    }
}

static void probe_floats_forward(const lrnn_pass *pass, const lrnn_run *run) {
    copy_values(pass, run, sizeof(float));
}

static void probe_floats_backward(const lrnn_pass *pass, const lrnn_run *run) {
    add_adjoints(pass, run, sizeof(float));
}

static void probe_doubles_forward(const lrnn_pass *pass, const lrnn_run *run) {
    copy_values(pass, run, sizeof(double));
}

static void probe_doubles_backward(const lrnn_pass *pass, const lrnn_run *run) {
    add_adjoints(pass, run, sizeof(double));
}

static bool extend_model(lrnn_tracer *t, const lrnn_model *model) {
    const bool has_doubles = model->real_size == sizeof(double);
    const uint32_t own = t->own_stages = t->has_rule_neurons ? model->written_stage_count : model->stage_count;
    if (!LRNN_RESERVE(t->heap, t->stages, 3 * (size_t)own) || !t->stages.items)
        return false;
    for (uint32_t id = 0; id < own; id++) {
        const lrnn_stage stage = model->stages[id];
        t->stages.items[id] = stage;
        t->stages.items[own + id] = t->stages.items[2 * own + id] =
            (lrnn_stage){.forward = has_doubles ? probe_doubles_forward : probe_floats_forward,
                         .size = stage.size,
                         .pitch = lrnn_stride(stage.size),
                         .format = LRNN_OPERANDS_FIXED,
                         .arity = 1,
                         .data = stage.data};
        t->stages.items[own + id].backward = has_doubles ? probe_doubles_backward : probe_floats_backward;
    }
    t->logic = *model->logic;
    t->logic.merges = false;
    t->model = *model;
    t->model.logic = &t->logic;
    t->model.stages = t->stages.items;
    t->model.stage_count = 3 * own;
    t->model.cache_count = t->has_rule_neurons ? model->written_cache_count : model->cache_count;
    return true;
}

static lrnn_probe add_probe(lrnn_tracer *t, uint32_t neuron, bool passes_back) {
    const uint32_t data = t->stages.items[t->graph.neurons.items[neuron].stage].data;
    return lrnn_apply(&t->graph, (passes_back ? 1 : 2) * t->own_stages + data, neuron);
}

lrnn_tracer *lrnn_tracer_new(lrnn_heap *heap, const lrnn_model *model, bool has_rule_neurons) {
    lrnn_tracer *t = lrnn_allocate(heap, sizeof *t);
    if (!t)
        return NULL;
    *t = (lrnn_tracer){.heap = heap, .has_rule_neurons = has_rule_neurons, .db.heap = heap, .wiring.db = &t->db};
    t->graph = (lrnn_graph){.heap = heap, .model = &t->model};
    t->encoder.draft = (lrnn_draft){.heap = heap, .model = &t->model};
    if (extend_model(t, model) && (t->evaluator = lrnn_evaluator_new(heap, &t->model)))
        return t;
    lrnn_tracer_free(t);
    return NULL;
}

void lrnn_tracer_free(lrnn_tracer *t) {
    if (!t)
        return;
    lrnn_heap *heap = t->heap;
    lrnn_evaluator_free(t->evaluator);
    lrnn_encoder_free(&t->encoder);
    lrnn_wiring_free(&t->wiring);
    lrnn_graph_free(&t->graph);
    lrnn_release_reals(heap, &t->gradient);
    LRNN_FREE(heap, t->db.atoms);
    LRNN_FREE(heap, t->db.groundings);
    LRNN_FREE(heap, t->stages);
    lrnn_map_free(&t->reached, heap);
    lrnn_map_free(&t->atom_probes, heap);
    lrnn_map_free(&t->fact_probes, heap);
    lrnn_map_free(&t->grounding_probes, heap);
    lrnn_map_free(&t->copies, heap);
    LRNN_FREE(heap, t->origins);
    LRNN_FREE(heap, t->outputs);
    LRNN_FREE(heap, t->walks);
    LRNN_FREE(heap, t->elements);
    LRNN_FREE(heap, t->order);
    LRNN_FREE(heap, t->bodies);
    lrnn_release(heap, t, sizeof *t);
}

/* ---- Wiring ---- */

static bool borrow_database(lrnn_tracer *t) {
    const lrnn_wiring *source = lrnn_grounder_wiring(t->grounder);
    const lrnn_database *from = source->db, own = t->db;
    lrnn_database *db = &t->db;
    t->wiring.embed = source->embed;
    t->wiring.user = source->user;
    *db = *from;
    db->heap = t->heap;
    db->model = &t->model;
    db->graph = &t->graph;
    db->atoms = own.atoms;
    db->groundings = own.groundings;
    if (!LRNN_RESERVE(t->heap, db->atoms, from->atoms.count) ||
        !LRNN_RESERVE(t->heap, db->groundings, from->groundings.count))
        return false;
    db->atoms.count = from->atoms.count;
    db->groundings.count = from->groundings.count;
    return true;
}

/* The values of facts are neurons of the grounder's graph: data, weights, and the larger of two of these. It calls
 * itself as deep as the template repeats one fact. */
static uint32_t copy_fact_value(lrnn_tracer *t, uint32_t id) {
    if (id == LRNN_NONE || lrnn_map_get(&t->copies, id) != LRNN_NONE)
        return lrnn_map_get(&t->copies, id);
    const lrnn_graph *from = lrnn_grounder_wiring(t->grounder)->db->graph;
    const lrnn_neuron *neuron = &from->neurons.items[id];
    const uint32_t mark = lrnn_open(&t->graph);
    const lrnn_term *terms = lrnn_terms(from, neuron);
    for (const lrnn_term *term = terms; !neuron->is_data && term < terms + neuron->term_count; term++)
        lrnn_add_term(&t->graph, copy_fact_value(t, term->neuron), term->weight, term->factor);
    const uint32_t copy = neuron->is_data ? lrnn_new_neuron(&t->graph, neuron->stage, terms, neuron->term_count)
                                          : lrnn_close(&t->graph, neuron->stage, mark);
    lrnn_map_put(&t->copies, t->heap, id, copy);
    return copy;
}

static bool reach_atom(lrnn_tracer *t, uint32_t id) {
    if (lrnn_map_get(&t->reached, id) != LRNN_NONE)
        return true;
    const lrnn_database *from = lrnn_grounder_wiring(t->grounder)->db;
    lrnn_ground_atom *atom = &t->db.atoms.items[id];
    *atom = from->atoms.items[id];
    atom->stated = copy_fact_value(t, atom->stated);
    atom->learned = copy_fact_value(t, atom->learned);
    for (uint32_t at = atom->groundings; at != LRNN_NONE; at = from->groundings.items[at + LRNN_GROUNDING_NEXT])
        memcpy(t->db.groundings.items + at, from->groundings.items + at,
               (LRNN_GROUNDING_BODY + lrnn_body_length(from, at)) * sizeof(uint32_t));
    return lrnn_map_put(&t->reached, t->heap, id, id) &&
           LRNN_PUSH(t->heap, t->walks, (atom_walk){id, atom->groundings, 0});
}

/* Lists the atoms beneath `top`, each after its inputs. The grounder has dropped the groundings that close a cycle. */
static bool order_atoms(lrnn_tracer *t, uint32_t top) {
    t->walks.count = t->order.count = 0;
    bool goes_on = reach_atom(t, top);
    while (goes_on && t->walks.count) {
        atom_walk *walk = &t->walks.items[t->walks.count - 1];
        if (walk->grounding == LRNN_NONE) {
            goes_on = LRNN_PUSH(t->heap, t->order, walk->atom);
            t->walks.count--;
            continue;
        }
        const lrnn_grounding_view grounding = lrnn_view_grounding(t->grounder, walk->grounding);
        if (grounding.is_dropped || walk->literal == t->model.rules[grounding.rule].visible_count)
            *walk = (atom_walk){walk->atom, grounding.next, 0};
        else
            goes_on = reach_atom(t, grounding.body[walk->literal++]);
    }
    return goes_on;
}

static uint32_t rule_of_inputs(const lrnn_tracer *t, uint32_t id, uint32_t atom) {
    const lrnn_neuron *neuron = &t->graph.neurons.items[id];
    uint32_t rule = LRNN_NONE;
    if (neuron->is_data)
        return rule;
    for (const lrnn_term *term = lrnn_terms(&t->graph, neuron), *end = term + neuron->term_count; term < end; term++) {
        const neuron_origin *input = term->neuron == LRNN_NONE ? NULL : &t->origins.items[term->neuron];
        if (input && input->atom == atom && input->rule != LRNN_NONE)
            rule = rule == LRNN_NONE || rule == input->rule ? input->rule : SEVERAL_RULES;
    }
    return rule;
}

/* Labels the neurons made since the last call. Without a rule, each takes that of its inputs. */
static bool note_origins(lrnn_tracer *t, uint32_t atom, uint32_t rule) {
    if (lrnn_failed(&t->db) || !LRNN_RESERVE(t->heap, t->origins, t->graph.neurons.count))
        return false;
    for (uint32_t id = t->origins.count; id < t->graph.neurons.count; id = ++t->origins.count)
        t->origins.items[id] = (neuron_origin){atom, rule == LRNN_NONE ? rule_of_inputs(t, id, atom) : rule};
    return true;
}

static bool probe_uses(lrnn_tracer *t, uint32_t atom, uint32_t at, lrnn_grounding_view grounding) {
    for (uint32_t i = 0; i < t->model.rules[grounding.rule].visible_count; i++) {
        lrnn_ground_atom use = t->db.atoms.items[grounding.body[i]];
        use.neuron = add_probe(t, lrnn_probe_atom(t, grounding.body[i]), true);
        t->db.groundings.items[at + LRNN_GROUNDING_BODY + i] = t->db.atoms.count;
        if (!LRNN_PUSH(t->heap, t->db.atoms, use) ||
            !lrnn_map_put(&t->grounding_probes, t->heap, at + LRNN_GROUNDING_BODY + i, use.neuron))
            return false;
    }
    return note_origins(t, atom, grounding.rule);
}

/* The neuron reads probes that pass nothing back, since zero times an infinite slope would spoil the gradients. */
static bool add_rule_neuron(lrnn_tracer *t, uint32_t atom, uint32_t at, lrnn_grounding_view grounding) {
    const lrnn_rule *rule = &t->model.rules[grounding.rule];
    if (!t->has_rule_neurons || !rule->neuron)
        return true;
    const uint32_t length = rule->visible_count;
    if (!LRNN_RESERVE(t->heap, t->bodies, length))
        return false;
    for (uint32_t i = 0; i < length; i++)
        t->bodies.items[i] = add_probe(t, lrnn_probe_atom(t, grounding.body[i]), false);
    rule->neuron(&t->graph, rule->site, t->bodies.items, 1);
    if (!note_origins(t, atom, grounding.rule))
        return false;
    return lrnn_map_put(&t->grounding_probes, t->heap, at, t->graph.open.items[--t->graph.open.count].neuron);
}

static bool wire_with_probes(lrnn_tracer *t, uint32_t id) {
    lrnn_ground_atom *atom = &t->db.atoms.items[id];
    if (atom->stated != LRNN_NONE) {
        atom->stated = add_probe(t, atom->stated, true);
        lrnn_map_put(&t->fact_probes, t->heap, id, atom->stated);
    }
    if (!note_origins(t, id, LRNN_NONE))
        return false;
    for (uint32_t at = lrnn_view_atom(t->grounder, id).first_grounding; at != LRNN_NONE;) {
        const lrnn_grounding_view grounding = lrnn_view_grounding(t->grounder, at);
        if (!grounding.is_dropped && !(add_rule_neuron(t, id, at, grounding) && probe_uses(t, id, at, grounding)))
            return false;
        at = grounding.next;
    }
    lrnn_wire_atom(&t->wiring, id);
    if (lrnn_failed(&t->db))
        return false;
    lrnn_map_put(&t->atom_probes, t->heap, id, add_probe(t, t->db.atoms.items[id].neuron, true));
    return note_origins(t, id, LRNN_NONE);
}

static bool build_network(lrnn_tracer *t, uint32_t top) {
    t->origins.count = t->outputs.count = 0;
    lrnn_map_clear(&t->reached);
    lrnn_map_clear(&t->atom_probes);
    lrnn_map_clear(&t->fact_probes);
    lrnn_map_clear(&t->grounding_probes);
    lrnn_map_clear(&t->copies);
    if (!lrnn_graph_reset(&t->graph) || !borrow_database(t))
        return false;
    if (!order_atoms(t, top) || !note_origins(t, LRNN_NONE, LRNN_NONE))
        return false;
    for (uint32_t i = 0; i < t->order.count; i++)
        if (!wire_with_probes(t, t->order.items[i]))
            return false;
    t->top = lrnn_probe_atom(t, top);
    const uint32_t last = t->db.atoms.items[top].neuron;
    const bool has_logit = t->stages.items[t->graph.neurons.items[last].stage].link == LRNN_LINK_SIGMOID;
    t->logit = has_logit ? lrnn_logit(&t->graph, last) : LRNN_NONE;
    if (!note_origins(t, top, LRNN_NONE))
        return false;
    for (uint32_t id = 0; id < t->graph.neurons.count; id++) {
        const uint32_t size = t->stages.items[t->graph.neurons.items[id].stage].size;
        if (!LRNN_PUSH(t->heap, t->outputs, (lrnn_output){id, size, LRNN_LINK_NONE}) ||
            !LRNN_RESERVE(t->heap, t->elements, size))
            return false;
    }
    const lrnn_network *network = lrnn_encode(&t->encoder, &t->graph, t->outputs.items, t->outputs.count);
    t->schedule = network ? lrnn_network_schedule(network) : NULL;
    return network != NULL;
}

/* ---- Passes ---- */

void lrnn_seed_trace_dropout(lrnn_tracer *t, uint64_t seed) {
    lrnn_seed_dropout(t->evaluator, seed);
}

static bool holds_nan(lrnn_tracer *t, uint32_t neuron) {
    lrnn_probe_value(t->elements.items, t, neuron);
    for (uint32_t e = 0; e < lrnn_probe_size(t, neuron); e++)
        if (isnan(t->elements.items[e]))
            return true;
    return false;
}

static void blame_origin(lrnn_tracer *t, neuron_origin origin) {
    const uint32_t first = lrnn_view_atom(t->grounder, origin.atom).first_grounding;
    const bool is_known = origin.rule < SEVERAL_RULES;
    lrnn_error *error = &t->heap->error;
    lrnn_characters atom = {0};
    error->status = LRNN_OK;
    if (!lrnn_spell_written_atom(t->heap, &atom, t->grounder, origin.atom))
        return;
    if (first == LRNN_NONE) {
        lrnn_fail(error, LRNN_NAN, "a NaN first arises in the value of %.200s", atom.items);
    } else {
        const lrnn_rule *rule = &t->model.rules[is_known ? origin.rule : lrnn_view_grounding(t->grounder, first).rule];
        lrnn_fail(error, LRNN_NAN, "a NaN first arises in %.200s, %s at %s: %.500s", atom.items,
                  is_known ? "by the rule" : "where it combines its rules, such as that", rule->place, rule->text);
    }
    LRNN_FREE(t->heap, atom);
}

/* Inputs have smaller ids, so the first NaN is one that no input had. */
static bool run_forward(lrnn_tracer *t) {
    t->is_spent = false;
    if (lrnn_forward(t->evaluator, t->schedule))
        return true;
    for (uint32_t id = 0; t->heap->error.status == LRNN_NAN && id < t->origins.count; id++) {
        if (t->origins.items[id].atom != LRNN_NONE && holds_nan(t, id)) {
            blame_origin(t, t->origins.items[id]);
            break;
        }
    }
    return false;
}

bool lrnn_trace(lrnn_tracer *t, const lrnn_grounder *grounder, const void *weights, uint32_t weight_count,
                uint32_t atom) {
    t->grounder = grounder;
    lrnn_use_weights(t->evaluator, weights);
    if (!lrnn_reserve_reals(t->heap, &t->gradient, weight_count, t->model.real_size))
        return false;
    return build_network(t, atom) && run_forward(t);
}

static const lrnn_output *output_of(const lrnn_tracer *t, uint32_t neuron) {
    return &lrnn_outputs(t->schedule)[neuron];
}

/* A confident sigmoid rounds to 1 and so loses its slope, which its logit still gives. */
static void seed_logit(lrnn_tracer *t, const double *seed) {
    double *elements = t->elements.items;
    lrnn_probe_value(elements, t, t->logit);
    for (uint32_t e = 0; e < lrnn_probe_size(t, t->logit); e++) {
        const double tail = exp(-fabs(elements[e]));
        elements[e] = seed[e] * tail / ((1 + tail) * (1 + tail));
    }
    lrnn_seed(t->evaluator, output_of(t, t->logit), elements);
}

bool lrnn_trace_backward(lrnn_tracer *t, const double *seed) {
    if (t->is_spent && !run_forward(t))
        return false;
    t->is_spent = true;
    const lrnn_output *top = output_of(t, t->top);
    if (t->logit == LRNN_NONE)
        lrnn_seed(t->evaluator, top, seed);
    else
        seed_logit(t, seed);
    lrnn_backward(t->evaluator, t->gradient.items);
    if (t->logit != LRNN_NONE)
        memcpy(t->elements.items, seed, top->size * sizeof *seed);
    return true;
}

/* ---- Reading ---- */

lrnn_probe lrnn_probe_atom(const lrnn_tracer *t, uint32_t atom) {
    return lrnn_map_get(&t->atom_probes, atom);
}

lrnn_probe lrnn_probe_fact(const lrnn_tracer *t, uint32_t atom) {
    return lrnn_map_get(&t->fact_probes, atom);
}

lrnn_probe lrnn_probe_literal(const lrnn_tracer *t, uint32_t grounding, uint32_t literal) {
    return lrnn_map_get(&t->grounding_probes, grounding + LRNN_GROUNDING_BODY + literal);
}

lrnn_probe lrnn_probe_rule_neuron(const lrnn_tracer *t, uint32_t grounding) {
    return lrnn_map_get(&t->grounding_probes, grounding);
}

uint32_t lrnn_probe_size(const lrnn_tracer *t, lrnn_probe probe) {
    return output_of(t, probe)->size;
}

void lrnn_probe_value(double *elements, const lrnn_tracer *t, lrnn_probe probe) {
    lrnn_read_stored(elements, t->evaluator, output_of(t, probe));
}

void lrnn_probe_gradient(double *elements, const lrnn_tracer *t, lrnn_probe probe) {
    if (t->logit != LRNN_NONE && probe == t->top)
        memcpy(elements, t->elements.items, lrnn_probe_size(t, probe) * sizeof *elements); /* the seed */
    else
        lrnn_read_adjoint(elements, t->evaluator, output_of(t, probe));
}

const lrnn_words *lrnn_traced_atoms(const lrnn_tracer *t) {
    return &t->order;
}

/* Owns the parts that an example passes through, and calls them in turn: the database derives, the wiring makes neurons
 * in the graph, and the encoder lays those out as a network. */
#include "engine/grounder.h"

#include "engine/answer_sets.h"
#include "engine/bulk.h"
#include "engine/hiding.h"
#include "engine/specials.h"
#include "engine/wiring.h"

typedef struct {
    uint32_t query; /* where it starts among the queries */
    uint32_t argument, type;
} required_type;

/* A state of one example's grounding to go back to. */
typedef struct {
    LRNN_ARRAY(lrnn_relation) relations; /* only their counts are read */
    LRNN_ARRAY(bool) is_complete;
    LRNN_ARRAY(lrnn_ground_atom) atoms;
    LRNN_ARRAY(lrnn_neuron) neurons;
    uint32_t grounding_words, term_count, hashed_count;
    lrnn_words pending; /* groundings of restored atoms, whose bodies may have changed too */
} grounding_bookmark;

/* A query that has been answered by itself, with its fact hidden. */
typedef struct {
    uint32_t atom; /* as in an lrnn_answer */
    lrnn_output output;
} lone_answer;

struct lrnn_grounder {
    lrnn_database db;
    lrnn_graph graph;
    lrnn_wiring wiring;
    lrnn_encoder encoder;
    grounding_bookmark bookmark;
    bool is_literal, uses_families, sheds_tables;
    bool is_kept; /* by lrnn_keep_example */
    size_t memory_limit;
    uint32_t fact_count; /* the first atoms, which the example has stated */
    lrnn_names predicate_names;
    lrnn_words first_predicate, next_predicate; /* of each name, and after each predicate with its name */
    lrnn_words queries;                         /* for each: its predicate, then its terms */
    LRNN_ARRAY(required_type) required_types;   /* of the queries that are not answered yet */
    lrnn_answer_list answers;
    LRNN_ARRAY(lrnn_output) outputs;
    lrnn_skipping skips;
    lrnn_hiding hiding;
    lrnn_names lone_keys; /* a predicate and the atom of a fact, for each of the following */
    LRNN_ARRAY(lone_answer) lone_answers;
};

static bool index_predicates(lrnn_grounder *g) {
    lrnn_heap *heap = g->db.heap;
    const lrnn_model *model = LRNN_MODEL(&g->db);
    if (!LRNN_RESERVE(heap, g->next_predicate, model->predicate_count))
        return false;
    for (uint32_t id = 0; id < model->predicate_count; id++) {
        const char *text = model->predicates[id].name;
        if (model->predicates[id].is_internal)
            continue;
        const uint32_t name = lrnn_names_add(heap, &g->predicate_names, text, (uint32_t)strlen(text));
        if (name == LRNN_NONE || (name == g->first_predicate.count && !LRNN_PUSH(heap, g->first_predicate, LRNN_NONE)))
            return false;
        g->next_predicate.items[id] = g->first_predicate.items[name];
        g->first_predicate.items[name] = id;
    }
    return true;
}

LRNN_COLD lrnn_grounder *lrnn_grounder_new(lrnn_heap *heap, const lrnn_model *model,
                                           const lrnn_grounder_options *options) {
    lrnn_grounder *g = lrnn_allocate(heap, sizeof *g);
    if (!g)
        return NULL;
    g->graph = (lrnn_graph){.heap = heap, .model = model, .folds_saturated = options->folds_saturated};
    g->wiring = (lrnn_wiring){.db = &g->db, .embed = options->embed, .user = options->user};
    g->encoder.draft = (lrnn_draft){.heap = heap, .model = model};
    g->is_literal = options->literal;
    g->uses_families = !options->literal && !options->samples;
    g->skips = options->skips;
    g->sheds_tables = options->sheds_tables;
    const bool is_made = lrnn_database_init(&g->db, heap, model, &g->graph) && index_predicates(g);
    g->db.bulk = options->folds_saturated ? NULL : options->bulk;
    if (is_made)
        return g;
    lrnn_grounder_free(g);
    return NULL;
}

LRNN_COLD void lrnn_grounder_free(lrnn_grounder *g) {
    if (!g)
        return;
    lrnn_heap *heap = g->db.heap;
    lrnn_database_free(&g->db);
    lrnn_graph_free(&g->graph);
    lrnn_wiring_free(&g->wiring);
    lrnn_encoder_free(&g->encoder);
    LRNN_FREE(heap, g->bookmark.relations);
    LRNN_FREE(heap, g->bookmark.is_complete);
    LRNN_FREE(heap, g->bookmark.atoms);
    LRNN_FREE(heap, g->bookmark.neurons);
    LRNN_FREE(heap, g->bookmark.pending);
    lrnn_names_free(heap, &g->predicate_names);
    LRNN_FREE(heap, g->first_predicate);
    LRNN_FREE(heap, g->next_predicate);
    LRNN_FREE(heap, g->queries);
    LRNN_FREE(heap, g->required_types);
    LRNN_FREE(heap, g->answers);
    LRNN_FREE(heap, g->outputs);
    lrnn_hiding_free(&g->hiding, heap);
    lrnn_names_free(heap, &g->lone_keys);
    LRNN_FREE(heap, g->lone_answers);
    lrnn_release(heap, g, sizeof *g);
}

uint32_t lrnn_find_predicate(const lrnn_grounder *g, const char *name, uint32_t length, uint32_t arity) {
    const uint32_t known = lrnn_names_find(&g->predicate_names, name, length);
    uint32_t id = known == LRNN_NONE ? LRNN_NONE : g->first_predicate.items[known];
    while (id != LRNN_NONE && LRNN_MODEL(&g->db)->predicates[id].arity != arity)
        id = g->next_predicate.items[id];
    return id;
}

/* ---- Facts and queries ---- */

bool lrnn_begin_example(lrnn_grounder *g) {
    const lrnn_logic *logic = LRNN_MODEL(&g->db)->logic;
    g->db.heap->error.status = LRNN_OK;
    lrnn_database_reset(&g->db);
    g->db.input_count = 0;
    lrnn_renew_budget(&g->db);
    g->db.program = logic->with_families && g->uses_families ? logic->with_families : logic->plain;
    g->queries.count = g->required_types.count = g->answers.count = 0;
    g->hiding.strays.count = g->lone_answers.count = 0;
    g->is_kept = g->encoder.omits_tables = false;
    for (uint32_t id = 0; id < logic->constant_count; id++)
        if (logic->constants[id].type != LRNN_NONE && !lrnn_set_type(g, id, logic->constants[id].type))
            return false;
    return lrnn_graph_reset(&g->graph);
}

uint32_t lrnn_intern(lrnn_grounder *g, const char *name, uint32_t length) {
    return lrnn_names_add(g->db.heap, &g->db.constants, name, length);
}

lrnn_text lrnn_constant_name(const lrnn_grounder *g, uint32_t constant) {
    return lrnn_names_text(&g->db.constants, constant);
}

bool lrnn_set_type(lrnn_grounder *g, uint32_t constant, uint32_t type) {
    lrnn_database *db = &g->db;
    const uint32_t before = lrnn_type(db, constant);
    if (before != LRNN_NONE && before != type) {
        const lrnn_text name = lrnn_constant_name(g, constant);
        const lrnn_text first = lrnn_constant_name(g, before), second = lrnn_constant_name(g, type);
        return lrnn_fail(&db->heap->error, LRNN_BAD_INPUT, "'%.*s' has two types, '%.*s' and '%.*s'", (int)name.length,
                         name.text, (int)first.length, first.text, (int)second.length, second.text);
    }
    while (db->types.count <= constant)
        if (!LRNN_PUSH(db->heap, db->types, LRNN_NONE))
            return false;
    db->types.items[constant] = type;
    return true;
}

static bool add_to_domain(lrnn_database *db, const uint32_t *constants, uint32_t count) {
    const uint32_t domain = LRNN_MODEL(db)->logic->domain;
    for (uint32_t i = 0; domain != LRNN_NONE && i < count; i++)
        if (lrnn_insert(db, domain, constants + i) == LRNN_NONE)
            return false;
    return true;
}

const lrnn_words *lrnn_stray_constants(const lrnn_grounder *g) {
    const lrnn_restating *restating = LRNN_MODEL(&g->db)->logic->restating;
    return restating && restating->gone != LRNN_NONE ? &g->hiding.strays : NULL;
}

bool lrnn_state_fact(lrnn_grounder *g, uint32_t predicate, const uint32_t *constants, uint32_t arity, uint32_t value) {
    lrnn_database *db = &g->db;
    if (!add_to_domain(db, constants, arity))
        return false;
    for (uint32_t i = 0; predicate == LRNN_NONE && lrnn_stray_constants(g) && i < arity; i++)
        if (!LRNN_PUSH(db->heap, g->hiding.strays, constants[i]))
            return false;
    if (predicate == LRNN_NONE)
        return true;
    lrnn_mention_predicate(db, predicate);
    const uint32_t atom = lrnn_insert(db, predicate, constants);
    if (atom == LRNN_NONE)
        return false;
    uint32_t *stated = &db->atoms.items[atom].stated;
    if (*stated == LRNN_NONE)
        *stated = value;
    else if (LRNN_MODEL(db)->logic->is_fuzzy)
        *stated = lrnn_larger(&g->graph, LRNN_NONE, *stated, value);
    return true;
}

bool lrnn_require_type(lrnn_grounder *g, uint32_t argument, uint32_t type) {
    const required_type required = {g->queries.count, argument, type};
    return LRNN_PUSH(g->db.heap, g->required_types, required);
}

bool lrnn_ask(lrnn_grounder *g, uint32_t predicate, const uint32_t *terms) {
    const uint32_t arity = LRNN_MODEL(&g->db)->predicates[predicate].arity;
    lrnn_mention_predicate(&g->db, predicate);
    if (!LRNN_RESERVE(g->db.heap, g->queries, (size_t)g->queries.count + arity + 1))
        return false;
    g->queries.items[g->queries.count++] = predicate;
    for (uint32_t i = 0; i < arity; i++)
        g->queries.items[g->queries.count++] = terms[i];
    return true;
}

/* ---- The bookmark, which lets endless queries on one example take bounded memory ----
 *
 * Rows, groundings and neurons are only ever appended, and a hash table's later entries never displace earlier ones. So
 * going back cuts the arrays, empties the later slots, and restores the two kinds of record that change in place. */

/* Going back costs about as much as adding one atom or neuron for so many of the neurons and slots that it goes over.
 */
enum { NEURONS_PER_ADDED = 16, SLOTS_PER_ADDED = 256 };

#define KEEP_COPY(heap, array, source, length)                                                                         \
    (LRNN_RESERVE(heap, array, (size_t)(length) + 1) && ((array).count = (length), true) &&                            \
     (!(length) || memcpy((array).items, source, (length) * sizeof *(array).items)))

/* False if memory runs out. */
static bool set_bookmark(grounding_bookmark *bookmark, lrnn_database *db) {
    db->heads.count = 0;
    db->lists_heads = true;
    db->bulk = NULL; /* its tables cannot be cut back */
    const lrnn_graph *graph = db->graph;
    bookmark->grounding_words = db->groundings.count;
    bookmark->term_count = graph->terms.count;
    bookmark->hashed_count = graph->hashed_count;
    return KEEP_COPY(db->heap, bookmark->relations, db->relations, LRNN_MODEL(db)->logic->relation_count) &&
           KEEP_COPY(db->heap, bookmark->is_complete, db->is_complete, db->program->stratum_count) &&
           KEEP_COPY(db->heap, bookmark->atoms, db->atoms.items, db->atoms.count) &&
           KEEP_COPY(db->heap, bookmark->neurons, graph->neurons.items, graph->neurons.count);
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

static void cut_relations(lrnn_database *db, const grounding_bookmark *bookmark) {
    const lrnn_logic *logic = LRNN_MODEL(db)->logic;
    for (uint32_t i = 0; i < logic->relation_count; i++) {
        lrnn_relation *relation = &db->relations[i];
        const lrnn_relation *kept = &bookmark->relations.items[i];
        for (uint32_t row = kept->count; relation->direct && row < relation->count; row++)
            relation->slots.items[*lrnn_row(db, i, 1, row)] = LRNN_NONE;
        if (relation->count > kept->count && !relation->direct)
            empty_later_slots(relation->slots, lrnn_row_mask(relation), kept->count);
        if (relation->count > kept->count)
            lrnn_forget_order_of(&db->computing, i);
        relation->rows.count = kept->rows.count;
        relation->count = kept->count;
        relation->settled = kept->settled;
        relation->known = kept->known;
    }
    for (uint32_t i = 0; i < logic->index_count; i++)
        if (db->indexes[i].chain.count > db->relations[logic->indexes[i].relation].count)
            db->indexes[i].chain.count = db->indexes[i].direct = 0;
    for (uint32_t i = 0; i < db->query_indexes.count; i++) {
        lrnn_query_index *own = &db->query_indexes.items[i];
        if (own->index.chain.count > db->relations[own->predicate].count)
            own->uses = own->index.chain.count = 0;
    }
}

static bool is_worth_returning(const lrnn_database *db, const grounding_bookmark *bookmark) {
    size_t slots = db->graph->slots.count;
    for (uint32_t i = 0; i < bookmark->relations.count; i++)
        if (db->relations[i].count > bookmark->relations.items[i].count && !db->relations[i].direct)
            slots += db->relations[i].slots.count;
    const size_t added = (size_t)db->heads.count + db->graph->neurons.count - bookmark->neurons.count;
    return added > bookmark->neurons.count / NEURONS_PER_ADDED + slots / SLOTS_PER_ADDED;
}

/* If a kept atom has changed, restores it, and leaves the groundings that it had to be looked through. */
static inline bool restore_atom(lrnn_database *db, grounding_bookmark *bookmark, uint32_t id) {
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

static bool restore_inputs(lrnn_database *db, grounding_bookmark *bookmark, uint32_t grounding) {
    const uint32_t *words = db->groundings.items;
    for (; grounding != LRNN_NONE; grounding = words[grounding + LRNN_GROUNDING_NEXT])
        for (uint32_t i = 0, length = lrnn_body_length(db, grounding); i < length; i++)
            if (!restore_atom(db, bookmark, words[grounding + LRNN_GROUNDING_BODY + i]))
                return false;
    return true;
}

/* A kept atom changes only if it is derived again, or is wired beneath an answer. */
static bool restore_atoms(lrnn_database *db, grounding_bookmark *bookmark) {
    for (const uint32_t *id = db->heads.items; db->heads.count > 0; id++, db->heads.count--) {
        const bool is_kept = *id < bookmark->atoms.count;
        if (!(is_kept ? restore_atom(db, bookmark, *id)
                      : restore_inputs(db, bookmark, db->atoms.items[*id].groundings)))
            return false;
        if (!is_kept) /* an atom is listed for each of its groundings */
            db->atoms.items[*id].groundings = LRNN_NONE;
    }
    while (bookmark->pending.count > 0)
        if (!restore_inputs(db, bookmark, bookmark->pending.items[--bookmark->pending.count]))
            return false;
    db->atoms.count = bookmark->atoms.count;
    return true;
}

/* Whether to go back only once enough has been added to pay for the time that takes, and whether neurons stay. */
typedef enum { RETURN_IF_WORTH_IT, RETURN_NOW, RETURN_BUT_KEEP_NEURONS } return_manner;

/* `answers` are those given since the last call. */
static void return_to_bookmark(lrnn_database *db, grounding_bookmark *bookmark, const lrnn_answer *answers,
                               uint32_t count, return_manner manner) {
    lrnn_graph *graph = db->graph;
    for (uint32_t i = 0; i < count; i++)
        if (answers[i].atom < bookmark->atoms.count && !LRNN_PUSH(db->heap, db->heads, answers[i].atom))
            return;
    if ((manner == RETURN_IF_WORTH_IT && !is_worth_returning(db, bookmark)) || !restore_atoms(db, bookmark))
        return;
    cut_relations(db, bookmark);
    memcpy(db->is_complete, bookmark->is_complete.items, bookmark->is_complete.count * sizeof *db->is_complete);
    db->groundings.count = bookmark->grounding_words;
    if (manner == RETURN_BUT_KEEP_NEURONS)
        return;
    graph->neurons.count = bookmark->neurons.count;
    memcpy(graph->neurons.items, bookmark->neurons.items, graph->neurons.count * sizeof *graph->neurons.items);
    graph->terms.count = bookmark->term_count;
    graph->hashed_count = bookmark->hashed_count;
    empty_later_slots(graph->slots, UINT32_MAX, graph->neurons.count);
}

/* ---- Answers ---- */

static bool state_template_fact(lrnn_database *db, const lrnn_template_fact *fact) {
    const lrnn_logic *logic = LRNN_MODEL(db)->logic;
    const lrnn_predicate_wiring *predicate = &logic->predicates[fact->predicate];
    const uint32_t *constants = logic->fact_constants + fact->constants;
    const uint32_t id = lrnn_insert(db, fact->predicate, constants);
    if (id == LRNN_NONE || !add_to_domain(db, constants, logic->arities[fact->predicate]))
        return false;
    lrnn_ground_atom *atom = &db->atoms.items[id];
    const bool has_weight = fact->weight != LRNN_NONE;
    const uint32_t value = has_weight ? lrnn_weight_value(db->graph, predicate->weight_stage, fact->weight) : LRNN_TRUE;
    if (logic->is_fuzzy && has_weight && fact->weight >= LRNN_MODEL(db)->first_learnable)
        atom->learned = value;
    else
        atom->stated = lrnn_larger(db->graph, predicate->larger_stage, atom->stated, value);
    return !lrnn_failed(db);
}

static void wire_output(lrnn_grounder *g, uint32_t predicate, uint32_t atom) {
    const lrnn_output none = {LRNN_NONE, lrnn_size(LRNN_MODEL(&g->db)->predicates[predicate].shape), LRNN_LINK_NONE};
    if (atom == LRNN_NONE || lrnn_wire_beneath(&g->wiring, atom))
        (void)LRNN_PUSH(g->db.heap, g->outputs, atom == LRNN_NONE ? none : lrnn_output_of_atom(&g->db, atom));
}

static uint32_t next_query(const lrnn_grounder *g, uint32_t at) {
    return at + 1 + LRNN_MODEL(&g->db)->logic->arities[g->queries.items[at]];
}

static bool is_ground(const lrnn_grounder *g, const uint32_t *query) {
    for (uint32_t i = 1; i <= LRNN_MODEL(&g->db)->logic->arities[*query]; i++)
        if (query[i] >= LRNN_VARIABLE(0))
            return false;
    return true;
}

/* NULL unless that atom has been answered by itself. */
static const lone_answer *find_lone_answer(const lrnn_grounder *g, uint32_t predicate, const uint32_t *constants) {
    if (!LRNN_MODEL(&g->db)->logic->restating || g->lone_answers.count == 0)
        return NULL;
    const uint32_t key[] = {predicate, lrnn_restated_fact(&g->db, predicate, constants)};
    const uint32_t id = lrnn_names_find(&g->lone_keys, (const char *)key, sizeof key);
    return id == LRNN_NONE ? NULL : &g->lone_answers.items[id];
}

static bool answer_query(lrnn_grounder *g, uint32_t number, const uint32_t *query) {
    if (LRNN_IN_TRAINER && (g->skips || g->lone_answers.count) && is_ground(g, query) &&
        (g->skips || find_lone_answer(g, *query, query + 1)))
        return LRNN_PUSH(g->db.heap, g->answers, (lrnn_answer){number, LRNN_NONE});
    return g->skips == LRNN_SKIPS_ALL_QUERIES || (g->is_kept ? lrnn_find_matches : lrnn_list_matches)(
                                                     &g->answers, &g->db, number, *query, query + 1, g->is_kept);
}

static void answer_queries(lrnn_grounder *g) {
    const required_type *required = g->required_types.items;
    const uint32_t required_count = g->required_types.count;
    g->required_types.count = g->skips == LRNN_SKIPS_ALL_QUERIES ? required_count : 0;
    for (uint32_t at = 0, query = 0, i = 0; at < g->queries.count; at = next_query(g, at), query++) {
        const uint32_t first = g->answers.count;
        if (!answer_query(g, query, g->queries.items + at))
            return;
        for (; i < required_count && required[i].query == at; i++)
            lrnn_keep_typed_answers(&g->answers, first, &g->db, required[i].argument, required[i].type);
    }
}

const uint32_t *lrnn_next_asked(uint32_t *types, const lrnn_grounder *g, lrnn_query_cursor *cursor) {
    const uint32_t at = cursor->word;
    if (at == g->queries.count)
        return NULL;
    cursor->word = next_query(g, at);
    memset(types, 0xff, (cursor->word - at - 1) * sizeof *types);
    for (; cursor->type < g->required_types.count && g->required_types.items[cursor->type].query == at; cursor->type++)
        types[g->required_types.items[cursor->type].argument] = g->required_types.items[cursor->type].type;
    return g->queries.items + at;
}

/* ---- Queries that restate facts: see engine/hiding.h. The bookmark stands where nothing rests on those yet ---- */

bool lrnn_hide_facts(lrnn_grounder *g, const uint32_t *queries, size_t length) {
    lrnn_database *db = &g->db;
    return_to_bookmark(db, &g->bookmark, g->answers.items, g->answers.count,
                       g->is_kept ? RETURN_NOW : RETURN_BUT_KEEP_NEURONS);
    if (g->is_literal && db->atoms.count) /* explanations wire atoms that are no answers */
        memcpy(db->atoms.items, g->bookmark.atoms.items, g->bookmark.atoms.count * sizeof *db->atoms.items);
    g->answers.count = g->hiding.facts.count = 0;
    for (size_t at = 0; at < length; at += 1 + LRNN_MODEL(db)->logic->arities[queries[at]])
        if (is_ground(g, queries + at) && !lrnn_add_hidden(&g->hiding, db, queries[at], queries + at + 1))
            return false;
    return !lrnn_failed(db) && lrnn_apply_hiding(&g->hiding, db);
}

/* Its neurons stay in the graph, for the example's one network. */
static bool answer_alone(lrnn_grounder *g, uint32_t predicate, uint32_t fact) {
    lrnn_database *db = &g->db;
    const uint32_t arity = LRNN_MODEL(db)->predicates[predicate].arity, key[] = {predicate, fact};
    uint32_t query[1 + LRNN_MAX_ARITY] = {predicate};
    if (lrnn_names_add(db->heap, &g->lone_keys, (const char *)key, sizeof key) != g->lone_answers.count)
        return !lrnn_failed(db);
    memcpy(query + 1, lrnn_view_atom(g, fact).constants, arity * sizeof *query);
    lrnn_renew_budget(db);
    if (!lrnn_hide_facts(g, query, 1 + arity) || !lrnn_find_matches(&g->answers, db, 0, predicate, query + 1, false))
        return false;
    const uint32_t atom = g->answers.items->atom;
    g->outputs.count = 0;
    wire_output(g, predicate, atom);
    const uint32_t lasting = atom == LRNN_NONE || atom < g->fact_count ? atom : LRNN_FORGOTTEN;
    return !lrnn_failed(db) && LRNN_PUSH(db->heap, g->lone_answers, (lone_answer){lasting, *g->outputs.items});
}

static bool answer_each_alone(lrnn_grounder *g) {
    lrnn_answer_list facts = {0};
    bool ok = true;
    for (uint32_t at = 0; ok && at < g->queries.count; at = next_query(g, at)) {
        const uint32_t *query = g->queries.items + at;
        const lrnn_restatement *restated = lrnn_restatement_of(LRNN_MODEL(&g->db), *query);
        facts.count = 0;
        ok = !restated || lrnn_find_matches(&facts, &g->db, 0, restated->fact, query + 1, true);
        for (uint32_t i = 0; ok && i < facts.count; i++)
            ok = facts.items[i].atom == LRNN_NONE || answer_alone(g, *query, facts.items[i].atom);
        const uint32_t own = ok && facts.count && is_ground(g, query) ? facts.items->atom : LRNN_NONE;
        ok = ok && LRNN_PUSH(g->db.heap, g->hiding.is_stranded,
                             own != LRNN_NONE && lrnn_has_lone_constant(&g->hiding, &g->db, own));
    }
    LRNN_FREE(g->db.heap, facts);
    return ok && lrnn_hide_facts(g, NULL, 0);
}

void lrnn_derive_with_hiding(lrnn_grounder *g) {
    lrnn_names_truncate(&g->lone_keys, 0);
    if (!lrnn_prepare_hiding(&g->hiding, &g->db) || !set_bookmark(&g->bookmark, &g->db))
        return;
    const bool is_alone = g->queries.count && next_query(g, 0) == g->queries.count && is_ground(g, g->queries.items);
    if (is_alone ? lrnn_hide_facts(g, g->queries.items, g->queries.count)
                 : g->is_literal || g->skips || answer_each_alone(g))
        answer_queries(g);
}

bool lrnn_is_stranded(const lrnn_grounder *g, uint32_t query) {
    return query < g->hiding.is_stranded.count && g->hiding.is_stranded.items[query];
}

/* Gives the answers that were found alone their own outputs. */
static void take_lone_answers(lrnn_grounder *g) {
    for (uint32_t i = 0, at = 0, query = 0; i < g->answers.count; i++) {
        lrnn_answer *answer = &g->answers.items[i];
        for (; query < answer->query; query++)
            at = next_query(g, at);
        const uint32_t *terms = g->queries.items + at + 1;
        const bool has_variables = !is_ground(g, terms - 1);
        const lone_answer *lone =
            find_lone_answer(g, terms[-1], has_variables ? lrnn_view_atom(g, answer->atom).constants : terms);
        if (!lone)
            continue;
        g->outputs.items[i] = lone->output;
        answer->atom = has_variables ? answer->atom : lone->atom;
    }
}

/* ---- The three steps ---- */

/* The three steps share one limit on memory, which holds only while one of them runs. */
static bool begin_step(lrnn_grounder *g) {
    if (lrnn_failed(&g->db))
        return false;
    g->db.heap->limit = g->memory_limit;
    return true;
}

static bool end_step(lrnn_grounder *g) {
    g->db.heap->limit = 0;
    lrnn_blame_rule(&g->db, NULL);
    return !lrnn_failed(&g->db);
}

static void derive_first_answers(lrnn_grounder *g) {
    lrnn_database *db = &g->db;
    const lrnn_logic *logic = LRNN_MODEL(db)->logic;
    const bool derives = g->skips != LRNN_SKIPS_ALL_QUERIES;
    if (logic->uses_numbers && !lrnn_read_numbers(db))
        return;
    for (uint32_t i = 0; derives && i < logic->fact_count; i++)
        if (!state_template_fact(db, &logic->facts[i]))
            return;
    if (logic->answer_sets && derives && !logic->answer_sets->solve(db))
        return;
    if (logic->restating && derives) {
        logic->restating->derive(g);
        return;
    }
    db->lists_heads = !db->program->is_recursive;
    db->heads.count = 0;
    answer_queries(g);
    db->lists_heads = false;
}

bool lrnn_derive_answers(lrnn_grounder *g) {
    if (!g->is_kept) {
        g->fact_count = g->db.atoms.count;
        g->db.input_count = (uint64_t)g->db.atoms.count + g->graph.terms.count + g->queries.count;
    }
    g->memory_limit = lrnn_renew_budget(&g->db);
    if (!begin_step(g))
        return false;
    if (g->is_kept) {
        g->answers.count = 0;
        answer_queries(g);
    } else {
        derive_first_answers(g);
    }
    return end_step(g);
}

bool lrnn_wire_answers(lrnn_grounder *g) {
    if (!begin_step(g))
        return false;
    lrnn_bulk *bulk = LRNN_IN_TRAINER ? g->db.bulk : NULL;
    const bool is_acyclic = !g->is_kept && !g->db.program->is_recursive && !LRNN_MODEL(&g->db)->logic->restating;
    if (is_acyclic && !(bulk && bulk->wire(bulk, &g->wiring, g->answers.items, g->answers.count)))
        lrnn_wire_acyclic(&g->wiring, g->answers.items, g->answers.count);
    g->outputs.count = 0;
    for (uint32_t i = 0, at = 0, query = 0; i < g->answers.count && !lrnn_failed(&g->db); i++) {
        for (; query < g->answers.items[i].query; query++)
            at = next_query(g, at);
        wire_output(g, g->queries.items[at], g->answers.items[i].atom);
    }
    if (LRNN_MODEL(&g->db)->logic->restating && g->lone_answers.count && !lrnn_failed(&g->db))
        take_lone_answers(g);
    return end_step(g);
}

const lrnn_network *lrnn_encode_answers(lrnn_grounder *g) {
    if (!begin_step(g))
        return NULL;
    lrnn_bulk *bulk = LRNN_IN_TRAINER ? g->db.bulk : NULL;
    if (bulk && g->sheds_tables)
        bulk->shed(bulk, &g->db);
    const lrnn_network *network = bulk ? bulk->encode(bulk, &g->encoder, &g->graph, g->outputs.items, g->outputs.count)
                                       : lrnn_encode(&g->encoder, &g->graph, g->outputs.items, g->outputs.count);
    if (network)
        lrnn_afford_values(&g->db, g->encoder.draft.value_count);
    return end_step(g) ? network : NULL;
}

const lrnn_network *lrnn_ground(lrnn_grounder *g) {
    if (!lrnn_derive_answers(g) || !lrnn_wire_answers(g))
        return NULL;
    return lrnn_encode_answers(g);
}

bool lrnn_keep_example(lrnn_grounder *g) {
    g->queries.count = 0;
    g->is_kept = g->encoder.omits_tables = true;
    g->lone_answers.count = 0;
    return LRNN_MODEL(&g->db)->logic->restating ? lrnn_hide_facts(g, NULL, 0) : set_bookmark(&g->bookmark, &g->db);
}

const lrnn_network *lrnn_ground_more(lrnn_grounder *g) {
    if (!lrnn_failed(&g->db))
        return_to_bookmark(&g->db, &g->bookmark, g->answers.items, g->answers.count, RETURN_IF_WORTH_IT);
    const lrnn_network *network = lrnn_apply_hiding(&g->hiding, &g->db) ? lrnn_ground(g) : NULL;
    g->queries.count = 0;
    return network;
}

/* ---- The example just grounded ---- */

const lrnn_answer *lrnn_answers(const lrnn_grounder *g, uint32_t *count) {
    *count = g->answers.count;
    return g->answers.items;
}

bool lrnn_example_states(const lrnn_grounder *g, uint32_t atom) {
    if (atom >= g->fact_count)
        return false;
    const lrnn_model *model = LRNN_MODEL(&g->db);
    const lrnn_ground_atom *stated = &g->db.atoms.items[atom];
    if (model->logic->is_fuzzy || model->logic->predicates[stated->predicate].takes_facts ||
        model->predicates[stated->predicate].is_read)
        return true;
    for (uint32_t at = stated->groundings; at != LRNN_NONE;) {
        const lrnn_grounding_view grounding = lrnn_view_grounding(g, at);
        if (!grounding.is_dropped && !model->logic->rules[grounding.rule].gives_fact)
            return false;
        at = grounding.next;
    }
    return true;
}

bool lrnn_rule_fired(const lrnn_grounder *g, uint32_t rule) {
    return g->db.has_fired[rule] || g->db.has_fired[LRNN_MODEL(&g->db)->logic->rules[rule].family];
}

const lrnn_wiring *lrnn_grounder_wiring(const lrnn_grounder *g) {
    return &g->wiring;
}

const lrnn_output *lrnn_wired_outputs(const lrnn_grounder *g) {
    return g->outputs.items;
}

uint32_t lrnn_find_atom(const lrnn_grounder *g, uint32_t predicate, const uint32_t *constants) {
    const uint32_t row = lrnn_find(&g->db, predicate, constants),
                   arity = LRNN_MODEL(&g->db)->predicates[predicate].arity;
    return row == LRNN_NONE ? LRNN_NONE : lrnn_row(&g->db, predicate, arity, row)[arity];
}

uint32_t lrnn_atom_count(const lrnn_grounder *g) {
    return g->db.atoms.count;
}

lrnn_atom_view lrnn_view_atom(const lrnn_grounder *g, uint32_t atom) {
    const lrnn_ground_atom *a = &g->db.atoms.items[atom];
    return (lrnn_atom_view){
        .predicate = a->predicate,
        .constants = lrnn_row(&g->db, a->predicate, LRNN_MODEL(&g->db)->predicates[a->predicate].arity, a->row),
        .is_stated = a->stated != LRNN_NONE || a->learned != LRNN_NONE,
        .is_needed = a->neuron != LRNN_NONE,
        .first_grounding = a->groundings,
    };
}

lrnn_grounding_view lrnn_view_grounding(const lrnn_grounder *g, uint32_t grounding) {
    const uint32_t *words = g->db.groundings.items + grounding;
    return (lrnn_grounding_view){
        .rule = words[LRNN_GROUNDING_RULE] & ~LRNN_DROPPED,
        .body = words + LRNN_GROUNDING_BODY,
        .is_dropped = (words[LRNN_GROUNDING_RULE] & LRNN_DROPPED) != 0,
        .next = words[LRNN_GROUNDING_NEXT],
    };
}

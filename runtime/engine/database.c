#include "engine/database.h"

/* Inlined into a join, the cases for other widths than its own would look to GCC like reads past the end of its key. */
#define OF_ANY_WIDTH __attribute__((noinline))

static uint32_t most_strata(const lrnn_logic *logic) {
    const uint32_t other = logic->with_families ? logic->with_families->stratum_count : 0;
    return other > logic->plain->stratum_count ? other : logic->plain->stratum_count;
}

bool lrnn_database_init(lrnn_database *db, lrnn_heap *heap, const lrnn_model *model, lrnn_graph *graph) {
    const lrnn_logic *logic = model->logic;
    *db = (lrnn_database){.heap = heap, .model = model, .program = logic->plain, .graph = graph};
    db->relations = lrnn_allocate(heap, logic->relation_count * sizeof *db->relations);
    db->indexes = lrnn_allocate(heap, logic->index_count * sizeof *db->indexes);
    db->is_complete = lrnn_allocate(heap, most_strata(logic) * sizeof *db->is_complete);
    db->has_fired = lrnn_allocate(heap, model->rule_count * sizeof *db->has_fired);
    db->rule_loads = lrnn_allocate(heap, model->rule_count * sizeof *db->rule_loads);
    if (!db->relations || !db->indexes || !db->is_complete || !db->has_fired || !db->rule_loads)
        return false;
    for (uint32_t i = 0; i < logic->constant_count; i++) {
        const char *name = logic->constants[i].name;
        if (lrnn_names_add(heap, &db->constants, name, (uint32_t)strlen(name)) == LRNN_NONE)
            return false;
    }
    return true;
}

void lrnn_database_reset(lrnn_database *db) {
    const lrnn_logic *logic = db->model->logic;
    for (lrnn_relation *r = db->relations; r < db->relations + logic->relation_count; r++) {
        r->last_count = r->count ? r->count : r->last_count;
        r->rows.count = r->count = r->settled = r->known = 0;
    }
    for (uint32_t i = 0; i < logic->index_count; i++)
        db->indexes[i].chain.count = 0;
    for (uint32_t i = 0; i < db->query_indexes.count; i++)
        db->query_indexes.items[i].uses = db->query_indexes.items[i].index.chain.count = 0;
    memset(db->is_complete, 0, most_strata(logic) * sizeof *db->is_complete);
    db->is_complete[0] = true;
    lrnn_names_truncate(&db->constants, logic->constant_count);
    db->types.count = db->by_number.count = db->atoms.count = db->groundings.count = 0;
}

void lrnn_database_free(lrnn_database *db) {
    const lrnn_logic *logic = db->model->logic;
    lrnn_heap *heap = db->heap;
    for (uint32_t i = 0; db->relations && i < logic->relation_count; i++) {
        LRNN_FREE(heap, db->relations[i].rows);
        LRNN_FREE(heap, db->relations[i].slots);
    }
    for (uint32_t i = 0; db->indexes && i < logic->index_count; i++) {
        LRNN_FREE(heap, db->indexes[i].chain);
        LRNN_FREE(heap, db->indexes[i].slots);
    }
    for (uint32_t i = 0; i < db->query_indexes.count; i++) {
        LRNN_FREE(heap, db->query_indexes.items[i].index.chain);
        LRNN_FREE(heap, db->query_indexes.items[i].index.slots);
    }
    LRNN_FREE(heap, db->query_indexes);
    lrnn_release(heap, db->relations, logic->relation_count * sizeof *db->relations);
    lrnn_release(heap, db->indexes, logic->index_count * sizeof *db->indexes);
    lrnn_release(heap, db->is_complete, most_strata(logic) * sizeof *db->is_complete);
    lrnn_release(heap, db->has_fired, db->model->rule_count * sizeof *db->has_fired);
    lrnn_release(heap, db->rule_loads, db->model->rule_count * sizeof *db->rule_loads);
    lrnn_names_free(heap, &db->constants);
    LRNN_FREE(heap, db->types);
    LRNN_FREE(heap, db->numbers);
    LRNN_FREE(heap, db->by_number);
    LRNN_FREE(heap, db->atoms);
    LRNN_FREE(heap, db->groundings);
    LRNN_FREE(heap, db->heads);
}

LRNN_ALWAYS_INLINE uint64_t hash_key(const uint32_t *key, uint32_t width) {
    uint64_t hash = 0;
    for (uint32_t i = 0; i < width; i++)
        hash = lrnn_mix(hash, key[i]);
    return hash;
}

static inline uint32_t row_tag(const lrnn_relation *r, uint64_t hash) {
    return (uint32_t)hash & ~lrnn_row_mask(r);
}

/* The slot that holds the row, or the empty one where it belongs. */
LRNN_ALWAYS_INLINE uint32_t *row_slot(const lrnn_relation *r, uint64_t hash, const uint32_t *arguments,
                                      uint32_t arity) {
    for (uint32_t slot = (uint32_t)(hash >> r->shift);; slot = lrnn_next_slot(&r->slots, slot)) {
        if (r->slots.items[slot] == LRNN_NONE)
            return &r->slots.items[slot];
        const uint32_t row = r->slots.items[slot] ^ row_tag(r, hash);
        if (row > lrnn_row_mask(r))
            continue;
        const uint32_t *held = r->rows.items + (size_t)row * (arity + 1);
        uint32_t difference = 0;
        for (uint32_t i = 0; i < arity; i++)
            difference |= held[i] ^ arguments[i];
        if (!difference)
            return &r->slots.items[slot];
    }
}

LRNN_ALWAYS_INLINE uint32_t find_row(const lrnn_relation *r, const uint32_t *arguments, uint32_t arity) {
    const uint32_t held = *row_slot(r, hash_key(arguments, arity), arguments, arity);
    return held == LRNN_NONE ? LRNN_NONE : held & lrnn_row_mask(r);
}

OF_ANY_WIDTH uint32_t lrnn_find(const lrnn_database *db, uint32_t relation, const uint32_t *arguments) {
    const lrnn_relation *r = &db->relations[relation];
    const uint32_t arity = db->model->logic->arities[relation];
    return r->count ? LRNN_BY_WIDTH(arity, find_row, r, arguments) : LRNN_NONE;
}

static bool grow_row_slots(lrnn_heap *heap, lrnn_relation *r, uint32_t arity) {
    /* Examples tend to be alike, so start with room for more than the last one had. */
    if (!lrnn_clear_slots(heap, &r->slots, &r->shift, r->count ? r->count : 2 * (size_t)r->last_count))
        return false;
    for (uint32_t row = 0; row < r->count; row++) {
        const uint64_t hash = hash_key(r->rows.items + (size_t)row * (arity + 1), arity);
        lrnn_fill_slot(&r->slots, (uint32_t)(hash >> r->shift), row_tag(r, hash) | row);
    }
    return true;
}

LRNN_ALWAYS_INLINE uint32_t insert_row(lrnn_database *db, uint32_t relation, const uint32_t *arguments,
                                       uint32_t arity) {
    lrnn_relation *r = &db->relations[relation];
    if ((r->count == 0 || r->count >= r->slots.count / 2) && !grow_row_slots(db->heap, r, arity))
        return LRNN_NONE;
    const uint64_t hash = hash_key(arguments, arity);
    uint32_t *slot = row_slot(r, hash, arguments, arity);
    if (*slot != LRNN_NONE)
        return r->rows.items[(size_t)(*slot & lrnn_row_mask(r)) * (arity + 1) + arity];
    if (!LRNN_RESERVE(db->heap, r->rows, (size_t)r->rows.count + arity + 1))
        return LRNN_NONE;
    uint32_t atom = 0;
    if (relation < db->model->predicate_count) {
        atom = db->atoms.count;
        const lrnn_ground_atom fresh = {relation, r->count, LRNN_NONE, LRNN_NONE, LRNN_NONE, LRNN_NONE};
        if (!LRNN_PUSH(db->heap, db->atoms, fresh))
            return LRNN_NONE;
    }
    uint32_t *row = r->rows.items + r->rows.count;
    for (uint32_t i = 0; i < arity; i++)
        row[i] = arguments[i];
    row[arity] = atom;
    r->rows.count += arity + 1;
    *slot = row_tag(r, hash) | r->count++;
    return atom;
}

OF_ANY_WIDTH uint32_t lrnn_insert(lrnn_database *db, uint32_t relation, const uint32_t *arguments) {
    const uint32_t arity = db->model->logic->arities[relation];
    return LRNN_BY_WIDTH(arity, insert_row, db, relation, arguments);
}

bool lrnn_is_new(lrnn_database *db, uint32_t relation, const uint32_t *row) {
    const uint32_t before = db->relations[relation].count;
    /* A failure counts as new, so that the caller goes on to a call that reports it. */
    return lrnn_insert(db, relation, row) == LRNN_NONE || db->relations[relation].count > before;
}

bool lrnn_derive(lrnn_database *db, uint32_t rule, const uint32_t *head, const uint32_t *body) {
    if (db->groundings_left == 0)
        return lrnn_refuse_groundings(db);
    db->groundings_left--;
    const lrnn_rule *source = &db->model->rules[rule];
    const uint32_t atom = lrnn_insert(db, source->head, head), start = db->groundings.count;
    const uint32_t length = LRNN_GROUNDING_BODY + source->visible_count;
    if (lrnn_failed(db) || !LRNN_RESERVE(db->heap, db->groundings, (size_t)start + length))
        return false;
    uint32_t *grounding = db->groundings.items + start;
    grounding[LRNN_GROUNDING_NEXT] = db->atoms.items[atom].groundings;
    grounding[LRNN_GROUNDING_RULE] = rule;
    for (uint32_t i = 0; i < source->visible_count; i++)
        grounding[LRNN_GROUNDING_BODY + i] = body[i];
    db->groundings.count += length;
    db->atoms.items[atom].groundings = start;
    db->has_fired[rule] = true;
    if (!db->lists_heads)
        return true;
    if (!LRNN_RESERVE(db->heap, db->heads, (size_t)db->heads.count + 1))
        return false;
    db->heads.items[db->heads.count] = atom;
    db->heads.count += db->heads.count == 0 || db->heads.items[db->heads.count - 1] != atom;
    return true;
}

/* The slot that holds the key's newest row, or the empty one where it belongs. */
LRNN_ALWAYS_INLINE uint32_t *key_slot(const lrnn_index *index, const uint32_t *rows, uint32_t arity, uint64_t columns,
                                      const uint32_t *key, uint32_t width) {
    for (uint32_t slot = (uint32_t)(hash_key(key, width) >> index->shift);;
         slot = lrnn_next_slot(&index->slots, slot)) {
        const uint32_t row = index->slots.items[slot];
        if (row == LRNN_NONE)
            return &index->slots.items[slot];
        uint32_t difference = 0;
        uint64_t rest = columns;
        for (uint32_t i = 0; i < width; i++, rest &= rest - 1)
            difference |= rows[(size_t)row * (arity + 1) + (uint32_t)__builtin_ctzll(rest)] ^ key[i];
        if (!difference)
            return &index->slots.items[slot];
    }
}

static bool update_index(lrnn_heap *heap, lrnn_index *index, const lrnn_relation *r, uint32_t arity, uint64_t columns) {
    if (!LRNN_RESERVE(heap, index->chain, r->count))
        return false;
    if (index->chain.count == 0 || r->count > index->slots.count / 2) {
        /* Indexing from the start again gives the same chains, so loops that are under way do not notice. */
        if (!lrnn_clear_slots(heap, &index->slots, &index->shift, r->count))
            return false;
        index->chain.count = 0;
    }
    for (uint32_t row = index->chain.count; row < r->count; row++) {
        uint32_t key[64], width = 0;
        for (uint64_t rest = columns; rest; rest &= rest - 1)
            key[width++] = r->rows.items[(size_t)row * (arity + 1) + (uint32_t)__builtin_ctzll(rest)];
        uint32_t *slot = LRNN_BY_WIDTH(width, key_slot, index, r->rows.items, arity, columns, key);
        const uint32_t older = *slot == LRNN_NONE ? 0 : index->chain.items[*slot].remaining;
        index->chain.items[row] = (lrnn_chain_link){*slot, older + 1};
        *slot = row;
    }
    index->chain.count = r->count;
    return true;
}

OF_ANY_WIDTH uint32_t lrnn_first(lrnn_database *db, uint32_t index, const uint32_t *key) {
    const lrnn_index_key *by = &db->model->logic->indexes[index];
    const lrnn_relation *r = &db->relations[by->relation];
    const uint32_t arity = db->model->logic->arities[by->relation];
    lrnn_index *table = &db->indexes[index];
    if (r->count == 0 || (table->chain.count < r->count && !update_index(db->heap, table, r, arity, by->columns)))
        return LRNN_NONE;
    return *LRNN_BY_WIDTH(by->width, key_slot, table, r->rows.items, arity, by->columns, key);
}

uint32_t lrnn_first_for_query(uint32_t *row, lrnn_database *db, uint32_t predicate, uint64_t columns,
                              const uint32_t *terms, uint32_t few) {
    const lrnn_relation *r = &db->relations[predicate];
    if (!columns || r->count <= few)
        return LRNN_NONE;
    uint32_t at = 0;
    while (at < db->query_indexes.count &&
           (db->query_indexes.items[at].predicate != predicate || db->query_indexes.items[at].columns != columns))
        at++;
    const lrnn_query_index fresh = {.predicate = predicate, .columns = columns};
    if (at == db->query_indexes.count && !LRNN_PUSH(db->heap, db->query_indexes, fresh))
        return LRNN_NONE;
    lrnn_query_index *own = &db->query_indexes.items[at];
    const uint32_t arity = db->model->logic->arities[predicate];
    if (++own->uses <= few || !update_index(db->heap, &own->index, r, arity, columns))
        return LRNN_NONE;
    uint32_t key[64], width = 0;
    for (uint64_t rest = columns; rest; rest &= rest - 1)
        key[width++] = terms[__builtin_ctzll(rest)];
    *row = *key_slot(&own->index, r->rows.items, arity, columns, key, width);
    return at;
}

/* Starts a round: the rows added in the last one become the new ones. Tells whether there are any. */
static bool advance_triggers(lrnn_database *db, const lrnn_clause *clauses, const lrnn_clause *end) {
    bool any = false;
    uint32_t last = LRNN_NONE;
    for (const lrnn_clause *clause = clauses; clause < end; clause++) {
        if (clause->trigger == last)
            continue;
        last = clause->trigger;
        lrnn_relation *r = &db->relations[last];
        r->settled = r->known;
        r->known = r->count;
        any |= r->settled < r->known;
    }
    return any;
}

static void run_clause(lrnn_database *db, const lrnn_clause *clause) {
    for (const uint32_t *need = clause->needs; *need != LRNN_NONE; need++)
        if (!lrnn_complete(db, *need & ~LRNN_NEGATED) && !(*need & LRNN_NEGATED))
            return;
    if (lrnn_failed(db))
        return;
    clause->join(db, clause->site);
    if (lrnn_failed(db))
        lrnn_blame_rule(db, clause);
}

/* The clauses that run once come first; the others are grouped by trigger. */
static void run_stratum(lrnn_database *db, uint32_t stratum) {
    const lrnn_stratum *s = &db->program->strata[stratum];
    const lrnn_clause *clauses = db->program->clauses + s->first_clause, *end = clauses + s->clause_count;
    for (; clauses < end && clauses->trigger == LRNN_NONE && !lrnn_failed(db); clauses++)
        run_clause(db, clauses);
    while (!lrnn_failed(db) && advance_triggers(db, clauses, end))
        for (const lrnn_clause *clause = clauses; clause < end; clause++)
            if (db->relations[clause->trigger].settled < db->relations[clause->trigger].known)
                run_clause(db, clause);
}

bool lrnn_complete(lrnn_database *db, uint32_t relation) {
    const uint32_t stratum = db->program->stratum_of[relation];
    if (!db->is_complete[stratum]) {
        db->is_complete[stratum] = true;
        run_stratum(db, stratum);
    }
    return db->relations[relation].count > 0;
}

bool lrnn_demand(lrnn_database *db, uint32_t relation, const uint32_t *bound) {
    if (lrnn_is_new(db, relation, bound))
        run_stratum(db, db->program->stratum_of[relation]);
    return !lrnn_failed(db);
}

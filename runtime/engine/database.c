/* Bottom-up evaluation of the template's rules on one example. The emitted joins do the matching. This file gives them
 * their tables and indexes, runs them stratum by stratum and semi-naively (Bancilhon, 1986), and finds the answers
 * of queries. */
#include "engine/database.h"

#include "engine/bulk.h"

/* Inlined into a join, the cases for other widths than its own would look to GCC like reads past the end of its key. */
#define OF_ANY_WIDTH LRNN_OUT_OF_LINE

static uint32_t most_strata(const lrnn_logic *logic) {
    const uint32_t other = logic->with_families ? logic->with_families->stratum_count : 0;
    return other > logic->plain->stratum_count ? other : logic->plain->stratum_count;
}

LRNN_COLD bool lrnn_database_init(lrnn_database *db, lrnn_heap *heap, const lrnn_model *model, lrnn_graph *graph) {
    const lrnn_logic *logic = model->logic;
    *db = (lrnn_database){.heap = heap, .model = model, .program = logic->plain, .graph = graph};
    db->share_end = LRNN_NONE;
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
    const lrnn_logic *logic = LRNN_MODEL(db)->logic;
    for (lrnn_relation *r = db->relations; r < db->relations + logic->relation_count; r++) {
        r->last_count = r->count ? r->count : r->last_count;
        r->rows.count = r->count = r->direct = r->settled = r->known = 0;
    }
    for (uint32_t i = 0; i < logic->index_count; i++)
        db->indexes[i].chain.count = db->indexes[i].direct = 0;
    for (uint32_t i = 0; i < db->query_indexes.count; i++)
        db->query_indexes.items[i].uses = db->query_indexes.items[i].index.chain.count = 0;
    memset(db->is_complete, 0, most_strata(logic) * sizeof *db->is_complete);
    db->is_complete[0] = true;
    db->last_constant_count = db->constants.entries.count;
    lrnn_names_truncate(&db->constants, logic->constant_count);
    lrnn_computing_reset(&db->computing);
    db->types.count = db->atoms.count = db->groundings.count = 0;
}

LRNN_COLD void lrnn_database_free(lrnn_database *db) {
    const lrnn_logic *logic = LRNN_MODEL(db)->logic;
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
    lrnn_release(heap, db->has_fired, LRNN_MODEL(db)->rule_count * sizeof *db->has_fired);
    lrnn_release(heap, db->rule_loads, LRNN_MODEL(db)->rule_count * sizeof *db->rule_loads);
    lrnn_names_free(heap, &db->constants);
    LRNN_FREE(heap, db->types);
    LRNN_FREE(heap, db->numbers);
    lrnn_computing_free(heap, &db->computing);
    LRNN_FREE(heap, db->atoms);
    LRNN_FREE(heap, db->groundings);
    LRNN_FREE(heap, db->heads);
}

/* ---- Rows ---- */

enum { FEW_CONSTANTS = 1024, MOST_DIRECT_SLOTS_PER_ROW = 16 };

/* Empties the slots for `count` keys of so many columns. They are direct if `constants` is not too many for that. */
static bool clear_key_slots(lrnn_heap *heap, lrnn_words *slots, uint32_t *shift, uint32_t *direct, size_t count,
                            size_t constants) {
    *direct = 0;
    if (constants > FEW_CONSTANTS + MOST_DIRECT_SLOTS_PER_ROW * count)
        return lrnn_clear_slots(heap, slots, shift, count);
    if (!LRNN_RESERVE(heap, *slots, constants))
        return false;
    *direct = slots->count = (uint32_t)constants;
    memset(slots->items, 0xff, constants * sizeof *slots->items);
    return true;
}

/* The slot that holds the row, or the empty one where it belongs. */
LRNN_ALWAYS_INLINE uint32_t *row_slot(const lrnn_relation *r, uint64_t hash, const uint32_t *arguments,
                                      uint32_t arity) {
    const uint32_t mask = r->slots.count - 1, tag = (uint32_t)hash & ~mask;
    for (uint32_t slot = (uint32_t)(hash >> r->shift);; slot = (slot + 1) & mask) {
        if (r->slots.items[slot] == LRNN_NONE)
            return &r->slots.items[slot];
        const uint32_t row = r->slots.items[slot] ^ tag;
        if (row > mask)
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
    const uint32_t held = *row_slot(r, lrnn_hash_key(arguments, arity), arguments, arity);
    return held == LRNN_NONE ? LRNN_NONE : held & (r->slots.count - 1);
}

OF_ANY_WIDTH uint32_t lrnn_search_rows(const lrnn_database *db, uint32_t relation, const uint32_t *arguments) {
    const lrnn_relation *r = &db->relations[relation];
    const uint32_t arity = LRNN_MODEL(db)->logic->arities[relation];
    if (r->count == 0 || r->direct)
        return LRNN_NONE;
    return arity == 2   ? find_row(r, arguments, 2)
           : arity == 3 ? find_row(r, arguments, 3)
                        : find_row(r, arguments, arity);
}

bool lrnn_clear_row_slots(lrnn_database *db, uint32_t relation, size_t count) {
    lrnn_relation *r = &db->relations[relation];
    /* Constants are still to come while facts are stated. */
    const size_t known = db->constants.entries.count, last = db->last_constant_count;
    const size_t expected = known < last && last < FEW_CONSTANTS / 2 ? last : known;
    const bool is_unary = LRNN_MODEL(db)->logic->arities[relation] == 1;
    return clear_key_slots(db->heap, &r->slots, &r->shift, &r->direct, count,
                           is_unary ? expected + expected / 2 + 32 : SIZE_MAX);
}

static bool grow_row_slots(lrnn_database *db, uint32_t relation) {
    lrnn_relation *r = &db->relations[relation];
    const uint32_t arity = LRNN_MODEL(db)->logic->arities[relation];
    /* Examples tend to be alike, so start with room for more than the last one had. */
    if (!lrnn_clear_row_slots(db, relation, r->count ? r->count : 2 * (size_t)r->last_count))
        return false;
    for (uint32_t row = 0; row < r->count; row++) {
        const uint32_t *cells = r->rows.items + (size_t)row * (arity + 1);
        const uint64_t hash = lrnn_hash_key(cells, arity);
        lrnn_fill_slot(&r->slots, r->direct ? *cells : (uint32_t)(hash >> r->shift), lrnn_row_tag(r, hash) | row);
    }
    return true;
}

static inline bool has_slot_for(const lrnn_relation *r, const uint32_t *arguments) {
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a direct table has one column
    return r->direct ? *arguments < r->direct : r->count > 0 && r->count < r->slots.count / 2;
}

static inline bool has_room_for_row(const lrnn_database *db, const lrnn_relation *r, uint32_t arity) {
    return r->rows.count + arity < r->rows.capacity && db->atoms.count < db->atoms.capacity;
}

/* It has room. Returns the new row's atom. */
LRNN_ALWAYS_INLINE uint32_t append_row(lrnn_database *db, uint32_t relation, uint32_t *slot, uint32_t tag,
                                       const uint32_t *arguments, uint32_t arity) {
    lrnn_relation *r = &db->relations[relation];
    const uint32_t number = r->count++;
    uint32_t *row = r->rows.items + r->rows.count, atom = 0;
    r->rows.count += arity + 1;
    if (relation < LRNN_MODEL(db)->predicate_count) {
        atom = db->atoms.count++;
        db->atoms.items[atom] = (lrnn_ground_atom){relation, number, LRNN_NONE, LRNN_NONE, LRNN_NONE, LRNN_NONE};
    }
    for (uint32_t i = 0; i < arity; i++)
        row[i] = arguments[i];
    row[arity] = atom;
    *slot = tag | number;
    return atom;
}

LRNN_ALWAYS_INLINE uint32_t insert_hashed(lrnn_database *db, uint32_t relation, const uint32_t *arguments,
                                          uint32_t arity) {
    const lrnn_relation *r = &db->relations[relation];
    const uint32_t mask = r->slots.count - 1;
    const uint64_t hash = lrnn_hash_key(arguments, arity);
    uint32_t *slot = row_slot(r, hash, arguments, arity);
    return *slot != LRNN_NONE ? r->rows.items[(size_t)(*slot & mask) * (arity + 1) + arity]
                              : append_row(db, relation, slot, (uint32_t)hash & ~mask, arguments, arity);
}

LRNN_ALWAYS_INLINE uint32_t insert_direct(lrnn_database *db, uint32_t relation, const uint32_t *argument) {
    const lrnn_relation *r = &db->relations[relation];
    uint32_t *slot = &r->slots.items[*argument];
    return *slot != LRNN_NONE ? r->rows.items[2 * (size_t)*slot + 1] : append_row(db, relation, slot, 0, argument, 1);
}

static LRNN_OUT_OF_LINE uint32_t insert_by_hash(lrnn_database *db, uint32_t relation, const uint32_t *arguments,
                                                uint32_t arity) {
    return arity == 2   ? insert_hashed(db, relation, arguments, 2)
           : arity == 3 ? insert_hashed(db, relation, arguments, 3)
                        : insert_hashed(db, relation, arguments, arity);
}

static LRNN_COLD uint32_t make_room_and_insert(lrnn_database *db, uint32_t relation, const uint32_t *arguments,
                                               uint32_t arity) {
    lrnn_relation *r = &db->relations[relation];
    if ((!has_slot_for(r, arguments) && !grow_row_slots(db, relation)) ||
        !LRNN_RESERVE(db->heap, r->rows, (size_t)r->rows.count + arity + 1) ||
        !LRNN_RESERVE(db->heap, db->atoms, (size_t)db->atoms.count + 1))
        return LRNN_NONE;
    return r->direct ? insert_direct(db, relation, arguments) : insert_by_hash(db, relation, arguments, arity);
}

OF_ANY_WIDTH uint32_t lrnn_insert(lrnn_database *db, uint32_t relation, const uint32_t *arguments) {
    const lrnn_relation *r = &db->relations[relation];
    const uint32_t arity = LRNN_MODEL(db)->logic->arities[relation];
    if (!has_slot_for(r, arguments) || !has_room_for_row(db, r, arity))
        return make_room_and_insert(db, relation, arguments, arity);
    return r->direct ? insert_direct(db, relation, arguments) : insert_by_hash(db, relation, arguments, arity);
}

bool lrnn_is_new(lrnn_database *db, uint32_t relation, const uint32_t *row) {
    const uint32_t before = db->relations[relation].count;
    /* A failure counts as new, so that the caller goes on to a call that reports it. */
    return lrnn_insert(db, relation, row) == LRNN_NONE || db->relations[relation].count > before;
}

/* It has room. */
LRNN_ALWAYS_INLINE bool append_grounding(lrnn_database *db, uint32_t rule, uint32_t atom, const uint32_t *body,
                                         uint32_t length) {
    const uint32_t start = db->groundings.count, listed = db->heads.count;
    uint32_t *grounding = db->groundings.items + start, *newest = &db->atoms.items[atom].groundings;
    db->groundings_left--;
    db->groundings.count = start + LRNN_GROUNDING_BODY + length;
    grounding[LRNN_GROUNDING_NEXT] = *newest;
    grounding[LRNN_GROUNDING_RULE] = rule;
    *newest = start;
    for (size_t i = 0; i < length; i++)
        grounding[LRNN_GROUNDING_BODY + i] = body[i];
    if (db->lists_heads) {
        db->heads.items[listed] = atom;
        db->heads.count = listed + (listed == 0 || db->heads.items[listed - 1] != atom);
    }
    return db->has_fired[rule] = true;
}

static LRNN_OUT_OF_LINE bool add_any_grounding(lrnn_database *db, uint32_t rule, const uint32_t *head,
                                               const uint32_t *body) {
    const lrnn_rule *source = &LRNN_MODEL(db)->rules[rule];
    if (db->groundings_left == 0)
        return lrnn_refuse_groundings(db);
    const uint32_t atom = lrnn_insert(db, source->head, head);
    return !lrnn_failed(db) && LRNN_RESERVE(db->heap, db->heads, (size_t)db->heads.count + 1) &&
           LRNN_RESERVE(db->heap, db->groundings,
                        (size_t)db->groundings.count + LRNN_GROUNDING_BODY + source->visible_count) &&
           append_grounding(db, rule, atom, body, source->visible_count);
}

/* Most heads of a graph network have one argument or none, and for those a call would cost more than the work. */
OF_ANY_WIDTH bool lrnn_add_grounding(lrnn_database *db, uint32_t rule, const uint32_t *head, const uint32_t *body) {
    const uint32_t relation = LRNN_MODEL(db)->rules[rule].head, length = LRNN_MODEL(db)->rules[rule].visible_count;
    const lrnn_relation *r = &db->relations[relation];
    if (db->groundings_left == 0 || db->groundings.count + LRNN_GROUNDING_BODY + length > db->groundings.capacity ||
        db->heads.count == db->heads.capacity || lrnn_failed(db))
        return add_any_grounding(db, rule, head, body);
    uint32_t atom;
    if (!head && r->count > 0)
        atom = *r->rows.items;
    else if (r->direct && head && *head < r->direct &&
             (r->slots.items[*head] != LRNN_NONE || has_room_for_row(db, r, 1)))
        atom = insert_direct(db, relation, head);
    else
        return add_any_grounding(db, rule, head, body);
    return append_grounding(db, rule, atom, body, length);
}

/* ---- Indexes ---- */

/* The slot that holds the key's newest row, or the empty one where it belongs. */
LRNN_ALWAYS_INLINE uint32_t *key_slot(const lrnn_index *index, const uint32_t *rows, uint32_t arity, uint64_t columns,
                                      const uint32_t *key, uint32_t width) {
    for (uint32_t slot = (uint32_t)(lrnn_hash_key(key, width) >> index->shift);;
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

static uint32_t *hashed_key_slot(const lrnn_index *index, const uint32_t *rows, uint32_t arity, uint64_t columns,
                                 const uint32_t *key, uint32_t width) {
    return LRNN_IN_TRAINER && width == 2 ? key_slot(index, rows, arity, columns, key, 2)
                                         : key_slot(index, rows, arity, columns, key, width);
}

static uint32_t newest_row(const lrnn_index *index, const uint32_t *rows, uint32_t arity, uint64_t columns,
                           const uint32_t *key, uint32_t width) {
    if (index->direct)
        return *key < index->direct ? index->slots.items[*key] : LRNN_NONE;
    return *hashed_key_slot(index, rows, arity, columns, key, width);
}

/* It has no branch, so the misses of the cache for many rows overlap. */
static inline void chain_row(lrnn_chain_link *chain, uint32_t *slot, uint32_t row) {
    const uint32_t older = *slot;
    chain[row] = (lrnn_chain_link){older, 0};
    chain[row].remaining = chain[older < row ? older : row].remaining + 1;
    *slot = row;
}

static bool update_index(lrnn_database *db, lrnn_index *index, uint32_t relation, uint64_t columns) {
    const uint32_t arity = LRNN_MODEL(db)->logic->arities[relation], count = db->relations[relation].count;
    const uint32_t *rows = db->relations[relation].rows.items;
    const size_t constants = db->constants.entries.count;
    if (!LRNN_RESERVE(db->heap, index->chain, count))
        return false;
    if (index->chain.count == 0 || (index->direct ? constants > index->direct : count > index->slots.count / 2)) {
        /* Indexing from the start again gives the same chains, so loops that are under way do not notice. */
        const bool has_one_column = columns && !(columns & (columns - 1));
        const size_t keys = !has_one_column ? SIZE_MAX : index->chain.count ? 2 * constants : constants;
        index->chain.count = 0;
        index->relation = relation;
        if (!clear_key_slots(db->heap, &index->slots, &index->shift, &index->direct, count, keys))
            return false;
    }
    uint32_t row = index->chain.count;
    if (index->direct)
        for (const uint32_t *column = rows + __builtin_ctzll(columns); row < count; row++)
            chain_row(index->chain.items, &index->slots.items[column[(size_t)row * (arity + 1)]], row);
    for (; row < count; row++) {
        uint32_t key[LRNN_MAX_ARITY], width = 0;
        for (uint64_t rest = columns; rest; rest &= rest - 1)
            key[width++] = rows[(size_t)row * (arity + 1) + (uint32_t)__builtin_ctzll(rest)];
        chain_row(index->chain.items, hashed_key_slot(index, rows, arity, columns, key, width), row);
    }
    index->chain.count = count;
    return true;
}

bool lrnn_update_index(lrnn_database *db, uint32_t index) {
    const lrnn_index_key *by = &LRNN_MODEL(db)->logic->indexes[index];
    return db->indexes[index].chain.count == db->relations[by->relation].count ||
           update_index(db, &db->indexes[index], by->relation, by->columns);
}

OF_ANY_WIDTH uint32_t lrnn_search_index(lrnn_database *db, uint32_t index, const uint32_t *key) {
    const lrnn_index_key *by = &LRNN_MODEL(db)->logic->indexes[index];
    const lrnn_relation *r = &db->relations[by->relation];
    const lrnn_index *table = &db->indexes[index];
    if (LRNN_IN_TRAINER && table->chain.count < r->count && db->detour)
        return db->detour->first(db, index, key);
    if (r->count == 0 || !lrnn_update_index(db, index))
        return LRNN_NONE;
    return newest_row(table, r->rows.items, LRNN_MODEL(db)->logic->arities[by->relation], by->columns, key, by->width);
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
    const uint32_t arity = LRNN_MODEL(db)->logic->arities[predicate];
    if (++own->uses <= few || !update_index(db, &own->index, predicate, columns))
        return LRNN_NONE;
    uint32_t key[64], width = 0;
    for (uint64_t rest = columns; rest; rest &= rest - 1)
        key[width++] = terms[__builtin_ctzll(rest)];
    *row = newest_row(&own->index, r->rows.items, arity, columns, key, width);
    return at;
}

/* ---- Strata ---- */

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
    if (LRNN_IN_TRAINER && clause->is_divisible && db->bulk)
        db->bulk->join(db->bulk, db, clause);
    else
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

/* ---- Answers ---- */

static bool is_variable(uint32_t term) {
    return term >= LRNN_VARIABLE(0);
}

/* Of the ways to ask for the predicate, the one that uses most of what is bound. NULL if it is derived whole. */
static const lrnn_demand_pattern *best_pattern(const lrnn_program *program, uint32_t predicate, uint64_t bound) {
    const lrnn_stratum *stratum = &program->strata[program->stratum_of[predicate]];
    const lrnn_demand_pattern *best = NULL;
    for (uint32_t i = 0; i < stratum->pattern_count; i++) {
        const lrnn_demand_pattern *pattern = &program->patterns[stratum->first_pattern + i];
        if (pattern->predicate == predicate && pattern->bound == bound)
            return pattern;
        if (pattern->predicate == predicate && !(pattern->bound & ~bound) &&
            (!best || __builtin_popcountll(pattern->bound) > __builtin_popcountll(best->bound)))
            best = pattern;
    }
    return best;
}

void lrnn_derive_matches(lrnn_database *db, uint32_t predicate, const uint32_t *terms, uint64_t bound) {
    const lrnn_demand_pattern *pattern = best_pattern(db->program, predicate, bound);
    if (!pattern) {
        lrnn_complete(db, predicate);
        return;
    }
    uint32_t key[LRNN_MAX_ARITY], width = 0;
    for (uint64_t rest = pattern->bound; rest; rest &= rest - 1)
        key[width++] = terms[__builtin_ctzll(rest)];
    lrnn_demand(db, pattern->relation, key);
}

static bool matches_query(const uint32_t *row, const uint32_t *terms, uint32_t arity) {
    for (uint32_t i = 0; i < arity; i++) {
        uint32_t first = 0;
        while (terms[first] != terms[i])
            first++;
        if (row[i] != (is_variable(terms[i]) ? row[first] : terms[i]))
            return false;
    }
    return true;
}

static bool is_spelt_before(const lrnn_database *db, uint32_t left, uint32_t right) {
    const lrnn_ground_atom *a = &db->atoms.items[left], *b = &db->atoms.items[right];
    const uint32_t arity = LRNN_MODEL(db)->predicates[a->predicate].arity;
    const uint32_t *x = lrnn_row(db, a->predicate, arity, a->row), *y = lrnn_row(db, a->predicate, arity, b->row);
    for (uint32_t i = 0; i < arity; i++)
        if (x[i] != y[i])
            return lrnn_names_compare(&db->constants, x[i], y[i]) < 0;
    return false;
}

static void sift_answer(const lrnn_database *db, lrnn_answer *heap, size_t count, size_t at) {
    const lrnn_answer moving = heap[at];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && is_spelt_before(db, heap[child].atom, heap[child + 1].atom);
        if (!is_spelt_before(db, moving.atom, heap[child].atom))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moving;
}

/* Heapsort, since C's qsort cannot pass the database to its comparison. */
static void sort_by_spelling(const lrnn_database *db, lrnn_answer *answers, size_t count) {
    for (size_t at = count / 2; at-- > 0;)
        sift_answer(db, answers, count, at);
    while (count-- > 1) {
        const lrnn_answer last = answers[count];
        answers[count] = answers[0];
        answers[0] = last;
        sift_answer(db, answers, count, 0);
    }
}

bool lrnn_find_matches(lrnn_answer_list *answers, lrnn_database *db, uint32_t query, uint32_t predicate,
                       const uint32_t *terms, bool with_facts) {
    const uint32_t arity = LRNN_MODEL(db)->predicates[predicate].arity;
    uint64_t bound = 0;
    for (uint32_t i = 0; i < arity; i++)
        bound |= (uint64_t)!is_variable(terms[i]) << i;
    lrnn_derive_matches(db, predicate, terms, bound);
    if (bound == (arity ? UINT64_MAX >> (64 - arity) : 0)) {
        const uint32_t row = lrnn_find(db, predicate, terms);
        const lrnn_answer answer = {query, row == LRNN_NONE ? LRNN_NONE : lrnn_row(db, predicate, arity, row)[arity]};
        return LRNN_PUSH(db->heap, *answers, answer) && !lrnn_failed(db);
    }
    uint32_t i = db->relations[predicate].count - 1; /* from the newest row; LRNN_NONE comes before the first */
    enum { FEW = 16 }; /* for so few rows or queries, going through all rows is cheaper than an index */
    const uint32_t index = lrnn_first_for_query(&i, db, predicate, bound, terms, FEW);
    for (; i != LRNN_NONE && lrnn_try(db); i = lrnn_next_for_query(db, index, i)) {
        const uint32_t *row = lrnn_row(db, predicate, arity, i);
        if (matches_query(row, terms, arity) && (with_facts || db->atoms.items[row[arity]].groundings != LRNN_NONE) &&
            !LRNN_PUSH(db->heap, *answers, (lrnn_answer){query, row[arity]}))
            return false;
    }
    return !lrnn_failed(db);
}

bool lrnn_list_matches(lrnn_answer_list *answers, lrnn_database *db, uint32_t query, uint32_t predicate,
                       const uint32_t *terms, bool with_facts) {
    const uint32_t first = answers->count;
    if (!lrnn_find_matches(answers, db, query, predicate, terms, with_facts))
        return false;
    if (answers->count > first)
        sort_by_spelling(db, answers->items + first, answers->count - first);
    return true;
}

void lrnn_keep_typed_answers(lrnn_answer_list *answers, uint32_t first, const lrnn_database *db, uint32_t argument,
                             uint32_t type) {
    uint32_t kept = first;
    for (uint32_t i = first; i < answers->count; i++) {
        const lrnn_ground_atom *atom = &db->atoms.items[answers->items[i].atom];
        const uint32_t arity = LRNN_MODEL(db)->predicates[atom->predicate].arity;
        if (lrnn_type(db, lrnn_row(db, atom->predicate, arity, atom->row)[argument]) == type)
            answers->items[kept++] = answers->items[i];
    }
    answers->count = kept;
}

/* Finds the answer sets of one example.
 *
 * The emitted joins derive the possible atoms. In their groundings, whatever is stratified is settled already, so each
 * is a ground rule over possible atoms alone. clingo solves those rules. Its result is stated as facts, from which the
 * emitted joins then derive every set's atoms like any others. */
#include "engine/answer_sets.h"

#include "dataset/clingo.h"
#include "engine/conditions.h"

#include <stdlib.h>

enum { GROUNDINGS_PER_CONFLICT = 32 };

static const lrnn_answer_sets *sets_of(const lrnn_database *db) {
    return db->model->logic->answer_sets;
}

static uint32_t arity_of(const lrnn_database *db, uint32_t predicate) {
    return db->model->predicates[predicate].arity;
}

static const uint32_t *row_of(const lrnn_database *db, uint32_t predicate, uint32_t row) {
    return lrnn_row(db, predicate, arity_of(db, predicate), row);
}

static uint32_t atom_of(const lrnn_database *db, uint32_t predicate, uint32_t row) {
    return row_of(db, predicate, row)[arity_of(db, predicate)];
}

/* ---- Aggregates over possible atoms ---- */

/* The solver adds in 32 bits. */
static int32_t weight_of(lrnn_database *db, const lrnn_open_aggregate *a, uint32_t row, int64_t *total) {
    const lrnn_quantity q =
        a->kind == LRNN_FOLD_SUM ? lrnn_quantity_of(db, *row_of(db, a->tuples, row)) : lrnn_whole(1);
    if (q.kind == LRNN_NAME)
        return 0;
    if (q.kind == LRNN_WHOLE && q.whole > -INT32_MAX && q.whole < INT32_MAX && (*total += llabs(q.whole)) < INT32_MAX)
        return (int32_t)q.whole;
    lrnn_fail(
        &db->heap->error, LRNN_BAD_INPUT,
        "a sum that decides answer sets takes only whole numbers, whose sizes add up to less than 2^31, in the rule "
        "at %.200s, %.500s",
        db->model->rules[a->rule].place, db->model->rules[a->rule].text);
    return 0;
}

static void add_outcome(lrnn_database *db, const lrnn_open_aggregate *a, uint32_t *row, uint32_t constant) {
    *row = constant;
    if (constant != LRNN_NONE)
        lrnn_insert(db, a->outcomes, row);
}

/* Each tuple can add its weight to each sum so far. */
static void list_sums(lrnn_database *db, const lrnn_open_aggregate *a, uint32_t *row, uint32_t first_tuple) {
    const uint32_t first = db->relations[a->outcomes].count;
    int64_t total = 0;
    add_outcome(db, a, row, lrnn_make(db, a->rule, lrnn_whole(0)));
    for (uint32_t tuple = first_tuple; tuple < db->relations[a->tuples].count && !lrnn_failed(db); tuple++) {
        const int32_t weight = weight_of(db, a, tuple, &total);
        const uint32_t end = db->relations[a->outcomes].count;
        for (uint32_t at = a->kind == LRNN_FOLD_COUNT ? end - 1 : first; at < end && !lrnn_failed(db) && lrnn_try(db);
             at++) {
            const int64_t sum = (int64_t)lrnn_number_of(db, *row_of(db, a->outcomes, at)) + weight;
            add_outcome(db, a, row, lrnn_make(db, a->rule, lrnn_whole(sum)));
        }
    }
}

static bool adds_up(const lrnn_open_aggregate *a) {
    return a->kind == LRNN_FOLD_COUNT || a->kind == LRNN_FOLD_SUM;
}

/* The tuples of one key lie together, and so do its outcomes, with the keys in the same order. */
bool lrnn_list_outcomes(lrnn_database *db, uint32_t outcomes, uint32_t demands, const uint32_t *keys) {
    const lrnn_open_aggregate *a = sets_of(db)->aggregates;
    while (a->outcomes != outcomes)
        a++;
    const uint32_t asked = db->relations[demands].count, first_tuple = db->relations[a->tuples].count;
    if (!lrnn_demand(db, demands, keys) || db->relations[demands].count == asked)
        return !lrnn_failed(db);
    uint32_t row[LRNN_MAX_ARITY];
    for (uint32_t i = 0; i < a->key_count; i++)
        row[1 + i] = keys[i];
    if (adds_up(a))
        list_sums(db, a, row, first_tuple);
    for (uint32_t tuple = first_tuple; !adds_up(a) && tuple < db->relations[a->tuples].count; tuple++)
        add_outcome(db, a, row, lrnn_respell(db, *row_of(db, a->tuples, tuple)));
    return !lrnn_failed(db);
}

/* ---- The ground program ---- */

typedef struct {
    lrnn_database *db;
    lrnn_solver *solver;
    LRNN_ARRAY(int32_t) literals; /* for each atom of the database: what it is to the solver, or 0 */
    LRNN_ARRAY(int32_t) body;
    LRNN_ARRAY(lrnn_weighted_literal) weighted;
    lrnn_words found; /* for each answer set: how many words follow, then a bit for each atom that can be chosen */
    uint32_t found_count;
} solving;

static int32_t literal_of(const solving *s, uint32_t predicate, uint32_t row) {
    return s->literals.items[atom_of(s->db, predicate, row)];
}

static void number_atoms(solving *s, uint32_t predicate) {
    for (uint32_t row = 0; predicate != LRNN_NONE && row < s->db->relations[predicate].count; row++)
        s->literals.items[atom_of(s->db, predicate, row)] = lrnn_solver_atom(s->solver);
}

/* The negation of an atom that is not even possible always holds, and keeps the literal 0. */
static void number_absences(solving *s, const lrnn_open_predicate *p) {
    const lrnn_database *db = s->db;
    for (uint32_t row = 0; p->absent != LRNN_NONE && row < db->relations[p->absent].count; row++) {
        const uint32_t possible = lrnn_find(db, p->possible, row_of(db, p->absent, row));
        if (possible != LRNN_NONE)
            s->literals.items[atom_of(db, p->absent, row)] = -literal_of(s, p->possible, possible);
    }
}

static bool refuse_by_constraint(const lrnn_database *db, uint32_t grounding) {
    const lrnn_rule *rule = &db->model->rules[db->groundings.items[grounding + LRNN_GROUNDING_RULE]];
    return lrnn_fail(&db->heap->error, LRNN_BAD_INPUT,
                     "this example has no answer set: it breaks the constraint at %.200s, %.500s", rule->place,
                     rule->text);
}

static void add_rules(solving *s, uint32_t predicate) {
    const lrnn_database *db = s->db;
    const uint32_t *words = db->groundings.items;
    for (uint32_t row = 0; predicate != LRNN_NONE && row < db->relations[predicate].count; row++) {
        const lrnn_ground_atom *atom = &db->atoms.items[atom_of(db, predicate, row)];
        const int32_t head = predicate == sets_of(db)->violation ? 0 : literal_of(s, predicate, row);
        if (atom->stated != LRNN_NONE)
            lrnn_solver_rule(s->solver, head, NULL, 0);
        for (uint32_t at = atom->groundings; at != LRNN_NONE; at = words[at + LRNN_GROUNDING_NEXT]) {
            s->body.count = 0;
            for (uint32_t i = 0; i < lrnn_body_length(db, at); i++)
                if (s->literals.items[words[at + LRNN_GROUNDING_BODY + i]] != 0)
                    (void)LRNN_PUSH(db->heap, s->body, s->literals.items[words[at + LRNN_GROUNDING_BODY + i]]);
            if (head == 0 && s->body.count == 0)
                refuse_by_constraint(db, at);
            lrnn_solver_rule(s->solver, head, s->body.items, s->body.count);
        }
    }
}

/* Counts the literals of one rule against the budget, as an aggregate's rules grow by the square of its tuples. */
static bool afford_literals(lrnn_database *db, uint32_t count) {
    if (db->groundings_left <= count)
        return lrnn_refuse_groundings(db);
    db->groundings_left -= count;
    return !lrnn_failed(db);
}

/* Rows of one key of an aggregate. */
typedef struct {
    uint32_t first_tuple, end_tuple, first_outcome, end_outcome;
} key_rows;

/* The sum is n if it reaches n and does not reach n + 1. A negative weight counts as a positive one of the negation. */
static void define_sums(solving *s, const lrnn_open_aggregate *a, key_rows rows) {
    lrnn_database *db = s->db;
    int64_t total = 0, shift = 0;
    s->weighted.count = 0;
    for (uint32_t row = rows.first_tuple; row < rows.end_tuple; row++) {
        const int32_t weight = weight_of(db, a, row, &total), literal = literal_of(s, a->tuples, row);
        shift -= weight < 0 ? weight : 0;
        if (weight != 0)
            (void)LRNN_PUSH(db->heap, s->weighted,
                            (lrnn_weighted_literal){weight < 0 ? -literal : literal, abs(weight)});
    }
    for (uint32_t row = rows.first_outcome; row < rows.end_outcome && afford_literals(db, s->weighted.count); row++) {
        const int32_t least = (int32_t)((int64_t)lrnn_number_of(db, *row_of(db, a->outcomes, row)) + shift);
        const int32_t reaches = lrnn_solver_atom(s->solver), passes = lrnn_solver_atom(s->solver);
        lrnn_solver_weight_rule(s->solver, reaches, least, s->weighted.items, s->weighted.count);
        lrnn_solver_weight_rule(s->solver, passes, least + 1, s->weighted.items, s->weighted.count);
        lrnn_solver_rule(s->solver, literal_of(s, a->outcomes, row), (const int32_t[]){reaches, -passes}, 2);
    }
}

/* A tuple gives the outcome if it holds and no better one does. */
static void define_extremes(solving *s, const lrnn_open_aggregate *a, key_rows rows) {
    lrnn_database *db = s->db;
    uint32_t outcome[LRNN_MAX_ARITY];
    memcpy(outcome, row_of(db, a->outcomes, rows.first_outcome), (1 + a->key_count) * sizeof *outcome);
    for (uint32_t row = rows.first_tuple;
         row < rows.end_tuple && afford_literals(db, rows.end_tuple - rows.first_tuple); row++) {
        const uint32_t own = *row_of(db, a->tuples, row);
        s->body.count = 0;
        for (uint32_t other = rows.first_tuple; other < rows.end_tuple; other++) {
            const int order = lrnn_order_constants(db, *row_of(db, a->tuples, other), own);
            if (other == row || (a->kind == LRNN_FOLD_MIN ? order < 0 : order > 0))
                (void)LRNN_PUSH(db->heap, s->body, (other == row ? 1 : -1) * literal_of(s, a->tuples, other));
        }
        *outcome = lrnn_respell(db, own);
        if (!lrnn_failed(db))
            lrnn_solver_rule(s->solver, literal_of(s, a->outcomes, lrnn_find(db, a->outcomes, outcome)), s->body.items,
                             s->body.count);
    }
}

/* Where the rows that have these keys end. */
static uint32_t end_of_key(const lrnn_database *db, uint32_t predicate, uint32_t row, const uint32_t *keys,
                           uint32_t key_count) {
    const uint32_t first_key = arity_of(db, predicate) - key_count;
    while (row < db->relations[predicate].count &&
           memcmp(row_of(db, predicate, row) + first_key, keys, key_count * sizeof *keys) == 0)
        row++;
    return row;
}

static void define_outcomes(solving *s, const lrnn_open_aggregate *a) {
    const lrnn_database *db = s->db;
    for (key_rows rows = {0}; rows.end_outcome < db->relations[a->outcomes].count && !lrnn_failed(db);) {
        const uint32_t *keys = row_of(db, a->outcomes, rows.end_outcome) + 1;
        rows = (key_rows){rows.end_tuple, end_of_key(db, a->tuples, rows.end_tuple, keys, a->key_count),
                          rows.end_outcome, end_of_key(db, a->outcomes, rows.end_outcome, keys, a->key_count)};
        (adds_up(a) ? define_sums : define_extremes)(s, a, rows);
    }
}

static void write_program(solving *s) {
    const lrnn_database *db = s->db;
    const lrnn_answer_sets *sets = sets_of(db);
    if (!LRNN_RESERVE(db->heap, s->literals, (size_t)db->atoms.count + 1))
        return;
    memset(s->literals.items, 0, db->atoms.count * sizeof *s->literals.items);
    for (uint32_t i = 0; i < sets->predicate_count; i++) {
        number_atoms(s, sets->predicates[i].possible);
        number_absences(s, &sets->predicates[i]);
    }
    for (uint32_t i = 0; i < sets->aggregate_count; i++) {
        number_atoms(s, sets->aggregates[i].tuples);
        number_atoms(s, sets->aggregates[i].outcomes);
    }
    for (uint32_t i = 0; i < sets->predicate_count; i++)
        add_rules(s, sets->predicates[i].possible);
    for (uint32_t i = 0; i < sets->aggregate_count; i++) {
        add_rules(s, sets->aggregates[i].tuples);
        define_outcomes(s, &sets->aggregates[i]);
    }
}

/* ---- Solving ---- */

#define FOR_EACH_CHOICE(p, row, db)                                                                                    \
    for (const lrnn_open_predicate *(p) = sets_of(db)->predicates;                                                     \
         (p) < sets_of(db)->predicates + sets_of(db)->predicate_count; (p)++)                                          \
        for (uint32_t(row) = 0; (p)->chosen != LRNN_NONE && (row) < (db)->relations[(p)->possible].count; (row)++)

static void keep_answer_set(solving *s) {
    lrnn_heap *heap = s->db->heap;
    const uint32_t start = s->found.count;
    uint32_t bit = 0;
    if (!LRNN_PUSH(heap, s->found, 0))
        return;
    FOR_EACH_CHOICE (p, row, s->db) {
        if (bit % 32 == 0 && !LRNN_PUSH(heap, s->found, 0))
            return;
        s->found.items[s->found.count - 1] |= (uint32_t)lrnn_solver_holds(s->solver, literal_of(s, p->possible, row))
                                              << (31 - bit++ % 32);
    }
    s->found.items[start] = s->found.count - start - 1;
    s->found_count++;
}

/* Sets that have the earlier atoms come first, so that their numbers do not depend on the solver's version. */
static int by_atoms(const void *left, const void *right) {
    const uint32_t *a = left, *b = right;
    for (uint32_t i = 1; i <= *a; i++)
        if (a[i] != b[i])
            return a[i] > b[i] ? -1 : 1;
    return 0;
}

static bool enumerate(solving *s, uint32_t most_conflicts) {
    lrnn_error *error = &s->db->heap->error;
    while (s->found_count <= LRNN_MOST_ANSWER_SETS && lrnn_solver_next(s->solver))
        keep_answer_set(s);
    if (s->found_count > LRNN_MOST_ANSWER_SETS)
        return lrnn_fail(error, LRNN_BAD_INPUT, "this example has more than %d answer sets, which is the limit",
                         LRNN_MOST_ANSWER_SETS);
    if (!lrnn_solver_is_exhausted(s->solver))
        return lrnn_fail(error, LRNN_BAD_INPUT,
                         "the search for this example's answer sets has not ended after %u conflicts; it gets one for "
                         "each %d groundings of the budget (--max-groundings)",
                         most_conflicts, GROUNDINGS_PER_CONFLICT);
    if (s->found_count == 0)
        return lrnn_fail(error, LRNN_BAD_INPUT, "this example has no answer set");
    qsort(s->found.items, s->found_count, (1 + *s->found.items) * sizeof *s->found.items, by_atoms);
    return true;
}

/* ---- Facts, before and after ---- */

/* With a set's number, that follows the row's arguments. Returns the new atom, or LRNN_NONE on failure. */
static uint32_t copy_row(lrnn_database *db, uint32_t to, uint32_t from, uint32_t row, uint32_t number) {
    uint32_t arguments[LRNN_MAX_ARITY + 1];
    memcpy(arguments, row_of(db, from, row), arity_of(db, from) * sizeof *arguments);
    arguments[arity_of(db, from)] = number;
    return lrnn_insert(db, to, arguments);
}

static void copy_facts(lrnn_database *db, uint32_t to, uint32_t written, uint32_t number) {
    for (uint32_t row = 0; to != LRNN_NONE && written != LRNN_NONE && row < db->relations[written].count; row++) {
        const uint32_t id = copy_row(db, to, written, row, number);
        if (id == LRNN_NONE)
            return;
        const lrnn_ground_atom *fact = &db->atoms.items[atom_of(db, written, row)];
        db->atoms.items[id].stated = number == LRNN_NONE ? LRNN_TRUE : fact->stated;
        db->atoms.items[id].learned = number == LRNN_NONE ? LRNN_NONE : fact->learned;
    }
}

static bool derive_possible_atoms(lrnn_database *db) {
    const lrnn_answer_sets *sets = sets_of(db);
    for (uint32_t i = 0; i < sets->predicate_count; i++)
        copy_facts(db, sets->predicates[i].possible, sets->predicates[i].written, LRNN_NONE);
    for (uint32_t i = 0; i < sets->predicate_count; i++)
        if (sets->predicates[i].possible != LRNN_NONE)
            lrnn_complete(db, sets->predicates[i].possible);
    for (const uint32_t *pair = sets->copied_rules; pair < sets->copied_rules + 2 * (size_t)sets->copied_count;
         pair += 2)
        db->has_fired[pair[0]] |= db->has_fired[pair[1]];
    return !lrnn_failed(db);
}

static void state_answer_set(lrnn_database *db, uint32_t number, const uint32_t *bits) {
    const lrnn_answer_sets *sets = sets_of(db);
    if (number == LRNN_NONE || lrnn_insert(db, sets->numbers, &number) == LRNN_NONE)
        return;
    uint32_t bit = 0;
    FOR_EACH_CHOICE (p, row, db) {
        if (bits[bit / 32] >> (31 - bit % 32) & 1)
            copy_row(db, p->chosen, p->possible, row, number);
        bit++;
    }
    for (uint32_t i = 0; i < sets->predicate_count; i++)
        copy_facts(db, sets->predicates[i].in_set, sets->predicates[i].written, number);
}

/* Each set now has them, and the written atom is to get its value from the sets alone. */
static void withdraw_facts(lrnn_database *db, uint32_t written) {
    for (uint32_t row = 0; written != LRNN_NONE && row < db->relations[written].count; row++) {
        lrnn_ground_atom *fact = &db->atoms.items[atom_of(db, written, row)];
        fact->stated = fact->learned = LRNN_NONE;
    }
}

static void solve_example(lrnn_database *db) {
    const lrnn_answer_sets *sets = sets_of(db);
    const uint64_t allowed = db->groundings_left / GROUNDINGS_PER_CONFLICT + 1;
    const uint32_t most_conflicts = allowed < INT32_MAX ? (uint32_t)allowed : INT32_MAX;
    solving s = {db, .solver = derive_possible_atoms(db) ? lrnn_solver_new(db->heap, most_conflicts) : NULL};
    if (!s.solver)
        return;
    write_program(&s);
    enumerate(&s, most_conflicts);
    lrnn_solver_free(s.solver);
    for (size_t i = 0; i < s.found_count && !lrnn_failed(db); i++)
        state_answer_set(db, lrnn_make(db, LRNN_NONE, lrnn_whole((int64_t)i + 1)),
                         s.found.items + i * (1 + *s.found.items) + 1);
    for (uint32_t i = 0; i < sets->predicate_count; i++)
        withdraw_facts(db, sets->predicates[i].written);
    LRNN_FREE(db->heap, s.literals);
    LRNN_FREE(db->heap, s.body);
    LRNN_FREE(db->heap, s.weighted);
    LRNN_FREE(db->heap, s.found);
}

bool lrnn_find_answer_sets(lrnn_database *db) {
    const lrnn_answer_sets *sets = sets_of(db);
    if (sets->numbers != LRNN_NONE) {
        solve_example(db);
    } else if (lrnn_complete(db, sets->violation) && !lrnn_failed(db)) {
        const uint32_t grounding = db->atoms.items[atom_of(db, sets->violation, 0)].groundings;
        return grounding == LRNN_NONE || refuse_by_constraint(db, grounding);
    }
    for (uint32_t rule = 0; rule < db->model->written_rule_count; rule++) /* a constraint does its work by not firing */
        db->has_fired[rule] |= db->model->rules[rule].is_constraint;
    return !lrnn_failed(db);
}

/* Finds one substitution of one written rule, by backtracking over the relations of a grounded example.
 *
 * Tests run as soon as their arguments are known. Atoms come next, in their written order, except that an atom with a
 * known argument goes first. The domain of all constants is the last resort.
 *
 * The search for rules has a join of its own (compiler/search/match.c), which wants all matches of all instances of a
 * metarule over all examples. This one stops at the first match, derives atoms on demand and remembers how far it got.
 * The two share the special literals. */
#include "explain/explainer.h"

#include "engine/answer_sets.h"
#include "engine/conditions.h"
#include "engine/hiding.h"

/* Rows that one search may try, as a body of unconnected literals has no end of them. */
#define MOST_SEARCH_STEPS 5000000u

void lrnn_matcher_free(lrnn_matcher *m) {
    LRNN_FREE(m->heap, m->match.constants);
    LRNN_FREE(m->heap, m->match.atoms);
    LRNN_FREE(m->heap, m->furthest.constants);
    LRNN_FREE(m->heap, m->furthest.atoms);
}

/* ---- Terms ---- */

static uint32_t variable_number(uint32_t term) {
    return term - LRNN_VARIABLE(0);
}

static const lrnn_written_variable *variable_of(const lrnn_matcher *m, uint32_t term) {
    return &m->rule->variables[variable_number(term)];
}

const char *lrnn_variable_name(const lrnn_matcher *m, uint32_t term) {
    return variable_of(m, term)->name;
}

uint32_t lrnn_matched_term(const lrnn_matcher *m, const lrnn_goal *goal, uint32_t argument) {
    const uint32_t term = goal->terms[argument];
    const uint32_t constant = lrnn_is_variable(term) ? m->match.constants.items[variable_number(term)] : term;
    return constant == LRNN_NONE ? term : constant;
}

/* Binds the goal's variables to those of the terms that are constants. On a clash it leaves some bound. */
static bool unify_goal(lrnn_matcher *m, const lrnn_goal *goal, const uint32_t *terms) {
    for (uint32_t i = 0; i < goal->arity; i++) {
        const uint32_t own = lrnn_matched_term(m, goal, i);
        if (lrnn_is_variable(terms[i]))
            continue;
        if (lrnn_is_variable(own))
            m->match.constants.items[variable_number(own)] = terms[i];
        else if (own != terms[i])
            return false;
    }
    return true;
}

static bool is_wildcard_under_not(const lrnn_matcher *m, const lrnn_goal *goal, uint32_t term) {
    return goal->kind == LRNN_GOAL_ATOM && !lrnn_is_positive(goal) && strcmp(lrnn_variable_name(m, term), "_") == 0;
}

static uint32_t count_unknown(const lrnn_matcher *m, const lrnn_goal *goal) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < goal->arity; i++) {
        const uint32_t term = lrnn_matched_term(m, goal, i);
        count += lrnn_is_variable(term) && !is_wildcard_under_not(m, goal, term);
    }
    return count;
}

/* How many of its first terms the goal can give a value. */
static uint32_t count_results(const lrnn_matcher *m, const lrnn_goal *goal) {
    if (goal->kind == LRNN_GOAL_AGGREGATE)
        return goal->arity - m->db->model->logic->arities[goal->keys];
    return goal->kind == LRNN_GOAL_ASSIGN;
}

static bool can_compute(const lrnn_matcher *m, const lrnn_goal *goal) {
    for (uint32_t i = count_results(m, goal); i < goal->arity; i++)
        if (lrnn_is_variable(lrnn_matched_term(m, goal, i)))
            return false;
    return true;
}

static void read_arguments(uint32_t *arguments, const lrnn_matcher *m, const lrnn_goal *goal) {
    for (uint32_t i = 0; i < goal->arity; i++)
        arguments[i] = lrnn_matched_term(m, goal, i);
}

/* ---- Rows ---- */

/* The rows of a relation that have the constants among `terms`, from the newest. */
typedef struct {
    uint32_t relation, arity, index, row;
    bool is_ground; /* so there is one row at most */
    uint32_t terms[LRNN_MAX_ARITY];
} row_cursor;

/* The answer set's number is a rule's last variable, if its head differs between the sets. */
static uint32_t *set_of_match(const lrnn_matcher *m) {
    return &m->match.constants.items[m->rule->variable_count - 1];
}

/* Where the goal's atoms are, if they differ between answer sets; otherwise LRNN_NONE. */
static uint32_t relation_in_sets(const lrnn_model *model, const lrnn_goal *goal) {
    if (goal->kind == LRNN_GOAL_DOMAIN && model->logic->answer_sets)
        return model->logic->answer_sets->domain;
    return goal->kind == LRNN_GOAL_ATOM ? lrnn_in_set(model, goal->predicate) : LRNN_NONE;
}

static void open_rows(row_cursor *cursor, lrnn_matcher *m, const lrnn_goal *goal) {
    lrnn_database *db = m->db;
    const uint32_t in_sets = relation_in_sets(db->model, goal), arity = goal->arity + (in_sets != LRNN_NONE);
    const uint32_t relation = in_sets != LRNN_NONE             ? in_sets
                              : goal->kind == LRNN_GOAL_DOMAIN ? db->model->logic->domain
                                                               : goal->predicate;
    *cursor = (row_cursor){.relation = relation, .arity = arity, .index = LRNN_NONE};
    uint64_t bound = 0;
    for (uint32_t i = 0; i < arity; i++) {
        cursor->terms[i] = i < goal->arity ? lrnn_matched_term(m, goal, i) : *set_of_match(m);
        bound |= (uint64_t)!lrnn_is_variable(cursor->terms[i]) << i;
    }
    /* The atoms that a grounding rests on have been derived already. */
    if (relation == db->model->logic->domain)
        lrnn_complete(db, relation);
    else if (goal->kind == LRNN_GOAL_AGGREGATE)
        lrnn_aggregate(db, goal->fold, goal->size, relation, goal->keys, cursor->terms + count_results(m, goal));
    else if (m->seeks_failure || !lrnn_is_positive(goal))
        lrnn_derive_matches(db, relation, cursor->terms, bound);
    cursor->is_ground = (uint32_t)__builtin_popcountll(bound) == arity;
    cursor->row = cursor->is_ground ? lrnn_find(db, relation, cursor->terms) : db->relations[relation].count - 1;
    if (!cursor->is_ground)
        cursor->index = lrnn_first_for_query(&cursor->row, db, relation, bound, cursor->terms, 0);
}

/* Good until more is derived. NULL after the last. */
static const uint32_t *next_row(row_cursor *cursor, lrnn_matcher *m) {
    const uint32_t row = cursor->row;
    m->gave_up |= row != LRNN_NONE && m->steps_left == 0;
    if (row == LRNN_NONE || m->gave_up || m->heap->error.status != LRNN_OK || lrnn_failed(m->db))
        return NULL;
    m->steps_left--;
    cursor->row = cursor->is_ground ? LRNN_NONE : lrnn_next_for_query(m->db, cursor->index, row);
    const uint32_t *found = lrnn_row(m->db, cursor->relation, cursor->arity, row);
    return lrnn_is_hidden(m->db, cursor->relation, found) ? next_row(cursor, m) : found;
}

/* ---- Tests ---- */

static bool has_row(lrnn_matcher *m, const lrnn_goal *goal) {
    row_cursor cursor;
    open_rows(&cursor, m, goal);
    for (const uint32_t *row; (row = next_row(&cursor, m));) {
        bool fits = true;
        for (uint32_t i = 0; i < goal->arity; i++) {
            const uint32_t type = lrnn_is_variable(cursor.terms[i]) ? variable_of(m, cursor.terms[i])->type : LRNN_NONE;
            fits &= type == LRNN_NONE || lrnn_type(m->db, row[i]) == type;
        }
        if (fits)
            return true;
    }
    return false;
}

static bool passes_test(lrnn_matcher *m, const lrnn_goal *goal) {
    const bool is_negated = goal->flags & LRNN_GOAL_NEGATED;
    if (goal->kind == LRNN_GOAL_ATOM)
        return has_row(m, goal) != is_negated;
    uint32_t arguments[LRNN_MAX_ARITY] = {0};
    read_arguments(arguments, m, goal);
    if (goal->kind == LRNN_GOAL_COMPARE)
        return lrnn_formula_holds(m->db, LRNN_NONE, goal->formula, arguments);
    if (goal->kind == LRNN_GOAL_ELEMENT)
        return lrnn_is_index(m->db, *arguments, goal->size);
    return lrnn_special_holds(m->db, (lrnn_goal_kind)goal->kind, arguments, goal->arity) != is_negated;
}

/* ---- The search ---- */

/* When a goal is tried, the soonest first. */
typedef enum { TURN_NOW, TURN_CONNECTED, TURN_UNCONNECTED, TURN_LIST, TURN_DOMAIN, TURN_LATER } goal_turn;

static goal_turn turn_of(const lrnn_matcher *m, const lrnn_goal *goal) {
    const uint32_t unknown = count_unknown(m, goal);
    if (goal->flags & LRNN_GOAL_AGGREGATED)
        return TURN_LATER;
    if (unknown == 0 || can_compute(m, goal))
        return TURN_NOW;
    if (goal->kind == LRNN_GOAL_ELEMENT)
        return TURN_LIST;
    if (lrnn_is_positive(goal))
        return unknown < goal->arity ? TURN_CONNECTED : TURN_UNCONNECTED;
    return goal->flags & LRNN_GOAL_LISTS ? TURN_LIST : goal->kind == LRNN_GOAL_DOMAIN ? TURN_DOMAIN : TURN_LATER;
}

static uint32_t next_goal(const lrnn_matcher *m, goal_turn *soonest) {
    uint32_t next = LRNN_NONE;
    *soonest = TURN_LATER;
    for (uint32_t i = 0; i < m->rule->body_count; i++) {
        const goal_turn turn = m->match.atoms.items[i] == LRNN_NONE ? turn_of(m, &m->rule->body[i]) : TURN_LATER;
        next = turn < *soonest ? i : next;
        *soonest = turn < *soonest ? turn : *soonest;
    }
    return next;
}

static void copy_match(lrnn_match *to, const lrnn_match *from, const lrnn_rule *rule) {
    memcpy(to->constants.items, from->constants.items, rule->variable_count * sizeof(uint32_t));
    memcpy(to->atoms.items, from->atoms.items, rule->body_count * sizeof(uint32_t));
    to->met = from->met;
    to->failing = from->failing;
}

static bool match_rest(lrnn_matcher *m);

static bool meet_goal(lrnn_matcher *m, uint32_t goal, uint32_t atom) {
    m->match.atoms.items[goal] = atom;
    m->match.met++;
    if (match_rest(m))
        return true;
    m->match.atoms.items[goal] = LRNN_NONE;
    m->match.met--;
    return false;
}

static bool try_rows(lrnn_matcher *m, uint32_t number) {
    const lrnn_goal *goal = &m->rule->body[number];
    row_cursor cursor;
    open_rows(&cursor, m, goal);
    for (const uint32_t *row; (row = next_row(&cursor, m));) {
        const uint32_t atom = goal->kind == LRNN_GOAL_ATOM ? row[cursor.arity] : 0;
        if ((goal->kind != LRNN_GOAL_ATOM || atom < m->older_than) && unify_goal(m, goal, row) &&
            meet_goal(m, number, atom))
            return true;
        for (uint32_t i = 0; i < goal->arity; i++)
            if (lrnn_is_variable(cursor.terms[i]))
                m->match.constants.items[variable_number(cursor.terms[i])] = LRNN_NONE;
    }
    return false;
}

static bool try_list(lrnn_matcher *m, uint32_t number) {
    const lrnn_goal *goal = &m->rule->body[number];
    uint32_t *constant = &m->match.constants.items[variable_number(lrnn_matched_term(m, goal, 0))];
    const bool counts = goal->kind == LRNN_GOAL_ELEMENT;
    for (uint32_t i = 0; i < (counts ? goal->size : goal->arity - 1) && !m->gave_up; i++) {
        *constant = counts ? lrnn_make(m->db, LRNN_NONE, lrnn_whole(i)) : lrnn_matched_term(m, goal, i + 1);
        if (*constant != LRNN_NONE && meet_goal(m, number, 0))
            return true;
    }
    *constant = LRNN_NONE;
    return false;
}

/* A fault of arithmetic only fails the goal, as this search may come to it before the goal that guards it. */
static bool try_assignment(lrnn_matcher *m, uint32_t number) {
    const lrnn_goal *goal = &m->rule->body[number];
    uint32_t arguments[LRNN_MAX_ARITY] = {0};
    read_arguments(arguments, m, goal);
    uint32_t *constant = &m->match.constants.items[variable_number(goal->terms[0])];
    const uint32_t before = *constant, result = lrnn_formula_result(m->db, LRNN_NONE, goal->formula, arguments);
    if (result == LRNN_NONE || (before != LRNN_NONE && before != result))
        return false;
    *constant = result;
    if (meet_goal(m, number, 0))
        return true;
    *constant = before;
    return false;
}

/* Meets the remaining goals. If it cannot, it leaves the match as it found it. */
static bool match_rest(lrnn_matcher *m) {
    goal_turn turn;
    const uint32_t number = m->match.failing = next_goal(m, &turn);
    if (number == LRNN_NONE)
        return true;
    /* Rows come newest first, so of equally good matches this keeps the one that is stated first. */
    if (m->seeks_failure && m->match.met >= m->furthest.met)
        copy_match(&m->furthest, &m->match, m->rule);
    const lrnn_goal *goal = &m->rule->body[number];
    if (lrnn_is_positive(goal) || goal->kind == LRNN_GOAL_DOMAIN || goal->kind == LRNN_GOAL_AGGREGATE)
        return try_rows(m, number);
    if (goal->kind == LRNN_GOAL_ASSIGN)
        return try_assignment(m, number);
    return turn == TURN_LIST ? try_list(m, number) : passes_test(m, goal) && meet_goal(m, number, 0);
}

static bool clear_match(lrnn_matcher *m, lrnn_match *match) {
    if (!LRNN_RESERVE(m->heap, match->constants, (size_t)m->rule->variable_count + 1) ||
        !LRNN_RESERVE(m->heap, match->atoms, (size_t)m->rule->body_count + 1))
        return false;
    memset(match->constants.items, 0xff, m->rule->variable_count * sizeof(uint32_t));
    memset(match->atoms.items, 0xff, m->rule->body_count * sizeof(uint32_t));
    match->met = 0;
    return true;
}

static bool begin_search(lrnn_matcher *m, uint32_t rule, const uint32_t *head) {
    m->rule = &m->db->model->rules[rule];
    m->gave_up = false;
    m->steps_left = MOST_SEARCH_STEPS;
    if (!clear_match(m, &m->match) || !clear_match(m, &m->furthest))
        return false;
    if (lrnn_in_set(m->db->model, m->rule->written_head) != LRNN_NONE)
        *set_of_match(m) = m->seeks_failure ? m->set : head[m->rule->head_goal->arity];
    return unify_goal(m, m->rule->head_goal, head);
}

bool lrnn_match_grounding(lrnn_matcher *m, const uint32_t *head, lrnn_grounding_view grounding, uint32_t older_than) {
    m->seeks_failure = false;
    m->older_than = older_than;
    if (!begin_search(m, grounding.rule, head))
        return false;
    for (uint32_t i = 0, visible = 0; i < m->rule->body_count; i++) {
        const lrnn_goal *goal = &m->rule->body[i];
        if (!(goal->flags & LRNN_GOAL_VISIBLE))
            continue;
        const lrnn_ground_atom *atom = &m->db->atoms.items[m->match.atoms.items[i] = grounding.body[visible++]];
        unify_goal(m, goal,
                   lrnn_row(m->db, atom->predicate, m->db->model->predicates[atom->predicate].arity, atom->row));
    }
    match_rest(m);
    return m->heap->error.status == LRNN_OK;
}

bool lrnn_match_failure(lrnn_matcher *m, uint32_t rule, const uint32_t *terms) {
    m->seeks_failure = true;
    m->older_than = LRNN_NONE;
    if (!begin_search(m, rule, terms) || match_rest(m))
        return false;
    copy_match(&m->match, &m->furthest, m->rule);
    return m->heap->error.status == LRNN_OK;
}

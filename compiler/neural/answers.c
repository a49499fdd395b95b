/* Plans how a query is scored against all its answers: see kernels/answer_plan.h. For holds(h,r,?), the rules
 *
 *     holds(H,R,T) :- r(R) @ (e(H) * e(T)).        holds(H,R,T) :- {1} edge(T,R,H).
 *
 * get the internal predicates
 *
 *     holds:query(H,R) :- transpose(r(R)) * e(H).    holds:candidate(T) :- e(T).
 *     holds:sparse(H,R,T) :- {1} edge(T,R,H).
 *
 * sides.c tells whether a rule is dense, and factors.c finds its inner products. What is left of its expression, such
 * as the root of a distance, becomes operations on planes. A predicate without dense rules gets no plan: it is asked
 * with a variable, and its own joins find the answers. */
#include "neural/answers.h"

/* Set in the number of a slot that is the result of an operation, until the planes are counted. */
#define IS_RESULT 0x80000000u

typedef struct {
    context *ctx;
    program *prog;
    GHashTable *sides; /* the predicates of sides, by their rules' spelling: the two ends of DistMult share theirs */
    answer_plan *scoring;
    GArray *results; /* slots that are added to the sum */
} planning;

/* One rule on its way to a part. */
typedef struct {
    planning *p;
    split_rule split;
    GArray *pairs; /* of factor_pair: its columns so far */
    uint32_t width;
} part_draft;

/* ---- Planes and operations ---- */

static uint32_t add_operation(answer_plan *scoring, score_operation op) {
    return IS_RESULT | (g_array_append_val(scoring->operations, op)->len - 1);
}

static uint32_t combine_slots(answer_plan *scoring, lrnn_score_operation_kind kind, uint32_t left, uint32_t right) {
    return left == LRNN_NONE ? right : add_operation(scoring, (score_operation){kind, left, right, {0}});
}

static void add_slice(answer_plan *scoring, uint32_t plane, uint32_t first, uint32_t width) {
    APPEND(lrnn_answer_slice, scoring->slices, {plane, scoring->parts->len, first, width});
}

static void add_to_plane(part_draft *d, uint32_t plane, const GArray *pairs) {
    const uint32_t first = d->width;
    FOR_EACH_VALUE (factor_pair, pair, pairs) {
        d->width += lrnn_size(pair.query->shape);
    }
    g_array_append_vals(d->pairs, pairs->data, pairs->len);
    if (d->width > first)
        add_slice(d->p->scoring, plane, first, d->width - first);
}

static uint32_t slot_of(part_draft *d, expr *e);

/* For a scalar that is no sum of inner products. LRNN_NONE on failure. */
static uint32_t operate(part_draft *d, expr *e) {
    answer_plan *scoring = d->p->scoring;
    for (uint32_t i = 0; i < e->input_count; i++)
        if (!is_scalar(e->inputs[i]->shape))
            return LRNN_NONE;
    if (e->kind == EXPR_TRANSFORM && acts_by_element(e->transform.kind)) {
        const uint32_t input = slot_of(d, e->inputs[0]);
        return input == LRNN_NONE
                   ? input
                   : add_operation(scoring, (score_operation){LRNN_SCORE_FUNCTION, input, 0, e->transform});
    }
    const bool multiplies = e->combination == COMBINE_PRODUCT || e->combination == COMBINE_ELPRODUCT;
    if (e->kind != EXPR_WEIGHTED && !(e->kind == EXPR_COMBINE && multiplies))
        return LRNN_NONE;
    uint32_t result = e->weight ? slot_of(d, weight_expr(d->p->ctx, e->weight)) : LRNN_NONE;
    for (uint32_t i = 0; i < e->input_count; i++) {
        const uint32_t factor = slot_of(d, e->inputs[i]);
        if (factor == LRNN_NONE)
            return factor;
        result = combine_slots(scoring, LRNN_SCORE_MULTIPLY, result, factor);
    }
    return result;
}

/* Adds each term of a sum to the pairs if it can, and else to the slot `rest`, which starts as LRNN_NONE. */
static bool sort_terms(GArray *pairs, uint32_t *rest, part_draft *d, expr *e) {
    if (factorise(pairs, &d->split, e))
        return true;
    if (e->kind == EXPR_COMBINE && e->combination == COMBINE_SUM) {
        for (uint32_t i = 0; i < e->input_count; i++)
            if (!sort_terms(pairs, rest, d, e->inputs[i]))
                return false;
        return true;
    }
    const uint32_t slot = operate(d, e);
    *rest = slot == LRNN_NONE ? slot : combine_slots(d->p->scoring, LRNN_SCORE_ADD, *rest, slot);
    return slot != LRNN_NONE;
}

static uint32_t slot_of(part_draft *d, expr *e) {
    GArray *pairs = context_array(d->p->ctx, sizeof(factor_pair));
    uint32_t rest = LRNN_NONE;
    if (!sort_terms(pairs, &rest, d, e))
        return LRNN_NONE;
    if (pairs->len == 0)
        return rest;
    const uint32_t plane = d->p->scoring->plane_count++;
    add_to_plane(d, plane, pairs);
    return combine_slots(d->p->scoring, LRNN_SCORE_ADD, rest, plane);
}

/* ---- Parts ---- */

static predicate *add_asked_predicate(planning *p, const char *role, uint32_t arity, uint32_t size, uint32_t free) {
    const predicate *asked = p->scoring->predicate;
    const char *name = context_format(p->ctx, "%s:%s", asked->name, role);
    predicate *made = add_internal_predicate(p->ctx, p->prog, name, arity, (lrnn_shape){size, 1}, asked->span);
    made->is_asked = true;
    made->asked_with = (arity ? UINT64_MAX >> (64 - arity) : 0) & ~(free < arity ? (uint64_t)1 << free : 0);
    return made;
}

static void add_rule_of(planning *p, predicate *head, const rule *source) {
    rule *r = add_internal_rule(p->ctx, p->prog, source);
    r->head.predicate = head;
    r->position = head->rules->len;
    g_ptr_array_add(head->rules, r);
}

static expr *columns_of(const part_draft *d, unsigned side) {
    GPtrArray *columns = context_list(d->p->ctx);
    FOR_EACH_VALUE (factor_pair, pair, d->pairs) {
        g_ptr_array_add(columns, side == ON_QUERY ? pair.query : pair.candidate);
    }
    return combine_exprs(d->p->ctx, COMBINE_CONCAT, (lrnn_shape){d->width, 1}, columns);
}

static const predicate *predicate_of_side(planning *p, rule r, expr *value, unsigned side) {
    r.neuron = value;
    r.shape = value->shape;
    GString *spelling = g_string_new(NULL);
    uint32_t *numbers = context_new(p->ctx, uint32_t, r.variable_count + 1);
    g_string_printf(spelling, "%u %d %d", side, r.aggregation, r.duplicate_groundings);
    spell_literal(spelling, numbers, &r, &(literal){.arity = r.head.arity, .terms = r.head.terms});
    for (uint32_t i = 0; i < r.body_count; i++)
        spell_literal(spelling, numbers, &r, &r.body[i]);
    spell_value(spelling, numbers, &r, value);
    const char *key = context_take(p->ctx, spelling);
    predicate *made = g_hash_table_lookup(p->sides, key);
    if (made)
        return made;
    made = add_asked_predicate(p, side == ON_QUERY ? "query" : "candidate", r.head.arity, lrnn_size(r.shape),
                               side == ON_QUERY ? LRNN_NONE : r.head.arity - 1);
    add_rule_of(p, made, &r);
    g_hash_table_insert(p->sides, (char *)key, made);
    return made;
}

/* What is no inner product must be 0 where the rule does not fire, so a plane of its own tells where it does. */
static bool draft_rule(part_draft *d, const sided_rule *sided, uint32_t *rest) {
    answer_plan *scoring = d->p->scoring;
    GArray *pairs = context_array(d->p->ctx, sizeof(factor_pair));
    if (!sort_terms(pairs, rest, d, sided->value) || (sided->has_many && *rest != LRNN_NONE))
        return false;
    add_to_plane(d, LRNN_SUM_PLANE, pairs);
    add_slice(scoring, LRNN_PRESENCE_PLANE, d->width, 1);
    if (*rest != LRNN_NONE) {
        add_slice(scoring, scoring->plane_count, d->width, 1);
        *rest = combine_slots(scoring, LRNN_SCORE_GATE, *rest, scoring->plane_count++);
    }
    return scoring->plane_count + scoring->operations->len + d->p->results->len <= LRNN_MOST_SLOTS / 2;
}

/* False, with the plan as it was, if the rule is not dense. */
static bool add_dense_rule(planning *p, const sided_rule *sided) {
    answer_plan *scoring = p->scoring;
    const guint slice_count = scoring->slices->len, operation_count = scoring->operations->len,
                planes = scoring->plane_count;
    part_draft d = {
        p, {p->ctx, &sided->flat, .sides = sided->sides}, .pairs = context_array(p->ctx, sizeof(factor_pair))};
    rule of_query, of_candidate;
    answer_part part;
    uint32_t rest = LRNN_NONE;
    if (!rule_of_side(&of_query, &part.query_arguments, p->ctx, sided, ON_QUERY) ||
        !rule_of_side(&of_candidate, &part.key, p->ctx, sided, ON_CANDIDATE) || !draft_rule(&d, sided, &rest)) {
        g_array_set_size(scoring->slices, slice_count);
        g_array_set_size(scoring->operations, operation_count);
        scoring->plane_count = planes;
        return false;
    }
    part.query =
        predicate_of_side(p, of_query, value_on_side(p->ctx, sided, ON_QUERY, columns_of(&d, ON_QUERY)), ON_QUERY);
    part.candidate = predicate_of_side(
        p, of_candidate, value_on_side(p->ctx, sided, ON_CANDIDATE, columns_of(&d, ON_CANDIDATE)), ON_CANDIDATE);
    g_array_append_val(scoring->parts, part);
    g_ptr_array_extend(scoring->opened, sided->opened, NULL, NULL);
    scoring->has_tests |= sided->has_tests;
    if (rest != LRNN_NONE)
        g_array_append_val(p->results, rest);
    return true;
}

/* A scalar that is the same for all atoms, such as an offset, gets a part without conditions. */
static void add_constant(planning *p, uint32_t plane, expr *value) {
    const rule *origin = g_ptr_array_index(p->scoring->predicate->rules, 0);
    const rule r = {.span = origin->span,
                    .text = origin->text,
                    .head.terms = context_new(p->ctx, term, 0),
                    .body = context_new(p->ctx, literal, 0),
                    .aggregation = AGGREGATE_SUM};
    add_slice(p->scoring, plane, 0, 1);
    APPEND(answer_part, p->scoring->parts, {.query = predicate_of_side(p, r, value, ON_QUERY)});
}

/* ---- Predicates ---- */

static bool sums_its_rules(const predicate *p) {
    FOR_EACH (rule, r, p->rules) {
        if (!r->neuron)
            return false;
    }
    return p->rules->len && !p->facts->len && p->dropout == 0 && p->combination == COMBINE_SUM &&
           is_scalar(p->combined_shape);
}

static bool is_function_of_scalar(const expr *e) {
    return e->kind == EXPR_TRANSFORM && acts_by_element(e->transform.kind) && is_scalar(e->inputs[0]->shape);
}

/* If the predicate only passes on another's atoms, as `holds(H,R,T) :- score(H,R,T).` does: that other. */
static const predicate *passed_on(const predicate *p) {
    const rule *r = p->rules->len == 1 && !p->offset ? g_ptr_array_index(p->rules, 0) : NULL;
    if (!r || r->weight || r->body_count != 1 || r->body->arity != p->arity || r->aggregation == AGGREGATE_COUNT)
        return NULL;
    const expr *value = r->neuron;
    while (is_function_of_scalar(value))
        value = value->inputs[0];
    for (uint32_t i = 0; i < p->arity; i++) {
        const term t = r->head.terms[i];
        if (!t.is_variable || r->variables[t.index].type || !same_term(t, r->body->terms[i]) ||
            has_term(&(literal){.arity = i, .terms = r->head.terms}, t))
            return NULL;
    }
    const bool is_atom = value->kind == EXPR_LITERAL && r->body->special == LRNN_GOAL_ATOM;
    return is_atom && sums_its_rules(r->body->predicate) ? r->body->predicate : NULL;
}

/* Lists the functions that `e` ends in, the last first, and returns what they are applied to. */
static expr *peel_functions(GArray *functions, expr *e) {
    for (; is_function_of_scalar(e); e = e->inputs[0])
        g_array_append_val(functions, e->transform);
    return e;
}

/* The functions of a predicate's only rule are those of all its atoms, so they join `functions`. */
static bool try_rule(planning *p, GArray *functions, const rule *r) {
    const bool is_alone = r->head.predicate->rules->len == 1 && !r->head.predicate->offset;
    const guint count = functions->len;
    for (int shares_keys = 0; shares_keys <= 1; shares_keys++) {
        sided_rule sided;
        if (!find_sides(&sided, p->ctx, r, p->scoring->argument, shares_keys))
            return false;
        if (is_alone && !sided.has_many)
            sided.value = peel_functions(functions, sided.value);
        if (add_dense_rule(p, &sided))
            return true;
        g_array_set_size(functions, count);
    }
    return false;
}

/* Goes down through predicates that only pass atoms on, to the one whose rules do the work. */
static const predicate *find_summing(planning *p, GArray *functions) {
    const predicate *summing = p->scoring->predicate;
    for (const predicate *below;; summing = below) {
        g_ptr_array_add(p->scoring->opened, (predicate *)summing);
        if (summing->transform.kind != TRANSFORM_IDENTITY)
            g_array_append_val(functions, summing->transform);
        below = passed_on(summing);
        if (!below || g_ptr_array_find(p->scoring->opened, below, NULL))
            return summing;
        peel_functions(functions, ((rule *)g_ptr_array_index(summing->rules, 0))->neuron);
    }
}

static void finish_plan(planning *p, const GArray *functions) {
    answer_plan *scoring = p->scoring;
    uint32_t slot = LRNN_SUM_PLANE;
    FOR_EACH_VALUE (uint32_t, result, p->results) {
        slot = combine_slots(scoring, LRNN_SCORE_ADD, slot, result);
    }
    for (guint i = functions->len; i-- > 0;) {
        scoring->last = g_array_index(functions, transform, i);
        slot = add_operation(scoring, (score_operation){LRNN_SCORE_FUNCTION, slot, 0, scoring->last});
    }
    for (guint i = 0; i < scoring->operations->len; i++) {
        score_operation *op = &g_array_index(scoring->operations, score_operation, i);
        op->left = op->left & IS_RESULT ? scoring->plane_count + (op->left & ~IS_RESULT) : op->left;
        op->right = op->right & IS_RESULT ? scoring->plane_count + (op->right & ~IS_RESULT) : op->right;
    }
}

static bool reads(bool *is_seen, const predicate *reader, const predicate *target) {
    FOR_EACH (rule, r, reader->rules) {
        for (const literal *l = r->body; l < r->body + r->body_count; l++) {
            if (!l->predicate || is_seen[l->predicate->id])
                continue;
            is_seen[l->predicate->id] = true;
            if (l->predicate == target || reads(is_seen, l->predicate, target))
                return true;
        }
    }
    return false;
}

/* Which groundings of a recursive predicate count depends on its own atoms, so its rules cannot be taken apart. */
static bool can_finish(const planning *p, const GArray *functions) {
    FOR_EACH (predicate, opened, p->scoring->opened) {
        if (opened_at > 0 && reads(context_new(p->ctx, bool, p->prog->predicates->len), opened, opened))
            return false;
    }
    FOR_EACH_VALUE (transform, function, functions) {
        if (!acts_by_element(function.kind))
            return false;
    }
    return functions->len <= LRNN_MOST_SLOTS / 4;
}

/* NULL if no rule is dense. */
static answer_plan *plan_argument(planning *p, const predicate *asked, uint32_t argument) {
    context *ctx = p->ctx;
    answer_plan *scoring = p->scoring = context_new(ctx, answer_plan, 1);
    *scoring = (answer_plan){.predicate = asked,
                             .argument = argument,
                             .opened = context_list(ctx),
                             .parts = context_array(ctx, sizeof(answer_part)),
                             .slices = context_array(ctx, sizeof(lrnn_answer_slice)),
                             .operations = context_array(ctx, sizeof(score_operation)),
                             .plane_count = LRNN_SUM_PLANE + 1};
    p->results = context_array(ctx, sizeof(uint32_t));
    GArray *functions = context_array(ctx, sizeof(transform));
    GPtrArray *sparse_rules = context_list(ctx);
    const predicate *summing = find_summing(p, functions);
    FOR_EACH (rule, r, summing->rules) {
        if (!try_rule(p, functions, r))
            g_ptr_array_add(sparse_rules, r);
    }
    if (scoring->parts->len == 0 || !can_finish(p, functions))
        return NULL;
    predicate *sparse = sparse_rules->len ? add_asked_predicate(p, "sparse", asked->arity, 1, argument) : NULL;
    FOR_EACH (rule, r, sparse_rules) {
        add_rule_of(p, sparse, r);
    }
    scoring->sparse = sparse;
    if (summing->offset)
        add_constant(p, LRNN_SUM_PLANE, summing->offset);
    finish_plan(p, functions);
    return scoring;
}

GPtrArray *plan_answers(context *ctx, program *prog) {
    const guint count = prog->predicates->len;
    bool *is_read = context_new(ctx, bool, count + 1);
    FOR_EACH (rule, r, prog->rules) {
        for (const literal *l = r->body; l < r->body + r->body_count; l++)
            if (l->predicate)
                is_read[l->predicate->id] = true;
    }
    planning p = {ctx, prog, .sides = context_map(ctx)};
    GPtrArray *plans = context_list(ctx);
    for (guint id = 0; id < count; id++) {
        const predicate *asked = g_ptr_array_index(prog->predicates, id);
        if (is_read[id] || asked->is_internal || asked->arity < 2 || !sums_its_rules(asked))
            continue;
        for (uint32_t argument = 0; argument < asked->arity; argument += asked->arity - 1) {
            answer_plan *scoring = plan_argument(&p, asked, argument);
            if (scoring)
                g_ptr_array_add(plans, scoring);
        }
    }
    return plans;
}

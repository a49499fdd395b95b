/* Rewrites a program with negation through recursion as a stratified one, around a call of clingo's solver.
 *
 * A predicate is *open* if it rests on such a negation, so that its atoms can differ between answer sets. The rule
 * `in(X) :- w(X), !out(X).`, where out negates `in` in turn, becomes
 *
 *     in:possible(X) :- *w(X), out:absent(X).     Always derives its head. Its groundings are what the solver is given.
 *     in(X,S) :- w(X), !out:chosen(X,S), *set(S).  The reduct by answer set S, whose chosen atoms the runtime states.
 *     in(X) :- in:value(X,S). [elmax]              For queries. in:value is in(X,S), or 0 where that is false.
 *
 * The least model of a reduct is the answer set itself (Gelfond and Lifschitz, 1988). All sets are thus derived side by
 * side, in one database, and are wired into one graph, where their equal neurons merge. Only the open predicates
 * beneath a constraint or such a negation have possible atoms. engine/answer_sets.h has the runtime's side. */
#include "logic/logic.h"

#include "base/diagnostics.h"
#include "engine/grounder.h"

#include <string.h>

typedef struct {
    context *ctx;
    program *prog;
    const stratification *order;
    answer_sets *result;
    open_predicate **open; /* for each predicate that was stratified; NULL unless it is open */
    weight *zero;
} splitter;

/* ---- Which predicates are open ---- */

static bool closes_cycle(const stratification *order, const rule *r, const literal *l) {
    if (!l->negated || !l->predicate)
        return false;
    const uint32_t negated = order->stratum_of[l->predicate->id];
    return negated == order->stratum_of[r->head.predicate->id] ||
           (negated && negated == order->stratum_of[order->domain] && defines_domain(r));
}

/* The rules that define the stratum's predicates, or its domain. */
static GPtrArray *rules_of_stratum(context *ctx, const stratification *order, const stratum *layer) {
    GPtrArray *rules = context_list(ctx);
    FOR_EACH (predicate, p, layer->predicates) {
        g_ptr_array_extend(rules, order->rules_of[p->id], NULL, NULL);
    }
    if (layer->has_domain)
        g_ptr_array_extend(rules, order->domain_rules, NULL, NULL);
    return rules;
}

/* Of uint32_t. */
static GArray *strata_read(context *ctx, const stratification *order, const rule *r) {
    GArray *numbers = context_array(ctx, sizeof(uint32_t));
    for (const literal *l = r->body; l < r->body + r->body_count; l++)
        if (reads_predicate(l))
            APPEND(uint32_t, numbers, order->stratum_of[l->predicate->id]);
    return reads_domain(r) ? APPEND(uint32_t, numbers, order->stratum_of[order->domain]) : numbers;
}

/* For each stratum: whether it is open, and whether it decides which answer sets there are. */
typedef struct {
    bool *is_open, *decides;
    const literal *first_cycle; /* or NULL */
} stratum_marks;

static stratum_marks mark_strata(context *ctx, const stratification *order) {
    stratum_marks marks = {context_new(ctx, bool, order->strata->len), context_new(ctx, bool, order->strata->len),
                           NULL};
    GPtrArray **rules = context_new(ctx, GPtrArray *, order->strata->len);
    FOR_EACH (stratum, layer, order->strata) {
        rules[layer_at] = rules_of_stratum(ctx, order, layer);
        FOR_EACH (rule, r, rules[layer_at]) {
            marks.decides[layer_at] |= r->head.predicate->is_constraint;
            for (const literal *l = r->body; l < r->body + r->body_count; l++) {
                if (!closes_cycle(order, r, l) || order->stratum_of[l->predicate->id] != layer_at)
                    continue;
                marks.is_open[layer_at] = marks.decides[layer_at] = true;
                marks.first_cycle = marks.first_cycle ? marks.first_cycle : l;
            }
            const GArray *read = strata_read(ctx, order, r);
            FOR_EACH_VALUE (uint32_t, number, read) {
                marks.is_open[layer_at] |= marks.is_open[number];
            }
        }
    }
    for (guint at = order->strata->len; at-- > 0;)
        for (guint i = 0; marks.decides[at] && i < rules[at]->len; i++) {
            rule *r = rules[at]->pdata[i];
            const GArray *read = strata_read(ctx, order, r);
            r->head.predicate->decides_sets = true;
            FOR_EACH_VALUE (uint32_t, number, read) {
                marks.decides[number] = true;
            }
        }
    return marks;
}

/* ---- Making rules ---- */

static term *with_term(context *ctx, const term *terms, uint32_t count, term last) {
    term *longer = context_new(ctx, term, count + 1);
    for (uint32_t i = 0; i < count; i++)
        longer[i] = terms[i];
    longer[count] = last;
    return longer;
}

static literal hidden(literal l) {
    l.visible = false;
    return l;
}

static literal unary_literal(context *ctx, predicate *p, term t) {
    return (literal){p->span, p, .arity = 1, .terms = with_term(ctx, NULL, 0, t)};
}

static void append_literal(context *ctx, rule *r, literal l) {
    literal *body = context_new(ctx, literal, r->body_count + 1);
    memcpy(body, r->body, r->body_count * sizeof *body);
    body[r->body_count++] = l;
    r->body = body;
}

/* A copy that derives what the rule derives, with no values, for a head that the caller gives it. */
static rule *copy_logic(context *ctx, program *prog, const rule *source) {
    rule *r = add_internal_rule(ctx, prog, source);
    r->body = context_new(ctx, literal, r->body_count);
    for (uint32_t i = 0; i < r->body_count; i++)
        r->body[i] = hidden(source->body[i]);
    r->neuron = NULL;
    r->weight = NULL;
    r->shape = SCALAR;
    r->by_lanes = r->duplicate_groundings = false;
    return r;
}

static void define(rule *r, predicate *head) {
    r->head.predicate = head;
    g_ptr_array_add(head->rules, r);
}

static predicate *add_companion(const splitter *s, const predicate *p, const char *role, uint32_t arity) {
    return add_internal_predicate(s->ctx, s->prog, context_format(s->ctx, "%s:%s", p->name, role), arity, SCALAR,
                                  p->span);
}

/* If the domain is open, it becomes a predicate like any other. The runtime's own keeps just the constants of facts. */
static void spell_out_domain(context *ctx, program *prog, const stratification *order) {
    const rule *origin = order->domain_rules->pdata[0];
    predicate *domain = add_internal_predicate(ctx, prog, "domain", 1, SCALAR, origin->span);
    FOR_EACH (rule, source, order->domain_rules) {
        for (uint32_t i = 0; i < source->head.arity; i++)
            if (can_add_constant(source, i)) {
                rule *r = copy_logic(ctx, prog, source);
                r->head = unary_literal(ctx, domain, source->head.terms[i]);
                define(r, domain);
            }
    }
    FOR_EACH (rule, r, prog->rules) {
        for (uint32_t v = 0; v < r->variable_count; v++)
            if (ranges_over_domain(r, v))
                append_literal(ctx, r, unary_literal(ctx, domain, (term){true, v}));
    }
    rule *of_facts = add_rule_over_variables(ctx, prog, origin, 1, 0);
    of_facts->head = literal_over_variables(ctx, domain, 1, NULL);
    define(of_facts, domain);
    prog->open_domain = domain;
}

/* ---- Possible atoms ---- */

static open_predicate *open_of(const splitter *s, const literal *l) {
    return reads_predicate(l) && l->predicate->id < s->order->domain ? s->open[l->predicate->id] : NULL;
}

static void read_possible_atoms(splitter *s, rule *r);

/* Its tuples become possible atoms too, and the runtime lists the outcomes that they allow. */
static const open_aggregate *open_up_aggregate(splitter *s, const literal *l) {
    context *ctx = s->ctx;
    const rule *source = l->tuples;
    FOR_EACH (open_aggregate, known, s->result->aggregates) {
        if (known->source == source)
            return known;
    }
    if (source->fold == LRNN_FOLD_TOP)
        report_error(ctx, l->span,
                     "'top' cannot choose among atoms that differ between answer sets, if a constraint or a "
                     "negation through recursion rests on it");
    GArray *terms = g_array_append_vals(context_array(ctx, sizeof(term)), source->tuple, source->tuple_length);
    g_array_append_vals(terms, l->terms + count_results(l), source->key_count);
    rule *tuples = copy_logic(ctx, s->prog, source);
    tuples->head = (literal){source->head.span, .arity = terms->len, .terms = (term *)(void *)terms->data};
    tuples->lists_tuples = true;
    tuples->most_results = LRNN_NONE;
    define(tuples, add_companion(s, l->predicate, "tuples", terms->len));
    read_possible_atoms(s, tuples);
    open_aggregate *made = context_new(ctx, open_aggregate, 1);
    *made = (open_aggregate){source, tuples, add_companion(s, l->predicate, "outcomes", l->arity)};
    g_ptr_array_add(s->result->aggregates, made);
    return made;
}

/* The open literals become the visible ones, so that each grounding lists them. */
static void read_possible_atoms(splitter *s, rule *r) {
    for (literal *l = r->body; l < r->body + r->body_count; l++) {
        open_predicate *read = open_of(s, l);
        if (!read)
            continue;
        if (l->tuples) {
            const open_aggregate *opened = open_up_aggregate(s, l);
            l->predicate = opened->outcomes;
            l->tuples = opened->tuples;
        } else if (l->negated) {
            read->absent = read->absent ? read->absent : add_companion(s, l->predicate, "absent", l->arity);
            *l = (literal){l->span, read->absent, LRNN_GOAL_TRUE, .arity = l->arity, .terms = l->terms};
        } else {
            l->predicate = read->possible;
        }
        l->visible = true;
    }
}

static void derive_possible_atoms(splitter *s, open_predicate *p) {
    FOR_EACH (rule, source, p->written->rules) {
        rule *r = copy_logic(s->ctx, s->prog, source);
        define(r, p->possible);
        read_possible_atoms(s, r);
        if (!source->is_internal) {
            g_ptr_array_add(s->result->copied_rules, source);
            g_ptr_array_add(s->result->copied_rules, r);
        }
    }
}

/* ---- The atoms of each set ---- */

static void move_into_sets(splitter *s, rule *r) {
    context *ctx = s->ctx;
    const term set = {true, r->variable_count};
    variable *variables = context_new(ctx, variable, r->variable_count + 1);
    memcpy(variables, r->variables, r->variable_count * sizeof *variables);
    variables[r->variable_count++] = (variable){.name = "Set", .span = r->span};
    r->variables = variables;
    bool is_bound = r->fold != LRNN_FOLD_NONE;
    r->key_count += is_bound;
    for (literal *l = r->body; l < r->body + r->body_count; l++) {
        open_predicate *read = open_of(s, l);
        if (!read)
            continue;
        const bool is_chosen = closes_cycle(s->order, r, l);
        if (is_chosen && !read->chosen)
            read->chosen = add_companion(s, l->predicate, "chosen", l->arity + 1);
        is_bound |= is_positive(l);
        l->predicate = is_chosen ? read->chosen : read->in_set;
        l->terms = with_term(ctx, l->terms, l->arity++, set);
    }
    if (!is_bound)
        append_literal(ctx, r, unary_literal(ctx, s->result->numbers, set));
    r->head.terms = with_term(ctx, r->head.terms, r->head.arity++, set);
    r->head.predicate = s->open[r->head.predicate->id]->in_set;
}

/* It takes over the rules and the atom neuron. A predicate of the compiler's own needs no other, and is changed in
 * place. */
static predicate *predicate_in_sets(const splitter *s, predicate *p) {
    if (p->is_internal)
        return p;
    predicate *copy = add_internal_predicate(s->ctx, s->prog, p->name, p->arity, p->shape, p->span);
    const uint32_t id = copy->id;
    *copy = *p;
    copy->id = id;
    copy->is_internal = true;
    return copy;
}

static rule *add_pooling_rule(const splitter *s, const predicate *in_set, predicate *head, const literal *body,
                              uint32_t count) {
    rule *r = add_rule_over_variables(s->ctx, s->prog, in_set->rules->pdata[0], in_set->arity, count);
    memcpy(r->body, body, count * sizeof *body);
    r->head = literal_over_variables(s->ctx, head, head->arity, NULL);
    if (body->visible) {
        r->neuron = literal_expr(s->ctx, 0, head->shape);
        r->shape = head->shape;
    }
    head->is_whole = in_set->is_whole;
    define(r, head);
    return r;
}

static void pool_sets(const splitter *s, predicate *p, predicate *in_set) {
    context *ctx = s->ctx;
    *p = (predicate){p->id,
                     p->name,
                     p->arity,
                     p->span,
                     p->shape,
                     context_list(ctx),
                     p->facts,
                     p->signature,
                     .combined_shape = p->shape,
                     .is_constraint = p->is_constraint,
                     .decides_sets = p->decides_sets,
                     .in_set = in_set};
    predicate *somewhere = add_companion(s, p, "somewhere", p->arity),
              *value = add_companion(s, p, "value", in_set->arity);
    value->shape = value->combined_shape = p->shape;
    const literal is_true = literal_over_variables(ctx, in_set, in_set->arity, NULL);
    const literal is_false[] = {hidden(literal_over_variables(ctx, somewhere, p->arity, NULL)),
                                unary_literal(ctx, s->result->numbers, (term){true, p->arity}),
                                {p->span, in_set, .negated = true, .arity = is_true.arity, .terms = is_true.terms}};
    add_pooling_rule(s, in_set, somewhere, (const literal[]){hidden(is_true)}, 1);
    add_pooling_rule(s, in_set, value, &is_true, 1);
    add_pooling_rule(s, in_set, value, is_false, G_N_ELEMENTS(is_false))->weight = s->zero;
    rule *pool =
        add_pooling_rule(s, in_set, p, (const literal[]){literal_over_variables(ctx, value, value->arity, NULL)}, 1);
    pool->aggregation = s->prog->averages_sets ? AGGREGATE_AVG : AGGREGATE_MAX;
    pool->by_lanes = !s->prog->averages_sets;
}

/* ---- The pass ---- */

static void list_open_predicates(splitter *s, stratum_marks marks) {
    s->open = context_new(s->ctx, open_predicate *, s->order->domain);
    for (uint32_t id = 0; id < s->order->domain; id++) {
        predicate *p = s->prog->predicates->pdata[id];
        const uint32_t number = s->order->stratum_of[id];
        if (!marks.is_open[number] && !p->is_constraint)
            continue;
        if (p->arity == LRNN_MAX_ARITY)
            report_error(s->ctx, p->span, "'%s/%u' can differ between answer sets, so its arguments are limited to %d",
                         p->name, p->arity, LRNN_MAX_ARITY - 1);
        open_predicate *made = s->open[id] = context_new(s->ctx, open_predicate, 1);
        p->is_whole = !((const stratum *)s->order->strata->pdata[number])->is_on_demand;
        *made = (open_predicate){.written = p, .in_set = predicate_in_sets(s, p)};
        if (marks.decides[number] && !((const rule *)p->rules->pdata[0])->fold) {
            made->possible = add_companion(s, p, "possible", p->arity);
            made->possible->is_whole = true;
        }
        s->result->violation = p->is_constraint ? made->possible : s->result->violation;
        g_ptr_array_add(s->result->predicates, made);
    }
}

static weight *add_zero(context *ctx, program *prog) {
    weight *zero = context_new(ctx, weight, 1);
    *zero = (weight){.id = prog->weights->len, .name = "false", .shape = SCALAR, .values = context_new(ctx, double, 1)};
    g_ptr_array_add(prog->weights, zero);
    return zero;
}

static void split_program(splitter *s, stratum_marks marks) {
    s->result->numbers = add_internal_predicate(s->ctx, s->prog, "set", 1, SCALAR, marks.first_cycle->span);
    s->zero = add_zero(s->ctx, s->prog);
    list_open_predicates(s, marks);
    if (error_count(s->ctx) > 0)
        return;
    FOR_EACH (open_predicate, p, s->result->predicates) {
        if (p->possible)
            derive_possible_atoms(s, p);
    }
    FOR_EACH (open_predicate, p, s->result->predicates) {
        FOR_EACH (rule, r, p->written->rules) {
            move_into_sets(s, r);
        }
    }
    FOR_EACH (open_predicate, p, s->result->predicates) {
        p->in_set->is_asked = p->written != p->in_set || p->written == s->prog->open_domain; /* by explanations */
        p->in_set->asked_with = (uint64_t)1 << p->in_set->arity++;
        if (p->written == p->in_set)
            p->written = NULL;
        else if (!p->written->is_constraint)
            pool_sets(s, p->written, p->in_set);
        else
            p->written->rules = context_list(s->ctx);
    }
    number_rules(s->prog);
}

static bool may_have_answer_sets(const program *prog) {
    FOR_EACH (rule, r, prog->rules) {
        for (const literal *l = r->body; l < r->body + r->body_count; l++)
            if (r->head.predicate->is_constraint || (l->negated && l->predicate && l->predicate->rules->len))
                return true;
    }
    return false;
}

static void refuse_other_features(context *ctx, const program *prog, span cause, bool only_predicts) {
    if (only_predicts)
        report_error(ctx, cause,
                     "this gives the template answer sets, so it can have no predictor: those are found with clingo's "
                     "solver, and a predictor needs only libc; use the trainer's 'predict', or the C API");
    FOR_EACH (predicate, p, prog->predicates) {
        if (p->restates)
            report_error(ctx, cause,
                         "this gives the template answer sets, so '%s/%u' cannot restate facts: hiding one "
                         "would change the sets for each query",
                         p->name, p->arity);
    }
}

const answer_sets *split_answer_sets(context *ctx, program *prog, bool only_predicts) {
    const stratification *order = may_have_answer_sets(prog) ? order_predicates(ctx, prog, prog->rules) : NULL;
    if (!order)
        return NULL;
    stratum_marks marks = mark_strata(ctx, order);
    answer_sets *result = context_new(ctx, answer_sets, 1);
    *result = (answer_sets){
        .predicates = context_list(ctx), .aggregates = context_list(ctx), .copied_rules = context_list(ctx)};
    FOR_EACH (predicate, p, prog->predicates) {
        result->violation = p->is_constraint ? p : result->violation;
    }
    if (!marks.first_cycle && !result->violation)
        return NULL;
    refuse_other_features(ctx, prog, marks.first_cycle ? marks.first_cycle->span : result->violation->span,
                          only_predicts);
    if (marks.is_open[order->stratum_of[order->domain]]) {
        spell_out_domain(ctx, prog, order);
        order = order_predicates(ctx, prog, prog->rules);
        marks = order ? mark_strata(ctx, order) : (stratum_marks){0};
    }
    if (marks.first_cycle && error_count(ctx) == 0)
        split_program(&(splitter){ctx, prog, order, .result = result}, marks);
    return result;
}

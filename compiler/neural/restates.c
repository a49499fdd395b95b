/* Lets the facts of a restated predicate be hidden. Under `holds/3 [restates=triple]`,
 *
 *     near(X,Y) :- triple(X,_,Y).    becomes    near(X,Y) :- triple(X,V1,Y), !triple:hidden(X,V1,Y).
 *
 * and the runtime states the atoms of triple:hidden (see engine/hiding.h). Whatever rests on them can change from query
 * to query, so it is derived on demand, and hiding a fact costs only what the query then needs. */
#include "neural/answers.h"

static void append_negation(context *ctx, rule *r, predicate *negated, term *terms) {
    literal *body = context_new(ctx, literal, r->body_count + 1);
    memcpy(body, r->body, r->body_count * sizeof *body);
    body[r->body_count++] =
        (literal){.span = r->span, .predicate = negated, .negated = true, .arity = negated->arity, .terms = terms};
    r->body = body;
}

/* A "_" under "!" would mean "for none". */
static void name_variables(context *ctx, rule *r, const literal *l) {
    r->variables = memcpy(context_new(ctx, variable, r->variable_count + 1), r->variables,
                          r->variable_count * sizeof *r->variables);
    for (const term *t = l->terms; t < l->terms + l->arity; t++)
        if (t->is_variable && g_str_equal(r->variables[t->index].name, "_"))
            r->variables[t->index].name = context_format(ctx, "_%u", t->index + 1);
}

/* The facts that are not hidden, for literals that negate them. It keeps their name, for messages. */
static predicate *add_shown_facts(context *ctx, program *prog, const rule *origin, predicate *stated) {
    predicate *shown = add_internal_predicate(ctx, prog, stated->name, stated->arity, SCALAR, stated->span);
    rule *r = add_rule_over_variables(ctx, prog, origin, stated->arity, 1);
    r->head = literal_over_variables(ctx, shown, stated->arity, NULL);
    r->body[0] = literal_over_variables(ctx, stated, stated->arity, NULL);
    r->body[0].visible = false;
    g_ptr_array_add(shown->rules, r);
    return shown;
}

static const predicate *guard_facts(context *ctx, program *prog, predicate *stated) {
    const char *name = context_format(ctx, "%s:hidden", stated->name);
    predicate *hidden = add_internal_predicate(ctx, prog, name, stated->arity, SCALAR, stated->span), *shown = NULL;
    FOR_EACH (rule, r, prog->rules) {
        for (uint32_t i = 0, count = r->body_count; i < count; i++) {
            if (r->body[i].predicate != stated)
                continue;
            if (r->body[i].negated) {
                shown = shown ? shown : add_shown_facts(ctx, prog, r, stated);
                r->body[i].predicate = shown;
            } else {
                name_variables(ctx, r, &r->body[i]);
                append_negation(ctx, r, hidden, r->body[i].terms);
            }
        }
    }
    return hidden;
}

static const predicate *guard_domain(context *ctx, program *prog) {
    predicate *gone = NULL;
    FOR_EACH (rule, r, prog->rules) {
        for (uint32_t v = 0; v < r->variable_count; v++) {
            if (!ranges_over_domain(r, v))
                continue;
            term *t = context_new(ctx, term, 1);
            *t = (term){true, v};
            gone = gone ? gone : add_internal_predicate(ctx, prog, "domain:hidden", 1, SCALAR, r->span);
            name_variables(ctx, r, &(literal){.arity = 1, .terms = t});
            append_negation(ctx, r, gone, t);
        }
    }
    return gone;
}

const restating *allow_hiding(context *ctx, program *prog) {
    restating *result = context_new(ctx, restating, 1);
    result->list = context_array(ctx, sizeof(restatement));
    result->assumed = context_list(ctx);
    const predicate **hidden_of = context_new(ctx, const predicate *, prog->predicates->len);
    FOR_EACH (predicate, p, prog->predicates) {
        if (!p->restates)
            continue;
        predicate *stated = g_ptr_array_index(prog->predicates, p->restates->id);
        hidden_of[stated->id] = hidden_of[stated->id] ? hidden_of[stated->id] : guard_facts(ctx, prog, stated);
        APPEND(restatement, result->list, {p, stated, hidden_of[stated->id]});
    }
    if (result->list->len == 0)
        return NULL;
    result->gone = guard_domain(ctx, prog);
    return result;
}

/* ---- What hiding can change ---- */

/* The arguments of the head that are local arguments of the literal too. */
static uint64_t local_through(const rule *r, const literal *l) {
    uint64_t local = 0;
    for (uint32_t i = 0; i < r->head.arity; i++)
        for (uint32_t j = 0; j < l->arity; j++)
            if (l->predicate->local_arguments >> j & 1 && same_term(l->terms[j], r->head.terms[i]))
                local |= (uint64_t)1 << i;
    return r->fold ? local & key_columns(r, r->head.arity) : local;
}

/* An argument of the facts that can be hidden. */
typedef struct {
    const predicate *hidden; /* NULL if there is no such argument */
    uint32_t index;
} fact_place;

enum { MOST_FOLLOWED_RULES = 4 };

static bool has_only_distinct_variables(const rule *r, const literal *l) {
    for (uint32_t i = 0; i < l->arity; i++)
        if (!l->terms[i].is_variable || r->variables[l->terms[i].index].type ||
            has_term(&(literal){.arity = i, .terms = l->terms}, l->terms[i]))
            return false;
    return true;
}

/* Where the predicate only lists the constants of one place, with values that do not change, as
 * `relation(R) :- *triple(_,R,_).` does. */
static fact_place listed_place(const restating *hiding, const predicate *p, int depth) {
    const rule *r = p->arity == 1 && p->rules->len == 1 && depth ? g_ptr_array_index(p->rules, 0) : NULL;
    if (!r || r->fold || r->duplicate_groundings || r->body_count == 0 || r->body->visible || r->body->negated ||
        r->body->special != LRNN_GOAL_ATOM || !has_only_distinct_variables(r, r->body))
        return (fact_place){0};
    if (r->body_count == 1 && has_term(r->body, r->head.terms[0]))
        return listed_place(hiding, r->body->predicate, depth - 1);
    FOR_EACH_VALUE (restatement, each, hiding->list) {
        for (uint32_t i = 0; r->body_count == 2 && r->body[1].predicate == each.hidden && i < r->body->arity; i++)
            if (same_term(r->body->terms[i], r->head.terms[0]))
                return (fact_place){each.hidden, i};
    }
    return (fact_place){0};
}

/* Whether the body can hold only if a fact that is not hidden has `t` in that place. Lists themselves do not count,
 * nor do aggregates, which may hold for no tuples. */
static bool needs_fact(const restating *hiding, const rule *r, term t, fact_place at, int depth) {
    for (const literal *l = r->body; t.is_variable && l < r->body + r->body_count; l++) {
        if (l->predicate == at.hidden && same_term(l->terms[at.index], t))
            return true;
        if (!l->predicate || l->negated || l->tuples || l->predicate->facts->len || depth == 0 ||
            listed_place(hiding, l->predicate, MOST_FOLLOWED_RULES).hidden)
            continue;
        for (uint32_t i = 0; i < l->arity; i++) {
            bool all_need = same_term(l->terms[i], t) && l->predicate->rules->len;
            FOR_EACH (rule, below, l->predicate->rules) {
                all_need = all_need && needs_fact(hiding, below, below->head.terms[i], at, depth - 1);
            }
            if (!all_need)
                continue;
            if (!g_ptr_array_find(hiding->assumed, l->predicate, NULL))
                g_ptr_array_add(hiding->assumed, l->predicate);
            return true;
        }
    }
    return false;
}

/* In `embed(S), triple(X,S,Y)`, the first literal may be lost by hiding, but only after the second is. */
static bool is_implied(const restating *hiding, const rule *r, const literal *l) {
    const fact_place at = l->negated ? (fact_place){0} : listed_place(hiding, l->predicate, MOST_FOLLOWED_RULES);
    return at.hidden && needs_fact(hiding, r, l->terms[0], at, MOST_FOLLOWED_RULES);
}

static void mark_changing(program *prog, const predicate *p) {
    ((predicate *)g_ptr_array_index(prog->predicates, p->id))->can_change = true;
}

void find_changes(program *prog, const restating *hiding) {
    if (!hiding)
        return;
    FOR_EACH (predicate, p, prog->predicates) {
        p->local_arguments = UINT64_MAX;
    }
    FOR_EACH_VALUE (restatement, each, hiding->list) {
        mark_changing(prog, each.hidden);
    }
    if (hiding->gone)
        mark_changing(prog, hiding->gone);
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        FOR_EACH (rule, r, prog->rules) {
            predicate *head = r->head.predicate;
            for (const literal *l = r->body; l < r->body + r->body_count; l++) {
                if (!l->predicate || !l->predicate->can_change || is_implied(hiding, r, l))
                    continue;
                const uint64_t local = head->local_arguments & local_through(r, l);
                has_grown |= !head->can_change || local != head->local_arguments;
                head->can_change = true;
                head->local_arguments = local;
            }
        }
    }
}

/* Orders the predicates in strata, so that each is derived after those that it reads.
 * A stratum is a strongly connected component of the graph from heads to bodies.
 *
 * It also decides which strata are derived on demand. `far(X,Z) :- e(X,Y), e(Y,Z).` is, as no one literal holds both
 * of its head's variables, so its atoms could far outnumber the facts. `near(X) :- e(X,Y).` is derived whole. */
#include "logic/logic.h"

#include "base/components.h"
#include "base/diagnostics.h"

/* The runtime completes a stratum from within the one that reads it, on the C stack. */
enum { MOST_STACKED_STRATA = 4096 };

static void add_edges(GArray *edges, const stratification *s, uint32_t from, const rule *r) {
    for (const literal *l = r->body; l < r->body + r->body_count; l++)
        if (reads_predicate(l))
            g_array_append_vals(edges, &(graph_edge){from, predicate_read(l)->id}, 1);
    if (reads_domain(r))
        g_array_append_vals(edges, &(graph_edge){from, s->domain}, 1);
}

static stratum *stratum_at(const stratification *s, uint32_t node) {
    return g_ptr_array_index(s->strata, s->stratum_of[node]);
}

static stratum *add_stratum(context *ctx, stratification *s) {
    stratum *made = context_new(ctx, stratum, 1);
    made->predicates = context_list(ctx);
    g_ptr_array_add(s->strata, made);
    return made;
}

static void form_strata(context *ctx, stratification *s, const program *prog, const GArray *edges) {
    const graph_components components = find_components(ctx, s->domain + 1, edges);
    add_stratum(ctx, s);
    for (uint32_t c = 0; c < components.count; c++) {
        const uint32_t first = components.nodes[components.first[c]];
        if ((first == s->domain ? s->domain_rules : s->rules_of[first])->len == 0)
            continue;
        stratum *made = add_stratum(ctx, s);
        for (uint32_t i = components.first[c]; i < components.first[c + 1]; i++) {
            const uint32_t node = components.nodes[i];
            s->stratum_of[node] = s->strata->len - 1;
            if (node == s->domain)
                made->has_domain = true;
            else
                g_ptr_array_add(made->predicates, g_ptr_array_index(prog->predicates, node));
        }
    }
    FOR_EACH_VALUE (graph_edge, edge, edges) {
        if (s->stratum_of[edge.from] == s->stratum_of[edge.to])
            stratum_at(s, edge.from)->is_recursive = true;
    }
}

/* ---- Aggregates, and the numbers that rules make ---- */

static bool may_be_made(const stratification *s, const literal *l, term t) {
    for (uint32_t i = 0; is_positive(l) && i < l->arity; i++)
        if (same_term(l->terms[i], t) && s->computed_of[l->predicate->id] >> i & 1)
            return true;
    return false;
}

/* Returns whether it found more. */
static bool mark_computed_arguments(stratification *s, const rule *r) {
    uint64_t *computed = &s->computed_of[r->head.predicate->id];
    const uint64_t before = *computed;
    for (uint32_t i = 0; i < r->head.arity; i++) {
        bool is_made = r->fold ? i < r->head.arity - r->key_count : is_computed(r, r->head.terms[i]);
        for (const literal *l = r->body; l < r->body + r->body_count && !is_made; l++)
            is_made = may_be_made(s, l, r->head.terms[i]);
        *computed |= (uint64_t)is_made << i;
    }
    return *computed != before;
}

static void find_computed_arguments(stratification *s) {
    FOR_EACH (stratum, layer, s->strata) {
        for (bool has_grown = true; has_grown;) {
            has_grown = false;
            FOR_EACH (predicate, p, layer->predicates) {
                FOR_EACH (rule, r, s->rules_of[p->id]) {
                    has_grown |= mark_computed_arguments(s, r) && layer->is_recursive;
                }
            }
        }
    }
}

/* A key that ranges over the domain would miss the numbers that rules make, as those are not in it. */
static bool check_keys(context *ctx, const stratification *s, const rule *r, const literal *l) {
    for (const term *key = l->terms + count_results(l); key < l->terms + l->arity; key++)
        for (const literal *inner = l->tuples->body; inner < l->tuples->body + l->tuples->body_count; inner++)
            if (may_be_made(s, inner, *key) && ranges_over_domain(r, key->index)) {
                report_error(ctx, l->span,
                             "'%s' stands for computed numbers, so it needs an atom outside the braces too",
                             r->variables[key->index].name);
                report_note(ctx, inner->span, "this one could serve, with '_' for its other variables");
                return false;
            }
    return true;
}

static bool check_aggregates(context *ctx, const stratification *s, const rule *r) {
    for (const literal *l = r->body; l < r->body + r->body_count; l++) {
        if (l->tuples && stratum_at(s, predicate_read(l)->id)->is_recursive) {
            report_error(ctx, l->span, "an aggregate through recursion: what it reads cannot be completed before it");
            report_note(ctx, r->head.span,
                        stratum_at(s, l->predicate->id)->has_domain
                            ? "it depends on the domain, which this head can extend or needs"
                            : "it depends on this head");
            return false;
        }
        if (l->tuples && !check_keys(ctx, s, r, l))
            return false;
    }
    return true;
}

/* ---- Limits and demands ---- */

/* A stratum's number is above those of all that it reads. */
static bool check_depth(context *ctx, const stratification *s) {
    uint32_t *depths = context_new(ctx, uint32_t, s->strata->len);
    for (guint number = 1; number < s->strata->len; number++) {
        const stratum *layer = g_ptr_array_index(s->strata, number);
        uint32_t below = 0;
        FOR_EACH (predicate, p, layer->predicates) {
            FOR_EACH (rule, r, s->rules_of[p->id]) {
                for (const literal *l = r->body; l < r->body + r->body_count; l++)
                    if (reads_predicate(l))
                        below = MAX(below, depths[s->stratum_of[predicate_read(l)->id]]);
                if (below < MOST_STACKED_STRATA)
                    continue;
                report_error(ctx, r->span, "with this rule, a chain of predicates passes the limit of %d",
                             MOST_STACKED_STRATA);
                report_note(ctx, NOWHERE, "a recursive rule that counts its steps in an argument has no such limit");
                return false;
            }
        }
        depths[number] = below + 1;
    }
    return true;
}

static bool are_marked(const bool *marks, const term *terms, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        if (terms[i].is_variable && !marks[terms[i].index])
            return false;
    return true;
}

/* Whether the head's variables are the literal's, or are computed from those. */
static bool covers_head(const literal *l, const rule *r) {
    g_autofree bool *is_covered = g_new0(bool, r->variable_count + 1);
    mark_variables(is_covered, l->terms, l->arity);
    for (bool grew = true; grew;) {
        grew = false;
        for (const literal *other = r->body; other < r->body + r->body_count; other++) {
            const uint32_t results = count_results(other);
            if (are_marked(is_covered, other->terms, results) ||
                !are_marked(is_covered, other->terms + results, other->arity - results))
                continue;
            mark_variables(is_covered, other->terms, results);
            grew = true;
        }
    }
    return are_marked(is_covered, r->head.terms, r->head.arity);
}

/* Marks the variables that a chain of literals ties to the head. Returns how many the head has. */
static uint32_t mark_connected(bool *is_connected, const rule *r) {
    uint32_t in_head = 0;
    for (uint32_t v = 0; v < r->variable_count; v++)
        in_head += is_connected[v] = has_term(&r->head, (term){true, v});
    for (bool grew = true; grew;) {
        grew = false;
        for (const literal *l = r->body; l < r->body + r->body_count; l++) {
            bool touches = false;
            for (uint32_t i = 0; i < l->arity; i++)
                touches |= l->terms[i].is_variable && is_connected[l->terms[i].index];
            for (uint32_t i = 0; touches && !l->negated && i < l->arity; i++)
                if (l->terms[i].is_variable && !is_connected[l->terms[i].index])
                    grew = is_connected[l->terms[i].index] = true;
        }
    }
    return in_head;
}

static bool could_be_large(context *ctx, const stratification *s, const rule *r) {
    bool *is_connected = context_new(ctx, bool, r->variable_count);
    const uint32_t in_head = mark_connected(is_connected, r);
    bool is_covered = in_head <= 1;
    for (const literal *l = r->body; in_head && l < r->body + r->body_count; l++) {
        if (l->special == LRNN_GOAL_ATOM && stratum_at(s, l->predicate->id)->is_on_demand)
            return true;
        for (uint32_t i = 0; l->visible && l->special != LRNN_GOAL_ELEMENT && i < l->arity; i++)
            if (l->terms[i].is_variable && !is_connected[l->terms[i].index])
                return true;
        is_covered = is_covered || (is_positive(l) && covers_head(l, r));
    }
    return !is_covered;
}

stratification *order_predicates(context *ctx, const program *prog, const GPtrArray *rules) {
    stratification *s = context_new(ctx, stratification, 1);
    s->domain = prog->predicates->len;
    s->rules_of = context_new(ctx, GPtrArray *, s->domain);
    s->stratum_of = context_new(ctx, uint32_t, s->domain + 1);
    s->computed_of = context_new(ctx, uint64_t, s->domain);
    s->strata = context_list(ctx);
    s->domain_rules = context_list(ctx);
    for (uint32_t i = 0; i < s->domain; i++)
        s->rules_of[i] = context_list(ctx);
    GArray *edges = context_array(ctx, sizeof(graph_edge));
    FOR_EACH (rule, r, rules) {
        g_ptr_array_add(s->rules_of[r->head.predicate->id], r);
        add_edges(edges, s, r->head.predicate->id, r);
        s->uses_domain |= reads_domain(r);
    }
    FOR_EACH (rule, r, rules) {
        /* What only the runtime asks may be half of a rule, which can hold where the whole does not. */
        if (!s->uses_domain || prog->open_domain || r->head.predicate->is_asked || !defines_domain(r))
            continue;
        g_ptr_array_add(s->domain_rules, r);
        add_edges(edges, s, s->domain, r);
    }
    form_strata(ctx, s, prog, edges);
    find_computed_arguments(s);
    bool is_stratified = true;
    FOR_EACH (rule, r, rules) {
        is_stratified &= check_aggregates(ctx, s, r);
    }
    FOR_EACH (stratum, layer, s->strata) {
        FOR_EACH (predicate, p, layer->predicates) {
            FOR_EACH (rule, r, s->rules_of[p->id]) {
                layer->is_on_demand |=
                    !layer->has_domain && (r->fold || p->can_change || (!p->is_whole && could_be_large(ctx, s, r)));
            }
        }
    }
    return is_stratified ? s : NULL;
}

stratification *stratify(context *ctx, const program *prog, const GPtrArray *rules) {
    stratification *s = order_predicates(ctx, prog, rules);
    return s && check_depth(ctx, s) ? s : NULL;
}

void verify_strata(const stratification *s) {
    for (uint32_t id = 0; id < s->domain; id++) {
        const uint32_t own = s->stratum_of[id];
        g_assert((own == 0) == (s->rules_of[id]->len == 0));
        FOR_EACH (rule, r, s->rules_of[id]) {
            for (const literal *l = r->body; l < r->body + r->body_count; l++) {
                const uint32_t read = reads_predicate(l) ? s->stratum_of[predicate_read(l)->id] : 0;
                g_assert(read < own || (read == own && !l->negated && stratum_at(s, id)->is_recursive));
            }
        }
    }
}

void print_strata(GString *out, const stratification *s) {
    for (guint i = 1; i < s->strata->len; i++) {
        const stratum *layer = g_ptr_array_index(s->strata, i);
        g_string_append_printf(out, "stratum %u%s%s:%s", i, layer->is_recursive ? ", recursive" : "",
                               layer->is_on_demand ? ", on demand" : "", layer->has_domain ? " (the domain)" : "");
        FOR_EACH (predicate, p, layer->predicates) {
            g_string_append_printf(out, " %s/%u", p->name, p->arity);
        }
        g_string_append_c(out, '\n');
    }
}

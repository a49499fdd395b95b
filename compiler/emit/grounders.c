/* Prints the joins of each grounder, and the tables that say when they run. */
#include "emit/emit.h"

#include "logic/build.h"

#include <inttypes.h>

static GPtrArray *add_joins(emitter *e, const plan *p) {
    GPtrArray *calls = context_list(e->ctx);
    GHashTable *by_steps = g_hash_table_new(NULL, NULL);
    for (guint number = 0; p && number < p->order->strata->len; number++)
        FOR_EACH (clause, c, p->strata[number].clauses) {
            if (!g_hash_table_contains(by_steps, c->first))
                g_hash_table_insert(by_steps, c->first, add_join(e, c));
            g_ptr_array_add(calls, g_hash_table_lookup(by_steps, c->first));
        }
    g_hash_table_unref(by_steps);
    return calls;
}

static uint32_t stratum_of(const emitter *e, const plan *p, const relation *r) {
    if (r == e->t->tables->domain)
        return p->order->stratum_of[p->order->domain];
    const uint32_t id = r->asked ? r->asked->id : r->id;
    return id < p->order->domain ? p->order->stratum_of[id] : 0;
}

/* Those that cost nothing come first, so that a missing fact saves deriving the rest. */
static const char *needs_of(emitter *e, const plan *p, const clause *c) {
    GPtrArray *needs = context_list(e->ctx);
    for (int derived = 0; derived <= 1; derived++) {
        for (guint i = 0; i < c->goals->len; i++) {
            const goal *g = &g_array_index(c->goals, goal, i);
            if (g->kind != GOAL_ATOM || g->is_recursive || g->asked || (stratum_of(e, p, g->relation) > 0) != derived)
                continue;
            const char *need =
                context_format(e->ctx, "%s%s", relation_id(e, g->relation), g->negated ? " | LRNN_NEGATED" : "");
            if (!g_ptr_array_find_with_equal_func(needs, need, g_str_equal, NULL))
                g_ptr_array_add(needs, (char *)need);
        }
    }
    g_ptr_array_add(needs, "LRNN_NONE");
    return id_list(e->functions, needs);
}

static void emit_program(emitter *e, const plan *p, const GPtrArray *calls, const char *name) {
    GPtrArray *clauses = context_list(e->ctx), *patterns = context_list(e->ctx), *strata = context_list(e->ctx),
              *homes = context_list(e->ctx);
    for (guint number = 0; number < p->order->strata->len; number++) {
        const planned_stratum *layer = &p->strata[number];
        add_item(e, strata, "{%u, %u, %u, %u}", clauses->len, layer->clauses->len, patterns->len, layer->patterns->len);
        FOR_EACH (clause, c, layer->clauses) {
            GString *loops = g_string_new(NULL);
            print_loops(loops, e->t->prog, c);
            add_item(e, clauses, "{%s, %s, %s, %s, %s}",
                     function_and_site(e->functions, g_ptr_array_index(calls, clauses->len)),
                     c->trigger ? relation_id(e, c->trigger) : "LRNN_NONE", needs_of(e, p, c), rule_id(e, c->rule),
                     loops->len ? c_string(e->ctx, loops->str) : "NULL");
            g_string_free(loops, true);
        }
        FOR_EACH (relation, r, layer->patterns) {
            add_item(e, patterns, "{%s, %s, 0x%" PRIx64 "}", predicate_id(e, r->asked), relation_id(e, r), r->bound);
        }
    }
    FOR_EACH (relation, r, e->t->tables->relations) {
        add_item(e, homes, "%u", stratum_of(e, p, r));
    }
    GPtrArray *fields = context_list(e->ctx);
    add_item(e, fields, "%u", strata->len);
    add_item(e, fields, "%s", emit_packed(e, "lrnn_stratum", context_format(e->ctx, "%s_strata", name), strata));
    add_item(e, fields, "%s", emit_rows(e, "lrnn_clause", context_format(e->ctx, "%s_clauses", name), clauses));
    add_item(e, fields, "%s",
             emit_rows(e, "lrnn_demand_pattern", context_format(e->ctx, "%s_demands", name), patterns));
    add_item(e, fields, "%s", emit_packed(e, "uint32_t", context_format(e->ctx, "%s_stratum_of", name), homes));
    bool is_recursive = false;
    FOR_EACH (stratum, layer, p->order->strata) {
        is_recursive |= layer->is_recursive;
    }
    add_item(e, fields, "%s", c_bool(is_recursive));
    emit_line(&e->out, "static const lrnn_program %s_program = {%s};\n", name, join_items(e->ctx, fields, ", "));
}

void emit_grounders(emitter *e) {
    const GPtrArray *plain = add_joins(e, e->t->plain), *with_families = add_joins(e, e->t->with_families);
    emit_joins(e);
    emit_program(e, e->t->plain, plain, "plain");
    if (e->t->with_families)
        emit_program(e, e->t->with_families, with_families, "family");
}

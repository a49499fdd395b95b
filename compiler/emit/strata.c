/* Prints the grounder: the joins of all clauses, and the tables that say when each runs, stratum by stratum. */
#include "emit/joins.h"

/* One for each clause, in order. */
static GPtrArray *use_joins(emitter *e, GPtrArray *parts, const plan *p) {
    GPtrArray *uses = context_list(e->ctx);
    GHashTable *by_steps = g_hash_table_new(NULL, NULL);
    for (guint number = 0; p && number < p->order->strata->len; number++)
        FOR_EACH (clause, c, p->strata[number].clauses) {
            if (!g_hash_table_contains(by_steps, c->first))
                g_hash_table_insert(by_steps, c->first, use_join(e, parts, c));
            g_ptr_array_add(uses, g_hash_table_lookup(by_steps, c->first));
        }
    g_hash_table_unref(by_steps);
    return uses;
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
    return id_list(e, needs);
}

static void add_clause(GPtrArray *rows, emitter *e, const plan *p, const clause *c, const function_use *use) {
    GString *loops = new_code(e->ctx).text;
    print_loops(loops, e->t->prog, c);
    add_row(e->ctx, rows, NULL,
            FIELDS({"rule", rule_id(e, c->rule)}, {"join", function_name(use)}, {"site", site_of(e, use)},
                   {"trigger", c->trigger ? relation_id(e, c->trigger) : "LRNN_NONE"}, {"needs", needs_of(e, p, c)},
                   {"is_divisible", c_bool(is_divisible(e, c))},
                   {"loops", loops->len ? c_string(e->ctx, loops->str) : NULL}));
}

static void emit_program(emitter *e, const plan *p, const GPtrArray *uses, const char *name) {
    context *ctx = e->ctx;
    GPtrArray *clauses = context_list(ctx), *patterns = context_list(ctx), *strata = context_list(ctx);
    bool is_recursive = e->t->sets; /* as there, the order of deriving is no order for wiring */
    FOR_EACH (stratum, source, p->order->strata) {
        const planned_stratum *layer = &p->strata[source_at];
        is_recursive |= source->is_recursive;
        add_row(ctx, strata, c_count(ctx, source_at),
                FIELDS({"first_clause", c_count(ctx, clauses->len)},
                       {"clause_count", c_count(ctx, layer->clauses->len)},
                       {"first_pattern", c_count(ctx, patterns->len)},
                       {"pattern_count", c_count(ctx, layer->patterns->len)}));
        FOR_EACH (clause, c, layer->clauses) {
            add_clause(clauses, e, p, c, g_ptr_array_index(uses, clauses->len));
        }
        FOR_EACH (relation, r, layer->patterns) {
            add_row(ctx, patterns, NULL,
                    FIELDS({"predicate", predicate_id(e, r->asked)}, {"relation", relation_id(e, r)},
                           {"bound", c_bits(ctx, r->bound)}));
        }
    }
    GPtrArray *homes = context_list(ctx);
    FOR_EACH (relation, r, e->t->tables->relations) {
        add_item(ctx, homes, "[%s] = %u", relation_id(e, r), stratum_of(e, p, r));
    }
    const char *stratum_table = emit_rows(&e->out, "lrnn_stratum", context_format(ctx, "%s_strata", name), strata);
    const char *clause_table = emit_rows(&e->out, "lrnn_clause", context_format(ctx, "%s_clauses", name), clauses);
    const char *demand_table =
        emit_rows(&e->out, "lrnn_demand_pattern", context_format(ctx, "%s_demands", name), patterns);
    const char *home_table = emit_packed(&e->out, "uint32_t", context_format(ctx, "%s_stratum_of", name), homes);
    emit_structure(&e->out, context_format(ctx, "static const lrnn_program %s_program", name),
                   FIELDS({"stratum_count", c_count(ctx, strata->len)}, {"strata", stratum_table},
                          {"clauses", clause_table}, {"patterns", demand_table}, {"stratum_of", home_table},
                          {"is_recursive", c_bool(is_recursive)}));
}

void emit_grounders(emitter *e) {
    static const char dispatcher[] = "static bool join_part(lrnn_database *db, uint32_t part, uint32_t *match)";
    GPtrArray *parts = context_list(e->ctx), *rows = context_list(e->ctx);
    const GPtrArray *plain = use_joins(e, parts, e->t->plain);
    const GPtrArray *with_families = use_joins(e, parts, e->t->with_families);
    if (parts->len)
        emit_line(&e->out, "/* Goes on with a long join: see lrnn_join_part. */\n%s;\n", dispatcher);
    emit_functions(e);
    FOR_EACH (function_use, part, parts) {
        add_row(e->ctx, rows, c_count(e->ctx, part_at),
                FIELDS({"join", function_name(part)}, {"site", site_of(e, part)}));
    }
    if (emit_rows(&e->out, "lrnn_join_part", "join_parts", rows)) {
        emit_open(&e->out, "%s", dispatcher);
        emit_line(&e->out, "return join_parts[part].join(db, join_parts[part].site, match);");
        emit_close(&e->out, "\n");
    }
    emit_program(e, e->t->plain, plain, "plain");
    if (e->t->with_families)
        emit_program(e, e->t->with_families, with_families, "family");
}

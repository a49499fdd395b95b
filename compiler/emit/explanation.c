/* Prints the tables of engine/model.h: each rule's literals as they are written, and its rule neuron. */
#include "emit/emit.h"

#include "engine/model.h"
#include "logic/build.h"

/* An array in which equal runs of items are kept once. */
typedef struct {
    GPtrArray *items;
    GHashTable *starts;
} run_table;

typedef struct {
    emitter *e;
    GPtrArray *goals;
    run_table terms, variables, names;
    GPtrArray *own_variables; /* of the rule under way */
} rule_describer;

static run_table new_run_table(context *ctx) {
    return (run_table){context_list(ctx), context_map(ctx)};
}

static uint32_t add_run(context *ctx, run_table *table, GPtrArray *run) {
    const char *key = join_items(ctx, run, ",");
    void *start;
    if (!g_hash_table_lookup_extended(table->starts, key, NULL, &start)) {
        start = GUINT_TO_POINTER(table->items->len);
        g_hash_table_insert(table->starts, (char *)key, start);
        g_ptr_array_extend(table->items, run, NULL, NULL);
    }
    return GPOINTER_TO_UINT(start);
}

static uint32_t add_name(rule_describer *d, const char *name) {
    GPtrArray *run = context_list(d->e->ctx);
    g_ptr_array_add(run, (char *)c_string(d->e->ctx, name));
    return add_run(d->e->ctx, &d->names, run);
}

static term add_variable(rule_describer *d, const char *name, const char *type) {
    add_item(d->e, d->own_variables, "{%u, %s}", add_name(d, name),
             type ? constant_id(d->e, constant_named(d->e->t->tables, type).index) : "LRNN_NONE");
    return (term){true, d->own_variables->len - 1};
}

static void add_goal(rule_describer *d, lrnn_goal made, const term *terms) {
    GPtrArray *run = context_list(d->e->ctx);
    for (uint32_t i = 0; i < made.arity; i++)
        add_item(d->e, run, terms[i].is_variable ? "LRNN_VARIABLE(%u)" : "%u", terms[i].index);
    add_item(d->e, d->goals, "{%u, %u, %u, %u, %u}", made.kind, made.flags, made.name, made.arity,
             add_run(d->e->ctx, &d->terms, run));
}

/* Puts back the "_" of a !e(X,_), which was projected away. */
static void add_projected(rule_describer *d, const literal *l) {
    const rule *projection = g_ptr_array_index(l->predicate->rules, 0);
    const literal *whole = &projection->body[0];
    term *terms = context_new(d->e->ctx, term, whole->arity);
    for (uint32_t i = 0, kept = 0; i < whole->arity; i++)
        terms[i] = has_term(&projection->head, whole->terms[i]) ? l->terms[kept++]
                                                                : add_variable(d, "_", projection->variables[i].type);
    add_goal(d, (lrnn_goal){LRNN_GOAL_ATOM, LRNN_GOAL_NEGATED, whole->predicate->id, whole->arity, 0}, terms);
}

static void add_literal(rule_describer *d, const literal *l) {
    _Static_assert(SPECIAL_ADD_EVAL - SPECIAL_EQ == LRNN_GOAL_EVAL - LRNN_GOAL_EQ, "the two lists are in one order");
    if (l->negated && l->special == SPECIAL_NONE && l->predicate->is_internal) {
        add_projected(d, l);
        return;
    }
    lrnn_goal made = {.arity = l->arity};
    made.flags = (uint8_t)((l->visible ? LRNN_GOAL_VISIBLE : 0) | (l->negated ? LRNN_GOAL_NEGATED : 0) |
                           (lists_constants(l) ? LRNN_GOAL_LISTS : 0));
    if (l->special == SPECIAL_NONE) {
        made.name = l->predicate->id;
    } else {
        made.kind = (uint8_t)(LRNN_GOAL_EQ + MIN(l->special, SPECIAL_ADD_EVAL) - SPECIAL_EQ);
        made.name = add_name(d, special_name(l->special));
    }
    add_goal(d, made, l->terms);
}

static void add_unsaid_goals(rule_describer *d, const rule *r) {
    for (uint32_t v = 0; v < r->variable_count; v++) {
        const term t = {true, v};
        bool occurs = has_term(&r->head, t);
        for (uint32_t i = 0; i < r->body_count; i++)
            occurs |= has_term(&r->body[i], t);
        if (ranges_over_domain(r, v))
            add_goal(d, (lrnn_goal){.kind = LRNN_GOAL_DOMAIN, .arity = 1}, &t);
        if (occurs && r->variables[v].type)
            add_goal(d, (lrnn_goal){.kind = LRNN_GOAL_TYPE, .arity = 2},
                     (term[]){t, constant_named(d->e->t->tables, r->variables[v].type)});
    }
}

static void add_rule(GPtrArray *rows, rule_describer *d, const rule *r, const function_call *neuron) {
    emitter *e = d->e;
    const uint32_t head = d->goals->len;
    d->own_variables = context_list(e->ctx);
    for (uint32_t v = 0; v < r->variable_count; v++)
        add_variable(d, r->variables[v].name, NULL);
    add_goal(d, (lrnn_goal){.name = written_head(r)->id, .arity = r->head.arity}, r->head.terms);
    for (uint32_t i = 0; i < r->body_count; i++)
        add_literal(d, &r->body[i]);
    add_unsaid_goals(d, r);
    add_item(e, rows, "{%s, %u, %u, %u, %u}", function_and_site(e->functions, neuron), head, d->goals->len - head - 1,
             add_run(e->ctx, &d->variables, d->own_variables), d->own_variables->len);
}

/* C has no empty arrays, and an empty run still starts somewhere. */
static const char *emit_runs(emitter *e, const char *type, const char *name, const run_table *table) {
    if (table->items->len == 0)
        return context_format(e->ctx, "(const %s[1]){%s}", type, g_str_has_prefix(type, "lrnn_") ? "{0}" : "0");
    return emit_packed(e, type, name, table->items);
}

static void add_rules(GPtrArray *fields, emitter *e, const wiring *written) {
    context *ctx = e->ctx;
    const program *prog = e->t->prog;
    rule_describer d = {e, context_list(ctx), new_run_table(ctx), new_run_table(ctx), new_run_table(ctx), NULL};
    function_call **neurons = context_new(ctx, function_call *, prog->rules->len);
    FOR_EACH (rule, r, prog->rules) {
        neurons[r->id] = written->rules[r->id] ? add_rule_neuron(e, r, written->rules[r->id]) : NULL;
    }
    emit_functions(&e->out, e->functions);
    GPtrArray *rows = context_list(ctx);
    FOR_EACH (rule, r, prog->rules) {
        if (!r->is_internal)
            add_rule(rows, &d, r, neurons[r->id]);
    }
    add_item(e, fields, "%u, %s", rows->len, emit_rows(e, "lrnn_written_rule", "written_rules", rows));
    add_item(e, fields, "%s", emit_packed(e, "lrnn_goal", "written_goals", d.goals));
    add_item(e, fields, "%s", emit_runs(e, "uint32_t", "written_terms", &d.terms));
    add_item(e, fields, "%s", emit_runs(e, "lrnn_written_variable", "written_variables", &d.variables));
    add_item(e, fields, "%s", emit_packed(e, "char *const", "written_names", d.names.items));
}

void emit_explanation(emitter *e) {
    const wiring *written = lower_rule_neurons(e->ctx, e->t->prog, e->t->network, e->t->optimise);
    const uint32_t first = e->t->network->stages->stages->len;
    GPtrArray *fields = context_list(e->ctx);
    emit_line(&e->out, "\n/* ---- The rules as they are written, for explanations ---- */");
    emit_line(&e->out, "#include \"engine/model.h\"\n#include \"engine/grounder.h\"\n");
    add_rules(fields, e, written);
    uint32_t cache = 0;
    FOR_EACH (stage, s, written->stages->stages) {
        cache += cache_extent(s);
    }
    add_item(e, fields, "%u, %u, %s", written->stages->stages->len - first, cache,
             emit_further_stages(e, written->stages, first, "written_stages"));
    emit_open(&e->out, "const lrnn_explanation lrnn_compiled_explanation =");
    emit_items(&e->out, fields);
    emit_close(&e->out, ";");
}

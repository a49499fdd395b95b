/* Prints the tables that describe the template to the runtime. runtime/engine/model.h explains each field.
 *
 * A rule has one row, which holds all that is known of it. Its goals, its variables and its pieces of the listing vary
 * in number, so they lie in arrays that all rules share. A predictor gets only the fields that grounding reads. */
#include "emit/emit.h"

/* ---- Weights ---- */

lrnn_model describe_weights(context *ctx, const compiled_template *t) {
    const program *prog = t->written;
    lrnn_weight *weights = context_new(ctx, lrnn_weight, prog->weights->len);
    lrnn_weight *embeddings = context_new(ctx, lrnn_weight, prog->weights->len);
    lrnn_model model = {.name = prog->name,
                        .real_size = t->use_doubles ? sizeof(double) : sizeof(float),
                        .weights = weights,
                        .embeddings = embeddings,
                        .first_learnable = t->layout.first_learnable,
                        .parameter_count = t->layout.parameter_count};
    FOR_EACH (weight, w, prog->weights) {
        *(w->per_atom ? &embeddings[model.embedding_count++] : &weights[model.weight_count++]) =
            (lrnn_weight){w->name, w->shape, t->layout.offsets[w->id], w->learnable, w->bound, w->values};
    }
    FOR_EACH (rule, r, prog->rules) {
        if (r->weight && r->weight->per_atom)
            embeddings[t->layout.offsets[r->weight->id]].offset = r->head.arity;
    }
    return model;
}

static const char *c_shape(context *ctx, lrnn_shape shape) {
    return context_format(ctx, "{%u, %u}", shape.rows, shape.cols);
}

static GPtrArray *weight_rows(emitter *e, GPtrArray *values, const lrnn_weight *weights, uint32_t count) {
    context *ctx = e->ctx;
    GPtrArray *rows = context_list(ctx);
    for (const lrnn_weight *w = weights; w < weights + count; w++) {
        add_row(ctx, rows, c_count(ctx, rows->len),
                FIELDS({"name", c_string(ctx, w->name)}, {"shape", c_shape(ctx, w->shape)},
                       {"offset", c_count(ctx, w->offset)}, {"learnable", c_bool(w->learnable)},
                       {"bound", w->bound == 0 ? NULL : c_double(ctx, w->bound)},
                       {"values", w->values ? context_format(ctx, "initial_values + %u", values->len) : NULL}));
        for (uint32_t i = 0; w->values && i < lrnn_size(w->shape); i++)
            g_ptr_array_add(values, (char *)c_double(ctx, w->values[i]));
    }
    return rows;
}

static void emit_weights(emitter *e) {
    const lrnn_model model = describe_weights(e->ctx, e->t);
    GPtrArray *values = context_list(e->ctx);
    const GPtrArray *weights = weight_rows(e, values, model.weights, model.weight_count);
    const GPtrArray *embeddings = weight_rows(e, values, model.embeddings, model.embedding_count);
    emit_packed(&e->out, "double", "initial_values", values);
    emit_rows(&e->out, "lrnn_weight", "weights", weights);
    emit_rows(&e->out, "lrnn_weight", "embeddings", embeddings);
}

/* ---- Rules and predicates ---- */

typedef struct {
    emitter *e;
    GPtrArray *goals, *variables;      /* the rows of the shared arrays */
    GHashTable *term_arrays;           /* their names, by their contents */
    GHashTable *variable_runs;         /* rules with the same variables share them */
    uint32_t *weight_row;              /* for each weight: in `weights`, or in `embeddings` */
    uint32_t *first_piece, *next_rule; /* for each rule */
    function_use **neurons;            /* likewise */
} describer;

static const char *c_strings(context *ctx, const char *const *texts, uint32_t count) {
    GPtrArray *quoted = context_list(ctx);
    for (uint32_t i = 0; i < count; i++)
        g_ptr_array_add(quoted, (char *)c_string(ctx, texts[i]));
    g_ptr_array_add(quoted, "NULL");
    return context_format(ctx, "(const char *const[]){%s}", join_items(ctx, quoted, ", "));
}

static void emit_listing(describer *d) {
    emitter *e = d->e;
    const GArray *listing = e->t->written->listing;
    GPtrArray *rows = context_list(e->ctx);
    for (guint i = 0; i < listing->len; i++) {
        const listing_piece *piece = &g_array_index(listing, listing_piece, i);
        const bool starts_rule = piece->rule && piece[-1].rule != piece->rule; /* the first piece is no rule's */
        if (starts_rule)
            d->first_piece[piece->rule->id] = i;
        const weight *w = piece->weight;
        const char *weight_row = c_count(e->ctx, w ? d->weight_row[w->id] : LRNN_NONE);
        if (w && (piece->rule || d->weight_row[w->id] == 0)) /* facts may be millions, and a bare 0 would be left out */
            weight_row = context_format(e->ctx, "%s /* %s */", weight_row, c_comment(e->ctx, w->name));
        add_row(
            e->ctx, rows, starts_rule ? c_count(e->ctx, i) : NULL,
            FIELDS({"text", c_string(e->ctx, piece->text)}, {"weight", weight_row},
                   {"parts",
                    piece->rule && piece->parts ? c_strings(e->ctx, piece->parts, piece->rule->head.arity + 1) : NULL},
                   {"predicate", piece->predicate ? predicate_id(e, piece->predicate) : "LRNN_NONE"},
                   {"rule", piece->rule ? rule_id(e, piece->rule) : "LRNN_NONE"}));
    }
    emit_rows(&e->out, "lrnn_listing_piece", "listing", rows);
}

/* Each different list of terms is an array, with a name such as terms_V0_CONST_a. */
static const char *terms_of(describer *d, const literal *l) {
    context *ctx = d->e->ctx;
    GPtrArray *terms = context_list(ctx);
    for (const term *t = l->terms; t < l->terms + l->arity; t++)
        if (t->is_variable)
            add_item(ctx, terms, "LRNN_VARIABLE(%u)", t->index);
        else
            g_ptr_array_add(terms, (char *)constant_id(d->e, t->index));
    const char *list = join_items(ctx, terms, ", "), *name = g_hash_table_lookup(d->term_arrays, list);
    if (name)
        return name;
    g_autoptr(GString) words = g_string_new(list);
    g_string_replace(words, "LRNN_VARIABLE(", "V", 0);
    name = unique_name(ctx, d->e->taken_names, context_format(ctx, "terms_%s", c_word(ctx, words->str)));
    emit_line(&d->e->out, "static const uint32_t %s[] = {%s};", name, list);
    g_hash_table_insert(d->term_arrays, (char *)list, (char *)name);
    return name;
}

static void add_described_goal(describer *d, lrnn_goal_kind kind, const literal *l, const char *flag,
                               const field *more) {
    emitter *e = d->e;
    const char *terms = l->arity ? terms_of(d, l) : NULL;
    const field *always = FIELDS({"kind", kind == LRNN_GOAL_ATOM ? NULL : goal_kind_id(e, kind)},
                                 {"predicate", l->predicate ? predicate_id(e, l->predicate) : NULL}, {"flags", flag},
                                 {"arity", c_count(e->ctx, l->arity)}, {"terms", terms});
    add_row(e->ctx, d->goals, c_count(e->ctx, d->goals->len), more ? both_fields(e->ctx, always, more) : always);
}

static void add_goal(describer *d, lrnn_goal_kind kind, const literal *l) {
    emitter *e = d->e;
    const rule *tuples = l->tuples;
    const char *flag = l->visible           ? "LRNN_GOAL_VISIBLE"
                       : l->negated         ? "LRNN_GOAL_NEGATED"
                       : lists_constants(l) ? "LRNN_GOAL_LISTS"
                                            : NULL;
    if (!is_condition(l)) {
        add_described_goal(d, kind, l, flag, NULL);
        return;
    }
    add_described_goal(d, kind, l, flag,
                       FIELDS({"formula", l->formula ? c_string(e->ctx, l->formula) : NULL},
                              {"text", l->text ? c_string(e->ctx, l->text) : NULL},
                              {"size", c_count(e->ctx, tuples ? tuples->most_results : l->size)},
                              {"fold", tuples ? fold_id(e, tuples->fold) : NULL},
                              {"keys", tuples ? relation_id(e, demands_of_aggregate(e->t->tables, tuples)) : NULL}));
}

static void add_aggregated_goals(describer *d, const rule *tuples) {
    for (const literal *l = tuples->body; l < tuples->body + tuples->body_count; l++)
        if (l->predicate)
            add_described_goal(d, LRNN_GOAL_ATOM, l, "LRNN_GOAL_AGGREGATED", NULL);
}

static bool is_in_open_domain(const program *prog, const rule *r, uint32_t variable_index) {
    for (const literal *l = r->body; prog->open_domain && l < r->body + r->body_count; l++)
        if (l->predicate == prog->open_domain && l->terms[0].index == variable_index)
            return true;
    return false;
}

/* Adds its head, its body and the goals that they leave unsaid, and returns its variables. Those two kinds of goal
 * follow the desugared rule, from which each "_" under "!" is gone. */
static const char *add_goals(describer *d, const rule *r, const rule *desugared) {
    emitter *e = d->e;
    add_goal(d, LRNN_GOAL_ATOM, &(literal){.predicate = r->head.predicate, .arity = r->head.arity, r->head.terms});
    for (uint32_t i = 0; i < r->body_count; i++)
        add_goal(d, r->body[i].special, r->body[i].tuples ? &desugared->body[i] : &r->body[i]);
    for (const literal *l = r->body; l < r->body + r->body_count; l++)
        if (l->tuples)
            add_aggregated_goals(d, l->tuples);
    GPtrArray *variables = context_list(e->ctx);
    for (uint32_t v = 0; v < r->variable_count; v++) {
        const char *type = r->variables[v].type;
        term pair[] = {{true, v}, type ? constant_named(e->t->tables, type) : (term){0}};
        const bool is_tested = type && occurs_in_rule(desugared, pair[0]);
        if (ranges_over_domain(desugared, v) || is_in_open_domain(e->t->prog, desugared, v))
            add_goal(d, LRNN_GOAL_DOMAIN, &(literal){.arity = 1, .terms = pair});
        if (is_tested)
            add_goal(d, LRNN_GOAL_TYPE, &(literal){.arity = 2, .terms = pair});
        add_row(e->ctx, variables, NULL,
                FIELDS({"name", c_string(e->ctx, r->variables[v].name)},
                       {"type", type && !is_tested ? constant_id(e, pair[1].index) : "LRNN_NONE"}));
    }
    if (desugared->variable_count > r->variable_count) /* the number of an answer set */
        add_row(e->ctx, variables, NULL, FIELDS({"name", c_string(e->ctx, "_")}, {"type", "LRNN_NONE"}));
    const char *key = join_items(e->ctx, variables, ""), *run = g_hash_table_lookup(d->variable_runs, key);
    if (!run && variables->len) {
        run = context_format(e->ctx, "variables + %u", d->variables->len);
        g_hash_table_insert(d->variable_runs, (char *)key, (char *)run);
        g_ptr_array_extend(d->variables, variables, NULL, NULL);
    }
    return run;
}

static void add_rule(GPtrArray *rows, describer *d, const rule *r) {
    emitter *e = d->e;
    context *ctx = e->ctx;
    const rule *written = r->is_internal ? r : g_ptr_array_index(e->t->written->rules, r->id);
    const field *always = FIELDS(
        {"place", c_string(ctx, short_place(ctx, r->span, true))}, {"text", c_string(ctx, r->text)},
        {"head", predicate_id(e, r->head.predicate)}, {"written_head", predicate_id(e, written->head.predicate)},
        {"visible_count", c_count(ctx, count_visible(r, r->body_count))}, {"is_internal", c_bool(r->is_internal)});
    if (r->is_internal || e->t->only_predicts) {
        add_row(ctx, rows, rule_id(e, r), always);
        return;
    }
    const uint32_t head = d->goals->len, next = d->next_rule[r->id];
    const char *variables = add_goals(d, written, r);
    const weight *w = written->weight;
    const char *table = w && w->per_atom ? "embeddings" : "weights";
    const predicate *head_of_copy = g_ptr_array_index(e->t->prog->predicates, written->head.predicate->id);
    const lrnn_rule *traits = &e->t->traits.rules[r->id];
    const field *in_trainer = FIELDS(
        {"signature", c_string(ctx, r->signature)},
        {"weight", w ? context_format(ctx, "%s + %u", table, d->weight_row[w->id]) : NULL},
        {"first_piece", c_count(ctx, d->first_piece[r->id])},
        {"next_rule", next ? rule_id(e, g_ptr_array_index(e->t->prog->rules, next)) : "LRNN_NONE"},
        {"is_anchor", c_bool(traits->is_anchor)},
        {"is_pinned", c_bool(traits->is_pinned || head_of_copy->decides_sets)},
        {"is_constraint", c_bool(head_of_copy->is_constraint)}, {"head_goal", context_format(ctx, "goals + %u", head)},
        {"body", context_format(ctx, "goals + %u", head + 1)}, {"body_count", c_count(ctx, d->goals->len - head - 1)},
        {"variables", variables}, {"variable_count", c_count(ctx, r->variable_count)},
        {"neuron", function_name(d->neurons[r->id])}, {"site", site_of(e, d->neurons[r->id])});
    add_row(ctx, rows, rule_id(e, r), both_fields(ctx, always, in_trainer));
}

static void emit_rules(emitter *e) {
    context *ctx = e->ctx;
    const program *written = e->t->written;
    describer d = {.e = e,
                   .goals = context_list(ctx),
                   .variables = context_list(ctx),
                   .term_arrays = context_map(ctx),
                   .variable_runs = context_map(ctx),
                   .weight_row = context_new(ctx, uint32_t, written->weights->len),
                   .first_piece = context_new(ctx, uint32_t, written->rules->len),
                   .next_rule = context_new(ctx, uint32_t, written->rules->len),
                   .neurons = context_new(ctx, function_use *, written->rules->len)};
    uint32_t row_counts[2] = {0};
    FOR_EACH (weight, w, written->weights) {
        d.weight_row[w->id] = row_counts[w->per_atom]++;
    }
    FOR_EACH (predicate, p, written->predicates) {
        for (guint i = 1; i < p->rules->len; i++)
            d.next_rule[((rule *)p->rules->pdata[i - 1])->id] = ((rule *)p->rules->pdata[i])->id;
    }
    FOR_EACH (rule, r, written->rules) {
        d.neurons[r->id] = use_rule_neuron(e, g_ptr_array_index(e->t->prog->rules, r->id));
    }
    emit_functions(e);
    if (!e->t->only_predicts)
        emit_listing(&d);
    GPtrArray *rows = context_list(ctx);
    FOR_EACH (rule, r, e->t->prog->rules) {
        add_rule(rows, &d, r);
    }
    emit_rows(&e->out, "lrnn_goal", "goals", d.goals);
    emit_rows(&e->out, "lrnn_written_variable", "variables", d.variables);
    emit_rows(&e->out, "lrnn_rule", "rules", rows);
}

static void add_predicate(GPtrArray *rows, emitter *e, const predicate *p, bool is_read) {
    context *ctx = e->ctx;
    const field *always =
        FIELDS({"name", c_string(ctx, p->name)}, {"arity", c_count(ctx, p->arity)}, {"shape", c_shape(ctx, p->shape)},
               {"place", c_string(ctx, short_place(ctx, p->span, true))},
               {"is_defined", c_bool(p->rules->len || p->facts->len || p->is_internal)}, {"is_read", c_bool(is_read)},
               {"is_internal", c_bool(p->is_internal)});
    if (e->t->only_predicts || p->is_internal) {
        add_row(ctx, rows, predicate_id(e, p), always);
        return;
    }
    const GPtrArray *rules = ((predicate *)g_ptr_array_index(e->t->written->predicates, p->id))->rules;
    const lrnn_predicate *traits = &e->t->traits.predicates[p->id];
    const stratification *order = e->t->plain->order;
    const stratum *layer = g_ptr_array_index(order->strata, order->stratum_of[p->in_set ? p->in_set->id : p->id]);
    const char *least = c_double(ctx, traits->range.least), *most = c_double(ctx, traits->range.most);
    const field *in_trainer = FIELDS(
        {"signature", p->signature ? c_string(ctx, p->signature) : NULL},
        {"first_rule", rules->len ? rule_id(e, rules->pdata[0]) : "LRNN_NONE"},
        {"range", context_format(ctx, "{%s, %s}", least, most)},
        {"target_arguments", c_bits(ctx, traits->target_arguments)},
        {"ends_in_sigmoid", c_bool(traits->ends_in_sigmoid)}, {"least_anchors", c_count(ctx, traits->least_anchors)},
        {"has_order", c_bool(traits->has_order)}, {"always_stays", c_bool(traits->always_stays || p->decides_sets)},
        {"is_recursive", c_bool(layer->is_recursive)});
    add_row(ctx, rows, predicate_id(e, p), both_fields(ctx, always, in_trainer));
}

static void emit_predicates(emitter *e) {
    const program *prog = e->t->prog;
    bool *is_read = context_new(e->ctx, bool, prog->predicates->len);
    GPtrArray *rows = context_list(e->ctx);
    FOR_EACH (rule, r, prog->rules) {
        for (const literal *l = r->body; l < r->body + r->body_count; l++)
            if (l->predicate)
                is_read[l->predicate->id] = true;
    }
    FOR_EACH (predicate, p, prog->predicates) {
        add_predicate(rows, e, p, is_read[p->id] || p->in_set);
    }
    emit_rows(&e->out, "lrnn_predicate", "predicates", rows);
}

void emit_template(emitter *e) {
    if (!e->t->only_predicts)
        emit_weights(e);
    emit_predicates(e);
    emit_rules(e);
}

/* ---- The grounder's tables ---- */

static const char *emit_constants(emitter *e) {
    GPtrArray *rows = context_list(e->ctx);
    FOR_EACH (constant, c, e->t->prog->constants) {
        const char *type = c->type ? constant_id(e, constant_named(e->t->tables, c->type).index) : "LRNN_NONE";
        add_row(e->ctx, rows, NULL, FIELDS({"name", c_string(e->ctx, c->name)}, {"type", type}));
    }
    return emit_rows(&e->out, "lrnn_template_constant", "constants", rows);
}

/* Returns how many there are. As that may be millions, their rows are short, and a comment names the fields. */
static uint32_t emit_facts(emitter *e) {
    GPtrArray *rows = context_list(e->ctx), *arguments = context_list(e->ctx);
    FOR_EACH (predicate, p, e->t->written->predicates) {
        FOR_EACH (fact, f, p->facts) {
            const uint32_t offset = f->weight ? e->t->layout.offsets[f->weight->id] : LRNN_NONE;
            add_item(e->ctx, rows, "{%s, %u, %s}", predicate_id(e, p), arguments->len, c_count(e->ctx, offset));
            for (uint32_t i = 0; i < p->arity; i++)
                add_item(e->ctx, arguments, "%u", f->atom.terms[i].index);
        }
    }
    if (rows->len && arguments->len == 0)
        add_item(e->ctx, arguments, "0"); /* C has no empty arrays */
    if (rows->len)
        emit_line(&e->out, "/* {predicate, where its constants start, the offset of its weight} */");
    emit_rows(&e->out, "lrnn_template_fact", "facts", rows);
    emit_packed(&e->out, "uint32_t", "fact_constants", arguments);
    return rows->len;
}

/* The name of an array, if there is one. */
static const char *unless_empty(const char *name, uint32_t count) {
    return count ? name : NULL;
}

static const char *optional_id(emitter *e, const predicate *p) {
    return p ? predicate_id(e, p) : "LRNN_NONE";
}

/* Returns a pointer to the table, or NULL. */
static const char *emit_answer_sets(emitter *e, const answer_sets *sets) {
    if (!sets)
        return NULL;
    context *ctx = e->ctx;
    GPtrArray *predicates = context_list(ctx), *aggregates = context_list(ctx), *rules = context_list(ctx);
    FOR_EACH (open_predicate, p, sets->predicates) {
        add_row(ctx, predicates, NULL,
                FIELDS({"written", optional_id(e, p->written)}, {"in_set", predicate_id(e, p->in_set)},
                       {"possible", optional_id(e, p->possible)}, {"absent", optional_id(e, p->absent)},
                       {"chosen", optional_id(e, p->chosen)}));
    }
    FOR_EACH (open_aggregate, a, sets->aggregates) {
        add_row(ctx, aggregates, NULL,
                FIELDS({"kind", fold_id(e, a->tuples->fold)}, {"rule", rule_id(e, a->tuples)},
                       {"tuples", predicate_id(e, a->tuples->head.predicate)},
                       {"outcomes", predicate_id(e, a->outcomes)}, {"key_count", c_count(ctx, a->tuples->key_count)}));
    }
    FOR_EACH (rule, r, sets->copied_rules) {
        g_ptr_array_add(rules, (char *)rule_id(e, r));
    }
    const char *predicate_table = emit_rows(&e->out, "lrnn_open_predicate", "open_predicates", predicates);
    const char *aggregate_table = emit_rows(&e->out, "lrnn_open_aggregate", "open_aggregates", aggregates);
    const char *rule_table = emit_packed(&e->out, "uint32_t", "copied_rules", rules);
    emit_structure(&e->out, "static const lrnn_answer_sets answer_sets",
                   FIELDS({"solve", "lrnn_find_answer_sets"}, {"numbers", optional_id(e, sets->numbers)},
                          {"violation", optional_id(e, sets->violation)},
                          {"domain", optional_id(e, e->t->prog->open_domain)}, {"predicates", predicate_table},
                          {"predicate_count", c_count(ctx, predicates->len)}, {"aggregates", aggregate_table},
                          {"aggregate_count", c_count(ctx, aggregates->len)}, {"copied_rules", rule_table},
                          {"copied_count", c_count(ctx, rules->len / 2)}));
    return "&answer_sets";
}

static void emit_logic(emitter *e) {
    context *ctx = e->ctx;
    const compiled_template *t = e->t;
    GPtrArray *arities = context_list(ctx), *indexes = context_list(ctx);
    FOR_EACH (relation, r, t->tables->relations) {
        add_item(ctx, arities, "[%s] = %u", relation_id(e, r), r->arity);
    }
    FOR_EACH (relation_index, index, t->tables->indexes) {
        add_row(ctx, indexes, index_id(e, index),
                FIELDS({"relation", relation_id(e, index->relation)},
                       {"width", c_count(ctx, (uint32_t)__builtin_popcountll(index->columns))},
                       {"columns", c_bits(ctx, index->columns)}));
    }
    const char *arity_table = emit_packed(&e->out, "uint32_t", "arities", arities);
    const char *index_table = emit_rows(&e->out, "lrnn_index_key", "indexes", indexes);
    const char *constant_table = emit_constants(e);
    const uint32_t fact_count = emit_facts(e);
    const char *set_table = emit_answer_sets(e, t->sets);
    emit_structure(
        &e->out, "static const lrnn_logic logic",
        FIELDS({"is_fuzzy", c_bool(t->prog->preset == PRESET_FUZZY)}, {"merges", c_bool(t->optimise)},
               {"uses_numbers", c_bool(t->tables->uses_numbers || t->sets)},
               {"computes", c_bool(t->tables->computes || t->sets)}, {"answer_sets", set_table},
               {"family_weights_end", c_count(ctx, t->layout.family_weights_end)},
               {"domain", t->tables->domain ? relation_id(e, t->tables->domain) : "LRNN_NONE"},
               {"arities", arity_table}, {"relation_count", c_count(ctx, arities->len)}, {"indexes", index_table},
               {"index_count", c_count(ctx, indexes->len)}, {"constants", constant_table},
               {"constant_count", c_count(ctx, t->prog->constants->len)}, {"facts", unless_empty("facts", fact_count)},
               {"fact_constants", unless_empty("fact_constants", fact_count)}, {"fact_count", c_count(ctx, fact_count)},
               {"rules", unless_empty("rule_wiring", t->prog->rules->len)},
               {"predicates", unless_empty("predicate_wiring", t->prog->predicates->len)}, {"plain", "&plain_program"},
               {"with_families", t->with_families ? "&family_program" : NULL},
               {"restating", t->hiding ? "&restating" : NULL}));
}

/* ---- The root ---- */

static uint32_t cache_of_stages(const wiring *network, uint32_t count) {
    uint32_t cache = 0;
    for (uint32_t i = 0; i < count; i++)
        cache += cache_extent(g_ptr_array_index(network->stages->stages, i));
    return cache;
}

static bool may_hide_nan(const compiled_template *t) {
    bool may = false;
    for (uint32_t i = 0; i < t->network->stage_count; i++)
        may |= can_break_down(g_ptr_array_index(t->network->stages->stages, i));
    FOR_EACH (rule, r, t->prog->rules) {
        for (const literal *l = r->body; l < r->body + r->body_count; l++)
            may |= l->special == LRNN_GOAL_DIV_EVAL || l->special == LRNN_GOAL_MOD_EVAL;
    }
    return may;
}

void emit_model(emitter *e) {
    context *ctx = e->ctx;
    const compiled_template *t = e->t;
    const program *prog = t->prog;
    const lrnn_model model = describe_weights(ctx, t);
    emit_logic(e);
    const field *always = FIELDS(
        {"name", c_string(ctx, prog->name)}, {"real_size", "sizeof(lrnn_real)"}, {"logic", "&logic"},
        {"predicates", unless_empty("predicates", prog->predicates->len)},
        {"predicate_count", c_count(ctx, prog->predicates->len)}, {"rules", unless_empty("rules", prog->rules->len)},
        {"rule_count", c_count(ctx, prog->rules->len)}, {"written_rule_count", c_count(ctx, t->written->rules->len)},
        {"stages", "stages"}, {"stage_count", c_count(ctx, t->network->stage_count)},
        {"cache_count", c_count(ctx, cache_of_stages(t->network, t->network->stage_count))},
        {"may_hide_nan", c_bool(may_hide_nan(t))}, {"first_learnable", c_count(ctx, model.first_learnable)},
        {"parameter_count", c_count(ctx, model.parameter_count)});
    if (t->only_predicts) {
        emit_structure(&e->out, "static const lrnn_model built_in_model", always);
        return;
    }
    const uint32_t all_stages = t->network->stages->stages->len;
    const field *in_trainer = FIELDS(
        {"written_stage_count", c_count(ctx, all_stages)},
        {"written_cache_count", c_count(ctx, cache_of_stages(t->network, all_stages))},
        {"weights", unless_empty("weights", model.weight_count)}, {"weight_count", c_count(ctx, model.weight_count)},
        {"embeddings", unless_empty("embeddings", model.embedding_count)},
        {"embedding_count", c_count(ctx, model.embedding_count)}, {"update", "lrnn_update_weights"},
        {"device_stages", t->for_gpu ? "device_stages" : NULL}, {"device_text", t->for_gpu ? "device_text" : NULL},
        {"cpu", "LRNN_CPU"}, {"digest", "LRNN_DIGEST"}, {"signature", c_string(ctx, prog->signature)},
        {"answer_plans", unless_empty("answer_plans", t->answer_plans->len)},
        {"answer_plan_count", c_count(ctx, t->answer_plans->len)}, {"listing", "listing"},
        {"listing_count", c_count(ctx, prog->listing->len)},
        {"options", c_strings(ctx, (const char *const *)prog->options->pdata, prog->options->len)});
    emit_structure(&e->out, "const lrnn_model lrnn_compiled_model", both_fields(ctx, always, in_trainer));
}

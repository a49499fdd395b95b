/* Prints the tables that describe the template to the runtime: engine/model.h and engine/model.h. */
#include "emit/emit.h"

#include "logic/build.h"

#include <inttypes.h>

/* The fields of a structure that is printed once the arrays they name have been. */
typedef GPtrArray field_list;

static void add_array(emitter *e, field_list *fields, const char *type, const char *name, const char *count_name,
                      const GPtrArray *rows) {
    if (rows->len == 0)
        return;
    const bool is_packed = g_str_equal(type, "uint32_t");
    (is_packed ? emit_packed : emit_rows)(e, type, name, rows);
    add_item(e, fields, ".%s = %s", name, name);
    if (count_name)
        add_item(e, fields, ".%s = %u", count_name, rows->len);
}

static void emit_structure(emitter *e, const char *declaration, const field_list *fields, const char *after) {
    emit_open(&e->out, "%s =", declaration);
    FOR_EACH (const char, field, fields) {
        emit_line(&e->out, "%s,", field);
    }
    emit_close(&e->out, after);
}

static void add_constants(emitter *e, field_list *fields) {
    const GPtrArray *constants = e->t->prog->constants;
    GHashTable *by_name = context_map(e->ctx);
    GPtrArray *rows = context_list(e->ctx);
    FOR_EACH (constant, c, constants) {
        g_hash_table_insert(by_name, (char *)c->name, c);
    }
    FOR_EACH (constant, c, constants) {
        const constant *type = c->type ? g_hash_table_lookup(by_name, c->type) : NULL;
        add_item(e, rows, "{%s, %s}", c_string(e->ctx, c->name), type ? constant_id(e, type->id) : "LRNN_NONE");
    }
    add_array(e, fields, "lrnn_template_constant", "constants", "constant_count", rows);
}

static void add_facts(emitter *e, field_list *fields) {
    GPtrArray *rows = context_list(e->ctx), *arguments = context_list(e->ctx);
    FOR_EACH (predicate, p, e->t->prog->predicates) {
        FOR_EACH (fact, f, p->facts) {
            add_item(e, rows, "{%s, %u, %s}", predicate_id(e, p), arguments->len,
                     f->weight ? context_format(e->ctx, "%u", f->weight->offset) : "LRNN_NONE");
            for (uint32_t i = 0; i < p->arity; i++)
                add_item(e, arguments, "%u", f->atom.terms[i].index);
        }
    }
    if (rows->len && arguments->len == 0)
        add_item(e, arguments, "0"); /* C has no empty arrays */
    add_array(e, fields, "lrnn_template_fact", "facts", "fact_count", rows);
    add_array(e, fields, "uint32_t", "fact_constants", NULL, arguments);
}

static void emit_logic(emitter *e) {
    const compiled_template *t = e->t;
    field_list *fields = context_list(e->ctx);
    GPtrArray *arities = context_list(e->ctx), *indexes = context_list(e->ctx);
    add_item(e, fields, ".is_fuzzy = %s", c_bool(t->prog->preset == PRESET_FUZZY));
    add_item(e, fields, ".merges = %s", c_bool(t->optimise));
    add_item(e, fields, ".uses_numbers = %s", c_bool(t->tables->uses_numbers));
    add_item(e, fields, ".family_weights_end = %u", t->layout.family_weights_end);
    add_item(e, fields, ".domain = %s", t->tables->domain ? relation_id(e, t->tables->domain) : "LRNN_NONE");
    FOR_EACH (relation, r, t->tables->relations) {
        add_item(e, arities, "%u", r->arity);
    }
    FOR_EACH (relation_index, index, t->tables->indexes) {
        add_item(e, indexes, "[%s] = {%s, %d, 0x%" PRIx64 "}", index_id(e, index), relation_id(e, index->relation),
                 __builtin_popcountll(index->columns), index->columns);
    }
    add_array(e, fields, "uint32_t", "arities", "relation_count", arities);
    add_array(e, fields, "lrnn_index_key", "indexes", "index_count", indexes);
    add_constants(e, fields);
    add_facts(e, fields);
    if (t->prog->rules->len)
        add_item(e, fields, ".rules = rule_wiring");
    if (t->prog->predicates->len)
        add_item(e, fields, ".predicates = predicate_wiring");
    add_item(e, fields, ".plain = &plain_program");
    if (t->with_families)
        add_item(e, fields, ".with_families = &family_program");
    emit_structure(e, "static const lrnn_logic logic", fields, ";\n");
}

static const char *output_fields(emitter *e, const predicate *p) {
    if (e->t->only_predicts || p->is_internal)
        return "";
    const char *targets =
        p->target_arguments ? context_format(e->ctx, ", .target_arguments = 0x%" PRIx64, p->target_arguments) : "";
    return context_format(e->ctx, ",\n        .range = {%s, %s}%s%s", c_double(e->ctx, p->range.least),
                          c_double(e->ctx, p->range.most), targets,
                          p->ends_in_sigmoid ? ", .ends_in_sigmoid = true" : "");
}

static void add_predicates(emitter *e, field_list *fields) {
    const program *prog = e->t->prog;
    bool *is_read = context_new(e->ctx, bool, prog->predicates->len);
    GPtrArray *rows = context_list(e->ctx);
    FOR_EACH (rule, r, prog->rules) {
        for (const literal *l = r->body; l < r->body + r->body_count; l++)
            if (l->predicate)
                is_read[l->predicate->id] = true;
    }
    FOR_EACH (predicate, p, prog->predicates) {
        add_item(e, rows, "{%s, %u, {%u, %u}, %s, %s, %s, .place = %s%s}", c_string(e->ctx, p->name), p->arity,
                 p->shape.rows, p->shape.cols, c_bool(p->rules->len || p->facts->len || p->is_internal),
                 c_bool(is_read[p->id]), c_bool(p->is_internal), c_string(e->ctx, short_place(e->ctx, p->span, true)),
                 output_fields(e, p));
    }
    add_array(e, fields, "lrnn_predicate", "predicates", "predicate_count", rows);
}

static void add_rules(emitter *e, field_list *fields) {
    GPtrArray *rows = context_list(e->ctx);
    FOR_EACH (rule, r, e->t->prog->rules) {
        add_item(e, rows, "{%s, %s, %s, %u, %s, %s}", c_string(e->ctx, short_place(e->ctx, r->span, true)),
                 c_string(e->ctx, r->text), predicate_id(e, r->head.predicate), count_visible(r, r->body_count),
                 c_bool(r->is_internal), predicate_id(e, written_head(r)));
    }
    add_array(e, fields, "lrnn_rule", "rules", "rule_count", rows);
}

/* Returns each weight's index in its table. */
static uint32_t *add_weights(emitter *e, field_list *fields) {
    const program *prog = e->t->prog;
    uint32_t *index_of = context_new(e->ctx, uint32_t, prog->weights->len);
    uint32_t *arity_of = context_new(e->ctx, uint32_t, prog->weights->len);
    GPtrArray *values = context_list(e->ctx), *weights = context_list(e->ctx), *embeddings = context_list(e->ctx);
    FOR_EACH (rule, r, prog->rules) {
        if (r->weight)
            arity_of[r->weight->id] = r->head.arity;
    }
    FOR_EACH (weight, w, prog->weights) {
        if (w->lanes)
            continue;
        GPtrArray *rows = w->per_atom ? embeddings : weights;
        index_of[w->id] = rows->len;
        add_item(e, rows, "{%s, {%u, %u}, %u, %s, %s, %s}", c_string(e->ctx, w->name), w->shape.rows, w->shape.cols,
                 w->per_atom ? arity_of[w->id] : w->offset, c_bool(w->learnable), c_double(e->ctx, w->bound),
                 w->values ? context_format(e->ctx, "initial_values + %u", values->len) : "NULL");
        for (uint32_t i = 0; w->values && i < lrnn_size(w->shape); i++)
            g_ptr_array_add(values, (char *)c_double(e->ctx, w->values[i]));
    }
    emit_packed(e, "double", "initial_values", values);
    add_array(e, fields, "lrnn_weight", "weights", "weight_count", weights);
    add_array(e, fields, "lrnn_weight", "embeddings", "embedding_count", embeddings);
    return index_of;
}

static const char *embedding_parts(emitter *e, const listing_piece *piece) {
    GPtrArray *parts = context_list(e->ctx);
    FOR_EACH (rule, r, e->t->prog->rules) {
        for (uint32_t i = parts->len; r->weight == piece->weight && i <= r->head.arity; i++)
            g_ptr_array_add(parts, (char *)c_string(e->ctx, piece->parts[i]));
    }
    return context_format(e->ctx, "(const char *const[]){%s}", join_items(e->ctx, parts, ", "));
}

static void add_texts(emitter *e, field_list *fields, const uint32_t *index_of) {
    const program *prog = e->t->prog;
    GPtrArray *pieces = context_list(e->ctx), *lines = context_list(e->ctx);
    for (guint i = 0; i < prog->listing->len; i++) {
        const listing_piece *piece = &g_array_index(prog->listing, listing_piece, i);
        add_item(e, pieces, "{%s, %s, %s}", c_string(e->ctx, piece->text),
                 piece->weight ? context_format(e->ctx, "%u", index_of[piece->weight->id]) : "LRNN_NONE",
                 piece->parts ? embedding_parts(e, piece) : "NULL");
    }
    FOR_EACH (const char, line, prog->signature) {
        g_ptr_array_add(lines, (char *)c_string(e->ctx, line));
    }
    add_array(e, fields, "lrnn_listing_piece", "listing", "listing_count", pieces);
    add_array(e, fields, "char *const", "signature", "signature_count", lines);
    GPtrArray *options = context_list(e->ctx);
    FOR_EACH (const char, word, prog->options) {
        g_ptr_array_add(options, (char *)c_string(e->ctx, word));
    }
    g_ptr_array_add(options, "NULL");
    add_item(e, fields, ".options = %s", emit_packed(e, "char *const", "training_options", options));
}

static void add_stages(emitter *e, field_list *fields) {
    const GPtrArray *stages = e->t->network->stages->stages;
    uint32_t cache = 0;
    bool may_hide_nan = false;
    FOR_EACH (stage, s, stages) {
        cache += cache_extent(s);
        may_hide_nan |= can_break_down(s);
    }
    FOR_EACH (rule, r, e->t->prog->rules) {
        for (const literal *l = r->body; l < r->body + r->body_count; l++)
            may_hide_nan |= l->special == SPECIAL_DIV_EVAL || l->special == SPECIAL_MOD_EVAL;
    }
    add_item(e, fields, ".stages = stages");
    add_item(e, fields, ".stage_count = %u", stages->len);
    add_item(e, fields, ".cache_count = %u", cache);
    add_item(e, fields, ".may_hide_nan = %s", c_bool(may_hide_nan));
}

void emit_model(emitter *e) {
    field_list *fields = context_list(e->ctx);
    emit_logic(e);
    add_item(e, fields, ".name = %s", c_string(e->ctx, e->t->prog->name));
    add_item(e, fields, ".real_size = sizeof(lrnn_real)");
    add_item(e, fields, ".logic = &logic");
    add_stages(e, fields);
    add_predicates(e, fields);
    add_rules(e, fields);
    add_item(e, fields, ".first_learnable = %u", e->t->layout.first_learnable);
    add_item(e, fields, ".parameter_count = %u", e->t->layout.parameter_count);
    if (e->t->only_predicts) {
        emit_structure(e, "static const lrnn_model built_in_model", fields, ";");
        return;
    }
    add_item(e, fields, ".cpu = LRNN_CPU");
    add_item(e, fields, ".digest = LRNN_DIGEST");
    add_item(e, fields, ".update = lrnn_update_weights");
    add_texts(e, fields, add_weights(e, fields));
    emit_structure(e, "const lrnn_model lrnn_compiled_model", fields, ";");
}

/* The frame of the file, and the names that all its sections share. */
#include "emit/emit.h"

#include "logic/build.h"

#include <string.h>

static const struct {
    const char *prefix, *comment;
} id_kinds[ID_KINDS] = {
    [ID_RELATION] = {"REL", "Relations: the predicates, then what the grounder keeps besides."},
    [ID_INDEX] = {"INDEX", "Indexes, by the arguments in their keys."},
    [ID_CONSTANT] = {"CONST", "Constants."},
    [ID_RULE] = {"RULE", "Rules, by head and line."},
    [ID_WEIGHT] = {"W", "Weights, as offsets in the parameter block."},
    [ID_STAGE] = {"STAGE", "Stages, after the first rule that needs each."},
};

static const char *name_id(emitter *e, id_kind kind, const void *thing, const char *word, uint32_t value) {
    const char *name = g_hash_table_lookup(e->id_names, thing);
    if (!name) {
        name = unique_name(e->functions, context_format(e->ctx, "%s_%s", id_kinds[kind].prefix, word));
        g_hash_table_insert(e->id_names, (void *)thing, (char *)name);
        add_item(e, e->enumerators[kind], "%s = %u", name, value);
    }
    return name;
}

const char *relation_id(emitter *e, const relation *r) {
    return name_id(e, ID_RELATION, r, c_word(e->ctx, r->name), r->id);
}

const char *predicate_id(emitter *e, const predicate *p) {
    return relation_id(e, g_ptr_array_index(e->t->tables->relations, p->id));
}

const char *index_id(emitter *e, const relation_index *index) {
    const char *word = context_format(e->ctx, "%s_by", c_word(e->ctx, index->relation->name));
    for (uint64_t rest = index->columns; rest; rest &= rest - 1)
        word = context_format(e->ctx, "%s_%d", word, __builtin_ctzll(rest));
    return name_id(e, ID_INDEX, index, word, index->id);
}

const char *constant_id(emitter *e, uint32_t id) {
    const constant *c = g_ptr_array_index(e->t->prog->constants, id);
    return name_id(e, ID_CONSTANT, c, c_word(e->ctx, c->name), id);
}

const char *rule_word(emitter *e, const rule *r) {
    return context_format(e->ctx, "%s_%u", c_word(e->ctx, r->head.predicate->name),
                          context_place(e->ctx, r->span).line);
}

const char *rule_id(emitter *e, const rule *r) {
    return name_id(e, ID_RULE, g_ptr_array_index(e->t->prog->rules, r->id), rule_word(e, r), r->id);
}

const char *goal_kind_id(emitter *e, lrnn_goal_kind kind) {
    return context_own(e->ctx, g_ascii_strup(context_format(e->ctx, "lrnn_goal_%s", lrnn_goal_name(kind)), -1), g_free);
}

const char *weight_id(emitter *e, const weight *w) {
    return name_id(e, ID_WEIGHT, w, c_word(e->ctx, w->name), e->t->layout.offsets[w->id]);
}

const char *stage_word(emitter *e, const stage *s) {
    if (s->op == OP_DATA)
        return context_format(e->ctx, "data_%u", s->size);
    const bool has_function = s->transform.kind != TRANSFORM_IDENTITY;
    return context_format(e->ctx, "%s_%s%s%s", s->origin ? rule_word(e, s->origin) : c_word(e->ctx, s->owner->name),
                          operation_name(s->op), has_function ? "_" : "",
                          has_function ? transform_name(s->transform.kind) : "");
}

const char *stage_id(emitter *e, const stage *s) {
    return s ? name_id(e, ID_STAGE, s, stage_word(e, s), s->id) : NULL;
}

const char *rule_comment(emitter *e, const rule *r) {
    return c_comment(e->ctx, context_format(e->ctx, "%s  %s", short_place(e->ctx, r->span, false), r->text));
}

void add_item(emitter *e, GPtrArray *items, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(items, context_own(e->ctx, g_strdup_vprintf(format, arguments), g_free));
    va_end(arguments);
}

const char *c_count(context *ctx, uint32_t count) {
    return count == LRNN_NONE ? "LRNN_NONE" : count ? context_format(ctx, "%u", count) : "0";
}

const char *c_bits(context *ctx, uint64_t bits) {
    return bits ? context_format(ctx, "0x%" G_GINT64_MODIFIER "x", (guint64)bits) : "0";
}

const field *both_fields(context *ctx, const field *first, const field *second) {
    GArray *both = context_array(ctx, sizeof(field));
    for (; first->name; first++)
        g_array_append_val(both, *first);
    do
        g_array_append_val(both, *second);
    while (second++->name);
    return (const field *)both->data;
}

static bool is_zero(const field *f) {
    return !f->value || g_str_equal(f->value, "0") || g_str_equal(f->value, "false");
}

void add_row(emitter *e, GPtrArray *rows, const char *index, const field *fields) {
    enum { ROOM = 106 }; /* of a line, less the indentation and the punctuation of a field */
    GString *row = g_string_new(NULL);
    g_string_printf(row, index ? "[%s] = {" : "{", index);
    const size_t empty = row->len;
    for (size_t line = 0; fields->name; fields++) {
        if (is_zero(fields))
            continue;
        const bool fits = row->len - line + strlen(fields->name) + strlen(fields->value) <= ROOM;
        if (row->len > empty) {
            line = fits ? line : row->len + strlen(",\n    ");
            g_string_append(row, fits ? ", " : ",\n        ");
        }
        g_string_append(g_string_append_c(row, '.'), fields->name);
        g_string_append(g_string_append(row, " = "), fields->value);
    }
    g_string_append(row, row->len > empty ? "}" : "0}");
    g_ptr_array_add(rows, (char *)context_take(e->ctx, row));
}

void emit_structure(emitter *e, const char *declaration, const field *fields) {
    emit_open(&e->out, "%s =", declaration);
    for (; fields->name; fields++)
        if (!is_zero(fields))
            emit_line(&e->out, ".%s = %s,", fields->name, fields->value);
    emit_close(&e->out, ";\n");
}

static const char *emit_array(emitter *e, const char *type, const char *name, const GPtrArray *items, bool is_packed) {
    if (items->len == 0)
        return NULL;
    emit_open(&e->out, "static const %s %s[] =", type, name);
    if (is_packed)
        emit_items(&e->out, items);
    for (guint i = 0; !is_packed && i < items->len; i++)
        emit_line(&e->out, "%s,", (const char *)g_ptr_array_index(items, i));
    emit_close(&e->out, ";\n");
    return name;
}

const char *emit_rows(emitter *e, const char *type, const char *name, const GPtrArray *rows) {
    return emit_array(e, type, name, rows, false);
}

const char *emit_packed(emitter *e, const char *type, const char *name, const GPtrArray *items) {
    return emit_array(e, type, name, items, true);
}

static void emit_preamble(emitter *e) {
    const program *prog = e->t->prog;
    emit_line(&e->out, "/* Generated by lrnnc from %s, in the preset %s.%s */", c_comment(e->ctx, prog->name),
              preset_name(prog->preset),
              e->t->only_predicts ? "" : "\n * Build it with: cc FILE $(lrnnc --cflags --libs)");
    if (e->t->use_doubles)
        emit_line(&e->out, "#define LRNN_DOUBLE");
    emit_line(&e->out, "#include \"engine/graph.h\"\n#include \"engine/grounder.h\"\n#include "
                       "\"engine/specials.h\"\n#include \"kernels/kernels.h\"\n");
    for (id_kind kind = 0; kind < ID_KINDS; kind++) {
        if (e->enumerators[kind]->len == 0)
            continue;
        emit_line(&e->out, "/* %s */", id_kinds[kind].comment);
        emit_open(&e->out, "enum");
        emit_items(&e->out, e->enumerators[kind]);
        emit_close(&e->out, ";\n");
    }
    emit_packed(e, "double", "numbers", e->functions->numbers);
    emit_packed(e, "uint32_t", "pooled_ids", e->functions->ids);
}

static void emit_digest(emitter *e, const GString *sections) {
    const char *all = context_format(e->ctx, "%s%s", e->out.text->str, sections->str);
    const char *digest = context_own(e->ctx, g_compute_checksum_for_string(G_CHECKSUM_SHA256, all, -1), g_free);
    emit_line(&e->out, "#define LRNN_DIGEST \"%.32s \" __VERSION__\n", digest);
}

void emit_c(GString *out, context *ctx, const compiled_template *t) {
    emitter e = {ctx,
                 t,
                 new_function_set(ctx),
                 g_hash_table_new(NULL, NULL),
                 .join_parts = context_list(ctx),
                 .out = new_code(ctx, 0)};
    for (id_kind kind = 0; kind < ID_KINDS; kind++)
        e.enumerators[kind] = context_list(ctx);
    emit_line(&e.out, "/* ---- The grounder: joins that find each rule's groundings ---- */\n");
    emit_grounders(&e);
    emit_line(&e.out, "/* ---- The wiring: which neurons a rule's groundings make ---- */\n");
    emit_wiring(&e);
    emit_line(&e.out, "/* ---- The kernels: forward and backward over a run of neurons of one stage ---- */\n");
    emit_kernels(&e);
    emit_line(&e.out, "/* ---- What the runtime knows of the template ---- */\n");
    emit_model(&e);

    /* Only now is it known which names are in use. */
    const GString *sections = e.out.text;
    e.out = (code){out, 0};
    emit_preamble(&e);
    if (!t->only_predicts)
        emit_digest(&e, sections);
    g_string_append_len(out, sections->str, (gssize)sections->len);
    g_hash_table_unref(e.id_names);
}

/* They are inline wrappers of two exported functions, so a template of many predicates exports no more than any. */
#include "driver/predictor.h"

#include "emit/emit.h"
#include "logic/build.h"

typedef struct {
    context *ctx;
    code out;
    const char *prefix;
    const predicate *p;
    const char *word, *id; /* of the predicate: as part of a name, and its enumerator */
} typed_call;

static void emit_call(typed_call *c, const char *name, const char *value_parameter, const char *target,
                      const char *value) {
    GPtrArray *parameters = context_list(c->ctx), *arguments = context_list(c->ctx);
    g_ptr_array_add(parameters, (char *)context_format(c->ctx, "%s_workspace *ws", c->prefix));
    for (uint32_t i = 1; i <= c->p->arity; i++) {
        g_ptr_array_add(parameters, (char *)context_format(c->ctx, "const char *a%u", i));
        g_ptr_array_add(arguments, (char *)context_format(c->ctx, "a%u", i));
    }
    emit_open(&c->out, "static inline %s_status %s_%s(%s%s)", c->prefix, c->prefix, name,
              join_items(c->ctx, parameters, ", "), value_parameter);
    if (c->p->arity > 0)
        emit_line(&c->out, "const char *const arguments[] = {%s};", join_items(c->ctx, arguments, ", "));
    emit_line(&c->out, "return %s_%s(ws, %s, %s%s);", c->prefix, target, c->id, c->p->arity ? "arguments" : "NULL",
              value);
    emit_close(&c->out, "");
}

static void emit_predicate_calls(typed_call *c) {
    const lrnn_shape shape = c->p->shape;
    const char *add = context_format(c->ctx, "add_%s", c->word);
    emit_line(&c->out, "\n/* %s/%u: %s */", c_comment(c->ctx, c->p->name), c->p->arity,
              lrnn_size(shape) == 1 ? "a scalar"
                                    : context_format(c->ctx, "%u by %u, row by row", shape.rows, shape.cols));
    if (c->p->rules->len == 0 && lrnn_size(shape) == 1) {
        emit_call(c, add, "", "add", ", NULL");
        emit_call(c, context_format(c->ctx, "give_%s", c->word), ", double value", "add", ", &value");
    } else if (c->p->rules->len == 0) {
        emit_call(c, add, context_format(c->ctx, ", const double value[%u]", lrnn_size(shape)), "add", ", value");
    }
    if (c->p->rules->len > 0 || c->p->facts->len > 0)
        emit_call(c, context_format(c->ctx, "ask_%s", c->word), "", "ask", "");
}

/* A name that serves several arities is followed by each. */
static const char **predicate_words(context *ctx, const program *prog) {
    const char **words = context_new(ctx, const char *, prog->predicates->len);
    GHashTable *seen = context_map(ctx), *shared = context_map(ctx);
    function_set *names = new_function_set(ctx);
    FOR_EACH (predicate, p, prog->predicates) {
        if (!p->is_internal && !g_hash_table_add(seen, (char *)p->name))
            g_hash_table_add(shared, (char *)p->name);
    }
    /* A name that C takes as it is comes first, so that no other takes its place. */
    for (int is_plain = 1; is_plain >= 0; is_plain--) {
        FOR_EACH (predicate, p, prog->predicates) {
            const char *word = c_word(ctx, p->name);
            if (g_hash_table_contains(shared, p->name))
                word = context_format(ctx, "%s_%u", word, p->arity);
            if (!p->is_internal && g_str_equal(word, p->name) == is_plain)
                words[p->id] = unique_name(names, word);
        }
    }
    return words;
}

const char *typed_calls(context *ctx, const program *prog, const char *prefix) {
    const char **words = predicate_words(ctx, prog);
    const char *capitals = context_own(ctx, g_ascii_strup(prefix, -1), g_free);
    typed_call c = {.ctx = ctx, .out = new_code(ctx, 0), .prefix = prefix};
    code ids = new_code(ctx, 0);
    emit_open(&ids, "enum");
    FOR_EACH (predicate, p, prog->predicates) {
        if (p->is_internal)
            continue;
        c.p = p;
        c.word = words[p->id];
        c.id = context_format(ctx, "%s_PREDICATE_%s", capitals, c.word);
        emit_line(&ids, "%s = %u,", c.id, p->id);
        emit_predicate_calls(&c);
    }
    emit_close(&ids, ";");
    return context_format(ctx, "%s%s", ids.text->str, c.out.text->str);
}

/* Prints a predictor and its header.
 *
 * The file holds its own header, the model, the weights and the exports, and then the runtime's functions. Only the
 * runtime's headers stand earlier, each before the first section that needs it. */
#include "driver/predictor.h"

#include "base/diagnostics.h"
#include "weights/file.h"

#include <math.h>
#include <string.h>

/* ---- The header's calls for each predicate ----
 *
 * They are inline wrappers of two exported functions, so a template of many predicates exports no more than any. */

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
    add_item(c->ctx, parameters, "%s_workspace *ws", c->prefix);
    for (uint32_t i = 1; i <= c->p->arity; i++) {
        add_item(c->ctx, parameters, "const char *a%u", i);
        add_item(c->ctx, arguments, "a%u", i);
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
    const char *label = context_format(c->ctx, "%s/%u", c->p->name, c->p->arity);
    emit_line(&c->out, "\n/* %s: %s */", c_comment(c->ctx, label),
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
    GHashTable *seen = context_map(ctx), *shared = context_map(ctx), *taken = context_map(ctx);
    FOR_EACH (predicate, p, prog->predicates) {
        if (!g_hash_table_add(seen, (char *)p->name))
            g_hash_table_add(shared, (char *)p->name);
    }
    /* A name that C takes as it is comes first, so that no other takes its place. */
    for (int is_plain = 1; is_plain >= 0; is_plain--) {
        FOR_EACH (predicate, p, prog->predicates) {
            const char *word = c_word(ctx, p->name);
            if (g_hash_table_contains(shared, p->name))
                word = context_format(ctx, "%s_%u", word, p->arity);
            if (g_str_equal(word, p->name) == is_plain)
                words[p->id] = unique_name(ctx, taken, word);
        }
    }
    return words;
}

static const char *typed_calls(context *ctx, const program *prog, const char *prefix) {
    const char **words = predicate_words(ctx, prog);
    const char *capitals = context_own(ctx, g_ascii_strup(prefix, -1), g_free);
    typed_call c = {.ctx = ctx, .out = new_code(ctx), .prefix = prefix};
    code ids = new_code(ctx);
    emit_open(&ids, "enum");
    FOR_EACH (predicate, p, prog->predicates) {
        c.p = p;
        c.word = words[p->id];
        c.id = context_format(ctx, "%s_PREDICATE_%s", capitals, c.word);
        emit_line(&ids, "%s = %u,", c.id, p->id);
        emit_predicate_calls(&c);
    }
    emit_close(&ids, ";");
    return context_format(ctx, "%s%s", ids.text->str, c.out.text->str);
}

/* ---- The weights ----
 *
 * The template is described to the runtime just as a trainer's tables would, so the trainer's own loader checks the
 * file and lays out the block that is printed. */

typedef struct {
    const char **arguments; /* up to NULL */
    uint32_t offset;
} embedded_atom;

static bool load_parameters(lrnn_parameters *parameters, context *ctx, const char *path) {
    lrnn_heap heap = {0};
    if (!path)
        return true;
    context_mention(ctx, path, 0);
    parameters->new_atoms_are_zero = true;
    if (lrnn_load_weights(parameters, &heap, path))
        return true;
    report_runtime_error(ctx, heap.error.message);
    return false;
}

static int compare_atoms(const void *left, const void *right) {
    const char **a = ((const embedded_atom *)left)->arguments, **b = ((const embedded_atom *)right)->arguments;
    for (; *a && strcmp(*a, *b) == 0; a++)
        b++;
    return *a ? strcmp(*a, *b) : 0;
}

static embedded_atom read_atom(context *ctx, const lrnn_parameters *parameters, uint32_t tensor) {
    const uint32_t arity = parameters->tensors.items[tensor].weight->offset;
    const embedded_atom atom = {context_new(ctx, const char *, arity + 1), parameters->tensors.items[tensor].offset};
    lrnn_text arguments[LRNN_MAX_ARITY];
    char *text = context_alloc(ctx, strlen(lrnn_tensor_name(parameters, tensor)));
    lrnn_tensor_arguments(arguments, text, parameters, tensor);
    for (uint32_t i = 0; i < arity; i++)
        atom.arguments[i] = context_format(ctx, "%.*s", (int)arguments[i].length, arguments[i].text);
    return atom;
}

/* A list for each embedding. */
static GArray **list_atoms(context *ctx, const lrnn_parameters *parameters) {
    const lrnn_model *model = parameters->model;
    GArray **atoms = context_new(ctx, GArray *, model->embedding_count);
    for (uint32_t i = 0; i < model->embedding_count; i++)
        atoms[i] = context_array(ctx, sizeof(embedded_atom));
    for (uint32_t tensor = model->weight_count; tensor < parameters->tensors.count; tensor++) {
        const embedded_atom atom = read_atom(ctx, parameters, tensor);
        g_array_append_val(atoms[parameters->tensors.items[tensor].weight - model->embeddings], atom);
    }
    return atoms;
}

/* Embeds an atom that no data can name, as its arguments hold a zero byte. */
static uint32_t embed_stranger(lrnn_parameters *parameters, uint32_t embedding) {
    lrnn_text arguments[LRNN_MAX_ARITY];
    for (size_t i = 0; i < LRNN_MAX_ARITY; i++)
        arguments[i] = (lrnn_text){"", 1};
    return lrnn_parameters_embed(parameters, embedding, arguments, parameters->model->embeddings[embedding].offset);
}

static void emit_embedding(GPtrArray *rows, code *out, context *ctx, lrnn_parameters *parameters, GArray *atoms) {
    const uint32_t number = rows->len;
    const lrnn_weight *embedding = &parameters->model->embeddings[number];
    GPtrArray *arguments = context_list(ctx), *offsets = context_list(ctx);
    g_array_sort(atoms, compare_atoms);
    for (guint i = 0; i < atoms->len; i++) {
        const embedded_atom *atom = &g_array_index(atoms, embedded_atom, i);
        for (const char **argument = atom->arguments; *argument; argument++)
            g_ptr_array_add(arguments, (char *)c_string(ctx, *argument));
        add_item(ctx, offsets, "%u", atom->offset);
    }
    const char *argument_table =
        emit_packed(out, "char *const", context_format(ctx, "embedded_arguments_%u", number), arguments);
    const char *offset_table =
        emit_packed(out, "uint32_t", context_format(ctx, "embedded_offsets_%u", number), offsets);
    const bool are_untrained = parameters->new_atoms_are_zero && (embedding->learnable || !embedding->values);
    add_row(ctx, rows, context_format(ctx, "%u /* %s */", number, c_comment(ctx, embedding->name)),
            FIELDS({"count", c_count(ctx, atoms->len)}, {"arguments", argument_table}, {"offsets", offset_table},
                   {"other_offset", c_count(ctx, embed_stranger(parameters, number))},
                   {"others_are_untrained", c_bool(are_untrained)}));
}

static void emit_block(code *out, context *ctx, const lrnn_parameters *parameters) {
    GPtrArray *reals = context_list(ctx);
    const size_t count = parameters->count, total = count * parameters->members;
    for (size_t i = 0; i < MAX(total, 1); i++) {
        const double real = total ? lrnn_get_real(lrnn_member_values(parameters, (uint32_t)(i / count)), i % count,
                                                  parameters->model->real_size)
                                  : 0;
        if (real == 0 || !isfinite(real))
            g_ptr_array_add(reals, real == 0 ? "0" : (char *)c_double(ctx, real));
        else
            add_item(ctx, reals, "%a%s", real, parameters->model->real_size == sizeof(double) ? "" : "f");
    }
    emit_packed(out, "_Alignas(LRNN_BLOCK * sizeof(lrnn_real)) lrnn_real", "built_in_weights", reals);
}

static void emit_predictor_tables(code *out, context *ctx, lrnn_parameters *parameters) {
    GArray **atoms = list_atoms(ctx, parameters);
    GPtrArray *rows = context_list(ctx);
    emit_line(out, "\n#include \"predict/predictor.h\"\n\n/* ---- The weights ---- */\n");
    while (rows->len < parameters->model->embedding_count)
        emit_embedding(rows, out, ctx, parameters, atoms[rows->len]);
    const char *embedded = emit_rows(out, "lrnn_embedded_atoms", "built_in_atoms", rows);
    emit_block(out, ctx, parameters);
    const char *ensemble =
        context_format(ctx, "{.first = built_in_weights, .size = %u, .stride = %u * sizeof(lrnn_real)}",
                       parameters->members, parameters->count);
    emit_structure(out, "static const lrnn_predictor built_in_predictor",
                   FIELDS({"model", "&built_in_model"}, {"weights", ensemble}, {"embedded", embedded},
                          {"recipe", c_bits(ctx, parameters->provenance.recipe)}));
}

/* Defines `built_in_predictor`, with the weights of the file `path`, or with NULL the template's own.
 * False after reporting that the file does not fit the template, or that there is none and weights are random. */
static bool emit_built_in_weights(code *out, context *ctx, const compiled_template *t, const char *path) {
    GString *signature = new_code(ctx).text;
    print_signature(signature, t->written);
    lrnn_model model = describe_weights(ctx, t);
    model.signature = signature->str;
    lrnn_parameters *parameters = lrnn_parameters_new(&model, 0);
    if (parameters && load_parameters(parameters, ctx, path))
        emit_predictor_tables(out, ctx, parameters);
    if (!parameters || parameters->heap.error.status != LRNN_OK)
        report_error(ctx, NOWHERE, "cannot hold the weights: out of memory");
    else if (!path && lrnn_find_random_weight(parameters))
        report_error(ctx, NOWHERE, "the template's weights start at random; give learned ones with --weights");
    lrnn_parameters_free(parameters);
    return error_count(ctx) == 0;
}

/* ---- The file ---- */

static const char program_part[] = "\nint main(int count, char **arguments) {\n"
                                   "    return lrnn_predictor_main(&built_in_predictor, count, arguments);\n"
                                   "}\n";

static GString *fill_in(context *ctx, const char *path, const char *prefix) {
    GString *text = g_string_append(new_code(ctx).text, embedded_text(ctx, path));
    g_string_replace(text, "$prefix", prefix, 0);
    g_string_replace(text, "$PREFIX", context_own(ctx, g_ascii_strup(prefix, -1), g_free), 0);
    return text;
}

static GPtrArray *prefixed_names(context *ctx, const char *text, const char *prefix) {
    GPtrArray *found = context_list(ctx);
    for (const char *word, *end = text + strlen(text); (word = next_identifier(&text, end));)
        if (g_ascii_strncasecmp(word, prefix, strlen(prefix)) == 0 && word[strlen(prefix)] == '_')
            g_ptr_array_add(found, (char *)context_format(ctx, "%.*s", (int)(text - word), word));
    return found;
}

static void check_prefix(context *ctx, const char *header, const char *body, const char *exports, const char *prefix) {
    GString *others = g_string_append(new_code(ctx).text, body);
    g_string_replace(others, exports, "", 1);
    GHashTable *taken = context_map(ctx);
    const GPtrArray *used = prefixed_names(ctx, others->str, prefix), *exported = prefixed_names(ctx, header, prefix);
    FOR_EACH (char, name, used) {
        g_hash_table_add(taken, name);
    }
    FOR_EACH (char, name, exported) {
        if (g_hash_table_remove(taken, name))
            report_error(ctx, NOWHERE, "the predictor has another use for the name '%s'; choose another --prefix",
                         name);
    }
}

/* For the comment that opens the file. */
static const char *list_rules(context *ctx, const program *prog) {
    enum { MOST_LISTED = 60 };
    GString *list = new_code(ctx).text;
    for (guint i = 0; i < MIN(prog->rules->len, MOST_LISTED); i++)
        g_string_append_printf(list, " *     %s\n", c_comment(ctx, ((const rule *)prog->rules->pdata[i])->text));
    if (prog->rules->len > MOST_LISTED)
        g_string_append_printf(list, " *     ... and %u more.\n", prog->rules->len - MOST_LISTED);
    return list->str;
}

void emit_predictor(GString *out, context *ctx, const compiled_template *t, const predictor_options *wanted) {
    code library = new_code(ctx);
    emit_c(library.text, ctx, t);
    if (!emit_built_in_weights(&library, ctx, t, wanted->weights))
        return;
    const char *exports = fill_in(ctx, "predict/exports.c.in", wanted->prefix)->str;
    emit_line(&library, "%s", exports);
    emit_line(&library, "/* The rest is lrnnc's runtime, whose locals may be named like the model's tables. */\n"
                        "#pragma GCC diagnostic ignored \"-Wshadow\"");
    GString *body = new_code(ctx).text, *declarations = fill_in(ctx, "predict/exports.h.in", wanted->prefix);
    paste_runtime(body, ctx, library.text->str, program_part);

    const char *origin =
        context_format(ctx, "/* A predictor that lrnnc generated from %s. It is yours, to use on any terms.",
                       c_comment(ctx, t->prog->name));
    g_string_replace(declarations, "$calls\n", typed_calls(ctx, t->written, wanted->prefix), 1);
    g_string_append_printf(wanted->header, "%s */\n%s", origin, declarations->str);
    check_prefix(ctx, declarations->str, body->str, exports, wanted->prefix);
    g_string_append_printf(
        out,
        "%s\n * It needs only libc and libm. With -DLRNN_MAIN it is a program. Its rules are\n *\n%s *\n"
        " * Each section of the model starts with a line of dashes: the template, the grounder, the wiring,\n"
        " * the kernels, the weights and the exports. What is pasted from lrnnc's runtime is marked by ====. */\n",
        origin, list_rules(ctx, t->written));
    g_string_append_printf(out, "%s%s%s", embedded_text(ctx, "predict/opening.in"), declarations->str, body->str);
}

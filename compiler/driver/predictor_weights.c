/* The template is described to the runtime just as a trainer's tables would, so the trainer's own loader checks the
 * file and lays out the block that is printed. */
#include "driver/predictor.h"

#include "base/diagnostics.h"
#include "logic/build.h"
#include "weights/file.h"

#include <math.h>
#include <string.h>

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

/* ---- Embedded atoms ---- */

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

static void emit_embedding(GPtrArray *rows, emitter *e, lrnn_parameters *parameters, GArray *atoms) {
    const uint32_t number = rows->len;
    const lrnn_weight *embedding = &parameters->model->embeddings[number];
    GPtrArray *arguments = context_list(e->ctx), *offsets = context_list(e->ctx);
    g_array_sort(atoms, compare_atoms);
    for (guint i = 0; i < atoms->len; i++) {
        const embedded_atom *atom = &g_array_index(atoms, embedded_atom, i);
        for (const char **argument = atom->arguments; *argument; argument++)
            g_ptr_array_add(arguments, (char *)c_string(e->ctx, *argument));
        add_item(e, offsets, "%u", atom->offset);
    }
    const char *argument_table =
        emit_packed(e, "char *const", context_format(e->ctx, "embedded_arguments_%u", number), arguments);
    const char *offset_table =
        emit_packed(e, "uint32_t", context_format(e->ctx, "embedded_offsets_%u", number), offsets);
    const bool are_untrained = parameters->new_atoms_are_zero && (embedding->learnable || !embedding->values);
    add_row(e, rows, context_format(e->ctx, "%u /* %s */", number, c_comment(e->ctx, embedding->name)),
            FIELDS({"count", c_count(e->ctx, atoms->len)}, {"arguments", argument_table}, {"offsets", offset_table},
                   {"other_offset", c_count(e->ctx, embed_stranger(parameters, number))},
                   {"others_are_untrained", c_bool(are_untrained)}));
}

/* ---- The block ---- */

static void emit_block(emitter *e, const lrnn_parameters *parameters) {
    GPtrArray *reals = context_list(e->ctx);
    for (uint32_t i = 0; i < MAX(parameters->count, 1); i++) {
        const double real =
            i < parameters->count ? lrnn_get_real(parameters->values, i, parameters->model->real_size) : 0;
        if (real == 0 || !isfinite(real))
            g_ptr_array_add(reals, real == 0 ? "0" : (char *)c_double(e->ctx, real));
        else
            add_item(e, reals, "%a%s", real, e->t->use_doubles ? "" : "f");
    }
    emit_packed(e, "_Alignas(LRNN_BLOCK * sizeof(lrnn_real)) lrnn_real", "built_in_weights", reals);
}

static void emit_predictor_tables(emitter *e, lrnn_parameters *parameters) {
    GArray **atoms = list_atoms(e->ctx, parameters);
    GPtrArray *rows = context_list(e->ctx);
    emit_line(&e->out, "\n/* ---- The weights ---- */\n");
    while (rows->len < parameters->model->embedding_count)
        emit_embedding(rows, e, parameters, atoms[rows->len]);
    const char *embedded = emit_rows(e, "lrnn_embedded_atoms", "built_in_atoms", rows);
    emit_block(e, parameters);
    emit_structure(e, "static const lrnn_predictor built_in_predictor",
                   FIELDS({"model", "&built_in_model"}, {"weights", "built_in_weights"}, {"embedded", embedded},
                          {"recipe", c_bits(e->ctx, parameters->provenance.recipe)}));
}

bool emit_built_in_weights(code *out, context *ctx, const compiled_template *t, const char *path) {
    GString *signature = new_code(ctx, 0).text;
    print_signature(signature, t->written);
    lrnn_model model = describe_weights(ctx, t);
    model.signature = signature->str;
    lrnn_parameters *parameters = lrnn_parameters_new(&model, 0);
    if (parameters && load_parameters(parameters, ctx, path))
        emit_predictor_tables(&(emitter){.ctx = ctx, .t = t, .out = *out}, parameters);
    if (!parameters || parameters->heap.error.status != LRNN_OK)
        report_error(ctx, NOWHERE, "cannot hold the weights: out of memory");
    else if (!path && lrnn_find_random_weight(parameters))
        report_error(ctx, NOWHERE, "the template's weights start at random; give learned ones with --weights");
    lrnn_parameters_free(parameters);
    return error_count(ctx) == 0;
}

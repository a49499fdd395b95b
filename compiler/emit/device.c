/* Prints the kernels for a GPU, as lines of text that the runtime compiles when it opens a device, and a table that
 * tells the host which of them each stage has. Like those of the CPU, a kernel is one call with constant shapes: see
 * runtime/device/stages.h. */
#include "emit/emit.h"

typedef struct {
    emitter *e;
    code text;
    GHashTable *names; /* of the kernels, by their calls */
} device_printer;

/* Prints the kernel unless it is there, and returns its lrnn_device_kernel. `width` is its threads for each row. */
static const char *kernel_for(device_printer *p, const char *word, uint32_t width, const char *call) {
    context *ctx = p->e->ctx;
    const char *name = g_hash_table_lookup(p->names, call);
    if (!name) {
        name = unique_name(ctx, p->e->taken_names, context_format(ctx, "device_%s", word));
        g_hash_table_insert(p->names, (char *)call, (char *)name);
        emit_open(&p->text, "LRNN_ROW_KERNEL(%s)", name);
        emit_line(&p->text, "lrnn_%s;", call);
        emit_close(&p->text, "");
    }
    return context_format(ctx, "{\"%s\", %u}", name, width);
}

static uint32_t shares(uint32_t size) {
    return lrnn_stride(size) / lrnn_share_size(size);
}

/* ---- Functions ---- */

/* The arguments that name it, if it works by element. */
static const char *function_of(context *ctx, const stage *s) {
    const transform_kind kind = transform_has(s->transform.kind, BY_ELEMENT) ? s->transform.kind : TRANSFORM_IDENTITY;
    g_autofree char *name = g_ascii_strup(transform_name(kind), -1);
    return context_format(ctx, "LRNN_%s, %s", name,
                          kind == TRANSFORM_LEAKYRELU ? c_double(ctx, s->transform.slope) : "0");
}

static bool is_sum(const stage *s) {
    return s->op == OP_SUM || s->op == OP_LOOKUP;
}

/* A sum applies a function of elements itself, and so does the gathering of every adjoint. */
static const char *function_kernel(device_printer *p, const stage *s, bool is_backward) {
    context *ctx = p->e->ctx;
    const char *name = transform_name(s->transform.kind), *way = is_backward ? "backward" : "forward";
    const char *word = context_format(ctx, "%s_%s_%u", way, name, s->size);
    if (!transform_has(s->transform.kind, BY_ELEMENT))
        return kernel_for(p, word, 1, context_format(ctx, "%s_%s(p, %u)", name, way, s->size));
    if (is_backward || is_sum(s) || s->transform.kind == TRANSFORM_IDENTITY)
        return NULL;
    return kernel_for(p, word, shares(s->size),
                      context_format(ctx, "function_forward(p, %u, %s)", s->size, function_of(ctx, s)));
}

static const char *adjoint_kernel(device_printer *p, const stage *s) {
    context *ctx = p->e->ctx;
    return kernel_for(p, context_format(ctx, "adjoint_%u_%s", s->size, transform_name(s->transform.kind)),
                      shares(s->size), context_format(ctx, "gather_adjoint(p, %u, %s)", s->size, function_of(ctx, s)));
}

/* ---- Operations ---- */

static bool has_matrix(const stage *s) {
    return s->op == OP_LINEAR || s->op == OP_DOT;
}

/* That of its largest operand; 0 if it sends no messages. */
static uint32_t message_size(const stage *s) {
    if (!has_backward(s) || s->op == OP_LOAD || (is_sum(s) && s->product == PRODUCT_NONE))
        return 0;
    if (s->op == OP_MATMUL)
        return MAX(s->rows, s->size / s->rows) * s->input_size;
    return s->op == OP_BROADCAST || s->product == PRODUCT_SCALAR_VALUE ? 1 : s->input_size ? s->input_size : s->size;
}

/* Whether one thread takes a whole row. */
static bool works_by_row(const stage *s, bool is_backward) {
    return s->op == OP_CHOOSE || s->op == OP_COSSIM || s->op == OP_NORM || (is_backward && s->op == OP_REMAP);
}

static const char *arguments_of(device_printer *p, const stage *s) {
    const char *shapes = shape_arguments(p->e, s);
    return s->op == OP_LOOKUP ? context_format(p->e->ctx, "%s, %s", shapes, c_bool(has_masked_lookups(p->e))) : shapes;
}

static const char *forward_kernel(device_printer *p, const stage *s) {
    context *ctx = p->e->ctx;
    const char *word = context_format(ctx, "forward_%s", stage_word(p->e, s)), *name = operation_name(s->op);
    if (!has_backward(s))
        return kernel_for(p, context_format(ctx, "copy_%u", s->size), shares(s->size),
                          context_format(ctx, "data_forward(p, %u)", s->size));
    if (has_matrix(s))
        return kernel_for(p, context_format(ctx, "pack_%u", s->input_size), shares(s->input_size),
                          context_format(ctx, "pack_inputs(p, %u)", s->input_size));
    if (is_sum(s))
        return kernel_for(p, word, shares(s->size),
                          context_format(ctx, "%s_forward(p, %s, %s)", name, arguments_of(p, s), function_of(ctx, s)));
    return kernel_for(p, word, works_by_row(s, false) ? 1 : s->size,
                      context_format(ctx, "%s_forward(p, %s)", name, arguments_of(p, s)));
}

static const char *backward_kernel(device_printer *p, const stage *s) {
    context *ctx = p->e->ctx;
    if (message_size(s) == 0 || has_matrix(s))
        return NULL;
    return kernel_for(p, context_format(ctx, "backward_%s", stage_word(p->e, s)),
                      works_by_row(s, true) ? 1 : message_size(s),
                      context_format(ctx, "%s_backward(p, %s)", operation_name(s->op), arguments_of(p, s)));
}

/* It has a thread for each real of the weight. */
static const char *gradient_kernel(device_printer *p, const stage *s, bool of_products) {
    context *ctx = p->e->ctx;
    const lrnn_stage known = describe_stage(s);
    const uint32_t extent = of_products ? known.product_extent : s->op == OP_LOOKUP ? known.pitch : known.term_extent;
    const char *list = s->op != OP_SUM ? ""
                       : of_products   ? ", LRNN_GRADIENT_OF_PRODUCTS"
                                       : ", LRNN_GRADIENT_OF_WEIGHTS";
    if (extent == 0)
        return "{0}";
    return kernel_for(p, context_format(ctx, "gradient_%s", stage_word(p->e, s)), extent,
                      context_format(ctx, "%s_gradient(p, %s%s)", operation_name(s->op), arguments_of(p, s), list));
}

static void add_device_stage(GPtrArray *rows, device_printer *p, const stage *s) {
    context *ctx = p->e->ctx;
    const char *kind = !has_backward(s) ? "LRNN_DEVICE_DATA"
                       : is_sum(s)      ? "LRNN_DEVICE_SUM"
                       : has_matrix(s)  ? "LRNN_DEVICE_PRODUCT"
                                        : "LRNN_DEVICE_OPERATION";
    const bool has_pairs =
        s->op == OP_DROPOUT || s->product != PRODUCT_NONE || (s->op == OP_LOOKUP && has_masked_lookups(p->e));
    if (s->map) {
        emit_open(&p->text, "LRNN_TABLE uint32_t %s[] =", map_name(p->e, s));
        emit_items(&p->text, map_items(p->e, s));
        emit_close(&p->text, ";");
    }
    /* One at a time, so that every C compiler prints them in this order. */
    const char *forward = forward_kernel(p, s);
    const char *function = function_kernel(p, s, false);
    const char *adjoint = adjoint_kernel(p, s); /* for data too, which a layer may make an input */
    const char *function_adjoint = function_kernel(p, s, true);
    const char *backward = backward_kernel(p, s);
    const char *of_weights = gradient_kernel(p, s, false);
    const char *of_products = gradient_kernel(p, s, true);
    const bool has_weights = s->op == OP_LOOKUP || s->terms > LRNN_TERMS_VALUE;
    add_row(ctx, rows, stage_id(p->e, s),
            FIELDS({"kind", kind}, {"has_pairs", c_bool(has_pairs)}, {"message_size", c_count(ctx, message_size(s))},
                   {"forward", forward}, {"function", function}, {"adjoint", adjoint},
                   {"function_adjoint", function_adjoint}, {"backward", backward},
                   {"gradients", has_weights ? context_format(ctx, "{%s, %s}", of_weights, of_products) : NULL}));
}

static void print_dropout_rates(device_printer *p) {
    emit_open(&p->text, "LRNN_INLINE double lrnn_dropout_rate(uint32_t stage)");
    FOR_EACH (stage, s, p->e->t->network->stages->stages) {
        if (s->op == OP_DROPOUT && s->id < p->e->t->network->stage_count)
            emit_line(&p->text, "if (stage == %u)\n    return %s;", s->id, c_double(p->e->ctx, s->rate));
    }
    emit_line(&p->text, "return 0;");
    emit_close(&p->text, "");
}

void emit_device_kernels(emitter *e) {
    device_printer p = {e, new_code(e->ctx), context_map(e->ctx)};
    GPtrArray *stages = context_list(e->ctx), *lines = context_list(e->ctx);
    print_dropout_rates(&p);
    for (uint32_t id = 0; id < e->t->network->stage_count; id++)
        add_device_stage(stages, &p, g_ptr_array_index(e->t->network->stages->stages, id));
    g_auto(GStrv) split = g_strsplit(p.text.text->str, "\n", -1);
    for (char **line = split; line[1]; line++)
        g_ptr_array_add(lines, (char *)c_string(e->ctx, context_format(e->ctx, "%s\n", *line)));
    g_ptr_array_add(lines, "NULL");
    emit_line(&e->out, "/* ---- The kernels for a GPU, which are compiled when it is opened ---- */\n");
    emit_rows(&e->out, "char *const", "device_text", lines);
    emit_rows(&e->out, "lrnn_device_stage", "device_stages", stages);
}

/* The forward and the backward pass of a joined batch: for each phase, a few kernels or a product by the library. */
#include "device/batch.h"

enum { LONGEST_FOLD = 64 }; /* doubles that one thread adds up */

/* ---- Launches ---- */

static lrnn_row_task task_for(const lrnn_device_batch *b, const lrnn_joined_phase *phase) {
    return (lrnn_row_task){.count = phase->row_count,
                           .segments = phase->segments,
                           .segment_count = phase->segment_count,
                           .scratch = b->scratch,
                           .is_bare = phase->has_arguments};
}

static void launch(const lrnn_device_batch *b, lrnn_device_kernel kernel, lrnn_row_task task) {
    if (!kernel.name)
        return;
    const lrnn_bindings bindings = lrnn_bindings_of(b);
    task.width = kernel.width;
    if (__builtin_mul_overflow(task.count, kernel.width, &task.threads))
        lrnn_fail(&b->heap->error, LRNN_NO_MEMORY, "an example needs over 2^32 threads of a device; set --neighbours");
    else
        lrnn_launch(b->device, kernel.name, &bindings, &task, sizeof task);
}

static void launch_on_pieces(const lrnn_device_batch *b, const lrnn_joined_phase *phase, lrnn_device_kernel kernel,
                             uint32_t list) {
    lrnn_row_task task = task_for(b, phase);
    task.list = list;
    task.over_pieces = true;
    task.count = phase->piece_counts[list];
    launch(b, kernel, task);
}

/* The pieces of long sums come first. */
static void launch_on_list(const lrnn_device_batch *b, const lrnn_joined_phase *phase, lrnn_device_kernel kernel,
                           uint32_t list) {
    launch_on_pieces(b, phase, kernel, list);
    launch(b, kernel, task_for(b, phase));
}

void lrnn_launch_on_items(const lrnn_device_batch *b, const char *kernel, double number) {
    lrnn_row_task task = task_for(b, &b->items);
    task.scratch = b->items.values;
    task.number = number;
    launch(b, (lrnn_device_kernel){kernel, 1}, task);
}

/* ---- Products. Each row of a phase is a column to the library ---- */

static lrnn_device_matrix rows_at(const lrnn_device_batch *b, uint64_t place, uint32_t size) {
    return (lrnn_device_matrix){b->memory.handle, place, lrnn_stride(size), false};
}

static lrnn_device_matrix matrix_of(const lrnn_device_batch *b, const lrnn_stage *stage, uint64_t copy) {
    return (lrnn_device_matrix){b->weights->buffer.handle, copy * b->weights->count + stage->weight,
                                lrnn_stride(stage->size), false};
}

static lrnn_device_matrix transposed(lrnn_device_matrix matrix) {
    matrix.is_transposed = true;
    return matrix;
}

static void product_forward(const lrnn_device_batch *b, const lrnn_joined_phase *phase) {
    const lrnn_stage *stage = &b->model->stages[phase->stage];
    lrnn_row_task task = task_for(b, phase);
    task.scratch = phase->inputs;
    if (phase->packs)
        launch(b, b->model->device_stages[phase->stage].forward, task);
    const uint64_t results = phase->has_arguments ? phase->adjoints : phase->values;
    lrnn_multiply_on_device(b->device, &(lrnn_device_product){.c = rows_at(b, results, stage->size),
                                                              .a = matrix_of(b, stage, LRNN_WEIGHTS),
                                                              .b = rows_at(b, phase->inputs, stage->input_size),
                                                              .rows = stage->size,
                                                              .inner = stage->input_size,
                                                              .cols = phase->row_count});
}

static void product_backward(const lrnn_device_batch *b, const lrnn_joined_phase *phase) {
    const lrnn_stage *stage = &b->model->stages[phase->stage];
    const lrnn_device_matrix adjoints = rows_at(b, phase->adjoints, stage->size);
    if (stage->weight >= b->model->first_learnable)
        lrnn_multiply_on_device(b->device,
                                &(lrnn_device_product){.c = matrix_of(b, stage, LRNN_GRADIENT),
                                                       .a = adjoints,
                                                       .b = transposed(rows_at(b, phase->inputs, stage->input_size)),
                                                       .rows = stage->size,
                                                       .inner = phase->row_count,
                                                       .cols = stage->input_size,
                                                       .adds = true});
    if (phase->sends)
        lrnn_multiply_on_device(b->device, &(lrnn_device_product){.c = rows_at(b, phase->messages, stage->input_size),
                                                                  .a = transposed(matrix_of(b, stage, LRNN_WEIGHTS)),
                                                                  .b = adjoints,
                                                                  .rows = stage->input_size,
                                                                  .inner = stage->size,
                                                                  .cols = phase->row_count});
}

/* ---- Passes ---- */

static void phase_forward(const lrnn_device_batch *b, const lrnn_joined_phase *phase) {
    const lrnn_device_stage *stage = &b->model->device_stages[phase->stage];
    lrnn_row_task task = task_for(b, phase);
    task.size = b->model->stages[phase->stage].size;
    if (stage->kind == LRNN_DEVICE_PRODUCT)
        product_forward(b, phase);
    else if (stage->kind == LRNN_DEVICE_SUM)
        launch_on_list(b, phase, stage->forward, LRNN_OPERANDS);
    else
        launch(b, stage->forward, task);
    if (phase->has_arguments) {
        lrnn_joined_phase for_values = *phase;
        for_values.has_arguments = false;
        phase_forward(b, &for_values);
        return;
    }
    launch(b, stage->function, task);
    if (b->model->may_hide_nan)
        launch(b, (lrnn_device_kernel){"lrnn_find_nan", task.size}, task);
}

void lrnn_forward_on_device(lrnn_device_batch *b) {
    for (uint32_t rank = b->joined.count; rank-- > 0;) {
        const lrnn_joined_phase *phase = &b->joined.items[rank];
        const bool is_there = b->has_constants && b->model->device_stages[phase->stage].kind == LRNN_DEVICE_DATA;
        if (phase->row_count > 0 && !is_there)
            phase_forward(b, phase);
    }
    b->has_constants = true;
}

static void phase_backward(const lrnn_device_batch *b, const lrnn_joined_phase *phase) {
    const lrnn_device_stage *stage = &b->model->device_stages[phase->stage];
    const lrnn_bindings bindings = lrnn_bindings_of(b);
    if (phase->gathers)
        launch_on_list(b, phase, stage->adjoint, LRNN_READ_BY);
    launch(b, stage->function_adjoint, task_for(b, phase));
    if (stage->kind == LRNN_DEVICE_PRODUCT)
        product_backward(b, phase);
    else if (phase->sends)
        launch_on_list(b, phase, stage->backward, LRNN_OPERANDS);
    for (uint32_t kind = 0; kind < 2; kind++) {
        lrnn_gradient_task task = phase->gradients[kind];
        task.gradient = (uint64_t)LRNN_GRADIENT * b->weights->count;
        launch_on_pieces(b, phase, stage->gradients[kind], LRNN_GRADIENT_OF_WEIGHTS + kind);
        lrnn_launch(b->device, "lrnn_add_gradient", &bindings, &task, sizeof task);
    }
}

void lrnn_backward_on_device(const lrnn_device_batch *b) {
    for (uint32_t rank = 0; rank < b->joined.count; rank++)
        if (b->joined.items[rank].learns)
            phase_backward(b, &b->joined.items[rank]);
}

/* ---- Sums and the status ---- */

/* Thread t reads number t before it writes there, and no other thread reads that one. */
void lrnn_fold_doubles(lrnn_device *device, const lrnn_bindings *bindings, uint64_t place, uint32_t count,
                       uint32_t goal) {
    for (uint32_t threads = 0; threads != 1; count = threads) {
        threads = count <= LONGEST_FOLD ? 1 : (count - 1) / LONGEST_FOLD + 1;
        const lrnn_fold_task task = {threads, count, threads == 1 ? goal : LRNN_FOLD_TO_MEMORY, .place = place};
        lrnn_launch(device, "lrnn_fold", bindings, &task, sizeof task);
    }
}

bool lrnn_reset_status(lrnn_device_batch *b, double loss_sum) {
    const lrnn_device_status status = {.loss_sum = loss_sum, .nan_name = LRNN_NONE};
    if (!lrnn_reserve_buffer(b->device, &b->heap->error, &b->status, sizeof status))
        return false;
    lrnn_send(b->device, &b->status, 0, &status, sizeof status);
    return true;
}

lrnn_device_status lrnn_read_status(const lrnn_device_batch *b) {
    lrnn_device_status status = {.nan_name = LRNN_NONE};
    lrnn_receive(b->device, &status, &b->status, 0, sizeof status);
    return status;
}

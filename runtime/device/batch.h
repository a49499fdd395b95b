/* Networks that go through a device together, as one schedule.
 *
 *     lrnn_begin_batch(&batch);
 *     lrnn_add_to_batch(&batch, &network, name, dropout_seed);      for each
 *     lrnn_join_batch(&batch);                                      join.c
 *     lrnn_forward_on_device(&batch);                               passes.c
 *     lrnn_launch_on_items(&batch, "lrnn_find_losses", scale);      or whatever else seeds the outputs
 *     lrnn_backward_on_device(&batch);
 *
 * From joining on, the calls go between lrnn_enter_device and lrnn_leave_device, and none waits for the device. */
#ifndef LRNN_DEVICE_BATCH_H
#define LRNN_DEVICE_BATCH_H

#include "device/device.h"
#include "device/network.h"

/* The parameter block, and after it the gradient and then Adam's two moments. Empty when zeroed. */
enum { LRNN_WEIGHTS, LRNN_GRADIENT, LRNN_MEAN, LRNN_VARIANCE, LRNN_COPIES };

typedef struct {
    lrnn_buffer buffer;
    uint32_t count; /* reals in each */
} lrnn_device_weights;

typedef struct {
    const lrnn_device_network *network;
    uint64_t serial, dropout_seed;
    uint32_t name;
    uint32_t areas; /* once it is joined: the word of the tables where the places of its areas start */
} lrnn_batch_member;

/* A phase of the batch. Places count reals of its memory. */
typedef struct {
    uint32_t stage;
    uint32_t segments, segment_count;
    uint32_t row_count, piece_counts[LRNN_LISTS];
    uint64_t operand_count;
    uint64_t values, adjoints, messages;
    uint64_t inputs;    /* of a matrix */
    bool packs;         /* they must first be copied there */
    bool gathers;       /* its adjoints, unless those of its readers serve as they lie */
    bool learns, sends; /* as some part does */
    bool has_arguments; /* if this is set after joining, a forward pass leaves those of its function as its adjoints */
    lrnn_gradient_task gradients[2];
} lrnn_joined_phase;

/* Ready when zeroed and given its first six fields, of which it borrows the last two. */
typedef struct {
    lrnn_heap *heap;
    lrnn_device *device;
    const lrnn_model *model;
    const lrnn_phases *phases;
    const lrnn_device_weights *weights;
    const lrnn_buffer *store; /* may be NULL */

    LRNN_ARRAY(lrnn_batch_member) members;
    uint64_t bytes, real_count; /* at most, that they take */
    lrnn_buffer memory, tables, status;

    /* Once it is joined. */
    LRNN_ARRAY(lrnn_joined_phase) joined; /* by the ranks of the phases, so outputs first. Some have no rows */
    lrnn_joined_phase items;              /* whose values are a double for each */
    uint64_t scratch;                     /* for the sums of pieces */
    uint32_t joined_count;                /* members, unless they have changed since */
    bool has_constants;                   /* a forward pass has written them */
    lrnn_words words;                     /* of the tables, but for the networks */
    lrnn_words parcel;                    /* of small networks, on their way */
    LRNN_ARRAY(uint64_t) keys;
} lrnn_device_batch;

/* Both go inside the device. The first gives back just its memory there, until it is joined again. */
void lrnn_rest_batch(lrnn_device_batch *batch);
void lrnn_free_batch(lrnn_device_batch *batch);

/* Moves a network's words to the batch's store, which has room from the word `*end` on. It goes inside the device. */
void lrnn_store_network(lrnn_device_network *network, const lrnn_device_batch *batch, uint64_t *end);

void lrnn_begin_batch(lrnn_device_batch *batch);

/* Whether the batch would still take no more than so many bytes. */
bool lrnn_fits_batch(const lrnn_device_batch *batch, const lrnn_device_network *network, uint64_t bytes);

/* It borrows the network until the batch is joined. `name` is what the status tells if it has a NaN. */
bool lrnn_add_to_batch(lrnn_device_batch *batch, const lrnn_device_network *network, uint32_t name,
                       uint64_t dropout_seed);

/* It costs next to nothing if the members are the same as last time. */
bool lrnn_join_batch(lrnn_device_batch *batch);

/* In reals. A library multiplies fastest from such places, and always in the same way. */
enum { LRNN_DEVICE_ALIGNMENT = 64 };

/* Returns the place of so many more, and moves the end on to the next such place. */
static inline uint64_t lrnn_take_aligned(uint64_t *end, uint64_t count) {
    const uint64_t place = *end;
    *end += (count + LRNN_DEVICE_ALIGNMENT - 1) / LRNN_DEVICE_ALIGNMENT * LRNN_DEVICE_ALIGNMENT;
    return place;
}

/* Where an area of a member lies in the memory. */
uint64_t lrnn_place_of_area(const lrnn_device_batch *batch, uint32_t member, uint32_t area);

lrnn_bindings lrnn_bindings_of(const lrnn_device_batch *batch);

/* ---- Passes ---- */

void lrnn_forward_on_device(lrnn_device_batch *batch);

/* From the seeds, it adds to the gradient. The values stay. */
void lrnn_backward_on_device(const lrnn_device_batch *batch);

/* Runs a kernel for rows with a thread for each item. Its task has the number, and the items' doubles as scratch. */
void lrnn_launch_on_items(const lrnn_device_batch *batch, const char *kernel, double number);

/* Adds up doubles that lie in the memory, in an order that depends only on their count. It overwrites some. */
void lrnn_fold_doubles(lrnn_device *device, const lrnn_bindings *bindings, uint64_t place, uint32_t count,
                       uint32_t goal);

/* The first starts a new sum of losses. The second waits for the device. */
bool lrnn_reset_status(lrnn_device_batch *batch, double loss_sum);
lrnn_device_status lrnn_read_status(const lrnn_device_batch *batch);

#endif

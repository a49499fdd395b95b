/* A layer's networks on a device, and its passes there. The items of a batch are members that share those networks.
 *
 *     lrnn_device_layer *layer = lrnn_device_layer_new(gpu, model, inputs, &input_ports, &output_ports);
 *     lrnn_add_layer_example(layer, schedule, number);             for each example
 *     lrnn_add_layer_query(layer, position, query);                for each of its queries
 *     lrnn_finish_device_layer(layer, example_count, usable_bytes);
 *     lrnn_run_device_layer(layer, parameters, &pass);             as often as wanted
 *
 * A batch that is too large for the device goes in several rounds. All calls enter the device by themselves. */
#ifndef LRNN_DEVICE_LAYER_H
#define LRNN_DEVICE_LAYER_H

#include "dataset/dataset.h"
#include "device/gpu.h"
#include "device/ports.h"
#include "engine/inputs.h"

/* Those of a row. Empty when zeroed. */
typedef struct {
    LRNN_ARRAY(lrnn_port_run) runs;
    uint32_t count, element_count;
} lrnn_ports;

bool lrnn_add_ports(lrnn_ports *ports, lrnn_heap *heap, uint64_t count, uint32_t size);

typedef struct lrnn_device_layer lrnn_device_layer;

/* It borrows all these, and is a user of `gpu`. `inputs` may be NULL. NULL if memory runs out. */
lrnn_device_layer *lrnn_device_layer_new(lrnn_gpu *gpu, const lrnn_model *model, const lrnn_inputs *inputs,
                                         const lrnn_ports *input_ports, const lrnn_ports *output_ports);
void lrnn_device_layer_free(lrnn_device_layer *layer);
lrnn_gpu *lrnn_gpu_of(const lrnn_device_layer *layer);

/* `number` is the example's in its data, from 0. The queries that have an output take those of the schedule in turn. */
bool lrnn_add_layer_example(lrnn_device_layer *layer, const lrnn_schedule *schedule, uint32_t number);
bool lrnn_add_layer_query(lrnn_device_layer *layer, uint32_t port, const lrnn_query *query);

/* `example_count` is that of the data. */
bool lrnn_finish_device_layer(lrnn_device_layer *layer, uint32_t example_count, uint64_t usable_bytes);

typedef struct {
    void *arrays[LRNN_PASS_ARRAYS]; /* those that it finds may be NULL. With adjoints, it goes backward */
    uint64_t batch, dropout_seed;
    uint64_t name; /* see lrnn_gpu_pass */
    void *stream;
    bool *is_spoiled; /* NULL, or where to say whether it met a NaN, which takes a wait */
} lrnn_device_pass;

bool lrnn_run_device_layer(lrnn_device_layer *layer, const lrnn_parameters *parameters, const lrnn_device_pass *pass);

#endif

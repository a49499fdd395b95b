/* Encodes the data first, since the header holds its checksum. */
#include "learn/weights_format.h"

#include "learn/format.h"
#include "learn/output_file.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    const lrnn_parameters *parameters;
    lrnn_heap *heap;
    lrnn_words tensors;
    text_buffer signature;
    unsigned char *data;
    size_t data_size;
    uint64_t checksum;
    char *header; /* from malloc */
    size_t header_size;
} weights_writer;

static size_t tensor_bytes(const lrnn_parameters *parameters, uint32_t tensor) {
    return (size_t)lrnn_size(parameters->tensors.items[tensor].weight->shape) * parameters->model->real_size;
}

static bool encode_tensor(weights_writer *writer, unsigned char *bytes, uint32_t tensor) {
    const lrnn_parameters *parameters = writer->parameters;
    const lrnn_weight *weight = parameters->tensors.items[tensor].weight;
    const uint32_t real_size = parameters->model->real_size;
    const char *name = lrnn_tensor_name(parameters, tensor);
    for (uint32_t i = 0; i < lrnn_size(weight->shape); i++) {
        const double value = lrnn_tensor_get(parameters, tensor, i);
        if (!isfinite(value) && !lrnn_is_constant(weight))
            return lrnn_fail(&writer->heap->error, LRNN_NAN, "weight '%s' is not finite, so nothing was saved", name);
        encode_real(bytes + (size_t)i * real_size, value, real_size);
    }
    writer->checksum += tensor_hash(name, bytes, tensor_bytes(parameters, tensor));
    return true;
}

static bool encode_data(weights_writer *writer) {
    for (uint32_t i = 0; i < writer->tensors.count; i++)
        writer->data_size += tensor_bytes(writer->parameters, writer->tensors.items[i]);
    unsigned char *bytes = writer->data = lrnn_allocate(writer->heap, writer->data_size);
    for (uint32_t i = 0; bytes && i < writer->tensors.count; i++) {
        if (!encode_tensor(writer, bytes, writer->tensors.items[i]))
            return false;
        bytes += tensor_bytes(writer->parameters, writer->tensors.items[i]);
    }
    return bytes;
}

static void print_header(FILE *out, const weights_writer *writer) {
    const lrnn_parameters *parameters = writer->parameters;
    const char *signature = writer->signature.items;
    fprintf(out, "{\"" METADATA "\":{\"format\":\"" FORMAT "\",\"version\":\"" VERSION "\",");
    fprintf(out, "\"checksum\":\"%s\",", in_hex(writer->checksum).text);
    fprintf(out, "\"fingerprint\":\"%s\",\"signature\":", fingerprint(signature).text);
    lrnn_put_json_string(out, signature, strlen(signature));
    fputc('}', out);
    size_t start = 0;
    for (uint32_t i = 0; i < writer->tensors.count; i++) {
        const uint32_t tensor = writer->tensors.items[i];
        const char *name = lrnn_tensor_name(parameters, tensor);
        const lrnn_shape shape = parameters->tensors.items[tensor].weight->shape;
        const size_t end = start + tensor_bytes(parameters, tensor);
        fputc(',', out);
        lrnn_put_json_string(out, name, strlen(name));
        fprintf(out, ":{\"dtype\":\"F%u\",\"shape\":[%u,%u],\"data_offsets\":[%zu,%zu]}",
                8 * parameters->model->real_size, shape.rows, shape.cols, start, end);
        start = end;
    }
    fputc('}', out);
    fprintf(out, "%*s", (int)(-ftell(out) & 7), ""); /* aligns the data, for readers that map it */
}

static bool encode_header(weights_writer *writer) {
    FILE *out = open_memstream(&writer->header, &writer->header_size);
    if (out) {
        print_header(out, writer);
        const bool is_whole = !ferror(out);
        if (fclose(out) == 0 && is_whole)
            return true;
    }
    return lrnn_fail(&writer->heap->error, LRNN_NO_MEMORY, "out of memory");
}

static bool write_file(const weights_writer *writer, const char *path) {
    unsigned char length[LENGTH_BYTES];
    encode_bits(length, writer->header_size, LENGTH_BYTES);
    const lrnn_chunk chunks[] = {
        {length, LENGTH_BYTES}, {writer->header, writer->header_size}, {writer->data, writer->data_size}};
    return lrnn_replace_file(&writer->heap->error, path, chunks, sizeof chunks / sizeof *chunks);
}

bool lrnn_save_weights(lrnn_heap *heap, const char *path, const lrnn_parameters *parameters) {
    weights_writer writer = {.parameters = parameters, .heap = heap};
    const bool is_saved = lrnn_known_tensors(&writer.tensors, heap, parameters) &&
                          join_signature(&writer.signature, heap, parameters->model) && encode_data(&writer) &&
                          encode_header(&writer) && write_file(&writer, path);
    free(writer.header);
    lrnn_release(heap, writer.data, writer.data_size);
    LRNN_FREE(heap, writer.signature);
    LRNN_FREE(heap, writer.tensors);
    return is_saved;
}

/* Writes weights files and checkpoints. The data is encoded first, since the header holds its checksum. */
#include "weights/format.h"

#include "base/format.h"
#include "base/output_file.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    const lrnn_parameters *parameters;
    lrnn_heap *heap;
    const lrnn_annex *annex; /* with no notes for plain weights */
    lrnn_words tensors;
    text_buffer signature, name;
    unsigned char *data;
    size_t data_size;
    uint64_t checksum;
    lrnn_text_file header;
} weights_writer;

/* One tensor of one block. The members' blocks come first, and then those of the annex. */
typedef struct {
    const char *name; /* good until the next piece; NULL if memory runs out */
    const lrnn_tensor *tensor;
    const void *block;
    size_t size;
    bool is_of_annex;
} piece;

bool lrnn_join_signature(text_buffer *text, lrnn_heap *heap, const lrnn_model *model) {
    size_t size = strlen(model->signature) + 2;
    for (uint32_t i = 0; i < model->predicate_count; i++)
        size += model->predicates[i].signature ? strlen(model->predicates[i].signature) + 1 : 0;
    for (uint32_t i = 0; i < model->written_rule_count; i++)
        size += strlen(model->rules[i].signature) + 1;
    if (!lrnn_grow(heap, &text->items, &text->capacity, size, 1))
        return false;
    char *end = stpcpy(stpcpy(text->items, model->signature), "\n");
    for (uint32_t i = 0; i < model->predicate_count; i++) {
        const lrnn_predicate *p = &model->predicates[i];
        if (!p->signature)
            continue;
        end = stpcpy(stpcpy(end, p->signature), "\n");
        for (uint32_t rule = p->first_rule; rule != LRNN_NONE; rule = model->rules[rule].next_rule)
            end = stpcpy(stpcpy(end, model->rules[rule].signature), "\n");
    }
    return true;
}

static void encode_real(unsigned char *bytes, double value, uint32_t real_size) {
    uint64_t double_bits;
    uint32_t float_bits;
    memcpy(&double_bits, &value, sizeof double_bits);
    memcpy(&float_bits, &(float){(float)value}, sizeof float_bits);
    if (real_size == sizeof(double))
        encode_bits(bytes, double_bits, sizeof double_bits);
    else
        encode_bits(bytes, float_bits, sizeof float_bits);
}

static size_t block_count(const weights_writer *writer) {
    return (size_t)writer->parameters->members + writer->annex->block_count;
}

static size_t piece_count(const weights_writer *writer) {
    return writer->tensors.count * block_count(writer);
}

static size_t tensor_bytes(const lrnn_parameters *parameters, uint32_t tensor) {
    return (size_t)lrnn_size(parameters->tensors.items[tensor].weight->shape) * parameters->model->real_size;
}

static piece piece_at(weights_writer *writer, size_t index) {
    const lrnn_parameters *parameters = writer->parameters;
    const uint32_t tensor = writer->tensors.items[index % writer->tensors.count];
    const uint32_t number = (uint32_t)(index / writer->tensors.count);
    const bool is_of_annex = number >= parameters->members;
    char prefix[LRNN_NUMBER_BYTES] = "";
    if (number > 0 && !is_of_annex)
        snprintf(prefix, sizeof prefix, MEMBER_PREFIX, number + 1);
    const lrnn_annex_block block = is_of_annex ? writer->annex->blocks[number - parameters->members]
                                               : (lrnn_annex_block){prefix, lrnn_member_values(parameters, number)};
    const char *name = lrnn_tensor_name(parameters, tensor);
    const bool has_room = LRNN_RESERVE(writer->heap, writer->name, strlen(block.prefix) + strlen(name) + 1);
    if (has_room)
        stpcpy(stpcpy(writer->name.items, block.prefix), name);
    return (piece){has_room ? writer->name.items : NULL, &parameters->tensors.items[tensor], block.values,
                   tensor_bytes(parameters, tensor), is_of_annex};
}

static size_t order_bytes(const weights_writer *writer) {
    return writer->annex->order ? writer->annex->order->count * sizeof(uint32_t) : 0;
}

static bool encode_piece(weights_writer *writer, unsigned char *bytes, piece p) {
    const lrnn_weight *weight = p.tensor->weight;
    const uint32_t real_size = writer->parameters->model->real_size;
    for (uint32_t i = 0; i < lrnn_size(weight->shape); i++) {
        const double value =
            lrnn_get_real(p.block, (size_t)p.tensor->offset + lrnn_weight_slot(weight->shape, i), real_size);
        if (!isfinite(value) && !lrnn_is_constant(weight) && !p.is_of_annex)
            return lrnn_fail(&writer->heap->error, LRNN_NAN, "weight '%s' is not finite, so nothing was saved", p.name);
        encode_real(bytes + (size_t)i * real_size, value, real_size);
    }
    writer->checksum += tensor_hash(p.name, bytes, p.size);
    return true;
}

static bool encode_data(weights_writer *writer) {
    const lrnn_words *order = writer->annex->order;
    for (uint32_t i = 0; i < writer->tensors.count; i++)
        writer->data_size += tensor_bytes(writer->parameters, writer->tensors.items[i]);
    writer->data_size = writer->data_size * block_count(writer) + order_bytes(writer);
    unsigned char *bytes = writer->data = lrnn_allocate(writer->heap, writer->data_size);
    for (size_t i = 0; bytes && i < piece_count(writer); i++) {
        const piece p = piece_at(writer, i);
        if (!p.name || !encode_piece(writer, bytes, p))
            return false;
        bytes += p.size;
    }
    if (!bytes || !order)
        return bytes;
    for (size_t i = 0; i < order->count; i++)
        encode_bits(bytes + i * sizeof(uint32_t), order->items[i], sizeof(uint32_t));
    writer->checksum += tensor_hash(ORDER, bytes, order_bytes(writer));
    return true;
}

static void print_member(FILE *out, const char *key, const char *value) {
    fprintf(out, ",\"%s\":", key);
    lrnn_put_json_string(out, value, strlen(value));
}

static const char *spell_queries(char *text, const lrnn_provenance *provenance) {
    char *end = stpcpy(text, "");
    for (uint32_t i = 0; i < provenance->count; i++)
        end = stpcpy(end, in_hex(provenance->queries[i]).text);
    return text;
}

/* The seal is a sum over members, so the hashes of these are just added to the seal of the notes. */
static void print_metadata(FILE *out, const weights_writer *writer) {
    const hex_hash checksum = in_hex(writer->checksum), print = fingerprint(writer->signature.items);
    const lrnn_provenance *provenance = &writer->parameters->provenance;
    const hex_hash recipe = in_hex(provenance->recipe);
    char queries[LRNN_SKETCH_SIZE * HASH_DIGITS + 1], size[LRNN_NUMBER_BYTES];
    snprintf(size, sizeof size, "%u", writer->parameters->members);
    json_t *notes = writer->annex->notes;
    const char *const members[][2] = {{"version", VERSION},
                                      {"checksum", checksum.text},
                                      {"fingerprint", print.text},
                                      {"signature", writer->signature.items},
                                      {RECIPE, provenance->recipe ? recipe.text : NULL},
                                      {QUERIES, provenance->count ? spell_queries(queries, provenance) : NULL},
                                      {MEMBERS, writer->parameters->members > 1 ? size : NULL},
                                      {ANNEX, notes ? ANNEX_VERSION : NULL}};
    uint64_t seal = member_hash("format", FORMAT);
    fputs("{\"format\":\"" FORMAT "\"", out);
    for (size_t i = 0; i < sizeof members / sizeof *members; i++) {
        if (!members[i][1])
            continue;
        print_member(out, members[i][0], members[i][1]);
        seal += member_hash(members[i][0], members[i][1]);
    }
    for (void *at = json_object_iter(notes); at; at = json_object_iter_next(notes, at))
        print_member(out, json_object_iter_key(at), json_string_value(json_object_iter_value(at)));
    if (notes)
        print_member(out, SEAL, in_hex(seal + seal_of(notes)).text);
    fputc('}', out);
}

/* Returns where its data ends. */
static size_t print_entry(FILE *out, const char *name, char kind, uint32_t size, lrnn_shape shape, size_t start) {
    const size_t end = start + (size_t)lrnn_size(shape) * size;
    fputc(',', out);
    lrnn_put_json_string(out, name, strlen(name));
    fprintf(out, ":{\"dtype\":\"%c%u\",\"shape\":[%u,%u],\"data_offsets\":[%zu,%zu]}", kind, 8 * size, shape.rows,
            shape.cols, start, end);
    return end;
}

/* Encoding the data has made room for every name. */
static void print_header(FILE *out, weights_writer *writer) {
    fputs("{\"" METADATA "\":", out);
    print_metadata(out, writer);
    size_t start = 0;
    for (size_t i = 0; i < piece_count(writer); i++) {
        const piece p = piece_at(writer, i);
        start = print_entry(out, p.name, 'F', writer->parameters->model->real_size, p.tensor->weight->shape, start);
    }
    if (writer->annex->order)
        print_entry(out, ORDER, 'U', sizeof(uint32_t), (lrnn_shape){writer->annex->order->count, 1}, start);
    fputc('}', out);
    fprintf(out, "%*s", (int)(-ftell(out) & 7), ""); /* aligns the data, for readers that map it */
}

static bool encode_header(weights_writer *writer) {
    if (!lrnn_open_text_file(&writer->header, &writer->heap->error))
        return false;
    print_header(writer->header.out, writer);
    return lrnn_close_text_file(&writer->header, &writer->heap->error);
}

/* Another program may have saved it again, with its metadata in any order. */
static bool is_weights_file(const char *bytes, size_t size) {
    return size > LENGTH_BYTES && bytes[LENGTH_BYTES - 1] == 0 && bytes[LENGTH_BYTES] == '{' &&
           lrnn_bytes_contain(bytes, size, "\"lrnn-weights\"");
}

const lrnn_file_kind lrnn_weights_kind = {.name = "a weights file of lrnnc", .recognises = is_weights_file};

static bool write_file(const weights_writer *writer, const char *path) {
    unsigned char length[LENGTH_BYTES];
    encode_bits(length, writer->header.length, LENGTH_BYTES);
    const lrnn_piece chunks[] = {
        {length, LENGTH_BYTES}, {writer->header.text, writer->header.length}, {writer->data, writer->data_size}};
    return lrnn_replace_file(&writer->heap->error, path, &lrnn_weights_kind, chunks, sizeof chunks / sizeof *chunks);
}

bool lrnn_save_with_annex(lrnn_heap *heap, const char *path, const lrnn_parameters *parameters,
                          const lrnn_annex *annex) {
    weights_writer writer = {.parameters = parameters, .heap = heap, .annex = annex};
    bool ok = lrnn_known_tensors(&writer.tensors, heap, parameters);
    ok = ok && lrnn_join_signature(&writer.signature, heap, parameters->model);
    ok = ok && encode_data(&writer);
    ok = ok && encode_header(&writer);
    ok = ok && write_file(&writer, path);
    free(writer.header.text);
    lrnn_release(heap, writer.data, writer.data_size);
    LRNN_FREE(heap, writer.signature);
    LRNN_FREE(heap, writer.name);
    LRNN_FREE(heap, writer.tensors);
    return ok;
}

bool lrnn_save_weights(lrnn_heap *heap, const char *path, const lrnn_parameters *parameters) {
    return lrnn_save_with_annex(heap, path, parameters, &(lrnn_annex){0});
}

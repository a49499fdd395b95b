/* A safetensors file is the length of its header in 8 bytes, the header in JSON, then the tensors with no gap.
 * Numbers are little-endian and tensors row-major. What we add stands in the header's string table, __metadata__. */
#include "learn/weights_file.h"

#include "learn/format.h"
#include "learn/output_file.h"

#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define METADATA "__metadata__"
#define FORMAT "lrnn-weights"
#define VERSION "1"
#define UNCHECKED "none"
#define LENGTH_BYTES 8

typedef LRNN_ARRAY(char) text_buffer;

typedef struct {
    char text[17];
} hex_hash;

/* ---- What saving and loading share ---- */

static hex_hash in_hex(uint64_t hash) {
    hex_hash hex;
    snprintf(hex.text, sizeof hex.text, "%016" PRIx64, hash);
    return hex;
}

static hex_hash fingerprint(const char *signature) {
    return in_hex(XXH3_64bits(signature, strlen(signature)));
}

/* The checksum is the sum of these, so that a tool may reorder the tensors. */
static uint64_t tensor_hash(const char *name, const unsigned char *bytes, size_t size) {
    return XXH3_64bits_withSeed(bytes, size, XXH3_64bits(name, strlen(name)));
}

/* Each line ends in a newline. */
static bool join_signature(text_buffer *text, lrnn_heap *heap, const lrnn_model *model) {
    size_t size = 1;
    for (uint32_t i = 0; i < model->signature_count; i++)
        size += strlen(model->signature[i]) + 1;
    if (!LRNN_RESERVE(heap, *text, size))
        return false;
    char *end = stpcpy(text->items, "");
    for (uint32_t i = 0; i < model->signature_count; i++)
        end = stpcpy(stpcpy(end, model->signature[i]), "\n");
    return true;
}

/* Such a weight's value is part of the template, which may have it more exactly than a file does. */
static bool is_constant(const lrnn_weight *weight) {
    return !weight->learnable && weight->values;
}

static void encode_bits(unsigned char *bytes, uint64_t bits, uint32_t size) {
    for (uint32_t i = 0; i < size; i++)
        bytes[i] = (unsigned char)(bits >> 8 * i);
}

static uint64_t decode_bits(const unsigned char *bytes, uint32_t size) {
    uint64_t bits = 0;
    for (uint32_t i = 0; i < size; i++)
        bits |= (uint64_t)bytes[i] << 8 * i;
    return bits;
}

typedef union {
    float real;
    uint32_t bits;
} float_bits;

typedef union {
    double real;
    uint64_t bits;
} double_bits;

static void encode_real(unsigned char *bytes, double value, uint32_t real_size) {
    if (real_size == sizeof(double))
        encode_bits(bytes, (double_bits){.real = value}.bits, sizeof(double));
    else
        encode_bits(bytes, (float_bits){.real = (float)value}.bits, sizeof(float));
}

static double decode_real(const unsigned char *bytes, uint32_t real_size) {
    if (real_size == sizeof(double))
        return (double_bits){.bits = decode_bits(bytes, sizeof(double))}.real;
    return (float_bits){.bits = (uint32_t)decode_bits(bytes, sizeof(float))}.real;
}

/* ---- Saving ---- */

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
        if (!isfinite(value) && !is_constant(weight))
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

/* Streamed, since a tree of JSON values would take a kilobyte for each embedded atom. */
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

/* ---- Loading ---- */

typedef struct {
    lrnn_parameters *parameters;
    lrnn_heap *heap;
    const char *path;
    FILE *file;
    text_buffer signature; /* the template's */
    text_buffer header_text;
    json_t *header;
    LRNN_ARRAY(unsigned char) bytes; /* of one tensor */
    uint64_t position;               /* in the data */
    uint64_t checksum;
    const char *unusable; /* the first tensor with a value that is not finite */
} weights_reader;

typedef struct {
    const char *name;
    uint32_t tensor, real_size;
    uint64_t start, size;
} stored_tensor;

typedef LRNN_ARRAY(stored_tensor) stored_tensors;

__attribute__((format(printf, 2, 3))) static bool refuse(const weights_reader *reader, const char *format, ...) {
    char cause[sizeof reader->heap->error.message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    return lrnn_fail(&reader->heap->error, LRNN_BAD_INPUT, "%s: error: %s", reader->path, cause);
}

static bool cannot_read(const weights_reader *reader) {
    return lrnn_fail(&reader->heap->error, LRNN_IO_ERROR, "%s: error: cannot read it: %s", reader->path,
                     strerror(errno));
}

static bool read_bytes(const weights_reader *reader, void *bytes, size_t size) {
    if (fread(bytes, 1, size, reader->file) == size)
        return true;
    return ferror(reader->file) ? cannot_read(reader) : refuse(reader, "the weights file is truncated");
}

static bool read_header(weights_reader *reader) {
    unsigned char start[LENGTH_BYTES + 1];
    if (!read_bytes(reader, start, sizeof start))
        return false;
    const uint64_t size = decode_bits(start, LENGTH_BYTES);
    if (start[LENGTH_BYTES] != '{' || size == 0 || size > INT32_MAX)
        return refuse(reader, "not a weights file: it is not in the safetensors format");
    text_buffer *text = &reader->header_text;
    if (!LRNN_PUSH(reader->heap, *text, '{'))
        return false;
    while (text->count < size) { /* in steps, so that a damaged length claims no memory */
        const uint32_t step = size - text->count < text->count ? (uint32_t)size - text->count : text->count;
        if (!LRNN_RESERVE(reader->heap, *text, text->count + step) ||
            !read_bytes(reader, text->items + text->count, step))
            return false;
        text->count += step;
    }
    json_error_t error;
    reader->header = json_loadb(text->items, text->count, JSON_REJECT_DUPLICATES, &error);
    return reader->header || refuse(reader, "the weights file is damaged: in its header, %s", error.text);
}

/* Empty if it is missing. */
static const char *metadata(const weights_reader *reader, const char *key) {
    const char *value = json_string_value(json_object_get(json_object_get(reader->header, METADATA), key));
    return value ? value : "";
}

static const char *after_line(const char *line) {
    line += strcspn(line, "\n");
    return line + (*line == '\n');
}

/* The first line of `text` that `other` lacks, or NULL. A JSON object serves as the set of lines. */
static const char *first_line_missing(const char *text, const char *other) {
    json_t *lines = json_object();
    for (; *other; other = after_line(other))
        json_object_setn_new_nocheck(lines, other, strcspn(other, "\n"), json_null());
    while (*text && json_object_getn(lines, text, strcspn(text, "\n")))
        text = after_line(text);
    json_decref(lines);
    return *text ? text : NULL;
}

static int shown_length(const char *line) {
    const size_t length = strcspn(line, "\n"), most = 350;
    return (int)(length < most ? length : most);
}

static bool refuse_template(const weights_reader *reader, const char *stored) {
    const char *ours = first_line_missing(reader->signature.items, stored);
    const char *theirs = first_line_missing(stored, reader->signature.items);
    const char *name = reader->parameters->model->name;
    if (!ours && !theirs)
        return refuse(reader, "these weights belong to another template: %s orders or repeats its rules differently",
                      name);
    return refuse(reader, "these weights belong to another template than %s%s%.*s%s%.*s", name,
                  ours ? "\n  only the template has: " : "", ours ? shown_length(ours) : 0, ours ? ours : "",
                  theirs ? "\n  only the weights have: " : "", theirs ? shown_length(theirs) : 0, theirs ? theirs : "");
}

static bool check_metadata(const weights_reader *reader) {
    const char *version = metadata(reader, "version"), *signature = metadata(reader, "signature");
    if (strcmp(metadata(reader, "format"), FORMAT) != 0)
        return refuse(reader, "not a weights file of lrnnc: its metadata lacks the format '" FORMAT "'");
    if (strcmp(version, VERSION) != 0)
        return refuse(reader, "the weights have format version '%s', but this release reads only " VERSION, version);
    if (strcmp(metadata(reader, "fingerprint"), fingerprint(signature).text) != 0)
        return refuse(reader, "the weights file is damaged: its fingerprint does not match its signature");
    return strcmp(signature, reader->signature.items) == 0 || refuse_template(reader, signature);
}

static bool describe_tensor(stored_tensor *stored, const weights_reader *reader, const char *name, json_t *entry) {
    lrnn_parameters *parameters = reader->parameters;
    const uint32_t tensor = lrnn_require_tensor(parameters, name);
    if (parameters->heap.error.status != LRNN_OK)
        return lrnn_fail(&reader->heap->error, parameters->heap.error.status, "%s", parameters->heap.error.message);
    if (tensor == LRNN_NONE)
        return refuse(reader, "the template has no weight '%s'", name);
    const lrnn_shape shape = parameters->tensors.items[tensor].weight->shape;
    const char *type;
    json_int_t rows, cols, start, end;
    if (json_unpack(entry, "{s:s, s:[II!], s:[II!]}", "dtype", &type, "shape", &rows, &cols, "data_offsets", &start,
                    &end) != 0)
        return refuse(reader, "tensor '%s' needs a dtype, a shape of two axes, and data_offsets", name);
    if (rows != shape.rows || cols != shape.cols)
        return refuse(reader, "tensor '%s' has the shape (%lld,%lld), but the template's is (%u,%u)", name,
                      (long long)rows, (long long)cols, shape.rows, shape.cols);
    const uint32_t real_size = strcmp(type, "F32") == 0 ? sizeof(float) : strcmp(type, "F64") == 0 ? sizeof(double) : 0;
    if (!real_size)
        return refuse(reader, "tensor '%s' has the dtype %s, but must be F32 or F64", name, type);
    *stored = (stored_tensor){name, tensor, real_size, start, (uint64_t)lrnn_size(shape) * real_size};
    return (start >= 0 && end >= start && (uint64_t)(end - start) == stored->size) ||
           refuse(reader, "the weights file is damaged: tensor '%s' has the wrong size", name);
}

static int compare_starts(const void *a, const void *b) {
    const uint64_t first = ((const stored_tensor *)a)->start, second = ((const stored_tensor *)b)->start;
    return (first > second) - (first < second);
}

/* In the order of their data. */
static bool list_tensors(stored_tensors *list, const weights_reader *reader) {
    const lrnn_model *model = reader->parameters->model;
    for (uint32_t i = 0; i < model->weight_count; i++)
        if (!json_object_get(reader->header, model->weights[i].name))
            return refuse(reader, "the file lacks the weight '%s'", model->weights[i].name);
    if (!LRNN_RESERVE(reader->heap, *list, json_object_size(reader->header)))
        return false;
    const char *name;
    json_t *entry;
    json_object_foreach(reader->header, name, entry) {
        if (strcmp(name, METADATA) != 0 && !describe_tensor(&list->items[list->count++], reader, name, entry))
            return false;
    }
    if (list->count > 1)
        qsort(list->items, list->count, sizeof *list->items, compare_starts);
    return true;
}

static bool read_tensor(weights_reader *reader, const stored_tensor *stored) {
    if (stored->start != reader->position)
        return refuse(reader, "the weights file is damaged: tensor '%s' is out of place", stored->name);
    if (!LRNN_RESERVE(reader->heap, reader->bytes, stored->size) ||
        !read_bytes(reader, reader->bytes.items, stored->size))
        return false;
    reader->position += stored->size;
    reader->checksum += tensor_hash(stored->name, reader->bytes.items, stored->size);
    lrnn_parameters *parameters = reader->parameters;
    lrnn_tensor *tensor = &parameters->tensors.items[stored->tensor];
    tensor->is_known = true;
    for (uint32_t i = 0; !is_constant(tensor->weight) && i < lrnn_size(tensor->weight->shape); i++) {
        const double value = decode_real(reader->bytes.items + (size_t)i * stored->real_size, stored->real_size);
        lrnn_tensor_set(parameters, stored->tensor, i, value);
        if (!reader->unusable && !isfinite(parameters->model->real_size == sizeof(float) ? (float)value : value))
            reader->unusable = stored->name;
    }
    return true;
}

static bool check_data(const weights_reader *reader) {
    const char *checksum = metadata(reader, "checksum");
    if (fgetc(reader->file) != EOF)
        return refuse(reader, "the weights file is damaged: it goes on past its last tensor");
    if (strcmp(checksum, UNCHECKED) != 0 && strcmp(checksum, in_hex(reader->checksum).text) != 0)
        return refuse(reader, "the weights file is damaged or was altered: its checksum does not match");
    return !reader->unusable ||
           refuse(reader, "tensor '%s' has a value that is not finite in this model's precision", reader->unusable);
}

bool lrnn_load_weights(lrnn_parameters *parameters, lrnn_heap *heap, const char *path) {
    weights_reader reader = {.parameters = parameters, .heap = heap, .path = path, .file = fopen(path, "rb")};
    if (!reader.file)
        return cannot_read(&reader);
    stored_tensors list = {0};
    bool is_sound = join_signature(&reader.signature, heap, parameters->model) && read_header(&reader) &&
                    check_metadata(&reader) && list_tensors(&list, &reader);
    for (uint32_t i = 0; is_sound && i < list.count; i++)
        is_sound = read_tensor(&reader, &list.items[i]);
    is_sound = is_sound && check_data(&reader);
    LRNN_FREE(heap, list);
    LRNN_FREE(heap, reader.bytes);
    json_decref(reader.header);
    LRNN_FREE(heap, reader.header_text);
    LRNN_FREE(heap, reader.signature);
    fclose(reader.file);
    return is_sound;
}

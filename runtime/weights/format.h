/* What saving and loading weights share, and only they include.
 *
 * A safetensors file is the length of its header in 8 bytes, the header in JSON, then the tensors with no gap.
 * Numbers are little-endian and tensors row-major. What we add stands in the header's string table, __metadata__. */
#ifndef LRNN_WEIGHTS_FORMAT_H
#define LRNN_WEIGHTS_FORMAT_H

#include "weights/file.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define METADATA "__metadata__"
#define FORMAT "lrnn-weights"
#define VERSION "1"
#define UNCHECKED "none"
#define LENGTH_BYTES 8
#define RECIPE "trained.recipe"
#define QUERIES "trained.queries"
#define HASH_DIGITS 16

#define ANNEX "checkpoint" /* the key of its version */
#define ANNEX_VERSION "1"
#define SEAL "seal"
#define ANNEX_MARK '#'
#define ORDER "#order"

typedef LRNN_ARRAY(char) text_buffer;

typedef struct {
    char text[HASH_DIGITS + 1];
} hex_hash;

static inline hex_hash in_hex(uint64_t hash) {
    hex_hash hex;
    snprintf(hex.text, sizeof hex.text, "%016" PRIx64, hash);
    return hex;
}

static inline hex_hash fingerprint(const char *signature) {
    return in_hex(XXH3_64bits(signature, strlen(signature)));
}

/* The checksum is the sum of these, so that a tool may reorder the tensors. */
static inline uint64_t tensor_hash(const char *name, const unsigned char *bytes, size_t size) {
    return XXH3_64bits_withSeed(bytes, size, XXH3_64bits(name, strlen(name)));
}

static inline uint64_t member_hash(const char *key, const char *value) {
    return tensor_hash(key, (const unsigned char *)value, strlen(value));
}

/* A checkpoint's seal covers the rest of its metadata, and through the checksum there, its tensors. */
static inline uint64_t seal_of(json_t *metadata) {
    uint64_t sum = 0;
    for (void *at = json_object_iter(metadata); at; at = json_object_iter_next(metadata, at)) {
        const char *key = json_object_iter_key(at), *value = json_string_value(json_object_iter_value(at));
        sum += value && strcmp(key, SEAL) != 0 ? member_hash(key, value) : 0;
    }
    return sum;
}

/* Each line ends in a newline. */
static inline bool join_signature(text_buffer *text, lrnn_heap *heap, const lrnn_model *model) {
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

static inline void encode_bits(unsigned char *bytes, uint64_t bits, uint32_t size) {
    for (uint32_t i = 0; i < size; i++)
        bytes[i] = (unsigned char)(bits >> 8 * i);
}

static inline uint64_t decode_bits(const unsigned char *bytes, uint32_t size) {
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

static inline void encode_real(unsigned char *bytes, double value, uint32_t real_size) {
    if (real_size == sizeof(double))
        encode_bits(bytes, (double_bits){.real = value}.bits, sizeof(double));
    else
        encode_bits(bytes, (float_bits){.real = (float)value}.bits, sizeof(float));
}

static inline double decode_real(const unsigned char *bytes, uint32_t real_size) {
    if (real_size == sizeof(double))
        return (double_bits){.bits = decode_bits(bytes, sizeof(double))}.real;
    return (float_bits){.bits = (uint32_t)decode_bits(bytes, sizeof(float))}.real;
}

#endif

/* The format of weights files, for the code in this folder.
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

/* An ensemble states its size. The tensors of members 2 and on have a prefix, as in `#2:h/1.rule1.head`. */
#define MEMBERS "members"
#define MEMBER_PREFIX "#%u:"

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

/* The signature of a whole model, which tells whether weights are its own. Each line ends in a newline. */
bool lrnn_join_signature(text_buffer *text, lrnn_heap *heap, const lrnn_model *model);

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

#endif

/* Digests of content, by XXH3. They tell apart what differs by accident, not what was forged. */
#ifndef LRNN_DIGEST_H
#define LRNN_DIGEST_H

#include "base/memory.h"

typedef struct {
    uint64_t low, high;
} lrnn_digest;

static inline bool lrnn_same_digest(lrnn_digest a, lrnn_digest b) {
    return a.low == b.low && a.high == b.high;
}

/* Makes `digest` stand for these bytes after what it stood for. */
void lrnn_digest_bytes(lrnn_digest *digest, const void *bytes, size_t size);

/* NULL differs from every text. */
void lrnn_digest_text(lrnn_digest *digest, const char *text);

/* The same for the first `size` bytes of a file, read on several threads. False if they cannot all be read. */
bool lrnn_digest_file(lrnn_digest *digest, int file, uint64_t size, uint32_t threads);

/* Of the sources of this runtime that bear on ground networks. The Makefile writes it. */
extern const char lrnn_runtime_digest[];

#endif

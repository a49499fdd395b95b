#include "scale/digest.h"

#include "data/spill.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { PIECE_SIZE = 32 << 10, PIECES_PER_THREAD = 64 };

void lrnn_digest_bytes(lrnn_digest *digest, const void *bytes, size_t size) {
    const XXH128_hash_t own = XXH3_128bits(bytes, size);
    const uint64_t both[] = {digest->low, digest->high, own.low64, own.high64};
    const XXH128_hash_t joint = XXH3_128bits(both, sizeof both);
    *digest = (lrnn_digest){joint.low64, joint.high64};
}

void lrnn_digest_text(lrnn_digest *digest, const char *text) {
    lrnn_digest_bytes(digest, text ? text : "", text ? strlen(text) + 1 : 0);
}

/* Each piece is digested with its place, so their digests can be added up in any order. */
bool lrnn_digest_file(lrnn_digest *digest, int file, uint64_t size, uint32_t threads) {
    const uint64_t pieces = (size + PIECE_SIZE - 1) / PIECE_SIZE;
    uint64_t low = 0, high = 0;
    bool is_read = true;
    threads = threads > 1 && pieces > PIECES_PER_THREAD ? threads : 1;
#pragma omp parallel for num_threads(threads) schedule(static) reduction(+ : low, high) reduction(&& : is_read)
    for (uint64_t i = 0; i < pieces; i++) {
        char bytes[PIECE_SIZE];
        const size_t length = i + 1 < pieces ? PIECE_SIZE : size - i * PIECE_SIZE;
        lrnn_digest piece = {i, size};
        is_read = is_read && lrnn_read_at(bytes, file, i * PIECE_SIZE, length) == (ptrdiff_t)length;
        if (is_read)
            lrnn_digest_bytes(&piece, bytes, length);
        low += piece.low;
        high += piece.high;
    }
    (void)threads; /* without OpenMP */
    lrnn_digest_bytes(digest, &(lrnn_digest){low, high}, sizeof(lrnn_digest));
    return is_read;
}

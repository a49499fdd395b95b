/* Digests of bytes, and of whole files on several threads. */
#include "dataset/digest.h"

#include "base/spill.h"
#include "base/threads.h"

#include <stdatomic.h>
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

typedef struct {
    int file;
    uint64_t size, pieces;
    uint32_t threads;
    _Atomic uint64_t low, high;
    atomic_bool has_failed;
} file_digest;

/* Each piece is digested with its place, so their digests can be added up in any order. */
static void digest_pieces(void *user, uint32_t thread) {
    file_digest *job = user;
    const uint64_t end = lrnn_share_start(job->pieces, thread + 1, job->threads);
    for (uint64_t i = lrnn_share_start(job->pieces, thread, job->threads); i < end; i++) {
        char bytes[PIECE_SIZE];
        const size_t length = i + 1 < job->pieces ? PIECE_SIZE : job->size - i * PIECE_SIZE;
        if (lrnn_read_at(bytes, job->file, i * PIECE_SIZE, length) != (ptrdiff_t)length) {
            job->has_failed = true;
            return;
        }
        lrnn_digest piece = {i, job->size};
        lrnn_digest_bytes(&piece, bytes, length);
        job->low += piece.low;
        job->high += piece.high;
    }
}

bool lrnn_digest_file(lrnn_digest *digest, int file, uint64_t size, uint32_t threads) {
    file_digest job = {.file = file, .size = size, .pieces = (size + PIECE_SIZE - 1) / PIECE_SIZE};
    job.threads = threads > 1 && job.pieces > PIECES_PER_THREAD ? threads : 1;
    lrnn_run_threads(job.threads, digest_pieces, &job);
    lrnn_digest_bytes(digest, &(lrnn_digest){job.low, job.high}, sizeof(lrnn_digest));
    return !job.has_failed;
}

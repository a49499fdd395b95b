/* Unpacks a source that turns out to be gzip, and passes any other through.
 *
 * Not gzread, which waits for a full buffer on a pipe and takes a file that was cut short for a whole one. */
#include "data/stream.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#ifdef LRNN_PREDICTOR
#error "predictors do without zlib"
#endif

enum { GZIP_FIRST_BYTE = 0x1f, GZIP_WINDOW_BITS = 16 + MAX_WBITS, GZIP_BUFFER_SIZE = 32 << 10 };

typedef struct {
    lrnn_source inner;
    enum { GZIP_UNREAD, GZIP_PLAIN, GZIP_IN_MEMBER, GZIP_AFTER_MEMBER } state;
    z_stream stream;
    unsigned char packed[GZIP_BUFFER_SIZE];
} gzip_source;

static ptrdiff_t fail_with(int cause) {
    errno = cause;
    return -1;
}

/* Files that were joined with cat have several members. */
static ptrdiff_t unpack(gzip_source *source, char *buffer, uInt size) {
    z_stream *stream = &source->stream;
    stream->next_out = (Bytef *)buffer;
    stream->avail_out = size;
    for (;;) {
        if (source->state == GZIP_AFTER_MEMBER && stream->avail_in > 0 && inflateReset(stream) == Z_OK)
            source->state = GZIP_IN_MEMBER;
        const int status = source->state == GZIP_IN_MEMBER ? inflate(stream, Z_NO_FLUSH) : Z_OK;
        if (status == Z_STREAM_END)
            source->state = GZIP_AFTER_MEMBER;
        else if (status != Z_OK && status != Z_BUF_ERROR)
            return fail_with(status == Z_MEM_ERROR ? ENOMEM : EBADMSG);
        if (stream->avail_out < size)
            return (ptrdiff_t)(size - stream->avail_out);
        if (stream->avail_in > 0)
            continue;
        const ptrdiff_t count = source->inner.read(source->inner.user, (char *)source->packed, sizeof source->packed);
        if (count <= 0)
            return count == 0 && source->state == GZIP_IN_MEMBER ? fail_with(EBADMSG) : count;
        stream->next_in = source->packed;
        stream->avail_in = (uInt)count;
    }
}

/* No text starts with gzip's first byte, so that one decides. */
static ptrdiff_t read_maybe_gzip(void *user, char *buffer, size_t size) {
    gzip_source *source = user;
    if (source->state == GZIP_PLAIN)
        return source->inner.read(source->inner.user, buffer, size);
    if (source->state == GZIP_UNREAD) {
        const ptrdiff_t count =
            source->inner.read(source->inner.user, buffer, size < GZIP_BUFFER_SIZE ? size : GZIP_BUFFER_SIZE);
        if (count <= 0 || buffer[0] != GZIP_FIRST_BYTE) {
            source->state = GZIP_PLAIN;
            return count;
        }
        source->stream.next_in = memcpy(source->packed, buffer, (size_t)count);
        source->stream.avail_in = (uInt)count;
        if (inflateInit2(&source->stream, GZIP_WINDOW_BITS) != Z_OK)
            return fail_with(ENOMEM);
        source->state = GZIP_IN_MEMBER;
    }
    return unpack(source, buffer, size < INT_MAX ? (uInt)size : INT_MAX);
}

static void close_maybe_gzip(void *user) {
    gzip_source *source = user;
    if (source->state >= GZIP_IN_MEMBER)
        inflateEnd(&source->stream);
    lrnn_close_source(&source->inner);
    free(source);
}

int lrnn_plain_descriptor(const lrnn_source *source) {
    const gzip_source *gzip = source->read == read_maybe_gzip ? source->user : NULL;
    return gzip && gzip->state == GZIP_PLAIN ? (int)(intptr_t)gzip->inner.user : -1;
}

bool lrnn_open_source(lrnn_source *source, lrnn_error *error, const char *path) {
    if (!lrnn_open_plain_source(source, error, path))
        return false;
    gzip_source *gzip = calloc(1, sizeof *gzip);
    if (!gzip) {
        lrnn_close_source(source);
        return lrnn_fail(error, LRNN_NO_MEMORY, "out of memory");
    }
    gzip->inner = *source;
    *source = (lrnn_source){read_maybe_gzip, gzip, source->name, close_maybe_gzip};
    return true;
}

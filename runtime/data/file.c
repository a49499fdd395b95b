#include "data/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* Not stdio, which would wait for a full buffer when an example has already arrived through a pipe. */
static ptrdiff_t read_descriptor(void *user, char *buffer, size_t size) {
    ssize_t count;
    do
        count = read((int)(intptr_t)user, buffer, size);
    while (count < 0 && errno == EINTR);
    return count;
}

static void close_descriptor(void *user) {
    close((int)(intptr_t)user);
}

bool lrnn_open_plain_source(lrnn_source *source, lrnn_error *error, const char *path) {
    *source = (lrnn_source){0};
    const bool is_input = strcmp(path, "-") == 0;
    const intptr_t descriptor = is_input ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return lrnn_fail(error, LRNN_IO_ERROR, "cannot open %s: %s", path, strerror(errno));
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the pointer only carries the descriptor
    *source = (lrnn_source){read_descriptor, (void *)descriptor, is_input ? "<stdin>" : path, close_descriptor};
    return true;
}

void lrnn_close_source(lrnn_source *source) {
    if (source->close)
        source->close(source->user);
    source->read = NULL;
    source->close = NULL;
}

/* False if the visitor stops, or on failure. */
static bool visit_facts(lrnn_heap *heap, lrnn_reader *reader, const lrnn_chunk *chunk, lrnn_fact_visitor *visit,
                        void *user) {
    for (uint32_t i = 0; i < chunk->statements.count && heap->error.status == LRNN_OK; i++) {
        lrnn_read_head(reader, chunk, &chunk->statements.items[i]);
        while (lrnn_next_atom(reader))
            continue;
        lrnn_read_body(reader, chunk, &chunk->statements.items[i]);
        bool is_first = true;
        for (const lrnn_atom *fact; (fact = lrnn_next_fact(reader)); is_first = false)
            if (!visit(user, fact, lrnn_atom_line(reader), is_first))
                return false;
    }
    return heap->error.status == LRNN_OK;
}

bool lrnn_read_facts(lrnn_heap *heap, const char *path, lrnn_fact_visitor *visit, void *user) {
    lrnn_stream stream = {.heap = heap};
    lrnn_chunk chunk = {0};
    lrnn_reader *reader = lrnn_reader_new(heap);
    if (reader && lrnn_open_source(&stream.source, &heap->error, path))
        while (lrnn_next_chunk(&chunk, heap, &stream, 1) && chunk.statements.count > 0 &&
               visit_facts(heap, reader, &chunk, visit, user))
            continue;
    lrnn_close_source(&stream.source);
    lrnn_stream_free(&stream);
    lrnn_chunk_free(heap, &chunk);
    lrnn_reader_free(reader);
    return heap->error.status == LRNN_OK;
}

#include "data/reader.h"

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

/* Finds the end of a very long statement on threads.
 *
 * The text is read ahead, and cut into blocks where an atom seems to end. Each block is searched as if it began outside
 * all comments and quotes. Going through the blocks in order then shows whether that was so. One that was guessed right
 * and holds nothing of note is passed over, and any other is searched again. */
#include "data/stream.h"

#include "base/threads.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_BLOCKS = 64, BLOCK_SIZE = 256 << 10 };

typedef struct {
    size_t start, end; /* it ends at a comma, which is no part of the next */
    size_t read;       /* bytes, of those that it was to read */
    uint32_t lines;
    bool is_plain;
} text_block;

typedef struct {
    lrnn_chunk *chunk;
    const lrnn_allocator *allocator;
    int descriptor;
    off_t offset; /* in the file, of the chunk's end */
    text_block blocks[MOST_BLOCKS];
} skimming;

const char *lrnn_find_cut(const char *at, const char *end) {
    while (at < end && (at = memchr(at, ')', (size_t)(end - at)))) {
        const char *next = ++at;
        while (next < end && (*next == ' ' || *next == '\n' || *next == '\r' || *next == '\t'))
            next++;
        if (next < end && *next == ',')
            return at;
    }
    return NULL;
}

/* ---- Reading ahead. A failure is left for the next plain read to meet. ---- */

static const lrnn_error *read_blocks(void *user, uint32_t thread, uint32_t first, uint32_t end) {
    (void)thread;
    skimming *s = user;
    for (size_t i = first; i < end; i++) {
        char *to = s->chunk->text + s->chunk->length + i * BLOCK_SIZE;
        const ssize_t count = pread(s->descriptor, to, BLOCK_SIZE, s->offset + (off_t)(i * BLOCK_SIZE));
        s->blocks[i].read = count > 0 ? (size_t)count : 0;
    }
    return NULL;
}

static size_t read_file_ahead(skimming *s, uint32_t count, uint32_t threads) {
    size_t total = 0;
    if ((s->offset = lseek(s->descriptor, 0, SEEK_CUR)) < 0)
        return 0;
    lrnn_parallel_for(NULL, count, 8, threads, read_blocks, s); /* a huge page at a time */
    for (size_t i = 0; i < count && total == i * BLOCK_SIZE; i++)
        total += s->blocks[i].read;
    return lseek(s->descriptor, (off_t)total, SEEK_CUR) < 0 ? 0 : total;
}

/* At most as much as there is already. False if nothing came. */
static bool read_ahead(skimming *s, lrnn_heap *heap, const lrnn_stream *stream) {
    lrnn_chunk *chunk = s->chunk;
    const uint32_t count =
        chunk->length / BLOCK_SIZE < MOST_BLOCKS ? (uint32_t)(chunk->length / BLOCK_SIZE) : MOST_BLOCKS;
    const size_t size = (size_t)count * BLOCK_SIZE;
    if (!lrnn_reserve_text(heap, chunk, size))
        return false;
    const size_t added = s->descriptor < 0
                             ? (size_t)stream->source.read(stream->source.user, chunk->text + chunk->length, size)
                             : read_file_ahead(s, count, stream->threads);
    chunk->length += added;
    chunk->text[chunk->length] = '\0';
    return added > 0;
}

/* ---- Searching ---- */

static bool is_outside(const lrnn_stream_search *search) {
    return !search->depth && !search->opener;
}

/* Searches as if the text ended at the comma. */
static bool search_block(lrnn_heap *heap, lrnn_chunk *chunk, lrnn_stream_search *search, size_t comma) {
    const size_t length = chunk->length;
    chunk->text[comma] = '\0';
    chunk->length = comma;
    const bool is_done = lrnn_search_chunk(heap, chunk, search, true);
    chunk->text[comma] = ',';
    chunk->length = length;
    return is_done;
}

static const lrnn_error *guess_blocks(void *user, uint32_t thread, uint32_t first, uint32_t end) {
    (void)thread;
    skimming *s = user;
    lrnn_heap heap = {.allocator = *s->allocator};
    for (text_block *block = s->blocks + first; block < s->blocks + end; block++) {
        lrnn_chunk view = {.text = s->chunk->text + block->start};
        lrnn_stream_search search = {.most = 1};
        const size_t length = block->end - block->start;
        block->is_plain = search_block(&heap, &view, &search, length) && view.statements.count == 0 && !search.body &&
                          is_outside(&search) && search.at == length;
        block->lines = lrnn_count_lines(view.text, view.text + length);
        LRNN_FREE(&heap, view.statements);
    }
    return NULL;
}

/* Cuts what follows `start`. Returns how many blocks that gives. */
static uint32_t cut_blocks(skimming *s, size_t start) {
    const char *text = s->chunk->text, *const end = text + s->chunk->length;
    uint32_t count = 0;
    for (const char *cut; count < MOST_BLOCKS && (size_t)(end - text) - start > BLOCK_SIZE &&
                          (cut = lrnn_find_cut(text + start + BLOCK_SIZE, end));
         count++) {
        s->blocks[count] = (text_block){start, (size_t)(strchr(cut, ',') - text), .lines = 0};
        start = s->blocks[count].end + 1;
    }
    return count;
}

/* Moves the search through the blocks. False at the statement's end, or on failure. */
static bool pass_blocks(skimming *s, uint32_t count, lrnn_heap *heap, lrnn_stream_search *search) {
    for (const text_block *block = s->blocks; block < s->blocks + count; block++) {
        /* The search stands at the comma before the block, unless something spans that. */
        if (block->is_plain && is_outside(search) && search->at + 1 == block->start)
            search->at = block->end;
        else if (!search_block(heap, s->chunk, search, block->end) || s->chunk->statements.count == search->most)
            return false;
        search->skimmed.to = block->end + 1;
        search->skimmed.lines += block->lines;
    }
    return true;
}

bool lrnn_skim(lrnn_heap *heap, lrnn_chunk *chunk, lrnn_stream *stream, lrnn_stream_search *search) {
    skimming s = {chunk, &heap->allocator, .descriptor = lrnn_plain_descriptor(&stream->source)};
    const uint32_t most = search->most;
    struct stat file;
    search->skimmed.from = search->skimmed.to = search->at;
    search->skimmed.lines = 0;
    if (stream->source.close && (s.descriptor < 0 || fstat(s.descriptor, &file) != 0 || !S_ISREG(file.st_mode)))
        return true; /* reading ahead might have to wait */
    search->most = chunk->statements.count + 1;
    for (bool goes_on = true; goes_on && read_ahead(&s, heap, stream);) {
        const uint32_t count = cut_blocks(&s, search->skimmed.to);
        lrnn_parallel_for(NULL, count, 1, stream->threads, guess_blocks, &s);
        goes_on = count > 0 && pass_blocks(&s, count, heap, search);
    }
    search->most = most;
    return heap->error.status == LRNN_OK;
}

/* Cuts a data file into chunks of whole statements, without parsing them.
 *
 * This is the only step that must see the bytes in order, so it does little: it finds the full stops and necks that
 * lie outside comments, quotes and numbers. Chunks can then be read on any thread, with data/reader.h. */
#ifndef LRNN_STREAM_H
#define LRNN_STREAM_H

#include "base/memory.h"

/* `read` gives 1 to `size` bytes, waiting only for the first; or 0 at the end; or -1 with errno set,
 * to EBADMSG if compressed data is damaged. */
typedef struct {
    ptrdiff_t (*read)(void *user, char *buffer, size_t size);
    void *user;
    const char *name;          /* for messages */
    void (*close)(void *user); /* may be NULL */
} lrnn_source;

/* Reads a terminated text, and moves *rest on through it. */
lrnn_source lrnn_text_source(const char **rest, const char *name);

/* "-" is standard input. The source borrows the path. Closing one that is zeroed, or failed to open, does nothing. */
bool lrnn_open_plain_source(lrnn_source *source, lrnn_error *error, const char *path);
void lrnn_close_source(lrnn_source *source);

#ifndef LRNN_PREDICTOR
/* The same, but what starts like gzip is unpacked. Only this needs zlib, which predictors do without. */
bool lrnn_open_source(lrnn_source *source, lrnn_error *error, const char *path);

/* The descriptor of such a source, once it has turned out not to be gzip. Otherwise -1. */
int lrnn_plain_descriptor(const lrnn_source *source);
#else
#define lrnn_open_source lrnn_open_plain_source
#endif

/* Reports that `read` has just failed. Returns false. */
bool lrnn_fail_to_read(lrnn_error *error, const lrnn_source *source);

/* Offsets in a chunk's text. A statement is `head neck body.`, or just `body.` with begin == neck == body. */
typedef struct {
    size_t begin, neck, body;
    size_t end;    /* its full stop, or the chunk's length if the file ends without one */
    uint32_t line; /* of `begin` */
} lrnn_statement;

static inline bool lrnn_has_neck(const lrnn_statement *statement) {
    return statement->body != statement->neck;
}

/* So many bytes may be read after a chunk's zero, though they mean nothing. */
enum { LRNN_TEXT_PADDING = 16 };

/* Empty when zeroed; may be filled again and again. */
typedef struct {
    const char *name;
    char *text; /* followed by a zero byte */
    size_t length;
    uint32_t pages;        /* its capacity */
    uint32_t line, column; /* of text[0], from 1 */
    uint32_t first;        /* how many statements came before it */
    LRNN_ARRAY(lrnn_statement) statements;
} lrnn_chunk;

void lrnn_chunk_free(lrnn_heap *heap, lrnn_chunk *chunk);

/* How far a chunk has been searched. It can stop at any byte and go on when more has been read. */
typedef struct {
    size_t at;
    size_t begin, neck, body; /* of the statement under way; body is 0 until it has a neck */
    size_t depth, comment;    /* of nested comments, and where the outermost opened */
    char opener;              /* of the line comment or quoted name under way, or 0 */
    size_t counted;           /* the offset that `line` is the line of */
    uint32_t line;
    uint32_t most; /* statements */
    struct {
        size_t from, to;
        uint32_t lines;
    } skimmed; /* a stretch of one statement whose lines have been counted */
} lrnn_stream_search;

/* Start with (lrnn_stream){.heap = ..., .source = ...}. */
typedef struct lrnn_stream {
    lrnn_heap *heap;
    lrnn_source source;
    lrnn_chunk rest; /* what was read beyond the last chunk */
    bool is_drained; /* the source has ended */
    /* NULL or lrnn_skim, which may use so many threads. */
    bool (*skim)(lrnn_heap *heap, lrnn_chunk *chunk, struct lrnn_stream *stream, lrnn_stream_search *search);
    uint32_t threads;
} lrnn_stream;

void lrnn_stream_free(lrnn_stream *stream);

/* Fills `chunk`, which lives on `heap`, with at least `least` statements, or with all that are left: none at the end.
 * It waits for no more input than that takes. A failure sets the error of `heap`. */
bool lrnn_next_chunk(lrnn_chunk *chunk, lrnn_heap *heap, lrnn_stream *stream, uint32_t least);

/* The same, with no more than `most`. */
bool lrnn_next_statements(lrnn_chunk *chunk, lrnn_heap *heap, lrnn_stream *stream, uint32_t least, uint32_t most);

/* Makes the stream start again from the chunk that it has just given. */
bool lrnn_put_back(lrnn_stream *stream, const lrnn_chunk *chunk);

/* Moves `view`, which starts as a copy of the chunk and owns nothing, on to the text from the full stop before a
 * statement to its own. Returns the statement with its offsets in that text. */
lrnn_statement lrnn_view_statement(lrnn_chunk *view, const lrnn_chunk *chunk, uint32_t index);

/* Makes room for `extra` more bytes and the zero after them. */
bool lrnn_reserve_text(lrnn_heap *heap, lrnn_chunk *chunk, size_t extra);

/* Copies the text and where it starts, but not the statements. */
bool lrnn_copy_text(lrnn_chunk *copy, lrnn_heap *heap, const lrnn_chunk *chunk);

uint32_t lrnn_count_lines(const char *text, const char *end);

/* Lists the statements that end in the rest of the chunk. Unless it `is_drained`, it stops before a last byte whose
 * meaning depends on the next. */
bool lrnn_search_chunk(lrnn_heap *heap, lrnn_chunk *chunk, lrnn_stream_search *search, bool is_drained);

/* Reads ahead and searches on threads, up to about the end of the long statement under way. In skim.c. */
bool lrnn_skim(lrnn_heap *heap, lrnn_chunk *chunk, lrnn_stream *stream, lrnn_stream_search *search);

/* The first place that follows a ')' and has a comma next, or NULL. An atom ends there, unless quotes or a comment hold
 * that place. */
const char *lrnn_find_cut(const char *at, const char *end);

/* Sets the heap's error to "file:line:column: error: cause", then the source line and a caret. Returns false. */
bool lrnn_fail_at(lrnn_heap *heap, const lrnn_chunk *chunk, const char *at, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

#endif

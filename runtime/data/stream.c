/* Sources of bytes, the search for full stops that cuts them into chunks, and messages that show a place in a chunk. */
#include "data/stream.h"

#include "base/text.h"
#include "engine/built_in.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Small enough to stay in the cache, and to share a small file between threads. */
enum { STREAM_READ_SIZE = 32 << 10 };

enum { STREAM_PAGE_SIZE = 1 << 10, LONG_STATEMENT = 1 << 19 };

/* ---- Sources ---- */

static ptrdiff_t read_given_text(void *user, char *buffer, size_t size) {
    const char **rest = user;
    size = strnlen(*rest, size);
    memcpy(buffer, *rest, size);
    *rest += size;
    return (ptrdiff_t)size;
}

lrnn_source lrnn_text_source(const char **rest, const char *name) {
    return (lrnn_source){.read = read_given_text, .user = (void *)rest, .name = name};
}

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

LRNN_COLD bool lrnn_fail_to_read(lrnn_error *error, const lrnn_source *source) {
    return lrnn_fail(error, LRNN_IO_ERROR, "cannot read %s: %s", source->name,
                     errno == EBADMSG ? "its gzip data is damaged or cut short" : strerror(errno));
}

/* ---- Chunks ---- */

LRNN_COLD void lrnn_chunk_free(lrnn_heap *heap, lrnn_chunk *chunk) {
    lrnn_release(heap, chunk->text, (size_t)chunk->pages * STREAM_PAGE_SIZE);
    LRNN_FREE(heap, chunk->statements);
    *chunk = (lrnn_chunk){0};
}

void lrnn_stream_free(lrnn_stream *stream) {
    lrnn_chunk_free(stream->heap, &stream->rest);
}

uint32_t lrnn_count_lines(const char *text, const char *end) {
    uint32_t count = 0;
    for (; (text = memchr(text, '\n', (size_t)(end - text))); text++)
        count++;
    return count;
}

static const char *start_of_line(const lrnn_chunk *chunk, const char *at) {
    while (at > chunk->text && at[-1] != '\n')
        at--;
    return at;
}

static uint32_t count_characters(const char *text, const char *end) {
    uint32_t count = 0;
    for (; text < end; text++)
        count += !lrnn_continues_character(*text);
    return count;
}

/* Skips a byte-order mark, which takes no column. */
static const char *skip_mark(const char *text, const char *end) {
    return end - text >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? text + 3 : text;
}

static uint32_t column_in_chunk(const lrnn_chunk *chunk, const char *at) {
    const char *line = start_of_line(chunk, at);
    return (line == chunk->text ? chunk->column : 1) + count_characters(skip_mark(line, at), at);
}

bool lrnn_reserve_text(lrnn_heap *heap, lrnn_chunk *chunk, size_t extra) {
    const size_t pages = (chunk->length + extra + LRNN_TEXT_PADDING) / STREAM_PAGE_SIZE + 1;
    return pages <= chunk->pages || lrnn_grow(heap, &chunk->text, &chunk->pages, pages, STREAM_PAGE_SIZE);
}

static bool set_chunk_text(lrnn_heap *heap, lrnn_chunk *chunk, const char *text, size_t length) {
    chunk->length = 0;
    if (!lrnn_reserve_text(heap, chunk, length))
        return false;
    if (length > 0)
        memcpy(chunk->text, text, length);
    chunk->length = length;
    chunk->text[length] = '\0';
    return true;
}

static bool read_into_chunk(lrnn_heap *heap, lrnn_chunk *chunk, lrnn_stream *stream) {
    if (!lrnn_reserve_text(heap, chunk, STREAM_READ_SIZE))
        return false;
    const ptrdiff_t count = stream->source.read(stream->source.user, chunk->text + chunk->length, STREAM_READ_SIZE);
    if (count < 0)
        return lrnn_fail_to_read(&heap->error, &stream->source);
    if (count > 0 && chunk->length == 0 && !stream->rest.line && chunk->text[0] == '\x1f')
        return lrnn_fail(&heap->error, LRNN_BAD_INPUT, "%s is gzipped: pipe it through zcat", chunk->name);
    stream->is_drained = count == 0;
    chunk->length += (size_t)count;
    chunk->text[chunk->length] = '\0';
    return true;
}

/* ---- Finding statements ---- */

/* A dot before a digit is a decimal point, unless it touches a name, an arity or a closing parenthesis. */
static bool is_decimal_point(const char *start, const char *dot) {
    if (!lrnn_is_digit(dot[1]))
        return false;
    const char *at = dot;
    while (at > start && lrnn_is_digit(at[-1]))
        at--;
    while (at > start && at[-1] == '-')
        at--;
    if (at-- == start)
        return true;
    if (*at == ')' || *at == '\'' || *at == '"')
        return false;
    if (*at == '/')
        return at > start && at[-1] == '*';
    for (int i = 0; i < 3 && at > start && lrnn_continues_character(*at); i++)
        at--;
    return !lrnn_word_character(at);
}

/* Goes on from a decimal point through a list of numbers, in which any dot before a digit is another one. */
static size_t skip_numbers(const lrnn_chunk *chunk, size_t at) {
    typedef unsigned char bytes __attribute__((vector_size(16)));
    for (; chunk->length - at > sizeof(bytes); at += sizeof(bytes)) {
        bytes here, next;
        memcpy(&here, chunk->text + at, sizeof here);
        memcpy(&next, chunk->text + at + 1, sizeof next);
        const bytes fits =
            (bytes)((here - '0' < 10) | (here - ',' < 2) | (here == ' ') | ((here == '.') & (next - '0' < 10)));
        uint64_t halves[2];
        memcpy(halves, &fits, sizeof halves);
        if (~(halves[0] & halves[1]))
            break;
    }
    return at;
}

static bool close_statement(lrnn_heap *heap, lrnn_chunk *chunk, lrnn_stream_search *search, size_t end) {
    const char *text = chunk->text;
    const size_t begin = (size_t)(lrnn_skip_blanks(text + search->begin, text + end) - text);
    if (begin == chunk->length)
        return true;
    search->line += lrnn_count_lines(text + search->counted, text + begin);
    search->counted = begin;
    const uint32_t line = search->line;
    if (LRNN_IN_TRAINER && begin <= search->skimmed.from && search->skimmed.from < search->skimmed.to) {
        search->line += lrnn_count_lines(text + begin, text + search->skimmed.from) + search->skimmed.lines;
        search->counted = search->skimmed.to;
    }
    const bool has_neck = search->body != 0;
    const lrnn_statement statement = {begin, has_neck ? search->neck : begin, has_neck ? search->body : begin, end,
                                      line};
    search->begin = end + (end < chunk->length);
    search->body = 0;
    return LRNN_PUSH(heap, chunk->statements, statement);
}

static void note_neck(lrnn_stream_search *search, size_t neck, size_t body) {
    if (search->body == 0) {
        search->neck = neck;
        search->body = body;
    }
}

/* Goes to the end of the comment or quoted name under way. False if the text ends first. */
static bool leave_comment_or_quotes(const lrnn_chunk *chunk, lrnn_stream_search *search) {
    const char *at = chunk->text + search->at, *const end = chunk->text + chunk->length;
    at = lrnn_skip_nested_comment(at, end, &search->depth);
    for (; search->opener && at < end; at++)
        if (*at == '\n' || *at == '\r' || (*at == search->opener && *at != '%'))
            search->opener = 0;
    search->at = (size_t)(at - chunk->text);
    return !search->depth && !search->opener;
}

bool lrnn_search_chunk(lrnn_heap *heap, lrnn_chunk *chunk, lrnn_stream_search *search, bool is_drained) {
    const char *const text = chunk->text;
    while (chunk->statements.count < search->most &&
           ((!search->depth && !search->opener) || leave_comment_or_quotes(chunk, search))) {
        const size_t at = search->at + strcspn(text + search->at, ".%/'\":=\xe2");
        const char c = text[at];
        search->at = at;
        if (at + (is_drained ? 0 : c == '\xe2' ? 2 : 1) >= chunk->length)
            break;
        search->at++;
        if (c == '.') {
            if (is_decimal_point(text + search->begin, text + at))
                search->at = skip_numbers(chunk, search->at);
            else if (!close_statement(heap, chunk, search, at))
                return false;
        } else if (c == '%' || c == '\'' || c == '"') {
            search->opener = c;
        } else if (c == '/' && text[at + 1] == '*') {
            search->depth = 1;
            search->comment = at;
            search->at++;
        } else if (c == ':' && text[at + 1] == '-') {
            note_neck(search, at, at + 2);
        } else if (c == '=' && at > 0 && text[at - 1] == '<') {
            note_neck(search, at - 1, at + 1);
        } else if (strncmp(text + at, "\xe2\x86\x90", 3) == 0) {
            note_neck(search, at, at + 3);
        }
    }
    return true;
}

/* Moves what follows the last statement back to the stream. */
static bool keep_rest(lrnn_heap *heap, lrnn_chunk *chunk, lrnn_stream *stream, const lrnn_stream_search *search) {
    lrnn_chunk *rest = &stream->rest;
    const char *cut = chunk->text + search->begin;
    rest->line = search->line + lrnn_count_lines(chunk->text + search->counted, cut);
    rest->column = *cut == '\n' ? 1 : column_in_chunk(chunk, cut); /* nothing is reported at a line's end */
    if (chunk->statements.count > INT32_MAX - chunk->first)
        return lrnn_fail(&heap->error, LRNN_BAD_INPUT, "%s has more than %d statements", chunk->name, INT32_MAX);
    rest->first = chunk->first + chunk->statements.count;
    return set_chunk_text(stream->heap, rest, cut, chunk->length - search->begin) ||
           lrnn_pass_error(&heap->error, &stream->heap->error);
}

bool lrnn_next_statements(lrnn_chunk *chunk, lrnn_heap *heap, lrnn_stream *stream, uint32_t least, uint32_t most) {
    const lrnn_chunk *rest = &stream->rest;
    chunk->name = stream->source.name;
    chunk->line = rest->line ? rest->line : 1;
    chunk->column = rest->line ? rest->column : 1;
    chunk->first = rest->first;
    chunk->statements.count = 0;
    if (!set_chunk_text(heap, chunk, rest->text, rest->length))
        return false;
    lrnn_stream_search search = {.line = chunk->line, .most = most};
    for (;;) {
        if (!lrnn_search_chunk(heap, chunk, &search, stream->is_drained))
            return false;
        if (stream->is_drained) {
            if (search.depth)
                return lrnn_fail_at(heap, chunk, chunk->text + search.comment,
                                    "this comment is never closed: comments nest, so each '/*' needs its own '*/'");
            if (chunk->statements.count < most && !close_statement(heap, chunk, &search, chunk->length))
                return false;
            break;
        }
        if (chunk->statements.count >= least)
            break;
        if (LRNN_IN_TRAINER && stream->skim && search.at - search.begin > LONG_STATEMENT &&
            search.skimmed.from <= search.begin && !stream->skim(heap, chunk, stream, &search))
            return false;
        if (!read_into_chunk(heap, chunk, stream))
            return false;
    }
    return keep_rest(heap, chunk, stream, &search);
}

bool lrnn_next_chunk(lrnn_chunk *chunk, lrnn_heap *heap, lrnn_stream *stream, uint32_t least) {
    return lrnn_next_statements(chunk, heap, stream, least, UINT32_MAX);
}

bool lrnn_copy_text(lrnn_chunk *copy, lrnn_heap *heap, const lrnn_chunk *chunk) {
    copy->name = chunk->name;
    copy->line = chunk->line;
    copy->column = chunk->column;
    copy->first = chunk->first;
    return set_chunk_text(heap, copy, chunk->text, chunk->length);
}

bool lrnn_put_back(lrnn_stream *stream, const lrnn_chunk *chunk) {
    return lrnn_copy_text(&stream->rest, stream->heap, chunk);
}

lrnn_statement lrnn_view_statement(lrnn_chunk *view, const lrnn_chunk *chunk, uint32_t index) {
    const lrnn_statement *s = &chunk->statements.items[index];
    const size_t start = index ? s[-1].end + 1 : 0;
    view->column = column_in_chunk(view, chunk->text + start);
    view->line = s->line - lrnn_count_lines(chunk->text + start, chunk->text + s->begin);
    view->text = chunk->text + start;
    view->length = s->end + (s->end < chunk->length) - start;
    return (lrnn_statement){s->begin - start, s->neck - start, s->body - start, s->end - start, s->line};
}

/* ---- Messages ---- */

enum { SHOWN_BEFORE_CARET = 60, SHOWN_AFTER_CARET = 40, EXCERPT_SIZE = SHOWN_BEFORE_CARET + SHOWN_AFTER_CARET + 16 };

/* Copies the line around `at`, made safe for a terminal, and returns the number of characters before `at`. */
static LRNN_COLD uint32_t excerpt_line(char excerpt[EXCERPT_SIZE], const lrnn_chunk *chunk, const char *at) {
    const char *const line = start_of_line(chunk, at), *const end = chunk->text + chunk->length;
    const bool is_long = at - line > SHOWN_BEFORE_CARET;
    const char *from = is_long ? at - SHOWN_BEFORE_CARET : skip_mark(line, at);
    while (from < at && lrnn_continues_character(*from))
        from++;
    uint32_t before = is_long || (line == chunk->text && chunk->column > 1) ? 3 : 0;
    char *out = (char *)memset(excerpt, '.', before) + before;
    while (from < end && (from < at || (*from != '\n' && *from != '\r'))) {
        if (from - at >= SHOWN_AFTER_CARET) {
            out = (char *)memset(out, '.', 3) + 3;
            break;
        }
        uint32_t code;
        const size_t bytes = lrnn_decode(&code, from);
        if (bytes == 0 || code < ' ' || (code >= 0x7f && code < 0xa0))
            *out++ = code >= '\t' && code <= '\r' ? ' ' : '?';
        else
            out = (char *)memcpy(out, from, bytes) + bytes;
        before += from < at;
        from += bytes ? bytes : 1;
    }
    *out = '\0';
    return before;
}

LRNN_COLD bool lrnn_fail_at(lrnn_heap *heap, const lrnn_chunk *chunk, const char *at, const char *format, ...) {
    char cause[512], excerpt[EXCERPT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    const uint32_t line = chunk->line + lrnn_count_lines(chunk->text, at), before = excerpt_line(excerpt, chunk, at);
    const int margin = snprintf(NULL, 0, "%5u", line);
    return lrnn_fail_in(&heap->error, LRNN_BAD_INPUT, (lrnn_location){chunk->name, line, column_in_chunk(chunk, at)},
                        "%s\n%5u | %s\n%*s | %*s^", cause, line, excerpt, margin, "", (int)before, "");
}

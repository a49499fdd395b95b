/* A place in a statement: what the readers of atoms and of values share. */
#ifndef LRNN_CURSOR_H
#define LRNN_CURSOR_H

#include "data/letters.h"
#include "data/reader.h"

typedef struct {
    lrnn_heap *heap;
    const lrnn_chunk *chunk;
    const char *end; /* the statement's full stop */
} lrnn_scope;

/* The next token at or after `at`. */
static inline const char *lrnn_next_token(const lrnn_scope *scope, const char *at) {
    at += *at == ' ';
    return (signed char)*at > ' ' && *at != '%' && *at != '/' ? at : lrnn_skip_blanks(at, scope->end);
}

/* How much of a name a message shows. */
static inline int lrnn_shown(lrnn_text text) {
    uint32_t length = text.length < 80 ? text.length : 80;
    while (length > 0 && length < text.length && lrnn_continues_character(text.text[length]))
        length--;
    return (int)length;
}

/* Reports that the token at `at` is not what was `expected`. Returns NULL. */
const char *lrnn_unexpected(const lrnn_scope *scope, const char *at, const char *expected);

/* Vectors repeat in most data, one-hot ones above all, so the last few are remembered by their text. */
enum { LRNN_REMEMBERED_VALUES = 256, LRNN_LONGEST_REMEMBERED = 512 };

typedef struct {
    lrnn_value value;
    LRNN_ARRAY(double) elements;
    LRNN_ARRAY(char) text;
} lrnn_value_slot;

typedef struct {
    lrnn_value_slot remembered[LRNN_REMEMBERED_VALUES], other;
} lrnn_value_store;

void lrnn_value_store_free(lrnn_heap *heap, lrnn_value_store *store);

/* Reads a number, a vector or a matrix, bare or in angle brackets. Returns its end, or NULL on failure. */
const char *lrnn_scan_value(lrnn_value **value, lrnn_value_store *store, const lrnn_scope *scope, const char *at);

#endif

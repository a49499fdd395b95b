/* Reads the atoms of examples and queries, one at a time. It needs only libc, and ignores the locale.
 *
 *     lrnn_read_body(reader, chunk, statement);
 *     for (const lrnn_atom *atom; (atom = lrnn_next_atom(reader));)
 *         ...
 *     if (heap->error.status != LRNN_OK)
 *         ...
 *
 * To go through the facts of a whole file, use lrnn_read_facts of data/file.h. */
#ifndef LRNN_READER_H
#define LRNN_READER_H

#include "data/stream.h"
#include "engine/grounder.h"

#define LRNN_MAX_VALUE_SIZE (1u << 24)
#define LRNN_MAX_NAME_LENGTH 65535

typedef struct {
    lrnn_shape shape;
    double *elements; /* row-major; finite, but NaN for a '?' */
    bool has_gap;     /* a '?' */
    uint64_t memo;    /* the caller's: zero at first, and often kept when the same text is read again */
} lrnn_value;

typedef struct {
    lrnn_text name; /* without quotes */
    lrnn_text type; /* its text is NULL if there is none */
    bool is_variable;
} lrnn_argument;

/* Good until the next atom is read. Its texts point into the chunk. */
typedef struct {
    const char *start; /* of its value, if it has one */
    lrnn_value *value; /* NULL if it has none */
    lrnn_text name;
    uint32_t arity;
    bool has_variables;
    lrnn_argument terms[LRNN_MAX_ARITY];
} lrnn_atom;

typedef struct lrnn_reader lrnn_reader;

lrnn_reader *lrnn_reader_new(lrnn_heap *heap);
void lrnn_reader_free(lrnn_reader *reader);

/* Starts on the atoms before the statement's neck, if it has one, or on the others. */
void lrnn_read_head(lrnn_reader *reader, const lrnn_chunk *chunk, const lrnn_statement *statement);
void lrnn_read_body(lrnn_reader *reader, const lrnn_chunk *chunk, const lrnn_statement *statement);

/* NULL after the last atom, or with the heap's error set. */
const lrnn_atom *lrnn_next_atom(lrnn_reader *reader);

/* The same, but a variable or a '?' is an error. */
const lrnn_atom *lrnn_next_fact(lrnn_reader *reader);

/* Reads the rest of the list as facts, only to check it. False if the heap's error is set. */
bool lrnn_skip_facts(lrnn_reader *reader);

/* The line on which the atom just read starts. */
uint32_t lrnn_atom_line(lrnn_reader *reader);

#endif

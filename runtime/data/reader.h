/* Reads the atoms of examples and queries, one at a time. It needs only libc, and ignores the locale.
 *
 *     lrnn_read_body(reader, chunk, statement);
 *     for (const lrnn_atom *atom; (atom = lrnn_next_atom(reader));)
 *         ...
 *     if (heap->error.status != LRNN_OK)
 *         ...
 *
 * To go through the atoms of whole files, use lrnn_visit_atoms of data/pairing.h. */
#ifndef LRNN_READER_H
#define LRNN_READER_H

#include "base/text.h"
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

/* Narrows the list that has just been started. `from` is its start or the end of an atom, on this `line`. The reader
 * pauses after the first atom that ends at `until` or later, unless that is NULL. Errors are placed in `chunk`. */
void lrnn_read_between(lrnn_reader *reader, const lrnn_chunk *chunk, const char *from, const char *until,
                       uint32_t line);

/* Where it has paused; NULL if the list has ended. */
const char *lrnn_reader_place(const lrnn_reader *reader);

/* NULL after the last atom, or with the heap's error set. */
const lrnn_atom *lrnn_next_atom(lrnn_reader *reader);

/* The same, but a variable or a '?' is an error. */
const lrnn_atom *lrnn_next_fact(lrnn_reader *reader);

/* Reads the rest of the list as facts, only to check it. False if the heap's error is set. */
bool lrnn_skip_facts(lrnn_reader *reader);

/* The line on which the atom just read starts. */
uint32_t lrnn_atom_line(lrnn_reader *reader);

/* How much of a name a message shows. */
static inline int lrnn_shown(lrnn_text text) {
    uint32_t length = text.length < 80 ? text.length : 80;
    while (length > 0 && length < text.length && lrnn_continues_character(text.text[length]))
        length--;
    return (int)length;
}

/* ---- Spelling ---- */

/* An atom has one spelling, whatever spaces, quotes and types it was written with, and that spelling reads back.
 * Each call replaces `out` by a text such as p(a,'B c'), with a zero after it that is not counted. */

typedef LRNN_ARRAY(char) lrnn_characters;

/* An atom by its names, which have no quotes. */
typedef struct {
    lrnn_text predicate;
    uint32_t arity;
    lrnn_text arguments[LRNN_MAX_ARITY];
} lrnn_tuple;

/* These borrow the names, and return a bit for each argument that is a variable. The second calls each one "_". */
uint64_t lrnn_tuple_of_atom(lrnn_tuple *tuple, const lrnn_atom *atom);
uint64_t lrnn_tuple_of_terms(lrnn_tuple *tuple, const lrnn_grounder *grounder, const lrnn_predicate *predicate,
                             const uint32_t *terms);

bool lrnn_spell_tuple(lrnn_heap *heap, lrnn_characters *out, const lrnn_tuple *tuple, uint64_t variables);
bool lrnn_spell_read_atom(lrnn_heap *heap, lrnn_characters *out, const lrnn_atom *atom);
bool lrnn_spell_ground_atom(lrnn_heap *heap, lrnn_characters *out, const lrnn_grounder *grounder,
                            const lrnn_predicate *predicate, const uint32_t *constants);
bool lrnn_spell_constant(lrnn_heap *heap, lrnn_characters *out, lrnn_text name);

#endif

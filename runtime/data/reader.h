/* Reads the atoms of examples and queries, one at a time. It needs only libc, and ignores the locale.
 *
 *     lrnn_read_body(reader, chunk, statement);
 *     for (const lrnn_atom *atom; (atom = lrnn_next_atom(reader));)
 *         ...
 *     if (heap->error.status != LRNN_OK)
 *         ...
 *
 * To go through the facts of a whole file, use lrnn_read_facts of data/reader.h. */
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

/* NULL after the last atom, or with the heap's error set. */
const lrnn_atom *lrnn_next_atom(lrnn_reader *reader);

/* The same, but a variable or a '?' is an error. */
const lrnn_atom *lrnn_next_fact(lrnn_reader *reader);

/* Reads the rest of the list as facts, only to check it. False if the heap's error is set. */
bool lrnn_skip_facts(lrnn_reader *reader);

/* The line on which the atom just read starts. */
uint32_t lrnn_atom_line(lrnn_reader *reader);

/* ---- Cursor ---- */

/* A place in a statement: what the readers of atoms and of values share. */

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

/* ---- Spelling ---- */

/* Spells atoms in one way, whatever spaces, quotes and types they were written with, and so that they read back. */

typedef LRNN_ARRAY(char) lrnn_characters;

/* Replaces `out` by an atom such as p(a,'B c'), with a zero after it that is not counted. */
bool lrnn_spell_read_atom(lrnn_heap *heap, lrnn_characters *out, const lrnn_atom *atom);

/* The same for an atom of the example just grounded. */
bool lrnn_spell_ground_atom(lrnn_heap *heap, lrnn_characters *out, const lrnn_grounder *grounder,
                            const lrnn_predicate *predicate, const uint32_t *constants);

/* The same for one constant. */
bool lrnn_spell_constant(lrnn_heap *heap, lrnn_characters *out, lrnn_text name);

/* ---- File ---- */

/* Data files by their paths. */

/* "-" is standard input. The source borrows the path. Closing one that is zeroed, or failed to open, does nothing. */
bool lrnn_open_plain_source(lrnn_source *source, lrnn_error *error, const char *path);
void lrnn_close_source(lrnn_source *source);

#ifndef LRNN_PREDICTOR
/* The same, but what starts like gzip is unpacked. Only this needs zlib, which predictors do without. */
bool lrnn_open_source(lrnn_source *source, lrnn_error *error, const char *path);
#else
#define lrnn_open_source lrnn_open_plain_source
#endif

/* Returns false to stop the reading. */
typedef bool lrnn_fact_visitor(void *user, const lrnn_atom *fact, uint32_t line, bool opens_example);

/* Shows each fact of an examples file, but not its labels. False, with the heap's error set, if the file is bad. */
bool lrnn_read_facts(lrnn_heap *heap, const char *path, lrnn_fact_visitor *visit, void *user);

#endif

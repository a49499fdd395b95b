/* A recursive-descent reader of atoms:
 *
 *     atom  = [value [":"]] ["*"] name ["/" arity] ["(" [term {"," term}] ")"]
 *     term  = [type ":"] name
 *     value = 0.5, [1, 2], [[1, 2], [3, 4]], [3| 0: 1.5] or [2,3| 0,1: 0.5], perhaps within "<" and ">"
 *
 * An element of a value may be '?'. A function that reads takes the place of a token and returns the end of what it
 * read, or NULL on failure. No token holds the statement's full stop, so only numbers, quotes and comments need to
 * watch for the end. */
#include "data/reader.h"

#include "base/names.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

/* The statement being read. */
typedef struct {
    lrnn_heap *heap;
    const lrnn_chunk *chunk;
    const char *end; /* the statement's full stop */
} statement_scope;

/* Vectors repeat in most data, one-hot ones above all, so the last few are remembered by their text. */
enum { REMEMBERED_VALUES = 256, LONGEST_REMEMBERED = 512 };

typedef struct {
    lrnn_value value;
    LRNN_ARRAY(double) elements;
    LRNN_ARRAY(char) text;
} value_slot;

typedef struct {
    value_slot remembered[REMEMBERED_VALUES], other;
} value_store;

struct lrnn_reader {
    statement_scope scope;
    const char *at;    /* NULL once the list is read */
    const char *stop;  /* of the list: the neck or the full stop */
    const char *until; /* it pauses once it is here or past here */
    bool is_first, has_neck;
    const char *counted; /* the place that `line` is the line of */
    uint32_t line;
    lrnn_atom atom;
    value_store values;
};

LRNN_COLD lrnn_reader *lrnn_reader_new(lrnn_heap *heap) {
    lrnn_reader *reader = lrnn_allocate(heap, sizeof *reader);
    if (reader)
        reader->scope.heap = heap;
    return reader;
}

static void free_value_slot(lrnn_heap *heap, value_slot *slot) {
    LRNN_FREE(heap, slot->elements);
    LRNN_FREE(heap, slot->text);
}

LRNN_COLD void lrnn_reader_free(lrnn_reader *reader) {
    if (!reader)
        return;
    for (size_t i = 0; i < REMEMBERED_VALUES; i++)
        free_value_slot(reader->scope.heap, &reader->values.remembered[i]);
    free_value_slot(reader->scope.heap, &reader->values.other);
    lrnn_release(reader->scope.heap, reader, sizeof *reader);
}

static void start_atom_list(lrnn_reader *reader, const lrnn_chunk *chunk, const lrnn_statement *statement, size_t from,
                            size_t stop) {
    reader->scope.chunk = chunk;
    reader->scope.end = chunk->text + statement->end;
    reader->at = chunk->text + from;
    reader->stop = chunk->text + stop;
    reader->until = chunk->text + chunk->length + 1;
    reader->is_first = true;
    reader->has_neck = lrnn_has_neck(statement);
    reader->counted = chunk->text + statement->begin;
    reader->line = statement->line;
}

void lrnn_read_head(lrnn_reader *reader, const lrnn_chunk *chunk, const lrnn_statement *statement) {
    start_atom_list(reader, chunk, statement, statement->begin, statement->neck);
    if (!reader->has_neck)
        reader->at = NULL;
}

void lrnn_read_body(lrnn_reader *reader, const lrnn_chunk *chunk, const lrnn_statement *statement) {
    start_atom_list(reader, chunk, statement, statement->body, statement->end);
}

void lrnn_read_between(lrnn_reader *reader, const lrnn_chunk *chunk, const char *from, const char *until,
                       uint32_t line) {
    reader->scope.chunk = chunk;
    reader->is_first = from == reader->at;
    reader->at = reader->counted = from;
    reader->until = until ? until : reader->until;
    reader->line = line;
}

const char *lrnn_reader_place(const lrnn_reader *reader) {
    return reader->at;
}

uint32_t lrnn_atom_line(lrnn_reader *reader) {
    reader->line += lrnn_count_lines(reader->counted, reader->atom.start);
    reader->counted = reader->atom.start;
    return reader->line;
}

/* ---- Tokens ---- */

/* The next token at or after `at`. */
static inline const char *next_token(const statement_scope *scope, const char *at) {
    at += *at == ' ';
    return (signed char)*at > ' ' && *at != '%' && *at != '/' ? at : lrnn_skip_blanks(at, scope->end);
}

static size_t neck_length(const char *at) {
    return strncmp(at, ":-", 2) == 0 || strncmp(at, "<=", 2) == 0 ? 2 : strncmp(at, "\xe2\x86\x90", 3) == 0 ? 3 : 0;
}

/* Reports that the token at `at` is not what was `expected`. */
static LRNN_COLD const char *unexpected_token(const statement_scope *scope, const char *at, const char *expected) {
    lrnn_heap *heap = scope->heap;
    const lrnn_chunk *chunk = scope->chunk;
    uint32_t code;
    const size_t bytes = lrnn_decode(&code, at), word = (size_t)(lrnn_skip_word(at) - at), neck = neck_length(at);
    const lrnn_text token = {at, (uint32_t)(word ? word : neck ? neck : bytes)};
    if (at == chunk->text + chunk->length) {
        while (at > chunk->text && (unsigned char)at[-1] <= ' ')
            at--;
        lrnn_fail_at(heap, chunk, at, "expected %s, but the file ends", expected);
    } else if (bytes == 0 || code == 0) {
        lrnn_fail_at(heap, chunk, at, "byte 0x%02X is not UTF-8 text: save the file as UTF-8", (unsigned char)*at);
    } else if (code < ' ' || (code >= 0x7f && !word && !neck)) {
        lrnn_fail_at(heap, chunk, at, "expected %s, but found the character U+%04X", expected, code);
    } else {
        lrnn_fail_at(heap, chunk, at, "expected %s, but found '%.*s'", expected, lrnn_shown(token), at);
    }
    return NULL;
}

/* ---- Values ---- */

static LRNN_COLD const char *refuse_value(const statement_scope *scope, const char *at, const char *cause) {
    lrnn_fail_at(scope->heap, scope->chunk, at, "%s", cause);
    return NULL;
}

static LRNN_COLD const char *refuse_large_value(const statement_scope *scope, const char *at) {
    lrnn_fail_at(scope->heap, scope->chunk, at, "a value may have at most %u elements", LRNN_MAX_VALUE_SIZE);
    return NULL;
}

static const char *take_mark(const statement_scope *scope, const char *at, char mark, const char *expected) {
    at = next_token(scope, at);
    return *at == mark ? at + 1 : unexpected_token(scope, at, expected);
}

static const char *take_number(double *number, const statement_scope *scope, const char *at) {
    const char *end = lrnn_scan_number(number, at, scope->end);
    if (end == at)
        return unexpected_token(scope, at, "a number");
    return isfinite(*number) ? end : refuse_value(scope, at, "this number is too large");
}

static const char *take_element(double *element, value_slot *slot, const statement_scope *scope, const char *at) {
    at = next_token(scope, at);
    if (*at != '?')
        return take_number(element, scope, at);
    *element = NAN;
    slot->value.has_gap = true;
    return at + 1;
}

/* Appends numbers, separated by commas, and returns the token after them. */
static const char *take_numbers(value_slot *slot, const statement_scope *scope, const char *at) {
    for (;; at++) {
        double number;
        if (slot->elements.count == LRNN_MAX_VALUE_SIZE)
            return refuse_large_value(scope, at);
        const char *const start = at += *at == ' ';
        if (*at != '\0' && at[1] == ',' && lrnn_is_digit(*at))
            number = *at++ - '0';
        else if (((at = lrnn_scan_number(&number, start, scope->end)) == start || !isfinite(number)) &&
                 !(at = take_element(&number, slot, scope, start)))
            return NULL;
        if (!LRNN_PUSH(scope->heap, slot->elements, number))
            return NULL;
        at = next_token(scope, at);
        if (*at != ',')
            return at;
    }
}

static const char *take_rows(value_slot *slot, const statement_scope *scope, const char *at) {
    lrnn_shape *shape = &slot->value.shape;
    for (shape->rows = 1;; shape->rows++) {
        const char *row = next_token(scope, at);
        if (!(at = take_mark(scope, row, '[', "'[', to open a row")) || !(at = take_numbers(slot, scope, at)) ||
            !(at = take_mark(scope, at, ']', "',' or ']'")))
            return NULL;
        if (shape->rows == 1)
            shape->cols = slot->elements.count;
        if (slot->elements.count != lrnn_size(*shape))
            return refuse_value(scope, row, "this row is not as long as the first");
        at = next_token(scope, at);
        if (*at == ']')
            return at + 1;
        at += *at == ',';
    }
}

static const char *take_index(uint32_t *index, const statement_scope *scope, const char *at, uint32_t count) {
    double number;
    at = next_token(scope, at);
    const char *end = take_number(&number, scope, at);
    if (!end)
        return NULL;
    if (number < 0 || number >= count || number != (uint32_t)number) {
        lrnn_fail_at(scope->heap, scope->chunk, at, "this index must be a whole number from 0 to %u", count - 1);
        return NULL;
    }
    *index = (uint32_t)number;
    return end;
}

static const char *take_sparse_entry(value_slot *slot, const statement_scope *scope, const char *at, bool is_matrix) {
    const lrnn_shape shape = slot->value.shape;
    const bool is_enclosed = *at == '(';
    uint32_t row = 0, col = 0;
    at = take_index(&row, scope, at + is_enclosed, shape.rows);
    if (at && is_matrix && (at = take_mark(scope, at, ',', "',' and the index of a column")))
        at = take_index(&col, scope, at, shape.cols);
    if (!at || !(at = take_mark(scope, at, ':', "':' and a number")))
        return NULL;
    if (*at == '-')
        return refuse_value(scope, at - 1, "':-' is a neck: write ': -' before a negative number");
    at = take_element(&slot->elements.items[row * shape.cols + col], slot, scope, at);
    return at && is_enclosed ? take_mark(scope, at, ')', "')'") : at;
}

/* `bar` follows the sizes, which were read as elements. */
static const char *take_sparse(value_slot *slot, const statement_scope *scope, const char *start, const char *bar) {
    const bool is_matrix = slot->elements.count == 2;
    const double rows = slot->elements.items[0], cols = is_matrix ? slot->elements.items[1] : 1;
    if (slot->elements.count > 2 || rows < 1 || cols < 1 || rows != floor(rows) || cols != floor(cols))
        return refuse_value(scope, start, "a sparse value starts with its length, or with its rows and columns");
    if (rows * cols > LRNN_MAX_VALUE_SIZE)
        return refuse_large_value(scope, start);
    slot->value.shape = (lrnn_shape){(uint32_t)rows, (uint32_t)cols};
    if (!LRNN_RESERVE(scope->heap, slot->elements, lrnn_size(slot->value.shape)))
        return NULL;
    memset(slot->elements.items, 0, lrnn_size(slot->value.shape) * sizeof(double));
    const char *at = next_token(scope, bar + 1);
    if (*at == ']')
        return at + 1;
    while ((at = take_sparse_entry(slot, scope, at, is_matrix))) {
        at = next_token(scope, at);
        if (*at != ',')
            return take_mark(scope, at, ']', "',' or ']'");
        at = next_token(scope, at + 1);
    }
    return NULL;
}

static const char *take_brackets(value_slot *slot, const statement_scope *scope, const char *at) {
    const char *const first = next_token(scope, at + 1);
    if (*first == '[')
        return take_rows(slot, scope, first);
    if (!(at = take_numbers(slot, scope, first)))
        return NULL;
    if (*at == '|')
        return take_sparse(slot, scope, first, at);
    slot->value.shape = (lrnn_shape){slot->elements.count, 1};
    return take_mark(scope, at, ']', "',' or ']'");
}

static const char *fill_value_slot(value_slot *slot, const statement_scope *scope, const char *at) {
    slot->elements.count = 0;
    slot->value = (lrnn_value){.shape = {1, 1}};
    double number;
    if (*at == '[')
        at = take_brackets(slot, scope, at);
    else if ((at = take_element(&number, slot, scope, at)) && !LRNN_PUSH(scope->heap, slot->elements, number))
        return NULL;
    slot->value.elements = slot->elements.items;
    return at;
}

static value_slot *slot_for_text(value_store *store, const char *text, uint32_t length) {
    uint64_t hash = 0, word;
    for (; length >= sizeof word; text += sizeof word, length -= sizeof word) {
        memcpy(&word, text, sizeof word);
        hash = lrnn_mix(hash, word);
    }
    for (word = 0; length > 0; length--)
        word = word << 8 | (unsigned char)*text++;
    return &store->remembered[(lrnn_mix(hash, word) >> 32) * REMEMBERED_VALUES >> 32];
}

static bool remember_value(lrnn_heap *heap, value_slot *slot, const value_slot *read, const char *text,
                           uint32_t length) {
    if (!LRNN_RESERVE(heap, slot->text, length) || !LRNN_RESERVE(heap, slot->elements, lrnn_size(read->value.shape)))
        return false;
    memcpy(slot->text.items, text, length);
    slot->text.count = length;
    memcpy(slot->elements.items, read->value.elements, lrnn_size(read->value.shape) * sizeof(double));
    slot->value =
        (lrnn_value){.shape = read->value.shape, .elements = slot->elements.items, .has_gap = read->value.has_gap};
    return true;
}

static const char *take_bare_value(lrnn_value **value, value_store *store, const statement_scope *scope,
                                   const char *at) {
    const size_t left = (size_t)(scope->end - at);
    const char *close = *at == '[' ? memchr(at, ']', left < LONGEST_REMEMBERED ? left : LONGEST_REMEMBERED) : NULL;
    *value = &store->other.value;
    if (!close)
        return fill_value_slot(&store->other, scope, at);
    const uint32_t length = (uint32_t)(close + 1 - at);
    value_slot *slot = slot_for_text(store, at, length);
    if (slot->text.count != length || memcmp(slot->text.items, at, length) != 0) {
        const char *end = fill_value_slot(&store->other, scope, at);
        if (end != close + 1 || lrnn_size(store->other.value.shape) > LONGEST_REMEMBERED)
            return end;
        if (!remember_value(scope->heap, slot, &store->other, at, length))
            return NULL;
    }
    *value = &slot->value;
    return close + 1;
}

static const char *take_value(lrnn_value **value, value_store *store, const statement_scope *scope, const char *at) {
    const bool is_enclosed = *at == '<';
    if (is_enclosed)
        at = next_token(scope, at + 1);
    if (*at == '{' || *at == '$')
        return refuse_value(scope, at, "data holds only plain values: random and named weights belong in the template");
    at = take_bare_value(value, store, scope, at);
    return at && is_enclosed ? take_mark(scope, at, '>', "'>'") : at;
}

/* ---- Atoms ---- */

static inline const char *take_name_up_to(lrnn_text *name, const statement_scope *scope, const char *at,
                                          const char *end) {
    *name = (lrnn_text){at, (uint32_t)(end - at)};
    if (end - at <= LRNN_MAX_NAME_LENGTH)
        return end;
    lrnn_fail_at(scope->heap, scope->chunk, at, "a name may have at most %d bytes", LRNN_MAX_NAME_LENGTH);
    return NULL;
}

static const char *take_quoted(lrnn_text *name, const statement_scope *scope, const char *quote) {
    const char *at = quote + 1;
    while (*at != *quote) {
        uint32_t code;
        const size_t bytes = lrnn_decode(&code, at);
        if (at == scope->end || code == '\n' || code == '\r') {
            lrnn_fail_at(scope->heap, scope->chunk, quote, "this quote is not closed on its line");
            return NULL;
        }
        if (bytes == 0 || code == 0)
            return unexpected_token(scope, at, "a closing quote");
        at += bytes;
    }
    return take_name_up_to(name, scope, quote + 1, at) ? at + 1 : NULL;
}

static inline const char *take_term_name(lrnn_argument *term, const statement_scope *scope, const char *at) {
    term->is_variable = *at == '_' || (*at >= 'A' && *at <= 'Z');
    const char *end = lrnn_skip_word(at);
    if (end == at && (*at == '\'' || *at == '"'))
        return take_quoted(&term->name, scope, at);
    if (*end == '.' || *end == '+') {
        double number;
        const char *number_end = lrnn_scan_number(&number, at, scope->end);
        end = number_end > end ? number_end : end;
    }
    return end == at ? unexpected_token(scope, at, "a constant") : take_name_up_to(&term->name, scope, at, end);
}

static const char *take_terms(lrnn_atom *atom, const statement_scope *scope, const char *at) {
    at = next_token(scope, at + 1);
    if (*at == ')')
        return at + 1;
    for (lrnn_argument *term = atom->terms; term < atom->terms + LRNN_MAX_ARITY; term++) {
        term->type.text = NULL;
        at = take_term_name(term, scope, at);
        if (at && *at == ':' && at[1] != '-') {
            term->type = term->name;
            at = take_term_name(term, scope, next_token(scope, at + 1));
        }
        if (!at)
            return NULL;
        atom->has_variables |= term->is_variable;
        if (*at != ',' && *at != ')')
            at = next_token(scope, at);
        if (*at == ')') {
            atom->arity = (uint32_t)(term + 1 - atom->terms);
            return at + 1;
        }
        if (*at != ',')
            return unexpected_token(scope, at, "',' or ')'");
        at = next_token(scope, at + 1);
    }
    lrnn_fail_at(scope->heap, scope->chunk, at, "an atom may have at most %d arguments", LRNN_MAX_ARITY);
    return NULL;
}

/* The "(" after a predicate such as 7 or 2=, or NULL if there is none at `at`. */
static const char *end_of_numeral_predicate(const statement_scope *scope, const char *at) {
    double number;
    const char *end = lrnn_scan_number(&number, at, scope->end);
    if (end == at)
        return NULL;
    while (*end == '=' || *end == '#' || *end == '-')
        end++;
    return *end == '(' ? end : NULL;
}

static inline bool starts_with_letter(const char *at) {
    return (unsigned char)((*at | 0x20) - 'a') < 26 || *at == '_';
}

static const char *take_predicate(lrnn_atom *atom, const statement_scope *scope, const char *at) {
    if (*at == '*')
        at = next_token(scope, at + 1);
    if (starts_with_letter(at) || ((unsigned char)*at >= 0x80 && lrnn_word_character(at)))
        return take_name_up_to(&atom->name, scope, at, lrnn_skip_word(at));
    if (*at == '\'' || *at == '"')
        return take_quoted(&atom->name, scope, at);
    const char *end = end_of_numeral_predicate(scope, at);
    if (end)
        return take_name_up_to(&atom->name, scope, at, end);
    if (*at == '!' || *at == '~')
        lrnn_fail_at(scope->heap, scope->chunk, at, "a fact or a query cannot be negated: '%c' belongs in rules", *at);
    else if (*at == '@')
        lrnn_fail_at(scope->heap, scope->chunk, at, "a special predicate belongs in rules, not in data");
    else
        unexpected_token(scope, at, atom->value ? "a predicate after the value" : "an atom");
    return NULL;
}

/* Reads "/2(a, b)", whose two counts must agree. */
static LRNN_COLD const char *take_arity_and_terms(lrnn_atom *atom, const statement_scope *scope, const char *slash) {
    const char *at = slash + 1;
    uint32_t arity = 0;
    for (; lrnn_is_digit(*at); at++)
        arity = arity > LRNN_MAX_ARITY ? arity : arity * 10 + (uint32_t)(*at - '0');
    at = next_token(scope, at);
    if (*at == '(' && !(at = take_terms(atom, scope, at)))
        return NULL;
    if (arity == atom->arity)
        return at;
    lrnn_fail_at(scope->heap, scope->chunk, slash, "this arity is not the number of arguments, %u", atom->arity);
    return NULL;
}

static inline bool starts_with_value(const statement_scope *scope, const char *at) {
    if (lrnn_is_digit(*at) || *at == '-' || *at == '+' || (*at == '.' && at != scope->end))
        return !end_of_numeral_predicate(scope, at);
    return (*at == '<' && at[1] != '=') || *at == '[' || *at == '?' || *at == '{' || *at == '$';
}

/* Where the letters, digits, '_' and '-' from `at` on end, or some place within a word that is long. */
static inline const char *skip_short_word(const char *at) {
#ifdef __SSE2__
    typedef char bytes __attribute__((vector_size(LRNN_TEXT_PADDING)));
    typedef unsigned char codes __attribute__((vector_size(LRNN_TEXT_PADDING)));
    codes c;
    memcpy(&c, at, sizeof c);
    const bytes is_word = (bytes)(((c | 0x20) - 'a' < 26) | (c - '0' < 10) | (c == '_') | (c == '-'));
    return at + __builtin_ctz(~(unsigned)__builtin_ia32_pmovmskb128(is_word));
#else
    const char *const start = at;
    while (lrnn_is_ascii_word(*at) && at - start < LRNN_TEXT_PADDING)
        at++;
    return at;
#endif
}

/* Most facts look like `edge(a, b)`. This takes only those, and gives NULL, but no error, for anything else. */
static inline const char *take_plain_atom(lrnn_atom *atom, const char *at) {
    const char *end = skip_short_word(at);
    if (*end != '(' || !starts_with_letter(at))
        return NULL;
    atom->name = (lrnn_text){at, (uint32_t)(end - at)};
    for (lrnn_argument *term = atom->terms; term < atom->terms + LRNN_MAX_ARITY; term++) {
        at = end + 1 + (end[1] == ' ');
        end = skip_short_word(at);
        if (end == at || (unsigned char)(*at - 'A') <= '_' - 'A')
            return NULL;
        *term = (lrnn_argument){.name = {at, (uint32_t)(end - at)}};
        if (*end == ',')
            continue;
        atom->arity = (uint32_t)(term + 1 - atom->terms);
        return *end == ')' ? end + 1 : NULL;
    }
    return NULL;
}

static LRNN_OUT_OF_LINE const char *take_any_atom(lrnn_reader *reader, const char *at) {
    const statement_scope *scope = &reader->scope;
    lrnn_atom *atom = &reader->atom;
    if (!starts_with_letter(at) && starts_with_value(scope, at)) {
        if (!(at = take_value(&atom->value, &reader->values, scope, at)))
            return NULL;
        at = next_token(scope, at);
        if (*at == ':' && at[1] != '-')
            at = next_token(scope, at + 1);
        const char *end = take_plain_atom(atom, at);
        if (end)
            return end;
    }
    atom->arity = 0;
    if (!(at = take_predicate(atom, scope, at)))
        return NULL;
    at = next_token(scope, at);
    if (*at == '(')
        return take_terms(atom, scope, at);
    return *at == '/' && lrnn_is_digit(at[1]) ? take_arity_and_terms(atom, scope, at) : at;
}

/* Where the next atom starts, if the last is not followed by just a comma. NULL at the list's end, or on failure. */
static LRNN_OUT_OF_LINE const char *find_atom(lrnn_reader *reader) {
    const statement_scope *scope = &reader->scope;
    const bool is_body = reader->stop == scope->end, is_first = reader->is_first;
    const char *at = next_token(scope, reader->at);
    reader->is_first = false;
    if (at == reader->stop && *at != '\0' && (is_body || !is_first))
        return NULL;
    if (is_first)
        return at;
    return *at == ',' ? next_token(scope, at + 1)
                      : unexpected_token(scope, at, is_body ? "',' or a full stop" : "',', a full stop or ':-'");
}

const lrnn_atom *lrnn_next_atom(lrnn_reader *reader) {
    lrnn_atom *atom = &reader->atom;
    const char *at = reader->at;
    if (!at || at >= reader->until)
        return NULL;
    at = *at == ',' && !reader->is_first ? next_token(&reader->scope, at + 1 + (at[1] == '\n')) : find_atom(reader);
    if (at) {
        atom->start = at;
        atom->value = NULL;
        atom->has_variables = false;
        const char *end = take_plain_atom(atom, at);
        at = end ? end : take_any_atom(reader, at);
    }
    reader->at = at;
    return at ? atom : NULL;
}

static LRNN_COLD const lrnn_atom *refuse_fact(lrnn_reader *reader) {
    const lrnn_atom *atom = &reader->atom;
    reader->at = NULL;
    if (atom->value && atom->value->has_gap) {
        lrnn_fail_at(
            reader->scope.heap, reader->scope.chunk, atom->start,
            "only a target can be unknown, not the value of a fact: give a number for '?', or leave the fact out");
        return NULL;
    }
    const lrnn_argument *term = atom->terms;
    while (!term->is_variable)
        term++;
    const int shown = lrnn_shown(term->name);
    lrnn_fail_at(reader->scope.heap, reader->scope.chunk, term->name.text,
                 "%.*s is a variable, which a fact cannot hold; for a constant, write it in quotes: '%.*s'%s", shown,
                 term->name.text, shown, term->name.text,
                 reader->has_neck ? ". A rule belongs in the template, where a *guard fact can switch it on" : "");
    return NULL;
}

const lrnn_atom *lrnn_next_fact(lrnn_reader *reader) {
    const lrnn_atom *atom = lrnn_next_atom(reader);
    return atom && (atom->has_variables || (atom->value && atom->value->has_gap)) ? refuse_fact(reader) : atom;
}

bool lrnn_skip_facts(lrnn_reader *reader) {
    while (lrnn_next_fact(reader))
        continue;
    return reader->scope.heap->error.status == LRNN_OK;
}

/* ---- Spelling ---- */

/* Keeps a zero after the text. */
static bool append_characters(lrnn_heap *heap, lrnn_characters *out, const char *text, uint32_t length) {
    if (!LRNN_RESERVE(heap, *out, (size_t)out->count + length + 1))
        return false;
    memcpy(out->items + out->count, text, length);
    out->count += length;
    out->items[out->count] = '\0';
    return true;
}

static bool append_name(lrnn_heap *heap, lrnn_characters *out, lrnn_text name, const char *quote) {
    if (*quote && !append_characters(heap, out, quote, 1))
        return false;
    return append_characters(heap, out, name.text, name.length) && (!*quote || append_characters(heap, out, quote, 1));
}

bool lrnn_spell_tuple(lrnn_heap *heap, lrnn_characters *out, const lrnn_tuple *tuple, uint64_t variables) {
    out->count = 0;
    const lrnn_text predicate = tuple->predicate;
    if (!append_name(heap, out, predicate, lrnn_quote_of(predicate.text, predicate.length, LRNN_DATA_PREDICATE)))
        return false;
    for (uint32_t i = 0; i < tuple->arity; i++) {
        const lrnn_text name = tuple->arguments[i];
        const char *quote = variables >> i & 1 ? "" : lrnn_quote_of(name.text, name.length, LRNN_CONSTANT);
        if (!append_characters(heap, out, i ? "," : "(", 1) || !append_name(heap, out, name, quote))
            return false;
    }
    return append_characters(heap, out, ")", tuple->arity > 0);
}

uint64_t lrnn_tuple_of_atom(lrnn_tuple *tuple, const lrnn_atom *atom) {
    uint64_t variables = 0;
    tuple->predicate = atom->name;
    tuple->arity = atom->arity;
    for (uint32_t i = 0; i < atom->arity; i++) {
        tuple->arguments[i] = atom->terms[i].name;
        variables |= (uint64_t)atom->terms[i].is_variable << i;
    }
    return variables;
}

uint64_t lrnn_tuple_of_terms(lrnn_tuple *tuple, const lrnn_grounder *grounder, const lrnn_predicate *predicate,
                             const uint32_t *terms) {
    uint64_t variables = 0;
    tuple->predicate = (lrnn_text){predicate->name, (uint32_t)strlen(predicate->name)};
    tuple->arity = predicate->arity;
    for (uint32_t i = 0; i < predicate->arity; i++) {
        const bool is_variable = terms[i] >= LRNN_VARIABLE(0);
        tuple->arguments[i] = is_variable ? (lrnn_text){"_", 1} : lrnn_constant_name(grounder, terms[i]);
        variables |= (uint64_t)is_variable << i;
    }
    return variables;
}

bool lrnn_spell_read_atom(lrnn_heap *heap, lrnn_characters *out, const lrnn_atom *atom) {
    lrnn_tuple tuple;
    const uint64_t variables = lrnn_tuple_of_atom(&tuple, atom);
    return lrnn_spell_tuple(heap, out, &tuple, variables);
}

bool lrnn_spell_ground_atom(lrnn_heap *heap, lrnn_characters *out, const lrnn_grounder *grounder,
                            const lrnn_predicate *predicate, const uint32_t *constants) {
    lrnn_tuple tuple;
    lrnn_tuple_of_terms(&tuple, grounder, predicate, constants);
    return lrnn_spell_tuple(heap, out, &tuple, 0);
}

bool lrnn_spell_constant(lrnn_heap *heap, lrnn_characters *out, lrnn_text name) {
    out->count = 0;
    return append_name(heap, out, name, lrnn_quote_of(name.text, name.length, LRNN_CONSTANT));
}

/* atom = [value [":"]] ["*"] name ["/" arity] ["(" [term {"," term}] ")"],  term = [type ":"] name
 *
 * A function that reads takes the place of a token and returns the end of what it read, or NULL on failure.
 * No token holds the statement's full stop, so only numbers, quotes and comments need to watch for the end. */
#include "data/reader.h"

#include "base/text.h"

#include <stdio.h>
#include <string.h>

struct lrnn_reader {
    lrnn_scope scope;
    const char *at;   /* NULL once the list is read */
    const char *stop; /* of the list: the neck or the full stop */
    bool is_first, has_neck;
    const char *counted; /* the place that `line` is the line of */
    uint32_t line;
    lrnn_atom atom;
    lrnn_value_store values;
};

lrnn_reader *lrnn_reader_new(lrnn_heap *heap) {
    lrnn_reader *reader = lrnn_allocate(heap, sizeof *reader);
    if (reader)
        reader->scope.heap = heap;
    return reader;
}

void lrnn_reader_free(lrnn_reader *reader) {
    if (!reader)
        return;
    lrnn_value_store_free(reader->scope.heap, &reader->values);
    lrnn_release(reader->scope.heap, reader, sizeof *reader);
}

static void start_atom_list(lrnn_reader *reader, const lrnn_chunk *chunk, const lrnn_statement *statement, size_t from,
                            size_t stop) {
    reader->scope.chunk = chunk;
    reader->scope.end = chunk->text + statement->end;
    reader->at = chunk->text + from;
    reader->stop = chunk->text + stop;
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

uint32_t lrnn_atom_line(lrnn_reader *reader) {
    reader->line += lrnn_count_lines(reader->counted, reader->atom.start);
    reader->counted = reader->atom.start;
    return reader->line;
}

static size_t neck_length(const char *at) {
    return strncmp(at, ":-", 2) == 0 || strncmp(at, "<=", 2) == 0 ? 2 : strncmp(at, "\xe2\x86\x90", 3) == 0 ? 3 : 0;
}

const char *lrnn_unexpected(const lrnn_scope *scope, const char *at, const char *expected) {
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

static inline const char *take_name_up_to(lrnn_text *name, const lrnn_scope *scope, const char *at, const char *end) {
    *name = (lrnn_text){at, (uint32_t)(end - at)};
    if (end - at <= LRNN_MAX_NAME_LENGTH)
        return end;
    lrnn_fail_at(scope->heap, scope->chunk, at, "a name may have at most %d bytes", LRNN_MAX_NAME_LENGTH);
    return NULL;
}

static const char *take_quoted(lrnn_text *name, const lrnn_scope *scope, const char *quote) {
    const char *at = quote + 1;
    while (*at != *quote) {
        uint32_t code;
        const size_t bytes = lrnn_decode(&code, at);
        if (at == scope->end || code == '\n' || code == '\r') {
            lrnn_fail_at(scope->heap, scope->chunk, quote, "this quote is not closed on its line");
            return NULL;
        }
        if (bytes == 0 || code == 0)
            return lrnn_unexpected(scope, at, "a closing quote");
        at += bytes;
    }
    return take_name_up_to(name, scope, quote + 1, at) ? at + 1 : NULL;
}

static inline const char *take_term_name(lrnn_argument *term, const lrnn_scope *scope, const char *at) {
    term->is_variable = *at == '_' || (*at >= 'A' && *at <= 'Z');
    const char *end = lrnn_skip_word(at);
    if (end == at && (*at == '\'' || *at == '"'))
        return take_quoted(&term->name, scope, at);
    if (*end == '.' || *end == '+') {
        double number;
        const char *number_end = lrnn_scan_number(&number, at, scope->end);
        end = number_end > end ? number_end : end;
    }
    return end == at ? lrnn_unexpected(scope, at, "a constant") : take_name_up_to(&term->name, scope, at, end);
}

static const char *take_terms(lrnn_atom *atom, const lrnn_scope *scope, const char *at) {
    at = lrnn_next_token(scope, at + 1);
    if (*at == ')')
        return at + 1;
    for (lrnn_argument *term = atom->terms; term < atom->terms + LRNN_MAX_ARITY; term++) {
        term->type.text = NULL;
        at = take_term_name(term, scope, at);
        if (at && *at == ':' && at[1] != '-') {
            term->type = term->name;
            at = take_term_name(term, scope, lrnn_next_token(scope, at + 1));
        }
        if (!at)
            return NULL;
        atom->has_variables |= term->is_variable;
        if (*at != ',' && *at != ')')
            at = lrnn_next_token(scope, at);
        if (*at == ')') {
            atom->arity = (uint32_t)(term + 1 - atom->terms);
            return at + 1;
        }
        if (*at != ',')
            return lrnn_unexpected(scope, at, "',' or ')'");
        at = lrnn_next_token(scope, at + 1);
    }
    lrnn_fail_at(scope->heap, scope->chunk, at, "an atom may have at most %d arguments", LRNN_MAX_ARITY);
    return NULL;
}

/* The "(" after a predicate such as 7 or 2=, or NULL if there is none at `at`. */
static const char *end_of_numeral_predicate(const lrnn_scope *scope, const char *at) {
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

static const char *take_predicate(lrnn_atom *atom, const lrnn_scope *scope, const char *at) {
    if (*at == '*')
        at = lrnn_next_token(scope, at + 1);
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
        lrnn_unexpected(scope, at, atom->value ? "a predicate after the value" : "an atom");
    return NULL;
}

/* Reads "/2(a, b)", whose two counts must agree. */
static const char *take_arity_and_terms(lrnn_atom *atom, const lrnn_scope *scope, const char *slash) {
    const char *at = slash + 1;
    uint32_t arity = 0;
    for (; lrnn_is_digit(*at); at++)
        arity = arity > LRNN_MAX_ARITY ? arity : arity * 10 + (uint32_t)(*at - '0');
    at = lrnn_next_token(scope, at);
    if (*at == '(' && !(at = take_terms(atom, scope, at)))
        return NULL;
    if (arity == atom->arity)
        return at;
    lrnn_fail_at(scope->heap, scope->chunk, slash, "this arity is not the number of arguments, %u", atom->arity);
    return NULL;
}

static inline bool starts_with_value(const lrnn_scope *scope, const char *at) {
    if (lrnn_is_digit(*at) || *at == '-' || *at == '+' || (*at == '.' && at != scope->end))
        return !end_of_numeral_predicate(scope, at);
    return (*at == '<' && at[1] != '=') || *at == '[' || *at == '?' || *at == '{' || *at == '$';
}

static const char *take_atom(lrnn_reader *reader, const char *at) {
    const lrnn_scope *scope = &reader->scope;
    lrnn_atom *atom = &reader->atom;
    atom->start = at;
    atom->value = NULL;
    atom->arity = 0;
    atom->has_variables = false;
    if (!starts_with_letter(at) && starts_with_value(scope, at)) {
        if (!(at = lrnn_scan_value(&atom->value, &reader->values, scope, at)))
            return NULL;
        at = lrnn_next_token(scope, at);
        if (*at == ':' && at[1] != '-')
            at = lrnn_next_token(scope, at + 1);
    }
    if (!(at = take_predicate(atom, scope, at)))
        return NULL;
    at = lrnn_next_token(scope, at);
    if (*at == '(')
        return take_terms(atom, scope, at);
    return *at == '/' && lrnn_is_digit(at[1]) ? take_arity_and_terms(atom, scope, at) : at;
}

const lrnn_atom *lrnn_next_atom(lrnn_reader *reader) {
    if (!reader->at)
        return NULL;
    const lrnn_scope *scope = &reader->scope;
    const bool is_body = reader->stop == scope->end;
    const char *at = lrnn_next_token(scope, reader->at);
    if (at == reader->stop && *at != '\0' && (is_body || !reader->is_first))
        at = NULL;
    else if (reader->is_first)
        at = take_atom(reader, at);
    else if (*at == ',')
        at = take_atom(reader, lrnn_next_token(scope, at + 1));
    else
        at = lrnn_unexpected(scope, at, is_body ? "',' or a full stop" : "',', a full stop or ':-'");
    reader->is_first = false;
    reader->at = at;
    return at ? &reader->atom : NULL;
}

const lrnn_atom *lrnn_next_fact(lrnn_reader *reader) {
    const lrnn_atom *atom = lrnn_next_atom(reader);
    if (atom && atom->value && atom->value->has_gap) {
        lrnn_fail_at(
            reader->scope.heap, reader->scope.chunk, atom->start,
            "only a target can be unknown, not the value of a fact: give a number for '?', or leave the fact out");
        reader->at = NULL;
        return NULL;
    }
    if (!atom || !atom->has_variables)
        return atom;
    const lrnn_argument *term = atom->terms;
    while (!term->is_variable)
        term++;
    const int shown = lrnn_shown(term->name);
    lrnn_fail_at(reader->scope.heap, reader->scope.chunk, term->name.text,
                 "%.*s is a variable, which a fact cannot hold; for a constant, write it in quotes: '%.*s'%s", shown,
                 term->name.text, shown, term->name.text,
                 reader->has_neck ? ". A rule belongs in the template, where a *guard fact can switch it on" : "");
    reader->at = NULL;
    return NULL;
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

static bool append_name(lrnn_heap *heap, lrnn_characters *out, lrnn_text name, bool is_quoted) {
    const char *quote = is_quoted && memchr(name.text, '\'', name.length) ? "\"" : "'";
    return (!is_quoted || append_characters(heap, out, quote, 1)) &&
           append_characters(heap, out, name.text, name.length) &&
           (!is_quoted || append_characters(heap, out, quote, 1));
}

/* Bit i of `variables` is set if argument i is a variable. */
static bool spell_atom(lrnn_heap *heap, lrnn_characters *out, lrnn_text predicate, const lrnn_text *arguments,
                       uint32_t arity, uint64_t variables) {
    out->count = 0;
    if (!append_name(heap, out, predicate, lrnn_needs_quotes(predicate.text, predicate.length, true)))
        return false;
    for (uint32_t i = 0; i < arity; i++) {
        const bool is_quoted =
            !(variables >> i & 1) && lrnn_needs_quotes(arguments[i].text, arguments[i].length, false);
        if (!append_characters(heap, out, i ? "," : "(", 1) || !append_name(heap, out, arguments[i], is_quoted))
            return false;
    }
    return append_characters(heap, out, ")", arity > 0);
}

bool lrnn_spell_read_atom(lrnn_heap *heap, lrnn_characters *out, const lrnn_atom *atom) {
    lrnn_text arguments[LRNN_MAX_ARITY];
    uint64_t variables = 0;
    for (uint32_t i = 0; i < atom->arity; i++) {
        arguments[i] = atom->terms[i].name;
        variables |= (uint64_t)atom->terms[i].is_variable << i;
    }
    return spell_atom(heap, out, atom->name, arguments, atom->arity, variables);
}

bool lrnn_spell_ground_atom(lrnn_heap *heap, lrnn_characters *out, const lrnn_grounder *grounder,
                            const lrnn_predicate *predicate, const uint32_t *constants) {
    lrnn_text arguments[LRNN_MAX_ARITY];
    for (uint32_t i = 0; i < predicate->arity; i++)
        arguments[i] = lrnn_constant_name(grounder, constants[i]);
    const lrnn_text name = {predicate->name, (uint32_t)strlen(predicate->name)};
    return spell_atom(heap, out, name, arguments, predicate->arity, 0);
}

bool lrnn_spell_constant(lrnn_heap *heap, lrnn_characters *out, lrnn_text name) {
    out->count = 0;
    return append_name(heap, out, name, lrnn_needs_quotes(name.text, name.length, false));
}

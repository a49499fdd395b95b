#include "data/spelling.h"

#include "data/letters.h"

#include <string.h>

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

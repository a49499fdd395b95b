/* The characters, words and numbers of templates and data, and suggestions for a mistyped name. Text is UTF-8, and
 * nothing here depends on the locale. */
#ifndef LRNN_TEXT_H
#define LRNN_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Bytes in the character that starts `text`, or 0 if they are not well-formed (Unicode, table 3-7). */
static inline size_t lrnn_character_bytes(const char *text, size_t length) {
    const unsigned char *bytes = (const unsigned char *)text;
    const unsigned lead = bytes[0];
    if (lead < 0x80)
        return 1;
    const size_t count = lead < 0xc2 ? 0 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : lead < 0xf5 ? 4 : 0;
    if (count == 0 || count > length)
        return 0;
    const unsigned low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    const unsigned high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    for (size_t i = 2; i < count; i++)
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
    return bytes[1] >= low && bytes[1] <= high ? count : 0;
}

/* ---- Words and numbers ---- */

/* Every text here ends in a zero byte, at `end` or beyond it. */

static inline bool lrnn_is_digit(char c) {
    return (unsigned char)(c - '0') < 10;
}

static inline bool lrnn_is_ascii_word(char c) {
    static const char is_word[256] = "................................"
                                     ".............w..wwwwwwwwww......"
                                     ".wwwwwwwwwwwwwwwwwwwwwwwwww....w"
                                     ".wwwwwwwwwwwwwwwwwwwwwwwwww.....";
    return is_word[(unsigned char)c] == 'w';
}

static inline bool lrnn_continues_character(char c) {
    return ((unsigned char)c & 0xc0) == 0x80;
}

/* The bytes of the character at `text`, or 0 if they are not UTF-8. */
size_t lrnn_decode(uint32_t *code, const char *text);

/* The bytes of the character at `text` if a word may hold it, else 0. */
size_t lrnn_word_character(const char *text);

/* Where the word that starts at `text` ends. */
static inline const char *lrnn_skip_word(const char *text) {
    for (;;) {
        while (lrnn_is_ascii_word(*text))
            text++;
        const size_t bytes = (unsigned char)*text < 0x80 ? 0 : lrnn_word_character(text);
        if (bytes == 0)
            return text;
        text += bytes;
    }
}

/* Goes on through comments nested `*depth` deep, and stops after them, or within a byte of `end`. */
const char *lrnn_skip_nested_comment(const char *text, const char *end, size_t *depth);

/* Skips spaces of any kind, and comments. */
const char *lrnn_skip_blanks(const char *text, const char *end);

/* Reads a number, correctly rounded, and returns its end: `text` if there is none. It takes no point at `stop`. */
const char *lrnn_scan_number(double *number, const char *text, const char *stop);

/* Orders two numbers of one sign, neither of them 0, exactly as they are written. */
int lrnn_compare_numerals(const char *a, const char *b);

/* Where a name is to be written. */
typedef enum {
    LRNN_CONSTANT,           /* `Cl` would be a variable, but `1.5` needs no quotes */
    LRNN_DATA_PREDICATE,     /* `Cl` and the numeral `2=` need none */
    LRNN_TEMPLATE_PREDICATE, /* a numeral needs them: a template reads it as a predicate only before "(" */
    LRNN_ALWAYS_QUOTED,
} lrnn_name_role;

/* What must stand on both sides of a name for it to be read back: nothing, an apostrophe, or a double quote if the
 * name holds an apostrophe. Quotes have no escapes. The name need not be terminated. */
const char *lrnn_quote_of(const char *name, size_t length, lrnn_name_role role);

/* ---- What a mistyped name was meant to be ---- */

/* Start with (lrnn_nearest){.wanted = ..., .wanted_arity = ...}. Names that have no arity use 0. */
typedef struct {
    const char *wanted;
    uint32_t wanted_arity;
    const char *name; /* the best so far; NULL while none is close enough to suggest */
    uint32_t arity;
    uint32_t cost;
} lrnn_nearest;

/* Borrows the name. The wanted name itself, at its arity, is passed over; of equally good ones the first stays. */
void lrnn_consider_name(lrnn_nearest *nearest, const char *name, uint32_t arity);

/* Whether at most one edit parts them. Case is free. */
bool lrnn_is_one_typo_away(const char *a, const char *b);

/* A size in bytes: a number from 1, and perhaps K, M, G or T for powers of 1024. False if the text is anything else. */
bool lrnn_read_size(uint64_t *size, const char *text);

#endif

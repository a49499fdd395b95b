/* The characters and the numbers of data files. Every text here ends in a zero byte, at `end` or beyond it. */
#ifndef LRNN_LETTERS_H
#define LRNN_LETTERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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

/* Whether a constant or a predicate must be quoted to be read back. Its text need not be terminated. */
bool lrnn_needs_quotes(const char *name, size_t length, bool is_predicate);

#endif

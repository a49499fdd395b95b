/* Numbers and names as text. The writers do not lock their stream, and leave its failures to ferror. */
#ifndef LRNN_FORMAT_H
#define LRNN_FORMAT_H

#include <stdint.h>
#include <stdio.h>

#define LRNN_NUMBER_BYTES 32

/* Spells `value` so that it reads back as the same real of `real_size` bytes, or as inf, -inf or nan.
 * Returns the length of the terminated text. */
size_t lrnn_format_real(char text[LRNN_NUMBER_BYTES], double value, uint32_t real_size);

void lrnn_put_bytes(FILE *out, const char *text, size_t length);
void lrnn_put_text(FILE *out, const char *text);
void lrnn_put_count(FILE *out, uint64_t count);
void lrnn_put_real(FILE *out, double value, uint32_t real_size);

/* JSON has no name for them, so an infinity is 1e999, which overflows to it when read, and a NaN is null. */
void lrnn_put_json_real(FILE *out, double value, uint32_t real_size);

/* With its quotes. A byte that is not UTF-8 becomes U+FFFD. */
void lrnn_put_json_string(FILE *out, const char *text, size_t length);

/* A tab, a line end or a backslash becomes \t, \n, \r or \\. */
void lrnn_put_tsv_field(FILE *out, const char *text, size_t length);

#endif

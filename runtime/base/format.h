/* Numbers and names as text, and JSON. The writers do not lock their stream, and leave its failures to ferror. */
#ifndef LRNN_FORMAT_H
#define LRNN_FORMAT_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define LRNN_NUMBER_BYTES 32

/* Spells `value` so that it reads back as the same real of `real_size` bytes, or as inf, -inf or nan.
 * Returns the length of the terminated text. */
size_t lrnn_format_real(char text[LRNN_NUMBER_BYTES], double value, uint32_t real_size);

/* A finite double other than 0, with no digit more than it needs. This is slower. */
size_t lrnn_format_shortest(char text[LRNN_NUMBER_BYTES], double value);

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

/* ---- JSON ---- */

/* Writes one value on one line, and places the commas. This gives {"query": "q", "value": [0.5]}:
 *
 *     lrnn_json json = {out};
 *     lrnn_json_open(&json, NULL, '{');
 *     lrnn_json_text(&json, "query", "q");
 *     lrnn_json_reals(&json, "value", (double[]){0.5}, 1, sizeof(float));
 *     lrnn_json_close(&json, '}');
 *
 * `key` is NULL for the outermost value, and for the elements of an array. */
typedef struct {
    FILE *out;
    bool needs_comma;
} lrnn_json;

/* `bracket` is { or [, and then } or ]. */
void lrnn_json_open(lrnn_json *json, const char *key, char bracket);
void lrnn_json_close(lrnn_json *json, char bracket);

/* Begins a value that the caller writes to the stream that this returns. */
FILE *lrnn_json_value(lrnn_json *json, const char *key);

void lrnn_json_text(lrnn_json *json, const char *key, const char *text); /* NULL gives null */
void lrnn_json_bool(lrnn_json *json, const char *key, bool value);
void lrnn_json_count(lrnn_json *json, const char *key, uint64_t count);

/* As lrnn_put_json_real: a model's value, and an array of them. */
void lrnn_json_real(lrnn_json *json, const char *key, double value, uint32_t real_size);
void lrnn_json_reals(lrnn_json *json, const char *key, const double *values, size_t count, uint32_t real_size);

/* A measurement, with 17 digits, and a point or an exponent so that no reader takes it for a count. It is null unless
 * it is finite. */
void lrnn_json_figure(lrnn_json *json, const char *key, double value);

#endif

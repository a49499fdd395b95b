/* printf and strtod take longer over a number than a small network takes to compute it. A double has enough digits to
 * spare to find a float's decimal and prove it right, so only doubles that need over 15 digits go through printf. */
#include "base/format.h"

#include "base/text.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define EXACT_POWERS 22 /* of ten, in a double */

typedef struct {
    uint64_t digits;
    int exponent;
} decimal;

static double power_of_ten(int exponent) {
    static const double exact[EXACT_POWERS + 1] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                   1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                                   1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    double power = 1;
    for (; exponent > EXACT_POWERS; exponent -= EXACT_POWERS)
        power *= exact[EXACT_POWERS];
    return power * exact[exponent];
}

static double shifted(double value, int places) {
    return places >= 0 ? value * power_of_ten(places) : value / power_of_ten(-places);
}

static decimal rounded(double value, int exponent) {
    return (decimal){(uint64_t)llrint(shifted(value, -exponent)), exponent};
}

static decimal float_decimal(float value) {
    const int magnitude = (int)floor(log10((double)value));
    const double slack = 8 * DBL_EPSILON; /* covers the rounding in `shifted` */
    for (int count = FLT_DIG; count < FLT_DECIMAL_DIG; count++) {
        const decimal candidate = rounded(value, magnitude + 1 - count);
        const double read = shifted((double)candidate.digits, candidate.exponent);
        if ((float)(read * (1 - slack)) == value && (float)(read * (1 + slack)) == value)
            return candidate;
    }
    return rounded(value, magnitude + 1 - FLT_DECIMAL_DIG);
}

/* With exact digits and an exact power, one multiplication or division rounds just as strtod does. */
static bool double_decimal(decimal *found, double value) {
    const int exponent = (int)floor(log10(value)) + 1 - DBL_DIG;
    if (exponent < -EXACT_POWERS || exponent > EXACT_POWERS)
        return false;
    *found = rounded(value, exponent);
    return shifted((double)found->digits, exponent) == value;
}

/* Returns the first digit. */
static char *digits_before(char *end, uint64_t number) {
    do
        *--end = (char)('0' + number % 10);
    while (number /= 10);
    return end;
}

/* Writes `count` digits, of which `whole` stand before the point, adding zeros on either side as needed. */
static char *spell_positional(char *out, const char *digits, int count, int whole) {
    for (int i = whole > 0 ? 0 : whole - 1; i < count || i < whole; i++) {
        if (i == whole)
            *out++ = '.';
        *out++ = i >= 0 && i < count ? digits[i] : '0';
    }
    return out;
}

static char *spell_decimal(char *out, decimal number) {
    for (; number.digits % 10 == 0; number.digits /= 10)
        number.exponent++;
    char buffer[LRNN_NUMBER_BYTES];
    char *end = buffer + sizeof buffer;
    const char *digits = digits_before(end, number.digits);
    const int count = (int)(end - digits), magnitude = number.exponent + count - 1;
    if (magnitude >= -4 && magnitude < DBL_DIG)
        return spell_positional(out, digits, count, magnitude + 1);
    out = spell_positional(out, digits, count, 1);
    *out++ = 'e';
    if (magnitude < 0)
        *out++ = '-';
    for (digits = digits_before(end, magnitude < 0 ? -magnitude : magnitude); digits < end; digits++)
        *out++ = *digits;
    return out;
}

/* The host's locale may have another decimal point, of any length. */
static size_t print_double(char text[LRNN_NUMBER_BYTES], double value, int digits) {
    char local[2 * LRNN_NUMBER_BYTES], *end = text;
    snprintf(local, sizeof local, "%.*g", digits, value);
    for (const char *at = local; *at; at++)
        if (strchr("0123456789+-e", *at))
            *end++ = *at;
        else if (end > text && end[-1] != '.')
            *end++ = '.';
    *end = '\0';
    return end - text;
}

size_t lrnn_format_real(char text[LRNN_NUMBER_BYTES], double value, uint32_t real_size) {
    if (real_size == sizeof(float))
        value = (float)value;
    if (value == 0 || !isfinite(value))
        return stpcpy(text, value == 0 ? "0" : isnan(value) ? "nan" : value > 0 ? "inf" : "-inf") - text;
    decimal number;
    if (real_size == sizeof(float))
        number = float_decimal((float)fabs(value));
    else if (!double_decimal(&number, fabs(value)))
        return print_double(text, value, DBL_DECIMAL_DIG);
    text[0] = '-';
    char *end = spell_decimal(text + (value < 0), number);
    *end = '\0';
    return end - text;
}

size_t lrnn_format_shortest(char text[LRNN_NUMBER_BYTES], double value) {
    if (double_decimal(&(decimal){0}, fabs(value)))
        return lrnn_format_real(text, value, sizeof value);
    for (int digits = DBL_DIG;; digits++) {
        const size_t length = print_double(text, value, digits);
        double read = 0;
        lrnn_scan_number(&read, text, NULL);
        if (read == value || digits == DBL_DECIMAL_DIG)
            return length;
    }
}

void lrnn_put_bytes(FILE *out, const char *text, size_t length) {
    for (size_t i = 0; i < length; i++)
        putc_unlocked(text[i], out);
}

void lrnn_put_text(FILE *out, const char *text) {
    lrnn_put_bytes(out, text, strlen(text));
}

void lrnn_put_count(FILE *out, uint64_t count) {
    char buffer[LRNN_NUMBER_BYTES];
    const char *digits = digits_before(buffer + sizeof buffer, count);
    lrnn_put_bytes(out, digits, buffer + sizeof buffer - digits);
}

void lrnn_put_real(FILE *out, double value, uint32_t real_size) {
    char text[LRNN_NUMBER_BYTES];
    lrnn_put_bytes(out, text, lrnn_format_real(text, value, real_size));
}

void lrnn_put_json_real(FILE *out, double value, uint32_t real_size) {
    if (isfinite(real_size == sizeof(float) ? (float)value : value))
        lrnn_put_real(out, value, real_size);
    else
        lrnn_put_text(out, isnan(value) ? "null" : value > 0 ? "1e999" : "-1e999");
}

static bool put_common_escape(FILE *out, char byte) {
    const char letter = byte == '\t' ? 't' : byte == '\n' ? 'n' : byte == '\r' ? 'r' : byte == '\\' ? '\\' : '\0';
    if (letter)
        lrnn_put_bytes(out, (char[]){'\\', letter}, 2);
    return letter;
}

void lrnn_put_json_string(FILE *out, const char *text, size_t length) {
    putc_unlocked('"', out);
    for (size_t at = 0, bytes; at < length; at += bytes ? bytes : 1) {
        bytes = lrnn_character_bytes(text + at, length - at);
        if (put_common_escape(out, text[at]))
            continue;
        if (text[at] == '"')
            lrnn_put_text(out, "\\\"");
        else if (bytes == 0 || (unsigned char)text[at] < ' ')
            fprintf(out, "\\u%04x", bytes ? (unsigned)text[at] : 0xfffdu);
        else
            lrnn_put_bytes(out, text + at, bytes);
    }
    putc_unlocked('"', out);
}

void lrnn_put_tsv_field(FILE *out, const char *text, size_t length) {
    for (size_t i = 0; i < length; i++)
        if (!put_common_escape(out, text[i]))
            putc_unlocked(text[i], out);
}

/* ---- JSON ---- */

FILE *lrnn_json_value(lrnn_json *json, const char *key) {
    if (json->needs_comma)
        lrnn_put_text(json->out, ", ");
    json->needs_comma = true;
    if (key) {
        lrnn_put_json_string(json->out, key, strlen(key));
        lrnn_put_text(json->out, ": ");
    }
    return json->out;
}

void lrnn_json_open(lrnn_json *json, const char *key, char bracket) {
    putc_unlocked(bracket, lrnn_json_value(json, key));
    json->needs_comma = false;
}

void lrnn_json_close(lrnn_json *json, char bracket) {
    putc_unlocked(bracket, json->out);
    json->needs_comma = true;
}

void lrnn_json_text(lrnn_json *json, const char *key, const char *text) {
    FILE *out = lrnn_json_value(json, key);
    if (text)
        lrnn_put_json_string(out, text, strlen(text));
    else
        lrnn_put_text(out, "null");
}

void lrnn_json_bool(lrnn_json *json, const char *key, bool value) {
    lrnn_put_text(lrnn_json_value(json, key), value ? "true" : "false");
}

void lrnn_json_count(lrnn_json *json, const char *key, uint64_t count) {
    lrnn_put_count(lrnn_json_value(json, key), count);
}

void lrnn_json_real(lrnn_json *json, const char *key, double value, uint32_t real_size) {
    lrnn_put_json_real(lrnn_json_value(json, key), value, real_size);
}

void lrnn_json_reals(lrnn_json *json, const char *key, const double *values, size_t count, uint32_t real_size) {
    lrnn_json_open(json, key, '[');
    for (size_t i = 0; i < count; i++)
        lrnn_json_real(json, NULL, values[i], real_size);
    lrnn_json_close(json, ']');
}

void lrnn_json_figure(lrnn_json *json, const char *key, double value) {
    FILE *out = lrnn_json_value(json, key);
    if (!isfinite(value)) {
        lrnn_put_text(out, "null");
        return;
    }
    char text[LRNN_NUMBER_BYTES] = "";
    print_double(text, value, DBL_DECIMAL_DIG);
    const size_t length = strcspn(text, "e");
    lrnn_put_bytes(out, text, length);
    if (text[length])
        fprintf(out, "e%ld", strtol(text + length + 1, NULL, 10));
    else if (!strchr(text, '.'))
        lrnn_put_text(out, ".0");
}

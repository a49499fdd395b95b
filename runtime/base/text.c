#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

size_t lrnn_decode(uint32_t *code, const char *text) {
    const size_t bytes = lrnn_character_bytes(text, strnlen(text, 4));
    *code = (unsigned char)text[0] & (bytes > 1 ? 0x7fu >> bytes : 0xffu);
    for (size_t i = 1; i < bytes; i++)
        *code = *code << 6 | ((unsigned char)text[i] & 0x3f);
    return bytes;
}

static bool is_unicode_space(uint32_t code) {
    return code == 0x85 || code == 0xa0 || code == 0x1680 || (code >= 0x2000 && code <= 0x200b) || code == 0x2028 ||
           code == 0x2029 || code == 0x202f || code == 0x205f || code == 0x2060 || code == 0x3000 || code == 0xfeff;
}

/* The look-alikes of quotes, dashes and commas that editors put in must not slip into a name. */
static bool is_unicode_punctuation(uint32_t code) {
    return (code < 0xc0 && code != 0xaa && code != 0xb5 && code != 0xba) || code == 0xd7 || code == 0xf7 ||
           (code >= 0x200e && code <= 0x206f) || (code >= 0x2190 && code <= 0x22ff) || code == 0x3001 ||
           code == 0x3002 || (code >= 0xff01 && code <= 0xff0f) || code == 0xfffd;
}

size_t lrnn_word_character(const char *text) {
    if ((unsigned char)*text < 0x80)
        return lrnn_is_ascii_word(*text);
    uint32_t code;
    const size_t bytes = lrnn_decode(&code, text);
    return is_unicode_space(code) || is_unicode_punctuation(code) ? 0 : bytes;
}

const char *lrnn_skip_nested_comment(const char *text, const char *end, size_t *depth) {
    while (*depth > 0 && end - text >= 2) {
        const bool opens = text[0] == '/' && text[1] == '*', closes = text[0] == '*' && text[1] == '/';
        *depth = *depth + opens - closes;
        text += 1 + (opens || closes);
    }
    return text;
}

const char *lrnn_skip_blanks(const char *text, const char *end) {
    while (text < end) {
        uint32_t code;
        size_t bytes;
        if (*text == ' ' || (*text >= '\t' && *text <= '\r')) {
            text++;
        } else if (*text == '%') {
            while (text < end && *text != '\n' && *text != '\r')
                text++;
        } else if (text[0] == '/' && text[1] == '*') {
            size_t depth = 1;
            text = lrnn_skip_nested_comment(text + 2, end, &depth);
            text = depth > 0 ? end : text;
        } else if ((unsigned char)*text >= 0x80 && (bytes = lrnn_decode(&code, text)) && is_unicode_space(code)) {
            text += bytes;
        } else {
            break;
        }
    }
    return text;
}

/* Gives strtod the digits without their point, which is all that a locale could change. */
static double convert_long_number(const char *digits, const char *end, long long exponent) {
    enum { KEPT = 780 }; /* no double needs more to be rounded, given a mark for any that are dropped */
    char text[KEPT + 32];
    size_t length = 0;
    bool dropped = false;
    for (; digits < end; digits++) {
        if (*digits == '.' || (*digits == '0' && length == 0))
            continue;
        if (length < KEPT) {
            text[length++] = *digits;
        } else {
            dropped |= *digits != '0';
            exponent++;
        }
    }
    snprintf(text + length, sizeof text - length, "%de%lld", dropped, exponent - 1);
    return strtod(text, NULL);
}

static const char *scan_exponent(long long *exponent, const char *text) {
    const char *at = text + 1 + (text[1] == '+' || text[1] == '-');
    if (!lrnn_is_digit(*at))
        return text;
    long long size = 0;
    for (; lrnn_is_digit(*at); at++)
        size = size < 1000000000000 ? size * 10 + (*at - '0') : size;
    *exponent += text[1] == '-' ? -size : size;
    return at;
}

const char *lrnn_scan_number(double *number, const char *text, const char *stop) {
    static const double exact_powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                          1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    const char *const digits = text + ((*text == '+') | (*text == '-')), *at = digits;
    uint64_t mantissa = 0;
    long long exponent = 0;
    for (; lrnn_is_digit(*at); at++)
        mantissa = mantissa * 10 + (uint64_t)(*at - '0');
    if (*at == '.' && at != stop && lrnn_is_digit(at[1]))
        for (at++; lrnn_is_digit(*at); at++, exponent--)
            mantissa = mantissa * 10 + (uint64_t)(*at - '0');
    if (at == digits)
        return text;
    const char *const digits_end = at;
    if (*at == 'e' || *at == 'E')
        at = scan_exponent(&exponent, at);

    /* Clinger (1990): when both operands are exact, one operation rounds correctly. */
    double size;
    if (digits_end - digits > 19 || mantissa > 1ull << 53 || exponent < -22 || exponent > 22)
        size = convert_long_number(digits, digits_end, exponent);
    else if (exponent < 0)
        size = (double)(int64_t)mantissa / exact_powers[-exponent];
    else
        size = (double)(int64_t)mantissa * exact_powers[exponent];
    static const double signs[] = {1, -1}; /* a branch would be mispredicted for half of the numbers */
    *number = size * signs[*text == '-'];
    return at;
}

/* Moves to the first digit that is not 0, and returns the power of ten above it. */
static long long find_leading_digit(const char **text) {
    const char *point = *text + strspn(*text, "-0123456789"), *end = *text + strcspn(*text, "eE");
    *text += strspn(*text, "-0.");
    long long power = point - *text + (point < *text);
    if (*end)
        scan_exponent(&power, end);
    return power;
}

/* After the last digit come zeros. */
static int take_digit(const char **text) {
    *text += **text == '.';
    return lrnn_is_digit(**text) ? *(*text)++ : '0';
}

int lrnn_compare_numerals(const char *a, const char *b) {
    const int sign = *a == '-' ? -1 : 1;
    const long long first = find_leading_digit(&a), second = find_leading_digit(&b);
    int order = (first > second) - (first < second);
    while (order == 0 && (lrnn_is_digit(*a) || lrnn_is_digit(*b) || *a == '.' || *b == '.'))
        order = take_digit(&a) - take_digit(&b);
    return sign * order;
}

static bool needs_quotes(const char *name, size_t length, bool is_predicate) {
    char text[128];
    if (length == 0 || length >= sizeof text)
        return true;
    memcpy(text, name, length);
    text[length] = '\0';
    double number;
    const char *number_end = lrnn_scan_number(&number, text, NULL);
    if (number_end != text && is_predicate)
        return number_end + strspn(number_end, "=#-") != text + length;
    if (number_end == text + length)
        return false;
    const bool is_variable = *text == '_' || (*text >= 'A' && *text <= 'Z');
    return lrnn_skip_word(text) != text + length || *text == '-' || lrnn_is_digit(*text) ||
           (is_variable && !is_predicate);
}

const char *lrnn_quote_of(const char *name, size_t length, lrnn_name_role role) {
    const bool is_quoted = role == LRNN_ALWAYS_QUOTED || needs_quotes(name, length, role != LRNN_CONSTANT) ||
                           (role == LRNN_TEMPLATE_PREDICATE && strchr("+-.0123456789", *name));
    return !is_quoted ? "" : memchr(name, '\'', length) ? "\"" : "'";
}

/* ---- Nearest ---- */

/* Names are compared by edit distance, where swapping two neighbours is one edit and letter case is free. */

enum { LONGEST_COMPARED = 64 };

static bool same_letter(char a, char b) {
    return a == b || ((a ^ b) == 'a' - 'A' && (a | b) >= 'a' && (a | b) <= 'z');
}

/* Names that differ in a digit, such as layer1 and layer2, are seldom slips for each other. */
static size_t replacement_cost(char a, char b) {
    return same_letter(a, b) ? 0 : lrnn_is_digit(a) && lrnn_is_digit(b) ? 2 : 1;
}

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length) {
    size_t rows[3][LONGEST_COMPARED + 1] = {{0}};
    for (size_t i = 0; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            row[j] = row[j - 1] + 1;
            if (i > 0)
                row[j] = smaller(row[j], smaller(above[j] + 1, above[j - 1] + replacement_cost(a[i - 1], b[j - 1])));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) && same_letter(a[i - 2], b[j - 1]))
                row[j] = smaller(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

bool lrnn_is_one_typo_away(const char *a, const char *b) {
    return strlen(b) <= LONGEST_COMPARED && edit_distance(a, strlen(a), b, strlen(b)) <= 1;
}

void lrnn_consider_name(lrnn_nearest *nearest, const char *name, uint32_t arity) {
    uint32_t cost = arity != nearest->wanted_arity;
    if (strcmp(name, nearest->wanted) != 0) {
        const size_t length = strlen(name), wanted_length = strlen(nearest->wanted);
        const size_t longer = length > wanted_length ? length : wanted_length, allowed = smaller((longer + 1) / 4, 3);
        if (longer > LONGEST_COMPARED || longer - smaller(length, wanted_length) > allowed)
            return;
        const size_t edits = edit_distance(name, length, nearest->wanted, wanted_length);
        if (edits > allowed)
            return;
        cost += 2 + 2 * (uint32_t)edits;
    }
    if (cost > 0 && (!nearest->name || cost < nearest->cost)) {
        nearest->name = name;
        nearest->arity = arity;
        nearest->cost = cost;
    }
}

/* ---- Sizes ---- */

bool lrnn_read_size(uint64_t *size, const char *text) {
    static const char units[] = "KkMmGgTt";
    double number = 0;
    const char *end = lrnn_scan_number(&number, text, NULL), *unit = *end ? strchr(units, *end) : NULL;
    if (unit)
        number *= (double)((uint64_t)1 << 10 * (1 + (unit - units) / 2));
    if (end == text || end[unit != NULL] || !(number >= 1 && number < 0x1p63))
        return false;
    *size = (uint64_t)number;
    return true;
}

/* What the text of one cell means: a gap, a number or a name. */
#include "import/support.h"

#include "base/text.h"

#include <math.h>

enum { LONGEST_NUMBER = 100, LONGEST_WORD = 60, LONGEST_UNIT = 6, MINUS_SIGN = 0x2212, BYTE_ORDER_MARK = 0xfeff };

static bool is_blank(const char *at) {
    if ((unsigned char)*at < 0x80)
        return g_ascii_isspace(*at);
    const gunichar c = g_utf8_get_char(at);
    return g_unichar_isspace(c) || c == BYTE_ORDER_MARK || c == 0x200b;
}

const char *trim_cell(const char *text, size_t length) {
    if (length == 0)
        return NULL;
    const char *end = text + length;
    while (text < end && is_blank(text))
        text = g_utf8_next_char(text);
    while (text < end) {
        const char *last = (unsigned char)end[-1] < 0x80 ? end - 1 : g_utf8_prev_char(end);
        if (!is_blank(last))
            return keep_text(text, (size_t)(end - text));
        end = last;
    }
    return NULL;
}

bool means_missing(const char *cell) {
    static const char *const words[] = {"na", "n/a", "#n/a", "<na>", "nan", "null", "\\n", "?"};
    for (size_t i = 0; i < G_N_ELEMENTS(words) && !lrnn_is_digit(*cell); i++)
        if (g_ascii_strcasecmp(cell, words[i]) == 0)
            return true;
    return false;
}

bool is_gap_among_numbers(const char *cell) {
    return !cell || means_missing(cell) || strcmp(cell, "-") == 0 || strcmp(cell, ".") == 0 ||
           g_ascii_strcasecmp(cell, "none") == 0;
}

/* ---- Numbers ---- */

bool is_digits(const char *cell) {
    return *cell && !cell[strspn(cell, "0123456789")];
}

gunichar unit_of(const char *number) {
    for (const char *at = number; *at; at++) {
        if (*at == '$' || *at == '%')
            return (gunichar)*at;
        const bool starts_wide_character = (unsigned char)*at >= 0xc0;
        if (starts_wide_character && g_unichar_type(g_utf8_get_char(at)) == G_UNICODE_CURRENCY_SYMBOL)
            return g_utf8_get_char(at);
    }
    return 0;
}

static const char *skip_currency(const char *at) {
    for (; *at; at = g_utf8_next_char(at))
        if (!is_blank(at) && g_unichar_type(g_utf8_get_char(at)) != G_UNICODE_CURRENCY_SYMBOL)
            break;
    return at;
}

static const char *copy_digits(char **out, const char *at) {
    while (lrnn_is_digit(*at))
        *(*out)++ = *at++;
    return at;
}

static const char *copy_sign(char **out, const char *at) {
    const bool is_minus = *at == '-' || g_utf8_get_char(at) == MINUS_SIGN;
    if (is_minus)
        *(*out)++ = '-';
    return is_minus || *at == '+' ? g_utf8_next_char(at) : at;
}

static const char *copy_whole_part(char **out, const char *start, char decimal_mark) {
    const char *at = copy_digits(out, start);
    if (at == start || at - start > 3 || *start == '0')
        return at;
    while (*at && (*at == (decimal_mark == '.' ? ',' : '.') || *at == '\'' || is_blank(at)) &&
           strspn(g_utf8_next_char(at), "0123456789") == 3)
        at = copy_digits(out, g_utf8_next_char(at));
    return at;
}

/* Rewrites a cell such as "-1.234,5 €" as "-1234.5", for the runtime's scanner. */
static bool read_formatted_number(double *number, const char *cell, char decimal_mark) {
    char plain[LONGEST_NUMBER + 1], *out = plain;
    if (strnlen(cell, LONGEST_NUMBER) == LONGEST_NUMBER)
        return false;
    const char *at = skip_currency(copy_sign(&out, skip_currency(cell)));
    at = copy_whole_part(&out, at, decimal_mark);
    if (*at == decimal_mark && lrnn_is_digit(*++at)) {
        *out++ = '.';
        at = copy_digits(&out, at);
    }
    if (*at == 'e' || *at == 'E') {
        *out++ = 'e';
        at = copy_digits(&out, copy_sign(&out, at + 1));
    }
    *out = '\0';
    at = skip_currency(at);
    if (out == plain || at[*at == '%'] || lrnn_scan_number(number, plain, NULL) != out)
        return false;
    *number /= *at == '%' ? 100 : 1;
    return true;
}

bool read_number(double *number, const char *cell, char decimal_mark) {
    if (*cell && read_digits(number, cell))
        return true;
    if (g_ascii_isalpha(*cell))
        return false;
    const char *end = lrnn_scan_number(number, cell, NULL);
    const bool is_plain = !*end && (decimal_mark == '.' || !memchr(cell, '.', (size_t)(end - cell)));
    return (is_plain || read_formatted_number(number, cell, decimal_mark)) && isfinite((float)*number);
}

bool read_any_number(double *number, const char *cell) {
    return read_number(number, cell, '.') || read_number(number, cell, ',');
}

bool is_number(const char *cell) {
    return read_any_number(&(double){0}, cell);
}

bool is_decorated_number(const char *cell) {
    const char *digits = cell + strspn(cell, "<>=~(+- ");
    if (!lrnn_is_digit(*digits))
        return false;
    const char *unit = digits + strspn(digits, "0123456789.,");
    if (strlen(unit) > LONGEST_UNIT || strpbrk(unit, "0123456789"))
        return false;
    g_autofree char *number = g_strndup(digits, (size_t)(unit - digits));
    return is_number(number);
}

/* ---- Names ---- */

const char *composed(const char *cell) {
    return g_str_is_ascii(cell) ? cell : keep(g_utf8_normalize(cell, -1, G_NORMALIZE_NFC));
}

bool ends_in_point_zero(const char *cell) {
    const char *mark = cell + (*cell == '-');
    while (lrnn_is_digit(*mark))
        mark++;
    return mark > cell && (*mark == '.' || *mark == ',') && strcmp(mark + 1, "0") == 0;
}

const char *canonical(const char *cell) {
    return ends_in_point_zero(cell) ? keep_text(cell, strlen(cell) - strlen(".0")) : composed(cell);
}

const char *folded(const char *cell) {
    const char *at = cell;
    while (*at && (unsigned char)*at < 0x80 && !g_ascii_isupper(*at))
        at++;
    if (!*at)
        return canonical(cell);
    g_autofree char *lower = g_utf8_strdown(cell, -1);
    return canonical(keep(g_utf8_normalize(lower, -1, G_NORMALIZE_NFKC)));
}

const char *loosely(const char *cell) {
    const char *text = folded(cell);
    const bool is_whole = is_digits(text);
    while (is_whole && text[0] == '0' && text[1])
        text++;
    return text;
}

GPtrArray *words_of(const char *text) {
    GPtrArray *words = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree char *lower = g_utf8_strdown(text, -1), *plain = g_utf8_normalize(lower, -1, G_NORMALIZE_NFKC);
    for (const char *at = plain; *at;) {
        const char *end = at;
        while (g_unichar_isalnum(g_utf8_get_char(end)) || g_unichar_ismark(g_utf8_get_char(end)))
            end = g_utf8_next_char(end);
        char *word = end > at && end - at <= LONGEST_WORD ? g_strndup(at, (gsize)(end - at)) : NULL;
        if (word && !g_hash_table_contains(seen, word)) {
            g_hash_table_add(seen, word);
            g_ptr_array_add(words, g_steal_pointer(&word));
        }
        g_free(word);
        at = end > at ? end : g_utf8_next_char(at);
    }
    return words;
}

/* Quotes have no escapes, so what they cannot hold is written as in a URL. */
const char *constant_for(const char *text) {
    const char quote = *lrnn_quote_of(text, strlen(text), LRNN_CONSTANT);
    if (!quote)
        return text;
    g_autoptr(GString) out = g_string_new(NULL);
    g_string_append_c(out, quote);
    for (const char *at = text; *at; at++) {
        if (*at == quote || g_ascii_iscntrl(*at) || (*at == '%' && g_ascii_isxdigit(at[1]) && g_ascii_isxdigit(at[2])))
            g_string_append_printf(out, "%%%02X", (unsigned)*at);
        else
            g_string_append_c(out, *at);
    }
    g_string_append_c(out, quote);
    return keep_text(out->str, out->len);
}

const char *word_for(const char *name) {
    GString *word = g_string_new(NULL);
    bool follows_gap = false;
    for (const char *at = folded(name); *at && word->len < LONGEST_WORD; at = g_utf8_next_char(at)) {
        const size_t bytes = *at == '-' || *at == '_' ? 0 : lrnn_word_character(at);
        if (bytes > 0 && word->len == 0 && lrnn_is_digit(*at))
            g_string_append(word, "column");
        else if (bytes > 0 && word->len > 0 && follows_gap)
            g_string_append_c(word, '_');
        g_string_append_len(word, at, (gssize)bytes);
        follows_gap = bytes == 0;
    }
    if (word->len == 0)
        g_string_append(word, "column");
    return keep(g_string_free(word, false));
}

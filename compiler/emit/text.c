/* Spells C: indented lines, names, strings, comments, numbers and tables.
 *
 * Nothing from a template reaches the output but through c_word, c_string or c_comment. */
#include "emit/emit.h"

#include "front/print.h"

#include <math.h>
#include <string.h>

enum { INDENT = 4, LINE_WIDTH = 120, LONGEST_WORD = 40, LONGEST_COMMENT = 400, LONGEST_STRING = 4000 };

static void free_text(void *text) {
    g_string_free(text, true);
}

static GString *new_text(context *ctx) {
    return context_own(ctx, g_string_new(NULL), free_text);
}

/* ---- Lines ---- */

code new_code(context *ctx) {
    return (code){new_text(ctx), 0};
}

static void G_GNUC_PRINTF(4, 0)
    write_line(code *c, const char *before, const char *after, const char *format, va_list arguments) {
    g_string_append_printf(c->text, "%*s%s", INDENT * c->depth, "", before);
    g_string_append_vprintf(c->text, format, arguments);
    g_string_append(c->text, after);
}

void emit_line(code *c, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    write_line(c, "", "\n", format, arguments);
    va_end(arguments);
}

void emit_open(code *c, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    write_line(c, "", " {\n", format, arguments);
    va_end(arguments);
    c->depth++;
}

void emit_reopen(code *c, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    c->depth--;
    write_line(c, "} ", " {\n", format, arguments);
    c->depth++;
    va_end(arguments);
}

void emit_close(code *c, const char *after) {
    c->depth--;
    emit_line(c, "}%s", after);
}

/* ---- Words and numbers ---- */

const char *c_word(context *ctx, const char *name) {
    GString *word = new_text(ctx);
    for (bool is_apart = false; *name && word->len < LONGEST_WORD; name++) {
        if (g_ascii_isalnum(*name))
            g_string_append_c(g_string_append(word, is_apart && word->len ? "_" : ""), *name);
        is_apart = !g_ascii_isalnum(*name);
    }
    return word->len ? word->str : "x";
}

const char *c_string(context *ctx, const char *text) {
    GString *quoted = new_text(ctx);
    if (strlen(text) > LONGEST_STRING) { /* C promises no more in a string literal */
        g_string_append(quoted, "(const char[]){");
        for (; *text; text++)
            g_string_append_printf(quoted, g_ascii_isprint(*text) && !strchr("'\\", *text) ? "'%c'," : "'\\%o',",
                                   (unsigned char)*text);
        return g_string_append(quoted, "0}")->str;
    }
    g_string_append_c(quoted, '"');
    for (; *text; text++) {
        if (*text == '\n')
            g_string_append(quoted, "\\n");
        else if (!g_ascii_isprint(*text))
            g_string_append_printf(quoted, "\\%03o", (unsigned char)*text);
        else /* "??" could start a trigraph */
            g_string_append_c(g_string_append(quoted, strchr("\"\\?", *text) ? "\\" : ""), *text);
    }
    return g_string_append_c(quoted, '"')->str;
}

const char *c_comment(context *ctx, const char *text) {
    GString *comment = new_text(ctx);
    const char *at = context_own(ctx, g_utf8_make_valid(text, -1), g_free);
    for (gunichar last = 0; *at && comment->len < LONGEST_COMMENT; at = g_utf8_next_char(at)) {
        const gunichar next = g_unichar_isprint(g_utf8_get_char(at)) ? g_utf8_get_char(at) : ' ';
        if ((last == '/' && next == '*') || (last == '*' && next == '/') || (last == '?' && next == '?'))
            g_string_append_c(comment, ' ');
        g_string_append_unichar(comment, next);
        last = next;
    }
    return g_string_append(comment, *at ? "..." : "")->str;
}

const char *c_double(context *ctx, double number) {
    if (!isfinite(number))
        return isnan(number) ? "__builtin_nan(\"\")" : number > 0 ? "__builtin_inf()" : "-__builtin_inf()";
    if (number == 0 && !signbit(number)) /* a sparse weight has millions */
        return "0.0";
    GString *digits = new_text(ctx);
    print_number(digits, number, false);
    return g_string_append(digits, strpbrk(digits->str, ".e") ? "" : ".0")->str;
}

const char *c_count(context *ctx, uint32_t count) {
    return count == LRNN_NONE ? "LRNN_NONE" : count ? context_format(ctx, "%u", count) : "0";
}

const char *c_bits(context *ctx, uint64_t bits) {
    return bits ? context_format(ctx, "0x%" G_GINT64_MODIFIER "x", (guint64)bits) : "0";
}

const char *unique_name(context *ctx, GHashTable *taken, const char *wanted) {
    const char *name = wanted;
    guint uses = GPOINTER_TO_UINT(g_hash_table_lookup(taken, wanted));
    while (g_hash_table_contains(taken, name))
        name = context_format(ctx, "%s_%u", wanted, ++uses);
    g_hash_table_insert(taken, (char *)name, GUINT_TO_POINTER(1));
    g_hash_table_insert(taken, (char *)wanted, GUINT_TO_POINTER(MAX(uses, 1)));
    return name;
}

const char *short_place(context *ctx, span where, bool with_column) {
    const place at = context_place(ctx, where);
    const char *slash = strrchr(at.path, '/'), *file = slash ? slash + 1 : at.path;
    return with_column ? context_format(ctx, "%s:%u:%u", file, at.line, at.column)
                       : context_format(ctx, "%s:%u", file, at.line);
}

/* ---- Lists and tables ---- */

void emit_items(code *c, const GPtrArray *items) {
    for (guint i = 0; i < items->len;) {
        const gsize start = c->text->len;
        g_string_append_printf(c->text, "%*s%s,", INDENT * c->depth, "", (const char *)items->pdata[i++]);
        while (i < items->len && c->text->len - start + strlen(items->pdata[i]) + 2 <= LINE_WIDTH)
            g_string_append_printf(c->text, " %s,", (const char *)items->pdata[i++]);
        g_string_append_c(c->text, '\n');
    }
}

const char *join_items(context *ctx, const GPtrArray *items, const char *separator) {
    GString *joined = new_text(ctx);
    for (guint i = 0; i < items->len; i++)
        g_string_append(g_string_append(joined, i ? separator : ""), items->pdata[i]);
    return joined->str;
}

void add_item(context *ctx, GPtrArray *items, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(items, context_own(ctx, g_strdup_vprintf(format, arguments), g_free));
    va_end(arguments);
}

const field *both_fields(context *ctx, const field *first, const field *second) {
    GArray *both = context_array(ctx, sizeof(field));
    for (; first->name; first++)
        g_array_append_val(both, *first);
    do
        g_array_append_val(both, *second);
    while (second++->name);
    return (const field *)both->data;
}

static bool is_zero(const field *f) {
    return !f->value || g_str_equal(f->value, "0") || g_str_equal(f->value, "false");
}

void add_row(context *ctx, GPtrArray *rows, const char *index, const field *fields) {
    enum { ROOM = 106 }; /* of a line, less the indentation and the punctuation of a field */
    GString *row = g_string_new(NULL);
    g_string_printf(row, index ? "[%s] = {" : "{", index);
    const size_t empty = row->len;
    for (size_t line = 0; fields->name; fields++) {
        if (is_zero(fields))
            continue;
        const bool fits = row->len - line + strlen(fields->name) + strlen(fields->value) <= ROOM;
        if (row->len > empty) {
            line = fits ? line : row->len + strlen(",\n    ");
            g_string_append(row, fits ? ", " : ",\n        ");
        }
        g_string_append(g_string_append_c(row, '.'), fields->name);
        g_string_append(g_string_append(row, " = "), fields->value);
    }
    g_string_append(row, row->len > empty ? "}" : "0}");
    g_ptr_array_add(rows, (char *)context_take(ctx, row));
}

void emit_structure(code *c, const char *declaration, const field *fields) {
    emit_open(c, "%s =", declaration);
    for (; fields->name; fields++)
        if (!is_zero(fields))
            emit_line(c, ".%s = %s,", fields->name, fields->value);
    emit_close(c, ";\n");
}

static const char *emit_array(code *c, const char *type, const char *name, const GPtrArray *items, bool is_packed) {
    if (items->len == 0)
        return NULL;
    emit_open(c, "static const %s %s[] =", type, name);
    if (is_packed)
        emit_items(c, items);
    for (guint i = 0; !is_packed && i < items->len; i++)
        emit_line(c, "%s,", (const char *)g_ptr_array_index(items, i));
    emit_close(c, ";\n");
    return name;
}

const char *emit_rows(code *c, const char *type, const char *name, const GPtrArray *rows) {
    return emit_array(c, type, name, rows, false);
}

const char *emit_packed(code *c, const char *type, const char *name, const GPtrArray *items) {
    return emit_array(c, type, name, items, true);
}

/* An item ends with its line if it is a directive, else at a semicolon or a function's last brace outside brackets. */
#include "driver/predictor.h"

#include <string.h>

static bool is_word_byte(char c) {
    return g_ascii_isalnum(c) || c == '_';
}

static const char *skip_blanks(const char *at) {
    for (;;) {
        at += strspn(at, " \n");
        if (starts_with(at, "//"))
            at += strcspn(at, "\n");
        else if (starts_with(at, "/*"))
            at = strstr(at + 2, "*/") + 2;
        else
            return at;
    }
}

static const char *token_end(const char *at) {
    const char first = *at++;
    if (first == '"' || first == '\'') {
        while (*at != first)
            at += *at == '\\' ? 2 : 1;
        return at + 1;
    }
    while (is_word_byte(first) && is_word_byte(*at))
        at++;
    return at;
}

const char *next_identifier(const char **at, const char *end) {
    for (const char *token; (token = skip_blanks(*at)) < end;) {
        const bool is_member = *token == '.' || (token[0] == '-' && token[1] == '>');
        *at = token_end(token);
        if (is_member)
            *at += *token == '-';
        while (is_member && is_word_byte(**at))
            ++*at;
        if (g_ascii_isalpha(*token) || *token == '_')
            return token;
    }
    return NULL;
}

static const char *word_at(context *ctx, const char *at) {
    return context_format(ctx, "%.*s", (int)(token_end(at) - at), at);
}

static const char *line_end(const char *at) {
    at += strcspn(at, "\n");
    while (at[-1] == '\\')
        at += 1 + strcspn(at + 1, "\n");
    return at + (*at == '\n');
}

/* `at` is an opening bracket. */
static const char *skip_brackets(const char *at) {
    for (int depth = 0;; at = skip_blanks(token_end(at))) {
        depth += strchr("([{", *at) ? 1 : strchr(")]}", *at) ? -1 : 0;
        if (depth == 0)
            return at + 1;
    }
}

/* Its name is the last word before the first parameter list, array size or initialiser. */
static void read_declaration(source_item *item, context *ctx) {
    const bool is_type = starts_with(item->code, "typedef ");
    const char *at = item->code, *word = at;
    bool is_function = false;
    for (; *at != ';'; at = skip_blanks(strchr("([{", *at) ? skip_brackets(at) : token_end(at))) {
        if (*at == '{' && is_function) {
            at = skip_brackets(at);
            break;
        }
        if (item->name || is_type)
            continue;
        if (strchr("([=", *at) && *word != '_') {
            item->name = word_at(ctx, word);
            is_function = *at == '(';
        } else if (is_word_byte(*at)) {
            word = at;
            item->is_static |= starts_with(at, "static ") || starts_with(at, "LRNN_");
        }
    }
    if (!item->name && starts_with(item->code, "extern "))
        item->name = word_at(ctx, word);
    item->kind = item->name ? ITEM_SYMBOL : ITEM_OTHER;
    item->end = line_end(at);
}

static source_item read_item(context *ctx, const char *start) {
    source_item item = {.start = start, .code = skip_blanks(start)};
    const char *second = token_end(item.code);
    if (*item.code == '#') {
        item.kind = ITEM_DIRECTIVE;
        item.name = starts_with(second, "define ") ? word_at(ctx, second + strlen("define ")) : NULL;
        item.end = line_end(item.code);
    } else if (starts_with(item.code, "LRNN_") && *second == '(') {
        item.kind = ITEM_FAMILY;
        item.name = context_format(ctx, "lrnn_%s", word_at(ctx, second + 1));
        item.end = line_end(skip_brackets(second));
    } else {
        read_declaration(&item, ctx);
    }
    return item;
}

GArray *split_items(context *ctx, const char *text) {
    GArray *items = context_array(ctx, sizeof(source_item));
    while (*skip_blanks(text)) {
        const source_item item = read_item(ctx, text);
        g_array_append_val(items, item);
        text = item.end;
    }
    return items;
}

/* Cuts a template into the pieces of schema.h, a line at a time. A block is the rest of its directive's line, and the
 * lines after it that are indented further. */
#include "schema.h"

#include "base/diagnostics.h"
#include "base/text.h"

#include <string.h>

enum { TAB_WIDTH = 8 };

typedef struct {
    schema_cursor cursor;
    uint32_t length;
    uint32_t depth; /* of the blocks and loops that are open */
    bool has_schemas;
} schema_reader;

static schema_piece *add_piece(GPtrArray *pieces, const schema_cursor *c, piece_kind kind, uint32_t start) {
    schema_piece *piece = context_new(c->ctx, schema_piece, 1);
    *piece = (schema_piece){.kind = kind, .span = {c->file, start, c->at}};
    if (kind == PIECE_WORD || kind == PIECE_FOR || kind == PIECE_IF)
        piece->body = context_list(c->ctx);
    g_ptr_array_add(pieces, piece);
    return piece;
}

static void add_text(GPtrArray *pieces, const schema_cursor *c, uint32_t start) {
    if (start < c->at)
        add_piece(pieces, c, PIECE_TEXT, start);
}

static void fail(schema_cursor *c, span where, const char *message) {
    if (!c->has_failed)
        report_error(c->ctx, where, "%s", message);
    c->has_failed = true;
}

/* Takes `#keyword` if it stands at the cursor. */
static bool accept_directive(schema_cursor *c, const char *keyword) {
    const uint32_t length = (uint32_t)strlen(keyword);
    if (c->text[c->at] != '#' || strncmp(c->text + c->at + 1, keyword, length) != 0 ||
        end_of_parameter(c->text, c->at + 1) != c->at + 1 + length)
        return false;
    c->at += 1 + length;
    return true;
}

static bool is_keyword(const char *name) {
    static const char *const keywords[] = {"for", "if", "else", "let", "in", "and", "or", "not", "true", "false", NULL};
    return g_strv_contains(keywords, name);
}

/* ---- Lines of text ---- */

static bool is_hole(const char *text, uint32_t at) {
    return text[at] == '#' && (text[at + 1] == '{' || end_of_parameter(text, at + 1) > at + 1);
}

static void read_hole(GPtrArray *parts, schema_cursor *c) {
    const uint32_t start = c->at++;
    formula *inner;
    if (c->text[c->at] == '{') {
        c->at++;
        inner = read_formula(c);
        expect_token(c, "}");
    } else {
        c->at = end_of_parameter(c->text, c->at);
        inner = context_new(c->ctx, formula, 1);
        inner->span = (span){c->file, start, c->at};
        inner->text = context_text(c->ctx, inner->span) + 1;
    }
    if (inner && (inner->kind == FORMULA_WORD || c->text[start + 1] != '{')) {
        inner->kind = FORMULA_PARAMETER;
        if (is_keyword(inner->text))
            fail(c, inner->span, "this is no parameter; '#let', '#for', '#if' and '#else' must begin their line");
    }
    add_piece(parts, c, PIECE_HOLE, start)->formula = inner;
}

static uint32_t end_of_word(const char *text, uint32_t at) {
    return (uint32_t)(lrnn_skip_word(text + at + (text[at] == '$')) - text);
}

static void read_word(GPtrArray *pieces, schema_cursor *c) {
    schema_piece *word = add_piece(pieces, c, PIECE_WORD, c->at);
    for (uint32_t start = c->at; !c->has_failed; start = c->at) {
        c->at = end_of_word(c->text, start);
        add_text(word->body, c, start);
        if (!is_hole(c->text, c->at))
            break;
        read_hole(word->body, c);
    }
    word->span.end = c->at;
}

static bool is_import(const char *line) {
    if (strncmp(line, "import", strlen("import")) != 0)
        return false;
    const char *after = line + strlen("import"), *path = after;
    while (space_length(path) > 0)
        path += space_length(path);
    return path > after && !strchr(":<(", *path);
}

/* Passes a quoted text or a word, or else one byte. A hyphen starts no word, so that `:-#p` has the word `#p`. */
static uint32_t end_of_token(const char *text, uint32_t at) {
    if (text[at] == '\'' || text[at] == '"') {
        const uint32_t close = at + 1 + (uint32_t)strcspn(text + at + 1, text[at] == '"' ? "\"\r\n" : "'\r\n");
        return text[close] == text[at] ? close + 1 : at + 1;
    }
    return text[at] == '-' ? at + 1 : MAX(end_of_word(text, at), at + 1);
}

static void read_text_line(GPtrArray *pieces, schema_reader *r) {
    schema_cursor *c = &r->cursor;
    const bool takes_holes = !is_import(c->text + c->at);
    uint32_t start = c->at;
    while (!c->has_failed && !at_line_end(c)) {
        if (takes_holes && c->text[c->at] != '-' && is_hole(c->text, end_of_word(c->text, c->at))) {
            add_text(pieces, c, start);
            read_word(pieces, c);
            start = c->at;
            r->has_schemas = true;
        } else {
            c->at = end_of_token(c->text, c->at);
        }
    }
    add_text(pieces, c, start);
    add_piece(pieces, c, PIECE_LINE_END, c->at);
}

/* ---- Blocks ---- */

/* Moves to the first token of the next line that has one, if that is indented by at least `least`. */
static bool enter_line(uint32_t *indent, schema_reader *r, uint32_t least) {
    schema_cursor *c = &r->cursor;
    const char *token = lrnn_skip_blanks(c->text + c->at, c->text + r->length), *line = token;
    while (line > c->text && line[-1] != '\n' && line[-1] != '\r')
        line--;
    for (*indent = 0; space_length(line) > 0; line += space_length(line))
        *indent += *line == '\t' ? TAB_WIDTH - *indent % TAB_WIDTH : 1;
    if (c->has_failed || token >= c->text + r->length || *indent < least)
        return false;
    c->at = (uint32_t)(token - c->text);
    return true;
}

static void read_lines(GPtrArray *pieces, schema_reader *r, uint32_t least);

static void read_block(GPtrArray *pieces, schema_reader *r, uint32_t indent) {
    schema_cursor *c = &r->cursor;
    if (c->has_failed || !expect_token(c, ":"))
        return;
    const span colon = {c->file, c->at - 1, c->at};
    if (!at_line_end(c))
        read_text_line(pieces, r);
    read_lines(pieces, r, indent + 1);
    if (pieces->len == 0)
        fail(c, colon, "this block is empty; write it after the colon, or on indented lines");
}

static schema_piece *add_binder(GPtrArray *pieces, schema_cursor *c, piece_kind kind) {
    at_line_end(c);
    const uint32_t start = c->at;
    c->at = end_of_parameter(c->text, start);
    schema_piece *binder = add_piece(pieces, c, kind, start);
    binder->name = context_text(c->ctx, binder->span);
    if (c->at == start || is_keyword(binder->name)) {
        c->at = start;
        report_expected(c, "the name of a parameter");
    }
    return binder;
}

static void end_directive(schema_cursor *c, const char *keyword) {
    if (at_line_end(c))
        return;
    report_expected(c, c->text[c->at] == '.'
                           ? context_format(c->ctx, "the end of the line; '#%s' has no full stop", keyword)
                           : "the end of the line");
}

static void read_let(GPtrArray *pieces, schema_cursor *c) {
    schema_piece *let = add_binder(pieces, c, PIECE_LET);
    if (!c->has_failed && expect_token(c, "="))
        let->formula = read_formula(c);
    end_directive(c, "let");
}

static void read_invent(GPtrArray *pieces, schema_cursor *c, uint32_t start) {
    schema_piece *invent = add_piece(pieces, c, PIECE_INVENT, start);
    invent->formula = read_formula(c);
    end_directive(c, "invent");
}

static void go_deeper(schema_reader *r, span where) {
    if (++r->depth > AST_MAX_NESTING)
        fail(&r->cursor, where, "this is nested more than " G_STRINGIFY(AST_MAX_NESTING) " deep");
}

static schema_piece *read_condition(GPtrArray *pieces, schema_reader *r) {
    schema_piece *choice = add_piece(pieces, &r->cursor, PIECE_IF, r->cursor.at);
    go_deeper(r, choice->span);
    choice->formula = r->cursor.has_failed ? NULL : read_formula(&r->cursor);
    return choice;
}

/* Reads `a, b in list`, or `P, Q` up to the colon, and returns the body of the innermost loop. */
static GPtrArray *read_loops(GPtrArray *pieces, schema_reader *r) {
    schema_cursor *c = &r->cursor;
    schema_piece *loop = add_binder(pieces, c, PIECE_FOR);
    go_deeper(r, loop->span);
    if (!c->has_failed && accept_token(c, ",")) {
        GPtrArray *body = read_loops(loop->body, r);
        const schema_piece *inner = loop->body->pdata[0];
        loop->kind = inner->kind;
        loop->formula = inner->formula;
        return body;
    }
    if (!at_line_end(c) && c->text[c->at] == ':' && g_ascii_isupper(*loop->name))
        loop->kind = PIECE_OPEN;
    else if (!c->has_failed && expect_token(c, "in"))
        loop->formula = read_formula(c);
    return loop->body;
}

static void read_for(GPtrArray *pieces, schema_reader *r, uint32_t indent) {
    schema_cursor *c = &r->cursor;
    do
        pieces = read_loops(pieces, r);
    while (!c->has_failed && accept_token(c, ","));
    if (!c->has_failed && accept_token(c, "if"))
        pieces = read_condition(pieces, r)->body;
    read_block(pieces, r, indent);
}

static void read_if(GPtrArray *pieces, schema_reader *r, uint32_t indent) {
    schema_cursor *c = &r->cursor;
    schema_piece *choice = read_condition(pieces, r);
    read_block(choice->body, r, indent);
    const uint32_t end = c->at;
    uint32_t next_indent;
    if (enter_line(&next_indent, r, indent) && accept_directive(c, "else"))
        read_block(choice->otherwise = context_list(c->ctx), r, indent);
    else
        c->at = end;
}

static void read_lines(GPtrArray *pieces, schema_reader *r, uint32_t least) {
    schema_cursor *c = &r->cursor;
    const uint32_t depth = r->depth;
    for (uint32_t indent; enter_line(&indent, r, least); r->depth = depth) {
        const uint32_t start = c->at;
        r->has_schemas |= is_hole(c->text, start);
        if (accept_directive(c, "let"))
            read_let(pieces, c);
        else if (accept_directive(c, "for"))
            read_for(pieces, r, indent);
        else if (accept_directive(c, "if"))
            read_if(pieces, r, indent);
        else if (accept_directive(c, "invent"))
            read_invent(pieces, c, start);
        else if (accept_directive(c, "else"))
            fail(c, (span){c->file, start, c->at}, "this '#else' follows no '#if' with the same indentation");
        else
            read_text_line(pieces, r);
    }
}

bool read_schemas(GPtrArray **pieces, context *ctx, uint32_t file) {
    const source_file *source = context_source(ctx, file);
    *pieces = NULL;
    if (!strchr(source->text, '#'))
        return true;
    schema_reader r = {.cursor = {.ctx = ctx, .text = source->text, .file = file}, .length = source->length};
    GPtrArray *read = context_list(ctx);
    read_lines(read, &r, 0);
    /* The last comment is kept, so that the scanner can report it if it is never closed. */
    const uint32_t end = r.cursor.at;
    r.cursor.at = r.length;
    add_text(read, &r.cursor, end);
    *pieces = r.has_schemas ? read : NULL;
    return !r.cursor.has_failed;
}

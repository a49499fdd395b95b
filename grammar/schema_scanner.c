/* The tokens of schema_parser.y. What a character means depends on where it stands, so the scanner has four modes: at
 * the start of a line, in text, in a word with holes, and in a formula, where `i-1` is a difference and no word.
 *
 * It also turns indentation into BLOCK_END. A block is the rest of its directive's line, and the lines after it that
 * are indented further. It is not written in Flex, as its words, spaces and comments are those of base/text.h. */
#include "schema_parser.h"

#include "base/diagnostics.h"
#include "base/text.h"

#include <string.h>

enum { TAB_WIDTH = 8 };

typedef struct {
    const char *text;
    int token;
} spelling;

uint32_t end_of_parameter(const char *text, uint32_t at) {
    uint32_t end = at;
    if (strchr("_0123456789", text[at]))
        return at;
    for (size_t bytes; text[end] != '-' && (bytes = lrnn_word_character(text + end)) > 0;)
        end += (uint32_t)bytes;
    while (end > at && text[end - 1] == '_')
        end--;
    return end;
}

/* Moves past the first entry of the list that is spelt at `at`, and returns it; a keyword must be a whole word. If
 * there is none, it returns the empty entry that ends the list. */
static const spelling *accept_one_of(schema_reader *r, uint32_t at, const spelling *list) {
    for (; list->text; list++) {
        const uint32_t end = at + (uint32_t)strlen(list->text);
        if (strncmp(r->text + at, list->text, end - at) == 0 &&
            (!g_ascii_isalpha(*list->text) || end_of_parameter(r->text, at) == end)) {
            r->at = end;
            break;
        }
    }
    return list;
}

/* The bytes of the space at `text`, or 0 if it is none or ends the line. */
static uint32_t space_length(const char *text) {
    if (strchr("\r\n%/", *text))
        return 0;
    uint32_t code;
    const size_t bytes = lrnn_decode(&code, text);
    return bytes > 0 && lrnn_skip_blanks(text, text + bytes) > text ? (uint32_t)bytes : 0;
}

/* Skips spaces and bracketed comments first. */
static bool at_line_end(schema_reader *r) {
    for (;;) {
        const char *here = r->text + r->at;
        if (here[0] == '/' && here[1] == '*') {
            size_t depth = 1;
            here = lrnn_skip_nested_comment(here + 2, r->text + r->length, &depth);
            if (depth > 0)
                report_unclosed_comment(r->ctx, (span){r->file, r->at, r->at + 2});
            r->at = depth > 0 ? r->length : (uint32_t)(here - r->text);
        } else if (space_length(here) > 0) {
            r->at += space_length(here);
        } else {
            return strchr("\r\n%", *here);
        }
    }
}

/* Where the quote at `at` is closed, or else where its line ends. */
static uint32_t closing_quote(const char *text, uint32_t at) {
    return at + 1 + (uint32_t)strcspn(text + at + 1, text[at] == '"' ? "\"\r\n" : "'\r\n");
}

/* ---- Text ---- */

static bool is_hole(const char *text, uint32_t at) {
    return text[at] == '#' && (text[at + 1] == '{' || end_of_parameter(text, at + 1) > at + 1);
}

static uint32_t end_of_word(const char *text, uint32_t at) {
    return (uint32_t)(lrnn_skip_word(text + at + (text[at] == '$')) - text);
}

static bool is_import(const char *line) {
    if (!g_str_has_prefix(line, "import"))
        return false;
    const char *after = line + strlen("import"), *path = after;
    while (space_length(path) > 0)
        path += space_length(path);
    return path > after && !strchr(":<(", *path);
}

static void start_text(schema_reader *r) {
    r->mode = SCAN_TEXT;
    r->takes_holes = !is_import(r->text + r->at);
}

/* Passes quoted texts, words and single bytes. A hyphen starts no word, so that `:-#p` has the word `#p`. */
static int scan_text(schema_reader *r) {
    const char *text = r->text;
    while (!at_line_end(r)) {
        const char first = text[r->at];
        const uint32_t word_end = first == '-' ? r->at : end_of_word(text, r->at);
        if (r->takes_holes && is_hole(text, word_end)) {
            r->mode = r->at > r->start ? SCAN_TEXT : SCAN_WORD;
            return r->at > r->start ? TOKEN_TEXT : TOKEN_WORD_START;
        }
        const bool is_quoted = (first == '\'' || first == '"') && text[closing_quote(text, r->at)] == first;
        r->at = is_quoted ? closing_quote(text, r->at) + 1 : MAX(word_end, r->at + 1);
    }
    r->mode = r->at > r->start ? SCAN_TEXT : SCAN_LINE_START;
    return r->at > r->start ? TOKEN_TEXT : TOKEN_LINE_END;
}

static int scan_word(schema_reader *r) {
    if (r->last_token != TOKEN_TEXT)
        r->at = end_of_word(r->text, r->at);
    if (r->at > r->start)
        return TOKEN_TEXT;
    if (!is_hole(r->text, r->at)) {
        r->mode = SCAN_TEXT;
        return TOKEN_WORD_END;
    }
    if (r->text[r->at + 1] == '{') {
        r->at += 2;
        r->mode = SCAN_FORMULA;
        return TOKEN_HOLE_START;
    }
    r->at = end_of_parameter(r->text, r->at + 1);
    return TOKEN_HOLE;
}

/* ---- Lines and blocks ---- */

static uint32_t indent_of_line(const schema_reader *r, const char *within) {
    while (within > r->text && within[-1] != '\n' && within[-1] != '\r')
        within--;
    uint32_t indent = 0;
    for (; space_length(within) > 0; within += space_length(within))
        indent += *within == '\t' ? TAB_WIDTH - indent % TAB_WIDTH : 1;
    return indent;
}

/* Ends one block at a time, until the next line with a token lies within all that are open. */
static int scan_line_start(schema_reader *r) {
    static const spelling directives[] = {
        {"let", TOKEN_LET}, {"for", TOKEN_FOR}, {"if", TOKEN_IF}, {"else", TOKEN_ELSE}, {"invent", TOKEN_INVENT}, {0},
    };
    const char *token = lrnn_skip_blanks(r->text + r->at, r->text + r->length);
    const bool file_ends = token >= r->text + r->length;
    const uint32_t indent = file_ends ? 0 : indent_of_line(r, token);
    if (r->blocks->len > 0 && indent <= g_array_index(r->blocks, uint32_t, r->blocks->len - 1)) {
        r->indent = g_array_index(r->blocks, uint32_t, r->blocks->len - 1);
        g_array_set_size(r->blocks, r->blocks->len - 1);
        return TOKEN_BLOCK_END;
    }
    if (file_ends)
        return TOKEN_YYEOF;
    const bool is_aligned = indent == r->indent;
    r->indent = indent;
    r->start = r->at = (uint32_t)(token - r->text);
    const spelling *directive = *token == '#' ? accept_one_of(r, r->at + 1, directives) : NULL;
    if (!directive || !directive->text) {
        start_text(r);
        return scan_text(r);
    }
    r->mode = SCAN_FORMULA;
    r->directive = directive->text;
    return directive->token == TOKEN_ELSE && !is_aligned ? TOKEN_STRAY_ELSE : directive->token;
}

/* ---- Formulas ---- */

static int scan_mark(schema_reader *r, bool touches_value) {
    const char mark = r->text[r->at++];
    if (mark == '}')
        r->mode = SCAN_WORD;
    if (mark == ':') {
        g_array_append_val(r->blocks, r->indent);
        r->mode = SCAN_LINE_START;
        if (!at_line_end(r))
            start_text(r);
    }
    r->brackets += (mark == '(' || mark == '[') - (mark == ')' || mark == ']');
    if (r->brackets >= AST_MAX_NESTING) {
        report_nesting(r->ctx, (span){r->file, r->at, r->at});
        return TOKEN_SCHEMA_error;
    }
    if (mark == '(' && touches_value && r->last_token == TOKEN_WORD)
        return TOKEN_CALL;
    return mark == '[' && touches_value ? TOKEN_INDEX : (unsigned char)mark;
}

/* `in`, `if`, `and` and `or` are operators only after a value. Elsewhere they are words, so `[in, out]` is a list. */
static int scan_formula(schema_reader *r) {
    static const spelling prefixes[] = {{"not", TOKEN_NOT}, {0}};
    static const spelling operators[] = {
        {"in", TOKEN_IN},         {"if", TOKEN_IF},         {"and", TOKEN_AND},       {"or", TOKEN_OR},
        {"==", TOKEN_COMPARISON}, {"!=", TOKEN_COMPARISON}, {"<=", TOKEN_COMPARISON}, {">=", TOKEN_COMPARISON},
        {"<", TOKEN_COMPARISON},  {">", TOKEN_COMPARISON},  {"..", TOKEN_RANGE},      {0},
    };
    const int last = r->last_token;
    const bool follows_value =
        last == TOKEN_NUMBER || last == TOKEN_WORD || last == TOKEN_QUOTED || last == ')' || last == ']';
    const bool line_ends = at_line_end(r), touches = r->at == r->start;
    r->start = r->at;
    if (line_ends) {
        r->mode = SCAN_LINE_START;
        return TOKEN_LINE_END;
    }
    const spelling *known = accept_one_of(r, r->at, follows_value ? operators : prefixes);
    if (known->text)
        return known->token;
    if (follows_value)
        return scan_mark(r, touches);
    const char *here = r->text + r->at;
    if (*here == '\'' || *here == '"') {
        r->at = closing_quote(r->text, r->at);
        const bool is_closed = r->text[r->at] == *here;
        r->at += is_closed;
        return is_closed ? TOKEN_QUOTED : TOKEN_UNCLOSED_QUOTE;
    }
    if (lrnn_is_digit(here[*here == '.'])) {
        r->at = (uint32_t)(lrnn_scan_number(&(double){0}, here, NULL) - r->text);
        return TOKEN_NUMBER;
    }
    r->at = end_of_parameter(r->text, r->at);
    return r->at > r->start ? TOKEN_WORD : scan_mark(r, false);
}

int schema_lex(SCHEMA_STYPE *value, span *where, schema_reader *r) {
    (void)value; /* a token is just its span */
    r->start = r->at;
    const int token = r->mode == SCAN_LINE_START ? scan_line_start(r)
                      : r->mode == SCAN_TEXT     ? scan_text(r)
                      : r->mode == SCAN_WORD     ? scan_word(r)
                      : r->last_token            ? scan_formula(r)
                                                 : TOKEN_DEFINE;
    *where = (span){r->file, r->start, token == ':' ? r->start + 1 : r->at};
    r->has_schemas |= token == TOKEN_WORD_START || r->directive;
    return r->last_token = token;
}

/* ---- Reading ---- */

static schema_reader new_reader(context *ctx, uint32_t file, scan_mode mode) {
    const source_file *source = context_source(ctx, file);
    GArray *blocks = context_array(ctx, sizeof(uint32_t));
    return (schema_reader){ctx, source->text, file, source->length, .mode = mode, .blocks = blocks};
}

bool read_schemas(GPtrArray **pieces, context *ctx, uint32_t file) {
    *pieces = NULL;
    if (!strchr(context_source(ctx, file)->text, '#'))
        return true;
    schema_reader r = new_reader(ctx, file, SCAN_LINE_START);
    if (schema_parse(&r) != 0)
        return false;
    /* The last comment is kept, so that the template's scanner can report it if it is never closed. */
    schema_piece *rest = context_new(ctx, schema_piece, 1);
    *rest = (schema_piece){.kind = PIECE_TEXT, .span = {file, r.at, r.length}};
    if (r.at < r.length)
        g_ptr_array_add(r.pieces, rest);
    *pieces = r.has_schemas ? r.pieces : NULL;
    return true;
}

const formula *read_define(context *ctx, const char *define) {
    schema_reader r =
        new_reader(ctx, context_add_source(ctx, "-D", define, (uint32_t)strlen(define)).file, SCAN_FORMULA);
    r.at = end_of_parameter(define, 0) + 1;
    return schema_parse(&r) == 0 ? r.defined : NULL;
}

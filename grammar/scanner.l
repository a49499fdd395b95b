/* The tokens of a template. The whole file is in memory, so a token is just its span, and a rule may look back. */
%option reentrant bison-bridge bison-locations prefix="template_" extra-type="syntax *"
%option 8bit never-interactive nodefault noinput nounput noyywrap warn

%{
#include "base/diagnostics.h"
#include "parser.h"

#define YYSTYPE TEMPLATE_STYPE
#define YYLTYPE TEMPLATE_LTYPE
#define YY_DECL static int scan(YYSTYPE *yylval_param, YYLTYPE *yylloc_param, yyscan_t yyscanner)
#define YY_USER_ACTION                                                                                                 \
    *yylloc = (span){yyextra->token.file, yyextra->offset, yyextra->offset + (uint32_t)yyleng};                        \
    yyextra->offset = yylloc->end;
/* In "a.5 r" the dot is a full stop. */
#define RETURN_NUMBER(kind)                                                                                            \
    if (yytext[0] != '.' || !touches_word(yyextra, *yylloc))                                                           \
        return kind;                                                                                                   \
    yyless(1);                                                                                                         \
    yyextra->offset = yylloc->end = yylloc->start + 1;                                                                 \
    return '.'
#define WORD_TOKEN(kind) (check_word(yyextra, *yylloc) ? (kind) : TOKEN_TEMPLATE_error)

static bool touches_token(const syntax *state, span where) {
    return where.start > 0 && state->scanned.span.end == where.start;
}

/* A word, a number, a quoted name or ")" ends just where `where` starts. */
static bool touches_word(const syntax *state, span where) {
    const int left = state->scanned.kind;
    return touches_token(state, where) && (left == TOKEN_WORD || left == TOKEN_CAPITALISED || left == TOKEN_QUOTED ||
                                           left == TOKEN_NUMBER || left == TOKEN_ARITY || left == ')');
}
%}

%x COMMENT PATHS PATHS_COMMENT

TAIL        [\x80-\xBF]
WIDE_SPACE  \xC2[\x85\xA0]|\xE1\x9A\x80|\xE2\x80[\x80-\x8B\xA8\xA9\xAF]|\xE2\x81[\x9F\xA0]|\xE3\x80\x80|\xEF\xBB\xBF
BLANK       [ \t\f\v]|{WIDE_SPACE}
SPACE       {BLANK}|[\r\n]
ARROW       \xE2\x86\x90
/* Every character beyond ASCII but the spaces, the arrow and their neighbours; check_word turns away the symbols. */
LETTER_2    \xC2[\xAA-\xBF]|[\xC3-\xDF]{TAIL}
LETTER_E1   \xE1([\x80-\x99\x9B-\xBF]{TAIL}|\x9A[\x81-\xBF])
LETTER_E2   \xE2(\x81[\xB0-\xBF]|\x86[\x80-\x8F]|[\x82-\x85\x87-\xBF]{TAIL})
LETTER_E3   \xE3(\x80[\x81-\xBF]|[\x81-\xBF]{TAIL})
LETTER_EF   \xEF([\x80-\xBA\xBC-\xBF]{TAIL}|\xBB[\x80-\xBE])
LETTER_3    [\xE0\xE4-\xEE]{TAIL}{TAIL}|{LETTER_E1}|{LETTER_E2}|{LETTER_E3}|{LETTER_EF}
LETTER      {LETTER_2}|{LETTER_3}|[\xF0-\xF4]{TAIL}{TAIL}{TAIL}
REST        ([A-Za-z0-9_-]|{LETTER})*
DIGITS      [0-9]+
EXPONENT    ([eE][+-]?{DIGITS})?
NUMBER      [+-]?({DIGITS}("."{DIGITS})?|"."{DIGITS}){EXPONENT}
QUOTED      '[^'\r\n]*'|\"[^"\r\n]*\"
PATH_START  [A-Za-z0-9_'"~]|{LETTER}|"."+"/"|"."[A-Za-z_]|"/"[^*0-9]
PATH_PART   [^ \t\r\n,%/'"]|"/"+[^* \t\r\n,%]

%%

<INITIAL,PATHS>{BLANK}+     {}
<INITIAL,PATHS>"%"[^\r\n]*  {}
<INITIAL,PATHS>[\r\n]       { yyextra->line_is_begun = false; BEGIN(INITIAL); }

<INITIAL,PATHS>"/*" {
    yyextra->comment = *yylloc;
    yyextra->comment_depth = 1;
    BEGIN(YY_START == PATHS ? PATHS_COMMENT : COMMENT);
}
<COMMENT,PATHS_COMMENT>{
    "/*"            { yyextra->comment_depth++; }
    "*/"            { if (--yyextra->comment_depth == 0) BEGIN(YY_START == COMMENT ? INITIAL : PATHS); }
    [\r\n]          { yyextra->line_is_begun = false; BEGIN(COMMENT); }
    [^*/\r\n]+|.    {}
    <<EOF>> {
        report_unclosed_comment(yyextra->ctx, yyextra->comment);
        yyterminate();
    }
}

"import"/({BLANK}+({PATH_START}))  { if (yyextra->line_is_begun) return TOKEN_WORD; BEGIN(PATHS); }
<PATHS>{
    ","                                 {}
    {QUOTED}                            { return TOKEN_QUOTED_PATH; }
    {PATH_PART}([ \t'"]*{PATH_PART})*   { return TOKEN_PATH; }
}

([a-z]|{LETTER}){REST}  { return WORD_TOKEN(TOKEN_WORD); }
[A-Z_]{REST}            { return WORD_TOKEN(TOKEN_CAPITALISED); }
"$"([A-Za-z0-9_]|{LETTER}){REST}  { return WORD_TOKEN(TOKEN_WEIGHT_NAME); }
{QUOTED}                { return check_quoted(yyextra, *yylloc) ? TOKEN_QUOTED : TOKEN_TEMPLATE_error; }
"/"{DIGITS}             { return TOKEN_ARITY; }

{NUMBER}[=#-]*/"("  { RETURN_NUMBER(TOKEN_NUMERAL); }
{NUMBER}            { RETURN_NUMBER(TOKEN_NUMBER); }

":-"|"<="|{ARROW}   { return TOKEN_NECK; }
">="|"!="|"=="      { return TOKEN_COMPARISON; }
"/"|"//"            { return TOKEN_MULTIPLYING; }
"..."               { return TOKEN_ELLIPSIS; }

[+*@]/({SPACE}) {
    if (touches_token(yyextra, *yylloc))
        return yytext[0];
    return yytext[0] == '+' ? TOKEN_PLUS : yytext[0] == '*' ? TOKEN_TIMES : TOKEN_AT;
}
[][(){}<>|:=!~*@+,.-]  { return yytext[0]; }

<INITIAL,PATHS>[\xC2-\xF4]{TAIL}{1,3}|. {
    report_stray_character(yyextra, *yylloc);
    return TOKEN_TEMPLATE_error;
}

%%

scanned_token scan_token(void *scanner) {
    syntax *state = yyget_extra(scanner);
    scanned_token t = {0};
    t.kind = scan(&(YYSTYPE){0}, &t.span, scanner);
    if (t.kind == TOKEN_YYEOF)
        t.span = (span){state->token.file, state->offset, state->offset};
    else if (t.kind != TOKEN_TEMPLATE_error && !check_length(state, t.span, t.kind == TOKEN_QUOTED))
        t.kind = TOKEN_TEMPLATE_error;
    t.starts_line = !state->line_is_begun;
    state->line_is_begun = true;
    return state->scanned = t;
}

GPtrArray *parse_template(context *ctx, uint32_t file) {
    const source_file *source = context_source(ctx, file);
    syntax state = {.ctx = ctx, .text = source->text, .statements = context_list(ctx), .token = {.file = file}};
    state.ahead = context_array(ctx, sizeof(scanned_token));
    yyscan_t scanner;
    if (yylex_init_extra(&state, &scanner) != 0)
        g_error("out of memory");
    yy_scan_bytes(source->text, (int)source->length, scanner);
    template_parse(scanner, &state);
    yylex_destroy(scanner);
    return state.statements;
}

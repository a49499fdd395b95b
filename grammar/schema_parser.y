/* The grammar of schemas: directives, their blocks, the holes in words, and formulas. Its actions only build the pieces
 * of schema.h. Everything else in a template is TEXT here, which parser.y reads once the schemas are expanded.
 *
 *     #for i in 1..n:          FOR WORD IN NUMBER RANGE WORD ':'
 *         h#i(X) :- p(X).      WORD_START TEXT HOLE WORD_END TEXT LINE_END
 *                              BLOCK_END
 *
 * It stops at the first error. */
%require "3.7"
%expect 0
%define api.pure full
%define api.prefix {schema_}
%define api.token.prefix {TOKEN_}
%define api.location.type {span}
%define api.value.type union
%define parse.error custom
%define parse.lac full
%locations
%param {schema_reader *r}

%code requires {
#include "schema.h"
}

%code provides {
int schema_lex(SCHEMA_STYPE *value, span *where, schema_reader *r);
}

%code {
#include "base/diagnostics.h"
#include "base/text.h"

#include <string.h>

#define YYMAXDEPTH (16 * AST_MAX_NESTING)
#define YYLLOC_DEFAULT(whole, parts, count)                                                                            \
    ((whole) = (span){r->file, (count) ? YYRHSLOC(parts, 1).start : YYRHSLOC(parts, 0).end, YYRHSLOC(parts, count).end})

#define INNER_TEXT(where, left, right) context_text(r->ctx, (span){r->file, (where).start + (left), (where).end - (right)})
#define TEXT(where) INNER_TEXT(where, 0, 0)
#define PIECE(...) memcpy(context_new(r->ctx, schema_piece, 1), &(schema_piece){__VA_ARGS__}, sizeof(schema_piece))
#define FORMULA(...) memcpy(context_new(r->ctx, formula, 1), &(formula){__VA_ARGS__}, sizeof(formula))
/* Ends the parse with that report unless the condition holds. */
#define REQUIRE(condition, report) do { if (!(condition)) { report; YYABORT; } } while (0)

/* With custom messages, Bison calls this only when its stack is full. */
static void yyerror(const span *where, schema_reader *r, const char *message) {
    (void)message;
    report_nesting(r->ctx, *where);
}

static void report_expected(schema_reader *r, span found, const char *wanted) {
    const bool line_ends = strchr("\r\n%", r->text[found.start]);
    report_error(r->ctx, (span){r->file, found.start, found.start}, "expected %s%s", wanted,
                 line_ends ? ", but the line ends" : "");
}

static const char one_value[] = "one value; a list is written [1,2]";
static const char a_parameter[] = "the name of a parameter";

static bool is_keyword(const char *name) {
    static const char *const keywords[] = {"for", "if", "else", "let", "in", "and", "or", "not", "true", "false", NULL};
    return g_strv_contains(keywords, name);
}

static GPtrArray *append(GPtrArray *list, void *item) {
    g_ptr_array_add(list, item);
    return list;
}

static GPtrArray *list_of(schema_reader *r, void *item) {
    return append(context_list(r->ctx), item);
}

static formula *compound(schema_reader *r, formula_kind kind, span where, const char *name, GPtrArray *operands) {
    formula *made = FORMULA(kind, where, name, .operands = operands);
    for (guint i = 0; i < operands->len; i++)
        made->depth = MAX(made->depth, ((const formula *)operands->pdata[i])->depth + 1);
    return made;
}

static formula *binary(schema_reader *r, formula *left, span sign, formula *right) {
    const span where = {r->file, left->span.start, right->span.end};
    return compound(r, FORMULA_CALL, where, TEXT(sign), append(list_of(r, left), right));
}

/* Completes a loop or a condition, whose block has just ended. */
static schema_piece *close_piece(schema_reader *r, schema_piece *piece, const formula *value, GPtrArray *body) {
    r->depth--;
    piece->formula = value;
    piece->body = body;
    return piece;
}
}

%token DEFINE /* stands before the value of a -D */
%token TEXT LINE_END BLOCK_END WORD_START WORD_END HOLE HOLE_START
%token LET FOR IF ELSE INVENT
%token STRAY_ELSE /* not indented like the block that has just ended */
%token NUMBER WORD QUOTED UNCLOSED_QUOTE IN
%token CALL INDEX /* a "(" that touches a word, and a "[" that touches a value */

%left OR
%left AND
%precedence NOT
%left COMPARISON
%left RANGE
%left '+' '-'
%left '*' '/'
%precedence SIGN

%type <GPtrArray *> pieces block loop_body parts operands some_operands
%type <schema_piece *> piece directive loops loop_name condition part
%type <formula *> value formula primary hole
%type <const char *> name

%%

input:
    pieces  { r->pieces = $1; }
  | DEFINE value LINE_END  {
        REQUIRE(@3.start == r->length, report_expected(r, @3, one_value));
        r->defined = $2;
    }

pieces:
    %empty        { $$ = context_list(r->ctx); }
  | pieces piece  { $$ = append($1, $2); }

piece:
    TEXT                       { $$ = PIECE(PIECE_TEXT, .span = @1); }
  | LINE_END                   { $$ = PIECE(PIECE_LINE_END, .span = @1); }
  | WORD_START parts WORD_END  { $$ = PIECE(PIECE_WORD, @$, .body = $2); }
  | directive

/* ---- Words with holes ---- */

parts:
    part        { $$ = list_of(r, $1); }
  | parts part  { $$ = append($1, $2); }

part:
    TEXT  { $$ = PIECE(PIECE_TEXT, .span = @1); }
  | hole  {
        if ($1->kind == FORMULA_WORD)
            $1->kind = FORMULA_PARAMETER;
        REQUIRE($1->kind != FORMULA_PARAMETER || !is_keyword($1->text),
                report_error(r->ctx, $1->span,
                             "this is no parameter; '#let', '#for', '#if' and '#else' must begin their line"));
        $$ = PIECE(PIECE_HOLE, @1, .formula = $1);
    }

hole:
    HOLE                  { $$ = FORMULA(FORMULA_WORD, @1, .text = INNER_TEXT(@1, 1, 0)); }
  | HOLE_START value '}'  { $$ = $2; }

/* ---- Directives ---- */

directive:
    LET name '=' value LINE_END       { $$ = PIECE(PIECE_LET, @2, $2, .formula = $4); }
  | INVENT value LINE_END             { $$ = PIECE(PIECE_INVENT, @1, .formula = $2); }
  | FOR loops                         { $$ = $2; }
  | condition value block             { $$ = close_piece(r, $1, $2, $3); }
  | condition value block ELSE block  { $$ = close_piece(r, $1, $2, $3); $$->otherwise = $5; }

/* Each name is a loop round those after it. In `a, b in list` and in `P, Q:`, the first is of the second's kind. */
loops:
    loop_name IN value loop_body  { $$ = close_piece(r, $1, $3, $4); }
  | loop_name ',' loops           { $$ = close_piece(r, $1, $3->formula, list_of(r, $3)); $$->kind = $3->kind; }
  | loop_name { REQUIRE(g_ascii_isupper(*$1->name), report_expected(r, yylloc, "'in'")); } block  {
        $$ = close_piece(r, $1, NULL, $3);
        $$->kind = PIECE_OPEN;
    }

loop_body:
    block
  | ',' loops              { $$ = list_of(r, $2); }
  | condition value block  { $$ = list_of(r, close_piece(r, $1, $2, $3)); }

loop_name: name  {
    REQUIRE(++r->depth <= AST_MAX_NESTING, report_nesting(r->ctx, @1));
    $$ = PIECE(PIECE_FOR, @1, .name = $1);
}

condition: IF  {
    REQUIRE(++r->depth <= AST_MAX_NESTING, report_nesting(r->ctx, @1));
    $$ = PIECE(PIECE_IF, .span = @1);
}

name: WORD  {
    $$ = TEXT(@1);
    REQUIRE(!is_keyword($$), report_expected(r, @1, a_parameter));
}

block: ':' pieces BLOCK_END  {
    $$ = $2;
    REQUIRE($2->len > 0, report_error(r->ctx, @1, "this block is empty; write it after the colon, or on indented lines"));
}

/* ---- Formulas ---- */

value: formula  {
    $$ = $1;
    REQUIRE($1->depth <= AST_MAX_NESTING, report_nesting(r->ctx, $1->span));
}

formula:
    primary
  | formula OR formula          { $$ = binary(r, $1, @2, $3); }
  | formula AND formula         { $$ = binary(r, $1, @2, $3); }
  | NOT formula                 { $$ = compound(r, FORMULA_CALL, @$, "not", list_of(r, $2)); }
  | formula COMPARISON formula  { $$ = binary(r, $1, @2, $3); }
  | formula RANGE formula       { $$ = binary(r, $1, @2, $3); }
  | formula '+' formula         { $$ = binary(r, $1, @2, $3); }
  | formula '-' formula         { $$ = binary(r, $1, @2, $3); }
  | formula '*' formula         { $$ = binary(r, $1, @2, $3); }
  | formula '/' formula         { $$ = binary(r, $1, @2, $3); }
  | '-' formula %prec SIGN      { $$ = compound(r, FORMULA_CALL, @$, "-", list_of(r, $2)); }

primary:
    NUMBER  {
        $$ = FORMULA(FORMULA_NUMBER, @1, .text = TEXT(@1));
        lrnn_scan_number(&$$->number, $$->text, NULL);
    }
  | WORD                       { $$ = FORMULA(FORMULA_WORD, @1, .text = TEXT(@1)); }
  | QUOTED                     { $$ = FORMULA(FORMULA_QUOTED, @1, .text = INNER_TEXT(@1, 1, 1)); }
  | '(' formula ')'            { $$ = $2; $$->span.end = @3.end; }
  | '[' operands ']'           { $$ = compound(r, FORMULA_LIST, @$, NULL, $2); }
  | WORD CALL operands ')'     { $$ = compound(r, FORMULA_CALL, @$, TEXT(@1), $3); }
  | primary INDEX formula ']'  { $$ = compound(r, FORMULA_CALL, @$, "[]", append(list_of(r, $1), $3)); }

operands:
    %empty  { $$ = context_list(r->ctx); }
  | some_operands

some_operands:
    formula                    { $$ = list_of(r, $1); }
  | some_operands ',' formula  { $$ = append($1, $3); }

%%

/* Of all that may follow a value, only what would close it is worth a mention. */
static const char *describe_expected(schema_reader *r, const bool *allows, char found) {
    if (allows[YYSYMBOL_NUMBER])
        return found == '#' ? "a value; in a formula, a parameter has no '#'" : "a value";
    if (allows[YYSYMBOL_WORD])
        return a_parameter;
    if (allows[YYSYMBOL_IN])
        return "'in'";
    for (const char *mark = ")]}=:"; *mark; mark++)
        if (allows[YYTRANSLATE((int)*mark)])
            return context_format(r->ctx, "'%c'", *mark);
    if (!r->directive)
        return one_value;
    return found == '.' ? context_format(r->ctx, "the end of the line; '#%s' has no full stop", r->directive)
                        : "the end of the line";
}

static int yyreport_syntax_error(const yypcontext_t *parser, schema_reader *r) {
    yysymbol_kind_t expected[YYNTOKENS];
    bool allows[YYNTOKENS] = {false};
    for (int i = yypcontext_expected_tokens(parser, expected, YYNTOKENS); i-- > 0;)
        allows[expected[i]] = true;
    const span found = *yypcontext_location(parser);
    if (yypcontext_token(parser) == YYSYMBOL_ELSE || yypcontext_token(parser) == YYSYMBOL_STRAY_ELSE)
        report_error(r->ctx, found, "this '#else' follows no '#if' with the same indentation");
    else if (yypcontext_token(parser) == YYSYMBOL_UNCLOSED_QUOTE && allows[YYSYMBOL_QUOTED])
        report_expected(r, (span){r->file, found.end, found.end}, "a closing quote");
    else
        report_expected(r, found, describe_expected(r, allows, r->text[found.start]));
    return 0;
}

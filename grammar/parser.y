/* One grammar for the paper's notation and NeuraLogic's. Its actions only build the tree of ast.h.
 *
 * It is wider than the language: heads, literals, calls and terms are all parsed as expressions, and told apart by
 * the checker. That keeps it free of conflicts, and lets errors be worded in the user's terms. */
%require "3.7"
%expect 0
%define api.pure full
%define api.prefix {template_}
%define api.token.prefix {TOKEN_}
%define api.location.type {span}
%define api.value.type union
%define parse.error custom
%define parse.lac full
%locations
%param {void *scanner} {syntax *state}

%code requires {
#include "syntax.h"
}

%code provides {
int next_token(TEMPLATE_STYPE *value, span *where, void *scanner, syntax *state);
}

%code {
#include "base/diagnostics.h"
#include "base/text.h"

#undef yylex
#define yylex next_token
#define YYMAXDEPTH (16 * AST_MAX_NESTING)
#define YYLLOC_DEFAULT(whole, parts, count)                                                                            \
    ((whole) = (span){state->token.file, (count) ? YYRHSLOC(parts, 1).start : YYRHSLOC(parts, 0).end,                  \
                      YYRHSLOC(parts, count).end})

#define NODE(kind, where, text) ast_new(state->ctx, kind, where, text)
#define PARENT(kind, where, text, child) ast_adopt(NODE(kind, where, text), ast_list_of(child))
#define TEXT(where) context_text(state->ctx, where)
#define INNER_TEXT(where, left, right) TEXT(((span){(where).file, (where).start + (left), (where).end - (right)}))
#define ADD(...) add_statement(state, (ast_statement){__VA_ARGS__})

/* With custom messages, Bison calls this only when its stack is full. */
static void yyerror(const span *where, void *scanner, syntax *state, const char *message) {
    (void)scanner, (void)message;
    report_nesting(state->ctx, *where);
}

static ast_node *with_value(ast_node *node, ast_value *value) {
    node->value = value;
    return node;
}

static ast_node *with_arguments(ast_node *name, span where, ast_list arguments) {
    name->span = where;
    name->has_parentheses = true;
    return ast_adopt(name, arguments);
}

static ast_value *spanning(ast_value *value, span where) {
    value->span = where;
    return value;
}
}

%token WORD CAPITALISED QUOTED NUMERAL NUMBER ARITY WEIGHT_NAME NECK ELLIPSIS PATH QUOTED_PATH
%token PLUS TIMES AT /* "+", "*" and "@" with a space on both sides */
%token CONDITION COMPARISON ADDING MULTIPLYING TOP /* see tokens.c */

%type <ast_node *> body_item arithmetic multiple operand braces
%type <ast_list> body tuple
%type <ast_node *> item sum product factor primary atom reference name argument term
%type <ast_node *> setting setting_value parameter word
%type <ast_list> items arguments some_arguments settings some_settings parameters words
%type <ast_value *> weight bare_value rows
%type <GArray *> numbers row entries some_entries
%type <ast_entry> entry bare_entry
%type <double> number
%type <uint8_t> marks negation plain_marks

%%

template: %empty | template statement

statement:
    item NECK body '.'   { ADD(STATEMENT_RULE, @$, .head = $1, .items = $3); }
  | NECK body '.'        { ADD(STATEMENT_RULE, @$, .head = NODE(AST_NAME, @1, AST_CONSTRAINT), .items = $2); }
  | items '.'            {
        if ($1.count == 1)
            ADD(STATEMENT_FACT, @$, .head = $1.first);
        else
            ADD(STATEMENT_LIST, @$, .items = $1);
    }
  | reference weight     { ADD(STATEMENT_DECLARATION, @$, .head = $1, .offset = $2); }
  | reference settings   { ADD(STATEMENT_DECLARATION, @$, .head = $1, .settings = $2); }
  | settings             { ADD(STATEMENT_SETTINGS, @$, .settings = $1); }
  | PATH                 { ADD(STATEMENT_IMPORT, @$, .head = NODE(AST_NAME, @1, TEXT(@1))); }
  | QUOTED_PATH          { ADD(STATEMENT_IMPORT, @$, .head = NODE(AST_NAME, @1, INNER_TEXT(@1, 1, 1))); }
  | error '.'            { ADD(STATEMENT_BROKEN, .span = @$); yyerrok; }

/* ---- Bodies ---- */

body:
    body_item           { $$ = ast_list_of($1); }
  | body ',' body_item  { $$ = ast_append($1, $3); }

body_item:
    item
  | CONDITION arithmetic COMPARISON arithmetic  { $$ = ast_pair(state->ctx, AST_COMPARISON, TEXT(@3), $2, $4); }
  | TOP '(' NUMBER ')' braces  {
        $$ = ast_pair(state->ctx, AST_SELECTION, TEXT(@1), NODE(AST_NAME, @3, TEXT(@3)), $5);
        $$->span = @$;
    }

items:
    item            { $$ = ast_list_of($1); }
  | items ',' item  { $$ = ast_append($1, $3); }

item:
    sum
  | weight  { $$ = with_value(NODE(AST_VALUE, @$, NULL), $1); }

sum:
    product
  | sum PLUS product  { $$ = ast_operate(state->ctx, "+", $1, $3); }

product:
    factor
  | product TIMES factor  { $$ = ast_operate(state->ctx, "*", $1, $3); }
  | product AT factor     { $$ = ast_operate(state->ctx, "@", $1, $3); }

factor:
    primary
  | weight primary      { $$ = with_value(PARENT(AST_WEIGHTED, @$, NULL, $2), $1); }
  | weight ':' primary  { $$ = with_value(PARENT(AST_WEIGHTED, @$, NULL, $3), $1); }

primary:
    atom
  | marks atom   { $$ = $2; $$->marks = $1; $$->span = @$; }
  | '(' sum ')'  { $$ = PARENT(AST_GROUP, @$, NULL, $2); }

marks:
    negation
  | plain_marks
  | negation plain_marks  { $$ = $1 | $2; }

negation:
    '!'  { $$ = MARK_NOT; }
  | '~'  { $$ = MARK_SOFT_NOT; }

plain_marks:
    star     { $$ = MARK_HIDDEN; }
  | at       { $$ = MARK_SPECIAL; }
  | star at  { $$ = MARK_HIDDEN | MARK_SPECIAL; }

star: '*' | TIMES
at: '@' | AT

atom:
    reference
  | reference '(' arguments ')'  { $$ = with_arguments($1, @$, $3); }
  | NUMERAL '(' arguments ')'    { $$ = with_arguments(NODE(AST_NAME, @1, TEXT(@1)), @$, $3); }

reference:
    name
  | name ARITY  {
        $$ = $1;
        $$->span = @$;
        $$->has_arity = true;
        const guint64 arity = g_ascii_strtoull(INNER_TEXT(@2, 1, 0), NULL, 10);
        $$->arity = (uint32_t)MIN(arity, UINT32_MAX);
    }

name:
    word
  | QUOTED  { $$ = NODE(AST_NAME, @1, INNER_TEXT(@1, 1, 1)); $$->is_quoted = true; }

word:
    WORD         { $$ = NODE(AST_NAME, @1, TEXT(@1)); }
  | CAPITALISED  { $$ = NODE(AST_NAME, @1, TEXT(@1)); $$->is_capitalised = true; }

arguments:
    %empty  { $$ = (ast_list){0}; }
  | some_arguments

some_arguments:
    argument                     { $$ = ast_list_of($1); }
  | some_arguments ',' argument  { $$ = ast_append($1, $3); }

argument:
    item
  | setting
  | name ':' term  { $$ = PARENT(AST_TYPED, @$, $1->text, $3); }
  | ELLIPSIS       { $$ = NODE(AST_ELLIPSIS, @1, NULL); }

term:
    name
  | NUMBER  { $$ = NODE(AST_NAME, @1, TEXT(@1)); }

/* ---- Arithmetic on constants ---- */

arithmetic:
    multiple
  | arithmetic ADDING multiple  { $$ = ast_pair(state->ctx, AST_ARITHMETIC, TEXT(@2), $1, $3); }

multiple:
    operand
  | multiple MULTIPLYING operand  { $$ = ast_pair(state->ctx, AST_ARITHMETIC, TEXT(@2), $1, $3); }

operand:
    term
  | '-' operand         { $$ = PARENT(AST_ARITHMETIC, @$, "-", $2); }
  | '(' arithmetic ')'  { $$ = PARENT(AST_GROUP, @$, NULL, $2); }
  | WORD braces         { $$ = PARENT(AST_AGGREGATE, @$, TEXT(@1), $2); }

braces: '{' tuple ':' body '}'  {
        $$ = ast_pair(state->ctx, AST_BRACES, NULL, ast_adopt(NODE(AST_LIST, @2, NULL), $2),
                      ast_adopt(NODE(AST_LIST, @4, NULL), $4));
        $$->span = @$;
    }

tuple:
    arithmetic            { $$ = ast_list_of($1); }
  | tuple ',' arithmetic  { $$ = ast_append($1, $3); }

/* ---- Settings ---- */

settings:
    '[' ']'                { $$ = (ast_list){0}; }
  | '[' some_settings ']'  { $$ = $2; }

some_settings:
    setting                    { $$ = ast_list_of($1); }
  | some_settings ',' setting  { $$ = ast_append($1, $3); }

setting: word '=' setting_value  { $$ = PARENT(AST_SETTING, @$, $1->text, $3); }

setting_value:
    name
  | word '(' parameters ')'  { $$ = with_arguments($1, @$, $3); }
  | '(' parameters ')'       { $$ = ast_adopt(NODE(AST_GROUP, @$, NULL), $2); }
  | '(' parameters ',' ')'   { $$ = ast_adopt(NODE(AST_GROUP, @$, NULL), $2); }
  | '[' words ']'            { $$ = ast_adopt(NODE(AST_WORDS, @$, NULL), $2); }
  | weight                   { $$ = with_value(NODE(AST_VALUE, @$, NULL), $1); }
  | WEIGHT_NAME              { $$ = NODE(AST_REFERENCE, @1, INNER_TEXT(@1, 1, 0)); }
  | ELLIPSIS                 { $$ = NODE(AST_ELLIPSIS, @1, NULL); }

parameters:
    parameter                 { $$ = ast_list_of($1); }
  | parameters ',' parameter  { $$ = ast_append($1, $3); }

parameter: setting | setting_value

words:
    word            { $$ = ast_list_of($1); }
  | words ',' word  { $$ = ast_append($1, $3); }

/* ---- Values ---- */

weight:
    bare_value
  | '<' bare_value '>'                  { $$ = spanning($2, @$); $$->is_fixed = true; }
  | WEIGHT_NAME '=' bare_value          { $$ = spanning($3, @$); $$->name = INNER_TEXT(@1, 1, 0); }
  | WEIGHT_NAME '=' '<' bare_value '>'  { $$ = spanning($4, @$); $$->name = INNER_TEXT(@1, 1, 0); $$->is_fixed = true; }
  | '<' WEIGHT_NAME '=' bare_value '>'  { $$ = spanning($4, @$); $$->name = INNER_TEXT(@2, 1, 0); $$->is_fixed = true; }

bare_value:
    number {
        $$ = ast_new_value(state->ctx, VALUE_SCALAR, @$, NULL);
        $$->scalar = $1;
        $$->spelling = TEXT(@1);
    }
  | row                          { $$ = ast_new_value(state->ctx, VALUE_VECTOR, @$, $1); }
  | '[' rows ']'                 { $$ = spanning($2, @$); $$->bare_span = @$; }
  | '[' numbers '|' entries ']'  { $$ = ast_new_value(state->ctx, VALUE_SPARSE, @$, $2); $$->entries = $4; }
  | '{' numbers '}'              { $$ = ast_new_value(state->ctx, VALUE_RANDOM, @$, $2); }

rows:
    row  { $$ = ast_add_row(ast_new_value(state->ctx, VALUE_MATRIX, @$, context_array(state->ctx, sizeof(double))), $1); }
  | rows row      { $$ = ast_add_row($1, $2); }
  | rows ',' row  { $$ = ast_add_row($1, $3); }

row: '[' numbers ']'  { $$ = $2; }

numbers:
    number              { $$ = g_array_append_vals(context_array(state->ctx, sizeof(double)), &$1, 1); }
  | numbers ',' number  { $$ = g_array_append_vals($1, &$3, 1); }

number: NUMBER  { lrnn_scan_number(&$$, state->text + @1.start, NULL); }

entries:
    %empty  { $$ = context_array(state->ctx, sizeof(ast_entry)); }
  | some_entries

some_entries:
    entry                   { $$ = g_array_append_vals(context_array(state->ctx, sizeof(ast_entry)), &$1, 1); }
  | some_entries ',' entry  { $$ = g_array_append_vals($1, &$3, 1); }

entry:
    bare_entry
  | '(' bare_entry ')'  { $$ = $2; }

bare_entry:
    number ':' number             { $$ = (ast_entry){@$, 1, {$1}, $3}; }
  | number ',' number ':' number  { $$ = (ast_entry){@$, 2, {$1, $3}, $5}; }

%%

/* ---- Syntax errors ---- */

/* A common slip gets its cause and the mended line, not a list of tokens:
 *
 *     t.lrnn:1:13: error: missing comma
 *     t.lrnn:1:13: note: write it like this
 *         1 | h(X) :- a(X), b(X). */

enum { LONGEST_SHOWN_TOKEN = 40 };

/* Whether a literal, a weight or an operator starts with the token. */
static bool starts_item(yysymbol_kind_t token, char first_byte) {
    if (token == YYSYMBOL_YYEOF || token == YYSYMBOL_NECK)
        return false;
    return (token >= YYSYMBOL_WORD && token <= YYSYMBOL_NUMBER) || token == YYSYMBOL_WEIGHT_NAME ||
           strchr("{<!~*@+", first_byte);
}

/* Of all that may follow a literal, only what would close it is worth a mention. */
static const char *describe_expected(context *ctx, const bool *allows) {
    if (allows[YYSYMBOL_YYEOF] && !allows[YYTRANSLATE('.')])
        return "a statement";
    if (allows[YYTRANSLATE('-')])
        return "a number or a variable";
    if (allows[YYSYMBOL_COMPARISON])
        return "a comparison, such as '>= 3'";
    if (allows[YYSYMBOL_ADDING] && allows[YYTRANSLATE(':')])
        return "':' and the aggregate's literals, as in 'count{Y : edge(X,Y)}'";
    if (allows[YYSYMBOL_NUMERAL])
        return allows[YYSYMBOL_ELLIPSIS] ? "an argument" : "a literal";
    if (allows[YYSYMBOL_WORD])
        return allows[YYSYMBOL_NUMBER] ? "a value" : "a name";
    if (allows[YYSYMBOL_NUMBER] && !allows[YYTRANSLATE(',')])
        return "a number";
    GString *list = g_string_new(NULL);
    for (const char *mark = ",.)]}>=:"; *mark; mark++)
        if (allows[YYTRANSLATE((int)*mark)] && !(list->len && strchr("=:", *mark)))
            g_string_append_printf(list, "%s'%c'", list->len ? " or " : "", *mark);
    return context_take(ctx, list);
}

/* Whether the token, which stands outside a condition, can only have been meant for one. */
static bool is_arithmetic(const syntax *state, yysymbol_kind_t token, span found) {
    const char *text = state->text + found.start;
    if (token == YYSYMBOL_COMPARISON || token == YYSYMBOL_MULTIPLYING || token == YYTRANSLATE('-'))
        return true;
    return strchr("<>=", *text) && found.start > 0 && text[-1] == ' ' && state->text[found.end] == ' ';
}

static int yyreport_syntax_error(const yypcontext_t *parser, void *scanner, syntax *state) {
    (void)scanner;
    yysymbol_kind_t expected[YYNTOKENS];
    bool allows[YYNTOKENS] = {false};
    for (int i = yypcontext_expected_tokens(parser, expected, YYNTOKENS); i-- > 0;)
        allows[expected[i]] = true;
    context *ctx = state->ctx;
    const yysymbol_kind_t token = yypcontext_token(parser);
    const span found = *yypcontext_location(parser), previous = state->previous;
    const span after = {previous.file, previous.end, previous.end};
    const char first = state->text[found.start];
    const char before = previous.start < previous.end ? state->text[previous.start] : 0;
    const bool file_ends = token == YYSYMBOL_YYEOF;
    const bool is_stop = first == '.' && token != YYSYMBOL_ELLIPSIS && !starts_item(token, first);
    const bool allows_stop = allows[YYTRANSLATE('.')], allows_comma = allows[YYTRANSLATE(',')];

    if (is_stop && allows[YYSYMBOL_YYEOF]) {
        report_error(ctx, found, "stray full stop: none follows an offset, a list of settings or a full stop");
        report_mended_line(ctx, found, "");
    } else if (is_stop && allows[YYTRANSLATE(')')]) {
        report_error(ctx, after, "missing ')'");
    } else if (before == '$') {
        report_error(ctx, previous, "a named weight needs its value at each use, as in '%s={1}'; it takes no settings",
                     context_text(ctx, previous));
    } else if (first == '[' && allows_stop && allows_comma) {
        report_error(ctx, found, "expected ',' or '.' before '['; a rule's settings follow its full stop");
    } else if (token == YYSYMBOL_NECK && first == ':' && allows[YYTRANSLATE(':')] && g_ascii_isdigit(before) &&
               g_ascii_isdigit(state->text[found.end])) {
        report_error(ctx, found, "':-' is always the sign of a rule; a negative number needs a space before it");
        report_mended_line(ctx, found, ": -");
    } else if (!file_ends && allows_comma && !allows[YYSYMBOL_ADDING] && is_arithmetic(state, token, found)) {
        report_error(ctx, found, "'%s' can stand only in a condition of a body, between numbers and variables",
                     context_text(ctx, found));
        report_note(ctx, NOWHERE, "conditions look like 'Z = X - 1' and 'count{Y : edge(X,Y)} > 2'; an atom's value "
                                  "plays no part in what is true");
    } else if (allows_stop && (file_ends || (starts_item(token, first) && state->starts_line))) {
        report_error(ctx, after, "missing full stop");
        report_mended_line(ctx, after, ".");
    } else if (allows_comma && starts_item(token, first)) {
        report_error(ctx, after, "missing comma");
        report_mended_line(ctx, after, ",");
        if (strchr("*@+", first))
            report_note(ctx, NOWHERE, "as an operator, '%c' needs a space on both sides", first);
    } else if (file_ends) {
        report_error(ctx, after, "expected %s, but the file ends", describe_expected(ctx, allows));
    } else {
        report_error(ctx, found, "expected %s, but found '%.*s'", describe_expected(ctx, allows), LONGEST_SHOWN_TOKEN,
                     context_text(ctx, found));
    }
    return 0;
}

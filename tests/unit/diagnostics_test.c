/* Each mistake gets its message, and each idiom none. */
#include "support_front.h"

#include <criterion/criterion.h>

static const char *const errors[][2] = {
    /* Syntax */
    {"q :- 1 a, 1 b 0.5.", "1:14: error: missing comma\n| q :- 1 a, 1 b, 0.5."},
    {"q :- p(X) *e(X).", "missing comma\nneeds a space on both sides"},
    {"q :- a\nr :- b.", "1:7: error: missing full stop\n| q :- a."},
    {"q\n0.5 r :- b.", "1:2: error: missing full stop"},
    {"q :- a", "1:7: error: missing full stop"},
    {"q :- a.\nq/0 1.5.", "2:8: error: stray full stop\n| q/0 1.5"},
    {"q :- p(X.", "missing ')'"},
    {"q :- a [aggregation=sum].", "settings follow its full stop"},
    {"q :- [2,2| 0,1:-4] a.", "needs a space\n0,1: -4]"},
    {"$w [learnable=false]", "named weight needs its value"},
    {"q :- , a.", "expected a literal, but found ','"},
    {"q :- a; b.", "unexpected character ';'"},
    {"q :- \xE2\x88\x92"
     "1 a.",
     "U+2212"},
    {"q :- p(\xE2\x80\x98x\xE2\x80\x99).", "curly quotes"},
    {"q :- p('x).", "not closed"},
    {"q :- caf\xE9.", "1:9: error: this is not UTF-8"},
    {"\xFF\xFEq", "UTF-16"},
    {"% nothing", "no rule and no fact"},
    /* Literals */
    {"!q :- a.", "cannot be negated"},
    {"~p(a).", "cannot be negated"},
    {"@eq(X,X) :- a.", "cannot be special"},
    {"a + b :- c.", "expected an atom"},
    {"q :- 0.5, a.", "comes last"},
    {"q :- p/2(X).", "'p/2' is given 1 argument"},
    {"q :- p(1a).", "needs quotes: '1a'"},
    {"q :- sigmoyd(a(X)).", "did you mean 'sigmoid'?"},
    {"q :- relu(a, b).", "takes one input"},
    {"q :- p(...).", "only in '@alldiff(...)'"},
    {"q :- a, @aldiff(X,Y).", "did you mean '@alldiff'?"},
    {"q :- a, @anypred(X).", "unknown special predicate"},
    {"q :- a, @add(X,Y).", "takes 3 arguments, not 2"},
    {"q :- @embed_x(X).", "a body names it 'embed_x'"},
    {"<{3}> @embed(X) :- a(X).", "cannot be named or fixed"},
    {"p(cat:tom). p(dog:tom).", "1:15: error: 'tom' has the type 'cat'\n1:3: note"},
    {"q :- p(cat:X), r(dog:X).", "'X' has the type 'cat'"},
    /* Settings */
    {"q :- a. [Aggregation=sum]", "did you mean 'aggregation'?"},
    {"q :- a. [activation=RELU]", "did you mean 'relu'?"},
    {"q :- a. [activation=min-identity]", "'combination=min, transformation=identity'"},
    {"q :- a. [aggregation=cossim]", "it is a combination"},
    {"q :- a. [aggregation=concat]", "would vary with the data"},
    {"q :- a. [aggregation=softmax]", "agg_terms"},
    {"q(X) :- a(X,Y). [aggregation=softmax(agg_terms=[Y])]", "'Y' is not a variable of the head"},
    {"q :- a. [activation=relu(2)]", "no such parameter"},
    {"q :- a. [activation=leakyrelu(-1)]", "cannot be negative"},
    {"q :- a. [activation=reshape]", "needs a shape"},
    {"q :- a. [activation=slice(rows=[2,1])]", "a range is"},
    {"q :- a, b. [combination=concat(axis=1)]", "the axis is"},
    {"q :- a. [learnable=no]", "'true' or 'false'"},
    {"q :- a. q/0 [offset=$w]", "no weight is named '$w'"},
    {"[preset=relu] q :- a.", "unknown preset"},
    {"[preset=fuzzy] 1 q. q :- a. q/0 [combination=concat]", "facts of 'q/0' are inputs too"},
    /* Values */
    {"q :- {2,2,2} a.", "one or two dimensions"},
    {"q :- {0} a.", "a whole number, 1 or more"},
    {"q :- [[1,2],[3]] a.", "differ in length"},
    {"q :- [2,2| 0,2: 1] a.", "outside a matrix of 2x2"},
    {"q :- [2,2| 0: 1] a.", "'row,column: value'"},
    {"q :- 1e39 a.", "--double"},
    {"q :- {5000,5000} a.", "limit is 16777216"},
    {"q :- crosssum({5000} a, {5000} b).", "more than 16777216 elements"},
    /* Shapes */
    {"a/0 [shape=3]\nq :- {4,2} a.", "2:6: error\ntakes a column of 2, but 'a/0' gives a column of 3\n1:6: note"},
    {"q :- {4,2} a, {4,3} a.", "1:15: error\nis taken for a column of 2"},
    {"q :- {2} a, transpose({2} b).", "a row of 2, but another input is a column of 2"},
    {"q :- {2} a.\nq :- {3} b.", "2:1: error: this rule is a column of 3\n1:1: note: this rule is a column of 2"},
    {"q :- {2} a. q :- b. q/0 [combination=max]", "'max' needs equal shapes"},
    {"q :- {2} a. q.", "this fact is a scalar, but 'q/0' is a column of 2"},
    {"q :- {2} a. q/0 [shape=3]", "the declared shape is a column of 3"},
    {"q :- cossim({2} a, {3} b).", "two vectors of one length"},
    {"q :- cossim(a, b, c).", "a third input"},
    {"q :- softmax({2} a, b).", "takes scalars"},
    {"q :- softmax({2} a @ transpose({2} b)).", "takes a vector"},
    {"q :- {2} a. [activation=slice(rows=[1,3])]", "at least a column of 3"},
    {"q :- {2} a. [activation=reshape(shape=3)]", "takes 3 elements"},
    {"q(X) :- {2} a(X). [aggregation=softmax(agg_terms=[X])]", "takes scalars"},
    {"q :- concat(q, a).", "has no one shape"},
    /* Text that would be dropped */
    {"q :- a. /* r :- b.", "1:9: error\nnever closed"},
    {"q :- a. p(a), r(b).", "states nothing"},
    {"q :- 2 * a, b.", "to multiply, leave the '*' out"},
    {"q :- a. [offset=1]", "only after a predicate"},
    {"q :- a. q/0 [aggregation=sum]", "only after a rule"},
    {"[aggregation=sum] q :- a.", "only after a rule"},
    {"q :- a. q 0.3", "without an arity after 'q'; did you mean 'q/0'?"},
    /* All in one run, in order, with no error that only follows from another */
    {"q :- {2} a, {3} b.\nr :- a. [agg=sum]\ns :- ,.\nt :- {2,2} s, {2} a.", "1:13: error\n2:10: error\n3:6: error"},
};

Test(diagnostics, errors_give_the_place_and_the_cause) {
    for (size_t i = 0; i < G_N_ELEMENTS(errors); i++) {
        const checked_text read = check_text(errors[i][0], errors[i][0][0] == '[' ? NULL : "linear", NULL);
        cr_expect_null(read.prog, "%s", errors[i][0]);
        expect_fragments(read.messages, errors[i][1], errors[i][0]);
        cr_expect_null(strstr(read.messages, "t.lrnn:4:"), "%s", read.messages);
        context_free(read.ctx);
    }
}

/* A template, its warning, and a sample or NULL. */
static const char *const warnings[][3] = {
    {"h(X) :- bnod(X,Y,_), a(Y).", "did you mean 'bond/3'? [-Wmissing-predicate]", "bond(a,b,c), a(b)."},
    {"h(X) :- *bond(X,_).", "did you mean 'bond/3'? [-Wmissing-predicate]", "bond(a,b,c)."},
    {"hidden :- a. q :- hiden.", "did you mean 'hidden/0'?", "a."},
    {"q :- a.", "e.txt:2: warning: no rule reads 'b/1' [-Wunread-predicate]", "a,\nb(c)."},
    {"q :- count(a).", "calls the function", "count(a)."},
    {"h(X) :- a(Y).", "'X' is used only once, so it ranges over all constants"},
    {"h(X) :- a(X), e(X,Y).", "name it '_Y' [-Wsingleton-variable]"},
    {"h(Atom) :- a(Atom), *e(Atom,Atmo).", "did you mean 'Atom'?"},
    {"h(X) :- a(X), e(Y,Y).", "1:15: warning\n[-Wdisconnected-body]"},
    {"h(X) :- a(X), !e(X,Y).", "[-Wnegated-variable]"},
    {"h(X) :- h(X-1).", "[-Whyphenated-variable]"},
    {"q :- a. q :- a.", "1:9: warning\n[-Wrepeated]\n1:1: note"},
    {"1 p(a). 2 p('a').", "'p(a)' is stated already"},
    {"1 p(X) :- *a(X). 2 p(b) :- *c.", "[-Woverlapping-facts]"},
    {"q :- 2 *a, b.", "a weight has no effect"},
    {"q :- ~*a, b.", "'~' has no effect"},
    {"q :- *a, 1.", "an offset has no effect"},
    {"q :- *a. [activation=relu]", "the rule makes facts"},
    {"q :- a. a/0 [activation=exp]", "has only facts"},
    {"q :- a. q/1 0.3", "did you mean 'q/0'?"},
    {"q :- a. q/0 1 q/0 [offset=2]", "a later offset"},
    {"q :- $w=1 a, $w=2 b.", "has another value already"},
};

Test(diagnostics, warnings_leave_the_program) {
    for (size_t i = 0; i < G_N_ELEMENTS(warnings); i++) {
        const checked_text read = check_text(warnings[i][0], "linear", warnings[i][2]);
        cr_expect_not_null(read.prog, "%s", read.messages);
        expect_fragments(read.messages, warnings[i][1], warnings[i][0]);
        context_free(read.ctx);
    }
}

Test(diagnostics, idioms_raise_no_warning) {
    const checked_text read = check_text("water :- bondOH(X,Y).\n"
                                         "h(X) :- a(Y), *bond(X,Y,B), !e(X,_).\n"
                                         "ring(A) :- bond(A,B,E1), bond(B,A,E2).\n"
                                         "holds(X,R,Y) :- a(X), r(R), a(Y).\n"
                                         "spread(X) :- water.\n"
                                         "<2> edge(X,Y).\n"
                                         "1 emb(red) :- *c(red). 2 emb(blue) :- *c(blue).\n"
                                         "a/1 [activation=identity] []\n",
                                         "linear", NULL);
    cr_expect_str_empty(read.messages);
    context_free(read.ctx);
}

Test(diagnostics, the_caret_stands_under_its_characters) {
    const checked_text read = check_text("水(X) :-\té(X). [k=1]\r\n", NULL, NULL);
    cr_expect_str_eq(read.messages, "t.lrnn:1:16: error: unknown setting 'k'\n"
                                    "    1 | 水(X) :- é(X). [k=1]\n"
                                    "      |                 ^\n");
    context_free(read.ctx);
}

static void expect_for_repeated(const char *start, const char *middle, int count, const char *end, const char *wanted) {
    GString *text = g_string_new(start);
    for (int i = 0; i < count; i++)
        g_string_append(text, middle);
    g_string_append(text, end);
    const checked_text read = check_text(text->str, "linear", NULL);
    expect_fragments(read.messages, wanted, middle);
    cr_expect_lt(strlen(read.messages), 40000);
    context_free(read.ctx);
    g_string_free(text, true);
}

Test(diagnostics, limits_are_refused_and_floods_are_counted) {
    expect_for_repeated("q :- p(", "a,", 64, "a).", "65 arguments, but the limit is 64");
    expect_for_repeated("q :- ", "a,", 100000, "a.", "1:518: error: a body has at most 256 literals");
    expect_for_repeated("q :- ", "(", 100000, "a.", "nested more than 64");
    expect_for_repeated("q :- a", " * a @ a", 100000, ".", "nested more than 64");
    expect_for_repeated("", "{4096,4096} q :- *a.", 64, "", "limit of 1073741824 parameters");
    expect_for_repeated("", "1 h(X) :- a(X), e(X,Y).\n", 243, "", "238 more of -Wsingleton-variable");
    expect_for_repeated("", "q :- ,.\n", 1000, "", "900 more errors");
}

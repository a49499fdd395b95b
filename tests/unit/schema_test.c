/* Schemas: what they expand to, and what their faults are called. */
#include "support_front.h"

#include "base/diagnostics.h"

#include <criterion/criterion.h>
#include <string.h>

static const char molecules[] = "bond(a,b,1), o(a), 'Cl'(b), 2=(1), sum(b).\n"
                                "bond(1,2,a), h(1), 7(a), colour(x, 'dark red').\n";

static void expect_expansion(const char *text, const char *define, const char *wanted) {
    context *ctx = context_create();
    cr_expect_str_eq(expand_template(ctx, text, define, molecules), wanted, "for\n%s\ngot\n%s", text,
                     expand_template(ctx, text, define, molecules));
    context_free(ctx);
}

static void expect_fault(const char *text, const char *define, const char *wanted) {
    context *ctx = context_create();
    expect_fragments(expand_template(ctx, text, define, molecules), wanted, text);
    context_free(ctx);
}

Test(schemas, fill_names_constants_weights_and_shapes) {
    expect_expansion("#let widths = [3, 8, 2]\n"
                     "#for i in 1..size(widths) - 1:\n"
                     "    h#i(X, k_#i) :-$w#i={#{widths[i]},#{widths[i-1]}} h#{i-1}(X, Y#i).\n",
                     NULL, "h1(X, k_1) :- $w1={8,3} h0(X, Y1).\nh2(X, k_2) :- $w2={2,8} h1(X, Y2).\n");
}

Test(schemas, nest_and_filter) {
    expect_expansion("#for a, b in 1..3, c in [x] if a < b: p_#a_#b(#c).", NULL, "p_1_2(x).\np_1_3(x).\np_2_3(x).\n");
    expect_expansion("#for i in 1..2:\n"
                     "  #let twice = 2 * i\n"
                     "% no end of the block\n\n"
                     "  #if i == 1: a#twice.\n"
                     "  #else:\n"
                     "\t#for j in 1..i: b#j.\n"
                     "  c.\n"
                     "d.",
                     NULL, "a2.\nc.\nb1.\nb2.\nc.\nd.\n");
    expect_expansion("q :-\n  #for i in 1..2: p#i,\n  r.\n#for i in 1..0: never.", NULL, "q :- p1, p2, r.\n");
}

Test(schemas, compute) {
    expect_expansion("p(#{1 + 2 * 3}, #{-2 - -3}, #{1 / 4}, #{div(-7, 2)}, #{mod(-7, 2)}, #{pow(2, 40)}, "
                     "#{min(1, 2) - max(3, 4)}, #{0.0}, #{-0}, #{arity(e/2)}).",
                     NULL, "p(7, 1, 0.25, -4, 1, 1099511627776, -3, 0.0, 0, 2).\n");
    expect_expansion("p(#{1 < 2}, #{2 <= 2}, #{2 > 2}, #{10 >= 9}, #{a != a}, #{a == 'a'}, #{e/1 == e/2}, "
                     "#{not 1 > 2 and false or 1 == 1.0}, #{false and [][0]}).",
                     NULL, "p(true, true, false, true, false, true, false, true, false).\n");
    expect_expansion("#for x in (1..3) + [a, [4, 5][1]] - [2]: p(#x).", NULL, "p(1).\np(3).\np(a).\np(5).\n");
}

Test(schemas, read_keywords_as_words_where_a_value_stands) {
    expect_expansion("#for w in [in, if, or] if w != or and(true): p_#w.", NULL, "p_in.\np_if.\n");
}

Test(schemas, give_an_else_to_the_if_with_its_indentation) {
    expect_expansion("#if false:\n  #if true: a.\n#else: b.", NULL, "b.\n");
    expect_fault("#if true:\n    #if true: a.\n  #else: b.", NULL, "t.lrnn:3:3: error: this '#else' follows no '#if'");
    expect_fault("#for i in 1..2: a.\n#else: b.", NULL, "t.lrnn:2:1: error: this '#else' follows no '#if'");
}

Test(schemas, take_parameters_from_the_command_line) {
    static const char text[] = "#let n = 1\n#let m = n + 1\n#let f = relu\np#m :- q. [activation=#f]";
    expect_expansion(text, "n=4", "p5 :- q. [activation=relu]\n");
    expect_expansion(text, "f=tanh", "p2 :- q. [activation=tanh]\n");
    expect_fault("#let groups = 1\np.", "grups=2", "no such parameter; did you mean 'groups'?");
    expect_fault(text, "n", "not of the form NAME=VALUE");
    expect_fault(text, "n=1,2", "-D:1:4: error: expected one value");
}

Test(schemas, let_the_main_file_set_the_parameters_of_imports) {
    context *ctx = context_create();
    const char *library = write_scratch_file(ctx, "a#b.lrnn", "#let n = 1\n#let k = 7\np(#n, #k).");
    const char *text = context_format(ctx, "#let n = 2\n#if n > 1:\n  import %s\n", library);
    cr_expect_str_eq(expand_template(ctx, text, NULL, NULL), "p(2, 7).\n");
    cr_expect_str_eq(expand_template(ctx, text, "k=3", NULL), "p(2, 3).\n");
    context_free(ctx);
}

/* `1` is a bond in the first example and an atom in the second. */
Test(schemas, range_over_the_sample) {
    expect_expansion("#for t in types(bond/3, 3): #t(X).", NULL, "'2='(X).\n'7'(X).\n");
    expect_expansion("#for t in predicates(1) - types(bond/3, 3): #t(X).", NULL, "'Cl'(X).\nh(X).\no(X).\n'sum'(X).\n");
    expect_expansion("#for p in predicates() if joins(p, 1, bond/3, 1): n(#p, #{arity(p)}).", NULL,
                     "n(bond, 3).\nn(h, 1).\nn(o, 1).\n");
    expect_expansion("#for c in constants(colour/2, 2): $w_#c=1 Is_#c(#c, V#c).", NULL,
                     "$w_dark-20red=1 'Is_dark red'('dark red', Vdark-20red).\n");
    expect_expansion("n(#{size(constants())}, #{constants()[0]}).", NULL, "n(6, 1).\n");
    context *ctx = context_create();
    cr_expect_str_eq(
        expand_template(ctx, "#for c in constants() if c != a: p_#c(#c, #{2 * c}).", NULL, "v(1.5), v(20), v(a)."),
        "'p_1.5'(1.5, 3).\np_20(20, 40).\n");
    context_free(ctx);
}

Test(schemas, leave_other_uses_of_the_sign_alone) {
    expect_expansion("q('#a', \"#{\") :- 3#(B). % #for\n/* #if\n#let */ #let n = 1\np#n('#n').", NULL,
                     "q('#a', '#{') :- 3#(B).\np1('#n').\n");
}

Test(schemas, read_files_as_people_save_them) {
    expect_expansion("\xEF\xBB\xBF#for\xC2\xA0i in 1..2: % two\r\n\xC2\xA0\xC2\xA0p#i.\r\n\r\nq.\r\n", NULL,
                     "p1.\np2.\nq.\n");
}

Test(schemas, name_their_faults) {
    static const char *const cases[][2] = {
        {"#for i in 1..2\n  p.", "t.lrnn:1:15: error: expected ':', but the line ends"},
        {"#for i in 1..2:\np.", "this block is empty"},
        {"#else: p.", "follows no '#if'"},
        {"p. #for i in 1..2: q.", "must begin their line"},
        {"#let n = 3.", "'#let' has no full stop"},
        {"#let n = 3\n#for i in 1..#n: p.", "a parameter has no '#'"},
        {"#for i: p.", "t.lrnn:1:7: error: expected 'in'"},
        {"#let in = 1", "t.lrnn:1:6: error: expected the name of a parameter"},
        {"p(#{size([1, 2)}).", "t.lrnn:1:15: error: expected ']'"},
        {"#let n = 'a", "expected a closing quote"},
        {"#let groups = 3\n#for i in 1..grups: p.", "'grups' is no parameter; did you mean 'groups'?"},
        {"#let groups = 3\n#if grups == 3: p.", "did you mean 'groups'?"},
        {"#for i in 1..2: h#i_out.", "t.lrnn:1:18:\ndid you mean '#{i}_out'?\nwith i=1"},
        {"#for i in 1..2: p.\nq#i.", "t.lrnn:2:2: error: no '#let' or '#for' gives 'i' a value here"},
        {"#let i = 1\n#for i in 1..2: p.", "'i' has a value already\nt.lrnn:1:6: note"},
        {"#for i in 3: p.", "expected a list or a range, but this is '3'"},
        {"#if 1: p.", "expected 'true' or 'false'"},
        {"p(#{[1]}).", "but this is a list"},
        {"#for i in 0..2: p(#{[1, 2][i]}).", "a list of 2 has no item 2\nwith i=2"},
        {"p(#{1 / 0}).", "no finite value"},
        {"#for i in 1..2.5: p.", "expected a whole number"},
        {"p(#{sise([])}).", "did you mean 'size'?"},
        {"p(#{size()}).", "takes 1 argument, not 0"},
        {"#let t = types(bnod/3, 1)", "no fact of 'bnod/3'; did you mean 'bond/3'?"},
        {"#let t = types(bond, 1)", "a predicate with its arity"},
        {"#let t = types(bond/3, 0)", "they count from 1"},
        {"p(#{\"'\"}#{'\"'}).", "both kinds of quote"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        expect_fault(cases[i][0], NULL, cases[i][1]);
    context *ctx = context_create();
    expect_fragments(expand_template(ctx, "#let t = predicates(1)", NULL, NULL), "give --data", "no sample");
    context_free(ctx);
}

Test(schemas, refuse_what_passes_a_limit) {
    expect_fault("#for i in 1..1e12: p.", NULL, "but the limit is 1000000");
    expect_fault("#for a, b, c in 1..1000: p.", NULL, "limit of 1000000 repeats");
    expect_fault("#for a in 1..2, b in 1..999999: p.", NULL, "limit of 1000000 repeats");
    expect_fault("#for a in 1..2, b in a..999999: #{''}", NULL, "limit of 1000000 repeats\nwith a=1");
    char *filling = g_strnfill(1 << 16, '(');
    context *ctx = context_create();
    expect_fault(context_format(ctx, "#let a = %s", filling), NULL, "nested more than 64 deep");
    expect_fault(context_format(ctx, "#for a in 1..2000: p('%s').", filling), NULL, "limit of 64 MiB");
    context_free(ctx);
    g_free(filling);
}

Test(schemas, are_shown_by_later_errors_with_their_instance) {
    const checked_text wrong = check_text("p(a).\n#for i in 1..3:\n  q#i :- {#{2-i}} p(X).\n", "linear", NULL);
    cr_expect_str_eq(wrong.messages, "t.lrnn:3:10: error: a dimension is a whole number, 1 or more\n"
                                     "    3 |   q#i :- {#{2-i}} p(X).\n"
                                     "      |          ^~~~~~~~\n"
                                     "      = with i=2 this reads: q2 :- {0} p(X).\n");
    context_free(wrong.ctx);
    const checked_text broken = check_text("#for i in 1..2: q#i :- p#i\nr.", "linear", NULL);
    expect_fragments(broken.messages, "t.lrnn:1:27: error: missing full stop\nq#i :- p#i.", "a syntax error");
    context_free(broken.ctx);
}

Test(settings, keep_training_options_and_dropout_out_of_the_signature) {
    const checked_text plain = check_text("[preset=linear]\nq :- 2 p(X).", NULL, NULL);
    const checked_text tuned = check_text("#let n = 5\n[preset=linear, epochs=#n, class_weights=[1, 2.5], "
                                          "freeze='q/*', shuffle=False]\n"
                                          "q :- 2 p(X). [dropout=0.25]\nq/0 [dropout=0.5]",
                                          NULL, NULL);
    cr_assert_str_eq(tuned.messages, "");
    cr_expect_str_eq(tuned.dump, plain.dump);
    const rule *r = tuned.prog->rules->pdata[0];
    cr_expect(r->dropout == 0.25 && r->head.predicate->dropout == 0.5);
    cr_expect_eq(tuned.prog->options->len, 8);
    GString *listed = g_string_new(NULL);
    for (guint i = 0; i < tuned.prog->listing->len; i++)
        g_string_append(listed, g_array_index(tuned.prog->listing, listing_piece, i).text);
    cr_expect_str_eq(context_take(tuned.ctx, listed),
                     "[preset=linear, epochs=5, class-weights='1,2.5', freeze='q/*', shuffle=false]\n"
                     "q :-  p(X). [dropout=0.25]\nq/0 [dropout=0.5]\n");
    context_free(plain.ctx);
    context_free(tuned.ctx);
}

Test(settings, check_training_options_and_dropout) {
    static const char *const cases[][2] = {
        {"[epocs=3] q :- p.", "did you mean 'epochs'?"},
        {"[epochs=-3] q :- p.", "t.lrnn:1:9: error: epochs"},
        {"[lr={2}] q :- p.", "expected a word"},
        {"q :- p. [lr=0.1]", "'lr' has an effect only in the first statement"},
        {"q :- p. [dropout=1]", "a dropout rate is"},
        {"q :- *p. [dropout=0.5]", "this has no effect"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const checked_text read = check_text(cases[i][0], "linear", NULL);
        expect_fragments(read.messages, cases[i][1], cases[i][0]);
        context_free(read.ctx);
    }
}

/* Whatever is typed gets a message or an expansion, and an expansion is a plain template that expands to itself. */
Test(schemas, survive_random_edits) {
    static const char *const tokens[] = {"#",  "#{",   "}",      "#i",   ":",        "\n",  "\n ", "'",
                                         "/*", "%",    "[",      "(",    "-",        "..",  "$",   ",",
                                         "0",  "not ", "#else:", "\xC3", "\xC2\xA0", " if "};
    GRand *random = g_rand_new_with_seed(1);
    int expanded = 0, refused = 0;
    for (int trial = 0; trial < 1000; trial++) {
        context *ctx = context_create();
        GString *text = g_string_new("#let n = [2, 3]\n#for i, j in 1..n[0], t in types(bond/3, 3) if not i > j:\n"
                                     "  #if i == 1: $w#t={#i} p_#i(X) :- #t(X, k#{j - 1}).\n  #else: q#j.\n");
        for (int edits = g_rand_int_range(random, 1, 3); edits > 0; edits--) {
            const gssize at = g_rand_int_range(random, 0, (gint32)text->len - 3);
            g_string_erase(text, at, g_rand_int_range(random, 0, 3));
            g_string_insert(text, at, tokens[g_rand_int_range(random, 0, G_N_ELEMENTS(tokens))]);
        }
        const char *once = expand_template(ctx, text->str, NULL, molecules);
        const bool has_message = strstr(once, "error: ") || strstr(once, "warning: ");
        refused += has_message;
        expanded += !has_message;
        if (!has_message)
            cr_expect_str_eq(expand_template(ctx, once, NULL, NULL), once, "for\n%s", text->str);
        g_string_free(text, true);
        context_free(ctx);
    }
    g_rand_free(random);
    cr_expect(expanded > 20 && refused > 20, "%d expanded, %d refused", expanded, refused);
}

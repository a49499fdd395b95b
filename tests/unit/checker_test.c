/* What templates mean: presets, repeats, weights and shapes, as the dump of the checked program shows them. */
#include "support_front.h"

#include <criterion/criterion.h>

typedef struct {
    const char *preset, *text, *wanted;
    const char *sample;
} meaning;

static const meaning meanings[] = {
    /* Presets */
    {"tanh", "q :- a.", "q/0: shape 1, tanh of sum\nq :- tanh(a). [avg]", NULL},
    {"fuzzy", "q :- a.", "q/0: shape 1, identity of sum\nq :- a. [max]", NULL},
    {"fuzzy", "q :- a, *b, ~c, d.", "sigmoid(sum(a, reverse(c), d, <-2>)), *b.", NULL},
    {"fuzzy", "q :- a, 0.3.", "sigmoid(sum({1}, a, <-1>))", NULL},
    {"fuzzy", "q :- a, b. [combination=product]", "sigmoid(product(a, b))", NULL},
    {"fuzzy", "q :- a * b.", "sigmoid(elproduct(a, b))", NULL},
    {"fuzzy", "1 q :- a.", "sigmoid of sum, offset {1}\nweight q/0.offset: 1", NULL},
    {"fuzzy", "q :- a. q :- b. q/0 [combination=max]", "sigmoid of max\nrule 1", NULL},
    {"fuzzy", "0.2 p(X) :- *a(X).", "sigmoid of sum, offset {1}", NULL},
    {"fuzzy", "p(X) :- *a(X). 0.5 p(X) :- b(X).", "rule 1: <1> p(V1)", NULL},
    {"fuzzy", "<0.2> p(a). <0.7> p(a). 1 p(a). 2 p(a).", "2 facts\np(a): 1, fixed\np(a).2: 1, fixed\np(a).3: 1", NULL},
    /* Weights */
    {"fuzzy", "0.0 q :- 0.0 a. 0 q :- b.", "rule1.head: 1, random within 1\nrule1.a: 1\nweight q/0.rule2.head: 1\n",
     NULL},
    {"linear", "{10,14} q :- a.", "(10,14), random within 0.5", NULL},
    {"linear", "{1} q :- a. {1} q :- b. {1} q :- c. {1} q :- d. {1} q :- e. {1} q :- f. {1} q :- g.", "0.866", NULL},
    {"linear", "$w={3} f. q :- $w={2} a.", "weight w: 2", NULL},
    {"linear", "$w=1 q :- 2 a. [learnable=false] r :- $w=1 b.", "r :- $w=<1> b\nq/0.rule1.a: 1, fixed", NULL},
    {"linear", "q :- 1 a(X), 1 a(X), 1.", "q/0.rule1.a:\nq/0.rule1.a.2:\nq/0.rule1.offset:", NULL},
    {"linear", "q :- $__metadata__=1 a.", "weight __metadata__.2:", NULL},
    {"linear", "q :- $w=2 a. q/0 [offset=$w] r :- a. r/0 [offset=0.5]", "offset $w={1}\noffset <0.5>", NULL},
    {"linear", "{3} @embed_x(X, a) :- 2 n(X), {1}.", "{3} @embed_x(V1,a)\nrule1.head: 3, per atom", NULL},
    {"fuzzy", "@embed(t:X, _).", "sigmoid of sum\nembed/2.rule1.head: 1, per atom", NULL},
    /* Repeats, and special literals */
    {"linear", "q :- p(X). q() :- p/1(X). q :- p(Y). q :- p(X). [aggregation=sum]", "rule 3: q :- p(V1). [sum]", NULL},
    {"linear", "q :- p('X'). q :- p(X). q :- *p(X).", "rule 3", NULL},
    {"linear", "q :- 1 *e, a. q :- 1 *e, a.", "rule 2", NULL},
    {"linear", "q :- @alldiff(...), e(X, _, Y).", "@alldiff(V1,V3)", NULL},
    {"linear", "q(X, Y) :- e(X, Y). [aggregation=softmax(agg_terms=[Y])]", "[softmax V2]", NULL},
    /* Shapes of inputs */
    {"linear", "q :- {10,37} relu(f).", "f/0: shape 37", NULL},
    {"linear", "{2,5} q :- 0.5 f, *e.", "f/0: shape 5", NULL},
    {"linear", "{2,5} q :- f, g.", "q/0: shape (2,5)", NULL},
    {"linear", "q :- {3,2} f.", "q/0: shape (3,2)", "f."},
    {"linear", "q :- f. f/0 [shape=(2,3)]", "q/0: shape (2,3)", "[1,2] f."},
    {"linear", "e(X,Y) :- e(Y,X).", "e/2: shape 2", "[1,2] e(a,b)."},
    /* Shapes of functions */
    {"linear", "q :- {3} a, {1,2} b. [combination=product] b/0 [shape=1]", "q/0: shape (3,2)", NULL},
    {"linear", "q :- concat({2} a, b, {2,2} c). c/0 [shape=1]", "q/0: shape 7", NULL},
    {"linear", "q :- transpose({3} a), transpose({3} b). [combination=concat(axis=0)]", "q/0: shape (2,3)", NULL},
    {"linear", "q :- crosssum({2} a, {3} b).", "q/0: shape 6", NULL},
    {"linear", "q :- cossim({2} a, {2} b) + softmax(a, b, c).", "q/0: shape 3", NULL},
    {"linear", "q :- {3} a. [aggregation=count]", "q/0: shape 1", NULL},
    {"linear", "q :- {3} a. q :- b. q/0 [transformation=transpose]", "q/0: shape (1,3)", NULL},
    {"linear", "<1> e(X,X). e(X,Y) :- {2} f(X,Y).", "e/2: shape 2", NULL},
    /* Shapes through recursion */
    {"linear", "h(0) :- a. h(T) :- {4,4} h(S), @next(S,T).", "h/1: shape 4", NULL},
    {"linear", "h(0) :- m. m/0 [shape=(4,2)] h(T) :- {4,4} h(S), @next(S,T).", "h/1: shape (4,2)", NULL},
    {"linear", "h(0) :- a. {1,8} h(T) :- {8} h(S), @next(S,T).", "h/1: shape 1", NULL},
    {"linear", "h(0) :- a. h(T) :- {4,6} concat(h(S), {2} x(T)), @next(S,T).", "h/1: shape 4", NULL},
    {"linear", "c(T) :- s(S), {2} x(T), @next(S,T). [combination=concat] {1,3} s(T) :- c(T). s(0) :- a.",
     "c/1: shape 3\ns/1: shape 1", NULL},
    {"linear", "s(0) :- a. m(T) :- {3,2} s(S), @next(S,T). {1,3} s(T) :- m(T) @ {2} a.", "m/1: shape (3,2)", NULL},
};

Test(checker, gives_each_template_its_meaning) {
    for (const meaning *m = meanings; m < meanings + G_N_ELEMENTS(meanings); m++) {
        const checked_text read = check_text(m->text, m->preset, m->sample);
        cr_expect_not_null(read.prog, "%s\n%s", m->text, read.messages);
        expect_fragments(read.dump, m->wanted, m->text);
        context_free(read.ctx);
    }
}

static void print_matrix(GString *out, const weight *w) {
    for (uint32_t i = 0; i < lrnn_size(w->shape); i++)
        g_string_append_printf(out, "%s%.17g",
                               i == 0              ? "[["
                               : i % w->shape.cols ? ", "
                                                   : "], [",
                               w->values ? w->values[i] : 0.25);
    g_string_append(out, "]]");
}

/* An embedding gets the atoms whose arguments are all `a`, and all `b`. */
static const char *fill_listing(context *ctx, const program *prog) {
    GString *out = g_string_new(NULL);
    for (guint i = 0; i < prog->listing->len; i++) {
        const listing_piece *piece = &g_array_index(prog->listing, listing_piece, i);
        for (const char *name = piece->parts ? "ab" : "a"; *name; name++) {
            g_string_append(out, piece->text);
            if (piece->weight)
                print_matrix(out, piece->weight);
            for (const char **part = piece->parts; part; part = g_str_has_suffix(*part, "\n") ? NULL : part + 1)
                g_string_append_printf(out, "%s%.*s", *part, !g_str_has_suffix(*part, "\n"), name);
        }
    }
    return context_take(ctx, out);
}

static const char *signature_of(const checked_text *read) {
    GString *out = g_string_new(NULL);
    print_signature(out, read->prog);
    return context_take(read->ctx, out);
}

Test(checker, a_listing_compiles_alone_to_the_same_signature) {
    for (const meaning *m = meanings; m < meanings + G_N_ELEMENTS(meanings); m++) {
        const checked_text first = check_text(m->text, m->preset, m->sample);
        const char *listing = fill_listing(first.ctx, first.prog);
        const checked_text again = check_text(listing, NULL, NULL);
        cr_assert_not_null(again.prog, "%s\n%s", listing, again.messages);
        if (strstr(m->text, "@embed"))
            expect_fragments(again.dump, "rule 2: {\nV1,a)\nrule 3: {\n,b)", listing);
        else
            cr_expect_str_eq(signature_of(&first), signature_of(&again), "%s", listing);
        context_free(first.ctx);
        context_free(again.ctx);
    }
}

Test(checker, a_listing_keeps_a_call_beside_a_predicate_of_its_name) {
    const checked_text first = check_text("a :- relu(n). b :- relu(X).", "linear", NULL);
    const checked_text again = check_text(fill_listing(first.ctx, first.prog), NULL, NULL);
    cr_expect_str_eq(again.dump, first.dump);
    context_free(first.ctx);
    context_free(again.ctx);
}

static bool share_signature(const char *one, const char *other) {
    const checked_text a = check_text(one, "tanh", NULL), b = check_text(other, "tanh", NULL);
    cr_assert(a.prog && b.prog, "%s%s", a.messages, b.messages);
    const bool is_same = strcmp(signature_of(&a), signature_of(&b)) == 0;
    context_free(a.ctx);
    context_free(b.ctx);
    return is_same;
}

Test(checker, the_signature_covers_meaning_and_not_spelling) {
    cr_expect(share_signature("0.5 q :- {2} p(X).", "% note\n{1} : q() <= [1,2] p(Y). [activation=tanh]"));
    static const char *const different[][2] = {
        {"q :- p(X), r(X).", "q :- p(X), r(Y)."},
        {"q :- {2} a.", "q :- {3} a."},
        {"q :- <1> a.", "q :- <2> a."},
        {"q :- <[1,2]> a.", "q :- <[2,1]> a."},
        {"q :- a, b.", "q :- a, *b."},
        {"q :- a.", "q :- a. [aggregation=sum]"},
        {"q :- a.", "q :- a. q/0 [activation=exp]"},
        {"q :- a, !e(_).", "q :- a, !e(X)."},
        {"<1> p(a).", "<1> p(b)."},
        {"q :- p(X).", "q :- p(t:X)."},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(different); i++)
        cr_expect_not(share_signature(different[i][0], different[i][1]), "%s", different[i][1]);
}

Test(checker, a_shape_goes_round_a_long_cycle) {
    GString *text = g_string_new("p0 :- {3} a. p0 :- p20000.\n");
    for (int i = 20000; i > 0; i--)
        g_string_append_printf(text, "p%d :- p%d.\n", i, i - 1);
    const checked_text read = check_text(text->str, "linear", NULL);
    cr_expect_not_null(strstr(read.dump, "p12345/0: shape 3"));
    context_free(read.ctx);
    g_string_free(text, true);
}

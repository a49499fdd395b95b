/* How text is read: the grammar's settled ambiguities, and its agreement with the reader of data files. */
#include "base/diagnostics.h"
#include "data/pairing.h"
#include "support_front.h"

#include <criterion/criterion.h>

/* Each text, and the rule that it is in the `linear` preset. */
static const char *const readings[][2] = {
    {"h :- a. [aggregation=sum]", "h :- a. [sum]"},
    {"h :- a.\n\n[aggregation=max]", "h :- a. [max]"},
    {"h :- a. [1,2] p.", "h :- a. [avg]\nweight p(): 2"},
    {"h :- relu(v), count(a, b).", "sum(relu(v), count(a, b))"},
    {"h :- relu(X), max(X, a).", "sum(relu(V1), max(V1,a))"},
    {"h :- exp(a). exp(b).", "exp/1: shape 1, 1 fact"},
    {"h :- count(a). count/1 [shape=2]", "count/1: shape 2"},
    {"h :- a + b * c @ d + 2 e.", "sum(a, product(elproduct(b, c), d), {1} e)"},
    {"h :- 2 (a + b).", "{1} sum(a, b)"},
    {"h :- a, * e, ! * @ eq(1, 2).", "h :- a, *e, !@eq(1,2)."},
    {"h(X) :- p/1(X), 2(X), 2 2=(X), 7-(X).", "sum(p(V1), '2'(V1), {1} '2='(V1), '7-'(V1))"},
    {"1:h(t:X):-p(X).", "{1} h(t:V1) :- p(t:V1)."},
    {"q :- a.5 r.", "q :- a. [avg]\nweight r(): 1"},
    {"q :- p(a).5 r.", "q :- p(a). [avg]\nweight r(): 1"},
    {"q \xE2\x86\x90<.5> a. q <= <1e-3> b.", "<0.5> a\n<0.001> b"},
    {"q :- H(X), 'Cl'(X), p('a b', \"it's\", 'x', '1').", "H(V1), Cl(V1), p('a b',\"it's\",x,1)"},
    {"\xEF\xBB\xBFq\xC2\xA0:-\xE2\x80\x83größe(λ).\r% x\rr :- q.\r\n", "q :- größe(λ).\nr :- q."},
    {"q :- /* a /* b */ c */ d.", "q :- d."},
    {"import :- a.\nimport(b).", "import :- a.\nimport/1"},
    {"q :- <$w=2> a, $v=<3> b.", "sum($w=<2> a, $v=<3> b)"},
    {"q :- slice({4} a, rows=[1, 3], cols=...).", "slice(rows=[1,3], cols=[0,1])({4} a)"},
    {"q :- reshape({2,2} a, shape=(2,)). [activation=leakyReLU(0.2)]", "leakyrelu(0.2)(reshape(shape=2)("},
};

Test(grammar, reads_each_form_one_way) {
    for (size_t i = 0; i < G_N_ELEMENTS(readings); i++) {
        const checked_text read = check_text(readings[i][0], "linear", NULL);
        expect_fragments(read.prog ? read.dump : read.messages, readings[i][1], readings[i][0]);
        context_free(read.ctx);
    }
}

#define PICK(random, choices) ((choices)[g_rand_int_range(random, 0, G_N_ELEMENTS(choices))])

static void add_token(GString *text, GRand *random, const char *token) {
    static const char *const gaps[] = {"",        "",           "", " ", "\t", "\r\n", "\xC2\xA0", "\xE3\x80\x80",
                                       " % c.\n", "/* /*.*/ */"};
    g_string_append_printf(text, "%s%s", token, PICK(random, gaps));
}

/* A fact without its full stop. Some are faulty. */
static void add_random_fact(GString *text, GRand *random) {
    static const char *const values[] = {"",
                                         "",
                                         "0.5 ",
                                         "-2 : ",
                                         "+1.5E-1 ",
                                         "<.25>",
                                         "1e2 ",
                                         "[1, -2]",
                                         "<[3|]>",
                                         "[3| 0: 1.5, (2: 4), 0: 7]",
                                         "[2,3| 0,1: 0.5, (1,2: -4)]",
                                         "[[1, 2], [3, 4]]",
                                         "[[1, 2][3, 4]]:",
                                         "[[1, 2]]",
                                         "0.1234567890123456789012 ",
                                         "[[1], [2, 3]]",
                                         "[2| 2: 1]",
                                         "[1,]",
                                         "1e999 "};
    static const char *const names[] = {"p",  "has-part_2", "Cl", "'a b'", "\"it's\"", "příbuzný",
                                        "水", "*hidden",    "_p", "true",  "!p",       "p\xE2\x80\x99"};
    static const char *const numerals[] = {"2(", "2=(", "3#(", "7-("};
    static const char *const terms[] = {
        "a",          "1",   "01",    "1.0", "+1",  "-.5", "1e-3", "'X'",
        "'50% (a).'", "t:b", "t:'C'", "λ",   "b-1", "''",  "f(a)", "\xE2\x80\x9Cq\xE2\x80\x9D"};
    add_token(text, random, PICK(random, values));
    const int arity = g_rand_int_range(random, -1, 4);
    if (arity > 0 && g_rand_int_range(random, 0, 4) == 0) {
        add_token(text, random, PICK(random, numerals));
    } else {
        add_token(text, random, PICK(random, names));
        add_token(text, random, arity < 0 ? "" : "(");
    }
    for (int i = 0; i < arity; i++) {
        add_token(text, random, PICK(random, terms));
        add_token(text, random, i + 1 < arity ? "," : "");
    }
    add_token(text, random, arity < 0 ? "" : ")");
}

static void describe_value(GString *out, lrnn_shape shape, const double *elements) {
    g_string_append_printf(out, "%ux%u", shape.rows, shape.cols);
    for (uint32_t i = 0; i < lrnn_size(shape); i++)
        g_string_append_printf(out, " %a", elements[i]);
}

static void describe_data_fact(void *out, const lrnn_seen_atom *seen) {
    const lrnn_atom *atom = seen->atom;
    if (atom->value)
        describe_value(out, atom->value->shape, atom->value->elements);
    g_string_append_printf(out, "|%.*s", (int)atom->name.length, atom->name.text);
    for (const lrnn_argument *t = atom->terms; t < atom->terms + atom->arity; t++)
        g_string_append_printf(out, "|%.*s", (int)t->name.length, t->name.text);
}

static void describe_template_fact(GString *out, const program *prog) {
    const predicate *p = prog->predicates->pdata[0];
    const fact *stated = p->facts->pdata[0];
    if (stated->weight)
        describe_value(out, stated->weight->shape, stated->weight->values);
    g_string_append_printf(out, "|%s", p->name);
    for (uint32_t i = 0; i < p->arity; i++)
        g_string_append_printf(out, "|%s", ((constant *)prog->constants->pdata[stated->atom.terms[i].index])->name);
}

Test(grammar, agrees_with_the_data_reader) {
    GRand *random = g_rand_new_with_seed(1);
    int accepted = 0, refused = 0;
    for (int trial = 0; trial < 1000; trial++) {
        GString *text = g_string_new(NULL), *as_data = g_string_new(NULL), *as_template = g_string_new(NULL);
        add_random_fact(text, random);
        add_token(text, random, ".");
        const checked_text read = check_text(text->str, "linear", NULL);
        lrnn_heap heap = {0};
        lrnn_visit_atoms(&heap, &(lrnn_data_files){.examples = read.tree.path}, LRNN_FACTS, describe_data_fact,
                         as_data);
        const bool is_data = heap.error.status == LRNN_OK;
        cr_expect_eq(is_data, read.prog != NULL, "%s\n%s\n%s", text->str, heap.error.message, read.messages);
        if (is_data && read.prog) {
            describe_template_fact(as_template, read.prog);
            cr_expect_str_eq(as_data->str, as_template->str, "%s", text->str);
        }
        accepted += is_data;
        refused += !is_data;
        context_free(read.ctx);
        g_string_free(text, true);
        g_string_free(as_data, true);
        g_string_free(as_template, true);
    }
    cr_expect(accepted > 300 && refused > 100, "%d accepted, %d refused", accepted, refused);
    g_rand_free(random);
}

Test(grammar, any_string_of_tokens_gives_a_program_or_an_error) {
    static const char *const tokens[] = {"p",
                                         "q(X)",
                                         "X",
                                         "(",
                                         ")",
                                         ",",
                                         ",",
                                         ".",
                                         ".",
                                         ":-",
                                         ":-",
                                         "0.5 ",
                                         "{2}",
                                         "{2,2}",
                                         "[",
                                         "]",
                                         "[1,2]",
                                         "$w=",
                                         "$w",
                                         "<",
                                         ">",
                                         "!",
                                         "~",
                                         "*",
                                         " * ",
                                         " + ",
                                         " @ ",
                                         "@",
                                         "@embed",
                                         "@alldiff",
                                         "...",
                                         "relu(",
                                         "concat(",
                                         "/0",
                                         "/1",
                                         ":",
                                         "=",
                                         "[shape=2]",
                                         "[offset=",
                                         "[combination=",
                                         "[activation=",
                                         "'",
                                         "\n",
                                         " ",
                                         "slice(",
                                         "rows=",
                                         "\xFF",
                                         "a :- ",
                                         "p/0 "};
    GRand *random = g_rand_new_with_seed(2);
    for (int trial = 0; trial < 3000; trial++) {
        GString *text = g_string_new(NULL);
        for (int length = g_rand_int_range(random, 1, 12); length > 0; length--)
            g_string_append(text, PICK(random, tokens));
        g_string_append(text, ".");
        const checked_text read = check_text(text->str, trial % 2 ? "fuzzy" : "tanh", NULL);
        cr_expect_eq(read.prog == NULL, strstr(read.messages, "error:") != NULL, "%s", text->str);
        cr_expect(g_utf8_validate(read.messages, -1, NULL), "%s", text->str);
        context_free(read.ctx);
        g_string_free(text, true);
    }
    g_rand_free(random);
}

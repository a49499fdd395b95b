/* The back end's decisions, as its dumps show them. That they keep the values is for the end-to-end tests. */
#include "base/diagnostics.h"
#include "driver/driver.h"
#include "unit/support_front.h"

#include <criterion/criterion.h>
#include <string.h>

/* The dump of a pass, the C if `pass` is NULL, or the diagnostics after an error. The caller frees it. */
static char *result_of(const char *text, const char *pass, bool optimise) {
    const checked_text checked = check_text(text, "linear", NULL);
    cr_assert_not_null(checked.prog, "%s", checked.messages);
    GString *out = g_string_new(NULL);
    if (!backend_run(out, checked.ctx, checked.prog, &(backend_options){.optimise = optimise, .dump = pass}))
        print_diagnostics(out, checked.ctx, false);
    context_free(checked.ctx);
    return g_string_free(out, false);
}

static void expect_result(const char *text, const char *pass, const char *wanted) {
    char *result = result_of(text, pass, true);
    expect_fragments(result, wanted, text);
    g_free(result);
}

static void expect_no_family(const char *text) {
    char *result = result_of(text, "families", true);
    cr_expect_str_empty(result, "%s", text);
    g_free(result);
}

Test(strata, follow_dependencies_and_mark_what_is_asked_for) {
    expect_result("q :- far(X,Y), near(X).\nfar(X,Y) :- e(X,Y).\nfar(X,Z) :- far(X,Y), e(Y,Z).\nnear(X) :- e(X,_).",
                  "strata", "stratum 1, recursive, on demand: far/2\nstratum 2: near/1\nstratum 3: q/0");
}

Test(strata, refuse_negation_through_the_domain) {
    expect_result("p(X) :- a.\nh(new) :- a, !p(old).", "strata",
                  "t.lrnn:2:14: error: negation through recursion: 'p'\nranges over the domain");
}

Test(plan, ignores_the_order_of_literals) {
    expect_result("q :- f(C), *e(B,C), @neq(A,B), *e(A,B), f(A), @eq(A,start).", "plan",
                  "solve @eq(A, start)\nprobe f(A)\nlook up e(A, B)\ntest @neq(A, B)\nlook up e(B, C)\nprobe f(C)\n"
                  "emit once");
}

Test(plan, closes_a_cycle_from_its_shorter_side) {
    expect_result("q :- e(A,B), e(B,C), e(C,A).", "plan",
                  "scan e(A, B)\nchoose\nlook up e(B, C)\nprobe e(C, A)\nlook up e(C, A)\nprobe e(B, C)");
}

Test(plan, stops_at_the_first_match_of_hidden_variables) {
    expect_result("h(X) :- p(X), *e(X,Y).", "plan", "scan p(X)\nlook up e(X, Y), until one matches\nemit\n");
}

Test(plan, reads_only_new_rows_in_a_recursion) {
    expect_result("s(0) :- x(0).\ns(T) :- x(T), s(S), @next(S,T).", "plan",
                  "scan new s(S)\nsolve @next(S, T)\nprobe x(T)");
}

#define GROUPS "{1} g1(X) :- a(X). {1} g1(X) :- b(X).\n{1} g2(Y) :- b(Y). {1} g2(X) :- a(X).\n"

Test(families, form_across_heads_and_within_one) {
    expect_result(GROUPS "{1} q :- g1(X), *e(X,Y), g2(Y).\n{1} q :- g2(A), *e(A,B), g1(B).", "families",
                  "2 lanes: {1} g1(X) :- a(X)\n2 lanes: {1} g1(X) :- b(X)\n2 lanes: {1} q :- g1(X)");
}

Test(families, do_not_form_where_a_query_could_touch_only_some_lanes) {
    expect_no_family(GROUPS);
    expect_no_family(GROUPS "{1} q :- g1(X), c(X).\n{1} q :- g2(X), d(X).");
}

Test(kernels, sum_before_they_multiply_unless_told_not_to) {
    const char *text = "x/1 [shape=8]\nh(X) :- {8,8} x(Y), *e(X,Y). [aggregation=sum]";
    expect_result(text, NULL, "static void wire_h_2(\nlrnn_add(graph, body[0], 1.0);");
    char *plain = result_of(text, NULL, false);
    expect_fragments(plain, "static void wire_h_2(\nlrnn_apply(graph, STAGE_h_2_linear, body[0])", text);
    g_free(plain);
}

Test(kernels, take_a_maximum_before_an_increasing_function) {
    expect_result("q :- {1} p(X), {1} r(X), {1}. [transformation=sigmoid, aggregation=max]", "kernels",
                  "max of size 1\nsum of size 1, then sigmoid");
}

Test(emitter, writes_rules_of_one_form_as_one_function) {
    char *c = result_of("{2} h(X) :- a(X).\n{2} h(Y) :- b(Y).", NULL, true);
    expect_fragments(c, "static void ground_h_1(\nsite[0]\n.join = ground_h_1, .site = LRNN_IDS(REL_b, RULE_h_2)",
                     "two rules");
    cr_expect_null(strstr(c, "static void ground_h_2("));
    g_free(c);
}

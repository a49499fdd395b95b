/* The back end's decisions, as its dumps show them. That they keep the values is for the end-to-end tests. */
#include "base/diagnostics.h"
#include "driver/driver.h"
#include "emit/emit.h"
#include "unit/support_front.h"

#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <signal.h>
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

Test(strata, give_answer_sets_to_negation_through_the_domain) {
    expect_result("p(X) :- a.\nh(new) :- a, !p(old).", "strata", "domain:possible/1\np:possible/1");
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
    expect_fragments(plain, "static void wire_h_2(\nlrnn_apply(graph, STAGE_linear_8_8_by_h_1_rule1_x, body[0])", text);
    g_free(plain);
}

Test(kernels, take_a_maximum_before_an_increasing_function) {
    expect_result("q :- {1} p(X), {1} r(X), {1}. [transformation=sigmoid, aggregation=max]", "kernels",
                  "max of size 1\nsum of size 1, then sigmoid");
}

Test(desugaring, projects_a_wildcard_under_negation) {
    expect_result("q(X) :- a(X), !e(X,_).", "desugared", "q(X) :- a(X), !e(X). [avg]\ninternal: e(V0) :- *e(V0, V1).");
}

Test(desugaring, shows_types) {
    expect_result("q :- a(cat:X), e(X,dog:rex).", "desugared", "q :- a(cat:X), e(cat:X, dog:rex). [avg]");
}

Test(traits, follow_the_functions) {
    expect_result("h :- {1} a. [transformation=sigmoid]\n<2> q :- h.", "traits",
                  "h/0: from 0 to 1, a sigmoid\nanchor: h :- \nq/0: from 0 to 2");
}

Test(layout, puts_fixed_weights_first_and_then_the_largest) {
    expect_result("{1} q :- {1,9} x, <2> y.", "layout", "q/0.rule1.head: at 32, 1 reals\nx: at 16, 16 reals\ny: at 0");
}

Test(wiring, shows_what_each_rule_gives_and_how_its_atom_combines_that) {
    expect_result("h(X) :- {2,3} a(Y), *e(X,Y). [transformation=tanh]\n{2} h(X) :- b(X). [aggregation=max]", "wiring",
                  "h/1 gets mean{tanh('h/1.rule1.a' * a(Y))}\nh/1 gets 'h/1.rule2.head' * max({b(X)})\n"
                  "h/1 = sum of inputs");
}

Test(emitter, writes_rules_of_one_form_as_one_function) {
    char *c = result_of("{2} h(X) :- a(X).\n{2} h(Y) :- b(Y).\nq :- h(X), c(X).", NULL, true);
    expect_fragments(c,
                     "static void ground_scan1(\nsite[0]\nstatic void ground_q_3(\n"
                     ".join = ground_scan1, .site = LRNN_IDS(REL_b, RULE_h_2)",
                     "two rules");
    cr_expect_null(strstr(c, "static void ground_h_"));
    g_free(c);
}

Test(emitter, keeps_apart_rules_that_only_look_alike) {
    static const char *const pairs[] = {
        "h(X) :- e(X,X).\ng(X) :- e(X,Y).",
        "h(X,Y) :- e(X,Y).\ng(Y,X) :- e(X,Y).",
        "h(X) :- a(X), *b(X).\ng(X) :- a(X), !b(X).",
        "h(X) :- a(X), *b(X).\ng(X) :- *a(X), b(X).",
        "h(X) :- a(X), @lt(X,1).\ng(X) :- a(X), @gt(X,1).",
        "h(X) :- @in(X,a,b).\ng(X) :- @in(X,a,a).",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++)
        expect_result(pairs[i], NULL, "static void ground_h_1(\nstatic void ground_g_2(");
}

Test(emitter, puts_a_formula_above_each_kernel) {
    expect_result("q :- {2,3} x. [transformation=tanh]", NULL,
                  "/* y[2] = tanh(w x), with x[3] */\nstatic void forward_linear_2_3_tanh(");
}

Test(backend, leaves_the_checked_program_as_it_was) {
    const checked_text checked = check_text(GROUPS "{1} q :- g1(X), g2(X), !e(X,_).\n{1} q :- g2(X), g1(X), !e(X,_).\n"
                                                   "s(X) :- a(X), @add_eval(X,1). [aggregation=softmax(agg_terms=[X])]",
                                            "linear", NULL);
    cr_assert_not_null(checked.prog, "%s", checked.messages);
    GString *texts[2];
    for (int run = 0; run < 2; run++) {
        texts[run] = new_code(checked.ctx).text;
        print_program(texts[run], checked.prog);
        print_desugared(texts[run], checked.prog);
        cr_assert(backend_run(texts[run], checked.ctx, checked.prog, &(backend_options){.optimise = true}));
    }
    cr_expect_str_eq(texts[0]->str, texts[1]->str);
    context_free(checked.ctx);
}

/* Each verifier is given a result that has been spoilt. */

static program *desugared(context **ctx, const char *text) {
    const checked_text checked = check_text(text, "linear", NULL);
    *ctx = checked.ctx;
    cr_redirect_stdout();
    cr_redirect_stderr();
    return desugar(checked.ctx, checked.prog);
}

Test(verifiers, catch_a_stratum_that_comes_too_early, .signal = SIGABRT) {
    context *ctx;
    const program *prog = desugared(&ctx, "q :- h.\nh :- a.");
    const stratification *order = stratify(ctx, prog, prog->rules);
    order->stratum_of[((rule *)prog->rules->pdata[0])->head.predicate->id] = 1;
    verify_strata(order);
}

Test(verifiers, catch_a_join_that_skips_a_goal, .signal = SIGABRT) {
    context *ctx;
    const program *prog = desugared(&ctx, "q :- a(X), b(X).");
    const plan *joins = plan_joins(ctx, new_schema(ctx, prog), prog, stratify(ctx, prog, prog->rules));
    step *first = ((clause *)joins->strata[1].clauses->pdata[0])->first;
    first->next = first->next->next;
    verify_plan(ctx, joins);
}

Test(verifiers, catch_weights_that_overlap, .signal = SIGABRT) {
    context *ctx;
    const program *prog = desugared(&ctx, "q :- {1} a, {1} b.");
    const parameter_layout layout = lay_out_weights(ctx, prog);
    layout.offsets[1] = layout.offsets[0];
    verify_layout(ctx, prog, layout);
}

Test(verifiers, catch_a_stage_of_the_wrong_size, .signal = SIGABRT) {
    context *ctx;
    const program *prog = desugared(&ctx, "q :- {2,3} x. [transformation=tanh]");
    const wiring *network = lower_program(ctx, prog, true, false);
    FOR_EACH (stage, s, network->stages->stages) {
        s->input_size *= 2;
    }
    verify_wiring(prog, network);
}

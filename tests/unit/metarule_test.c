/* Metarules, compiled as plain templates: which instances they stand for. */
#include "support_front.h"

#include <criterion/criterion.h>

static const char shops[] = "1 likes(ann, tea) :- buys(ann, tea), friend(ann, bob), rich(bob), size(tea, 'X L').\n"
                            "0 likes(bob, ann) :- size(jam, 2).\n";
static const char typed[] = "1 likes(ann, tea) :- buys(ann, tea), friend(ann, bob), friend(bob, ann), rich(bob).\n";

static void expect_instances(const char *text, const char *sample, const char *wanted) {
    context *ctx = context_create();
    const char *got = expand_template(ctx, text, NULL, sample);
    cr_expect_str_eq(got, wanted, "for\n%s\ngot\n%s", text, got);
    context_free(ctx);
}

static void expect_fault(const char *text, const char *sample, const char *wanted) {
    context *ctx = context_create();
    expect_fragments(expand_template(ctx, text, NULL, sample), wanted, text);
    context_free(ctx);
}

Test(metarules, keep_to_arities_and_types) {
    expect_instances("#for P, Q, R: {1} P(X,Y) :- Q(X,Z), R(Z,Y).", typed,
                     "{1} likes(X, Y) :- friend(X, Z), buys(Z, Y).\n"
                     "{1} likes(X, Y) :- friend(X, Z), likes(Z, Y).\n");
    expect_instances("#for Q, R: likes(X,Y) :- #Q(X,Y), !#R(X).", typed, "likes(X, Y) :- buys(X, Y), !rich(X).\n");
}

Test(metarules, range_over_invented_and_defined_predicates) {
    expect_instances("#invent 1\nold(X) :- rich(X).\n#for P, Q: P(X) :- Q(X).", typed,
                     "old(X) :- rich(X).\ninvented1(X) :- rich(X).\ninvented1(X) :- old(X).\n");
    expect_instances("#invent 1\ninvented7(a).\n#for P: P(X) :- rich(X).", typed,
                     "invented7(a).\ninvented_1(X) :- rich(X).\n");
}

Test(metarules, range_over_the_constants_of_an_argument) {
    expect_instances("#for C: big(X) :- size(X, C).", shops, "big(X) :- size(X, 2).\nbig(X) :- size(X, 'X L').\n");
}

Test(metarules, mix_with_other_schemas) {
    expect_instances("#for i in 1..2, Q: h#i(X) :- relu({2} Q(X)). [aggregation=sum]", typed,
                     "h1(X) :- relu({2} rich(X)). [aggregation=sum]\nh1(X) :- relu({2} h2(X)). [aggregation=sum]\n"
                     "h2(X) :- relu({2} rich(X)). [aggregation=sum]\nh2(X) :- relu({2} h1(X)). [aggregation=sum]\n");
}

Test(metarules, keep_the_names_of_data_apart_from_functions) {
    expect_instances("#for Q: q :- Q(a).", "1 q :- relu(a), 'B c'(a).", "q :- 'B c'(a).\nq :- 'relu'(a).\n");
}

Test(metarules, name_their_faults) {
    expect_fault("#for Q: q :- Q(X).", NULL, "t.lrnn:1:9: error: a metarule needs a sample");
    expect_fault("#for Q: p_#Q :- Q(X).", typed, "error: the metavariable 'Q' can only be a whole");
    expect_fault("#for Q: Q(a).", typed, "error: a metavariable can stand only in a rule");
    expect_fault("#for q: p :- #q.", typed, "error: expected 'in'");
    expect_fault("#invent 1.5", typed, "error: expected a whole number from 0 to 64");
    expect_fault("#invent 1\n#invent 1", typed, "t.lrnn:2:1: error: the number of invented predicates is given");
    expect_fault("#for Q: q :- Q(X,Y,Z).", typed, "warning: nothing in the data fits this metarule");
    expect_fault("#invent 64\n#for P, Q, R, S: P(X) :- Q(X), R(X), S(X).", typed, "error: with this metarule");
}

/* The front end's verifiers pass what the front end makes, and name each invariant that a test then breaks. */
#include "support_front.h"

#include <criterion/criterion.h>
#include <string.h>

static const char text[] = "h(X) :- {2,3} a(X), *e(X, c).\n0.5 e(c, c).\n";

/* Gives a field a wrong value, expects the verifier to mention `words`, and restores the field. */
#define EXPECT_BROKEN(verdict, field, wrong, words)                                                                    \
    do {                                                                                                               \
        const __typeof__(field) right = field;                                                                         \
        (field) = wrong;                                                                                               \
        const char *broken = verdict;                                                                                  \
        cr_expect(broken != NULL && strstr(broken, words), "with %s wrong: %s", #field, broken ? broken : "passed");   \
        (field) = right;                                                                                               \
        cr_expect_null(verdict);                                                                                       \
    } while (0)

Test(front_verifiers, find_a_broken_syntax_tree) {
    const checked_text read = check_text(text, "linear", NULL);
    const front_options options = {0};
    ast_statement *s = read.tree.statements->pdata[0];
    EXPECT_BROKEN(verify_syntax_tree(read.ctx, &read.tree, &options), s->kind, STATEMENT_IMPORT, "IMPORT");
    EXPECT_BROKEN(verify_syntax_tree(read.ctx, &read.tree, &options), s->items.count, 3, "count");
    EXPECT_BROKEN(verify_syntax_tree(read.ctx, &read.tree, &options), s->head->is_open, true, "is_open");
    EXPECT_BROKEN(verify_syntax_tree(read.ctx, &read.tree, &options), s->items.first->depth, 1, "depth");
    EXPECT_BROKEN(verify_syntax_tree(read.ctx, &read.tree, &options), s->head->span.end, 1000, "span");
    context_free(read.ctx);
}

Test(front_verifiers, find_a_broken_program) {
    const checked_text read = check_text(text, "linear", NULL);
    program *prog = read.prog;
    rule *r = prog->rules->pdata[0];
    const fact *f = r->body[1].predicate->facts->pdata[0];
    EXPECT_BROKEN(verify_program(prog), r->id, 1, "rules");
    EXPECT_BROKEN(verify_program(prog), r->head.predicate->rules->len, 0, "each rule");
    EXPECT_BROKEN(verify_program(prog), r->head.predicate->shape.rows, 0, "p->shape");
    EXPECT_BROKEN(verify_program(prog), r->body[1].visible, true, "uses[i]");
    EXPECT_BROKEN(verify_program(prog), r->body[1].terms[1].index, 7, "t->index");
    EXPECT_BROKEN(verify_program(prog), r->neuron->kind, EXPR_DROPOUT, "e->kind");
    EXPECT_BROKEN(verify_program(prog), r->neuron->inputs[0]->shape.rows, 4, "same_shape");
    EXPECT_BROKEN(verify_program(prog), r->neuron->weight->per_atom, true, "per_atom");
    EXPECT_BROKEN(verify_program(prog), f->atom.terms[0].is_variable, true, "t->index");
    context_free(read.ctx);
}

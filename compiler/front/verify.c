/* The invariants of the front end's two results, on which every later pass relies. A broken one is a bug in lrnnc and
 * never in a template, so load_template and check_template assert that there is none. */
#include "front/front.h"

typedef struct {
    context *ctx;
    const program *prog;
    const char *broken; /* the first condition that did not hold */
} verifier;

/* Leaves the function too, as what follows may depend on the condition. */
#define REQUIRE(condition)                                                                                             \
    do {                                                                                                               \
        if (!(condition)) {                                                                                            \
            v->broken = v->broken ? v->broken : #condition;                                                            \
            return;                                                                                                    \
        }                                                                                                              \
    } while (0)

/* ---- The syntax tree ---- */

static void verify_list(verifier *v, ast_list list, uint32_t most_depth, bool may_be_open);

static void verify_node(verifier *v, const ast_node *node, uint32_t most_depth, bool may_be_open) {
    REQUIRE(node->span.start <= node->span.end && node->span.end <= context_source(v->ctx, node->span.file)->length);
    REQUIRE(node->depth <= most_depth && (node->depth > 0) == (node->children.count > 0));
    REQUIRE((node->value != NULL) == (node->kind == AST_VALUE || node->kind == AST_WEIGHTED));
    REQUIRE(may_be_open || !node->is_open);
    verify_list(v, node->children, node->depth - 1, may_be_open);
}

static void verify_list(verifier *v, ast_list list, uint32_t most_depth, bool may_be_open) {
    uint32_t count = 0;
    AST_EACH (node, list) {
        verify_node(v, node, most_depth, may_be_open);
        REQUIRE(++count < list.count || node == list.last);
    }
    REQUIRE(count == list.count);
}

static void verify_statement(verifier *v, const ast_statement *s, bool keeps_metarules) {
    REQUIRE(s->kind != STATEMENT_IMPORT);
    REQUIRE(keeps_metarules || !s->is_metarule);
    REQUIRE((s->head != NULL) ==
            (s->kind == STATEMENT_RULE || s->kind == STATEMENT_FACT || s->kind == STATEMENT_DECLARATION));
    REQUIRE((s->items.count > 0) == (s->kind == STATEMENT_RULE || s->kind == STATEMENT_LIST));
    if (s->head)
        verify_node(v, s->head, AST_MAX_NESTING, s->is_metarule);
    verify_list(v, s->items, AST_MAX_NESTING, s->is_metarule);
    verify_list(v, s->settings, AST_MAX_NESTING, false);
}

const char *verify_syntax_tree(context *ctx, const syntax_tree *tree, const front_options *options) {
    verifier v = {.ctx = ctx};
    FOR_EACH (const ast_statement, statement, tree->statements)
        verify_statement(&v, statement, options->keeps_metarules);
    return v.broken;
}

/* ---- The checked program ---- */

/* A thing's id is its index in the program's list. */
#define IS_LISTED(thing, list) ((thing)->id < (list)->len && (list)->pdata[(thing)->id] == (thing))

static bool is_settled(lrnn_shape shape) {
    return shape.rows > 0 && shape.cols > 0 && (uint64_t)shape.rows * shape.cols <= MAX_SHAPE_SIZE;
}

static void verify_weight(verifier *v, const weight *w, bool may_be_per_atom) {
    REQUIRE(IS_LISTED(w, v->prog->weights));
    REQUIRE(is_settled(w->shape));
    REQUIRE(w->values || w->bound > 0);
    REQUIRE(!w->per_atom || (may_be_per_atom && w->learnable));
}

static void verify_literal(verifier *v, const literal *l, uint32_t variable_count) {
    REQUIRE((l->predicate != NULL) == (l->special == LRNN_GOAL_ATOM));
    REQUIRE(!l->predicate || (IS_LISTED(l->predicate, v->prog->predicates) && l->arity == l->predicate->arity));
    REQUIRE(!(l->negated && l->visible));
    REQUIRE(l->terms);
    for (const term *t = l->terms; t < l->terms + l->arity; t++)
        REQUIRE(t->index < (t->is_variable ? variable_count : v->prog->constants->len));
    REQUIRE((l->formula != NULL) == (l->special == LRNN_GOAL_COMPARE || l->special == LRNN_GOAL_ASSIGN));
    REQUIRE((l->tuples != NULL) == (l->special == LRNN_GOAL_AGGREGATE));
    REQUIRE(!l->tuples || (l->arity == l->tuples->head.arity && l->arity > l->tuples->key_count));
    for (uint32_t i = 0; l->tuples && i < l->tuples->body_count; i++)
        verify_literal(v, &l->tuples->body[i], variable_count);
}

/* Counts in `uses` how often each literal of the body is read. */
static void verify_expr(verifier *v, const rule *r, const expr *e, uint32_t *uses) {
    const bool is_unary = e->kind == EXPR_WEIGHTED || e->kind == EXPR_TRANSFORM;
    REQUIRE(e->kind <= EXPR_COMBINE);
    REQUIRE(e->kind == EXPR_COMBINE ? e->input_count > 0 : e->input_count == (e->kind == EXPR_ELEMENT ? 2 : is_unary));
    REQUIRE(is_settled(e->shape));
    REQUIRE((e->weight != NULL) == (e->kind == EXPR_WEIGHT || e->kind == EXPR_WEIGHTED));
    if (e->weight)
        verify_weight(v, e->weight, false);
    if (e->kind == EXPR_LITERAL) {
        REQUIRE(r && e->literal < r->body_count);
        const predicate *read = r->body[e->literal].predicate;
        REQUIRE(lrnn_same_shape(e->shape, read ? read->shape : SCALAR));
        uses[e->literal]++;
    }
    for (uint32_t i = 0; i < e->input_count; i++)
        verify_expr(v, r, e->inputs[i], uses);
}

static void verify_rule(verifier *v, const rule *r, const predicate *head) {
    REQUIRE(IS_LISTED(r, v->prog->rules) && r->head.predicate == head);
    REQUIRE(r->body_count <= MAX_BODY_LENGTH);
    REQUIRE(is_settled(r->shape));
    REQUIRE(r->dropout >= 0 && r->dropout < 1);
    REQUIRE((r->softmax_over != NULL) == (r->aggregation == AGGREGATE_SOFTMAX));
    verify_literal(v, &r->head, r->variable_count);
    if (r->weight)
        verify_weight(v, r->weight, true);
    uint32_t uses[MAX_BODY_LENGTH] = {0};
    if (r->neuron)
        verify_expr(v, r, r->neuron, uses);
    for (uint32_t i = 0; i < r->body_count; i++) {
        verify_literal(v, &r->body[i], r->variable_count);
        REQUIRE(uses[i] == r->body[i].visible);
    }
}

static void verify_predicate(verifier *v, const predicate *p) {
    REQUIRE(IS_LISTED(p, v->prog->predicates));
    REQUIRE(is_settled(p->shape) && is_settled(p->combined_shape));
    if (p->offset)
        verify_expr(v, NULL, p->offset, NULL);
    FOR_EACH (const rule, r, p->rules)
        verify_rule(v, r, p);
    FOR_EACH (const fact, f, p->facts) {
        REQUIRE(f->atom.predicate == p);
        verify_literal(v, &f->atom, 0);
        if (f->weight)
            verify_weight(v, f->weight, false);
    }
}

const char *verify_program(const program *prog) {
    verifier v = {.prog = prog};
    guint rule_count = 0;
    FOR_EACH (const predicate, p, prog->predicates) {
        verify_predicate(&v, p);
        rule_count += p->rules->len;
    }
    return v.broken || rule_count == prog->rules->len ? v.broken : "each rule is among its predicate's rules";
}

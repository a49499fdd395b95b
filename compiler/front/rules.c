/* Reads rules and facts. A body becomes a list of literals for the logic, and a tree of expressions for the numbers:
 *
 *     h(X) :- relu({2,2} a(X)), b(Y), *e(X,Y).      literals   a(X), b(Y), e(X,Y)
 *                                                   neuron     sum(relu(W literal 0), literal 1)
 *
 * The preset then adds what is not written: a transformation, an aggregation, and the offset of a conjunction. */
#include "front/print.h"

#include <string.h>

typedef struct {
    checker *c;
    settings settings;
    const char *name; /* such as "h/1.rule2" */
    GHashTable *weights;
    uint32_t visible_count;
    bool has_own_weight; /* one without a name, which makes the rule differ from any other */
    bool is_faulty;
} rule_reader;

expr *new_expr(checker *c, expr_kind kind, span where) {
    expr *e = context_new(c->ctx, expr, 1);
    *e = (expr){.kind = kind, .span = where};
    return e;
}

static expr *new_unary(checker *c, expr_kind kind, span where, expr *input) {
    expr *e = new_expr(c, kind, where);
    e->inputs = context_new(c->ctx, expr *, 1);
    e->inputs[e->input_count++] = input;
    return e;
}

static expr *transformed(checker *c, span where, transform function, expr *input) {
    if (!input || function.kind == TRANSFORM_IDENTITY)
        return input;
    expr *e = new_unary(c, EXPR_TRANSFORM, where, input);
    e->transform = function;
    return e;
}

/* A combination without inputs as yet, and with room for `most`. */
static expr *open_combination(checker *c, span where, combination kind, uint32_t most) {
    expr *e = new_expr(c, EXPR_COMBINE, where);
    e->combination = kind;
    e->inputs = context_new(c->ctx, expr *, most);
    return e;
}

static void add_input(expr *e, expr *input) {
    if (input)
        e->inputs[e->input_count++] = input;
}

static expr *close_combination(expr *e) {
    if (e->input_count != 1)
        return e->input_count ? e : NULL;
    e->combination = combination_of_one(e->combination);
    return e->combination == COMBINE_SUM ? e->inputs[0] : e;
}

static weight *read_rule_weight(rule_reader *r, const ast_value *value, const char *role, bool is_head) {
    const char *name = context_format(r->c->ctx, "%s.%s", r->name, role);
    weight *w = read_weight(r->c, value, (weight_use){name, is_head, r->settings.is_fixed});
    g_hash_table_insert(r->weights, (void *)value, w);
    return w;
}

/* ---- Bodies. Each function returns NULL for a part in which no literal is visible. ---- */

static expr *read_item(rule_reader *r, const ast_node *node);

static uint32_t count_operands(const ast_node *call) {
    uint32_t count = 0;
    AST_EACH (argument, call->children)
        count += argument->kind != AST_SETTING;
    return count;
}

/* NeuraLogic has no such function, so there `noisyor(a, b)` is an atom. */
static bool is_noisyor_of_constants(const ast_node *node) {
    AST_EACH (argument, node->children)
        if (argument->kind != AST_NAME || argument->has_parentheses || argument->has_arity || argument->marks)
            return false;
    return g_str_equal(node->text, "noisyor");
}

static bool could_be_call(checker *c, const ast_node *node) {
    if (node->marks & ~MARK_SOFT_NOT || node->is_quoted || node->has_arity || count_operands(node) == 0 ||
        !is_function_name(node->text) ||
        g_hash_table_contains(c->defined, predicate_key(c->ctx, node->text, node->children.count)))
        return false;
    AST_EACH (argument, node->children)
        if (is_variable(argument) || argument->kind == AST_VALUE || argument->kind == AST_TYPED)
            return false;
    return true;
}

static bool is_call(checker *c, const ast_node *node) {
    return could_be_call(c, node) && !is_noisyor_of_constants(node);
}

static expr *read_operands(rule_reader *r, const ast_node *node, combination kind) {
    expr *e = open_combination(r->c, node->span, kind, node->children.count);
    AST_EACH (operand, node->children)
        if (operand->kind != AST_SETTING)
            add_input(e, read_item(r, operand));
    return close_combination(e);
}

static expr *read_call(rule_reader *r, const ast_node *node) {
    transform function;
    combination kind;
    const bool can_combine = find_combination(&kind, node->text);
    if (find_transform(&function.kind, node->text) && count_operands(node) == 1) {
        read_transform(&function, r->c, node, true);
        return transformed(r->c, node->span, function, read_operands(r, node, COMBINE_SUM));
    }
    if (can_combine)
        read_combination(&kind, r->c, node, true);
    else
        report_error(r->c->ctx, node->span,
                     "'%s' takes one input, not %u; if it is a predicate, put its name in quotes", node->text,
                     count_operands(node));
    return read_operands(r, node, kind);
}

/* The value of the literal that was read last. */
static expr *last_literal(checker *c, span where) {
    expr *e = new_expr(c, EXPR_LITERAL, where);
    e->literal = c->literals->len - 1;
    return e;
}

static expr *read_literal(rule_reader *r, const ast_node *node) {
    literal read;
    const bool is_refused = r->is_faulty && r->c->literals->len == MAX_BODY_LENGTH;
    if (is_refused || !read_body_literal(&read, r->c, node) || !add_literal_to_body(r->c, read)) {
        r->is_faulty = true;
        return NULL;
    }
    r->visible_count += read.visible;
    return read.visible ? last_literal(r->c, node->span) : NULL;
}

static bool is_element(const checker *c, const ast_node *node) {
    return (node->marks & ~MARK_SOFT_NOT) == MARK_SPECIAL && !c->hides_literals &&
           g_str_equal(node->text, special_name(LRNN_GOAL_ELEMENT));
}

/* `@element(v(X), I)` has two literals: v(X), and one that counts I and has it for its value. */
static expr *read_element(rule_reader *r, const ast_node *node) {
    checker *c = r->c;
    const uint32_t errors = error_count(c->ctx);
    const ast_node *index = node->children.count == 2 ? node->children.last : NULL;
    const bool is_index = index && (is_variable(index) || (index->kind == AST_VALUE && index->value->spelling));
    expr *vector = is_index ? read_item(r, node->children.first) : NULL;
    literal counter = {node->span, .special = LRNN_GOAL_ELEMENT, .visible = true, .arity = 1};
    if (!vector && error_count(c->ctx) == errors)
        report_error(c->ctx, node->span, "'@element' takes a vector and its index, as in '@element(softmax(h(X)), I)'");
    if (vector) {
        counter.terms = context_new(c->ctx, term, 1);
        *counter.terms = read_term(c, index);
        counter.text = element_text(c, node, *counter.terms);
    }
    if (!vector || !add_literal_to_body(c, counter)) {
        r->is_faulty = true;
        return NULL;
    }
    expr *e = new_expr(c, EXPR_ELEMENT, node->span);
    e->inputs = context_new(c->ctx, expr *, 2);
    add_input(e, vector);
    add_input(e, last_literal(c, index->span));
    return e;
}

static void warn_of_invisible(rule_reader *r, span where, const char *what) {
    if (!r->is_faulty)
        report_warning(r->c->ctx, WARN_NO_EFFECT, where, "%s has no effect on a literal that gives no value", what);
}

static expr *read_name(rule_reader *r, const ast_node *node) {
    if (could_be_call(r->c, node) && is_noisyor_of_constants(node))
        report_warning(r->c->ctx, WARN_MISSING_PREDICATE, node->span,
                       "this is an atom, which no rule defines; for the function, write as in 'noisyor(a(), b())'");
    expr *e = is_element(r->c, node) ? read_element(r, node)
              : is_call(r->c, node)  ? read_call(r, node)
                                     : read_literal(r, node);
    if (!(node->marks & MARK_SOFT_NOT))
        return e;
    if (!e)
        warn_of_invisible(r, node->span, "'~'");
    return transformed(r->c, node->span, (transform){.kind = TRANSFORM_REVERSE}, e);
}

/* In `2 * a`, the "*" is read as the mark that hides `a`, though a product was surely meant. */
static bool looks_like_product(context *ctx, const ast_node *weighted) {
    const char *text = context_source(ctx, weighted->span.file)->text + weighted->span.start;
    return text[0] == '*' && g_ascii_isspace(text[1]);
}

static expr *read_weighted(rule_reader *r, const ast_node *node) {
    expr *input = read_item(r, node->children.first);
    r->has_own_weight |= !node->value->name;
    if (!input) {
        if (looks_like_product(r->c->ctx, node->children.first))
            report_dropped(r->c, node->span,
                           "this '*' hides the literal, so its weight has no effect; to multiply, leave the '*' out");
        else
            warn_of_invisible(r, node->value->span, "a weight");
        return NULL;
    }
    const expr *first = input;
    while (first->kind != EXPR_LITERAL)
        first = first->inputs[0];
    const literal *named_after = &g_array_index(r->c->literals, literal, first->literal);
    const char *role = named_after->predicate ? named_after->predicate->name : special_name(named_after->special);
    expr *e = new_unary(r->c, EXPR_WEIGHTED, node->span, input);
    e->weight = read_rule_weight(r, node->value, role, false);
    return e;
}

static expr *read_item(rule_reader *r, const ast_node *node) {
    switch (node->kind) {
    case AST_NAME:
        return read_name(r, node);
    case AST_WEIGHTED:
        return read_weighted(r, node);
    case AST_GROUP:
        return read_item(r, node->children.first);
    case AST_COMPARISON:
    case AST_SELECTION:
        r->is_faulty |= !read_condition(r->c, node);
        return NULL;
    case AST_OPERATOR:
        return read_operands(r, node,
                             *node->text == '+'   ? COMBINE_SUM
                             : *node->text == '*' ? COMBINE_ELPRODUCT
                                                  : COMBINE_PRODUCT);
    default:
        report_error(r->c->ctx, node->span, "expected a literal%s",
                     node->kind == AST_VALUE ? "; a value alone is an offset, which comes last in the body" : "");
        r->is_faulty = true;
        return NULL;
    }
}

static void add_offset(rule_reader *r, expr *sum, const ast_node *offset) {
    r->has_own_weight |= !offset->value->name;
    if (sum->input_count == 0) {
        if (!r->is_faulty)
            report_warning(r->c->ctx, WARN_NO_EFFECT, offset->span, "an offset has no effect if no literal is visible");
        return;
    }
    memmove(sum->inputs + 1, sum->inputs, sum->input_count++ * sizeof *sum->inputs);
    sum->inputs[0] = new_expr(r->c, EXPR_WEIGHT, offset->span);
    sum->inputs[0]->weight = read_rule_weight(r, offset->value, "offset", false);
}

/* Adds the constant that makes the sum a conjunction. Returns the default transformation of the body. */
static transform_kind apply_fuzzy_preset(rule_reader *r, expr *sum, bool has_offset) {
    const ast_node *written = r->settings.written.combination;
    if (r->visible_count == 1 && !has_offset) {
        if (written && combination_of_one(sum->combination) != COMBINE_SUM)
            report_warning(r->c->ctx, WARN_NO_EFFECT, written->span,
                           "one literal is no conjunction, so this has no effect");
        sum->combination = COMBINE_SUM;
        return TRANSFORM_IDENTITY;
    }
    /* A body that is one tree has its own combination. */
    if (!written && sum->input_count > 1) {
        expr *implied = new_expr(r->c, EXPR_NUMBER, sum->span);
        implied->number = (has_offset ? 0.0 : 1.0) - r->visible_count;
        add_input(sum, implied);
    }
    return TRANSFORM_SIGMOID;
}

static expr *read_body(rule_reader *r, ast_list items) {
    const span whole = {items.first->span.file, items.first->span.start, items.last->span.end};
    const ast_node *offset = items.last->kind == AST_VALUE ? items.last : NULL;
    expr *sum = open_combination(r->c, whole, r->settings.combination, items.count + 1);
    AST_EACH (item, items)
        if (item != offset)
            add_input(sum, read_item(r, item));
    if (offset)
        add_offset(r, sum, offset);

    const preset defaults = r->c->prog->preset;
    transform function = {.kind = defaults == PRESET_TANH ? TRANSFORM_TANH : TRANSFORM_IDENTITY};
    if (defaults == PRESET_FUZZY)
        function.kind = apply_fuzzy_preset(r, sum, offset);
    const ast_node *written = r->settings.written.transformation;
    return transformed(r->c, written ? written->span : whole, written ? r->settings.transform : function,
                       close_combination(sum));
}

/* ---- Heads ---- */

const ast_node *head_atom(const ast_statement *statement) {
    const ast_node *head = statement->head;
    return head && head->kind == AST_WEIGHTED ? head->children.first : head;
}

static const ast_value *head_value(const ast_statement *statement) {
    return statement->head->kind == AST_WEIGHTED ? statement->head->value : NULL;
}

bool is_rule(const ast_statement *statement) {
    if (statement->kind != STATEMENT_FACT)
        return statement->kind == STATEMENT_RULE;
    AST_EACH (argument, head_atom(statement)->children)
        if (is_variable(argument->kind == AST_TYPED ? argument->children.first : argument))
            return true;
    return is_embedding(head_atom(statement));
}

static weight *read_head_weight(rule_reader *r, const ast_value *value, const ast_node *atom) {
    r->has_own_weight |= value ? !value->name : is_embedding(atom);
    if (!is_embedding(atom))
        return value ? read_rule_weight(r, value, "head", true) : NULL;
    if (r->settings.is_fixed || (value && (value->name || value->is_fixed)))
        report_error(r->c->ctx, value ? value->span : atom->span,
                     "'@%s' learns a weight for each atom, so that weight cannot be named or fixed", atom->text);
    weight *w = value ? read_rule_weight(r, value, "head", true)
                      : new_scalar_weight(r->c, context_format(r->c->ctx, "%s.head", r->name), atom->span, 1);
    w->per_atom = true;
    return w;
}

static const bool *read_softmax_terms(rule_reader *r, const rule *made) {
    bool *over = context_new(r->c->ctx, bool, made->head.arity);
    AST_EACH (word, r->settings.softmax_terms->children) {
        bool is_found = false;
        for (uint32_t i = 0; i < made->head.arity; i++) {
            const term t = made->head.terms[i];
            if (t.is_variable && strcmp(made->variables[t.index].name, word->text) == 0)
                is_found = over[i] = true;
        }
        if (!is_found)
            report_error(r->c->ctx, word->span, "'%s' is not a variable of the head", word->text);
    }
    return over;
}

static void apply_settings(rule_reader *r, rule *made) {
    const settings *said = &r->settings;
    made->aggregation = r->c->prog->preset == PRESET_FUZZY ? AGGREGATE_MAX : AGGREGATE_AVG;
    if (made->neuron) {
        made->aggregation = said->written.aggregation ? said->aggregation : made->aggregation;
        made->duplicate_groundings = said->duplicate_groundings;
        made->dropout = said->dropout;
        made->softmax_over = said->softmax_terms ? read_softmax_terms(r, made) : NULL;
        return;
    }
    const ast_node *idle = said->transform.kind != TRANSFORM_IDENTITY ? said->written.transformation
                           : said->dropout > 0                        ? said->written.dropout
                           : said->written.aggregation                ? said->written.aggregation
                                                                      : said->written.combination;
    if (idle && !r->is_faulty)
        report_warning(r->c->ctx, WARN_NO_EFFECT, idle->span,
                       "this has no effect: with no visible literal, the rule makes facts");
}

/* ---- Statements ---- */

/* Returns the span of the earlier statement with this key, or notes this one and returns NULL. */
static const span *find_repeat(checker *c, const char *key, const ast_statement *statement) {
    const span *earlier = g_hash_table_lookup(c->statements, key);
    if (!earlier)
        g_hash_table_insert(c->statements, (void *)key, (void *)&statement->span);
    return earlier;
}

static bool repeats_a_rule(rule_reader *r, const ast_statement *statement) {
    if (r->has_own_weight)
        return false;
    GString *key = g_string_new("rule ");
    print_statement(&(printer){.out = key, .is_key = true}, statement);
    print_settings(key, &r->settings);
    const span *earlier = find_repeat(r->c, context_take(r->c->ctx, key), statement);
    if (earlier && earlier != &statement->span) {
        report_warning(r->c->ctx, WARN_REPEATED, statement->span, "this rule repeats an earlier one, and is dropped");
        report_note(r->c->ctx, *earlier, "the earlier one");
    }
    return earlier;
}

static void open_scope(checker *c) {
    g_hash_table_remove_all(c->variable_numbers);
    g_array_set_size(c->variables, 0);
    g_array_set_size(c->literals, 0);
    g_ptr_array_set_size(c->aggregates, 0);
}

static void keep_rule(rule_reader *r, rule *made, const ast_statement *statement) {
    checker *c = r->c;
    GString *text = g_string_new(NULL);
    print_statement(&(printer){.out = text}, statement);
    made->text = context_take(c->ctx, text);
    g_ptr_array_add(c->prog->rules, made);
    g_ptr_array_add(made->head.predicate->rules, made);
    APPEND(kept_statement, c->kept, {.statement = statement, .rule = made, .weights = r->weights});

    predicate_notes *notes = notes_of(c, made->head.predicate);
    notes->visible_rule_count += made->neuron != NULL;
    notes->has_learnable_fact |= !made->neuron && made->weight && made->weight->learnable;
}

void read_rule(checker *c, const ast_statement *statement) {
    const uint32_t errors = error_count(c->ctx);
    const ast_node *atom = head_atom(statement);
    rule_reader r = {.c = c};
    open_scope(c);
    r.weights = context_own(c->ctx, g_hash_table_new(NULL, NULL), (GDestroyNotify)g_hash_table_unref);
    read_settings(&r.settings, c, statement->settings, FOR_RULE);

    rule *made = context_new(c->ctx, rule, 1);
    *made = (rule){.id = c->prog->rules->len, .span = statement->span};
    r.is_faulty = !read_head(&made->head, c, atom);
    predicate *head = made->head.predicate;
    c->hides_literals = is_constraint_head(atom);
    if (head)
        head->is_constraint |= c->hides_literals;
    r.name = head ? context_format(c->ctx, "%s/%u.rule%u", head->name, head->arity, head->rules->len + 1) : "";
    made->weight = read_head_weight(&r, head_value(statement), atom);
    made->neuron = statement->items.count > 0 ? read_body(&r, statement->items) : NULL;
    expand_ellipses(c);
    finish_body(c, made, r.is_faulty);
    apply_settings(&r, made);

    if (r.is_faulty || error_count(c->ctx) > errors)
        g_hash_table_add(c->doubtful, (void *)(atom->text ? atom->text : ""));
    else if (!repeats_a_rule(&r, statement))
        keep_rule(&r, made, statement);
}

/* In the preset fuzzy, all fixed values of an atom count, and so does its first learnable value. In other presets only
 * its first value counts. */
static bool repeats_a_fact(checker *c, const ast_statement *statement, const char *name, bool learnable) {
    if (c->prog->preset == PRESET_FUZZY && !learnable)
        return false;
    const span *earlier = find_repeat(c, name, statement);
    if (earlier && earlier != &statement->span) {
        report_warning(c->ctx, WARN_REPEATED, statement->span, "'%s' is stated already, so this fact is dropped", name);
        report_note(c->ctx, *earlier, "this one counts");
    }
    return earlier;
}

void read_fact(checker *c, const ast_statement *statement) {
    const ast_value *value = head_value(statement);
    const ast_node *atom = head_atom(statement);
    open_scope(c);
    settings ignored = {0};
    read_settings(&ignored, c, statement->settings, FOR_FACT);
    fact *made = context_new(c->ctx, fact, 1);
    made->span = statement->span;
    if (!read_head(&made->atom, c, atom)) {
        g_hash_table_add(c->doubtful, (void *)(atom->text ? atom->text : ""));
        return;
    }
    GString *text = g_string_new(NULL);
    print_ground_atom(text, c->prog, &made->atom);
    const char *name = context_take(c->ctx, text);
    if (repeats_a_fact(c, statement, name, value && is_learnable(c, value)))
        return;
    made->weight = value ? read_weight(c, value, (weight_use){.name = name, .is_head = true}) : NULL;
    notes_of(c, made->atom.predicate)->has_learnable_fact |= made->weight && made->weight->learnable;
    g_ptr_array_add(made->atom.predicate->facts, made);
    APPEND(kept_statement, c->kept, {.statement = statement, .fact = made});
}

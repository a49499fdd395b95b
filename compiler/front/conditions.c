/* Reads comparisons, arithmetic and aggregates, and finds out which equations give a variable its value.
 *
 *     big(X,M) :- node(X), M = count{Y : edge(X,Y)} * 2, M > 4.
 *
 * has four literals: node(X); an aggregate, whose result is a new variable; the assignment of M; and a comparison.
 * The aggregate's braces become a rule of their own. It is given X, its key, because X occurs outside the braces too.
 *
 * An equation is an assignment if one side is a variable that nothing else binds. So the order of a body does not
 * matter. */
#include "front/print.h"

#include "base/date.h"

#include <string.h>

static void *copy_array(context *ctx, const GArray *array) {
    const size_t size = (size_t)array->len * g_array_get_element_size((GArray *)array);
    void *copy = context_alloc(ctx, size);
    return size ? memcpy(copy, array->data, size) : copy;
}

bool add_literal_to_body(checker *c, literal read) {
    if (c->literals->len == MAX_BODY_LENGTH) {
        report_error(c->ctx, read.span, "a body has at most %d literals", MAX_BODY_LENGTH);
        return false;
    }
    g_array_append_val(c->literals, read);
    return true;
}

/* ---- Formulas ---- */

typedef struct {
    checker *c;
    GString *formula, *text;
    GArray *terms;
    bool is_faulty;
} formula_reader;

static formula_reader begin_formula(checker *c) {
    return (formula_reader){c, g_string_new(NULL), g_string_new(NULL), context_array(c->ctx, sizeof(term)), false};
}

static bool end_formula(formula_reader *r, span where) {
    context *ctx = r->c->ctx;
    const literal made = {where,
                          .special = LRNN_GOAL_COMPARE,
                          .arity = r->terms->len,
                          .terms = copy_array(ctx, r->terms),
                          .formula = context_take(ctx, r->formula),
                          .text = context_take(ctx, r->text)};
    if (made.arity > LRNN_MAX_ARITY)
        report_error(ctx, where, "this has %u operands, but the limit is %d", made.arity, LRNN_MAX_ARITY);
    return !r->is_faulty && made.arity <= LRNN_MAX_ARITY && add_literal_to_body(r->c, made);
}

static void add_operand(formula_reader *r, term operand) {
    g_string_append_c(r->formula, LRNN_TERM);
    g_string_append_c(r->text, '_');
    g_array_append_val(r->terms, operand);
}

static term new_variable(checker *c, span where) {
    return (term){true, APPEND(variable, c->variables, {.name = "_", .span = where})->len - 1};
}

static char operator_code(const char *symbol) {
    static const struct {
        const char *symbol;
        char code;
    } long_ones[] = {{"<=", LRNN_AT_MOST}, {">=", LRNN_AT_LEAST}, {"//", LRNN_QUOTIENT}, {"mod", LRNN_REMAINDER}};
    for (size_t i = 0; i < G_N_ELEMENTS(long_ones); i++)
        if (g_str_equal(symbol, long_ones[i].symbol))
            return long_ones[i].code;
    return *symbol;
}

/* What is done with an operand. */
typedef enum { IS_MATCHED, IS_ORDERED, IS_COMPUTED } operand_use;

/* Names have an order too. But `+5` and '2024-6-1' were not meant as names, and no number is above or below them. */
static void check_operand(formula_reader *r, const ast_node *node, operand_use use) {
    context *ctx = r->c->ctx;
    const char *name = node->text;
    const bool is_number = *name && !*lrnn_scan_number(&(double){0}, name, NULL);
    if (use == IS_MATCHED || is_variable(node) || (is_number && *name != '+') ||
        lrnn_scan_date(&(double){0}, name, strlen(name)))
        return;
    if (is_number)
        report_error(ctx, node->span, "with its '+', '%s' is a name; write the number as '%s'", name, name + 1);
    else if (g_regex_match_simple("^\\d{1,4}([-/.])\\d\\d?\\1\\d{1,4}($|[T ])", name, 0, 0))
        report_error(ctx, node->span, "'%s' is no date; write one as '2024-06-01' or '2024-06-01 12:00:00'", name);
    else if (use == IS_COMPUTED)
        report_error(ctx, node->span, "arithmetic takes numbers, dates and variables, but not '%s'", name);
    else
        return;
    r->is_faulty = true;
}

/* Its braces are read later, when all variables outside them are known. `results` holds term. */
static bool add_aggregate(checker *c, const ast_node *node, const GArray *results) {
    const literal made = {node->span, .special = LRNN_GOAL_AGGREGATE, .arity = results->len,
                          copy_array(c->ctx, results)};
    if (!add_literal_to_body(c, made))
        return false;
    g_ptr_array_add(c->aggregates, (void *)node);
    return true;
}

/* The variables before the colon of a `top` are its results, and so belong to the rule. */
static bool read_selection(checker *c, const ast_node *node) {
    GArray *results = context_array(c->ctx, sizeof(term));
    GHashTable *names = context_map(c->ctx);
    AST_EACH (item, node->children.last->children.first->children) {
        if (!is_variable(item) || !g_hash_table_add(names, (void *)item->text)) {
            report_error(c->ctx, item->span, "'top' takes different variables before its colon");
            return false;
        }
        APPEND(term, results, read_term(c, item));
    }
    return add_aggregate(c, node, results);
}

static void read_operand(formula_reader *r, const ast_node *node, operand_use use) {
    if (node->kind == AST_NAME) {
        check_operand(r, node, use);
        add_operand(r, read_term(r->c, node));
    } else if (node->kind == AST_AGGREGATE) {
        const term result = new_variable(r->c, node->span);
        add_operand(r, result);
        r->is_faulty |= !add_aggregate(r->c, node, APPEND(term, context_array(r->c->ctx, sizeof(term)), result));
    } else if (node->kind == AST_GROUP) {
        g_string_append_c(r->text, '(');
        read_operand(r, node->children.first, use);
        g_string_append_c(r->text, ')');
    } else if (node->children.count == 1) {
        g_string_append_c(r->formula, LRNN_NEGATIVE);
        g_string_append_c(r->text, '-');
        read_operand(r, node->children.first, IS_COMPUTED);
    } else {
        use = node->kind == AST_ARITHMETIC ? IS_COMPUTED : strpbrk(node->text, "<>") ? IS_ORDERED : IS_MATCHED;
        g_string_append_c(r->formula, operator_code(node->text));
        read_operand(r, node->children.first, use);
        g_string_append_printf(r->text, " %s ", node->text);
        read_operand(r, node->children.last, use);
    }
}

bool read_condition(checker *c, const ast_node *node) {
    if (node->kind == AST_SELECTION)
        return read_selection(c, node);
    formula_reader r = begin_formula(c);
    read_operand(&r, node, IS_MATCHED);
    if (g_str_equal(node->text, "==")) {
        const span between = {node->span.file, node->children.first->span.end, node->children.last->span.start};
        report_error(c->ctx, between, "equality is written '='");
        r.is_faulty = true;
    }
    return end_formula(&r, node->span);
}

/* ---- Which literal binds which variable ---- */

typedef struct {
    checker *c;
    literal *body;
    uint32_t count;
    bool *is_bound; /* for each variable */
    bool *is_ready; /* for each literal: all that it reads is bound */
} binder;

static bool is_unbound(const binder *b, term t) {
    return t.is_variable && !b->is_bound[t.index];
}

static uint32_t count_unbound(const binder *b, const term *terms, uint32_t count) {
    uint32_t unbound = 0;
    for (uint32_t i = 0; i < count; i++)
        unbound += is_unbound(b, terms[i]);
    return unbound;
}

static void bind_terms(binder *b, const term *terms, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        if (terms[i].is_variable)
            b->is_bound[terms[i].index] = true;
}

static bool is_atom(const literal *l) {
    return l->predicate && !l->negated;
}

/* The term that is one whole side of an equation, or NULL. */
static const term *lone_side(const literal *l, bool is_right) {
    if (l->special != LRNN_GOAL_COMPARE || l->formula[0] != '=')
        return NULL;
    const char *side = is_right ? lrnn_skip_operand(l->formula + 1) : l->formula + 1;
    return *side == LRNN_TERM ? &l->terms[is_right ? l->arity - 1 : 0] : NULL;
}

/* `X + 1 = Z` becomes `Z = X + 1`. */
static void swap_sides(context *ctx, literal *l) {
    const term last = l->terms[l->arity - 1];
    memmove(l->terms + 1, l->terms, (l->arity - 1) * sizeof last);
    l->terms[0] = last;
    l->formula = context_format(ctx, "=%c%.*s", LRNN_TERM, (int)strlen(l->formula) - 2, l->formula + 1);
    l->text = context_format(ctx, "_ = %.*s", (int)strcspn(l->text, "=") - 1, l->text);
}

/* Tells whether the condition can now be computed, and binds its result. */
static bool try_condition(binder *b, literal *l) {
    const uint32_t unbound = count_unbound(b, l->terms, l->arity);
    if (l->special == LRNN_GOAL_COMPARE && unbound == 1) {
        const term *left = lone_side(l, false), *right = lone_side(l, true);
        if (right && is_unbound(b, *right))
            swap_sides(b->c->ctx, l);
        else if (!left || !is_unbound(b, *left))
            return false;
        l->special = LRNN_GOAL_ASSIGN;
    } else if (unbound > count_unbound(b, l->terms, count_results(l))) {
        return false;
    }
    bind_terms(b, l->terms, l->arity);
    return true;
}

static void follow_assignments(binder *b) {
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (uint32_t i = 0; i < b->count; i++)
            if (!b->is_ready[i] && try_condition(b, &b->body[i]))
                has_grown = b->is_ready[i] = true;
    }
}

static bool is_same_variable(const term *t, term other) {
    return t && t->is_variable && other.is_variable && t->index == other.index;
}

static bool may_be_assigned(const binder *b, term t) {
    for (const literal *l = b->body; l < b->body + b->count; l++)
        if (is_same_variable(lone_side(l, false), t) || is_same_variable(lone_side(l, true), t) ||
            (l->tuples && is_same_variable(l->terms, t)))
            return true;
    return false;
}

/* A key that only atoms in the braces could bind ranges over the domain, as a variable under "!" does. */
static void bind_keys_to_domain(binder *b, const literal *l) {
    for (uint32_t k = count_results(l); k < l->arity; k++)
        for (const literal *inner = l->tuples->body; inner < l->tuples->body + l->tuples->body_count; inner++)
            for (uint32_t i = 0; is_atom(inner) && i < inner->arity; i++)
                if (is_same_variable(&inner->terms[i], l->terms[k]) && !may_be_assigned(b, l->terms[k]))
                    bind_terms(b, &l->terms[k], 1);
}

/* Reports the last of the variables that are unbound, if any: in `M = N + 1`, M only waits for N. */
static void report_unbound(binder *b, const term *terms, uint32_t count, span where) {
    context *ctx = b->c->ctx;
    while (count > 0 && !is_unbound(b, terms[count - 1]))
        count--;
    if (count == 0)
        return;
    const variable *v = &g_array_index(b->c->variables, variable, terms[count - 1].index);
    if (!strchr(v->name, '-')) {
        report_error(ctx, where, "'%s' has no value here: it needs an atom that holds it, or an equation '%s = ...'",
                     v->name, v->name);
        return;
    }
    g_autoptr(GString) mended = g_string_new(v->name);
    g_string_replace(mended, "-", " - ", 0);
    report_error(ctx, v->span,
                 "'%s' is one variable, which has no value; as an operator, '-' needs a space on both sides", v->name);
    report_mended_line(ctx, v->span, context_format(ctx, "%s", mended->str));
}

/* Of the conditions that wait, the first that does not only wait for another; or else just the first. */
static const literal *find_culprit(const binder *b) {
    const literal *first = NULL;
    for (const literal *l = b->body; l < b->body + b->count; l++) {
        if (b->is_ready[l - b->body])
            continue;
        first = first ? first : l;
        for (const term *t = l->terms + count_results(l); t < l->terms + l->arity; t++)
            if (is_unbound(b, *t) && !may_be_assigned(b, *t))
                return l;
    }
    return first;
}

/* Turns equations into assignments, and reports a variable that is still unbound where its value is needed. */
static void find_assignments(checker *c, rule *r) {
    bool has_conditions = r->fold != LRNN_FOLD_NONE;
    for (uint32_t i = 0; i < r->body_count; i++)
        has_conditions |= is_condition(&r->body[i]);
    if (!has_conditions)
        return;
    binder b = {c, r->body, r->body_count, context_new(c->ctx, bool, c->variables->len),
                context_new(c->ctx, bool, r->body_count)};
    bind_terms(&b, r->head.terms + r->head.arity - r->key_count, r->key_count);
    for (const literal *l = r->body; l < r->body + r->body_count; l++) {
        b.is_ready[l - r->body] = !is_condition(l) || l->special == LRNN_GOAL_ELEMENT;
        if (is_atom(l) || lists_constants(l) || l->special == LRNN_GOAL_ELEMENT)
            bind_terms(&b, l->terms, l->arity);
    }
    follow_assignments(&b);
    for (const literal *l = r->body; l < r->body + r->body_count; l++)
        if (l->tuples)
            bind_keys_to_domain(&b, l);
    follow_assignments(&b);
    const literal *culprit = find_culprit(&b);
    if (culprit)
        report_unbound(&b, culprit->terms, culprit->arity, culprit->span);
    else if (r->fold)
        report_unbound(&b, r->tuple, r->tuple_length, r->head.span);
}

/* ---- Texts whose variables an explanation fills in: see lrnn_goal ---- */

static void print_mark(GString *out, uint32_t variable_index) {
    g_string_append_printf(out, "%c%u", LRNN_VARIABLE_MARK, variable_index);
}

typedef struct {
    const checker *c;
    const term *results; /* those of a `top` range within its braces, and so keep their names */
    uint32_t result_count;
} marker;

static bool mark_variable(printer *p, const ast_node *name) {
    const marker *m = p->user;
    const uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(m->c->variable_numbers, name->text));
    for (uint32_t i = 0; i < m->result_count; i++)
        if (m->results[i].index + 1 == number)
            return false;
    if (number)
        print_mark(p->out, number - 1);
    return number;
}

static void print_marked(GString *out, const ast_node *node, marker m) {
    print_node(&(printer){.out = out, .print_variable = mark_variable, .user = &m}, node);
}

const char *element_text(checker *c, const ast_node *node, term index) {
    GString *text = g_string_new("@element(");
    print_marked(text, node->children.first, (marker){.c = c});
    g_string_append(text, ", ");
    if (index.is_variable)
        print_mark(text, index.index);
    else
        g_string_append(text, node->children.last->value->spelling);
    return context_take(c->ctx, g_string_append_c(text, ')'));
}

/* ---- Aggregates ---- */

static uint32_t read_most_results(checker *c, const ast_node *node) {
    guint64 most = 1;
    if (node->kind == AST_SELECTION &&
        !g_ascii_string_to_unsigned(node->children.first->text, 10, 1, MAX_TOP, &most, NULL))
        report_error(c->ctx, node->children.first->span, "'top' takes a whole number from 1 to %d", MAX_TOP);
    return (uint32_t)most;
}

static lrnn_fold_kind find_fold(checker *c, const ast_node *node) {
    if (node->kind == AST_SELECTION)
        return LRNN_FOLD_TOP;
    for (lrnn_fold_kind kind = LRNN_FOLD_COUNT; kind < LRNN_FOLD_TOP; kind++)
        if (g_str_equal(node->text, fold_name(kind)))
            return kind;
    report_error(c->ctx, node->span, "unknown aggregate '%s'; the choices are 'count', 'sum', 'min' and 'max'",
                 node->text);
    return LRNN_FOLD_COUNT;
}

/* Arithmetic before the colon is assigned to a new variable after it. */
static term read_tuple_term(checker *c, const ast_node *node) {
    if (node->kind == AST_NAME)
        return read_term(c, node);
    const term result = new_variable(c, node->span);
    formula_reader r = begin_formula(c);
    g_string_append_c(r.formula, '=');
    add_operand(&r, result);
    g_string_append(r.text, " = ");
    read_operand(&r, node, IS_MATCHED);
    end_formula(&r, node->span);
    return result;
}

static void read_aggregated_item(checker *c, const ast_node *node) {
    literal read;
    if (node->kind == AST_COMPARISON || node->kind == AST_SELECTION)
        read_condition(c, node);
    else if (node->kind != AST_NAME || node->marks & MARK_SOFT_NOT)
        report_error(c->ctx, node->span, "an aggregate takes only literals and conditions: values play no part in it");
    else if (node->children.first && node->children.first->kind == AST_ELLIPSIS)
        report_error(c->ctx, node->span, "within an aggregate, list the variables in the place of '...'");
    else if (read_body_literal(&read, c, node))
        add_literal_to_body(c, read);
}

static void mark_outer_variables(bool *marks, uint32_t outer_count, const term *terms, uint32_t count, bool mark) {
    for (uint32_t i = 0; i < count; i++)
        if (terms[i].is_variable && terms[i].index < outer_count)
            marks[terms[i].index] = mark;
}

/* The literal has just its results so far. Its keys are the others of the first `outer_count` variables that the braces
 * hold. They join its terms, and the head of its rule. */
static void add_keys(context *ctx, literal *l, uint32_t outer_count) {
    rule *tuples = l->tuples;
    bool *is_key = context_new(ctx, bool, outer_count);
    mark_outer_variables(is_key, outer_count, tuples->tuple, tuples->tuple_length, true);
    for (const literal *inner = tuples->body; inner < tuples->body + tuples->body_count; inner++)
        mark_outer_variables(is_key, outer_count, inner->terms, inner->arity, true);
    mark_outer_variables(is_key, outer_count, l->terms, l->arity, false);
    GArray *terms = g_array_append_vals(context_array(ctx, sizeof(term)), l->terms, l->arity);
    for (uint32_t v = 0; v < outer_count; v++)
        if (is_key[v])
            APPEND(term, terms, {true, v});
    tuples->key_count = terms->len - l->arity;
    tuples->head.arity = l->arity = terms->len;
    l->terms = copy_array(ctx, terms);
    tuples->head.terms = copy_array(ctx, terms);
    tuples->head.terms[0] = tuples->tuple[0];
}

static rule *read_braces(checker *c, const ast_node *node) {
    const ast_node *before = node->children.last->children.first, *after = before->next;
    const bool hid_literals = c->hides_literals;
    GArray *tuple = context_array(c->ctx, sizeof(term));
    g_array_set_size(c->literals, 0);
    c->hides_literals = true;
    AST_EACH (item, before->children)
        APPEND(term, tuple, read_tuple_term(c, item));
    AST_EACH (item, after->children)
        if (c->literals->len < MAX_BODY_LENGTH || item == after->children.last)
            read_aggregated_item(c, item);
    c->hides_literals = hid_literals;
    rule *made = context_new(c->ctx, rule, 1);
    *made = (rule){.span = node->span,
                   .head.span = before->span,
                   .body_count = c->literals->len,
                   .body = copy_array(c->ctx, c->literals),
                   .fold = find_fold(c, node),
                   .most_results = read_most_results(c, node),
                   .tuple_length = tuple->len,
                   .tuple = copy_array(c->ctx, tuple)};
    return made;
}

static void read_aggregate(checker *c, literal *l, const ast_node *node) {
    context *ctx = c->ctx;
    const uint32_t outer_count = c->variables->len, known_aggregates = c->aggregates->len;
    l->tuples = read_braces(c, node);
    for (uint32_t v = outer_count; v < c->variables->len; v++)
        g_hash_table_remove(c->variable_numbers, g_array_index(c->variables, variable, v).name);
    add_keys(ctx, l, outer_count);
    if (c->aggregates->len > known_aggregates)
        report_error(ctx, ((const ast_node *)c->aggregates->pdata[known_aggregates])->span,
                     "an aggregate cannot stand within another; give it a rule of its own");
    const uint32_t width = l->tuples->tuple_length + l->tuples->key_count;
    if (width >= LRNN_MAX_ARITY - 1)
        report_error(ctx, node->span, "this has %u terms and outer variables, but the limit is %d", width,
                     LRNN_MAX_ARITY - 2);
    GString *text = g_string_new(NULL);
    print_marked(text, node, (marker){c, l->terms, count_results(l)});
    l->text = context_take(ctx, text);
}

void finish_body(checker *c, rule *made, bool is_faulty) {
    const uint32_t errors = error_count(c->ctx);
    made->body_count = c->literals->len;
    made->body = copy_array(c->ctx, c->literals);
    literal *const end = made->body + made->body_count;
    guint next = 0;
    for (literal *l = made->body; l < end; l++)
        if (l->special == LRNN_GOAL_AGGREGATE)
            read_aggregate(c, l, c->aggregates->pdata[next++]);
    made->variable_count = c->variables->len;
    made->variables = copy_array(c->ctx, c->variables);
    if (is_faulty || error_count(c->ctx) > errors)
        return;
    find_assignments(c, made);
    for (literal *l = made->body; l < end; l++)
        if (l->tuples)
            find_assignments(c, l->tuples);
}

/* Atoms and their terms: interns predicates and constants, numbers a rule's variables, and checks special literals. */
#include "engine/grounder.h"
#include "front/checker.h"

#include <string.h>

const char *predicate_key(context *ctx, const char *name, uint32_t arity) {
    return context_format(ctx, "%s/%u", name, arity);
}

predicate *find_predicate(const checker *c, const char *name, uint32_t arity) {
    char *key = g_strdup_printf("%s/%u", name, arity);
    predicate *found = g_hash_table_lookup(c->predicates, key);
    g_free(key);
    return found;
}

predicate *intern_predicate(checker *c, const char *name, uint32_t arity, span where) {
    predicate *p = find_predicate(c, name, arity);
    if (p)
        return p;
    p = context_new(c->ctx, predicate, 1);
    *p = (predicate){.id = c->prog->predicates->len, .name = name, .arity = arity, .span = where};
    p->rules = context_list(c->ctx);
    p->facts = context_list(c->ctx);
    g_ptr_array_add(c->prog->predicates, p);
    g_ptr_array_add(c->notes, context_new(c->ctx, predicate_notes, 1));
    g_hash_table_insert(c->predicates, (void *)predicate_key(c->ctx, name, arity), p);
    return p;
}

void consider_predicates(lrnn_nearest *nearest, const checker *c, predicate_test *is_candidate) {
    for (guint i = 0; i < c->prog->predicates->len; i++) {
        const predicate *p = c->prog->predicates->pdata[i];
        if (is_candidate(c, p))
            lrnn_consider_name(nearest, p->name, p->arity);
    }
}

void consider_sampled(lrnn_nearest *nearest, const survey *sample) {
    for (guint i = 0; i < sample->facts->len; i++) {
        const listed_atoms *supplied = sample->facts->pdata[i];
        lrnn_consider_name(nearest, supplied->name, supplied->arity);
    }
}

const char *suggest_predicate(context *ctx, const lrnn_nearest *nearest) {
    return did_you_mean(ctx, nearest->name ? predicate_key(ctx, nearest->name, nearest->arity) : NULL);
}

bool is_within_nesting(checker *c, const ast_node *node) {
    if (node->depth > AST_MAX_NESTING)
        report_nesting(c->ctx, node->span);
    return node->depth <= AST_MAX_NESTING;
}

static bool is_bare_name(const ast_node *node) {
    return node->kind == AST_NAME && !node->marks && !node->has_parentheses && !node->has_arity;
}

bool is_variable(const ast_node *node) {
    return is_bare_name(node) && node->is_capitalised;
}

bool is_plain_term(const ast_node *node) {
    const ast_value *value = node->kind == AST_VALUE ? node->value : NULL;
    return is_bare_name(node) || node->kind == AST_TYPED ||
           (value && value->kind == VALUE_SCALAR && !value->name && !value->is_fixed);
}

bool is_embedding(const ast_node *head) {
    return head->kind == AST_NAME && head->marks & MARK_SPECIAL && g_str_has_prefix(head->text, "embed");
}

static constant *intern_constant(checker *c, const char *name) {
    constant *found = g_hash_table_lookup(c->constants, name);
    if (!found) {
        found = context_new(c->ctx, constant, 1);
        *found = (constant){.id = c->prog->constants->len, .name = name};
        g_ptr_array_add(c->prog->constants, found);
        g_hash_table_insert(c->constants, (void *)name, found);
    }
    return found;
}

static term read_constant(checker *c, const char *name, const ast_node *typed) {
    constant *found = intern_constant(c, name);
    if (typed && !found->type) {
        found->type = typed->text;
        g_hash_table_insert(c->typings, (void *)name, (void *)typed);
    } else if (typed && strcmp(found->type, typed->text) != 0) {
        const ast_node *first = g_hash_table_lookup(c->typings, name);
        report_error(c->ctx, typed->span, "'%s' has the type '%s' already", name, found->type);
        report_note(c->ctx, first->span, "it gets that type here");
    }
    return (term){.index = found->id};
}

static term read_variable(rule_scope *scope, const ast_node *name, const ast_node *typed) {
    checker *c = scope->c;
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(c->variables, name->text));
    if (number == 0) {
        const variable fresh = {.name = name->text, .span = name->span};
        number = g_array_append_val(scope->variables, fresh)->len;
        if (strcmp(name->text, "_") != 0)
            g_hash_table_insert(c->variables, (void *)name->text, GUINT_TO_POINTER(number));
    }
    variable *found = &g_array_index(scope->variables, variable, number - 1);
    if (typed && found->type && strcmp(found->type, typed->text) != 0)
        report_error(c->ctx, typed->span, "'%s' has the type '%s' already in this rule", found->name, found->type);
    else if (typed)
        found->type = typed->text;
    return (term){.is_variable = true, .index = number - 1};
}

static void report_bad_term(checker *c, const ast_node *atom, const ast_node *argument) {
    const char *written = context_text(c->ctx, argument->span);
    if (argument->kind == AST_ELLIPSIS)
        report_error(c->ctx, argument->span, "'...' can stand only in '@alldiff(...)'");
    else if (argument->kind == AST_WEIGHTED && !strpbrk(written, " (['\""))
        report_error(c->ctx, argument->span, "a constant that starts with a digit needs quotes: '%s'", written);
    else if (is_function_name(atom->text))
        report_error(c->ctx, argument->span, "expected a constant or a variable, as '%s' is read as a predicate here",
                     atom->text);
    else
        report_error(c->ctx, argument->span, "expected a constant or a variable, as '%s' is no function%s", atom->text,
                     suggest_function(c, atom->text));
}

static term read_term(rule_scope *scope, const ast_node *node) {
    const ast_node *typed = node->kind == AST_TYPED ? node : NULL, *name = typed ? node->children.first : node;
    if (typed)
        intern_constant(scope->c, typed->text);
    if (is_variable(name))
        return read_variable(scope, name, typed);
    return read_constant(scope->c, name->text ? name->text : name->value->spelling, typed);
}

static bool read_terms(literal *out, rule_scope *scope, const ast_node *node) {
    checker *c = scope->c;
    const uint32_t count = node->children.count;
    if (count > LRNN_MAX_ARITY) {
        report_error(c->ctx, node->span, "this has %u arguments, but the limit is %d", count, LRNN_MAX_ARITY);
        return false;
    }
    if (node->has_arity && node->arity != count) {
        report_error(c->ctx, node->span, "'%s/%u' is given %u argument%s", node->text, node->arity, count,
                     count == 1 ? "" : "s");
        return false;
    }
    out->terms = context_new(c->ctx, term, count);
    AST_EACH (argument, node->children) {
        if (!is_plain_term(argument)) {
            report_bad_term(c, node, argument);
            return false;
        }
        out->terms[out->arity++] = read_term(scope, argument);
    }
    return true;
}

bool read_head(literal *out, rule_scope *scope, const ast_node *node) {
    checker *c = scope->c;
    *out = (literal){.span = node->span, .visible = true};
    if (node->kind != AST_NAME)
        report_error(c->ctx, node->span, "expected an atom");
    else if (node->marks & (MARK_NOT | MARK_SOFT_NOT))
        report_error(c->ctx, node->span, "a head or a fact cannot be negated");
    else if (node->marks & MARK_SPECIAL && !is_embedding(node))
        report_error(c->ctx, node->span, "a head or a fact cannot be special, but for '@embed...'");
    else if (read_terms(out, scope, node))
        out->predicate = intern_predicate(c, node->text, out->arity, node->span);
    return out->predicate != NULL;
}

static special find_special(checker *c, const ast_node *node) {
    for (special kind = SPECIAL_EQ; special_name(kind); kind++)
        if (strcmp(node->text, special_name(kind)) == 0)
            return kind;
    lrnn_nearest nearest = {.wanted = node->text};
    for (special kind = SPECIAL_EQ; special_name(kind); kind++)
        lrnn_consider_name(&nearest, special_name(kind), 0);
    if (is_embedding(node))
        report_error(c->ctx, node->span, "only a head is written '@%s'; a body names it '%s'", node->text, node->text);
    else
        report_error(c->ctx, node->span, "unknown special predicate '@%s'%s", node->text,
                     did_you_mean(c->ctx, nearest.name ? context_format(c->ctx, "@%s", nearest.name) : NULL));
    return SPECIAL_NONE;
}

static bool has_right_arity(checker *c, const literal *l) {
    const special kind = l->special;
    if (kind == SPECIAL_ALLDIFF)
        return true;
    const bool is_open = kind == SPECIAL_IN || kind == SPECIAL_MAXCARD;
    const uint32_t wanted = is_open ? 1 : kind == SPECIAL_ADD || kind == SPECIAL_SUB || kind == SPECIAL_MOD ? 3 : 2;
    if (l->arity == wanted || (is_open && l->arity > wanted))
        return true;
    report_error(c->ctx, l->span, "'@%s' takes %u %s, not %u", special_name(kind), wanted,
                 is_open ? "argument or more" : "arguments", l->arity);
    return false;
}

/* `@alldiff(...)` is left without terms, not even an empty array. */
static bool read_special(literal *out, rule_scope *scope, const ast_node *node) {
    out->special = find_special(scope->c, node);
    out->visible &= out->special >= SPECIAL_ADD_EVAL;
    if (out->special == SPECIAL_TRUE || out->special == SPECIAL_FALSE)
        return true;
    if (out->special == SPECIAL_ALLDIFF && node->children.count == 1 && node->children.first->kind == AST_ELLIPSIS)
        return true;
    return out->special != SPECIAL_NONE && read_terms(out, scope, node) && has_right_arity(scope->c, out);
}

bool read_body_literal(literal *out, rule_scope *scope, const ast_node *node) {
    *out = (literal){.span = node->span, .negated = node->marks & MARK_NOT};
    out->visible = !(node->marks & (MARK_NOT | MARK_HIDDEN));
    if (node->marks & MARK_SPECIAL)
        return read_special(out, scope, node);
    if (!read_terms(out, scope, node))
        return false;
    out->predicate = intern_predicate(scope->c, node->text, out->arity, node->span);
    predicate_notes *notes = notes_of(scope->c, out->predicate);
    if (!notes->is_read)
        notes->first_read = node->span;
    notes->is_read = true;
    notes->is_read_for_value |= out->visible;
    return true;
}

void expand_ellipses(rule_scope *scope) {
    for (guint i = 0; i < scope->literals->len; i++) {
        literal *l = &g_array_index(scope->literals, literal, i);
        if (l->special != SPECIAL_ALLDIFF || l->terms)
            continue;
        l->terms = context_new(scope->c->ctx, term, scope->variables->len);
        for (uint32_t v = 0; v < scope->variables->len; v++)
            if (strcmp(g_array_index(scope->variables, variable, v).name, "_") != 0)
                l->terms[l->arity++] = (term){.is_variable = true, .index = v};
        if (l->arity > LRNN_MAX_ARITY)
            report_error(scope->c->ctx, l->span, "this covers %u variables, but the limit is %d", l->arity,
                         LRNN_MAX_ARITY);
    }
}

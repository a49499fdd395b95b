/* Predicates: the atoms that name them, their declarations, and the atom neuron that each ends up with.
 *
 *     h(X) :- bond(X, c), @neq(X, c).     interns h/1, bond/2 and the constant c, and numbers the variable X
 *     h/1 [transformation=relu]           is a declaration; the preset supplies what it leaves unsaid */
#include "front/checker.h"

#include <string.h>

/* ---- Atoms and their terms ---- */

const char *predicate_key(context *ctx, const char *name, uint32_t arity) {
    return context_format(ctx, "%s/%u", name, arity);
}

predicate *find_predicate(const checker *c, const char *name, uint32_t arity) {
    g_autofree char *key = g_strdup_printf("%s/%u", name, arity);
    return g_hash_table_lookup(c->predicates, key);
}

static predicate *intern_predicate(checker *c, const char *name, uint32_t arity, span where) {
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
    FOR_EACH (const predicate, p, c->prog->predicates)
        if (!is_candidate || is_candidate(c, p))
            lrnn_consider_name(nearest, p->name, p->arity);
}

void consider_sampled(lrnn_nearest *nearest, const survey *sample) {
    FOR_EACH (const listed_atoms, supplied, sample->facts)
        lrnn_consider_name(nearest, supplied->name, supplied->arity);
}

const char *suggest_predicate(context *ctx, const lrnn_nearest *nearest) {
    return did_you_mean(ctx, nearest->name ? predicate_key(ctx, nearest->name, nearest->arity) : NULL);
}

static bool is_bare_name(const ast_node *node) {
    return node->kind == AST_NAME && !node->marks && !node->has_parentheses && !node->has_arity;
}

bool is_variable(const ast_node *node) {
    return is_bare_name(node) && node->is_capitalised;
}

static bool is_plain_term(const ast_node *node) {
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

static term read_variable(checker *c, const ast_node *name, const ast_node *typed) {
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(c->variable_numbers, name->text));
    if (number == 0) {
        number = APPEND(variable, c->variables, {.name = name->text, .span = name->span})->len;
        if (strcmp(name->text, "_") != 0)
            g_hash_table_insert(c->variable_numbers, (void *)name->text, GUINT_TO_POINTER(number));
    }
    variable *found = &g_array_index(c->variables, variable, number - 1);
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
    else if (argument->kind == AST_OPERATOR && is_variable(argument->children.first))
        report_error(c->ctx, argument->span, "an argument cannot compute; use a new variable here, and add 'New = %s'",
                     written);
    else if (atom->marks & MARK_SPECIAL && argument->kind == AST_NAME)
        report_error(c->ctx, argument->span,
                     "expected a constant or a variable: an atom's value plays no part in what is true; to count, "
                     "write as in 'count{Y : edge(X,Y)} > 2'");
    else if (is_function_name(atom->text))
        report_error(c->ctx, argument->span, "expected a constant or a variable, as '%s' is read as a predicate here",
                     atom->text);
    else
        report_error(c->ctx, argument->span, "expected a constant or a variable, as '%s' is no function%s", atom->text,
                     suggest_function(c, atom->text));
}

term read_term(checker *c, const ast_node *node) {
    const ast_node *typed = node->kind == AST_TYPED ? node : NULL, *name = typed ? node->children.first : node;
    if (typed)
        intern_constant(c, typed->text);
    if (is_variable(name))
        return read_variable(c, name, typed);
    return read_constant(c, name->text ? name->text : name->value->spelling, typed);
}

static bool read_terms(literal *out, checker *c, const ast_node *node) {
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
        out->terms[out->arity++] = read_term(c, argument);
    }
    return true;
}

bool read_head(literal *out, checker *c, const ast_node *node) {
    *out = (literal){.span = node->span, .visible = true};
    if (node->kind != AST_NAME)
        report_error(c->ctx, node->span, "expected an atom");
    else if (node->marks & (MARK_NOT | MARK_SOFT_NOT))
        report_error(c->ctx, node->span, "a head or a fact cannot be negated");
    else if (node->marks & MARK_SPECIAL && !is_embedding(node))
        report_error(c->ctx, node->span, "a head or a fact cannot be special, but for '@embed...'");
    else if (read_terms(out, c, node))
        out->predicate = intern_predicate(c, node->text, out->arity, node->span);
    return out->predicate != NULL;
}

static special find_special(checker *c, const ast_node *node) {
    lrnn_nearest nearest = {.wanted = node->text};
    for (special kind = LRNN_GOAL_EQ; special_name(kind); kind++)
        if (strcmp(node->text, special_name(kind)) == 0)
            return kind;
    for (special kind = LRNN_GOAL_EQ; special_name(kind); kind++)
        lrnn_consider_name(&nearest, special_name(kind), 0);
    if (is_embedding(node))
        report_error(c->ctx, node->span, "only a head is written '@%s'; a body names it '%s'", node->text, node->text);
    else
        report_error(c->ctx, node->span, "unknown special predicate '@%s'%s", node->text,
                     did_you_mean(c->ctx, nearest.name ? context_format(c->ctx, "@%s", nearest.name) : NULL));
    return LRNN_GOAL_ATOM;
}

static bool has_right_arity(checker *c, const literal *l) {
    const special kind = l->special;
    if (kind == LRNN_GOAL_ALLDIFF)
        return true;
    const bool is_open = kind == LRNN_GOAL_IN || kind == LRNN_GOAL_MAXCARD;
    const bool has_result = kind == LRNN_GOAL_ADD || kind == LRNN_GOAL_SUB || kind == LRNN_GOAL_MOD;
    const uint32_t wanted = is_open ? 1 : has_result ? 3 : 2;
    if (l->arity == wanted || (is_open && l->arity > wanted))
        return true;
    report_error(c->ctx, l->span, "'@%s' takes %u %s, not %u", special_name(kind), wanted,
                 is_open ? "argument or more" : "arguments", l->arity);
    return false;
}

/* `@alldiff(...)` is left with `terms` NULL, until expand_ellipses. */
static bool read_special(literal *out, checker *c, const ast_node *node) {
    out->special = find_special(c, node);
    out->visible &= lrnn_is_eval(out->special);
    if (out->special == LRNN_GOAL_ELEMENT) {
        report_error(c->ctx, node->span, "'@element' gives a value, so it cannot be hidden, negated or aggregated");
        return false;
    }
    if (out->special == LRNN_GOAL_TRUE || out->special == LRNN_GOAL_FALSE) {
        out->terms = context_new(c->ctx, term, 0); /* any arguments are passed over */
        return true;
    }
    if (out->special == LRNN_GOAL_ALLDIFF && node->children.count == 1 && node->children.first->kind == AST_ELLIPSIS)
        return true;
    if (out->special == LRNN_GOAL_ATOM || !read_terms(out, c, node))
        return false;
    return has_right_arity(c, out);
}

bool read_body_literal(literal *out, checker *c, const ast_node *node) {
    *out = (literal){.span = node->span, .negated = node->marks & MARK_NOT};
    out->visible = !(node->marks & (MARK_NOT | MARK_HIDDEN)) && !c->hides_literals;
    if (node->marks & MARK_SPECIAL)
        return read_special(out, c, node);
    if (!read_terms(out, c, node))
        return false;
    out->predicate = intern_predicate(c, node->text, out->arity, node->span);
    notes_of(c, out->predicate)->is_read_for_value |= out->visible;
    return true;
}

void expand_ellipses(checker *c) {
    for (guint i = 0; i < c->literals->len; i++) {
        literal *l = &g_array_index(c->literals, literal, i);
        if (l->special != LRNN_GOAL_ALLDIFF || l->terms)
            continue;
        l->terms = context_new(c->ctx, term, c->variables->len);
        for (uint32_t v = 0; v < c->variables->len; v++)
            if (g_hash_table_contains(c->variable_numbers, g_array_index(c->variables, variable, v).name))
                l->terms[l->arity++] = (term){.is_variable = true, .index = v};
        if (l->arity > LRNN_MAX_ARITY)
            report_error(c->ctx, l->span, "this covers %u variables, but the limit is %d", l->arity, LRNN_MAX_ARITY);
    }
}

/* ---- Declarations ---- */

/* The grammar accepts `q 0.3`, as NeuraLogic does. With a line break after it, `q` is a fact without its full stop. */
static void report_missing_arity(checker *c, const ast_statement *statement) {
    const span name = statement->head->span, after = {name.file, name.end, name.end};
    if (statement->offset && context_line(c->ctx, name).end < statement->offset->span.start) {
        report_error(c->ctx, after, "missing full stop");
        report_mended_line(c->ctx, after, ".");
        return;
    }
    lrnn_nearest nearest = {.wanted = statement->head->text, .wanted_arity = UINT32_MAX};
    if (c->is_native ? error_is_shown(c->ctx) : warning_is_shown(c->ctx, WARN_NO_EFFECT))
        consider_predicates(&nearest, c, NULL);
    report_dropped(c, statement->span,
                   context_format(c->ctx, "this has no effect without an arity after '%s'%s", statement->head->text,
                                  suggest_predicate(c->ctx, &nearest)));
}

static void report_unused_declaration(checker *c, const ast_node *name) {
    lrnn_nearest nearest = {.wanted = name->text, .wanted_arity = name->arity};
    if (g_hash_table_contains(c->doubtful, name->text))
        return;
    if (warning_is_shown(c->ctx, WARN_NO_EFFECT))
        consider_predicates(&nearest, c, NULL);
    report_warning(c->ctx, WARN_NO_EFFECT, name->span, "no rule or fact has '%s/%u', so this has no effect%s",
                   name->text, name->arity, suggest_predicate(c->ctx, &nearest));
}

void read_declaration(checker *c, const ast_statement *statement) {
    const ast_node *name = statement->head;
    const predicate *p = name->has_arity ? find_predicate(c, name->text, name->arity) : NULL;
    predicate_notes unused = {0}, *notes = p ? notes_of(c, p) : &unused;
    const ast_node *earlier_offset = notes->settings.written.offset;
    read_settings(&notes->settings, c, statement->settings, FOR_PREDICATE);
    if (notes->settings.is_faulty)
        g_hash_table_add(c->doubtful, (void *)name->text);
    if (!name->has_arity) {
        report_missing_arity(c, statement);
    } else if (!p) {
        report_unused_declaration(c, name);
    } else if (statement->offset || notes->settings.written.offset != earlier_offset) {
        if (notes->offset || earlier_offset)
            report_warning(c->ctx, WARN_NO_EFFECT, notes->offset ? notes->offset->span : earlier_offset->span,
                           "a later offset of '%s/%u' replaces this one", p->name, p->arity);
        notes->offset = statement->offset;
        if (statement->offset)
            notes->settings.written.offset = NULL;
    }
}

/* ---- Atom neurons ---- */

static const char *offset_name(checker *c, const predicate *p) {
    return context_format(c->ctx, "%s/%u.offset", p->name, p->arity);
}

static expr *weight_expr(checker *c, span where, weight *w) {
    expr *e = new_expr(c, EXPR_WEIGHT, where);
    e->weight = w;
    return e;
}

static expr *read_offset(checker *c, const predicate *p) {
    const predicate_notes *notes = notes_of(c, p);
    const weight_use use = {.name = offset_name(c, p), .is_fixed = !notes->offset};
    if (notes->offset)
        return weight_expr(c, notes->offset->span, read_weight(c, notes->offset, use));
    const ast_node *node = notes->settings.written.offset->children.first;
    const ast_value *value = node->kind == AST_REFERENCE ? find_named_value(c, node->text) : node->value;
    if (value->kind != VALUE_SCALAR || value->name)
        return weight_expr(c, node->span, read_weight(c, value, use));
    expr *e = new_expr(c, EXPR_NUMBER, node->span);
    e->number = value->scalar;
    check_number(c, node->span, e->number);
    return e;
}

static void warn_of_idle(checker *c, const predicate *p, span where, const char *reason) {
    if (!is_doubtful(c, p))
        report_warning(c->ctx, WARN_NO_EFFECT, where, "this has no effect: '%s/%u' %s", p->name, p->arity, reason);
}

/* A rule that makes facts and has no weight gives them the offset. */
static bool lends_offset(const predicate *p) {
    FOR_EACH (const rule, r, p->rules)
        if (!r->neuron && !r->weight)
            return true;
    return false;
}

static bool is_disjunction(const checker *c, const predicate *p) {
    const predicate_notes *notes = notes_of(c, p);
    bool has_head_weight = false;
    FOR_EACH (const rule, r, p->rules)
        has_head_weight |= r->neuron && r->weight;
    return p->offset || notes->has_learnable_fact || notes->visible_rule_count > 1 || has_head_weight;
}

static void settle_fuzzy(checker *c, predicate *p) {
    const predicate_notes *notes = notes_of(c, p);
    const ast_node *written = notes->settings.written.combination;
    p->is_disjunction = is_disjunction(c, p);
    if (!p->is_disjunction) {
        if (p->combination != COMBINE_SUM)
            warn_of_idle(c, p, written->span, "is no disjunction");
        p->combination = COMBINE_SUM;
        return;
    }
    if (!notes->settings.written.transformation)
        p->transform.kind = TRANSFORM_SIGMOID;
    if (!p->offset && !written) {
        p->offset = weight_expr(c, p->span, new_scalar_weight(c, offset_name(c, p), p->span, 0));
        p->offset_is_implied = true;
    }
    const bool has_facts = p->facts->len > 0 || p->rules->len > notes->visible_rule_count;
    if (has_facts && written && p->combination >= COMBINE_CONCAT) {
        report_error(c->ctx, written->span, "'%s' needs a fixed list of inputs, but facts of '%s/%u' are inputs too",
                     combination_name(p->combination), p->name, p->arity);
        g_hash_table_add(c->doubtful, (void *)p->name);
    }
}

/* The random scalar head weights of a sum start within Glorot's bound for that many inputs. */
static void narrow_head_weights(const checker *c, const predicate *p) {
    const double bound = glorot_bound(1, notes_of(c, p)->visible_rule_count);
    FOR_EACH (const rule, r, p->rules)
        if (r->neuron && r->weight && !r->weight->values && is_scalar(r->weight->shape))
            r->weight->bound = MIN(r->weight->bound, bound);
}

static bool takes_data(const checker *c, const predicate *p) {
    (void)c;
    return p->rules->len == 0;
}

/* A misspelt name would let every query see its own fact. But pruning may leave no rule that reads any such facts. */
static void settle_restated(checker *c, predicate *p, const ast_node *name) {
    const predicate *stated = find_predicate(c, name->text, name->has_arity ? name->arity : p->arity);
    lrnn_nearest nearest = {.wanted = name->text, .wanted_arity = p->arity};
    consider_predicates(&nearest, c, takes_data);
    bool has_rival = nearest.name;
    FOR_EACH (const predicate, other, c->prog->predicates)
        has_rival |= takes_data(c, other) && other->arity == p->arity;
    if (name->has_arity && name->arity != p->arity)
        report_error(c->ctx, name->span, "'%s/%u' can restate only facts with as many arguments", p->name, p->arity);
    else if (stated && (!takes_data(c, stated) || stated == p))
        report_error(c->ctx, name->span,
                     "only facts can be restated, but '%s/%u' %s; give the facts a name of their own", stated->name,
                     stated->arity, stated == p ? "is the query itself" : "has rules");
    else if (stated)
        p->restates = stated;
    else if (has_rival)
        report_error(c->ctx, name->span, "no rule reads '%s/%u', so it cannot be restated%s", name->text, p->arity,
                     suggest_predicate(c->ctx, &nearest));
    else
        report_warning(c->ctx, WARN_NO_EFFECT, name->span, "no rule reads '%s/%u', so this has no effect", name->text,
                       p->arity);
}

static void settle_predicate(checker *c, predicate *p) {
    predicate_notes *notes = notes_of(c, p);
    const written_settings *written = &notes->settings.written;
    const preset defaults = c->prog->preset;
    const bool has_neuron = notes->visible_rule_count > 0 || (defaults == PRESET_FUZZY && notes->has_learnable_fact);
    static const char only_facts[] = "has only facts, which keep their values";
    if (notes->offset || written->offset) {
        if (has_neuron || lends_offset(p))
            p->offset = read_offset(c, p);
        else
            warn_of_idle(c, p, notes->offset ? notes->offset->span : written->offset->span, only_facts);
    }
    if (written->restates)
        settle_restated(c, p, written->restates->children.first);
    p->dropout = notes->settings.dropout;
    if (p->dropout > 0 && !has_neuron)
        warn_of_idle(c, p, written->dropout->span, only_facts);
    if (has_neuron) {
        p->combination = notes->settings.combination;
        p->transform = notes->settings.transform;
    } else if (notes->settings.transform.kind != TRANSFORM_IDENTITY) {
        warn_of_idle(c, p, written->transformation->span, only_facts);
    } else if (notes->settings.combination != COMBINE_SUM) {
        warn_of_idle(c, p, written->combination->span, only_facts);
    }
    if (defaults == PRESET_FUZZY)
        settle_fuzzy(c, p);
    else if (notes->visible_rule_count == 1 && !p->offset)
        p->combination = combination_of_one(p->combination);
    if (defaults == PRESET_TANH && has_neuron && !written->transformation)
        p->transform.kind = TRANSFORM_TANH;
    if (p->combination == COMBINE_SUM)
        narrow_head_weights(c, p);
}

void settle_predicates(checker *c) {
    FOR_EACH (predicate, p, c->prog->predicates)
        settle_predicate(c, p);
}

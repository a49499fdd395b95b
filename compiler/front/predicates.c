/* Declarations, and what they and the preset make of each predicate's atom neuron. */
#include "front/checker.h"

static bool is_any(const checker *c, const predicate *p) {
    (void)c, (void)p;
    return true;
}

/* `q 0.3` is accepted, as in NeuraLogic. With a line break between the two, it is a fact that lacks its full stop. */
static void report_missing_arity(checker *c, const ast_statement *statement) {
    const span name = statement->head->span, after = {name.file, name.end, name.end};
    if (statement->offset && context_line(c->ctx, name).end < statement->offset->span.start) {
        report_error(c->ctx, after, "missing full stop");
        report_mended_line(c->ctx, after, ".");
        return;
    }
    lrnn_nearest nearest = {.wanted = statement->head->text, .wanted_arity = UINT32_MAX};
    if (c->is_native ? error_is_shown(c->ctx) : warning_is_shown(c->ctx, WARN_NO_EFFECT))
        consider_predicates(&nearest, c, is_any);
    report_dropped(c, statement->span,
                   context_format(c->ctx, "this has no effect without an arity after '%s'%s", statement->head->text,
                                  suggest_predicate(c->ctx, &nearest)));
}

static void report_unused_declaration(checker *c, const ast_node *name) {
    lrnn_nearest nearest = {.wanted = name->text, .wanted_arity = name->arity};
    if (g_hash_table_contains(c->doubtful, name->text))
        return;
    if (warning_is_shown(c->ctx, WARN_NO_EFFECT))
        consider_predicates(&nearest, c, is_any);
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
    if (!g_hash_table_contains(c->doubtful, p->name))
        report_warning(c->ctx, WARN_NO_EFFECT, where, "this has no effect: '%s/%u' %s", p->name, p->arity, reason);
}

/* A rule that makes facts and has no weight gives them the offset. */
static bool lends_offset(const predicate *p) {
    for (guint i = 0; i < p->rules->len; i++) {
        const rule *r = p->rules->pdata[i];
        if (!r->neuron && !r->weight)
            return true;
    }
    return false;
}

static bool is_disjunction(const checker *c, const predicate *p) {
    const predicate_notes *notes = notes_of(c, p);
    bool has_head_weight = false;
    for (guint i = 0; i < p->rules->len; i++) {
        const rule *r = p->rules->pdata[i];
        has_head_weight |= r->neuron && r->weight;
    }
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

/* Glorot's bound, for the scalar head weights of a sum. */
static void narrow_head_weights(const checker *c, const predicate *p) {
    const double bound = glorot_bound(1, notes_of(c, p)->visible_rule_count);
    for (guint i = 0; i < p->rules->len && p->combination == COMBINE_SUM; i++) {
        const rule *r = p->rules->pdata[i];
        if (r->neuron && r->weight && !r->weight->values && is_scalar(r->weight->shape))
            r->weight->bound = MIN(r->weight->bound, bound);
    }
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
    narrow_head_weights(c, p);
}

void settle_predicates(checker *c) {
    for (guint i = 0; i < c->prog->predicates->len; i++)
        settle_predicate(c, c->prog->predicates->pdata[i]);
}

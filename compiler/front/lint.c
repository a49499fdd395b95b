/* Warnings about rules that are legal but probably not what was meant:
 *
 *     h(Atom) :- c(Atm), o(Atom).      'Atm' is used only once; did you mean 'Atom'?
 *
 * They must stay quiet on the idioms of the field: pooling over a variable, ignoring a column of a hidden literal, and
 * heads that join unconnected literals. */
#include "front/checker.h"

#include <string.h>

#define HEAD UINT32_MAX

typedef struct {
    uint32_t count;
    uint32_t literal, column;      /* of its first occurrence */
    bool is_bound;                 /* by an ordinary literal */
    bool is_negated, is_elsewhere; /* under "!", and anywhere else */
    uint32_t link;                 /* towards the variable that stands for all those connected with it */
} variable_use;

typedef struct {
    checker *c;
    const rule *rule;
    variable_use *uses;
} linter;

static uint32_t root_of(variable_use *uses, uint32_t v) {
    while (uses[v].link != v)
        v = uses[v].link = uses[uses[v].link].link;
    return v;
}

static void note_uses(variable_use *uses, const literal *l, uint32_t index) {
    uint32_t previous = UINT32_MAX;
    for (uint32_t column = 0; column < l->arity; column++) {
        if (!l->terms[column].is_variable)
            continue;
        const uint32_t v = l->terms[column].index;
        variable_use *use = &uses[v];
        if (use->count++ == 0) {
            use->literal = index;
            use->column = column;
        }
        use->is_bound |= index != HEAD && (l->predicate || is_condition(l)) && !l->negated;
        use->is_negated |= l->negated;
        use->is_elsewhere |= !l->negated;
        if (previous != UINT32_MAX)
            uses[root_of(uses, v)].link = root_of(uses, previous);
        previous = v;
    }
}

/* The first variable in a literal, or UINT32_MAX. */
static uint32_t first_variable(const literal *l) {
    for (uint32_t i = 0; i < l->arity; i++)
        if (l->terms[i].is_variable)
            return l->terms[i].index;
    return UINT32_MAX;
}

/* The index of an @element belongs with the literals of its vector. */
static void connect_elements(variable_use *uses, const rule *r, const expr *e) {
    for (uint32_t i = 0; e && i < e->input_count; i++)
        connect_elements(uses, r, e->inputs[i]);
    if (!e || e->kind != EXPR_ELEMENT)
        return;
    const literal *counter = &r->body[e->inputs[1]->literal];
    const uint32_t index = first_variable(counter), other = first_variable(counter - 1);
    if (index != UINT32_MAX && other != UINT32_MAX)
        uses[root_of(uses, index)].link = root_of(uses, other);
}

static void check_connection(const linter *t) {
    const rule *r = t->rule;
    const literal *anchor = first_variable(&r->head) != UINT32_MAX ? &r->head : NULL;
    for (const literal *l = r->body; l < r->body + r->body_count; l++) {
        const uint32_t v = first_variable(l);
        /* An invisible literal only tests that some atom exists, so its matches are not paired with anything. */
        if (v == UINT32_MAX || !l->visible)
            continue;
        if (!anchor) {
            anchor = l;
        } else if (root_of(t->uses, v) != root_of(t->uses, first_variable(anchor))) {
            report_warning(t->c->ctx, WARN_DISCONNECTED_BODY, l->span,
                           "no variable connects this literal with %s, so all their matches are paired",
                           anchor == &r->head ? "the head" : "the first");
            return;
        }
    }
}

/* Numbered names, such as Bond1 and Bond2, are meant to differ. */
static bool differ_only_in_number(const char *a, const char *b) {
    const size_t stem = strcspn(a, "0123456789");
    return a[stem] && strcspn(b, "0123456789") == stem && b[stem] && strncmp(a, b, stem) == 0;
}

static const char *nearest_variable(const linter *t, uint32_t v) {
    const variable *variables = t->rule->variables;
    lrnn_nearest nearest = {.wanted = variables[v].name};
    for (uint32_t other = 0; other < t->rule->variable_count && t->rule->variable_count <= MAX_BODY_LENGTH; other++)
        if (!differ_only_in_number(variables[v].name, variables[other].name))
            lrnn_consider_name(&nearest, variables[other].name, 0);
    return nearest.name;
}

/* Whether all literals of that predicate have a singleton at that argument, as in `bond(A,B,P), bond(B,C,Q)`. */
static bool is_ignored_column(const linter *t, const variable_use *use) {
    const predicate *p = t->rule->body[use->literal].predicate;
    uint32_t count = 0;
    for (const literal *l = t->rule->body; l < t->rule->body + t->rule->body_count; l++) {
        if (l->predicate != p)
            continue;
        const term other = l->terms[use->column];
        if (!other.is_variable || t->uses[other.index].count > 1)
            return false;
        count++;
    }
    return count > 1;
}

static bool is_idiomatic_singleton(const linter *t, const variable_use *use) {
    const rule *r = t->rule;
    uint32_t with_variables = 0;
    for (uint32_t i = 0; i < r->body_count; i++)
        with_variables += first_variable(&r->body[i]) != UINT32_MAX;
    if (use->literal == HEAD)
        return with_variables == 0;
    const literal *l = &r->body[use->literal];
    if (l->special == LRNN_GOAL_ELEMENT || l->tuples) /* pools over the elements; ignores a column within braces */
        return true;
    return l->predicate && (with_variables == 1 || !l->visible || is_ignored_column(t, use));
}

static bool is_hyphenated(const linter *t, const variable *v) {
    const char *hyphen = strchr(v->name, '-');
    for (uint32_t other = 0; hyphen && other < t->rule->variable_count; other++) {
        const char *stem = t->rule->variables[other].name;
        if (strlen(stem) == (size_t)(hyphen - v->name) && g_str_has_prefix(v->name, stem)) {
            report_warning(
                t->c->ctx, WARN_HYPHENATED_VARIABLE, v->span,
                "'%s' is a variable of its own, unrelated to '%s'; to subtract, add a condition such as 'M = %s - %s'",
                v->name, stem, stem, hyphen + 1);
            return true;
        }
    }
    return false;
}

/* As in `total(S) :- first(A), second(B), @add(A,B,S).` */
static void check_arithmetic(const linter *t, uint32_t index) {
    const rule *r = t->rule;
    if (t->uses[index].is_bound || t->uses[index].literal != HEAD)
        return;
    for (const literal *l = r->body; l < r->body + r->body_count; l++) {
        const char *symbol = l->special == LRNN_GOAL_ADD ? "+" : l->special == LRNN_GOAL_SUB ? "-" : "mod";
        const bool has_result =
            l->special == LRNN_GOAL_ADD || l->special == LRNN_GOAL_SUB || l->special == LRNN_GOAL_MOD;
        if (has_result && !l->negated && l->terms[2].is_variable && l->terms[2].index == index) {
            report_warning(
                t->c->ctx, WARN_DOMAIN_ARITHMETIC, l->span,
                "'%s' takes only constants that the example has; to make new ones, write as in '%s = A %s B'",
                r->variables[index].name, r->variables[index].name, symbol);
            return;
        }
    }
}

static void check_variable(const linter *t, uint32_t index) {
    const variable *v = &t->rule->variables[index];
    const variable_use *use = &t->uses[index];
    if (strcmp(v->name, "_") == 0 || is_hyphenated(t, v))
        return;
    check_arithmetic(t, index);
    if (use->is_negated && !use->is_elsewhere) {
        report_warning(
            t->c->ctx, WARN_NEGATED_VARIABLE, v->span,
            "'%s' occurs only under '!', so one constant that fails is enough; to say \"for none\", write '_'",
            v->name);
        return;
    }
    if (use->count != 1 || v->name[0] == '_')
        return;
    const char *nearest = nearest_variable(t, index);
    if (!nearest && is_idiomatic_singleton(t, use))
        return;
    report_warning(t->c->ctx, WARN_SINGLETON_VARIABLE, v->span, "'%s' is used only once%s%s", v->name,
                   use->is_bound ? "" : ", so it ranges over all constants",
                   nearest ? did_you_mean(t->c->ctx, nearest)
                           : context_format(t->c->ctx, "; if that is meant, name it '_%s'", v->name));
}

/* The first weighted or softly negated literal from body[from] on, or NULL. */
static const expr *find_marked(const expr *e, uint32_t from, bool is_marked) {
    if (e->kind == EXPR_LITERAL)
        return is_marked && e->literal >= from ? e : NULL;
    is_marked |=
        e->kind == EXPR_WEIGHTED || (e->kind == EXPR_TRANSFORM && e->transform.kind == TRANSFORM_REVERSE &&
                                     e->inputs[0]->kind == EXPR_LITERAL && e->span.start == e->inputs[0]->span.start);
    const expr *found = NULL;
    for (uint32_t i = 0; i < e->input_count && !found; i++)
        found = find_marked(e->inputs[i], from, is_marked);
    return found;
}

/* Whether NeuraLogic misplaces the weights of the literals after this one. */
static bool shifts_weights(const rule *r, const literal *l) {
    if (!l->negated || !l->predicate)
        return !l->visible;
    const literal *next = l;
    while (next < r->body + r->body_count && !next->visible)
        next++;
    return next < r->body + r->body_count && next->predicate && strcmp(next->predicate->name, l->predicate->name) == 0;
}

static void check_shifted_weights(checker *c, const rule *r) {
    uint32_t first = 0;
    while (first < r->body_count && !shifts_weights(r, &r->body[first]))
        first++;
    const expr *marked = r->neuron ? find_marked(r->neuron, first, false) : NULL;
    if (!marked)
        return;
    report_warning(c->ctx, WARN_SHIFTED_WEIGHT, marked->span,
                   "NeuraLogic misplaces the weight or '~' of a literal that follows an invisible one, so its numbers "
                   "differ from these");
    report_note(c->ctx, r->body[first].span, "move this to the end of the body, and both agree");
}

static void lint_rule(checker *c, const rule *r) {
    if (!c->is_native && c->prog->preset != PRESET_FUZZY)
        check_shifted_weights(c, r);
    /* PyNeuraLogic's modules name their inner predicates so, and their users did not write these rules. */
    if (strstr(r->head.predicate->name, "__"))
        return;
    const linter t = {c, r, g_new0(variable_use, r->variable_count + 1)};
    for (uint32_t v = 0; v < r->variable_count; v++)
        t.uses[v].link = v;
    note_uses(t.uses, &r->head, HEAD);
    for (uint32_t i = 0; i < r->body_count; i++) {
        const literal *l = &r->body[i];
        note_uses(t.uses, l, i);
        if (l->tuples)
            note_uses(t.uses, &(literal){.arity = l->tuples->tuple_length, .terms = (term *)l->tuples->tuple}, i);
        for (uint32_t k = 0; l->tuples && k < l->tuples->body_count; k++)
            note_uses(t.uses, &l->tuples->body[k], i);
    }
    connect_elements(t.uses, r, r->neuron);
    for (uint32_t v = 0; v < r->variable_count; v++)
        check_variable(&t, v);
    check_connection(&t);
    g_free(t.uses);
}

static bool may_share_atom(const literal *a, const literal *b) {
    for (uint32_t i = 0; i < a->arity; i++)
        if (!a->terms[i].is_variable && !b->terms[i].is_variable && a->terms[i].index != b->terms[i].index)
            return false;
    return true;
}

static const char *head_pattern(context *ctx, const literal *head) {
    GString *pattern = g_string_new(NULL);
    for (uint32_t i = 0; i < head->arity; i++)
        g_string_append_printf(pattern, "%u ", head->terms[i].is_variable ? UINT32_MAX : head->terms[i].index);
    return context_take(ctx, pattern);
}

/* Whether the rule opens by naming its atoms. The listing of an embedding has such rules, and they replace a default
 * value on purpose. */
static bool names_its_atoms(const rule *r) {
    return r->body_count > 0 && !r->body[0].negated &&
           (r->body[0].special == LRNN_GOAL_IN || r->body[0].special == LRNN_GOAL_MAXCARD);
}

/* To stay linear, a rule is compared only with the one before it, the last general one, and one with the same head. */
static void check_overlap(checker *c, const predicate *p, GHashTable *by_pattern) {
    const rule *previous = NULL, *general = NULL;
    FOR_EACH (const rule, r, p->rules) {
        if (r->neuron || names_its_atoms(r))
            continue;
        const char *pattern = head_pattern(c->ctx, &r->head);
        const rule *rivals[] = {g_hash_table_lookup(by_pattern, pattern), previous, general};
        for (size_t k = 0; k < G_N_ELEMENTS(rivals); k++)
            if (rivals[k] && rivals[k]->weight != r->weight && may_share_atom(&rivals[k]->head, &r->head)) {
                report_warning(
                    c->ctx, WARN_OVERLAPPING_FACTS, r->span,
                    "this rule makes facts of '%s/%u', and replaces the value of any that an earlier one makes",
                    p->name, p->arity);
                report_note(c->ctx, rivals[k]->span, "the earlier rule");
                return;
            }
        g_hash_table_insert(by_pattern, (void *)pattern, (void *)r);
        previous = r;
        general = first_variable(&r->head) != UINT32_MAX ? r : general;
    }
}

void lint_program(checker *c) {
    FOR_EACH (const rule, r, c->prog->rules)
        lint_rule(c, r);
    GHashTable *by_pattern = context_map(c->ctx);
    for (guint i = 0; i < c->prog->predicates->len && c->prog->preset != PRESET_FUZZY; i++) {
        g_hash_table_remove_all(by_pattern);
        check_overlap(c, c->prog->predicates->pdata[i], by_pattern);
    }
}

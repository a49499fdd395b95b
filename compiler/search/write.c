/* Writes a theory as a template for people to read, with what each rule is worth:
 *
 *     % support 41 of 80, 40 of them true; without it, validation accuracy falls by 0.475
 *     5.812 eastbound(T) :- *has_car(T,C), *short(C), *closed(C).
 *
 * The template is in the fuzzy preset. There a rule with a weight and no visible literal adds just that weight to its
 * head's logit. So literals are hidden, but for those of a rule that counts. */
#include "search/fit.h"

#include "front/print.h"

#include <math.h>

/* ---- What each rule is worth ---- */

/* How far things get worse without a rule, once the other weights are trained again. */
typedef struct {
    clause clause;
    uint32_t target;          /* whose rule it is, or LRNN_NONE */
    const concept *invention; /* whose rule it is, or NULL */
    double weight;
    rule_support support; /* in an invention, it counts the atoms that the rule derives */
    bool is_measured;     /* false if time ran out */
    double score_fall;    /* on validation; NaN without any */
    double loss_rise;     /* in training */
} rule_effect;

typedef struct {
    search *s;
    const GPtrArray *theory;
    GPtrArray *whole;         /* the theory, scored as it stands */
    const GArray *inventions; /* their ids, rising */
    double score_count;
    GArray *effects;
} effect_meter;

/* Frees `reduced`. */
static void add_difference(rule_effect *effect, const effect_meter *m, guint index, rule_set *reduced) {
    rule_set *whole = m->whole->pdata[index];
    effect->score_fall +=
        (summarise(m->s, &whole, 1).score_sum - summarise(m->s, &reduced, 1).score_sum) / m->score_count;
    effect->loss_rise += reduced->loss - whole->loss;
    effect->is_measured = m->s->state == RUNNING;
    rule_set_free(reduced);
}

static void measure_target(effect_meter *m, guint index) {
    search *s = m->s;
    const rule_set *rules = m->theory->pdata[index];
    if (is_progress_due(s))
        show_progress(s, "measuring the rules of target %u of %u", index + 1, m->theory->len);
    table *t = has_time(s) ? table_of_clauses(s, target_at(s, index), rules->clauses) : NULL;
    g_ptr_array_add(m->whole, t ? fit_rules(t, rules->clauses, LRNN_NONE) : no_rules(s, target_at(s, index)));
    for (guint i = 0; i < rules->clauses->len; i++) {
        rule_effect effect = {clause_at(rules->clauses, i), index, .weight = g_array_index(rules->weights, double, i),
                              .support = g_array_index(rules->supports, rule_support, i)};
        g_autoptr(GArray) others = g_array_remove_index(g_array_copy(rules->clauses), i);
        if (t && has_time(s))
            add_difference(&effect, m, index,
                           has_recursion(rules->clauses) ? train_rules(s, target_at(s, index), others)
                                                         : fit_rules(t, rules->clauses, i));
        g_array_append_val(m->effects, effect);
    }
    g_clear_pointer(&t, table_free);
}

static void derive_inventions(const effect_meter *m) {
    FOR_EACH_VALUE (uint32_t, id, m->inventions) {
        concept *c = concept_at(m->s, id);
        const GArray *tuples = derive_self(m->s, c->clauses, c->arity);
        clear_concept(c);
        g_array_append_vals(c->tuples, tuples->data, tuples->len);
    }
}

static void measure_invention(effect_meter *m, concept *invention, guint index) {
    search *s = m->s;
    rule_effect effect = {clause_at(invention->clauses, index), LRNN_NONE, .invention = invention};
    derive_self(s, invention->clauses, invention->arity);
    candidate *derived = derive_clause(s, effect.clause, (join_scope){0});
    effect.support.count = derived->tuples->len;
    candidate_free(derived);
    g_array_remove_index(invention->clauses, index);
    derive_inventions(m);
    for (guint i = 0; i < m->whole->len && has_time(s); i++)
        add_difference(&effect, m, i, train_rules(s, target_at(s, i), sets_of(m->whole)[i]->clauses));
    effect.is_measured = s->state == RUNNING;
    g_array_insert_val(invention->clauses, index, effect.clause);
    derive_inventions(m);
    g_array_append_val(m->effects, effect);
}

static int compare_effects(const void *left, const void *right) {
    const rule_effect *a = left, *b = right;
    if (!a->is_measured || !b->is_measured)
        return ORDER(b->is_measured, a->is_measured);
    if (fabs(a->score_fall - b->score_fall) > 1e-9)
        return a->score_fall < b->score_fall ? 1 : -1;
    return ORDER(b->loss_rise, a->loss_rise);
}

/* Of rule_effect, the most important first: by the score, then by the loss. */
static GArray *measure_effects(search *s, const GPtrArray *theory, const GArray *inventions) {
    effect_meter m = {s, theory, new_theory(), inventions, 0, context_array(s->ctx, sizeof(rule_effect))};
    m.score_count = summarise(s, sets_of(theory), theory->len).score_count;
    for (guint i = 0; i < theory->len; i++)
        measure_target(&m, i);
    FOR_EACH_VALUE (uint32_t, id, inventions)
        for (guint i = 0; i < concept_at(s, id)->clauses->len; i++)
            measure_invention(&m, concept_at(s, id), i);
    g_ptr_array_unref(m.whole);
    g_array_sort(m.effects, compare_effects);
    return m.effects;
}

/* ---- The template ---- */

typedef struct {
    GString *out;
    search *s;
    const GPtrArray *theory;
    const char **names;    /* of the concepts */
    GPtrArray *thresholds; /* the definitions that the rules so far need */
} writer;

const char *unused_name(search *s, const char *wanted) {
    bool is_taken = false;
    FOR_EACH (const concept, given, s->given)
        is_taken |= g_str_equal(given->name, wanted);
    FOR_EACH (const listed_atoms, asked, s->data->queries)
        is_taken |= g_str_equal(asked->name, wanted);
    return is_taken ? unused_name(s, context_format(s->ctx, "%s_", wanted)) : wanted;
}

/* Such as "(X1,X2)". */
static const char *plain_arguments(context *ctx, uint32_t arity) {
    GString *text = g_string_new(NULL);
    for (uint32_t i = 0; i < arity; i++)
        g_string_append_printf(text, "%sX%u%s", i ? "," : "(", i + 1, i + 1 == arity ? ")" : "");
    return context_take(ctx, text);
}

/* Truth does not depend on values, so a threshold is a predicate whose value is 0 or 1. Returns its name. */
static const char *define_threshold(const writer *w, const concept *read, threshold t) {
    context *ctx = w->s->ctx;
    g_autoptr(GString) name = g_string_new(read->name), text = g_string_new(NULL);
    if (read->has_vectors)
        g_string_append_printf(name, "[%u]", t.element);
    print_number(g_string_append(name, t.sign > 0 ? " > " : " < "), t.cut, true);
    const char *unused = unused_name(w->s, context_format(ctx, "%s", name->str));
    const char *arguments = plain_arguments(ctx, read->arity);
    print_body_predicate(text, unused);
    g_string_append_printf(text, "%s :- %s%s", arguments, t.sign > 0 ? "" : "<-1> ", read->has_vectors ? "slice(" : "");
    print_body_predicate(text, read->name);
    g_string_append(text, arguments);
    if (read->has_vectors)
        g_string_append_printf(text, ", rows=[%u,%u])", t.element, t.element + 1);
    print_number(g_string_append(text, ", <"), t.cut == 0 ? 0 : -t.sign * (double)t.cut, true);
    g_string_append(text, ">. [combination=sum, transformation=signum]\n");
    g_autoptr(GString) shape = g_string_new(NULL);
    print_body_predicate(shape, read->name);
    g_string_append_printf(shape, "/%u [shape=%u]\n", read->arity, read->value_size);
    const char *lines[] = {text->str, read->has_vectors ? shape->str : NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++)
        if (lines[i] && !g_ptr_array_find_with_equal_func(w->thresholds, lines[i], g_str_equal, NULL))
            g_ptr_array_add(w->thresholds, (void *)context_format(ctx, "%s", lines[i]));
    return unused;
}

static void write_arguments(const writer *w, clause c, const form_literal *l) {
    for (uint32_t i = 0; i < l->arity; i++) {
        const uint32_t slot = l->arguments[i];
        g_string_append(w->out, i ? "," : "(");
        if (c.form->variables[slot])
            g_string_append(w->out, c.form->variables[slot]);
        else
            print_constant(w->out, constant_name(w->s->data, slot_value(c, slot)));
    }
    g_string_append(w->out, l->arity ? ")" : "");
}

/* Two metavariables may have taken the same value. */
static bool is_repeat(clause c, uint32_t index) {
    const form_literal *l = &c.form->body[index];
    for (uint32_t i = 0; i < index && !l->special; i++) {
        const form_literal *earlier = &c.form->body[i];
        bool is_same = concept_read(c, i) == concept_read(c, index) && earlier->is_negated == l->is_negated &&
                       !l->threshold.sign && !earlier->threshold.sign;
        for (uint32_t k = 0; k < l->arity && is_same; k++)
            is_same = earlier->arguments[k] == l->arguments[k] ||
                      (!c.form->variables[l->arguments[k]] &&
                       slot_value(c, earlier->arguments[k]) == slot_value(c, l->arguments[k]));
        if (is_same)
            return true;
    }
    return false;
}

static void write_clause(const writer *w, const char *head, clause c) {
    print_body_predicate(w->out, head);
    write_arguments(w, c, &c.form->head);
    uint32_t written = 0, thresholds = 0;
    for (uint32_t i = 0; i < c.form->body_count; i++) {
        const form_literal *l = &c.form->body[i];
        const uint32_t id = concept_read(c, i);
        if (is_repeat(c, i) || (!l->special && id != SELF && !w->names[id]))
            continue;
        const bool is_hidden = l->special ? lrnn_is_eval(l->special) : !c.form->counts && !l->threshold.sign;
        g_string_append_printf(w->out, "%s%s", written++ ? ", " : " :- ", l->is_negated ? "!" : is_hidden ? "*" : "");
        thresholds += l->threshold.sign != 0;
        if (l->special)
            g_string_append_printf(w->out, "@%s", special_name(l->special));
        else if (l->threshold.sign)
            print_body_predicate(w->out, define_threshold(w, concept_at(w->s, id), l->threshold));
        else
            print_body_predicate(w->out, id == SELF ? head : w->names[id]);
        write_arguments(w, c, l);
    }
    g_string_append(w->out, c.form->counts   ? ". [aggregation=count]\n"
                            : thresholds > 1 ? ". [combination=min, transformation=identity]\n"
                                             : ".\n");
}

/* With targets of -1 and 1 the logit is halved: tanh(x / 2) is the sigmoid of x, stretched to run from -1 to 1. */
static void write_weight(const writer *w, double logit, char after) {
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(text, sizeof text, w->s->task == LRNN_REGRESSION ? "%.7g" : "%.4g",
                    w->s->has_minus_ones ? logit / 2 : logit);
    g_string_append_printf(w->out, "%s%c", text, after);
}

static void write_rule(const writer *w, const rule_effect *e) {
    if (e->invention && e->is_measured)
        g_string_append_printf(w->out, "%% derives %u atom%s", e->support.count, e->support.count == 1 ? "" : "s");
    else if (!e->invention)
        g_string_append_printf(w->out, "%% support %u of %u", e->support.count,
                               sets_of(w->theory)[e->target]->query_count);
    if (!e->invention && w->s->task != LRNN_REGRESSION && !target_at(w->s, e->target)->is_closed)
        g_string_append_printf(w->out, ", %u of them true", e->support.true_count);
    if (!e->is_measured)
        g_string_append(w->out, e->invention ? "" : "\n");
    else if (isnan(e->score_fall))
        g_string_append_printf(w->out, "; without it, the training loss rises by %.3g\n", e->loss_rise);
    else
        g_string_append_printf(w->out, "; without it, validation %s %s by %.*f\n", score_name(w->s),
                               e->score_fall < -1e-9 ? "rises" : "falls", w->theory->len > 1 ? 4 : 3,
                               fabs(e->score_fall));
    if (!e->invention)
        write_weight(w, e->weight, ' ');
    write_clause(w, e->invention ? w->names[e->invention->id] : target_at(w->s, e->target)->atoms->name, e->clause);
}

/* An atom that no rule derives has the value 0. Where that is not the right class or rank, a fact derives them all. */
static bool needs_default(const search *s, const rule_set *rules) {
    bool is_needed =
        s->vector_targets->len > 0 || s->task == LRNN_REGRESSION || rules->offset >= 0 || rules->clauses->len == 0;
    for (guint i = 0; i < rules->clauses->len; i++)
        is_needed |= g_array_index(rules->weights, double, i) <= 0 || clause_at(rules->clauses, i).form->counts;
    return is_needed;
}

static void write_offset(const writer *w, const listed_atoms *asked, const rule_set *rules) {
    if (needs_default(w->s, rules)) {
        write_weight(w, rules->offset, ' ');
        print_body_predicate(w->out, asked->name);
        for (uint32_t i = 0; i < asked->arity; i++)
            g_string_append(w->out, i ? ",_" : "(_");
        g_string_append(w->out, asked->arity ? ").\n" : ".\n");
    } else {
        print_body_predicate(w->out, asked->name);
        g_string_append_printf(w->out, "/%u ", asked->arity);
        write_weight(w, rules->offset, '\n');
    }
    if (w->s->task != LRNN_REGRESSION && !w->s->has_minus_ones)
        return;
    print_body_predicate(w->out, asked->name);
    g_string_append_printf(w->out, "/%u [transformation=%s]\n", asked->arity,
                           w->s->has_minus_ones ? "tanh" : "identity");
}

static void write_definition(const writer *w, const concept *c, const program *prog) {
    FOR_EACH (const fact, stated, c->written->facts) {
        const literal *atom = &stated->atom;
        print_body_predicate(w->out, c->name);
        for (uint32_t k = 0; k < atom->arity; k++)
            print_constant(g_string_append(w->out, k ? "," : "("),
                           ((const constant *)prog->constants->pdata[atom->terms[k].index])->name);
        g_string_append(w->out, atom->arity ? ").\n" : ".\n");
    }
    FOR_EACH_VALUE (clause, defining, c->clauses)
        write_clause(w, c->name, defining);
}

static writer writer_new(GString *out, search *s) {
    const writer w = {out, s, .names = context_new(s->ctx, const char *, s->concepts->len),
                      .thresholds = context_list(s->ctx)};
    FOR_EACH (const concept, given, s->given)
        w.names[given->id] = given->name;
    return w;
}

void write_background(GString *out, search *s, const GArray *ids, const program *prog) {
    const writer w = writer_new(out, s);
    if (count_inventions(s, ids) < ids->len)
        g_string_append(out, "\n% Background knowledge.\n");
    FOR_EACH_VALUE (uint32_t, id, ids)
        if (concept_at(s, id)->name)
            write_definition(&w, concept_at(s, id), prog);
}

static void write_vector(const writer *w, const listed_atoms *whole) {
    const char *arguments = plain_arguments(w->s->ctx, whole->arity);
    print_body_predicate(w->out, whole->name);
    g_string_append_printf(w->out, "%s :- concat(", arguments);
    for (uint32_t element = 0; element < lrnn_size(whole->shape); element++) {
        print_body_predicate(g_string_append(w->out, element ? ", " : ""), element_name(w->s, whole, element));
        g_string_append(w->out, arguments);
    }
    g_string_append(w->out, "). [transformation=identity]\n");
}

static void write_helpers(const writer *w) {
    FOR_EACH (const listed_atoms, whole, w->s->vector_targets)
        write_vector(w, whole);
    FOR_EACH (const char, line, w->thresholds)
        g_string_append_printf(w->out, "%s%s", line_at ? "" : "\n% Thresholds, which are 1 or 0.\n", line);
    FOR_EACH_VALUE (uint32_t, id, w->s->classes) {
        g_string_append(w->out, id_at ? " " : "\n% Constants that the queries have, and the facts may lack.\n");
        print_constant(g_string_append_c(g_string_append(w->out, unused_name(w->s, "class")), '('),
                       constant_name(w->s->data, id));
        g_string_append(w->out, id_at + 1 < w->s->classes->len ? ")." : ").\n");
    }
}

/* Returns the ids of the inventions among the needs, rising. */
static const GArray *name_concepts(writer *w, const GArray *needs) {
    search *s = w->s;
    GArray *inventions = context_array(s->ctx, sizeof(uint32_t));
    GHashTable *taken = context_map(s->ctx);
    FOR_EACH (const concept, given, s->given)
        g_hash_table_add(taken, (void *)given->name);
    for (uint32_t id = 0; id < s->concepts->len; id++)
        if (!concept_at(s, id)->name && has_word(needs, id))
            w->names[id] = invented_name(s->data, taken, g_array_append_val(inventions, id)->len);
    return inventions;
}

static void write_header(GString *out, search *s, const GPtrArray *theory) {
    g_autoptr(GPtrArray) bare = new_theory();
    for (guint i = 0; i < theory->len; i++)
        g_ptr_array_add(bare, no_rules(s, target_at(s, i)));
    const theory_summary baseline = summarise(s, sets_of(bare), bare->len);
    g_string_append_printf(out, "%% Found by lrnnc learn, with seed %u: %s", s->options.seed,
                           describe_theory(s, theory));
    if (baseline.score_count > 0 && (s->data->has_validation || !summarise(s, sets_of(theory), theory->len).is_exact))
        g_string_append_printf(out, ", against %.3f with no rule", baseline.score_sum / baseline.score_count);
    g_string_append(out, ".\n[preset=fuzzy]\n\n");
}

void write_theory(GString *out, search *s, const GPtrArray *theory, const program *prog) {
    writer w = writer_new(out, s);
    w.theory = theory;
    GArray *needs = context_array(s->ctx, sizeof(uint32_t));
    FOR_EACH (const rule_set, rules, theory)
        list_needs(needs, s, all_of(rules->clauses));
    const GArray *inventions = name_concepts(&w, needs);
    write_header(out, s, theory);
    const GArray *effects = measure_effects(s, theory, inventions);
    for (guint i = 0; i < effects->len; i++)
        write_rule(&w, &g_array_index(effects, rule_effect, i));
    g_string_append_printf(out, "%s%% What the rules add to.\n", effects->len ? "\n" : "");
    for (guint i = 0; i < theory->len; i++)
        write_offset(&w, target_at(s, i)->atoms, theory->pdata[i]);
    write_helpers(&w);
    write_background(out, s, needs, prog);
}

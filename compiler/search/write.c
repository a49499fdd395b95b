/* The template is in the fuzzy preset. There a rule with a weight and no visible literal adds just that weight to its
 * head's logit, so literals are hidden, but for those of a rule that counts. */
#include "search/write.h"

#include "base/text.h"
#include "front/print.h"
#include "search/effects.h"
#include "search/rounds.h"

#include <math.h>

typedef struct {
    GString *out;
    search *s;
    const GPtrArray *theory;
    const char **names; /* of the concepts */
} writer;

static void write_name(const writer *w, const char *name) {
    if (is_function_name(name) || g_str_equal(name, "import"))
        g_string_append_printf(w->out, "'%s'", name);
    else
        print_predicate_name(w->out, name);
}

static void write_arguments(const writer *w, clause c, const form_literal *l) {
    for (uint32_t i = 0; i < l->arity; i++) {
        const uint32_t slot = l->arguments[i];
        g_string_append(w->out, i ? "," : "(");
        if (c.form->variables[slot])
            g_string_append(w->out, c.form->variables[slot]);
        else
            print_constant(w->out, constant_name(w->s->ev, slot_value(c, slot)));
    }
    g_string_append(w->out, l->arity ? ")" : "");
}

/* Two metavariables may have taken the same value. */
static bool is_repeat(clause c, uint32_t index) {
    const form_literal *l = &c.form->body[index];
    for (uint32_t i = 0; i < index && !l->special; i++) {
        const form_literal *earlier = &c.form->body[i];
        bool is_same = concept_read(c, i) == concept_read(c, index) && earlier->is_negated == l->is_negated;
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
    write_name(w, head);
    write_arguments(w, c, &c.form->head);
    for (uint32_t i = 0; i < c.form->body_count; i++) {
        const form_literal *l = &c.form->body[i];
        if (is_repeat(c, i))
            continue;
        const bool is_hidden = l->special ? l->special >= SPECIAL_ADD_EVAL : !c.form->counts;
        g_string_append_printf(w->out, "%s%s", i ? ", " : " :- ", l->is_negated ? "!" : is_hidden ? "*" : "");
        if (l->special)
            g_string_append_printf(w->out, "@%s", special_name(l->special));
        else
            write_name(w, concept_read(c, i) == SELF ? head : w->names[concept_read(c, i)]);
        write_arguments(w, c, l);
    }
    g_string_append(w->out, c.form->counts ? ". [aggregation=count]" : ".");
}

/* tanh(x / 2) is the sigmoid of x, stretched to run from -1 to 1. */
static void write_weight(const writer *w, double logit) {
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(text, sizeof text, w->s->goal == GOAL_VALUES ? "%.7g" : "%.4g",
                    w->s->has_minus_ones ? logit / 2 : logit);
    g_string_append(w->out, text);
}

static void write_rule(const writer *w, const rule_effect *e) {
    if (e->invention)
        g_string_append_printf(w->out, "%% derives %u atom%s", e->support.count, e->support.count == 1 ? "" : "s");
    else
        g_string_append_printf(w->out, "%% support %u of %u", e->support.count,
                               ((const rule_set *)w->theory->pdata[e->target])->query_count);
    if (!e->invention && w->s->goal != GOAL_VALUES && !target_at(w->s, e->target)->is_closed)
        g_string_append_printf(w->out, ", %u of them true", e->support.true_count);
    if (isnan(e->score_fall))
        g_string_append_printf(w->out, "; without it, the training loss rises by %.3g\n", e->loss_rise);
    else
        g_string_append_printf(w->out, "; without it, validation %s %s by %.*f\n", score_name(w->s),
                               e->score_fall < -1e-9 ? "rises" : "falls", w->theory->len > 1 ? 4 : 3,
                               fabs(e->score_fall));
    if (!e->invention) {
        write_weight(w, e->weight);
        g_string_append_c(w->out, ' ');
    }
    write_clause(w, e->invention ? w->names[e->invention->id] : target_at(w->s, e->target)->atoms->name, e->clause);
    g_string_append_c(w->out, '\n');
}

/* An atom that no rule derives has the value 0. Where that is not the right class or rank, a fact derives them all. */
static bool needs_default(const search *s, const rule_set *rules) {
    bool is_needed = s->goal == GOAL_VALUES || rules->offset >= 0 || rules->clauses->len == 0;
    for (guint i = 0; i < rules->clauses->len; i++)
        is_needed |= g_array_index(rules->weights, double, i) <= 0 || clause_at(rules->clauses, i).form->counts;
    return is_needed;
}

static void write_offset(const writer *w, const listed_atoms *asked, const rule_set *rules) {
    if (needs_default(w->s, rules)) {
        write_weight(w, rules->offset);
        g_string_append_c(w->out, ' ');
        write_name(w, asked->name);
        for (uint32_t i = 0; i < asked->arity; i++)
            g_string_append(w->out, i ? ",_" : "(_");
        g_string_append(w->out, asked->arity ? ").\n" : ".\n");
    } else {
        write_name(w, asked->name);
        g_string_append_printf(w->out, "/%u ", asked->arity);
        write_weight(w, rules->offset);
        g_string_append_c(w->out, '\n');
    }
    if (w->s->goal != GOAL_VALUES && !w->s->has_minus_ones)
        return;
    write_name(w, asked->name);
    g_string_append_printf(w->out, "/%u [transformation=%s]\n", asked->arity,
                           w->s->has_minus_ones ? "tanh" : "identity");
}

static void write_background(const writer *w, const concept *c, const program *prog) {
    for (guint i = 0; i < c->written->facts->len; i++) {
        const literal *atom = &((const fact *)c->written->facts->pdata[i])->atom;
        write_name(w, c->name);
        for (uint32_t k = 0; k < atom->arity; k++)
            print_constant(g_string_append(w->out, k ? "," : "("),
                           ((const constant *)prog->constants->pdata[atom->terms[k].index])->name);
        g_string_append(w->out, atom->arity ? ").\n" : ".\n");
    }
    for (guint i = 0; i < c->clauses->len; i++) {
        write_clause(w, c->name, clause_at(c->clauses, i));
        g_string_append_c(w->out, '\n');
    }
}

static void name_concepts(writer *w, const GArray *needs) {
    search *s = w->s;
    GHashTable *taken = context_map(s->ctx);
    for (guint i = 0; i < s->given->len; i++) {
        const concept *given = s->given->pdata[i];
        g_hash_table_add(taken, (void *)(w->names[given->id] = given->name));
    }
    for (uint32_t id = 0, number = 0; id < s->concepts->len; id++)
        if (!concept_at(s, id)->name && has_word(needs, id))
            w->names[id] = invented_name(s->ev, taken, ++number);
}

static void write_header(GString *out, search *s, const GPtrArray *theory) {
    GPtrArray *bare = new_theory();
    for (guint i = 0; i < theory->len; i++)
        g_ptr_array_add(bare, train_rules(s, target_at(s, i), context_array(s->ctx, sizeof(clause))));
    const score_total baseline = total_score((rule_set **)bare->pdata, bare->len);
    g_ptr_array_unref(bare);
    g_string_append_printf(out, "%% Found by lrnnc learn, with seed %u: %s", s->options.seed,
                           describe_theory(s, theory));
    if (baseline.count > 0)
        g_string_append_printf(out, ", against %.3f with no rule", baseline.sum / baseline.count);
    g_string_append(out, ".\n[preset=fuzzy]\n\n");
}

void write_theory(GString *out, search *s, const GPtrArray *theory, const program *prog) {
    writer w = {out, s, theory, context_new(s->ctx, const char *, s->concepts->len)};
    GArray *needs = context_array(s->ctx, sizeof(uint32_t));
    for (guint i = 0; i < theory->len; i++) {
        const GArray *clauses = ((const rule_set *)theory->pdata[i])->clauses;
        for (guint k = 0; k < clauses->len; k++)
            list_needs(needs, s, clause_at(clauses, k));
    }
    name_concepts(&w, needs);
    write_header(out, s, theory);
    const GArray *effects = measure_effects(s, theory, needs);
    for (guint i = 0; i < effects->len; i++)
        write_rule(&w, &g_array_index(effects, rule_effect, i));
    g_string_append_printf(out, "%s%% What the rules add to.\n", effects->len ? "\n" : "");
    for (guint i = 0; i < theory->len; i++)
        write_offset(&w, target_at(s, i)->atoms, theory->pdata[i]);
    if (count_inventions(s, needs) < needs->len)
        g_string_append(out, "\n% Background knowledge.\n");
    for (guint i = 0; i < needs->len; i++)
        if (concept_at(s, word_at(needs, i))->name)
            write_background(&w, concept_at(s, word_at(needs, i)), prog);
}

/* A checked program in words: a line for each rule and each predicate, with every function spelt out.
 *
 * These lines are the signature that ties a weights file to its template. They leave out what does not change the
 * meaning of learned weights: the names of variables, and where learnable weights start. */
#include "front/print.h"

enum { DIGEST_LENGTH = 12 };

typedef struct {
    GString *out;
    const program *prog;
    const rule *rule;
} describer;

static const rule no_rule;

/* As floats, so that the precision of a model does not matter. */
static void digest_values(GChecksum *digest, const weight *w) {
    for (uint32_t i = 0; w->values && i < lrnn_size(w->shape); i++) {
        const union {
            float real;
            guint32 bits;
        } element = {(float)w->values[i] + 0.0F};
        const guint32 bytes = GUINT32_TO_LE(element.bits);
        g_checksum_update(digest, (const guchar *)&bytes, sizeof bytes);
    }
}

static void print_digest(GString *out, GChecksum *digest) {
    g_string_append_printf(out, "#%.*s", DIGEST_LENGTH, g_checksum_get_string(digest));
    g_checksum_free(digest);
}

static void describe_weight(GString *out, const weight *w) {
    if (w->written_name)
        g_string_append_printf(out, "$%s=", w->written_name);
    g_string_append(out, w->learnable ? "" : "<");
    if (!w->learnable && w->values && is_scalar(w->shape)) {
        print_number(out, w->values[0], true);
    } else {
        g_string_append_printf(out, w->shape.cols == 1 ? "{%u}" : "{%u,%u}", w->shape.rows, w->shape.cols);
        if (!w->learnable && w->values) {
            GChecksum *digest = g_checksum_new(G_CHECKSUM_SHA256);
            digest_values(digest, w);
            print_digest(out, digest);
        }
    }
    g_string_append(out, w->learnable ? "" : ">");
}

static void describe_term(const describer *d, term t, bool is_negated) {
    if (t.is_variable) {
        const variable *v = &d->rule->variables[t.index];
        /* Under "!" an anonymous variable means "for none". */
        g_string_append_printf(d->out, "%s%s%sV%u", v->type ? v->type : "", v->type ? ":" : "",
                               is_negated && g_str_equal(v->name, "_") ? "_" : "", t.index + 1);
        return;
    }
    const constant *k = d->prog->constants->pdata[t.index];
    if (k->type)
        g_string_append_printf(d->out, "%s:", k->type);
    print_constant(d->out, k->name);
}

static void describe_literal(const describer *d, const literal *l);

static void describe_formula(const describer *d, const literal *l) {
    const term *next = l->terms;
    for (const char *at = l->text; *at; at++)
        if (*at == '_')
            describe_term(d, *next++, false);
        else
            g_string_append_c(d->out, *at);
}

static void describe_aggregate(const describer *d, const literal *l) {
    const rule *tuples = l->tuples;
    if (tuples->fold == LRNN_FOLD_TOP) {
        g_string_append_printf(d->out, "top(%u)", tuples->most_results);
    } else {
        describe_term(d, l->terms[0], false);
        g_string_append_printf(d->out, " = %s", fold_name(tuples->fold));
    }
    for (uint32_t i = 0; i < tuples->tuple_length; i++) {
        g_string_append(d->out, i ? "," : "{");
        describe_term(d, tuples->tuple[i], false);
    }
    for (uint32_t i = 0; i < tuples->body_count; i++) {
        g_string_append(d->out, i ? ", " : " : ");
        describe_literal(d, &tuples->body[i]);
    }
    g_string_append_c(d->out, '}');
}

static void describe_literal(const describer *d, const literal *l) {
    if (l->formula || l->tuples) {
        (l->formula ? describe_formula : describe_aggregate)(d, l);
        return;
    }
    if (l->negated)
        g_string_append_c(d->out, '!');
    else if (!l->visible && (l->predicate || lrnn_is_eval(l->special)))
        g_string_append_c(d->out, '*');
    if (l->predicate)
        print_predicate_name(d->out, l->predicate->name);
    else
        g_string_append_printf(d->out, "@%s", special_name(l->special));
    for (uint32_t i = 0; i < l->arity; i++) {
        g_string_append(d->out, i ? "," : "(");
        describe_term(d, l->terms[i], l->negated);
    }
    g_string_append(d->out, l->arity ? ")" : "");
}

static void describe_expr(const describer *d, const expr *e) {
    if (e->kind == EXPR_LITERAL) {
        describe_literal(d, &d->rule->body[e->literal]);
    } else if (e->kind == EXPR_NUMBER) {
        g_string_append_c(d->out, '<');
        print_number(d->out, e->number, true);
        g_string_append_c(d->out, '>');
    } else if (e->weight) {
        describe_weight(d->out, e->weight);
    } else if (e->kind == EXPR_TRANSFORM) {
        print_transform(d->out, &e->transform);
    } else {
        g_string_append(d->out, e->kind == EXPR_ELEMENT ? "element" : combination_name(e->combination));
    }
    for (uint32_t i = 0; i < e->input_count; i++) {
        g_string_append(d->out, e->weight ? " " : i ? ", " : "(");
        describe_expr(d, e->inputs[i]);
    }
    g_string_append(d->out, e->input_count && !e->weight ? ")" : "");
}

static void describe_aggregation(const describer *d, const rule *r) {
    g_string_append_printf(d->out, " [%s", aggregation_name(r->aggregation));
    for (uint32_t i = 0; r->softmax_over && i < r->head.arity; i++)
        if (r->softmax_over[i])
            g_string_append_printf(d->out, " V%u", r->head.terms[i].index + 1);
    g_string_append(d->out, r->duplicate_groundings ? ", duplicate_grounding]" : "]");
}

static void describe_rule(GString *out, const program *prog, const rule *r, uint32_t rank) {
    const describer d = {out, prog, r};
    g_string_append_printf(out, "rule %u: ", rank);
    if (r->weight) {
        describe_weight(out, r->weight);
        g_string_append(out, r->weight->per_atom ? " @" : " ");
    } else if (!r->neuron && (!r->head.predicate->offset || r->head.predicate->offset_is_implied)) {
        g_string_append(out, "<1> ");
    }
    describe_literal(&d, &r->head);
    const char *separator = " :- ";
    if (r->neuron) {
        g_string_append(out, separator);
        describe_expr(&d, r->neuron);
        separator = ", ";
    }
    for (const literal *l = r->body; l < r->body + r->body_count; l++)
        if (!l->visible) {
            g_string_append(out, separator);
            describe_literal(&d, l);
            separator = ", ";
        }
    g_string_append_c(out, '.');
    if (r->neuron)
        describe_aggregation(&d, r);
}

/* There may be very many, so they share a digest. A learnable fact is named by its tensor, unless that has a `$name`.
 */
static void describe_facts(GString *out, const program *prog, const predicate *p) {
    GChecksum *digest = g_checksum_new(G_CHECKSUM_SHA256);
    const describer d = {g_string_new(NULL), prog, &no_rule};
    uint32_t count = 0;
    for (guint i = 0; i < p->facts->len; i++) {
        const fact *f = p->facts->pdata[i];
        if (f->weight && f->weight->learnable && !f->weight->written_name)
            continue;
        g_string_truncate(d.out, 0);
        if (f->weight)
            describe_weight(d.out, f->weight);
        describe_literal(&d, &f->atom);
        g_checksum_update(digest, (const guchar *)d.out->str, (gssize)d.out->len + 1);
        count++;
    }
    g_string_free(d.out, true);
    if (count == 0) {
        g_checksum_free(digest);
        return;
    }
    g_string_append_printf(out, ", %u fact%s ", count, count == 1 ? "" : "s");
    print_digest(out, digest);
}

static void describe_predicate(GString *out, const program *prog, const predicate *p) {
    print_predicate_name(out, p->name);
    g_string_append_printf(out, "/%u: shape ", p->arity);
    print_shape(out, p->shape);
    if (p->rules->len > 0 || p->is_disjunction) {
        g_string_append(out, ", ");
        print_transform(out, &p->transform);
        g_string_append_printf(out, " of %s", combination_name(p->combination));
    }
    if (p->offset) {
        g_string_append(out, ", offset ");
        describe_expr(&(describer){out, prog, &no_rule}, p->offset);
    }
    describe_facts(out, prog, p);
}

void write_signature(checker *c) {
    program *prog = c->prog;
    prog->signature = context_format(c->ctx, "preset %s%s", preset_name(prog->preset),
                                     prog->averages_sets ? ", mean of answer sets" : "");
    FOR_EACH (predicate, p, prog->predicates) {
        if (is_input(p) && (is_scalar(p->shape) || !notes_of(c, p)->is_read_for_value))
            continue;
        GString *line = g_string_new(NULL);
        describe_predicate(line, prog, p);
        p->signature = context_take(c->ctx, line);
        FOR_EACH (rule, r, p->rules) {
            line = g_string_new(NULL);
            describe_rule(line, prog, r, r_at + 1);
            r->signature = context_take(c->ctx, line);
        }
    }
}

void print_signature(GString *out, const program *prog) {
    g_string_append(out, prog->signature);
    FOR_EACH (predicate, p, prog->predicates) {
        if (p->signature)
            g_string_append_printf(out, "\n%s", p->signature);
        FOR_EACH (rule, r, p->rules) {
            g_string_append_printf(out, "\n%s", r->signature);
        }
    }
}

void print_program(GString *out, const program *prog) {
    print_signature(out, prog);
    g_string_append_c(out, '\n');
    for (guint i = 0; i < prog->weights->len; i++) {
        const weight *w = prog->weights->pdata[i];
        g_string_append_printf(out, "weight %s: ", w->name);
        print_shape(out, w->shape);
        g_string_append_printf(out, "%s%s", w->learnable ? "" : ", fixed", w->per_atom ? ", per atom" : "");
        if (!w->values)
            g_string_append_printf(out, ", random within %.3g", w->bound);
        g_string_append_c(out, '\n');
    }
}

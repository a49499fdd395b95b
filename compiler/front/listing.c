/* The template as `./model weights` prints it, with a gap for each weight. It must compile again with no options, so
 * it states what options, imports and the preset supplied. */
#include "front/print.h"

typedef struct {
    checker *c;
    printer printer;
    const kept_statement *kept; /* the one being listed */
    guint claimed;              /* pieces whose statement is known */
} lister;

static void end_piece(lister *l, weight *w, const char **parts) {
    const listing_piece piece = {.text = context_format(l->c->ctx, "%s", l->printer.out->str), w, parts};
    g_array_append_val(l->c->prog->listing, piece);
    g_string_truncate(l->printer.out, 0);
}

/* No piece spans two statements, so that `prune` can leave any out. */
static void end_statement(lister *l, const predicate *p, const rule *r) {
    if (l->printer.out->len > 0)
        end_piece(l, NULL, NULL);
    for (GArray *pieces = l->c->prog->listing; l->claimed < pieces->len; l->claimed++) {
        g_array_index(pieces, listing_piece, l->claimed).rule = r;
        g_array_index(pieces, listing_piece, l->claimed).predicate = p;
    }
}

static void list_weight(lister *l, weight *w) {
    if (w->written_name)
        g_string_append_printf(l->printer.out, "$%s=", w->written_name);
    g_string_append(l->printer.out, w->learnable ? "" : "<");
    end_piece(l, w, NULL);
    g_string_append(l->printer.out, w->learnable ? "" : ">");
}

static weight *weight_of(const lister *l, const ast_value *value) {
    if (value->name)
        return find_named_weight(l->c, value->name);
    if (l->kept->fact)
        return value == l->kept->statement->head->value ? l->kept->fact->weight : NULL;
    return g_hash_table_lookup(l->kept->weights, value);
}

static bool list_value(printer *p, const ast_value *value) {
    lister *l = p->user;
    weight *w = weight_of(l, value);
    if (w)
        list_weight(l, w);
    return w != NULL;
}

static bool binds(const rule *r, uint32_t variable_index) {
    for (const literal *l = r->body; l < r->body + r->body_count; l++)
        for (uint32_t i = 0; i < l->arity && l->predicate && !l->negated; i++)
            if (l->terms[i].is_variable && l->terms[i].index == variable_index)
                return true;
    return false;
}

/* Every atom of an embedding repeats the body, so the body's weights are shared by name. */
static bool list_shared_value(printer *p, const ast_value *value) {
    const weight *w = weight_of(p->user, value);
    if (!w)
        return false;
    if (w->written_name)
        g_string_append_printf(p->out, "$%s=", w->written_name);
    else
        g_string_append_printf(p->out, "$_%u=", w->id);
    g_string_append_c(p->out, '0');
    return true;
}

static void list_head_variables(lister *l, const rule *r, const ast_node *atom) {
    GString *out = l->printer.out;
    print_predicate_name(out, atom->text);
    uint32_t i = 0;
    AST_EACH (argument, atom->children) {
        g_string_append(out, i ? ", " : "(");
        const term t = r->head.terms[i++];
        if (t.is_variable && g_str_equal(r->variables[t.index].name, "_"))
            g_string_append_printf(out, "%s%s_argument%u", argument->kind == AST_TYPED ? argument->text : "",
                                   argument->kind == AST_TYPED ? ":" : "", i);
        else
            print_node(&l->printer, argument);
    }
    g_string_append(out, i ? ")" : "");
}

/* Opens a test that the head's argument is the constant that follows. Unlike `@in`, `@maxcard` keeps a variable that
 * no literal binds within the domain. */
static void list_argument_test(lister *l, const rule *r, uint32_t index) {
    GString *out = l->printer.out;
    const term t = r->head.terms[index];
    g_string_append(out, !t.is_variable || binds(r, t.index) ? "@in(" : "@maxcard(1, ");
    if (!t.is_variable)
        print_constant(out, ((const constant *)l->c->prog->constants->pdata[t.index])->name);
    else if (g_str_equal(r->variables[t.index].name, "_"))
        g_string_append_printf(out, "_argument%u", index + 1);
    else
        g_string_append(out, r->variables[t.index].name);
    g_string_append(out, ", ");
}

/* The first use of a name decides its value, so a rule that never fires gives the body's weights theirs. */
static void list_shared_weights(lister *l, const rule *r, const expr *e) {
    if (e->weight) {
        GString *out = l->printer.out;
        g_string_append_printf(out, "embedding_weights%u :- ", r->id + 1);
        if (!e->weight->written_name)
            g_string_append_printf(out, "$_%u=", e->weight->id);
        list_weight(l, e->weight);
        g_string_append(out, " @add_eval(0, 0), @false. [aggregation=count]\n");
    }
    for (uint32_t i = 0; i < e->input_count; i++)
        list_shared_weights(l, r, e->inputs[i]);
}

/* An atom that training never saw has the weight zero. A rule with that weight derives them all, and leaves the others
 * as they are: their own rules replace its facts, or are added to what it gives. */
static void list_unseen_atoms(lister *l, const rule *r, const ast_statement *statement) {
    GString *out = l->printer.out;
    const bool is_an_input = r->neuron || l->c->prog->preset == PRESET_FUZZY;
    if (is_an_input && notes_of(l->c, r->head.predicate)->settings.combination != COMBINE_SUM)
        return;
    const lrnn_shape shape = r->weight->shape;
    g_string_append_printf(out,
                           is_scalar(shape)  ? "0 "
                           : shape.cols == 1 ? "[%u|] "
                                             : "[%u,%u|] ",
                           shape.rows, shape.cols);
    const bool has_body = statement->kind == STATEMENT_RULE;
    list_head_variables(l, r, head_atom(statement));
    g_string_append(out, has_body ? " :- " : " :- @true");
    if (has_body)
        print_items(&l->printer, statement->items);
    g_string_append_c(out, '.');
    print_written_settings(&l->printer, statement->settings);
    g_string_append_c(out, '\n');
}

/* One rule for each embedded atom: `value embed_x(X) :- @in(X, a), body.` */
static void list_embedding(lister *l, const rule *r, const ast_statement *statement) {
    GString *out = l->printer.out;
    const bool has_body = statement->kind == STATEMENT_RULE;
    if (r->neuron)
        list_shared_weights(l, r, r->neuron);
    l->printer.print_value = list_shared_value;
    list_unseen_atoms(l, r, statement);
    end_piece(l, NULL, NULL);
    const char **parts = context_new(l->c->ctx, const char *, r->head.arity + 1);
    g_string_append_c(out, ' ');
    list_head_variables(l, r, head_atom(statement));
    g_string_append(out, r->head.arity > 0 || has_body ? " :- " : "");
    for (uint32_t i = 0; i < r->head.arity; i++) {
        list_argument_test(l, r, i);
        parts[i] = context_format(l->c->ctx, "%s", out->str);
        g_string_assign(out, i + 1 < r->head.arity || has_body ? "), " : ")");
    }
    if (has_body)
        print_items(&l->printer, statement->items);
    g_string_append_c(out, '.');
    print_written_settings(&l->printer, statement->settings);
    parts[r->head.arity] = context_format(l->c->ctx, "%s\n", out->str);
    g_string_truncate(out, 0);
    end_piece(l, r->weight, parts);
    l->printer.print_value = list_value;
}

static void list_statement(lister *l, const kept_statement *kept) {
    const rule *r = kept->rule;
    l->kept = kept;
    if (r && r->weight && r->weight->per_atom) {
        list_embedding(l, r, kept->statement);
        return;
    }
    /* Once the implied offset is written out, this rule would take it for its value. */
    if (r && !r->neuron && !r->weight && r->head.predicate->offset_is_implied)
        g_string_append(l->printer.out, "<1> ");
    print_statement(&l->printer, kept->statement);
    g_string_append_c(l->printer.out, '\n');
}

static void start_declaration(lister *l, const predicate *p) {
    print_predicate_name(l->printer.out, p->name);
    g_string_append_printf(l->printer.out, "/%u", p->arity);
}

static void list_shape(lister *l, const predicate *p) {
    const predicate_notes *notes = notes_of(l->c, p);
    /* A declaration turns the calls of a function of that name into atoms, so it is kept but not added. */
    const bool is_declared = g_hash_table_contains(l->c->defined, predicate_key(l->c->ctx, p->name, p->arity));
    if (is_function_name(p->name) && !is_declared && !notes->sampled.shape.rows)
        return;
    const bool could_be_misread = is_input(p) && (notes->hint.shape.rows > 0 || is_declared);
    const bool is_given = is_input(p) || notes->settings.written.shape || notes->sampled.shape.rows > 0;
    if (!could_be_misread && (!is_given || is_scalar(p->shape)))
        return;
    start_declaration(l, p);
    g_string_append(l->printer.out, " [shape=");
    print_shape(l->printer.out, p->shape);
    g_string_append(l->printer.out, "]\n");
}

static void list_atom_neuron(lister *l, const predicate *p) {
    GString *out = l->printer.out;
    if (p->offset) {
        start_declaration(l, p);
        g_string_append(out, p->offset->weight ? " " : " [offset=");
        if (p->offset->weight)
            list_weight(l, p->offset->weight);
        else
            print_number(out, p->offset->number, false);
        g_string_append(out, p->offset->weight ? "\n" : "]\n");
    }
    settings said = notes_of(l->c, p)->settings;
    said.written.shape = NULL;
    if (said.written.combination || said.written.transformation || said.written.dropout || said.written.restates) {
        start_declaration(l, p);
        print_settings(out, &said);
        g_string_append_c(out, '\n');
    }
}

static void list_first_statement(GString *out, const program *prog) {
    g_string_append_printf(out, "[preset=%s%s", preset_name(prog->preset),
                           prog->averages_sets ? ", answer-sets=avg" : "");
    for (guint i = 0; i < prog->options->len; i += 2) {
        g_string_append_printf(out, ", %s=", (const char *)prog->options->pdata[i]);
        print_constant(out, prog->options->pdata[i + 1]);
    }
    g_string_append(out, "]\n");
}

void write_listing(checker *c) {
    const GPtrArray *predicates = c->prog->predicates;
    lister l = {.c = c, .printer = {.out = g_string_new(NULL), .print_value = list_value, .user = &l}};
    list_first_statement(l.printer.out, c->prog);
    end_statement(&l, NULL, NULL);
    for (guint i = 0; i < predicates->len; i++) {
        list_shape(&l, predicates->pdata[i]);
        end_statement(&l, predicates->pdata[i], NULL);
    }
    uint32_t *listed = context_new(c->ctx, uint32_t, predicates->len);
    for (guint i = 0; i < c->kept->len; i++) {
        const kept_statement *kept = &g_array_index(c->kept, kept_statement, i);
        const predicate *p = kept->rule ? kept->rule->head.predicate : kept->fact->atom.predicate;
        list_statement(&l, kept);
        end_statement(&l, p, kept->rule);
        if (++listed[p->id] == p->rules->len + p->facts->len)
            list_atom_neuron(&l, p);
        end_statement(&l, p, NULL);
    }
    g_string_free(l.printer.out, true);
}

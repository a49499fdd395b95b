/* Reads the file of metarules, once the front end has checked it, into the search's forms and concepts.
 *
 *     #for P, Q: P(X,Y) :- Q(Y,X).           a metarule: its head is open
 *     #for Q: uncle(X,Y) :- Q(X,Y).          a metarule too: the queries ask uncle/2
 *     parent(X,Y) :- mother(X,Y).            background knowledge, derived once before the search
 */
#include "search/search.h"

#include "base/components.h"
#include "base/diagnostics.h"

typedef struct {
    search *s;
    const program *prog;
    GHashTable *metavariables;
    concept **concepts; /* for each predicate of the program; NULL if it is open or asked */

    /* Of the rule under way. */
    const rule *rule;
    form *form;
    GPtrArray *open; /* the names of its metavariables, but for the head's predicate */
} form_reader;

static bool is_open(const form_reader *r, const char *name) {
    return g_hash_table_contains(r->metavariables, name);
}

static const constant *constant_of(const form_reader *r, term t) {
    return t.is_variable ? NULL : r->prog->constants->pdata[t.index];
}

static bool is_own_head(const form_reader *r, const literal *l) {
    return l->predicate == r->rule->head.predicate && !r->concepts[l->predicate->id];
}

/* The head follows the last literal of the body. */
static const literal *literal_at(const rule *written, uint32_t index) {
    return index < written->body_count ? &written->body[index] : &written->head;
}

/* ---- Slots ---- */

static uint32_t open_slot(form_reader *r, const char *name) {
    guint index = r->open->len;
    if (!g_ptr_array_find_with_equal_func(r->open, name, g_str_equal, &index))
        g_ptr_array_add(r->open, (void *)name);
    return FIRST_OPEN_SLOT + index;
}

static uint32_t fixed_slot(form *f, uint32_t value) {
    f->fixed[f->slot_count] = value;
    return f->slot_count++;
}

/* Gives each metavariable its slot. Returns how many more slots the rule may need. */
static uint32_t find_metavariables(form_reader *r) {
    uint32_t more = 0;
    g_ptr_array_set_size(r->open, 0);
    for (uint32_t i = 0; i <= r->rule->body_count; i++) {
        const literal *l = literal_at(r->rule, i);
        if (l->predicate && is_open(r, l->predicate->name) && !is_own_head(r, l))
            open_slot(r, l->predicate->name);
        for (uint32_t k = 0; k < l->arity; k++)
            if (constant_of(r, l->terms[k]) && is_open(r, constant_of(r, l->terms[k])->name))
                open_slot(r, constant_of(r, l->terms[k])->name);
        more += 1 + l->arity;
    }
    return more;
}

static uint32_t slot_of_term(form_reader *r, const literal *l, uint32_t index) {
    const constant *named = constant_of(r, l->terms[index]);
    if (named ? named->type : r->rule->variables[l->terms[index].index].type)
        report_error(r->s->ctx, l->span, "the search reads no types; state them as facts");
    return !named                    ? FIRST_OPEN_SLOT + r->form->open_count + l->terms[index].index
           : is_open(r, named->name) ? open_slot(r, named->name)
                                     : fixed_slot(r->form, intern_constant_name(r->s->data, named->name));
}

static uint32_t slot_of_predicate(form_reader *r, const literal *l) {
    const predicate *p = l->predicate;
    if (is_own_head(r, l) && (l->negated || r->form->counts))
        report_error(r->s->ctx, l->span, "a rule that %s cannot be recursive", l->negated ? "negates" : "counts");
    if (is_own_head(r, l))
        return fixed_slot(r->form, SELF);
    if (is_open(r, p->name))
        return open_slot(r, p->name);
    if (!r->concepts[p->id])
        report_error(r->s->ctx, l->span, "the queries ask '%s/%u', so only its own rules can read it", p->name,
                     p->arity);
    else if (r->concepts[p->id]->has_vectors && r->form->counts && !l->negated)
        report_error(r->s->ctx, l->span, "'%s/%u' has vectors, which a rule that counts cannot read", p->name,
                     p->arity);
    return fixed_slot(r->form, r->concepts[p->id] ? r->concepts[p->id]->id : SELF);
}

static form_literal read_literal(form_reader *r, const literal *l) {
    form_literal read = {l->special, l->negated, 0, l->arity, .arguments = context_new(r->s->ctx, uint32_t, l->arity)};
    if (is_condition(l))
        report_error(r->s->ctx, l->span,
                     "the search reads no arithmetic or aggregates; compare with '@lt' and its like");
    read.predicate = l->special || l == &r->rule->head ? 0 : slot_of_predicate(r, l);
    for (uint32_t i = 0; i < l->arity; i++)
        read.arguments[i] = slot_of_term(r, l, i);
    return read;
}

/* ---- What the search cannot take ---- */

static const char *slot_name(const form_reader *r, uint32_t slot) {
    return r->form->variables[slot] ? r->form->variables[slot] : (char *)r->open->pdata[slot - FIRST_OPEN_SLOT] + 1;
}

/* A metavariable is one thing throughout its rule: a constant, or a predicate of one arity. */
static void check_roles(form_reader *r) {
    const form *f = r->form;
    uint32_t *roles = context_new(r->s->ctx, uint32_t, f->slot_count);
    for (uint32_t i = 0; i <= f->body_count; i++) {
        const form_literal *l = i < f->body_count ? &f->body[i] : &f->head;
        for (uint32_t k = 0; k < l->arity + (l->predicate != 0); k++) {
            const uint32_t slot = k < l->arity ? l->arguments[k] : l->predicate, role = k < l->arity ? 1 : 2 + l->arity;
            if (roles[slot] && roles[slot] != role)
                report_error(r->s->ctx, literal_at(r->rule, i)->span,
                             "'%s' is used in two ways; it is a constant, or a predicate of one arity",
                             slot_name(r, slot));
            roles[slot] = role;
        }
    }
}

static void check_bindings(form_reader *r) {
    const form *f = r->form;
    bool *is_bound = context_new(r->s->ctx, bool, f->slot_count);
    for (const form_literal *l = f->body; l < f->body + f->body_count; l++) {
        is_bound[EXAMPLE_SLOT] |= !l->special && !l->is_negated;
        for (uint32_t k = 0; k < l->arity && !l->special; k++)
            is_bound[l->arguments[k]] |= !l->is_negated || !f->variables[l->arguments[k]];
    }
    if (!is_bound[EXAMPLE_SLOT])
        report_error(r->s->ctx, f->span, "the search needs a literal in this rule that is neither negated nor special");
    for (uint32_t i = 0; i <= f->body_count && is_bound[EXAMPLE_SLOT]; i++) {
        const form_literal *l = i < f->body_count ? &f->body[i] : &f->head;
        for (const uint32_t *slot = l->arguments; slot < l->arguments + l->arity; slot++)
            if (!is_bound[*slot] && f->fixed[*slot] == LRNN_NONE &&
                !(l->is_negated && !l->special && g_strcmp0(f->variables[*slot], "_") == 0))
                report_error(r->s->ctx, literal_at(r->rule, i)->span,
                             "the search needs '%s' in a literal of the body that is neither negated nor special",
                             slot_name(r, *slot));
    }
}

/* Another row may have a later cut-off, and what is known of it would tell this row's future. */
static void check_rows(form_reader *r) {
    const form *f = r->form;
    for (uint32_t i = 0; i < f->body_count; i++) {
        const form_literal *l = &f->body[i];
        if (!l->special && is_open_slot(f, l->predicate) &&
            (l->arity == 0 || f->head.arity == 0 || l->arguments[0] != f->head.arguments[0]))
            report_error(r->s->ctx, literal_at(r->rule, i)->span,
                         "the data has times, so '%s' needs the head's first argument as its own first; of another "
                         "row, it could tell the future",
                         slot_name(r, l->predicate));
    }
}

static form *read_form(form_reader *r, const rule *written) {
    context *ctx = r->s->ctx;
    const predicate *head = written->head.predicate;
    const uint32_t errors = error_count(ctx);
    r->rule = written;
    if (head->is_constraint)
        report_error(ctx, written->span, "the search takes no constraints");
    const uint32_t more = find_metavariables(r), first_variable = FIRST_OPEN_SLOT + r->open->len;
    form *f = r->form = context_new(ctx, form, 1);
    *f = (form){
        .span = written->span, .slot_count = first_variable + written->variable_count, .open_count = r->open->len};
    f->asked = find_queries(r->s->data, head->name, head->arity);
    f->counts =
        !r->concepts[head->id] && (written->aggregation == AGGREGATE_COUNT || written->aggregation == AGGREGATE_SUM);
    f->fixed = memset(context_new(ctx, uint32_t, f->slot_count + more), 0xff, f->slot_count * sizeof *f->fixed);
    f->variables = context_new(ctx, const char *, f->slot_count + more);
    for (uint32_t i = 0; i < written->variable_count; i++)
        f->variables[first_variable + i] = written->variables[i].name;
    f->head = read_literal(r, &written->head);
    f->body = context_new(ctx, form_literal, written->body_count);
    for (; f->body_count < written->body_count; f->body_count++)
        f->body[f->body_count] = read_literal(r, &written->body[f->body_count]);
    if (!r->concepts[head->id] && !f->counts && written->aggregation != AGGREGATE_MAX)
        report_error(ctx, f->span, "the search takes the aggregation 'max', which asks if the body holds, or 'count'");
    if (r->concepts[head->id] && f->open_count > 0)
        report_error(ctx, written->head.span, "no query asks '%s/%u'; a metarule's head is asked, or a metavariable",
                     head->name, head->arity);
    if (error_count(ctx) == errors)
        check_roles(r);
    if (error_count(ctx) == errors)
        check_bindings(r);
    if (error_count(ctx) == errors && r->s->data->has_times)
        check_rows(r);
    return f;
}

/* ---- Given concepts ---- */

static double sum_of_elements(const float *value, uint32_t size) {
    double sum = 0;
    for (uint32_t i = 0; i < size; i++)
        sum += value[i];
    return sum;
}

/* Of an atom that is stated twice, the value with the largest sum counts, as in the preset of the result. */
static void keep_values(concept *stated, search *s, const listed_atoms *facts) {
    const uint32_t size = (uint32_t)lrnn_size(facts->shape);
    if (!facts->values || facts->shape.cols > 1 || facts->values->len != (size_t)facts->tuples->len * size)
        return;
    float *values = context_new(s->ctx, float, (size_t)stated->tuples->len *size);
    uint32_t *places = tuple_scratch(s), count = 0;
    FOR_EACH_VALUE (uint32_t, tuple, facts->tuples) {
        const float *given = &g_array_index(facts->values, float, (size_t)tuple_at *size);
        const bool is_first = places[tuple] == 0;
        places[tuple] = is_first ? ++count : places[tuple];
        float *kept = values + (size_t)(places[tuple] - 1) * size;
        if (is_first || sum_of_elements(given, size) > sum_of_elements(kept, size))
            memcpy(kept, given, size * sizeof *kept);
    }
    mark_tuples(places, stated->tuples, false);
    stated->values = values;
    stated->value_size = size;
}

static void add_stated_concepts(form_reader *r) {
    search *s = r->s;
    g_autoptr(GHashTable) by_atoms = g_hash_table_new(NULL, NULL);
    FOR_EACH (const listed_atoms, facts, s->data->facts) {
        concept *stated = add_concept(s, facts->name, facts->arity);
        stated->has_vectors = facts->has_vectors;
        unite_tuples(stated->tuples, s, facts->tuples);
        keep_values(stated, s, facts);
        g_ptr_array_add(s->given, stated);
        g_hash_table_insert(by_atoms, (void *)facts, stated);
    }
    FOR_EACH (const predicate, p, r->prog->predicates) {
        if (is_open(r, p->name) || find_queries(s->data, p->name, p->arity))
            continue;
        r->concepts[p->id] = g_hash_table_lookup(by_atoms, find_facts(s->data, p->name, p->arity));
        if (!r->concepts[p->id] && p->rules->len + p->facts->len == 0)
            report_warning(s->ctx, WARN_MISSING_PREDICATE, p->span,
                           "no rule defines '%s/%u', and no example supplies it", p->name, p->arity);
        if (!r->concepts[p->id])
            g_ptr_array_add(s->given, r->concepts[p->id] = add_concept(s, p->name, p->arity));
        r->concepts[p->id]->written = p;
        if (p->rules->len + p->facts->len > 0)
            r->concepts[p->id]->value_size = 0;
    }
}

/* The facts of the file of metarules hold in every example. */
static void state_facts(form_reader *r, const predicate *p) {
    survey *data = r->s->data;
    g_autoptr(GArray) tuples = NEW_ARRAY(uint32_t);
    FOR_EACH (const fact, stated, p->facts) {
        const literal *atom = &stated->atom;
        uint32_t words[MOST_TUPLE_WORDS] = {0};
        for (uint32_t k = 0; k < atom->arity; k++)
            words[1 + k] = intern_constant_name(data, constant_of(r, atom->terms[k])->name);
        for (; words[0] < data->constant_counts->len; words[0]++)
            append_word(tuples, intern_words(data, &data->tuples, words, 1 + atom->arity));
        if (!r->concepts[p->id])
            report_error(data->ctx, atom->span, "the queries ask '%s/%u', so the search takes no fact of it", p->name,
                         p->arity);
    }
    if (r->concepts[p->id])
        unite_tuples(r->concepts[p->id]->tuples, r->s, tuples);
}

static graph_components find_strata(const form_reader *r) {
    GArray *edges = context_array(r->s->ctx, sizeof(graph_edge));
    FOR_EACH (const rule, written, r->prog->rules)
        for (const literal *l = written->body; l < written->body + written->body_count; l++)
            if (l->predicate && r->concepts[written->head.predicate->id])
                APPEND(graph_edge, edges, {written->head.predicate->id, l->predicate->id});
    const graph_components strata = find_components(r->s->ctx, r->prog->predicates->len, edges);
    FOR_EACH (const rule, written, r->prog->rules)
        for (const literal *l = written->body; l < written->body + written->body_count; l++)
            if (l->predicate && l->negated &&
                strata.of_node[l->predicate->id] == strata.of_node[written->head.predicate->id])
                report_error(r->s->ctx, l->span, "'%s/%u' depends on its own negation", l->predicate->name, l->arity);
    return strata;
}

static void derive_background(form_reader *r, const graph_components *strata) {
    for (uint32_t stratum = 0; stratum < strata->count; stratum++) {
        g_autoptr(GPtrArray) defined = g_ptr_array_new();
        for (uint32_t i = strata->first[stratum]; i < strata->first[stratum + 1]; i++)
            if (r->concepts[strata->nodes[i]] && r->concepts[strata->nodes[i]]->clauses->len > 0)
                g_ptr_array_add(defined, r->concepts[strata->nodes[i]]);
        derive_all(r->s, (concept **)defined->pdata, defined->len);
    }
}

/* Facts with times include each query's future, and only the user's rules can hide that. */
static void list_readable(search *s) {
    FOR_EACH (concept, c, s->given)
        if (!s->data->has_times || !find_facts(s->data, c->name, c->arity))
            g_ptr_array_add(s->readable, c);
    if (s->data->has_times && s->readable->len + s->metarules->len == 0)
        report_error(s->ctx, NOWHERE,
                     "the data has times, so rules that read its facts would see the future; give background "
                     "knowledge that says what is known at each cut-off (see 'Data with times' in docs/search.md)");
    else if (s->data->has_times)
        show_progress(s, "the data has times: the search reads its facts only through the rules that you gave");
}

bool read_forms(search *s, const program *prog, GHashTable *metavariables) {
    form_reader r = {s, prog, metavariables, context_new(s->ctx, concept *, prog->predicates->len),
                     .open = context_list(s->ctx)};
    add_concept(s, "", 0); /* SELF */
    add_stated_concepts(&r);
    FOR_EACH (const predicate, p, prog->predicates)
        state_facts(&r, p);
    FOR_EACH (const rule, written, prog->rules) {
        form *read = read_form(&r, written);
        concept *defined = r.concepts[written->head.predicate->id];
        if (defined)
            append_clause(defined->clauses, (clause){read, read->fixed + FIRST_OPEN_SLOT});
        else
            g_ptr_array_add(s->metarules, read);
    }
    FOR_EACH (const concept, c, s->given)
        if (s->metarules->len == 0 && c->written && c->tuples->len + c->clauses->len == 0 &&
            g_ascii_isupper(c->name[0]) && !c->name[1])
            report_error(s->ctx, c->written->span,
                         "a metarule names its metavariables first: #for P, Q: P(X,Y) :- Q(Y,X).");
    list_readable(s);
    if (error_count(s->ctx) > 0)
        return false;
    const graph_components strata = find_strata(&r);
    if (error_count(s->ctx) == 0 && read_numbers(s->data))
        derive_background(&r, &strata);
    if (s->state == OUT_OF_STEPS)
        report_error(s->ctx, NOWHERE, "the background knowledge derives more than %u atoms", MOST_TUPLES);
    return error_count(s->ctx) == 0;
}

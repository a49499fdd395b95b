/* Prints the wiring of rules and atoms, as calls of engine/graph.h. */
#include "emit/emit.h"

#include "logic/build.h"

typedef struct {
    emitter *e;
    code body;
    uint32_t row_width; /* of a grounding in `bodies`; 0 where the atom itself is wired */
    uint32_t locals;
} wire_printer;

static void emit_terms(wire_printer *p, const GPtrArray *terms);

static const char *stage_of(wire_printer *p, const stage *s) {
    return hole(p->e->ctx, stage_id(p->e, s));
}

static const char *weight_of(wire_printer *p, const weight *w) {
    return w->per_atom ? "graph->embedding" : hole(p->e->ctx, weight_id(p->e, w));
}

static const char *factor_of(wire_printer *p, term_factor factor) {
    const char *number = factor.number == 1 ? "1.0" : number_hole(p->e->ctx, factor.number);
    return factor.is_shared ? context_format(p->e->ctx, "%s / count", number) : number;
}

static const char *neuron_of(wire_printer *p, const wire *w);

/* C leaves the order of arguments open, but neurons must be made in the same order under every compiler. */
static const char *made_first(wire_printer *p, const wire *w) {
    const char *neuron = neuron_of(p, w);
    if (w->kind == WIRE_BODY)
        return neuron;
    emit_line(&p->body, "const uint32_t left%u = %s;", ++p->locals, neuron);
    return context_format(p->e->ctx, "left%u", p->locals);
}

static const char *applied(wire_printer *p, const wire *w) {
    if (!w->inputs[1])
        return context_format(p->e->ctx, "lrnn_apply(graph, %s, %s)", stage_of(p, w->stage),
                              neuron_of(p, w->inputs[0]));
    const char *left = made_first(p, w->inputs[0]), *right = neuron_of(p, w->inputs[1]);
    return context_format(p->e->ctx, "lrnn_apply_pair(graph, %s, %s, %s)", stage_of(p, w->stage), left, right);
}

static const char *closed(wire_printer *p, const wire *w) {
    const char *mark = context_format(p->e->ctx, "%s%u", operation_name(w->stage->op), ++p->locals);
    emit_line(&p->body, "const uint32_t %s = lrnn_open(graph);", mark);
    emit_terms(p, w->terms);
    bool is_in_order = true;
    FOR_EACH (wire_term, t, w->terms) {
        is_in_order &= t->kind != TERM_EACH;
    }
    return context_format(p->e->ctx, "lrnn_close%s(graph, %s, %s)", is_in_order ? "_in_order" : "",
                          stage_of(p, w->stage), mark);
}

/* Prints what must come first, and returns an expression that is to be used in the very next statement. */
static const char *neuron_of(wire_printer *p, const wire *w) {
    context *ctx = p->e->ctx;
    switch (w->kind) {
    case WIRE_BODY:
        return context_format(ctx, "body[%u]", w->index);
    case WIRE_INPUT:
        return context_format(ctx, "lrnn_input(graph, mark, %u, %s)", w->index,
                              w->inputs[0] ? neuron_of(p, w->inputs[0]) : "LRNN_NONE");
    case WIRE_NUMBER:
        return context_format(ctx, "lrnn_number(graph, %s)", number_hole(ctx, w->number));
    case WIRE_ONES:
        return context_format(ctx, "lrnn_ones(graph, %s, %u)", stage_of(p, w->stage), w->index);
    case WIRE_WEIGHT:
        return context_format(ctx, "lrnn_weight_value(graph, %s, %s)", stage_of(p, w->stage), weight_of(p, w->weight));
    case WIRE_APPLY:
        return applied(p, w);
    case WIRE_DROP:
        return context_format(ctx, "lrnn_drop(graph, %s, %s, %s)", stage_of(p, w->stage), neuron_of(p, w->inputs[0]),
                              p->row_width ? context_format(ctx, "body[%u]", p->row_width - 1) : "graph->atom_key");
    case WIRE_CLOSE:
        return closed(p, w);
    default:
        if (w->averages)
            emit_line(&p->body, "lrnn_divide_terms(graph, mark, count%s);", w->index ? " + 1" : "");
        return context_format(ctx, "lrnn_close(graph, %s, mark)", stage_of(p, w->stage));
    }
}

static void emit_term(wire_printer *p, const wire_term *t) {
    const char *factor = factor_of(p, t->factor);
    if (t->kind == TERM_EACH) {
        emit_open(&p->body, "for (const uint32_t *body = bodies; body < bodies + (size_t)count * %u; body += %u)",
                  p->row_width, p->row_width);
        emit_terms(p, t->terms);
        emit_close(&p->body, "");
    } else if (t->kind == TERM_WEIGHT) {
        emit_line(&p->body, "lrnn_add_weight(graph, %s, %s);", weight_of(p, t->weight), factor);
    } else if (t->kind == TERM_PRODUCT) {
        emit_line(&p->body, "lrnn_add_product(graph, %s, %s, %s);", weight_of(p, t->weight), neuron_of(p, t->value),
                  factor);
    } else if (t->kind == TERM_SCALED) {
        const char *scalar = made_first(p, t->scalar), *value = neuron_of(p, t->value);
        emit_line(&p->body, "lrnn_add_scaled(graph, %s, %s, %s, %s);", stage_of(p, t->stage), scalar, value, factor);
    } else {
        emit_line(&p->body, "lrnn_add(graph, %s, %s);", neuron_of(p, t->value), factor);
    }
}

static void emit_terms(wire_printer *p, const GPtrArray *terms) {
    FOR_EACH (wire_term, t, terms) {
        emit_term(p, t);
    }
}

static function_call *add_terms(emitter *e, const GPtrArray *terms, uint32_t row_width, const char *name,
                                const char *comment) {
    static const char *const parameters[] = {"lrnn_graph *graph", "const uint32_t *site", "const uint32_t *bodies",
                                             "uint32_t count", NULL};
    static const function_type wire_type = {"void", parameters};
    wire_printer p = {.e = e, .body = new_code(e->ctx, 1), .row_width = row_width};
    emit_terms(&p, terms);
    return add_function(e->functions, &wire_type, name, comment, &p.body);
}

function_call *add_rule_neuron(emitter *e, const rule *r, const GPtrArray *terms) {
    static const char *const parameters[] = {"lrnn_graph *graph", "const uint32_t *site", "const uint32_t *body",
                                             "uint32_t count", NULL};
    static const function_type neuron_type = {"void", parameters};
    wire_printer p = {.e = e, .body = new_code(e->ctx, 1)};
    emit_terms(&p, terms);
    return add_function(e->functions, &neuron_type, context_format(e->ctx, "neuron_%s", rule_word(e, r)),
                        rule_comment(e, r), &p.body);
}

static const char *predicate_comment(emitter *e, const char *part, const predicate *p) {
    return c_comment(e->ctx, context_format(e->ctx, "The %s of %s/%u", part, p->name, p->arity));
}

static function_call *add_combination(emitter *e, const predicate *owner, const wire *combine) {
    static const char *const parameters[] = {"lrnn_graph *graph", "const uint32_t *site", "uint32_t mark",
                                             "uint32_t count", NULL};
    static const function_type combine_type = {"uint32_t", parameters};
    wire_printer p = {.e = e, .body = new_code(e->ctx, 1)};
    emit_line(&p.body, "return %s;", neuron_of(&p, combine));
    return add_function(e->functions, &combine_type, context_format(e->ctx, "combine_%s", c_word(e->ctx, owner->name)),
                        predicate_comment(e, "atom neuron", owner), &p.body);
}

static void emit_rule_table(emitter *e, function_call **calls) {
    const program *prog = e->t->prog;
    GPtrArray *rows = context_list(e->ctx);
    FOR_EACH (rule, r, prog->rules) {
        const bool embeds = r->weight && r->weight->per_atom;
        add_row(e, rows, rule_id(e, r),
                FIELDS({"wire", function_name(calls[r->id])}, {"site", site_of(e->functions, calls[r->id])},
                       {"position", c_count(e->ctx, r->position)},
                       {"embedding", c_count(e->ctx, embeds ? e->t->layout.offsets[r->weight->id] : LRNN_NONE)},
                       {"family", rule_id(e, g_ptr_array_index(prog->rules, r->family))},
                       {"gives_fact", c_bool(gives_fact(prog, r))}, {"has_dropout", c_bool(has_dropout(r))},
                       {"repeats_keys", c_bool(has_dropout(r) && r->duplicate_groundings)}));
    }
    emit_rows(e, "lrnn_rule_wiring", "rule_wiring", rows);
}

static void emit_predicate_table(emitter *e, function_call **combinations, function_call **offsets) {
    GPtrArray *rows = context_list(e->ctx);
    FOR_EACH (predicate, p, e->t->prog->predicates) {
        const predicate_wiring *w = &e->t->network->predicates[p->id];
        const bool has_softmax = p->transform.kind == TRANSFORM_SOFTMAX || p->combination == COMBINE_SOFTMAX;
        add_row(e, rows, predicate_id(e, p),
                FIELDS({"combine", function_name(combinations[p->id])},
                       {"site", site_of(e->functions, combinations[p->id])}, {"offset", function_name(offsets[p->id])},
                       {"offset_site", site_of(e->functions, offsets[p->id])},
                       {"positions", c_count(e->ctx, w->positions)}, {"data_stage", stage_id(e, w->data)},
                       {"weight_stage", stage_id(e, w->weight_value)}, {"larger_stage", stage_id(e, w->larger)},
                       {"takes_facts", c_bool(p->is_disjunction)},
                       {"refuses_facts", c_bool(p->is_disjunction && w->refuses_facts)},
                       {"has_softmax", c_bool(has_softmax)}, {"has_dropout", c_bool(p->dropout > 0)},
                       {"in_family", c_bool(p->in_family)}));
    }
    emit_rows(e, "lrnn_predicate_wiring", "predicate_wiring", rows);
}

void emit_wiring(emitter *e) {
    const program *prog = e->t->prog;
    function_call **rules = context_new(e->ctx, function_call *, prog->rules->len);
    function_call **combinations = context_new(e->ctx, function_call *, prog->predicates->len);
    function_call **offsets = context_new(e->ctx, function_call *, prog->predicates->len);
    FOR_EACH (rule, r, prog->rules) {
        rules[r->id] = add_terms(e, e->t->network->rules[r->id], count_visible(r, r->body_count) + has_dropout(r),
                                 context_format(e->ctx, "wire_%s", rule_word(e, r)), rule_comment(e, r));
    }
    FOR_EACH (predicate, p, prog->predicates) {
        const predicate_wiring *w = &e->t->network->predicates[p->id];
        if (w->offset)
            offsets[p->id] = add_terms(e, w->offset, 0, context_format(e->ctx, "offset_%s", c_word(e->ctx, p->name)),
                                       predicate_comment(e, "offset", p));
        if (w->combine)
            combinations[p->id] = add_combination(e, p, w->combine);
    }
    emit_functions(&e->out, e->functions);
    emit_rule_table(e, rules);
    emit_predicate_table(e, combinations, offsets);
}

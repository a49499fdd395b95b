/* Prints what makes and computes neurons: the wiring, as calls of engine/graph.h, and each stage's forward and backward
 * kernel, as calls of runtime/kernels/ with constant shapes.
 *
 * The wiring of a rule runs once for each ground head, and adds terms to that atom's open neuron. The kernels run in
 * every pass. Above each function stands the formula that it computes. */
#include "emit/emit.h"

/* ---- Wiring ---- */

typedef struct {
    context *ctx;
    const function_use *use;
    code body;
    uint32_t locals;
    const emitter *e;
} wire_printer;

static void emit_terms(wire_printer *p, const GPtrArray *terms);

/* Of a grounding in `bodies`; 0 where the atom itself is wired. */
static uint32_t row_width(const function_use *use) {
    return use->rule ? count_visible(use->rule, use->rule->body_count) + has_dropout(use->rule) : 0;
}

static const char *weight_of(wire_printer *p, const weight *const *w) {
    return (*w)->per_atom ? "graph->embedding" : operand_text(p->use, w);
}

static const char *factor_of(wire_printer *p, const term_factor *factor) {
    const char *number = factor->number == 1 ? "1.0" : operand_text(p->use, &factor->number);
    return factor->is_shared ? context_format(p->ctx, "%s / count", number) : number;
}

static const char *neuron_of(wire_printer *p, const wire *w);

/* C leaves the order of arguments open, but neurons must be made in the same order under every compiler. */
static const char *made_first(wire_printer *p, const wire *w) {
    const char *neuron = neuron_of(p, w);
    if (w->kind == WIRE_BODY)
        return neuron;
    emit_line(&p->body, "const uint32_t left%u = %s;", ++p->locals, neuron);
    return context_format(p->ctx, "left%u", p->locals);
}

static const char *applied(wire_printer *p, const wire *w) {
    if (!w->inputs[1])
        return context_format(p->ctx, "lrnn_apply(graph, %s, %s)", operand_text(p->use, &w->stage),
                              neuron_of(p, w->inputs[0]));
    const char *left = made_first(p, w->inputs[0]), *right = neuron_of(p, w->inputs[1]);
    return context_format(p->ctx, "lrnn_apply_pair(graph, %s, %s, %s)", operand_text(p->use, &w->stage), left, right);
}

static const char *closed(wire_printer *p, const wire *w) {
    const char *mark = context_format(p->ctx, "%s%u", operation_name(w->stage->op), ++p->locals);
    emit_line(&p->body, "const uint32_t %s = lrnn_open(graph);", mark);
    emit_terms(p, w->terms);
    bool is_in_order = true;
    FOR_EACH (wire_term, t, w->terms) {
        is_in_order &= t->kind != TERM_EACH;
    }
    return context_format(p->ctx, "lrnn_close%s(graph, %s, %s)", is_in_order ? "_in_order" : "",
                          operand_text(p->use, &w->stage), mark);
}

/* Prints what must come first, and returns an expression that is to be used in the very next statement. */
static const char *neuron_of(wire_printer *p, const wire *w) {
    context *ctx = p->ctx;
    switch (w->kind) {
    case WIRE_BODY:
        return context_format(ctx, "body[%u]", w->index);
    case WIRE_INPUT:
        return context_format(ctx, "lrnn_input(graph, mark, %u, %s)", w->index,
                              w->inputs[0] ? neuron_of(p, w->inputs[0]) : "LRNN_NONE");
    case WIRE_NUMBER:
        return context_format(ctx, "lrnn_number(graph, %s)", operand_text(p->use, &w->number));
    case WIRE_ONES:
        return context_format(ctx, "lrnn_ones(graph, %s, %u)", operand_text(p->use, &w->stage), w->index);
    case WIRE_WEIGHT:
        return context_format(ctx, "lrnn_weight_value(graph, %s, %s)", operand_text(p->use, &w->stage),
                              weight_of(p, &w->weight));
    case WIRE_APPLY:
        return applied(p, w);
    case WIRE_DROP:
        return context_format(
            ctx, "lrnn_drop(graph, %s, %s, %s)", operand_text(p->use, &w->stage), neuron_of(p, w->inputs[0]),
            p->use->rule ? context_format(ctx, "body[%u]", row_width(p->use) - 1) : "graph->atom_key");
    case WIRE_CLOSE:
        return closed(p, w);
    default:
        if (w->averages)
            emit_line(&p->body, "lrnn_divide_terms(graph, mark, count%s);", w->index ? " + 1" : "");
        return context_format(ctx, "lrnn_close(graph, %s, mark)", operand_text(p->use, &w->stage));
    }
}

static uint32_t count_readers(const program *prog, const predicate *p) {
    uint32_t count = 0;
    FOR_EACH (rule, r, prog->rules) {
        for (const literal *l = r->body; l < r->body + r->body_count; l++)
            count += l->visible && l->predicate == p;
    }
    return count;
}

/* Whether the term sums, once for the whole example, the atoms of a linear layer that nothing else reads. */
static bool pools_linear_layer(const emitter *e, const rule *r, const wire_term *t) {
    if (t->kind != TERM_EACH || !e->t->optimise || r->head.arity > 0 || t->terms->len != 1 ||
        (r->aggregation != AGGREGATE_SUM && r->aggregation != AGGREGATE_AVG))
        return false;
    const wire_term *summed = g_ptr_array_index(t->terms, 0);
    if (summed->kind != TERM_VALUE || summed->value->kind != WIRE_BODY)
        return false;
    const literal *l = r->body;
    while (!l->visible || count_visible(r, (uint32_t)(l - r->body)) != summed->value->index)
        l++;
    const predicate *p = l->predicate;
    return p && p->rules->len > 0 && p->transform.kind == TRANSFORM_IDENTITY && count_readers(e->t->prog, p) == 1;
}

static void emit_term(wire_printer *p, const wire_term *t) {
    if (t->kind == TERM_EACH) {
        const uint32_t number = ++p->locals;
        emit_line(&p->body, "const uint32_t first%u = lrnn_open(graph);", number);
        if (row_width(p->use) == 0)
            emit_open(&p->body, "for (uint32_t i = 0; i < count; i++)");
        else
            emit_open(&p->body, "for (const uint32_t *body = bodies; body < bodies + (size_t)count * %u; body += %u)",
                      row_width(p->use), row_width(p->use));
        emit_terms(p, t->terms);
        emit_close(&p->body, "");
        emit_line(&p->body, "lrnn_%s(graph, first%u);",
                  pools_linear_layer(p->e, p->use->rule, t) ? "pool" : "end_groundings", number);
        return;
    }
    const char *factor = factor_of(p, &t->factor);
    if (t->kind == TERM_WEIGHT) {
        emit_line(&p->body, "lrnn_add_weight(graph, %s, %s);", weight_of(p, &t->weight), factor);
    } else if (t->kind == TERM_PRODUCT) {
        emit_line(&p->body, "lrnn_add_product(graph, %s, %s, %s);", weight_of(p, &t->weight), neuron_of(p, t->value),
                  factor);
    } else if (t->kind == TERM_SCALED) {
        const char *scalar = made_first(p, t->scalar), *value = neuron_of(p, t->value);
        emit_line(&p->body, "lrnn_add_scaled(graph, %s, %s, %s, %s);", operand_text(p->use, &t->stage), scalar, value,
                  factor);
    } else {
        emit_line(&p->body, "lrnn_add(graph, %s, %s);", neuron_of(p, t->value), factor);
    }
}

static void emit_terms(wire_printer *p, const GPtrArray *terms) {
    FOR_EACH (wire_term, t, terms) {
        emit_term(p, t);
    }
}

static void print_terms_body(emitter *e, const function_use *use) {
    emit_terms(&(wire_printer){e->ctx, use, .body = e->out, .e = e}, use->subject);
}

static void print_atom_body(emitter *e, const function_use *use) {
    wire_printer p = {e->ctx, use, .body = e->out, .e = e};
    emit_line(&p.body, "return %s;", neuron_of(&p, use->subject));
}

static void formula_of_terms(GString *out, const emitter *e, const function_use *use) {
    print_wire_terms(out, e->t->prog, use->rule, use->subject);
}

static void formula_of_atom(GString *out, const emitter *e, const function_use *use) {
    print_wire(out, e->t->prog, NULL, use->subject);
}

/* ---- The form of wiring: all that the printer above reads ---- */

static void spell_terms(emitter *e, function_use *use, const GPtrArray *terms);

static void spell_weight(emitter *e, function_use *use, const weight *const *w) {
    if (*w && (*w)->per_atom)
        spell(use, "embedding");
    else if (*w)
        spell_id(use, w, weight_id(e, *w));
}

static void spell_wire(emitter *e, function_use *use, const wire *w) {
    static const char *const words[] = {
        [WIRE_BODY] = "atom",     [WIRE_INPUT] = "input", [WIRE_NUMBER] = "number", [WIRE_ONES] = "ones",
        [WIRE_WEIGHT] = "weight", [WIRE_APPLY] = "apply", [WIRE_DROP] = "dropout",  [WIRE_FINISH] = "inputs"};
    if (!w)
        return;
    const char *word = w->kind == WIRE_CLOSE ? operation_name(w->stage->op) : words[w->kind];
    add_word(use, word);
    spell(use, "(%d %s %u %d", w->kind, word, w->kind == WIRE_DROP ? row_width(use) : w->index, w->averages);
    if (w->stage)
        spell_id(use, &w->stage, stage_id(e, w->stage));
    if (w->kind == WIRE_NUMBER)
        spell_number(e, use, &w->number);
    spell_weight(e, use, &w->weight);
    spell_wire(e, use, w->inputs[0]);
    spell_wire(e, use, w->inputs[1]);
    spell_terms(e, use, w->terms);
    spell(use, ")");
}

static void spell_terms(emitter *e, function_use *use, const GPtrArray *terms) {
    static const char *const words[] = {
        [TERM_WEIGHT] = "weight", [TERM_PRODUCT] = "weighted", [TERM_SCALED] = "scaled", [TERM_EACH] = "each"};
    for (guint i = 0; terms && i < terms->len; i++) {
        const wire_term *t = g_ptr_array_index(terms, i);
        if (words[t->kind])
            add_word(use, words[t->kind]);
        spell(use, "[%d %d %u", t->kind, t->factor.is_shared, t->kind == TERM_EACH ? row_width(use) : 0);
        if (pools_linear_layer(e, use->rule, t))
            spell(use, "pooled");
        if (t->kind != TERM_EACH && t->factor.number != 1)
            spell_number(e, use, &t->factor.number);
        spell(use, "of");
        if (t->stage)
            spell_id(use, &t->stage, stage_id(e, t->stage));
        spell_weight(e, use, &t->weight);
        spell_wire(e, use, t->scalar);
        spell_wire(e, use, t->value);
        spell_terms(e, use, t->terms);
        spell(use, "]");
    }
}

/* Its subject is a list of terms. NULL if there is none. */
static function_use *use_terms(emitter *e, function_use wanted) {
    if (!wanted.subject)
        return NULL;
    function_use *use = begin_use(e, wanted);
    spell_terms(e, use, use->subject);
    return end_use(e, use);
}

function_use *use_rule_neuron(emitter *e, const rule *r) {
    static const function_type type = {"void", "neuron",
                                       "lrnn_graph *graph, const uint32_t *site, const uint32_t *body, uint32_t count",
                                       print_terms_body, formula_of_terms};
    return use_terms(e, (function_use){&type, r, .subject = e->t->network->neurons[r->id]});
}

static function_use *use_combination(emitter *e, const predicate *p) {
    static const function_type type = {"uint32_t", "combine",
                                       "lrnn_graph *graph, const uint32_t *site, uint32_t mark, uint32_t count",
                                       print_atom_body, formula_of_atom};
    const wire *combine = e->t->network->predicates[p->id].combine;
    if (!combine)
        return NULL;
    function_use *use = begin_use(e, (function_use){&type, NULL, p, .subject = combine});
    spell_wire(e, use, combine);
    return end_use(e, use);
}

static void emit_rule_table(emitter *e, function_use **uses) {
    const program *prog = e->t->prog;
    GPtrArray *rows = context_list(e->ctx);
    FOR_EACH (rule, r, prog->rules) {
        const bool embeds = r->weight && r->weight->per_atom;
        add_row(e->ctx, rows, rule_id(e, r),
                FIELDS({"wire", function_name(uses[r->id])}, {"site", site_of(e, uses[r->id])},
                       {"position", c_count(e->ctx, r->position)},
                       {"embedding", c_count(e->ctx, embeds ? e->t->layout.offsets[r->weight->id] : LRNN_NONE)},
                       {"family", rule_id(e, g_ptr_array_index(prog->rules, r->family))},
                       {"gives_fact", c_bool(gives_fact(prog, r))}, {"has_dropout", c_bool(has_dropout(r))},
                       {"repeats_keys", c_bool(has_dropout(r) && r->duplicate_groundings)},
                       {"adds_up", c_bool(r->aggregation == AGGREGATE_SUM || r->aggregation == AGGREGATE_COUNT)}));
    }
    emit_rows(&e->out, "lrnn_rule_wiring", "rule_wiring", rows);
}

static void emit_predicate_table(emitter *e, function_use **combinations, function_use **offsets) {
    GPtrArray *rows = context_list(e->ctx);
    FOR_EACH (predicate, p, e->t->prog->predicates) {
        const predicate_wiring *w = &e->t->network->predicates[p->id];
        const bool has_softmax = p->transform.kind == TRANSFORM_SOFTMAX || p->combination == COMBINE_SOFTMAX;
        add_row(e->ctx, rows, predicate_id(e, p),
                FIELDS({"combine", function_name(combinations[p->id])}, {"site", site_of(e, combinations[p->id])},
                       {"offset", function_name(offsets[p->id])}, {"offset_site", site_of(e, offsets[p->id])},
                       {"positions", c_count(e->ctx, w->positions)}, {"data_stage", stage_id(e, w->data)},
                       {"weight_stage", stage_id(e, w->weight_value)}, {"larger_stage", stage_id(e, w->larger)},
                       {"takes_facts", c_bool(p->is_disjunction)},
                       {"refuses_facts", c_bool(p->is_disjunction && w->refuses_facts)},
                       {"has_softmax", c_bool(has_softmax)}, {"has_dropout", c_bool(p->dropout > 0)},
                       {"in_family", c_bool(p->in_family)}));
    }
    emit_rows(&e->out, "lrnn_predicate_wiring", "predicate_wiring", rows);
}

void emit_wiring(emitter *e) {
    static const char parameters[] = "lrnn_graph *graph, const uint32_t *site, const uint32_t *bodies, uint32_t count";
    static const function_type rule_type = {"void", "wire", parameters, print_terms_body, formula_of_terms},
                               offset_type = {"void", "offset", parameters, print_terms_body, formula_of_terms};
    const program *prog = e->t->prog;
    const wiring *network = e->t->network;
    function_use **rules = context_new(e->ctx, function_use *, prog->rules->len);
    function_use **combinations = context_new(e->ctx, function_use *, prog->predicates->len);
    function_use **offsets = context_new(e->ctx, function_use *, prog->predicates->len);
    FOR_EACH (rule, r, prog->rules) {
        rules[r->id] = use_terms(e, (function_use){&rule_type, r, .subject = network->rules[r->id]});
    }
    FOR_EACH (predicate, p, prog->predicates) {
        offsets[p->id] =
            use_terms(e, (function_use){&offset_type, NULL, p, .subject = network->predicates[p->id].offset});
        combinations[p->id] = use_combination(e, p);
    }
    emit_functions(e);
    emit_rule_table(e, rules);
    emit_predicate_table(e, combinations, offsets);
}

/* ---- Kernels ---- */

typedef enum { FORWARD, BACKWARD, DIRECTIONS } direction;

static const char *const direction_names[DIRECTIONS] = {"forward", "backward"};

static const char *term_kinds(emitter *e, unsigned terms) {
    static const char *const names[] = {"LRNN_TERMS_VALUE", "LRNN_TERMS_WEIGHT", "LRNN_TERMS_PRODUCT"};
    GPtrArray *kinds = context_list(e->ctx);
    for (unsigned bit = 0; bit < G_N_ELEMENTS(names); bit++)
        if (terms >> bit & 1)
            g_ptr_array_add(kinds, (char *)names[bit]);
    return join_items(e->ctx, kinds, " | ");
}

const char *map_name(emitter *e, const stage *s) {
    return context_format(e->ctx, "map_%u", s->id);
}

GPtrArray *map_items(emitter *e, const stage *s) {
    GPtrArray *sources = context_list(e->ctx);
    for (uint32_t i = 0; i < lrnn_stride(s->size); i++)
        add_item(e->ctx, sources, i < s->size ? "%u" : "LRNN_NONE", i < s->size ? s->map[i] : 0);
    return sources;
}

const char *shape_arguments(emitter *e, const stage *s) {
    static const char *const products[] = {"LRNN_NO_PRODUCT", "LRNN_SCALAR_WEIGHT", "LRNN_SCALAR_VALUE",
                                           "LRNN_ELEMENTWISE"};
    switch (s->op) {
    case OP_SUM:
        return context_format(e->ctx, "%u, %s, %s", s->size, term_kinds(e, s->terms), products[s->product]);
    case OP_LINEAR:
        return context_format(e->ctx, "%u, %u", s->size, s->input_size);
    case OP_DOT:
    case OP_COSSIM:
    case OP_ELEMENT:
        return context_format(e->ctx, "%u", s->input_size);
    case OP_MAX:
    case OP_MIN:
        return context_format(e->ctx, "%u, %u", s->size, s->arity);
    case OP_CHOOSE:
        return context_format(e->ctx, "%u, %s, %s", s->size, c_bool(s->least), c_bool(s->lexicographic));
    case OP_MATMUL:
        return context_format(e->ctx, "%u, %u, %u", s->rows, s->input_size, s->size / s->rows);
    case OP_REMAP:
        return context_format(e->ctx, "%u, %u, %s", s->size, s->input_size, map_name(e, s));
    case OP_PLACE:
        return context_format(e->ctx, "%u, %u, %u", s->size, s->input_size, s->at);
    case OP_DROPOUT:
        return context_format(e->ctx, "%u, %s", s->size, c_double(e->ctx, s->rate));
    case OP_LOAD:
        return context_format(e->ctx, "%u, %u", s->rows, s->size / s->rows);
    default:
        return context_format(e->ctx, "%u", s->size);
    }
}

/* Kernels that work on whole vectors come in a version for each class of stride. */
static const char *class_suffix(emitter *e, const stage *s) {
    const bool has_classes = s->op == OP_SUM || s->op == OP_LINEAR || s->op == OP_DOT || s->op == OP_LOOKUP ||
                             s->op == OP_MAX || s->op == OP_MIN || s->op == OP_ELPRODUCT || s->op == OP_SCALE ||
                             s->op == OP_BROADCAST;
    const uint32_t stride = lrnn_stride(s->op == OP_DOT ? s->input_size : s->size);
    return has_classes ? context_format(e->ctx, "_%u", MIN(stride, LRNN_BLOCK)) : "";
}

const char *stage_word(emitter *e, const stage *s) {
    g_autoptr(GString) shapes = g_string_new(shape_arguments(e, s));
    if (s->op == OP_CHOOSE)
        g_string_printf(shapes, "%u %s %s", s->size, s->least ? "least" : "greatest",
                        s->lexicographic ? "grounding" : "");
    g_string_replace(shapes, ", LRNN_NO_PRODUCT", "", 0);
    g_string_replace(shapes, "LRNN_TERMS_", "", 0);
    g_string_replace(shapes, "LRNN_", "", 0);
    const bool is_bare = s->transform.kind == TRANSFORM_IDENTITY;
    return context_format(e->ctx, "%s_%s%s%s", operation_name(s->op), c_word(e->ctx, g_string_ascii_down(shapes)->str),
                          is_bare ? "" : "_", is_bare ? "" : transform_name(s->transform.kind));
}

bool has_masked_lookups(const emitter *e) {
    FOR_EACH (stage, s, e->t->network->stages->stages) {
        if (s->op == OP_DROPOUT)
            return true;
    }
    return false;
}

static const char *operation_kernel(emitter *e, const stage *s, direction way) {
    if (s->op == OP_LOOKUP && has_masked_lookups(e))
        return context_format(e->ctx, "lrnn_masked_lookup_%s", direction_names[way]);
    return context_format(e->ctx, "lrnn_%s_%s%s", operation_name(s->op), direction_names[way], class_suffix(e, s));
}

static bool ignores_result(const stage *s) {
    const bool is_multilinear = s->op == OP_SUM || s->op == OP_LINEAR || s->op == OP_DOT || s->op == OP_LOOKUP ||
                                s->op == OP_ELPRODUCT || s->op == OP_SCALE || s->op == OP_DROPOUT;
    return is_multilinear && s->transform.kind == TRANSFORM_IDENTITY;
}

/* The sum of several neurons of a sum is one of that sum. That of products with a matrix is the product with a sum. */
static const stage *pooling_stage(const emitter *e, const stage *s) {
    if (s->transform.kind != TRANSFORM_IDENTITY || (s->op != OP_LINEAR && s->op != OP_DOT && s->op != OP_SUM))
        return NULL;
    for (uint32_t id = 0; s->op != OP_SUM && id < e->t->network->stage_count; id++) {
        const stage *sum = g_ptr_array_index(e->t->network->stages->stages, id);
        if (sum->op == OP_SUM && sum->size == s->input_size && sum->terms == LRNN_TERMS_VALUE &&
            sum->transform.kind == TRANSFORM_IDENTITY)
            return sum;
    }
    return s->op == OP_SUM ? s : NULL;
}

static stage without_function(const stage *s) {
    stage bare = *s;
    bare.transform = (transform){0};
    return bare;
}

/* Prints the kernel unless one of its form is there, and returns its name. The operation is a function of its own, so
 * that stages which differ only in what follows share its code. */
static const char *kernel_of(emitter *e, const stage *s, direction way) {
    context *ctx = e->ctx;
    if (!has_backward(s))
        return way == FORWARD ? context_format(ctx, "lrnn_%s_forward", operation_name(s->op)) : NULL;
    const char *shapes = shape_arguments(e, s), *going = direction_names[way];
    const char *slope = s->transform.kind == TRANSFORM_LEAKYRELU
                            ? context_format(ctx, ", (lrnn_real)%s", c_double(ctx, s->transform.slope))
                            : "";
    const char *form = context_format(ctx, "%s %d %s %d%s", going, s->op, shapes, s->transform.kind, slope);
    const char *name = g_hash_table_lookup(e->kernels, form);
    if (name)
        return name;
    name = unique_name(ctx, e->taken_names, context_format(ctx, "%s_%s", going, stage_word(e, s)));
    g_hash_table_insert(e->kernels, (char *)form, (char *)name);

    const stage bare = without_function(s);
    const char *core = s->transform.kind == TRANSFORM_IDENTITY ? NULL : kernel_of(e, &bare, way);
    g_autoptr(GString) formula = g_string_new(NULL);
    print_stage_formula(formula, s);
    emit_line(&e->out, way == FORWARD ? "/* %s */" : "/* The gradient of %s */", formula->str);
    emit_open(&e->out, "static void %s(const lrnn_pass *pass, const lrnn_run *run)", name);
    if (!core)
        emit_line(&e->out, "%s(pass, run, %s);", operation_kernel(e, s, way), shapes);
    if (core && way == FORWARD)
        emit_line(&e->out, "%s(pass, run);", core);
    if (core)
        emit_line(&e->out, "lrnn_%s_%s(pass, run, %u%s);", transform_name(s->transform.kind), going, s->size, slope);
    if (core && way == BACKWARD)
        emit_line(&e->out, "%s(pass, run);", core);
    emit_close(&e->out, "\n");
    return name;
}

static void add_stage(GPtrArray *rows, emitter *e, const stage *s, uint32_t cache) {
    static const char *const formats[] = {"LRNN_OPERANDS_FIXED", "LRNN_OPERANDS_TERMS", "LRNN_OPERANDS_DATA",
                                          "LRNN_OPERANDS_ROWS"};
    static const char *const links[] = {NULL, "LRNN_LINK_SIGMOID", "LRNN_LINK_SOFTMAX"};
    context *ctx = e->ctx;
    const lrnn_stage known = describe_stage(s);
    const stage bare = without_function(s);
    const bool learns = !e->t->only_predicts && s->id < e->t->network->stage_count;
    const char *forward = kernel_of(e, s, FORWARD);
    const char *backward = learns ? kernel_of(e, s, BACKWARD) : NULL;
    const bool saturates = has_backward(s) && transform_has(s->transform.kind, SATURATES);
    const bool only_drops = s->op == OP_DROPOUT && s->transform.kind == TRANSFORM_IDENTITY;
    add_row(ctx, rows, stage_id(e, s),
            FIELDS({"forward", forward}, {"backward", backward},
                   {"argument", saturates ? kernel_of(e, &bare, FORWARD) : NULL}, {"size", c_count(ctx, known.size)},
                   {"input_size", c_count(ctx, s->input_size)}, {"pitch", c_count(ctx, known.pitch)},
                   {"format", formats[known.format]}, {"terms", known.terms ? term_kinds(e, known.terms) : NULL},
                   {"arity", c_count(ctx, known.arity)}, {"forwards_lone_input", c_bool(known.forwards_lone_input)},
                   {"is_random", c_bool(known.is_random)}, {"keeps_order", c_bool(known.keeps_order)},
                   {"is_sum", c_bool(s->op == OP_SUM)}, {"ignores_result", c_bool(ignores_result(s))},
                   {"is_plain_product", c_bool(s->op == OP_SCALE && s->transform.kind == TRANSFORM_IDENTITY)},
                   {"dropout", only_drops ? c_double(ctx, s->rate) : NULL}, {"data", stage_id(e, s->data)},
                   {"pooled_by", stage_id(e, pooling_stage(e, s))}, {"link", links[known.link]},
                   {"logit", stage_id(e, s->logit)}, {"lookup", stage_id(e, s->lookup)},
                   {"weight", s->weight ? weight_id(e, s->weight) : NULL},
                   {"weight_extent", c_count(ctx, known.weight_extent)},
                   {"term_extent", c_count(ctx, known.term_extent)},
                   {"product_extent", c_count(ctx, known.product_extent)},
                   {"cache", c_count(ctx, cache_extent(s) ? cache : 0)}));
}

static bool has_factors(const emitter *e) {
    FOR_EACH (stage, s, e->t->network->stages->stages) {
        if (s->op == OP_PRODUCT || s->op == OP_NOISYOR || s->op == OP_ELEMENT)
            return true;
    }
    return false;
}

void emit_kernels(emitter *e) {
    if (has_factors(e))
        emit_line(&e->out, "#include \"kernels/factors.h\"\n");
    GPtrArray *rows = context_list(e->ctx);
    uint32_t cache = 0;
    FOR_EACH (stage, s, e->t->network->stages->stages) {
        if (s->map)
            emit_packed(&e->out, "uint32_t", map_name(e, s), map_items(e, s));
        add_stage(rows, e, s, cache);
        cache += cache_extent(s);
    }
    emit_rows(&e->out, "lrnn_stage", "stages", rows);
}

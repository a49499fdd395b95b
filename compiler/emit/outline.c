/* Prints the tables of engine/model.h. Its anchors follow from how front/predicates.c settles an atom neuron. */
#include "emit/emit.h"

#include "engine/model.h"
#include "logic/build.h"

/* Under a softmax aggregation, the predicate lists a rule that stands for the written one. */
static const rule *as_written(const rule *r) {
    return r->is_internal ? g_ptr_array_index(r->body[0].predicate->rules, 0) : r;
}

static bool is_learned(const weight *w) {
    return w && w->learnable;
}

static bool has_typed_constant(const program *prog, const literal *l) {
    for (uint32_t i = 0; i < l->arity; i++)
        if (!l->terms[i].is_variable && ((const constant *)prog->constants->pdata[l->terms[i].index])->type)
            return true;
    return false;
}

static bool gives_types(const program *prog, const rule *r) {
    bool gives = has_typed_constant(prog, &r->head);
    for (uint32_t i = 0; i < r->body_count; i++)
        gives |= has_typed_constant(prog, &r->body[i]);
    return gives;
}

/* What a predicate's statements have, and so its anchors must. */
typedef struct {
    bool has_inputs;   /* a rule or a fact is an input of its atoms */
    bool has_weights;  /* one such has a weight */
    bool is_full;      /* one such has the shape of their combination, and is not broadcast to it */
    bool lends_offset; /* a rule makes facts with the offset for their value */
} traits;

static traits traits_of_rule(const program *prog, const predicate *p, const rule *r) {
    const bool is_input = !gives_fact(prog, r);
    return (traits){is_input, is_input && r->weight, lrnn_same_shape(r->shape, p->combined_shape),
                    !r->neuron && !r->weight && p->offset};
}

static traits traits_of_fact(const predicate *p, const fact *f) {
    const bool is_input = p->is_disjunction && is_learned(f->weight);
    return (traits){is_input, is_input, true, false};
}

static void add_traits(traits *all, traits one) {
    if (one.has_inputs != all->has_inputs) /* where there are inputs, only their shapes count */
        all->is_full &= all->has_inputs;
    all->has_inputs |= one.has_inputs;
    all->has_weights |= one.has_weights;
    all->is_full |= one.is_full && one.has_inputs == all->has_inputs;
    all->lends_offset |= one.lends_offset;
}

/* Without an offset, it is a weight or a second rule that makes a disjunction. */
static bool is_anchor(const predicate *p, traits all, traits one) {
    return (all.has_inputs ? one.has_inputs : one.lends_offset == all.lends_offset) && (one.is_full || !all.is_full) &&
           (p->offset || !p->is_disjunction || one.has_weights == all.has_weights);
}

static bool needs_all_rules(const predicate *p) {
    bool needs = p->combination >= COMBINE_CONCAT;
    FOR_EACH (rule, r, p->rules) {
        needs |= p->combination == COMBINE_PRODUCT && r->shape.rows != r->shape.cols;
    }
    return needs;
}

static lrnn_predicate_outline outline_predicate(uint8_t *flags, const compiled_template *t, const predicate *p) {
    const program *prog = t->prog;
    const stratum *layer = g_ptr_array_index(t->plain->order->strata, t->plain->order->stratum_of[p->id]);
    lrnn_predicate_outline made = {.is_recursive = layer->is_recursive};
    traits all = {0};
    uint32_t fact_makers = 0;
    FOR_EACH (rule, r, p->rules) {
        add_traits(&all, traits_of_rule(prog, p, r));
        fact_makers += gives_fact(prog, r);
    }
    FOR_EACH (fact, f, p->facts) {
        add_traits(&all, traits_of_fact(p, f));
        made.gives_types |= has_typed_constant(prog, &f->atom);
    }
    made.least_anchors = p->is_disjunction && !p->offset && !all.has_weights ? 2 : 1;
    FOR_EACH (fact, f, p->facts) {
        made.least_anchors *= !is_anchor(p, all, traits_of_fact(p, f));
    }
    uint32_t anchors = 0;
    FOR_EACH (rule, r, p->rules) {
        anchors += is_anchor(p, all, traits_of_rule(prog, p, r));
    }
    const bool pins_all = anchors < made.least_anchors || needs_all_rules(p);
    FOR_EACH (rule, r, p->rules) {
        const bool has_types = gives_types(prog, as_written(r));
        made.gives_types |= has_types;
        flags[as_written(r)->id] = (uint8_t)((is_anchor(p, all, traits_of_rule(prog, p, r)) ? LRNN_RULE_ANCHOR : 0) |
                                             (pins_all || has_types ? LRNN_RULE_PINNED : 0));
    }
    const combination kind = p->combination;
    made.has_order = fact_makers > 1 || !(kind == COMBINE_SUM || kind == COMBINE_AVG || kind == COMBINE_COUNT ||
                                          kind == COMBINE_ELPRODUCT);
    return made;
}

static const char *emit_owners(emitter *e) {
    const GArray *listing = e->t->prog->listing;
    GPtrArray *owners = context_list(e->ctx);
    for (guint i = 0; i < listing->len; i++) {
        const listing_piece *piece = &g_array_index(listing, listing_piece, i);
        add_item(e, owners, "{%s, %s}",
                 piece->predicate ? context_format(e->ctx, "%u", piece->predicate->id) : "LRNN_NONE",
                 piece->rule ? context_format(e->ctx, "%u", piece->rule->id) : "LRNN_NONE");
    }
    return emit_packed(e, "lrnn_piece_owner", "piece_owners", owners);
}

void emit_outline(emitter *e) {
    const program *prog = e->t->prog;
    uint8_t *flags = context_new(e->ctx, uint8_t, prog->rules->len);
    GPtrArray *predicates = context_list(e->ctx), *rules = context_list(e->ctx), *fields = context_list(e->ctx);
    FOR_EACH (predicate, p, prog->predicates) {
        const lrnn_predicate_outline made =
            p->is_internal ? (lrnn_predicate_outline){0} : outline_predicate(flags, e->t, p);
        add_item(e, predicates, "{%u, %d, %d, %d}", made.least_anchors, made.has_order, made.gives_types,
                 made.is_recursive);
    }
    FOR_EACH (rule, r, prog->rules) {
        if (!r->is_internal)
            add_item(e, rules, "%u", flags[r->id]);
    }
    emit_line(&e->out, "\n/* ---- Which statements may be left out, for pruning ---- */");
    emit_line(&e->out, "#include \"engine/model.h\"\n");
    add_item(e, fields, "%s", emit_packed(e, "uint8_t", "rule_flags", rules));
    add_item(e, fields, "%s", emit_packed(e, "lrnn_predicate_outline", "predicate_outlines", predicates));
    add_item(e, fields, "%s", emit_owners(e));
    emit_line(&e->out, "const lrnn_outline lrnn_compiled_outline = {%s};", join_items(e->ctx, fields, ", "));
}

/* Lowers each rule neuron by itself, as it is written, for explanations to show. Training fuses most of them away. */
#include "logic/build.h"
#include "neural/lower.h"

static stage_set *continue_stages(context *ctx, const stage_set *known) {
    stage_set *set = context_new(ctx, stage_set, 1);
    *set = (stage_set){.ctx = ctx, .stages = context_list(ctx), .by_key = context_map(ctx)};
    g_ptr_array_extend(set->stages, known->stages, NULL, NULL);
    GHashTableIter each;
    g_hash_table_iter_init(&each, known->by_key);
    for (void *key, *value; g_hash_table_iter_next(&each, &key, &value);)
        g_hash_table_insert(set->by_key, key, value);
    return set;
}

wiring *lower_rule_neurons(context *ctx, const program *prog, const wiring *network, bool optimise) {
    wiring *result = context_new(ctx, wiring, 1);
    result->stages = continue_stages(ctx, network->stages);
    result->rules = context_new(ctx, GPtrArray *, prog->rules->len);
    lowering l = {ctx, result->stages, optimise, .is_constant = context_new(ctx, bool, prog->predicates->len)};
    FOR_EACH (rule, r, prog->rules) {
        if (r->is_internal || !r->neuron)
            continue;
        const expr *neuron = has_dropout(r) ? r->neuron->inputs[0] : r->neuron;
        l.rule = r;
        l.owner = r->head.predicate;
        result->rules[r->id] = context_list(ctx);
        add_value_term(result->rules[r->id], &l, lower_value(&l, neuron, lrnn_size(neuron->shape)));
    }
    return result;
}

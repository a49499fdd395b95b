#include "score/knowledge.h"

static uint32_t embed_for_inquiry(void *user, uint32_t embedding, const lrnn_text *arguments, uint32_t arity) {
    const lrnn_inquiry *inquiry = user;
    return (inquiry->adopts ? lrnn_parameters_adopt : lrnn_parameters_look_up)(inquiry->parameters, embedding,
                                                                               arguments, arity);
}

static bool intern_constants(lrnn_inquiry *inquiry, const lrnn_names *constants) {
    for (uint32_t i = 0; i < constants->entries.count; i++) {
        const lrnn_text name = lrnn_names_text(constants, i);
        const uint32_t id = lrnn_intern(inquiry->grounder, name.text, name.length);
        if (id == LRNN_NONE || !LRNN_PUSH(&inquiry->heap, inquiry->constants, id))
            return false;
    }
    return true;
}

/* One query on each predicate derives whatever is not derived on demand, which is then kept. */
static bool ask_each_predicate(lrnn_inquiry *inquiry, const lrnn_knowledge *knowledge, const lrnn_selection *queries,
                               const lrnn_words *atoms) {
    const size_t count = knowledge->model->predicate_count;
    bool *is_asked = lrnn_allocate(&inquiry->heap, count * sizeof *is_asked), is_going = is_asked != NULL;
    for (uint32_t i = 0; is_going && i < queries->queries.count; i++) {
        const uint32_t *atom = knowledge->words.items + atoms->items[queries->queries.items[i]];
        is_going = is_asked[atom[0]] || lrnn_inquire(inquiry, atom, 0, 0);
        is_asked[atom[0]] = true;
    }
    lrnn_release(&inquiry->heap, is_asked, count * sizeof *is_asked);
    return is_going;
}

bool lrnn_inquiry_start(lrnn_inquiry *inquiry, lrnn_parameters *parameters, const lrnn_knowledge *knowledge,
                        const lrnn_selection *queries, const lrnn_words *atoms) {
    *inquiry = (lrnn_inquiry){.heap.allocator = knowledge->heap->allocator, .parameters = parameters};
    const lrnn_grounder_options options = {.embed = embed_for_inquiry, .user = inquiry};
    const uint32_t example = lrnn_selected(queries, 0)->example;
    return (inquiry->evaluator = lrnn_evaluator_new(&inquiry->heap, parameters->model)) &&
           (inquiry->grounder = queries->origin->restate(queries->origin, &inquiry->heap, &options, example)) &&
           intern_constants(inquiry, &knowledge->constants) && ask_each_predicate(inquiry, knowledge, queries, atoms) &&
           lrnn_ground(inquiry->grounder) && lrnn_keep_example(inquiry->grounder);
}

void lrnn_inquiry_stop(lrnn_inquiry *inquiry) {
    lrnn_grounder_free(inquiry->grounder);
    lrnn_evaluator_free(inquiry->evaluator);
    LRNN_FREE(&inquiry->heap, inquiry->constants);
}

bool lrnn_inquire(lrnn_inquiry *inquiry, const uint32_t *atom, uint32_t place, uint32_t constant) {
    uint32_t terms[LRNN_MAX_ARITY];
    for (uint32_t i = 1, arity = inquiry->parameters->model->predicates[atom[0]].arity; i <= arity; i++)
        terms[i - 1] = inquiry->constants.items[i == place ? constant : atom[i]];
    return lrnn_ask(inquiry->grounder, atom[0], terms);
}

const lrnn_schedule *lrnn_inquiry_ground(lrnn_inquiry *inquiry) {
    const lrnn_network *network = lrnn_ground_more(inquiry->grounder);
    return network ? lrnn_network_schedule(network) : NULL;
}

const lrnn_schedule *lrnn_inquiry_forward(lrnn_inquiry *inquiry) {
    const lrnn_schedule *schedule = lrnn_inquiry_ground(inquiry);
    lrnn_use_weights(inquiry->evaluator, inquiry->parameters->values);
    return schedule && lrnn_forward(inquiry->evaluator, schedule) ? schedule : NULL;
}

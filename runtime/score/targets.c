#include "score/objective.h"

#include "predict/usage.h"
#include "score/knowledge.h"

#include <stdio.h>
#include <string.h>

/* ---- Outcomes ---- */

/* A link is looked up only if it is needed, as its network may be on disk. */
static bool read_selected(lrnn_outcome *outcome, lrnn_outcomes *outcomes, uint64_t *place, bool needs_link) {
    lrnn_selected_outcomes *self = (lrnn_selected_outcomes *)outcomes;
    if (*place == self->queries->queries.count)
        return false;
    self->last = (uint32_t)(*place)++;
    const lrnn_query *query = lrnn_selected(self->queries, self->last);
    const size_t first = self->last ? self->next_element : 0;
    *outcome = (lrnn_outcome){.query = query,
                              .link = needs_link ? lrnn_query_link(self->queries->dataset, query) : LRNN_LINK_NONE};
    if (self->values) {
        outcome->value = self->values + first;
        outcome->argument = self->arguments + first;
    }
    self->next_element = first + query->size;
    return true;
}

static lrnn_place locate_selected(const lrnn_outcomes *outcomes) {
    const lrnn_selected_outcomes *self = (const lrnn_selected_outcomes *)outcomes;
    return lrnn_place_of(self->queries, self->last);
}

bool lrnn_ranges_hold(const lrnn_model *model, const lrnn_dataset *dataset) {
    for (uint32_t i = 0; i < dataset->usage->predicates.count; i++) {
        const lrnn_data_predicate *used = &dataset->usage->predicates.items[i];
        const lrnn_predicate *predicate = used->predicate == LRNN_NONE ? NULL : &model->predicates[used->predicate];
        if (used->first_fact.file && predicate && predicate->is_read && lrnn_is_bounded(predicate->range))
            return false;
    }
    return true;
}

lrnn_selected_outcomes lrnn_outcomes_of(lrnn_heap *heap, const lrnn_selection *queries) {
    return (lrnn_selected_outcomes){
        .outcomes = {.read = read_selected,
                     .locate = locate_selected,
                     .heap = heap,
                     .model = queries->origin->model,
                     .ranges_hold = lrnn_ranges_hold(queries->origin->model, queries->dataset)},
        .queries = queries};
}

bool lrnn_next_known(lrnn_outcome *outcome, lrnn_outcomes *outcomes, uint64_t *place, bool needs_link) {
    while (outcomes->read(outcome, outcomes, place, needs_link))
        if (lrnn_knows_target(outcome->query))
            return true;
    return false;
}

/* ---- Finding a query's target ---- */

void lrnn_targets_free(lrnn_targets *targets) {
    if (!targets->heap)
        return;
    LRNN_FREE(targets->heap, targets->list);
    lrnn_names_free(targets->heap, &targets->names);
    LRNN_FREE(targets->heap, targets->of_predicate);
    lrnn_reader_free(targets->reader);
    LRNN_FREE(targets->heap, targets->spelling);
    *targets = (lrnn_targets){0};
}

static bool append_arity(lrnn_heap *heap, lrnn_characters *name, uint32_t arity) {
    const size_t room = sizeof "/4294967295";
    if (!LRNN_RESERVE(heap, *name, name->count + room))
        return false;
    name->count += (uint32_t)snprintf(name->items + name->count, room, "/%u", arity);
    return true;
}

/* `named` has a bit for each argument that is part of the name. */
static bool spell_name(lrnn_targets *targets, const lrnn_query *query, uint64_t named) {
    if (!targets->reader)
        targets->reader = lrnn_reader_new(targets->heap);
    const lrnn_atom *asked = targets->reader ? lrnn_read_query(targets->reader, query) : NULL;
    if (!asked)
        return false;
    lrnn_atom shown; /* not copied whole, as it has room for any arity */
    shown.name = asked->name;
    shown.arity = named ? asked->arity : 0;
    for (uint32_t i = 0; i < shown.arity; i++)
        shown.terms[i] = named >> i & 1 ? asked->terms[i] : (lrnn_argument){.name = {"_", 1}, .is_variable = true};
    if (!lrnn_spell_read_atom(targets->heap, &targets->spelling, &shown))
        return false;
    return named || append_arity(targets->heap, &targets->spelling, asked->arity);
}

static uint32_t find_by_name(lrnn_targets *targets, const lrnn_query *query, uint64_t named) {
    if (!spell_name(targets, query, named))
        return LRNN_NONE;
    const uint32_t found =
        lrnn_names_add(targets->heap, &targets->names, targets->spelling.items, targets->spelling.count);
    const lrnn_target fresh = {
        .predicate = query->predicate, .task = {.kind = LRNN_REGRESSION, .width = query->size}, .loss = LRNN_LOSS_MSE};
    if (found == LRNN_NONE || (found == targets->list.count && !LRNN_PUSH(targets->heap, targets->list, fresh)))
        return LRNN_NONE;
    /* Only a predicate that the template lacks can have queries of several sizes. */
    const uint32_t size = targets->list.items[found].task.width;
    if (size == query->size)
        return found;
    lrnn_fail(&targets->heap->error, LRNN_BAD_INPUT,
              "the target of %.200s on line %u has %u elements, but an earlier one of %.200s has %u", query->text,
              query->line, query->size, lrnn_target_name(targets, found), size);
    return LRNN_NONE;
}

uint32_t lrnn_find_target(lrnn_targets *targets, const lrnn_query *query) {
    const uint32_t predicate = query->predicate;
    const uint64_t named = predicate == LRNN_NONE ? 0 : targets->model->predicates[predicate].target_arguments;
    if (predicate == LRNN_NONE || named)
        return find_by_name(targets, query, named);
    lrnn_words *known = &targets->of_predicate;
    while (known->count <= predicate)
        if (!LRNN_PUSH(targets->heap, *known, LRNN_NONE))
            return LRNN_NONE;
    if (known->items[predicate] == LRNN_NONE)
        known->items[predicate] = find_by_name(targets, query, 0);
    return known->items[predicate];
}

bool lrnn_copy_targets(lrnn_targets *copy, const lrnn_targets *original) {
    for (uint32_t i = 0; i < original->list.count; i++) {
        const lrnn_text name = lrnn_names_text(&original->names, i);
        if (lrnn_names_add(copy->heap, &copy->names, name.text, name.length) == LRNN_NONE)
            return false;
        if (!LRNN_PUSH(copy->heap, copy->list, original->list.items[i]))
            return false;
    }
    return true;
}

/* ---- Tasks and losses ---- */

/* The template has the first word, since merging and folding change which neuron is a query's last. */
static lrnn_loss default_loss(const lrnn_target *target, const lrnn_model *model) {
    const bool wants_probabilities = target->task.kind != LRNN_REGRESSION && target->task.cut != 0;
    const bool has_sigmoid = target->predicate != LRNN_NONE && model->predicates[target->predicate].ends_in_sigmoid;
    const bool gives_probabilities = has_sigmoid || (target->has_link && !target->lacks_link);
    return wants_probabilities && gives_probabilities ? LRNN_LOSS_XENT : LRNN_LOSS_MSE;
}

bool lrnn_survey_targets(lrnn_targets *targets, lrnn_outcomes *outcomes, lrnn_loss loss) {
    lrnn_outcome o;
    for (uint64_t place = 0; lrnn_next_known(&o, outcomes, &place, loss != LRNN_LOSS_MSE);) {
        const uint32_t number = lrnn_find_target(targets, o.query);
        if (number == LRNN_NONE)
            return false;
        lrnn_target *target = &targets->list.items[number];
        lrnn_count_targets(&target->census, o.query->target, o.query->size);
        target->has_link |= o.link != LRNN_LINK_NONE;
        target->has_softmax |= o.link == LRNN_LINK_SOFTMAX;
        target->lacks_link |= o.query->is_derivable && o.link == LRNN_LINK_NONE;
    }
    for (uint32_t i = 0; i < targets->list.count; i++) {
        lrnn_target *target = &targets->list.items[i];
        target->task = lrnn_task_of_census(&target->census);
        target->loss = loss == LRNN_LOSS_MIXED ? default_loss(target, targets->model) : loss;
    }
    if (outcomes->heap->error.status != LRNN_OK)
        return false;
    return targets->list.count > 0 || lrnn_fail(&outcomes->heap->error, LRNN_BAD_INPUT, "no query has a known target");
}

bool lrnn_assign_losses(lrnn_losses *losses, lrnn_targets *targets, const lrnn_selection *queries) {
    if (losses->common != LRNN_LOSS_MIXED)
        return true;
    if (!LRNN_RESERVE(targets->heap, losses->each, queries->dataset->query_count))
        return false;
    memset(losses->each.items, LRNN_LOSS_MSE, queries->dataset->query_count);
    for (uint32_t i = 0; i < queries->queries.count; i++) {
        const uint32_t target = lrnn_find_target(targets, lrnn_selected(queries, i));
        if (target == LRNN_NONE)
            return false;
        losses->each.items[queries->queries.items[i]] = (uint8_t)targets->list.items[target].loss;
    }
    return true;
}

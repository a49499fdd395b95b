/* Sorts queries into targets, chooses a loss for each, and refuses targets that the loss or the template cannot meet.
 */
#include "score/score.h"

#include "predict/usage.h"

#include <stdio.h>
#include <string.h>

/* Of the ends of a range, which were rounded, as targets may have been. */
#define SLACK 1e-6

static bool is_bounded(lrnn_interval range) {
    return isfinite(range.least) || isfinite(range.most);
}

/* ---- The outcomes of a selection ---- */

static bool read_selected(lrnn_outcome *outcome, lrnn_outcomes *outcomes, uint64_t *place) {
    lrnn_selected_outcomes *self = (lrnn_selected_outcomes *)outcomes;
    if (*place == self->queries->queries.count)
        return false;
    self->last = (uint32_t)(*place)++;
    const lrnn_query *query = lrnn_selected(self->queries, self->last);
    const size_t first = self->last ? self->next_element : 0;
    *outcome = (lrnn_outcome){.query = query, .weight = lrnn_selected_weight(self->queries, self->last)};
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
        if (used->first_fact.file && predicate && predicate->is_read && is_bounded(predicate->range))
            return false;
    }
    return true;
}

lrnn_selected_outcomes lrnn_outcomes_of(lrnn_heap *heap, const lrnn_selection *queries) {
    return (lrnn_selected_outcomes){
        .outcomes = {.read = read_selected,
                     .locate = locate_selected,
                     .heap = heap,
                     .model = queries->dataset->model,
                     .scoring = queries->origin->scoring,
                     .ranges_hold = lrnn_ranges_hold(queries->dataset->model, queries->dataset)},
        .queries = queries};
}

bool lrnn_next_known(lrnn_outcome *outcome, lrnn_outcomes *outcomes, uint64_t *place) {
    while (outcomes->read(outcome, outcomes, place))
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
    LRNN_FREE(targets->heap, targets->spelling);
    *targets = (lrnn_targets){0};
}

/* `named` has a bit for each argument that is part of the name. */
static bool spell_name(lrnn_targets *targets, const lrnn_query *query, uint64_t named) {
    lrnn_tuple shown;
    lrnn_query_tuple(&shown, query);
    shown.arity = named ? shown.arity : 0;
    for (uint32_t i = 0; i < shown.arity; i++)
        if (!(named >> i & 1))
            shown.arguments[i] = (lrnn_text){"_", 1};
    if (!lrnn_spell_tuple(targets->heap, &targets->spelling, &shown, ~named))
        return false;
    lrnn_characters *name = &targets->spelling;
    const size_t room = sizeof "/4294967295";
    if (!LRNN_RESERVE(targets->heap, *name, name->count + room))
        return false;
    if (!named)
        name->count += (uint32_t)snprintf(name->items + name->count, room, "/%u", query->arity);
    return true;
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
    for (uint64_t place = 0; lrnn_next_known(&o, outcomes, &place);) {
        const uint32_t number = lrnn_find_target(targets, o.query);
        if (number == LRNN_NONE)
            return false;
        lrnn_target *target = &targets->list.items[number];
        lrnn_summarise_target(&target->summary, o.query->target, o.query->size, o.weight);
        target->has_link |= o.query->link != LRNN_LINK_NONE;
        target->has_softmax |= o.query->link == LRNN_LINK_SOFTMAX;
        target->lacks_link |= o.query->is_derivable && o.query->link == LRNN_LINK_NONE;
    }
    for (uint32_t i = 0; i < targets->list.count; i++) {
        lrnn_target *target = &targets->list.items[i];
        target->task = outcomes->scoring.are_numbers || lrnn_is_only_for_numbers(loss)
                           ? (lrnn_task){.kind = LRNN_REGRESSION, .width = target->summary.width}
                           : lrnn_task_of_summary(&target->summary);
        target->loss = loss == LRNN_LOSS_MIXED ? default_loss(target, targets->model) : loss;
    }
    if (targets->list.count == 0)
        lrnn_fail(&outcomes->heap->error, LRNN_BAD_INPUT, "no query has a known target");
    return targets->list.count > 0 && outcomes->heap->error.status == LRNN_OK;
}

bool lrnn_assign_losses(lrnn_losses *losses, lrnn_targets *targets, const lrnn_selection *queries) {
    losses->huber_delta = queries->origin->scoring.huber_delta;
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

/* ---- Refusals ---- */

/* Refuses the first query of the target that has an element outside `allowed`. `cause` ends the message. */
static bool refuse_outside(lrnn_targets *targets, lrnn_outcomes *outcomes, uint32_t number, lrnn_interval allowed,
                           bool only_derived, const char *cause) {
    const lrnn_target_summary *summary = &targets->list.items[number].summary;
    if (summary->least >= allowed.least && summary->most <= allowed.most)
        return true;
    lrnn_outcome o;
    for (uint64_t place = 0; lrnn_next_known(&o, outcomes, &place);) {
        const lrnn_query *query = o.query;
        if ((only_derived && (!query->is_derivable || query->is_stated)) || lrnn_find_target(targets, query) != number)
            continue;
        for (const double *wanted = query->target; wanted < query->target + query->size; wanted++)
            if (*wanted < allowed.least || *wanted > allowed.most)
                return lrnn_fail(&outcomes->heap->error, LRNN_BAD_INPUT, "%s: error: %.200s has the target %g, but %s",
                                 outcomes->locate(outcomes).text, query->text, *wanted, cause);
    }
    return outcomes->heap->error.status == LRNN_OK;
}

/* What the template can give at most, whatever its weights. */
static lrnn_interval certain_range(const lrnn_target *target, const lrnn_outcomes *outcomes) {
    if (outcomes->ranges_hold && target->predicate != LRNN_NONE)
        return outcomes->model->predicates[target->predicate].range;
    return target->has_link && !target->lacks_link ? (lrnn_interval){0, 1} : (lrnn_interval){-INFINITY, INFINITY};
}

static bool refuse_unreachable(lrnn_targets *targets, lrnn_outcomes *outcomes, uint32_t number, lrnn_interval allowed,
                               const char *advice) {
    const lrnn_target *target = &targets->list.items[number];
    const lrnn_interval range = certain_range(target, outcomes);
    if (!is_bounded(range) || range.least == range.most) /* a constant has nothing to learn, right or wrong */
        return true;
    const lrnn_predicate *predicate = &outcomes->model->predicates[target->predicate];
    char cause[480];
    snprintf(cause, sizeof cause, "the template's %.100s/%u (%.100s) gives only values from %g to %g; %s",
             predicate->name, predicate->arity, predicate->place, range.least, range.most, advice);
    return refuse_outside(targets, outcomes, number, allowed, true, cause);
}

/* ---- Targets that suit their loss ---- */

/* Fails if a no must be a value below 0, and the template gives none. All its values would be scored as yeses. */
static bool check_noes(lrnn_targets *targets, lrnn_outcomes *outcomes, uint32_t number) {
    const lrnn_target *target = &targets->list.items[number];
    if (target->task.kind != LRNN_LABELS || certain_range(target, outcomes).least < 0)
        return true;
    const lrnn_interval yeses = {1, 1};
    if (lrnn_takes_logits(target->loss))
        return refuse_unreachable(targets, outcomes, number, yeses,
                                  "as logits, those never say no: use --loss xent or mse, or end the predicate in "
                                  "[transformation=identity]");
    return target->task.cut != 0 ||
           refuse_unreachable(targets, outcomes, number, yeses,
                              "write the classes as 0 and 1, or end the predicate in [transformation=tanh]");
}

/* A variance is learned from the errors, so a target for one can only be a mistake. */
static bool check_variances(lrnn_targets *targets, lrnn_outcomes *outcomes, uint32_t number) {
    lrnn_outcome o;
    for (uint64_t place = 0; lrnn_next_known(&o, outcomes, &place);) {
        bool fits = o.query->size % 2 == 0;
        for (uint32_t e = o.query->size / 2; e < o.query->size; e++)
            fits &= isnan(o.query->target[e]) != 0;
        if (!fits && lrnn_find_target(targets, o.query) == number)
            return lrnn_fail(&outcomes->heap->error, LRNN_BAD_INPUT,
                             "%s: error: under the loss 'gaussian', the value of %.200s must have its means and then "
                             "as many logs of variances, whose targets are gaps, as in [2.5, ?]",
                             outcomes->locate(outcomes).text, o.query->text);
    }
    return outcomes->heap->error.status == LRNN_OK;
}

static bool check_loss(lrnn_targets *targets, lrnn_outcomes *outcomes, uint32_t number) {
    const lrnn_target *target = &targets->list.items[number];
    if (target->loss == LRNN_LOSS_GAUSSIAN)
        return check_variances(targets, outcomes, number);
    if (target->loss == LRNN_LOSS_HUBER && outcomes->scoring.huber_delta == 0)
        return lrnn_fail(&outcomes->heap->error, LRNN_BAD_INPUT, "huber-delta must be above 0; or use the loss 'mae'");
    if (!lrnn_takes_any_target(target->loss) && !refuse_outside(targets, outcomes, number, (lrnn_interval){0, 1}, false,
                                                                "cross-entropy needs targets from 0 to 1"))
        return false;
    if (target->loss == LRNN_LOSS_LOGITS && target->task.kind == LRNN_LABELS && target->task.width > 1 &&
        target->summary.has_labels)
        return lrnn_fail(&outcomes->heap->error, LRNN_BAD_INPUT,
                         "the loss 'logits' chooses one element of a vector, but some targets of %.200s have several "
                         "ones, or none; for a label in each element, use --loss binary-logits",
                         lrnn_target_name(targets, number));
    return check_noes(targets, outcomes, number);
}

static lrnn_objective common_objective(const lrnn_targets *targets) {
    const lrnn_target *first = targets->list.items;
    lrnn_objective objective = {first->task, first->loss, targets->list.count};
    for (const lrnn_target *other = first + 1; other < first + targets->list.count; other++) {
        const bool is_number = other->task.kind == LRNN_REGRESSION;
        const bool is_mixed = objective.task.kind == LRNN_MIXED || is_number != (first->task.kind == LRNN_REGRESSION);
        objective.task = (lrnn_task){.kind = is_mixed ? LRNN_MIXED : is_number ? LRNN_REGRESSION : LRNN_LABELS};
        if (other->loss != objective.loss)
            objective.loss = LRNN_LOSS_MIXED;
    }
    return objective;
}

bool lrnn_choose_objective_of(lrnn_objective *objective, lrnn_outcomes *outcomes, const lrnn_loss *loss) {
    lrnn_targets targets = {.heap = outcomes->heap, .model = outcomes->model};
    bool ok = lrnn_survey_targets(&targets, outcomes, loss ? *loss : LRNN_LOSS_MIXED);
    for (uint32_t i = 0; ok && i < targets.list.count; i++)
        ok = check_loss(&targets, outcomes, i);
    if (ok)
        *objective = common_objective(&targets);
    lrnn_targets_free(&targets);
    return ok;
}

/* ---- Targets that training can reach ---- */

/* A class is reached once the value is on its side of the cut. */
static bool check_classes(lrnn_targets *targets, lrnn_outcomes *outcomes, uint32_t number) {
    const lrnn_target *target = &targets->list.items[number];
    const lrnn_interval range = certain_range(target, outcomes);
    const double cut = lrnn_takes_logits(target->loss) ? 0 : target->task.cut;
    if (target->has_softmax && target->summary.has_labels && target->summary.ones > target->summary.rows)
        return lrnn_fail(&outcomes->heap->error, LRNN_BAD_INPUT,
                         "some targets of %.200s have several ones, but it ends in a softmax, whose elements sum to 1; "
                         "end it in [transformation=sigmoid]",
                         lrnn_target_name(targets, number));
    const lrnn_interval allowed = {range.least < cut ? -1 : 1, range.most > cut ? 1 : 0};
    return (target->task.kind == LRNN_ONE_HOT && lrnn_takes_logits(target->loss)) ||
           refuse_unreachable(targets, outcomes, number, allowed,
                              "write the classes as 0 and 1, and end the predicate in [transformation=sigmoid]");
}

static bool check_numbers(lrnn_targets *targets, lrnn_outcomes *outcomes, uint32_t number) {
    const lrnn_interval range = certain_range(&targets->list.items[number], outcomes);
    const lrnn_interval allowed = {range.least - SLACK * fabs(range.least), range.most + SLACK * fabs(range.most)};
    return refuse_unreachable(targets, outcomes, number, allowed,
                              "write classes as 0 and 1, or as a vector with one 1; for numbers, rescale them or use "
                              "[preset=linear] with no last transformation");
}

bool lrnn_check_reach(lrnn_targets *targets, lrnn_outcomes *outcomes, bool is_loss_named) {
    for (uint32_t i = 0; i < targets->list.count; i++) {
        const lrnn_target *target = &targets->list.items[i];
        const bool is_number = target->task.kind == LRNN_REGRESSION;
        if (is_loss_named && target->summary.has_fractions)
            continue;
        if (!(is_number ? check_numbers : check_classes)(targets, outcomes, i))
            return false;
    }
    return true;
}

bool lrnn_choose_objective(lrnn_objective *objective, lrnn_heap *heap, const lrnn_selection *queries,
                           const lrnn_loss *loss) {
    lrnn_selected_outcomes selected = lrnn_outcomes_of(heap, queries);
    return lrnn_choose_objective_of(objective, &selected.outcomes, loss);
}

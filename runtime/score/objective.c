#include "score/objective.h"

#include "train/checkpoint.h"

#include <math.h>
#include <stdio.h>

/* Of the ends of a range, which were rounded, as targets may have been. */
#define SLACK 1e-6

/* ---- Refusals ---- */

/* Refuses the first query of the target that has an element outside `allowed`. `cause` ends the message. */
static bool refuse_outside(lrnn_targets *targets, lrnn_outcomes *outcomes, uint32_t number, lrnn_interval allowed,
                           bool only_derived, const char *cause) {
    const lrnn_census *census = &targets->list.items[number].census;
    if (census->least >= allowed.least && census->most <= allowed.most)
        return true;
    lrnn_outcome o;
    for (uint64_t place = 0; lrnn_next_known(&o, outcomes, &place, false);) {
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

static lrnn_interval certain_range(const lrnn_target *target, const lrnn_outcomes *outcomes) {
    if (outcomes->ranges_hold && target->predicate != LRNN_NONE)
        return outcomes->model->predicates[target->predicate].range;
    return target->has_link && !target->lacks_link ? (lrnn_interval){0, 1} : (lrnn_interval){-INFINITY, INFINITY};
}

static bool refuse_unreachable(lrnn_targets *targets, lrnn_outcomes *outcomes, uint32_t number, lrnn_interval allowed,
                               const char *advice) {
    const lrnn_target *target = &targets->list.items[number];
    const lrnn_interval range = certain_range(target, outcomes);
    if (!lrnn_is_bounded(range) || range.least == range.most) /* a constant has nothing to learn, right or wrong */
        return true;
    const lrnn_predicate *predicate = &outcomes->model->predicates[target->predicate];
    char cause[480];
    snprintf(cause, sizeof cause, "the template's %.100s/%u (%.100s) gives only values from %g to %g; %s",
             predicate->name, predicate->arity, predicate->place, range.least, range.most, advice);
    return refuse_outside(targets, outcomes, number, allowed, true, cause);
}

/* ---- Targets that suit their loss ---- */

/* Where a no is a value below 0 and there is none, even scores would be wrong: all would count as yeses. */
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

static bool check_loss(lrnn_targets *targets, lrnn_outcomes *outcomes, uint32_t number) {
    const lrnn_target *target = &targets->list.items[number];
    if (target->loss != LRNN_LOSS_MSE && !refuse_outside(targets, outcomes, number, (lrnn_interval){0, 1}, false,
                                                         "cross-entropy needs targets from 0 to 1"))
        return false;
    if (target->loss == LRNN_LOSS_LOGITS && target->task.kind == LRNN_LABELS && target->task.width > 1 &&
        target->census.has_labels)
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
    lrnn_targets targets = lrnn_no_targets(outcomes->heap, outcomes->model);
    bool is_sound = lrnn_survey_targets(&targets, outcomes, loss ? *loss : LRNN_LOSS_MIXED);
    for (uint32_t i = 0; is_sound && i < targets.list.count; i++)
        is_sound = check_loss(&targets, outcomes, i);
    if (is_sound)
        *objective = common_objective(&targets);
    lrnn_targets_free(&targets);
    return is_sound;
}

bool lrnn_choose_objective(lrnn_objective *objective, lrnn_heap *heap, const lrnn_selection *queries,
                           const lrnn_loss *loss) {
    lrnn_selected_outcomes selected = lrnn_outcomes_of(heap, queries);
    return lrnn_choose_objective_of(objective, &selected.outcomes, loss);
}

/* Standardising is no default for SGD, whose steps would grow as the variance shrinks. */
void lrnn_adopt_objective(lrnn_settings *settings, lrnn_objective objective) {
    const bool is_early = settings->is_early = lrnn_resumes_early_checkpoint(settings);
    const bool has_numbers = objective.task.kind == LRNN_REGRESSION || objective.task.kind == LRNN_MIXED;
    settings->loss =
        is_early && !settings->texts[LRNN_SETTING_LOSS] ? lrnn_early_default_loss(settings) : objective.loss;
    if (!settings->texts[LRNN_SETTING_STANDARDISE])
        settings->standardises = objective.target_count > 1 && has_numbers && lrnn_uses_adam(settings) &&
                                 !settings->texts[LRNN_SETTING_LOSS] && !is_early;
}

/* ---- Targets that training can reach ---- */

/* A class is reached once the value is on its side of the cut. */
static bool check_classes(lrnn_targets *targets, lrnn_outcomes *outcomes, uint32_t number) {
    const lrnn_target *target = &targets->list.items[number];
    const lrnn_interval range = certain_range(target, outcomes);
    const double cut = lrnn_takes_logits(target->loss) ? 0 : target->task.cut;
    if (target->has_softmax && target->census.has_labels && target->census.ones > target->census.rows)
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
        if (is_loss_named && target->census.has_fractions)
            continue;
        if (!(is_number ? check_numbers : check_classes)(targets, outcomes, i))
            return false;
    }
    return true;
}

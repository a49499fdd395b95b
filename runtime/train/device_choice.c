/* Chooses the device of a training that was given none, by device/reckoning.h. */
#include "train/fit.h"

#include "device/device.h"
#include "device/reckoning.h"
#include "kernels/answer_plan.h"

/* A question has about so many candidates, and a step so many tables of a part with a key. */
typedef struct {
    double candidates, keys;
} answer_counts;

static bool count_answers(answer_counts *counts, lrnn_heap *heap, const lrnn_selection *queries) {
    lrnn_names ends = {0}, middles = {0};
    bool ok = true;
    for (uint32_t i = 0; ok && i < queries->queries.count; i++) {
        lrnn_tuple tuple;
        lrnn_query_tuple(&tuple, lrnn_selected(queries, i));
        for (uint32_t k = 0; ok && k < tuple.arity; k++)
            ok = lrnn_names_add(heap, k == 0 || k + 1 == tuple.arity ? &ends : &middles, tuple.arguments[k].text,
                                tuple.arguments[k].length) != LRNN_NONE;
    }
    *counts = (answer_counts){ends.entries.count, fmax(1, middles.entries.count)};
    lrnn_names_free(heap, &ends);
    lrnn_names_free(heap, &middles);
    return ok;
}

/* The scores of `--negatives all`, by the plans of the first query. Without a plan its time goes to grounding. */
static bool add_all_negatives(lrnn_epoch_work *work, const lrnn_learner *learner, const lrnn_selection *queries) {
    const lrnn_model *model = learner->parameters->model;
    const double count = queries->queries.count, batch = fmin(count, learner->settings.batch);
    answer_counts counts;
    if (!count_answers(&counts, learner->heap, queries))
        return false;
    for (uint32_t number = 0; count > 0 && number < model->answer_plan_count; number++) {
        const lrnn_answer_plan *plan = &model->answer_plans[number];
        if (plan->predicate != lrnn_selected(queries, 0)->predicate ||
            !lrnn_is_replaced(&learner->settings, plan->place == 1 ? LRNN_FIRST_SIDE : LRNN_LAST_SIDE))
            continue;
        work->operands += count * counts.candidates * (plan->plane_count - 1);
        for (const lrnn_answer_part *part = plan->parts; part < plan->parts + plan->part_count; part++) {
            const double tables = part->key ? fmin(counts.keys, batch) : 1, reals = counts.candidates * part->width;
            work->flops += 6 * count * reals;
            work->operands += ceil(count / batch) * tables * reals;
            work->most_runs += 2 * tables;
            work->most_bytes += 7.0 * model->real_size * tables * reals;
        }
    }
    return true;
}

/* False if memory runs out. */
static bool reckon_epoch(lrnn_epoch_work *work, const lrnn_learner *learner, const lrnn_selection *queries) {
    const lrnn_settings *settings = &learner->settings;
    lrnn_batch examples = {0};
    const bool ok =
        lrnn_gather_batch(&examples, learner->heap, queries->dataset, queries->queries.items, queries->queries.count);
    for (uint32_t g = 0; ok && g < examples.groups.count; g++) {
        const lrnn_group *group = &examples.groups.items[g];
        const lrnn_network *network = queries->dataset->examples[group->example].network;
        if (network)
            lrnn_reckon_example(work, learner->parameters->model, lrnn_network_schedule(network),
                                group->count > settings->batch || settings->neighbours || settings->negatives);
    }
    lrnn_release_batch(&examples, learner->heap);
    return ok && (settings->negatives != LRNN_ALL_NEGATIVES || add_all_negatives(work, learner, queries));
}

/* No driver is loaded for a job that no GPU would speed up. A GPU is passed over if it cannot be opened, or if other
 * programs have taken the memory that the job needs. */
static lrnn_processor best_processor(const lrnn_learner *learner, lrnn_epoch_work work, double steps, double epochs) {
    const lrnn_settings *settings = &learner->settings;
    const lrnn_model *model = learner->parameters->model;
    const double bytes = work.most_bytes + 5.0 * learner->parameters->count * model->real_size;
    /* With a whole batch and the store, or else the slices of all negatives, which take what there is. */
    const double wanted = settings->negatives == LRNN_ALL_NEGATIVES
                              ? INFINITY
                              : bytes + fmin(work.bytes, settings->batch * work.most_bytes) + 16 * work.words;
    for (lrnn_processor kind = LRNN_ON_CUDA;
         kind < LRNN_PROCESSORS && lrnn_training_gains(work, steps, epochs, INFINITY); kind++) {
        lrnn_error ignored = {0};
        const lrnn_device_traits *traits = lrnn_find_device(settings->devices, &ignored, model, kind);
        if (!traits || !traits->is_gpu || !lrnn_training_gains(work, steps, epochs, traits->flops))
            continue;
        const double usable = (double)lrnn_usable_bytes(traits, settings);
        lrnn_device *device = bytes < fmin(0.75 * usable, (double)traits->largest_buffer)
                                  ? lrnn_open_device(settings->devices, &ignored, model, kind)
                                  : NULL;
        if (device && (double)lrnn_free_bytes(device) >= fmin(usable, wanted))
            return kind;
    }
    return LRNN_ON_CPU;
}

bool lrnn_choose_device(lrnn_learner *learner, const lrnn_selection *queries, double times) {
    lrnn_settings *settings = &learner->settings;
    if (settings->processor != LRNN_ON_ANY)
        return true;
    settings->processor = LRNN_ON_CPU;
    lrnn_epoch_work work = {0};
    if (!learner->parameters->model->device_stages || !settings->devices || settings->epochs == 0)
        return true;
    if (!reckon_epoch(&work, learner, queries))
        return false;
    const double epochs = settings->patience ? fmin(settings->epochs, 2.0 * settings->patience) : settings->epochs;
    const lrnn_processor own = best_processor(learner, work, ceil((double)queries->queries.count / settings->batch),
                                              epochs * times * settings->restarts * settings->members);
    /* Ranks that rounded differently would drift apart. */
    lrnn_communicator *communicator = queries->dataset->communicator;
    double votes = own == LRNN_ON_CUDA ? 1 : own == LRNN_ON_OPENCL ? -1 : 0;
    if (!lrnn_agree(communicator, &learner->heap->error, &votes))
        return false;
    settings->processor = fabs(votes) == (communicator ? communicator->ranks.count : 1) ? own : LRNN_ON_CPU;
    return true;
}

uint32_t lrnn_runs_at_once(const lrnn_settings *settings) {
    return lrnn_device_of(settings) ? 1 : settings->threads;
}

void lrnn_describe_device(char *text, size_t room, const lrnn_settings *settings) {
    const lrnn_device *device = lrnn_device_of(settings);
    if (device)
        snprintf(text, room, " --device %s (%s)", lrnn_choice_name(LRNN_SETTING_DEVICE, settings->processor),
                 lrnn_traits_of(device)->name);
    else
        snprintf(text, room, " --device cpu");
}

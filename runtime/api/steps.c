/* Steps and epochs for a loop of the caller's own. The optimiser belongs to the instance, so batches may come from
 * several data; each data keeps a training set on all its queries, so that a step costs only what it touches. */
#include "api/instance.h"

#include "base/random.h"
#include "score/score.h"

static bool begin_training_set(lrnn_data *data) {
    lrnn_instance *instance = data->instance;
    lrnn_settings settings;
    lrnn_objective objective;
    lrnn_training_set_end(&data->training_set);
    data->all.queries.count = 0;
    if (!lrnn_select_subset(&data->all, instance, &(lrnn_subset){.data = data}, false))
        return false;
    lrnn_drop_untargeted(&data->all);
    const uint32_t count = data->all.queries.count;
    if (!lrnn_plan_learning(&settings, &objective, instance, &data->all, count))
        return false;
    settings.epochs += settings.epochs == 0;
    if (!settings.texts[LRNN_SETTING_SCHEDULE]) /* the end of the caller's loop is not known */
        settings.schedule = LRNN_RATE_CONSTANT;
    if (!lrnn_training_set_begin(&data->training_set, &instance->heap, instance->parameters, &data->all, NULL,
                                 &settings))
        return false;
    if (!instance->optimiser.heap &&
        !lrnn_optimiser_start(&instance->optimiser, &instance->heap, instance->parameters, &settings, count)) {
        lrnn_optimiser_stop(&instance->optimiser);
        return false;
    }
    lrnn_mark_trained(instance->parameters);
    data->era = instance->era;
    return true;
}

static bool train_on(double *loss, lrnn_data *data, lrnn_selection *queries, bool is_epoch) {
    lrnn_instance *instance = data->instance;
    const lrnn_settings *settings = &data->training_set.settings;
    const uint32_t count = queries->queries.count;
    if ((data->era != instance->era && !begin_training_set(data)) || !lrnn_optimiser_follow(&instance->optimiser))
        return false;
    if (!lrnn_note_step(data, queries))
        return false;
    if (is_epoch && settings->shuffles) {
        lrnn_random random = lrnn_random_stream(settings->seed + instance->epoch_count++, "the order of one epoch");
        if (!lrnn_training_set_shuffle(&data->training_set, &random, queries->queries.items, count))
            return false;
    }
    double sum = 0;
    if (!lrnn_training_set_train(&data->training_set, &instance->optimiser, queries->queries.items, count,
                                 is_epoch ? settings->batch : count, &sum)) {
        lrnn_blame_nan(&instance->heap.error, instance->parameters, queries);
        data->era = 0; /* its gradient may be half summed */
        return false;
    }
    if (loss)
        *loss = sum / count;
    return true;
}

static lrnn_result run_call(double *loss, const lrnn_subset *subset, bool is_epoch) {
    lrnn_instance *instance = subset->data->instance;
    lrnn_selection queries = {0};
    if (lrnn_begin_call(instance) && lrnn_select_subset(&queries, instance, subset, true)) {
        lrnn_drop_untargeted(&queries);
        if (queries.queries.count > 0)
            train_on(loss, subset->data, &queries, is_epoch);
        else if (loss) /* a batch of gaps is no step */
            *loss = 0;
    }
    LRNN_FREE(&instance->heap, queries.queries);
    return lrnn_instance_status(instance);
}

lrnn_result lrnn_subset_step(double *loss, const lrnn_subset *subset) {
    return run_call(loss, subset, false);
}

lrnn_result lrnn_subset_epoch(double *loss, const lrnn_subset *subset) {
    return run_call(loss, subset, true);
}

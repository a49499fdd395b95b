/* Steps and epochs for a loop of the caller's own. The optimiser belongs to the instance, so batches may come from
 * several data; each data keeps a course on all its queries, so that a step costs only what it touches. */
#include "api/learning.h"

#include "api/leaks.h"
#include "learn/blame.h"
#include "learn/random.h"

static bool begin_course(lrnn_data *data) {
    lrnn_instance *instance = data->instance;
    lrnn_settings settings;
    lrnn_objective objective;
    lrnn_course_end(&data->course);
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
    if (!lrnn_course_begin(&data->course, &instance->heap, instance->parameters, &data->all, NULL, &settings))
        return false;
    if (!instance->descent.heap &&
        !lrnn_descent_start(&instance->descent, &instance->heap, instance->parameters, &settings, count)) {
        lrnn_descent_stop(&instance->descent);
        return false;
    }
    lrnn_mark_trained(instance->parameters);
    data->era = instance->era;
    return true;
}

static bool train_on(double *loss, lrnn_data *data, lrnn_selection *queries, bool is_epoch) {
    lrnn_instance *instance = data->instance;
    const lrnn_settings *settings = &data->course.settings;
    const uint32_t count = queries->queries.count;
    if ((data->era != instance->era && !begin_course(data)) || !lrnn_descent_follow(&instance->descent))
        return false;
    if (!lrnn_note_step(data, queries))
        return false;
    if (is_epoch && settings->shuffles) {
        lrnn_random random = lrnn_random_stream(settings->seed + instance->epoch_count++, "the order of one epoch");
        if (!lrnn_course_shuffle(&data->course, &random, queries->queries.items, count))
            return false;
    }
    double sum = 0;
    if (!lrnn_course_train(&data->course, &instance->descent, queries->queries.items, count,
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

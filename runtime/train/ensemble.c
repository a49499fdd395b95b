/* Trains an ensemble (Lakshminarayanan, Pritzel and Blundell, 2017). Each member is a whole lrnn_fit from a seed of its
 * own, on a copy of the parameters and on the one ground dataset. Members train side by side, on threads.
 *
 * A member has its own monitor, which passes everything on to the learner's, and its own checkpoint. */
#include "train/fit.h"

#include "base/threads.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum { CHECKPOINT_PATH_BYTES = PATH_MAX + sizeof ".member4294967295" };

typedef struct {
    lrnn_heap heap;
    lrnn_parameters *parameters; /* NULL until it has started */
    lrnn_monitor monitor, *shared;
    double reported; /* of its work */
    lrnn_fit_result result;
} member_run;

typedef struct {
    const lrnn_learner *learner;
    const lrnn_split *split;
    uint32_t runs_before, threads_each;
    member_run *members;
} ensemble_run;

/* ---- Checkpoints ---- */

/* The first member has the path itself, and so has any member if that is a device, which stands for no checkpoint. */
static const char *checkpoint_of_member(char *room, const char *path, uint32_t member) {
    struct stat file;
    if (!path || member == 0 || (stat(path, &file) == 0 && S_ISCHR(file.st_mode)))
        return path;
    snprintf(room, CHECKPOINT_PATH_BYTES, "%.*s.member%u", PATH_MAX, path, member + 1);
    return room;
}

void lrnn_remove_checkpoints(const char *path, uint32_t members) {
    char room[CHECKPOINT_PATH_BYTES];
    for (uint32_t member = 0; member < members; member++)
        remove(checkpoint_of_member(room, path, member));
}

/* ---- One member ---- */

static int pass_on_progress(void *user, const lrnn_progress *progress) {
    member_run *own = user;
    lrnn_progress report = *progress;
    const double more = progress->done - own->reported;
    own->reported = progress->done;
    return !lrnn_report_progress(own->shared, &(lrnn_error){0}, &report, more);
}

static void pass_on_news(void *user, const lrnn_checkpoint_news *news) {
    lrnn_monitor *shared = ((member_run *)user)->shared;
    lrnn_checkpoint_news of_member = *news;
    of_member.is_of_member = true;
    pthread_mutex_lock(&shared->lock);
    if (shared->listener)
        shared->listener(shared->listener_user, &of_member);
    pthread_mutex_unlock(&shared->lock);
}

/* A finished member keeps its checkpoint, since the run may yet be stopped during another. */
static lrnn_monitor *watch_member(member_run *own, lrnn_monitor *shared) {
    if (!shared)
        return NULL;
    own->shared = shared;
    own->monitor = (lrnn_monitor){.callback = pass_on_progress,
                                  .user = own,
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .listener = pass_on_news,
                                  .listener_user = own,
                                  .spares_checkpoint = shared->spares_checkpoint};
    return &own->monitor;
}

/* The first member is the model that the seed gives without an ensemble. */
static uint64_t seed_of_member(uint64_t seed, uint32_t member) {
    lrnn_random random = lrnn_random_stream(seed, "the members");
    for (; member > 0; member--)
        seed = lrnn_random_bits(&random);
    return seed;
}

static bool train_member(const ensemble_run *run, uint32_t number) {
    member_run *own = &run->members[number];
    const lrnn_parameters *start = run->learner->parameters;
    lrnn_learner learner = *run->learner;
    lrnn_settings *settings = &learner.settings;
    char path[CHECKPOINT_PATH_BYTES];
    learner.heap = &own->heap;
    learner.monitor = watch_member(own, learner.monitor);
    learner.parameters = own->parameters = lrnn_parameters_copy(start);
    if (!own->parameters || !lrnn_keep_member(own->parameters, number < start->members ? number : 0))
        return lrnn_fail(&own->heap.error, LRNN_NO_MEMORY, "out of memory");
    settings->threads = run->threads_each;
    settings->seed = seed_of_member(settings->seed, number);
    settings->texts[LRNN_SETTING_CHECKPOINT] =
        checkpoint_of_member(path, settings->texts[LRNN_SETTING_CHECKPOINT], number);
    lrnn_reseed(own->parameters, settings->seed, start->initialiser);
    return lrnn_fit(&own->result, &learner, run->split, run->runs_before + number * settings->restarts);
}

static const lrnn_error *train_next_member(void *user, uint32_t thread, uint32_t number, uint32_t end) {
    (void)thread, (void)end;
    const ensemble_run *run = user;
    return train_member(run, number) ? NULL : &run->members[number].heap.error;
}

/* ---- The whole ---- */

/* After an interruption, a new ensemble has the members that had started, and a trained one keeps its others. */
static bool adopt_members(const ensemble_run *run, uint32_t count) {
    lrnn_parameters *parameters = run->learner->parameters;
    uint32_t started = 0;
    while (started < count && run->members[started].parameters)
        started++;
    if (started > parameters->members && !lrnn_add_members(parameters, started)) {
        parameters->heap.error.status = LRNN_OK;
        return lrnn_fail(&run->learner->heap->error, LRNN_NO_MEMORY, "out of memory");
    }
    for (uint32_t member = 0; member < started; member++)
        lrnn_adopt_member(parameters, member, run->members[member].parameters);
    return true;
}

static bool check_ensemble(const lrnn_learner *learner) {
    const lrnn_settings *settings = &learner->settings;
    const uint32_t present = learner->parameters->members;
    if (present > 1 && settings->members != present)
        return lrnn_fail(&learner->heap->error, LRNN_BAD_INPUT,
                         "the weights are an ensemble of %u, so they cannot go on as one of %u", present,
                         settings->members);
    return !(settings->negatives || settings->ranks) ||
           lrnn_fail(&learner->heap->error, LRNN_BAD_INPUT, "an ensemble takes neither negatives nor ranks");
}

static bool prepare_start(const lrnn_learner *learner, const lrnn_selection *training) {
    const lrnn_origin *origin = training->origin;
    lrnn_start start = {&learner->heap->error, learner->parameters};
    if (origin->prepare &&
        origin->prepare(origin->prepare_user, &start, training->queries.items, training->queries.count))
        return lrnn_fail(start.error, LRNN_BAD_INPUT, "the callback could not prepare the starting weights");
    return start.error->status == LRNN_OK;
}

bool lrnn_fit_ensemble(lrnn_fit_result *result, const lrnn_learner *learner, const lrnn_split *split,
                       uint32_t runs_before) {
    const uint32_t count = learner->settings.members, threads = learner->settings.threads;
    if (!prepare_start(learner, &split->training))
        return false;
    if (learner->settings.epochs == 0 || (count == 1 && learner->parameters->members == 1))
        return lrnn_fit(result, learner, split, runs_before);
    lrnn_heap *heap = learner->heap;
    const uint32_t most = lrnn_runs_at_once(&learner->settings);
    const uint32_t at_once = split->training.dataset->communicator ? 1 : most < count ? most : count;
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): there is a thread and a member
    ensemble_run run = {learner, split, runs_before, .threads_each = threads / at_once};
    if (!check_ensemble(learner) || !(run.members = lrnn_allocate(heap, count * sizeof *run.members)))
        return false;
    for (uint32_t i = 0; i < count; i++)
        run.members[i].heap.allocator = heap->allocator;

    bool ok = lrnn_parallel_for(&heap->error, count, 1, at_once, train_next_member, &run);
    for (uint32_t i = 0; i < count; i++) /* under MPI, by another rank */
        if (run.members[i].monitor.is_interrupted)
            learner->monitor->is_interrupted = true;
    if (ok || (learner->monitor && learner->monitor->is_interrupted))
        ok = adopt_members(&run, count) && ok;
    *result = run.members->result;

    for (uint32_t i = 0; i < count; i++)
        lrnn_parameters_free(run.members[i].parameters);
    lrnn_release(heap, run.members, count * sizeof *run.members);
    return ok;
}

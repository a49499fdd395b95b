/* A step of training on a device. run_batch and update_weights show its four parts.
 *
 * A pass is an example's network for some of its queries, with their targets. The pass for all the queries of an
 * example is made once, and lies in the device's store if there is room; otherwise it is sent with each batch. Any
 * other pass is cut or ground for its step, as on the CPU. The host does not wait between steps, so it makes the next
 * passes while the device works.
 *
 * A batch that is too large for the device goes in several rounds, which add to one gradient. */
#include "train/device_negatives.h"
#include "train/device_state.h"
#include "train/stepper.h"

#include "predict/example.h"

#include <string.h>

/* Shares of the memory that the weights leave. */
#define SHARE_FOR_MEASURING 0.125 /* for the store of a validation set, which is there beside that of training */
#define SHARE_FOR_STORE 0.5
#define LARGE_SHARE 0.25 /* a batch that takes more gives it back while the other set needs it */

typedef struct {
    lrnn_device_network network;
    lrnn_touch_list touches;
    uint32_t example, query, query_count; /* the query is one of those, and names the pass */
} device_pass;

struct lrnn_device_steps {
    lrnn_device *device;
    lrnn_translator *translator;
    lrnn_device_state state;
    lrnn_device_batch batch;
    lrnn_buffer store;
    uint64_t room; /* bytes, for a batch */
    bool only_measures;
    lrnn_device_negatives *against_all; /* or NULL */

    LRNN_ARRAY(device_pass) kept;
    lrnn_words kept_of; /* each example, or LRNN_NONE */
    uint32_t kept_phases;
    bool keeps_all; /* the examples of the set that this rank holds */

    /* Passes for one step. They do not move, as the batch points to them. */
    LRNN_ARRAY(device_pass *) passing;
    uint32_t passing_count; /* in the batch at hand */

    LRNN_ARRAY(lrnn_output) outputs;
    uint64_t *seen; /* a bit for each query of the dataset; zero between steps */
};

/* ---- Passes ---- */

static uint32_t add_doubles(lrnn_device_network *network, lrnn_heap *heap, const double *numbers, uint32_t count) {
    const uint32_t first = numbers ? lrnn_add_words(network, heap, (uint64_t)count * LRNN_WORDS_OF(double)) : LRNN_NONE;
    if (first != LRNN_NONE)
        memcpy(network->words.items + first, numbers, count * sizeof *numbers);
    return first;
}

/* The network's outputs are those of the terms, in their order. */
static bool add_losses(lrnn_device_network *network, const lrnn_stepper *s, const lrnn_loss_term *terms,
                       uint32_t count) {
    network->items = lrnn_add_words(network, s->heap, (uint64_t)count * LRNN_WORDS_OF(lrnn_loss_item));
    network->item_count = count;
    uint64_t doubles = 0;
    for (uint32_t i = 0, output = network->outputs; network->items != LRNN_NONE && i < count; i++) {
        const lrnn_query *query = &s->dataset->queries[terms[i].query];
        const lrnn_criterion criterion = lrnn_criterion_at(&s->set->losses, terms[i].query);
        lrnn_loss_item item = {.weight = lrnn_loss_weight(s->set, terms[i].query),
                               .huber_delta = criterion.huber_delta,
                               .outputs = terms[i].output == LRNN_NONE ? LRNN_NONE : output,
                               .negatives = terms[i].negatives,
                               .size = query->size,
                               .loss = criterion.loss,
                               .scratch = (uint32_t)doubles};
        item.target = add_doubles(network, s->heap, query->target, query->size);
        item.stated = add_doubles(network, s->heap, query->constant, query->size);
        ((lrnn_loss_item *)(network->words.items + network->items))[i] = item;
        output += terms[i].output == LRNN_NONE ? 0 : (1 + item.negatives) * LRNN_WORDS_OF(lrnn_device_output);
        doubles += 3 * ((uint64_t)item.size + item.negatives);
    }
    network->scratch_count = (uint32_t)(doubles * sizeof(double) / s->model->real_size);
    if (doubles > INT32_MAX)
        return lrnn_fail(&s->heap->error, LRNN_NO_MEMORY, "a step has too many targets for a device; lower --batch");
    return s->heap->error.status == LRNN_OK;
}

static bool make_pass(device_pass *pass, lrnn_stepper *s, const lrnn_group *group, uint64_t seed) {
    lrnn_device_steps *d = s->on_device;
    worker *w = s->workers.items;
    const lrnn_schedule *schedule = schedule_pass(s, w, group, seed);
    if (!schedule)
        return fail_with(s, &w->heap.error);
    d->outputs.count = 0;
    for (const lrnn_loss_term *term = w->terms.items; term < w->terms.items + group->count; term++)
        for (uint32_t i = 0; term->output != LRNN_NONE && i <= term->negatives; i++)
            if (!LRNN_PUSH(s->heap, d->outputs, lrnn_outputs(schedule)[term->output + i]))
                return false;
    pass->touches.count = 0;
    if (!lrnn_add_touches(&pass->touches, s->heap, lrnn_touches(schedule), schedule->touch_count))
        return false;
    pass->example = group->example;
    pass->query = w->terms.items->query;
    pass->query_count = group->count;
    return lrnn_translate(&pass->network, d->translator, schedule, d->outputs.items, d->outputs.count) &&
           add_losses(&pass->network, s, w->terms.items, group->count);
}

static void free_pass(device_pass *pass, lrnn_heap *heap) {
    lrnn_free_device_network(&pass->network, heap);
    LRNN_FREE(heap, pass->touches);
}

/* The batch is empty. */
static bool check_size(const lrnn_stepper *s, const device_pass *pass) {
    const lrnn_device_steps *d = s->on_device;
    const lrnn_device_traits *traits = lrnn_traits_of(d->device);
    if (lrnn_fits_batch(&d->batch, &pass->network, d->room))
        return true;
    return lrnn_fail(&s->heap->error, LRNN_NO_MEMORY,
                     "example %u needs %.1f MB on %s for a step of %u %s, but there is room for %.1f MB; set "
                     "--neighbours and a smaller --batch, or use --device cpu",
                     s->dataset->examples[pass->example].number,
                     (double)lrnn_bytes_in_batch(&pass->network, s->model->real_size) / 1e6, traits->name,
                     pass->query_count, pass->query_count == 1 ? "query" : "queries",
                     (double)(d->room < traits->largest_buffer ? d->room : traits->largest_buffer) / 1e6);
}

/* ---- Batches ---- */

/* The slopes of the losses are multiplied by `scale`. If that is 0, it only measures. */
static bool run_batch(lrnn_device_steps *d, double scale) {
    lrnn_device_batch *batch = &d->batch;
    if (batch->members.count == 0)
        return true;
    if (!lrnn_join_batch(batch))
        return false;
    const lrnn_bindings bindings = lrnn_bindings_of(batch);

    /* Forward. */
    lrnn_forward_on_device(batch);

    /* Loss. */
    lrnn_launch_on_items(batch, "lrnn_find_losses", scale);
    lrnn_fold_doubles(d->device, &bindings, batch->items.values, batch->items.row_count, LRNN_FOLD_TO_LOSS);

    /* Backward. */
    if (scale != 0)
        lrnn_backward_on_device(batch);
    lrnn_begin_batch(batch);
    return true;
}

static bool add_pass(lrnn_stepper *s, const device_pass *pass, uint64_t seed, double scale) {
    lrnn_device_steps *d = s->on_device;
    if (!lrnn_fits_batch(&d->batch, &pass->network, d->room) && !(run_batch(d, scale) && check_size(s, pass)))
        return false;
    if (scale != 0)
        merge_touches(s->shards, pass->touches.items, pass->touches.count);
    return lrnn_add_to_batch(&d->batch, &pass->network, pass->query, seed);
}

/* NULL on failure. */
static device_pass *next_passing(lrnn_stepper *s) {
    lrnn_device_steps *d = s->on_device;
    if (d->passing_count == d->passing.count) {
        if (!LRNN_RESERVE(s->heap, d->passing, (size_t)d->passing.count + 1))
            return NULL;
        if (!(d->passing.items[d->passing.count] = lrnn_allocate(s->heap, sizeof(device_pass))))
            return NULL;
        d->passing.count++;
    }
    return d->passing.items[d->passing_count++];
}

static bool add_group(lrnn_stepper *s, const lrnn_group *group, bool may_be_whole) {
    const lrnn_device_steps *d = s->on_device;
    const uint64_t seed = seed_of_pass(s->optimiser, group->example);
    const uint32_t kept = may_be_whole ? d->kept_of.items[group->example] : LRNN_NONE;
    if (kept != LRNN_NONE && d->kept.items[kept].query_count == group->count)
        return add_pass(s, &d->kept.items[kept], seed, s->optimiser->loss_scale);
    device_pass *pass = next_passing(s);
    return pass && make_pass(pass, s, group, seed) && add_pass(s, pass, seed, s->optimiser->loss_scale);
}

static size_t seen_bytes(const lrnn_stepper *s) {
    return ((size_t)s->dataset->query_count / 64 + 1) * sizeof(uint64_t);
}

/* A step from the C API may do that. */
static bool repeats_query(const lrnn_stepper *s) {
    uint64_t *seen = s->on_device->seen, repeated = 0;
    for (const uint32_t *query = s->queries; query < s->queries + s->count; query++) {
        repeated |= seen[*query / 64] >> *query % 64 & 1;
        seen[*query / 64] |= (uint64_t)1 << *query % 64;
    }
    for (const uint32_t *query = s->queries; query < s->queries + s->count; query++)
        seen[*query / 64] = 0;
    return repeated;
}

/* A full batch takes the examples in their own order, and so is joined only once. */
static bool add_groups(lrnn_stepper *s) {
    const lrnn_device_steps *d = s->on_device;
    if (s->set->settings.negatives)
        return add_group(s, &(lrnn_group){.count = s->count}, false);
    const bool are_distinct = !repeats_query(s);
    const bool is_full = are_distinct && d->keeps_all && s->count == s->set->queries->queries.count;
    bool ok = is_full || lrnn_gather_step(s);
    for (const device_pass *pass = d->kept.items; ok && is_full && pass != d->kept.items + d->kept.count; pass++)
        ok = add_pass(s, pass, seed_of_pass(s->optimiser, pass->example), s->optimiser->loss_scale);
    for (uint32_t g = 0; ok && !is_full && g < s->batch.groups.count; g++)
        ok = add_group(s, &s->batch.groups.items[g], are_distinct);
    return ok;
}

/* ---- Steps ---- */

/* Waits for the device. Fails if it has met a NaN. */
static bool read_loss(double *sum, const lrnn_stepper *s) {
    const lrnn_device_status status = lrnn_read_status(&s->on_device->batch);
    *sum = status.loss_sum;
    if (status.nan_name == LRNN_NONE)
        return true;
    const lrnn_query *query = &s->dataset->queries[status.nan_name];
    const lrnn_example *example = &s->dataset->examples[query->example];
    lrnn_fail(&s->heap->error, LRNN_NAN, "a value is NaN");
    return !s->set->settings.negatives &&
           lrnn_name_nan(&s->heap->error, lrnn_network_schedule(example->network), query, example->number);
}

/* The ranks add up their gradients on the host. */
static bool join_ranks(lrnn_update *update, lrnn_stepper *s) {
    lrnn_device_steps *d = s->on_device;
    const size_t bytes = (size_t)d->state.weights.count * s->model->real_size;
    update->gradient = s->shards->gradient.items;
    s->shard_count = 1;
    lrnn_receive(d->device, update->gradient, &d->state.weights.buffer, LRNN_GRADIENT * bytes, bytes);
    if (!read_loss(&s->shards->loss_sum, s) || !lrnn_join_shards(update, s))
        return false;
    lrnn_send(d->device, &d->state.weights.buffer, LRNN_GRADIENT * bytes, update->gradient, bytes);
    return lrnn_reset_status(&d->batch, 0);
}

static bool update_weights(lrnn_stepper *s) {
    lrnn_device_steps *d = s->on_device;
    lrnn_update update = {.touches = s->shards->touches.items, .touch_count = s->shards->touches.count};
    if (s->reducer && !join_ranks(&update, s))
        return false;
    if (has_gradient(s))
        return lrnn_update_on_device(&d->state, update.touches, update.touch_count, &d->batch.status);
    lrnn_count_step(s->optimiser);
    return true;
}

static bool step_against_all(lrnn_stepper *s) {
    lrnn_device_steps *d = s->on_device;
    lrnn_update update = {0};
    return lrnn_step_against_all_on_device(&update, d->against_all, s->queries, s->count, s->optimiser->loss_scale,
                                           seed_of_pass(s->optimiser, 0)) &&
           lrnn_update_on_device(&d->state, update.touches, update.touch_count, &d->batch.status);
}

bool lrnn_step_on_device(lrnn_stepper *s) {
    lrnn_device_steps *d = s->on_device;
    if (d->against_all)
        return step_against_all(s);
    forget_touches(s->shards);
    lrnn_forget_phases(lrnn_phases_of(d->translator), d->kept_phases);
    lrnn_begin_batch(&d->batch);
    d->passing_count = 0;
    return add_groups(s) && run_batch(d, s->optimiser->loss_scale) && update_weights(s);
}

bool lrnn_begin_device_steps(lrnn_stepper *s) {
    lrnn_device_steps *d = s->on_device;
    lrnn_enter_device(d->device);
    return lrnn_send_state(&d->state, s->optimiser) && lrnn_reset_status(&d->batch, s->reducer ? 0 : *s->loss_sum);
}

bool lrnn_end_device_steps(lrnn_stepper *s) {
    lrnn_device_steps *d = s->on_device;
    const bool ok = s->heap->error.status == LRNN_OK && (s->reducer || read_loss(s->loss_sum, s));
    if (!ok || lrnn_are_moments_due(s->optimiser))
        lrnn_fetch_state(&d->state);
    return lrnn_leave_device(d->device, &s->heap->error) && ok;
}

bool lrnn_fetch_training(lrnn_training_set *set) {
    lrnn_device_steps *d = set->stepper ? set->stepper->on_device : NULL;
    if (!d)
        return true;
    lrnn_enter_device(d->device);
    lrnn_fetch_state(&d->state);
    return lrnn_leave_device(d->device, &set->heap->error);
}

void lrnn_rest_device_steps(lrnn_stepper *s) {
    lrnn_device_steps *d = s->on_device;
    lrnn_enter_device(d->device);
    lrnn_copy_weights_back(&d->state);
    if ((double)(d->batch.memory.bytes + d->batch.tables.bytes) > LARGE_SHARE * (double)d->room)
        lrnn_rest_batch(&d->batch);
    if (d->against_all)
        lrnn_rest_device_negatives(d->against_all, (uint64_t)(LARGE_SHARE * (double)d->room));
    lrnn_leave_device(d->device, &s->heap->error);
}

/* ---- Measuring ---- */

static bool measure_kept(double *sum, lrnn_stepper *s) {
    lrnn_device_steps *d = s->on_device;
    lrnn_enter_device(d->device);
    lrnn_begin_batch(&d->batch);
    bool ok = lrnn_send_state(&d->state, NULL) && lrnn_reset_status(&d->batch, 0);
    for (uint32_t i = 0; ok && i < d->kept.count; i++)
        ok = add_pass(s, &d->kept.items[i], 0, 0);
    ok = ok && (d->against_all ? lrnn_measure_against_all_on_device(d->against_all) : run_batch(d, 0));
    ok = ok && read_loss(sum, s);
    lrnn_rest_device_steps(s);
    return lrnn_leave_device(d->device, &s->heap->error) && ok;
}

bool lrnn_loss_on_device(double *mean, bool *is_done, lrnn_training_set *set) {
    lrnn_stepper *s = set->stepper;
    if (!s || !s->on_device)
        return true;
    double declines = !s->on_device->keeps_all && !s->on_device->against_all, sum = 0;
    if (!lrnn_agree(s->dataset->communicator, &s->heap->error, &declines))
        return false;
    if (declines > 0)
        return true;
    *is_done = measure_kept(&sum, s) && lrnn_agree(s->dataset->communicator, &s->heap->error, &sum);
    *mean = sum / set->queries->queries.count;
    return *is_done;
}

/* ---- Starting and stopping ---- */

/* An example is kept if all its queries can come in one batch. */
static bool keep_passes(lrnn_stepper *s, uint32_t batch) {
    lrnn_device_steps *d = s->on_device;
    s->grouped = s->queries = s->set->queries->queries.items;
    s->count = s->set->queries->queries.count;
    if (!lrnn_gather_step(s) || !LRNN_RESERVE(s->heap, d->kept, s->batch.groups.count) ||
        !LRNN_RESERVE(s->heap, d->kept_of, s->dataset->example_count))
        return false;
    memset(d->kept_of.items, 0xff, s->dataset->example_count * sizeof *d->kept_of.items);
    for (uint32_t g = 0; g < s->batch.groups.count; g++) {
        const lrnn_group *group = &s->batch.groups.items[g];
        if (group->count > batch || (s->cones.sampled && s->cones.sampled[group->example]))
            continue;
        d->kept_of.items[group->example] = d->kept.count;
        device_pass *pass = memset(&d->kept.items[d->kept.count++], 0, sizeof *pass);
        if (!make_pass(pass, s, group, 0))
            return false;
        if (d->only_measures && !lrnn_fits_batch(&d->batch, &pass->network, d->room))
            return true;
        if (!check_size(s, pass))
            return false;
    }
    d->keeps_all = d->kept.count == s->batch.groups.count;
    return true;
}

/* The store takes the first passes, but leaves room for the largest. */
static bool fill_store(lrnn_stepper *s, double share) {
    lrnn_device_steps *d = s->on_device;
    uint64_t most = lrnn_traits_of(d->device)->largest_buffer, words = 0;
    most = (uint64_t)(share * (double)d->room) < most ? (uint64_t)(share * (double)d->room) : most;
    for (uint32_t i = 0; d->kept.count > 1 && i < d->kept.count; i++) {
        const uint64_t left = d->room - lrnn_bytes_in_batch(&d->kept.items[i].network, s->model->real_size);
        most = left < most ? left : most;
    }
    uint32_t count = 0;
    while (count < d->kept.count && (words + d->kept.items[count].network.words.count) * sizeof(uint32_t) <= most)
        words += d->kept.items[count++].network.words.count;
    if (!lrnn_reserve_buffer(d->device, &s->heap->error, &d->store, words * sizeof(uint32_t)))
        return false;
    d->room -= words * sizeof(uint32_t);
    for (uint64_t end = 0; count-- > 0;)
        lrnn_store_network(&d->kept.items[count].network, &d->batch, &end);
    return true;
}

static bool find_room(lrnn_stepper *s) {
    lrnn_device_steps *d = s->on_device;
    const lrnn_device_traits *traits = lrnn_traits_of(d->device);
    const uint64_t usable = lrnn_usable_bytes(traits, &s->set->settings);
    const uint64_t own = lrnn_bytes_of_state(s->set->parameters, true);
    const uint64_t both = own + lrnn_bytes_of_state(s->set->parameters, false);
    if (both >= usable || own > traits->largest_buffer)
        return lrnn_fail(&s->heap->error, LRNN_NO_MEMORY,
                         "the weights and the optimiser need %.1f MB on %s, but there is room for %.1f MB; use "
                         "--device cpu",
                         (double)both / 1e6, traits->name,
                         (double)(usable < traits->largest_buffer ? usable : traits->largest_buffer) / 1e6);
    /* A validation set finds the store of training there, and a batch of it that is not large. */
    const double share = d->only_measures ? 1 - SHARE_FOR_STORE - LARGE_SHARE / 2 : 1 - SHARE_FOR_MEASURING;
    d->room = (uint64_t)(share * (double)(usable - both));
    return true;
}

bool lrnn_start_on_device(lrnn_stepper *s, bool only_measures, uint32_t batch) {
    const lrnn_settings *settings = &s->set->settings;
    lrnn_device *device = lrnn_device_of(settings);
    if (!device || (only_measures && settings->negatives && !s->all_negatives))
        return true;
    lrnn_device_steps *d = s->on_device = lrnn_allocate(s->heap, sizeof *d);
    if (!d)
        return false;
    *d = (lrnn_device_steps){device, lrnn_translator_new(s->heap, s->model, !only_measures),
                             .state = {s->heap, device, .parameters = s->set->parameters},
                             .only_measures = only_measures};
    d->batch = (lrnn_device_batch){s->heap, device, s->model, .weights = &d->state.weights, .store = &d->store};
    d->seen = lrnn_allocate(s->heap, seen_bytes(s));
    s->block_count = s->set->parameters->count / LRNN_BLOCK; /* finding the candidates may have added some */
    s->shards->touch_of_block = lrnn_allocate(s->heap, s->block_count * sizeof(uint32_t));
    if (!d->translator || !s->shards->touch_of_block || !LRNN_RESERVE(s->heap, s->shards->touches, s->block_count) ||
        !d->seen || !find_room(s))
        return false;
    d->batch.phases = lrnn_phases_of(d->translator);
    if (s->all_negatives)
        d->against_all = lrnn_device_negatives_new(s->all_negatives, &d->batch, d->translator, d->room, only_measures);
    if (settings->negatives)
        return s->heap->error.status == LRNN_OK;
    if (!keep_passes(s, only_measures ? UINT32_MAX : batch))
        return false;
    d->kept_phases = d->batch.phases->stages.count;
    lrnn_rest_translator(d->translator);
    if (only_measures && !d->keeps_all)
        return true;
    lrnn_enter_device(device);
    const bool is_filled = fill_store(s, only_measures ? SHARE_FOR_MEASURING : SHARE_FOR_STORE);
    return lrnn_leave_device(device, &s->heap->error) && is_filled;
}

void lrnn_stop_on_device(lrnn_stepper *s) {
    lrnn_device_steps *d = s->on_device;
    if (!d)
        return;
    lrnn_enter_device(d->device);
    lrnn_device_negatives_free(d->against_all);
    lrnn_free_device_state(&d->state);
    lrnn_free_batch(&d->batch);
    lrnn_release_buffer(d->device, &d->store);
    lrnn_leave_device(d->device, &(lrnn_error){0});
    for (uint32_t i = 0; i < d->kept.count; i++)
        free_pass(&d->kept.items[i], s->heap);
    for (uint32_t i = 0; i < d->passing.count; i++) {
        free_pass(d->passing.items[i], s->heap);
        lrnn_release(s->heap, d->passing.items[i], sizeof(device_pass));
    }
    lrnn_translator_free(d->translator);
    LRNN_FREE(s->heap, d->kept);
    LRNN_FREE(s->heap, d->kept_of);
    LRNN_FREE(s->heap, d->passing);
    LRNN_FREE(s->heap, d->outputs);
    lrnn_release(s->heap, d->seen, seen_bytes(s));
    lrnn_release(s->heap, d, sizeof *d);
}

/* A network's results are the elements of its outputs, one after another, and then perhaps their arguments. A kernel
 * copies them to the area that training has for seeds, so one transfer fetches those of a whole round. */
#include "device/outputs.h"

#include <string.h>

enum { MOST_KEPT_WORDS = 1 << 15 };

#define MEGABYTES(bytes) ((double)(bytes) / 1e6)

/* ---- Jobs ---- */

void lrnn_start_forward_job(lrnn_forward_job *job, lrnn_allocator allocator, lrnn_device *device,
                            const lrnn_model *model, const lrnn_settings *settings, bool wants_arguments) {
    const char *named = settings->texts[LRNN_SETTING_DEVICE];
    *job = (lrnn_forward_job){.heap.allocator = allocator,
                              .batch = {&job->heap, device, .model = model},
                              .usable = lrnn_usable_bytes(lrnn_traits_of(device), settings),
                              .may_decline =
                                  !named || strcmp(named, lrnn_choice_name(LRNN_SETTING_DEVICE, LRNN_ON_ANY)) == 0,
                              .wants_arguments = wants_arguments};
}

void lrnn_end_forward_job(lrnn_forward_job *job) {
    lrnn_device *device = job->batch.device;
    if (!device)
        return;
    lrnn_enter_device(device);
    lrnn_free_batch(&job->batch);
    for (uint32_t i = 0; i < job->members.count; i++)
        lrnn_release_buffer(device, &job->members.items[i].buffer);
    lrnn_leave_device(device, &(lrnn_error){0});
    LRNN_FREE(&job->heap, job->members);
    LRNN_FREE(&job->heap, job->received);
}

static bool send_weights(lrnn_forward_job *job, lrnn_ensemble weights, uint32_t count) {
    const size_t bytes = (size_t)count * job->batch.model->real_size;
    for (uint32_t i = 0; i < weights.size; i++) {
        if (i == job->members.count && !LRNN_PUSH(&job->heap, job->members, (lrnn_device_weights){0}))
            return false;
        lrnn_device_weights *member = &job->members.items[i];
        if (!lrnn_reserve_buffer(job->batch.device, &job->heap.error, &member->buffer, bytes))
            return false;
        member->count = count;
        lrnn_send(job->batch.device, &member->buffer, 0, lrnn_member_block(weights, i), bytes);
    }
    return true;
}

/* ---- The queue ---- */

void lrnn_free_outputs(lrnn_device_outputs *o) {
    if (!o->heap)
        return;
    for (uint32_t i = 0; i < o->networks.count; i++)
        lrnn_free_device_network(&o->networks.items[i].network, o->heap);
    lrnn_translator_free(o->translator);
    LRNN_FREE(o->heap, o->networks);
    LRNN_FREE(o->heap, o->wanted);
    LRNN_FREE(o->heap, o->results);
}

/* A large network gives back its memory, or each place in the queue might come to hold as much. */
void lrnn_begin_outputs(lrnn_device_outputs *o) {
    for (uint32_t i = 0; i < o->count; i++)
        if (o->networks.items[i].network.words.capacity > MOST_KEPT_WORDS)
            lrnn_free_device_network(&o->networks.items[i].network, o->heap);
    o->count = 0;
    if (o->translator)
        lrnn_forget_phases(lrnn_phases_of(o->translator), 0);
}

/* The outputs from number `first_argument` on stand for arguments, which lie in the place of adjoints. */
static void lay_out_results(lrnn_device_network *network, const lrnn_device_outputs *o, uint32_t first_argument) {
    const uint32_t *stages = lrnn_phases_of(o->translator)->stages.items;
    network->seed_count = 0;
    for (uint32_t i = 0; i < network->item_count; i++) {
        lrnn_device_output *output = &lrnn_device_outputs_of(network)[i];
        if (i >= first_argument && output->area != LRNN_NONE &&
            o->job->batch.model->stages[stages[lrnn_part_of_area(network, output->area)->phase]].argument)
            output->area += LRNN_AREA_ADJOINTS - LRNN_AREA_VALUES;
        output->seed = network->seed_count;
        network->seed_count += output->size;
    }
}

static bool translate(lrnn_device_network *network, lrnn_device_outputs *o, const lrnn_schedule *schedule) {
    const uint32_t count = schedule->output_count;
    const size_t total = (size_t)count * (o->job->wants_arguments ? 2 : 1);
    if (!LRNN_RESERVE(o->heap, o->wanted, total))
        return false;
    for (size_t i = 0; i < total; i++)
        o->wanted.items[i] = lrnn_outputs(schedule)[i % count];
    if (!lrnn_translate(network, o->translator, schedule, o->wanted.items, (uint32_t)total))
        return false;
    lay_out_results(network, o, count);
    return true;
}

bool lrnn_queue_outputs(lrnn_device_outputs *o, const lrnn_schedule *schedule) {
    if (!o->translator && !(o->translator = lrnn_translator_new(o->heap, o->job->batch.model, false)))
        return false;
    if (o->count == o->networks.count && !LRNN_PUSH(o->heap, o->networks, (lrnn_queued_network){0}))
        return false;
    lrnn_queued_network *queued = &o->networks.items[o->count];
    queued->is_computed = queued->is_too_large = false;
    queued->network.item_count = queued->network.seed_count = 0;
    if (schedule && schedule->output_count > 0 && !translate(&queued->network, o, schedule))
        return false;
    o->count++;
    return true;
}

/* ---- Rounds. A member of the batch is named by its number in the queue ---- */

static void mark_arguments(lrnn_device_batch *batch) {
    for (uint32_t m = 0; m < batch->members.count; m++) {
        const lrnn_device_network *network = batch->members.items[m].network;
        for (const lrnn_device_output *output = lrnn_device_outputs_of(network), *end = output + network->item_count;
             output < end; output++)
            if (output->area != LRNN_NONE &&
                (output->area - LRNN_FIRST_PART_AREA) % LRNN_AREAS_OF_PART == LRNN_AREA_ADJOINTS)
                batch->joined.items[batch->phases->ranks.items[lrnn_part_of_area(network, output->area)->phase]]
                    .has_arguments = true;
    }
}

/* Those of one set of weights. */
static bool fetch_results(const lrnn_device_outputs *o, uint32_t set) {
    lrnn_forward_job *job = o->job;
    const lrnn_device_batch *batch = &job->batch;
    const size_t real_size = batch->model->real_size;
    const uint32_t last = batch->members.count - 1;
    const uint64_t first = lrnn_place_of_area(batch, 0, LRNN_AREA_SEEDS);
    const uint64_t end =
        lrnn_place_of_area(batch, last, LRNN_AREA_SEEDS) + batch->members.items[last].network->seed_count;
    if (!LRNN_RESERVE(&job->heap, job->received, (end - first) * real_size / sizeof(uint64_t) + 1))
        return false;
    lrnn_receive(batch->device, job->received.items, &batch->memory, first * real_size, (end - first) * real_size);
    for (uint32_t m = 0; m <= last; m++) {
        const lrnn_queued_network *queued = &o->networks.items[batch->members.items[m].name];
        const size_t bytes = queued->network.seed_count * real_size;
        const size_t from = (lrnn_place_of_area(batch, m, LRNN_AREA_SEEDS) - first) * real_size;
        memcpy((char *)o->results.items + queued->start + set * bytes, (const char *)job->received.items + from, bytes);
    }
    return true;
}

static bool run_round(const lrnn_device_outputs *o) {
    lrnn_forward_job *job = o->job;
    lrnn_device_batch *batch = &job->batch;
    if (batch->members.count == 0)
        return true;
    batch->joined_count = 0; /* the last round may have been another translator's, with the same serials */
    if (!lrnn_join_batch(batch) || !lrnn_reset_status(batch, 0))
        return false;
    if (job->wants_arguments)
        mark_arguments(batch);
    for (uint32_t set = 0; set < job->members.count; set++) {
        batch->weights = &job->members.items[set];
        lrnn_forward_on_device(batch);
        lrnn_launch_on_items(batch, "lrnn_copy_results", 0);
        if (!fetch_results(o, set))
            return false;
    }
    const uint32_t first_nan = lrnn_read_status(batch).nan_name;
    for (const lrnn_batch_member *m = batch->members.items; m < batch->members.items + batch->members.count; m++)
        o->networks.items[m->name].is_computed = m->name < first_nan;
    lrnn_begin_batch(batch);
    return true;
}

static bool run_rounds(lrnn_device_outputs *o) {
    lrnn_device_batch *batch = &o->job->batch;
    batch->phases = lrnn_phases_of(o->translator);
    lrnn_begin_batch(batch);
    for (uint32_t i = 0; i < o->count; i++) {
        lrnn_queued_network *queued = &o->networks.items[i];
        if (queued->network.item_count == 0)
            continue;
        if (!lrnn_fits_batch(batch, &queued->network, o->room) && !run_round(o))
            return false;
        queued->is_too_large = !lrnn_fits_batch(batch, &queued->network, o->room);
        if (!queued->is_too_large && !lrnn_add_to_batch(batch, &queued->network, i, 0))
            return false;
    }
    return run_round(o);
}

bool lrnn_compute_outputs(lrnn_device_outputs *o, lrnn_ensemble weights, uint32_t count, bool have_changed) {
    lrnn_forward_job *job = o->job;
    lrnn_device *device = job->batch.device;
    const lrnn_device_traits *traits = lrnn_traits_of(device);
    const uint64_t real_size = job->batch.model->real_size, of_weights = weights.size * real_size * count;
    const uint64_t most = job->usable < traits->largest_buffer ? job->usable : traits->largest_buffer;
    if (o->count == 0)
        return true;
    if (of_weights >= job->usable || real_size * count > most)
        return job->may_decline ||
               lrnn_fail(&o->heap->error, LRNN_NO_MEMORY,
                         "the weights need %.1f MB on %s, but there is room for %.1f MB; use --device cpu",
                         MEGABYTES(of_weights), traits->name, MEGABYTES(most));
    o->room = job->usable - of_weights < most ? job->usable - of_weights : most;

    size_t bytes = 0;
    for (uint32_t i = 0; i < o->count; bytes += weights.size * real_size * o->networks.items[i++].network.seed_count)
        o->networks.items[i].start = bytes;
    if (!LRNN_RESERVE(o->heap, o->results, bytes / sizeof(uint64_t) + 1))
        return false;

    lrnn_enter_device(device);
    const bool has_weights = job->members.count > 0 && !have_changed;
    if (job->heap.error.status == LRNN_OK && (has_weights || send_weights(job, weights, count)))
        run_rounds(o);
    const bool is_done = lrnn_pass_error(&o->heap->error, &job->heap.error);
    return lrnn_leave_device(device, &o->heap->error) && is_done;
}

bool lrnn_hand_out(lrnn_evaluator *evaluator, const lrnn_device_outputs *o, uint32_t index, uint32_t number) {
    const lrnn_queued_network *queued = &o->networks.items[index];
    const lrnn_device_batch *batch = &o->job->batch;
    lrnn_give_results(evaluator, queued->is_computed ? (const char *)o->results.items + queued->start : NULL,
                      o->job->wants_arguments);
    return !queued->is_too_large || o->job->may_decline ||
           lrnn_fail(&o->heap->error, LRNN_NO_MEMORY,
                     "example %u needs %.1f MB on %s, but there is room for %.1f MB; use --device cpu", number,
                     MEGABYTES(lrnn_bytes_in_batch(&queued->network, batch->model->real_size)),
                     lrnn_traits_of(batch->device)->name, MEGABYTES(o->room));
}

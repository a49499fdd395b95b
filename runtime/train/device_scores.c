/* Scores questions against all their candidates on a device, as score/sweep.c does on the CPU. score_slice shows the
 * order of the work, device/scoring.h has the kernels, and device/scoring_layout.h the layout.
 *
 * A slice has as many questions of one form of plan as the memory allows, so its products are large. */
#include "train/device_negatives.h"

#include <string.h>

enum {
    AMPLE_THREADS = 1 << 18, /* to keep a GPU's memory busy */
    MOST_STRIPES = 512,      /* whose shares one thread adds up */
    SHORTEST_STRIPE = 16,
    LANES_OF_VECTOR = 16,
};

#define MOST_SLICE_REALS ((uint64_t)1 << 30) /* kernels and libraries count in 32 bits */

bool lrnn_refuse_for_room(const lrnn_device_batch *batch, const char *what, uint64_t bytes, uint64_t room) {
    const lrnn_device_traits *traits = lrnn_traits_of(batch->device);
    return lrnn_fail(&batch->heap->error, LRNN_NO_MEMORY,
                     "with --negatives all, %s %.1f MB on %s, but there is room for %.1f MB; draw a number of "
                     "negatives, or use --device cpu",
                     what, (double)bytes / 1e6, traits->name,
                     (double)(room < traits->largest_buffer ? room : traits->largest_buffer) / 1e6);
}

/* ---- The lists of a shard ---- */

static bool add_entry(lrnn_shard_lists *lists, question_shard *part, uint32_t question, const lrnn_entry *entry) {
    const lrnn_output output = lrnn_outputs(lrnn_kept_schedule(&part->findings.pass))[entry->output];
    const lrnn_device_entry listed = {question, entry->column, entry->kind == LRNN_ENTRY_SPARSE, output.link};
    return LRNN_PUSH(&part->heap, lists->entries, listed) && LRNN_PUSH(&part->heap, lists->outputs, output);
}

static bool mask_known(lrnn_shard_lists *lists, const lrnn_all_negatives *all, question_shard *part, uint32_t number) {
    const lrnn_open_query *question = &all->group[number];
    const uint32_t *columns = all->knowledge.columns[question->side].items;
    for (const uint64_t *filler = question->gap.first; filler < question->gap.end; filler++) {
        const lrnn_masked_score mask = {number, columns[(uint32_t)*filler]};
        if (mask.column != question->own && !LRNN_PUSH(&part->heap, lists->masks, mask))
            return false;
    }
    return true;
}

static bool list_question(lrnn_shard_lists *lists, const lrnn_all_negatives *all, question_shard *part,
                          uint32_t number) {
    const lrnn_open_query *question = &all->group[number];
    const lrnn_output *outputs = lrnn_outputs(lrnn_kept_schedule(&part->findings.pass));
    const question_loss of = lrnn_loss_of_question(all, number);
    lrnn_device_question listed = {.weight = of.weight,
                                   .target = of.target,
                                   .huber_delta = of.criterion.huber_delta,
                                   .loss = of.criterion.loss,
                                   .rival_count = question->rival_count,
                                   .own_column = question->plan ? question->own : LRNN_NONE,
                                   .own_entry = LRNN_NONE,
                                   .first_entry = lists->entries.count,
                                   .first_mask = lists->masks.count};
    for (uint32_t i = 0; i < question->entry_count; i++) {
        const lrnn_entry *entry = &question->entries[i];
        if (question->plan && entry->kind == LRNN_ENTRY_WHOLE &&
            !LRNN_PUSH(&part->heap, lists->masks, (lrnn_masked_score){number, entry->column}))
            return false;
        if (entry->kind != LRNN_ENTRY_WHOLE || outputs[entry->output].value == LRNN_NONE)
            continue;
        if (!add_entry(lists, part, number, entry))
            return false;
        if (entry->column == question->own) {
            listed.own_column = LRNN_NONE;
            listed.own_entry = listed.whole_count;
        }
        listed.whole_count++;
    }
    for (uint32_t i = 0; i < question->entry_count; i++)
        if (question->entries[i].kind == LRNN_ENTRY_SPARSE && !add_entry(lists, part, number, &question->entries[i]))
            return false;
    return LRNN_PUSH(&part->heap, lists->questions, listed) &&
           (!question->plan || mask_known(lists, all, part, number));
}

bool lrnn_list_shard(lrnn_shard_lists *lists, lrnn_all_negatives *all, uint32_t shard) {
    question_shard *part = &all->shards[shard];
    const lrnn_output *outputs = lrnn_outputs(lrnn_kept_schedule(&part->findings.pass));
    const lrnn_open_query *first = all->group + part->first;
    lists->outputs.count = lists->questions.count = lists->entries.count = lists->masks.count = 0;
    for (const lrnn_open_query *question = first; question < first + part->count; question++)
        for (uint32_t i = 0; question->plan && i < question->plan->part_count; i++)
            if (!LRNN_PUSH(&part->heap, lists->outputs, outputs[question->outputs[i]]))
                return false;
    for (uint32_t i = 0; i < part->count; i++)
        if (!list_question(lists, all, part, part->first + i))
            return false;
    return true;
}

void lrnn_free_shard_lists(lrnn_shard_lists *lists, lrnn_heap *heap) {
    LRNN_FREE(heap, lists->outputs);
    LRNN_FREE(heap, lists->questions);
    LRNN_FREE(heap, lists->entries);
    LRNN_FREE(heap, lists->masks);
}

/* ---- Transfers ---- */

lrnn_transfer lrnn_transfer_of(const lrnn_device_batch *batch, uint32_t member, uint32_t output, uint64_t copy) {
    const lrnn_device_network *network = batch->members.items[member].network;
    const lrnn_device_output own = lrnn_device_outputs_of(network)[output];
    return (lrnn_transfer){.value = own.area == LRNN_NONE ? LRNN_ABSENT_VALUE
                                                          : lrnn_place_of_area(batch, member, own.area) + own.offset,
                           .seed = lrnn_place_of_area(batch, member, LRNN_AREA_SEEDS) + own.seed,
                           .copy = copy,
                           .size = own.size};
}

void lrnn_run_transfers(const lrnn_device_batch *batch, const lrnn_buffer *copies, const lrnn_buffer *lists,
                        lrnn_transfer_task task, uint32_t count, bool seeds) {
    const lrnn_bindings bindings = {batch->memory.handle, copies->handle, NULL, lists->handle, batch->status.handle};
    task.lanes = task.lanes > 1 && count <= UINT32_MAX / LANES_OF_VECTOR ? LANES_OF_VECTOR : 1;
    task.threads = count * task.lanes;
    lrnn_launch(batch->device, seeds ? "lrnn_seed_outputs" : "lrnn_copy_outputs", &bindings, &task, sizeof task);
}

/* ---- Rounds: the questions of the shards in the batch ---- */

typedef struct {
    lrnn_device_scorer *scorer;
    lrnn_all_negatives *all;
    uint32_t first, count; /* questions of the group */
    uint32_t transfers, transfer_count;
    uint64_t end, room;   /* reals: that outlast a slice, and that one may take after those */
    lrnn_slice_task task; /* as for a slice of them all */
} scoring_round;

static uint64_t reals_of(const scoring_round *r, uint64_t bytes) {
    return bytes / r->all->knowledge.model->real_size;
}

static void *words_at(const scoring_round *r, uint32_t first) {
    return r->scorer->words.items + first;
}

/* Writes the operations of all plans, each at a distance of LRNN_MOST_SLOTS. */
static void write_operations(lrnn_device_operation *written, const lrnn_model *model) {
    for (size_t number = 0; number < model->answer_plan_count; number++) {
        const lrnn_answer_plan *plan = &model->answer_plans[number];
        for (uint32_t i = 0; i < plan->operation_count; i++) {
            const lrnn_score_operation *op = &plan->operations[i];
            written[number * LRNN_MOST_SLOTS + i] = (lrnn_device_operation){
                op->kind, op->left, op->right, op->function, op->is_root, .parameter = op->parameter};
        }
    }
}

static bool lay_out_round(scoring_round *r, const lrnn_shard_lists *lists) {
    const lrnn_device_batch *batch = r->scorer->batch;
    lrnn_slice_task *task = &r->task;
    uint64_t entries = 0, masks = 0, transfers = 0, words = 0;
    for (const lrnn_shard_lists *own = lists; own < lists + batch->members.count; own++) {
        r->count += own->questions.count;
        entries += own->entries.count;
        masks += own->masks.count;
        transfers += own->outputs.count;
    }
    task->questions =
        (uint32_t)lrnn_take_aligned(&words, (r->count + (uint64_t)1) * LRNN_WORDS_OF(lrnn_device_question));
    task->entries = (uint32_t)lrnn_take_aligned(&words, entries * LRNN_WORDS_OF(lrnn_device_entry));
    task->masks = (uint32_t)lrnn_take_aligned(&words, masks * LRNN_WORDS_OF(lrnn_masked_score));
    task->operations = (uint32_t)lrnn_take_aligned(&words, (uint64_t)batch->model->answer_plan_count * LRNN_MOST_SLOTS *
                                                               LRNN_WORDS_OF(lrnn_device_operation));
    r->transfers = (uint32_t)lrnn_take_aligned(&words, transfers * LRNN_WORDS_OF(lrnn_transfer));
    r->transfer_count = (uint32_t)transfers;

    task->vector_pitch = (uint32_t)(r->all->answering.questions.pitch + 3) / 4 * 4;
    task->vectors = lrnn_take_aligned(&r->end, (uint64_t)r->count * task->vector_pitch);
    task->entry_values = lrnn_take_aligned(&r->end, 2 * entries);
    task->to_adjoints = r->end;
    r->end *= 2;
    task->losses = lrnn_take_aligned(&r->end, reals_of(r, r->count * sizeof(double)));
    if (!LRNN_RESERVE(batch->heap, r->scorer->words, words))
        return false;
    r->scorer->words.count = (uint32_t)words;
    return true;
}

/* `end` says where the lists of the shards so far end, and is moved on. */
static lrnn_transfer *write_shard(scoring_round *r, lrnn_transfer *transfer, lrnn_device_question *end,
                                  const lrnn_shard_lists *lists, const question_shard *part, uint32_t member) {
    const lrnn_device_batch *batch = r->scorer->batch;
    uint32_t output = 0;
    for (uint32_t i = 0, row = part->first - r->first; i < part->count; i++, row++) {
        lrnn_device_question *question = (lrnn_device_question *)words_at(r, r->task.questions) + row;
        *question = lists->questions.items[i];
        question->first_entry += end->first_entry;
        question->first_mask += end->first_mask;
        const lrnn_answer_plan *plan = r->all->group[part->first + i].plan;
        uint64_t copy = r->task.vectors + (uint64_t)row * r->task.vector_pitch;
        for (uint32_t k = 0; plan && k < plan->part_count; copy += plan->parts[k++].width + 1)
            *transfer++ = lrnn_transfer_of(batch, member, output++, copy);
    }
    for (uint32_t i = 0; i < lists->entries.count; i++, end->first_entry++) {
        ((lrnn_device_entry *)words_at(r, r->task.entries))[end->first_entry] = lists->entries.items[i];
        *transfer++ = lrnn_transfer_of(batch, member, output++, r->task.entry_values + 2 * (uint64_t)end->first_entry);
    }
    if (lists->masks.count)
        memcpy((lrnn_masked_score *)words_at(r, r->task.masks) + end->first_mask, lists->masks.items,
               lists->masks.count * sizeof *lists->masks.items);
    end->first_mask += lists->masks.count;
    return transfer;
}

/* One more question closes the list. */
static bool send_lists(scoring_round *r, const lrnn_shard_lists *lists, const question_shard *parts) {
    lrnn_device_scorer *scorer = r->scorer;
    const lrnn_device_batch *batch = scorer->batch;
    lrnn_device_question end = {0};
    lrnn_transfer *transfer = words_at(r, r->transfers);
    for (uint32_t member = 0; member < batch->members.count; member++)
        transfer = write_shard(r, transfer, &end, &lists[member], &parts[member], member);
    ((lrnn_device_question *)words_at(r, r->task.questions))[r->count] = end;
    write_operations(words_at(r, r->task.operations), batch->model);
    const size_t bytes = scorer->words.count * sizeof(uint32_t);
    if (!lrnn_reserve_buffer(batch->device, &batch->heap->error, &scorer->lists, bytes))
        return false;
    lrnn_send(batch->device, &scorer->lists, 0, scorer->words.items, bytes);
    return true;
}

/* ---- Cutting slices ---- */

static uint32_t candidate_count(const scoring_round *r, const lrnn_open_query *question) {
    return r->all->knowledge.candidates[question->side].count;
}

/* The two ends of a symmetric score have plans that differ only in what they ground. */
static bool have_same_form(const lrnn_answer_plan *a, const lrnn_answer_plan *b) {
    if (a == b || !a || !b)
        return a == b;
    bool is_same = a->part_count == b->part_count && a->slice_count == b->slice_count &&
                   a->plane_count == b->plane_count && a->operation_count == b->operation_count &&
                   memcmp(a->slices, b->slices, a->slice_count * sizeof *a->slices) == 0;
    for (uint32_t i = 0; is_same && i < a->part_count; i++)
        is_same = a->parts[i].width == b->parts[i].width;
    for (uint32_t i = 0; is_same && i < a->operation_count; i++) {
        const lrnn_score_operation *x = &a->operations[i], *y = &b->operations[i];
        is_same = x->kind == y->kind && x->left == y->left && x->right == y->right && x->function == y->function &&
                  x->parameter == y->parameter;
    }
    return is_same;
}

/* Of the round's questions from `row` on, how many may share a slice. */
static uint32_t count_alike(const scoring_round *r, uint32_t row) {
    const lrnn_open_query *first = r->all->group + r->first + row;
    uint32_t count = 1;
    while (row + count < r->count && have_same_form(first[count - 1].plan, first[count].plan) &&
           candidate_count(r, first) == candidate_count(r, first + count))
        count++;
    return count;
}

static bool derives_all(const scoring_round *r, const lrnn_open_query *question) {
    size_t at = 0;
    for (uint32_t i = 0; i < question->plan->part_count; i++, at++) {
        const lrnn_answer_part *part = &question->plan->parts[i];
        at += part->width;
        if (part->candidate != LRNN_NONE && r->scorer->tables.items[question->tables[i]->number].is_full &&
            lrnn_get_real(question->vectors, at, r->all->knowledge.model->real_size) > 0)
            return true;
    }
    return false;
}

/* Fills in the task for some questions, and returns where its memory ends. */
static uint64_t lay_out_slice(lrnn_slice_task *task, const scoring_round *r, uint32_t row, uint32_t count) {
    const lrnn_open_query *first = r->all->group + r->first + row;
    const lrnn_answer_plan *plan = first->plan;
    const lrnn_device_question *listed = (lrnn_device_question *)words_at(r, r->task.questions) + row;
    *task = r->task;
    task->first = r->first + row;
    task->count = count;
    task->pitch = lrnn_stride(count);
    task->questions += row * LRNN_WORDS_OF(lrnn_device_question);
    task->masks += listed->first_mask * LRNN_WORDS_OF(lrnn_masked_score);
    task->mask_count = listed[count].first_mask - listed->first_mask;
    task->first_entry = listed->first_entry;
    task->vectors += (uint64_t)row * task->vector_pitch;
    task->losses += reals_of(r, row * sizeof(double));
    if (plan) {
        task->columns = candidate_count(r, first);
        task->plane_count = plan->plane_count;
        task->operation_count = plan->operation_count - plan->ends_in_sigmoid;
        task->link = plan->ends_in_sigmoid ? LRNN_LINK_SIGMOID : LRNN_LINK_NONE;
        task->operations += (uint32_t)(plan - r->all->knowledge.model->answer_plans) * LRNN_MOST_SLOTS *
                            LRNN_WORDS_OF(lrnn_device_operation);
        task->is_plain = task->operation_count == 0;
    }
    for (uint32_t i = 0; plan && task->is_plain && i < count; i++)
        task->is_plain = derives_all(r, first + i);
    const uint32_t by_length = 1 + candidate_count(r, first) / SHORTEST_STRIPE,
                   by_threads = 1 + (AMPLE_THREADS - 1) / count;
    task->stripes = by_length < by_threads ? by_length : by_threads;
    task->stripes = task->stripes < MOST_STRIPES ? task->stripes : MOST_STRIPES;

    const uint64_t doubles = reals_of(r, (uint64_t)count * task->stripes * sizeof(double));
    uint64_t end = r->end;
    task->states = lrnn_take_aligned(&end, reals_of(r, count * sizeof(lrnn_question_state)));
    task->shares = lrnn_take_aligned(&end, LRNN_DOUBLES_OF_SHARE * doubles);
    task->scratch = lrnn_take_aligned(&end, contrasts(r->all) ? 0 : LRNN_DOUBLES_OF_SCRATCH * doubles);
    task->noise = lrnn_take_aligned(&end, (uint64_t)(task->plane_count + task->operation_count) * task->pitch);
    task->scores =
        lrnn_take_aligned(&end, (uint64_t)(task->is_plain ? 1 : task->plane_count) * task->columns * task->pitch);
    return end;
}

/* The same for as many as fit from `row` on, but at least one. */
static uint64_t cut_slice(lrnn_slice_task *task, const scoring_round *r, uint32_t row) {
    for (uint32_t count = count_alike(r, row);; count = (count + 1) / 2) {
        const uint64_t end = lay_out_slice(task, r, row, count);
        if (count == 1 || (end <= r->room && end - r->end <= MOST_SLICE_REALS))
            return end;
    }
}

/* ---- One slice ---- */

static lrnn_bindings bindings_of(const lrnn_device_scorer *scorer) {
    return (lrnn_bindings){scorer->memory.handle, scorer->columns.handle, NULL, scorer->lists.handle,
                           scorer->batch->status.handle};
}

static void launch(const lrnn_device_scorer *scorer, const char *kernel, lrnn_slice_task task, uint32_t threads) {
    const lrnn_bindings bindings = bindings_of(scorer);
    task.threads = threads;
    lrnn_launch(scorer->batch->device, kernel, &bindings, &task, sizeof task);
}

static void clear_reals(const lrnn_device_scorer *scorer, uint64_t place, uint64_t count) {
    const size_t real_size = scorer->batch->model->real_size;
    lrnn_clear_buffer(scorer->batch->device, &scorer->memory, place * real_size, count * real_size);
}

static uint64_t plane_at(const lrnn_slice_task *task, uint32_t plane) {
    return task->scores + (task->is_plain ? 0 : (uint64_t)plane * task->columns * task->pitch);
}

/* The three matrices of a band. A question is a row of the plane, and a column of the vectors. */
typedef struct {
    lrnn_device_matrix plane, vectors, columns;
} band_matrices;

static band_matrices matrices_of(const lrnn_device_scorer *scorer, const lrnn_slice_task *task, const lrnn_band *band) {
    return (band_matrices){
        {scorer->memory.handle, plane_at(task, band->slice->plane) + band->first, task->pitch, false},
        {scorer->memory.handle, task->vectors + (uint64_t)band->first * task->vector_pitch + band->offset,
         task->vector_pitch, false},
        {scorer->columns.handle, scorer->tables.items[band->table->number].columns + band->slice->first,
         lrnn_pitch_of_table(band->table), false}};
}

#define FOR_BANDS(band, scorer)                                                                                        \
    for (const lrnn_band *(band) = (scorer)->sweeper.bands.items, *end = (band) + (scorer)->sweeper.bands.count;       \
         (band) != end; (band)++)

/* The bands of one slice of the plan follow each other. If they leave out no question, they need no zeros to add to. */
static void multiply_planes(const lrnn_device_scorer *scorer, const lrnn_slice_task *task) {
    const lrnn_answer_slice *first_of[LRNN_MOST_SLOTS] = {0};
    uint32_t covered[LRNN_MOST_SLOTS] = {0};
    FOR_BANDS(band, scorer) {
        const uint32_t plane = band->slice->plane;
        first_of[plane] = first_of[plane] ? first_of[plane] : band->slice;
        covered[plane] += band->slice == first_of[plane] ? band->count : 0;
    }
    for (uint32_t plane = task->is_plain; plane < task->plane_count; plane++)
        if (covered[plane] < task->count)
            clear_reals(scorer, plane_at(task, plane), (uint64_t)task->columns * task->pitch);
    FOR_BANDS(band, scorer) {
        band_matrices m = matrices_of(scorer, task, band);
        m.vectors.is_transposed = true;
        if (!task->is_plain || band->slice->plane != LRNN_PRESENCE_PLANE)
            lrnn_multiply_on_device(scorer->batch->device,
                                    &(lrnn_device_product){m.plane, m.vectors, m.columns, band->count,
                                                           band->slice->width, task->columns,
                                                           band->slice != first_of[band->slice->plane]});
    }
}

static void find_noise(const lrnn_device_scorer *scorer, const lrnn_slice_task *task) {
    const lrnn_bindings bindings = bindings_of(scorer);
    clear_reals(scorer, task->noise, (uint64_t)(task->plane_count + task->operation_count) * task->pitch);
    FOR_BANDS(band, scorer) {
        const lrnn_noise_task own = {band->count,
                                     band->slice->width,
                                     task->vector_pitch,
                                     .vectors = matrices_of(scorer, task, band).vectors.first,
                                     .largest = scorer->tables.items[band->table->number].largest + band->slice->first,
                                     .noise = task->noise + (uint64_t)band->slice->plane * task->pitch + band->first};
        lrnn_launch(scorer->batch->device, "lrnn_add_noise", &bindings, &own, sizeof own);
    }
    launch(scorer, "lrnn_spread_noise", *task, task->count);
}

static bool is_presence(const lrnn_band *band) {
    return band->slice->first == band->table->part->width;
}

static void planes_backward(const lrnn_device_scorer *scorer, const lrnn_slice_task *task) {
    FOR_BANDS(band, scorer) {
        band_matrices m = matrices_of(scorer, task, band);
        m.vectors.first += task->to_adjoints;
        m.plane.is_transposed = true;
        if (!is_presence(band))
            lrnn_multiply_on_device(scorer->batch->device,
                                    &(lrnn_device_product){m.vectors, m.columns, m.plane, band->slice->width,
                                                           task->columns, band->count, false});
    }
    launch(scorer, "lrnn_scale_vectors", *task, task->count * task->vector_pitch);
    FOR_BANDS(band, scorer) {
        band_matrices m = matrices_of(scorer, task, band);
        m.columns.first += scorer->to_adjoints;
        if (!is_presence(band) && scorer->tables.items[band->table->number].learns)
            lrnn_multiply_on_device(scorer->batch->device,
                                    &(lrnn_device_product){m.columns, m.vectors, m.plane, band->slice->width,
                                                           band->count, task->columns, true});
    }
}

static bool score_slice(const scoring_round *r, lrnn_slice_task task) {
    lrnn_device_scorer *scorer = r->scorer;
    const lrnn_device_question *listed = words_at(r, task.questions);
    const uint32_t entries = listed[task.count].first_entry - task.first_entry, stripes = task.count * task.stripes;
    const uint32_t atoms = task.is_plain ? 0 : task.count * task.columns;

    /* Scores. */
    if (task.plane_count) {
        if (!lrnn_find_bands(&scorer->sweeper, r->all->group + task.first, task.count))
            return false;
        multiply_planes(scorer, &task);
        if (r->all->needs_noise)
            find_noise(scorer, &task);
        launch(scorer, "lrnn_apply_entries", task, task.mask_count + entries);
        launch(scorer, "lrnn_evaluate_planes", task, atoms);
    }

    /* Losses. */
    launch(scorer, "lrnn_find_own_scores", task, task.count);
    launch(scorer, contrasts(r->all) ? "lrnn_exponentiate_scores" : "lrnn_separate_scores", task, stripes);
    launch(scorer, contrasts(r->all) ? "lrnn_end_contrasts" : "lrnn_end_separate_losses", task, task.count);
    if (task.scale == 0)
        return true;

    /* Slopes. */
    launch(scorer, "lrnn_slope_contrasts", task, contrasts(r->all) ? stripes : 0);
    launch(scorer, "lrnn_differentiate_planes", task, atoms);
    launch(scorer, "lrnn_scale_entries", task, entries);
    if (task.plane_count)
        planes_backward(scorer, &task);
    return true;
}

/* ---- The whole ---- */

static bool reserve_slices(scoring_round *r, uint64_t room) {
    const lrnn_device_batch *batch = r->scorer->batch;
    const uint64_t largest = lrnn_traits_of(batch->device)->largest_buffer,
                   lists = r->scorer->words.count * sizeof(uint32_t);
    room = room < lists ? 0 : room - lists;
    r->room = reals_of(r, room < largest ? room : largest);
    uint64_t most = 0;
    lrnn_slice_task task;
    for (uint32_t row = 0; row < r->count; row += task.count) {
        const uint64_t end = cut_slice(&task, r, row);
        most = end > most ? end : most;
    }
    const uint64_t bytes = most * batch->model->real_size;
    return most <= r->room ? lrnn_reserve_buffer(batch->device, &batch->heap->error, &r->scorer->memory, bytes)
                           : lrnn_refuse_for_room(batch, "the scores of one query need", bytes, room);
}

bool lrnn_score_on_device(lrnn_device_scorer *scorer, const lrnn_shard_lists *lists, uint32_t first, uint64_t room) {
    const lrnn_device_batch *batch = scorer->batch;
    lrnn_all_negatives *all = scorer->all;
    scoring_round r = {scorer, all, all->shards[first].first,
                       .task = {.unit = lrnn_unit_of_noise(batch->model), .scale = all->scale}};
    if (!lay_out_round(&r, lists + first) || !send_lists(&r, lists + first, all->shards + first) ||
        !reserve_slices(&r, room))
        return false;
    lrnn_transfer_task transfers = {.lanes = r.task.vector_pitch, .transfers = r.transfers};
    lrnn_run_transfers(batch, &scorer->memory, &scorer->lists, transfers, r.transfer_count, false);
    lrnn_slice_task task;
    for (uint32_t row = 0; row < r.count; row += task.count) {
        cut_slice(&task, &r, row);
        if (!score_slice(&r, task))
            return false;
    }
    const lrnn_bindings bindings = bindings_of(scorer);
    lrnn_fold_doubles(batch->device, &bindings, r.task.losses, r.count, LRNN_FOLD_TO_LOSS);
    transfers.copies = r.task.to_adjoints;
    lrnn_run_transfers(batch, &scorer->memory, &scorer->lists, transfers, all->scale != 0 ? r.transfer_count : 0, true);
    return true;
}

void lrnn_free_device_scorer(lrnn_device_scorer *scorer) {
    lrnn_sweeper_free(&scorer->sweeper);
    LRNN_FREE(scorer->batch->heap, scorer->tables);
    LRNN_FREE(scorer->batch->heap, scorer->words);
}

/* A step of `--negatives all` on a device. all_negatives.c makes its questions, and score_batch shows the rest.
 *
 * Each table is a batch of its own, which is joined again only if the table has been ground again. The patches are one
 * more. Threads ground and translate the shards of a group, and those then make one batch, or several in rounds if they
 * are large. The host does not wait for the device, so it grounds the next group while the last is scored. */
#include "train/device_negatives.h"

#include "base/sort.h"
#include "base/threads.h"

#include <string.h>

enum {
    MOST_SHARD_QUESTIONS = 256,
    STRIPES_OF_TABLE = 256, /* to find its largest elements */
};

/* A network whose outputs are columns: a table, or the patches. */
typedef struct {
    uint64_t serial; /* of the table that it was made from, or 0 */
    lrnn_device_network network;
    lrnn_device_batch batch;
    lrnn_buffer transfers;
    uint32_t count; /* of those */
    bool is_full;
    lrnn_touch_list touches;
} column_source;

struct lrnn_device_negatives {
    lrnn_all_negatives *all;
    lrnn_heap *heap;
    lrnn_device_batch *batch;
    lrnn_translator *translator;
    uint64_t room, left; /* bytes: in all, and beside the tables of the step */
    lrnn_device_scorer scorer;
    LRNN_ARRAY(column_source) tables; /* by their numbers */
    column_source patches;

    /* For each shard, on its heap. */
    lrnn_translator *translators[SHARDS];
    lrnn_device_network networks[SHARDS];
    lrnn_shard_lists lists[SHARDS];

    /* Scratch. */
    LRNN_ARRAY(lrnn_output) outputs;
    LRNN_ARRAY(lrnn_transfer) transfers;
    LRNN_ARRAY(uint64_t) keys;
    lrnn_touch_list united;
};

/* ---- Touches ---- */

static bool is_whole(lrnn_touch touch) {
    return (touch.lanes & LRNN_ALL_LANES) == LRNN_ALL_LANES;
}

/* Sorts them, and joins those that meet. So a table of embeddings costs a step a few touches, and not one for each. */
static bool unite_touches(lrnn_device_negatives *n, lrnn_touch_list *list) {
    if (!LRNN_RESERVE(n->heap, n->keys, list->count) || !LRNN_RESERVE(n->heap, n->united, list->count))
        return false;
    for (uint32_t i = 0; i < list->count; i++)
        n->keys.items[i] = (uint64_t)list->items[i].block << 32 | i;
    lrnn_sort_keys(n->keys.items, list->count);
    lrnn_touch *united = n->united.items;
    uint32_t count = 0;
    for (uint32_t i = 0; i < list->count; i++) {
        const lrnn_touch touch = list->items[(uint32_t)n->keys.items[i]];
        lrnn_touch *last = count > 0 ? &united[count - 1] : NULL;
        const uint32_t end = last ? last->block + last->count : 0;
        if (last && touch.block < end + (is_whole(*last) && is_whole(touch))) {
            last->lanes |= touch.lanes;
            last->count = touch.block + touch.count > end ? touch.block + touch.count - last->block : last->count;
        } else {
            united[count++] = touch;
        }
    }
    list->count = 0;
    return lrnn_add_touches(list, n->heap, united, count);
}

/* ---- Memory ---- */

static uint64_t bytes_of_batch(const lrnn_device_batch *batch) {
    return batch->memory.bytes + batch->tables.bytes;
}

static void rest_source(column_source *source) {
    lrnn_rest_batch(&source->batch);
    lrnn_release_buffer(source->batch.device, &source->transfers);
    source->serial = 0;
}

void lrnn_rest_device_negatives(lrnn_device_negatives *n, uint64_t bytes) {
    lrnn_buffer *const buffers[] = {&n->scorer.columns, &n->scorer.memory, &n->scorer.lists};
    const size_t count = sizeof buffers / sizeof(lrnn_buffer *);
    uint64_t held = bytes_of_batch(n->batch) + bytes_of_batch(&n->patches.batch) + n->patches.transfers.bytes;
    for (size_t i = 0; i < count; i++)
        held += buffers[i]->bytes;
    for (uint32_t i = 0; i < n->tables.count; i++)
        held += bytes_of_batch(&n->tables.items[i].batch) + n->tables.items[i].transfers.bytes;
    if (held <= bytes)
        return;
    lrnn_rest_batch(n->batch);
    rest_source(&n->patches);
    for (size_t i = 0; i < count; i++)
        lrnn_release_buffer(n->batch->device, buffers[i]);
    for (uint32_t i = 0; i < n->tables.count; i++)
        rest_source(&n->tables.items[i]);
}

static bool take_room(lrnn_device_negatives *n, uint64_t bytes) {
    if (bytes > n->left || bytes > lrnn_traits_of(n->batch->device)->largest_buffer)
        return lrnn_refuse_for_room(n->batch, "the candidates need at least", n->room - n->left + bytes, n->room);
    n->left -= bytes;
    return true;
}

/* ---- Tables and patches ---- */

static column_source new_source(const lrnn_device_batch *b) {
    return (column_source){.batch = {b->heap, b->device, b->model, b->phases, .weights = b->weights}};
}

/* Its batch borrows the status of the questions'. */
static void free_source(column_source *source) {
    rest_source(source);
    source->batch.status = (lrnn_buffer){0};
    lrnn_free_batch(&source->batch);
    lrnn_free_device_network(&source->network, source->batch.heap);
    LRNN_FREE(source->batch.heap, source->touches);
}

static uint32_t column_count(const lrnn_device_negatives *n, const lrnn_part_table *table) {
    return n->all->knowledge.candidates[table->side].count;
}

static lrnn_placed_table *place_of(const lrnn_device_negatives *n, const lrnn_part_table *table) {
    return &n->scorer.tables.items[table->number];
}

/* With the outputs at hand. Phases are made afresh, so that no sum's order depends on earlier steps. */
static bool translate_source(lrnn_device_negatives *n, column_source *source, const lrnn_kept_pass *pass) {
    lrnn_forget_phases(lrnn_phases_of(n->translator), 0);
    source->touches.count = 0;
    return lrnn_translate(&source->network, n->translator, lrnn_kept_schedule(pass), n->outputs.items,
                          n->outputs.count) &&
           lrnn_append_touches(&source->touches, n->heap, pass) && unite_touches(n, &source->touches);
}

static bool source_forward(lrnn_device_negatives *n, column_source *source) {
    source->batch.status = n->batch->status;
    lrnn_begin_batch(&source->batch);
    if (!lrnn_add_to_batch(&source->batch, &source->network, 0, n->all->dropout_seed) ||
        !take_room(n, source->batch.bytes) || !lrnn_join_batch(&source->batch))
        return false;
    lrnn_forward_on_device(&source->batch);
    return lrnn_add_touches(&n->all->touches, n->heap, source->touches.items, source->touches.count);
}

/* Those at hand. */
static bool send_transfers(lrnn_device_negatives *n, column_source *source) {
    const size_t bytes = n->transfers.count * sizeof *n->transfers.items;
    if (!lrnn_reserve_buffer(n->batch->device, &n->heap->error, &source->transfers, bytes))
        return false;
    lrnn_send(n->batch->device, &source->transfers, 0, n->transfers.items, bytes);
    source->count = n->transfers.count;
    return true;
}

static void transfer_columns(const lrnn_device_negatives *n, const column_source *source, uint64_t place, bool seeds) {
    const lrnn_transfer_task task = {.lanes = (uint32_t)n->all->answering.questions.pitch,
                                     .clears = source == &n->patches,
                                     .copies = place + (seeds ? n->scorer.to_adjoints : 0)};
    lrnn_run_transfers(&source->batch, &n->scorer.columns, &source->transfers, task, source->count, seeds);
}

static bool translate_table(lrnn_device_negatives *n, column_source *source, const lrnn_part_table *table) {
    if (!LRNN_RESERVE(n->heap, n->outputs, column_count(n, table)))
        return false;
    n->outputs.count = column_count(n, table);
    source->is_full = true;
    for (uint32_t column = 0; column < n->outputs.count; column++) {
        const uint32_t output = table->output_of.items[column];
        n->outputs.items[column] = output == LRNN_NONE ? (lrnn_output){LRNN_NONE, table->part->width, LRNN_LINK_NONE}
                                                       : lrnn_outputs(lrnn_kept_schedule(&table->pass))[output];
        source->is_full &= n->outputs.items[column].value != LRNN_NONE;
    }
    return translate_source(n, source, &table->pass);
}

static bool list_columns(lrnn_device_negatives *n, column_source *source, const lrnn_part_table *table) {
    if (!LRNN_RESERVE(n->heap, n->transfers, column_count(n, table)))
        return false;
    n->transfers.count = column_count(n, table);
    for (uint32_t column = 0; column < n->transfers.count; column++) {
        const uint64_t copy = (uint64_t)column * lrnn_pitch_of_table(table);
        n->transfers.items[column] = table->part->candidate == LRNN_NONE
                                         ? (lrnn_transfer){LRNN_VALUE_OF_ONES, .copy = copy, .size = table->part->width}
                                         : lrnn_transfer_of(&source->batch, 0, column, copy);
    }
    return send_transfers(n, source);
}

static bool table_forward(lrnn_device_negatives *n, const lrnn_part_table *table) {
    column_source *source = &n->tables.items[table->number];
    const bool is_new = source->serial != table->serial, has_network = table->part->candidate != LRNN_NONE;
    if (has_network && ((is_new && !translate_table(n, source, table)) || !source_forward(n, source)))
        return false;
    if (!take_room(n, column_count(n, table) * sizeof(lrnn_transfer)) || (is_new && !list_columns(n, source, table)))
        return false;
    source->serial = table->serial;
    place_of(n, table)->is_full = has_network && source->is_full;
    place_of(n, table)->learns = has_network && (table->part->can_change || source->touches.count > 0);
    transfer_columns(n, source, place_of(n, table)->columns, false);
    return true;
}

/* Of the patches of one column only the first is used. Leaves the numbers of those in `firsts`. */
static bool choose_patches(lrnn_words *firsts, lrnn_device_negatives *n) {
    const lrnn_tables *tables = &n->all->answering.tables;
    const lrnn_patch *patches = tables->patches.items;
    if (!LRNN_RESERVE(n->heap, n->keys, tables->patches.count) ||
        !LRNN_RESERVE(n->heap, *firsts, tables->patches.count) ||
        !LRNN_RESERVE(n->heap, n->outputs, tables->patches.count))
        return false;
    uint64_t *keys = n->keys.items;
    n->outputs.count = 0;
    for (uint32_t first = 0, end = 0; first < tables->patches.count; first = end) {
        for (; end < tables->patches.count && patches[end].table == patches[first].table; end++)
            keys[end] = (uint64_t)patches[end].column << 32 | end;
        lrnn_sort_keys(keys + first, end - first);
        for (uint32_t i = first; i < end; i++) {
            if (i > first && keys[i] >> 32 == keys[i - 1] >> 32)
                continue;
            const lrnn_output output = lrnn_outputs(lrnn_kept_schedule(&tables->patch_pass))[(uint32_t)keys[i]];
            place_of(n, patches[first].table)->is_full &= output.value != LRNN_NONE;
            n->outputs.items[n->outputs.count++] = output;
            firsts->items[firsts->count++] = (uint32_t)keys[i];
        }
    }
    return true;
}

static bool patches_forward(lrnn_device_negatives *n) {
    const lrnn_tables *tables = &n->all->answering.tables;
    lrnn_words firsts = {0};
    bool ok = choose_patches(&firsts, n) && translate_source(n, &n->patches, &tables->patch_pass) &&
              source_forward(n, &n->patches) && LRNN_RESERVE(n->heap, n->transfers, firsts.count);
    for (n->transfers.count = 0; ok && n->transfers.count < firsts.count; n->transfers.count++) {
        const lrnn_patch patch = tables->patches.items[firsts.items[n->transfers.count]];
        const uint64_t copy =
            place_of(n, patch.table)->columns + (uint64_t)patch.column * lrnn_pitch_of_table(patch.table);
        n->transfers.items[n->transfers.count] = lrnn_transfer_of(&n->patches.batch, 0, n->transfers.count, copy);
    }
    LRNN_FREE(n->heap, firsts);
    ok = ok && send_transfers(n, &n->patches);
    if (ok)
        transfer_columns(n, &n->patches, 0, false);
    return ok;
}

/* The adjoints follow all the columns, and start at zero. */
static bool lay_out_tables(lrnn_device_negatives *n) {
    const lrnn_tables *tables = &n->all->answering.tables;
    uint64_t end = 0;
    for (uint32_t i = 0; i < tables->in_use.count; i++) {
        const lrnn_part_table *table = tables->in_use.items[i];
        while (n->tables.count <= table->number)
            if (!LRNN_RESERVE(n->heap, n->scorer.tables, (size_t)n->tables.count + 1) ||
                !LRNN_PUSH(n->heap, n->tables, new_source(n->batch)))
                return false;
        place_of(n, table)->columns = end;
        end += (uint64_t)lrnn_whole_blocks(column_count(n, table)) * lrnn_pitch_of_table(table);
        place_of(n, table)->largest = end;
        end += n->all->needs_noise ? (uint64_t)STRIPES_OF_TABLE * lrnn_pitch_of_table(table) : 0;
    }
    n->scorer.to_adjoints = end;
    const uint64_t bytes = end * n->batch->model->real_size, of_adjoints = n->all->scale != 0 ? bytes : 0;
    if (!take_room(n, bytes + of_adjoints) ||
        !lrnn_reserve_buffer(n->batch->device, &n->heap->error, &n->scorer.columns, bytes + of_adjoints))
        return false;
    lrnn_clear_buffer(n->batch->device, &n->scorer.columns, bytes, of_adjoints);
    return true;
}

static void find_largest(const lrnn_device_negatives *n, const lrnn_part_table *table) {
    const lrnn_bindings bindings = {.memory = n->scorer.columns.handle};
    const lrnn_placed_table *place = place_of(n, table);
    const uint32_t pitch = lrnn_pitch_of_table(table);
    const lrnn_largest_task tasks[] = {
        {STRIPES_OF_TABLE * pitch, pitch, column_count(n, table), .columns = place->columns, place->largest},
        {pitch, pitch, STRIPES_OF_TABLE, .columns = place->largest, place->largest}};
    for (int i = 0; i < 2; i++)
        lrnn_launch(n->batch->device, "lrnn_find_largest", &bindings, &tasks[i], sizeof *tasks);
}

static bool tables_forward(lrnn_device_negatives *n) {
    const lrnn_tables *tables = &n->all->answering.tables;
    lrnn_rest_device_negatives(n, n->room);
    n->left = n->room;
    if (!lay_out_tables(n))
        return false;
    for (uint32_t i = 0; i < tables->in_use.count; i++)
        if (!table_forward(n, tables->in_use.items[i]))
            return false;
    if (tables->patches.count && !patches_forward(n))
        return false;
    for (uint32_t i = 0; n->all->needs_noise && i < tables->in_use.count; i++)
        find_largest(n, tables->in_use.items[i]);
    return true;
}

/* The patches go first, as they take the adjoints of their columns away. */
static void tables_backward(const lrnn_device_negatives *n) {
    const lrnn_tables *tables = &n->all->answering.tables;
    if (tables->patches.count) {
        transfer_columns(n, &n->patches, 0, true);
        lrnn_backward_on_device(&n->patches.batch);
    }
    for (uint32_t i = 0; i < tables->in_use.count; i++) {
        const lrnn_part_table *table = tables->in_use.items[i];
        if (!place_of(n, table)->learns)
            continue;
        transfer_columns(n, &n->tables.items[table->number], place_of(n, table)->columns, true);
        lrnn_backward_on_device(&n->tables.items[table->number].batch);
    }
}

/* ---- Questions ---- */

static const lrnn_error *translate_shard(void *user, uint32_t thread, uint32_t number, uint32_t end) {
    (void)end;
    lrnn_device_negatives *n = user;
    const question_shard *part = &n->all->shards[number];
    lrnn_shard_lists *lists = &n->lists[number];
    const lrnn_error *error = lrnn_survey_shard(n->all, thread, number);
    if (error)
        return error;
    lrnn_forget_phases(lrnn_phases_of(n->translators[number]), 0);
    const bool ok =
        lrnn_list_shard(lists, n->all, number) &&
        lrnn_translate(&n->networks[number], n->translators[number], lrnn_kept_schedule(&part->findings.pass),
                       lists->outputs.items, lists->outputs.count);
    return ok ? NULL : &part->heap.error;
}

/* Fills the batch with shards from number `first` on. They may take half the room, and their scores have the rest. */
static bool gather_round(lrnn_device_negatives *n, uint32_t first) {
    lrnn_begin_batch(n->batch);
    lrnn_forget_phases(lrnn_phases_of(n->translator), 0);
    for (uint32_t i = first; i < n->all->shard_count && lrnn_fits_batch(n->batch, &n->networks[i], n->left / 2); i++)
        if (!lrnn_adopt_network(n->translator, &n->networks[i], n->translators[i]) ||
            !lrnn_add_to_batch(n->batch, &n->networks[i], 0, n->all->dropout_seed) ||
            !lrnn_append_touches(&n->all->touches, n->heap, &n->all->shards[i].findings.pass))
            return false;
    return true;
}

static bool score_round(lrnn_device_negatives *n, uint32_t first) {
    if (!lrnn_join_batch(n->batch))
        return false;
    lrnn_forward_on_device(n->batch);
    if (!lrnn_score_on_device(&n->scorer, n->lists, first, n->left / 2))
        return false;
    if (n->all->scale != 0)
        lrnn_backward_on_device(n->batch);
    return true;
}

/* Scores the group from question `*first` on, and moves that. If a shard is too large, it stops there and lowers
 * `*most`. */
static bool score_group(lrnn_device_negatives *n, uint32_t *first, uint32_t *most) {
    lrnn_all_negatives *all = n->all;
    lrnn_cut_group(all, *first, *most);
    if (!lrnn_parallel_for(&n->heap->error, all->shard_count, 1, all->answering.threads, translate_shard, n))
        return false;
    for (uint32_t shard = 0; shard < all->shard_count; shard += n->batch->members.count) {
        if (!gather_round(n, shard))
            return false;
        if (n->batch->members.count == 0) {
            *first += all->shards[shard].first;
            *most = all->shards[shard].count / 2;
            return *most > 0 || lrnn_refuse_for_room(
                                    n->batch, "the network of one query needs",
                                    lrnn_bytes_in_batch(&n->networks[shard], n->batch->model->real_size), n->left / 2);
        }
        if (!score_round(n, shard))
            return false;
    }
    *first += all->count;
    return true;
}

/* ---- Batches ---- */

static bool score_batch(lrnn_device_negatives *n, const uint32_t *queries, uint32_t count, double scale,
                        uint64_t dropout_seed) {
    lrnn_all_negatives *all = n->all;
    uint32_t most = all->questions_by_work < MOST_SHARD_QUESTIONS ? all->questions_by_work : MOST_SHARD_QUESTIONS;
    if (!lrnn_begin_against_all(all, queries, count, scale, dropout_seed) || !tables_forward(n))
        return false;
    for (uint32_t first = 0; first < all->answering.questions.list.count;)
        if (!score_group(n, &first, &most) || !unite_touches(n, &all->touches))
            return false;
    if (scale != 0)
        tables_backward(n);
    return true;
}

bool lrnn_step_against_all_on_device(lrnn_update *update, lrnn_device_negatives *n, const uint32_t *queries,
                                     uint32_t count, double scale, uint64_t dropout_seed) {
    const bool ok = score_batch(n, queries, count, scale, dropout_seed);
    update->touches = n->all->touches.items;
    update->touch_count = n->all->touches.count;
    return ok;
}

bool lrnn_measure_against_all_on_device(lrnn_device_negatives *n) {
    const lrnn_words *queries = &n->all->set->queries->queries;
    for (uint32_t done = 0; done < queries->count; done += MEASURED_QUERIES)
        if (!score_batch(n, queries->items + done, measured_from(queries, done), 0, 0))
            return false;
    return true;
}

/* ---- Starting and stopping ---- */

lrnn_device_negatives *lrnn_device_negatives_new(lrnn_all_negatives *all, lrnn_device_batch *batch,
                                                 lrnn_translator *translator, uint64_t room, bool only_measures) {
    lrnn_device_negatives *n = lrnn_allocate(all->heap, sizeof *n);
    if (!n)
        return NULL;
    *n = (lrnn_device_negatives){all,
                                 all->heap,
                                 batch,
                                 translator,
                                 room,
                                 .scorer = {all, batch, .sweeper = {.heap = all->heap, .model = batch->model}},
                                 .patches = new_source(batch)};
    for (uint32_t i = 0; i < SHARDS; i++) {
        all->shards[i].findings.only_grounds = true;
        n->translators[i] = lrnn_translator_new(&all->shards[i].heap, batch->model, !only_measures);
        if (!lrnn_pass_error(&all->heap->error, &all->shards[i].heap.error)) {
            lrnn_device_negatives_free(n);
            return NULL;
        }
    }
    return n;
}

void lrnn_device_negatives_free(lrnn_device_negatives *n) {
    if (!n)
        return;
    lrnn_rest_device_negatives(n, 0);
    lrnn_free_device_scorer(&n->scorer);
    free_source(&n->patches);
    for (uint32_t i = 0; i < n->tables.count; i++)
        free_source(&n->tables.items[i]);
    for (uint32_t i = 0; i < SHARDS; i++) {
        lrnn_translator_free(n->translators[i]);
        lrnn_free_device_network(&n->networks[i], &n->all->shards[i].heap);
        lrnn_free_shard_lists(&n->lists[i], &n->all->shards[i].heap);
    }
    LRNN_FREE(n->heap, n->tables);
    LRNN_FREE(n->heap, n->outputs);
    LRNN_FREE(n->heap, n->transfers);
    LRNN_FREE(n->heap, n->keys);
    LRNN_FREE(n->heap, n->united);
    lrnn_release(n->heap, n, sizeof *n);
}

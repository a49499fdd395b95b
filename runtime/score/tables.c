/* The tables of candidates. Each is one network, which is ground once and evaluated whenever the weights have changed.
 * Its outputs are then copied into tiles, transposed, so that the candidates lie along the lanes of a vector.
 *
 * A training step hides its facts. Mostly that changes just the columns of their own constants, which are then ground
 * again, as patches that lie over the table for that step. */
#include "score/questions.h"

#include "base/threads.h"

#include <math.h>
#include <string.h>

#define MANY_TABLE_BYTES ((size_t)512 << 20)

enum {
    LEAST_SHARED_REALS = 1 << 17, /* of a table; fewer would not pay for waking a thread */
};

static uint32_t real_size_of(const lrnn_tables *tables) {
    return tables->knowledge->model->real_size;
}

static uint32_t column_count(const lrnn_tables *tables, const lrnn_part_table *table) {
    return tables->knowledge->candidates[table->side].count;
}

static size_t real_count(const lrnn_part_table *table) {
    return (size_t)table->tile_count * (table->part->width + 1) * LRNN_TILE;
}

/* Of element 0. The next is LRNN_TILE further. */
static size_t offset_of(const lrnn_part_table *table, uint32_t column) {
    return (size_t)(column / LRNN_TILE) * (table->part->width + 1) * LRNN_TILE + column % LRNN_TILE;
}

static uint32_t candidate_place(const lrnn_part_table *table) {
    return 1 + (uint32_t)__builtin_popcountll(table->part->key);
}

/* ---- Keeping tables ---- */

static void drop_tables(lrnn_tables *tables) {
    lrnn_heap *heap = tables->heap;
    for (uint32_t i = 0; i < tables->all.count; i++) {
        lrnn_part_table *table = tables->all.items[i];
        lrnn_release_reals(heap, &table->values);
        lrnn_release_reals(heap, &table->adjoints);
        lrnn_release(heap, table->largest, (table->part->width + 1) * sizeof *table->largest);
        lrnn_release(heap, table->hashes, (size_t)table->tile_count * LRNN_TILE * sizeof *table->hashes);
        lrnn_kept_pass_free(&table->pass);
        LRNN_FREE(heap, table->output_of);
        lrnn_release(heap, table, sizeof *table);
    }
    lrnn_names_truncate(&tables->keys, 0);
    tables->bytes = tables->all.count = 0;
}

void lrnn_tables_free(lrnn_tables *tables) {
    if (!tables->heap)
        return;
    drop_tables(tables);
    lrnn_kept_pass_free(&tables->patch_pass);
    LRNN_FREE(tables->heap, tables->in_use);
    LRNN_FREE(tables->heap, tables->all);
    lrnn_names_free(tables->heap, &tables->keys);
    LRNN_FREE(tables->heap, tables->patches);
}

/* One table, or the two of a plain model, may be of any size. */
bool lrnn_has_many_tables(const lrnn_tables *tables) {
    size_t parts = 0;
    for (uint32_t i = 0; i < tables->knowledge->model->answer_plan_count; i++)
        parts += tables->knowledge->model->answer_plans[i].part_count;
    return tables->bytes > MANY_TABLE_BYTES && tables->all.count > 2 * parts;
}

void lrnn_release_tables(lrnn_tables *tables) {
    for (uint32_t i = 0; i < tables->in_use.count; i++)
        tables->in_use.items[i]->is_in_use = false;
    tables->in_use.count = tables->patches.count = 0;
    if (lrnn_has_many_tables(tables))
        drop_tables(tables);
}

/* ---- Grounding ---- */

static bool ground_table(lrnn_tables *tables, lrnn_query_grounder *asker, lrnn_part_table *table) {
    const uint32_t place = candidate_place(table), count = column_count(tables, table);
    if (!LRNN_RESERVE(tables->heap, table->output_of, (size_t)count + 1))
        return false;
    memset(table->output_of.items, 0xff, count * sizeof(uint32_t));
    table->is_filled = false;
    table->serial = ++tables->serial;
    table->is_hiding = lrnn_hides_any(asker);
    if (table->part->candidate == LRNN_NONE)
        return true;
    lrnn_ask_replaced(asker, table->atom, place, LRNN_VARIABLE(0));
    if (!lrnn_keep_round(&table->pass, asker))
        return false;
    uint32_t answer_count;
    const lrnn_answer *answers = lrnn_answers(asker->grounder, &answer_count);
    for (uint32_t output = 0; output < answer_count; output++) {
        const uint32_t constant = lrnn_answer_constant(asker, answers[output].atom, place);
        const uint32_t column =
            constant == LRNN_NONE ? constant : tables->knowledge->columns[table->side].items[constant];
        if (column != LRNN_NONE)
            table->output_of.items[column] = output;
    }
    return true;
}

/* NULL on failure. `key` is its side, and then its atom. */
static lrnn_part_table *add_table(lrnn_tables *tables, const lrnn_answer_part *part, const uint32_t *key,
                                  size_t bytes) {
    if (!LRNN_RESERVE(tables->heap, tables->all, (size_t)tables->all.count + 1))
        return NULL;
    lrnn_part_table *table = lrnn_allocate(tables->heap, sizeof *table);
    if (!table)
        return NULL;
    if (lrnn_names_add(tables->heap, &tables->keys, (const char *)key, (uint32_t)bytes) == LRNN_NONE) {
        lrnn_release(tables->heap, table, sizeof *table);
        return NULL;
    }
    *table = (lrnn_part_table){.part = part, .side = (lrnn_side)key[0], .pass.heap = tables->heap, .is_hiding = true};
    memcpy(table->atom, key + 1, bytes - sizeof *key);
    table->tile_count = (column_count(tables, table) + LRNN_TILE - 1) / LRNN_TILE;
    table->number = tables->all.count;
    tables->all.items[tables->all.count++] = table;
    tables->bytes += 4 * real_count(table) * real_size_of(tables); /* with its network, and adjoints or hashes */
    return table;
}

static bool fail_with_asker(lrnn_tables *tables, const lrnn_query_grounder *asker) {
    return tables->heap != asker->heap && lrnn_pass_error(&tables->heap->error, &asker->heap->error);
}

bool lrnn_find_tables(lrnn_tables *tables, lrnn_query_grounder *asker, lrnn_open_query *question) {
    for (uint32_t i = 0; question->plan && i < question->plan->part_count; i++) {
        const lrnn_answer_part *part = &question->plan->parts[i];
        uint32_t key[2 + LRNN_MAX_ARITY] = {tables->knowledge->shares_candidates ? 0 : question->side};
        const size_t bytes =
            (2 + lrnn_select_arguments(key + 1, part->candidate, question->atom, part->key)) * sizeof *key;
        const uint32_t id = lrnn_names_find(&tables->keys, (const char *)key, (uint32_t)bytes);
        lrnn_part_table *table = id == LRNN_NONE ? add_table(tables, part, key, bytes) : tables->all.items[id];
        if (!table || (!table->is_in_use && !LRNN_PUSH(tables->heap, tables->in_use, table)))
            return false;
        table->is_in_use = true;
        question->tables[i] = table;
        if (table->is_hiding && !lrnn_hide_atom(asker, NULL))
            return fail_with_asker(tables, asker);
        if (table->is_hiding && !ground_table(tables, asker, table))
            return false;
    }
    return true;
}

static bool has_constant(const uint32_t *atom, uint32_t arity, uint32_t constant) {
    for (uint32_t i = 1; i <= arity; i++)
        if (atom[i] == constant)
            return true;
    return false;
}

static bool ask_patches(lrnn_tables *tables, lrnn_query_grounder *asker, lrnn_part_table *table, const uint32_t *fact) {
    const uint32_t arity = lrnn_atom_arity(tables->knowledge, fact), place = candidate_place(table);
    for (uint32_t i = 1; i < place; i++)
        if (table->part->local_arguments >> (i - 1) & 1 && !has_constant(fact, arity, table->atom[i]))
            return true;
    for (uint32_t i = 1; i <= arity; i++) {
        const lrnn_patch patch = {table, tables->knowledge->columns[table->side].items[fact[i]]};
        if (patch.column == LRNN_NONE)
            continue;
        if (!LRNN_PUSH(tables->heap, tables->patches, patch))
            return false;
        lrnn_ask_replaced(asker, table->atom, place, fact[i]);
    }
    return true;
}

bool lrnn_patch_tables(lrnn_tables *tables, lrnn_query_grounder *asker, const uint32_t *queries, uint32_t count) {
    if (!tables->knowledge->model->logic->restating)
        return true;
    if (!lrnn_hide_queries(asker, queries, count))
        return fail_with_asker(tables, asker);
    for (int is_local = 0; lrnn_hides_any(asker) && is_local <= 1; is_local++) {
        for (uint32_t t = 0; t < tables->in_use.count; t++) {
            lrnn_part_table *table = tables->in_use.items[t];
            if (!table->part->can_change ||
                (int)(table->part->local_arguments >> (candidate_place(table) - 1) & 1) != is_local)
                continue;
            if (!is_local && !ground_table(tables, asker, table))
                return false;
            for (uint32_t i = 0; is_local && i < count; i++)
                if (!ask_patches(tables, asker, table, lrnn_atom_of(tables->knowledge, queries[i])))
                    return false;
        }
    }
    tables->patch_pass.heap = tables->heap;
    return tables->patches.count == 0 || lrnn_keep_round(&tables->patch_pass, asker);
}

/* ---- Values ---- */

typedef struct {
    const lrnn_tables *tables;
    lrnn_part_table *table;
} table_job;

/* `output` may be LRNN_NONE, or one that cannot be derived. */
LRNN_ALWAYS_INLINE void put_column(lrnn_part_table *table, uint32_t column, const lrnn_kept_pass *pass, uint32_t output,
                                   uint32_t real_size) {
    const uint32_t width = table->part->width;
    const uint32_t value = output == LRNN_NONE ? output : lrnn_outputs(lrnn_kept_schedule(pass))[output].value;
    const void *values = value == LRNN_NONE ? NULL : lrnn_stored_values(pass->evaluator);
    size_t at = offset_of(table, column);
    for (size_t e = 0; e < width; e++, at += LRNN_TILE)
        lrnn_set_real(table->values.items, at, real_size, values ? lrnn_get_real(values, value + e, real_size) : 0);
    lrnn_set_real(table->values.items, at, real_size, values != NULL);
}

static uint32_t end_of_tiles(const table_job *job, uint32_t end) {
    const uint32_t count = column_count(job->tables, job->table);
    return (uint64_t)end * LRNN_TILE < count ? end * LRNN_TILE : count;
}

static const lrnn_error *fill_tiles(void *user, uint32_t thread, uint32_t first, uint32_t end) {
    (void)thread;
    const table_job *job = user;
    lrnn_part_table *table = job->table;
    for (uint32_t column = first * LRNN_TILE, last = end_of_tiles(job, end); column < last; column++) {
        if (table->part->candidate == LRNN_NONE)
            lrnn_set_real(table->values.items, offset_of(table, column), real_size_of(job->tables), 1);
        else if (real_size_of(job->tables) == sizeof(float))
            put_column(table, column, &table->pass, table->output_of.items[column], sizeof(float));
        else
            put_column(table, column, &table->pass, table->output_of.items[column], sizeof(double));
    }
    return NULL;
}

static void for_each_tile(const lrnn_tables *tables, lrnn_part_table *table, lrnn_item_work *work) {
    const uint32_t threads = real_count(table) < LEAST_SHARED_REALS ? 1 : tables->threads;
    lrnn_parallel_for(NULL, table->tile_count, threads > 1 ? 4 : table->tile_count + 1, threads, work,
                      &(table_job){tables, table});
}

bool lrnn_fill_tables(lrnn_tables *tables, const lrnn_parameters *parameters, uint64_t dropout_seed, bool is_stale) {
    for (uint32_t t = 0; t < tables->in_use.count; t++) {
        lrnn_part_table *table = tables->in_use.items[t];
        if (table->is_filled && !is_stale)
            continue;
        if (!lrnn_reserve_reals(tables->heap, &table->values, real_count(table), real_size_of(tables)) ||
            (table->part->candidate != LRNN_NONE && !lrnn_run_pass(&table->pass, parameters, dropout_seed)))
            return false;
        for_each_tile(tables, table, fill_tiles);
        table->is_filled = true;
    }
    if (tables->patches.count && !lrnn_run_pass(&tables->patch_pass, parameters, dropout_seed))
        return false;
    for (uint32_t i = 0; i < tables->patches.count; i++)
        put_column(tables->patches.items[i].table, tables->patches.items[i].column, &tables->patch_pass, i,
                   real_size_of(tables));
    return true;
}

/* The hash of an absent column is 0. */
LRNN_ALWAYS_INLINE void measure_table(lrnn_part_table *table, uint32_t real_size) {
    const uint32_t width = table->part->width;
    memset(table->largest, 0, (width + 1) * sizeof *table->largest);
    for (size_t row = 0; row < (size_t)table->tile_count * (width + 1); row++) {
        const size_t element = row % (width + 1);
        uint64_t *hashes = table->hashes ? table->hashes + row / (width + 1) * LRNN_TILE : NULL;
        double largest = table->largest[element];
        for (size_t i = 0; i < LRNN_TILE; i++) {
            const double x = lrnn_get_real(table->values.items, row * LRNN_TILE + i, real_size);
            uint64_t bits;
            memcpy(&bits, &x, sizeof bits);
            largest = fabs(x) > largest ? fabs(x) : largest;
            if (hashes)
                hashes[i] = element < width ? lrnn_mix(element ? hashes[i] : 1, bits ^ bits >> 32)
                            : x == 0        ? 0
                                            : hashes[i] | 1;
        }
        table->largest[element] = largest;
    }
}

bool lrnn_measure_tables(lrnn_tables *tables, bool hashes) {
    for (uint32_t t = 0; t < tables->in_use.count; t++) {
        lrnn_part_table *table = tables->in_use.items[t];
        if (table->hashes) /* only weights that stay as they are get hashed */
            continue;
        if (!table->largest)
            table->largest = lrnn_allocate(tables->heap, (table->part->width + 1) * sizeof *table->largest);
        if (hashes)
            table->hashes = lrnn_allocate(tables->heap, (size_t)table->tile_count * LRNN_TILE * sizeof *table->hashes);
        if (!table->largest || (hashes && !table->hashes))
            return false;
        if (real_size_of(tables) == sizeof(float))
            measure_table(table, sizeof(float));
        else
            measure_table(table, sizeof(double));
    }
    return true;
}

/* ---- Gradients ---- */

bool lrnn_give_adjoints(lrnn_tables *tables) {
    for (uint32_t t = 0; t < tables->in_use.count; t++) {
        lrnn_part_table *table = tables->in_use.items[t];
        const bool may_learn = table->part->candidate != LRNN_NONE &&
                               (table->part->can_change || lrnn_kept_schedule(&table->pass)->touch_count);
        if (may_learn && !lrnn_reserve_reals(tables->heap, &table->adjoints, real_count(table), real_size_of(tables)))
            return false;
    }
    return true;
}

bool lrnn_add_touches(lrnn_touch_list *touches, lrnn_heap *heap, const lrnn_touch *more, uint32_t count) {
    if (!LRNN_RESERVE(heap, *touches, (size_t)touches->count + count + 1))
        return false;
    if (count > 0)
        memcpy(touches->items + touches->count, more, count * sizeof *more);
    touches->count += count;
    return true;
}

bool lrnn_append_touches(lrnn_touch_list *touches, lrnn_heap *heap, const lrnn_kept_pass *pass) {
    const lrnn_schedule *schedule = lrnn_kept_schedule(pass);
    return lrnn_add_touches(touches, heap, lrnn_touches(schedule), schedule->touch_count);
}

/* Moves a column's adjoints to its output. */
LRNN_ALWAYS_INLINE void seed_column(lrnn_part_table *table, uint32_t column, const lrnn_kept_pass *pass,
                                    uint32_t output, double *elements, uint32_t real_size) {
    size_t at = offset_of(table, column);
    for (uint32_t e = 0; e < table->part->width; e++, at += LRNN_TILE) {
        elements[e] = lrnn_get_real(table->adjoints.items, at, real_size);
        lrnn_set_real(table->adjoints.items, at, real_size, 0);
    }
    if (output != LRNN_NONE)
        lrnn_seed(pass->evaluator, lrnn_outputs(lrnn_kept_schedule(pass)) + output, elements);
}

static void seed_table(const lrnn_tables *tables, lrnn_part_table *table, double *elements) {
    for (uint32_t column = 0; column < column_count(tables, table); column++) {
        if (real_size_of(tables) == sizeof(float))
            seed_column(table, column, &table->pass, table->output_of.items[column], elements, sizeof(float));
        else
            seed_column(table, column, &table->pass, table->output_of.items[column], elements, sizeof(double));
    }
}

bool lrnn_tables_backward(void *gradient, lrnn_touch_list *touches, lrnn_tables *tables) {
    const size_t bytes = (1 + lrnn_most_vector_reals(tables->knowledge->model)) * sizeof(double);
    double *elements = lrnn_allocate(tables->heap, bytes);
    bool ok = elements != NULL;
    for (uint32_t i = 0; ok && i < tables->patches.count; i++)
        seed_column(tables->patches.items[i].table, tables->patches.items[i].column, &tables->patch_pass, i, elements,
                    real_size_of(tables));
    if (ok && tables->patches.count) {
        lrnn_backward(tables->patch_pass.evaluator, gradient);
        ok = lrnn_append_touches(touches, tables->heap, &tables->patch_pass);
    }
    for (uint32_t t = 0; ok && t < tables->in_use.count; t++) {
        lrnn_part_table *table = tables->in_use.items[t];
        if (!table->adjoints.items)
            continue;
        seed_table(tables, table, elements);
        lrnn_backward(table->pass.evaluator, gradient);
        ok = lrnn_append_touches(touches, tables->heap, &table->pass);
    }
    lrnn_release(tables->heap, elements, bytes);
    return ok;
}

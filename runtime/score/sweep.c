/* Scores some questions against one tile of candidates after another, by their plan. No more than a tile of scores is
 * ever held, so ranks and losses are found while those are in the cache. */
#include "score/questions.h"

#include "engine/matrix.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* How far two orders of summing may differ, in units of the last place of the sum of the terms' magnitudes. Rounding
 * errors mostly cancel, and the tables' largest elements stand in for all, so this is ample. */
#define NOISE_IN_UNITS 8

static void *real_at(const lrnn_sweeper *sweeper, const void *reals, size_t index) {
    return (char *)reals + index * sweeper->model->real_size;
}

/* The planes come first, each with a row for each question. Then come the rows of the question at hand. */
static void *plane_row(const lrnn_sweeper *sweeper, uint32_t plane, uint32_t index) {
    return real_at(sweeper, sweeper->reals.items, ((size_t)plane * sweeper->count + index) * LRNN_TILE);
}

static void *tile_rows(const lrnn_sweeper *sweeper, const lrnn_band *band, const lrnn_reals *reals) {
    return real_at(sweeper, reals->items,
                   ((size_t)sweeper->tile * (band->table->part->width + 1) + band->slice->first) * LRNN_TILE);
}

void lrnn_sweeper_free(lrnn_sweeper *sweeper) {
    if (!sweeper->heap)
        return;
    LRNN_FREE(sweeper->heap, sweeper->bands);
    LRNN_FREE(sweeper->heap, sweeper->noise);
    lrnn_release_reals(sweeper->heap, &sweeper->reals);
}

/* ---- Beginning ---- */

/* `offset` is where the vector of the slice's part starts. Questions for which that is absent are left out. */
static bool add_bands(lrnn_sweeper *sweeper, const lrnn_answer_slice *slice, size_t offset) {
    const uint32_t width = sweeper->row.plan->parts[slice->part].width;
    lrnn_band *open = NULL;
    for (uint32_t i = 0; i < sweeper->count; i++) {
        const lrnn_open_query *question = &sweeper->questions[i];
        const lrnn_band band = {slice, question->tables[slice->part], i, 1, offset + slice->first};
        const bool is_present = lrnn_get_real(question->vectors, offset + width, sweeper->model->real_size) > 0;
        if (open && open->table == band.table) /* an absent vector is all zeros, so a band may as well go on */
            open->count++;
        else if (!is_present)
            open = NULL;
        else if (!LRNN_PUSH(sweeper->heap, sweeper->bands, band))
            return false;
        else
            open = &sweeper->bands.items[sweeper->bands.count - 1];
    }
    return true;
}

bool lrnn_find_bands(lrnn_sweeper *sweeper, lrnn_open_query *questions, uint32_t count) {
    const lrnn_answer_plan *plan = sweeper->row.plan = questions->plan;
    sweeper->questions = questions;
    sweeper->count = count;
    sweeper->bands.count = 0;
    size_t offset = 0;
    for (uint32_t i = 0, part = 0; i < plan->slice_count; i++) {
        for (; part < plan->slices[i].part; part++)
            offset += plan->parts[part].width + 1;
        if (!add_bands(sweeper, &plan->slices[i], offset))
            return false;
    }
    return true;
}

double lrnn_unit_of_noise(const lrnn_model *model) {
    return NOISE_IN_UNITS * (model->real_size == sizeof(float) ? FLT_EPSILON : DBL_EPSILON);
}

static void add_noise(lrnn_sweeper *sweeper, const lrnn_band *band) {
    const uint32_t real_size = sweeper->model->real_size;
    const double unit = lrnn_unit_of_noise(sweeper->model);
    for (uint32_t i = band->first; band->table->largest && i < band->first + band->count; i++) {
        double sum = 0;
        for (uint32_t e = 0; e < band->slice->width; e++)
            sum += fabs(lrnn_get_real(sweeper->questions[i].vectors, band->offset + e, real_size)) *
                   band->table->largest[band->slice->first + e];
        sweeper->noise.items[i * sweeper->row.plan->plane_count + band->slice->plane] += unit * sum;
    }
}

static void add_sparse_noise(lrnn_sweeper *sweeper, uint32_t index) {
    const lrnn_open_query *question = &sweeper->questions[index];
    double largest = 0;
    for (uint32_t i = 0; i < question->entry_count; i++)
        if (question->entries[i].kind == LRNN_ENTRY_SPARSE)
            largest = fmax(largest, fabs(question->entries[i].standing.stored));
    sweeper->noise.items[index * question->plan->plane_count + LRNN_SUM_PLANE] +=
        lrnn_unit_of_noise(sweeper->model) * largest;
}

bool lrnn_begin_sweep(lrnn_sweeper *sweeper, lrnn_open_query *questions, uint32_t count, size_t pitch) {
    const lrnn_answer_plan *plan = questions->plan;
    const uint32_t slots = plan->plane_count + plan->operation_count;
    sweeper->pitch = pitch;
    sweeper->tile_count = questions->tables[0]->tile_count;
    const size_t rows = (size_t)plan->plane_count * count + 2 * (size_t)slots + 2;
    if (!lrnn_find_bands(sweeper, questions, count) ||
        !lrnn_reserve_reals(sweeper->heap, &sweeper->reals, rows * LRNN_TILE, sweeper->model->real_size) ||
        !LRNN_RESERVE(sweeper->heap, sweeper->noise, (size_t)plan->plane_count * count))
        return false;
    for (uint32_t slot = 0; slot < slots; slot++) {
        sweeper->row.slots[slot] = plane_row(sweeper, plan->plane_count, slot);
        sweeper->row.adjoints[slot] = plane_row(sweeper, plan->plane_count, slots + slot);
    }
    sweeper->row.scores = plane_row(sweeper, plan->plane_count, 2 * slots);
    sweeper->row.errors = plane_row(sweeper, plan->plane_count, 2 * slots + 1);

    memset(sweeper->noise.items, 0, (size_t)plan->plane_count * count * sizeof(double));
    for (uint32_t i = 0; i < sweeper->bands.count; i++)
        add_noise(sweeper, &sweeper->bands.items[i]);
    for (uint32_t i = 0; questions->tables[0]->largest && i < count; i++)
        add_sparse_noise(sweeper, i);
    return true;
}

/* ---- Forward ---- */

static void clear_plane(const lrnn_sweeper *sweeper, uint32_t plane) {
    memset(plane_row(sweeper, plane, 0), 0, (size_t)sweeper->count * LRNN_TILE * sweeper->model->real_size);
}

static lrnn_matrix vectors_of(const lrnn_sweeper *sweeper, const lrnn_band *band) {
    return lrnn_by_rows(real_at(sweeper, sweeper->questions[band->first].vectors, band->offset), sweeper->pitch);
}

void lrnn_score_tile(lrnn_sweeper *sweeper, uint32_t tile) {
    bool is_written[LRNN_MOST_SLOTS] = {0};
    sweeper->tile = tile;
    for (uint32_t i = 0; i < sweeper->bands.count; i++) {
        const lrnn_band *band = &sweeper->bands.items[i];
        const uint32_t plane = band->slice->plane;
        const bool adds = is_written[plane] || band->count < sweeper->count;
        if (adds && !is_written[plane])
            clear_plane(sweeper, plane);
        is_written[plane] = true;
        lrnn_multiply_matrices(
            &(lrnn_matrix_product){.c = lrnn_by_rows(plane_row(sweeper, plane, band->first), LRNN_TILE),
                                   .a = vectors_of(sweeper, band),
                                   .b = lrnn_by_rows(tile_rows(sweeper, band, &band->table->values), LRNN_TILE),
                                   .rows = band->count,
                                   .inner = band->slice->width,
                                   .cols = LRNN_TILE,
                                   .real_size = sweeper->model->real_size,
                                   .adds = adds},
            1);
    }
    for (uint32_t plane = 0; plane < sweeper->row.plan->plane_count; plane++)
        if (!is_written[plane])
            clear_plane(sweeper, plane);
}

/* The entries of a question in the tile at hand. */
typedef struct {
    lrnn_entry *first, *end;
} entry_range;

static lrnn_entry *first_entry_from(const lrnn_open_query *question, uint64_t column) {
    lrnn_entry *first = question->entries;
    for (uint32_t count = question->entry_count; count > 0;) {
        const uint32_t half = count / 2;
        const bool is_before = first[half].column < column;
        first += is_before ? half + 1 : 0;
        count = is_before ? count - half - 1 : half;
    }
    return first;
}

static entry_range entries_in_tile(const lrnn_sweeper *sweeper, uint32_t index) {
    const uint64_t start = (uint64_t)sweeper->tile * LRNN_TILE;
    return (entry_range){first_entry_from(&sweeper->questions[index], start),
                         first_entry_from(&sweeper->questions[index], start + LRNN_TILE)};
}

lrnn_score_row *lrnn_row_of(lrnn_sweeper *sweeper, uint32_t index, bool skips_last) {
    lrnn_score_row *row = &sweeper->row;
    const uint32_t real_size = sweeper->model->real_size, planes = row->plan->plane_count;
    row->operation_count = row->plan->operation_count - skips_last;
    for (uint32_t plane = 0; plane < planes; plane++) {
        row->slots[plane] = plane_row(sweeper, plane, index);
        row->noise[plane] = sweeper->noise.items[index * planes + plane];
    }
    const entry_range entries = entries_in_tile(sweeper, index);
    for (const lrnn_entry *entry = entries.first; entry != entries.end; entry++) {
        const uint32_t at = entry->column % LRNN_TILE;
        void *sums = row->slots[LRNN_SUM_PLANE];
        lrnn_set_real(row->slots[LRNN_PRESENCE_PLANE], at, real_size, entry->kind == LRNN_ENTRY_SPARSE);
        if (entry->kind == LRNN_ENTRY_SPARSE)
            lrnn_set_real(sums, at, real_size, lrnn_get_real(sums, at, real_size) + entry->standing.stored);
    }
    row->plan->kernels->evaluate(row);
    return row;
}

/* ---- Backward ---- */

void lrnn_differentiate_row(lrnn_sweeper *sweeper, uint32_t index) {
    lrnn_score_row *row = &sweeper->row;
    row->plan->kernels->differentiate(row);
    const entry_range entries = entries_in_tile(sweeper, index);
    for (lrnn_entry *entry = entries.first; entry != entries.end; entry++)
        if (entry->kind == LRNN_ENTRY_SPARSE)
            entry->slope =
                lrnn_get_real(row->slots[LRNN_SUM_PLANE], entry->column % LRNN_TILE, sweeper->model->real_size);
}

void lrnn_tile_backward(void *adjoints, lrnn_sweeper *sweeper) {
    for (uint32_t i = 0; i < sweeper->bands.count; i++) {
        const lrnn_band *band = &sweeper->bands.items[i];
        if (band->slice->first == band->table->part->width) /* the presence */
            continue;
        void *slopes = plane_row(sweeper, band->slice->plane, band->first);
        sweeper->row.plan->kernels->add_inner_products(
            real_at(sweeper, adjoints, band->first * sweeper->pitch + band->offset), sweeper->pitch, slopes,
            band->count, tile_rows(sweeper, band, &band->table->values), band->slice->width);
        if (!band->table->adjoints.items)
            continue;
        lrnn_multiply_matrices(
            &(lrnn_matrix_product){.c = lrnn_by_rows(tile_rows(sweeper, band, &band->table->adjoints), LRNN_TILE),
                                   .a = lrnn_transposed(vectors_of(sweeper, band)),
                                   .b = lrnn_by_rows(slopes, LRNN_TILE),
                                   .rows = band->slice->width,
                                   .inner = band->count,
                                   .cols = LRNN_TILE,
                                   .real_size = sweeper->model->real_size,
                                   .adds = true},
            1);
    }
}

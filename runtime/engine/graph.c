/* Neurons are hash-consed: one table holds them by their stage and their terms, which are sorted first wherever their
 * order does not matter. */
#include "engine/graph.h"

#include "base/names.h"
#include "engine/operands.h"

#include <math.h>

static inline bool is_part(const lrnn_graph *graph) {
    return LRNN_IN_TRAINER && graph->first_own > 0;
}

static inline bool sorts_by_content(const lrnn_graph *graph) {
    return LRNN_MODEL(graph)->logic->uses_numbers && graph->sorts_by_content;
}

bool lrnn_rehash_neurons(lrnn_graph *graph, size_t count) {
    if (!lrnn_clear_slots(graph->heap, &graph->slots, &graph->shift, count))
        return false;
    for (uint32_t id = is_part(graph) && graph->borrows_arrays ? graph->first_own : 0; id < graph->neurons.count; id++)
        if (graph->neurons.items[id].is_hashed)
            lrnn_fill_slot(&graph->slots, graph->neurons.items[id].hash >> (graph->shift - 32), id);
    return true;
}

static inline uint64_t factor_bits(const lrnn_term *term) {
    uint64_t bits;
    memcpy(&bits, &term->factor, sizeof bits);
    return bits;
}

static inline bool is_data_stage(const lrnn_graph *graph, uint32_t stage) {
    return LRNN_MODEL(graph)->stages[stage].data == stage;
}

/* `input` stands for the term's neuron. */
static inline uint64_t mix_term(uint64_t hash, const lrnn_term *term, uint32_t input) {
    return lrnn_mix(hash, input + ((uint64_t)term->weight << 32) + (factor_bits(term) >> 27) + factor_bits(term));
}

static inline uint32_t content_of(const lrnn_graph *graph, uint32_t neuron) {
    return neuron == LRNN_NONE ? 0 : graph->neurons.items[neuron].hash;
}

static uint32_t hash_content(const lrnn_graph *graph, uint32_t stage, const lrnn_term *terms, uint32_t count) {
    const lrnn_stage *s = &LRNN_MODEL(graph)->stages[stage];
    /* The rows of a maximum are sorted by their ids, so their order must not show in its content. */
    const bool is_unordered = s->format == LRNN_OPERANDS_ROWS && !s->keeps_order;
    uint64_t hash = lrnn_mix(0, stage + 1);
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t input = content_of(graph, terms[i].neuron);
        hash = is_unordered ? hash + mix_term(i % s->arity, terms + i, input) : mix_term(hash, terms + i, input);
    }
    return (uint32_t)(hash >> 32);
}

LRNN_ALWAYS_INLINE uint32_t hash_neuron(const lrnn_graph *graph, uint32_t stage, const lrnn_term *terms,
                                        uint32_t count) {
    if (sorts_by_content(graph) && !is_data_stage(graph, stage))
        return hash_content(graph, stage, terms, count);
    uint64_t hash = lrnn_mix(0, stage + 1);
    for (const lrnn_term *term = terms; term < terms + count; term++)
        hash = mix_term(hash, term, term->neuron);
    return (uint32_t)(hash >> 32);
}

uint32_t lrnn_hash_neuron(const lrnn_graph *graph, uint32_t stage, const lrnn_term *terms, uint32_t count) {
    return hash_neuron(graph, stage, terms, count);
}

static inline bool has_room_for_neuron(const lrnn_graph *graph, uint32_t term_count) {
    return (size_t)graph->terms.count + term_count < graph->terms.capacity &&
           graph->neurons.count < graph->neurons.capacity && graph->hashed_count < graph->slots.count / 2;
}

static LRNN_COLD bool make_room_for_neuron(lrnn_graph *graph, uint32_t term_count) {
    const size_t terms = (size_t)graph->terms.count + term_count + 1, neurons = (size_t)graph->neurons.count + 1;
    if (is_part(graph) && graph->borrows_arrays &&
        (terms > graph->terms.capacity || neurons > graph->neurons.capacity)) {
        graph->is_full = true;
        return lrnn_fail(&graph->heap->error, LRNN_NO_MEMORY, "a part of the graph is full");
    }
    return LRNN_RESERVE(graph->heap, graph->terms, terms) && LRNN_RESERVE(graph->heap, graph->neurons, neurons) &&
           (graph->hashed_count < graph->slots.count / 2 || lrnn_rehash_neurons(graph, graph->hashed_count));
}

/* It has room. */
LRNN_ALWAYS_INLINE uint32_t append_neuron(lrnn_graph *graph, uint32_t stage, const lrnn_term *terms, uint32_t count,
                                          uint32_t hash, bool is_hashed, bool is_data) {
    lrnn_neuron *neurons = graph->neurons.items;
    const uint32_t id = graph->neurons.count++, first = graph->terms.count;
    lrnn_term *copy = graph->terms.items + first;
    uint32_t level = 0;
    graph->terms.count = first + count;
    if (is_data)
        memcpy(copy, terms, count * sizeof *terms);
    for (const lrnn_term *term = terms; !is_data && term < terms + count; term++, copy++) {
        /* Field by field, as they were just written: a wider load would wait for those stores. */
        const uint32_t input = term->neuron, above = input == LRNN_NONE ? 0 : neurons[input].level + 1;
        copy->neuron = input;
        level = above > level ? above : level;
        copy->weight = term->weight;
        copy->factor = term->factor;
    }
    neurons[id] = (lrnn_neuron){stage, level,     first,   count,
                                hash,  is_hashed, is_data, .is_dense = is_data && lrnn_are_dense(terms, count)};
    return id;
}

/* Enters it into the hash table if it `merges`. */
static LRNN_OUT_OF_LINE uint32_t add_any_neuron(lrnn_graph *graph, uint32_t stage, const lrnn_term *terms,
                                                uint32_t count, uint32_t hash, bool merges) {
    if (!has_room_for_neuron(graph, count) && !make_room_for_neuron(graph, count))
        return 0;
    if (merges)
        lrnn_fill_slot(&graph->slots, hash >> (graph->shift - 32), graph->neurons.count);
    graph->hashed_count += merges;
    return append_neuron(graph, stage, terms, count, hash, merges, is_data_stage(graph, stage));
}

uint32_t lrnn_new_neuron(lrnn_graph *graph, uint32_t stage, const lrnn_term *terms, uint32_t count) {
    const uint32_t hash = sorts_by_content(graph) ? lrnn_hash_neuron(graph, stage, terms, count) : 0;
    return add_any_neuron(graph, stage, terms, count, hash, false);
}

uint32_t lrnn_intern_neuron(lrnn_graph *graph, uint32_t stage, const lrnn_term *terms, uint32_t count) {
    if (!LRNN_MODEL(graph)->logic->merges)
        return lrnn_new_neuron(graph, stage, terms, count);
    const uint32_t hash = hash_neuron(graph, stage, terms, count);
    uint32_t slot = hash >> (graph->shift - 32);
    for (uint32_t id; (id = graph->slots.items[slot]) != LRNN_NONE; slot = lrnn_next_slot(&graph->slots, slot))
        if (lrnn_is_neuron(graph, &graph->neurons.items[id], hash, stage, terms, count))
            return id;
    if (!has_room_for_neuron(graph, count) || is_data_stage(graph, stage))
        return add_any_neuron(graph, stage, terms, count, hash, true);
    graph->hashed_count++;
    graph->slots.items[slot] = graph->neurons.count;
    return append_neuron(graph, stage, terms, count, hash, true, false);
}

static inline uint32_t intern_open(lrnn_graph *graph, uint32_t stage, uint32_t mark) {
    const uint32_t count = graph->open.count - mark;
    graph->open.count = mark;
    return lrnn_intern_neuron(graph, stage, graph->open.items + mark, count);
}

enum { MANY_NEURONS = 1 << 16 };

static LRNN_COLD void survey_stages(lrnn_graph *graph) {
    for (const lrnn_stage *s = LRNN_MODEL(graph)->stages;
         s < LRNN_MODEL(graph)->stages + LRNN_MODEL(graph)->stage_count; s++) {
        graph->has_dropout |= s->is_random;
        graph->has_ordered_rows |= s->keeps_order && s->size > 1;
    }
}

bool lrnn_graph_reset(lrnn_graph *graph) {
    if (graph->slots.count == 0)
        survey_stages(graph);
    const uint32_t last_count = graph->hashed_count;
    graph->hashed_count = graph->neurons.count = graph->terms.count = graph->open.count = graph->readings.count = 0;
    graph->sorts_by_content = LRNN_MODEL(graph)->logic->uses_numbers && !graph->folds_saturated;
    if (!lrnn_rehash_neurons(graph, (size_t)last_count * (last_count < MANY_NEURONS ? 4 : 1)) ||
        !LRNN_RESERVE(graph->heap, graph->open, 1))
        return false;
    lrnn_intern_neuron(graph, 0, &(lrnn_term){LRNN_NONE, 0, 1}, 1);
    return graph->neurons.count == 1;
}

LRNN_COLD void lrnn_graph_free(lrnn_graph *graph) {
    LRNN_FREE(graph->heap, graph->neurons);
    LRNN_FREE(graph->heap, graph->terms);
    LRNN_FREE(graph->heap, graph->open);
    LRNN_FREE(graph->heap, graph->sorting);
    LRNN_FREE(graph->heap, graph->content_keys);
    LRNN_FREE(graph->heap, graph->readings);
    LRNN_FREE(graph->heap, graph->slots);
    LRNN_FREE(graph->heap, graph->fold_operands);
    lrnn_release_reals(graph->heap, &graph->fold_values);
}

/* ---- Data ---- */

enum { LEAST_DENSE_SIZE = 16 };

void lrnn_read_data(void *reals, const lrnn_graph *graph, const lrnn_neuron *data) {
    const lrnn_term *terms = lrnn_terms(graph, data);
    const uint32_t real_size = LRNN_MODEL(graph)->real_size;
    const size_t bytes = (size_t)LRNN_MODEL(graph)->stages[data->stage].size * real_size;
    if (data->is_dense) {
        memcpy(reals, lrnn_dense_reals(terms), bytes);
        return;
    }
    memset(reals, 0, bytes);
    for (uint32_t i = 0; i < data->term_count; i++)
        lrnn_set_real(reals, terms[i].weight, real_size, terms[i].factor);
}

static double sum_of_data(const lrnn_graph *graph, uint32_t neuron) {
    const lrnn_neuron *data = &graph->neurons.items[neuron];
    const lrnn_term *terms = lrnn_terms(graph, data);
    double sum = 0;
    for (uint32_t i = 0; i < (data->is_dense ? LRNN_MODEL(graph)->stages[data->stage].size : data->term_count); i++)
        sum +=
            data->is_dense ? lrnn_get_real(lrnn_dense_reals(terms), i, LRNN_MODEL(graph)->real_size) : terms[i].factor;
    return sum;
}

/* Replaces the open terms from `mark` on, which are sparse data, with the dense form. An element that rounds to 0
 * prevents that, as it counts in the hashes of facts. */
static void make_dense(lrnn_graph *graph, uint32_t size, uint32_t mark) {
    const uint32_t real_size = LRNN_MODEL(graph)->real_size, count = graph->open.count - mark;
    const size_t dense_count = 1 + ((size_t)size * real_size + sizeof(lrnn_term) - 1) / sizeof(lrnn_term);
    if (!LRNN_RESERVE(graph->heap, graph->sorting, dense_count))
        return;
    lrnn_term *sparse = graph->open.items + mark;
    lrnn_term *dense = memset(graph->sorting.items, 0, dense_count * sizeof *dense);
    bool loses_element = false;
    for (uint32_t i = 0; i < count; i++) {
        lrnn_set_real(dense + 1, sparse[i].weight, real_size, sparse[i].factor);
        loses_element |= (float)sparse[i].factor == 0;
    }
    if (loses_element)
        return;
    memcpy(sparse, dense, dense_count * sizeof *dense);
    graph->open.count = mark + (uint32_t)dense_count;
}

/* Opens a term for each element that is not 0, or makes them dense if they are many. */
LRNN_ALWAYS_INLINE void add_elements(lrnn_graph *graph, const void *elements, uint32_t size, uint32_t element_size) {
    const uint32_t mark = lrnn_open(graph);
    if (!LRNN_RESERVE(graph->heap, graph->open, (size_t)mark + size + 1))
        return;
    lrnn_term *terms = graph->open.items + mark;
    uint32_t count = 0;
    for (uint32_t i = 0; i < size; i++) {
        const double element = lrnn_get_real(elements, i, element_size);
        terms[count] = (lrnn_term){LRNN_NONE, i, element};
        count += element != 0;
    }
    graph->open.count = mark + count;
    if (size >= LEAST_DENSE_SIZE && count > size / 2 + 1 && !graph->folds_saturated)
        make_dense(graph, size, mark);
}

/* ---- Adding terms ---- */

static bool is_known_scalar(const lrnn_graph *graph, uint32_t neuron) {
    return LRNN_MODEL(graph)->logic->merges && graph->neurons.items[neuron].stage == 0;
}

void lrnn_add_product(lrnn_graph *graph, uint32_t weight, uint32_t neuron, double factor) {
    if (is_known_scalar(graph, neuron))
        lrnn_add_weight(graph, weight, factor * sum_of_data(graph, neuron));
    else
        lrnn_add_term(graph, neuron, weight, factor);
}

void lrnn_add_scaled(lrnn_graph *graph, uint32_t stage, uint32_t scalar, uint32_t neuron, double factor) {
    if (is_known_scalar(graph, scalar))
        lrnn_add(graph, neuron, factor * sum_of_data(graph, scalar));
    else
        lrnn_add(graph, lrnn_apply_pair(graph, stage, scalar, neuron), factor);
}

void lrnn_divide_terms(lrnn_graph *graph, uint32_t mark, uint32_t count) {
    for (uint32_t i = mark; i < graph->open.count; i++)
        graph->open.items[i].factor /= count;
}

/* ---- Sorting terms, so that equal multisets can be recognised ---- */

static inline uint64_t term_key(const lrnn_term *term) {
    return (uint64_t)term->weight << 32 | term->neuron;
}

enum { FEW_TERMS = 8, SHORT_STRETCH = 12 };

static inline bool row_precedes(const lrnn_term *a, const lrnn_term *b, uint32_t width) {
    uint32_t i = 0;
    while (i + 1 < width && term_key(a + i) == term_key(b + i))
        i++;
    return term_key(a + i) < term_key(b + i);
}

static void insertion_sort_terms(lrnn_term *terms, size_t count) {
    for (size_t i = 1; i < count; i++) {
        const lrnn_term moving = terms[i];
        size_t at = i;
        for (; at > 0 && term_key(&moving) < term_key(terms + at - 1); at--)
            terms[at] = terms[at - 1];
        terms[at] = moving;
    }
}

static inline void merge_rows(lrnn_term *out, const lrnn_term *left, const lrnn_term *middle, const lrnn_term *end,
                              uint32_t width) {
    const lrnn_term *right = middle;
    for (; left < middle && right < end; out += width) {
        const bool from_right = row_precedes(right, left, width);
        const lrnn_term *next = from_right ? right : left;
        for (uint32_t i = 0; i < width; i++)
            out[i] = next[i];
        right += from_right ? width : 0;
        left += from_right ? 0 : width;
    }
    memcpy(out, left, (size_t)(middle - left) * sizeof *out);
    memcpy(out + (middle - left), right, (size_t)(end - right) * sizeof *out);
}

/* Sorts rows of `width` terms: short stretches by insertion, and then by merging. Returns false if memory runs out. */
static bool sort_rows(lrnn_graph *graph, lrnn_term *terms, uint32_t row_count, uint32_t width) {
    const size_t count = (size_t)row_count * width;
    size_t stretch = width;
    if (width == 1) {
        stretch = SHORT_STRETCH;
        for (size_t at = 0; at < count; at += stretch)
            insertion_sort_terms(terms + at, count - at < stretch ? count - at : stretch);
    }
    bool is_sorted = true; /* as the terms of a hub often are */
    for (size_t at = stretch; is_sorted && at < count; at += stretch)
        is_sorted = !row_precedes(terms + at, terms + at - width, width);
    if (is_sorted)
        return true;
    if (!LRNN_RESERVE(graph->heap, graph->sorting, count))
        return false;
    lrnn_term *from = terms, *to = graph->sorting.items;
    for (; stretch < count; stretch *= 2) {
        for (size_t at = 0; at < count; at += 2 * stretch) {
            const lrnn_term *middle = from + (at + stretch < count ? at + stretch : count);
            const lrnn_term *end = from + (at + 2 * stretch < count ? at + 2 * stretch : count);
            if (width == 1)
                merge_rows(to + at, from + at, middle, end, 1);
            else
                merge_rows(to + at, from + at, middle, end, width);
        }
        lrnn_term *sorted = to;
        to = from;
        from = sorted;
    }
    if (from != terms)
        memcpy(terms, from, count * sizeof *terms);
    return true;
}

/* Finds each term's place by counting, as a comparison that branches would be mispredicted half the time. */
static inline uint32_t collect_few_terms(lrnn_term *terms, uint32_t count) {
    if (count < 2)
        return count;
    uint64_t keys[FEW_TERMS];
    double sums[FEW_TERMS] = {0};
    uint32_t taken = 0, kept = 0;
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t key = term_key(terms + i);
        uint32_t place = 0;
        for (uint32_t j = 0; j < count; j++)
            place += term_key(terms + j) < key;
        keys[place] = key;
        sums[place] += terms[i].factor;
        taken |= 1u << place;
    }
    for (; taken; taken &= taken - 1) {
        const int place = __builtin_ctz(taken);
        terms[kept++] = (lrnn_term){(uint32_t)keys[place], (uint32_t)(keys[place] >> 32), sums[place]};
    }
    return kept;
}

/* Sorts the terms of a sum, and joins those that differ only in their factor. Returns how many are left. */
static uint32_t collect_like_terms(lrnn_graph *graph, lrnn_term *terms, uint32_t count) {
    if (count <= FEW_TERMS)
        return collect_few_terms(terms, count);
    if (!sort_rows(graph, terms, count, 1))
        return count;
    uint32_t last = 0;
    for (uint32_t i = 1; i < count; i++) {
        if (terms[i].neuron == terms[last].neuron && terms[i].weight == terms[last].weight)
            terms[last].factor += terms[i].factor;
        else
            terms[++last] = terms[i];
    }
    return last + 1;
}

/* A repeated row cannot change a maximum or a minimum. Returns how many terms are left. */
static uint32_t drop_repeated_rows(lrnn_graph *graph, lrnn_term *terms, uint32_t count, uint32_t width) {
    if (count <= width || !sort_rows(graph, terms, count / width, width))
        return count;
    uint32_t kept = width;
    for (uint32_t row = width; row < count; row += width) {
        if (memcmp(terms + row, terms + kept - width, width * sizeof *terms) == 0)
            continue;
        for (uint32_t i = 0; i < width; i++)
            terms[kept++] = terms[row + i];
    }
    return kept;
}

static void sort_by_content(lrnn_graph *graph, lrnn_term *terms, uint32_t count) {
    if (!LRNN_RESERVE(graph->heap, graph->content_keys, count) || !LRNN_RESERVE(graph->heap, graph->sorting, count))
        return;
    lrnn_term *keys = graph->content_keys.items; /* each has a term's place for its neuron, and a hash for its weight */
    for (uint32_t i = 0; i < count; i++)
        keys[i] = (lrnn_term){i, (uint32_t)(mix_term(0, terms + i, content_of(graph, terms[i].neuron)) >> 32), 0};
    sort_rows(graph, keys, count, 1);
    const lrnn_term *unsorted = memcpy(graph->sorting.items, terms, count * sizeof *terms);
    for (uint32_t i = 0; i < count; i++)
        terms[i] = unsorted[keys[i].neuron];
}

uint32_t lrnn_order_terms(lrnn_graph *graph, uint32_t stage, lrnn_term *terms, uint32_t count) {
    const lrnn_stage *s = &LRNN_MODEL(graph)->stages[stage];
    if (s->format == LRNN_OPERANDS_ROWS && !s->keeps_order && graph->heap->error.status == LRNN_OK)
        return drop_repeated_rows(graph, terms, count, s->arity);
    if (s->format != LRNN_OPERANDS_TERMS)
        return count;
    count = collect_like_terms(graph, terms, count);
    if (sorts_by_content(graph) && count > 1)
        sort_by_content(graph, terms, count);
    return count;
}

/* ---- Constant folding: a stage's own forward kernel runs on one neuron whose inputs are all data ---- */

/* Whether rounding has lost the order of results at the end of a function's range, which ranks need. It leaves the
 * function's argument in the block after the result. */
static bool is_saturated(const lrnn_pass *pass, uint32_t stage, uint32_t real_size) {
    const lrnn_stage *s = &pass->stages[stage];
    const uint32_t after = lrnn_whole_blocks(s->pitch);
    for (uint32_t i = 0; s->argument && i < s->size; i++) {
        const double result = fabs(lrnn_get_real(pass->values, i, real_size));
        if (result > 1e-30 && fabs(result - 1) > 1e-4)
            continue;
        s->argument(pass, &(lrnn_run){.stage = stage, .count = 1, .first = after});
        if (fabs(lrnn_get_real(pass->values, after + i, real_size)) > 1)
            return true;
    }
    return false;
}

/* Replaces the open terms since `mark`, which are all data, with the elements of what `stage` makes of them.
 * Returns false, and leaves them, if that holds a NaN or memory runs out. */
static LRNN_OUT_OF_LINE bool fold_constants(lrnn_graph *graph, uint32_t stage, uint32_t mark) {
    const lrnn_model *model = LRNN_MODEL(graph);
    const lrnn_stage *s = &model->stages[stage];
    const lrnn_term *terms = graph->open.items + mark;
    const uint32_t count = graph->open.count - mark, result_extent = lrnn_whole_blocks(s->pitch);
    if (!LRNN_RESERVE(graph->heap, graph->fold_operands, count + lrnn_most_operands(count)) ||
        !LRNN_RESERVE(graph->heap, graph->sorting, count))
        return false;
    uint32_t *offsets = graph->fold_operands.items, *operands = offsets + count;
    size_t extent = s->argument ? 2 * (size_t)result_extent : result_extent;
    for (uint32_t i = 0; i < count && extent < INT32_MAX; i++) {
        offsets[i] = (uint32_t)extent;
        graph->sorting.items[i] = (lrnn_term){i, LRNN_NONE, terms[i].factor};
        extent += lrnn_whole_blocks(model->stages[graph->neurons.items[terms[i].neuron].stage].pitch);
    }
    if (extent >= INT32_MAX || !lrnn_reserve_reals(graph->heap, &graph->fold_values, extent, model->real_size))
        return false;
    char *values = memset(graph->fold_values.items, 0, extent * model->real_size);
    for (uint32_t i = 0; i < count; i++)
        lrnn_read_data(values + (size_t)offsets[i] * model->real_size, graph, &graph->neurons.items[terms[i].neuron]);
    lrnn_put_operands(operands, (lrnn_operand_target){offsets, NULL, model->real_size}, s, graph->sorting.items, count);
    const lrnn_pass pass = {.stages = model->stages, .operands = operands, .values = values, .adjoints = values};
    s->forward(&pass, &(lrnn_run){.stage = stage, .count = 1});

    /* Evaluation reports a NaN, and only if a query needs it. */
    for (uint32_t i = 0; i < s->size; i++)
        if (isnan(lrnn_get_real(values, i, model->real_size)))
            return false;
    if (!graph->folds_saturated && is_saturated(&pass, stage, model->real_size))
        return false;
    graph->open.count = mark;
    add_elements(graph, values, s->size, model->real_size);
    return true;
}

static inline bool can_fold(const lrnn_graph *graph, const lrnn_stage *stage, const lrnn_term *terms, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        if (terms[i].weight != LRNN_NONE || !graph->neurons.items[terms[i].neuron].is_data)
            return false;
    /* A loss needs to know that its output is a softmax. */
    return LRNN_MODEL(graph)->logic->merges && !stage->weight_extent && stage->link != LRNN_LINK_SOFTMAX;
}

static LRNN_OUT_OF_LINE uint32_t try_folding(lrnn_graph *graph, uint32_t stage, uint32_t mark) {
    const lrnn_stage *s = &LRNN_MODEL(graph)->stages[stage];
    if (graph->heap->error.status != LRNN_OK) {
        graph->open.count = mark;
        return 0;
    }
    if (can_fold(graph, s, graph->open.items + mark, graph->open.count - mark) && fold_constants(graph, stage, mark))
        stage = s->data;
    return intern_open(graph, stage, mark);
}

/* The first term mostly shows that there is nothing to fold. */
static inline uint32_t fold_or_intern(lrnn_graph *graph, uint32_t stage, uint32_t mark) {
    const lrnn_term *first = graph->open.items + mark;
    const bool is_variable = graph->heap->error.status == LRNN_OK && graph->open.count > mark &&
                             (first->weight != LRNN_NONE || !graph->neurons.items[first->neuron].is_data);
    return is_variable ? intern_open(graph, stage, mark) : try_folding(graph, stage, mark);
}

/* ---- Closing neurons ---- */

uint32_t lrnn_close_in_order(lrnn_graph *graph, uint32_t stage, uint32_t mark) {
    const lrnn_term *first = graph->open.items + mark;
    if (graph->open.count - mark != 1 || first->weight != LRNN_NONE || first->factor != 1)
        return fold_or_intern(graph, stage, mark);
    graph->open.count = mark;
    return LRNN_MODEL(graph)->stages[stage].forwards_lone_input ? first->neuron
                                                                : lrnn_apply(graph, stage, first->neuron);
}

uint32_t lrnn_close(lrnn_graph *graph, uint32_t stage, uint32_t mark) {
    const uint32_t sampled =
        LRNN_IN_TRAINER && graph->sampling ? graph->sampling->close(graph, stage, mark) : LRNN_NONE;
    if (sampled != LRNN_NONE)
        return sampled;
    graph->open.count = mark + lrnn_order_terms(graph, stage, graph->open.items + mark, graph->open.count - mark);
    const uint32_t made = lrnn_close_in_order(graph, stage, mark);
    if (is_part(graph) && made >= graph->first_own && graph->neurons.items[made].stage == stage)
        graph->neurons.items[made].is_sorted = true;
    return made;
}

static LRNN_OUT_OF_LINE uint32_t apply_any(lrnn_graph *graph, uint32_t stage, uint32_t input) {
    const lrnn_stage *s = &LRNN_MODEL(graph)->stages[stage];
    const lrnn_neuron *read = &graph->neurons.items[input];
    const lrnn_term term = {input, LRNN_NONE, 1};
    const uint32_t entry = stage % LRNN_READERS, mark = lrnn_open(graph);
    if (!LRNN_MODEL(graph)->logic->merges)
        return lrnn_new_neuron(graph, stage, &term, 1);
    const bool is_free = read->readers[entry].stage == 0;
    uint32_t made;
    if (read->is_data && !s->weight_extent) {
        lrnn_add(graph, input, 1);
        made = fold_or_intern(graph, stage, mark);
    } else {
        const bool is_data = read->is_data, is_sparse = is_data && !read->is_dense;
        const uint32_t masked =
            graph->has_dropout && s->lookup && !is_data ? lrnn_masked_data(graph, stage, input) : LRNN_NONE;
        const uint32_t used = (is_sparse && s->lookup) || masked != LRNN_NONE ? s->lookup : stage;
        const lrnn_term operand = {masked != LRNN_NONE ? masked : input, LRNN_NONE, 1};
        made = (is_free && !is_part(graph) ? lrnn_new_neuron : lrnn_intern_neuron)(graph, used, &operand, 1);
    }
    if (is_free && is_part(graph))
        (void)LRNN_PUSH(graph->heap, graph->readings, (lrnn_reading){input, {stage, made}});
    else if (is_free)
        graph->neurons.items[input].readers[entry] = (lrnn_reader_entry){stage, made};
    return made;
}

uint32_t lrnn_apply_anew(lrnn_graph *graph, uint32_t stage, uint32_t input) {
    lrnn_neuron *read = &graph->neurons.items[input];
    lrnn_reader_entry *entry = &read->readers[stage % LRNN_READERS];
    const bool is_usual =
        LRNN_MODEL(graph)->logic->merges && !is_part(graph) && !sorts_by_content(graph) && !graph->has_dropout;
    if (!is_usual || entry->stage != 0 || read->is_data || !has_room_for_neuron(graph, 1))
        return apply_any(graph, stage, input);
    *entry = (lrnn_reader_entry){stage, graph->neurons.count};
    return append_neuron(graph, stage, &(lrnn_term){input, LRNN_NONE, 1}, 1, 0, false, false);
}

uint32_t lrnn_apply_pair(lrnn_graph *graph, uint32_t stage, uint32_t left, uint32_t right) {
    const uint32_t mark = lrnn_open(graph);
    lrnn_add(graph, left, 1);
    lrnn_add(graph, right, 1);
    return fold_or_intern(graph, stage, mark);
}

uint32_t lrnn_drop(lrnn_graph *graph, uint32_t stage, uint32_t input, uint32_t key) {
    return lrnn_new_neuron(graph, stage, &(lrnn_term){input, key, 1}, 1);
}

uint32_t lrnn_weight_value(lrnn_graph *graph, uint32_t stage, uint32_t weight) {
    return lrnn_intern_neuron(graph, stage, &(lrnn_term){LRNN_NONE, weight, 1}, 1);
}

uint32_t lrnn_number(lrnn_graph *graph, double number) {
    return lrnn_data_neuron(graph, 0, &number);
}

uint32_t lrnn_data_neuron(lrnn_graph *graph, uint32_t stage, const double *elements) {
    const uint32_t mark = lrnn_open(graph);
    add_elements(graph, elements, LRNN_MODEL(graph)->stages[stage].size, sizeof *elements);
    return intern_open(graph, stage, mark);
}

uint32_t lrnn_ones(lrnn_graph *graph, uint32_t stage, uint32_t step) {
    const uint32_t mark = lrnn_open(graph);
    for (uint32_t i = 0; i < LRNN_MODEL(graph)->stages[stage].size; i += step)
        lrnn_add_weight(graph, i, 1);
    return intern_open(graph, stage, mark);
}

uint32_t lrnn_larger(lrnn_graph *graph, uint32_t stage, uint32_t a, uint32_t b) {
    if (a == LRNN_NONE)
        return b;
    if (graph->neurons.items[a].is_data && graph->neurons.items[b].is_data)
        return sum_of_data(graph, b) > sum_of_data(graph, a) ? b : a;
    return lrnn_apply_pair(graph, stage, a, b);
}

uint32_t lrnn_input(lrnn_graph *graph, uint32_t mark, uint32_t position, uint32_t otherwise) {
    const uint32_t input = mark + position < graph->open.count ? graph->open.items[mark + position].neuron : LRNN_NONE;
    if (input != LRNN_NONE || otherwise != LRNN_NONE)
        return input != LRNN_NONE ? input : otherwise;
    lrnn_fail(&graph->heap->error, LRNN_BAD_INPUT, "an input is missing");
    return 0;
}

/* Stands for a stage among a neuron's readers, where a part has made its logit. */
enum { AS_LOGIT = INT32_MAX };

uint32_t lrnn_logit(lrnn_graph *graph, uint32_t neuron) {
    const uint32_t sampled = LRNN_IN_TRAINER && graph->sampling ? graph->sampling->logit(graph, neuron) : LRNN_NONE;
    if (sampled != LRNN_NONE)
        return sampled;
    const lrnn_neuron linked = graph->neurons.items[neuron];
    const lrnn_reader_entry known = linked.readers[AS_LOGIT % LRNN_READERS];
    if (LRNN_IN_TRAINER && known.stage == AS_LOGIT)
        return known.neuron;
    const uint32_t mark = lrnn_open(graph);
    for (uint32_t i = 0; i < linked.term_count; i++)
        (void)LRNN_PUSH(graph->heap, graph->open, lrnn_terms(graph, &linked)[i]);
    const uint32_t logit = intern_open(graph, LRNN_MODEL(graph)->stages[linked.stage].logit, mark);
    if (is_part(graph) && known.stage == 0)
        (void)LRNN_PUSH(graph->heap, graph->readings, (lrnn_reading){neuron, {AS_LOGIT, logit}});
    if (is_part(graph) && logit >= graph->first_own)
        graph->neurons.items[logit].is_sorted |= linked.is_sorted;
    return logit;
}

/* Neurons are hash-consed: one table holds them by their stage and their terms, which are sorted first wherever their
 * order does not matter. */
#include "engine/graph.h"

#include "base/names.h"
#include "engine/operands.h"

#include <math.h>

static bool grow_neuron_slots(lrnn_graph *graph, uint32_t entries) {
    if (!lrnn_clear_slots(graph->heap, &graph->slots, &graph->shift, entries))
        return false;
    for (uint32_t id = 0; id < graph->neurons.count; id++)
        if (graph->neurons.items[id].hash)
            lrnn_fill_slot(&graph->slots, graph->neurons.items[id].hash >> (graph->shift - 32), id);
    return true;
}

static inline uint64_t factor_bits(const lrnn_term *term) {
    uint64_t bits;
    memcpy(&bits, &term->factor, sizeof bits);
    return bits;
}

static inline bool same_terms(const lrnn_term *a, const lrnn_term *b, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        if (a[i].neuron != b[i].neuron || a[i].weight != b[i].weight || factor_bits(a + i) != factor_bits(b + i))
            return false;
    return true;
}

static bool make_room_for_neuron(lrnn_graph *graph, uint32_t term_count) {
    return LRNN_RESERVE(graph->heap, graph->terms, (size_t)graph->terms.count + term_count + 1) &&
           LRNN_RESERVE(graph->heap, graph->neurons, (size_t)graph->neurons.count + 1) &&
           (graph->hashed_count < graph->slots.count / 2 || grow_neuron_slots(graph, graph->hashed_count));
}

static inline bool has_room_for_neuron(lrnn_graph *graph, uint32_t term_count) {
    return ((size_t)graph->terms.count + term_count < graph->terms.capacity &&
            graph->neurons.count < graph->neurons.capacity && graph->hashed_count < graph->slots.count / 2) ||
           make_room_for_neuron(graph, term_count);
}

static inline uint32_t append_neuron(lrnn_graph *graph, uint32_t stage, const lrnn_term *terms, uint32_t count,
                                     uint32_t hash) {
    lrnn_neuron *neurons = graph->neurons.items;
    lrnn_term *copy = graph->terms.items + graph->terms.count;
    uint32_t level = 0;
    for (uint32_t i = 0; i < count; i++) {
        /* Field by field, as they were just written: a wider load would wait for those stores. */
        const uint32_t input = terms[i].neuron, above = input == LRNN_NONE ? 0 : neurons[input].level + 1;
        copy[i].neuron = input;
        level = above > level ? above : level;
        copy[i].weight = terms[i].weight;
        copy[i].factor = terms[i].factor;
    }
    const bool is_data = graph->model->stages[stage].data == stage;
    neurons[graph->neurons.count] = (lrnn_neuron){stage, level, graph->terms.count, count, hash, .is_data = is_data};
    graph->terms.count += count;
    return graph->neurons.count++;
}

static inline uint32_t new_neuron(lrnn_graph *graph, uint32_t stage, const lrnn_term *terms, uint32_t count) {
    return has_room_for_neuron(graph, count) ? append_neuron(graph, stage, terms, count, 0) : 0;
}

uint32_t lrnn_new_neuron(lrnn_graph *graph, uint32_t stage, const lrnn_term *terms, uint32_t count) {
    return new_neuron(graph, stage, terms, count);
}

uint32_t lrnn_intern_neuron(lrnn_graph *graph, uint32_t stage, const lrnn_term *terms, uint32_t count) {
    if (!graph->model->logic->merges)
        return new_neuron(graph, stage, terms, count);
    if (!has_room_for_neuron(graph, count))
        return 0;
    uint64_t mixed = lrnn_mix(0, stage + 1);
    for (uint32_t i = 0; i < count; i++)
        mixed = lrnn_mix(mixed, terms[i].neuron + terms[i].weight * 0x100000001b3u + (factor_bits(terms + i) >> 20));
    const uint32_t hash = (uint32_t)(mixed >> 32) | 1;
    uint32_t slot = hash >> (graph->shift - 32);
    for (uint32_t id; (id = graph->slots.items[slot]) != LRNN_NONE; slot = lrnn_next_slot(&graph->slots, slot)) {
        const lrnn_neuron *held = &graph->neurons.items[id];
        if (held->hash == hash && held->stage == stage && held->term_count == count &&
            same_terms(lrnn_terms(graph, held), terms, count))
            return id;
    }
    graph->hashed_count++;
    return graph->slots.items[slot] = append_neuron(graph, stage, terms, count, hash);
}

static uint32_t intern_open(lrnn_graph *graph, uint32_t stage, uint32_t mark) {
    const uint32_t count = graph->open.count - mark;
    graph->open.count = mark;
    return lrnn_intern_neuron(graph, stage, graph->open.items + mark, count);
}

bool lrnn_graph_reset(lrnn_graph *graph) {
    const uint32_t last_count = graph->hashed_count;
    graph->hashed_count = graph->neurons.count = graph->terms.count = graph->open.count = 0;
    if (!grow_neuron_slots(graph, 4 * last_count) || !LRNN_RESERVE(graph->heap, graph->open, 1))
        return false;
    lrnn_intern_neuron(graph, 0, &(lrnn_term){LRNN_NONE, 0, 1}, 1);
    return graph->neurons.count == 1;
}

void lrnn_graph_free(lrnn_graph *graph) {
    LRNN_FREE(graph->heap, graph->neurons);
    LRNN_FREE(graph->heap, graph->terms);
    LRNN_FREE(graph->heap, graph->open);
    LRNN_FREE(graph->heap, graph->sorting);
    LRNN_FREE(graph->heap, graph->slots);
    LRNN_FREE(graph->heap, graph->fold_operands);
    lrnn_release_reals(graph->heap, &graph->fold_values);
}

/* ---- Adding terms ---- */

static double sum_of_data(const lrnn_graph *graph, uint32_t neuron) {
    const lrnn_neuron *data = &graph->neurons.items[neuron];
    double sum = 0;
    for (uint32_t i = 0; i < data->term_count; i++)
        sum += lrnn_terms(graph, data)[i].factor;
    return sum;
}

static bool is_known_scalar(const lrnn_graph *graph, uint32_t neuron) {
    return graph->model->logic->merges && graph->neurons.items[neuron].stage == 0;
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
    if (count <= stretch)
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
        if (same_terms(terms + row, terms + kept - width, width))
            continue;
        for (uint32_t i = 0; i < width; i++)
            terms[kept++] = terms[row + i];
    }
    return kept;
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
static bool fold_constants(lrnn_graph *graph, uint32_t stage, uint32_t mark) {
    const lrnn_model *model = graph->model;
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
    void *values = memset(graph->fold_values.items, 0, extent * model->real_size);
    for (uint32_t i = 0; i < count; i++) {
        const lrnn_neuron *input = &graph->neurons.items[terms[i].neuron];
        const lrnn_term *elements = lrnn_terms(graph, input);
        for (uint32_t j = 0; j < input->term_count; j++)
            lrnn_set_real(values, offsets[i] + elements[j].weight, model->real_size, elements[j].factor);
    }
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
    for (uint32_t i = 0; i < s->size; i++) {
        const double element = lrnn_get_real(values, i, model->real_size);
        if (element != 0)
            lrnn_add_weight(graph, i, element);
    }
    return true;
}

static inline bool can_fold(const lrnn_graph *graph, const lrnn_stage *stage, const lrnn_term *terms, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        if (terms[i].weight != LRNN_NONE || !graph->neurons.items[terms[i].neuron].is_data)
            return false;
    /* A loss needs to know that its output is a softmax. */
    return graph->model->logic->merges && !stage->weight_extent && stage->link != LRNN_LINK_SOFTMAX;
}

static inline uint32_t fold_or_intern(lrnn_graph *graph, uint32_t stage, uint32_t mark) {
    const lrnn_stage *s = &graph->model->stages[stage];
    if (graph->heap->error.status != LRNN_OK) {
        graph->open.count = mark;
        return 0;
    }
    if (can_fold(graph, s, graph->open.items + mark, graph->open.count - mark) && fold_constants(graph, stage, mark))
        stage = s->data;
    return intern_open(graph, stage, mark);
}

/* ---- Closing neurons ---- */

uint32_t lrnn_close_in_order(lrnn_graph *graph, uint32_t stage, uint32_t mark) {
    const lrnn_term *first = graph->open.items + mark;
    if (graph->open.count - mark != 1 || first->weight != LRNN_NONE || first->factor != 1)
        return fold_or_intern(graph, stage, mark);
    graph->open.count = mark;
    return graph->model->stages[stage].forwards_lone_input ? first->neuron : lrnn_apply(graph, stage, first->neuron);
}

uint32_t lrnn_close(lrnn_graph *graph, uint32_t stage, uint32_t mark) {
    const uint32_t sampled = graph->sampling ? graph->sampling->close(graph, stage, mark) : LRNN_NONE;
    if (sampled != LRNN_NONE)
        return sampled;
    const lrnn_stage *s = &graph->model->stages[stage];
    lrnn_term *terms = graph->open.items + mark;
    const uint32_t count = graph->open.count - mark;
    if (s->format == LRNN_OPERANDS_TERMS)
        graph->open.count = mark + collect_like_terms(graph, terms, count);
    else if (s->format == LRNN_OPERANDS_ROWS && !s->keeps_order && graph->heap->error.status == LRNN_OK)
        graph->open.count = mark + drop_repeated_rows(graph, terms, count, s->arity);
    return lrnn_close_in_order(graph, stage, mark);
}

uint32_t lrnn_apply_anew(lrnn_graph *graph, uint32_t stage, uint32_t input) {
    const lrnn_stage *s = &graph->model->stages[stage];
    const lrnn_neuron *read = &graph->neurons.items[input];
    const lrnn_term term = {input, LRNN_NONE, 1};
    const uint32_t entry = stage % LRNN_READERS, mark = lrnn_open(graph);
    if (!graph->model->logic->merges)
        return new_neuron(graph, stage, &term, 1);
    const bool is_free = read->readers[entry].stage == 0;
    uint32_t made;
    if (read->is_data && !s->weight_extent) {
        lrnn_add(graph, input, 1);
        made = fold_or_intern(graph, stage, mark);
    } else {
        const bool is_data = read->is_data;
        const uint32_t masked = s->lookup && !is_data ? lrnn_masked_data(graph, stage, input) : LRNN_NONE;
        const uint32_t used = (is_data && s->lookup) || masked != LRNN_NONE ? s->lookup : stage;
        const lrnn_term operand = {masked != LRNN_NONE ? masked : input, LRNN_NONE, 1};
        made = is_free ? new_neuron(graph, used, &operand, 1) : lrnn_intern_neuron(graph, used, &operand, 1);
    }
    if (is_free) {
        graph->neurons.items[input].readers[entry].stage = stage;
        graph->neurons.items[input].readers[entry].neuron = made;
    }
    return made;
}

uint32_t lrnn_apply_pair(lrnn_graph *graph, uint32_t stage, uint32_t left, uint32_t right) {
    const uint32_t mark = lrnn_open(graph);
    lrnn_add(graph, left, 1);
    lrnn_add(graph, right, 1);
    return fold_or_intern(graph, stage, mark);
}

uint32_t lrnn_drop(lrnn_graph *graph, uint32_t stage, uint32_t input, uint32_t key) {
    return new_neuron(graph, stage, &(lrnn_term){input, key, 1}, 1);
}

uint32_t lrnn_weight_value(lrnn_graph *graph, uint32_t stage, uint32_t weight) {
    return lrnn_intern_neuron(graph, stage, &(lrnn_term){LRNN_NONE, weight, 1}, 1);
}

uint32_t lrnn_number(lrnn_graph *graph, double number) {
    return lrnn_data_neuron(graph, 0, &number);
}

uint32_t lrnn_data_neuron(lrnn_graph *graph, uint32_t stage, const double *elements) {
    const uint32_t mark = lrnn_open(graph), size = graph->model->stages[stage].size;
    for (uint32_t i = 0; i < size; i++)
        if (elements[i] != 0)
            lrnn_add_weight(graph, i, elements[i]);
    return intern_open(graph, stage, mark);
}

uint32_t lrnn_ones(lrnn_graph *graph, uint32_t stage, uint32_t step) {
    const uint32_t mark = lrnn_open(graph);
    for (uint32_t i = 0; i < graph->model->stages[stage].size; i += step)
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

uint32_t lrnn_logit(lrnn_graph *graph, uint32_t neuron) {
    const uint32_t sampled = graph->sampling ? graph->sampling->logit(graph, neuron) : LRNN_NONE;
    if (sampled != LRNN_NONE)
        return sampled;
    const lrnn_neuron linked = graph->neurons.items[neuron];
    const uint32_t mark = lrnn_open(graph);
    for (uint32_t i = 0; i < linked.term_count; i++)
        (void)LRNN_PUSH(graph->heap, graph->open, lrnn_terms(graph, &linked)[i]);
    return intern_open(graph, graph->model->stages[linked.stage].logit, mark);
}

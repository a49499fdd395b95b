/* Writes the tables of a network whose parts are known: the operands of each row, its readers, and the terms of each
 * weight. The last two are the transposed network, which lets the backward pass gather. */
#include "device/translator.h"

#include "base/sort.h"

#include <math.h>
#include <string.h>

enum {
    LONGEST_WHOLE_SUM = 128, /* terms */
    SHORTEST_PIECE = 32,
    ALIGNMENT_SLACK = 512, /* reals that a part may add to a batch, as its areas are aligned */
};

/* ---- Words ---- */

uint32_t lrnn_add_words(lrnn_device_network *network, lrnn_heap *heap, uint64_t count) {
    const uint32_t first = network->words.count;
    count = (count + 3) / 4 * 4;
    if (!LRNN_RESERVE(heap, network->words, first + count + 1))
        return LRNN_NONE;
    memset(network->words.items + first, 0, count * sizeof(uint32_t));
    network->words.count += (uint32_t)count;
    return first;
}

static uint32_t add_words(lrnn_translator *t, uint64_t count) {
    return lrnn_add_words(t->network, t->heap, count);
}

/* Good until words are added. */
static void *words_at(const lrnn_translator *t, uint32_t first) {
    return t->network->words.items + first;
}

static uint64_t term_words(const lrnn_translator *t) {
    return 2 + t->model->real_size / sizeof(uint32_t);
}

static void put_term(const lrnn_translator *t, uint32_t list, uint32_t index, lrnn_record term) {
    uint32_t *words = t->network->words.items + list + index * term_words(t);
    const float narrow = (float)term.factor;
    words[0] = term.area;
    words[1] = term.offset;
    if (t->model->real_size == sizeof narrow)
        memcpy(words + 2, &narrow, sizeof narrow);
    else
        memcpy(words + 2, &term.factor, sizeof term.factor);
}

/* ---- One part ---- */

typedef struct {
    uint32_t number;
    lrnn_network_part *part;
    const lrnn_stage *stage;
    const lrnn_device_stage *on_device;
    const uint32_t *neurons;  /* by row */
    uint32_t stride, records; /* of a value; and for each operand */
} part_view;

static part_view view_of(const lrnn_translator *t, uint32_t number) {
    const uint32_t stage = lrnn_stage_of_part(t, number);
    return (part_view){number,
                       &t->network->parts.items[number],
                       &t->model->stages[stage],
                       &t->model->device_stages[stage],
                       t->order.items + t->notes.items[number].first,
                       lrnn_stride(t->model->stages[stage].size),
                       t->model->device_stages[stage].has_pairs ? 2 : 1};
}

static lrnn_part_tables *tables_of(const lrnn_translator *t, const part_view *v) {
    return words_at(t, v->part->tables);
}

#define FOR_OPERANDS(record, t, v, row)                                                                                \
    for (const lrnn_record *(record) = (t)->records.items + (t)->neurons.items[(v)->neurons[row]].first_record,        \
                           *end = (t)->records.items + (t)->neurons.items[(v)->neurons[row] + 1].first_record;         \
         (record) < end; (record) += (v)->records)

static bool is_product(const part_view *v, const lrnn_record *record) {
    return v->stage->terms & LRNN_TERMS_PRODUCT && record[1].area == LRNN_AREA_WEIGHTS;
}

static bool has_learning_input(const lrnn_translator *t, const lrnn_record *record) {
    return record->neuron != LRNN_NONE && t->network->parts.items[t->neurons.items[record->neuron].part].learns;
}

/* The learnable weight that an operand has for one of the lists of gradients, or LRNN_NONE. */
static uint32_t weight_of(const lrnn_translator *t, const part_view *v, const lrnn_record *record, uint32_t list) {
    const bool has_one = list == LRNN_GRADIENT_OF_PRODUCTS ? is_product(v, record) : record->neuron == LRNN_NONE;
    const uint32_t offset = has_one ? record[list == LRNN_GRADIENT_OF_PRODUCTS].offset : LRNN_NONE;
    return offset >= t->model->first_learnable ? offset : LRNN_NONE;
}

/* As many pieces as each has terms, so that neither the pieces nor their sum take long. */
static uint32_t piece_length(uint32_t term_count) {
    return term_count <= SHORTEST_PIECE * SHORTEST_PIECE ? SHORTEST_PIECE : (uint32_t)ceil(sqrt(term_count));
}

static uint32_t count_pieces(uint32_t term_count) {
    return (term_count - 1) / piece_length(term_count) + 1;
}

static void cut_pieces(lrnn_span *pieces, uint32_t begin, uint32_t end, uint32_t row) {
    for (const uint32_t length = piece_length(end - begin); begin < end; begin = pieces++->end)
        *pieces = (lrnn_span){begin, end - begin > length ? begin + length : end, row, 0};
}

/* The terms of row i go from starts[i] to starts[i + 1]. */
static bool write_spans(lrnn_translator *t, const part_view *v, uint32_t list, const uint32_t *starts, bool may_cut) {
    const uint32_t row_count = v->part->row_count, rows = add_words(t, (uint64_t)row_count * LRNN_WORDS_OF(lrnn_span));
    if (rows == LRNN_NONE)
        return false;
    uint32_t count = 0;
    for (uint32_t row = 0; row < row_count; row++) {
        const uint32_t length = starts[row + 1] - starts[row];
        const uint32_t own = may_cut && length > LONGEST_WHOLE_SUM ? count_pieces(length) : 0;
        ((lrnn_span *)words_at(t, rows))[row] = (lrnn_span){starts[row], starts[row + 1], count, own};
        count += own;
    }
    const uint32_t pieces = add_words(t, (uint64_t)count * LRNN_WORDS_OF(lrnn_span));
    if (pieces == LRNN_NONE)
        return false;
    for (uint32_t row = 0; count > 0 && row < row_count; row++) {
        const lrnn_span span = ((const lrnn_span *)words_at(t, rows))[row];
        if (span.piece_count)
            cut_pieces((lrnn_span *)words_at(t, pieces) + span.first_piece, span.begin, span.end, row);
    }
    tables_of(t, v)->rows[list] = rows;
    tables_of(t, v)->pieces[list] = pieces;
    v->part->piece_counts[list] = count;
    t->network->real_count += (uint64_t)count * v->stride;
    return true;
}

/* Of a list that has one term for each row, from number `first` on. */
static lrnn_side_by_side stretch_of(const lrnn_translator *t, const part_view *v, uint32_t list, uint32_t first,
                                    uint32_t stride) {
    const uint32_t *const start = t->network->words.items + tables_of(t, v)->terms[list] + first * term_words(t);
    const float narrow = 1;
    const double wide = 1;
    const void *one = t->model->real_size == sizeof narrow ? (const void *)&narrow : &wide;
    for (uint32_t row = 0; row < v->part->row_count; row++) {
        const uint32_t *term = start + row * term_words(t);
        if (term[0] != start[0] || term[1] != start[1] + row * stride ||
            memcmp(term + 2, one, t->model->real_size) != 0)
            return (lrnn_side_by_side){LRNN_NONE, 0};
    }
    return (lrnn_side_by_side){start[0], start[1]};
}

/* The CPU's kernel computes them, row by row. */
static bool write_constants(lrnn_translator *t, const part_view *v) {
    const uint64_t row_words = v->stride * (t->model->real_size / sizeof(uint32_t));
    const uint32_t first = add_words(t, v->part->row_count * row_words);
    if (first == LRNN_NONE)
        return false;
    tables_of(t, v)->terms[LRNN_OPERANDS] = first;
    lrnn_pass pass = {.stages = t->model->stages, .operands = t->operands};
    for (uint32_t row = 0; row < v->part->row_count; row++) {
        pass.values = pass.adjoints = words_at(t, (uint32_t)(first + row * row_words));
        v->stage->forward(&pass, &(lrnn_run){.stage = lrnn_stage_of_part(t, v->number),
                                             .count = 1,
                                             .operands = t->neurons.items[v->neurons[row]].operands});
    }
    return true;
}

static lrnn_record value_of(const lrnn_translator *t, uint32_t neuron, double factor) {
    const lrnn_placed_neuron *placed = &t->neurons.items[neuron];
    const uint32_t stride = lrnn_stride(t->model->stages[lrnn_stage_of_part(t, placed->part)].size);
    return (lrnn_record){neuron, lrnn_area_of_part(placed->part, LRNN_AREA_VALUES), placed->row * stride, factor};
}

static bool write_operands(lrnn_translator *t, const part_view *v) {
    lrnn_network_part *part = v->part;
    uint32_t *starts = t->starts.items;
    starts[0] = 0;
    for (uint32_t row = 0; row < part->row_count; row++) {
        const lrnn_placed_neuron *neuron = &t->neurons.items[v->neurons[row]];
        starts[row + 1] = starts[row] + (neuron[1].first_record - neuron->first_record) / v->records;
    }
    part->operand_count = starts[part->row_count];
    const uint32_t terms = add_words(t, part->operand_count * term_words(t) * v->records);
    if (terms == LRNN_NONE)
        return false;
    tables_of(t, v)->terms[LRNN_OPERANDS] = terms;
    part->learns = v->on_device->kind == LRNN_DEVICE_INPUT ||
                   (v->stage->weight_extent && v->stage->weight >= t->model->first_learnable);
    for (uint32_t row = 0, at = 0; row < part->row_count; row++) {
        FOR_OPERANDS(record, t, v, row) {
            put_term(t, terms, at++,
                     record->neuron == LRNN_NONE ? *record : value_of(t, record->neuron, record->factor));
            if (v->records == 2)
                put_term(t, terms, at++, record[1]);
            part->sends |= has_learning_input(t, record);
        }
    }
    if (v->on_device->kind == LRNN_DEVICE_PRODUCT)
        part->inputs = stretch_of(t, v, LRNN_OPERANDS, 0, lrnn_stride(v->stage->input_size));
    return v->stage->format == LRNN_OPERANDS_FIXED ||
           write_spans(t, v, LRNN_OPERANDS, starts, v->on_device->kind == LRNN_DEVICE_SUM);
}

/* Sorts the operands that have a weight by that, and so gives each weight its pieces. */
static bool write_gradient(lrnn_translator *t, const part_view *v, uint32_t list) {
    lrnn_words *weights = &t->network->weights;
    const uint32_t first = v->part->first_weights[list - LRNN_GRADIENT_OF_WEIGHTS] = weights->count;
    if (!LRNN_RESERVE(t->heap, t->keys, (size_t)v->part->operand_count + 1) ||
        !LRNN_RESERVE(t->heap, t->rows, (size_t)v->part->operand_count + 1))
        return false;
    uint64_t *keys = t->keys.items;
    uint32_t count = 0;
    for (uint32_t row = 0, operand = 0; row < v->part->row_count; row++) {
        FOR_OPERANDS(record, t, v, row) {
            keys[count] = (uint64_t)weight_of(t, v, record, list) << 32 | operand;
            count += keys[count] >> 32 != LRNN_NONE;
            t->rows.items[operand++] = row;
        }
    }
    lrnn_sort_keys(keys, count);
    const uint32_t terms = add_words(t, count * term_words(t)), pieces = t->network->words.count;
    for (uint32_t begin = 0, end = 0; terms != LRNN_NONE && begin < count; begin = end) {
        for (; end < count && keys[end] >> 32 == keys[begin] >> 32; end++)
            put_term(t, terms, end, (lrnn_record){.area = t->rows.items[(uint32_t)keys[end]], (uint32_t)keys[end]});
        const uint32_t own = count_pieces(end - begin), spans = add_words(t, (uint64_t)own * LRNN_WORDS_OF(lrnn_span));
        if (spans == LRNN_NONE || !LRNN_RESERVE(t->heap, *weights, (size_t)weights->count + own))
            return false;
        cut_pieces(words_at(t, spans), begin, end, 0);
        for (uint32_t k = 0; k < own; k++)
            weights->items[weights->count++] = (uint32_t)(keys[begin] >> 32);
    }
    tables_of(t, v)->terms[list] = terms;
    tables_of(t, v)->pieces[list] = pieces;
    v->part->piece_counts[list] = weights->count - first;
    v->part->learns |= count > 0;
    t->network->real_count +=
        (uint64_t)(weights->count - first) * v->on_device->gradients[list - LRNN_GRADIENT_OF_WEIGHTS].width;
    return terms != LRNN_NONE;
}

static bool write_part(lrnn_translator *t, const part_view *v) {
    lrnn_network_part *part = v->part;
    const lrnn_device_kind kind = v->on_device->kind;
    part->tables = add_words(t, LRNN_WORDS_OF(lrnn_part_tables));
    if (part->tables == LRNN_NONE || !(kind == LRNN_DEVICE_DATA ? write_constants : write_operands)(t, v))
        return false;
    for (uint32_t list = LRNN_GRADIENT_OF_WEIGHTS; t->goes_back && list < LRNN_LISTS; list++)
        if (v->on_device->gradients[list - LRNN_GRADIENT_OF_WEIGHTS].name && !write_gradient(t, v, list))
            return false;
    part->learns |= part->sends;
    const uint64_t messages = t->goes_back && v->on_device->message_size
                                  ? (uint64_t)part->operand_count * lrnn_stride(v->on_device->message_size)
                                  : 0;
    const uint64_t packed = kind == LRNN_DEVICE_PRODUCT ? lrnn_stride(v->stage->input_size) : 0;
    t->network->real_count += part->row_count * (2 * (uint64_t)v->stride + packed) + messages + ALIGNMENT_SLACK;
    return messages < LRNN_NONE ||
           lrnn_fail(&t->heap->error, LRNN_NO_MEMORY,
                     "on a device, one stage of an example may read 2^32 elements at most; set --neighbours");
}

/* ---- Outputs and readers ---- */

static bool write_outputs(lrnn_translator *t, const lrnn_output *outputs, uint32_t count) {
    lrnn_device_network *network = t->network;
    network->outputs = network->items = add_words(t, (uint64_t)count * LRNN_WORDS_OF(lrnn_device_output));
    network->item_count = count;
    uint64_t seed = 0;
    for (uint32_t i = 0; network->outputs != LRNN_NONE && i < count; i++) {
        const lrnn_output output = outputs[i];
        const lrnn_record value = output.value == LRNN_NONE ? (lrnn_record){.area = LRNN_NONE}
                                                            : value_of(t, lrnn_neuron_at(t, output.value), 1);
        seed = output.size > 1 ? (seed + 3) / 4 * 4 : seed;
        lrnn_device_outputs_of(network)[i] =
            (lrnn_device_output){value.area, value.offset, output.size, output.link, (uint32_t)seed};
        seed += lrnn_stride(output.size);
    }
    network->seed_count = (uint32_t)seed;
    network->real_count += seed + ALIGNMENT_SLACK;
    return network->outputs != LRNN_NONE &&
           (seed < LRNN_NONE || lrnn_fail(&t->heap->error, LRNN_NO_MEMORY, "the outputs have over 2^32 elements"));
}

/* Without `terms`, it counts each neuron's readers two places further on in `starts`. With them, it writes the readers,
 * which moves each start one place back. */
static void add_reader(lrnn_translator *t, uint32_t terms, uint32_t neuron, lrnn_record reader) {
    uint32_t *start = t->starts.items + lrnn_position_of(t, neuron) + 1;
    if (terms == LRNN_NONE)
        start[1]++;
    else
        put_term(t, terms, (*start)++, reader);
}

static void add_readers(lrnn_translator *t, uint32_t terms, const lrnn_output *outputs, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t seed = lrnn_device_outputs_of(t->network)[i].seed;
        if (outputs[i].value != LRNN_NONE)
            add_reader(t, terms, lrnn_neuron_at(t, outputs[i].value), (lrnn_record){.area = LRNN_AREA_SEEDS, seed, 1});
    }
    for (uint32_t number = 0; number < t->network->parts.count; number++) {
        const part_view v = view_of(t, number);
        const uint32_t message_stride = lrnn_stride(v.on_device->message_size);
        for (uint32_t row = 0, operand = 0; v.part->sends && row < v.part->row_count; row++) {
            FOR_OPERANDS(record, t, &v, row) {
                const lrnn_record own = {
                    .area = lrnn_area_of_part(number, LRNN_AREA_ADJOINTS), row * v.stride, record->factor};
                const lrnn_record sent = {
                    .area = lrnn_area_of_part(number, LRNN_AREA_MESSAGES), operand++ * message_stride, 1};
                const bool is_summed = v.on_device->kind == LRNN_DEVICE_SUM && !is_product(&v, record);
                if (has_learning_input(t, record))
                    add_reader(t, terms, record->neuron, is_summed ? own : sent);
            }
        }
    }
}

static bool has_lone_readers(const part_view *v, const uint32_t *starts) {
    for (uint32_t row = 0; row < v->part->row_count; row++)
        if (starts[row + 1] - starts[row] != 1)
            return false;
    return true;
}

static bool write_readers(lrnn_translator *t, const lrnn_output *outputs, uint32_t count) {
    const size_t length = (size_t)t->neurons.count + 2;
    uint32_t *starts = memset(t->starts.items, 0, length * sizeof *starts);
    add_readers(t, LRNN_NONE, outputs, count);
    for (size_t i = 1; i < length; i++)
        starts[i] += starts[i - 1];
    const uint32_t terms = add_words(t, starts[length - 1] * term_words(t));
    if (terms == LRNN_NONE)
        return false;
    add_readers(t, terms, outputs, count);
    for (uint32_t number = 0; number < t->network->parts.count; number++) {
        const part_view v = view_of(t, number);
        if (v.on_device->kind == LRNN_DEVICE_DATA)
            continue;
        tables_of(t, &v)->terms[LRNN_READ_BY] = terms;
        const uint32_t *own = starts + t->notes.items[number].first;
        if (!write_spans(t, &v, LRNN_READ_BY, own, true))
            return false;
        if (v.stage->ignores_result && has_lone_readers(&v, own))
            v.part->adjoints = stretch_of(t, &v, LRNN_READ_BY, *own, v.stride);
    }
    return true;
}

/* ---- The whole ---- */

bool lrnn_translate(lrnn_device_network *network, lrnn_translator *t, const lrnn_schedule *schedule,
                    const lrnn_output *outputs, uint32_t count) {
    t->schedule = schedule;
    t->network = network;
    network->serial = ++t->serial;
    network->stored = LRNN_NOT_STORED;
    network->words.count = network->weights.count = network->scratch_count = 0;
    network->real_count = 0;
    if (!lrnn_find_parts(t) || !LRNN_RESERVE(t->heap, t->starts, (size_t)t->neurons.count + 2) ||
        !LRNN_RESERVE(t->heap, t->records, 1))
        return false;
    for (uint32_t number = 0; number < network->parts.count; number++) {
        const part_view v = view_of(t, number);
        if (!write_part(t, &v))
            return false;
    }
    return write_outputs(t, outputs, count) && (!t->goes_back || write_readers(t, outputs, count));
}

uint64_t lrnn_bytes_in_batch(const lrnn_device_network *network, uint32_t real_size) {
    const uint64_t words = network->stored == LRNN_NOT_STORED ? network->words.count : 0;
    const uint64_t tables = (network->parts.count + 1) * (sizeof(lrnn_segment) + LRNN_AREAS_OF_PART * sizeof(uint64_t));
    return (network->real_count + network->scratch_count) * real_size + network->item_count * sizeof(double) + tables +
           (words + 3 * (uint64_t)network->weights.count) * sizeof(uint32_t);
}

void lrnn_free_device_network(lrnn_device_network *network, lrnn_heap *heap) {
    LRNN_FREE(heap, network->parts);
    LRNN_FREE(heap, network->weights);
    LRNN_FREE(heap, network->words);
    *network = (lrnn_device_network){0};
}

lrnn_translator *lrnn_translator_new(lrnn_heap *heap, const lrnn_model *model, bool goes_back) {
    lrnn_translator *t = lrnn_allocate(heap, sizeof *t);
    if (t)
        *t = (lrnn_translator){heap, model, .goes_back = goes_back};
    return t;
}

void lrnn_rest_translator(lrnn_translator *t) {
    LRNN_FREE(t->heap, t->runs);
    LRNN_FREE(t->heap, t->neurons);
    LRNN_FREE(t->heap, t->records);
    LRNN_FREE(t->heap, t->notes);
    LRNN_FREE(t->heap, t->order);
    LRNN_FREE(t->heap, t->unpacked);
    LRNN_FREE(t->heap, t->starts);
    LRNN_FREE(t->heap, t->rows);
    LRNN_FREE(t->heap, t->keys);
    *t = (lrnn_translator){t->heap, t->model, t->goes_back, t->serial, .phases = t->phases};
}

void lrnn_translator_free(lrnn_translator *t) {
    if (!t)
        return;
    lrnn_rest_translator(t);
    LRNN_FREE(t->heap, t->phases.stages);
    LRNN_FREE(t->heap, t->phases.order);
    LRNN_FREE(t->heap, t->phases.ranks);
    lrnn_release(t->heap, t, sizeof *t);
}

lrnn_phases *lrnn_phases_of(lrnn_translator *t) {
    return &t->phases;
}

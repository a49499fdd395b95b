/* Reads a schedule, and decides the part and the row of each neuron.
 *
 * Levels do not serve as phases. In a molecule with a lone atom, that atom reaches each matrix a level early, and a
 * batch would need every product twice. So runs are placed from the outputs down, each in the last phase of its stage
 * that comes before all its readers. A phase is added only if there is none. */
#include "device/translator.h"

#include "base/sort.h"

#include <string.h>

/* ---- Operands ---- */

uint32_t lrnn_neuron_at(const lrnn_translator *t, uint32_t offset) {
    const lrnn_run *runs = lrnn_runs(t->schedule);
    uint32_t found = 0;
    for (uint32_t count = t->schedule->run_count; count > 1; count -= count / 2)
        found += runs[found + count / 2].first <= offset ? count / 2 : 0;
    return t->runs.items[found].first_neuron + (offset - runs[found].first) / t->model->stages[runs[found].stage].pitch;
}

typedef struct {
    lrnn_translator *t;
    const lrnn_stage *stage;
    bool has_pairs;
    const uint32_t *at;
} operand_reader;

static double next_factor(operand_reader *r) {
    union {
        float narrow;
        double wide;
    } factor;
    const bool is_float = r->t->model->real_size == sizeof(float);
    memcpy(&factor, r->at, is_float ? sizeof(float) : sizeof(double));
    r->at += is_float ? 1 : 2;
    return is_float ? factor.narrow : factor.wide;
}

/* There is room. */
static void add_record(operand_reader *r, uint32_t neuron, uint32_t area, uint32_t offset, double factor) {
    r->t->records.items[r->t->records.count++] = (lrnn_record){neuron, area, offset, factor};
}

static void read_terms(operand_reader *r, uint32_t kind) {
    for (uint32_t n = *r->at++; n > 0; n--) {
        const uint32_t weight = kind == LRNN_TERMS_VALUE ? 0 : *r->at++;
        const uint32_t neuron = kind == LRNN_TERMS_WEIGHT ? LRNN_NONE : lrnn_neuron_at(r->t, *r->at++);
        add_record(r, neuron, LRNN_AREA_WEIGHTS, weight, next_factor(r));
        if (r->has_pairs)
            add_record(r, LRNN_NONE, kind == LRNN_TERMS_PRODUCT ? LRNN_AREA_WEIGHTS : LRNN_NONE, weight, 0);
    }
}

/* An element of the data becomes a term, whose weight is a column of the matrix. */
static void read_lookup(operand_reader *r) {
    uint32_t dropout = 0, key = 0;
    for (uint32_t n = *r->at++; n > 0; n--) {
        const uint32_t index = *r->at++;
        const double factor = next_factor(r);
        if (index == LRNN_MASK) {
            dropout = (uint32_t)factor;
            key = *r->at++;
            next_factor(r);
            n--;
            continue;
        }
        add_record(r, LRNN_NONE, LRNN_AREA_WEIGHTS, r->stage->weight + index * lrnn_stride(r->stage->size), factor);
        if (r->has_pairs)
            add_record(r, LRNN_NONE, dropout, key + index, 0);
    }
}

/* The host computes it, from the schedule's own words. */
static void skip_constant(operand_reader *r) {
    const size_t real_words = r->t->model->real_size / sizeof(uint32_t), n = *r->at++;
    r->at += n == LRNN_DENSE ? r->stage->size * real_words : n == LRNN_BORROWED ? 2 : n * (1 + real_words);
}

static void read_neuron(operand_reader *r, lrnn_device_kind kind, uint32_t place) {
    const lrnn_stage *stage = r->stage;
    if (kind == LRNN_DEVICE_DATA) {
        skip_constant(r);
    } else if (stage->format == LRNN_OPERANDS_DATA) {
        read_lookup(r);
    } else if (stage->format == LRNN_OPERANDS_TERMS) {
        for (uint32_t terms = LRNN_TERMS_VALUE; terms <= stage->terms; terms *= 2)
            if (stage->terms & terms)
                read_terms(r, terms);
    } else {
        for (uint32_t n = stage->arity * (stage->format == LRNN_OPERANDS_ROWS ? *r->at++ : 1); n > 0; n--)
            add_record(r, lrnn_neuron_at(r->t, *r->at++), 0, 0, 1);
        if (stage->is_random)
            add_record(r, LRNN_NONE, place, *r->at++, 0);
    }
}

static bool read_run(lrnn_translator *t, uint32_t number) {
    const lrnn_run run = lrnn_runs(t->schedule)[number];
    const lrnn_device_stage *on_device = &t->model->device_stages[run.stage];
    const uint32_t end =
        number + 1 < t->schedule->run_count ? lrnn_runs(t->schedule)[number + 1].operands : t->schedule->operand_count;
    operand_reader r = {t, &t->model->stages[run.stage], on_device->has_pairs, t->operands + run.operands};
    /* No record takes less than a word. */
    if (!LRNN_RESERVE(t->heap, t->neurons, (size_t)t->neurons.count + run.count + 1) ||
        (on_device->kind != LRNN_DEVICE_DATA &&
         !LRNN_RESERVE(t->heap, t->records, (size_t)t->records.count + (end - run.operands))))
        return false;
    t->runs.items[number] = (lrnn_placed_run){t->neurons.count, LRNN_NONE, LRNN_NONE};
    for (uint32_t i = 0; i < run.count; i++) {
        t->neurons.items[t->neurons.count++] = (lrnn_placed_neuron){
            .run = number, .first_record = t->records.count, .operands = (uint32_t)(r.at - t->operands)};
        read_neuron(&r, on_device->kind, run.first + i * r.stage->pitch);
    }
    return true;
}

static bool read_schedule(lrnn_translator *t) {
    const lrnn_schedule *schedule = t->schedule;
    t->neurons.count = t->records.count = 0;
    t->operands = lrnn_operands(schedule);
    if (schedule->packed_count) {
        if (!LRNN_RESERVE(t->heap, t->unpacked, schedule->operand_count))
            return false;
        lrnn_copy_operands(t->unpacked.items, schedule);
        t->operands = t->unpacked.items;
    }
    if (!LRNN_RESERVE(t->heap, t->runs, (size_t)schedule->run_count + 1) || !LRNN_RESERVE(t->heap, t->neurons, 1))
        return false;
    for (uint32_t number = 0; number < schedule->run_count; number++)
        if (!read_run(t, number))
            return false;
    t->runs.items[schedule->run_count].first_neuron = t->neurons.count;
    t->neurons.items[t->neurons.count].first_record = t->records.count;
    return true;
}

/* ---- Phases ---- */

static void rank_phases(lrnn_phases *phases, uint32_t from) {
    for (uint32_t rank = from; rank < phases->order.count; rank++)
        phases->ranks.items[phases->order.items[rank]] = rank;
}

void lrnn_forget_phases(lrnn_phases *phases, uint32_t count) {
    if (phases->stages.count == count)
        return;
    uint32_t kept = 0;
    for (uint32_t rank = 0; rank < phases->order.count; rank++)
        if (phases->order.items[rank] < count)
            phases->order.items[kept++] = phases->order.items[rank];
    phases->stages.count = phases->order.count = phases->ranks.count = count;
    rank_phases(phases, 0);
}

/* LRNN_NONE if memory runs out. */
static uint32_t phase_beneath(lrnn_translator *t, uint32_t reader, uint32_t stage) {
    lrnn_phases *phases = &t->phases;
    const uint32_t least = reader == LRNN_NONE ? 0 : phases->ranks.items[reader] + 1, added = phases->stages.count;
    for (uint32_t rank = least; rank < added; rank++)
        if (phases->stages.items[phases->order.items[rank]] == stage)
            return phases->order.items[rank];
    if (!LRNN_RESERVE(t->heap, phases->order, added + 1) || !LRNN_RESERVE(t->heap, phases->ranks, added + 1) ||
        !LRNN_PUSH(t->heap, phases->stages, stage))
        return LRNN_NONE;
    uint32_t *order = phases->order.items;
    memmove(order + least + 1, order + least, (added - least) * sizeof *order);
    order[least] = added;
    phases->order.count = phases->ranks.count = added + 1;
    rank_phases(phases, least);
    return added;
}

/* Each part goes beneath the last, which keeps any order that they need. */
bool lrnn_adopt_network(lrnn_translator *t, lrnn_device_network *network, const lrnn_translator *maker) {
    network->serial = ++t->serial;
    for (uint32_t number = network->parts.count, above = LRNN_NONE; number-- > 0;) {
        lrnn_network_part *part = &network->parts.items[number];
        above = part->phase = phase_beneath(t, above, maker->phases.stages.items[part->phase]);
        if (above == LRNN_NONE)
            return false;
    }
    return true;
}

static bool place_runs(lrnn_translator *t) {
    lrnn_placed_neuron *neurons = t->neurons.items;
    for (uint32_t number = t->schedule->run_count; number-- > 0;) {
        lrnn_placed_run *run = &t->runs.items[number];
        run->phase = phase_beneath(t, run->deepest_reader, lrnn_runs(t->schedule)[number].stage);
        if (run->phase == LRNN_NONE)
            return false;
        const uint32_t *ranks = t->phases.ranks.items, end = neurons[run[1].first_neuron].first_record;
        for (uint32_t i = neurons[run->first_neuron].first_record; i < end; i++) {
            if (t->records.items[i].neuron == LRNN_NONE)
                continue;
            lrnn_placed_neuron *input = &neurons[t->records.items[i].neuron];
            uint32_t *reader = &t->runs.items[input->run].deepest_reader;
            input->readers += input->readers < 2;
            if (*reader == LRNN_NONE || ranks[*reader] < ranks[run->phase])
                *reader = run->phase;
        }
    }
    return true;
}

static bool gather_parts(lrnn_translator *t) {
    const uint32_t run_count = t->schedule->run_count;
    lrnn_device_network *network = t->network;
    network->parts.count = t->notes.count = t->order.count = 0;
    if (!LRNN_RESERVE(t->heap, t->keys, t->neurons.count) || !LRNN_RESERVE(t->heap, t->order, t->neurons.count))
        return false;
    for (uint32_t number = 0; number < run_count; number++)
        t->keys.items[number] = (uint64_t)~t->phases.ranks.items[t->runs.items[number].phase] << 32 | number;
    lrnn_sort_keys(t->keys.items, run_count);
    for (uint32_t i = 0; i < run_count; i++) {
        const lrnn_placed_run *run = &t->runs.items[(uint32_t)t->keys.items[i]];
        const bool is_new = i == 0 || network->parts.items[network->parts.count - 1].phase != run->phase;
        if (is_new && !(LRNN_PUSH(t->heap, network->parts,
                                  (lrnn_network_part){
                                      .phase = run->phase, .inputs.area = LRNN_NONE, .adjoints.area = LRNN_NONE}) &&
                        LRNN_PUSH(t->heap, t->notes, (lrnn_part_notes){t->order.count, .last_matrix = LRNN_NONE})))
            return false;
        for (uint32_t neuron = run->first_neuron; neuron < run[1].first_neuron; neuron++) {
            t->neurons.items[neuron].part = network->parts.count - 1;
            t->neurons.items[neuron].row = network->parts.items[network->parts.count - 1].row_count++;
            t->order.items[t->order.count++] = neuron;
        }
    }
    return true;
}

/* ---- Rows ----
 *
 * The library multiplies inputs and adjoints that lie side by side, so the order of rows tries to spare it copies of
 * them. Going down, a sum claims the products that only it reads, and a claimed product claims its inputs. The other
 * products then follow their inputs. */

static lrnn_device_kind kind_of(const lrnn_translator *t, uint32_t part) {
    return t->model->device_stages[lrnn_stage_of_part(t, part)].kind;
}

static uint32_t *rows_of(const lrnn_translator *t, uint32_t part) {
    return t->order.items + t->notes.items[part].first;
}

static uint32_t input_of(const lrnn_translator *t, uint32_t neuron) {
    return t->records.items[t->neurons.items[neuron].first_record].neuron;
}

static void mark_inputs(lrnn_translator *t, uint32_t part) {
    for (uint32_t row = 0; row < t->network->parts.items[part].row_count; row++) {
        lrnn_placed_neuron *input = &t->neurons.items[input_of(t, rows_of(t, part)[row])];
        lrnn_part_notes *source = &t->notes.items[input->part];
        source->matrix_count += source->last_matrix != part;
        source->last_matrix = part;
        input->matrices |= source->matrix_count <= 8 ? 1u << (source->matrix_count - 1) : 0;
    }
}

static void claim_inputs(lrnn_translator *t, uint32_t part, uint32_t *turn) {
    const bool is_product = kind_of(t, part) == LRNN_DEVICE_PRODUCT;
    for (uint32_t row = 0; row < t->network->parts.items[part].row_count; row++) {
        const lrnn_placed_neuron *neuron = &t->neurons.items[rows_of(t, part)[row]];
        for (uint32_t i = neuron->first_record; i < neuron[1].first_record; i++) {
            const uint32_t id = t->records.items[i].neuron;
            lrnn_placed_neuron *input = id == LRNN_NONE ? NULL : &t->neurons.items[id];
            if (!input || input->claim ||
                !(is_product || (input->readers == 1 && kind_of(t, input->part) == LRNN_DEVICE_PRODUCT &&
                                 t->model->stages[lrnn_stage_of_part(t, input->part)].ignores_result)))
                continue;
            input->claim = ++*turn;
            t->notes.items[input->part].claimed++;
        }
    }
}

/* In the order of a Gray code, the rows that two matrices read are two unbroken stretches. */
static uint32_t gray_rank(uint32_t code) {
    code ^= code >> 4;
    code ^= code >> 2;
    return code ^ code >> 1;
}

static void sort_rows(lrnn_translator *t, uint32_t part, bool follows_inputs) {
    const uint32_t count = t->network->parts.items[part].row_count;
    uint32_t *rows = rows_of(t, part);
    uint64_t *keys = t->keys.items;
    for (uint32_t row = 0; row < count; row++) {
        const lrnn_placed_neuron *neuron = &t->neurons.items[rows[row]];
        const uint64_t key = follows_inputs  ? lrnn_position_of(t, input_of(t, rows[row]))
                             : neuron->claim ? neuron->claim
                                             : UINT32_MAX - gray_rank(neuron->matrices);
        keys[row] = key << 32 | rows[row];
    }
    lrnn_sort_keys(keys, count);
    for (uint32_t row = 0; row < count; row++) {
        rows[row] = (uint32_t)keys[row];
        t->neurons.items[rows[row]].row = row;
    }
}

static bool follows_inputs(const lrnn_translator *t, uint32_t part) {
    return kind_of(t, part) == LRNN_DEVICE_PRODUCT &&
           t->notes.items[part].claimed < t->network->parts.items[part].row_count;
}

bool lrnn_find_parts(lrnn_translator *t) {
    if (!read_schedule(t) || !place_runs(t) || !gather_parts(t))
        return false;
    for (uint32_t part = t->network->parts.count, turn = 0; part-- > 0;) {
        const lrnn_device_kind kind = kind_of(t, part);
        if (kind == LRNN_DEVICE_PRODUCT)
            mark_inputs(t, part);
        if (follows_inputs(t, part))
            continue;
        if (t->notes.items[part].claimed || t->notes.items[part].matrix_count)
            sort_rows(t, part, false);
        if (kind == LRNN_DEVICE_PRODUCT || kind == LRNN_DEVICE_SUM)
            claim_inputs(t, part, &turn);
    }
    for (uint32_t part = 0; part < t->network->parts.count; part++)
        if (follows_inputs(t, part))
            sort_rows(t, part, true);
    return true;
}

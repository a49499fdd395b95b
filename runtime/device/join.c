/* Joins the networks of a batch: lays out its memory phase by phase, and writes the tables that kernels read.
 *
 * The tables are the places of the members' areas, the segments of each phase, the pieces of each weight's gradient,
 * and last the networks that are not in the store. */
#include "device/batch.h"

#include "base/sort.h"

#include <string.h>

enum { MOST_PARCEL_WORDS = 1 << 17 };

/* ---- Members ---- */

void lrnn_store_network(lrnn_device_network *network, const lrnn_device_batch *b, uint64_t *end) {
    lrnn_send(b->device, b->store, *end * sizeof(uint32_t), network->words.items,
              network->words.count * sizeof(uint32_t));
    network->stored = *end;
    *end += network->words.count;
    LRNN_FREE(b->heap, network->words);
    network->words = (lrnn_words){0};
}

void lrnn_begin_batch(lrnn_device_batch *b) {
    b->members.count = 0;
    b->bytes = b->real_count = 0;
}

/* A kernel counts its threads in 32 bits. */
bool lrnn_fits_batch(const lrnn_device_batch *b, const lrnn_device_network *network, uint64_t bytes) {
    const uint64_t largest = lrnn_traits_of(b->device)->largest_buffer;
    const uint64_t needed = b->bytes + lrnn_bytes_in_batch(network, b->model->real_size);
    return needed <= bytes && needed <= largest &&
           (b->members.count == 0 || b->real_count + network->real_count <= UINT32_MAX);
}

bool lrnn_add_to_batch(lrnn_device_batch *b, const lrnn_device_network *network, uint32_t name, uint64_t seed) {
    const uint32_t number = b->members.count;
    if (!LRNN_RESERVE(b->heap, b->members, (size_t)number + 1))
        return false;
    lrnn_batch_member *member = &b->members.items[b->members.count++];
    if (number >= b->joined_count || member->serial != network->serial || member->name != name)
        b->joined_count = 0;
    *member = (lrnn_batch_member){network, network->serial, seed, name, b->joined_count ? member->areas : 0};
    b->bytes += lrnn_bytes_in_batch(network, b->model->real_size);
    b->real_count += network->real_count;
    return true;
}

static uint64_t *areas_of(const lrnn_device_batch *b, uint32_t member) {
    return (uint64_t *)(b->words.items + b->members.items[member].areas);
}

uint64_t lrnn_place_of_area(const lrnn_device_batch *b, uint32_t member, uint32_t area) {
    return areas_of(b, member)[area];
}

/* ---- Memory ---- */

/* The tables stay below 2^32 words, as reserving more fails. */
static uint32_t take_words(lrnn_device_batch *b, uint64_t count) {
    const uint32_t first = b->words.count;
    count = (count + 3) / 4 * 4;
    if (LRNN_RESERVE(b->heap, b->words, first + count + 1))
        b->words.count += (uint32_t)count;
    return first;
}

static lrnn_joined_phase *phase_of(const lrnn_device_batch *b, const lrnn_network_part *part) {
    return &b->joined.items[b->phases->ranks.items[part->phase]];
}

static void count_part(lrnn_joined_phase *phase, const lrnn_network_part *part) {
    phase->segment_count++;
    phase->row_count += part->row_count;
    phase->operand_count += part->operand_count;
    for (int list = 0; list < LRNN_LISTS; list++)
        phase->piece_counts[list] += part->piece_counts[list];
    phase->learns |= part->learns;
    phase->sends |= part->sends;
    phase->packs |= part->inputs.area == LRNN_NONE;
    phase->gathers |= part->adjoints.area == LRNN_NONE;
}

static void count_members(lrnn_device_batch *b) {
    for (uint32_t rank = 0; rank < b->joined.count; rank++)
        b->joined.items[rank] = (lrnn_joined_phase){.stage = b->phases->stages.items[b->phases->order.items[rank]]};
    b->items = (lrnn_joined_phase){0};
    for (lrnn_batch_member *member = b->members.items; member < b->members.items + b->members.count; member++) {
        const lrnn_device_network *network = member->network;
        member->areas = take_words(b, 2 * (LRNN_FIRST_PART_AREA + (uint64_t)network->parts.count * LRNN_AREAS_OF_PART));
        for (uint32_t i = 0; i < network->parts.count; i++)
            count_part(phase_of(b, &network->parts.items[i]), &network->parts.items[i]);
        count_part(&b->items, &(lrnn_network_part){.row_count = network->item_count});
    }
}

static uint32_t message_stride(const lrnn_device_batch *b, const lrnn_joined_phase *phase) {
    const uint32_t size = b->model->device_stages[phase->stage].message_size;
    return size && phase->sends ? lrnn_stride(size) : 0;
}

/* Leaves the counts at zero, for the segments to count up again. Returns the reals that its pieces need at once. */
static uint64_t lay_out_phase(lrnn_device_batch *b, lrnn_joined_phase *phase, uint64_t *end) {
    const lrnn_device_stage *on_device = &b->model->device_stages[phase->stage];
    const uint64_t stride = lrnn_stride(b->model->stages[phase->stage].size);
    const uint64_t extents[] = {stride, stride, on_device->gradients[0].width, on_device->gradients[1].width};
    uint64_t scratch = 0;
    for (int list = 0; list < LRNN_LISTS; list++) {
        const uint64_t own = phase->piece_counts[list] * extents[list];
        scratch = own > scratch ? own : scratch;
        phase->piece_counts[list] = 0;
    }
    phase->values = lrnn_take_aligned(end, phase->row_count * stride);
    phase->adjoints = lrnn_take_aligned(end, on_device->kind == LRNN_DEVICE_DATA ? 0 : phase->row_count * stride);
    phase->messages = lrnn_take_aligned(end, phase->operand_count * message_stride(b, phase));
    phase->segments = take_words(b, phase->segment_count * LRNN_WORDS_OF(lrnn_segment));
    phase->operand_count = phase->segment_count = phase->row_count = 0;
    return scratch;
}

/* ---- Segments ---- */

static lrnn_segment *segments_of(const lrnn_device_batch *b, const lrnn_joined_phase *phase) {
    return (lrnn_segment *)(b->words.items + phase->segments);
}

static void add_segment(lrnn_device_batch *b, lrnn_joined_phase *phase, lrnn_segment segment,
                        const lrnn_network_part *part) {
    segment.tables = part->tables;
    segment.first_row = phase->row_count;
    memcpy(segment.first_piece, phase->piece_counts, sizeof segment.first_piece);
    segments_of(b, phase)[phase->segment_count] = segment;
    count_part(phase, part);
}

/* `segment` says where its words are. */
static void join_member(lrnn_device_batch *b, uint32_t number, lrnn_segment segment, uint64_t *end) {
    const lrnn_device_network *network = b->members.items[number].network;
    uint64_t *areas = areas_of(b, number);
    segment.name = b->members.items[number].name;
    segment.areas = b->members.items[number].areas;
    areas[LRNN_AREA_SEEDS] = lrnn_take_aligned(end, network->seed_count);
    areas[LRNN_AREA_SCRATCH] = lrnn_take_aligned(end, network->scratch_count);
    add_segment(b, &b->items, segment,
                &(lrnn_network_part){.row_count = network->item_count, .tables = network->items});
    for (uint32_t i = 0; i < network->parts.count; i++) {
        const lrnn_network_part *part = &network->parts.items[i];
        lrnn_joined_phase *phase = phase_of(b, part);
        const uint64_t before = (uint64_t)phase->row_count * lrnn_stride(b->model->stages[phase->stage].size);
        segment.own_area = lrnn_area_of_part(i, LRNN_AREA_VALUES);
        areas[segment.own_area + LRNN_AREA_VALUES] = phase->values + before;
        areas[segment.own_area + LRNN_AREA_ADJOINTS] = phase->adjoints + before;
        areas[segment.own_area + LRNN_AREA_MESSAGES] =
            phase->messages + phase->operand_count * message_stride(b, phase);
        add_segment(b, phase, segment, part);
    }
}

/* The part that a segment stands for. Segments go in the order of their members, from `*member` on. */
static const lrnn_network_part *part_of(const lrnn_device_batch *b, const lrnn_segment *segment, uint32_t *member) {
    while (b->members.items[*member].areas != segment->areas)
        ++*member;
    return lrnn_part_of_area(b->members.items[*member].network, segment->own_area);
}

/* ---- Copies that can be spared ---- */

/* The place of a phase's inputs, or of the adjoints that its readers have, if each segment's follow those of the last.
 * Otherwise 0. */
static uint64_t unbroken_place(const lrnn_device_batch *b, const lrnn_joined_phase *phase, bool of_inputs) {
    const lrnn_stage *stage = &b->model->stages[phase->stage];
    const uint64_t stride = lrnn_stride(of_inputs ? stage->input_size : stage->size);
    uint64_t first = 0;
    for (uint32_t i = 0, member = 0; i < phase->segment_count; i++) {
        const lrnn_segment *segment = segments_of(b, phase) + i;
        const lrnn_network_part *part = part_of(b, segment, &member);
        const lrnn_side_by_side stretch = of_inputs ? part->inputs : part->adjoints;
        const uint64_t place = areas_of(b, member)[stretch.area] + stretch.offset;
        first = i == 0 ? place : first;
        if (place != first + segment->first_row * stride)
            return 0;
    }
    return first;
}

/* Its readers have had their turn. */
static void spare_copies(lrnn_device_batch *b, lrnn_joined_phase *phase, uint64_t *end) {
    const lrnn_stage *stage = &b->model->stages[phase->stage];
    if (b->model->device_stages[phase->stage].kind == LRNN_DEVICE_PRODUCT) {
        phase->inputs = phase->packs ? 0 : unbroken_place(b, phase, true);
        phase->packs = phase->inputs == 0;
        if (phase->packs)
            phase->inputs = lrnn_take_aligned(end, (uint64_t)phase->row_count * lrnn_stride(stage->input_size));
    }
    const uint64_t borrowed = phase->gathers ? 0 : unbroken_place(b, phase, false);
    phase->gathers = borrowed == 0;
    phase->adjoints = borrowed ? borrowed : phase->adjoints;
    for (uint32_t i = 0; borrowed && i < phase->segment_count; i++) {
        const lrnn_segment *segment = segments_of(b, phase) + i;
        ((uint64_t *)(b->words.items + segment->areas))[segment->own_area + LRNN_AREA_ADJOINTS] =
            borrowed + (uint64_t)segment->first_row * lrnn_stride(stage->size);
    }
}

/* ---- Gradients ---- */

/* Lists the pieces of each weight, through all the members. */
static bool join_gradient(lrnn_device_batch *b, lrnn_joined_phase *phase, uint32_t kind) {
    const uint32_t list = LRNN_GRADIENT_OF_WEIGHTS + kind, count = phase->piece_counts[list];
    if (count == 0)
        return true;
    const uint32_t entries = take_words(b, count), weights = take_words(b, 2 * ((uint64_t)count + 1));
    if (!LRNN_RESERVE(b->heap, b->keys, count) || b->heap->error.status != LRNN_OK)
        return false;
    uint64_t *keys = b->keys.items;
    for (uint32_t i = 0, member = 0, piece = 0; i < phase->segment_count; i++) {
        const lrnn_network_part *part = part_of(b, segments_of(b, phase) + i, &member);
        const lrnn_words *offsets = &b->members.items[member].network->weights;
        for (uint32_t k = 0; k < part->piece_counts[list]; k++, piece++)
            keys[piece] = (uint64_t)offsets->items[part->first_weights[kind] + k] << 32 | piece;
    }
    if (phase->segment_count > 1)
        lrnn_sort_keys(keys, count);
    uint32_t *pair = b->words.items + weights, distinct = 0;
    for (uint32_t i = 0; i < count; i++) {
        b->words.items[entries + i] = (uint32_t)keys[i];
        if (i > 0 && keys[i] >> 32 == keys[i - 1] >> 32)
            continue;
        *pair++ = (uint32_t)(keys[i] >> 32);
        *pair++ = i;
        distinct++;
    }
    pair[0] = 0;
    pair[1] = count;
    b->words.count = weights + (2 * distinct + 5) / 4 * 4;
    const uint32_t extent = b->model->device_stages[phase->stage].gradients[kind].width;
    phase->gradients[kind] = (lrnn_gradient_task){distinct * extent, extent, weights, entries, .sums = b->scratch};
    return true;
}

/* ---- The whole ---- */

/* Returns the reals of the memory, or 0 on failure. The networks start at the word `streamed`, which leaves room for
 * the most that the gradients may take. */
static uint64_t write_tables(lrnn_device_batch *b, uint64_t *streamed) {
    uint64_t end = LRNN_DEVICE_ALIGNMENT, scratch = 0, pieces = 0;
    b->words.count = 0;
    if (!LRNN_RESERVE(b->heap, b->joined, (size_t)b->phases->order.count + 1))
        return 0;
    b->joined.count = b->phases->order.count;
    count_members(b);
    for (uint32_t rank = 0; rank < b->joined.count; rank++) {
        const uint64_t own = lay_out_phase(b, &b->joined.items[rank], &end);
        scratch = own > scratch ? own : scratch;
    }
    b->scratch = lrnn_take_aligned(&end, scratch);
    b->items = (lrnn_joined_phase){.segments = take_words(b, b->members.count * LRNN_WORDS_OF(lrnn_segment)),
                                   .values = lrnn_take_aligned(&end, 2 * (uint64_t)b->items.row_count)};
    if (b->heap->error.status != LRNN_OK)
        return 0;

    for (uint32_t i = 0; i < b->members.count; i++)
        pieces += b->members.items[i].network->weights.count;
    uint64_t next = *streamed = b->words.count + (3 * pieces + 3) / 4 * 4 + 24 * (uint64_t)b->joined.count;
    for (uint32_t i = 0; i < b->members.count; i++) {
        const lrnn_device_network *network = b->members.items[i].network;
        const bool is_streamed = network->stored == LRNN_NOT_STORED;
        join_member(b, i, (lrnn_segment){is_streamed ? next : network->stored, .is_streamed = is_streamed}, &end);
        next += is_streamed ? network->words.count : 0;
    }
    for (lrnn_joined_phase *phase = b->joined.items; phase < b->joined.items + b->joined.count; phase++) {
        spare_copies(b, phase, &end);
        if (!join_gradient(b, phase, 0) || !join_gradient(b, phase, 1))
            return 0;
    }
    return lrnn_reserve_buffer(b->device, &b->heap->error, &b->tables, next * sizeof(uint32_t)) ? end : 0;
}

static void send_words(const lrnn_device_batch *b, uint64_t *at, const lrnn_words *words) {
    lrnn_send(b->device, &b->tables, *at * sizeof(uint32_t), words->items, words->count * sizeof(uint32_t));
    *at += words->count;
}

/* Each sending takes microseconds of both sides, so small networks go together. */
static bool send_networks(lrnn_device_batch *b, uint64_t at) {
    lrnn_words *parcel = &b->parcel;
    parcel->count = 0;
    for (uint32_t i = 0; i < b->members.count; i++) {
        const lrnn_device_network *network = b->members.items[i].network;
        const lrnn_words *words = &network->words;
        if (network->stored != LRNN_NOT_STORED || words->count == 0)
            continue;
        if ((uint64_t)parcel->count + words->count > MOST_PARCEL_WORDS) {
            send_words(b, &at, parcel);
            parcel->count = 0;
        }
        if (words->count > MOST_PARCEL_WORDS) {
            send_words(b, &at, words);
            continue;
        }
        if (!LRNN_RESERVE(b->heap, *parcel, parcel->count + words->count))
            return false;
        memcpy(parcel->items + parcel->count, words->items, words->count * sizeof(uint32_t));
        parcel->count += words->count;
    }
    send_words(b, &at, parcel);
    return true;
}

bool lrnn_join_batch(lrnn_device_batch *b) {
    const bool is_same = b->joined_count > 0 && b->joined_count == b->members.count;
    if (!is_same) {
        uint64_t streamed = 0;
        const uint64_t reals = write_tables(b, &streamed);
        b->joined_count = 0;
        b->has_constants = false;
        if (!reals || !lrnn_reserve_buffer(b->device, &b->heap->error, &b->memory, reals * b->model->real_size) ||
            !send_networks(b, streamed))
            return false;
    }
    for (uint32_t i = 0; i < b->members.count; i++)
        areas_of(b, i)[LRNN_DROPOUT_SEED] = b->members.items[i].dropout_seed;
    const uint32_t changed =
        is_same ? b->members.items[b->members.count - 1].areas + 2 * LRNN_FIRST_PART_AREA : b->words.count;
    lrnn_send(b->device, &b->tables, 0, b->words.items, changed * sizeof(uint32_t));
    b->joined_count = b->members.count;
    return true;
}

lrnn_bindings lrnn_bindings_of(const lrnn_device_batch *b) {
    return (lrnn_bindings){b->memory.handle, b->weights->buffer.handle, b->store ? b->store->handle : NULL,
                           b->tables.handle, b->status.handle};
}

void lrnn_rest_batch(lrnn_device_batch *b) {
    lrnn_release_buffer(b->device, &b->memory);
    lrnn_release_buffer(b->device, &b->tables);
    b->joined_count = 0;
}

void lrnn_free_batch(lrnn_device_batch *b) {
    lrnn_rest_batch(b);
    lrnn_release_buffer(b->device, &b->status);
    LRNN_FREE(b->heap, b->members);
    LRNN_FREE(b->heap, b->joined);
    LRNN_FREE(b->heap, b->words);
    LRNN_FREE(b->heap, b->parcel);
    LRNN_FREE(b->heap, b->keys);
}

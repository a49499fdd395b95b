/* The block of weights, and the tensors that name its parts. The template's weights have fixed places. Each embedded
 * atom is appended when it is first met, so the block grows while data is ground. */
#include "weights/parameters.h"

#include "base/random.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define ALIGNMENT (LRNN_BLOCK * sizeof(double))
#define MOST_REALS ((uint32_t)INT32_MAX + 1)

static const char hex_digits[] = "0123456789ABCDEF";

/* ---- The block ---- */

static size_t block_bytes(const lrnn_parameters *parameters) {
    return (size_t)parameters->count * parameters->model->real_size;
}

/* Makes new storage for `members` blocks. They are those from member `first` on, and then copies of that one. */
static bool move_blocks(lrnn_parameters *parameters, uint32_t capacity, uint32_t first, uint32_t members) {
    const size_t stride = (size_t)capacity * parameters->model->real_size;
    if (stride > (SIZE_MAX - ALIGNMENT) / members)
        return lrnn_fail(&parameters->heap.error, LRNN_NO_MEMORY, "out of memory");
    char *storage = lrnn_allocate(&parameters->heap, members * stride + ALIGNMENT);
    if (!storage)
        return false;
    char *values = storage + (ALIGNMENT - (uintptr_t)storage % ALIGNMENT);
    for (uint32_t i = 0; parameters->storage && i < members; i++)
        memcpy(values + i * stride, lrnn_member_values(parameters, first + i < parameters->members ? first + i : first),
               block_bytes(parameters));
    lrnn_release(&parameters->heap, parameters->storage, parameters->storage_bytes);
    parameters->storage = storage;
    parameters->storage_bytes = members * stride + ALIGNMENT;
    parameters->values = values;
    parameters->capacity = capacity;
    parameters->members = members;
    return true;
}

static bool reserve_reals(lrnn_parameters *parameters, uint64_t wanted) {
    if (parameters->storage && wanted <= parameters->capacity)
        return true;
    if (wanted > MOST_REALS || wanted > SIZE_MAX / (2 * sizeof(double)))
        return lrnn_fail(&parameters->heap.error, LRNN_NO_MEMORY, "the weights need more than %u numbers", MOST_REALS);
    const uint32_t grown = parameters->capacity + parameters->capacity / 2;
    const uint32_t capacity = lrnn_whole_blocks(grown > wanted ? grown : (uint32_t)wanted);
    return move_blocks(parameters, capacity, 0, parameters->members);
}

bool lrnn_add_members(lrnn_parameters *parameters, uint32_t count) {
    return count <= parameters->members || move_blocks(parameters, parameters->capacity, 0, count);
}

bool lrnn_keep_member(lrnn_parameters *parameters, uint32_t member) {
    return parameters->members == 1 || move_blocks(parameters, parameters->capacity, member, 1);
}

void lrnn_adopt_member(lrnn_parameters *parameters, uint32_t member, const lrnn_parameters *trained) {
    memcpy(lrnn_member_values(parameters, member), trained->values, block_bytes(parameters));
    if (member > 0) /* all members were trained on the same queries */
        return;
    for (uint32_t i = 0; i < parameters->tensors.count; i++) {
        parameters->tensors.items[i].is_known = trained->tensors.items[i].is_known;
        parameters->tensors.items[i].is_set = trained->tensors.items[i].is_set;
    }
    parameters->provenance = trained->provenance;
    parameters->new_atoms_are_zero = trained->new_atoms_are_zero;
}

static size_t element_slot(const lrnn_parameters *parameters, uint32_t tensor, uint32_t index) {
    const lrnn_tensor *entry = &parameters->tensors.items[tensor];
    return (size_t)entry->offset + lrnn_weight_slot(entry->weight->shape, index);
}

double lrnn_tensor_get(const lrnn_parameters *parameters, uint32_t tensor, uint32_t index) {
    return lrnn_get_real(parameters->values, element_slot(parameters, tensor, index), parameters->model->real_size);
}

void lrnn_tensor_set(lrnn_parameters *parameters, uint32_t tensor, uint32_t index, double value) {
    for (uint32_t member = 0; member < parameters->members; member++)
        lrnn_set_real(lrnn_member_values(parameters, member), element_slot(parameters, tensor, index),
                      parameters->model->real_size, value);
}

/* Glorot and Bengio (2010); He and others (2015). A weight maps its columns to its rows. */
static double random_bound(const lrnn_weight *weight, lrnn_initialiser initialiser) {
    const double inputs = weight->shape.cols, outputs = weight->shape.rows;
    return initialiser.kind == LRNN_INIT_GLOROT  ? sqrt(6 / (inputs + outputs))
           : initialiser.kind == LRNN_INIT_HE    ? sqrt(6 / inputs)
           : initialiser.kind == LRNN_INIT_BOUND ? initialiser.bound
                                                 : weight->bound;
}

void lrnn_draw_tensor(lrnn_parameters *parameters, uint32_t tensor, uint64_t seed) {
    const lrnn_weight *weight = parameters->tensors.items[tensor].weight;
    const double bound = random_bound(weight, parameters->initialiser);
    lrnn_random random = lrnn_random_stream(seed, lrnn_tensor_name(parameters, tensor));
    for (uint32_t i = 0; i < lrnn_size(weight->shape); i++) {
        const double value = weight->values ? weight->values[i] : (2 * lrnn_random_unit(&random) - 1) * bound;
        lrnn_tensor_set(parameters, tensor, i, value);
    }
}

static void clear_weight(lrnn_parameters *parameters, uint32_t offset, const lrnn_weight *weight) {
    const size_t real_size = parameters->model->real_size;
    for (uint32_t member = 0; member < parameters->members; member++)
        memset((char *)lrnn_member_values(parameters, member) + offset * real_size, 0,
               lrnn_weight_extent(weight->shape) * real_size);
}

static bool counts_as_zero(const lrnn_parameters *parameters, uint32_t tensor) {
    return parameters->new_atoms_are_zero && !parameters->tensors.items[tensor].is_known;
}

void lrnn_reseed(lrnn_parameters *parameters, uint64_t seed, lrnn_initialiser initialiser) {
    parameters->seed = seed;
    parameters->initialiser = initialiser;
    for (uint32_t i = 0; i < parameters->tensors.count; i++)
        if (!parameters->tensors.items[i].is_set && !counts_as_zero(parameters, i))
            lrnn_draw_tensor(parameters, i, parameters->seed);
}

void lrnn_forget_values(lrnn_parameters *parameters) {
    parameters->members = 1;
    parameters->new_atoms_are_zero = false;
    parameters->provenance.recipe = parameters->provenance.count = 0;
    for (uint32_t i = 0; i < parameters->tensors.count; i++) {
        lrnn_tensor *tensor = &parameters->tensors.items[i];
        tensor->is_known = i < parameters->model->weight_count || lrnn_is_constant(tensor->weight);
        tensor->is_set = false;
        lrnn_draw_tensor(parameters, i, parameters->seed);
    }
}

void lrnn_mark_trained(lrnn_parameters *parameters) {
    for (uint32_t i = 0; i < parameters->tensors.count; i++)
        parameters->tensors.items[i].is_set = parameters->tensors.items[i].is_known;
}

uint32_t lrnn_find_tensor(const lrnn_parameters *parameters, const char *name) {
    return lrnn_names_find(&parameters->names, name, (uint32_t)strlen(name));
}

/* The name is new, so its number is the tensor's. */
static bool add_tensor(lrnn_parameters *parameters, const char *name, lrnn_tensor tensor) {
    if (!LRNN_RESERVE(&parameters->heap, parameters->tensors, (size_t)parameters->tensors.count + 1))
        return false;
    if (lrnn_names_add(&parameters->heap, &parameters->names, name, (uint32_t)strlen(name)) == LRNN_NONE)
        return false;
    parameters->tensors.items[parameters->tensors.count++] = tensor;
    return true;
}

/* ---- Embedded atoms ---- */

/* Returns its offset, or LRNN_NONE. */
static uint32_t append_weight(lrnn_parameters *parameters, const lrnn_weight *embedding) {
    const uint32_t extent = lrnn_weight_extent(embedding->shape);
    const uint32_t alignment = extent < LRNN_BLOCK ? extent : LRNN_BLOCK;
    const uint32_t offset = (parameters->end + alignment - 1) / alignment * alignment;
    if (!reserve_reals(parameters, (uint64_t)offset + extent))
        return LRNN_NONE;
    parameters->end = offset + extent;
    parameters->count = lrnn_whole_blocks(parameters->end);
    return offset;
}

static uint32_t add_atom(lrnn_parameters *parameters, const char *name, const lrnn_weight *embedding) {
    const uint32_t offset = append_weight(parameters, embedding), tensor = parameters->tensors.count;
    const lrnn_tensor atom = {.weight = embedding, .offset = offset, .is_known = lrnn_is_constant(embedding)};
    if (offset == LRNN_NONE || !add_tensor(parameters, name, atom))
        return LRNN_NONE;
    if (!counts_as_zero(parameters, tensor))
        lrnn_draw_tensor(parameters, tensor, parameters->seed);
    return tensor;
}

static void make_known(lrnn_parameters *parameters, uint32_t tensor) {
    if (counts_as_zero(parameters, tensor))
        lrnn_draw_tensor(parameters, tensor, parameters->seed);
    parameters->tensors.items[tensor].is_known = true;
}

bool lrnn_reserve_blanks(lrnn_parameters *parameters, lrnn_error *error) {
    for (uint32_t i = parameters->blanks.count; i < parameters->model->embedding_count; i++) {
        const uint32_t offset = append_weight(parameters, &parameters->model->embeddings[i]);
        if (offset == LRNN_NONE || !LRNN_PUSH(&parameters->heap, parameters->blanks, offset))
            return lrnn_fail(error, LRNN_NO_MEMORY, "out of memory");
    }
    lrnn_clear_blanks(parameters);
    return true;
}

void lrnn_clear_blanks(lrnn_parameters *parameters) {
    for (uint32_t i = 0; i < parameters->blanks.count; i++) {
        const lrnn_weight *embedding = &parameters->model->embeddings[i];
        for (uint32_t k = 0; k < lrnn_size(embedding->shape); k++)
            lrnn_set_real(parameters->values,
                          (size_t)parameters->blanks.items[i] + lrnn_weight_slot(embedding->shape, k),
                          parameters->model->real_size, lrnn_is_constant(embedding) ? embedding->values[k] : 0);
    }
}

static char *spell_argument(char *out, lrnn_text argument) {
    for (size_t at = 0; at < argument.length;) {
        const unsigned char byte = argument.text[at];
        const size_t bytes = lrnn_character_bytes(argument.text + at, argument.length - at);
        if (bytes == 0 || byte < ' ' || byte == '%' || byte == ',' || byte == '[' || byte == ']') {
            *out++ = '%';
            *out++ = hex_digits[byte >> 4];
            *out++ = hex_digits[byte & 15];
            at++;
        } else {
            for (const size_t end = at + bytes; at < end; at++)
                *out++ = argument.text[at];
        }
    }
    return out;
}

static size_t room_for_atom(const char *embedding, const lrnn_text *arguments, uint32_t arity) {
    size_t bytes = strlen(embedding) + sizeof "[]";
    for (uint32_t i = 0; i < arity; i++)
        bytes += 3 * (size_t)arguments[i].length + 1;
    return bytes;
}

static const char *spell_atom(char *name, const char *embedding, const lrnn_text *arguments, uint32_t arity) {
    char *out = stpcpy(name, embedding);
    *out++ = '[';
    for (uint32_t i = 0; i < arity; i++) {
        if (i > 0)
            *out++ = ',';
        out = spell_argument(out, arguments[i]);
    }
    memcpy(out, "]", sizeof "]");
    return name;
}

static uint32_t offset_or_blank(const lrnn_parameters *self, uint32_t tensor, uint32_t embedding) {
    return tensor == LRNN_NONE || counts_as_zero(self, tensor) ? self->blanks.items[embedding]
                                                               : self->tensors.items[tensor].offset;
}

typedef enum { ADD_ATOM, ADOPT_ATOM, LOOK_UP_ATOM } atom_policy;

static uint32_t place_atom(lrnn_parameters *self, uint32_t embedding, const lrnn_text *arguments, uint32_t arity,
                           atom_policy policy) {
    const lrnn_weight *weight = &self->model->embeddings[embedding];
    pthread_mutex_lock(&self->lock);
    const char *name = LRNN_RESERVE(&self->heap, self->spelling, room_for_atom(weight->name, arguments, arity))
                           ? spell_atom(self->spelling.items, weight->name, arguments, arity)
                           : NULL;
    uint32_t tensor = name ? lrnn_find_tensor(self, name) : LRNN_NONE;
    if (name && tensor == LRNN_NONE && policy != LOOK_UP_ATOM)
        tensor = add_atom(self, name, weight);
    if (tensor != LRNN_NONE && policy == ADOPT_ATOM)
        make_known(self, tensor);
    uint32_t offset = tensor == LRNN_NONE ? LRNN_NONE : self->tensors.items[tensor].offset;
    if (name && policy == LOOK_UP_ATOM)
        offset = offset_or_blank(self, tensor, embedding);
    pthread_mutex_unlock(&self->lock);
    return offset;
}

uint32_t lrnn_parameters_embed(void *parameters, uint32_t embedding, const lrnn_text *arguments, uint32_t arity) {
    return place_atom(parameters, embedding, arguments, arity, ADD_ATOM);
}

uint32_t lrnn_parameters_adopt(void *parameters, uint32_t embedding, const lrnn_text *arguments, uint32_t arity) {
    return place_atom(parameters, embedding, arguments, arity, ADOPT_ATOM);
}

/* Threads that ground questions would queue for the lock, so only a long name takes it, for the memory to spell it. */
uint32_t lrnn_parameters_look_up(void *parameters, uint32_t embedding, const lrnn_text *arguments, uint32_t arity) {
    const lrnn_parameters *self = parameters;
    const char *stem = self->model->embeddings[embedding].name;
    char name[1024];
    if (room_for_atom(stem, arguments, arity) > sizeof name)
        return place_atom(parameters, embedding, arguments, arity, LOOK_UP_ATOM);
    return offset_or_blank(self, lrnn_find_tensor(self, spell_atom(name, stem, arguments, arity)), embedding);
}

static bool is_escape(const char *text) {
    return text[0] == '%' && text[1] && text[2] && strchr(hex_digits, text[1]) && strchr(hex_digits, text[2]);
}

static bool names_an_atom_of(const lrnn_weight *embedding, const char *name) {
    const size_t length = strlen(embedding->name);
    if (strncmp(name, embedding->name, length) != 0 || name[length] != '[')
        return false;
    const char *arguments = name + length + 1, *at = arguments;
    uint32_t commas = 0;
    for (; *at && *at != '[' && *at != ']'; at++) {
        if (*at == '%' && !is_escape(at))
            return false;
        commas += *at == ',';
    }
    const uint32_t arity = embedding->offset;
    return strcmp(at, "]") == 0 && (arity == 0 ? at == arguments : commas == arity - 1);
}

uint32_t lrnn_require_tensor(lrnn_parameters *parameters, const char *name) {
    const uint32_t tensor = lrnn_find_tensor(parameters, name);
    for (uint32_t i = 0; tensor == LRNN_NONE && i < parameters->model->embedding_count; i++) {
        const lrnn_weight *embedding = &parameters->model->embeddings[i];
        if (names_an_atom_of(embedding, name))
            return add_atom(parameters, name, embedding);
    }
    return tensor;
}

void lrnn_tensor_arguments(lrnn_text *arguments, char *text, const lrnn_parameters *parameters, uint32_t tensor) {
    const lrnn_weight *embedding = parameters->tensors.items[tensor].weight;
    const char *at = lrnn_tensor_name(parameters, tensor) + strlen(embedding->name);
    for (uint32_t i = 0; i < embedding->offset; i++) {
        const char *start = text;
        for (at++; *at != ',' && *at != ']'; at += *at == '%' ? 3 : 1)
            *text++ = *at == '%' ? (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16) : *at;
        arguments[i] = (lrnn_text){start, (uint32_t)(text - start)};
    }
}

uint32_t lrnn_unseen_count(const lrnn_parameters *parameters) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < parameters->tensors.count; i++)
        count += !parameters->tensors.items[i].is_known;
    return count;
}

void lrnn_settle_embeddings(lrnn_parameters *parameters, const uint16_t *touched) {
    for (uint32_t i = 0; i < parameters->tensors.count; i++) {
        const lrnn_tensor *tensor = &parameters->tensors.items[i];
        if (touched &&
            (touched[tensor->offset / LRNN_BLOCK] >> tensor->offset % LRNN_BLOCK & 1 || !tensor->weight->learnable))
            make_known(parameters, i);
        if (!tensor->is_known)
            clear_weight(parameters, tensor->offset, tensor->weight);
    }
    parameters->new_atoms_are_zero = true;
}

/* ---- The whole ---- */

typedef struct {
    const char *name;
    uint32_t tensor;
} named_tensor;

static int compare_names(const void *a, const void *b) {
    return strcmp(((const named_tensor *)a)->name, ((const named_tensor *)b)->name);
}

bool lrnn_sorted_tensors(lrnn_words *tensors, lrnn_heap *heap, const lrnn_parameters *parameters, bool only_known) {
    const uint32_t total = parameters->tensors.count, first_atom = parameters->model->weight_count;
    named_tensor *known = LRNN_RESERVE(heap, *tensors, total) ? lrnn_allocate(heap, total * sizeof *known) : NULL;
    if (!known)
        return false;
    tensors->count = 0;
    for (uint32_t i = 0; i < total; i++)
        if (!only_known || parameters->tensors.items[i].is_known)
            known[tensors->count++] = (named_tensor){lrnn_tensor_name(parameters, i), i};
    qsort(known + first_atom, tensors->count - first_atom, sizeof *known, compare_names);
    for (uint32_t i = 0; i < tensors->count; i++)
        tensors->items[i] = known[i].tensor;
    lrnn_release(heap, known, total * sizeof *known);
    return true;
}

const char *lrnn_find_random_weight(const lrnn_parameters *parameters) {
    const lrnn_model *model = parameters->model;
    const uint32_t count = parameters->new_atoms_are_zero ? model->weight_count : parameters->tensors.count;
    for (uint32_t i = 0; i < count; i++)
        if (!parameters->tensors.items[i].weight->values && !parameters->tensors.items[i].is_set)
            return lrnn_tensor_name(parameters, i);
    const bool has_no_atoms = !parameters->new_atoms_are_zero && count == model->weight_count;
    for (uint32_t i = 0; has_no_atoms && i < model->embedding_count; i++)
        if (!model->embeddings[i].values)
            return model->embeddings[i].name;
    return NULL;
}

static lrnn_parameters *without_tensors(const lrnn_model *model, uint64_t seed, uint32_t count, uint32_t members) {
    lrnn_parameters *parameters = calloc(1, sizeof *parameters);
    if (!parameters || pthread_mutex_init(&parameters->lock, NULL) != 0) {
        free(parameters);
        return NULL;
    }
    parameters->model = model;
    parameters->seed = seed;
    parameters->members = members;
    parameters->count = parameters->end = count;
    if (reserve_reals(parameters, count))
        return parameters;
    lrnn_parameters_free(parameters);
    return NULL;
}

lrnn_parameters *lrnn_parameters_new(const lrnn_model *model, uint64_t seed) {
    lrnn_parameters *parameters = without_tensors(model, seed, model->parameter_count, 1);
    for (uint32_t i = 0; parameters && i < model->weight_count; i++) {
        const lrnn_weight *weight = &model->weights[i];
        if (!add_tensor(parameters, weight->name,
                        (lrnn_tensor){.weight = weight, .offset = weight->offset, .is_known = true})) {
            lrnn_parameters_free(parameters);
            return NULL;
        }
        lrnn_draw_tensor(parameters, i, parameters->seed);
    }
    return parameters;
}

lrnn_parameters *lrnn_parameters_copy(const lrnn_parameters *source) {
    lrnn_parameters *copy = without_tensors(source->model, source->seed, source->count, source->members);
    if (!copy)
        return NULL;
    for (uint32_t i = 0; i < source->tensors.count; i++) {
        lrnn_tensor tensor = source->tensors.items[i];
        tensor.is_frozen = false;
        if (!add_tensor(copy, lrnn_tensor_name(source, i), tensor)) {
            lrnn_parameters_free(copy);
            return NULL;
        }
    }
    copy->initialiser = source->initialiser;
    lrnn_join_budget(&copy->heap, source->heap.allocator.budget);
    for (uint32_t member = 0; member < source->members; member++)
        memcpy(lrnn_member_values(copy, member), lrnn_member_values(source, member), block_bytes(source));
    copy->end = source->end;
    copy->provenance = source->provenance;
    copy->new_atoms_are_zero = source->new_atoms_are_zero;
    return copy;
}

void lrnn_parameters_free(lrnn_parameters *parameters) {
    if (!parameters)
        return;
    lrnn_heap *heap = &parameters->heap;
    lrnn_release(heap, parameters->storage, parameters->storage_bytes);
    lrnn_names_free(heap, &parameters->names);
    LRNN_FREE(heap, parameters->blanks);
    LRNN_FREE(heap, parameters->spelling);
    LRNN_FREE(heap, parameters->tensors);
    pthread_mutex_destroy(&parameters->lock);
    free(parameters);
}

/* ---- Provenance ---- */

/* The number of lesser hashes. */
static uint32_t place_in_sketch(const lrnn_provenance *provenance, uint64_t hash) {
    uint32_t place = 0;
    for (uint32_t end = provenance->count; place < end;) {
        const uint32_t middle = (place + end) / 2;
        if (provenance->queries[middle] < hash)
            place = middle + 1;
        else
            end = middle;
    }
    return place;
}

void lrnn_add_to_sketch(lrnn_provenance *provenance, uint64_t hash) {
    uint64_t *hashes = provenance->queries;
    if (provenance->count == LRNN_SKETCH_SIZE && hash > hashes[LRNN_SKETCH_SIZE - 1])
        return;
    const uint32_t place = place_in_sketch(provenance, hash);
    if (place < provenance->count && hashes[place] == hash)
        return;
    provenance->count += provenance->count < LRNN_SKETCH_SIZE;
    memmove(hashes + place + 1, hashes + place, (provenance->count - 1 - place) * sizeof *hashes);
    hashes[place] = hash;
}

bool lrnn_sketch_has(const lrnn_provenance *provenance, uint64_t hash) {
    const uint32_t place = place_in_sketch(provenance, hash);
    return place < provenance->count && provenance->queries[place] == hash;
}

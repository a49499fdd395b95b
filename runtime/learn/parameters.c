#include "learn/parameters.h"

#include "learn/random.h"
#include "learn/utf8.h"

#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define ALIGNMENT (LRNN_BLOCK * sizeof(double))
#define MOST_REALS ((uint32_t)INT32_MAX + 1)

static const char hex_digits[] = "0123456789ABCDEF";

/* ---- The block ---- */

static size_t storage_bytes(const lrnn_parameters *parameters, uint32_t capacity) {
    return (size_t)capacity * parameters->model->real_size + ALIGNMENT;
}

static bool reserve_reals(lrnn_parameters *parameters, uint64_t wanted) {
    if (parameters->storage && wanted <= parameters->capacity)
        return true;
    if (wanted > MOST_REALS || wanted > SIZE_MAX / (2 * sizeof(double)))
        return lrnn_fail(&parameters->heap.error, LRNN_NO_MEMORY, "the weights need more than %u numbers", MOST_REALS);
    const uint32_t grown = parameters->capacity + parameters->capacity / 2;
    const uint32_t capacity = lrnn_whole_blocks(grown > wanted ? grown : (uint32_t)wanted);
    char *storage = lrnn_allocate(&parameters->heap, storage_bytes(parameters, capacity));
    if (!storage)
        return false;
    char *values = storage + (ALIGNMENT - (uintptr_t)storage % ALIGNMENT);
    if (parameters->storage)
        memcpy(values, parameters->values, (size_t)parameters->count * parameters->model->real_size);
    lrnn_release(&parameters->heap, parameters->storage, storage_bytes(parameters, parameters->capacity));
    parameters->storage = storage;
    parameters->values = values;
    parameters->capacity = capacity;
    return true;
}

static size_t element_slot(const lrnn_parameters *parameters, uint32_t tensor, uint32_t index) {
    const lrnn_tensor *entry = &parameters->tensors.items[tensor];
    return (size_t)entry->offset + lrnn_weight_slot(entry->weight->shape, index);
}

double lrnn_tensor_get(const lrnn_parameters *parameters, uint32_t tensor, uint32_t index) {
    return lrnn_get_real(parameters->values, element_slot(parameters, tensor, index), parameters->model->real_size);
}

void lrnn_tensor_set(lrnn_parameters *parameters, uint32_t tensor, uint32_t index, double value) {
    lrnn_set_real(parameters->values, element_slot(parameters, tensor, index), parameters->model->real_size, value);
}

static void initialise(lrnn_parameters *parameters, uint32_t tensor) {
    const lrnn_weight *weight = parameters->tensors.items[tensor].weight;
    lrnn_random random = lrnn_random_stream(parameters->seed, lrnn_tensor_name(parameters, tensor));
    for (uint32_t i = 0; i < lrnn_size(weight->shape); i++) {
        const double value = weight->values ? weight->values[i] : (2 * lrnn_random_unit(&random) - 1) * weight->bound;
        lrnn_tensor_set(parameters, tensor, i, value);
    }
}

/* ---- The table of names ---- */

static uint32_t *find_slot(const lrnn_parameters *parameters, const char *name) {
    for (uint64_t hash = XXH3_64bits(name, strlen(name));; hash++) {
        uint32_t *slot = &parameters->slots[hash & (parameters->slot_count - 1)];
        if (*slot == 0 || strcmp(lrnn_tensor_name(parameters, *slot - 1), name) == 0)
            return slot;
    }
}

uint32_t lrnn_find_tensor(const lrnn_parameters *parameters, const char *name) {
    return *find_slot(parameters, name) - 1;
}

static bool reserve_slots(lrnn_parameters *parameters, uint32_t tensor_count) {
    uint32_t count = parameters->slot_count ? parameters->slot_count : 16;
    while (count / 2 < tensor_count)
        count *= 2;
    if (count == parameters->slot_count)
        return true;
    uint32_t *slots = lrnn_allocate(&parameters->heap, count * sizeof *slots);
    if (!slots)
        return false;
    lrnn_release(&parameters->heap, parameters->slots, parameters->slot_count * sizeof *slots);
    parameters->slots = slots;
    parameters->slot_count = count;
    for (uint32_t tensor = 0; tensor < parameters->tensors.count; tensor++)
        *find_slot(parameters, lrnn_tensor_name(parameters, tensor)) = tensor + 1;
    return true;
}

/* A name is first spelt past the end of `names`, and stays there only if a tensor is added for it. */
static char *draft_name(lrnn_parameters *parameters, size_t most_bytes) {
    const bool has_room = LRNN_RESERVE(&parameters->heap, parameters->names, parameters->names.count + most_bytes + 1);
    return has_room ? parameters->names.items + parameters->names.count : NULL;
}

static bool draft_copy(lrnn_parameters *parameters, const char *name) {
    const size_t length = strlen(name);
    char *draft = draft_name(parameters, length);
    return draft && memcpy(draft, name, length + 1);
}

static bool add_drafted(lrnn_parameters *parameters, const lrnn_weight *weight, uint32_t offset, bool is_known) {
    const lrnn_tensor tensor = {weight, parameters->names.count, offset, is_known};
    if (!reserve_slots(parameters, parameters->tensors.count + 1) ||
        !LRNN_PUSH(&parameters->heap, parameters->tensors, tensor))
        return false;
    const char *name = parameters->names.items + tensor.name;
    parameters->names.count += strlen(name) + 1;
    *find_slot(parameters, name) = parameters->tensors.count;
    return true;
}

/* ---- Embedded atoms ---- */

static uint32_t add_drafted_atom(lrnn_parameters *parameters, const lrnn_weight *embedding) {
    const uint32_t extent = lrnn_weight_extent(embedding->shape);
    const uint32_t alignment = extent < LRNN_BLOCK ? extent : LRNN_BLOCK;
    const uint32_t offset = (parameters->end + alignment - 1) / alignment * alignment;
    const bool is_constant = !embedding->learnable && embedding->values;
    if (!reserve_reals(parameters, (uint64_t)offset + extent) ||
        !add_drafted(parameters, embedding, offset, is_constant))
        return LRNN_NONE;
    parameters->end = offset + extent;
    parameters->count = lrnn_whole_blocks(parameters->end);
    if (is_constant || !parameters->new_atoms_are_zero)
        initialise(parameters, parameters->tensors.count - 1);
    return parameters->tensors.count - 1;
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

static const char *draft_atom(lrnn_parameters *parameters, const char *embedding, const lrnn_text *arguments,
                              uint32_t arity) {
    size_t most_bytes = strlen(embedding) + 2;
    for (uint32_t i = 0; i < arity; i++)
        most_bytes += 3 * (size_t)arguments[i].length + 1;
    char *name = draft_name(parameters, most_bytes);
    if (!name)
        return NULL;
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

uint32_t lrnn_parameters_embed(void *parameters, uint32_t embedding, const lrnn_text *arguments, uint32_t arity) {
    lrnn_parameters *self = parameters;
    const lrnn_weight *weight = &self->model->embeddings[embedding];
    pthread_mutex_lock(&self->lock);
    const char *name = draft_atom(self, weight->name, arguments, arity);
    uint32_t tensor = name ? lrnn_find_tensor(self, name) : LRNN_NONE;
    if (name && tensor == LRNN_NONE)
        tensor = add_drafted_atom(self, weight);
    const uint32_t offset = tensor == LRNN_NONE ? LRNN_NONE : self->tensors.items[tensor].offset;
    pthread_mutex_unlock(&self->lock);
    return offset;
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
            return draft_copy(parameters, name) ? add_drafted_atom(parameters, embedding) : LRNN_NONE;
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
    const size_t real_size = parameters->model->real_size;
    for (uint32_t i = 0; i < parameters->tensors.count; i++) {
        lrnn_tensor *tensor = &parameters->tensors.items[i];
        const bool is_touched = touched[tensor->offset / LRNN_BLOCK] >> tensor->offset % LRNN_BLOCK & 1;
        tensor->is_known |= is_touched || !tensor->weight->learnable;
        if (!tensor->is_known)
            memset((char *)parameters->values + tensor->offset * real_size, 0,
                   lrnn_weight_extent(tensor->weight->shape) * real_size);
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

bool lrnn_known_tensors(lrnn_words *tensors, lrnn_heap *heap, const lrnn_parameters *parameters) {
    const uint32_t total = parameters->tensors.count, first_atom = parameters->model->weight_count;
    named_tensor *known = LRNN_RESERVE(heap, *tensors, total) ? lrnn_allocate(heap, total * sizeof *known) : NULL;
    if (!known)
        return false;
    tensors->count = 0;
    for (uint32_t i = 0; i < total; i++)
        if (parameters->tensors.items[i].is_known)
            known[tensors->count++] = (named_tensor){lrnn_tensor_name(parameters, i), i};
    qsort(known + first_atom, tensors->count - first_atom, sizeof *known, compare_names);
    for (uint32_t i = 0; i < tensors->count; i++)
        tensors->items[i] = known[i].tensor;
    lrnn_release(heap, known, total * sizeof *known);
    return true;
}

bool lrnn_starts_at_random(const lrnn_parameters *parameters) {
    for (uint32_t i = 0; i < parameters->tensors.count; i++)
        if (!parameters->tensors.items[i].weight->values)
            return true;
    return false;
}

static lrnn_parameters *without_tensors(const lrnn_model *model, uint64_t seed, uint32_t count, uint32_t tensor_count) {
    lrnn_parameters *parameters = calloc(1, sizeof *parameters);
    if (!parameters || pthread_mutex_init(&parameters->lock, NULL) != 0) {
        free(parameters);
        return NULL;
    }
    parameters->model = model;
    parameters->seed = seed;
    parameters->count = parameters->end = count;
    if (reserve_reals(parameters, count) && reserve_slots(parameters, tensor_count))
        return parameters;
    lrnn_parameters_free(parameters);
    return NULL;
}

lrnn_parameters *lrnn_parameters_new(const lrnn_model *model, uint64_t seed) {
    lrnn_parameters *parameters = without_tensors(model, seed, model->parameter_count, model->weight_count);
    for (uint32_t i = 0; parameters && i < model->weight_count; i++) {
        const lrnn_weight *weight = &model->weights[i];
        if (!draft_copy(parameters, weight->name) || !add_drafted(parameters, weight, weight->offset, true)) {
            lrnn_parameters_free(parameters);
            return NULL;
        }
        initialise(parameters, i);
    }
    return parameters;
}

lrnn_parameters *lrnn_parameters_copy(const lrnn_parameters *source) {
    lrnn_parameters *copy = without_tensors(source->model, source->seed, source->count, source->tensors.count);
    if (!copy)
        return NULL;
    for (uint32_t i = 0; i < source->tensors.count; i++) {
        const lrnn_tensor *tensor = &source->tensors.items[i];
        if (!draft_copy(copy, lrnn_tensor_name(source, i)) ||
            !add_drafted(copy, tensor->weight, tensor->offset, tensor->is_known)) {
            lrnn_parameters_free(copy);
            return NULL;
        }
    }
    memcpy(copy->values, source->values, (size_t)source->count * source->model->real_size);
    copy->end = source->end;
    copy->new_atoms_are_zero = source->new_atoms_are_zero;
    return copy;
}

void lrnn_parameters_free(lrnn_parameters *parameters) {
    if (!parameters)
        return;
    lrnn_heap *heap = &parameters->heap;
    lrnn_release(heap, parameters->storage, storage_bytes(parameters, parameters->capacity));
    lrnn_release(heap, parameters->slots, parameters->slot_count * sizeof *parameters->slots);
    LRNN_FREE(heap, parameters->names);
    LRNN_FREE(heap, parameters->tensors);
    pthread_mutex_destroy(&parameters->lock);
    free(parameters);
}

/* Reads values: 0.5, [1, 2], [[1, 2], [3, 4]], [3| 0: 1.5] and [2,3| 0,1: 0.5]. An element may be '?'.
 * Each function takes the place of a token and returns the end of what it read, or NULL on failure. */
#include "base/names.h"
#include "data/reader.h"

#include <math.h>
#include <string.h>

static void free_value_slot(lrnn_heap *heap, lrnn_value_slot *slot) {
    LRNN_FREE(heap, slot->elements);
    LRNN_FREE(heap, slot->text);
}

void lrnn_value_store_free(lrnn_heap *heap, lrnn_value_store *store) {
    for (size_t i = 0; i < LRNN_REMEMBERED_VALUES; i++)
        free_value_slot(heap, &store->remembered[i]);
    free_value_slot(heap, &store->other);
}

static const char *refuse_value(const lrnn_scope *scope, const char *at, const char *cause) {
    lrnn_fail_at(scope->heap, scope->chunk, at, "%s", cause);
    return NULL;
}

static const char *refuse_large_value(const lrnn_scope *scope, const char *at) {
    lrnn_fail_at(scope->heap, scope->chunk, at, "a value may have at most %u elements", LRNN_MAX_VALUE_SIZE);
    return NULL;
}

static const char *take_mark(const lrnn_scope *scope, const char *at, char mark, const char *expected) {
    at = lrnn_next_token(scope, at);
    return *at == mark ? at + 1 : lrnn_unexpected(scope, at, expected);
}

static const char *take_number(double *number, const lrnn_scope *scope, const char *at) {
    const char *end = lrnn_scan_number(number, at, scope->end);
    if (end == at)
        return lrnn_unexpected(scope, at, "a number");
    return isfinite(*number) ? end : refuse_value(scope, at, "this number is too large");
}

static const char *take_element(double *element, lrnn_value_slot *slot, const lrnn_scope *scope, const char *at) {
    at = lrnn_next_token(scope, at);
    if (*at != '?')
        return take_number(element, scope, at);
    *element = NAN;
    slot->value.has_gap = true;
    return at + 1;
}

/* Appends numbers, separated by commas, and returns the token after them. */
static const char *take_numbers(lrnn_value_slot *slot, const lrnn_scope *scope, const char *at) {
    for (;; at++) {
        double number;
        if (slot->elements.count == LRNN_MAX_VALUE_SIZE)
            return refuse_large_value(scope, at);
        if (lrnn_is_digit(*at) && at[1] == ',')
            number = *at++ - '0';
        else if (!(at = take_element(&number, slot, scope, at)))
            return NULL;
        if (!LRNN_PUSH(scope->heap, slot->elements, number))
            return NULL;
        at = lrnn_next_token(scope, at);
        if (*at != ',')
            return at;
    }
}

static const char *take_rows(lrnn_value_slot *slot, const lrnn_scope *scope, const char *at) {
    lrnn_shape *shape = &slot->value.shape;
    for (shape->rows = 1;; shape->rows++) {
        const char *row = lrnn_next_token(scope, at);
        if (!(at = take_mark(scope, row, '[', "'[', to open a row")) || !(at = take_numbers(slot, scope, at)) ||
            !(at = take_mark(scope, at, ']', "',' or ']'")))
            return NULL;
        if (shape->rows == 1)
            shape->cols = slot->elements.count;
        if (slot->elements.count != lrnn_size(*shape))
            return refuse_value(scope, row, "this row is not as long as the first");
        at = lrnn_next_token(scope, at);
        if (*at == ']')
            return at + 1;
        at += *at == ',';
    }
}

static const char *take_index(uint32_t *index, const lrnn_scope *scope, const char *at, uint32_t count) {
    double number;
    at = lrnn_next_token(scope, at);
    const char *end = take_number(&number, scope, at);
    if (!end)
        return NULL;
    if (number < 0 || number >= count || number != (uint32_t)number) {
        lrnn_fail_at(scope->heap, scope->chunk, at, "this index must be a whole number from 0 to %u", count - 1);
        return NULL;
    }
    *index = (uint32_t)number;
    return end;
}

static const char *take_sparse_entry(lrnn_value_slot *slot, const lrnn_scope *scope, const char *at, bool is_matrix) {
    const lrnn_shape shape = slot->value.shape;
    const bool is_enclosed = *at == '(';
    uint32_t row = 0, col = 0;
    at = take_index(&row, scope, at + is_enclosed, shape.rows);
    if (at && is_matrix && (at = take_mark(scope, at, ',', "',' and the index of a column")))
        at = take_index(&col, scope, at, shape.cols);
    if (!at || !(at = take_mark(scope, at, ':', "':' and a number")))
        return NULL;
    if (*at == '-')
        return refuse_value(scope, at - 1, "':-' is a neck: write ': -' before a negative number");
    at = take_element(&slot->elements.items[row * shape.cols + col], slot, scope, at);
    return at && is_enclosed ? take_mark(scope, at, ')', "')'") : at;
}

/* `bar` follows the sizes, which were read as elements. */
static const char *take_sparse(lrnn_value_slot *slot, const lrnn_scope *scope, const char *start, const char *bar) {
    const bool is_matrix = slot->elements.count == 2;
    const double rows = slot->elements.items[0], cols = is_matrix ? slot->elements.items[1] : 1;
    if (slot->elements.count > 2 || rows < 1 || cols < 1 || rows != floor(rows) || cols != floor(cols))
        return refuse_value(scope, start, "a sparse value starts with its length, or with its rows and columns");
    if (rows * cols > LRNN_MAX_VALUE_SIZE)
        return refuse_large_value(scope, start);
    slot->value.shape = (lrnn_shape){(uint32_t)rows, (uint32_t)cols};
    if (!LRNN_RESERVE(scope->heap, slot->elements, lrnn_size(slot->value.shape)))
        return NULL;
    memset(slot->elements.items, 0, lrnn_size(slot->value.shape) * sizeof(double));
    const char *at = lrnn_next_token(scope, bar + 1);
    if (*at == ']')
        return at + 1;
    while ((at = take_sparse_entry(slot, scope, at, is_matrix))) {
        at = lrnn_next_token(scope, at);
        if (*at != ',')
            return take_mark(scope, at, ']', "',' or ']'");
        at = lrnn_next_token(scope, at + 1);
    }
    return NULL;
}

static const char *take_brackets(lrnn_value_slot *slot, const lrnn_scope *scope, const char *at) {
    const char *const first = lrnn_next_token(scope, at + 1);
    if (*first == '[')
        return take_rows(slot, scope, first);
    if (!(at = take_numbers(slot, scope, first)))
        return NULL;
    if (*at == '|')
        return take_sparse(slot, scope, first, at);
    slot->value.shape = (lrnn_shape){slot->elements.count, 1};
    return take_mark(scope, at, ']', "',' or ']'");
}

static const char *fill_value_slot(lrnn_value_slot *slot, const lrnn_scope *scope, const char *at) {
    slot->elements.count = 0;
    slot->value = (lrnn_value){.shape = {1, 1}};
    double number;
    if (*at == '[')
        at = take_brackets(slot, scope, at);
    else if ((at = take_element(&number, slot, scope, at)) && !LRNN_PUSH(scope->heap, slot->elements, number))
        return NULL;
    slot->value.elements = slot->elements.items;
    return at;
}

static lrnn_value_slot *slot_for_text(lrnn_value_store *store, const char *text, uint32_t length) {
    uint64_t hash = 0, word;
    for (; length >= sizeof word; text += sizeof word, length -= sizeof word) {
        memcpy(&word, text, sizeof word);
        hash = lrnn_mix(hash, word);
    }
    for (word = 0; length > 0; length--)
        word = word << 8 | (unsigned char)*text++;
    return &store->remembered[(lrnn_mix(hash, word) >> 32) * LRNN_REMEMBERED_VALUES >> 32];
}

static bool remember_value(lrnn_heap *heap, lrnn_value_slot *slot, const lrnn_value_slot *read, const char *text,
                           uint32_t length) {
    if (!LRNN_RESERVE(heap, slot->text, length) || !LRNN_RESERVE(heap, slot->elements, lrnn_size(read->value.shape)))
        return false;
    memcpy(slot->text.items, text, length);
    slot->text.count = length;
    memcpy(slot->elements.items, read->value.elements, lrnn_size(read->value.shape) * sizeof(double));
    slot->value =
        (lrnn_value){.shape = read->value.shape, .elements = slot->elements.items, .has_gap = read->value.has_gap};
    return true;
}

static const char *take_bare_value(lrnn_value **value, lrnn_value_store *store, const lrnn_scope *scope,
                                   const char *at) {
    const size_t left = (size_t)(scope->end - at);
    const char *close =
        *at == '[' ? memchr(at, ']', left < LRNN_LONGEST_REMEMBERED ? left : LRNN_LONGEST_REMEMBERED) : NULL;
    *value = &store->other.value;
    if (!close)
        return fill_value_slot(&store->other, scope, at);
    const uint32_t length = (uint32_t)(close + 1 - at);
    lrnn_value_slot *slot = slot_for_text(store, at, length);
    if (slot->text.count != length || memcmp(slot->text.items, at, length) != 0) {
        const char *end = fill_value_slot(&store->other, scope, at);
        if (end != close + 1 || lrnn_size(store->other.value.shape) > LRNN_LONGEST_REMEMBERED)
            return end;
        if (!remember_value(scope->heap, slot, &store->other, at, length))
            return NULL;
    }
    *value = &slot->value;
    return close + 1;
}

const char *lrnn_scan_value(lrnn_value **value, lrnn_value_store *store, const lrnn_scope *scope, const char *at) {
    const bool is_enclosed = *at == '<';
    if (is_enclosed)
        at = lrnn_next_token(scope, at + 1);
    if (*at == '{' || *at == '$')
        return refuse_value(scope, at, "data holds only plain values: random and named weights belong in the template");
    at = take_bare_value(value, store, scope, at);
    return at && is_enclosed ? take_mark(scope, at, '>', "'>'") : at;
}

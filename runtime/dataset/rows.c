/* Tables: their checks, the order of their rows, and the reading of one row. */
#include "dataset/columns.h"

#include "base/text.h"
#include "data/reader.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { DIGIT_BITS = 11 };

/* ---- Adding a table ---- */

static uint32_t predicate_of(const lrnn_model *model, const lrnn_table *table) {
    for (uint32_t id = 0; id < model->predicate_count; id++) {
        const lrnn_predicate *predicate = &model->predicates[id];
        if (!predicate->is_internal && predicate->arity == table->arity &&
            strcmp(predicate->name, table->predicate) == 0)
            return id;
    }
    return LRNN_NONE;
}

static bool refuse_queries(const lrnn_columns *columns, const lrnn_table *table) {
    lrnn_nearest nearest = {.wanted = table->predicate, .wanted_arity = (uint32_t)table->arity};
    for (uint32_t id = 0; id < columns->model->predicate_count; id++)
        if (!columns->model->predicates[id].is_internal)
            lrnn_consider_name(&nearest, columns->model->predicates[id].name, columns->model->predicates[id].arity);
    if (!nearest.name)
        return lrnn_fail(&columns->heap->error, LRNN_BAD_INPUT, "the template has no '%.200s/%zu' to query",
                         table->predicate, table->arity);
    return lrnn_fail(&columns->heap->error, LRNN_BAD_INPUT,
                     "the template has no '%.200s/%zu' to query; did you mean '%s/%u'?", table->predicate, table->arity,
                     nearest.name, nearest.arity);
}

static bool check_table(const lrnn_columns *columns, const lrnn_column_table *entry, bool holds_queries) {
    const lrnn_table *table = &entry->table;
    lrnn_error *error = &columns->heap->error;
    if (table->row_count > INT32_MAX)
        return lrnn_fail(error, LRNN_BAD_INPUT, "the table of '%.200s' has over 2^31 rows", table->predicate);
    for (size_t row = 0; table->examples && row < table->row_count; row++)
        if (table->examples[row] < 0 || table->examples[row] > INT32_MAX)
            return lrnn_fail(error, LRNN_BAD_INPUT,
                             "row %zu of '%.200s' is for example %" PRId64 ", but they count from 0 to 2^31 - 1", row,
                             table->predicate, table->examples[row]);
    if (entry->predicate == LRNN_NONE)
        return !holds_queries || refuse_queries(columns, table);
    const uint32_t wanted = lrnn_size(columns->model->predicates[entry->predicate].shape);
    if (table->row_count == 0 || (table->values ? table->value_size == wanted : holds_queries || wanted == 1))
        return true;
    return lrnn_fail(error, LRNN_BAD_INPUT,
                     "a value of '%.200s/%zu' has %u element%s in the model, but %zu in the table", table->predicate,
                     table->arity, wanted, wanted == 1 ? "" : "s", table->values ? table->value_size : 0);
}

static void sort_by_digit(uint32_t *to, const uint32_t *from, const lrnn_table *table, uint32_t shift) {
    const uint32_t count = (uint32_t)table->row_count, mask = (1u << DIGIT_BITS) - 1;
    uint32_t starts[(1u << DIGIT_BITS) + 1] = {0};
    for (uint32_t i = 0; i < count; i++)
        starts[(table->examples[i] >> shift & mask) + 1]++;
    for (uint32_t digit = 1; digit <= mask; digit++)
        starts[digit] += starts[digit - 1];
    for (uint32_t i = 0; i < count; i++)
        to[starts[table->examples[from[i]] >> shift & mask]++] = from[i];
}

/* A radix sort, which keeps the order within an example. */
static bool order_rows(lrnn_column_table *entry, lrnn_heap *heap) {
    const lrnn_table *table = &entry->table;
    const uint32_t count = (uint32_t)table->row_count;
    bool is_sorted = true;
    int64_t bits = 0;
    for (uint32_t row = 0; table->examples && row < count; row++) {
        is_sorted &= row == 0 || table->examples[row - 1] <= table->examples[row];
        bits |= table->examples[row];
    }
    lrnn_words spare = {0};
    const bool has_memory = is_sorted || (LRNN_RESERVE(heap, entry->order, count) && LRNN_RESERVE(heap, spare, count));
    if (!is_sorted && has_memory) {
        for (uint32_t row = 0; row < count; row++)
            entry->order.items[row] = row;
        for (uint32_t shift = 0; bits >> shift; shift += DIGIT_BITS) {
            sort_by_digit(spare.items, entry->order.items, table, shift);
            memcpy(entry->order.items, spare.items, count * sizeof *spare.items);
        }
        entry->order.count = count;
    }
    LRNN_FREE(heap, spare);
    return has_memory;
}

bool lrnn_add_table(lrnn_columns *columns, const lrnn_table *table, bool holds_queries) {
    lrnn_column_tables *tables = holds_queries ? &columns->queries : &columns->facts;
    lrnn_column_table entry = {.table = *table, .predicate = predicate_of(columns->model, table)};
    if (check_table(columns, &entry, holds_queries) && order_rows(&entry, columns->heap) &&
        LRNN_PUSH(columns->heap, *tables, entry))
        return true;
    LRNN_FREE(columns->heap, entry.order);
    return false;
}

/* ---- Reading rows ---- */

static uint32_t first_place_from(const lrnn_column_table *table, int64_t example) {
    uint32_t first = 0, end = (uint32_t)table->table.row_count;
    while (first < end) {
        const uint32_t middle = first + (end - first) / 2;
        if (table->table.examples[lrnn_row_at(table, middle)] < example)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

lrnn_row_range lrnn_rows_of(const lrnn_column_table *table, uint32_t example, bool holds_queries) {
    if (!table->table.examples)
        return (lrnn_row_range){0, holds_queries && example > 0 ? 0 : (uint32_t)table->table.row_count};
    return (lrnn_row_range){first_place_from(table, example), first_place_from(table, (int64_t)example + 1)};
}

static uint32_t intern_integer(lrnn_grounder *grounder, int64_t number) {
    char text[24], *const end = text + sizeof text, *start = end;
    uint64_t size = number < 0 ? 0 - (uint64_t)number : (uint64_t)number;
    do
        *--start = (char)('0' + size % 10);
    while (size /= 10);
    if (number < 0)
        *--start = '-';
    return lrnn_intern(grounder, start, (uint32_t)(end - start));
}

static uint32_t intern_cell(lrnn_row_reader *reader, const lrnn_table *table, const lrnn_column *column, uint32_t row) {
    const int64_t number = column->numbers[row];
    if (!column->names)
        return intern_integer(reader->grounder, number);
    const char *name = (uint64_t)number < column->name_count ? column->names[number] : NULL;
    const size_t length = name ? strlen(name) : 0;
    if (name && length <= LRNN_MAX_NAME_LENGTH)
        return lrnn_intern(reader->grounder, name, (uint32_t)length);
    lrnn_fail(&reader->heap->error, LRNN_BAD_INPUT, "in row %u of '%.200s', argument %zu %s", row, table->predicate,
              (size_t)(column - table->arguments) + 1, name ? "has over 65535 bytes" : "is none of its column's names");
    return LRNN_NONE;
}

bool lrnn_read_row(uint32_t *constants, lrnn_row_reader *reader, const lrnn_table *table, uint32_t row) {
    for (size_t i = 0; i < table->arity; i++) {
        const lrnn_column *column = &table->arguments[i];
        const int64_t number = column->numbers[row];
        const size_t slot = ((uint64_t)number + ((uintptr_t)column->names >> 4)) % LRNN_REMEMBERED_CONSTANTS;
        if (reader->remembered[slot].stamp != reader->stamp || reader->remembered[slot].number != number ||
            reader->remembered[slot].names != column->names) {
            const uint32_t constant = intern_cell(reader, table, column, row);
            if (constant == LRNN_NONE)
                return false;
            reader->remembered[slot].number = number;
            reader->remembered[slot].names = column->names;
            reader->remembered[slot].stamp = reader->stamp;
            reader->remembered[slot].constant = constant;
        }
        constants[i] = reader->remembered[slot].constant;
    }
    return true;
}

const double *lrnn_row_values(lrnn_error *error, const lrnn_model *model, const lrnn_table *table, uint32_t row,
                              bool are_targets) {
    const double *values = table->values + (size_t)row * table->value_size;
    const double most = model->real_size == sizeof(float) ? FLT_MAX : DBL_MAX;
    bool fits = true;
    for (size_t i = 0; i < table->value_size; i++)
        fits &= fabs(values[i]) <= most || (are_targets && isnan(values[i]));
    if (fits)
        return values;
    lrnn_fail(error, LRNN_BAD_INPUT, "row %u of '%.200s' has a value that is not finite in this model's precision", row,
              table->predicate);
    return NULL;
}

static bool hash_unmentioned_row(lrnn_hasher *hasher, const lrnn_table *table, const uint32_t *constants,
                                 uint32_t row) {
    const lrnn_text name = {table->predicate, (uint32_t)strlen(table->predicate)};
    const double *values = table->values ? table->values + (size_t)row * table->value_size : NULL;
    return lrnn_hash_unmentioned_fact(hasher, name, constants, (uint32_t)table->arity, values,
                                      (uint32_t)table->value_size);
}

static bool state_table(lrnn_row_reader *reader, const lrnn_model *model, const lrnn_column_table *entry,
                        uint32_t example) {
    const lrnn_table *table = &entry->table;
    const lrnn_row_range range = lrnn_rows_of(entry, example, false);
    const bool has_values = table->values && entry->predicate != LRNN_NONE;
    const double *last = NULL;
    uint32_t constants[LRNN_MAX_ARITY], value = LRNN_TRUE;
    for (uint32_t place = range.first; place < range.end; place++) {
        const uint32_t row = lrnn_row_at(entry, place);
        if (has_values && (!last || memcmp(last, table->values + (size_t)row * table->value_size,
                                           table->value_size * sizeof *last) != 0)) {
            if (!(last = lrnn_row_values(&reader->heap->error, model, table, row, false)))
                return false;
            value = table->value_size == 1 && *last == 1 ? LRNN_TRUE
                                                         : lrnn_fact_value(reader->grounder, entry->predicate, last);
        }
        if (value == LRNN_NONE || !lrnn_read_row(constants, reader, table, row) ||
            !lrnn_state_fact(reader->grounder, entry->predicate, constants, (uint32_t)table->arity, value))
            return false;
        if (entry->predicate == LRNN_NONE && reader->hasher &&
            !hash_unmentioned_row(reader->hasher, table, constants, row))
            return false;
    }
    return true;
}

bool lrnn_state_rows(lrnn_row_reader *reader, const lrnn_columns *columns, uint32_t example) {
    reader->stamp++;
    if (!lrnn_begin_example(reader->grounder))
        return false;
    for (uint32_t i = 0; i < columns->facts.count; i++)
        if (!state_table(reader, columns->model, &columns->facts.items[i], example))
            return false;
    return true;
}

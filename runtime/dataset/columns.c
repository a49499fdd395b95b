/* Tables as a source for the driver: their checks, the order of their rows, and the reading of one row. */
#include "dataset/columns.h"

#include "base/text.h"
#include "dataset/bulk_facts.h"
#include "dataset/selection.h"
#include "dataset/storage.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { DIGIT_BITS = 11, EXAMPLES_PER_CHUNK = 16, EXAMPLES_PER_REPORT = 256 };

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
    if (!check_table(columns, &entry, holds_queries))
        return false;
    if (holds_queries) {
        if (table->row_count > INT32_MAX - columns->query_count)
            return lrnn_fail(&columns->heap->error, LRNN_NO_MEMORY, "a table needs more than %d entries", INT32_MAX);
        entry.first_query = columns->query_count;
    }
    if (order_rows(&entry, columns->heap) && LRNN_PUSH(columns->heap, *tables, entry)) {
        columns->query_count += holds_queries ? (uint32_t)table->row_count : 0;
        return true;
    }
    LRNN_FREE(columns->heap, entry.order);
    return false;
}

void lrnn_columns_free(lrnn_columns *columns) {
    lrnn_column_tables *kinds[] = {&columns->facts, &columns->queries};
    for (size_t kind = 0; kind < 2; kind++) {
        for (uint32_t i = 0; i < kinds[kind]->count; i++)
            LRNN_FREE(columns->heap, kinds[kind]->items[i].order);
        LRNN_FREE(columns->heap, *kinds[kind]);
    }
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

lrnn_text lrnn_name_of_cell(char room[LRNN_NUMERAL_BYTES], const lrnn_column *column, uint32_t row) {
    const int64_t number = column->numbers[row];
    if (column->names) {
        const char *name = (uint64_t)number < column->name_count ? column->names[number] : NULL;
        return (lrnn_text){name, name ? (uint32_t)strnlen(name, LRNN_MAX_NAME_LENGTH + 1) : 0};
    }
    char *const end = room + LRNN_NUMERAL_BYTES, *start = end;
    uint64_t size = number < 0 ? 0 - (uint64_t)number : (uint64_t)number;
    do
        *--start = (char)('0' + size % 10);
    while (size /= 10);
    if (number < 0)
        *--start = '-';
    return (lrnn_text){start, (uint32_t)(end - start)};
}

static uint32_t intern_cell(lrnn_row_reader *reader, const lrnn_table *table, const lrnn_column *column, uint32_t row) {
    char room[LRNN_NUMERAL_BYTES];
    const lrnn_text name = lrnn_name_of_cell(room, column, row);
    if (name.text && name.length <= LRNN_MAX_NAME_LENGTH)
        return lrnn_intern(reader->grounder, name.text, name.length);
    lrnn_fail(&reader->heap->error, LRNN_BAD_INPUT, "in row %u of '%.200s', argument %zu %s", row, table->predicate,
              (size_t)(column - table->arguments) + 1,
              name.text ? "has over 65535 bytes" : "is none of its column's names");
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

static bool refuse_values(lrnn_heap *heap, const lrnn_table *table, uint32_t row) {
    return lrnn_fail(&heap->error, LRNN_BAD_INPUT,
                     "row %u of '%.200s' has a value that is not finite in this model's precision", row,
                     table->predicate);
}

static bool state_table(lrnn_row_reader *reader, const lrnn_column_table *entry, uint32_t example) {
    const lrnn_table *table = &entry->table;
    lrnn_row_range range = lrnn_rows_of(entry, example, false);
    if (reader->bulk && !lrnn_state_rows_in_bulk(&range, reader->bulk, reader->grounder, entry))
        return false;
    uint32_t constants[LRNN_MAX_ARITY];
    lrnn_fact fact = {.predicate = entry->predicate,
                      .name = {table->predicate, (uint32_t)strlen(table->predicate)},
                      .constants = constants,
                      .arity = (uint32_t)table->arity,
                      .size = (uint32_t)table->value_size,
                      .value = LRNN_NONE};
    for (uint32_t place = range.first; place < range.end; place++) {
        const uint32_t row = lrnn_row_at(entry, place);
        const double *last = fact.elements;
        fact.elements = lrnn_values_of_row(table, row);
        if (last && memcmp(last, fact.elements, fact.size * sizeof *last) != 0)
            fact.value = LRNN_NONE;
        if (!lrnn_read_row(constants, reader, table, row))
            return false;
        if (!lrnn_load_fact(&fact, reader->grounder, reader->hasher))
            return refuse_values(reader->heap, table, row);
    }
    return true;
}

static bool state_tables(lrnn_row_reader *reader, const lrnn_columns *columns, uint32_t example) {
    reader->stamp++;
    for (uint32_t i = 0; i < columns->facts.count; i++)
        if (!state_table(reader, &columns->facts.items[i], example))
            return false;
    return true;
}

bool lrnn_state_rows(lrnn_row_reader *reader, const lrnn_columns *columns, uint32_t example) {
    return lrnn_begin_example(reader->grounder) && state_tables(reader, columns, example);
}

/* ---- Columns as a source. A thread's scratch is an lrnn_row_reader. ---- */

typedef struct {
    const lrnn_columns *columns;
    LRNN_ARRAY(uint64_t) examples; /* those that have queries, in order */
    uint32_t taken;
    lrnn_monitor *monitor;
} column_source;

static bool list_examples(column_source *source, lrnn_heap *heap) {
    for (uint32_t i = 0; i < source->columns->queries.count; i++) {
        const lrnn_column_table *entry = &source->columns->queries.items[i];
        for (uint32_t place = 0; place < entry->table.row_count; place++) {
            const uint64_t example =
                entry->table.examples ? (uint64_t)entry->table.examples[lrnn_row_at(entry, place)] : 0;
            const uint32_t count = source->examples.count;
            if ((count == 0 || source->examples.items[count - 1] != example) &&
                !LRNN_PUSH(heap, source->examples, example))
                return false;
        }
    }
    uint64_t *examples = source->examples.items;
    uint32_t kept = 0;
    lrnn_sort_keys(examples, source->examples.count);
    for (uint32_t i = 0; i < source->examples.count; i++)
        if (kept == 0 || examples[kept - 1] != examples[i])
            examples[kept++] = examples[i];
    source->examples.count = kept;
    return true;
}

static void next_column_chunk(void *user, lrnn_example_chunk *chunk, lrnn_heap *heap) {
    (void)heap;
    column_source *source = user;
    const uint32_t left = source->examples.count - source->taken;
    chunk->first = source->taken;
    chunk->count = left < EXAMPLES_PER_CHUNK ? left : EXAMPLES_PER_CHUNK;
    source->taken += chunk->count;
}

static bool report_columns(void *user, lrnn_error *error, uint32_t examples, size_t bytes) {
    (void)examples;
    (void)bytes;
    const column_source *source = user;
    lrnn_progress report = {.phase = LRNN_PHASE_LOADING};
    return source->taken % EXAMPLES_PER_REPORT ||
           lrnn_report_progress(source->monitor, error, &report, EXAMPLES_PER_REPORT);
}

static bool state_column_facts(void *user, const lrnn_example_chunk *chunk, uint32_t index, lrnn_loader *loader) {
    const column_source *source = user;
    lrnn_row_reader *reader = chunk->scratch;
    reader->heap = loader->heap;
    reader->grounder = loader->grounder;
    reader->hasher = loader->hasher;
    reader->bulk = loader->bulk;
    loader->number = (uint32_t)source->examples.items[chunk->first + index] + 1;
    return lrnn_begin_loading(loader) && state_tables(reader, source->columns, loader->number - 1);
}

static bool ask_row(lrnn_loader *loader, lrnn_row_reader *reader, const lrnn_column_table *entry, uint32_t row) {
    const lrnn_table *table = &entry->table;
    const double *target = lrnn_values_of_row(table, row);
    if (target && !lrnn_fits_model(loader->model, target, table->value_size, true))
        return refuse_values(loader->heap, table, row);
    uint32_t constants[LRNN_MAX_ARITY];
    if (!lrnn_read_row(constants, reader, table, row))
        return false;
    lrnn_query *query = lrnn_load_query(loader, entry->predicate, constants, entry->first_query + row);
    if (!query)
        return false;
    query->target = target;
    query->line = entry->first_query + row + 1;
    return true;
}

static bool ask_column_queries(void *user, const lrnn_example_chunk *chunk, uint32_t index, lrnn_loader *loader) {
    (void)index;
    const lrnn_column_tables *tables = &((const column_source *)user)->columns->queries;
    for (uint32_t i = 0; i < tables->count; i++) {
        const lrnn_row_range range = lrnn_rows_of(&tables->items[i], loader->number - 1, true);
        for (uint32_t place = range.first; place < range.end; place++)
            if (!ask_row(loader, chunk->scratch, &tables->items[i], lrnn_row_at(&tables->items[i], place)))
                return false;
    }
    return true;
}

static void name_example(lrnn_loader *loader) {
    char *message = loader->heap->error.message;
    const size_t length = strlen(message);
    snprintf(message + length, sizeof loader->heap->error.message - length, " (in example %u)", loader->number - 1);
}

static bool note_tables(lrnn_usage *usage, const lrnn_columns *columns, bool are_queries) {
    const lrnn_column_tables *tables = are_queries ? &columns->queries : &columns->facts;
    for (uint32_t i = 0; i < tables->count; i++) {
        const lrnn_table *table = &tables->items[i].table;
        const lrnn_text name = {table->predicate, (uint32_t)strlen(table->predicate)};
        const uint32_t index = lrnn_note_predicate(usage, columns->heap, NULL, name, (uint32_t)table->arity);
        if (index == LRNN_NONE)
            return false;
        lrnn_data_predicate *noted = &usage->predicates.items[index];
        noted->predicate = tables->items[i].predicate;
        noted->is_asked |= are_queries;
        if (!are_queries && table->row_count && !noted->first_fact.file)
            noted->first_fact = (lrnn_data_place){"<tables>", 0, i + 1};
    }
    return true;
}

static void keep_columns(lrnn_storage *storage, column_source *columns, lrnn_load_options options) {
    lrnn_example_source source = {.next_chunk = next_column_chunk,
                                  .state_facts = state_column_facts,
                                  .ask_queries = ask_column_queries,
                                  .place_failure = name_example,
                                  .scratch_size = sizeof(lrnn_row_reader),
                                  .user = columns,
                                  .most_chunks = 1 + columns->examples.count / EXAMPLES_PER_CHUNK};
    options.keeps_facts = false; /* the tables are there */
    options.progress = report_columns;
    options.progress_user = columns;
    columns->monitor->done = 0;
    columns->monitor->total = columns->examples.count;
    lrnn_keep_part(storage, &source, &options, NULL);
}

lrnn_dataset *lrnn_load_columns(const lrnn_columns *columns, const lrnn_load_options *options, lrnn_monitor *monitor) {
    lrnn_heap *heap = columns->heap;
    lrnn_storage *storage = lrnn_storage_new(heap, columns->model, NULL);
    if (!storage)
        return NULL;
    storage->dataset.columns = columns;
    column_source source = {.columns = columns, .monitor = monitor};
    list_examples(&source, heap);
    note_tables(&storage->usage, columns, false);
    note_tables(&storage->usage, columns, true);
    if (heap->error.status == LRNN_OK)
        keep_columns(storage, &source, *options);
    LRNN_FREE(heap, source.examples);
    return lrnn_publish_dataset(storage);
}

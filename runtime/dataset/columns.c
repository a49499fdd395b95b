#include "dataset/columns.h"

#include "base/threads.h"
#include "data/reader.h"
#include "dataset/selection.h"

#include <stdio.h>
#include <string.h>

enum { EXAMPLES_PER_TURN = 16, EXAMPLES_PER_REPORT = 256 };

typedef struct {
    lrnn_heap heap;
    lrnn_row_reader reader;
    lrnn_hasher hasher;
    lrnn_usage usage;
    lrnn_arena arena;
    lrnn_characters spelling;
    lrnn_words asked; /* the example's queries */
    uint32_t failure; /* the example that failed, or LRNN_NONE */
} column_worker;

/* Leaves the tables. */
static void unload(lrnn_columns *columns) {
    lrnn_heap *heap = columns->heap;
    LRNN_FREE(heap, columns->examples);
    LRNN_FREE(heap, columns->answers);
    lrnn_usage_free(&columns->usage, heap);
    lrnn_arena_free(heap, &columns->arena);
    *columns =
        (lrnn_columns){.heap = heap, .model = columns->model, .facts = columns->facts, .queries = columns->queries};
}

void lrnn_columns_free(lrnn_columns *columns) {
    unload(columns);
    lrnn_column_tables *kinds[] = {&columns->facts, &columns->queries};
    for (size_t kind = 0; kind < 2; kind++) {
        for (uint32_t i = 0; i < kinds[kind]->count; i++)
            LRNN_FREE(columns->heap, kinds[kind]->items[i].order);
        LRNN_FREE(columns->heap, *kinds[kind]);
    }
}

/* ---- The examples that have queries ---- */

static bool count_queries(lrnn_columns *columns) {
    size_t total = 0;
    for (uint32_t i = 0; i < columns->queries.count; i++) {
        columns->queries.items[i].first_query = (uint32_t)total;
        total += columns->queries.items[i].table.row_count;
    }
    columns->part.count = (uint32_t)total;
    return LRNN_RESERVE(columns->heap, columns->answers, total);
}

static bool list_examples(lrnn_columns *columns) {
    LRNN_ARRAY(uint64_t) numbers = {0};
    bool is_going = lrnn_grow(columns->heap, &numbers.items, &numbers.capacity, 1, sizeof *numbers.items);
    for (uint32_t i = 0; is_going && i < columns->queries.count; i++) {
        const lrnn_column_table *entry = &columns->queries.items[i];
        for (uint32_t place = 0; is_going && place < entry->table.row_count; place++) {
            const uint64_t number =
                entry->table.examples ? (uint64_t)entry->table.examples[lrnn_row_at(entry, place)] : 0;
            if (numbers.count == 0 || numbers.items[numbers.count - 1] != number)
                is_going = LRNN_PUSH(columns->heap, numbers, number);
        }
    }
    lrnn_sort_keys(numbers.items, numbers.count);
    for (uint32_t i = 0; is_going && i < numbers.count; i++)
        if (i == 0 || numbers.items[i] != numbers.items[i - 1])
            is_going =
                LRNN_PUSH(columns->heap, columns->examples, (lrnn_example){.number = (uint32_t)numbers.items[i] + 1});
    LRNN_FREE(columns->heap, numbers);
    return is_going;
}

/* ---- One example ---- */

static bool ask_row(lrnn_columns *columns, column_worker *worker, const lrnn_column_table *entry, uint32_t row,
                    uint32_t example) {
    lrnn_heap *heap = &worker->heap;
    const lrnn_predicate *predicate = &columns->model->predicates[entry->predicate];
    lrnn_query *query = &columns->answers.items[entry->first_query + row];
    *query = (lrnn_query){.example = example,
                          .output = worker->asked.count,
                          .size = lrnn_size(predicate->shape),
                          .predicate = entry->predicate,
                          .line = row};
    uint32_t constants[LRNN_MAX_ARITY];
    return (!entry->table.values ||
            (query->target = lrnn_row_values(&heap->error, columns->model, &entry->table, row, true))) &&
           lrnn_read_row(constants, &worker->reader, &entry->table, row) &&
           lrnn_spell_ground_atom(heap, &worker->spelling, worker->reader.grounder, predicate, constants) &&
           (query->text = lrnn_arena_copy(heap, &worker->arena, worker->spelling.items, worker->spelling.count + 1)) &&
           lrnn_ask(worker->reader.grounder, entry->predicate, constants) &&
           LRNN_PUSH(heap, worker->asked, entry->first_query + row);
}

static void note_underivable(const lrnn_columns *columns, column_worker *worker, uint32_t index) {
    const lrnn_query *query = &columns->answers.items[index];
    const lrnn_predicate *predicate = &columns->model->predicates[query->predicate];
    const lrnn_data_place place = {"<queries>", 0, index + 1};
    lrnn_query_sample *sample = lrnn_note_query(&worker->usage.underivable, place, index);
    if (!sample)
        return;
    sample->example = columns->examples.items[query->example].number;
    sample->arity = predicate->arity;
    sample->is_mentioned = true;
    snprintf(sample->name, sizeof sample->name, "%s", predicate->name);
    snprintf(sample->text, sizeof sample->text, "%s", query->text);
}

static bool load_example(lrnn_columns *columns, column_worker *worker, uint32_t index) {
    lrnn_example *example = &columns->examples.items[index];
    worker->asked.count = 0;
    if (!lrnn_state_rows(&worker->reader, columns, example->number - 1))
        return false;
    for (uint32_t i = 0; i < columns->queries.count; i++) {
        const lrnn_column_table *entry = &columns->queries.items[i];
        const lrnn_row_range range = lrnn_rows_of(entry, example->number - 1, true);
        for (uint32_t place = range.first; place < range.end; place++)
            if (!ask_row(columns, worker, entry, lrnn_row_at(entry, place), index))
                return false;
    }
    lrnn_grounder *grounder = worker->reader.grounder;
    if (!lrnn_hash_facts(&example->facts_hash, &worker->hasher, grounder))
        return false;
    const lrnn_network *network = lrnn_ground(grounder);
    if (!network)
        return false;
    example->form_hash = lrnn_hash_form(&worker->hasher, grounder);
    uint32_t count;
    const lrnn_answer *answers = lrnn_answers(grounder, &count);
    for (uint32_t i = 0; i < count; i++) {
        lrnn_query *query = &columns->answers.items[worker->asked.items[i]];
        query->is_derivable = answers[i].atom != LRNN_NONE;
        query->is_stated = lrnn_example_states(grounder, answers[i].atom);
        if (!query->is_derivable)
            note_underivable(columns, worker, worker->asked.items[i]);
    }
    lrnn_note_weights(&worker->usage, lrnn_network_schedule(network));
    example->network = lrnn_arena_copy(&worker->heap, &worker->arena, network, lrnn_network_bytes(network));
    return example->network != NULL;
}

/* ---- All examples ---- */

static bool note_tables(lrnn_columns *columns, const lrnn_grounder *grounder, bool are_queries) {
    const lrnn_column_tables *tables = are_queries ? &columns->queries : &columns->facts;
    for (uint32_t i = 0; i < tables->count; i++) {
        const lrnn_table *table = &tables->items[i].table;
        const lrnn_text name = {table->predicate, (uint32_t)strlen(table->predicate)};
        const uint32_t index =
            lrnn_note_predicate(&columns->usage, columns->heap, grounder, name, (uint32_t)table->arity);
        if (index == LRNN_NONE)
            return false;
        lrnn_data_predicate *noted = &columns->usage.predicates.items[index];
        noted->is_asked |= are_queries;
        if (!are_queries && table->row_count && !noted->first_fact.file)
            noted->first_fact = (lrnn_data_place){"<tables>", 0, i + 1};
    }
    return true;
}

static bool start_worker(column_worker *worker, const lrnn_columns *columns, const lrnn_load_options *options) {
    worker->heap.allocator = columns->heap->allocator;
    worker->reader.heap = worker->hasher.heap = &worker->heap;
    worker->reader.hasher = &worker->hasher;
    worker->failure = LRNN_NONE;
    worker->reader.grounder = lrnn_grounder_new(&worker->heap, columns->model, &options->grounder);
    return (worker->reader.grounder && lrnn_usage_init(&worker->usage, &worker->heap, columns->model)) ||
           lrnn_fail(&columns->heap->error, LRNN_NO_MEMORY, "out of memory");
}

static void retire_worker(column_worker *worker, lrnn_columns *columns) {
    if (columns->heap->error.status == LRNN_OK)
        lrnn_merge_usage(&columns->usage, columns->heap, &worker->usage, worker->reader.grounder);
    lrnn_arena_adopt(columns->heap, &columns->arena, &worker->heap, &worker->arena);
    lrnn_grounder_free(worker->reader.grounder);
    lrnn_hasher_free(&worker->hasher);
    lrnn_usage_free(&worker->usage, &worker->heap);
    LRNN_FREE(&worker->heap, worker->spelling);
    LRNN_FREE(&worker->heap, worker->asked);
}

typedef struct {
    lrnn_columns *columns;
    column_worker *workers;
    lrnn_monitor *monitor;
    lrnn_work_queue queue;
} column_job;

static void load_some_examples(void *user, uint32_t thread) {
    column_job *job = user;
    column_worker *worker = &job->workers[thread];
    for (uint32_t i, end; lrnn_take_items(&i, &end, &job->queue);) {
        for (; i < end; i++) {
            lrnn_progress report = {.phase = LRNN_PHASE_LOADING};
            if (!load_example(job->columns, worker, i) ||
                ((i + 1) % EXAMPLES_PER_REPORT == 0 &&
                 !lrnn_report_progress(job->monitor, &worker->heap.error, &report, EXAMPLES_PER_REPORT))) {
                worker->failure = i;
                return;
            }
        }
    }
}

/* Of several failures, that of the first example is reported, whichever thread met it. */
static void run_workers(lrnn_columns *columns, column_worker *workers, uint32_t count, lrnn_monitor *monitor) {
    column_job job = {columns, workers, monitor, {.count = columns->examples.count, .size = EXAMPLES_PER_TURN}};
    lrnn_run_threads(count, load_some_examples, &job);
    const column_worker *first = workers;
    for (uint32_t i = 1; i < count; i++)
        first = workers[i].failure < first->failure ? &workers[i] : first;
    if (first->failure != LRNN_NONE)
        lrnn_fail(&columns->heap->error, first->heap.error.status, "%s (in example %u)", first->heap.error.message,
                  columns->examples.items[first->failure].number - 1);
}

static void load_examples(lrnn_columns *columns, const lrnn_load_options *options, lrnn_monitor *monitor) {
    /* Embeddings get their places in the parameter block as they are met, which must be in the same order each time. */
    const uint32_t useful = columns->model->embedding_count ? 1 : 1 + columns->examples.count / EXAMPLES_PER_TURN;
    const uint32_t count = options->threads < useful ? options->threads : useful;
    column_worker *workers = lrnn_allocate(columns->heap, count * sizeof *workers);
    uint32_t started = 0;
    bool is_going = workers != NULL;
    while (is_going && started < count)
        is_going = start_worker(&workers[started++], columns, options);
    monitor->done = 0;
    monitor->total = columns->examples.count;
    if (is_going && note_tables(columns, workers->reader.grounder, false) &&
        note_tables(columns, workers->reader.grounder, true))
        run_workers(columns, workers, count, monitor);
    for (uint32_t i = 0; i < started; i++)
        retire_worker(&workers[i], columns);
    lrnn_release(columns->heap, workers, count * sizeof *workers);
}

bool lrnn_load_columns(lrnn_columns *columns, const lrnn_load_options *options, lrnn_monitor *monitor) {
    if (count_queries(columns) && list_examples(columns) &&
        lrnn_usage_init(&columns->usage, columns->heap, columns->model))
        load_examples(columns, options, monitor);
    if (columns->heap->error.status != LRNN_OK) {
        unload(columns);
        return false;
    }
    columns->dataset = (lrnn_dataset){.example_count = columns->examples.count,
                                      .query_count = columns->part.count,
                                      .part_count = 1,
                                      .examples = columns->examples.items,
                                      .queries = columns->answers.items,
                                      .parts = &columns->part,
                                      .underivable_count = columns->usage.underivable.count,
                                      .usage = &columns->usage};
    return true;
}

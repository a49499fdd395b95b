/* The design matrix of one target: a row for each query, and a sparse column for each candidate rule.
 *
 * An entry is 1 where the rule derives the row's atom, or the number of ways if the rule counts. A closed target's
 * other atoms are false. Those that some candidate derives get rows too, and the rest are only counted. */
#include "search/fit.h"

#include <math.h>

typedef struct {
    uint32_t row;
    float value;
} table_entry;

/* LRNN_NONE if the tuple has no row. */
static uint32_t first_row(const table *t, uint32_t tuple) {
    return (tuple < t->first_rows->len ? word_at(t->first_rows, tuple) : 0) - 1;
}

static uint32_t add_row(table *t, uint32_t tuple, double target_value, uint32_t fold) {
    const table_row row = {(float)target_value, fold, tuple, first_row(t, tuple), 1};
    g_array_set_size(t->first_rows, MAX(t->first_rows->len, t->s->data->tuples.entries.count));
    g_array_index(t->first_rows, uint32_t, tuple) = g_array_append_val(t->rows, row)->len;
    return t->rows->len - 1;
}

static bool counts_as_false(const table *t, uint32_t tuple) {
    return t->target->is_closed && example_of(t->s->data, tuple) < t->s->data->training_examples;
}

/* The standard deviation of the training targets, or of those in the validation files. It is 1 if they do not vary. */
static double spread_of(double *mean, const GArray *labels, bool validates) {
    double count = 0, squares = 0;
    *mean = 0;
    FOR_EACH_VALUE (query_label, label, labels) {
        const double deviation = label.validates == validates ? label.target - *mean : 0;
        count += label.validates == validates;
        *mean += deviation / MAX(count, 1);
        squares += deviation * (label.target - *mean);
    }
    return squares > 0 ? sqrt(squares / count) : 1;
}

static void clear_column(void *column) {
    g_free(((table_column *)column)->rows);
    g_free(((table_column *)column)->values);
}

static table *empty_table(search *s, const target *asked) {
    table *t = g_new(table, 1);
    *t = (table){.s = s, .target = asked, .spread = 1};
    t->rows = NEW_ARRAY(table_row);
    t->columns = NEW_ARRAY(table_column);
    g_array_set_clear_func(t->columns, clear_column);
    t->first_rows = g_array_new(false, true, sizeof(uint32_t));
    t->entries = NEW_ARRAY(table_entry);
    return t;
}

table *table_of_sample(search *s, const target *asked, const GArray *rows) {
    table *t = empty_table(s, asked);
    t->query_count = g_array_append_vals(t->rows, rows->data, rows->len)->len;
    return t;
}

table *table_new(search *s, const target *asked) {
    const listed_atoms *atoms = asked->atoms;
    table *t = empty_table(s, asked);
    t->query_count = atoms->tuples->len;
    if (s->task == LRNN_REGRESSION) {
        t->spread = spread_of(&t->mean, atoms->labels, false);
        t->held_out_variance = pow(spread_of(&(double){0}, atoms->labels, s->data->has_validation) / t->spread, 2);
    }
    for (uint32_t i = 0; asked->is_closed && i < s->data->training_examples; i++)
        t->rest += pow(word_at(s->data->constant_counts, i), atoms->arity);
    for (guint i = 0; i < t->query_count; i++) {
        const double wanted = label_at(atoms, i)->target;
        add_row(t, word_at(atoms->tuples, i), s->task == LRNN_REGRESSION ? (wanted - t->mean) / t->spread : wanted > 0,
                asked->folds[i]);
        t->rest = MAX(t->rest - counts_as_false(t, word_at(atoms->tuples, i)), 0);
        t->trained_count += is_trained(row_at(t, i), s->final_fold);
        t->trained_sum += is_trained(row_at(t, i), s->final_fold) ? row_at(t, i)->target : 0;
    }
    t->trained_count += t->rest;
    return t;
}

void table_free(table *t) {
    g_clear_pointer(&t->rivals, g_ptr_array_unref);
    g_clear_pointer(&t->patterns, g_array_unref);
    lrnn_names_free(&t->s->data->heap, &t->digests);
    g_array_unref(t->rows);
    g_array_unref(t->columns);
    g_array_unref(t->first_rows);
    g_array_unref(t->entries);
    g_free(t);
}

/* ---- Columns ---- */

static uint32_t add_false_row(table *t, uint32_t tuple) {
    const bool trains = counts_as_false(t, tuple);
    t->rest = MAX(t->rest - trains, 0);
    return add_row(t, tuple, 0, trains ? ALWAYS_TRAINED : UNTRAINED);
}

static void list_entries(table *t, const candidate *c) {
    g_array_set_size(t->entries, c->tuples->len + t->query_count);
    table_entry *entries = &g_array_index(t->entries, table_entry, 0);
    guint count = 0;
    for (guint i = 0; i < c->tuples->len; i++) {
        uint32_t row = first_row(t, word_at(c->tuples, i));
        if (row == LRNN_NONE && t->target->is_closed)
            row = add_false_row(t, word_at(c->tuples, i));
        for (; row != LRNN_NONE; row = row < t->query_count ? row_at(t, row)->next : LRNN_NONE)
            entries[count++] = (table_entry){row, c->counts ? g_array_index(c->counts, float, i) : 1};
    }
    g_array_set_size(t->entries, count);
}

static table_column column_of_entries(const table *t, const candidate *c, theory_size size) {
    const guint count = t->entries->len;
    table_column made = {c->clause, size, count, 0, g_new(uint32_t, count), c->counts ? g_new(float, count) : NULL};
    for (guint i = 0, back = count; i < count; i++) {
        const table_entry *entry = &g_array_index(t->entries, table_entry, i);
        const guint at = is_trained(row_at(t, entry->row), t->s->final_fold) ? made.trainable++ : --back;
        made.rows[at] = entry->row;
        if (made.values)
            made.values[at] = entry->value;
    }
    return made;
}

void add_column(table *t, const candidate *c) {
    list_entries(t, c);
    APPEND(table_column, t->columns, column_of_entries(t, c, (theory_size){0}));
}

uint32_t add_sample_column(table *t, const GArray *rows, const GArray *values) {
    table_column made = {.count = rows->len, .trainable = rows->len};
    made.rows = g_memdup2(rows->data, rows->len * sizeof *made.rows);
    made.values = values ? g_memdup2(values->data, rows->len * sizeof *made.values) : NULL;
    return g_array_append_val(t->columns, made)->len - 1;
}

static bool is_training_query(const table *t, uint32_t row) {
    return row < t->query_count && is_trained(row_at(t, row), t->s->final_fold);
}

static bool has_support(const table *t, const candidate *c) {
    FOR_EACH_VALUE (uint32_t, tuple, c->tuples)
        for (uint32_t row = first_row(t, tuple); row < t->query_count; row = row_at(t, row)->next)
            if (is_training_query(t, row))
                return true;
    return false;
}

/* The index of the column with these entries, or of the next new one. Validation must not tell columns apart, so only
 * training rows count. */
static uint32_t index_of_entries(table *t) {
    uint64_t digest = 0;
    FOR_EACH_VALUE (table_entry, entry, t->entries)
        if (is_trained(row_at(t, entry.row), t->s->final_fold))
            digest += lrnn_random_bits(&(lrnn_random){(uint64_t)entry.value << 32 | entry.row});
    return intern_digest(t->s->data, &t->digests, digest, 0);
}

void offer_column(table *t, const candidate *c, theory_size size) {
    if (!has_support(t, c))
        return;
    list_entries(t, c);
    const uint32_t index = index_of_entries(t);
    if (index < t->columns->len && column_at(t, index)->size.literals <= size.literals)
        return;
    if (index < t->columns->len)
        clear_column(&g_array_index(t->columns, table_column, index));
    g_array_set_size(t->columns, MAX(t->columns->len, index + 1));
    g_array_index(t->columns, table_column, index) = column_of_entries(t, c, size);
}

/* ---- Measures ---- */

rule_support support_of(const table *t, const table_column *c, uint32_t held_out) {
    rule_support support = {0};
    for (uint32_t i = 0; i < (c ? c->count : t->query_count); i++) {
        const uint32_t row = c ? c->rows[i] : i;
        const bool counts = row < t->query_count && is_trained(row_at(t, row), held_out);
        support.count += counts;
        support.true_count += counts && row_at(t, row)->target > 0;
    }
    return support;
}

bool speaks_for(const table *t, const table_column *c) {
    double sum = 0;
    for (uint32_t i = 0; i < c->count; i++)
        if (is_trained(row_at(t, c->rows[i]), t->s->final_fold))
            sum += value_at(c, i) * (row_at(t, c->rows[i])->target - t->trained_sum / t->trained_count);
    return sum > 0;
}

double merit_of_tuples(const table *t, const GArray *tuples) {
    const double all = t->trained_count, all_true = t->trained_sum;
    double held = 0, held_true = 0;
    FOR_EACH_VALUE (uint32_t, tuple, tuples) {
        uint32_t row = first_row(t, tuple);
        held += row >= t->query_count && counts_as_false(t, tuple);
        for (; row < t->query_count; row = row_at(t, row)->next) {
            held += is_training_query(t, row);
            held_true += is_training_query(t, row) ? row_at(t, row)->target : 0;
        }
    }
    const double spread = held * (1 - held / all);
    return spread > 0 ? 2 * (held_true - held * all_true / all) / sqrt(spread) : 0;
}

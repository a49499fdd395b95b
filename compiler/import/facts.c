/* Writes the rows as facts and queries:
 *
 *     1 churned(ann) :- customer(ann), 34 age(ann), city(ann,oslo),
 *         order(17), order_buyer(17,ann), placed(17,2023-07-01).
 *
 * A target's cells are written as queries. Only with a horizon are they also facts, each with the time from which it is
 * known. With times, all parts share one file of examples, so that no history is repeated. */
#include "import/import.h"

#include "base/format.h"
#include "base/text.h"
#include "data/folder.h"

/* A scaled number is near 1, so these are all the digits that a float could use. */
enum { DECIMALS = 6, DECIMAL_UNIT = 1000000, LARGEST_FIXED = 1000000000 };

typedef struct {
    database *db;
    GString *out;
    const char *separator;    /* before the next atom */
    const char *arguments[2]; /* that name the row being written; the second is NULL unless that is a pair */
} writer;

/* Appends a text. Most are a few bytes, for which a call into GLib or libc would be most of the cost. */
static inline void put(writer *w, const char *text) {
    GString *out = w->out;
    char *at = out->str + out->len;
    const char *const last = out->str + out->allocated_len - 1;
    while (*text && at < last)
        *at++ = *text++;
    *at = '\0';
    out->len = (gsize)(at - out->str);
    if (*text)
        g_string_append(out, text);
}

static void put_fixed(writer *w, double number) {
    char text[LRNN_NUMBER_BYTES], *at = text + sizeof text;
    const uint64_t units = (uint64_t)(fabs(number) * DECIMAL_UNIT + 0.5);
    uint32_t fraction = units % DECIMAL_UNIT, whole = (uint32_t)(units / DECIMAL_UNIT);
    *--at = '\0';
    if (fraction > 0) {
        int digits = DECIMALS;
        for (; fraction % 10 == 0; digits--)
            fraction /= 10;
        for (; digits > 0; digits--, fraction /= 10)
            *--at = (char)('0' + fraction % 10);
        *--at = '.';
    }
    do
        *--at = (char)('0' + whole % 10);
    while ((whole /= 10) > 0);
    if (number < 0 && units > 0)
        *--at = '-';
    put(w, at);
}

static void put_exact(writer *w, double number) {
    char text[LRNN_NUMBER_BYTES];
    lrnn_format_real(text, number, sizeof(double));
    put(w, text);
}

/* A missing element of a vector is the mean. */
static double element_at(const column *c, uint32_t row) {
    return stated(c, isnan(c->numbers[row]) ? c->mean : c->numbers[row]);
}

static void put_number(writer *w, const column *c, uint32_t row) {
    const double number = element_at(c, row);
    const bool is_scaled = c->is_scaled && (c->mean != 0 || c->scale != 1);
    if (fabs(number) < LARGEST_FIXED && (is_scaled || number == (int32_t)number))
        put_fixed(w, number);
    else
        put_exact(w, number);
}

static void start_atom(writer *w) {
    put(w, w->separator);
    w->separator = ", ";
}

static const char *parent_constant(const column *link, uint32_t row) {
    if (link->stand_ins && link->stand_ins[row])
        return link->stand_ins[row];
    return link->parent_rows[row] == NO_ROW ? NULL : link->parent->constants[link->parent_rows[row]];
}

static void name_row(writer *w, const char *first, const char *second) {
    w->arguments[0] = first;
    w->arguments[1] = second;
}

/* The row's arguments come first, then `last` unless it is NULL. */
static void put_atom(writer *w, const char *predicate, const char *last) {
    put(w, predicate);
    put(w, "(");
    put(w, w->arguments[0]);
    if (w->arguments[1]) {
        put(w, ",");
        put(w, w->arguments[1]);
    }
    if (last) {
        put(w, ",");
        put(w, last);
    }
    put(w, ")");
}

static void put_vector(writer *w, const table *t, uint32_t row) {
    uint32_t size = 0, filled = 0, position = 0;
    FOR_EACH (const column, c, t->columns) {
        size += is_numeric_feature(c);
        filled += is_numeric_feature(c) && element_at(c, row) != 0;
    }
    const bool is_sparse = filled < size / 4;
    start_atom(w);
    put(w, "[");
    if (is_sparse)
        g_string_append_printf(w->out, "%u|%s", size, filled ? "" : "0:0");
    const char *separator = "";
    FOR_EACH (const column, c, t->columns) {
        if (is_numeric_feature(c) && (!is_sparse || element_at(c, row) != 0)) {
            put(w, separator);
            if (is_sparse) {
                put_fixed(w, position);
                put(w, ":");
            }
            put_number(w, c, row);
            separator = ",";
        }
        position += is_numeric_feature(c);
    }
    put(w, "] ");
    put_atom(w, t->vector, NULL);
}

static void put_pixels(writer *w, const table *t, uint32_t row) {
    uint32_t position = 0;
    FOR_EACH (const column, c, t->columns) {
        if (is_numeric_feature(c) && !isnan(c->numbers[row])) {
            char place[LRNN_NUMBER_BYTES];
            snprintf(place, sizeof place, "%u,%u", position / t->image_width, position % t->image_width);
            start_atom(w);
            put_number(w, c, row);
            put(w, " ");
            put_atom(w, t->vector, place);
        }
        position += is_numeric_feature(c);
    }
}

/* A fact whose last argument is a date or a number. `date` is its spelling, if that is at hand. */
static void put_time(writer *w, const char *predicate, bool is_date, double time, const char *date) {
    char text[MAX(DATE_BYTES, LRNN_NUMBER_BYTES)], quoted[DATE_BYTES + 2] = "'";
    if (isnan(time))
        return;
    if (!is_date)
        lrnn_format_real(text, time, sizeof time);
    const char *spelling = !is_date ? text : date ? date : spell_date(text, time);
    if (strchr(spelling, ':')) {
        memcpy(g_stpcpy(quoted + 1, spelling), "'", sizeof "'");
        spelling = quoted;
    }
    start_atom(w);
    put_atom(w, predicate, spelling);
}

/* Each word comes with its bucket, by the 32-bit FNV-1a hash of its bytes. */
static void put_words(writer *w, const column *c, uint32_t row) {
    g_autoptr(GPtrArray) words = words_of(cell_at(c, row) ? cell_at(c, row) : "");
    FOR_EACH (const char, word, words) {
        uint32_t hash = 2166136261u;
        for (const char *at = word; *at; at++)
            hash = (hash ^ (unsigned char)*at) * 16777619u;
        const char *quote = lrnn_quote_of(word, strlen(word), LRNN_CONSTANT);
        g_autofree char *arguments = g_strdup_printf("%s%s%s,%u", quote, word, quote, hash % WORD_BUCKETS);
        start_atom(w);
        put_atom(w, c->predicate, arguments);
    }
}

static void put_known_targets(writer *w, uint32_t row) {
    const database *db = w->db;
    put_time(w, db->known_predicate, times_are_dates(db), db->target_table->times[row] + db->horizon, NULL);
    FOR_EACH (const column, target, db->targets) {
        if (isnan(value_at(target, row)))
            continue;
        start_atom(w);
        if (target->role == NUMBER) {
            put_number(w, target, row);
            put(w, " ");
        }
        put_atom(w, target->past_predicate,
                 target->role == NUMBER ? NULL : target->categories->pdata[target->class_of_code[target->codes[row]]]);
    }
}

static void put_cell(writer *w, const column *c, uint32_t row) {
    const char *last = NULL;
    if (c->role == DATETIME)
        put_time(w, c->predicate, true, c->numbers[row], cell_at(c, row));
    else if (c->role == WORDS)
        put_words(w, c, row);
    else if (c->role == LINK)
        last = parent_constant(c, row);
    else if (c->role == CATEGORY && c->codes[row] != NO_ROW)
        last = c->values->pdata[c->codes[row]];
    if (!last && (c->role != NUMBER || isnan(c->numbers[row])))
        return;
    start_atom(w);
    if (!last) {
        put_number(w, c, row);
        put(w, " ");
    }
    put_atom(w, c->predicate, last);
}

/* Writes the facts of the row last named. A stand-in for a missing row has no cells, and is NO_ROW. */
static void put_facts(writer *w, const table *t, uint32_t row) {
    start_atom(w);
    if (t->pair_counts && t->pair_counts[row] > 1)
        g_string_append_printf(w->out, "%u ", t->pair_counts[row]);
    put_atom(w, t->predicate, NULL);
    FOR_EACH (const column, c, t->columns)
        if (row != NO_ROW && c->predicate && !c->is_target)
            put_cell(w, c, row);
    const column *time = t->time;
    if (time)
        put_time(w, t->time_predicate, time->is_date, time->numbers[row], time->is_date ? cell_at(time, row) : NULL);
    if (w->db->known_predicate && t == w->db->target_table && has_any_target(w->db, row))
        put_known_targets(w, row);
    if (row != NO_ROW && t->vector)
        (t->image_width ? put_pixels : put_vector)(w, t, row);
    w->separator = ",\n    ";
    flush_output_if_full();
}

static void put_pair(writer *w, const table *t, uint32_t row) {
    name_row(w, parent_constant(t->ends[0], row), parent_constant(t->ends[1], row));
    if (!w->arguments[0] || !w->arguments[1] || (t->pair_counts && t->pair_counts[row] == 0))
        return;
    put_facts(w, t, row);
    FOR_EACH (const column, end, t->links) {
        if (end->stand_ins && end->stand_ins[row]) {
            name_row(w, end->stand_ins[row], NULL);
            put_facts(w, end->parent, end->parent_rows[row]);
        }
    }
}

static void put_row(writer *w, const table *t, uint32_t row) {
    if (t->ends[0]) {
        put_pair(w, t, row);
    } else {
        name_row(w, t->constants[row], NULL);
        put_facts(w, t, row);
    }
}

static void put_target(writer *w, const column *target, uint32_t row) {
    if (isnan(value_at(target, row))) {
        put(w, "?");
        return;
    }
    if (target->role == NUMBER) {
        put_exact(w, target->numbers[row]);
        return;
    }
    const uint32_t class = target->class_of_code[target->codes[row]];
    if (target->categories->len == 2)
        put(w, class ? "1" : "0");
    else
        g_string_append_printf(w->out, "[%u|%u:1]", target->categories->len, class);
}

static void put_query(writer *w, const column *target, uint32_t row) {
    start_atom(w);
    if (w->db->parts[row] != UNLABELLED) {
        put_target(w, target, row);
        put(w, " ");
    }
    name_row(w, target->table->constants[row], NULL);
    put_atom(w, target->predicate, NULL);
}

static void end_statement(writer *w) {
    put(w, ".\n");
    w->separator = "";
    flush_output_if_full();
}

/* New data goes into one file, with the targets that it has. */
static bool belongs_to(const database *db, uint32_t row, part p) {
    return db->options->like ? p == TRAIN : db->parts[row] == p;
}

static void put_body(writer *w, GArray *rows, uint32_t first) {
    w->separator = " :- ";
    walk_example(w->db, rows, first);
    FOR_EACH_VALUE (table_row, held, rows)
        put_row(w, held.table, held.row);
    end_statement(w);
}

/* The atom by which queries name the example of a row. */
static void put_example_name(writer *w, uint32_t row) {
    put(w, "example(");
    put_fixed(w, w->db->first_of_example[row] + 1);
    put(w, ")");
}

static void put_examples(writer *w, part p) {
    database *db = w->db;
    g_autoptr(GArray) rows = g_array_new(false, false, sizeof(table_row));
    for (uint32_t first = 0; first < db->target_table->row_count; first++) {
        for (uint32_t row = first; row != NO_ROW && db->first_of_example[first] == first;
             row = db->next_of_example[row])
            if (belongs_to(db, row, p))
                FOR_EACH (const column, target, db->targets)
                    put_query(w, target, row);
        if (*w->separator)
            put_body(w, rows, first);
    }
}

static void put_queries(writer *w, part p) {
    for (uint32_t row = 0; row < w->db->target_table->row_count; row++) {
        if (!belongs_to(w->db, row, p))
            continue;
        FOR_EACH (const column, target, w->db->targets) {
            if (!w->db->keeps_one) {
                put_example_name(w, row);
                w->separator = " :- ";
            }
            put_query(w, target, row);
            end_statement(w);
        }
    }
}

static void write_all_rows(database *db) {
    writer w = {.db = db, .out = open_output("examples.txt"), .separator = ""};
    FOR_EACH (const table, t, db->tables)
        for (uint32_t row = 0; row < t->row_count; row++)
            put_row(&w, t, row);
    end_statement(&w);
    flush_output();
}

static void write_histories(database *db) {
    writer w = {.db = db, .out = open_output("examples.txt"), .separator = ""};
    g_autoptr(GArray) rows = g_array_new(false, false, sizeof(table_row));
    for (uint32_t first = 0; first < db->target_table->row_count; first++) {
        if (db->first_of_example[first] == first) {
            put_example_name(&w, first);
            put_body(&w, rows, first);
        }
    }
    flush_output();
}

/* For the trainer, whose folds go forward in time. */
static void write_cutoffs(database *db) {
    const table *top = db->target_table;
    writer w = {.db = db, .out = open_output(LRNN_CUTOFFS_FILE)};
    for (uint32_t row = 0; row < top->row_count; row++) {
        put_exact(&w, top->times[row]);
        put(&w, "\t");
        put(&w, top->constants[row]);
        put(&w, "\n");
        flush_output_if_full();
    }
    flush_output();
}

void write_data(database *db) {
    const bool is_split = db->options->splits || db->options->parts || db->options->split_at;
    const bool shares_examples = db->keeps_one || db->has_times;
    if (shares_examples)
        (db->keeps_one ? write_all_rows : write_histories)(db);
    if (db->has_times)
        write_cutoffs(db);
    for (part p = TRAIN; p < PART_COUNT; p++) {
        uint32_t count = 0;
        for (uint32_t row = 0; row < db->target_table->row_count; row++)
            count += belongs_to(db, row, p);
        if (count == 0)
            continue;
        const char *name = part_file(p, shares_examples ? "Queries" : "Examples", is_split);
        writer w = {.db = db, .out = open_output(name), .separator = ""};
        (shares_examples ? put_queries : put_examples)(&w, p);
        flush_output();
        report_part(name, count * db->targets->len);
    }
}

/* The starter's rules that turn the cells of a row into one vector: the sum of a learned vector for each cell.
 *
 * Facts hold what the tables hold, and these rules carry the scales. So a predictor takes raw values. A number becomes
 * a few soft steps, one between each two quantiles of its column. That is a scale of ranks, which no skew or outlier
 * upsets, and a learned vector for each bin. One wide step more keeps the sizes of the numbers:
 *
 *     age_code(X) :- <[0.025, 0.2, 0.1]> age(X), <[-1, -5, -4]>. [transformation=tanh]
 *     {32,3} customer_state(X) :- <0.3> age_code(X). */
#include "import/starter.h"

enum { STEPS = 7, MOST_SAMPLED = 100000, WIDE_STEP = 3, FEW_ROWS = 20, DAYS_IN_YEAR = 365 };

/* A row has many cells, so each starts small, and moves in small steps. */
static const double CODE_FACTOR = 0.3, CATEGORY_FACTOR = 0.5, KEY_FACTOR = 0.3;

static void add_input(const starter *s, const char *predicate, const column *c, const char *aspect, const char *value) {
    const char *name = aspect ? text_of("%s (%s)", c->name, aspect) : c->name;
    APPEND(model_input, s->db->inputs, {predicate, c->table, name, c->table->ends[0] ? 2 : 1, value, NULL});
}

/* ---- Numbers ---- */

GArray *new_numbers(void) {
    return keep(g_array_new(false, false, sizeof(double)));
}

static int compare_numbers(const void *a, const void *b) {
    return ORDER(*(const double *)a, *(const double *)b);
}

/* A value that repeats, such as a common 0, takes only one edge. Returns how many there are. */
static uint32_t find_edges(double *edges, const double *sorted, uint32_t count) {
    enum { TAIL = 200 }; /* so many times as many lie inside the outer edges as beyond each */
    uint32_t found = 0;
    for (uint32_t at = count / TAIL, last = count - count / TAIL - 1; count > 0;) {
        edges[found++] = sorted[at];
        while (at < last && sorted[at + 1] == edges[found - 1])
            at++;
        if (at == last || found > STEPS)
            break;
        at += MAX(1, (last - at) / (STEPS + 1 - found));
    }
    return found;
}

static double deviation_of(double *mean, const double *numbers, uint32_t count) {
    double sum = 0, squares = 0;
    for (uint32_t i = 0; i < count; i++) {
        sum += numbers[i] - numbers[0];
        squares += (numbers[i] - numbers[0]) * (numbers[i] - numbers[0]);
    }
    *mean = count > 0 ? numbers[0] + sum / count : 0;
    const double variance = count > 0 ? squares / count - sum * sum / count / count : 0;
    return variance > 0 ? sqrt(variance) : fmax(1, fabs(*mean));
}

/* Rounded to what the template shows, so that the offset fits it. */
static double rounded_gain(double width) {
    return g_ascii_strtod(text_of("%.4g", 1 / fmax(width, 1e-30)), NULL);
}

/* Without `has_bins`, there is only the wide step. */
static void read_steps(starter *s, const char *head, const char *source, const char *arguments, GArray *numbers,
                       model_input input, bool has_bins) {
    g_array_sort(numbers, compare_numbers);
    double edges[STEPS + 1], mean;
    const uint32_t edge_count = has_bins ? find_edges(edges, (const double *)numbers->data, numbers->len) : 0;
    double gain = rounded_gain(WIDE_STEP * deviation_of(&mean, (const double *)numbers->data, numbers->len));
    g_autoptr(GString) gains = g_string_new(text_of("%.4g", gain));
    g_autoptr(GString) offsets = g_string_new(text_of("%.7g", 0 - gain * mean));
    for (uint32_t i = 1; i < edge_count; i++) {
        gain = rounded_gain((edges[i] - edges[i - 1]) / 2);
        g_string_append_printf(gains, ", %.4g", gain);
        g_string_append_printf(offsets, ", %.7g", 0 - gain * (edges[i] + edges[i - 1]) / 2);
    }
    input.predicate = NAME(s, "%s_code", source);
    input.value = "input";
    g_array_append_val(s->db->inputs, input);
    PRINT(s, "%s(%s) :- <[%s]> %s(%s), <[%s]>. [transformation=tanh]\n", input.predicate, arguments, gains->str, source,
          arguments, offsets->str);
    PRINT(s, "{%d,%u} %s :- <%g> %s(%s).\n", WIDTH, MAX(edge_count, 1), head, CODE_FACTOR, input.predicate, arguments);
}

void read_ranks(starter *s, const char *head, const char *source, const char *arguments, GArray *numbers,
                model_input input) {
    read_steps(s, head, source, arguments, numbers, input, true);
}

static bool is_sampled(const table *t, uint32_t row) {
    return t->is_training[row] && row % (t->row_count / MOST_SAMPLED + 1) == 0;
}

static bool has_gaps(const column *c) {
    for (uint32_t row = 0; row < c->table->row_count; row++)
        if (c->table->is_training[row] && isnan(value_at(c, row)))
            return true;
    return false;
}

/* `absent` is a literal that holds unless the cell is a gap. */
static void read_gap(starter *s, const char *head, const column *c, const char *predicate, const char *absent) {
    const char *arguments = arguments_of(c->table), *gap = NAME(s, "%s_gap", predicate);
    PRINT(s, "%s(%s) :- %s(%s), !%s.\n", gap, arguments, c->table->predicate, arguments, absent);
    PRINT(s, "{%d} %s :- %s(%s).\n", WIDTH, head, gap, arguments);
    add_input(s, gap, c, NULL, "empty");
}

/* history.c reads the dates of a row above the target's as ages at the cut-off. */
static bool is_above_target(const starter *s, const table *t) {
    FOR_EACH (const route, r, s->db->routes)
        if (r->table == t && r->downs == 0)
            return true;
    return false;
}

static bool holds_only_years(const table *t, const double *numbers) {
    enum { FIRST_YEAR = 1700, LAST_YEAR = 2200 };
    for (uint32_t row = 0; row < t->row_count; row++)
        if (t->is_training[row] && (numbers[row] < FIRST_YEAR || numbers[row] > LAST_YEAR))
            return false;
    return true;
}

bool is_year(const starter *s, const column *c) {
    const table *top = s->db->target_table;
    return s->db->has_times && !times_are_dates(s->db) && is_numeric_feature(c) && c->predicate && !c->is_scaled &&
           strstr(c->word, "year") && is_above_target(s, c->table) && holds_only_years(c->table, c->numbers) &&
           holds_only_years(top, top->times);
}

/* A flag, and with --no-scale any number, is taken as it is. */
static void read_number_column(starter *s, const char *head, const column *c, const char *predicate) {
    const char *arguments = arguments_of(c->table);
    GArray *numbers = new_numbers();
    for (uint32_t row = 0; row < c->table->row_count; row++)
        if (is_sampled(c->table, row) && !isnan(c->numbers[row]))
            APPEND(double, numbers, stated(c, c->numbers[row]));
    if (c->mean == 0 && c->scale == 1) {
        PRINT(s, "{%d} %s :- %s(%s).\n", WIDTH, head, predicate, arguments);
        add_input(s, predicate, c, NULL, "own");
    } else if (!is_year(s, c)) {
        const model_input input = {NULL, c->table, c->name, c->table->ends[0] ? 2 : 1, NULL, c->is_scaled ? c : NULL};
        read_ranks(s, head, predicate, arguments, numbers, input);
    }
    if (has_gaps(c) && !c->is_target)
        read_gap(s, head, c, predicate, text_of("%s(%s)", predicate, arguments));
}

static void read_pixels(starter *s, const char *head, const table *t) {
    double gain = 1;
    FOR_EACH (const column, c, t->columns)
        gain = is_numeric_feature(c) && !c->is_scaled ? 1 / c->scale : gain;
    const char *place = NAME(s, "embed_place");
    PRINT(s, "{%d} @%s(Row,Column) :- *%s(_,Row,Column).\n", WIDTH, place, t->vector);
    PRINT(s, "<%.6g> %s :- %s(X,Row,Column) * %s(Row,Column). [aggregation=sum]\n", gain, head, t->vector, place);
    APPEND(model_input, s->db->inputs, {t->vector, t, "pixels", 1, "own", NULL});
}

/* So many numbers are only standardised. Flags stay as they are, and so stay sparse. */
static void read_vector(starter *s, const char *head, const table *t) {
    g_autoptr(GString) gains = g_string_new(NULL);
    g_autoptr(GString) offsets = g_string_new(NULL);
    bool needs_scaling = false;
    FOR_EACH (const column, c, t->columns) {
        if (!is_numeric_feature(c))
            continue;
        const double gain = c->is_scaled ? 1 : rounded_gain(c->scale), offset = 0 - gain * stated(c, c->mean);
        g_string_append_printf(gains, "%s%.4g", gains->len ? ", " : "", gain);
        g_string_append_printf(offsets, "%s%.7g", offsets->len ? ", " : "", offset);
        needs_scaling |= gain != 1 || offset != 0;
    }
    const char *arguments = arguments_of(t), *vector = t->vector;
    if (needs_scaling) {
        const char *gain = NAME(s, "%s_gain", t->vector);
        vector = NAME(s, "%s_code", t->vector);
        PRINT(s, "<[%s]> %s.\n%s/%d [shape=%u]\n", gains->str, gain, t->vector, t->ends[0] ? 2 : 1,
              count_numeric_features(t));
        PRINT(s, "%s(%s) :- %s(%s) * %s, <[%s]>.\n", vector, arguments, t->vector, arguments, gain, offsets->str);
    }
    PRINT(s, "{%d,%u} %s :- %s(%s).\n", WIDTH, count_numeric_features(t), head, vector, arguments);
    APPEND(model_input, s->db->inputs, {vector, t, "numbers", t->ends[0] ? 2 : 1, NULL, NULL});
}

/* ---- Names ---- */

/* The last argument of `predicate` is one of the categories. */
static void read_listed(starter *s, const char *head, const char *predicate, const char *arguments,
                        const GPtrArray *categories) {
    const char *vector = NAME(s, "%s_vector", predicate);
    PRINT(s, "<%g> %s :- %s(%s,V) * %s(V).\n", CATEGORY_FACTOR, head, predicate, arguments, vector);
    FOR_EACH (const char, category, categories)
        PRINT(s, "%s{%d} %s(%s).%s", category_at % 3 ? " " : "    ", WIDTH, vector, category,
              category_at % 3 == 2 || category_at + 1 == categories->len ? "\n" : "");
}

/* Defines a vector for each V of the literal. It starts at zero, which is also what a new V gets. */
static const char *new_embedding(starter *s, const char *name, const char *literal) {
    const char *embedding = NAME(s, "embed_%s", name);
    PRINT(s, "[%d| 0: 0] @%s(V) :- *%s.\n", WIDTH, embedding, literal);
    return embedding;
}

static void read_category(starter *s, const char *head, const column *c) {
    const char *arguments = arguments_of(c->table);
    if (c->is_embedded) {
        const char *embedding =
            new_embedding(s, c->predicate, text_of("%s(%s,V)", c->predicate, c->table->ends[0] ? "_,_" : "_"));
        PRINT(s, "%s :- %s(%s,V) * %s(V).\n", head, c->predicate, arguments, embedding);
    } else if (c->categories->len > 0) {
        read_listed(s, head, c->predicate, arguments, c->categories);
    }
    add_input(s, c->predicate, c, NULL, "argument");
}

static void read_words(starter *s, const char *head, const column *c) {
    const char *embedding =
        new_embedding(s, c->predicate, text_of("%s(%s,_,V)", c->predicate, c->table->ends[0] ? "_,_" : "_"));
    PRINT(s, "%s :- %s(%s,_,V) * %s(V). [aggregation=sum]\n", head, c->predicate, arguments_of(c->table), embedding);
    add_input(s, c->predicate, c, NULL, "argument");
}

/* The key of a row that many examples look up, such as a product, means the same in all. That of a node within one
 * graph does not. */
static bool has_recurring_key(const starter *s, const table *t) {
    FOR_EACH (const route, r, s->db->routes) {
        if (r->table != t)
            continue;
        uint32_t rows = 0;
        for (uint32_t row = 0; r->link && row < r->link->table->row_count; row++)
            rows += r->link->table->is_training[row];
        return t->key && !t->key->is_date && !t->time && rows >= FEW_ROWS && !r->is_down &&
               fan_out_of(r->link) >= LEAST_RECURRENCE;
    }
    return false;
}

static void read_key(starter *s, const char *head, const table *t) {
    const char *embedding = new_embedding(s, t->predicate, text_of("%s(V)", t->predicate));
    PRINT(s, "<%g> %s :- %s(X).\n", KEY_FACTOR, head, embedding);
    add_input(s, embedding, t->key, NULL, NULL);
}

/* ---- Dates ---- */

typedef enum { WEEKDAY, MONTH, HOUR, CYCLE_COUNT } cycle;

/* The rules count days from a Monday, and for months from a 1 March that follows a leap day. */
static const struct {
    const char *name, *formula;
} cycles[] = {
    [WEEKDAY] = {"weekday", "V = (T + 719162) // 1 mod 7 + 1"},
    [MONTH] = {"month", "D = ((T + 756008) // 1 * 4 + 3) mod 1461 // 4, V = ((5 * D + 2) // 153 + 2) mod 12 + 1"},
    [HOUR] = {"hour", "V = ((T + 719162) * 24 + 0.00001) // 1 mod 24"}};

static uint32_t place_in_cycle(cycle kind, double days) {
    enum { MONDAY_TO_1970 = 719162 };
    char text[DATE_BYTES];
    if (kind == MONTH)
        return (uint32_t)g_ascii_strtoull(spell_date(text, days) + strlen("2023-"), NULL, 10);
    const double since_monday = fmax(0, days + MONDAY_TO_1970);
    return kind == WEEKDAY ? (uint32_t)since_monday % 7 + 1 : (uint32_t)(since_monday * 24 + 0.00001) % 24;
}

/* `body` gives the row X its date T. */
static void read_cycle(starter *s, const char *head, const column *c, const char *name, const char *body, cycle kind,
                       const GArray *dates) {
    uint32_t seen = 0;
    FOR_EACH_VALUE (double, days, dates)
        seen |= 1u << place_in_cycle(kind, days);
    GPtrArray *places = new_list();
    for (uint32_t place = 0; seen >> place; place++)
        if (seen >> place & 1)
            g_ptr_array_add(places, (void *)text_of_count(place));
    if (places->len < 2)
        return;
    const char *predicate = NAME(s, "%s_%s", name, cycles[kind].name);
    PRINT(s, "%s(X,V) :- %s, %s.\n", predicate, body, cycles[kind].formula);
    read_listed(s, head, predicate, "X", places);
    add_input(s, predicate, c, cycles[kind].name, "argument");
}

/* Where a time lies in the whole span. A rule gives the distance from the middle, as a float has few digits.
 * A cut-off gives only a trend, since its bins would learn periods that never return. */
static void read_position(starter *s, const char *head, const column *c, const char *name, const char *body,
                          GArray *times) {
    char text[DATE_BYTES];
    const double middle = floor(g_array_index(times, double, times->len / 2));
    GArray *distances = new_numbers();
    FOR_EACH_VALUE (double, time, times)
        APPEND(double, distances, time - middle);
    const char *zero = c->is_date ? text_of("%s", spell_date(text, middle)) : text_of("%.0f", middle);
    const char *predicate = NAME(s, "%s_position", name);
    PRINT(s, "%s(X) :- %s, D = T - %s, @add_eval(D,0).\n", predicate, body, constant_for(zero));
    const model_input input = {.table = c->table,
                               .column = text_of("%s (%ssince %s)", c->name, c->is_date ? "days " : "", zero),
                               .row_arguments = 1};
    read_steps(s, head, predicate, "X", distances, input, c != c->table->time);
}

/* The month of a table's time is worth learning only if training sees it come round. */
static void read_date(starter *s, const char *head, const column *c, const char *name) {
    const char *body = text_of("*%s(X,T)", name);
    GArray *times = new_numbers();
    for (uint32_t row = 0; row < c->table->row_count; row++)
        if (is_sampled(c->table, row) && !isnan(c->numbers[row]))
            APPEND(double, times, c->numbers[row]);
    if (times->len == 0)
        return;
    g_array_sort(times, compare_numbers);
    read_position(s, head, c, name, body, times);
    const double span = g_array_index(times, double, times->len - 1) - g_array_index(times, double, 0);
    for (cycle kind = WEEKDAY; kind < CYCLE_COUNT && c->is_date; kind++)
        if (kind != MONTH || c != c->table->time || span > DAYS_IN_YEAR)
            read_cycle(s, head, c, name, body, kind, times);
}

/* Another date of a row that has a time. One that is later than the row is not known with it: see history.c. */
static void read_age(starter *s, const char *head, const column *c) {
    const table *t = c->table;
    GArray *ages = new_numbers();
    bool has_unknown = false;
    for (uint32_t row = 0; row < t->row_count; row++) {
        has_unknown |= t->is_training[row] && !(c->numbers[row] <= t->times[row]);
        if (is_sampled(t, row) && c->numbers[row] <= t->times[row])
            APPEND(double, ages, t->times[row] - c->numbers[row]);
    }
    if (ages->len == 0)
        return;
    const char *age = NAME(s, "%s_age", c->predicate);
    PRINT(s, "%s(X) :- *%s(X,D), *%s(X,T), D <= T, A = T - D, @add_eval(A,0).\n", age, c->predicate, t->time_predicate);
    const model_input input = {
        .table = t, .column = text_of("%s (days before %s)", c->name, t->time->name), .row_arguments = 1};
    read_ranks(s, head, age, "X", ages, input);
    if (has_unknown)
        read_gap(s, head, c, age, text_of("%s(X)", age));
}

static void read_date_column(starter *s, const char *head, const column *c) {
    const bool has_dated_rows = s->db->has_times && times_are_dates(s->db);
    if (has_dated_rows && c->table->time) {
        read_age(s, head, c);
    } else if (!has_dated_rows || !is_above_target(s, c->table)) {
        read_date(s, head, c, c->predicate);
        if (has_gaps(c))
            read_gap(s, head, c, c->predicate, text_of("%s(X,_)", c->predicate));
    }
}

/* ---- A row ---- */

void read_cells(starter *s, const char *head, const table *t) {
    PRINT(s, "{%d} %s :- %s(%s).\n", WIDTH, head, t->predicate, arguments_of(t));
    FOR_EACH (const column, c, t->columns) {
        if (c->is_target || !c->predicate)
            continue;
        if (c->role == NUMBER)
            read_number_column(s, head, c, c->predicate);
        else if (c->role == CATEGORY)
            read_category(s, head, c);
        else if (c->role == WORDS)
            read_words(s, head, c);
        else if (c->role == DATETIME)
            read_date_column(s, head, c);
    }
    if (t->time && t == s->db->target_table)
        read_date(s, head, t->time, t->time_predicate);
    if (t->vector)
        (t->image_width ? read_pixels : read_vector)(s, head, t);
    if (has_recurring_key(s, t))
        read_key(s, head, t);
}

void read_past_target(starter *s, const char *head, const column *target) {
    if (target->role == NUMBER) {
        read_number_column(s, head, target, target->past_predicate);
    } else {
        read_listed(s, head, target->past_predicate, "X", target->categories);
        add_input(s, target->past_predicate, target, NULL, "argument");
    }
}

/* Decides which column is each table's time, and from when on each row can be seen.
 *
 * The time of a target's row is its cut-off. The rows that it refers to are visible up to and including the cut-off,
 * and all others only if they are strictly earlier. A row without a time is hidden when a row that it refers to is, so
 * it inherits the latest of their times. A time that is not known is +INFINITY: it may lie in the future.
 *
 * The starter's rules apply all this (history.c). The importer needs it only to fit scales to what training can see. */
#include "import/import.h"

/* ---- Finding the times that no option names ---- */

/* The column that gives the cut-offs, or one like it if they are inherited. NULL while there are none. */
static const column *cutoff_column(const database *db) {
    const table *top = db->target_table;
    return top->time ? top->time : top->times ? any_time(db) : NULL;
}

/* Where the cut-off is a number, only a column of its name can be compared with it. */
static bool could_be_time(const column *c, const column *cutoff) {
    if (cutoff && !cutoff->is_date)
        return strcmp(c->folded_name, cutoff->folded_name) == 0 && c->role == UNDECIDED;
    return c->is_date;
}

static GPtrArray *possible_times(const table *t, const column *cutoff) {
    GPtrArray *found = new_list();
    FOR_EACH (column, c, t->columns)
        if (could_be_time(c, cutoff))
            g_ptr_array_add(found, c);
    return found;
}

static const char *options_for(const GPtrArray *columns) {
    GString *text = keep(g_string_new(NULL));
    FOR_EACH (const column, c, columns)
        g_string_append_printf(text, "%s--time %s", c_at ? " or " : "", for_shell(full_name(c)));
    return text->str;
}

typedef struct {
    const database *db;
    GHashTable *later; /* the tables with a time from after a cut-off that reaches them */
} later_search;

/* `negated` has, for each row, minus the earliest cut-off that reaches it. */
static void find_later(const later_search *search, const route *r, const double *negated) {
    const GPtrArray *columns = r->before ? possible_times(r->table, cutoff_column(search->db)) : new_list();
    FOR_EACH (column, c, columns) {
        if (!c->numbers)
            read_numbers(search->db, c);
        for (uint32_t row = 0; row < r->table->row_count; row++)
            if (r->downs > 0 && r->table != search->db->target_table ? c->numbers[row] >= -negated[row]
                                                                     : c->numbers[row] > -negated[row])
                g_hash_table_add(search->later, r->table);
    }
    FOR_EACH (const route, next, r->next) {
        g_autofree double *spread = spread_greatest(next, negated);
        find_later(search, next, spread);
    }
}

/* `cutoffs` are the columns that may be the target's time. */
static GHashTable *tables_with_later_rows(database *db, const GPtrArray *cutoffs) {
    const table *top = db->target_table;
    const later_search search = {db, keep(g_hash_table_new(NULL, NULL))};
    g_autofree double *negated = g_new(double, (gsize)top->row_count + 1);
    for (uint32_t row = 0; row < top->row_count; row++) {
        negated[row] = top->times ? -top->times[row] : -INFINITY;
        FOR_EACH (const column, c, cutoffs)
            negated[row] = fmax(negated[row], -c->numbers[row]);
    }
    list_routes(db, true);
    find_later(&search, db->routes->pdata[0], negated);
    return search.later;
}

/* A date that most rows lack, such as that of a cancellation, hardly says when each row came. */
static bool has_one_time(const GPtrArray *columns) {
    const column *c = columns->len == 1 ? columns->pdata[0] : NULL;
    return c && 2 * (uint64_t)count_filled(c) >= c->table->row_count;
}

static void take_time(table *t, const GPtrArray *columns, const char *reason) {
    if (has_one_time(columns))
        t->time = columns->pdata[0];
    else
        report_error(t, column_at(t, 0)->origin->name, "%s, and '%s' has %s; name its time with %s%s", reason,
                     shown(t->name), columns->len > 1 ? "several dates" : "a date that most rows lack",
                     options_for(columns),
                     t->depth == 0 ? ", or give --no-time" : ", or leave the later ones out with --ignore");
    if (t->time)
        note(t->time->origin->name, "%s, so %s is taken as the %s", reason, full_name(t->time),
             t->depth == 0 ? "cut-off (see --time and --no-time)" : "time of its rows");
}

/* One of the tables that is not the target's, or NULL. */
static const table *other_table(const database *db, GHashTable *tables) {
    FOR_EACH (const table, t, db->tables)
        if (t != db->target_table && g_hash_table_contains(tables, t))
            return t;
    return NULL;
}

static bool wants_times(const options *o) {
    return o->times || o->split_at || o->horizon;
}

static void refuse_later_rows(const database *db, const table *t) {
    report_error(t, column_at(t, 0)->origin->name,
                 "'%s' has dates after those of '%s', which the earlier import had not, so its model would see the "
                 "future; remove those rows, or import with --time and train again",
                 shown(t->name), shown(db->target_table->name));
}

static void guess_cutoff(database *db) {
    table *top = db->target_table;
    const GPtrArray *dates = possible_times(top, NULL);
    if (dates->len == 0)
        return;
    GHashTable *later = tables_with_later_rows(db, dates);
    const table *other = other_table(db, later);
    if (other && db->options->like)
        refuse_later_rows(db, other);
    else if (other)
        take_time(top, dates, text_of("'%s' has dates after those of '%s'", shown(other->name), shown(top->name)));
    else if (wants_times(db->options))
        take_time(top, dates, "the options need a cut-off");
    else if (dates->len == 1 && g_hash_table_contains(later, top) && !db->options->like)
        take_time(top, dates, text_of("a row of '%s' is linked to later ones", shown(top->name)));
}

static void guess_other_times(database *db) {
    GHashTable *later = tables_with_later_rows(db, new_list());
    FOR_EACH (const route, r, db->routes) {
        table *t = r->table;
        const GPtrArray *columns = t->time || t->depth == 0 ? NULL : possible_times(t, cutoff_column(db));
        if (columns && g_hash_table_remove(later, t))
            take_time(t, columns, text_of("'%s' has rows from after a cut-off", shown(t->name)));
        else if (columns && has_one_time(columns) && r->is_down && (!db->options->times || !times_are_dates(db)))
            take_time(t, columns, "there is a cut-off");
    }
}

/* Under --like, a table that got no time must still need none. */
static void check_other_tables(database *db) {
    GHashTable *later = tables_with_later_rows(db, new_list());
    FOR_EACH (const table, t, db->tables)
        if (!t->time && t->depth > 0 && g_hash_table_contains(later, t))
            refuse_later_rows(db, t);
}

/* ---- Times that are written as numbers ---- */

typedef struct {
    double first, last;
} span;

/* How the column's numbers would all be dates near the span; or NULL. */
static const char *coding_of(const column *c, span days) {
    enum { NEAR_DAYS = 3650 };
    static const struct {
        const char *name;
        double per_day, at_1970;
    } codings[] = {{"a spreadsheet's days", 1, 25569},
                   {"seconds since 1970", 864e2, 0},
                   {"milliseconds since 1970", 864e5, 0},
                   {"microseconds since 1970", 864e8, 0},
                   {"nanoseconds since 1970", 864e11, 0}};
    for (size_t i = 0; i < G_N_ELEMENTS(codings); i++) {
        bool is_near = true, is_later = false;
        for (uint32_t row = 0; row < c->table->row_count && is_near; row++) {
            double number = NAN;
            if (is_gap_among_numbers(cell_at(c, row)))
                continue;
            is_near = read_any_number(&number, cell_at(c, row));
            const double day = (number - codings[i].at_1970) / codings[i].per_day;
            is_near &= day > MAX(days.first - NEAR_DAYS, NEAR_DAYS) && day < days.last + NEAR_DAYS;
            is_later |= day >= days.first;
        }
        if (is_near && is_later)
            return codings[i].name;
    }
    return NULL;
}

/* Such a column would count as a quantity, and leave its table without a time. */
static void refuse_coded_times(const database *db) {
    const table *top = db->target_table;
    span days = {INFINITY, -INFINITY};
    const GPtrArray *dates = possible_times(top, NULL);
    FOR_EACH (const column, c, dates)
        for (uint32_t row = 0; row < top->row_count && (!top->time || c == top->time); row++)
            days = (span){fmin(days.first, c->numbers[row]), fmax(days.last, c->numbers[row])};
    FOR_EACH_COLUMN (c, db) {
        const bool is_open = c->role == UNDECIDED && !c->is_date && !c->parts && !is_identifier(c);
        const char *coding = is_open && c->table != top && !c->table->time ? coding_of(c, days) : NULL;
        if (coding)
            report_error(c, c->origin->name,
                         "the column '%s' seems to hold times as %s, so the future cannot be hidden; write them as "
                         "dates, or give --number %s if they are no times",
                         shown(c->name), coding, for_shell(full_name(c)));
    }
}

/* ---- The time of each row ---- */

static void read_time(const database *db, table *t) {
    column *c = t->time;
    if (!c->numbers)
        read_numbers(db, c);
    c->role = c->role == LINK || c->role == CATEGORY ? c->role : TIME;
    t->times = NEW(double, t->row_count);
    uint32_t gaps = 0, first = 0;
    for (uint32_t row = 0; row < t->row_count; row++) {
        t->times[row] = isnan(c->numbers[row]) ? INFINITY : c->numbers[row];
        first = isnan(c->numbers[row]) && gaps++ == 0 ? row : first;
    }
    if (gaps > 0 && t != db->target_table)
        note(place_of(c, first), "%s is empty in %u row%s, which every cut-off hides", full_name(c), gaps,
             gaps == 1 ? "" : "s");
}

/* Returns whether a time has grown. A link to a row that is not there may be one to a row of the future. */
static bool inherit_times(double *times, const table *t, const column *except) {
    bool has_grown = false;
    FOR_EACH (const column, link, t->links) {
        for (uint32_t row = 0; row < t->row_count && link != except && inherits_through(link, t); row++) {
            const uint32_t parent = link->parent_rows[row];
            const double time = parent != NO_ROW         ? link->parent->times[parent]
                                : is_dangling(link, row) ? INFINITY
                                                         : -INFINITY;
            has_grown |= time > times[row];
            times[row] = fmax(times[row], time);
        }
    }
    return has_grown;
}

/* NULL if no link but `except` gives the table's rows a time. */
static double *new_inherited_times(const table *t, const column *except) {
    FOR_EACH (const column, link, t->links) {
        if (link == except || !inherits_through(link, t))
            continue;
        double *times = NEW(double, t->row_count);
        for (uint32_t row = 0; row < t->row_count; row++)
            times[row] = -INFINITY;
        inherit_times(times, t, except);
        return times;
    }
    return NULL;
}

static void read_times(const database *db) {
    FOR_EACH (table, t, db->tables) {
        if (!t->time)
            t->times = NULL;
        else if (t->time->role != TIME || !t->times)
            read_time(db, t);
    }
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        FOR_EACH (table, t, db->tables)
            has_grown |=
                t->times ? inherit_times(t->times, t, NULL) : (t->times = new_inherited_times(t, NULL)) != NULL;
    }
}

static void check_times(const database *db) {
    const table *top = db->target_table;
    const column *first = any_time(db);
    FOR_EACH (const table, t, db->tables)
        if (t->time && t->time->is_date != first->is_date)
            report_error(t, NULL, "--time: %s and %s cannot be compared, since only one holds dates", full_name(first),
                         full_name(t->time));
    for (uint32_t row = 0; row < top->row_count && error_count() == 0; row++)
        if (!isfinite(top->times[row]))
            report_error(top, place_of(column_at(top, 0), row),
                         "this row has no time, and so no cut-off; mend or remove it");
}

static bool has_whole_days(const table *t) {
    for (uint32_t row = 0; row < t->row_count; row++)
        if (t->times[row] != floor(t->times[row]))
            return false;
    return true;
}

/* Tells of a table below the cut-off whose future the rules may fail to hide. */
static void check_history(const database *db, const route *r) {
    const table *t = r->table;
    const char *place = column_at(t, 0)->origin->name;
    if (!r->times && !times_are_dates(db) && possible_times(t, NULL)->len > 0)
        report_error(t, place,
                     "'%s' has dates, but the cut-offs are numbers, so its future cannot be hidden; give both tables "
                     "times of one kind, or --ignore those dates if no row comes from the future",
                     shown(t->name));
    else if (!r->times)
        note(place, "'%s' has no time, so a cut-off hides none of its rows (see --time)", shown(t->name));
    else if (t->time && t->time->is_date && has_whole_days(t) && !has_whole_days(db->target_table))
        note(place, "%s has no time of day, so a cut-off sees the rows of its own day", full_name(t->time));
}

static void check_histories(const database *db) {
    g_autoptr(GHashTable) checked = g_hash_table_new(NULL, NULL);
    FOR_EACH (const route, r, db->routes)
        if (r->is_down && r->downs == 1 && r->table != db->target_table && g_hash_table_add(checked, r->table))
            check_history(db, r);
}

/* ---- What the options say ---- */

double time_given(const database *db, const char *text, const char *option) {
    double time = NAN;
    if (times_are_dates(db))
        time = days_in(strlen(text) == 4 ? text_of("%s-01-01", text) : text, db->options->date_order);
    else if (!read_number(&time, text, '.'))
        time = NAN;
    if (isnan(time))
        fail_usage("%s: '%s' is no %s", option, shown(text),
                   times_are_dates(db) ? "date such as 2023-07-01" : "number");
    return time;
}

static double read_horizon(const database *db, const char *text) {
    static const char units[] = "wdhms";
    static const double per_day[] = {1.0 / 7, 1, 24, 24 * 60, 24 * 60 * 60};
    char *end;
    const double number = g_ascii_strtod(text, &end);
    const char *unit = *end && !end[1] && times_are_dates(db) ? strchr(units, *end) : NULL;
    if (end == text || (*end && !unit) || !isfinite(number) || number < 0)
        fail_usage("--horizon takes %s, not '%s'",
                   times_are_dates(db) ? "a span such as 30d or 12h" : "a number in the unit of the times",
                   shown(text));
    if (*end == 'm' && has_whole_days(db->target_table))
        fail_usage("--horizon %s means minutes, but the cut-offs are whole days; write months in days, such as 90d",
                   shown(text));
    return unit ? number / per_day[unit - units] : number;
}

/* The row that a route comes down from is visible, even at the cut-off itself. So only the other links count. */
static const double *times_on(const route *r) {
    return r->is_down && !r->table->time && !r->has_targets ? new_inherited_times(r->table, r->link) : r->table->times;
}

void choose_times(database *db) {
    const options *o = db->options;
    const table *top = db->target_table;
    if (o->has_no_time || recipe_denies_time(db))
        return;
    if (!top->time && !(o->like && any_time(db)))
        guess_cutoff(db);
    read_times(db);
    if (!top->times && wants_times(o) && error_count() == 0)
        report_error(top, NULL, "the table '%s' has no time, and so its rows have no cut-off; name it with --time",
                     shown(top->name));
    if (!top->times && db->known_predicate)
        fail(db->options->like, "import.ini has a horizon, but no time");
    if (top->times)
        (o->like ? check_other_tables : guess_other_times)(db);
    if (!o->like)
        refuse_coded_times(db);
    if (!top->times)
        return;
    read_times(db);
    check_times(db);
    db->has_times = true;
    db->horizon = o->horizon ? read_horizon(db, o->horizon) : db->horizon;
    list_routes(db, true);
    FOR_EACH (route, r, db->routes)
        r->times = times_on(r);
    if (!o->like && error_count() == 0)
        check_histories(db);
}

/* ---- What training can see ---- */

bool is_visible(const database *db, const route *r, uint32_t row, double cutoff) {
    if (!r->before || !r->times || (!r->is_down && !r->before->table->time))
        return true;
    if (r->has_targets)
        return r->times[row] < cutoff && r->times[row] + db->horizon <= cutoff && has_any_target(db, row);
    return r->length == 1 && !r->is_down && r->table->time ? r->times[row] <= cutoff : r->times[row] < cutoff;
}

/* `latest` has the latest training cut-off that reaches each row. */
static void mark_visible(const database *db, const route *r, double *latest) {
    for (uint32_t row = 0; row < r->table->row_count; row++) {
        latest[row] = is_visible(db, r, row, latest[row]) ? latest[row] : -INFINITY;
        r->table->is_training[row] |= latest[row] > -INFINITY && (!r->before || r->table != db->target_table);
    }
    FOR_EACH (const route, next, r->next) {
        g_autofree double *spread = spread_greatest(next, latest);
        mark_visible(db, next, spread);
    }
}

void mark_visible_rows(const database *db) {
    const table *top = db->target_table;
    g_autofree double *latest = g_new(double, (gsize)top->row_count + 1);
    for (uint32_t row = 0; row < top->row_count; row++)
        latest[row] = db->parts[row] == TRAIN ? top->times[row] : -INFINITY;
    mark_visible(db, db->routes->pdata[0], latest);
    FOR_EACH (const table, t, db->tables)
        if (t->row_count > 0 && !memchr(t->is_training, true, t->row_count))
            note(column_at(t, 0)->origin->name,
                 "no training cut-off sees a row of '%s', so nothing is learned from it (see --time and --no-time)",
                 shown(t->name));
}

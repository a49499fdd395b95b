/* Reads dates and timestamps in their usual spellings, and respells them as in ISO 8601 and in UTC:
 *
 *     1.7.2023    Jul 1, 2023    07/01/2023 10:30 PM    2023-07-01 22:30:00+02
 *
 * So keys match however each table spells them, and every source gives the same facts. A column has one order of day,
 * month and year. If no cell shows which, the column is refused. */
#include "import/import.h"

#include "base/date.h"

enum { SAMPLE_CELLS = 100, MICROSECONDS = 1000000, MONTHS = 12, CENTURY_PIVOT = 69 };

/* A date as it is written. */
typedef struct {
    int fields[3], widths[3]; /* a month's name has the width 0 */
    int count;
    char separator;
    int64_t microseconds; /* from midnight in UTC, so perhaps negative */
} written_date;

/* ---- One cell ---- */

/* Returns how many digits there are. */
static int read_digits_at(int *number, const char **at) {
    enum { MOST_DIGITS = 8 };
    int width = 0;
    for (*number = 0; g_ascii_isdigit(**at) && width < MOST_DIGITS; ++*at, width++)
        *number = *number * 10 + **at - '0';
    return width;
}

static bool skip_word(const char **at, const char *word) {
    const bool is_there = g_ascii_strncasecmp(*at, word, strlen(word)) == 0 && !g_ascii_isalpha((*at)[strlen(word)]);
    *at += is_there ? strlen(word) : 0;
    return is_there;
}

/* A name may be cut to three letters or more. Returns its place from 1, or 0. */
static int read_name(const char **at, const char *const *names) {
    size_t length = 0;
    while (g_ascii_isalpha((*at)[length]))
        length++;
    for (int i = 0; names[i] && length >= 3; i++) {
        if (g_ascii_strncasecmp(*at, names[i], length) == 0) {
            *at += length;
            return i + 1;
        }
    }
    return 0;
}

static bool read_zone(int *minutes, const char *at) {
    at += *at == ' ';
    *minutes = 0;
    if (skip_word(&at, "z") || skip_word(&at, "utc") || skip_word(&at, "gmt") || !*at)
        if (!*at)
            return true;
    const int sign = *at == '+' ? 1 : *at == '-' ? -1 : 0;
    int hours = 0;
    at++;
    const int width = read_digits_at(&hours, &at);
    if (width == 4) {
        *minutes = hours % 100;
        hours /= 100;
    } else if (*at == ':' && (at++, read_digits_at(minutes, &at) != 2)) {
        return false;
    }
    const bool is_zone = sign != 0 && (width == 1 || width == 2 || width == 4) && hours < 24 && *minutes < 60 && !*at;
    *minutes = is_zone ? sign * (hours * 60 + *minutes) : 0;
    return is_zone;
}

static bool read_clock(int64_t *microseconds, const char *at) {
    int hour, minute, second = 0, fraction = 0, zone;
    const int width = read_digits_at(&hour, &at);
    if (width < 1 || width > 2 || *at++ != ':' || read_digits_at(&minute, &at) != 2)
        return false;
    if (*at == ':' && (at++, read_digits_at(&second, &at) != 2))
        return false;
    if (*at == '.' || *at == ',')
        for (int unit = MICROSECONDS / 10; g_ascii_isdigit(*++at); unit /= 10)
            fraction += unit * (*at - '0');
    const char *half = at + (*at == ' ');
    const bool is_morning = skip_word(&half, "am");
    if (is_morning || skip_word(&half, "pm")) {
        hour = hour > 12 ? 24 : hour % 12 + (is_morning ? 0 : 12);
        at = half;
    }
    if (hour > 23 || minute > 59 || second > 60 || !read_zone(&zone, at))
        return false;
    *microseconds = (int64_t)((hour * 60 + minute - zone) * 60 + second) * MICROSECONDS + fraction;
    return true;
}

static bool read_field(written_date *date, const char **at) {
    static const char *const months[] = {"january", "february",  "march",   "april",    "may",      "june", "july",
                                         "august",  "september", "october", "november", "december", NULL};
    int *field = &date->fields[date->count];
    if ((date->widths[date->count++] = read_digits_at(field, at)) == 0)
        return (*field = read_name(at, months)) != 0;
    (void)(skip_word(at, "st") || skip_word(at, "nd") || skip_word(at, "rd") || skip_word(at, "th"));
    return true;
}

static bool has_month_name(const written_date *date) {
    return date->widths[0] == 0 || date->widths[1] == 0;
}

/* Whether it has the form of a date; the calendar may still lack it. 1.2.10 is rather a version. */
static bool read_usual(written_date *date, const char *at) {
    static const char *const weekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                           "friday", "saturday", "sunday",    NULL};
    *date = (written_date){0};
    if (read_name(&at, weekdays))
        at += strspn(at, ", ");
    while (read_field(date, &at) && date->count < 3 && *at && strchr("-/., ", *at)) {
        date->separator = date->separator ? date->separator : *at;
        at += 1 + strspn(at + 1, " ");
    }
    const int *widths = date->widths;
    if (date->count == 2)
        return !*at && widths[0] == 4 && widths[1] == 2 && date->separator == '-' && date->fields[0] / 200 >= 9 &&
               date->fields[0] / 200 <= 10;
    if (date->count < 3 || widths[1] > 2 || widths[2] == 0 || (widths[0] == 0 && date->fields[0] == 0))
        return false;
    const bool has_year = (widths[0] == 4 && widths[2] <= 2) || (widths[0] <= 2 && widths[2] == 4);
    const bool has_short_year = widths[0] <= 2 && widths[2] == 2 &&
                                (date->separator == '/' || has_month_name(date) || widths[0] + widths[1] == 4);
    if (!(has_year || has_short_year) || (!has_month_name(date) && strchr(", ", date->separator)))
        return false;
    return !*at || (strchr("T ,:", *at) && read_clock(&date->microseconds, at + 1 + strspn(at + 1, " ")));
}

/* Rarer spellings, and how each becomes a usual one. */
static const struct {
    const char *pattern, *usual;
} respellings[] = {
    {"^(\\d{4})(\\d\\d)(\\d\\d)T?(\\d\\d)(\\d\\d)(\\d\\d)", "\\1-\\2-\\3 \\4:\\5:\\6"}, /* 20230714T103000Z */
    {"^(\\d\\d?)([a-z]{3})(\\d\\d)", "\\1-\\2-\\3"},                                    /* 14JUL2023 */
    {"^([a-z ]+\\d\\d?) (\\d\\d:.+) (\\d{4})$", "\\1 \\3 \\2"},                         /* Fri Jul 14 10:30:00 2023 */
    {"^([a-z]+)[-/ ](\\d{4})$", "1 \\1 \\2"},                                           /* July 2023 */
    {"^(\\d\\d)[-/](\\d{4})$", "\\2-\\1"},                                              /* 07/2023 */
    {"^(\\d{4})/(\\d\\d)$", "\\1-\\2"},                                                 /* 2023/07 */
    {"(\\d) at (\\d)", "\\1 \\2"},                                                      /* July 14, 2023 at 10:30 */
    {"( \\d\\d?) ?([ap]m)$", "\\1:00 \\2"},                                             /* 2023-07-14 10 AM */
    {"( \\d\\d?)\\.(\\d\\d)\\.(\\d\\d)$", "\\1:\\2:\\3"},                               /* 14.7.2023 10.30.00 */
    {"([-+]\\d{4}) [a-z]+$", "\\1"}};                                                   /* 10:30:00 +0200 CEST */

static bool read_written(written_date *date, const char *text) {
    enum { LONGEST_DATE = 64 };
    static GRegex *patterns[G_N_ELEMENTS(respellings)];
    bool is_read = read_usual(date, text);
    for (size_t i = 0; i < G_N_ELEMENTS(respellings) && !is_read && strlen(text) <= LONGEST_DATE; i++) {
        if (!patterns[i])
            patterns[i] = g_regex_new(respellings[i].pattern, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
        if (!g_regex_match(patterns[i], text, 0, NULL))
            continue;
        g_autofree char *usual = g_regex_replace(patterns[i], text, -1, 0, respellings[i].usual, 0, NULL);
        is_read = usual && read_usual(date, usual);
    }
    return is_read;
}

static bool has_short_year(const written_date *date) {
    return date->widths[0] != 4 && date->widths[2] != 4;
}

/* The order that its form dictates, or 0. */
static char order_by_form(const written_date *date) {
    if (has_short_year(date))
        return 0;
    return date->widths[0] == 4 ? 'y' : date->widths[0] == 0 ? 'm' : date->widths[1] == 0 ? 'd' : 0;
}

/* The order that its numbers prove, as 13/01/2023 does; or 0. */
static char order_by_numbers(const written_date *date) {
    if (order_by_form(date) || has_short_year(date))
        return 0;
    return date->fields[0] > MONTHS ? 'd' : date->fields[1] > MONTHS ? 'm' : 0;
}

static double days_of(const written_date *date, char order) {
    order = order_by_form(date) ? order_by_form(date) : order;
    if (order && has_month_name(date))
        order = date->widths[0] == 0 ? 'm' : order == 'y' ? 'y' : 'd';
    const int *fields = date->fields;
    const int month = fields[order != 'm'], day = date->count == 2 ? 1
                                                                   : fields[order == 'd'   ? 0
                                                                            : order == 'm' ? 1
                                                                                           : 2];
    int year = fields[order == 'y' ? 0 : 2];
    if (has_short_year(date))
        year += year < CENTURY_PIVOT ? 2000 : 1900;
    int32_t days;
    if (!order || (order == 'y' && date->widths[2] == 4) || !lrnn_count_days(&days, year, month, day))
        return NAN;
    const int64_t per_day = (int64_t)LRNN_SECONDS_PER_DAY * MICROSECONDS, shifted = date->microseconds + per_day;
    const int64_t whole = days + shifted / per_day - 1;
    return (double)whole + (double)(shifted % per_day) / MICROSECONDS / LRNN_SECONDS_PER_DAY;
}

double days_in(const char *text, char order) {
    written_date date;
    return read_written(&date, text) ? days_of(&date, order ? order : order_by_numbers(&date)) : NAN;
}

static char *put_padded(char *at, char before, int64_t number, int width) {
    if (before)
        *at++ = before;
    for (int i = width; i-- > 0; number /= 10)
        at[i] = (char)('0' + number % 10);
    return at + width;
}

const char *spell_date(char text[DATE_BYTES], double days) {
    enum { JULIAN_1970 = 719163, LAST_DAY = 2932896 };
    const int64_t per_day = (int64_t)LRNN_SECONDS_PER_DAY * MICROSECONDS;
    days = CLAMP(days, 1 - JULIAN_1970, LAST_DAY);
    const int64_t rounded = llround((days - floor(days)) * (double)per_day), time = rounded % per_day;
    GDate date;
    g_date_clear(&date, 1);
    g_date_set_julian(&date, (guint32)((int64_t)floor(days) + rounded / per_day + JULIAN_1970));
    char *at = put_padded(text, 0, g_date_get_year(&date), 4);
    at = put_padded(at, '-', g_date_get_month(&date), 2);
    at = put_padded(at, '-', g_date_get_day(&date), 2);
    if (time > 0) {
        at = put_padded(at, 'T', time / MICROSECONDS / 3600, 2);
        at = put_padded(at, ':', time / MICROSECONDS / 60 % 60, 2);
        at = put_padded(at, ':', time / MICROSECONDS % 60, 2);
    }
    if (time % MICROSECONDS > 0)
        at = put_padded(at, '.', time % MICROSECONDS, 6);
    *at = '\0';
    return text;
}

/* ---- A column ---- */

static bool is_gap_among_dates(const char *cell) {
    return is_gap_among_numbers(cell) || strcmp(cell, "NaT") == 0 || g_str_has_prefix(cell, "0000-00-00");
}

/* Also PostgreSQL's infinities, and 20230701. */
static bool read_cell(written_date *date, const char *cell) {
    if (strcmp(cell + (*cell == '-'), "infinity") == 0)
        return read_written(date, *cell == '-' ? "0001-01-01" : "9999-12-31");
    if (strlen(cell) != strlen("20230701") || !is_digits(cell))
        return read_written(date, cell);
    const char parted[] = {cell[0], cell[1], cell[2], cell[3], '-', cell[4], cell[5], '-', cell[6], cell[7], '\0'};
    return read_written(date, parted);
}

/* Such a cell must be refused, as 2023-07-14 10:30 EST is. Taken as a text, it would leave its table without a time. */
static bool has_unknown_clock(const char *cell) {
    const char *clock = strchr(cell, ':');
    while (clock && clock > cell && g_ascii_isdigit(clock[-1]))
        clock--;
    if (!clock || clock == cell || !g_ascii_isdigit(*clock))
        return false;
    g_autofree char *day = g_strndup(cell, (gsize)(clock - 1 - cell));
    written_date date;
    return read_usual(&date, day) && date.count == 3;
}

/* 2011-12 may be a season, 20230701 an amount, and 10.12.14 a version. */
static bool could_be_other(const written_date *date, const char *cell) {
    const bool is_bare = has_short_year(date) && date->separator != '/' && !has_month_name(date) && !strchr(cell, ':');
    return date->count == 2 || is_digits(cell) || is_bare;
}

/* Unless --time names the column, digits are a date only in these two centuries, and not in an id. */
static bool may_be_date(const column *c, const char *cell) {
    const bool is_recent = g_str_has_prefix(cell, "19") || g_str_has_prefix(cell, "20");
    return is_digits(cell) ? c == c->table->time || (is_recent && !is_identifier(c)) : !is_number(cell);
}

/* Most cells must be dates. If they could be something else, all must be, and in the calendar. */
static bool holds_dates(const column *c) {
    uint32_t filled = 0, whole = 0, valid = 0;
    for (uint32_t row = 0; row < c->table->row_count && (filled < SAMPLE_CELLS || (valid == filled && !whole)); row++) {
        const char *cell = cell_at(c, row);
        written_date date;
        if (is_gap_among_dates(cell))
            continue;
        filled++;
        if (!may_be_date(c, cell) || !read_cell(&date, cell)) {
            whole += has_unknown_clock(cell);
            continue;
        }
        whole += !could_be_other(&date, cell);
        valid += !isnan(days_of(&date, 'd')) || !isnan(days_of(&date, 'm')) || !isnan(days_of(&date, 'y'));
    }
    return filled == 0 ? c->type == DECLARED_TIME : 2 * whole > filled || valid == filled;
}

static char find_order(const database *db, column *c) {
    const char given = db->options->date_order ? db->options->date_order : c->date_order;
    uint32_t doubtful = NO_ROW;
    for (uint32_t row = 0; row < c->table->row_count && !db->options->date_order; row++) {
        written_date date;
        if (!cell_at(c, row) || !read_cell(&date, cell_at(c, row)) || order_by_form(&date))
            continue;
        if (order_by_numbers(&date) || (date.separator == '.' && !has_short_year(&date)))
            return given ? given : order_by_numbers(&date) ? order_by_numbers(&date) : 'd';
        doubtful = MIN(doubtful, row);
    }
    if (doubtful != NO_ROW && !given)
        report_error(c, place_of(c, doubtful),
                     "the date '%s' in the column '%s' can be read in several ways; give --date-order dmy, mdy or ymd, "
                     "or --category if it is no date",
                     shown(cell_at(c, doubtful)), shown(c->name));
    return given;
}

static void read_column_of_dates(const database *db, column *c) {
    const uint64_t errors = error_count();
    c->date_order = find_order(db, c);
    const bool is_refused = error_count() > errors;
    c->numbers = NEW(double, c->table->row_count);
    for (uint32_t row = 0; row < c->table->row_count; row++) {
        const char *cell = cell_at(c, row);
        written_date date;
        char text[DATE_BYTES];
        const bool is_gap = is_refused || is_gap_among_dates(cell);
        c->numbers[row] = !is_gap && read_cell(&date, cell) ? days_of(&date, c->date_order) : NAN;
        if (isnan(c->numbers[row]) && !is_gap)
            report_error(c, place_of(c, row),
                         "'%s' is no date, but the column '%s' holds dates; mend or empty the cell%s", shown(cell),
                         shown(c->name), db->options->like ? "" : ", or name the column with --category or --ignore");
        if (isnan(c->numbers[row]))
            c->cells->pdata[row] = NULL;
        else if (strcmp(spell_date(text, c->numbers[row]), cell) != 0)
            c->cells->pdata[row] = keep_text(text, strlen(text));
    }
}

/* If only one end of a link were respelt, the link would lead nowhere. Returns whether an end has changed. */
static bool match_ends(column *link, column *key) {
    bool has_changed = false;
    for (guint i = 0; link->parts && key->parts && i < MIN(link->parts->len, key->parts->len); i++)
        has_changed |= match_ends(link->parts->pdata[i], key->parts->pdata[i]);
    if (link->is_date == key->is_date || link->is_target || key->is_target || link->parts || key->parts)
        return has_changed;
    link->is_date = key->is_date = true;
    return true;
}

static void find_dates(const database *db) {
    FOR_EACH_COLUMN (c, db) {
        const bool is_open = c->role == UNDECIDED || c->role == LINK || c == c->table->time;
        c->is_date = is_open && !c->is_target && !c->parts && c->type != DECLARED_BLOB && holds_dates(c);
    }
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        FOR_EACH_COLUMN (c, db)
            has_changed |= c->role == LINK && match_ends(c, c->refers_to);
    }
}

void read_dates(const database *db) {
    if (!db->options->like)
        find_dates(db);
    FOR_EACH_COLUMN (c, db)
        if (c->is_date)
            read_column_of_dates(db, c);
}

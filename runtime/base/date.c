#include "base/date.h"

#include <string.h>

enum { DAYS_BEFORE_1970 = 719468 };                   /* from March of the year 0 */
enum { TO_DAY = 10, TO_MINUTE = 16, TO_SECOND = 19 }; /* in characters */

/* A time of day is rounded to 0.6 microseconds, which a double holds on any day from 1791 to 2148. So it has the same
 * fraction on each of them, and `T = Cut - 90` is exact. */
#define TICKS_PER_DAY 0x1p37

/* Years are counted from March, so that a leap day comes last. */
bool lrnn_count_days(int32_t *days, int year, int month, int day) {
    const bool is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    const int length = month == 2 ? 28 + is_leap : 30 + (month + month / 8) % 2;
    if (year < 1 || year > 9999 || month < 1 || month > 12 || day < 1 || day > length)
        return false;
    const int years = year - (month < 3), months = (month + 9) % 12;
    *days = 365 * years + years / 4 - years / 100 + years / 400 + (153 * months + 2) / 5 + day - 1 - DAYS_BEFORE_1970;
    return true;
}

/* Reads a Z, +02 or -05:30 that ends a time of day, and takes it off the length. Returns its minutes ahead of UTC. */
static int cut_zone(const char *text, size_t *length) {
    size_t start = TO_MINUTE;
    while (start < *length && text[start] != 'Z' && text[start] != '+' && text[start] != '-')
        start++;
    if (start >= *length)
        return 0;
    const char *const zone = text + start, *const form = *zone == 'Z' ? "Z" : "+00:00";
    const size_t width = *length - start;
    if (width != strlen(form) && (width != strlen("+00") || *zone == 'Z'))
        return 0;
    int parts[2] = {0};
    for (size_t i = 1; i < width; i++) {
        if (form[i] == '0' && zone[i] >= '0' && zone[i] <= '9')
            parts[i / 3] = parts[i / 3] * 10 + zone[i] - '0';
        else if (zone[i] != form[i])
            return 0;
    }
    *length = start;
    return (parts[0] * 60 + parts[1]) * (*zone == '-' ? -1 : 1);
}

bool lrnn_scan_date(double *days, const char *text, size_t length) {
    static const char form[] = "0000-00-00T00:00:00.000000000";
    enum { YEAR, MONTH, DAY, HOUR, MINUTE, SECOND, FRACTION, FIELDS };
    const int zone = cut_zone(text, &length);
    if (length != TO_DAY && length != TO_MINUTE && length != TO_SECOND &&
        (length <= TO_SECOND + 1 || length >= sizeof form))
        return false;
    int fields[FIELDS] = {0}, field = YEAR;
    double fraction_unit = 1;
    for (size_t i = 0; i < length; i++) {
        if (form[i] == '0' && text[i] >= '0' && text[i] <= '9')
            fields[field] = fields[field] * 10 + text[i] - '0';
        else if (form[i] != '0' && (text[i] == form[i] || (form[i] == 'T' && text[i] == ' ')))
            field++;
        else
            return false;
        fraction_unit *= i > TO_SECOND ? 10 : 1;
    }
    int32_t whole;
    if (!lrnn_count_days(&whole, fields[YEAR], fields[MONTH], fields[DAY]) || fields[HOUR] > 23 ||
        fields[MINUTE] > 59 || fields[SECOND] > 59)
        return false;
    /* A moment must give the same bits in every zone, or a tie could count as earlier. */
    enum { MINUTES_PER_DAY = 24 * 60, SPARE_DAYS = 5 };
    const int minutes = fields[HOUR] * 60 + fields[MINUTE] - zone + SPARE_DAYS * MINUTES_PER_DAY;
    whole += minutes / MINUTES_PER_DAY - SPARE_DAYS;
    const double seconds = minutes % MINUTES_PER_DAY * 60 + fields[SECOND] + fields[FRACTION] / fraction_unit;
    *days = whole + (double)(int64_t)(seconds / LRNN_SECONDS_PER_DAY * TICKS_PER_DAY + 0.5) / TICKS_PER_DAY;
    return true;
}

/* Dates as numbers: days since 1970-01-01 in the Gregorian calendar, with the time of day as the fraction. */
#ifndef LRNN_DATE_H
#define LRNN_DATE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { LRNN_SECONDS_PER_DAY = 86400 };

/* False if the calendar has no such day in the years 1 to 9999. */
bool lrnn_count_days(int32_t *days, int year, int month, int day);

/* Reads a whole text such as 2023-07-01, 2023-07-01T10:00 or 2023-07-01T10:00:00.25. A space may stand for the T.
 * The time of day is in UTC, unless a zone such as +02 or -05:30 follows it. */
bool lrnn_scan_date(double *days, const char *text, size_t length);

#endif

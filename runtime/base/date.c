#include "base/date.h"

enum { DAYS_BEFORE_1970 = 719468 }; /* from March of the year 0 */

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

bool lrnn_scan_date(double *days, const char *text, size_t length) {
    static const char form[] = "0000-00-00T00:00:00.000000000";
    enum { YEAR, MONTH, DAY, HOUR, MINUTE, SECOND, FRACTION, FIELDS };
    enum { TO_DAY = 10, TO_MINUTE = 16, TO_SECOND = 19 };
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
    const double seconds =
        fields[HOUR] * 3600 + fields[MINUTE] * 60 + fields[SECOND] + fields[FRACTION] / fraction_unit;
    *days = whole + seconds / LRNN_SECONDS_PER_DAY;
    return true;
}

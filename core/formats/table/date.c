// Reads and writes dates and times, in UTC whatever the machine's zone is.
#include "core/formats/table/cell.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>

// A number, or a month's name, which has no digits.
typedef struct {
    int value, digits;
} Part;

static bool take_number(const char **at, Part *part) {
    for (*part = (Part){0}; **at >= '0' && **at <= '9' && part->digits < 5; part->digits++)
        part->value = 10 * part->value + *(*at)++ - '0';
    return part->digits;
}

static bool take_part(const char **at, Part *part) {
    static const char *const months[] = {"january",   "february", "march",    "april",
                                         "may",       "june",     "july",     "august",
                                         "september", "october",  "november", "december"};
    if (take_number(at, part)) return true;
    size_t length = 0;
    while (isalpha((uint8_t)(*at)[length]))
        length++;
    for (int i = 0; length >= 3 && i < COUNT_OF(months); i++)
        if (strncasecmp(*at, months[i], length) == 0) part->value = i + 1;
    *at += length;
    return part->value;
}

// Counts years from March, so that a leap day is a year's last.
static bool days_since_1970(int year, int month, int day, int64_t *days) {
    static const int lengths[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    bool leaps = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    if (year < 1 || month < 1 || month > 12 || day < 1 ||
        day > lengths[month - 1] + (month == 2 && leaps))
        return false;
    year -= month <= 2;
    int within = (153 * ((month + 9) % 12) + 2) / 5 + day - 1;
    *days = 365LL * year + year / 4 - year / 100 + year / 400 + within - 719468;
    return true;
}

static int full_year(Part year) {
    return year.digits == 4 ? year.value : year.value + (year.value < 69 ? 2000 : 1900);
}

static bool is_recent(int year) {
    return year >= 1700 && year <= 2200;
}

// "2024-01", "1/2024", "Jan 2024", "2024-Jan", "Jan-24"
static bool start_of_month(Part a, char mark, Part b, int64_t *days) {
    Part year = a.digits == 4 ? a : b, month = a.digits == 4 ? b : a;
    bool is_month = month.digits ? month.digits <= 2 && year.digits == 4 && is_recent(year.value) &&
                                       (mark == '/' || (mark == '-' && month.digits == 2))
                                 : year.digits == 4 || (year.digits == 2 && mark == '-');
    return is_month && days_since_1970(full_year(year), month.value, 1, days);
}

// "2024Q1", "Q1 2024", "2024M01", "2024-W05". The first week is that of the 4th of January.
static bool start_of_period(const char *at, int64_t *days) {
    Part year, count;
    bool is_year_first = take_number(&at, &year);
    at += is_year_first && *at && strchr("- ", *at);
    int unit = toupper((uint8_t)*at);
    if (!unit || !strchr(is_year_first ? "QMW" : "Q", unit)) return false;
    at++;
    if (!take_number(&at, &count) || count.digits > 2 || !count.value) return false;
    if (!is_year_first && *at && strchr("-/ ", *at++)) take_number(&at, &year);
    if (*at || year.digits != 4 || !is_recent(year.value)) return false;
    if (unit != 'W')
        return days_since_1970(year.value, unit == 'Q' ? 3 * count.value - 2 : count.value, 1,
                               days);
    if (count.value > 53 || !days_since_1970(year.value, 1, 4, days)) return false;
    *days += 7LL * (count.value - 1) - (*days % 7 + 10) % 7;
    return true;
}

static bool take_day(const char **at, DayOrder order, int64_t *days) {
    Part a, b, c;
    if (!take_part(at, &a)) return false;
    char mark = **at;
    if (!mark || !strchr("-/. ", mark)) return false;
    *at += 1 + (mark == '.' && (*at)[1] == ' ');
    if (!take_part(at, &b)) return false;
    if (!**at) return start_of_month(a, mark, b, days);
    bool has_name = !a.digits || !b.digits;
    size_t gap = has_name ? strspn(*at, "-/., ") : **at == mark && mark != ' ';
    *at += gap;
    if (!gap || !take_number(at, &c) || b.digits > 2) return false;
    if (a.digits == 4) return c.digits <= 2 && days_since_1970(a.value, b.value, c.value, days);
    // Codes such as 1.2.10 and 1-2-10 are no dates.
    bool may_be_short = has_name || mark == '/' || a.digits + b.digits == 4;
    if (a.digits > 2 || (c.digits != 4 && (c.digits != 2 || !may_be_short))) return false;
    int year = full_year(c);
    bool is_day_first = has_name ? a.digits : order == DAY_UNKNOWN ? mark == '.' : order;
    if (!has_name && order == DAY_UNKNOWN && mark != '.' && a.value != b.value) return false;
    return is_day_first ? days_since_1970(year, b.value, a.value, days)
                        : days_since_1970(year, a.value, b.value, days);
}

static bool take_word(const char **at, const char *word) {
    const char *start = *at + (**at == ' ');
    if (str_starts_with(*at, "\u202f")) start = *at + strlen("\u202f");
    bool is_next = strncasecmp(start, word, strlen(word)) == 0;
    if (is_next) *at = start + strlen(word);
    return is_next;
}

static bool take_sixtieths(const char **at, Part *part) {
    ++*at;
    return take_number(at, part) && part->digits == 2 && part->value <= 60;
}

// Sets the seconds ahead of UTC, if there is a zone.
static bool take_zone(const char **at, double *offset) {
    bool is_z = take_word(at, "z");
    if (is_z || take_word(at, "utc") || take_word(at, "gmt")) *offset = 0;
    if (is_z) return true;
    int sign = take_word(at, "+") ? 1 : take_word(at, "-") ? -1 : 0;
    Part hours, minutes = {0};
    if (!sign) return true;
    if (!take_number(at, &hours) || (**at == ':' && !take_sixtieths(at, &minutes))) return false;
    if (hours.digits == 4) {
        minutes.value = hours.value % 100;
        hours.value /= 100;
    }
    *offset = sign * (3600 * hours.value + 60 * minutes.value);
    return hours.value < 24;
}

static bool take_time(const char **at, double *seconds, double *offset) {
    Part hour, minute, second = {0};
    if (!take_number(at, &hour) || **at != ':' || !take_sixtieths(at, &minute) ||
        (**at == ':' && !take_sixtieths(at, &second)) || hour.value > 24)
        return false;
    double fraction = 0;
    const char *end =
        **at == '.' || **at == ',' ? number_scan(*at, **at, &fraction, &(int){0}) : *at;
    if (!end) return false;
    *at = end;
    bool is_late = *end && take_word(at, "pm");
    if (is_late || (*end && take_word(at, "am"))) {
        if (hour.value > 12) return false;
        hour.value = hour.value % 12 + 12 * is_late;
    }
    *seconds = 3600 * hour.value + 60 * minute.value + second.value + fraction;
    return !**at || take_zone(at, offset);
}

static bool parse(const char *text, DayOrder order, double *seconds, double *offset) {
    const char *start = text + strspn(text, " "), *at = start;
    int64_t days = 0;
    double time = 0;
    if (!take_day(&at, order, &days)) {
        if (!start[strspn(start, "0123456789")])
            return date_of_digits(strtod(start, NULL), seconds);
        bool is_period = start_of_period(start, &days);
        *seconds = (double)days * DAY_SECONDS;
        return is_period;
    }
    size_t gap = *at == 'T' ? 1 : strspn(at, ", ");
    at += gap;
    if (*at && (!gap || !take_time(&at, &time, offset))) return false;
    *seconds = (double)days * DAY_SECONDS + (isnan(*offset) ? time : time - *offset);
    return !at[strspn(at, " ")];
}

bool date_parse(const char *text, DayOrder order, double *seconds) {
    return parse(text, order, seconds, &(double){NAN});
}

bool date_offset(const char *text, int *minutes) {
    double seconds, offset = NAN;
    if (!parse(text, DAY_FIRST, &seconds, &offset)) parse(text, MONTH_FIRST, &seconds, &offset);
    *minutes = isnan(offset) ? 0 : (int)(offset / 60);
    return !isnan(offset);
}

bool date_of_digits(double number, double *seconds) {
    if (!(number >= 1e5 && number < 1e14) || number != floor(number)) return false;
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%lld", (long long)number);
    enum { CENTURY, YEAR, MONTH, DAY, HOUR, MINUTE, SECOND };
    int parts[SECOND + 1] = {[DAY] = 1};
    for (int i = 0; i + 1 < length; i += 2)
        parts[i / 2] = 10 * (digits[i] - '0') + digits[i + 1] - '0';
    int year = 100 * parts[CENTURY] + parts[YEAR];
    int64_t days;
    if (length % 2 || !is_recent(year) || !days_since_1970(year, parts[MONTH], parts[DAY], &days) ||
        parts[HOUR] > 24 || parts[MINUTE] > 59 || parts[SECOND] > 59)
        return false;
    *seconds = (double)days * DAY_SECONDS + 3600 * parts[HOUR] + 60 * parts[MINUTE] + parts[SECOND];
    return true;
}

static ShortText formatted(double seconds, const char *format, bool with_fraction) {
    enum { MILLION = 1000000 };
    ShortText result = {""};
    if (!(fabs(seconds) < 1e15)) return result;
    int64_t micro = llround((seconds - floor(seconds)) * MILLION);
    time_t whole = (time_t)floor(seconds) + micro / MILLION;
    struct tm parts;
    if (!gmtime_r(&whole, &parts)) return result;
    size_t length = strftime(result.text, sizeof result.text, format, &parts);
    int fraction = with_fraction ? (int)(micro % MILLION) : 0;
    if (fraction)
        snprintf(result.text + length, sizeof result.text - length, ".%0*d",
                 fraction % 1000 ? 6 : 3, fraction % 1000 ? fraction : fraction / 1000);
    return result;
}

ShortText date_text(double seconds, bool with_time) {
    return formatted(seconds, with_time ? "%F %T" : "%F", with_time);
}

ShortText date_text_at(double seconds, int minutes) {
    ShortText result = date_text(seconds + 60 * minutes, true);
    size_t length = strlen(result.text);
    snprintf(result.text + length, sizeof result.text - length, "%c%02d:%02d",
             minutes < 0 ? '-' : '+', abs(minutes) / 60, abs(minutes) % 60);
    return result;
}

ShortText time_text(double seconds) {
    return formatted(seconds, "%T", true);
}

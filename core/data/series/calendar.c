// Finds a series' step, and counts time in it.
#include "core/data/series/calendar.h"

#include <time.h>

enum { HOUR = 3600, MONTHS_RECALLED = 24 };
// A place in a month is one of its dates, or one of these.
enum { MONTHS_END = 31, FIRST_WEEKDAY, LAST_WEEKDAY };

static const double month_seconds = 365.2425 / 12 * DAY_SECONDS;

static struct tm date_of(double seconds) {
    struct tm date = {0};
    gmtime_r(&(time_t){(time_t)floor(seconds)}, &date);
    return date;
}

// A month's dates are those of the file's clock.
static double local_time(const SeriesMoment *moment) {
    return moment->time + 60 * moment->offset;
}

// That place in the month so many after the one of `time`, at the same time of day.
static double place_in_month(double time, int64_t months, int place) {
    struct tm date = date_of(time);
    date.tm_mon += (int)months + 1;
    date.tm_mday = 0; // the last day of the month before
    double end = (double)timegm(&date);
    int day = place == FIRST_WEEKDAY ? 1 : (int)min_i64(place, date.tm_mday);
    double found = end - (double)(date.tm_mday - day) * DAY_SECONDS;
    while (place > MONTHS_END && date_of(found).tm_wday % 6 == 0)
        found += place == FIRST_WEEKDAY ? DAY_SECONDS : -DAY_SECONDS;
    return found;
}

// Of places that fit equally, the end comes first, and then the dates from the last one's on.
static int usual_place(const Moments *data, int64_t last) {
    int64_t first = last;
    while (last - first < MONTHS_RECALLED && moment_has_predecessor(data, first))
        first--;
    int own = date_of(local_time(&data->moments[last])).tm_mday, usual = own, most = 0;
    for (int i = own - 1; i <= LAST_WEEKDAY; i++) {
        int place = i < own ? MONTHS_END : i, count = 0;
        for (const SeriesMoment *at = data->moments + first; at <= data->moments + last; at++)
            count += place_in_month(local_time(at), 0, place) == floor(local_time(at));
        if (count > most) usual = place;
        most = (int)max_i64(most, count);
    }
    return usual;
}

double calendar_time_after(const Moments *data, int64_t last, int64_t steps) {
    const SeriesLayout *layout = &data->layout;
    const SeriesMoment *moment = &data->moments[last];
    if (!layout->months) return moment->time + (double)steps * layout->step;
    return place_in_month(local_time(moment), steps * layout->months, usual_place(data, last)) -
           60 * moment->offset;
}

// Steps of four weeks or of 30 days are all alike, but for a change of the clocks, and wander
// through the months.
static bool follows_months(const Moments *data, double step, int64_t alike, int64_t count) {
    double months = round(step / month_seconds);
    if (months < 1 || fabs(step - months * month_seconds) > 4 * DAY_SECONDS) return false;
    if (4 * alike <= 3 * count) return true;
    int64_t in_place = 0;
    for (int64_t i = 0; i < data->count; i++) {
        if (!moment_has_predecessor(data, i)) continue;
        bool fits = false;
        // In UTC, a change of the clocks can take local midnight into the day before.
        for (int shift = 0; shift <= HOUR; shift += HOUR) {
            double before = data->moments[i - 1].time + shift, time = data->moments[i].time + shift;
            fits |=
                date_of(before).tm_mday == date_of(time).tm_mday ||
                date_of(before + DAY_SECONDS).tm_mday + date_of(time + DAY_SECONDS).tm_mday == 2;
        }
        in_place += fits;
    }
    return 2 * in_place > count;
}

void calendar_find_step(Moments *data) {
    Arena *arena = arena_new();
    double *distances = NEW_ARRAY(arena, double, data->count);
    int64_t count = 0, alike = 0;
    for (int64_t i = 0; i < data->count; i++)
        if (moment_has_predecessor(data, i))
            distances[count++] = data->moments[i].time - data->moments[i - 1].time;
    doubles_sort(distances, count);
    SeriesLayout *layout = &data->layout;
    if (count) layout->step = distances[(count - 1) / 2];
    for (int64_t i = 0; i < count; i++)
        alike += fabs(remainder(distances[i], layout->step)) <= HOUR;
    arena_free(arena);
    if (!count || !layout->has_dates || !follows_months(data, layout->step, alike, count)) return;
    layout->months = (int)lround(layout->step / month_seconds);
    layout->step = layout->months * month_seconds;
}

// Saves and reads layouts, and counts time in their steps.
#include "core/data/series/layout.h"

#include "core/formats/table/cell.h"

#include <math.h>
#include <stdio.h>
#include <time.h>

static const double month_seconds = 365.2425 / 12 * DAY_SECONDS;

json_t *series_layout_to_json(const SeriesLayout *layout) {
    return json_pack("{s:o, s:o, s:o, s:o, s:o, s:i, s:b, s:f, s:i}", "time",
                     json_from_text(layout->time), "series", json_from_text(layout->series), "site",
                     json_from_text(layout->site), "sites", json_from_strings(layout->sites),
                     "columns", json_from_strings(layout->columns), "target_count",
                     layout->target_count, "has_dates", layout->has_dates, "step", layout->step,
                     "months", layout->months);
}

static const char *name_under(Arena *arena, const json_t *json, const char *key) {
    const char *name = json_string_value(json_object_get(json, key));
    return name ? str_copy(arena, name) : NULL;
}

const SeriesLayout *series_layout_from_json(Arena *arena, json_t *json) {
    SeriesLayout layout = {name_under(arena, json, "time"), name_under(arena, json, "series"),
                           name_under(arena, json, "site")};
    int has_dates;
    if (json_unpack(json, "{s:i, s:b, s:F, s:i}", "target_count", &layout.target_count, "has_dates",
                    &has_dates, "step", &layout.step, "months", &layout.months) != 0 ||
        !json_to_strings(arena, json_object_get(json, "sites"), &layout.sites) ||
        !json_to_strings(arena, json_object_get(json, "columns"), &layout.columns))
        return NULL;
    layout.has_dates = has_dates;
    bool valid = layout.target_count >= 1 && layout.target_count <= layout.columns.count &&
                 !layout.site == !layout.sites.count && layout.step >= 0 && layout.months >= 0 &&
                 layout.months <= 12000;
    return valid ? arena_copy(arena, &layout, sizeof layout) : NULL;
}

Shape series_shape(const SeriesLayout *layout, int64_t steps, bool targets_only) {
    int64_t columns = targets_only ? layout->target_count : layout->columns.count;
    return layout->site ? SHAPE(steps, layout->sites.count, columns) : SHAPE(steps, columns);
}

ShortText series_time_text(const SeriesLayout *layout, double time) {
    if (layout->has_dates) return date_text(time, fmod(time, DAY_SECONDS) != 0);
    ShortText result;
    snprintf(result.text, sizeof result.text, "%.15g", time);
    return result;
}

ShortText series_step_text(const SeriesLayout *layout) {
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"day", DAY_SECONDS}, {"hour", 3600}, {"minute", 60}, {"second", 1}};
    if (!layout->has_dates) return series_time_text(layout, layout->step);
    int unit = 0;
    while (unit < COUNT_OF(units) - 1 && fmod(layout->step, units[unit].seconds) != 0)
        unit++;
    double count = layout->months ? layout->months : layout->step / units[unit].seconds;
    ShortText result;
    snprintf(result.text, sizeof result.text, "%g %s%s", count,
             layout->months ? "month" : units[unit].name, count == 1 ? "" : "s");
    return result;
}

static struct tm calendar_of(double seconds) {
    struct tm date = {0};
    gmtime_r(&(time_t){(time_t)floor(seconds)}, &date);
    return date;
}

static bool ends_month(double seconds) {
    return calendar_of(seconds + DAY_SECONDS).tm_mday == 1;
}

double series_time_after(const SeriesLayout *layout, double before, double last, int64_t steps) {
    if (!layout->months) return last + (double)steps * layout->step;
    struct tm date = calendar_of(last);
    int day = ends_month(before) && ends_month(last)
                  ? 31
                  : (int)max_i64(date.tm_mday, ends_month(last) ? calendar_of(before).tm_mday : 1);
    date.tm_mon += (int)(steps * layout->months) + 1;
    date.tm_mday = 0; // the last day of the month before
    double end = (double)timegm(&date);
    return end - (double)max_i64(date.tm_mday - day, 0) * DAY_SECONDS;
}

static bool are_months_apart(double first, double second) {
    return calendar_of(first).tm_mday == calendar_of(second).tm_mday ||
           (ends_month(first) && ends_month(second));
}

// In UTC, a change of the clocks can take local midnight into the day before.
void series_set_step(SeriesLayout *layout, const double pair[2]) {
    enum { HOUR = 3600 };
    layout->step = pair[1] - pair[0];
    if (!layout->has_dates || layout->step < 27 * DAY_SECONDS) return;
    if (!are_months_apart(pair[0], pair[1]) && !are_months_apart(pair[0] + HOUR, pair[1] + HOUR))
        return;
    layout->months = (int)lround(layout->step / month_seconds);
    layout->step = layout->months * month_seconds;
}

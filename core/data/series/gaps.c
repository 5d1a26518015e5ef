// Finds, fills and reports gaps.
#include "core/data/series/gaps.h"

#include "core/base/log.h"

#include <inttypes.h>

const char gaps_hint[] = "dataset.fill_limit=N repeats the last number over gaps of up to N steps; "
                         "dataset.gaps=ignore takes rows as they come, as for trading days";

// From the moment before; 0 if that is no whole number. The slack is for months, for days on which
// clocks change, and for loggers that drift.
static double steps_before(const Moments *data, int64_t index) {
    if (!moment_has_predecessor(data, index)) return 0;
    if (!data->layout.step) return 1;
    double steps = (data->moments[index].time - data->moments[index - 1].time) / data->layout.step;
    return fabs(steps - round(steps)) <= (data->layout.months ? 0.15 : 0.1) ? round(steps) : 0;
}

static int64_t moments_to_add(const Moments *data, int64_t index) {
    double missing = steps_before(data, index) - 1;
    return missing > 0 && missing <= (double)data->layout.fill_limit ? (int64_t)missing : 0;
}

static Moments *with_missing_moments(Arena *arena, Moments *data, Error *error) {
    int64_t count = data->count;
    for (int64_t i = 0; i < data->count; i++)
        count += moments_to_add(data, i);
    Moments *all = count > data->count ? moments_new(arena, *data, count, error) : data;
    for (int64_t i = 0, to = 0; all && all != data && i < data->count; i++, to++) {
        const SeriesMoment *moment = &data->moments[i];
        for (int64_t added = moments_to_add(data, i), k = 1; k <= added; k++)
            all->moments[to++] =
                (SeriesMoment){moment[-1].time + (moment->time - moment[-1].time) * (double)k /
                                                     (double)(added + 1),
                               moment->series, .offset = moment[-1].offset};
        all->moments[to] = *moment;
        memcpy(all->values + to * data->width, data->values + i * data->width,
               (size_t)data->width * sizeof(float));
    }
    return all;
}

// Of one number of the moments. What a series ends with is no gap, and stays missing.
static int64_t fill(Moments *data, float *values) {
    int64_t filled = 0;
    for (int64_t i = 0, known = -1; i < data->count; i++) {
        if (!data->moments[i].follows) known = -1;
        if (isnan(values[i * data->width])) continue;
        bool is_short = known >= 0 && i - known - 1 <= data->layout.fill_limit;
        for (int64_t k = known + 1; is_short && k < i; k++, filled++)
            values[k * data->width] = values[known * data->width];
        known = i;
    }
    return filled;
}

static int64_t first_missing(const Moments *data, int64_t index) {
    for (int64_t i = 0; i < data->width; i++)
        if (isnan(data->values[index * data->width + i])) return i;
    return -1;
}

Moments *gaps_mark(Arena *arena, Moments *data, Error *error) {
    if (!(data = with_missing_moments(arena, data, error))) return NULL;
    for (int64_t i = 0; i < data->count; i++)
        data->moments[i].follows = steps_before(data, i) == 1;
    int64_t filled = 0;
    for (int64_t i = 0; i < data->width && data->layout.fill_limit; i++)
        filled += fill(data, data->values + i);
    if (filled)
        log_info("%s: filled in %" PRId64 " missing number%s with the one before", data->name,
                 filled, filled > 1 ? "s" : "");
    for (int64_t i = 0; i < data->count; i++)
        data->moments[i].is_whole = first_missing(data, i) < 0;
    return data;
}

const char *gap_text(Arena *arena, const Moments *data, int64_t index) {
    const SeriesLayout *layout = &data->layout;
    const SeriesMoment *moment = &data->moments[index];
    if (!moment->follows && moment_has_predecessor(data, index))
        return str_format(arena, "%s follows %s", moment_place(arena, data, index),
                          moment_time_text(data, moment[-1].time, moment[-1].offset).text);
    index -= data->moments[index].is_whole;
    int64_t missing = first_missing(data, index);
    return str_format(arena, "%s has no \"%s\"%s%s", moment_place(arena, data, index),
                      layout->columns.items[missing % layout->columns.count],
                      layout->site ? " for the site " : "",
                      layout->site ? layout->sites.items[missing / layout->columns.count] : "");
}

// Neighbouring faults are one gap.
static bool starts_gap(const Moments *data, int64_t index) {
    if (!moment_has_predecessor(data, index)) return !data->moments[index].is_whole;
    return data->moments[index - 1].is_whole && !moment_continues(data, index);
}

bool gaps_report(Arena *arena, const Moments *data, bool fatal, Error *error) {
    enum { SHOWN = 3 };
    StringList shown = {0};
    int64_t count = 0;
    for (int64_t i = 0; i < data->count; i++)
        if (starts_gap(data, i) && count++ < SHOWN) PUSH(arena, &shown, gap_text(arena, data, i));
    if (!count) return true;
    const char *report =
        str_format(arena, "%s has %" PRId64 " gap%s%s%s", data->name, count, count > 1 ? "s" : "",
                   data->layout.step ? " in its steps of " : "",
                   data->layout.step ? series_step_text(&data->layout).text : "");
    const char *places =
        str_format(arena, "%s%s", str_join(arena, shown, "; "), count > SHOWN ? "; and more" : "");
    if (!fatal) {
        log_warning("%s, which no window crosses: %s", report, places);
        return true;
    }
    fail(error, ERROR_DATA, "%s: %s", report, places);
    return error_hint(error, "dataset.gaps=skip leaves out the windows that they touch; %s",
                      gaps_hint);
}

// Turns a config's times and shares into the periods of the splits.
#include "core/data/series/periods.h"

// Leaves `*time` as it is if the field is not given.
static bool read_time(const Instance *instance, const char *field, const char *text,
                      const SeriesLayout *layout, double *time, Error *error) {
    if (!text || (layout->has_dates ? date_parse(text, DAY_UNKNOWN, time)
                                    : number_parse(text, '.', time, &(int){0})))
        return true;
    return instance_fail(instance, field, error, "must be %s, but is \"%s\"",
                         layout->has_dates ? "a time such as 2024-01-31 or \"2024-01-31 12:00\""
                         : layout->time    ? "a number, as the times are"
                                           : "the number of a row, since the data has no times",
                         text);
}

static bool check_either(const Instance *instance, const char *time, const char *share,
                         Error *error) {
    if (!instance_has(instance, time) || !instance_has(instance, share)) return true;
    instance_fail(instance, share, error, "would do nothing, since %s is given", time);
    return error_hint(error, "set one of the two to null");
}

// The time from which that share of the moments before `end` lie before `until`.
static double start_of_share(const Moments *data, double share, double until, double end) {
    Arena *arena = arena_new();
    double *times = NEW_ARRAY(arena, double, data->count);
    int64_t all = 0, count = 0;
    for (int64_t i = 0; i < data->count; i++) {
        all += data->moments[i].time < end;
        if (data->moments[i].time < until) times[count++] = data->moments[i].time;
    }
    doubles_sort(times, count);
    int64_t taken = min_i64(count, llround(share * (double)all));
    double start = taken ? times[count - taken] : until;
    arena_free(arena);
    return start;
}

bool periods_find(const Dataset *dataset, const WindowFields *fields, const Moments *data,
                  Periods *periods, Error *error) {
    const Instance *instance = dataset->instance;
    const SeriesLayout *layout = &data->layout;
    double val = NAN, test = NAN, end = INFINITY, val_fraction;
    if (!dataset_refuse_split_seed(dataset, "series are split by time", error) ||
        !check_either(instance, "val_start", "val_fraction", error) ||
        !check_either(instance, "test_start", "test_fraction", error) ||
        !read_time(instance, "val_start", fields->val_start, layout, &val, error) ||
        !read_time(instance, "test_start", fields->test_start, layout, &test, error) ||
        !read_time(instance, "end", fields->end, layout, &end, error) ||
        !dataset_val_fraction(dataset, false, &val_fraction, error))
        return false;
    if (isnan(val_fraction)) val_fraction = ((const DatasetType *)instance->type)->val_fraction;
    if (!fields->test_start) test = start_of_share(data, fields->test_fraction, end, end);
    if (!fields->val_start) val = start_of_share(data, val_fraction, test, end);
    if (val > test || test > end)
        return instance_fail(instance, val > test ? "val_start" : "test_start", error,
                             "lies after %s, %s",
                             val > test && test < end ? "the test split's start" : "the end",
                             series_time_text(layout, val > test ? test : end).text);
    *periods = (Periods){{-INFINITY, val, test, end},
                         {true, fields->val_start || val_fraction > 0,
                          fields->test_start || fields->test_fraction > 0}};
    return !fields->look_back || periods->is_wanted[SPLIT_VAL] || periods->is_wanted[SPLIT_TEST] ||
           dataset->options.trained ||
           instance_fail(instance, "look_back", error,
                         "would do nothing, since nothing is held out");
}

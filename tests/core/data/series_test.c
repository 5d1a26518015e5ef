// Windows, splits, gaps and scaling of time series.
#include "core/config/scalar.h"
#include "core/data/series/calendar.h"
#include "core/data/series/time_series.h"
#include "tests/support/data.h"

static Dataset *open_series(const char *text, const char *fields) {
    test_write("s.csv", text);
    return test_open_dataset(str_format(test_arena, "{time_series: {path: s.csv, %s}}", fields));
}

// "1,2>3 2,3>4 | 7,8>9 |": each window's numbers, split by split.
static const char *windows_text(const Dataset *dataset) {
    Text text = {test_arena};
    for (SplitId id = 0; id < SPLIT_COUNT; id++) {
        const Split *split = dataset->splits[id];
        text_append(&text, id ? " |" : "");
        for (int64_t i = 0; split && i < split->count; i++) {
            for (int field = 0; field < 2; field++) {
                float values[16];
                ASSERT_OK(split_read_field(split, i, field, values, test_error));
                for (int k = 0; k < shape_count(dataset->signature.fields[field].shape); k++)
                    text_printf(&text, "%s%g", k ? "," : field ? ">" : " ", values[k]);
            }
        }
    }
    return text.data + 1;
}

#define NINE "t,x\n1,1\n2,2\n3,3\n4,4\n5,5\n6,6\n7,7\n8,8\n9,9\n"
#define HOLES "t,x\n1,1\n2,2\n4,4\n5,5\n6,\n7,7\n8,8\n11,11\n12,12\n"
#define PAIRS "input_length: 1, horizon: 1, "
#define ALL PAIRS "val_fraction: 0"

static const struct {
    const char *text, *fields, *windows;
} cuts[] = {
    {NINE, "input_length: 2, horizon: 1, val_start: 4, test_start: 7", "1,2>3 | 4,5>6 | 7,8>9"},
    {NINE, PAIRS "val_fraction: 0.22, test_fraction: 0.33", "1>2 2>3 3>4 | 5>6 | 7>8 8>9"},
    {NINE, "input_length: 1, horizon: 2, val_start: 5, end: 8, look_back: true",
     "1>2,3 2>3,4 | 4>5,6 5>6,7 |"},
    {NINE, ALL ", stride: 3", "1>2 4>5 7>8 | |"},
    {HOLES, ALL, "1>2 4>5 7>8 11>12 | |"},
    {HOLES, ALL ", fill_limit: 1", "1>2 2>2 2>4 4>5 5>5 5>7 7>8 11>12 | |"},
    {HOLES, ALL ", gaps: ignore", "1>2 2>4 4>5 7>8 8>11 11>12 | |"},
    {"id,t,x\nb,4,14\na,2,2\nb,3,13\na,1,1\n", ALL ", series: id", "13>14 1>2 | |"},
    {"id,x\na,1\nb,5\na,2\nb,6\n", ALL ", series: id", "1>2 5>6 | |"},
    {"at,t,x,y\nb,1,5,6\na,1,1,2\na,2,3,4\nb,2,7,8\na,3,0,0\n", ALL ", site: at, target: y",
     "2,1,6,5>4,8 | |"},
    {",t,x,y,z,note\n0,1,1,2,3,a\n1,2,4,5,6,b\n", ALL ", features: x", "2,3,1>5,6 | |"},
    {"t,x,y\n1,1,2\n2,3,4\n", ALL ", target: y, features: []", "2>4 | |"},
    {"T,day\n9,2024-01-01\n5,2024-01-02\n7,2024-01-03\n", ALL, "9>5 5>7 | |"},
    {"x,month\n1,2024-01-31\n2,2024-02-29\n3,2024-03-31\n5,2024-05-31\n", ALL, "1>2 2>3 | |"},
    {"date,x\n2024-10-27T02:00+02:00,1\n2024-10-27T02:00+01:00,2\n2024-10-27T03:00+01:00,3\n", ALL,
     "1>2 2>3 | |"},
};

TEST_EACH(windows_cross_no_split_series_or_gap, cuts) {
    const Dataset *dataset = open_series(cuts[_i].text, cuts[_i].fields);
    ASSERT_OK(dataset);
    ck_assert_str_eq(windows_text(dataset), cuts[_i].windows);
}

static const struct {
    const char *text, *fields;
    ErrorKind kind;
    const char *words;
} faults[] = {
    {HOLES, ALL ", gaps: error", ERROR_DATA,
     "3 gaps in its steps of 1: 4 follows 2; 6 has no \"x\"; 11 follows 8"},
    {HOLES, "input_length: 2, horizon: 1", ERROR_DATA, "fill_limit"},
    {NINE, "input_length: 2, horizon: 1", ERROR_DATA, "the val split has no window"},
    {"t,x\n1,1\n2,2\n1,3\n", ALL, ERROR_DATA, "s.csv:4: the time 1 is that of s.csv:2 too"},
    {"t,x\n1,1\n,2\n", ALL, ERROR_DATA, "s.csv:3: the column \"t\" has no value"},
    {"date,x\n2024-01-01,1\nsoon,2\n", ALL, ERROR_DATA, "s.csv:3"},
    {"t,x\n1,a\n2,b\n", ALL, ERROR_DATA, "no column of numbers"},
    {"t,x\n", ALL ", target: x", ERROR_DATA, "no rows"},
    {NINE, ALL ", target: x, features: x", ERROR_CONFIG, "named twice"},
    {NINE, ALL ", val_start: 4", ERROR_CONFIG, "would do nothing"},
    {NINE, ALL ", look_back: true", ERROR_CONFIG, "look_back: would do nothing"},
    {NINE, ALL ", split_seed: 1", ERROR_CONFIG, "split by time"},
    {NINE, PAIRS "val_start: 7, test_start: 4", ERROR_CONFIG, "lies after"},
    {NINE, PAIRS "val_start: 2024-01-01", ERROR_CONFIG, "must be a number"},
};

TEST_EACH(series_that_cannot_be_cut_are_explained, faults) {
    ASSERT_FAILS(open_series(faults[_i].text, faults[_i].fields), faults[_i].kind,
                 faults[_i].words);
}

TEST(scaling_is_fitted_on_the_training_part_and_saved) {
    const Dataset *dataset =
        open_series("t,x,y\n1,1,7\n2,5,7\n3,90,80\n4,90,80\n", PAIRS "val_start: 3");
    ASSERT_OK(dataset);
    json_t *json = json_own(test_arena, signature_to_json(&dataset->signature));
    const Signature *saved = signature_from_json(test_arena, json, "run", test_error);
    ASSERT_OK(saved);
    for (int i = 0; i < 2; i++) {
        Normalization scaling = saved->fields[i].normalization;
        ck_assert(scaling.along_last && scaling.mean[0] == 3 && scaling.std[0] == 2);
        ck_assert(scaling.mean[1] == 7 && scaling.std[1] == 1);
    }
    ck_assert_str_eq(saved->fields[0].series->columns.items[1], "y");
    json_t *layout = json_object_get(json_array_get(json_object_get(json, "fields"), 0), "series");
    json_array_append_new(json_object_get(layout, "columns"), json_string("z"));
    ASSERT_FAILS(signature_from_json(test_arena, json, "run", test_error), ERROR_DATA, "damaged");
}

static const struct {
    const char *times, *second_after;
} calendars[] = {
    {"2023-11-30|2023-12-31", "2024-02-29"},
    {"2023-11-30|2023-12-30", "2024-02-29"},
    {"2024-05-30|2024-06-30", "2024-08-30"},
    {"2023-10-01|2024-01-01", "2024-07-01"},
    {"2022-03-15 08:00|2023-03-15 08:00", "2025-03-15 08:00:00"},
    {"2018-03-01|2018-04-01T00:00+01:00", "2018-06-01 00:00:00+01:00"},
    {"2024-02-24T00:00+01:00|2024-02-25T00:00+01:00", "2024-02-27 00:00:00+01:00"},
    {"2023-12-30T00:00+09:00|2024-01-30T00:00+09:00", "2024-03-30 00:00:00+09:00"},
    {"2023-11-30T00:00+09:00|2023-12-30T00:00+09:00", "2024-02-29 00:00:00+09:00"},
    {"01/13/2024 22:00 -0330|01/13/2024 23:00 -0330", "2024-01-14 01:00:00-03:30"},
    {"2024-01-01T10:00Z|2024-01-01T11:00Z", "2024-01-01 13:00:00+00:00"},
    {"2024-01-01|2024-01-29", "2024-03-25"},
    {"2024-01-01|2024-01-31|2024-03-01|2024-03-31|2024-05-30", "2024-07-29"},
    {"2024-05-01|2024-06-03|2024-07-01|2024-08-01|2024-09-02|2024-10-01", "2024-12-02"},
    {"2024-02-29|2024-03-29|2024-04-30|2024-05-31|2024-06-28", "2024-08-30"},
    {"20240130|20240131|20240201", "2024-02-03"},
    {"201911|201912", "2020-02-01"},
    {"2019Q3|2019Q4", "2020-04-01"},
    {"2019|2020", "2022"},
};

TEST_EACH(forecasts_follow_the_calendar, calendars) {
    const char *rows = text_replaced(test_arena, calendars[_i].times, "|", ",0\n");
    test_write("s.csv", str_format(test_arena, "t,x\n%s,0\n", rows));
    SeriesLayout layout = {"t", .columns = {(const char *[]){"x"}, 1}, 1, .step = 1};
    const DataTable *table = table_read(test_arena, "s.csv", (TableOptions){0}, test_error);
    const Moments *data = moments_read(test_arena, table, layout, true, test_error);
    ASSERT_OK(data);
    double time = calendar_time_after(data, data->count - 1, 2);
    ShortText after = moment_time_text(data, time, data->moments[data->count - 1].offset);
    ck_assert_str_eq(after.text, calendars[_i].second_after);
}

TEST(a_forecast_starts_behind_the_last_target) {
    const Dataset *dataset = open_series("t,x,y\n1,1,2\n2,3,4\n3,5,\n", ALL ", target: y");
    ASSERT_OK(dataset);
    const LastWindows *windows = time_series_last(test_arena, "s.csv", (TableOptions){0}, NULL,
                                                  &dataset->signature, test_error);
    ASSERT_OK(windows);
    ck_assert_int_eq(windows->lasts[0], 1);
}

// Time series in memory: a row of numbers for each moment, in order of series and time.
#pragma once

#include "core/data/series/layout.h"
#include "core/formats/table/table.h"

typedef struct {
    double time;
    int series;     // an index in `series_names`
    bool follows;   // it comes one step after the moment before it, in the same series
    bool is_whole;  // no number is missing
    int16_t offset; // the minutes by which the file's clock was ahead of `time`, which is UTC
} SeriesMoment;

typedef struct {
    const char *name; // for messages
    SeriesLayout layout;
    StringList series_names; // empty if there is no such column
    bool has_offsets;        // any time was written with one
    int64_t count, width;    // of the moments, and of each one's numbers: sites * columns
    SeriesMoment *moments;
    float *values; // [count, sites, columns]; NaN where missing
} Moments;

// Reads the columns that the layout names. If the layout is `fresh`, the table supplies its sites,
// its kind of times and, unless that is 0, its step. Failures are ERROR_DATA.
Moments *moments_read(Arena *arena, const DataTable *table, SeriesLayout layout, bool fresh,
                      Error *error);
// Room for that many, with the name, layout and series of `like`, and every number missing.
Moments *moments_new(Arena *arena, Moments like, int64_t count, Error *error);

// "2024-01-31", "2024-01-31 00:00:00+01:00", "17"
ShortText moment_time_text(const Moments *data, double time, int offset);
// "2024-01-31 of the series B"
const char *moment_place(Arena *arena, const Moments *data, int64_t index);

static inline bool moment_has_predecessor(const Moments *data, int64_t index) {
    return index > 0 && data->moments[index].series == data->moments[index - 1].series;
}

// Whether a window can hold this moment after the one before it.
static inline bool moment_continues(const Moments *data, int64_t index) {
    const SeriesMoment *moment = &data->moments[index];
    return moment->follows && moment->is_whole && moment[-1].is_whole;
}

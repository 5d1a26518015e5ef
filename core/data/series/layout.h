// How a table holds time series. A checkpoint's signature keeps this, so that other files are read
// as the training data was.
#pragma once

#include "core/formats/json.h"

typedef struct SeriesLayout SeriesLayout;

struct SeriesLayout {
    // The names of columns; each may be NULL. Without times, rows are numbered within their series.
    const char *time, *series, *site;
    StringList sites;   // in the order of the samples' axis; empty if there is no such column
    StringList columns; // of numbers, with the targets first
    int target_count;
    bool has_dates;     // else times are plain numbers
    double step;        // the usual time between rows, in seconds for dates; 0 if any will do
    int months;         // in a step, if it follows the calendar; else 0
    int64_t fill_limit; // the longest gap that is filled; it is not saved
};

// A new reference.
json_t *series_layout_to_json(const SeriesLayout *layout);
// NULL if it is damaged.
const SeriesLayout *series_layout_from_json(Arena *arena, json_t *json);

// The shape of that many steps, of all the columns or of the targets: [steps, (sites,) columns].
Shape series_shape(const SeriesLayout *layout, int64_t steps, bool targets_only);
// "2024-01-31 12:00:00", "17"
ShortText series_time_text(const SeriesLayout *layout, double time);
// "1 hour", "3 months", "0.5"
ShortText series_step_text(const SeriesLayout *layout);

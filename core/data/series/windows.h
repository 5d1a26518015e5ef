// Cuts time series into samples: `input` is a window of all the columns, and `target` the steps of
// the targets that follow it.
#pragma once

#include "core/data/dataset.h"
#include "core/data/series/moments.h"

typedef struct {
    int64_t input_length, horizon, stride;
    double test_fraction;
    const char *val_start, *test_start, *end;
    bool look_back;
} WindowFields;

// For FIELD_INCLUDE.
extern const Field series_window_fields[];

// Splits the moments by time, standardises by the training part, and fills in the dataset.
bool series_cut_windows(Dataset *dataset, const WindowFields *fields, const Moments *data,
                        Error *error);

// What a model is given to forecast the series: the last window of each, with `input` alone.
typedef struct LastWindows {
    const Split *inputs;
    const Moments *data;
    const int64_t *lasts; // each window's last moment
} LastWindows;

// Moments without any target at the end of a series are passed over. Failures are ERROR_DATA.
const LastWindows *series_last_windows(Arena *arena, const Moments *data, const Signature *inputs,
                                       Error *error);

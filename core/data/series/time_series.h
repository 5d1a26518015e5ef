// Reads further files for a model of time series.
#pragma once

#include "core/data/series/windows.h"

// How a dataset reads its file, if it is a `time_series`; else, or if it is NULL, as usual.
TableOptions time_series_options(const Instance *dataset);
// The windows to forecast a file's series from. `inputs` has the layout, and `dataset`, if it is a
// `time_series`, says how gaps are treated.
const LastWindows *time_series_last(Arena *arena, const char *path, TableOptions options,
                                    const Instance *dataset, const Signature *inputs, Error *error);

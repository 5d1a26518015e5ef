// Writes the forecasts of time series.
#pragma once

#include "cli/prediction/predictions.h"

// Whether any come from a table of series.
bool are_forecasts(PredictionsList all);
// There is a row for each series, step and site, with the columns `path`
// if there are several files, the series', the time's if its step is known, `steps_ahead`, and the
// site's. Then comes each result, as NAME, or NAME/TARGET if there are several targets. It fails
// unless all have their `windows`, and results of the targets' size.
TableWriter *forecasts_as_rows(Arena *arena, PredictionsList all, const SampleField *target,
                               TableFormat format, Error *error);

// What the forecasting models share. They take windows, [batch, time, columns] or [batch, time,
// sites, columns], whose first columns are the targets' own past. They give the same with the
// horizon in place of time, and the targets in place of the columns, once for each of the loss's
// OutputParts.
#pragma once

#include "core/nn/nn.h"

typedef struct {
    int horizon, num_targets; // 0: what the data needs
    enum { WINDOW_STANDARDIZE, WINDOW_MEAN, WINDOW_LAST, WINDOW_NONE } window_norm;
} Forecaster;

// For FIELD_INCLUDE.
extern const Field forecaster_fields[];

typedef struct {
    int64_t horizon, targets;
    OutputParts parts;
    Tensor x;              // the windows, normalised
    Tensor center, spread; // by these, which may be NULL
} Forecast;

// False if the windows or the data's targets do not fit, with the failure in the graph.
bool forecast_begin(Scope scope, const Forecaster *fields, Tensor x, Forecast *forecast);
// y: [batch, horizon, (sites,) parts, targets], in the units of the normalised windows.
Tensor forecast_end(const Forecast *forecast, Tensor y);

// For a model that takes each column of each site by itself: [batch, sites * columns, time].
Tensor forecast_columns(const Forecast *forecast);
// y: [batch, sites * columns, parts * horizon]. What it has for the columns that are no targets
// reaches the targets through the linear layer `covariates`, which starts at zero.
Tensor forecast_end_columns(Scope scope, const Forecast *forecast, Tensor y);

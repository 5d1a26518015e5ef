// Tells which way a noisy series is going.
#pragma once

#include "core/base/common.h"

typedef enum { TREND_IMPROVING, TREND_STALLED, TREND_CONVERGED, TREND_DIVERGING } TrendState;

#define TREND_NAMES "improving", "stalled", "converged", "diverging"

typedef struct {
    double step, value;
} Reading;

typedef struct {
    double slope; // per step, of the least-squares line
    TrendState state;
} Trend;

// There are at least three readings, at rising steps. The line's change across them counts if it is
// more than `tolerance` times the mean size of the values, and is not noise: it is more than twice
// its standard error, or the values' order shows a steady gain. Without such a change, values that
// scatter by less than that tolerance have converged, and others have stalled. A value that is not
// finite is divergence, and so is a tenfold rise for the worse.
Trend trend_of(const Reading *readings, int count, bool higher_is_better, double tolerance);

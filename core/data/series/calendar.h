// The steps of time series, which for months and years follow the calendar.
#pragma once

#include "core/data/series/moments.h"

// Sets the layout's step to the median distance between neighbouring moments.
void calendar_find_step(Moments *data);
// The time that many steps after the moment `last`. In a month, it has the place that most of the
// moments before have: a date, the end, or the first or last weekday.
double calendar_time_after(const Moments *data, int64_t last, int64_t steps);

// The times at which a dataset of series is split. They are the same for all its series, so that
// nothing that is trained on is later than anything that is evaluated.
#pragma once

#include "core/data/series/windows.h"

typedef struct {
    double starts[SPLIT_COUNT + 1]; // of each split, and then the end; they may be infinite
    bool is_wanted[SPLIT_COUNT];
} Periods;

// Failures are ERROR_CONFIG.
bool periods_find(const Dataset *dataset, const WindowFields *fields, const Moments *data,
                  Periods *periods, Error *error);

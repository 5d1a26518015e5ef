// The learning-rate range test (Smith 2017). It trains from the run's first weights while the rate
// rises by a constant factor in each step, and reads a good rate off the loss.
#pragma once

#include "core/train/setup/setup.h"

typedef struct {
    double lr, loss; // the loss is NaN where it, or the gradient, was not finite
    double smoothed; // the mean of the losses on both sides
} RangePoint;

typedef enum {
    RANGE_FOUND,
    RANGE_FLAT,             // the loss never fell by more than its noise
    RANGE_DIVERGES_AT_ONCE, // it rose from the start
    RANGE_STILL_FALLS,      // at the highest rate
    RANGE_VERDICTS,
} RangeVerdict;

typedef struct {
    double low, high;
    int64_t steps;

    // Set by lr_range_run.
    LIST(RangePoint) points; // fewer than the steps if the loss diverged
    bool has_diverged;

    // Set by lr_range_judge.
    RangeVerdict verdict;
    // Rates, or 0 unless one is found. Past the limit, the loss gives back a quarter of its fall.
    double suggestion, steepest, limit;
} RangeTest;

// The key of the config that decides the run's rate: "lr", "optimizer.lr" or the like.
const char *lr_range_key(Arena *arena, const Setup *setup);
// The setup must have its first weights, and is spent afterwards. Refuses a task whose loss says
// nothing of the rate. Of several phases and modes, it tests the first.
bool lr_range_run(const Setup *setup, RangeTest *test, Error *error);
// Smooths the points, and finds the rest.
void lr_range_judge(RangeTest *test);

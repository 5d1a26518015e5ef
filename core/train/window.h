// The means of the values that steps report, since the last row was logged.
#pragma once

#include "core/train/row.h"
#include "core/train/state.h"

typedef struct {
    Row sums;
    int64_t *counts;
    int64_t skipped_steps;
    int64_t samples; // since `began`; these two are timings, and are not saved
    double began;
} Window;

Window window_new(Arena *arena, Row keys);
// `values` has the same keys; a NaN is left out.
void window_add(Window *window, Row values, bool skipped, int64_t samples);
// Adds the means and the rate of samples to `row`, and empties the window.
void window_close(Window *window, double now, Arena *arena, Row *row);
void window_sync(Window *window, State state);

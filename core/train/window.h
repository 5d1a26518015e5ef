// The means of the values that steps report, since the last row was logged.
#pragma once

#include "core/train/row.h"
#include "core/train/run/state.h"

typedef struct {
    Row sums;
    int64_t *counts;
    int64_t skipped_steps;
    int64_t samples; // since `began`; these are timings, and are not saved
    double flops, began;
    // If set, the rate of tokens and the share of the device's peak are logged too.
    int64_t tokens_per_sample;
    double peak_flops;
} Window;

Window window_new(Arena *arena, Row keys);
// `values` has some of its keys; a NaN is left out.
void window_add(Window *window, Row values, bool skipped, int64_t samples, int64_t flops);
// Adds the means and the rate of samples to `row`, and empties the window.
void window_close(Window *window, double now, Arena *arena, Row *row);
void window_sync(Window *window, State state);

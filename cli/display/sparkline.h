// A run's loss from its first step on, as a short line of bars. It takes the same memory however
// long the run is.
#pragma once

#include "core/base/str.h"

enum { SPARKLINE_BINS = 256, WIDEST_SPARKLINE = 24 };

// Start with a zeroed one.
typedef struct {
    int shift; // a bin has 2^shift steps
    double sums[SPARKLINE_BINS], counts[SPARKLINE_BINS];
} Sparkline;

// Passes over a value that is not finite.
void sparkline_add(Sparkline *line, int64_t step, double value);
// Adds the losses that a run has logged; of a long one, an even sample.
void sparkline_add_history(Sparkline *line, const char *folder);
// Exactly `cells` columns, at most WIDEST_SPARKLINE. Positive values are on a logarithmic scale.
ShortText sparkline_text(const Sparkline *line, int cells, bool is_unicode);

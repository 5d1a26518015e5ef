// Shows a run's progress: a live bar and a line per validation on a terminal, plain lines on a
// pipe.
#pragma once

#include "cli/display/sparkline.h"
#include "core/train/callback.h"

// Start with a zeroed one.
typedef struct {
    int64_t first_step; // seen by this process
    double first_seconds, drawn_at, printed_at;
    bool has_printed;
    double loss; // smoothed
    Sparkline losses;
    int figures_width; // the most that the live line's loss and pace have needed
} Display;

// For TrainerHooks.watch; `context` is a Display.
void display_step(void *context, const Progress *progress);

// Ranks a sweep's jobs by the best value of their monitored metric, or else by their last loss
//. It reads only their folders, and holds no times, so it does not show whether a sweep was
// interrupted.
#pragma once

#include "core/train/run/summary.h"
#include "core/train/sweep/sweep_folder.h"

typedef struct {
    int job;
    int rank; // from 1; 0 unless it is finished and has the metric
    RunStatus status;
    int64_t step;    // at which it was best; 0 if it has no such step yet
    json_t *metrics; // the ranking's metric and the other validation values at that step
    double cost;     // the metric, negated if higher is better; NaN if there is none
} Standing;

typedef struct {
    const char *monitor;
    LIST(Standing) standings; // the ranked ones, then the others by their best so far
} Ranking;

Ranking ranking_read(Arena *arena, const SweepFolder *sweep);

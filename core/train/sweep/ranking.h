// Ranks a sweep's jobs by the best value of their monitored metric, or else by their last loss.
// Where their losses differ and no monitor is set, a metric that they share ranks them. It reads
// only their folders, and holds no times, so it does not show whether a sweep was interrupted.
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
    bool has_best; // the steps are the jobs' best, and not their last
    // Why the losses do not rank them, or should not.
    enum { LOSSES_FINE, LOSSES_PASSED_OVER, LOSSES_INCOMPARABLE } losses;
    LIST(Standing) standings; // the ranked ones, then the others by their best so far
} Ranking;

Ranking ranking_read(Arena *arena, const Registry *registry, const SweepFolder *sweep);
// If two jobs that name the same data were trained on different samples.
void ranking_warn_of_changed_data(const SweepFolder *sweep);

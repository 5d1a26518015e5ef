// Measures a task on a split: its loss and metrics on the samples, each of which counts once
// however the split is cut, and then its trial if it has one.
#pragma once

#include "core/train/task/feed.h"

typedef struct EvaluationPlan EvaluationPlan;

typedef struct {
    // Given by the caller.
    const Task *task;
    const Dataset *dataset; // whose sequences may differ from the task's in length
    Workshop *workshop;
    bool require_finite; // else a result may be NaN
    int64_t trial_size;  // optional: the episodes or problems, in place of the dataset's own count

    Trial *trial; // may be NULL
    // By split: SPLIT/loss, its named terms and the metrics that are numbers; then the trial's.
    // Empty if there is nothing to measure.
    Row keys[SPLIT_COUNT];
    // The latest results that are no single numbers, under keys such as `val/confusion_matrix`.
    json_t *tables;

    // Private.
    Clock *clock;
    LIST(EvaluationPlan *) plans;
} Evaluator;

// Fills in the rest.
bool evaluator_start(Evaluator *evaluator, Error *error);
// Compiles the plans that a split needs, unless that has been done. It takes no tensor memory.
bool evaluator_compile(Evaluator *evaluator, SplitId split, Error *error);
// The split's key by which checkpoints are ranked.
const char *evaluator_ranking_key(const Evaluator *evaluator, SplitId split);
// The samples, episodes or problems that the split is measured on.
int64_t evaluator_count(const Evaluator *evaluator, SplitId split);
// Adds the values to `results`, in the workshop's arena. `step` and `epoch` are for the container.
// It is collective. A signal ends it with ERROR_STOPPED.
bool evaluator_run(Evaluator *evaluator, SplitId split, int64_t step, int64_t epoch, Row *results,
                   Error *error);

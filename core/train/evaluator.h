// Measures a task's loss and metrics on a split. Every sample counts once, however it is cut.
#pragma once

#include "core/train/feed.h"
#include "core/train/row.h"

#include <signal.h>

typedef struct EvaluationPlan EvaluationPlan;

typedef struct {
    // Given by the caller.
    Arena *arena;
    const Task *task;
    Device *device;
    const Signature *signature; // of the data, whose sequences may differ from the task's in length
    int64_t batch_size;
    bool averaged;                     // run on the model's average
    bool require_finite;               // else a result may be NaN
    const volatile sig_atomic_t *stop; // optional: once it is set, evaluation gives up

    // Of the plans so far.
    int64_t workspace_bytes, batch_bytes;
    // The latest results that are no single numbers, under keys such as `val/confusion_matrix`.
    // NULL until a plan is compiled.
    json_t *tables;

    // Private.
    Clock *clock;
    LIST(EvaluationPlan *) plans;
} Evaluator;

// Compiles the plans that a split needs, unless that has been done. It takes no tensor memory.
bool evaluator_compile(Evaluator *evaluator, const Split *split, Error *error);
// The keys of the results, in their order: PREFIX/loss, its named terms, then the metrics
// that are numbers.
Row evaluator_keys(Arena *arena, const Task *task, const char *prefix);
// Fills in the values of a row of those keys. `step` and `epoch` are for the container. Returns
// false without an error if it was stopped.
bool evaluator_run(Evaluator *evaluator, const Split *split, int64_t step, int64_t epoch,
                   Row results, Error *error);

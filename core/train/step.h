// The training step, compiled. A *prepare* plan augments and normalises the batch and counts the
// loss's items. Then, for each update, a *gradient* plan runs on each micro-batch, and a *commit*
// plan clips, steps the optimizer and moves the averages and statistics, unless something is not
// finite.
#pragma once

#include "core/train/updater.h"

typedef struct BatchPlans BatchPlans;

typedef struct {
    int64_t micro_batch_size; // a batch is cut into as few even pieces as are no larger
    int64_t total_steps, steps_per_epoch;
    bool recompute;           // see PlanOptions
    const Pipeline *pipeline; // whose augmentations come first; may be NULL
} StepOptions;

typedef struct {
    Updater *updater;
    Plan *commit;
    int first_value; // in the step's `values`
} StepUpdate;

typedef struct {
    Arena *arena;
    const Task *task;
    Device *device;
    StepOptions options;
    Clock *clock;
    LIST(StepUpdate) updates;
    LIST(BatchPlans *) batches;
    int64_t workspace_bytes; // of the largest plan so far
    int64_t batch_bytes;     // of the raw and the prepared batches so far

    // Of the last run.
    int64_t flops;    // of its gradients, without what was computed twice
    Row values;       // train/loss first; NaN for an update that was not due or not applied
    Updater *skipped; // the first update that was not finite, or NULL
} Step;

Step *step_new(Arena *arena, const Task *task, Device *device, StepOptions options, Error *error);
// Compiles the plans for batches of a size, unless that has been done. It takes no tensor memory.
bool step_compile(Step *step, int64_t batch_size, Error *error);
// Runs the step that follows `index` finished ones. Allocates only for a new size of batch.
bool step_run(Step *step, const Batch *batch, int64_t index, Error *error);
// After a run that skipped an update: what first went wrong in it. Slow.
const char *step_diagnose(Step *step, Arena *arena, const Batch *batch, int64_t index,
                          Error *error);

// The first update's learning rate in that step.
double step_lr(const Step *step, int64_t index);
// Shows a logged row to the schedules that follow one of its values.
void step_observe(Step *step, int64_t steps_done, Row row);
// Saves or restores the optimizers and schedules, once a size has been compiled.
void step_sync(Step *step, State state);

// The training step, compiled. A *prepare* plan augments and normalises the batch and counts the
// loss's items. Then, for each update, a *gradient* plan runs on each micro-batch, and a *commit*
// plan clips, steps the optimizer and moves the averages and statistics, unless something is not
// finite. Several ranks each do that for their own rows; see exchange.h.
//
// Running a step only queues it. Its outcome is collected later, so that a device that works by
// itself always has the next step to go on with.
#pragma once

#include "core/train/step/exchange.h"

typedef struct BatchPlans BatchPlans;

// A split that is kept on the device.
typedef struct {
    const Split *split;
    Feed *feed;
    bool is_filled;
} Resident;

typedef struct {
    int64_t micro_batch_size; // a batch is cut into as few even pieces as are no larger
    bool recompute;           // see PlanOptions
    const Pipeline *pipeline; // whose augmentations come first; may be NULL
    Resident *resident;       // if set, batches need only their ids
    const Holding *holding;
    Learner *const *learners; // by update
    const Shares *shares;
} StepOptions;

typedef struct {
    Updater *updater;
    Plan *commit;
    Plan *pareto; // usually NULL; see pareto.h
    Variable *products;
    int first_value; // in the step's `keys`
} StepUpdate;

typedef struct {
    int64_t index, epoch;
    Batch batch;      // with its size and ids alone
    int64_t flops;    // of the gradients, without what was computed twice
    Row values;       // for the step's `keys`; NaN for an update that was not due or not finite
    Updater *skipped; // the first update that was not finite, or NULL
    bool backed_off;  // an update was left out, since its loss's scale was too high
    bool held_back;   // likewise, since a measure was past its limit

    // Private.
    LIST(int64_t) ids;
    Delivery *reports; // by update
    const BatchPlans *plans;
} StepOutcome;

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
    Row keys;                // train/loss first
    bool needs_outcomes;     // each must be collected before the next step is run
    int uncollected;         // of the steps that have been run; at most 2
    bool has_strayed;        // from the other ranks, under `ranks.average_every_steps`

    // Private.
    Averaging averaging;
    int64_t runs;
    StepOutcome outcomes[2];
} Step;

Step *step_new(Arena *arena, const Task *task, Device *device, StepOptions options);
// Compiles the plans for batches of a size, unless that has been done. It takes no tensor memory.
bool step_compile(Step *step, int64_t batch_size, Error *error);
// Runs the step that follows `index` finished ones. Allocates only for a new size of batch.
bool step_run(Step *step, const Batch *batch, int64_t index, int64_t epoch, Error *error);
// Collective: averages with the other ranks, if it has strayed from them.
bool step_rejoin(Step *step, Error *error);
// Waits for the oldest step that is uncollected. Its outcome lasts until the next run.
const StepOutcome *step_collect(Step *step, Error *error);
// If the last step that was run skipped an update: what first went wrong in it. Slow.
const char *step_diagnose(Step *step, Arena *arena, const StepOutcome *outcome, Error *error);

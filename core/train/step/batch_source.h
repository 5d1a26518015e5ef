// Where a run's batches come from: the training split, or the task's rollouts.
#pragma once

#include "core/data/loader.h"
#include "core/train/step/allotment.h"
#include "core/train/window.h"

typedef struct {
    const Split *split;
    bool is_resident; // the split is kept on the device, so batches have only their ids
    Loader *loader;
    Shares shares;
    Rollouts *rollouts; // may be NULL
    int64_t steps_per_epoch, epochs;
    Row keys; // that it adds to a row

    // Private.
    int64_t collected;
    bool is_spent;
    Window window;
} BatchSource;

BatchSource *batch_source_open(const Task *task, const Dataset *dataset, const Device *device,
                               Error *error);
// The most rows of a batch that any rank learns from.
int64_t batch_source_most_rows(const BatchSource *source);
// Has the loader read this rank's rows, as the shares are now.
void batch_source_follow_shares(BatchSource *source);
// As loader_next, and collective. A batch of no samples stands for a step that is left out.
const Batch *batch_source_next(BatchSource *source, Error *error);
// Leaves out the steps that remain on the latest rollout. They still count, so that the schedule
// and the intervals keep their places in the run.
void batch_source_abandon(BatchSource *source);
// Adds its values since the last row.
void batch_source_log(BatchSource *source, Arena *arena, Row *row);
void batch_source_sync(BatchSource *source, State state);

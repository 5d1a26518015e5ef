// What one of a task's updates keeps between plans, and its part in each of the step's graphs.
#pragma once

#include "core/optim/scheduler.h"
#include "core/train/feed.h"
#include "core/train/loss_scaler.h"
#include "core/train/row.h"

// A variable of a model, and the one that stands in for it until the commit.
typedef struct {
    Variable *original, *pending;
} Pending;

// A term's weight, where that moves.
typedef struct {
    Variable *variable; // NULL for a constant one
    double magnitude;   // the term's running one
} MovingWeight;

// One of the models that an update moves.
typedef struct {
    const Model *model;
    Store *gradients; // named as the parameters that have one
    Store *optimizer_state;
} Moved;

typedef enum {
    UPDATE_NOT_FINITE,
    UPDATE_APPLIED,
    UPDATE_SCALE_TOO_HIGH,
    UPDATE_HELD_BACK
} UpdateStatus;

typedef struct {
    Arena *arena;
    const Task *task;
    const Update *update;
    Schedule schedule;
    LIST(Moved) moved; // the update's own model, then its companions
    Store *scratch;
    LIST(Pending) statistics;
    Variable **counts, **shares; // per term of the loss, over the whole batch
    MovingWeight *weights;       // per term
    LossScaler *scaler;          // NULL unless the gradients are in float16
    Variable *lr, *momentum, *loss;
    Variable *report; // of the last commit: an UpdateStatus, then a value for each key
} Updater;

Updater *updater_new(Arena *arena, const Task *task, const Update *update, DType dtype,
                     int64_t total_steps, int64_t steps_per_epoch, Error *error);

// In the prepare graph: counts the items of each term.
void updater_count(const Updater *updater, const Container *whole_batch);
// Before the gradient plans of the step that follows `index` finished ones.
bool updater_set_weights(const Updater *updater, Device *device, int64_t index, Error *error);
// In a gradient graph: runs the task on a micro-batch. The first one sets the gradients, the loss
// and the pending statistics; later ones add to them.
void updater_accumulate(Updater *updater, TaskPass *pass, bool first);
// The commit graph, once a gradient graph has been built. It changes nothing unless all is finite
// and within the update's limit.
void updater_commit(Updater *updater, Graph *graph);

// Adds the keys that the update reports to `row`: the loss, its named terms and those of their
// weights that move, the gradient's norm, the loss's scale.
void updater_add_keys(const Updater *updater, Row *row);
// Sets the values of those keys from a report, unless the update was not finite. If it was applied,
// the terms' running magnitudes move too.
UpdateStatus updater_read(const Updater *updater, const float *report, Scalar *values);
// Whether a step depends on the report of the step before.
bool updater_needs_reports(const Updater *updater);
void updater_sync(Updater *updater, State state);

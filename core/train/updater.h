// What one of a task's updates keeps between plans, and its part in each of the step's graphs.
#pragma once

#include "core/optim/scheduler.h"
#include "core/train/feed.h"
#include "core/train/row.h"

// A variable of a model, and the one that stands in for it until the commit.
typedef struct {
    Variable *original, *pending;
} Pending;

// A term's weight, where that moves.
typedef struct {
    Variable *variable; // NULL for a constant one
    double value;       // in the current step
    double magnitude;   // the term's running one
} MovingWeight;

typedef struct {
    Arena *arena;
    const Task *task;
    const Update *update;
    Schedule schedule;
    Store *optimizer_state;
    Store *gradients; // named as the parameters that have one
    Store *scratch;   // the rest
    LIST(Pending) statistics;
    Variable **counts, **shares; // per term of the loss, over the whole batch
    MovingWeight *weights;       // per term
    Variable *lr, *momentum, *loss, *norm, *finite;
} Updater;

Updater *updater_new(Arena *arena, const Task *task, const Update *update, int64_t total_steps,
                     int64_t steps_per_epoch, Error *error);

// In the prepare graph: counts the items of each term.
void updater_count(const Updater *updater, const Container *whole_batch);
// Before the gradient plans of the step that follows `index` finished ones.
bool updater_set_weights(const Updater *updater, Device *device, int64_t index, Error *error);
// In a gradient graph: runs the task on a micro-batch. The first one sets the gradients, the loss
// and the pending statistics; later ones add to them.
void updater_accumulate(Updater *updater, TaskPass *pass, bool first);
// The commit graph, once a gradient graph has been built. It changes nothing unless all is finite.
void updater_commit(const Updater *updater, Graph *graph);

// Adds the keys that the update reports to `row`: the loss, its named terms and those of their
// weights that move, the gradient's norm.
void updater_add_keys(const Updater *updater, Row *row);
// After a commit: whether it was applied, and if so the values of those keys. The terms'
// running magnitudes then move too.
bool updater_read(const Updater *updater, Device *device, bool *applied, Scalar *values,
                  Error *error);
void updater_sync(Updater *updater, State state);

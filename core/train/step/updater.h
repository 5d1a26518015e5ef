// What one of a task's updates keeps between plans, and its part in each of the step's graphs.
#pragma once

#include "core/train/row.h"
#include "core/train/step/learner.h"
#include "core/train/task/feed.h"

// A variable of a model, and the one that stands in for it until the commit.
typedef struct {
    Variable *original, *pending;
} Pending;

// The scalars of one term of the loss.
typedef struct {
    Variable *count, *share; // over the whole batch
    Variable *weight;        // where that moves; else NULL
    Magnitude *magnitude;    // where it is balanced
    Variable *factor;        // where `loss_weighting` gives it one
    Variable *log_variance;  // where that is learned
} TermState;

// A parameter that the loss reaches.
typedef struct {
    Variable *parameter, *gradient;
    const Moved *owner;
    Variable **by_term; // under MGDA, if several terms reach it: the gradient of each that does
} Reached;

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
    Learner *learner;
    Store *scratch;
    LIST(Pending) statistics;
    LIST(Reached) reached;
    LIST(Reached) missed; // those that it would move, if the loss reached them
    TermState *terms;
    int weighed;       // the first so many terms have a factor
    bool needs_pareto; // see pareto.h
    Variable *lr, *momentum, *loss;
    Variable *report; // of the last commit: an UpdateStatus, then a value for each key
} Updater;

// What a micro-batch is to its batch.
typedef struct {
    bool is_first; // it sets the gradients, the loss and the pending statistics; later ones add to
                   // them
    bool has_constants; // the parts of the loss that depend on no sample
    double sum_scale; // of the terms that are summed, where a rank's rows stand for the whole batch
} PieceRole;

Updater *updater_new(Arena *arena, const Task *task, const Update *update, Learner *learner);

// In the prepare graph: counts the items of each term.
void updater_count(const Updater *updater, const Container *whole_batch);
// Before the gradient plans of the step that follows `index` finished ones.
bool updater_set_weights(const Updater *updater, Device *device, int64_t index, Error *error);
// In a gradient graph: runs the task on a micro-batch.
void updater_accumulate(Updater *updater, TaskPass *pass, PieceRole role);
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

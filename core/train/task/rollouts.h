// What a task provides if its model acts: the data that it makes by acting, and the trial of how
// well it does. Either may fail with ERROR_STOPPED, and leaves its state fit to be saved then.
#pragma once

#include "core/data/dataset.h"
#include "core/train/row.h"
#include "core/train/run/state.h"

// Where they compile their plans, and what those have taken so far.
typedef struct {
    Arena *arena;
    Device *device;
    int64_t batch_size; // that fits in memory
    bool averaged;      // a trial runs on the model's average
    int64_t workspace_bytes, variable_bytes;
} Workshop;

// `own` has the variables that only this plan needs. The plan may be NULL.
void workshop_count(Workshop *workshop, const Plan *plan, const Store *own);
// Compiles a plan, and counts it.
Plan *workshop_compile(Workshop *workshop, const Graph *graph, const Store *own, Error *error);

// A split that is filled anew, by the model as it is then, once it has been learned from.
typedef struct Rollouts Rollouts;
struct Rollouts {
    const Split *split; // with the fields of `Task.batch`
    int64_t passes;     // over each rollout
    int64_t per_epoch;  // rollouts
    int64_t epochs;     // of the run, if the task has a `length_field`

    // Logged as their means over the steps of a row, unless NaN. The first ranks checkpoints if
    // there is no validation.
    Row values;
    Row counters; // logged as they stand

    // May be called again, for another workshop.
    bool (*compile)(Rollouts *rollouts, Workshop *workshop, Error *error);
    // Collective: it leaves every rank the same split and values, and the leader's state is the one
    // that is saved. After a failure, another call with the same index goes on.
    bool (*collect)(Rollouts *rollouts, int64_t index, Error *error);
    void (*sync)(Rollouts *rollouts, State state);
};

// Episodes to play, or problems to answer.
typedef struct Trial Trial;
struct Trial {
    int64_t counts[SPLIT_COUNT];
    Row keys;           // without a split's name; the first ranks checkpoints
    bool is_collective; // else the leader alone runs it
    // Sets the keys' values for the split's first `count`. One that is unknown is NaN.
    bool (*run)(Trial *trial, SplitId split, int64_t count, Error *error);
};

// What one optimizer keeps through a run, whichever mode or stage a step belongs to.
#pragma once

#include "core/optim/scheduler.h"
#include "core/train/step/loss_scaler.h"
#include "core/train/task/task.h"

// One of the models that it moves.
typedef struct {
    const Model *model;
    Store *gradients; // named as the parameters that have one
    Store *optimizer_state;
} Moved;

// The running size of a term that is balanced.
typedef struct {
    const char *name;
    double value;
} Magnitude;

typedef struct {
    Arena *arena;
    const Update *update; // the first of those that it serves
    Schedule schedule;
    const PhaseSpan *first_span, *last_span; // of the schedule
    double lr_scale;    // multiplies its rate; 1 unless the run has been steered
    LIST(Moved) moved;  // the update's own model, its companions, then `variances`
    Model *variances;   // what `loss_weighting: uncertainty` learns; else NULL
    LossScaler *scaler; // NULL unless the gradients are in float16
    LIST(Magnitude *) magnitudes;
} Learner;

// The caller gives the schedule its spans and lengths, and starts it.
Learner *learner_new(Arena *arena, const Task *task, const Update *update, DType dtype);
bool learner_serves(const Learner *learner, const Update *update);
// The one of that name, which starts at 0.
Magnitude *learner_magnitude(Learner *learner, const char *name);
// The rates of the step that follows `index` finished ones of the run.
Rates learner_rates(const Learner *learner, int64_t index);
// Shows a logged row to a schedule that follows one of its values.
void learner_observe(Learner *learner, int64_t steps_done, Row row);
// Once its plans have been built.
void learner_sync(Learner *learner, State state);

// What the ranks add up in a step: the counts of the loss's items, and then each update's
// gradients, loss and pending statistics. Every rank so commits the same values, and their weights
// stay equal.
#pragma once

#include "core/train/step/allotment.h"
#include "core/train/step/updater.h"

// These list variables for PlanOptions.summed, which are none on a single rank.

// Adds those of the prepare plan.
void exchange_counts(const Updater *updater, Allotment allotment, VariableList *summed);
// Those of the gradient graph of a batch's last piece. It weights what is to be averaged.
VariableList exchange_results(const Updater *updater, Allotment allotment, Graph *graph);

// Under `ranks.average_every_steps` the gradients stay apart, and this brings the ranks back
// together.
typedef struct {
    VariableList variables;
    Plan *add, *divide;
} Averaging;

// Adds all that a commit graph changes: weights, statistics, the optimizer's state.
void averaging_cover(Averaging *averaging, const Updater *updater, const Graph *commit);
// Collective.
bool averaging_run(Averaging *averaging, Arena *arena, Device *device, Error *error);

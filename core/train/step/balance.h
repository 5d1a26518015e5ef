// `ranks.balance`: now and then it times a few steps on each rank, and moves rows to the faster
// ones.
#pragma once

#include "core/train/step/batch_source.h"

// It starts as zeros.
typedef struct {
    int64_t steps; // on whole batches, since the shares were last looked at
    int64_t rest;  // how many of them go by untimed, after the first
    double busy;   // seconds, in those that were timed
    int timed;
} Balance;

// Around a step on a whole batch. The second is collective.
void balance_begin_step(const Balance *balance, Device *device);
bool balance_end_step(Balance *balance, Device *device, BatchSource *source, Error *error);

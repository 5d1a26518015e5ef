// Expands a command's sweeps, and those of `hydra.sweeper.params`, into jobs.
#pragma once

#include "core/config/compose.h"
#include "core/config/domain.h"

typedef enum { SWEEP_GRID, SWEEP_ZIP, SWEEP_RANDOM } SweepMode;

typedef struct {
    SweepMode mode;
    int64_t trials; // of a random sweep
    int64_t seed;   // of that, and of `shuffle`
} SweepOptions;

typedef struct {
    ConfigRequest request; // with one value for each key
    Value *swept;          // a mapping of the keys that are swept to those values
} SweepJob;

typedef LIST(SweepJob) SweepJobList;

// `outline` is the request's, composed with `outline` set. A grid is in Hydra's order: the last
// key varies fastest. There is at least one job, and at most SWEEP_MAX_JOBS.
bool sweep_expand(Arena *arena, const ConfigRequest *request, const Composition *outline,
                  SweepOptions options, SweepJobList *jobs, Error *error);

// How a run stands: whether it has ended, and the best value so far.
#pragma once

#include "core/base/common.h"

// A pending run is a job of a sweep that has yet to start.
typedef enum { RUN_RUNNING, RUN_FINISHED, RUN_STOPPED, RUN_FAILED, RUN_PENDING } RunStatus;

extern const char *const run_status_names[];

typedef struct {
    const char *key; // NULL if nothing is monitored
    bool maximise;
    double value;
    int64_t step; // 0 until there is a value
} Best;

// The part of a device that plans need.
#pragma once

#include "core/compile/backend.h"

typedef struct {
    void *memory;
    int64_t bytes;
} Allocation;

struct Device {
    Arena *arena;
    const Backend *backend;
    OpenedBackend opened;
    unsigned skipped_passes;
    bool dumps_passes;
    Precision precision;
    LIST(Allocation) owned; // all but a workspace outside the block
    Allocation block;       // what is left of the reserved one
    Allocation workspace;
    bool owns_workspace;
    Timeline *timeline;
    Timeline timing; // see device_begin_timing
    double timing_began;
};

// Gives the variable its memory and initial value, unless it has them.
bool device_materialize(Device *device, Variable *variable, Error *error);
// Growing the workspace may move it, and loses what it held.
bool device_reserve_workspace(Device *device, int64_t bytes, Error *error);

// Measures how much of the machine a run uses.
#pragma once

#include "core/compile/device.h"
#include "core/train/row.h"

typedef struct Gauges Gauges;

// `device` may be NULL.
Gauges *gauges_new(Arena *arena, Device *device);
// The values under system/; none if the last ones are only seconds old. The shares of time are left
// out of a first reading that comes sooner than that.
// One thread calls it, which need not be the device's.
Row gauges_read(Gauges *gauges, Arena *arena);

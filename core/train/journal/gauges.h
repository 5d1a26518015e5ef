// Measures how much of the machine a run uses.
#pragma once

#include "core/compile/device.h"
#include "core/train/row.h"

typedef struct Gauges Gauges;

// `device` may be NULL.
Gauges *gauges_new(Arena *arena, Device *device);
// The values under system/, over the time since the last ones; none if those are only seconds old.
// One thread calls it, which need not be the device's.
Row gauges_read(Gauges *gauges, Arena *arena);

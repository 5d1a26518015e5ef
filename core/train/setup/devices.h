// Opens the device that a config asks for, in its precision.
#pragma once

#include "core/compile/device.h"
#include "core/train/task/task.h"

// The most wanted first, up to a NULL. The last is there on every machine.
typedef const Backend *const *Backends;

// What a resumed run's `auto` settings came to; zeros if nothing is resumed.
typedef struct {
    const char *device;
    int threads;
} EarlierDevice;

// A device that the config names and the machine lacks is an ERROR_CONFIG with the cause.
Device *device_for(Arena *arena, Backends backends, const Instance *root, EarlierDevice earlier,
                   Error *error);
// Sets the type that the config names, or else `automatic`, and checks `float32_layers`.
bool device_take_precision(Device *device, const Task *task, DType automatic, Error *error);

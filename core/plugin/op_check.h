// Tests plugins' ops against their own C kernels.
#pragma once

#include "core/compile/device.h"
#include "core/registry/load.h"

// Tests each op of the config's plugins, with the shapes and arguments that graphs have given it so
// far: its gradient by finite differences, its expansion, and what the device computes. It logs
// what it finds. A disagreement is an ERROR_CONFIG at the line that names the plugin. `arena` must
// be the device's.
bool plugin_ops_check(Arena *arena, const Config *config, Device *device, Error *error);

// Moves a model's tensors between a device and named host arrays.
#pragma once

#include "core/compile/device.h"

// Copies of the variables, under their names.
bool weights_fetch(Arena *arena, Device *device, VariableList variables, ArrayList *arrays,
                   Error *error);

// Sets the store's variables from the arrays of the same names, which come from `source`. If
// `strict`, a tensor that is missing, mis-shaped or left over is an ERROR_CONFIG; otherwise such
// variables stay as they are, and the log lists them.
bool weights_load(Device *device, const Store *store, ArrayList arrays, const char *source,
                  bool strict, Error *error);

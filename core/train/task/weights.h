// Moves a model's tensors between a device and named host arrays.
#pragma once

#include "core/compile/device.h"
#include "core/formats/json.h"
#include "core/formats/pieces.h"

// A safetensors file of the variables, under their names. Each is downloaded only as it is written,
// so that takes the memory of the largest, and gives the values that they have then.
Pieces weights_encode(Arena *arena, Device *device, VariableList variables, const json_t *metadata);

// device_upload for an array from a file, whose pages do not stay in memory.
bool weights_upload(Device *device, Variable *variable, Array array, Error *error);

// Sets the store's variables from the arrays of the same names, which come from `source`. If
// `strict`, a tensor that is missing, mis-shaped or left over is an ERROR_CONFIG; otherwise such
// variables stay as they are, and the log lists them.
bool weights_load(Device *device, const Store *store, ArrayList arrays, const char *source,
                  bool strict, Error *error);

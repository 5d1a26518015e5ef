// Runs an ONNX model on arrays.
#pragma once

#include "core/compile/device.h"
#include "core/onnx/import/file.h"

// The inputs go by name, and a lone one needs none; any type of numbers will do. The outputs have
// the file's order, names and types. Many samples go through in pieces, if the first axis is
// named as a batch or is fixed. The weights stay on the device, so `arena` must outlive its use.
// Failures are ERROR_DATA.
bool onnx_run(Arena *arena, const OnnxFile *file, Device *device, ArrayList inputs,
              ArrayList *outputs, Error *error);

// Turns one build of a model into ONNX nodes and initializers; private to core/onnx.
#pragma once

#include "core/onnx/builder.h"
#include "core/onnx/export.h"

// A copy that holds only what the ports need, with the ops that ONNX lacks expanded.
OnnxGraph lower_prepare(Arena *arena, OnnxGraph model);
// `model` is prepared, and its graph is among `builds`.
bool lower(Arena *arena, const OnnxExport *export, const OnnxGraph *model, GraphList builds,
           Builder *builder, Error *error);

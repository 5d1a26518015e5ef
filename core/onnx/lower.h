// Turns one build of a model into ONNX nodes and initializers; private to core/onnx.
#pragma once

#include "core/onnx/builder.h"
#include "core/onnx/export.h"

// A copy that holds only what the outputs need, with the ops that ONNX lacks expanded. Its graph's
// writes are the outputs.
OnnxGraph lower_prepare(Arena *arena, OnnxGraph model);
// `model` is prepared, and its graph is among `builds`.
bool lower(Arena *arena, const OnnxGraph *model, GraphList builds, Builder *builder, Error *error);

// A build's inputs and outputs, through the passes that copy its graph; private to core/onnx.
#pragma once

#include "core/onnx/export.h"

// Runs the export's `build`. The graph's writes become the outputs, and then the inputs, so that
// passes keep them all.
OnnxGraph ports_build(Arena *arena, const OnnxExport *export, const int64_t *sizes);
// The same ports in a rewritten copy of the model's graph.
OnnxGraph ports_follow(OnnxGraph model, Graph *copy);
// The variable that the port is written to.
Variable *port_variable(const OnnxGraph *model, bool is_input, int index);

// Whether the node reads one of the model's own inputs.
bool is_source(const OnnxGraph *model, Tensor node);
// Whether the node reads the values of that input, which may be left out, and not just its shape.
bool reads_values(Tensor node, int index);

// Cuts a part out of the graph of any ONNX file; private to core/onnx.
#pragma once

#include "core/onnx/import/file.h"
#include "core/onnx/messages.h"

// The inputs that are no initializers, and what the nodes give.
StringList subgraph_tensors(Arena *arena, const Onnx__GraphProto *graph);
// What computes `outputs` from `inputs`, which are among those tensors. Any of the graph's own
// inputs that it needs as well follow them. A port has a type if the graph gives one. The part has
// copies of its nodes, and shares all that lies within them, and its initializers.
Onnx__GraphProto *subgraph_between(Arena *arena, const Onnx__GraphProto *graph, StringList inputs,
                                   StringList outputs);
// Whether a node or an output reads the tensor.
bool subgraph_reads(Arena *arena, const Onnx__GraphProto *graph, const char *name);
// Also in the branches and bodies of its nodes.
void subgraph_rename(Onnx__GraphProto *graph, const char *from, const char *to);
// Points the graph at copies of its initializers that have any external data in place, mapped.
bool subgraph_own_weights(Arena *arena, const OnnxFile *file, Onnx__GraphProto *graph,
                          Error *error);

// Which of a file's initializers are weights, and what those are called.
//
// ONNX does not tell a weight from a constant. A weight is an initializer of floats that a layer
// such as Conv takes as one, or that has a name of its author's and enters plain arithmetic.
#pragma once

#include "core/base/byte_map.h"
#include "core/graph/variable.h"
#include "core/onnx/import/file.h"

typedef struct {
    const char *key; // by which nodes read it
    const Onnx__TensorProto *proto;
    // Its role is VARIABLE_LITERAL for a constant. A weight whose key an exporter made up is named
    // after its layer.
    Variable declaration;
    bool is_transposed; // the exporter has turned a linear layer's matrix, which kiln turns back
    bool is_guess;      // a parameter by its looks alone, not by its name or a layer that takes it
} StoredTensor;

typedef struct {
    LIST(StoredTensor) tensors;
    ByteMap indices; // by key
} StoredTensors;

// PyTorch stores equal weights once, and the others as an Identity of that. They count too.
StoredTensors stored_find(Arena *arena, const OnnxFile *file);
// NULL if there is none.
const StoredTensor *stored_get(const StoredTensors *stored, const char *key);
// The weights that an exporter has computed from a model's own.
int stored_count_folded(const StoredTensors *stored);
// Whether it holds floats under a name of its author's, as a buffer does, yet is no variable.
bool stored_is_named_constant(const StoredTensor *tensor);

// The dotted path of the module that PyTorch made a node for; NULL if the node does not tell.
const char *node_module(Arena *arena, const Onnx__NodeProto *node);

// The model without its weights' elements, and with all else inline: what a checkpoint needs beside
// its own tensors.
bool onnx_outline(Arena *arena, const OnnxFile *file, Bytes *outline, Error *error);
// Whether the tensor is a weight of an outline.
bool lacks_elements(const Onnx__TensorProto *tensor);

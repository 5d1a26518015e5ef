// Builds an ONNX model's nodes as kiln's own, for inputs of given shapes, so that it can be trained
// and exported as any other model.
//
// All arithmetic is in float32, where whole numbers are exact up to 2^24.
#pragma once

#include "core/nn/scope.h"
#include "core/onnx/import/stored.h"

// An input or an output, as the file declares it.
typedef struct {
    const char *name;
    DType type;
    bool has_shape;
    Shape shape;            // -1 where it is dynamic
    const char *first_axis; // its name, or ""
} OnnxSocket;

typedef LIST(OnnxSocket) OnnxSockets;

// The part of a file that some of its tensors need.
typedef struct {
    const OnnxFile *file;
    OnnxSockets inputs, outputs;

    // Private.
    StoredTensors stored;
    ByteMap needed; // the names of tensors
} OnnxModel;

// For the file's outputs, or its first alone, or else for `cut`: the name of a tensor, or of a
// layer that has weights, which stands for that layer's input. Lists all the ops and types that
// kiln lacks at once, as an ERROR_DATA. A wrong `cut` is an ERROR_CONFIG.
OnnxModel *onnx_model(Arena *arena, const OnnxFile *file, const char *cut, bool first_alone,
                      Error *error);
// Whether that part has a tensor of this name.
bool onnx_needs(const OnnxModel *model, const char *name);

// A tensor of the model.
typedef struct {
    DType type; // in the file
    Shape shape;
    Tensor tensor;    // float32 or int32; NULL if it has no elements
    bool has_samples; // private
} OnnxValue;

typedef struct {
    bool freezes; // all the weights
    // The graph is run once, and its inputs start from init_array, so sizes may come from them.
    bool knows_inputs;
    bool *used_inputs; // optional: set if any has
    // Optional: gets a count, [1], of the indices that are out of range, for each op that has some.
    TensorList *stray_indices;
} OnnxUse;

// Declares the weights in `scope`, under their own names, and adds rows to its layer table.
// Failures go to its graph.
void onnx_import(const OnnxModel *model, Scope scope, OnnxUse use, const OnnxValue *inputs,
                 OnnxValue *outputs);

// "[batch, 3, 224, 224]"
const char *onnx_socket_text(Arena *arena, const OnnxSocket *socket);
// Whether the shape is the declared one, but for the first axis.
bool onnx_socket_fits(const OnnxSocket *socket, Shape shape);

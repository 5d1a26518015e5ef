// The options that change a model's weights, as passes over its graph; private to core/onnx.
#pragma once

#include "core/onnx/export.h"

typedef struct Fold Fold;

// Remembers the weights that it has made, so that all builds share them.
typedef struct {
    Arena *arena;
    Device *device;
    LIST(Fold *) folds;
    Error error; // of reading the weights that they are made from
} Folder;

// Makes each batch norm part of the convolution or linear layer that it alone reads. The new weight
// and bias have that layer's names.
OnnxGraph weights_fold_norms(Arena *arena, Folder *folder, OnnxGraph model);

// Whether OnnxExport.half_weights applies to the variable.
bool weight_narrows(const Variable *variable);
// The model as a file with such weights computes it.
OnnxGraph weights_round(Arena *arena, OnnxGraph model);

// How each op is written in ONNX; private to core/onnx.
#pragma once

#include "core/onnx/builder.h"

typedef struct {
    const Op *op;
    // Emits the builder's node, and returns the name of its first result. Without one, the node
    // becomes one of `type` with the same inputs.
    const char *(*lower)(Builder *builder, const char *type);
    const char *type;
    bool (*applies)(Tensor node); // optional; where it does not, the op's expansion is used
} Rule;

// Each ends with {0}.
extern const Rule arithmetic_rules[], structure_rules[], window_rules[], picture_rules[];
extern const Rule recurrence_rules[];

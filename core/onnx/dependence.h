// How a tensor of any ONNX graph depends on that graph's inputs; private to core/onnx.
#pragma once

#include "core/onnx/messages.h"

enum {
    DEPENDS_ON_SIZES = 1,
    DEPENDS_ON_VALUES = 2,
    // Its shape follows from values, or in steps from sizes, so no few runs show what is fixed.
    HAS_OPEN_SHAPE = 4,
    // Something before it rounds or chooses, so the last bit of one value can change it by much.
    MAY_JUMP = 8,
};

// Those of the flags that any of `tensors` has, with respect to the graph's `inputs`.
int dependence_of(const Onnx__GraphProto *graph, StringList inputs, StringList tensors);

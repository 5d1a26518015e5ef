// Finds the fused ops that an exporter has spelled out. Private to this folder.
//
// It looks at kiln's nodes and not at the file's, in which one formula has many spellings.
#pragma once

#include "core/onnx/import/known.h"

// A fused op with the same value as `y`, if `y` is the last node of one; else `y`.
Tensor patterns_apply(Knowledge *constants, Tensor y);

// For the patterns themselves.

// False unless `x` is one known number.
bool is_constant(Knowledge *constants, Tensor x, double *value);
// `x` without the constants that it was last multiplied or divided by, which go into `*scale`.
Tensor unscaled(Knowledge *constants, Tensor x, double *scale);
// NULL if it is none.
Tensor as_attention(Knowledge *constants, Tensor y);

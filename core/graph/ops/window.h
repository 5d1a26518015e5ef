// The geometry that convolution and pooling share.
#pragma once

#include "core/graph/op.h"

// Both shapes are [height, width], with dilation and padding counted in.
bool require_window_fits(Tensor node, Shape window, Shape image);
Pooling pooling_with_defaults(Pooling pooling);
// The shape of the node's first input after pooling.
Shape pooled_shape(Tensor node, const Pooling *pooling);

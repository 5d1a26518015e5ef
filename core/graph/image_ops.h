// The ops that prepare pictures. Neither has a gradient.
#pragma once

#include "core/formats/image/frame.h"
#include "core/graph/ops.h"

typedef struct {
    bool bilinear; // else nearest
    PadMode pad_mode;
    double fill; // of constant padding
} Warp;

// x: [N, C, H, W], float32 or int32; maps: [N, 6] -> the same as x. With (x, y) in pixels from the
// picture's middle, the result there is the input at (m0 x + m1 y + m2, m3 x + m4 y + m5).
Tensor k_warp(Tensor x, Tensor maps, Warp warp);

// x: uint8 [N, H, W, C] -> float32 [N, C, height, width], as the loader would frame each picture.
// The steps must not be random, and must end at one size whatever H and W are.
Tensor k_frame(Tensor x, const Framing *framing);

// What the convolutional models share.
#pragma once

#include "core/nn/nn.h"

typedef enum { NORM_BATCH, NORM_GROUP, NORM_INSTANCE, NORM_NONE, NORM_SPECTRAL } NormKind;

// For a FIELD_CHOICE. A critic's adds "spectral", which is a norm of the weights instead.
#define NORM_WORDS "batch", "group", "instance", "none"

// Group norm takes 8 groups, or as many as divide the channels.
Tensor block_norm(Scope scope, Tensor x, NormKind kind);
// A square filter, padded so that a stride of s divides each side by s. An odd kernel rounds up.
Conv2d block_filter(int64_t channels, int kernel, int stride);
// The top left of `x`, with the height and the width of `like`.
Tensor block_crop_like(Tensor x, Tensor like);
bool block_require_images(Tensor x);

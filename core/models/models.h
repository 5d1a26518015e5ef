// Whole architectures, written in C. They are components of the kind `layer`.
#pragma once

#include "core/nn/layer.h"

extern const void *const builtin_models[];

// LoRA's matrices in saved weights.
#pragma once

#include "core/nn/nn.h"

// The arrays, with `scale` times each adapter's product added to its layer's weight, and without
// the adapters. `store` has those weights.
ArrayList adapters_merge(Arena *arena, ArrayList arrays, const Store *store, double scale);

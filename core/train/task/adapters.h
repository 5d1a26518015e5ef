// LoRA's matrices in saved weights.
#pragma once

#include "core/graph/variable.h"

// Whether the name is that of an adapter's matrix.
bool is_adapter(const char *name);
// The arrays, with `scale` times each adapter's product added to its layer's weight, and without
// the adapters. `store` has those weights.
ArrayList adapters_merge(Arena *arena, ArrayList arrays, const Store *store, double scale);

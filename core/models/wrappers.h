// The prefixes that DistributedDataParallel, torch.compile and Lightning's modules put before the
// names of a model's tensors.
#pragma once

#include "core/base/array.h"

typedef struct {
    ArrayList arrays;
    const char *note; // for the log; NULL if no name has changed
    bool fits;        // some name is a wanted one
} Unwrapped;

// Takes off one prefix after another, until some name is among `wanted` or none is left. So a
// model that has a part named `model` keeps it.
Unwrapped wrappers_remove(Arena *arena, ArrayList arrays, StringList wanted);

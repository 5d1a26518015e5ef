// The size at which a module is exported, and the axes along which that may vary.
#pragma once

#include "core/train/export/network.h"

typedef struct {
    Shape shape;          // of the model's first input, with the batch
    int dims[AXIS_COUNT]; // the one of those that each of the export's axes sets
} Sizing;

// Adds the axes that `dynamic_axes` asks for. `wanted` is optional: the shape of the module's first
// input, for which the model's own is made larger or smaller.
bool sizes_choose(const Network *network, IntList wanted, Sizing *sizing, OnnxExport *export,
                  Error *error);

// Shows what a model is trained on.
#pragma once

#include "core/compile/device.h"
#include "core/data/dataset.h"

// A sheet of at most `count` pictures of the training split, as a batch would have them after all
// transforms; or, of data that is only evaluated, of its first split.
bool preview_samples(Arena *arena, const Dataset *dataset, Device *device, uint64_t seed, int count,
                     Image *sheet, Error *error);

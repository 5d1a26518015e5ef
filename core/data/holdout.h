// Draws a validation split out of the training data.
#pragma once

#include "core/data/dataset.h"

// Moves `count` samples, fewer than there are, from the training split to a new validation split.
// Where the targets are classes, each gives its share and keeps at least one sample for training.
// Both splits stay in the data's order.
bool holdout_draw(Dataset *dataset, int64_t count, uint64_t seed, Error *error);

// Draws a validation split out of the training data.
#pragma once

#include "core/data/labels.h"

// Moves `count` samples, fewer than there are, from the training split to a new validation split.
// Where the targets are classes, each gives its share and keeps at least one sample for training.
// Both splits stay in the data's order.
bool holdout_draw(Dataset *dataset, int64_t count, Error *error);
// That choice alone: sets `count` of the `total` flags in `held`. There may be no groups.
void holdout_choose(Arena *arena, ClassGroups groups, int64_t total, int64_t count, uint64_t key,
                    bool *held);

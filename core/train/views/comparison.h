// Shows a model's predictions beside its inputs and targets.
#pragma once

#include "core/train/task/feed.h"

typedef struct Comparison Comparison;

// Whether the task's predictions are pictures or masks of its inputs.
bool comparison_suits(const Task *task);
// Compiles a plan for batches of that size, and takes no tensor memory.
Comparison *comparison_new(Arena *arena, const Task *task, Device *device, int64_t batch_size,
                           bool averaged, Error *error);
// [batch * group, channels, height, width]: each sample's input, its target unless that is the
// same, and its prediction. `first` is the batch's place among those that are shown.
bool comparison_run(Comparison *comparison, Arena *arena, const Batch *batch, int64_t first,
                    Array *pictures, Error *error);

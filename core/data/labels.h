// Reads through a dataset's labels and tokens.
#pragma once

#include "core/data/dataset.h"

// Sets `num_classes` in each int32 field.
bool labels_count_classes(Dataset *dataset, Error *error);

// Whether each sample's `target` is one integer.
bool labels_are_classes(const Signature *signature);

// A split's samples by class, for the classes that occur, in the order of their labels.
typedef struct {
    int64_t count;
    int64_t *starts;  // [count + 1] where each class begins in `members`
    int64_t *members; // indices in the split, ascending within a class
} ClassGroups;

// For a split whose labels are classes.
bool labels_group(Arena *arena, const Split *split, ClassGroups *groups, Error *error);

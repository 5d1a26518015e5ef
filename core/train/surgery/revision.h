// A new file of weights, described in terms of existing ones. No tensor is read until it is
// written, so that takes the memory of the largest.
#pragma once

#include "core/train/surgery/weight_file.h"

typedef struct {
    const char *name;
    Array array;        // its shape, and its values unless it is a mean
    DType dtype;        // that it is written in
    const Array *terms; // of a mean, one for each of the revision's shares; else NULL
} Revised;

typedef LIST(Revised) RevisedList;

typedef struct {
    const char *name;
    EntryRole role;
    RevisedList tensors;
} RevisedEntry;

typedef struct {
    const char *path;
    double weight;
} Portion;

typedef struct {
    Arena *arena;
    const WeightFile *base; // gives all that is not a tensor
    const char *output;
    bool is_checkpoint;         // else it is a safetensors file, which has one entry
    LIST(RevisedEntry) entries; // the one that is worked on comes first
    LIST(Portion) shares;       // of the files in a mean; they sum to 1
    StringList history;         // what has been done, as the file will record it
    const char *obstacle;       // why it cannot be resumed; NULL if it can
} Revision;
// Starts as a copy of `base`, or of its `entry` (NULL for the model's).
Revision *revision_new(Arena *arena, const WeightFile *base, const char *entry, const char *output,
                       Error *error);
// Leaves the models and their averaged weights. Returns the names of the others.
StringList revision_strip(Revision *revision);
// Atomic and durable.
bool revision_write(const Revision *revision, Error *error);

// What earlier revisions did to a file.
StringList weight_file_history(Arena *arena, const WeightFile *file);
// Batch norm's num_batches_tracked, which a checkpoint holds as a float, and all integers.
bool is_count(const char *name, DType dtype);

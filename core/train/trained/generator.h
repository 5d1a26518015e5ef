// Makes new samples with a task's model. Sample number i depends on the seed and on i alone.
#pragma once

#include "core/train/task/feed.h"

typedef struct Generator Generator;

typedef struct {
    int64_t batch_size;
    uint64_t seed;
    bool averaged; // run on the model's average
    int32_t label; // for a task that takes a class; -1 takes each in turn
} GeneratorOptions;

// The task must have a `generated_field`. It compiles one plan, and takes no tensor memory.
Generator *generator_new(Arena *arena, const Task *task, Device *device, GeneratorOptions options,
                         Error *error);
// A batch of the samples from `first` on, as float32 in the data's own units. It lasts until the
// next call. A value that is not finite is an ERROR_RUN.
bool generator_run(Generator *generator, int64_t first, Array *samples, Error *error);
// The class of a sample; -1 if the task takes none.
int32_t generator_label(const Generator *generator, int64_t index);

// A published language model, opened as if it were a run.
#pragma once

#include "core/models/pretrained.h"
#include "core/train/task/task.h"

// The config that such a run would have saved, and the signature of its data.
Value *published_config(Arena *arena, const Pretrained *source, Error *error);
Signature *published_signature(Arena *arena, const Pretrained *source, Error *error);
// Gives the task's first model the source's weights, and logs what it took.
bool published_load(Arena *arena, const Task *task, Device *device, const Pretrained *source,
                    Error *error);

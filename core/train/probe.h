// Reads tensors from inside a task's model, for the same few samples every time. The model runs as
// in validation, but on the weights that are being trained.
#pragma once

#include "core/train/callback.h"

typedef struct Probe Probe;

// `names` are those of the instance's field `tensors`: tags, keys of the container, or layers'
// paths. It compiles a plan, and takes no tensor memory.
Probe *probe_new(const RunParts *run, const Instance *instance, StringList names, int64_t samples,
                 Error *error);
// A float32 array for each name, with the samples along its first axis if the tensor has them
// there. `labels` gets their classes, as int32, or stays as it is if they have none.
Array *probe_run(Probe *probe, Arena *arena, Array *labels, Error *error);

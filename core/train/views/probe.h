// Reads tensors from inside a task's model, for the same few samples every time. The model runs as
// in validation, but on the weights that are being trained.
#pragma once

#include "core/train/callback.h"

// The tensors that one mode gives.
typedef struct {
    StringList names;

    // Private.
    Device *device;
    const Split *samples;
    int label_field; // -1 if there is none
    Clock *clock;
    Feed *feed;
    Store *outputs;
    Plan *plan;
} TensorProbe;

typedef LIST(TensorProbe) ProbeList;

// `names` are those of the instance's field `tensors`: tags, keys of the container, or layers'
// paths. Each comes from the main mode, or else from the first that has it. This compiles the
// plans, and takes no tensor memory.
ProbeList probes_new(const RunParts *run, const Instance *instance, StringList names,
                     int64_t samples, Error *error);
// A float32 array for each name, with the samples along its first axis if the tensor has them
// there. `labels` gets their classes, as int32, or stays as it is if they have none.
Array *probe_run(const TensorProbe *probe, Arena *arena, Array *labels, Error *error);

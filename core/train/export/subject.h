// What `kiln export` is asked for: a run, or an experiment, model or export config with any
// weights.
#pragma once

#include "core/train/trained/trained.h"

typedef struct {
    const Registry *registry;
    Backends backends;
    const char *word;       // the RUN or the config
    const char *checkpoint; // optional: a RUN, or a file of weights
    ConfigRequest request;  // the overrides and the search path
    bool reads_export;      // the setting; if not, overrides of it are refused
    const char *uses;       // a further one that the caller reads
} SubjectRequest;

// A run's checkpoint tells the inputs. Without one, the config's data does, or else
// `export.inputs`. Weights that nothing gives are random, with a warning. If the config lists only
// slices of files, the result may have no task and no device.
const Trained *subject_open(Arena *arena, SubjectRequest asked, Error *error);

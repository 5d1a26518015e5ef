// The one way in which anything with state is saved and restored. An owner names its state once, in
// a function that serves both directions, so the two cannot drift apart:
//
//     static void sync(Callback *callback, Progress *progress, State state) {
//         Patience *patience = callback->memory;
//         state_number(state, "best", &patience->best);
//         state_int(state, "waited", &patience->waited);
//     }
//
// These functions need no checks: the first failure stays in the error, and later calls do nothing.
#pragma once

#include "core/compile/device.h"
#include "core/train/run/checkpoint.h"

typedef struct {
    CheckpointDraft *draft;   // while saving
    const Checkpoint *source; // while restoring
    json_t *values;           // NULL in a child that was not saved
    Device *device;
    Error *error;
} State;

State state_saving(CheckpointDraft *draft, Device *device, Error *error);
State state_restoring(const Checkpoint *source, Device *device, Error *error);

// A part with keys of its own. One that the checkpoint lacks, such as a callback that has been
// added since, restores nothing and so starts fresh.
State state_child(State state, const char *name);

void state_bool(State state, const char *key, bool *value);
void state_int(State state, const char *key, int64_t *value);
// Exact, for infinities and NaN too.
void state_number(State state, const char *key, double *value);
// For owners that convert their own state: saves `current`, whose reference it takes, and returns
// NULL; or returns what was saved, if anything was.
const json_t *state_json(State state, const char *key, json_t *current);
// The entry NAME.safetensors. A variable that it lacks keeps its value. Saving reads the variables
// only when the checkpoint is written.
void state_tensors(State state, const char *name, VariableList variables);
// The same for arrays in the host's memory, all of which the entry must have.
void state_arrays(State state, const char *name, ArrayList arrays);

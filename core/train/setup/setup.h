// All that comes before step one: the data, the task, the compiled step and the checks on them. It
// writes nothing and gives no tensor a value, so it is also the whole of a dry run.
#pragma once

#include "core/train/callback.h"
#include "core/train/setup/devices.h"
#include "core/train/step/program.h"

typedef struct {
    const char *name;
    int64_t bytes;
} MemoryPart;

enum { MEMORY_PARTS = 10 };

typedef struct {
    MemoryPart parts[MEMORY_PARTS];
    int64_t total;    // the process's peak
    int64_t required; // the device's share, or on a CPU all but the pages of mapped files
    int64_t limit;    // on what is required
} MemoryPlan;

typedef struct {
    Arena *arena;
    const Config *config;
    const Settings *settings;
    const Course *course;
    ModeList modes;
    Dataset *dataset; // of the main mode
    Task *task;       // likewise
    Device *device;
    Timetable *timetable;
    Program *program;
    Workshop *workshop; // of the evaluators and the rollouts
    MemoryPlan memory;
    CallbackList callbacks;
    Progress progress; // at step 0
    Row validation;    // the keys that a validation adds to a row; none without a split for it
} Setup;

// If `resumed` is not NULL, the settings that are `auto` keep the values that they had in that
// checkpoint, where those still fit.
Setup *setup_open(Arena *arena, const Registry *registry, Backends backends, const Config *config,
                  const Checkpoint *resumed, Error *error);
// Only as far as the data, the task and the device.
Setup *setup_open_task(Arena *arena, const Registry *registry, Backends backends,
                       const Config *config, Error *error);
// Gives the models the weights that a new run starts from. It reads no more of the setup than
// setup_open_task fills.
bool setup_first_weights(const Setup *setup, Error *error);

// Opens the dataset of the config's main mode, or says that it names none.
Dataset *setup_dataset(Arena *arena, const Config *config, DatasetOptions options, Error *error);

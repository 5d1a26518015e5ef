// A sweep's folder: a run folder for each job, sweep.yaml, which lists them, and a summary.json
// with the sweep's status and what was typed.
#pragma once

#include "core/config/value.h"
#include "core/train/run/run_folder.h"

#define SWEEP_TABLE "sweep.csv"

typedef struct {
    const char *folder; // within the sweep's
    const Value *swept; // a mapping of the keys that are swept to the job's values
} SweepEntry;

typedef struct {
    const char *path;
    int parallel; // jobs that run side by side
    LIST(SweepEntry) jobs;
} SweepFolder;

// Failures are ERROR_DATA.
SweepFolder *sweep_folder_read(Arena *arena, const char *path, Error *error);
// Fails, and writes nothing, if the file would be past a limit of the YAML reader.
bool sweep_folder_write(const SweepFolder *sweep, Error *error);
// The path of a job's run folder.
const char *sweep_job_path(Arena *arena, const SweepFolder *sweep, int job);
// Whether a job's folder of that name would lie inside the sweep's, and be none of its files.
bool sweep_name_is_sound(const char *folder);

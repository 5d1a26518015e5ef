// A run's folder, held by one trainer at a time. The lock lasts until the arena is freed, and dies
// with the process.
#pragma once

#include "core/train/run/checkpoint.h"

#define RUN_CONFIG "config.yaml"
#define RUN_OVERRIDES "overrides.yaml"
#define RUN_METRICS "metrics.jsonl"
#define RUN_RECORDS "records.jsonl"
#define RUN_SUMMARY "summary.json"
#define RUN_LOG "log.txt"
#define RUN_WANDB "wandb.json"
#define RUN_CHECKPOINTS "checkpoints"
#define RUN_DATE_FORMAT "%Y-%m-%d_%H-%M-%S"
#define SWEEP_FILE "sweep.yaml"
#define LAST_CHECKPOINT "last.ckpt"
#define BEST_CHECKPOINT "best.ckpt"

typedef struct {
    const char *path;
    int lock; // a descriptor, for a forked process to close
} RunFolder;

// Whether a run has started in the folder.
bool run_folder_exists(const char *path);
bool sweep_folder_exists(const char *path);
// Whether a trainer holds it now. Asking turns none away.
bool run_folder_is_held(const char *path);
// The paths of a run's checkpoints: last.ckpt first, if it is there.
StringList run_folder_checkpoints(Arena *arena, const char *path);
// checkpoints/step-N.ckpt
const char *checkpoint_name_at(Arena *arena, int64_t step);
// The N of step-N.ckpt; -1 for any other name.
int64_t checkpoint_step_named(const char *name);
// The manifest of its last checkpoint; NULL if that cannot be read.
json_t *run_folder_manifest(Arena *arena, const char *path);
// Fails with ERROR_CONFIG if a new run in `path` would overwrite something.
bool run_folder_check_unused(const char *path, Error *error);

// Makes and locks the folder for a new run.
RunFolder *run_folder_create(Arena *arena, const char *path, Error *error);
// PARENT/DATE_TIME, of the program's start.
const char *run_folder_dated_name(Arena *arena, const char *parent);
// The path, with a suffix if another run has taken it.
const char *run_folder_free_name(Arena *arena, const char *path);
// Makes and locks that folder.
RunFolder *run_folder_create_free(Arena *arena, const char *path, Error *error);
// Locks a run's folder, and removes what killed writers left in it.
RunFolder *run_folder_lock(Arena *arena, const char *path, Error *error);

// Renames a run's folder, unless a trainer holds it.
bool run_folder_set_aside(Arena *arena, const char *path, Error *error);

// Writes the checkpoint once, and gives it its names: best.ckpt if it is the best, step-N.ckpt and
// last.ckpt, in that order. Then removes all but the newest `keep` of the step-N.ckpt files.
bool run_folder_save(const RunFolder *folder, const CheckpointDraft *draft, Milestone milestone,
                     int keep, Error *error);
// Copies best.ckpt from the run that this one branches from, if it is the one of `step`.
bool run_folder_inherit_best(const RunFolder *folder, const char *earlier_folder, int64_t step,
                             Error *error);
// Renames best.ckpt, if there is one, so that it no longer stands for the run.
bool run_folder_retire_best(const RunFolder *folder, Error *error);
// Gives the folder's newest valid checkpoint the names that a kill or a damaged file left out.
bool run_folder_repair(const RunFolder *folder, const Checkpoint *newest, Error *error);

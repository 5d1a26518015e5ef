// summary.json: a run's status, final and best values, versions and hardware.
#pragma once

#include "core/train/callback.h"
#include "core/train/recipe.h"
#include "core/train/run_folder.h"

typedef enum { RUN_RUNNING, RUN_FINISHED, RUN_STOPPED, RUN_FAILED } RunStatus;

typedef struct {
    RunStatus status;
    const Progress *progress;
    const json_t *last_row; // of metrics.jsonl; may be NULL
    Row test;
    const char *device;
    const char *failure; // NULL unless it failed
} Summary;

// Marks the run as running, which it stays if it is killed.
bool summary_begin(const RunFolder *folder, const Recipe *recipe, Error *error);
bool summary_end(const RunFolder *folder, const Recipe *recipe, const Summary *summary,
                 Error *error);

// NULL if the folder has no readable summary.
json_t *summary_read(Arena *arena, const char *folder);
bool summary_is_finished(const char *folder);
Recipe summary_recipe(Arena *arena, const char *folder);

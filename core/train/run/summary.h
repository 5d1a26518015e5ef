// summary.json: a run's status, final and best values, versions and hardware.
#pragma once

#include "core/train/callback.h"
#include "core/train/run/run_folder.h"
#include "core/train/settings/recipe.h"

typedef struct {
    RunStatus status;
    const Progress *progress;
    const json_t *last_row; // of metrics.jsonl; may be NULL
    Row test;
    json_t *tables; // the metrics that are no single numbers; may be NULL
    const char *device;
    const char *failure; // NULL unless it failed
} Summary;

// Writes a summary with no results. A run that is killed stays marked as running.
bool summary_reset(const RunFolder *folder, const Recipe *recipe, RunStatus status, Error *error);
bool summary_end(const RunFolder *folder, const Recipe *recipe, const Summary *summary,
                 Error *error);

// These keep all else that the summary holds.
bool summary_set_status(const RunFolder *folder, RunStatus status, Error *error);
bool summary_set_length(const RunFolder *folder, int64_t total_steps, Error *error);
// A new reference; null until there is a value.
json_t *best_to_json(Best best);

// Fails with ERROR_DATA if a newer kiln wrote the folder, in a format that this one would misread.
bool summary_check_version(const char *folder, Error *error);
// NULL if the folder has no readable summary.
json_t *summary_read(Arena *arena, const char *folder);
// The same, but its status is "killed" if it says that it is running and no trainer holds the
// folder.
json_t *summary_read_current(Arena *arena, const char *folder);
// RUN_RUNNING if it has none.
RunStatus summary_status(const char *folder);
Recipe summary_recipe(Arena *arena, const char *folder);

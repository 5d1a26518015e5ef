// What W&B is told about a run, beside its history.
#pragma once

#include "core/net/wandb/client.h"

// The logger's fields. What is NULL or empty is left to W&B's variables.
typedef struct {
    const char *project, *entity, *name, *group, *notes;
    StringList tags;
    enum { WANDB_MODE_UNSET = -1, WANDB_ONLINE, WANDB_OFFLINE } mode;
    double final_wait_sec;
} WandbOptions;

// Why W&B would refuse it; NULL if it would not.
const char *portrait_project_fault(const char *project);
const char *portrait_tags_fault(StringList tags);

// Where the run belongs: where the options say, else where it has been `so_far`.
WandbRun portrait_home(const WandbOptions *options, WandbRun so_far);
// Fails for a project or tags that W&B's variables have given, and that it would refuse.
bool portrait_check(Arena *arena, const WandbOptions *options, WandbRun home, Error *error);
// Its name, group, tags and notes, as a new reference for wandb_upsert. A run that W&B has already
// gets only those that are given, since the others may have been edited there.
json_t *portrait_labels(Arena *arena, const WandbOptions *options, const char *folder, bool is_new);
// Its config, in which `step` is the x axis of each key of the summary. NULL after a failure.
const char *portrait_config(Arena *arena, const char *folder, const json_t *summary, Error *error);
// Adds to W&B's summary the best value and the test's results.
void portrait_add_results(Arena *arena, const char *folder, json_t *summary);

// Finds a run among the backups in S3, on an SFTP server or in a folder.
#pragma once

#include "core/train/run/remote_runs.h"
#include "core/train/settings/recipe.h"

// Which of an experiment's backups is wanted. It sees what the backup's run was started with.
typedef bool BackupTest(const void *context, const Recipe *recipe, const Value *config);
// Finds the newest one that has a checkpoint and passes the test. Its folder is a URL or path, or
// NULL. Without an experiment's name, it looks at all.
bool backup_search(Arena *arena, const char *destination, const char *experiment_name,
                   BackupTest *test, const void *context, RemoteRun *found, Error *error);

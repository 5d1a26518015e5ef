// Finds the runs that the words of `kiln runs`, `report` and `sync` mean. A sweep counts as one
// run.
#pragma once

#include "cli/command.h"
#include "core/base/byte_map.h"

// What an experiment's name stands for. Only for ALL_RUNS may a folder hold none, or a run be
// from a newer kiln.
typedef enum { NEWEST_RUN, ALL_RUNS } RunScope;

// Each run once. A word is a run's folder or a checkpoint in it, a folder to search, a name,
// `latest`, or a folder to search in results_dir.
bool runs_named(const Invocation *call, RunScope scope, StringList *runs, Error *error);
// The folder if it is a run's, else the runs beneath it.
StringList runs_at(Arena *arena, const char *folder);
// At any depth, in the order of their names.
StringList runs_beneath(Arena *arena, const char *folder);

// Whether the folder is there and `seen` lacked it, under any name. It is added.
bool folder_is_new(ByteMap *seen, const char *folder);

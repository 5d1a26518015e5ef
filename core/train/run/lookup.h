// Finds the run or checkpoint that a user means. A RUN is a run folder, a checkpoint file, an
// experiment's name, or `latest`. A sweep counts as one run.
#pragma once

#include "core/train/run/run_folder.h"
#include "core/train/settings/whereabouts.h"

// The runs that the settings point to: `run_dir`, else the experiment's, else all in `results_dir`.
// The one that was last started, resumed or ended comes first.
StringList lookup_runs(Arena *arena, const Whereabouts *whereabouts);
// The runs that a RUN other than a file can mean, in that order; at least one. `request` has the
// overrides and the search path. Failures are ERROR_DATA.
bool lookup_named_runs(Arena *arena, const Registry *registry, const char *run,
                       ConfigRequest request, StringList *folders, Error *error);

// The folder's newest valid checkpoint; damaged ones are reported to the log. Sets `*newest` to
// NULL if it has no checkpoints, and fails if all are damaged or one is from a newer kiln.
bool lookup_newest(Arena *arena, const char *folder, Checkpoint **newest, Error *error);
// The checkpoint to use a RUN's model from: a folder's best if it has one, else its newest. For a
// sweep, the folder is its best job's.
Checkpoint *lookup_checkpoint(Arena *arena, const Registry *registry, const char *run,
                              ConfigRequest request, Error *error);

// Finds the run or checkpoint that a user means. A RUN is a run folder, a checkpoint file, an
// experiment's name, or `latest`.
#pragma once

#include "core/train/run_folder.h"
#include "core/train/settings.h"

// The settings that say where an experiment's runs are.
typedef struct {
    const char *results_dir, *experiment_name, *run_dir, *load_checkpoint_path;
    bool resume_training;
    const char *file; // the experiment's; NULL if it is built in, or does not load
} Whereabouts;

// "lr" for `lr=1`, `+lr=1` and `~lr`.
const char *override_key(Arena *arena, const char *override);
// Whether the dotted `key` is `outer`, or lies beneath it.
bool key_is_within(const char *key, const char *outer);
// Whether the key is one of those settings.
bool is_whereabouts_key(const char *key);
// Reads them from the request, which may name no config, and need not be complete enough to train.
bool whereabouts_load(Arena *arena, const Registry *registry, ConfigRequest request,
                      Whereabouts *whereabouts, Error *error);

// The runs that the settings point to: `run_dir`, else the experiment's, else all in `results_dir`.
// The one that was last started, resumed or ended comes first.
StringList lookup_runs(Arena *arena, const Whereabouts *whereabouts);
// The folder that those are looked for in.
const char *lookup_folder(Arena *arena, const Whereabouts *whereabouts);
// The runs that a RUN other than a file can mean, in that order; at least one. `request` has the
// overrides and the search path. Failures are ERROR_DATA.
bool lookup_named_runs(Arena *arena, const Registry *registry, const char *run,
                       ConfigRequest request, StringList *folders, Error *error);

// The folder's newest valid checkpoint; damaged ones are reported to the log. Sets `*newest` to
// NULL if it has no checkpoints, and fails if all are damaged or one is from a newer kiln.
bool lookup_newest(Arena *arena, const char *folder, Checkpoint **newest, Error *error);
// The checkpoint to use a RUN's model from: a folder's best if it has one, else its newest.
Checkpoint *lookup_checkpoint(Arena *arena, const Registry *registry, const char *run,
                              ConfigRequest request, Error *error);

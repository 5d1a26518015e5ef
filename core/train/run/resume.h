// Continuing a run: which one, from which checkpoint, and with what changes.
#pragma once

#include "core/train/run/launch.h"
#include "core/train/run/lookup.h"

// Sets `*source` to the path or URL of the run or checkpoint that the request means, or to NULL if
// `--resume=auto` finds none. If no RUN is named, it takes a backup where no run is here, or where
// that is ahead of the one here.
bool resume_find(Arena *arena, const Registry *registry, const LaunchRequest *request,
                 const Whereabouts *whereabouts, const char **source, Error *error);

// A folder continues in place. So that no run is overwritten, a checkpoint that is not its run's
// newest continues in a new folder, as does any for which another `run_dir` is typed, and a
// backup or remote run.
Launch *resume_open(Arena *arena, const Registry *registry, const LaunchRequest *request,
                    const Whereabouts *whereabouts, const char *source, Error *error);
// For a rank that does not lead: the same from the checkpoint that the leader has picked, or from a
// run's config.yaml if it has none.
Launch *resume_follow(Arena *arena, const Registry *registry, const LaunchRequest *request,
                      const char *file, Error *error);

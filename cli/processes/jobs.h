// Runs a sweep's jobs, each in a process of its own, so that no crash of one ends the others.
#pragma once

#include "cli/command.h"
#include "core/train/sweep/sweep.h"

#include <signal.h>

typedef struct {
    int failed;
    int stopped; // early, or before they began
} JobTally;

// When a sweep is killed, its jobs save and leave. This waits until those of an earlier process are
// gone, or `*stop` is set, and takes the lock by which a later process waits for those of this one.
bool jobs_await_strays(Arena *arena, const char *folder, const volatile sig_atomic_t *stop,
                       Error *error);
// Once `*stop` is set, the jobs that run are asked to save, and no more start.
JobTally jobs_run(const Invocation *call, const Sweep *sweep, const volatile sig_atomic_t *stop);
// Does the work in a process of its own, and waits. Jobs could not use a GPU that their parent had.
bool jobs_apart(void (*work)(const void *context, Error *error), const void *context, Error *error);

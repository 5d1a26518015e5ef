// The one training loop.
//
//     Launch *launch = launch_prepare(arena, registry, &request, error);
//     const Checkpoint *resumed = launch->checkpoint;
//     Setup *setup = setup_open(arena, registry, backend, launch->config, resumed, error);
//     Trainer *trainer = trainer_open(setup, launch, hooks, error);
//     trainer_muster(trainer, error);
//     launch_claim(arena, launch, error);
//     RunStatus status = trainer_run(trainer, error);
#pragma once

#include "core/train/profiler.h"
#include "core/train/run/launch.h"
#include "core/train/setup/setup.h"

#include "core/train/run/summary.h"
#include <signal.h>

typedef struct Trainer Trainer;

typedef struct {
    // Optional: once this is not 0, the trainer saves and stops.
    const volatile sig_atomic_t *stop;
    // On system_seconds: when the time that `max_wall_time_sec` limits began.
    double began;
    // Optional: sees each step, after the callbacks.
    void (*watch)(void *context, const Progress *progress);
    void *context;
    // Optional: sees each of the profiler's reports.
    ProfileSink *show_profile;
    void *profile_context;
    // Optional: from now on, to resume that folder is to go on with this launch.
    void (*begun)(const char *folder);
} TrainerHooks;

// Restores the launch's checkpoint, or loads the initial weights. It writes no file.
Trainer *trainer_open(Setup *setup, Launch *launch, TrainerHooks hooks, Error *error);
// Collective: checks that the ranks have the same data and kind of device, and gives them the same
// first weights.
bool trainer_muster(Trainer *trainer, Error *error);
// Trains in the launch's folder, evaluates the test split if there is one, and writes the summary.
// It is collective, and only the leader needs a folder. `error` is filled if and only if the result
// is RUN_FAILED.
RunStatus trainer_run(Trainer *trainer, Error *error);

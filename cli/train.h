// What `train` and `check` do for one run, which a sweep does for each job.
#pragma once

#include "cli/command.h"
#include "core/train/run/launch.h"
#include "core/train/setup/setup.h"

// Whether the user stands for the commands and addresses in its config; see
// core/train/settings/trust.h.
bool launch_is_allowed(const Invocation *call, const Launch *launch, Error *error);
// Trains one that is allowed, and prints the result. Sets the call's exit code if the run stops
// early.
bool train_launch(Invocation *call, Launch *launch, Error *error);
// Makes every check that comes before the first step, and writes nothing.
Setup *check_launch(Arena *arena, const Invocation *call, Launch *launch, Error *error);

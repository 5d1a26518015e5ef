// `train --nproc`, `--hosts` and `--max-restarts`: starts a run's ranks, and brings them back from
// the last checkpoint if one is lost.
#pragma once

#include "cli/command.h"

// Whether the options ask for that.
bool launcher_is_wanted(const Invocation *call);
// Checks the options, and that MPI is there.
bool launcher_check(const Invocation *call, Error *error);
// Trains what the call names, and sets its exit code.
bool launcher_train(Invocation *call, Error *error);
// The same for the run in a folder, which the caller has been allowed to train.
bool launcher_resume(Invocation *call, const char *folder, StringList overrides, Error *error);

// `train -m` and `check -m`.
#pragma once

#include "cli/command.h"
#include "core/train/run/launch.h"

// Continues the sweep in `folder`, or starts one if that is NULL.
bool sweep_run(Invocation *call, const LaunchRequest *request, const char *folder, Error *error);
bool sweep_check(Invocation *call, const ConfigRequest *request, Error *error);

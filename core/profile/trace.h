// A recording as a file in Chrome's Trace Event Format, which Perfetto opens.
#pragma once

#include "core/profile/recording.h"

// The tracks are the steps with their waits for data, the stages, the kernels that all threads ran
// together, and one for each thread that ran pieces alone. Time 0 is the start of the first step.
bool trace_write(const char *path, const Recording *recording, Error *error);

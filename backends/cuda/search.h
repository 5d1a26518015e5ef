// Finds NVIDIA's libraries. What is found stays loaded. Failures are ERROR_CONFIG.
#pragma once

#include "core/base/str.h"

// From the folders in KILN_CUDA_PATH, or else from the system.
void *cuda_open_driver(Error *error);
// The same for the management library that comes with it. NULL if it is not there.
void *cuda_open_nvml(void);
// From the folders in KILN_CUDA_PATH if that is set. Otherwise from NVIDIA's wheels in the active
// Python environment, the system, a toolkit, or the wheels of another Python.
void *cuda_open_library(const char *name, Error *error);
// "VERSION, PATH" of a library that is loaded.
const char *cuda_describe_library(Arena *arena, void *library, const char *version);

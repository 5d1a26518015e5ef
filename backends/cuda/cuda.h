// The back end for NVIDIA's GPUs. The program holds only the part that finds the driver and loads
// the rest, which is in module/, so it builds and runs without CUDA.
#pragma once

#include "core/compile/backend.h"
#include "core/net/libraries.h"

extern const Backend cuda_backend;

// Adds the driver, the module, and the libraries that the module needs.
void cuda_add_statuses(Arena *arena, LibraryStatuses *statuses);

// What the module exports, as `cuda_module`.
typedef struct {
    const char *kiln_version;
    int cuda_version; // of its headers: 13000 is 13.0
    const Backend *backend;
    void (*add_statuses)(Arena *arena, LibraryStatuses *statuses);
} CudaModule;

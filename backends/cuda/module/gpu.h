// An open GPU. All work goes to one stream, in order, and the host waits only to read.
#pragma once

#include "backends/cuda/module/api.h"
#include "core/base/byte_map.h"
#include "core/compile/backend.h"

enum { BLAS_WORKSPACE_BYTES = 32 << 20 };

typedef struct Transfers Transfers;
typedef struct Collective Collective;

typedef struct {
    Arena *arena; // frees all that the GPU holds
    DeviceOptions options;
    CUdevice device;
    CUuuid uuid;
    CUcontext context;
    int capability; // 90 is 9.0
    int multiprocessors;
    CUstream stream;
    cublasLtHandle_t blas;
    void *blas_workspace;
    cudnnHandle_t dnn;
    Transfers *transfers;
    Collective *collective; // NULL until it is connected to other ranks
    int64_t allocations;    // so far; after one, the addresses in a captured graph may be stale
    LIST(CUevent) marks;    // for the profiler

    // Only gpu_use touches these, on a thread of its own.
    bool has_sought_nvml;
    void *nvml_device; // NULL if NVML is missing, or does not know it

    ByteMap keys; // see gpu_recall
    LIST(void *) kept;
} Gpu;

// What was kept under the key, or NULL. Kernels and plans are made once for each shape.
void *gpu_recall(Gpu *gpu, const char *key);
// Returns `thing`, which must live in the GPU's arena.
void *gpu_keep(Gpu *gpu, const char *key, void *thing);
// True at the first call with the topic alone: for warnings.
bool gpu_is_news(Gpu *gpu, const char *topic);

// These last until the GPU is closed.
bool gpu_new_stream(Gpu *gpu, CUstream *stream, Error *error);
bool gpu_new_event(Gpu *gpu, unsigned flags, CUevent *event, Error *error);
void *gpu_new_memory(Gpu *gpu, int64_t bytes, Error *error);

// For an event, or with NULL for all the work so far. It fails if another rank holds that up too
// long.
bool gpu_wait(const Gpu *gpu, CUevent event, Error *error);

static inline CUdeviceptr address_of(const void *memory) {
    return (CUdeviceptr)(uintptr_t)memory;
}

// Parts of `open`, and the other members of Backend, with a Gpu as `self`.

// gpu.c
void *gpu_alloc(void *self, int64_t bytes);
void gpu_free(void *self, void *memory, int64_t bytes);

// compiler.c
bool kernels_can_compile(Gpu *gpu, Error *error);

// transfers.c
bool transfers_open(Gpu *gpu, Error *error);
bool gpu_upload(void *self, void *to, const void *from, int64_t bytes, Error *error);
bool gpu_download(void *self, void *to, const void *from, int64_t bytes, Error *error);
bool gpu_send(void *self, const void *from, int64_t bytes, int64_t *ticket, Error *error);
bool gpu_receive(void *self, void *to, int64_t ticket, Error *error);

// use.c
DeviceUse gpu_use(void *self);

// collective.c
bool gpu_connect(void *self, Error *error);
// Fails if an exchange has.
bool collective_check(const Gpu *gpu, Error *error);

// elide_copies.c
Schedule gpu_choose(void *self, Arena *arena, Schedule schedule);

// program.c
bool gpu_supports(void *self, Tensor node, DType dtype);
void *gpu_prepare(void *self, Arena *arena, Schedule schedule, Error *error);
bool gpu_run(void *self, void *prepared, Schedule schedule, Timeline *timeline, Error *error);

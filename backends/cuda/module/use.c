// Asks NVML how busy and how full the GPU is. That needs no context, and waits for no stream.
#include "backends/cuda/module/gpu.h"
#include "backends/cuda/module/nvml.h"
#include "backends/cuda/search.h"

#include <math.h>

// clang-format off
#define NVML_CALLS(X) \
    X(nvmlInit_v2) X(nvmlDeviceGetHandleByUUID) X(nvmlDeviceGetUtilizationRates) \
    X(nvmlDeviceGetMemoryInfo)
// clang-format on

static struct { NVML_CALLS(DECLARE_CALL) } nvml;

#define LIST_CALL(name) {#name, &nvml.name},

// NVML numbers the GPUs in another order than CUDA, and ignores CUDA_VISIBLE_DEVICES.
static void *find_device(Arena *arena, CUuuid uuid) {
    static const Call calls[] = {NVML_CALLS(LIST_CALL){0}};
    if (!api_look_up(cuda_open_nvml(), "NVML", calls, &(Error){0}) || nvml.nvmlInit_v2() != 0)
        return NULL;
    Text digits = {.arena = arena};
    for (int i = 0; i < COUNT_OF(uuid.bytes); i++)
        text_printf(&digits, "%s%02x", i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "",
                    (uint8_t)uuid.bytes[i]);
    const char *kinds[] = {"GPU", "MIG"};
    for (int i = 0; i < COUNT_OF(kinds); i++) {
        void *device;
        const char *name = str_format(arena, "%s-%s", kinds[i], digits.data);
        if (nvml.nvmlDeviceGetHandleByUUID(name, &device) == 0) return device;
    }
    return NULL;
}

DeviceUse gpu_use(void *self) {
    Gpu *gpu = self;
    if (!gpu->has_sought_nvml) {
        Arena *arena = arena_new();
        gpu->nvml_device = find_device(arena, gpu->uuid);
        gpu->has_sought_nvml = true;
        arena_free(arena);
    }
    DeviceUse use = {NAN, NAN};
    NvmlUtilization busy;
    NvmlMemory memory;
    if (!gpu->nvml_device) return use;
    if (nvml.nvmlDeviceGetUtilizationRates(gpu->nvml_device, &busy) == 0)
        use.busy_share = busy.gpu / 100.0;
    if (nvml.nvmlDeviceGetMemoryInfo(gpu->nvml_device, &memory) == 0)
        use.bytes = (double)memory.used;
    return use;
}

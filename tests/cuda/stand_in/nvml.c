// NVML. GPU number N is busy for 70 + N percent of the time, and holds 1 + N GiB.
#include "backends/cuda/module/nvml.h"

#include "tests/cuda/stand_in/stand_in.h"

#include <stdio.h>

enum { NOT_SUPPORTED = 3, NOT_FOUND = 6, DRIVER_NOT_LOADED = 9 };

static bool has_started;
static char handles[64];

int nvmlInit_v2(void) {
    has_started = !option("no_nvml");
    return has_started ? 0 : DRIVER_NOT_LOADED;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, void **device) {
    REQUIRE(has_started, "a call of NVML before it has started");
    for (int i = 0; i < option_number("gpus", 1) && i < COUNT_OF(handles); i++) {
        char own[64];
        snprintf(own, sizeof own, "%s-%02x000000-4a00-6b00-8c00-ad00000000fe",
                 option("mig") ? "MIG" : "GPU", i);
        *device = &handles[i];
        if (str_equal(uuid, own)) return 0;
    }
    return NOT_FOUND;
}

int nvmlDeviceGetUtilizationRates(void *device, NvmlUtilization *utilization) {
    *utilization = (NvmlUtilization){.gpu = 70 + (unsigned)((char *)device - handles)};
    return option("mig") ? NOT_SUPPORTED : 0;
}

int nvmlDeviceGetMemoryInfo(void *device, NvmlMemory *memory) {
    *memory = (NvmlMemory){.used = (1ULL + (unsigned)((char *)device - handles)) << 30};
    return 0;
}

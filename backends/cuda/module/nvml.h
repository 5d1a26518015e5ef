// The calls of NVML that kiln makes. The library comes with the driver, and its header does not.
// Each returns 0 if it succeeds.
#pragma once

typedef struct {
    unsigned gpu, memory; // percent of the time
} NvmlUtilization;

typedef struct {
    unsigned long long total, free, used;
} NvmlMemory;

int nvmlInit_v2(void);
int nvmlDeviceGetHandleByUUID(const char *uuid, void **device);
int nvmlDeviceGetUtilizationRates(void *device, NvmlUtilization *utilization);
int nvmlDeviceGetMemoryInfo(void *device, NvmlMemory *memory);

// The options, and the driver's calls about devices.
#include "tests/cuda/stand_in/stand_in.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

const char *option(const char *word) {
    size_t length = strlen(word);
    for (const char *at = getenv("STAND_IN"); at; at = strchr(at, ','), at += at != NULL)
        if (str_starts_with(at, word) && strchr(",=", at[length]))
            return at + length + (at[length] == '=');
    return NULL;
}

int64_t option_number(const char *word, int64_t usual) {
    return option(word) ? strtoll(option(word), NULL, 10) : usual;
}

void *real_function(const char *library, const char *name) {
    const char *folder = option("real");
    if (!folder) return NULL;
    char path[1024];
    snprintf(path, sizeof path, "%.*s/%s", (int)strcspn(folder, ","), folder, library);
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL),
         *function = handle ? dlsym(handle, name) : NULL;
    REQUIRE(function, "%s", dlerror());
    return function;
}

void violation(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("stand-in: ", stderr);
    vfprintf(stderr, format, arguments);
    fputs("\n", stderr);
    va_end(arguments);
    abort();
}

static _Atomic int64_t counts[COUNTERS];

void count_up(Counter counter, int64_t amount) {
    counts[counter] += amount;
}

static pid_t started_in;

// As the real one, it is of no use to the child of a process that has started it.
CUresult cuInit(unsigned flags) {
    if (!started_in) started_in = getpid();
    if (started_in != getpid()) return CUDA_ERROR_NOT_INITIALIZED;
    return option_number("gpus", 1) ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int *version) {
    *version = (int)option_number("driver", CUDA_VERSION);
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult status, const char **text) {
    *text = status == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "the stand-in says no";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
    *count = (int)option_number("gpus", 1);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int index) {
    *device = index;
    return index < option_number("gpus", 1) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
    snprintf(name, (size_t)size, "stand-in");
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice device) {
    int capability = (int)option_number("capability", 90);
    switch (which) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = capability / 10; break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = capability % 10; break;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = 2; break;
    default: return CUDA_ERROR_NOT_SUPPORTED;
    }
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    *context = (CUcontext)&started_in;
    return started_in == getpid() ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuCtxSetCurrent(CUcontext context) {
    return context == (CUcontext)&started_in ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
    if (option("counts"))
        fprintf(stderr,
                "{\"launches\": %lld, \"graphs\": %lld, \"waits\": %lld, \"uploaded\": %lld, "
                "\"compiles\": %lld}\n",
                (long long)counts[COUNT_LAUNCHES], (long long)counts[COUNT_GRAPHS],
                (long long)counts[COUNT_WAITS], (long long)counts[COUNT_UPLOADED],
                (long long)counts[COUNT_COMPILES]);
    return CUDA_SUCCESS;
}

// The real cuDNN loads the kernels that it compiles for a plan.
CUresult cuLibraryLoadData(CUlibrary *library, const void *code, CUjit_option *jit_options,
                           void **jit_values, unsigned jit_count, CUlibraryOption *options,
                           void **values, unsigned count) {
    *library = (CUlibrary)&started_in;
    return CUDA_SUCCESS;
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name) {
    *kernel = (CUkernel)&started_in;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device) {
    *uuid = (CUuuid){{(char)device, [4] = 0x4a, [6] = 0x6b, [8] = (char)0x8c, [10] = (char)0xad,
                      [15] = (char)0xfe}};
    return CUDA_SUCCESS;
}

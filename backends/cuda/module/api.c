// Looks up each call by the name that the headers' macros give it: a bare one may be an older ABI.
#include "backends/cuda/module/api.h"

#include "backends/cuda/search.h"
#include "core/base/file.h"

#include <dlfcn.h>

Api api;

#define QUOTED(name) #name
#define EXPANDED(name) QUOTED(name)
#define LIST_CALL(name) {QUOTED(name), &api.name},

static const Call driver_calls[] = {DRIVER_CALLS(LIST_CALL){0}};
static const Call nvrtc_calls[] = {NVRTC_CALLS(LIST_CALL){0}};
static const Call blas_calls[] = {BLAS_CALLS(LIST_CALL){0}};
static const Call dnn_calls[] = {DNN_CALLS(LIST_CALL){0}};

// The three numbers are in groups of two digits: 91900 is 9.19.0.
static int nvrtc_version(void) {
    int major = 0, minor = 0;
    api.nvrtcVersion(&major, &minor);
    return major * 10000 + minor * 100;
}

static int blas_version(void) {
    return (int)api.cublasLtGetVersion();
}

static int dnn_version(void) {
    return (int)api.cudnnGetVersion();
}

// cuDNN comes last, so that it finds the other two loaded.
static const struct {
    const char *name, *file, *purpose;
    const Call *calls;
    int (*version)(void);
} libraries[] = {
    {"NVRTC", "libnvrtc.so." EXPANDED(CUBLAS_VER_MAJOR), "kernels on a GPU", nvrtc_calls,
     nvrtc_version},
    {"cuBLASLt", "libcublasLt.so." EXPANDED(CUBLAS_VER_MAJOR), "matrix products on a GPU",
     blas_calls, blas_version},
    {"cuDNN", "libcudnn.so." EXPANDED(CUDNN_MAJOR), "convolutions and attention on a GPU",
     dnn_calls, dnn_version},
};

bool api_look_up(void *library, const char *name, const Call *calls, Error *error) {
    for (; library && calls->name; calls++)
        if (!(*(void **)calls->address = dlsym(library, calls->name)))
            return fail(error, ERROR_CONFIG, "%s is too old: it lacks %s", name, calls->name);
    return library;
}

// NVRTC opens this by its bare name, which the loader does not find in a wheel's folder.
static void load_nvrtc_builtins(void) {
    Dl_info found;
    if (!dladdr(*(void **)&api.nvrtcVersion, &found)) return;
    Arena *arena = arena_new();
    int version = nvrtc_version();
    dlopen(str_format(arena, "%s/libnvrtc-builtins.so.%d.%d", path_parent(arena, found.dli_fname),
                      version / 10000, version / 100 % 100),
           RTLD_NOW | RTLD_LOCAL);
    arena_free(arena);
}

bool api_load(Error *error) {
    api_look_up(cuda_open_driver(error), "the NVIDIA driver", driver_calls, error);
    for (int i = 0; i < COUNT_OF(libraries) && !failed(error); i++)
        api_look_up(cuda_open_library(libraries[i].file, error), libraries[i].name,
                    libraries[i].calls, error);
    if (!failed(error)) load_nvrtc_builtins();
    return !failed(error);
}

void api_add_statuses(Arena *arena, LibraryStatuses *statuses) {
    for (int i = 0; i < COUNT_OF(libraries); i++) {
        Error *problem = NEW(arena, Error);
        LibraryStatus status = {libraries[i].name, .purpose = libraries[i].purpose};
        void *library = cuda_open_library(libraries[i].file, problem);
        if (api_look_up(library, libraries[i].name, libraries[i].calls, problem)) {
            int version = libraries[i].version();
            status.version = cuda_describe_library(
                arena, library, str_format(arena, "%d.%d", version / 10000, version / 100 % 100));
        }
        PUSH(arena, statuses, status);
    }
}

bool check_driver(CUresult status, const char *call, Error *error) {
    const char *text = NULL;
    if (status == CUDA_SUCCESS) return true;
    api.cuGetErrorString(status, &text);
    return fail(error, ERROR_RUN, "%s failed: %s", call, text ? text : "an unknown error");
}

bool check_blas(cublasStatus_t status, const char *call, Error *error) {
    return status == CUBLAS_STATUS_SUCCESS ||
           fail(error, ERROR_RUN, "%s failed: %s", call, api.cublasLtGetStatusString(status));
}

bool check_dnn(cudnnStatus_t status, const char *call, Error *error) {
    return status == CUDNN_STATUS_SUCCESS ||
           fail(error, ERROR_RUN, "%s failed: %s", call, api.cudnnGetErrorString(status));
}

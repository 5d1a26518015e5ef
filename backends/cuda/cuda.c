// Starts the driver, and hands over to the module.
#include "backends/cuda/cuda.h"

#include "backends/cuda/search.h"
#include "backends/module.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define MODULE "kiln-cuda.so"

enum { STUB_LIBRARY = 34, NO_DEVICE = 100 }; // as cuda.h numbers them

typedef struct {
    void *library;
    int version;
    int (*init)(unsigned flags);
    int (*describe_status)(int status, const char **text);
} Driver;

static bool find_driver(Driver *driver, Error *error) {
    int (*get_version)(int *);
    *driver = (Driver){cuda_open_driver(error)};
    if (!driver->library) return false;
    *(void **)&driver->init = dlsym(driver->library, "cuInit");
    *(void **)&driver->describe_status = dlsym(driver->library, "cuGetErrorString");
    *(void **)&get_version = dlsym(driver->library, "cuDriverGetVersion");
    if (driver->init && driver->describe_status && get_version &&
        get_version(&driver->version) != STUB_LIBRARY)
        return true;
    fail(error, ERROR_CONFIG, "there is no NVIDIA driver: the libcuda.so.1 here is a stub");
    return false;
}

static ShortText version_text(int version) {
    ShortText text;
    snprintf(text.text, sizeof text.text, "CUDA %d.%d", version / 1000, version % 1000 / 10);
    return text;
}

static const CudaModule *load_module(Arena *arena, Error *error) {
    const char *path = module_path(arena, MODULE);
    if (!path) {
        fail(error, ERROR_CONFIG, "this kiln has no CUDA back end: " MODULE MODULE_IS_MISSING);
        error_hint(error, "build kiln again with the headers of CUDA and cuDNN in CUDA_HOME");
        return NULL;
    }
    return module_load(path, "cuda_module", error);
}

static bool is_present(void) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    Driver driver;
    return (!visible || *visible) && find_driver(&driver, &(Error){0}) &&
           driver.init(0) != NO_DEVICE;
}

static bool start_driver(const Driver *driver, Error *error) {
    const char *text = NULL;
    int status = driver->init(0);
    if (!status) return true;
    if (status == NO_DEVICE)
        return fail(error, ERROR_CONFIG, "the NVIDIA driver finds no GPU%s",
                    getenv("CUDA_VISIBLE_DEVICES") ? " in CUDA_VISIBLE_DEVICES" : "");
    driver->describe_status(status, &text);
    return fail(error, ERROR_CONFIG, "the NVIDIA driver does not start: %s (%d)",
                text ? text : "an unknown error", status);
}

// Within a major version, any driver runs compiled kernels.
static bool open_cuda(Arena *arena, DeviceOptions options, OpenedBackend *opened, Error *error) {
    Driver driver;
    if (!find_driver(&driver, error) || !start_driver(&driver, error)) return false;
    const CudaModule *module = load_module(arena, error);
    if (!module) return false;
    if (driver.version / 1000 < module->cuda_version / 1000) {
        fail(error, ERROR_CONFIG,
             "the NVIDIA driver is too old: it is for %s, and kiln was built for %s",
             version_text(driver.version).text, version_text(module->cuda_version).text);
        return error_hint(error, "update the driver, or build kiln with an older toolkit");
    }
    if (!module->backend->open(arena, options, opened, error)) return false;
    opened->module = module->backend;
    return true;
}

const Backend cuda_backend = {.name = "cuda", .is_present = is_present, .open = open_cuda};

void cuda_add_statuses(Arena *arena, LibraryStatuses *statuses) {
    Driver driver;
    const char *version =
        find_driver(&driver, &(Error){0})
            ? cuda_describe_library(arena, driver.library,
                                    str_copy(arena, version_text(driver.version).text))
            : NULL;
    PUSH(arena, statuses, (LibraryStatus){"NVIDIA driver", version, "GPUs"});
    const CudaModule *module = load_module(arena, &(Error){0});
    version = module ? str_format(arena, "for %s", version_text(module->cuda_version).text) : NULL;
    PUSH(arena, statuses, (LibraryStatus){MODULE, version, "GPUs"});
    if (module) module->add_statuses(arena, statuses);
}

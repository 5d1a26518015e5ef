// Loads libcurl.
#include "core/net/curl.h"

#include "core/base/common.h"

#include <dlfcn.h>
#include <pthread.h>

static CurlLibrary library;
static bool loaded;

static void load(void) {
    void *handle = dlopen("libcurl.so.4", RTLD_NOW | RTLD_LOCAL);
    if (!handle) handle = dlopen("libcurl-gnutls.so.4", RTLD_NOW | RTLD_LOCAL);
    if (!handle) return;
#define LOAD(name)                                                         \
    library.name = (__typeof__(library.name))dlsym(handle, "curl_" #name); \
    if (!library.name) return;
    EACH_CURL_FUNCTION(LOAD)
    loaded = library.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
}

const CurlLibrary *curl_library(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return loaded ? &library : NULL;
}

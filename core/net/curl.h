// libcurl's functions, loaded on first use: with the libraries that it needs, it would otherwise
// take longer to load than the rest of kiln.
#pragma once

#define CURL_DISABLE_TYPECHECK // its macros cannot follow a function pointer
#include <curl/curl.h>

#define EACH_CURL_FUNCTION(X) \
    X(global_init)            \
    X(version_info)           \
    X(easy_init)              \
    X(easy_setopt)            \
    X(easy_perform)           \
    X(easy_getinfo)           \
    X(easy_strerror)          \
    X(easy_reset)             \
    X(easy_cleanup)

typedef struct {
#define DECLARE(name) __typeof__(curl_##name) *(name);
    EACH_CURL_FUNCTION(DECLARE)
#undef DECLARE
} CurlLibrary;

// NULL if libcurl is not installed. Any thread may call this.
const CurlLibrary *curl_library(void);

// Downloads files through libcurl, which is loaded on first use so that kiln starts quickly.
#pragma once

#include "core/base/error.h"

// Fetches an https, http or file URL to `path`, making its folder. The file appears only once it
// is whole and has the given SHA-256 (64 hex digits in lower case). Failures are ERROR_DATA, with a
// hint on fetching the file by hand.
bool download(const char *url, const char *sha256, const char *path, Error *error);

// libcurl's version, or NULL if it cannot be loaded.
const char *download_library_version(void);

// Downloads files through libcurl.
#pragma once

#include "core/base/error.h"

// Fetches an https, http or file URL to `path`, making its folder. The file appears only once it
// is whole and has the given SHA-256 (64 hex digits in lower case). Failures are ERROR_DATA, with a
// hint on fetching the file by hand, or ERROR_RUN if it cannot be written.
bool download(const char *url, const char *sha256, const char *path, Error *error);

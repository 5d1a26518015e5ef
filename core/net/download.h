// Downloads files whose hash is known, with the retries of core/net/storage/storage.h.
#pragma once

#include "core/net/http.h"

// Fetches an https, http or file URL to `path`, making its folder. The file appears only once it
// is whole and has the given SHA-256 (64 hex digits in lower case). Failures are ERROR_DATA, with a
// hint on fetching the file by hand, or ERROR_RUN if it cannot be written.
bool download(const char *url, const char *sha256, const char *path, Error *error);
// Leaves the file uncommitted, for the caller to check its hash. With a `size` other than -1, it
// goes on after a break where it was.
bool download_unchecked(HttpRequest request, int64_t size, AtomicFile *file, Error *error);

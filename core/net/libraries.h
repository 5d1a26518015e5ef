// The libraries behind file formats and downloads, for `kiln doctor`.
#pragma once

#include "core/base/str.h"

typedef struct {
    const char *name;
    const char *version; // NULL if the library cannot be loaded
    const char *purpose;
} LibraryStatus;

typedef LIST(LibraryStatus) LibraryStatuses;

// Loads the libraries that otherwise wait for their first use.
LibraryStatuses io_library_statuses(Arena *arena);

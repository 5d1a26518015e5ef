// Lets one process at a time fill a part of a cache.
#pragma once

#include "core/base/file.h"

// Waits for the lock file at `path`, and holds it until the arena is freed. `what` is what another
// holder is said to download. Returns false where there are no locks, which is no failure, or with
// ERROR_STOPPED after the flag of system_stop_on.
bool turn_take(Arena *arena, const char *path, const char *what, Error *error);

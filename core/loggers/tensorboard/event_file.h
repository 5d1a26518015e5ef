// The event file of one process, which takes the place of those that earlier ones wrote.
#pragma once

#include "core/base/file.h"

typedef struct {
    const char *path;
    int descriptor;
    int64_t size;
} EventFile;

// It is closed with the arena.
EventFile *event_file_create(Arena *arena, const char *folder, Error *error);
// Appends all of the records or none. After a failure, give it the same ones again: a reader may
// have seen a part of them.
bool event_file_append(EventFile *file, const Text *records, Error *error);
// Removes the earlier files that have been empty for long enough.
void event_files_sweep(const char *folder);

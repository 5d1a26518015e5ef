// Tar archives, as POSIX and GNU write them.
#pragma once

#include "core/base/file.h"

typedef struct {
    const char *name;
    Bytes content; // within the archive's bytes
} TarEntry;

typedef LIST(TarEntry) TarEntries;

bool tar_detect(Bytes bytes);
// The regular files and hard links, in the archive's order. Failures are ERROR_DATA and begin with
// `name`.
bool tar_parse(Arena *arena, Bytes bytes, const char *name, TarEntries *entries, Error *error);

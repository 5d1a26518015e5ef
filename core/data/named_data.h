// Finds the files of a published data set, downloading them if need be.
#pragma once

#include "core/base/str.h"

typedef struct {
    const char *name;           // its folder under $KILN_DATA
    const char *system_folder;  // where the system's package puts it; may be NULL
    const char *system_package; // for hints
    const char *mirrors[3];     // URLs that end in a slash, tried in order; then NULL
} NamedData;

// A folder under that root for what kiln derives from data: KIND/HASH, of all that decides it.
const char *cache_folder(Arena *arena, const char *kind, const char *inputs);

// The path of `file` in the folder, or of its unpacked form if it ends in .gz; NULL if neither is
// there.
const char *named_data_in_folder(Arena *arena, const char *folder, const char *file);

// Looks under the root, then in the system's folder, and then, if allowed, downloads the file and
// checks it against `sha256`. Local copies are not held to that, since packagers recompress them.
const char *named_data_find(Arena *arena, const NamedData *data, const char *file,
                            const char *sha256, bool may_download, Error *error);

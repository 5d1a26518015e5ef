// The files in a zip or a tar archive, read alike and from any thread. Failures are ERROR_DATA.
#pragma once

#include "core/base/file.h"

typedef struct Archive Archive;

// Whether the name ends as an archive's, in any letter case.
bool archive_has_extension(const char *name);
// The kind is told from the content. A gzipped tar is unpacked into memory.
Archive *archive_open(Arena *arena, const char *path, Error *error);
// Sorted paths, with `/` between their parts.
StringList archive_names(const Archive *archive);
bool archive_has(const Archive *archive, const char *name);
// The archive must have the file. Its bytes last as long as `arena`.
bool archive_read(Archive *archive, Arena *arena, const char *name, Bytes *bytes, Error *error);

// Decompresses gzip files, on zlib.
#pragma once

#include "core/base/file.h"

bool gzip_detect(Bytes bytes);
// Inflates every member into the arena, up to most_unpacked, and checks its CRC. Failures are
// ERROR_DATA and begin with `name`.
bool gzip_inflate(Arena *arena, Bytes bytes, const char *name, Bytes *content, Error *error);

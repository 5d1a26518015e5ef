// Files of arrays, whatever their format: npy, npz or safetensors.
#pragma once

#include "core/base/array.h"

// Maps the file and tells its format by its content. The arrays are read-only and live as long as
// the arena. A .npy file's one array is named "". Failures are ERROR_DATA.
bool array_file_read(Arena *arena, const char *path, ArrayList *arrays, Error *error);
// Likewise, but of several arrays, those that `wanted` does not name may come with NULL data, and
// may be of kinds that kiln cannot read.
bool array_file_read_some(Arena *arena, const char *path, StringList wanted, ArrayList *arrays,
                          Error *error);

// Whether the path ends in .npy, .npz or .safetensors, in any letter case.
bool array_file_has_extension(const char *path);
// Writes atomically, in the format of the path's extension. A .npy file takes exactly one array.
bool array_file_write(const char *path, ArrayList arrays, Error *error);

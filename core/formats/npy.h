// NumPy's .npy format, versions 1 to 3, and .npz, which is a zip of .npy files.
#pragma once

#include "core/base/array.h"
#include "core/formats/pieces.h"

bool npy_detect(Bytes bytes);

// The array points into `bytes`, unless it is big-endian or in Fortran order: those are converted
// into the arena. Objects, text, records and complex numbers are refused. Failures are ERROR_DATA
// and begin with `name`.
bool npy_parse(Arena *arena, Bytes bytes, const char *name, Array *array, Error *error);
// The pieces borrow the array's data. bfloat16, which NumPy lacks, is written as float32.
Pieces npy_encode(Arena *arena, Array array);

// Reads the arrays that `wanted` names, or all if it is empty or there is only one; the others are
// listed with NULL data and never decoded. Stored entries point into `bytes`; compressed ones are
// inflated into the arena. So that a huge file opens at once, stored entries over 32 MiB skip their
// checksum.
bool npz_parse(Arena *arena, Bytes bytes, const char *name, StringList wanted, ArrayList *arrays,
               Error *error);
bool npz_write(const char *path, ArrayList arrays, Error *error);

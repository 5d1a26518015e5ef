// The IDX format of MNIST and its relatives: a type, big-endian sizes, then big-endian elements.
#pragma once

#include "core/base/array.h"
#include "core/base/file.h"

// Takes plain or gzipped bytes. The array may point into `bytes`. Failures are ERROR_DATA and
// begin with `name`.
bool idx_parse(Arena *arena, Bytes bytes, const char *name, Array *array, Error *error);

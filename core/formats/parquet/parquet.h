// Parquet files as rows of JSON: numbers, text, nulls, lists and structs. Failures are ERROR_DATA.
#pragma once

#include "core/formats/json.h"

typedef struct Parquet Parquet;

bool parquet_detect(Bytes file);
// Only the `wanted` columns are read, or all if none is. The others are null in every row.
Parquet *parquet_open(Arena *arena, Bytes file, StringList wanted, Error *error);
// A new reference to an object; NULL after the last row, or after a failure.
json_t *parquet_next(Parquet *parquet, Error *error);

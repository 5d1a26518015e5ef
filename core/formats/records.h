// Files of records, one at a time: JSON Lines, a JSON array of objects, or Parquet. The first two
// may be packed by gzip or zstd. The content tells the format. Failures are ERROR_DATA and say
// where.
#pragma once

#include "core/formats/json.h"

typedef struct Records Records;

// Whether the file is Parquet, or is named as one of those formats.
bool records_detect(const char *path);
// Keys other than the `wanted` may come as nulls.
Records *records_open(Arena *arena, const char *path, StringList wanted, Error *error);
// An object that lasts until the next call; NULL at the end, or after a failure.
json_t *records_next(Records *records, Error *error);
// Where the latest record is, from 1: its line in JSON Lines, else its place among the records.
int64_t records_position(const Records *records);
// What that counts: "line" or "row".
const char *records_unit(const Records *records);
// Puts "FILE, line N: " before the error's message. Returns false.
bool records_blame(const Records *records, Error *error);
// Fails because the record lacks the key, and hints at the keys that it has.
bool records_fail_missing(json_t *record, const char *key, Error *error);

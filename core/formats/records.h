// Files of records, one at a time: JSON Lines, a JSON array of objects, or Parquet. The first two
// may be packed by gzip or zstd. The content tells the format. Failures are ERROR_DATA and say
// where.
#pragma once

#include "core/formats/json.h"

typedef struct Records Records;

// Whether the file is Parquet, or is named as one of those formats.
bool records_detect(const char *path);
// If some are `wanted`, other keys may come as nulls.
Records *records_open(Arena *arena, const char *path, StringList wanted, Error *error);
// An object that lasts until the next call; NULL at the end, or after a failure.
json_t *records_next(Records *records, Error *error);
// After a failure: whether it was that of one record, so that the next can still be read.
bool records_can_go_on(const Records *records);
// Where the latest record is, from 1: its line in JSON Lines, else its place among the records.
int64_t records_position(const Records *records);
// What that counts: "line" or "row".
const char *records_unit(const Records *records);
// Puts "FILE, line N: " before the error's message. Returns false.
bool records_blame(const Records *records, Error *error);
// The value of the first of the keys, up to a NULL, that has one. A Parquet file has nulls where
// JSON would leave a key out.
json_t *record_find(const json_t *record, const char *const *keys);
#define RECORD_FIND(record, ...) record_find(record, (const char *[]){__VA_ARGS__, NULL})
// Fails because the record lacks the key, and hints at the keys that it has.
bool records_fail_missing(json_t *record, const char *key, Error *error);

// Parquet files, as rows of JSON (numbers, text, nulls, lists and structs) or a column at a time.
// Failures are ERROR_DATA.
#pragma once

#include "core/formats/json.h"

typedef struct Parquet Parquet;

bool parquet_detect(Bytes file);
// Only the `wanted` columns are read, or all if none is. The others are null in every row.
Parquet *parquet_open(Arena *arena, Bytes file, StringList wanted, Error *error);
// A new reference to an object; NULL after the last row, or after a failure.
json_t *parquet_next(Parquet *parquet, Error *error);

typedef enum {
    PARQUET_BOOLEAN,
    PARQUET_INT32,
    PARQUET_INT64,
    PARQUET_INT96,
    PARQUET_FLOAT,
    PARQUET_DOUBLE,
    PARQUET_BYTE_ARRAY,
    PARQUET_FIXED_LEN_BYTE_ARRAY,
} ParquetType;

// A column, or a member of a struct.
typedef struct {
    const char *name; // "address.city"
    int index;
    bool repeats; // it lies in a list or a map
    int64_t type;
    enum {
        MEANS_ITSELF,
        MEANS_UNSIGNED,
        MEANS_DECIMAL,
        MEANS_HALF,
        MEANS_DAYS,
        MEANS_TIME,
        MEANS_MOMENT
    } meaning;
    double unit; // the stored integer that stands for 1, or for a second
} ParquetLeaf;

typedef LIST(ParquetLeaf) ParquetLeaves;

enum { PARQUET_BATCH = 1024 };

// Gets up to that many values as they are stored, but a bool as one byte. A null has no data.
typedef void ParquetSink(void *context, const Bytes *values, int count);

ParquetLeaves parquet_leaves(const Parquet *parquet);
int64_t parquet_row_count(const Parquet *parquet);
// Reads a leaf that does not repeat. Threads may read leaves at once.
bool parquet_read_leaf(const Parquet *parquet, ParquetLeaf leaf, ParquetSink *sink, void *context,
                       Error *error);

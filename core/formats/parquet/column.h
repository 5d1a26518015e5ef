// The values of one of a Parquet file's leaves, a page at a time. Failures are ERROR_DATA.
#pragma once

#include "core/formats/parquet/parquet.h"
#include "core/formats/parquet/thrift.h"

// Small integers as runs of equal ones, mixed with bit-packed groups of eight.
typedef struct {
    Cursor cursor;
    int width; // in bits
    uint64_t left, value;
    Bytes packed; // empty in a run of equals
    size_t bit;
} Runs;

typedef struct {
    Arena *chunk, *page;
    Cursor pages;
    int64_t codec, left_in_chunk, left_in_page;
    LIST(Bytes) dictionary;
    Runs repetitions, definitions, indices;
    Cursor values;
    bool has_runs; // the values are `indices`
} ColumnState;

typedef struct {
    // Given by the caller.
    int64_t type, type_length;
    int most_definition, most_repetition;

    // Of the entry that is next: how many of the optional and repeated fields above it are present,
    // and at which repeated one it starts a new item. Both are -1 after the last.
    int definition, repetition;

    ColumnState state;
} ParquetColumn;

// Moves to the first entry of a ColumnChunk.
bool column_start(ParquetColumn *column, Bytes file, Thrift chunk, Error *error);
// Returns the entry's value, as a new reference, and moves on. It is null if the entry has none,
// and after a failure.
json_t *column_take(ParquetColumn *column, Error *error);
void column_close(ParquetColumn *column);

// Hands over all the entries of a ColumnChunk whose leaf does not repeat, and closes it.
bool column_read_all(ParquetColumn *column, Bytes file, Thrift chunk, int64_t rows,
                     ParquetSink *sink, void *context, Error *error);

// Parquet's delta and split encodings, which are read by rewriting them as the plain one.
#pragma once

#include "core/formats/parquet/thrift.h"

// The numbers are those of parquet.thrift.
enum {
    PLAIN,
    PLAIN_DICTIONARY = 2,
    RLE,
    DELTA_BINARY_PACKED = 5,
    DELTA_LENGTH_BYTE_ARRAY,
    DELTA_BYTE_ARRAY,
    RLE_DICTIONARY,
    BYTE_STREAM_SPLIT,
};

// `values` has at most `most` of them, of `size` bytes each; 0 if their sizes differ. The result
// `is_damaged` if they are, or if the encoding does not suit them.
Cursor plain_values(Arena *arena, int64_t encoding, Cursor values, int64_t most, size_t size);

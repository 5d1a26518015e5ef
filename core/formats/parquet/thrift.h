// Thrift's compact protocol, in which Parquet describes its files and pages, read into a tree.
#pragma once

#include "core/base/file.h"

// Bytes that are being read. A read past their end gives zeros, and sets `is_damaged`.
typedef struct {
    Bytes rest;
    bool is_damaged;
} Cursor;

Bytes cursor_take(Cursor *cursor, uint64_t size);
// Little-endian, of at most 8 bytes.
uint64_t cursor_number(Cursor *cursor, int size);
uint64_t cursor_varint(Cursor *cursor);

typedef struct Thrift Thrift;

struct Thrift {
    int id;         // as a field of its struct
    int64_t number; // of an integer or a bool
    Bytes bytes;    // of a string
    LIST(Thrift) children;
};

// Strings point into the cursor's bytes. One that is too large to hold also fills `error`.
Thrift thrift_read_struct(Arena *arena, Cursor *cursor, Error *error);
// An absent field is all zeros, its `id` included.
Thrift thrift_field(Thrift parent, int id);

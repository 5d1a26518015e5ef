// A file's content as a list of borrowed pieces, so that large arrays are written without a copy.
#pragma once

#include "core/base/file.h"

// Makes pieces as they are written, one at a time, for content that is never in memory as a whole.
typedef struct {
    bool (*fetch)(const void *context, int index, void *to, Error *error);
    const void *context;
} PieceSource;

// A LIST of bytes. Those that have a size but no data come from the source.
typedef struct {
    Bytes *items;
    int count, capacity;
    PieceSource source;
} Pieces;

// Content that is one piece. Borrows `data`.
Pieces pieces_of(Arena *arena, const void *data, size_t size);
size_t pieces_size(Pieces pieces);
// The bytes of a piece. One that has to be fetched goes to `*buffer`, which starts as NULL, is made
// in the arena, and serves all these pieces in turn.
bool pieces_get(Arena *arena, Pieces pieces, int index, void **buffer, Bytes *bytes, Error *error);
// Writes a whole file atomically and durably. Failures are ERROR_RUN.
bool pieces_write(const char *path, Pieces pieces, Error *error);

// A file's content as a list of borrowed pieces, so that large arrays are written without a copy.
#pragma once

#include "core/base/file.h"

typedef LIST(Bytes) Pieces;

// Content that is one piece. Borrows `data`.
Pieces pieces_of(Arena *arena, const void *data, size_t size);
size_t pieces_size(Pieces pieces);
// Writes a whole file atomically and durably. Failures are ERROR_RUN.
bool pieces_write(const char *path, Pieces pieces, Error *error);

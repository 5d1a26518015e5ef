// Sizes and writes of content in pieces.
#include "core/formats/pieces.h"

Pieces pieces_of(Arena *arena, const void *data, size_t size) {
    Pieces pieces = {0};
    PUSH(arena, &pieces, (Bytes){data, size});
    return pieces;
}

size_t pieces_size(Pieces pieces) {
    size_t size = 0;
    for (int i = 0; i < pieces.count; i++)
        size += pieces.items[i].size;
    return size;
}

bool pieces_write(const char *path, Pieces pieces, Error *error) {
    Arena *arena = arena_new();
    AtomicFile *file = atomic_open(arena, path, error);
    bool written = file != NULL;
    for (int i = 0; written && i < pieces.count; i++)
        written = atomic_write(file, pieces.items[i].data, pieces.items[i].size, error);
    written = written && atomic_commit(file, error);
    arena_free(arena);
    return written;
}

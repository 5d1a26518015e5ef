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

bool pieces_get(Arena *arena, Pieces pieces, int index, void **buffer, Bytes *bytes, Error *error) {
    *bytes = pieces.items[index];
    if (bytes->data || !bytes->size) return true;
    if (!*buffer) {
        int64_t largest = 0;
        for (int i = 0; i < pieces.count; i++)
            if (!pieces.items[i].data) largest = max_i64(largest, (int64_t)pieces.items[i].size);
        *buffer = arena_try_alloc(arena, (size_t)largest);
        if (!*buffer)
            return fail(error, ERROR_RUN, "out of memory: cannot allocate %s to write a file from",
                        bytes_text(largest).text);
    }
    bytes->data = *buffer;
    return pieces.source.fetch(pieces.source.context, index, *buffer, error);
}

bool pieces_write(const char *path, Pieces pieces, Error *error) {
    Arena *arena = arena_new();
    AtomicFile *file = atomic_open(arena, path, error);
    bool written = file != NULL;
    void *buffer = NULL;
    Bytes piece;
    for (int i = 0; written && i < pieces.count; i++)
        written = pieces_get(arena, pieces, i, &buffer, &piece, error) &&
                  atomic_write(file, piece.data, piece.size, error);
    written = written && atomic_commit(file, error);
    arena_free(arena);
    return written;
}

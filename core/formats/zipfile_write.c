// Writes zip archives of stored entries.
#include "core/formats/zipfile.h"

#include <zip.h>

enum { DOS_1980_JANUARY_1 = 1 << 5 | 1 };

static bool add_entry(Arena *arena, zip_t *archive, ZipEntry entry) {
    zip_buffer_fragment_t *fragments = NEW_ARRAY(arena, zip_buffer_fragment_t, entry.content.count);
    zip_uint64_t count = 0;
    for (int i = 0; i < entry.content.count; i++) {
        Bytes piece = entry.content.items[i];
        if (piece.size)
            fragments[count++] = (zip_buffer_fragment_t){(zip_uint8_t *)piece.data, piece.size};
    }
    zip_source_t *source = zip_source_buffer_fragment(archive, fragments, count, 0);
    zip_int64_t index = source ? zip_file_add(archive, entry.name, source, 0) : -1;
    if (index < 0) {
        zip_source_free(source);
        return false;
    }
    return zip_set_file_compression(archive, (zip_uint64_t)index, ZIP_CM_STORE, 0) == 0 &&
           zip_file_set_dostime(archive, (zip_uint64_t)index, 0, DOS_1980_JANUARY_1, 0) == 0;
}

// libzip writes beside `file->temporary` and renames to it, but syncs nothing.
static bool write_archive(Arena *arena, const AtomicFile *file, ZipEntries entries, Error *error) {
    int code;
    zip_t *archive = zip_open(file->temporary, ZIP_CREATE | ZIP_TRUNCATE, &code);
    if (!archive) return fail_errno(error, ERROR_RUN, "cannot write %s", file->path);
    bool added = true;
    for (int i = 0; added && i < entries.count; i++)
        added = add_entry(arena, archive, entries.items[i]);
    if (added && zip_close(archive) == 0) return true;
    fail(error, ERROR_RUN, "cannot write %s: %s", file->path, zip_strerror(archive));
    zip_discard(archive);
    return false;
}

bool zipfile_write(const char *path, ZipEntries entries, Error *error) {
    if (!entries.count) return fail(error, ERROR_RUN, "cannot write %s: it has no entries", path);
    Arena *arena = arena_new();
    AtomicFile *file = atomic_open(arena, path, error);
    bool written = file && write_archive(arena, file, entries, error) && atomic_commit(file, error);
    arena_free(arena);
    return written;
}

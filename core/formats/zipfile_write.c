// Writes zip archives.
#include "core/formats/zipfile.h"

#include <zip.h>

enum { DOS_1980_JANUARY_1 = 1 << 5 | 1, QUICK_LEVEL = 3 };

// How far libzip has read an entry's content.
typedef struct {
    Pieces pieces;
    Error *error;
    int next;       // piece
    Bytes rest;     // of the piece before that
    Arena *scratch; // holds the buffer, while this entry is written
    void *buffer;
    zip_error_t problem;
} Reading;

static void rewind_reading(Reading *reading) {
    arena_free(reading->scratch);
    *reading = (Reading){reading->pieces, reading->error, .problem = reading->problem};
}

static zip_int64_t read_on(Reading *reading, void *to, size_t room) {
    if (!reading->scratch) reading->scratch = arena_new();
    while (!reading->rest.size && reading->next < reading->pieces.count) {
        if (pieces_get(reading->scratch, reading->pieces, reading->next++, &reading->buffer,
                       &reading->rest, reading->error))
            continue;
        zip_error_set(&reading->problem, ZIP_ER_INTERNAL, 0);
        return -1;
    }
    size_t size = room < reading->rest.size ? room : reading->rest.size;
    if (!size) return 0;
    memcpy(to, reading->rest.data, size);
    reading->rest = (Bytes){reading->rest.data + size, reading->rest.size - size};
    return (zip_int64_t)size;
}

// With the sizes known beforehand, libzip uses its 64-bit headers only where it must.
static zip_int64_t describe(const Reading *reading, zip_stat_t *status) {
    status->size = status->comp_size = pieces_size(reading->pieces);
    status->comp_method = ZIP_CM_STORE;
    status->valid |= ZIP_STAT_SIZE | ZIP_STAT_COMP_SIZE | ZIP_STAT_COMP_METHOD;
    return sizeof *status;
}

static zip_int64_t serve(void *state, void *data, zip_uint64_t length, zip_source_cmd_t command) {
    Reading *reading = state;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_READABLE;
    case ZIP_SOURCE_OPEN:
    case ZIP_SOURCE_CLOSE:
    case ZIP_SOURCE_FREE: rewind_reading(reading); return 0;
    case ZIP_SOURCE_READ: return read_on(reading, data, length);
    case ZIP_SOURCE_STAT: return describe(reading, data);
    case ZIP_SOURCE_ERROR: return zip_error_to_data(&reading->problem, data, length);
    default: zip_error_set(&reading->problem, ZIP_ER_OPNOTSUPP, 0); return -1;
    }
}

static bool add_entry(Arena *arena, zip_t *archive, ZipEntry entry, Error *error) {
    Reading *reading = arena_copy(arena, &(Reading){entry.content, error}, sizeof *reading);
    zip_source_t *source = zip_source_function(archive, serve, reading);
    zip_int64_t index = source ? zip_file_add(archive, entry.name, source, 0) : -1;
    if (index < 0) {
        zip_source_free(source);
        return false;
    }
    zip_int32_t method = entry.is_compressed ? ZIP_CM_DEFLATE : ZIP_CM_STORE;
    zip_uint32_t level = entry.is_compressed ? QUICK_LEVEL : 0;
    return zip_set_file_compression(archive, (zip_uint64_t)index, method, level) == 0 &&
           zip_file_set_dostime(archive, (zip_uint64_t)index, 0, DOS_1980_JANUARY_1, 0) == 0;
}

// libzip writes beside `file->temporary` and renames to it, but syncs nothing.
static bool write_archive(Arena *arena, const AtomicFile *file, ZipEntries entries, Error *error) {
    int code;
    zip_t *archive = zip_open(file->temporary, ZIP_CREATE | ZIP_TRUNCATE, &code);
    if (!archive) return fail_errno(error, ERROR_RUN, "cannot write %s", file->path);
    bool added = true;
    for (int i = 0; added && i < entries.count; i++)
        added = add_entry(arena, archive, entries.items[i], error);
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

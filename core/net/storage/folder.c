// Storage in a local folder, which may be a mounted one.
#include "core/net/storage/type.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

static bool open_folder(Storage *storage, Error *error) {
    return true;
}

static bool find(Storage *storage, Arena *arena, const char *name, StoredFile *file, Error *error) {
    struct stat status;
    if (stat(storage_place(storage, arena, name), &status) != 0)
        return errno == ENOENT || fail(error, ERROR_DATA, "%s", strerror(errno));
    if (S_ISREG(status.st_mode))
        *file = (StoredFile){str_copy(storage->arena, name), status.st_size, status.st_mtime};
    return true;
}

static bool list_within(Storage *storage, Arena *arena, const char *folder, int depth,
                        StoredFiles *files, Error *error) {
    if (!depth) return fail(error, ERROR_DATA, "its folders go more than %d deep", DEEPEST_FOLDER);
    const char *path = storage_place(storage, arena, folder);
    if (path_is_folder(path) && access(path, R_OK | X_OK) != 0)
        return fail_errno(error, ERROR_DATA, "cannot read %s", path);
    StringList names = folder_list(arena, path);
    for (int i = 0; i < names.count && !failed(error); i++) {
        const char *name = name_join(arena, folder, names.items[i]);
        StoredFile file = {0};
        if (find(storage, arena, name, &file, error) && !file.name)
            list_within(storage, arena, name, depth - 1, files, error);
        if (file.name) PUSH(storage->arena, files, file);
    }
    return !failed(error);
}

// What lies behind a link to nowhere, or on a disk that fails, is not known to be absent.
static bool check_reach(Arena *arena, const char *path, Error *error) {
    struct stat status;
    while (lstat(path, &status) != 0 && errno == ENOENT && !str_equal(path, "."))
        path = path_parent(arena, path);
    return stat(path, &status) == 0 || fail_errno(error, ERROR_DATA, "cannot reach %s", path);
}

static bool list(Storage *storage, Arena *arena, const char *folder, StoredFiles *files,
                 Error *error) {
    return check_reach(arena, storage_place(storage, arena, folder), error) &&
           list_within(storage, arena, folder, DEEPEST_FOLDER, files, error);
}

static bool read_file(Storage *storage, Arena *arena, StoredFile file, Sink *sink, Error *error) {
    Bytes bytes;
    return file_map(arena, storage_place(storage, arena, file.name), &bytes, error) &&
           sink_write(sink, bytes, error);
}

static bool write_file(Storage *storage, Arena *arena, const char *name, Bytes bytes,
                       Error *error) {
    const char *path = storage_place(storage, arena, name);
    AtomicFile *file =
        folder_make(path_parent(arena, path), error) ? atomic_open(arena, path, error) : NULL;
    FOR_STRETCH(part, bytes) {
        if (!file || !connection_check_stop(storage->connection, error) ||
            !atomic_write(file, part.data, part.size, error))
            return false;
    }
    return file && atomic_commit(file, error);
}

static bool remove_file(Storage *storage, Arena *arena, const char *name, Error *error) {
    return unlink(storage_place(storage, arena, name)) == 0 || errno == ENOENT ||
           fail(error, ERROR_RUN, "%s", strerror(errno));
}

const StorageType folder_storage = {open_folder, find, read_file, list, write_file, remove_file};

// Builds copies out of blobs, and clears away what nobody needs.
#include "core/net/remote_cache.h"

#include "core/base/byte_map.h"
#include "core/base/process.h"
#include "core/base/system.h"
#include "core/base/utf8.h"
#include "core/formats/sha256.h"
#include "core/net/download_pool.h"
#include "core/net/turn.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HASH_DIGITS = 24, OPEN_FOLDERS = 16 };

static const char *short_hash(Arena *arena, const char *text) {
    return str_copy_n(arena, sha256_of(bytes_of_text(text)).text, HASH_DIGITS);
}

static const char *folder_of(Arena *arena, const char *key) {
    return str_format(arena, "%s/remote/%s", path_data_folder(arena), short_hash(arena, key));
}

static bool lock_copy(Arena *arena, const char *copy, int kind) {
    int descriptor = descriptor_own(arena, open(copy, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    return descriptor >= 0 && flock(descriptor, kind) == 0;
}

const char *remote_cache_newest(Arena *arena, const char *key) {
    const char *folder = folder_of(arena, key);
    Bytes newest;
    if (!file_read(arena, path_join(arena, folder, "newest"), &newest, &(Error){0})) return NULL;
    const char *copy = str_format(arena, "%s/copies/%.*s", folder, HASH_DIGITS, newest.data);
    lock_copy(arena, copy, LOCK_SH);
    return newest.size > HASH_DIGITS && path_is_folder(copy)
               ? str_format(arena, "%s%s", copy, newest.data + HASH_DIGITS)
               : NULL;
}

bool remote_cache_has(const char *key) {
    Arena *arena = arena_new();
    bool has = remote_cache_newest(arena, key);
    arena_free(arena);
    return has;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    remove(path);
    return 0;
}

// It loses its name first, so that a kill leaves no half of a copy that looks whole.
static void remove_tree(Arena *arena, const char *path) {
    const char *doomed = str_format(arena, "%s.%d" PARTIAL_MARK, path, (int)getpid());
    if (rename(path, doomed) == 0) nftw(doomed, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

static bool is_there(const char *path, StoredFile file) {
    struct stat status;
    return stat(path, &status) == 0 && (file.size < 0 || status.st_size == file.size);
}

typedef struct {
    Arena *arena;
    const Order *order;
    const char *blobs, *copies; // folders
    const char **blob_names;    // for each file
    const char *hash;           // of the copy
} Filling;

// A file without a version to rely on is not known again by a later program.
static void name_parts(Filling *filling) {
    Arena *arena = filling->arena;
    StoredFiles files = filling->order->files;
    Sha256 whole = sha256_start();
    filling->blob_names = NEW_ARRAY(arena, const char *, files.count);
    for (int i = 0; i < files.count; i++) {
        StoredFile file = files.items[i];
        const char *version = file.version && !file.is_recent
                                  ? file.version
                                  : str_format(arena, "%lld", (long long)system_start_time());
        filling->blob_names[i] = short_hash(
            arena, str_format(arena, "%s\n%lld\n%s", file.name, (long long)file.size, version));
        sha256_add(&whole, filling->blob_names[i], HASH_DIGITS);
    }
    filling->hash = str_copy_n(arena, sha256_finish(&whole).text, HASH_DIGITS);
}

static const char *path_in(const Filling *filling, const char *copy, const char *name) {
    return str_format(filling->arena, "%s/%s%s%s", copy, filling->order->name, *name ? "/" : "",
                      name);
}

static bool is_whole(const Filling *filling, const char *copy) {
    StoredFiles files = filling->order->files;
    for (int i = 0; i < files.count; i++)
        if (!is_there(path_in(filling, copy, files.items[i].name), files.items[i])) return false;
    return true;
}

static bool download_blobs(const Filling *filling, Error *error) {
    const Order *order = filling->order;
    Downloads missing = {0};
    for (int i = 0; i < order->files.count; i++) {
        const char *blob = path_join(filling->arena, filling->blobs, filling->blob_names[i]);
        if (!is_there(blob, order->files.items[i]))
            PUSH(filling->arena, &missing,
                 (Download){order->files.items[i], blob, order->sha256, order->may_be_damaged});
    }
    return !missing.count || download_pool_run(order->storage, missing, error);
}

// Where there are no hard links, the blobs themselves move into the copy.
static bool link_copy(const Filling *filling, const char *copy, Error *error) {
    Arena *arena = filling->arena;
    const char *draft = str_format(arena, "%s" PARTIAL_MARK, copy);
    StoredFiles files = filling->order->files;
    remove_tree(arena, draft);
    for (int i = 0; i < files.count; i++) {
        const char *blob = path_join(arena, filling->blobs, filling->blob_names[i]);
        const char *path = path_in(filling, draft, files.items[i].name);
        if (!folder_make(path_parent(arena, path), error)) return false;
        if (link(blob, path) != 0 && rename(blob, path) != 0)
            return fail_errno(error, ERROR_RUN, "cannot write %s", path);
    }
    remove_tree(arena, copy);
    return rename(draft, copy) == 0 || fail_errno(error, ERROR_RUN, "cannot write %s", copy);
}

// Other copies have links of their own to what they need.
static void sweep_blobs(const Filling *filling) {
    ByteMap wanted = {filling->arena};
    for (int i = 0; i < filling->order->files.count; i++)
        byte_map_add(&wanted, bytes_of_text(filling->blob_names[i]), 0);
    StringList names = folder_list(filling->arena, filling->blobs);
    for (int i = 0; i < names.count; i++)
        if (!byte_map_find(&wanted,
                           (Bytes){(const uint8_t *)names.items[i], strcspn(names.items[i], ".")}))
            unlink(path_join(filling->arena, filling->blobs, names.items[i]));
}

static void sweep_copies(const Filling *filling) {
    StringList names = folder_list(filling->arena, filling->copies);
    for (int i = 0; i < names.count; i++) {
        const char *copy = path_join(filling->arena, filling->copies, names.items[i]);
        if (!str_equal(names.items[i], filling->hash) &&
            lock_copy(filling->arena, copy, LOCK_EX | LOCK_NB))
            remove_tree(filling->arena, copy);
    }
}

static bool fill(Filling *filling, const char *folder, Error *error) {
    Arena *arena = filling->arena;
    const Order *order = filling->order;
    if (!folder_make(filling->blobs, error) || !folder_make(filling->copies, error)) return false;
    bool is_alone =
        turn_take(arena, path_join(arena, folder, "lock"), order->storage->place, error);
    if (failed(error)) return false;
    name_parts(filling);
    const char *copy = path_join(arena, filling->copies, filling->hash);
    if (!is_whole(filling, copy)) {
        if (is_alone) sweep_blobs(filling);
        if (!download_blobs(filling, error) || !link_copy(filling, copy, error)) return false;
    }
    const char *newest = path_in(filling, filling->hash, order->inner);
    const char *record = path_join(arena, folder, "newest");
    Bytes before;
    if ((!file_read(arena, record, &before, &(Error){0}) ||
         !str_equal((const char *)before.data, newest)) &&
        !file_write(record, newest, strlen(newest), error))
        return false;
    if (is_alone) sweep_copies(filling);
    return true;
}

// The copy is locked before the turn ends.
const char *remote_cache_fill(Arena *arena, const char *key, const Order *order, Error *error) {
    Arena *scratch = arena_new();
    const char *folder = folder_of(scratch, key);
    Filling filling = {scratch, order, path_join(scratch, folder, "blobs"),
                       path_join(scratch, folder, "copies")};
    const char *path = fill(&filling, folder, error) ? remote_cache_newest(arena, key) : NULL;
    if (!path) fail(error, ERROR_RUN, "%s was removed as it was filled", folder);
    if (error->kind == ERROR_RUN)
        error_hint(error, "make room in %s, or set KILN_DATA to another folder",
                   path_data_folder(scratch));
    arena_free(scratch);
    return path;
}

const char *remote_cache_root(Arena *arena, const char *key, const char *path) {
    size_t length = strlen(folder_of(arena, key)) + strlen("/copies/") + HASH_DIGITS + 1;
    return str_copy_n(arena, path, length + strcspn(path + length, "/"));
}

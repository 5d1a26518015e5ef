// Fetches a URL into an atomic file, and checks its hash.
#include "core/net/download.h"

#include "core/formats/sha256.h"
#include "core/net/storage/storage.h"

#define FILE_SCHEME "file://"

bool download_unchecked(HttpRequest request, int64_t size, AtomicFile *file, Error *error) {
    Arena *arena = arena_new();
    const char *place =
        request.url + (str_starts_with(request.url, FILE_SCHEME) ? strlen(FILE_SCHEME) : 0);
    Storage *storage = storage_open(arena, place, NULL, error);
    if (storage) {
        storage->token = request.token;
        storage->patience = request.patience;
        storage_read(storage, (StoredFile){"", size, .version = ANY_VERSION},
                     &(Sink){.descriptor = file->descriptor}, error);
    }
    arena_free(arena);
    return !failed(error);
}

static bool fetch(Arena *arena, const char *url, const char *sha256, const char *path,
                  Error *error) {
    if (!str_starts_with(url, "https://") && !str_starts_with(url, "http://") &&
        !str_starts_with(url, FILE_SCHEME))
        return fail(error, ERROR_DATA, "cannot download %s: not an https, http or file URL", url);
    if (!folder_make(path_parent(arena, path), error)) return false;
    AtomicFile *file = atomic_open(arena, path, error);
    Bytes bytes;
    if (!file || !download_unchecked((HttpRequest){url}, -1, file, error) ||
        !file_map(arena, file->temporary, &bytes, error))
        return false;
    ShortText found = sha256_of(bytes);
    if (!str_equal(found.text, sha256))
        return fail(error, ERROR_DATA, "%s is not the expected file: its SHA-256 is %s, not %s",
                    url, found.text, sha256);
    return atomic_commit(file, error);
}

bool download(const char *url, const char *sha256, const char *path, Error *error) {
    Arena *arena = arena_new();
    bool fetched = fetch(arena, url, sha256, path, error);
    arena_free(arena);
    if (!fetched && error->kind == ERROR_DATA)
        error_hint(error, "try again, or fetch the file another way and save it as %s", path);
    return fetched;
}

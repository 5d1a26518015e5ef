// Fetches a URL into an atomic file, and checks its hash.
#include "core/net/download.h"

#include "core/formats/sha256.h"
#include "core/net/http.h"

static bool fetch(Arena *arena, const char *url, const char *sha256, const char *path,
                  Error *error) {
    if (!str_starts_with(url, "https://") && !str_starts_with(url, "http://") &&
        !str_starts_with(url, "file://"))
        return fail(error, ERROR_DATA, "cannot download %s: not an https, http or file URL", url);
    if (!folder_make(path_parent(arena, path), error)) return false;
    AtomicFile *file = atomic_open(arena, path, error);
    Bytes bytes;
    if (!file || !http_get((HttpRequest){url}, file, error) ||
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

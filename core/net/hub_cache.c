// Reads and fills huggingface_hub's cache folder.
#include "core/net/hub_cache.h"

#include "core/base/log.h"
#include "core/formats/digest.h"
#include "core/formats/sha256.h"
#include "core/net/download.h"
#include "core/net/turn.h"

#include <errno.h>
#include <fcntl.h>
#include <nettle/sha1.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

enum { LEAST_ANNOUNCED_BYTES = 1 << 20 };

const char *hub_home(Arena *arena) {
    const char *home = net_variable("HF_HOME"), *caches = net_variable("XDG_CACHE_HOME");
    return path_expand(arena,
                       home ? home : path_join(arena, caches ? caches : "~/.cache", "huggingface"));
}

HubCache hub_cache_of(Arena *arena, const char *repository) {
    const char *root = net_variable("HF_HUB_CACHE");
    if (!root) root = net_variable("HUGGINGFACE_HUB_CACHE");
    root = root ? path_expand(arena, root) : path_join(arena, hub_home(arena), "hub");
    const char *name = str_format(arena, "%s--%s--%s",
                                  str_starts_with(repository, HUB_DATASETS) ? "datasets" : "models",
                                  path_name(path_parent(arena, repository)), path_name(repository));
    return (HubCache){arena, path_join(arena, root, name)};
}

static bool is_hash(const char *text, size_t bytes) {
    return text && strlen(text) == 2 * bytes && strspn(text, "0123456789abcdef") == 2 * bytes;
}

bool hub_is_commit(const char *text) {
    return is_hash(text, SHA1_DIGEST_SIZE);
}

static const char *ref_path(const HubCache *cache, const char *revision) {
    return str_format(cache->arena, "%s/refs/%s", cache->folder, revision);
}

static const char *commit_path(const HubCache *cache, const char *kind, const char *name) {
    return str_format(cache->arena, "%s/%s/%s/%s", cache->folder, kind, cache->commit, name);
}

const char *hub_cache_commit(const HubCache *cache, const char *revision) {
    Bytes bytes;
    if (!file_read(cache->arena, ref_path(cache, revision), &bytes, &(Error){0})) return NULL;
    const char *text = (const char *)bytes.data;
    text = str_copy_n(cache->arena, text, strcspn(text, " \r\n"));
    return hub_is_commit(text) ? text : NULL;
}

const char *hub_cache_file(const HubCache *cache, const char *name) {
    const char *path = cache->commit ? commit_path(cache, "snapshots", name) : NULL;
    return path && path_is_file(path) ? path : NULL;
}

bool hub_cache_knows_absent(const HubCache *cache, const char *name) {
    return cache->commit && path_is_file(commit_path(cache, ".no_exist", name));
}

static void note(Arena *arena, const char *path, const char *text) {
    Error *ignored = NEW(arena, Error);
    if (folder_make(path_parent(arena, path), ignored))
        file_write(path, text, strlen(text), ignored);
}

void hub_cache_note_revision(const HubCache *cache, const char *revision) {
    const char *known = hub_cache_commit(cache, revision);
    if (!known || !str_equal(known, cache->commit))
        note(cache->arena, ref_path(cache, revision), cache->commit);
}

void hub_cache_note_absent(const HubCache *cache, const char *name) {
    note(cache->arena, commit_path(cache, ".no_exist", name), "");
}

static ShortText git_blob_hash(Arena *arena, Bytes bytes) {
    const char *header = str_format(arena, "blob %zu", bytes.size);
    struct sha1_ctx hash;
    uint8_t digest[SHA1_DIGEST_SIZE];
    sha1_init(&hash);
    sha1_update(&hash, strlen(header) + 1, (const uint8_t *)header);
    FOR_STRETCH(part, bytes) {
        sha1_update(&hash, part.size, part.data);
    }
    DIGEST(sha1, &hash, digest);
    return digest_text(digest, sizeof digest);
}

static bool check_content(Arena *arena, const char *path, HubEntry entry, Error *error) {
    Bytes bytes;
    if (!file_map(arena, path, &bytes, error)) return false;
    bool is_sha256 = is_hash(entry.etag, SHA256_DIGEST_SIZE);
    if (!is_sha256 && !is_hash(entry.etag, SHA1_DIGEST_SIZE)) {
        log_warning("the server gives no hash of %s, so its content is not checked", entry.name);
        return true;
    }
    ShortText found = is_sha256 ? sha256_of(bytes) : git_blob_hash(arena, bytes);
    return str_equal(found.text, entry.etag) ||
           fail(error, ERROR_DATA, "%s arrived damaged: its hash is %s, not %s", entry.name,
                found.text, entry.etag);
}

// Lets one kiln at a time download from a repository, until the arena is freed. The holder may
// clear away what a killed one left. A file system without locks does without both.
static bool take_turn(Arena *arena, const HubCache *cache, const char *blobs, Error *error) {
    const char *locks = str_format(arena, "%s/.locks/%s", path_parent(arena, cache->folder),
                                   path_name(cache->folder));
    if (!folder_make(locks, error)) return false;
    if (turn_take(arena, path_join(arena, locks, "kiln.lock"), "the same model", error))
        atomic_sweep(blobs);
    return !failed(error);
}

static bool fetch_blob(Arena *arena, const char *blob, HubEntry entry, HttpRequest request,
                       Error *error) {
    if (entry.size >= LEAST_ANNOUNCED_BYTES)
        log_info("downloading %s (%s)", entry.name, bytes_text(entry.size).text);
    AtomicFile *file = atomic_open(arena, blob, error);
    return file && download_unchecked(request, entry.size, file, error) &&
           check_content(arena, file->temporary, entry, error) && atomic_commit(file, error);
}

// Where there are no links, the content itself moves into the snapshot, as with huggingface_hub.
static bool link_blob(Arena *arena, const char *blob, const char *name, const char *path,
                      Error *error) {
    const char *target = path_join(arena, "../../blobs", path_name(blob));
    for (; *name; name++)
        if (*name == '/') target = path_join(arena, "..", target);
    if (!folder_make(path_parent(arena, path), error)) return false;
    unlink(path); // a link to a blob that is gone
    return symlink(target, path) == 0 || path_is_file(path) || rename(blob, path) == 0 ||
           fail_errno(error, ERROR_RUN, "cannot write %s", path);
}

bool hub_cache_add(const HubCache *cache, HubEntry entry, HttpRequest request, Error *error) {
    Arena *arena = arena_new();
    const char *blobs = path_join(arena, cache->folder, "blobs");
    const char *blob = path_join(arena, blobs, entry.etag);
    const char *path = commit_path(cache, "snapshots", entry.name);
    bool added = folder_make(blobs, error) && take_turn(arena, cache, blobs, error) &&
                 (path_is_file(path) ||
                  ((path_is_file(blob) || fetch_blob(arena, blob, entry, request, error)) &&
                   link_blob(arena, blob, entry.name, path, error)));
    arena_free(arena);
    if (error->kind == ERROR_RUN) error_hint(error, "HF_HOME puts the cache in another folder");
    if (error->kind == ERROR_DATA) error_hint(error, "try again");
    return added;
}

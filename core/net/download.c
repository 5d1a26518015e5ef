// Streams a URL into an atomic file and a hash.
#include "core/net/download.h"

#include "core/base/file.h"
#include "core/formats/sha256.h"
#include "core/net/curl.h"

enum { CONNECT_SECONDS = 20, STALL_SECONDS = 60, MOST_REDIRECTS = 10 };

typedef struct {
    AtomicFile *file;
    Sha256 hash;
    Error *error;
} Receiver;

static size_t receive(char *data, size_t one, size_t size, void *context) {
    Receiver *receiver = context;
    sha256_add(&receiver->hash, data, size);
    return atomic_write(receiver->file, data, size, receiver->error) ? size : 0;
}

static bool transfer(const char *url, Receiver *receiver, Error *error) {
    const CurlLibrary *curl = curl_library();
    CURL *request = curl ? curl->easy_init() : NULL;
    if (!request)
        return fail(error, ERROR_DATA, "cannot download %s: libcurl is not installed", url);
    char detail[CURL_ERROR_SIZE] = "";
    curl->easy_setopt(request, CURLOPT_URL, url);
    curl->easy_setopt(request, CURLOPT_USERAGENT, "kiln/" KILN_VERSION);
    curl->easy_setopt(request, CURLOPT_WRITEFUNCTION, receive);
    curl->easy_setopt(request, CURLOPT_WRITEDATA, receiver);
    curl->easy_setopt(request, CURLOPT_ERRORBUFFER, detail);
    curl->easy_setopt(request, CURLOPT_FAILONERROR, 1L);
    curl->easy_setopt(request, CURLOPT_NOSIGNAL, 1L);
    curl->easy_setopt(request, CURLOPT_FOLLOWLOCATION, 1L);
    curl->easy_setopt(request, CURLOPT_MAXREDIRS, (long)MOST_REDIRECTS);
    curl->easy_setopt(request, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl->easy_setopt(request, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl->easy_setopt(request, CURLOPT_LOW_SPEED_TIME, (long)STALL_SECONDS);
    CURLcode code = curl->easy_perform(request);
    curl->easy_cleanup(request);
    return code == CURLE_OK || fail(error, ERROR_DATA, "cannot download %s: %s", url,
                                    detail[0] ? detail : curl->easy_strerror(code));
}

static bool fetch(Arena *arena, const char *url, const char *sha256, const char *path,
                  Error *error) {
    if (!str_starts_with(url, "https://") && !str_starts_with(url, "http://") &&
        !str_starts_with(url, "file://"))
        return fail(error, ERROR_DATA, "cannot download %s: not an https, http or file URL", url);
    if (!folder_make(path_parent(arena, path), error)) return false;
    Receiver receiver = {atomic_open(arena, path, error), sha256_start(), error};
    if (!receiver.file || !transfer(url, &receiver, error)) return false;
    ShortText found = sha256_finish(&receiver.hash);
    if (!str_equal(found.text, sha256))
        return fail(error, ERROR_DATA, "%s is not the expected file: its SHA-256 is %s, not %s",
                    url, found.text, sha256);
    return atomic_commit(receiver.file, error);
}

bool download(const char *url, const char *sha256, const char *path, Error *error) {
    Arena *arena = arena_new();
    bool fetched = fetch(arena, url, sha256, path, error);
    arena_free(arena);
    if (!fetched && error->kind == ERROR_DATA)
        error_hint(error, "try again, or fetch the file another way and save it as %s", path);
    return fetched;
}

// Local copies of remote files and folders, in a cache that all of a user's runs share.
//
//     const char *path = remote_fetch("s3://bucket/photos", (FetchOptions){0}, error);
//
// The server is asked what is there now, and only what the cache lacks is downloaded. A copy has
// the last name of its URL, is whole, and does not change while the program runs: fetching the URL
// again gives the same one, and contacts nothing. On S3 and SFTP, a URL that names nothing may be a
// glob; the result is then that glob over the copies.
//
// The main thread alone may fetch. Failures are those of storage/storage.h.
#pragma once

#include "core/net/storage/storage.h"
#include "core/registry/registry.h"

// Takes part of a folder.
typedef struct {
    const char *name; // tells its copies from others of the same URL
    // Drops the files that are not wanted, and may set `*folder` to a subfolder, for the result.
    bool (*choose)(Arena *arena, StoredFiles *files, const char **folder, Error *error);
    bool copes_with_damage; // so a file with a wrong checksum is kept, with a warning
} Chooser;

typedef struct {
    enum {
        FETCH_USUAL,  // if the server cannot be reached, an earlier copy serves, with a warning
        FETCH_FRESH,  // only what is there now will do
        FETCH_CACHED, // nothing is contacted
    } mode;
    const Chooser *chooser; // optional
} FetchOptions;

// The path lasts until the program ends.
const char *remote_fetch(const char *url, FetchOptions options, Error *error);

// The text with URLs in place of the paths of their copies, for messages. Any thread may call this.
const char *remote_restore_urls(Arena *arena, const char *text);

// Points a field at the copy of its URL. The config keeps the URL.
bool remote_fetch_field(PathField field, FetchOptions options, Error *error);
// Does so for all those of the instance, and of the instances within it.
bool remote_fetch_fields(Arena *arena, const Instance *instance, Error *error);

// Files on a web server, in S3, on an SFTP server, in W&B or in a local folder, behind one
// interface.
//
//     Storage *storage = storage_open(arena, "s3://bucket/runs", NULL, error);
//     storage_write(storage, "a/config.yaml", bytes, error);
//     storage_list(storage, "a", &files, error);
//
// A name is relative to the place that was opened, and "" is that place itself. One thread uses a
// storage at a time, and its results live in its arena.
//
// A failure that may pass is warned of and tried again, up to KILN_RETRIES times (5), after pauses
// that double. One that stands names the URL and leaves its kind in `connection->fault`. It is
// ERROR_DATA, ERROR_STOPPED, or ERROR_RUN if a local file cannot be written.
#pragma once

#include "core/base/url.h"
#include "core/net/transfer.h"

typedef struct {
    const char *name;
    int64_t size;        // -1 if the server does not say
    int64_t modified;    // in seconds since 1970; 0 if the server does not say
    const char *version; // changes when the content does; NULL if the server gives nothing like it
    bool is_recent; // written within the last second, so it could still change under that version
    bool is_roughly_dated; // `modified` is only good for telling which of a listing's is newer
} StoredFile;

// The version of a file that is read without having been found, by a caller that checks its hash.
#define ANY_VERSION ""

typedef LIST(StoredFile) StoredFiles;

// Where the bytes of a file go: to the end of `text` if that is set, else to `descriptor`.
typedef struct {
    Text *text;
    int descriptor;
    int64_t size;           // that it holds so far; a read goes on from there
    _Atomic int64_t *tally; // optional: grows with `size`
    ShortText sha256, md5;  // of the whole file, in hex, if the server tells them as it is read
} Sink;

typedef struct StorageType StorageType;

typedef struct {
    Arena *arena;
    const char *place;    // the URL or path, without secrets or a pin
    const char *identity; // the same for the same files: for S3, it includes the endpoint
    Url url;              // zeroed for a local folder
    Connection *connection;
    int retries;
    bool is_quiet;        // about them, if the caller sets it
    int most_connections; // that the server is likely to welcome at once
    const char *token;    // for a web server, if the caller sets them: as in a Transfer
    long patience;

    // Private.
    const StorageType *type;
    void *self;
} Storage;

// Contacts nothing yet. `cancel` is as for a Connection. A bad place is an ERROR_CONFIG.
Storage *storage_open(Arena *arena, const char *place, const atomic_bool *cancel, Error *error);
// The URL or path of a name.
const char *storage_place(const Storage *storage, Arena *arena, const char *name);
// Web servers can neither list nor be written to.
bool storage_has_folders(const Storage *storage);

// Leaves `file->name` NULL if there is nothing of that name, or a folder.
bool storage_find(Storage *storage, const char *name, StoredFile *file, Error *error);
// All the files beneath a folder, sorted by name; none if there is no such folder.
bool storage_list(Storage *storage, const char *folder, StoredFiles *files, Error *error);
// Reads a file that was found or listed, and fails with FAULT_CHANGED if it is another by now.
// After a break it goes on where it was, if the file has a version.
bool storage_read(Storage *storage, StoredFile file, Sink *sink, Error *error);
// A small file, whole. Sets `*text` to NULL if there is none.
bool storage_read_text(Storage *storage, const char *name, const char **text, Error *error);
// The file appears under its name only when it is whole. Folders are made as needed.
bool storage_write(Storage *storage, const char *name, Bytes bytes, Error *error);
bool storage_remove(Storage *storage, const char *name, Error *error);

// KILN_RETRIES, or the usual number.
bool storage_retries(int *count, Error *error);
// Waits before attempt number `attempt`, from 1: a quarter of a second, and twice as long each time
// up to a minute, less a random part so that many runs do not return at once.
double storage_pause_seconds(int attempt);
// Whether the name stays beneath its folder: no part of it is empty, `.` or `..`.
bool storage_name_is_plain(const char *name);

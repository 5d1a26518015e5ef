// What a protocol provides, and the helpers that it gets. For this folder alone.
#pragma once

#include "core/net/storage/storage.h"

enum { DEEPEST_FOLDER = 40 }; // links can make a loop

// Each function makes one attempt, as storage.h describes it, and fails with the reason alone. Its
// `arena` is for that attempt; results go into the storage's.
struct StorageType {
    bool (*open)(Storage *storage, Error *error);
    bool (*find)(Storage *storage, Arena *arena, const char *name, StoredFile *file, Error *error);
    bool (*read)(Storage *storage, Arena *arena, StoredFile file, Sink *sink, Error *error);
    // All three, or none.
    bool (*list)(Storage *storage, Arena *arena, const char *folder, StoredFiles *files,
                 Error *error);
    bool (*write)(Storage *storage, Arena *arena, const char *name, Bytes bytes, Error *error);
    bool (*remove)(Storage *storage, Arena *arena, const char *name, Error *error);
};

extern const StorageType web_storage, s3_storage, sftp_storage, wandb_storage, folder_storage;

// The attempts at one piece of work. The last failure stays in `error`.
//
//     for (Retry retry = {storage, "upload", name}; retry_next(&retry, error);)
//         attempt(retry.arena, ..., error);
typedef struct {
    Storage *storage;
    const char *verb, *name;
    bool is_inner; // of a larger piece, whose attempts explain the failure and do not repeat it
    int failures;  // in a row; progress may reset it
    Arena *arena;  // of this attempt
} Retry;

bool retry_next(Retry *retry, Error *error);

bool sink_write(Sink *sink, Bytes bytes, Error *error);
// `folder` and `name` with a slash between, where either may be empty.
const char *name_join(Arena *arena, const char *folder, const char *name);
// Fails with FAULT_CHANGED.
bool storage_fail_changed(Storage *storage, Error *error);

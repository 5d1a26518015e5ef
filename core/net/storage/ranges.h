// Finds and reads files over HTTP, by asking for ranges of them. For this folder alone.
#pragma once

#include "core/net/storage/type.h"

// Completes a GET of `name` and performs it. It fails at any status of 300 or more but 404 and 416.
typedef bool Getter(Storage *storage, const char *name, Transfer *transfer, Error *error);

// Asks for the first byte, since a signed URL is good for a GET alone.
bool ranges_find(Getter *get, Storage *storage, const char *name, Transfer *transfer,
                 StoredFile *file, Error *error);
// Copes with a server that ignores the range.
bool ranges_read(Getter *get, Storage *storage, StoredFile file, Sink *sink, Transfer *transfer,
                 Error *error);

// Whether a Getter passes the status on.
static inline bool status_is_answer(long status) {
    return status < 300 || status == 404 || status == 416;
}

// An ETag without its quotes.
const char *etag_version(Arena *arena, const char *etag);

// Reads sizes and versions out of replies, and holds a body to them.
#include "core/net/storage/ranges.h"

#include <stdlib.h>

enum { PARTIAL = 206, NOT_FOUND = 404, BAD_RANGE = 416 };

const char *etag_version(Arena *arena, const char *etag) {
    etag += *etag == '"';
    return str_copy_n(arena, etag, strlen(etag) - str_ends_with(etag, "\""));
}

static const char *version_of(Arena *arena, const HttpReply *reply) {
    const char *version = http_header(reply, "ETag");
    if (!version) version = http_header(reply, "Last-Modified");
    return version ? etag_version(arena, version) : NULL;
}

// The number after `mark` in "Content-Range: bytes FIRST-LAST/SIZE"; -1 if there is none.
static int64_t range_number(const HttpReply *reply, char mark) {
    const char *range = http_header(reply, "Content-Range");
    const char *at = range ? strchr(range, mark) : NULL;
    return at && at[1] >= '0' && at[1] <= '9' ? strtoll(at + 1, NULL, 10) : -1;
}

static bool take_range_alone(Transfer *transfer, Bytes bytes, Error *error) {
    return transfer->reply.status == PARTIAL;
}

bool ranges_find(Getter *get, Storage *storage, const char *name, Transfer *transfer,
                 StoredFile *file, Error *error) {
    PUSH(transfer->arena, &transfer->headers, "Range: bytes=0-0");
    transfer->receive = take_range_alone;
    if (!get(storage, name, transfer, error)) return false;
    const HttpReply *reply = &transfer->reply;
    if (reply->status == NOT_FOUND) return true;
    int64_t size = reply->status == BAD_RANGE ? 0
                   : reply->status == PARTIAL ? range_number(reply, '/')
                                              : transfer->length;
    *file = (StoredFile){str_copy(storage->arena, name), size,
                         .version = size ? version_of(storage->arena, reply) : "empty"};
    return true;
}

typedef struct {
    Storage *storage;
    StoredFile file;
    Sink *sink;
    int64_t position; // in the file, of the body's next byte; -1 before the first
} Reading;

static bool was_found(StoredFile file) {
    return !file.version || !str_equal(file.version, ANY_VERSION);
}

static bool receive(Transfer *transfer, Bytes bytes, Error *error) {
    Reading *reading = transfer->context;
    StoredFile file = reading->file;
    if (reading->position < 0) {
        const HttpReply *reply = &transfer->reply;
        const char *version = version_of(transfer->arena, reply);
        // A web server's file stands alone, so any whole one will do: mirrors disagree on versions.
        bool must_match =
            was_found(file) && (reading->sink->size || storage_has_folders(reading->storage));
        if (must_match && file.version && version && !str_equal(file.version, version))
            return storage_fail_changed(reading->storage, error);
        reading->position = reply->status == PARTIAL ? range_number(reply, ' ') : 0;
        if (reading->position < 0 || reading->position > reading->sink->size)
            return fail(error, ERROR_DATA, "the server sends another part than was asked for");
    }
    size_t known = (size_t)min_i64(reading->sink->size - reading->position, (int64_t)bytes.size);
    reading->position += (int64_t)bytes.size;
    if (file.size >= 0 && reading->position > file.size)
        return storage_fail_changed(reading->storage, error);
    return sink_write(reading->sink, (Bytes){bytes.data + known, bytes.size - known}, error);
}

bool ranges_read(Getter *get, Storage *storage, StoredFile file, Sink *sink, Transfer *transfer,
                 Error *error) {
    Arena *arena = transfer->arena;
    if (sink->size)
        PUSH(arena, &transfer->headers,
             str_format(arena, "Range: bytes=%lld-", (long long)sink->size));
    transfer->receive = receive;
    transfer->context = arena_copy(arena, &(Reading){storage, file, sink, -1}, sizeof(Reading));
    if (!get(storage, file.name, transfer, error)) return false;
    if (transfer->reply.status >= 300)
        return was_found(file) ? storage_fail_changed(storage, error)
                               : fail(error, ERROR_DATA, "the server answers with status %ld",
                                      transfer->reply.status);
    // Where a reply states no length, a dropped connection looks like its end.
    return sink->size >= file.size ||
           connection_fail(storage->connection, FAULT_PASSING, error, "the reply ended early");
}

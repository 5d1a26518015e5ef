// Picks the protocol, and wraps its attempts in retries and messages.
#include "core/net/storage/type.h"

#include "core/base/log.h"
#include "core/base/random.h"
#include "core/base/secrets.h"
#include "core/base/system.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

enum { USUAL_RETRIES = 5, MOST_RETRIES = 1000 };

bool storage_retries(int *count, Error *error) {
    const char *text = net_variable("KILN_RETRIES");
    char *end = NULL;
    long retries = text ? strtol(text, &end, 10) : USUAL_RETRIES;
    *count = (int)retries;
    return !text || (!*end && retries >= 0 && retries <= MOST_RETRIES) ||
           fail(error, ERROR_CONFIG, "KILN_RETRIES takes a count from 0 to %d, but is %s",
                MOST_RETRIES, text);
}

Storage *storage_open(Arena *arena, const char *place, const atomic_bool *cancel, Error *error) {
    Storage *storage = NEW(arena, Storage);
    *storage = (Storage){arena, place, .connection = connection_new(arena, cancel),
                         .most_connections = 1, .type = &folder_storage};
    if (is_url(place)) {
        if (!url_parse(arena, secrets_withdraw(arena, place), &storage->url, error)) return NULL;
        storage->place = storage->url.text;
        storage->type = str_equal(storage->url.scheme, "s3")      ? &s3_storage
                        : str_equal(storage->url.scheme, "sftp")  ? &sftp_storage
                        : str_equal(storage->url.scheme, "wandb") ? &wandb_storage
                                                                  : &web_storage;
    }
    storage->identity = storage->place;
    if (!storage_retries(&storage->retries, error)) return NULL;
    if (storage->type->open(storage, error)) return storage;
    error_context(error, "%s", storage->place);
    return NULL;
}

const char *name_join(Arena *arena, const char *folder, const char *name) {
    return *name ? path_join(arena, folder, name) : folder;
}

const char *storage_place(const Storage *storage, Arena *arena, const char *name) {
    return name_join(arena, storage->place, name);
}

bool storage_has_folders(const Storage *storage) {
    return storage->type->list;
}

bool storage_name_is_plain(const char *name) {
    for (;; name++) {
        size_t length = strcspn(name, "/");
        if (length <= 2 && strspn(name, ".") == length) return false;
        if (!*(name += length)) return true;
    }
}

bool storage_fail_changed(Storage *storage, Error *error) {
    connection_fail(storage->connection, FAULT_CHANGED, error, "it has changed meanwhile");
    return error_hint(error, "try again when nothing is writing to it");
}

double storage_pause_seconds(int attempt) {
    double chance = random_uniform((uint64_t)getpid(), (uint64_t)(1e9 * system_seconds()));
    return fmin(60, ldexp(0.125, (int)min_i64(attempt, 16))) * (1 - chance / 4);
}

bool retry_next(Retry *retry, Error *error) {
    Storage *storage = retry->storage;
    Connection *connection = storage->connection;
    bool goes_on = !retry->arena;
    if (retry->arena && failed(error)) {
        const char *place = storage_place(storage, retry->arena, retry->name);
        if (connection->fault == FAULT_PASSING && error->kind == ERROR_DATA &&
            retry->failures++ < storage->retries) {
            if (!storage->is_quiet)
                log_warning("cannot %s %s: %s; trying again", retry->verb, place, error->message);
            *error = (Error){0};
            goes_on = connection_wait_until(
                connection, system_seconds() + storage_pause_seconds(retry->failures), error);
        } else if (retry->is_inner) {
            connection->fault = FAULT_LASTING;
        } else if (error->kind != ERROR_STOPPED) {
            error_context(error, "cannot %s %s", retry->verb, place);
        }
    }
    arena_free(retry->arena);
    retry->arena = goes_on ? arena_new() : NULL;
    if (goes_on) connection->fault = FAULT_LASTING;
    return goes_on;
}

bool storage_find(Storage *storage, const char *name, StoredFile *file, Error *error) {
    for (Retry retry = {storage, "reach", name}; retry_next(&retry, error);) {
        *file = (StoredFile){0};
        storage->type->find(storage, retry.arena, name, file, error);
    }
    return !failed(error);
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const StoredFile *)a)->name, ((const StoredFile *)b)->name);
}

bool storage_list(Storage *storage, const char *folder, StoredFiles *files, Error *error) {
    *files = (StoredFiles){0};
    for (Retry retry = {storage, "list", folder}; retry_next(&retry, error);) {
        files->count = 0;
        storage->type->list(storage, retry.arena, folder, files, error);
        for (int i = 0; i < files->count && !failed(error); i++)
            if (!storage_name_is_plain(files->items[i].name))
                fail(error, ERROR_DATA, "no file can have the name %s", files->items[i].name);
    }
    if (files->count) qsort(files->items, (size_t)files->count, sizeof *files->items, by_name);
    return !failed(error);
}

static void sink_count(Sink *sink, int64_t bytes) {
    sink->size += bytes;
    if (sink->tally) *sink->tally += bytes;
}

bool sink_write(Sink *sink, Bytes bytes, Error *error) {
    if (sink->text)
        text_append_n(sink->text, (const char *)bytes.data, bytes.size);
    else if (!descriptor_write(sink->descriptor, bytes.data, bytes.size))
        return fail_errno(error, ERROR_RUN, "writing it here failed");
    sink_count(sink, (int64_t)bytes.size);
    return true;
}

static bool sink_cut(Sink *sink, int64_t size, Error *error) {
    sink_count(sink, size - sink->size);
    if (sink->text) sink->text->length = (size_t)size;
    return sink->text ||
           (ftruncate(sink->descriptor, size) == 0 &&
            lseek(sink->descriptor, size, SEEK_SET) == size) ||
           fail_errno(error, ERROR_RUN, "writing it here failed");
}

// At least one byte is asked for, since servers refuse an empty range. Only an attempt that gets no
// further than those before it counts against the retries.
bool storage_read(Storage *storage, StoredFile file, Sink *sink, Error *error) {
    int64_t furthest = sink->size;
    for (Retry retry = {storage, "download", file.name}; retry_next(&retry, error);) {
        int64_t start = file.version && file.size > 0 ? min_i64(sink->size, file.size - 1) : 0;
        if (sink_cut(sink, start, error) && file.size &&
            storage->type->read(storage, retry.arena, file, sink, error) && file.size > 0 &&
            sink->size != file.size)
            storage_fail_changed(storage, error);
        if (sink->size > furthest) retry.failures = 0;
        furthest = max_i64(furthest, sink->size);
    }
    return !failed(error);
}

bool storage_read_text(Storage *storage, const char *name, const char **text, Error *error) {
    enum { LARGEST = 16 << 20 };
    StoredFile file;
    Text content = {.arena = storage->arena};
    *text = NULL;
    if (!storage_find(storage, name, &file, error) || !file.name) return !failed(error);
    if (file.size > LARGEST)
        return fail(error, ERROR_DATA, "%s is larger than %s",
                    storage_place(storage, storage->arena, name), bytes_text(LARGEST).text);
    if (!storage_read(storage, file, &(Sink){&content}, error)) return false;
    *text = text_string(&content);
    return true;
}

bool storage_write(Storage *storage, const char *name, Bytes bytes, Error *error) {
    for (Retry retry = {storage, "write", name}; retry_next(&retry, error);)
        storage->type->write(storage, retry.arena, name, bytes, error);
    return !failed(error);
}

bool storage_remove(Storage *storage, const char *name, Error *error) {
    for (Retry retry = {storage, "remove", name}; retry_next(&retry, error);)
        storage->type->remove(storage, retry.arena, name, error);
    return !failed(error);
}

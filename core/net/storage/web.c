// Storage on a web server: one file, which can only be read.
#include "core/base/secrets.h"
#include "core/net/http.h"
#include "core/net/storage/ranges.h"

static bool open_web(Storage *storage, Error *error) {
    return true;
}

static bool get(Storage *storage, const char *name, Transfer *transfer, Error *error) {
    Secrets secrets = secrets_of(transfer->arena, storage->place);
    transfer->url = url_encode(transfer->arena, secrets.url, "%:/?#[]@!$&'()*+,;=");
    transfer->user = secrets.user;
    transfer->password = secrets.password;
    transfer->token = storage->token;
    transfer->reads_netrc = !storage->token;
    transfer->patience = storage->patience;
    if (!http_follow(storage->connection, transfer, error)) return false;
    long status = transfer->reply.status;
    if (status_is_answer(status)) return true;
    connection_fail(storage->connection, fault_of_status(status), error,
                    "the server answers with status %ld", status);
    if (status == 401 || status == 403)
        error_hint(error, "put a login for %s into ~/.netrc, or type a signed URL again",
                   storage->url.host);
    return false;
}

// A server sends the name of a folder on to the same with a slash, and then shows a page.
static bool find(Storage *storage, Arena *arena, const char *name, StoredFile *file, Error *error) {
    Transfer transfer = {arena};
    if (!ranges_find(get, storage, name, &transfer, file, error)) return false;
    const char *now = http_header(&transfer.reply, "Date");
    const char *modified = http_header(&transfer.reply, "Last-Modified");
    file->is_recent = now && modified && str_equal(now, modified);
    if (str_ends_with(transfer.url, "/") && !strchr(transfer.url, '?')) *file = (StoredFile){0};
    return true;
}

static bool read_file(Storage *storage, Arena *arena, StoredFile file, Sink *sink, Error *error) {
    return ranges_read(get, storage, file, sink, &(Transfer){arena}, error);
}

const StorageType web_storage = {open_web, find, read_file};

// Storage in a bucket of S3, or of a server that speaks its protocol.
#include "core/base/secrets.h"
#include "core/base/utf8.h"
#include "core/formats/sha256.h"
#include "core/net/storage/ranges.h"
#include "core/net/storage/s3_request.h"

#include <stdio.h>
#include <stdlib.h>

enum { CONNECTIONS = 8, PART_BYTES = 8 << 20, MOST_PARTS = 10000 };
enum { JOINING_SECONDS = 600, ABANDONING_SECONDS = 3 };

static bool open_bucket(Storage *storage, Error *error) {
    Arena *arena = storage->arena;
    if (storage->url.port) {
        fail(error, ERROR_CONFIG, "a bucket's name has no port");
        return error_hint(error, "write s3://BUCKET/KEY, and name the server in AWS_ENDPOINT_URL");
    }
    char *root = str_copy(arena, storage->url.path + strspn(storage->url.path, "/"));
    while (str_ends_with(root, "/"))
        root[strlen(root) - 1] = '\0';
    Bucket *bucket = storage->self = NEW(arena, Bucket);
    *bucket = (Bucket){.name = storage->url.host, .root = root};
    S3Account *account = &bucket->account;
    if (!s3_account_load(arena, account, error)) return false;
    Secrets typed = secrets_of(arena, storage->place);
    if (typed.user) {
        account->key_id = typed.user;
        account->secret = typed.password;
        account->token = NULL;
    }
    storage->identity = str_format(arena, "%s %s/%s", account->endpoint ? account->endpoint : "aws",
                                   bucket->name, root);
    storage->most_connections = CONNECTIONS;
    return true;
}

static const char *key_of(const Storage *storage, Arena *arena, const char *name) {
    return name_join(arena, ((const Bucket *)storage->self)->root, name);
}

static bool get(Storage *storage, const char *name, Transfer *transfer, Error *error) {
    S3Request request = {"GET", key_of(storage, transfer->arena, name), .may_miss = true};
    return s3_perform(storage, request, transfer, error);
}

// Some servers have folders, and answer for one as for an empty object.
static bool find(Storage *storage, Arena *arena, const char *name, StoredFile *file, Error *error) {
    Transfer transfer = {arena};
    if (!*key_of(storage, arena, name)) return true;
    if (!ranges_find(get, storage, name, &transfer, file, error)) return false;
    const char *type = http_header(&transfer.reply, "Content-Type");
    if (type && strstr(type, "directory")) *file = (StoredFile){0};
    return true;
}

static void take_digits(ShortText *to, const char *text, size_t count) {
    if (text && strlen(text) == count && strspn(text, "0123456789abcdef") == count)
        snprintf(to->text, sizeof to->text, "%s", text);
}

// An ETag is the MD5 unless the object came in parts, which gives it a dash, or has a key of its
// own.
static bool read_object(Storage *storage, Arena *arena, StoredFile file, Sink *sink, Error *error) {
    Transfer transfer = {arena};
    if (!ranges_read(get, storage, file, sink, &transfer, error)) return false;
    const char *cipher = http_header(&transfer.reply, "x-amz-server-side-encryption");
    take_digits(&sink->sha256, http_header(&transfer.reply, "x-amz-meta-sha256"), 64);
    if (!cipher || str_equal(cipher, "AES256")) take_digits(&sink->md5, file.version, 32);
    return true;
}

// A key that ends in a slash only marks a folder.
static void take_page(Storage *storage, Elements page, StoredFiles *files) {
    const char *root = ((const Bucket *)storage->self)->root;
    size_t skipped = strlen(root) + (*root != '\0');
    StoredFile file = {0};
    for (int i = 0; i < page.count; i++) {
        const char *name = page.items[i].name, *text = page.items[i].text;
        struct tm time = {0};
        if (str_equal(name, "Key") && strlen(text) > skipped && !str_ends_with(text, "/"))
            file.name = str_copy(storage->arena, text + skipped);
        if (str_equal(name, "Size")) file.size = strtoll(text, NULL, 10);
        if (str_equal(name, "ETag")) file.version = etag_version(storage->arena, text);
        if (str_equal(name, "LastModified") && strptime(text, "%Y-%m-%dT%H:%M:%S", &time))
            file.modified = timegm(&time);
        if (!str_equal(name, "Contents")) continue;
        if (file.name) PUSH(storage->arena, files, file);
        file = (StoredFile){0};
    }
}

// Sets `*token` to that of the next page, or to NULL after the last.
static bool list_page(Storage *storage, Arena *arena, const char *folder, const char **token,
                      StoredFiles *files, Error *error) {
    const char *key = key_of(storage, arena, folder);
    Text query = {.arena = arena};
    if (*token) text_printf(&query, "continuation-token=%s&", url_encode(arena, *token, ""));
    text_printf(&query, "list-type=2&prefix=%s%s", url_encode(arena, key, ""), *key ? "%2F" : "");
    Transfer transfer = {arena};
    Elements page;
    if (!s3_perform(storage, (S3Request){"GET", "", query.data}, &transfer, error) ||
        !s3_elements(&transfer, &page, error))
        return false;
    const char *truncated = s3_element(page, "IsTruncated");
    const char *next = s3_element(page, "NextContinuationToken");
    bool goes_on = truncated && str_equal(truncated, "true");
    if (!s3_element(page, "ListBucketResult") ||
        (goes_on && (!next || (*token && str_equal(next, *token)))))
        return fail(error, ERROR_DATA, "the server does not answer as ListObjectsV2 should");
    take_page(storage, page, files);
    *token = goes_on ? str_copy(storage->arena, next) : NULL;
    return true;
}

static bool list(Storage *storage, Arena *arena, const char *folder, StoredFiles *files,
                 Error *error) {
    const char *token = NULL;
    do {
        Arena *of_page = arena_new();
        list_page(storage, of_page, folder, &token, files, error);
        arena_free(of_page);
    } while (token && !failed(error));
    return !failed(error);
}

// An upload in parts. The object appears when they are joined.
typedef struct {
    Storage *storage;
    const char *name, *key;
    const char *id; // as a parameter of a query
    Text receipts;  // the XML that lists the parts sent
} Upload;

static bool send_part(Upload *upload, int number, Bytes part, Error *error) {
    Storage *storage = upload->storage;
    for (Retry retry = {storage, "write", upload->name, true}; retry_next(&retry, error);) {
        Transfer transfer = {retry.arena, .upload = &part};
        const char *query = str_format(retry.arena, "partNumber=%d&%s", number, upload->id);
        if (!s3_perform(storage, (S3Request){"PUT", upload->key, query}, &transfer, error))
            continue;
        const char *etag = http_header(&transfer.reply, "ETag");
        text_printf(&upload->receipts, "<Part><PartNumber>%d</PartNumber><ETag>%s</ETag></Part>",
                    number, etag ? etag : "");
    }
    return !failed(error);
}

static bool send_parts(Upload *upload, Arena *arena, Bytes bytes, Error *error) {
    int64_t size = (int64_t)bytes.size, each = max_i64(PART_BYTES, ceil_div(size, MOST_PARTS));
    for (int64_t at = 0; at < size; at += each)
        if (!send_part(upload, (int)(at / each) + 1,
                       (Bytes){bytes.data + at, (size_t)min_i64(each, size - at)}, error))
            return false;
    Bytes body = bytes_of_text(str_format(
        arena, "<CompleteMultipartUpload>%s</CompleteMultipartUpload>", upload->receipts.data));
    Transfer transfer = {arena, .upload = &body, .patience = JOINING_SECONDS};
    Elements reply;
    return s3_perform(upload->storage, (S3Request){"POST", upload->key, upload->id}, &transfer,
                      error) &&
           ((s3_elements(&transfer, &reply, &(Error){0}) && s3_element(reply, "ETag")) ||
            connection_fail(upload->storage->connection, FAULT_PASSING, error,
                            "the server did not confirm that it joined the parts"));
}

// Parts that are left behind would be paid for, so work that was cancelled gets to say this much.
static void abandon(const Upload *upload, Arena *arena) {
    static const atomic_bool never;
    Connection *connection = upload->storage->connection, before = *connection;
    connection->cancel = &never;
    s3_perform(upload->storage, (S3Request){"DELETE", upload->key, upload->id},
               &(Transfer){arena, .deadline = ABANDONING_SECONDS}, &(Error){0});
    connection->cancel = before.cancel;
    connection->fault = before.fault;
}

// The server checks each request's body against the hash that is signed with it.
static bool write_object(Storage *storage, Arena *arena, const char *name, Bytes bytes,
                         Error *error) {
    const char *key = key_of(storage, arena, name);
    ShortText sha256 = sha256_of(bytes);
    if (bytes.size <= PART_BYTES)
        return s3_perform(storage, (S3Request){"PUT", key, NULL, sha256.text},
                          &(Transfer){arena, .upload = &bytes}, error);
    Transfer transfer = {arena, .upload = &(Bytes){bytes.data, 0}};
    Elements reply;
    if (!s3_perform(storage, (S3Request){"POST", key, "uploads=", sha256.text}, &transfer, error) ||
        !s3_elements(&transfer, &reply, error))
        return false;
    const char *id = s3_element(reply, "UploadId");
    if (!id) return fail(error, ERROR_DATA, "the server does not begin an upload in parts");
    Upload upload = {
        storage, name, key, str_format(arena, "uploadId=%s", url_encode(arena, id, "")), {arena}};
    if (!send_parts(&upload, arena, bytes, error)) abandon(&upload, arena);
    return !failed(error);
}

static bool remove_object(Storage *storage, Arena *arena, const char *name, Error *error) {
    S3Request request = {"DELETE", key_of(storage, arena, name), .may_miss = true};
    return s3_perform(storage, request, &(Transfer){arena}, error);
}

const StorageType s3_storage = {open_bucket, find, read_object, list, write_object, remove_object};

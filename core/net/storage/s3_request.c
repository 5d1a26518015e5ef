// Addresses and signs requests, and explains refusals.
#include "core/net/storage/s3_request.h"

#include "core/base/secrets.h"
#include "core/base/utf8.h"
#include "core/formats/sha256.h"
#include "core/formats/xml.h"
#include "core/net/storage/ranges.h"

#define REGION_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789-"

static void enter(XmlWalk *walk, const char *name, const char **attributes) {
    walk->text = (Text){.arena = walk->text.arena};
}

static void leave(XmlWalk *walk, const char *name) {
    Arena *arena = walk->text.arena;
    PUSH(arena, (Elements *)walk->context,
         (Element){str_copy(arena, name), text_string(&walk->text)});
    enter(walk, name, NULL);
}

// A server may send spaces while it works, before the document.
bool s3_elements(const Transfer *transfer, Elements *elements, Error *error) {
    const char *text = text_string(&transfer->text);
    *elements = (Elements){0};
    XmlWalk walk = {enter, leave, elements, error, {transfer->arena}, .takes_text = true};
    return xml_walk(&walk, bytes_of_text(text + strspn(text, " \r\n"))) ||
           error_context(error, "the reply is not S3's");
}

const char *s3_element(Elements elements, const char *name) {
    for (int i = 0; i < elements.count; i++)
        if (str_equal(elements.items[i].name, name)) return elements.items[i].text;
    return NULL;
}

// Amazon wants the bucket in the host's name, but its certificate covers none with a dot.
static const char *bucket_url(Arena *arena, const Bucket *bucket) {
    const S3Account *account = &bucket->account;
    if (account->endpoint)
        return path_join(arena, secrets_omit(arena, account->endpoint), bucket->name);
    const char *host = str_format(arena, "s3.%s.amazonaws.com%s", account->region,
                                  str_starts_with(account->region, "cn-") ? ".cn" : "");
    return bucket->name[strspn(bucket->name, REGION_LETTERS)]
               ? str_format(arena, "https://%s/%s", host, bucket->name)
               : str_format(arena, "https://%s.%s", bucket->name, host);
}

static void keep_path(Transfer *transfer, CURL *handle) {
    curl_library()->easy_setopt(handle, CURLOPT_PATH_AS_IS, 1L);
}

static bool send_signed(Storage *storage, S3Request request, Transfer *transfer, Error *error) {
    Arena *arena = transfer->arena;
    const Bucket *bucket = storage->self;
    const char *query = request.query ? request.query : "";
    Url url;
    if (!url_parse(arena,
                   str_format(arena, "%s/%s", bucket_url(arena, bucket),
                              url_encode(arena, request.key, "/")),
                   &url, error))
        return false;
    ShortText payload = sha256_of(transfer->upload ? *transfer->upload : bytes_of_text(""));
    s3_sign(arena, &bucket->account,
            (S3Message){request.method, url.server, url.path, query, payload.text,
                        request.meta_sha256, time(NULL)},
            &transfer->headers);
    transfer->url = str_format(arena, "%s%s%s", url.text, *query ? "?" : "", query);
    transfer->method = request.method;
    transfer->ca_bundle = bucket->account.ca_bundle;
    transfer->configure = keep_path;
    return transfer_perform(storage->connection, transfer, error);
}

static bool moves_region(Storage *storage, const Transfer *transfer, Elements elements) {
    S3Account *account = &((Bucket *)storage->self)->account;
    const char *region = http_header(&transfer->reply, "x-amz-bucket-region");
    if (!region) region = s3_element(elements, "Region");
    if (!region || !*region || region[strspn(region, REGION_LETTERS)] ||
        str_equal(region, account->region))
        return false;
    account->region = str_copy(storage->arena, region);
    return true;
}

static const struct {
    const char *code, *hint;
    bool passes;
} refusals[] = {
    {"InvalidAccessKeyId", "check AWS_ACCESS_KEY_ID, and AWS_ENDPOINT_URL"},
    {"SignatureDoesNotMatch", "check AWS_SECRET_ACCESS_KEY"},
    {"ExpiredToken", "the session has ended: get new keys and AWS_SESSION_TOKEN"},
    {"RequestTimeTooSkewed", "set this machine's clock"},
    {"NoSuchBucket", "check the bucket's name, and AWS_ENDPOINT_URL"},
    {"AccessDenied", "check what these keys may do; the URL of a folder may need a / at its end"},
    {"RequestTimeout", .passes = true},
    {"BadDigest", .passes = true},
    {"XAmzContentSHA256Mismatch", .passes = true},
    {"InternalError", .passes = true},
    {"SlowDown", .passes = true},
};

// Only the code is passed on, since a server's own words may quote the key.
static bool refuse(Storage *storage, long status, const char *code, Error *error) {
    connection_fail(storage->connection, fault_of_status(status), error,
                    "the server answers with status %ld%s%.64s", status, code ? ", " : "",
                    code ? code : "");
    if (status == 403 && !((const Bucket *)storage->self)->account.key_id)
        error_hint(error, "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE");
    for (int i = 0; code && i < COUNT_OF(refusals); i++) {
        if (!str_equal(code, refusals[i].code)) continue;
        if (refusals[i].passes) storage->connection->fault = FAULT_PASSING;
        if (refusals[i].hint) error_hint(error, "%s", refusals[i].hint);
    }
    return false;
}

// A POST can fail inside a reply of status 200.
bool s3_perform(Storage *storage, S3Request request, Transfer *transfer, Error *error) {
    const Transfer asked = *transfer;
    for (bool has_moved = false;; has_moved = true) {
        *transfer = asked;
        if (!send_signed(storage, request, transfer, error)) return false;
        long status = transfer->reply.status;
        Elements elements = {0};
        if (status >= 300 || str_equal(request.method, "POST"))
            s3_elements(transfer, &elements, &(Error){0});
        const char *code = s3_element(elements, "Code");
        bool misses = status_is_answer(status) && !(code && str_equal(code, "NoSuchBucket"));
        if (status < 300 ? !code : request.may_miss && misses) return true;
        if (has_moved || !moves_region(storage, transfer, elements))
            return refuse(storage, status, code, error);
    }
}

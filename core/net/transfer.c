// Drives a handle of libcurl's, and sorts its failures into those that last and those that pass.
#include "core/net/transfer.h"

#include "core/base/system.h"

#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

enum { CONNECT_SECONDS = 20, STALL_SECONDS = 60, LONGEST_TEXT = 1 << 30, BUFFER_BYTES = 512 << 10 };
enum { POLL_MICROSECONDS = 20000 };

typedef struct {
    Connection *connection;
    Transfer *transfer;
    size_t sent;
    bool was_ended; // by the receiver
    Error *error;
} Exchange;

const char *net_variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static void close_connection(void *resource) {
    const Connection *connection = resource;
    if (connection->handle) curl_library()->easy_cleanup(connection->handle);
}

Connection *connection_new(Arena *arena, const atomic_bool *cancel) {
    Connection *connection = NEW(arena, Connection);
    connection->cancel = cancel;
    arena_defer(arena, close_connection, connection);
    return connection;
}

bool connection_check_stop(const Connection *connection, Error *error) {
    if (!connection->cancel) return system_check_stop("the download", error);
    bool stops = *connection->cancel ||
                 (connection->should_stop && connection->should_stop(connection->context));
    return !stops || fail(error, ERROR_STOPPED, "the transfer was stopped");
}

bool connection_wait_until(const Connection *connection, double end, Error *error) {
    while (connection_check_stop(connection, error) && system_seconds() < end)
        usleep(POLL_MICROSECONDS);
    return !failed(error);
}

bool connection_fail(Connection *connection, Fault fault, Error *error, const char *format, ...) {
    if (!failed(error)) connection->fault = fault;
    va_list arguments;
    va_start(arguments, format);
    fail_va(error, ERROR_DATA, (Origin){0}, format, arguments);
    va_end(arguments);
    return false;
}

Fault fault_of_status(long status) {
    bool passes =
        status == 408 || status == 425 || status == 429 || (status >= 500 && status != 501);
    return passes ? FAULT_PASSING : FAULT_LASTING;
}

const char *http_header(const HttpReply *reply, const char *name) {
    size_t length = strlen(name);
    for (int i = 0; i < reply->headers.count; i++) {
        const char *line = reply->headers.items[i];
        if (strncasecmp(line, name, length) == 0 && line[length] == ':')
            return line + length + 1 + strspn(line + length + 1, " \t");
    }
    return NULL;
}

struct curl_slist *curl_list_of(Arena *arena, StringList lines) {
    struct curl_slist *list = NULL;
    for (int i = lines.count - 1; i >= 0; i--)
        list = arena_copy(arena, &(struct curl_slist){(char *)lines.items[i], list}, sizeof *list);
    return list;
}

static size_t receive_header(char *data, size_t one, size_t size, void *context) {
    Transfer *transfer = ((Exchange *)context)->transfer;
    char *line = str_copy_n(transfer->arena, data, size);
    line[strcspn(line, "\r\n")] = '\0';
    if (str_starts_with(line, "HTTP/"))
        transfer->reply = (HttpReply){strtol(line + strcspn(line, " "), NULL, 10)};
    else
        PUSH(transfer->arena, &transfer->reply.headers, line);
    return size;
}

static size_t receive_body(char *data, size_t one, size_t size, void *context) {
    Exchange *exchange = context;
    Transfer *transfer = exchange->transfer;
    if (transfer->receive && transfer->reply.status < 300) {
        exchange->was_ended =
            !transfer->receive(transfer, (Bytes){(uint8_t *)data, size}, exchange->error);
        return exchange->was_ended ? 0 : size;
    }
    if (transfer->text.length + size > LONGEST_TEXT)
        return fail(exchange->error, ERROR_DATA, "the reply is longer than %s",
                    bytes_text(LONGEST_TEXT).text);
    text_append_n(&transfer->text, data, size);
    return size;
}

static size_t send_body(char *buffer, size_t one, size_t room, void *context) {
    Exchange *exchange = context;
    Bytes all = *exchange->transfer->upload;
    Bytes part = {all.data + exchange->sent,
                  (size_t)min_i64((int64_t)room, (int64_t)(all.size - exchange->sent))};
    if (part.size) memcpy(buffer, part.data, part.size);
    file_release(part);
    exchange->sent += part.size;
    return part.size;
}

// libcurl starts an upload again if a connection that it kept has been closed meanwhile.
static int rewind_body(void *context, curl_off_t offset, int origin) {
    ((Exchange *)context)->sent = (size_t)offset;
    return CURL_SEEKFUNC_OK;
}

static int on_progress(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d) {
    const Exchange *exchange = context;
    return !connection_check_stop(exchange->connection, exchange->error);
}

static void set_callbacks(const CurlLibrary *curl, CURL *handle, Exchange *exchange) {
    curl->easy_setopt(handle, CURLOPT_HEADERFUNCTION, receive_header);
    curl->easy_setopt(handle, CURLOPT_HEADERDATA, exchange);
    curl->easy_setopt(handle, CURLOPT_WRITEFUNCTION, receive_body);
    curl->easy_setopt(handle, CURLOPT_WRITEDATA, exchange);
    curl->easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl->easy_setopt(handle, CURLOPT_XFERINFODATA, exchange);
    curl->easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
    if (!exchange->transfer->upload) return;
    curl->easy_setopt(handle, CURLOPT_UPLOAD, 1L);
    curl->easy_setopt(handle, CURLOPT_INFILESIZE_LARGE,
                      (curl_off_t)exchange->transfer->upload->size);
    curl->easy_setopt(handle, CURLOPT_READFUNCTION, send_body);
    curl->easy_setopt(handle, CURLOPT_READDATA, exchange);
    curl->easy_setopt(handle, CURLOPT_SEEKFUNCTION, rewind_body);
    curl->easy_setopt(handle, CURLOPT_SEEKDATA, exchange);
}

// NULL for the system's.
static const char *bundle_of(const Transfer *transfer) {
    const char *bundle = transfer->ca_bundle;
    if (!bundle) bundle = net_variable("CURL_CA_BUNDLE");
    return bundle ? bundle : net_variable("SSL_CERT_FILE");
}

static void set_identities(const CurlLibrary *curl, CURL *handle, const Transfer *transfer) {
    const char *bundle = bundle_of(transfer), *netrc = net_variable("NETRC");
    if (bundle) curl->easy_setopt(handle, CURLOPT_CAINFO, bundle);
    curl->easy_setopt(handle, CURLOPT_USERNAME, transfer->user);
    curl->easy_setopt(handle, CURLOPT_PASSWORD, transfer->password);
    if (transfer->reads_netrc && !transfer->password) {
        curl->easy_setopt(handle, CURLOPT_NETRC, (long)CURL_NETRC_OPTIONAL);
        curl->easy_setopt(handle, CURLOPT_NETRC_FILE, netrc);
    }
    if (!transfer->token) return;
    curl->easy_setopt(handle, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl->easy_setopt(handle, CURLOPT_XOAUTH2_BEARER, transfer->token);
}

static void set_request(const CurlLibrary *curl, CURL *handle, const Transfer *transfer) {
    curl->easy_setopt(handle, CURLOPT_URL, transfer->url);
    curl->easy_setopt(handle, CURLOPT_NOBODY, (long)transfer->wants_no_body);
    curl->easy_setopt(handle, CURLOPT_CUSTOMREQUEST, transfer->method);
    curl->easy_setopt(handle, CURLOPT_HTTPHEADER, curl_list_of(transfer->arena, transfer->headers));
    curl->easy_setopt(handle, CURLOPT_USERAGENT, "kiln/" KILN_VERSION);
    curl->easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl->easy_setopt(handle, CURLOPT_BUFFERSIZE, (long)BUFFER_BYTES);
    curl->easy_setopt(handle, CURLOPT_UPLOAD_BUFFERSIZE, (long)BUFFER_BYTES);
    curl->easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl->easy_setopt(handle, CURLOPT_TIMEOUT, transfer->deadline);
    curl->easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl->easy_setopt(handle, CURLOPT_LOW_SPEED_TIME,
                      (long)max_i64(STALL_SECONDS, transfer->patience));
}

static Fault fault_of(CURLcode code) {
    switch (code) {
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_URL_MALFORMAT:
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_LOGIN_DENIED:
    case CURLE_REMOTE_ACCESS_DENIED:
    case CURLE_REMOTE_FILE_NOT_FOUND:
    case CURLE_FILE_COULDNT_READ_FILE: return FAULT_LASTING;
    case CURLE_BAD_DOWNLOAD_RESUME: return FAULT_CHANGED;
    default: return FAULT_PASSING;
    }
}

// Resetting the handle keeps its connection open, and drops the pointers into this call.
bool transfer_perform(Connection *connection, Transfer *transfer, Error *error) {
    const CurlLibrary *curl = curl_library();
    if (curl && !connection->handle) connection->handle = curl->easy_init();
    CURL *handle = connection->handle;
    connection->fault = FAULT_LASTING;
    if (!curl || !handle) return fail(error, ERROR_DATA, "libcurl is not installed");
    Exchange exchange = {connection, transfer, .error = error};
    char detail[CURL_ERROR_SIZE] = "", *redirect = NULL;
    transfer->reply = (HttpReply){0};
    transfer->text = (Text){.arena = transfer->arena};
    set_request(curl, handle, transfer);
    set_identities(curl, handle, transfer);
    set_callbacks(curl, handle, &exchange);
    if (transfer->configure) transfer->configure(transfer, handle);
    curl->easy_setopt(handle, CURLOPT_ERRORBUFFER, detail);

    transfer->code = curl->easy_perform(handle);
    curl->easy_getinfo(handle, CURLINFO_REDIRECT_URL, &redirect);
    curl->easy_getinfo(handle, CURLINFO_FILETIME_T, &transfer->modified);
    curl->easy_getinfo(handle, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &transfer->length);
    transfer->redirect = redirect ? str_copy(transfer->arena, redirect) : NULL;
    curl->easy_reset(handle);
    if (failed(error) || transfer->code == CURLE_OK || exchange.was_ended) return !failed(error);
    connection_fail(connection, fault_of(transfer->code), error, "%s",
                    detail[0] ? detail : curl->easy_strerror(transfer->code));
    if (transfer->code != CURLE_PEER_FAILED_VERIFICATION ||
        !str_starts_with(transfer->url, "https"))
        return false;
    const char *bundle = bundle_of(transfer);
    return error_hint(error,
                      "it was checked against %s; if a private authority signs it, set %s to the "
                      "file with that authority's certificate",
                      bundle ? bundle : "the system's certificates",
                      transfer->ca_bundle ? "AWS_CA_BUNDLE" : "CURL_CA_BUNDLE");
}

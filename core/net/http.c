// Makes requests, and follows their redirects by hand: old versions of libcurl pass credentials on
// to another port or scheme.
#include "core/net/http.h"

#include "core/base/system.h"
#include "core/net/curl.h"

#include <stdlib.h>
#include <strings.h>

enum { CONNECT_SECONDS = 20, STALL_SECONDS = 60, MOST_REDIRECTS = 10 };

typedef struct {
    Arena *arena;
    HttpRequest request;
    AtomicFile *file; // NULL to ask for the headers alone
    int64_t received;
    HttpReply reply;
    const char *redirect; // where the reply points; may be NULL
    Error *error;
} Exchange;

static size_t receive_header(char *data, size_t one, size_t size, void *context) {
    Exchange *exchange = context;
    char *line = str_copy_n(exchange->arena, data, size);
    line[strcspn(line, "\r\n")] = '\0';
    if (str_starts_with(line, "HTTP/"))
        exchange->reply = (HttpReply){strtol(line + strcspn(line, " "), NULL, 10)};
    else
        PUSH(exchange->arena, &exchange->reply.headers, line);
    return size;
}

static size_t receive_body(char *data, size_t one, size_t size, void *context) {
    Exchange *exchange = context;
    if (!exchange->file || exchange->reply.status >= 300) return size;
    exchange->received += (int64_t)size;
    int64_t most = exchange->request.most_bytes;
    if (most && exchange->received > most)
        return fail(exchange->error, ERROR_DATA, "%s is longer than the %lld bytes announced",
                    exchange->request.url, (long long)most);
    return atomic_write(exchange->file, data, size, exchange->error) ? size : 0;
}

static int on_progress(void *error, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d) {
    return !system_check_stop("the download", error);
}

static bool is_on_server(const char *url, const char *first_url) {
    const char *host = strstr(first_url, "://");
    size_t length = host ? (size_t)(host + 3 - first_url) + strcspn(host + 3, "/") : 0;
    return host && strncasecmp(url, first_url, length) == 0 && (!url[length] || url[length] == '/');
}

static void configure(const CurlLibrary *curl, CURL *handle, Exchange *exchange, const char *url) {
    const HttpRequest *request = &exchange->request;
    curl->easy_setopt(handle, CURLOPT_URL, url);
    curl->easy_setopt(handle, CURLOPT_NOBODY, (long)!exchange->file);
    curl->easy_setopt(handle, CURLOPT_USERAGENT, "kiln/" KILN_VERSION);
    curl->easy_setopt(handle, CURLOPT_HEADERFUNCTION, receive_header);
    curl->easy_setopt(handle, CURLOPT_HEADERDATA, exchange);
    curl->easy_setopt(handle, CURLOPT_WRITEFUNCTION, receive_body);
    curl->easy_setopt(handle, CURLOPT_WRITEDATA, exchange);
    curl->easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl->easy_setopt(handle, CURLOPT_XFERINFODATA, exchange->error);
    curl->easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
    curl->easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl->easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl->easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl->easy_setopt(handle, CURLOPT_LOW_SPEED_TIME,
                      (long)max_i64(STALL_SECONDS, request->patience));
    if (!request->token || !is_on_server(url, request->url)) return;
    curl->easy_setopt(handle, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl->easy_setopt(handle, CURLOPT_XOAUTH2_BEARER, request->token);
}

// Messages give the first URL, since one that a redirect leads to may hold a signature.
static bool refuse(const Exchange *exchange, const char *reason) {
    return fail(exchange->error, ERROR_DATA, "cannot download %s: %s", exchange->request.url,
                reason);
}

static bool ask(Exchange *exchange, const char *url) {
    const CurlLibrary *curl = curl_library();
    CURL *handle = curl ? curl->easy_init() : NULL;
    if (!handle) return refuse(exchange, "libcurl is not installed");
    char detail[CURL_ERROR_SIZE] = "", *redirect = NULL;
    configure(curl, handle, exchange, url);
    curl->easy_setopt(handle, CURLOPT_ERRORBUFFER, detail);
    CURLcode code = curl->easy_perform(handle);
    curl->easy_getinfo(handle, CURLINFO_REDIRECT_URL, &redirect);
    exchange->redirect = redirect ? str_copy(exchange->arena, redirect) : NULL;
    curl->easy_cleanup(handle);
    return code == CURLE_OK || refuse(exchange, detail[0] ? detail : curl->easy_strerror(code));
}

static bool follow(Exchange *exchange) {
    const char *url = exchange->request.url;
    for (int redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
        if (!ask(exchange, url)) return false;
        url = exchange->redirect;
        if (!url || (!exchange->file && !is_on_server(url, exchange->request.url))) return true;
        if (!str_starts_with(url, "https://") && !str_starts_with(url, "http://"))
            return refuse(exchange, "it redirects to something other than a web server");
    }
    return refuse(exchange, "it redirects too often");
}

bool http_head(Arena *arena, HttpRequest request, HttpReply *reply, Error *error) {
    Exchange exchange = {arena, request, .error = error};
    bool answered = follow(&exchange);
    *reply = exchange.reply;
    return answered;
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

bool http_get(HttpRequest request, AtomicFile *file, Error *error) {
    Arena *arena = arena_new();
    Exchange exchange = {arena, request, file, .error = error};
    bool done = follow(&exchange) &&
                (exchange.reply.status < 300 ||
                 refuse(&exchange, str_format(arena, "the server answers with status %ld",
                                              exchange.reply.status)));
    arena_free(arena);
    return done;
}

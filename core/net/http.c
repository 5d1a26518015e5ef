// Makes requests, and follows their redirects by hand: old versions of libcurl pass credentials on
// to another port or scheme.
#include "core/net/http.h"

#include <strings.h>

enum { MOST_REDIRECTS = 10 };

static bool is_on_server(const char *url, const char *first_url) {
    const char *host = strstr(first_url, "://");
    size_t length = host ? (size_t)(host + 3 - first_url) + strcspn(host + 3, "/") : 0;
    return host && strncasecmp(url, first_url, length) == 0 && (!url[length] || url[length] == '/');
}

bool http_follow(Connection *connection, Transfer *transfer, Error *error) {
    const Transfer first = *transfer;
    for (int redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
        if (!transfer_perform(connection, transfer, error)) return false;
        const char *url = transfer->redirect;
        bool stays = url && is_on_server(url, first.url);
        if (!url || (transfer->wants_no_body && !stays)) return true;
        if (!str_starts_with(url, "https://") && !str_starts_with(url, "http://"))
            return fail(error, ERROR_DATA, "it redirects to something other than a web server");
        if (str_starts_with(transfer->url, "https://") && !str_starts_with(url, "https://"))
            return fail(error, ERROR_DATA, "it redirects from https to plain http");
        *transfer = first;
        transfer->url = url;
        if (stays) continue;
        transfer->user = transfer->password = transfer->token = NULL;
        transfer->reads_netrc = false;
    }
    return fail(error, ERROR_DATA, "it redirects too often");
}

// Messages give the first URL, since one that a redirect leads to may hold a signature.
bool http_head(Arena *arena, HttpRequest request, HttpReply *reply, Error *error) {
    Arena *scratch = arena_new();
    Transfer transfer = {arena, request.url, .wants_no_body = true, .token = request.token,
                         .patience = request.patience};
    http_follow(connection_new(scratch, NULL), &transfer, error);
    arena_free(scratch);
    *reply = transfer.reply;
    if (error->kind == ERROR_DATA) error_context(error, "cannot download %s", request.url);
    return !failed(error);
}

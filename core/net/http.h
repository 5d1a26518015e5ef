// Requests through libcurl. Failures are ERROR_DATA, ERROR_RUN if a file cannot be written, or
// ERROR_STOPPED within a second of the flag of system_stop_on.
#pragma once

#include "core/net/transfer.h"

typedef struct {
    const char *url;
    // Optional: a bearer token. It goes only to the scheme, host and port of `url`.
    const char *token;
    int64_t most_bytes; // of the body; 0 is no limit
    long patience;      // seconds of silence that end a request, if more than the usual 60
} HttpRequest;

// Asks for the headers alone, and follows redirects as long as they stay on the server. Any status
// is a success.
bool http_head(Arena *arena, HttpRequest request, HttpReply *reply, Error *error);
// Writes the body into `file`, and leaves that uncommitted. Redirects may lead to any web server.
bool http_get(HttpRequest request, AtomicFile *file, Error *error);

// transfer_perform, again at each place that a reply points to. Credentials go only to the first
// server, and an exchange that wants no body stays on that.
bool http_follow(Connection *connection, Transfer *transfer, Error *error);

// Requests through libcurl. Failures are ERROR_DATA, or ERROR_STOPPED within a second of the flag
// of system_stop_on.
#pragma once

#include "core/net/transfer.h"

typedef struct {
    const char *url;
    // Optional: a bearer token. It goes only to the scheme, host and port of `url`.
    const char *token;
    long patience; // seconds of silence that end a request, if more than the usual 60
} HttpRequest;

// Asks for the headers alone, and follows redirects as long as they stay on the server. Any status
// is a success.
bool http_head(Arena *arena, HttpRequest request, HttpReply *reply, Error *error);

// transfer_perform, again at each place that a reply points to. Credentials go only to the first
// server, and an exchange that wants no body stays on that.
bool http_follow(Connection *connection, Transfer *transfer, Error *error);

// Paths that name a file or folder on a server.
//
//     https://HOST[:PORT]/PATH[?QUERY]    or http://; written as in a browser
//     s3://BUCKET/KEY                     the key is taken letter for letter
//     sftp://[USER@]HOST[:PORT]/PATH      or ssh://; likewise, and /~/ starts at the home folder
//     wandb://ENTITY/PROJECT[/PATH]       likewise; what kiln has stored in that project of W&B
//
// Each may end in #sha256=HEX, which the file must then match.
#pragma once

#include "core/base/str.h"

typedef struct {
    const char *scheme; // "ssh" becomes "sftp"
    const char *user;   // NULL if it names none
    const char *server; // HOST[:PORT], as it was written
    const char *host;   // without the brackets of an IPv6 address
    int port;           // 0 if it names none
    const char *path;   // from its first slash on, with any query; may be empty
    const char *sha256; // in lower case; NULL if it pins none
    const char *text;   // all but the pin
} Url;

// The length of "SCHEME://" if the text starts with one of those, else 0.
size_t url_scheme_length(const char *text);
static inline bool is_url(const char *text) {
    return text && url_scheme_length(text);
}

// The length of SCHEME if the text starts with "SCHEME://" of any other kind, else 0.
size_t url_other_scheme_length(const char *text);

// Takes a URL without secrets: see secrets.h. Failures are ERROR_CONFIG.
bool url_parse(Arena *arena, const char *text, Url *url, Error *error);
// Percent-encodes all but letters, digits, "-._~" and the characters in `kept`.
const char *url_encode(Arena *arena, const char *text, const char *kept);
const char *url_decode(Arena *arena, const char *text);

// Takes URLs apart.
#include "core/base/url.h"

#include <ctype.h>
#include <stdlib.h>

#define PIN "#sha256="

enum { SHA256_DIGITS = 64, LAST_PORT = 65535 };

size_t url_scheme_length(const char *text) {
    static const char *const schemes[] = {"https://", "http://", "s3://",
                                          "sftp://",  "ssh://",  "wandb://"};
    for (int i = 0; i < COUNT_OF(schemes); i++)
        if (str_starts_with(text, schemes[i])) return strlen(schemes[i]);
    return 0;
}

size_t url_other_scheme_length(const char *text) {
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '+')
        length++;
    return str_starts_with(text + length, "://") && !is_url(text) ? length : 0;
}

static bool parse_pin(Arena *arena, const char *text, Url *url, Error *error) {
    const char *pin = strstr(text, PIN);
    url->text = str_copy_n(arena, text, pin ? (size_t)(pin - text) : strlen(text));
    if (!pin) return true;
    char *digits = str_copy(arena, pin + strlen(PIN));
    for (char *c = digits; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    url->sha256 = digits;
    if (strlen(digits) == SHA256_DIGITS && !digits[strspn(digits, "0123456789abcdef")]) return true;
    fail(error, ERROR_CONFIG, "%s: " PIN " takes %d hex digits", url->text, SHA256_DIGITS);
    return error_hint(error, "`sha256sum FILE` prints them");
}

static bool parse_server(Arena *arena, Url *url) {
    bool is_ipv6 = url->server[0] == '[';
    const char *host = url->server + is_ipv6, *rest = host + strcspn(host, is_ipv6 ? "]" : ":");
    url->host = str_copy_n(arena, host, (size_t)(rest - host));
    if (!*url->host || (is_ipv6 && *rest++ != ']')) return false;
    if (!*rest) return true;
    char *end;
    long port = strtol(rest + 1, &end, 10);
    url->port = (int)port;
    return *rest == ':' && !*end && port > 0 && port <= LAST_PORT;
}

bool url_parse(Arena *arena, const char *text, Url *url, Error *error) {
    size_t length = url_scheme_length(text);
    *url =
        (Url){str_starts_with(text, "ssh:") ? "sftp" : str_copy_n(arena, text, strcspn(text, ":"))};
    if (!parse_pin(arena, text, url, error)) return false;
    const char *server = url->text + length;
    url->path = server + strcspn(server, "/?");
    const char *at = memrchr(server, '@', (size_t)(url->path - server));
    if (at) {
        url->user = url_decode(arena, str_copy_n(arena, server, (size_t)(at - server)));
        server = at + 1;
    }
    url->server = str_copy_n(arena, server, (size_t)(url->path - server));
    bool is_wandb = str_equal(url->scheme, "wandb");
    bool lacks_project = is_wandb && (url->path[0] != '/' || !strcspn(url->path + 1, "/"));
    if (length && parse_server(arena, url) && !lacks_project) return true;
    fail(error, ERROR_CONFIG, "%s is not a valid URL", text);
    if (is_wandb) return error_hint(error, "write wandb://ENTITY/PROJECT");
    return error_hint(error, "write https://HOST/PATH, s3://BUCKET/KEY or "
                             "sftp://USER@HOST:PORT/PATH, where /~/ is the home folder");
}

const char *url_encode(Arena *arena, const char *text, const char *kept) {
    Text encoded = {.arena = arena};
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        bool is_plain = (*c < 128 && isalnum(*c)) || strchr("-._~", *c) || strchr(kept, *c);
        text_printf(&encoded, is_plain ? "%c" : "%%%02X", *c);
    }
    return text_string(&encoded);
}

const char *url_decode(Arena *arena, const char *text) {
    char *decoded = str_copy(arena, text), *next = decoded;
    for (; *text; text++) {
        bool is_escape =
            *text == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2]);
        *next++ = is_escape ? (char)strtol((char[]){text[1], text[2], '\0'}, NULL, 16) : *text;
        if (is_escape) text += 2;
    }
    *next = '\0';
    return decoded;
}

// Reads W&B's variables, and the entry that `wandb login` leaves in .netrc.
#include "core/net/wandb/account.h"

#include "core/base/encoding.h"
#include "core/base/secrets.h"
#include "core/net/transfer.h"

#define SPACES " \t\r\n"

// A value that was pasted or read from a file often has a line end. NULL if nothing else is left.
static const char *trimmed_variable(Arena *arena, const char *name) {
    const char *value = net_variable(name);
    if (!value) return NULL;
    value += strspn(value, SPACES);
    size_t length = strlen(value);
    while (length && strchr(SPACES, value[length - 1]))
        length--;
    return length ? str_copy_n(arena, value, length) : NULL;
}

const char *wandb_server(Arena *arena) {
    const char *given = net_variable("WANDB_BASE_URL");
    char *server = str_copy(arena, given ? secrets_omit(arena, given) : "https://api.wandb.ai");
    while (str_ends_with(server, "/"))
        server[strlen(server) - 1] = '\0';
    return server;
}

const char *wandb_site(Arena *arena) {
    const char *server = wandb_server(arena), *host = server + url_scheme_length(server);
    if (!str_starts_with(host, "api.")) return server;
    return str_format(arena, "%.*s%s%s", (int)(host - server), server,
                      str_starts_with(host, "api.wandb.") ? "" : "app.", host + strlen("api."));
}

// "" at the end of the text.
static const char *next_word(Arena *arena, const char **text) {
    const char *word = *text + strspn(*text, SPACES);
    while (*word == '#') {
        word += strcspn(word, "\n");
        word += strspn(word, SPACES);
    }
    bool is_quoted = *word == '"';
    word += is_quoted;
    size_t length = strcspn(word, is_quoted ? "\"" : SPACES);
    *text = word + length + (word[length] == '"');
    return str_copy_n(arena, word, length);
}

// libcurl reads these files too, but W&B names a machine together with its port.
static const char *netrc_password(Arena *arena, const char *text, const char *machine) {
    const char *own = NULL, *fallback = NULL, **password = NULL;
    while (text && *text) {
        const char *word = next_word(arena, &text);
        if (str_equal(word, "default")) {
            password = &fallback;
            continue;
        }
        const char *value = next_word(arena, &text);
        if (str_equal(word, "machine")) password = str_equal(value, machine) ? &own : NULL;
        if (str_equal(word, "password") && password && *value) *password = value;
        if (str_equal(word, "macdef")) text = strstr(text, "\n\n");
    }
    return own ? own : fallback;
}

const char *wandb_key(Arena *arena, Error *error) {
    const char *server = wandb_server(arena);
    Url url;
    if (!str_starts_with(server, "http") || !url_parse(arena, server, &url, &(Error){0})) {
        fail(error, ERROR_CONFIG, "WANDB_BASE_URL is no web address: %s", server);
        error_hint(error, "write https://HOST, or unset it for the hosted service");
        return NULL;
    }
    const char *key = trimmed_variable(arena, "WANDB_API_KEY"), *netrc = net_variable("NETRC");
    Bytes bytes;
    if (!key &&
        file_read(arena, path_expand(arena, netrc ? netrc : "~/.netrc"), &bytes, &(Error){0}))
        key = netrc_password(arena, encoding_to_utf8(arena, bytes), url.server);
    if (key) return key;
    fail(error, ERROR_CONFIG, "there is no API key for %s", server);
    error_hint(error, "set WANDB_API_KEY to the one at %s/authorize, or run `wandb login`",
               wandb_site(arena));
    return NULL;
}

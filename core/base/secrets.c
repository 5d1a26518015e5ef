// Finds the credentials in URLs, and holds them.
#include "core/base/secrets.h"

#include <fnmatch.h>
#include <pthread.h>
#include <stdlib.h>

#define PASSED_ON "KILN_URL_SECRETS"
#define WORD_ENDS " \t\r\n\"'"
#define ITEM_ENDS ",]}"

static struct {
    pthread_mutex_t lock;
    Arena *arena;
    StringList held; // "login SCHEME://SERVER\tLOGIN", or "query PUBLIC_URL\tQUERY"
} vault = {PTHREAD_MUTEX_INITIALIZER};

// The `@` that ends the login; NULL if there is none. A password may have slashes, as S3's keys do.
static const char *login_end(const char *url, const char *login) {
    const char *colon = login + strcspn(login, ":/?#@[");
    bool has_password =
        *colon == ':' && (str_starts_with(url, "s3:") ||
                          !strchr("/?#" ITEM_ENDS, colon[1 + strspn(colon + 1, "0123456789")]));
    if (!has_password) return memrchr(login, '@', strcspn(login, "/?#" ITEM_ENDS));
    const char *at = strchr(colon, '@');
    return at ? memrchr(at, '@', strcspn(at, "/")) : NULL;
}

static bool is_secret_parameter(Arena *arena, const char *parameter) {
    const char *name = str_copy_n(arena, parameter, strcspn(parameter, "\\="));
    return fnmatch("@(x-amz-*|x-goog-*|awsaccesskeyid|key-pair-id|policy|expires|sig|auth|"
                   "*signature|*token|*secret|*password|*api?([-_])key)",
                   name, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static const char *public_query(Arena *arena, const char *query) {
    StringList kept = {0};
    char *rest = str_copy(arena, query);
    for (const char *parameter; (parameter = strsep(&rest, "&"));)
        if (!is_secret_parameter(arena, parameter)) PUSH(arena, &kept, parameter);
    return str_join(arena, kept, "&");
}

static const char *login_key(Arena *arena, const char *url) {
    size_t length = url_scheme_length(url);
    return str_format(arena, "login %.*s\t", (int)(length + strcspn(url + length, "/?")), url);
}

static const char *query_key(Arena *arena, const char *url) {
    return str_format(arena, "query %s\t", url);
}

// Overrides escape some characters with a backslash.
static void hold(const char *key, const char *secret) {
    pthread_mutex_lock(&vault.lock);
    if (!vault.arena) vault.arena = arena_new();
    char *entry = str_format(vault.arena, "%s%s", key, secret), *next = entry;
    for (const char *c = entry; *c; c++)
        if (*c != '\\') *next++ = *c;
    *next = '\0';
    PUSH(vault.arena, &vault.held, entry);
    pthread_mutex_unlock(&vault.lock);
}

// Up to the first of `ends` that has no backslash before it.
static size_t length_before(const char *text, const char *ends) {
    size_t length = 0;
    while (text[length] && !strchr(ends, text[length]))
        length += 1 + (text[length] == '\\' && text[length + 1]);
    return length;
}

// Appends the public form of the URL at `url`, up to any `#`, and returns the length of what that
// stands for. After its login, any of `ends` ends it. An interpolation is no secret yet.
static size_t take_url(Text *out, const char *url, const char *ends, bool holds) {
    Arena *arena = out->arena;
    size_t start = out->length;
    const char *rest = url + url_scheme_length(url), *at = login_end(url, rest);
    const char *login = at ? str_copy_n(arena, rest, (size_t)(at - rest)) : NULL;
    bool names_user = str_starts_with(url, "sftp:") || str_starts_with(url, "ssh:");
    if (login && (strstr(login, "${") || (names_user && !strchr(login, ':')))) login = NULL;
    text_append_n(out, url, (size_t)(rest - url));
    if (login && names_user) text_printf(out, "%.*s@", (int)strcspn(login, ":"), login);
    if (login) rest = at + 1;

    size_t length =
        (size_t)min_i64((int64_t)length_before(rest, ends), (int64_t)strcspn(rest, "#"));
    char *place = str_copy_n(arena, rest, length);
    char *query = str_starts_with(url, "http") && !strstr(place, "${") ? strchr(place, '?') : NULL;
    if (query) *query++ = '\0';
    const char *shown = query ? public_query(arena, query) : "";
    text_printf(out, "%s%s%s", place, *shown ? "?" : "", shown);
    if (query && str_equal(query, shown)) query = NULL;
    if (holds && login) hold(login_key(arena, out->data + start), login);
    if (holds && query) hold(query_key(arena, out->data + start), query);
    return (size_t)(rest - url) + length;
}

static bool starts_value(const char *text, const char *at) {
    if (at > text && strchr("\"'", at[-1])) at--;
    while (at > text && at[-1] == ' ')
        at--;
    return at == text || strchr("=,:[(", at[-1]);
}

// The most of `text` that the URL at `at` can be: a word of a message, or else what is quoted, or
// what comes before the next URL of a list.
static const char *widest_url(Arena *arena, const char *text, const char *at, bool is_value) {
    if (!is_value) return str_copy_n(arena, at, strcspn(at, WORD_ENDS));
    if (at > text && strchr("\"'", at[-1]))
        return str_copy_n(arena, at, length_before(at, (char[]){at[-1], '\0'}));
    const char *end = at + 1;
    while (*end && (at == text || *end != ',' || !is_url(end + 1 + strspn(end + 1, " \"'"))))
        end++;
    return str_copy_n(arena, at, (size_t)(end - at));
}

// Whether a comma or bracket in it belongs to it. An override is taken literally if its value has
// a bare `=`.
static bool is_literal(const char *text, const char *at, const char *url) {
    if (at == text || strchr("\"'", at[-1])) return true;
    return strcspn(text, "[{(") > (size_t)(at - text) && url[length_before(url, "=")];
}

static const char *take_urls(Arena *arena, const char *text, bool holds) {
    if (!strstr(text, "://")) return text;
    Text out = {.arena = arena};
    for (const char *at = text; *at;) {
        if (!is_url(at) || (holds && !starts_value(text, at))) {
            text_append_n(&out, at++, 1);
            continue;
        }
        const char *url = widest_url(arena, text, at, holds);
        at += take_url(&out, url, holds && is_literal(text, at, url) ? "" : ITEM_ENDS, holds);
    }
    return text_string(&out);
}

const char *secrets_withdraw(Arena *arena, const char *text) {
    return take_urls(arena, text, true);
}

const char *secrets_omit(Arena *arena, const char *text) {
    return take_urls(arena, text, false);
}

static const char *find_held(const char *key) {
    const char *secret = NULL;
    pthread_mutex_lock(&vault.lock);
    for (int i = 0; i < vault.held.count; i++)
        if (str_starts_with(vault.held.items[i], key)) secret = vault.held.items[i] + strlen(key);
    pthread_mutex_unlock(&vault.lock);
    return secret;
}

Secrets secrets_of(Arena *arena, const char *url) {
    const char *login = find_held(login_key(arena, url)), *query = find_held(query_key(arena, url));
    Secrets secrets = {.url = url};
    if (query) secrets.url = str_format(arena, "%.*s?%s", (int)strcspn(url, "?"), url, query);
    if (!login) return secrets;
    size_t length = strcspn(login, ":");
    secrets.user = url_decode(arena, str_copy_n(arena, login, length));
    secrets.password = url_decode(arena, login + length + (login[length] == ':'));
    return secrets;
}

void secrets_pass_on(Arena *arena) {
    pthread_mutex_lock(&vault.lock);
    if (vault.held.count) setenv(PASSED_ON, str_join(arena, vault.held, "\n"), true);
    pthread_mutex_unlock(&vault.lock);
}

void secrets_take_over(Arena *arena) {
    const char *passed = getenv(PASSED_ON);
    for (char *rest = passed ? str_copy(arena, passed) : NULL; rest;)
        hold(strsep(&rest, "\n"), "");
    unsetenv(PASSED_ON);
}

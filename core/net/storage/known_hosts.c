// Matches the plain, wildcard and hashed names of known_hosts files.
#include "core/net/storage/known_hosts.h"

#include "core/formats/digest.h"

#include <fnmatch.h>
#include <nettle/base64.h>
#include <nettle/hmac.h>

#define HASHED "|1|"

typedef struct {
    const char *type, *key;
} HostKey;

// Empty if the text is not base64.
static Bytes decode(Arena *arena, const char *text, size_t length) {
    struct base64_decode_ctx decoder;
    size_t size = BASE64_DECODE_LENGTH(length);
    uint8_t *data = arena_alloc(arena, size);
    base64_decode_init(&decoder);
    return (Bytes){data, base64_decode_update(&decoder, &size, data, length, text) ? size : 0};
}

// `entry` is SALT|HASH, and the hash is the HMAC-SHA1 of the name.
static bool matches_hash(Arena *arena, const char *entry, const char *name) {
    const char *bar = strchr(entry, '|');
    if (!bar) return false;
    Bytes salt = decode(arena, entry, (size_t)(bar - entry));
    Bytes wanted = decode(arena, bar + 1, strlen(bar + 1));
    struct hmac_sha1_ctx hash;
    uint8_t digest[SHA1_DIGEST_SIZE];
    hmac_sha1_set_key(&hash, salt.size, salt.data);
    hmac_sha1_update(&hash, strlen(name), (const uint8_t *)name);
    DIGEST(hmac_sha1, &hash, digest);
    return wanted.size == sizeof digest && memcmp(wanted.data, digest, sizeof digest) == 0;
}

// Brackets are plain letters in these patterns.
static bool matches_pattern(Arena *arena, const char *pattern, const char *name) {
    Text glob = {.arena = arena};
    for (; *pattern; pattern++)
        text_printf(&glob, *pattern == '[' ? "\\%c" : "%c", *pattern);
    return fnmatch(text_string(&glob), name, FNM_CASEFOLD) == 0;
}

static bool matches(Arena *arena, char *hosts, const char *name) {
    if (str_starts_with(hosts, HASHED)) return matches_hash(arena, hosts + strlen(HASHED), name);
    bool found = false;
    for (const char *pattern; (pattern = strsep(&hosts, ","));) {
        if (!matches_pattern(arena, pattern + (*pattern == '!'), name)) continue;
        if (*pattern == '!') return false;
        found = true;
    }
    return found;
}

const char *known_hosts_pick(Arena *arena, const char *text, const char *name) {
    static const char *const types[] = {"ssh-ed25519", "ecdsa-sha2-nistp256", "ecdsa-sha2-nistp384",
                                        "ecdsa-sha2-nistp521", "ssh-rsa"};
    LIST(HostKey) keys = {0};
    StringList revoked = {0};
    for (char *rest = str_copy(arena, text), *line; (line = strsep(&rest, "\n"));) {
        char *words, *hosts = strtok_r(line, " \t\r", &words);
        if (!hosts || *hosts == '#') continue;
        const char *marker = *hosts == '@' ? hosts : NULL;
        if (marker) hosts = strtok_r(NULL, " \t\r", &words);
        const char *type = strtok_r(NULL, " \t\r", &words), *key = strtok_r(NULL, " \t\r", &words);
        if (!hosts || !type || !key || !matches(arena, hosts, name)) continue;
        if (!marker) PUSH(arena, &keys, (HostKey){type, key});
        if (marker && str_equal(marker, "@revoked")) PUSH(arena, &revoked, key);
    }
    Text picked = {.arena = arena};
    for (int t = 0; t < COUNT_OF(types); t++)
        for (int i = 0; i < keys.count; i++)
            if (str_equal(keys.items[i].type, types[t]) &&
                !strings_contain(revoked, keys.items[i].key))
                text_printf(&picked, "%s %s %s\n", name, types[t], keys.items[i].key);
    return text_string(&picked);
}

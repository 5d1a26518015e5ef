// Reads the settings of AWS's tools, and signs with them.
#include "core/net/storage/s3_account.h"

#include "core/base/secrets.h"
#include "core/base/utf8.h"
#include "core/formats/digest.h"
#include "core/formats/sha256.h"
#include "core/net/transfer.h"

#include <nettle/hmac.h>

// The lines of one profile, each "KEY=VALUE".
typedef struct {
    Arena *arena;
    StringList lines;
    bool exists;
} Profile;

static char *trim(char *text) {
    text += strspn(text, " \t");
    for (size_t length = strlen(text); length && strchr(" \t\r", text[length - 1]);)
        text[--length] = '\0';
    return text;
}

// An indented line belongs to a setting of one service.
static void read_profile(Profile *profile, const char *variable, const char *usual_path,
                         const char *section) {
    Arena *arena = profile->arena;
    const char *path = net_variable(variable) ? net_variable(variable) : usual_path;
    Bytes bytes;
    if (!file_read(arena, path_expand(arena, path), &bytes, &(Error){0})) return;
    bool is_within = false;
    for (char *rest = (char *)bytes.data, *line; (line = strsep(&rest, "\n"));) {
        if (*line == '[') is_within = str_equal(trim(line), section);
        profile->exists |= is_within;
        char *key = strsep(&line, "=");
        if (is_within && line && !strchr(" \t#;", *key))
            PUSH(arena, &profile->lines, str_format(arena, "%s=%s", trim(key), trim(line)));
    }
}

// `variable` may be NULL.
static const char *setting(const Profile *profile, const char *variable, const char *key) {
    if (variable && net_variable(variable)) return net_variable(variable);
    for (int i = 0; i < profile->lines.count; i++) {
        const char *line = profile->lines.items[i], *value = strchr(line, '=') + 1;
        if (str_starts_with(line, key) && value == line + strlen(key) + 1 && *value) return value;
    }
    return NULL;
}

// The three parts come from one source.
static bool load_keys(const Profile *profile, const char *name, S3Account *account, Error *error) {
    account->key_id = net_variable("AWS_ACCESS_KEY_ID");
    account->secret = net_variable("AWS_SECRET_ACCESS_KEY");
    account->token = net_variable("AWS_SESSION_TOKEN");
    if (!account->key_id != !account->secret)
        return fail(error, ERROR_CONFIG,
                    "only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set");
    if (account->key_id) return true;
    account->key_id = setting(profile, NULL, "aws_access_key_id");
    account->secret = setting(profile, NULL, "aws_secret_access_key");
    account->token = setting(profile, NULL, "aws_session_token");
    if (account->key_id && account->secret) return true;
    account->key_id = account->secret = account->token = NULL;
    if (!name) return true;
    fail(error, ERROR_CONFIG, "AWS_PROFILE names %s, which %s", name,
         profile->exists ? "holds no keys" : "is not in ~/.aws/credentials or ~/.aws/config");
    return profile->exists &&
           error_hint(error, "run: eval \"$(aws configure export-credentials --format env)\"");
}

bool s3_account_load(Arena *arena, S3Account *account, Error *error) {
    const char *name = net_variable("AWS_PROFILE");
    bool is_named = name && !str_equal(name, "default");
    Profile profile = {arena};
    read_profile(&profile, "AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials",
                 is_named ? str_format(arena, "[%s]", name) : "[default]");
    read_profile(&profile, "AWS_CONFIG_FILE", "~/.aws/config",
                 is_named ? str_format(arena, "[profile %s]", name) : "[default]");
    *account = (S3Account){.region = net_variable("AWS_REGION"),
                           .endpoint = net_variable("AWS_ENDPOINT_URL_S3"),
                           .ca_bundle = setting(&profile, "AWS_CA_BUNDLE", "ca_bundle")};
    if (!account->region) account->region = setting(&profile, "AWS_DEFAULT_REGION", "region");
    if (!account->region) account->region = "us-east-1";
    if (!account->endpoint)
        account->endpoint = setting(&profile, "AWS_ENDPOINT_URL", "endpoint_url");
    if (account->endpoint && !str_starts_with(account->endpoint, "https://") &&
        !str_starts_with(account->endpoint, "http://"))
        return fail(error, ERROR_CONFIG, "the endpoint %s starts with neither https:// nor http://",
                    secrets_omit(arena, account->endpoint));
    return load_keys(&profile, is_named ? name : NULL, account, error);
}

static Bytes keyed_hash(Arena *arena, Bytes key, const char *text) {
    struct hmac_sha256_ctx hash;
    uint8_t digest[SHA256_DIGEST_SIZE];
    hmac_sha256_set_key(&hash, key.size, key.data);
    hmac_sha256_update(&hash, strlen(text), (const uint8_t *)text);
    DIGEST(hmac_sha256, &hash, digest);
    return (Bytes){arena_copy(arena, digest, sizeof digest), sizeof digest};
}

// The key is derived through each part of the scope in turn.
static ShortText signature(Arena *arena, const char *secret, const char *scope, const char *text) {
    Bytes key = bytes_of_text(str_format(arena, "AWS4%s", secret));
    for (char *rest = str_copy(arena, scope), *part; (part = strsep(&rest, "/"));)
        key = keyed_hash(arena, key, part);
    Bytes digest = keyed_hash(arena, key, text);
    return digest_text(digest.data, digest.size);
}

void s3_sign(Arena *arena, const S3Account *account, S3Message message, StringList *headers) {
    char stamp[32];
    strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ", gmtime_r(&message.time, &(struct tm){0}));
    const char *const covered[][2] = {{"host", message.host}, // sorted by name
                                      {"x-amz-content-sha256", message.payload_sha256},
                                      {"x-amz-date", stamp},
                                      {"x-amz-meta-sha256", message.meta_sha256},
                                      {"x-amz-security-token", account->token}};
    Text request = {.arena = arena};
    StringList names = {0};
    text_printf(&request, "%s\n%s\n%s\n", message.method, message.path, message.query);
    for (int i = 0; i < COUNT_OF(covered); i++) {
        if (!covered[i][1]) continue;
        PUSH(arena, &names, covered[i][0]);
        PUSH(arena, headers, str_format(arena, "%s: %s", covered[i][0], covered[i][1]));
        text_printf(&request, "%s:%s\n", covered[i][0], covered[i][1]);
    }
    if (!account->key_id) return;
    const char *signed_names = str_join(arena, names, ";");
    text_printf(&request, "\n%s\n%s", signed_names, message.payload_sha256);
    const char *scope = str_format(arena, "%.8s/%s/s3/aws4_request", stamp, account->region);
    const char *text = str_format(arena, "AWS4-HMAC-SHA256\n%s\n%s\n%s", stamp, scope,
                                  sha256_of(bytes_of_text(request.data)).text);
    PUSH(arena, headers,
         str_format(arena,
                    "Authorization: AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, "
                    "Signature=%s",
                    account->key_id, scope, signed_names,
                    signature(arena, account->secret, scope, text).text));
}

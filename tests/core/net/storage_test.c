// Tests of what real servers seldom do, against prepared replies. tests/services has the real ones.
#include "core/base/utf8.h"
#include "core/formats/sha256.h"
#include "core/net/storage/known_hosts.h"
#include "core/net/storage/s3_account.h"
#include "core/net/storage/storage.h"
#include "tests/support/server.h"

#include <stdlib.h>

#define HASHED_NAME "|1|MMXCtvhc7W1Vxl4MrVoWLW5nvWo=|z2Z7mbQHndTSNv5IhgnT/3eygB8=" // of [host]:2222
#define UNSIZED(status, body) "HTTP/1.1 " status "\r\nConnection: close\r\n\r\n" body
#define LISTING(inside) UNSIZED("200 OK", "<ListBucketResult>" inside "</ListBucketResult>")

// No setting of the user's is read, and S3 is the test's own server.
static Storage *open_on(const Server *server, const char *s3_url) {
    clearenv();
    setenv("HOME", ".", true);
    setenv("KILN_RETRIES", "1", true);
    setenv("AWS_ENDPOINT_URL", server->url, true);
    setenv("AWS_ACCESS_KEY_ID", "id", true);
    setenv("AWS_SECRET_ACCESS_KEY", "secret", true);
    Storage *storage = storage_open(
        test_arena, s3_url ? s3_url : path_join(test_arena, server->url, "a"), NULL, test_error);
    ASSERT_OK(storage);
    return storage;
}

static const struct {
    const char *replies[3];
    const char *words; // of the error, if there is one
} resumptions[] = {
    {{REPLY("200 OK", 4, "ab"), REPLY("206 Partial\r\nContent-Range: bytes 2-3/4", 2, "cd")}},
    {{REPLY("200 OK", 4, "ab"), REPLY("200 OK", 4, "abcd")}},
    {{UNSIZED("200 OK", "ab"), REPLY("206 Partial\r\nContent-Range: bytes 1-3/4", 3, "bcd")}},
    {{REPLY("200 OK", 4, "ab"), REPLY("206 Partial\r\nContent-Range: bytes 3-3/4", 1, "d")},
     "another part"},
    {{REPLY("200 OK", 4, "ab"), REPLY("200 OK\r\nETag: \"two\"", 4, "ABCD")}, "has changed"},
    {{REPLY("200 OK", 5, "abcde")}, "has changed"},
    {{REPLY("503 Busy", 0, ""), REPLY("500 Broken", 0, "")}, "status 500"},
};

TEST_EACH(a_read_goes_on_only_with_the_rest_of_the_same_file, resumptions) {
    Server *server = server_start(resumptions[_i].replies);
    Text text = {.arena = test_arena};
    bool read = storage_read(open_on(server, NULL), (StoredFile){"", 4, .version = "one"},
                             &(Sink){&text}, test_error);
    server_stop(server);
    if (resumptions[_i].words) {
        ASSERT_FAILS(read, ERROR_DATA, resumptions[_i].words);
    } else {
        ASSERT_OK(read);
        ck_assert_str_eq(text.data, "abcd");
    }
}

static const char *const bad_listings[][3] = {
    {"no file can have the name ../x", LISTING("<Contents><Key>a/../x</Key></Contents>")},
    {"as ListObjectsV2 should", LISTING("<IsTruncated>true</IsTruncated>")},
    {"is not S3's", UNSIZED("200 OK", "<html>")},
};

TEST_EACH(a_listing_that_is_cut_or_leads_outside_is_refused, bad_listings) {
    Server *server = server_start(bad_listings[_i] + 1);
    bool listed = storage_list(open_on(server, "s3://bucket/a"), "", &(StoredFiles){0}, test_error);
    server_stop(server);
    ASSERT_FAILS(listed, ERROR_DATA, bad_listings[_i][0]);
}

TEST(a_bucket_is_followed_to_its_region) {
    Server *server = server_start((const char *[]){
        REPLY("301 Moved\r\nx-amz-bucket-region: eu-north-1", 0, ""), LISTING(""), NULL});
    bool listed = storage_list(open_on(server, "s3://bucket"), "", &(StoredFiles){0}, test_error);
    server_stop(server);
    ASSERT_OK(listed);
    ck_assert(strstr(server->requests, "/eu-north-1/s3/aws4_request"));
}

// The example of a listing in AWS's documentation of Signature Version 4.
TEST(a_request_is_signed_as_amazon_shows) {
    S3Account account = {"AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY",
                         .region = "us-east-1"};
    ShortText empty = sha256_of(bytes_of_text(""));
    StringList headers = {0};
    s3_sign(test_arena, &account,
            (S3Message){"GET", "examplebucket.s3.amazonaws.com", "/", "max-keys=2&prefix=J",
                        empty.text, .time = 1369353600},
            &headers);
    ck_assert(str_ends_with(headers.items[headers.count - 1],
                            "=34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7"));
}

TEST(a_profile_gives_what_the_environment_does_not) {
    static const char keys[] = "[default]\naws_access_key_id = other\n"
                               "[lab]\r\naws_access_key_id = id\r\naws_secret_access_key=a=b\r\n";
    static const char config[] = "[profile lab]\ns3 =\n  region = inner\nregion = eu-west-1\n";
    clearenv();
    setenv("HOME", ".", true);
    setenv("AWS_PROFILE", "lab", true);
    test_write(".aws/credentials", keys);
    test_write(".aws/config", config);
    S3Account account;
    ASSERT_OK(s3_account_load(test_arena, &account, test_error));
    ck_assert_str_eq(
        str_format(test_arena, "%s %s %s", account.key_id, account.secret, account.region),
        "id a=b eu-west-1");
    setenv("AWS_PROFILE", "absent", true);
    ASSERT_FAILS(s3_account_load(test_arena, &account, test_error), ERROR_CONFIG, "names absent");
}

TEST(a_server_has_the_host_keys_that_openssh_would_give_it) {
    static const char text[] =
        "# [host]:2222 ssh-ed25519 COMMENT\n"
        "host ssh-ed25519 OTHER_PORT\n"
        "@cert-authority * ssh-ed25519 AUTHORITY\n"
        "a,[ho*]:2222 ssh-rsa WILD\n"
        "*,![host]:* ssh-ed25519 EXCLUDED\n"
        "[host]:2222 ssh-ed25519 OLD\n"
        "@revoked * ssh-ed25519 OLD\n" HASHED_NAME " ssh-ed25519 HASHED me\n";
    ck_assert_str_eq(known_hosts_pick(test_arena, text, "[host]:2222"),
                     "[host]:2222 ssh-ed25519 HASHED\n[host]:2222 ssh-rsa WILD\n");
}

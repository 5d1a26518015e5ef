// Files from a stand-in for the Hub, and the cache that they go to.
#include "core/base/system.h"
#include "core/net/http.h"
#include "core/net/hub.h"
#include "tests/support/data.h"
#include "tests/support/server.h"

#include <stdlib.h>

#define COMMIT "0123456789012345678901234567890123456789"
#define SHA256 "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
#define GIT_HASH "f2ba8f84ab5c1bce84a7b441cb1959cfc7093b7f" // both are those of "abc"
#define FOLDER "home/hub/models--org--name/"
#define AT_COMMIT "\r\nX-Repo-Commit: " COMMIT
#define ANNOUNCE(etag, size) REPLY("200 OK" AT_COMMIT "\r\netag: " etag, size, "")
#define SMALL ANNOUNCE("\"" GIT_HASH "\"", 3)
#define ABC REPLY("200 OK", 3, "abc")

static Server *serve_as_hub(const char *const *replies) {
    static const char *const variables[] = {
        "HF_HUB_CACHE",   "HUGGINGFACE_HUB_CACHE",         "HF_TOKEN",      "HF_TOKEN_PATH",
        "HF_HUB_OFFLINE", "HF_HUB_DISABLE_IMPLICIT_TOKEN", "XDG_CACHE_HOME"};
    for (int i = 0; i < COUNT_OF(variables); i++)
        unsetenv(variables[i]);
    Server *server = server_start(replies);
    setenv("HF_ENDPOINT", server->url, 1);
    setenv("HF_HOME", "home", 1);
    setenv("KILN_RETRIES", "1", 1);
    return server;
}

// The path of the repository's config.json, or NULL after a failure.
static const char *fetch(const char *address, bool online) {
    Hub *hub = hub_open(test_arena, address, online, test_error);
    const char *path = NULL;
    if (!hub || !hub_file(hub, "config.json", &path, test_error)) return NULL;
    if (path)
        ck_assert_str_eq(hub_pin(hub), "hf://org/name@" COMMIT);
    else
        hub_fail_missing(hub, "config.json", test_error);
    return path;
}

static const struct {
    const char *replies[4];
    const char *words; // of the error, if there is one
} exchanges[] = {
    {{SMALL, ABC}},
    {{ANNOUNCE("W/\"" SHA256 "\"", 3), ABC}},
    {{REPLY("307 Temporary Redirect\r\nLocation: /new/name", 9, ""), SMALL, ABC}},
    {{ANNOUNCE("from-a-mirror", 3), ABC}},
    {{SMALL, REPLY("200 OK", 3, "abd")}, "config.json arrived damaged"},
    {{ANNOUNCE(SHA256, 3), REPLY("200 OK", 3, "abd")}, "its hash is a52d159f"},
    {{SMALL, REPLY("200 OK", 3, "ab"),
      REPLY("206 Partial\r\nContent-Range: bytes 2-2/3\r\nETag: another", 1, "c")}},
    {{SMALL, REPLY("200 OK", 2, "ab"), REPLY("200 OK", 2, "ab")}, "the reply ended early"},
    {{SMALL, REPLY("200 OK", 4, "abcd")}, "it has changed meanwhile"},
    {{SMALL, REPLY("200 OK", 3, "ab")}, "cannot download"},
    {{SMALL, REPLY("302 Found\r\nLocation: file:///absent", 0, "")}, "other than a web server"},
    {{ANNOUNCE("../outside", 3)}, "check HF_ENDPOINT"},
    {{ABC}, "lacks a commit or a hash"},
    {{REPLY("401 Unauthorized", 0, "")}, "needs HF_TOKEN"},
    {{REPLY("404 Not Found", 0, "")}, "hf://org/name does not exist"},
    {{REPLY("404 Not Found" AT_COMMIT, 0, "")}, "has no config.json"},
    {{REPLY("404 Not Found\r\nX-Error-Code: RevisionNotFound", 0, "")}, "has no revision main"},
    {{REPLY("503 Service Unavailable", 0, "")}, "status 503"},
};

TEST_EACH(a_file_enters_the_hubs_cache_only_when_whole_and_right, exchanges) {
    Server *server = serve_as_hub(exchanges[_i].replies);
    const char *path = fetch("hf://org/name", true);
    server_stop(server);
    ck_assert_int_eq(folder_list(test_arena, FOLDER "blobs").count, path != NULL);
    if (exchanges[_i].words) {
        ASSERT_FAILS(path, ERROR_DATA, exchanges[_i].words);
        return;
    }
    ASSERT_OK(path);
    ck_assert_str_eq(path, FOLDER "snapshots/" COMMIT "/config.json");
    ck_assert_str_eq((const char *)test_read(path).data, "abc");
    ck_assert_str_eq((const char *)test_read(FOLDER "refs/main").data, COMMIT);
}

TEST(the_token_goes_to_the_hub_and_not_to_where_it_redirects) {
    Server *store = server_start((const char *[]){ABC, NULL});
    const char *redirect = str_format(test_arena,
                                      REPLY("302 Found" AT_COMMIT "\r\nX-Linked-Etag: " SHA256
                                            "\r\nX-Linked-Size: 3\r\nLocation: %s/blob",
                                            0, ""),
                                      store->url);
    Server *hub = serve_as_hub((const char *[]){redirect, redirect, NULL});
    test_write("home/token", "made-up\n");
    ASSERT_OK(fetch("hf://org/name@refs/pr/1", true));
    server_stop(hub);
    server_stop(store);
    ck_assert(strstr(hub->requests, "HEAD /org/name/resolve/refs%2Fpr%2F1/config.json "));
    const char *second = strstr(hub->requests, "GET /org/name/resolve/" COMMIT "/config.json ");
    ck_assert(second && strstr(second, "Authorization: Bearer made-up\r\n"));
    ck_assert(str_starts_with(store->requests, "GET /blob ") &&
              !strstr(store->requests, "made-up"));
    ck_assert(path_is_file(FOLDER "blobs/" SHA256) && path_is_file(FOLDER "refs/refs/pr/1"));
}

TEST(the_cache_answers_offline_for_a_commit_and_when_the_hub_fails) {
    Server *server =
        serve_as_hub((const char *[]){SMALL, ABC, SMALL, REPLY("503 Down", 0, ""), SMALL, NULL});
    ASSERT_FAILS(fetch("hf://org/name", false), ERROR_DATA, "only a new run downloads");
    for (int i = 0; i < 3; i++)
        ASSERT_OK(fetch("hf://org/name", true));
    ASSERT_OK(fetch("hf://org/name@" COMMIT, true) && fetch("hf://org/name", false));
    setenv("HF_HUB_OFFLINE", "TRUE", 1);
    ASSERT_OK(fetch("hf://org/name", true));
    ASSERT_FAILS(fetch("hf://org/name@v2", true), ERROR_DATA, "HF_HUB_OFFLINE is set");
    server_stop(server);
    int requests = 0;
    for (const char *next = server->requests; (next = strstr(next, "\r\n\r\n")); next++)
        requests++;
    ck_assert_int_eq(requests, 4);
}

static const struct {
    const char *variable, *folder;
} places[] = {
    {"HF_HUB_CACHE", "set/models--org--name"},
    {"HF_HOME", "set/hub/models--org--name"},
    {"XDG_CACHE_HOME", "set/huggingface/hub/models--org--name"},
    {"HOME", "set/.cache/huggingface/hub/models--org--name"},
};

TEST_EACH(the_environment_places_the_hubs_cache, places) {
    Server *server = serve_as_hub((const char *[]){SMALL, ABC, NULL});
    unsetenv("HF_HOME");
    setenv(places[_i].variable, "set", 1);
    ASSERT_OK(fetch("hf://org/name", true));
    server_stop(server);
    ck_assert(path_is_folder(places[_i].folder));
}

TEST(a_request_to_stop_ends_a_download) {
    static const volatile sig_atomic_t stop = 1;
    signal(SIGPIPE, SIG_IGN);
    system_stop_on(&stop);
    Server *server = serve_as_hub((const char *[]){SMALL, ABC, NULL});
    ASSERT_FAILS(fetch("hf://org/name", true), ERROR_STOPPED, "stopped");
    server_stop(server);
    system_stop_on(NULL);
}

static const char *const bad_addresses[] = {"hf://",          "hf://name",     "hf://org/",
                                            "hf://a/b/c",     "hf://../name",  "hf://org/na me",
                                            "hf://org/name@", "hf://o/n@../x", "hf://o/n@/x"};

TEST_EACH(an_address_needs_an_owner_and_a_name, bad_addresses) {
    ASSERT_FAILS(hub_open(test_arena, bad_addresses[_i], false, test_error), ERROR_CONFIG,
                 "write hf://ORG/NAME");
}

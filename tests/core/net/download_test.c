// Tests of downloads, against a server of the test's own on the loopback interface.
#include "core/net/download.h"
#include "core/net/libraries.h"
#include "tests/support/data.h"
#include "tests/support/server.h"

#include <stdlib.h>

#define ABC_SHA256 "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"

static const struct {
    const char *replies[3]; // one per connection
    const char *words;      // of the error, if there is one
} exchanges[] = {
    {{REPLY("200 OK", 3, "abc")}},
    {{REPLY("302 Found\r\nLocation: /elsewhere", 0, ""), REPLY("200 OK", 3, "abc")}},
    {{REPLY("200 OK", 3, "abd")}, "is not the expected file: its SHA-256 is a52d159f"},
    {{REPLY("503 Busy", 0, ""), REPLY("200 OK", 3, "abc")}},
    {{REPLY("200 OK", 3, "ab"), REPLY("200 OK", 3, "abc")}},
    {{REPLY("200 OK", 3, "ab")}, "cannot download http://127.0.0.1"},
    {{REPLY("404 Not Found", 3, "abc")}, "404"},
    {{""}, "save it as cache/set/a.gz"},
};

TEST_EACH(a_download_appears_only_when_whole_and_right, exchanges) {
    setenv("KILN_RETRIES", "1", true);
    Server *server = server_start(exchanges[_i].replies);
    const char *url = path_join(test_arena, server->url, "a.gz");
    bool done = download(url, ABC_SHA256, "cache/set/a.gz", test_error);
    server_stop(server);
    if (exchanges[_i].words) {
        ASSERT_FAILS(done, ERROR_DATA, exchanges[_i].words);
    } else {
        ASSERT_OK(done);
        ck_assert_str_eq((const char *)test_read("cache/set/a.gz").data, "abc");
    }
    ck_assert_int_eq(folder_list(test_arena, "cache/set").count, done);
}

TEST(a_download_needs_a_known_scheme) {
    ASSERT_FAILS(download("/no/scheme", ABC_SHA256, "a", test_error), ERROR_DATA,
                 "not an https, http or file URL");
}

TEST(every_library_tells_its_version) {
    LibraryStatuses libraries = io_library_statuses(test_arena);
    ck_assert_int_gt(libraries.count, 0);
    for (int i = 0; i < libraries.count; i++) {
        const char *version = libraries.items[i].version;
        ck_assert_msg(version && strchr(version, '.'), "%s has none", libraries.items[i].name);
    }
}

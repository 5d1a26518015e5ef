// Tests of downloads, against a server of the test's own on the loopback interface.
#include "core/base/system.h"
#include "core/net/download.h"
#include "core/net/libraries.h"
#include "tests/support/data.h"

#include <netinet/in.h>
#include <stdlib.h>
#include <unistd.h>

#define ABC_SHA256 "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
#define REPLY(status, length, body) \
    "HTTP/1.1 " status "\r\nConnection: close\r\nContent-Length: " #length "\r\n\r\n" body

static const struct {
    const char *replies[3]; // one per connection
    const char *words;      // of the error, if there is one
} exchanges[] = {
    {{REPLY("200 OK", 3, "abc")}},
    {{REPLY("302 Found\r\nLocation: /elsewhere", 0, ""), REPLY("200 OK", 3, "abc")}},
    {{REPLY("200 OK", 3, "abd")}, "is not the expected file: its SHA-256 is a52d159f"},
    {{REPLY("200 OK", 3, "ab")}, "cannot download http://127.0.0.1"},
    {{REPLY("404 Not Found", 3, "abc")}, "404"},
    {{""}, "save it as cache/set/a.gz"},
};

typedef struct {
    int listener;
    const char *const *replies;
} Server;

static void *serve(void *context) {
    const Server *server = context;
    for (const char *const *reply = server->replies; *reply; reply++) {
        int connection = accept(server->listener, NULL, NULL);
        char request[4096] = "";
        size_t size = 0;
        while (!strstr(request, "\r\n\r\n") && read(connection, request + size, 1) == 1)
            size++;
        descriptor_write(connection, *reply, strlen(*reply));
        close(connection);
    }
    return NULL;
}

// Returns the free port that it took.
static int start_listening(Server *server) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    server->listener = socket(AF_INET, SOCK_STREAM, 0);
    ck_assert(bind(server->listener, (struct sockaddr *)&address, size) == 0 &&
              listen(server->listener, 1) == 0 &&
              getsockname(server->listener, (struct sockaddr *)&address, &size) == 0);
    return ntohs(address.sin_port);
}

TEST_EACH(a_download_appears_only_when_whole_and_right, exchanges) {
    setenv("no_proxy", "*", 1);
    Server server = {.replies = exchanges[_i].replies};
    const char *url = str_format(test_arena, "http://127.0.0.1:%d/a.gz", start_listening(&server));
    pthread_t thread;
    ASSERT_OK(thread_start(&thread, serve, &server, test_error));
    bool done = download(url, ABC_SHA256, "cache/set/a.gz", test_error);
    shutdown(server.listener, SHUT_RDWR);
    pthread_join(thread, NULL);
    close(server.listener);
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

// Serves on a thread.
#include "tests/support/server.h"

#include "core/base/file.h"
#include "core/base/system.h"

#include <netinet/in.h>
#include <stdlib.h>
#include <unistd.h>

static void *serve(void *context) {
    Server *server = context;
    size_t size = 0;
    for (const char *const *reply = server->replies; *reply; reply++) {
        int connection = accept(server->listener, NULL, NULL);
        if (connection < 0) break;
        const char *request = server->requests + size;
        while (!strstr(request, "\r\n\r\n") && size + 1 < sizeof server->requests &&
               read(connection, server->requests + size, 1) == 1)
            size++;
        descriptor_write(connection, *reply, strlen(*reply));
        close(connection);
    }
    shutdown(server->listener, SHUT_RDWR);
    return NULL;
}

Server *server_start(const char *const *replies) {
    setenv("no_proxy", "*", 1);
    Server *server = NEW(test_arena, Server);
    *server = (Server){.replies = replies, .listener = socket(AF_INET, SOCK_STREAM, 0)};
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    ck_assert(bind(server->listener, (struct sockaddr *)&address, size) == 0 &&
              listen(server->listener, 1) == 0 &&
              getsockname(server->listener, (struct sockaddr *)&address, &size) == 0);
    server->url = str_format(test_arena, "http://127.0.0.1:%d", ntohs(address.sin_port));
    ASSERT_OK(thread_start(&server->thread, serve, server, test_error));
    return server;
}

void server_stop(Server *server) {
    shutdown(server->listener, SHUT_RDWR);
    pthread_join(server->thread, NULL);
    close(server->listener);
}

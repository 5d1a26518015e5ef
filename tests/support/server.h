// A web server of the test's own on the loopback interface, which gives prepared replies.
#pragma once

#include "tests/support/test.h"

#include <pthread.h>

#define REPLY(status, length, body) \
    "HTTP/1.1 " status "\r\nConnection: close\r\nContent-Length: " #length "\r\n\r\n" body

typedef struct {
    const char *url; // without a slash at its end
    const char *const *replies;
    char requests[8192]; // all that it was sent; read it after server_stop
    int listener;
    pthread_t thread;
} Server;

// Gives one reply to each connection, up to a NULL, and refuses any later ones.
Server *server_start(const char *const *replies);
void server_stop(Server *server);

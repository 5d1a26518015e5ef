// Addresses of the form tcp://HOST:PORT, and whether they lead off this machine.
#pragma once

#include "core/base/str.h"

typedef struct {
    const char *text; // as ZeroMQ takes it
    // By its text alone, since a name could come to mean another machine: 127.x.x.x, [::1], or
    // localhost, which is taken as 127.0.0.1.
    bool is_loopback;
} TcpAddress;

// For one that is `to_listen` on, the host may be `*` for all interfaces, and the port `*` for a
// free one. False if the text has another form.
bool tcp_address_parse(Arena *arena, const char *text, bool to_listen, TcpAddress *address);

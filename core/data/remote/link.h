// A client's way to its data server, which outlasts the server's restarts. Many threads may ask at
// once, and each gets a connection of its own.
#pragma once

#include "core/data/remote/message.h"
#include "core/net/tcp_address.h"

// Names the file of the client's keys. It is no field, so that no run folder knows of it.
#define KEY_FILE_VARIABLE "KILN_KEY_FILE"

typedef struct Link Link;

// Contacts nothing yet. `timeout` is in seconds for each answer, or 0 for none. An address that is
// not loopback needs keys.
Link *link_open(Arena *arena, TcpAddress address, double timeout, Error *error);
// "the data server at tcp://..."
const char *link_name(const Link *link);

// Sends the request, again on each new connection, and waits for a reply that answers it. That
// lasts until `arena` is freed, which must be soon. `is_unwanted` may be NULL.
//
// A signal, an unwanted reply and a server that stays away are ERROR_STOPPED. The server's own
// failures, a malformed reply, and data other than that of the first reply are ERROR_DATA. Once the
// server has stayed away or changed, every call fails at once.
bool link_ask(Link *link, Arena *arena, Message request, const atomic_bool *is_unwanted,
              Message *reply, Error *error);

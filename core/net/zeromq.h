// A client that sends requests over ZeroMQ and waits for their replies. The library is loaded on
// first use.
#pragma once

#include "core/base/file.h"

typedef LIST(Bytes) FrameList;
typedef struct Requester Requester;

// NULL if the library is not installed.
const char *zeromq_version(Arena *arena);

// Nobody need be listening yet. Failures are ERROR_CONFIG for the address, else ERROR_RUN.
Requester *requester_open(Arena *arena, const char *address, Error *error);
bool requester_send(Requester *self, FrameList request, Error *error);

typedef enum { REPLY_PENDING, REPLY_ARRIVED, PEER_LOST } ReplyStatus;

// Waits at most that long. The reply lasts until the next one arrives.
ReplyStatus requester_receive(Requester *self, double seconds, FrameList *reply);
// Whether a peer has ever answered at the address.
bool requester_has_met_peer(const Requester *self);

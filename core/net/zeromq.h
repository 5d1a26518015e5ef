// A client that sends requests over ZeroMQ and waits for their replies. The library is loaded on
// first use.
#pragma once

#include "core/net/curve_keys.h"

typedef LIST(Bytes) FrameList;
typedef struct Requester Requester;

// NULL if the library is not installed.
const char *zeromq_version(Arena *arena);

typedef struct {
    const ClientKeys *keys; // optional: to encrypt, and for each end to prove who it is
    int64_t largest_frame;  // optional: one of more bytes ends the connection
} RequesterOptions;

// Nobody need be listening yet. Failures are ERROR_CONFIG for the address, else ERROR_RUN.
Requester *requester_open(Arena *arena, const char *address, RequesterOptions options,
                          Error *error);
bool requester_send(Requester *self, FrameList request, Error *error);

typedef enum {
    REPLY_PENDING,
    REPLY_ARRIVED,
    PEER_LOST,
    TURNED_AWAY, // something listens there, but the handshake has failed, as with the wrong keys
} ReplyStatus;

// Waits at most that long. The reply lasts until the next one arrives.
ReplyStatus requester_receive(Requester *self, double seconds, FrameList *reply);
// Whether a peer has ever answered at the address.
bool requester_has_met_peer(const Requester *self);

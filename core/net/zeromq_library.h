// The functions of libzmq, which is loaded on first use; private to core/net.
#pragma once

#include "core/net/zeromq.h"

#include <zmq.h>

// clang-format off
#define EACH_ZMQ_FUNCTION(X) \
    X(version) X(strerror) X(ctx_new) X(ctx_term) X(socket) X(close) X(setsockopt) X(getsockopt) \
    X(bind) X(connect) X(socket_monitor) X(poll) X(send) X(recv) X(msg_init) X(msg_recv) \
    X(msg_more) X(msg_data) X(msg_size) X(msg_close) X(curve_keypair) X(curve_public) \
    X(z85_encode) X(z85_decode)
// clang-format on

typedef struct {
#define DECLARE_ZMQ_FUNCTION(name) __typeof__(zmq_##name) *(name);
    EACH_ZMQ_FUNCTION(DECLARE_ZMQ_FUNCTION)
} ZeromqLibrary;

// Filled once zeromq_load has succeeded.
extern ZeromqLibrary zmq;

bool zeromq_load(Error *error);

bool socket_set(void *socket, int option, int value);
bool socket_set_key(void *socket, int option, const CurveKey *key);
// What both ends of a connection set: heartbeats, no lingering, IPv6 if the address is one, and the
// size past which a frame ends the connection, unless that is 0.
bool socket_prepare(void *socket, const char *address, int64_t largest_frame);
// Never waits. On failure, `errno` says why.
bool socket_send(void *socket, FrameList frames);

enum { MOST_FRAMES = 128 };

// Holds the last message that a socket has received.
typedef struct {
    zmq_msg_t messages[MOST_FRAMES];
    Bytes frames[MOST_FRAMES];
} Inbox;

Inbox *inbox_new(Arena *arena);
// False if no message is waiting. Frames past the last that fits take its place.
bool inbox_take(Inbox *inbox, void *socket, FrameList *frames);

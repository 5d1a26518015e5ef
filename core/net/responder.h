// A server that takes requests over ZeroMQ from any number of Requesters, and answers them in any
// order. One thread uses it, apart from responder_wake.
#pragma once

#include "core/net/zeromq.h"

typedef struct Responder Responder;

typedef struct {
    const ServerKeys *keys; // optional: encrypts, and admits only the clients that they list
    int64_t largest_frame;  // one of more bytes ends its connection
} ResponderOptions;

// Listens until the arena is freed. Failures are ERROR_RUN.
Responder *responder_open(Arena *arena, const char *address, ResponderOptions options,
                          Error *error);
// With the port that a `*` has come to.
const char *responder_address(const Responder *self);

// Returns after that long, when it is woken, or, if it `wants_requests`, when one has come. Clients
// are admitted meanwhile.
void responder_wait(Responder *self, double seconds, bool wants_requests);
// For any thread.
void responder_wake(Responder *self);

typedef struct {
    Bytes sender;
    Bytes content; // empty unless the request is one frame
} Letter;

// False if no request is waiting. The letter lasts until the next call.
bool responder_take(Responder *self, Letter *letter);
// Never waits: a reply to a client that has gone, or that does not read, is dropped.
void responder_reply(Responder *self, Bytes sender, Bytes reply);

// A REQ socket, and a monitor that tells when its peer comes and goes.
#include "core/net/zeromq_library.h"

#include <errno.h>

enum {
    FAILED_HANDSHAKE = ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL | ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL |
                       ZMQ_EVENT_HANDSHAKE_FAILED_AUTH,
    WATCHED_EVENTS = ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_DISCONNECTED | FAILED_HANDSHAKE,
};

struct Requester {
    void *context, *socket, *monitor;
    bool has_met_peer, has_lost_peer, was_turned_away;
    Inbox *inbox;
};

static void close_requester(void *resource) {
    Requester *self = resource;
    if (self->socket) zmq.socket_monitor(self->socket, NULL, 0);
    zmq.close(self->monitor);
    zmq.close(self->socket);
    zmq.ctx_term(self->context);
}

static bool use_keys(void *socket, const ClientKeys *keys) {
    return socket_set_key(socket, ZMQ_CURVE_SERVERKEY, &keys->server) &&
           socket_set_key(socket, ZMQ_CURVE_PUBLICKEY, &keys->public) &&
           socket_set_key(socket, ZMQ_CURVE_SECRETKEY, &keys->secret);
}

static bool open_sockets(Requester *self, const char *address, RequesterOptions options) {
    static const char events[] = "inproc://events";
    return (self->context = zmq.ctx_new()) && (self->socket = zmq.socket(self->context, ZMQ_REQ)) &&
           (self->monitor = zmq.socket(self->context, ZMQ_PAIR)) &&
           socket_prepare(self->socket, address, options.largest_frame) &&
           (!options.keys || use_keys(self->socket, options.keys)) &&
           zmq.socket_monitor(self->socket, events, WATCHED_EVENTS) == 0 &&
           zmq.connect(self->monitor, events) == 0;
}

Requester *requester_open(Arena *arena, const char *address, RequesterOptions options,
                          Error *error) {
    if (!zeromq_load(error)) return NULL;
    Requester *self = NEW(arena, Requester);
    arena_defer(arena, close_requester, self);
    self->inbox = inbox_new(arena);
    if (!open_sockets(self, address, options)) {
        fail(error, ERROR_RUN, "cannot open a socket: %s", zmq.strerror(errno));
    } else if (zmq.connect(self->socket, address) != 0) {
        fail(error, ERROR_CONFIG, "%s is no address", address);
        error_hint(error, "write tcp://HOST:PORT or ipc://PATH");
    }
    return failed(error) ? NULL : self;
}

bool requester_send(Requester *self, FrameList request, Error *error) {
    return socket_send(self->socket, request) ||
           fail(error, ERROR_RUN, "cannot send: %s", zmq.strerror(errno));
}

// An event is a frame that starts with its number, and then one with the address.
static void take_events(Requester *self) {
    uint16_t event;
    while (zmq.recv(self->monitor, &event, sizeof event, ZMQ_DONTWAIT) >= 0) {
        zmq.recv(self->monitor, NULL, 0, 0);
        self->has_met_peer |= event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED;
        self->has_lost_peer |= event == ZMQ_EVENT_DISCONNECTED && self->has_met_peer;
        self->was_turned_away |= (event & FAILED_HANDSHAKE) != 0;
    }
}

ReplyStatus requester_receive(Requester *self, double seconds, FrameList *reply) {
    zmq_pollitem_t items[] = {{self->socket, .events = ZMQ_POLLIN},
                              {self->monitor, .events = ZMQ_POLLIN}};
    zmq.poll(items, COUNT_OF(items), (long)(1000 * seconds));
    if (items[1].revents) take_events(self);
    return inbox_take(self->inbox, self->socket, reply)   ? REPLY_ARRIVED
           : self->has_lost_peer                          ? PEER_LOST
           : self->was_turned_away && !self->has_met_peer ? TURNED_AWAY
                                                          : REPLY_PENDING;
}

bool requester_has_met_peer(const Requester *self) {
    return self->has_met_peer;
}

// A REQ socket, and a monitor that tells when its peer comes and goes.
#include "core/net/zeromq.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <zmq.h>

// clang-format off
#define EACH_FUNCTION(X) \
    X(version) X(strerror) X(ctx_new) X(ctx_term) X(socket) X(close) X(setsockopt) X(connect) \
    X(socket_monitor) X(poll) X(send) X(recv) X(msg_init) X(msg_recv) X(msg_more) X(msg_data) \
    X(msg_size) X(msg_close)
// clang-format on

enum { MOST_FRAMES = 128, HEARTBEAT_MS = 5000, SILENCE_MS = 60000 };

static struct {
#define DECLARE(name) __typeof__(zmq_##name) *(name);
    EACH_FUNCTION(DECLARE)
    bool is_loaded;
} zmq;

static void load_once(void) {
    void *handle = dlopen("libzmq.so.5", RTLD_NOW | RTLD_LOCAL);
    if (!handle) return;
#define LOAD(name) \
    if (!(zmq.name = (__typeof__(zmq.name))dlsym(handle, "zmq_" #name))) return;
    EACH_FUNCTION(LOAD)
    zmq.is_loaded = true;
}

static bool load(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_once);
    return zmq.is_loaded;
}

const char *zeromq_version(Arena *arena) {
    int major, minor, patch;
    if (!load()) return NULL;
    zmq.version(&major, &minor, &patch);
    return str_format(arena, "%d.%d.%d", major, minor, patch);
}

struct Requester {
    void *context, *socket, *monitor;
    bool has_met_peer, has_lost_peer;
    zmq_msg_t messages[MOST_FRAMES];
    Bytes frames[MOST_FRAMES];
};

static void close_requester(void *resource) {
    Requester *self = resource;
    for (int i = 0; i < MOST_FRAMES; i++)
        zmq.msg_close(&self->messages[i]);
    if (self->socket) zmq.socket_monitor(self->socket, NULL, 0);
    zmq.close(self->monitor);
    zmq.close(self->socket);
    zmq.ctx_term(self->context);
}

static bool set_option(void *socket, int option, int value) {
    return zmq.setsockopt(socket, option, &value, sizeof value) == 0;
}

// The peer's library answers heartbeats even while its program is busy.
static bool open_sockets(Requester *self) {
    static const char events[] = "inproc://events";
    return (self->context = zmq.ctx_new()) && (self->socket = zmq.socket(self->context, ZMQ_REQ)) &&
           (self->monitor = zmq.socket(self->context, ZMQ_PAIR)) &&
           set_option(self->socket, ZMQ_LINGER, 0) &&
           set_option(self->socket, ZMQ_HEARTBEAT_IVL, HEARTBEAT_MS) &&
           set_option(self->socket, ZMQ_HEARTBEAT_TIMEOUT, SILENCE_MS) &&
           zmq.socket_monitor(self->socket, events,
                              ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_DISCONNECTED) == 0 &&
           zmq.connect(self->monitor, events) == 0;
}

Requester *requester_open(Arena *arena, const char *address, Error *error) {
    if (!load()) {
        fail(error, ERROR_RUN, "ZeroMQ is not installed");
        error_hint(error, "install Debian's libzmq5, or your system's libzmq.so.5");
        return NULL;
    }
    Requester *self = NEW(arena, Requester);
    for (int i = 0; i < MOST_FRAMES; i++)
        zmq.msg_init(&self->messages[i]);
    arena_defer(arena, close_requester, self);
    if (!open_sockets(self)) {
        fail(error, ERROR_RUN, "cannot open a socket: %s", zmq.strerror(errno));
    } else if (zmq.connect(self->socket, address) != 0) {
        fail(error, ERROR_CONFIG, "%s is no address", address);
        error_hint(error, "write tcp://HOST:PORT or ipc://PATH");
    }
    return failed(error) ? NULL : self;
}

bool requester_send(Requester *self, FrameList request, Error *error) {
    for (int i = 0; i < request.count; i++) {
        int flags = ZMQ_DONTWAIT | (i + 1 < request.count ? ZMQ_SNDMORE : 0), sent;
        do
            sent = zmq.send(self->socket, request.items[i].data, request.items[i].size, flags);
        while (sent < 0 && errno == EINTR);
        if (sent < 0) return fail(error, ERROR_RUN, "cannot send: %s", zmq.strerror(errno));
    }
    return true;
}

// An event is a frame that starts with its number, and then one with the address.
static void take_events(Requester *self) {
    uint16_t event;
    while (zmq.recv(self->monitor, &event, sizeof event, ZMQ_DONTWAIT) >= 0) {
        zmq.recv(self->monitor, NULL, 0, 0);
        self->has_met_peer |= event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED;
        self->has_lost_peer |= event == ZMQ_EVENT_DISCONNECTED && self->has_met_peer;
    }
}

// Frames past the last that fits take its place.
static bool take_reply(Requester *self, FrameList *reply) {
    *reply = (FrameList){self->frames};
    for (bool has_more = true; has_more;) {
        int index = (int)min_i64(reply->count, MOST_FRAMES - 1);
        zmq_msg_t *message = &self->messages[index];
        if (zmq.msg_recv(message, self->socket, ZMQ_DONTWAIT) < 0) {
            if (errno == EINTR) continue;
            return false;
        }
        self->frames[index] = (Bytes){zmq.msg_data(message), zmq.msg_size(message)};
        reply->count = index + 1;
        has_more = zmq.msg_more(message);
    }
    return true;
}

ReplyStatus requester_receive(Requester *self, double seconds, FrameList *reply) {
    zmq_pollitem_t items[] = {{self->socket, .events = ZMQ_POLLIN},
                              {self->monitor, .events = ZMQ_POLLIN}};
    zmq.poll(items, COUNT_OF(items), (long)(1000 * seconds));
    if (items[1].revents) take_events(self);
    return take_reply(self, reply) ? REPLY_ARRIVED
           : self->has_lost_peer   ? PEER_LOST
                                   : REPLY_PENDING;
}

bool requester_has_met_peer(const Requester *self) {
    return self->has_met_peer;
}

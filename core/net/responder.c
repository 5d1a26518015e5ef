// A ROUTER socket, and the doorman that libzmq asks about each client's key (ZAP, its RFC 27).
#include "core/net/responder.h"

#include "core/base/log.h"
#include "core/base/process.h"
#include "core/base/system.h"
#include "core/base/utf8.h"
#include "core/net/zeromq_library.h"

#include <errno.h>
#include <sys/eventfd.h>

// A Requester has one request open, so only another kind of client fills its queue.
enum { MOST_QUEUED = 32, SECONDS_BETWEEN_WARNINGS = 10 };

// The frames of a question to the doorman.
enum { ZAP_VERSION, ZAP_ID, ZAP_DOMAIN, ZAP_HOST, ZAP_NAME, ZAP_MECHANISM, ZAP_KEY, ZAP_FRAMES };

struct Responder {
    const ServerKeys *keys;
    void *context, *socket, *doorman;
    int bell; // an eventfd
    Inbox *requests, *questions;
    char address[256];
    double next_warning;
};

static void close_responder(void *resource) {
    Responder *self = resource;
    zmq.close(self->socket);
    zmq.close(self->doorman);
    zmq.ctx_term(self->context);
}

static bool use_keys(Responder *self) {
    return socket_set(self->socket, ZMQ_CURVE_SERVER, 1) &&
           socket_set_key(self->socket, ZMQ_CURVE_SECRETKEY, &self->keys->secret);
}

// The doorman comes first: while there is none, libzmq admits every client.
static bool open_sockets(Responder *self, const char *address, int64_t largest_frame) {
    return (self->context = zmq.ctx_new()) &&
           (self->doorman = zmq.socket(self->context, ZMQ_REP)) &&
           socket_set(self->doorman, ZMQ_LINGER, 0) &&
           zmq.bind(self->doorman, "inproc://zeromq.zap.01") == 0 &&
           (self->socket = zmq.socket(self->context, ZMQ_ROUTER)) &&
           socket_prepare(self->socket, address, largest_frame) &&
           socket_set(self->socket, ZMQ_SNDHWM, MOST_QUEUED) &&
           socket_set(self->socket, ZMQ_RCVHWM, MOST_QUEUED) && (!self->keys || use_keys(self));
}

Responder *responder_open(Arena *arena, const char *address, ResponderOptions options,
                          Error *error) {
    if (!zeromq_load(error)) return NULL;
    Responder *self = NEW(arena, Responder);
    self->keys = options.keys;
    arena_defer(arena, close_responder, self);
    self->requests = inbox_new(arena);
    self->questions = inbox_new(arena);
    self->bell = descriptor_own(arena, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (self->bell < 0 || !open_sockets(self, address, options.largest_frame) ||
        zmq.bind(self->socket, address) != 0 ||
        zmq.getsockopt(self->socket, ZMQ_LAST_ENDPOINT, self->address,
                       &(size_t){sizeof self->address}) != 0) {
        fail(error, ERROR_RUN, "cannot listen at %s: %s", address, zmq.strerror(errno));
        return NULL;
    }
    return self;
}

const char *responder_address(const Responder *self) {
    return self->address;
}

// By now the client has proved that it has the secret half of that key.
static bool admits(const Responder *self, Bytes key) {
    CurveKey given;
    if (!self->keys || key.size != CURVE_KEY_BYTES) return false;
    zmq.z85_encode(given.text, key.data, key.size);
    for (int i = 0; i < self->keys->admitted.count; i++)
        if (str_equal(self->keys->admitted.items[i].text, given.text)) return true;
    return false;
}

static void answer_the_door(Responder *self) {
    FrameList question;
    while (inbox_take(self->questions, self->doorman, &question)) {
        const Bytes *asked = question.items, nothing = bytes_of_text("");
        bool is_whole = question.count == ZAP_FRAMES;
        bool is_admitted = is_whole && admits(self, asked[ZAP_KEY]);
        Bytes verdict[] = {bytes_of_text("1.0"),
                           is_whole ? asked[ZAP_ID] : nothing,
                           bytes_of_text(is_admitted ? "200" : "400"),
                           nothing,
                           nothing,
                           nothing};
        if (is_whole && !is_admitted && system_seconds() >= self->next_warning) {
            log_warning("turned away a client at %.*s, whose key is not among those allowed",
                        (int)asked[ZAP_HOST].size, (const char *)asked[ZAP_HOST].data);
            self->next_warning = system_seconds() + SECONDS_BETWEEN_WARNINGS;
        }
        socket_send(self->doorman, (FrameList){verdict, COUNT_OF(verdict)});
    }
}

void responder_wait(Responder *self, double seconds, bool wants_requests) {
    zmq_pollitem_t items[] = {{.fd = self->bell, .events = ZMQ_POLLIN},
                              {self->doorman, .events = ZMQ_POLLIN},
                              {self->socket, .events = ZMQ_POLLIN}};
    zmq.poll(items, COUNT_OF(items) - !wants_requests, (long)(1000 * seconds));
    if (items[0].revents) eventfd_read(self->bell, &(eventfd_t){0});
    if (items[1].revents) answer_the_door(self);
}

void responder_wake(Responder *self) {
    eventfd_write(self->bell, 1);
}

// The socket puts the sender first, and a Requester an empty frame after it.
bool responder_take(Responder *self, Letter *letter) {
    FrameList frames;
    if (!inbox_take(self->requests, self->socket, &frames)) return false;
    bool is_plain = frames.count == 3 && !frames.items[1].size;
    *letter = (Letter){frames.items[0], is_plain ? frames.items[2] : bytes_of_text("")};
    return true;
}

void responder_reply(Responder *self, Bytes sender, Bytes reply) {
    Bytes frames[] = {sender, bytes_of_text(""), reply};
    socket_send(self->socket, (FrameList){frames, COUNT_OF(frames)});
}

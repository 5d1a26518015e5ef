// Loads libzmq, and wraps what all its sockets need.
#include "core/net/zeromq_library.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>

enum { HEARTBEAT_MS = 5000, SILENCE_MS = 60000 };

ZeromqLibrary zmq;
static bool is_loaded;

static void load_once(void) {
    void *handle = dlopen("libzmq.so.5", RTLD_NOW | RTLD_LOCAL);
    if (!handle) return;
#define LOAD(name) \
    if (!(zmq.name = (__typeof__(zmq.name))dlsym(handle, "zmq_" #name))) return;
    EACH_ZMQ_FUNCTION(LOAD)
    is_loaded = true;
}

bool zeromq_load(Error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_once);
    if (is_loaded) return true;
    fail(error, ERROR_RUN, "ZeroMQ is not installed");
    return error_hint(error, "install Debian's libzmq5, or your system's libzmq.so.5");
}

const char *zeromq_version(Arena *arena) {
    int major, minor, patch;
    if (!zeromq_load(NEW(arena, Error))) return NULL;
    zmq.version(&major, &minor, &patch);
    return str_format(arena, "%d.%d.%d", major, minor, patch);
}

bool socket_set(void *socket, int option, int value) {
    return zmq.setsockopt(socket, option, &value, sizeof value) == 0;
}

bool socket_set_key(void *socket, int option, const CurveKey *key) {
    return zmq.setsockopt(socket, option, key->text, sizeof key->text) == 0;
}

// The peer's library answers heartbeats even while its program is busy.
bool socket_prepare(void *socket, const char *address, int64_t largest_frame) {
    int64_t limit = largest_frame ? largest_frame : -1;
    return socket_set(socket, ZMQ_LINGER, 0) &&
           socket_set(socket, ZMQ_HEARTBEAT_IVL, HEARTBEAT_MS) &&
           socket_set(socket, ZMQ_HEARTBEAT_TIMEOUT, SILENCE_MS) &&
           socket_set(socket, ZMQ_IPV6, strchr(address, '[') != NULL) &&
           zmq.setsockopt(socket, ZMQ_MAXMSGSIZE, &limit, sizeof limit) == 0;
}

bool socket_send(void *socket, FrameList frames) {
    for (int i = 0; i < frames.count; i++) {
        int flags = ZMQ_DONTWAIT | (i + 1 < frames.count ? ZMQ_SNDMORE : 0), sent;
        do
            sent = zmq.send(socket, frames.items[i].data, frames.items[i].size, flags);
        while (sent < 0 && errno == EINTR);
        if (sent < 0) return false;
    }
    return true;
}

static void close_inbox(void *resource) {
    Inbox *inbox = resource;
    for (int i = 0; i < MOST_FRAMES; i++)
        zmq.msg_close(&inbox->messages[i]);
}

Inbox *inbox_new(Arena *arena) {
    Inbox *inbox = NEW(arena, Inbox);
    for (int i = 0; i < MOST_FRAMES; i++)
        zmq.msg_init(&inbox->messages[i]);
    arena_defer(arena, close_inbox, inbox);
    return inbox;
}

bool inbox_take(Inbox *inbox, void *socket, FrameList *frames) {
    *frames = (FrameList){inbox->frames};
    for (bool has_more = true; has_more;) {
        int index = (int)min_i64(frames->count, MOST_FRAMES - 1);
        zmq_msg_t *message = &inbox->messages[index];
        if (zmq.msg_recv(message, socket, ZMQ_DONTWAIT) < 0) {
            if (errno == EINTR) continue;
            return false;
        }
        inbox->frames[index] = (Bytes){zmq.msg_data(message), zmq.msg_size(message)};
        frames->count = index + 1;
        has_more = zmq.msg_more(message);
    }
    return true;
}

// Keeps a pool of connections, and replaces those that break.
#include "core/data/remote/link.h"

#include "core/base/log.h"
#include "core/base/system.h"
#include "core/net/zeromq.h"

#include <poll.h>
#include <stdlib.h>

// libzmq cannot tell wrong keys from a server that goes down during the handshake, but by
// repeating.
enum { GLANCE_MS = 50, MOST_REFUSALS = 4 };

// Of waiting, before the user hears of it.
static const double SECONDS_IF_ABSENT = 0.2, SECONDS_IF_SLOW = 30;

typedef struct Line Line;

struct Line {
    Link *link;
    Arena *arena;
    Requester *requester;
    Line *next;
};

struct Link {
    const char *address, *name;
    const ClientKeys *keys;
    double timeout;
    atomic_bool is_missed; // the user has been told so

    pthread_mutex_t lock; // guards the rest
    Line *idle;
    Identity identity; // empty before the first reply
    Error fatal;
};

static void close_link(void *resource) {
    for (Line *line = ((Link *)resource)->idle, *next; line; line = next) {
        next = line->next;
        arena_free(line->arena);
    }
}

Link *link_open(Arena *arena, TcpAddress address, double timeout, Error *error) {
    Link *link = NEW(arena, Link);
    *link = (Link){address.text, str_format(arena, "the data server at %s", address.text),
                   .timeout = timeout, .lock = PTHREAD_MUTEX_INITIALIZER};
    arena_defer(arena, close_link, link);
    const char *path = getenv(KEY_FILE_VARIABLE);
    if (path && *path) {
        link->keys = curve_keys_of_client(arena, path_expand(arena, path), error);
        if (!link->keys) error_context(error, KEY_FILE_VARIABLE);
    } else if (!address.is_loopback) {
        fail(error, ERROR_CONFIG, "%s is not on loopback, so it takes keys", link->name);
    }
    if (!failed(error)) return link;
    error_hint(error, "set " KEY_FILE_VARIABLE " to a client's file from `kiln data keys`");
    return NULL;
}

const char *link_name(const Link *link) {
    return link->name;
}

static Line *take_line(Link *link, Error *error) {
    pthread_mutex_lock(&link->lock);
    Line *line = link->idle;
    if (line) link->idle = line->next;
    pthread_mutex_unlock(&link->lock);
    if (line) return line;
    Arena *arena = arena_new();
    line = NEW(arena, Line);
    RequesterOptions options = {link->keys, LARGEST_REPLY};
    *line = (Line){link, arena, requester_open(arena, link->address, options, error)};
    if (line->requester) return line;
    arena_free(arena);
    return NULL;
}

static void put_back(void *resource) {
    Line *line = resource;
    Link *link = line->link;
    pthread_mutex_lock(&link->lock);
    line->next = link->idle;
    link->idle = line;
    pthread_mutex_unlock(&link->lock);
}

// The failure that ends all calls, if there is one by now. `found` may bring it.
static bool check_fatal(Link *link, const Error *found, Error *error) {
    pthread_mutex_lock(&link->lock);
    if (found && !failed(&link->fatal)) link->fatal = *found;
    if (!failed(error) && failed(&link->fatal)) *error = link->fatal;
    pthread_mutex_unlock(&link->lock);
    return !failed(error);
}

// One request's wait.
typedef struct {
    Link *link;
    const atomic_bool *is_unwanted;
    double seconds, last_glance;
    int refusals; // handshakes that have failed in a row
} Wait;

static bool has_been_answered(Link *link) {
    pthread_mutex_lock(&link->lock);
    bool has_identity = *link->identity.text;
    pthread_mutex_unlock(&link->lock);
    return has_identity;
}

static bool fail_refused(const Link *link, Error *error) {
    fail(error, ERROR_DATA, "%s turns this client away", link->name);
    return error_hint(error, link->keys ? KEY_FILE_VARIABLE
                                 " must name a client's file from the "
                                 "server's --keys folder, or be unset if it has none"
                                        : "if it has --keys, set " KEY_FILE_VARIABLE
                                          " to a client's file from that folder");
}

// Later on, a tunnel or proxy whose server is down also looks like a refusal, so that is waited
// out.
static bool may_go_on(Wait *wait, bool is_connected, Error *error) {
    Link *link = wait->link;
    double now = system_seconds();
    wait->seconds += fmin(now - wait->last_glance, 1); // time spent suspended does not count
    wait->last_glance = now;
    if (wait->is_unwanted && *wait->is_unwanted)
        return fail(error, ERROR_STOPPED, "the samples are no longer wanted");
    if (wait->refusals >= MOST_REFUSALS && !has_been_answered(link))
        return fail_refused(link, error);
    if (link->timeout && wait->seconds > link->timeout) {
        Error silence = {0};
        fail(&silence, ERROR_STOPPED, "%s has %s the %g s of dataset.timeout_sec", link->name,
             wait->refusals >= MOST_REFUSALS ? "turned this client away for" : "not answered in",
             link->timeout);
        error_hint(&silence, "see that `kiln data serve` runs there");
        return check_fatal(link, &silence, error);
    }
    if (wait->seconds > (is_connected ? SECONDS_IF_SLOW : SECONDS_IF_ABSENT) &&
        !atomic_exchange(&link->is_missed, true))
        log_info("waiting for %s", link->name);
    return check_fatal(link, NULL, error) &&
           system_check_stop("waiting for the data server", error);
}

// Anything but REPLY_ARRIVED leaves the line of no further use.
static ReplyStatus try_line(const Line *line, Wait *wait, Bytes request, FrameList *reply,
                            Error *error) {
    if (!requester_send(line->requester, (FrameList){&request, 1}, &(Error){0})) return PEER_LOST;
    ReplyStatus status;
    do
        status = requester_receive(line->requester, GLANCE_MS / 1e3, reply);
    while (status == REPLY_PENDING &&
           may_go_on(wait, requester_has_met_peer(line->requester), error));
    return status;
}

static bool exchange(Wait *wait, Arena *arena, Bytes request, FrameList *reply, Error *error) {
    for (Line *line; (line = take_line(wait->link, error));) {
        ReplyStatus status = try_line(line, wait, request, reply, error);
        if (status == REPLY_ARRIVED) {
            arena_defer(arena, put_back, line);
            return true;
        }
        arena_free(line->arena);
        wait->refusals = status == TURNED_AWAY ? wait->refusals + 1 : 0;
        if (failed(error) || !may_go_on(wait, false, error)) break;
        poll(NULL, 0, GLANCE_MS);
    }
    return false;
}

static bool check_identity(Link *link, Identity given, Error *error) {
    pthread_mutex_lock(&link->lock);
    if (!*link->identity.text) link->identity = given;
    bool is_same = str_equal(link->identity.text, given.text);
    pthread_mutex_unlock(&link->lock);
    if (is_same) return true;
    Error change = {0};
    fail(&change, ERROR_DATA, "%s has come back with other data", link->name);
    error_hint(&change, "start it with the files and the config that it had before");
    return check_fatal(link, &change, error);
}

bool link_ask(Link *link, Arena *arena, Message request, const atomic_bool *is_unwanted,
              Message *reply, Error *error) {
    Wait wait = {link, is_unwanted, .last_glance = system_seconds()};
    FrameList frames;
    if (!check_fatal(link, NULL, error) ||
        !exchange(&wait, arena, message_encode(arena, request), &frames, error))
        return false;
    if (!message_decode(frames.items[0], reply, error))
        return error_context(error, "%s", link->name);
    if (frames.count > 1 || (reply->kind != REPLY_FAILURE && !message_answers(reply, &request)))
        return fail(error, ERROR_DATA, "%s: the reply does not answer the request", link->name);
    if (!check_identity(link, reply->identity, error)) return false;
    if (atomic_exchange(&link->is_missed, false)) log_info("%s has answered", link->name);
    if (reply->kind != REPLY_FAILURE) return true;
    message_fail(reply->body, error);
    return error_context(error, "%s", link->name);
}

// Starts the bridge, and waits for its replies while watching for its end.
#include "core/data/environments/bridge.h"

#include "core/base/log.h"
#include "core/base/process.h"
#include "core/base/system.h"
#include "core/base/utf8.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

enum { GLANCE_MS = 100, SECONDS_BEFORE_NEWS = 2 };

struct Bridge {
    BridgeOptions options;
    const char *name; // in messages
    Process *process; // NULL if it was running already
    Requester *requester;
};

static bool may_wait(const Bridge *bridge, double since, Error *error) {
    double timeout = bridge->options.timeout;
    if (bridge->process && process_wait(bridge->process, 0))
        return fail(error, ERROR_STOPPED, "%s %s", bridge->name,
                    process_fate(bridge->process).text);
    if (timeout && system_seconds() - since > timeout)
        return fail(error, ERROR_STOPPED, "%s has not answered in the %g s of dataset.timeout_sec",
                    bridge->name, timeout);
    return system_check_stop("waiting for the environment", error);
}

// Its standard input is a socket: it writes its address there, and exits when that closes, so it
// does not outlive a kiln that is killed. What an environment prints goes to standard error.
static const char *start(Arena *arena, Bridge *bridge, Error *error) {
    BridgeOptions options = bridge->options;
    const char *arguments[] = {
        options.python, "-c",           bridge_source, "--child",  "--bind", "tcp://127.0.0.1:*",
        "--kwargs",     options.kwargs, "--",          options.id, NULL};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        fail_errno(error, ERROR_RUN, "cannot start the bridge");
        return NULL;
    }
    struct pollfd own = {descriptor_own(arena, ends[0]), POLLIN};
    bridge->process = process_start(arena, arguments, ends[1], STDERR_FILENO, error);
    close(ends[1]);
    char address[256];
    for (double began = system_seconds(); bridge->process && may_wait(bridge, began, error);) {
        if (poll(&own, 1, GLANCE_MS) <= 0) continue;
        ssize_t length = read(own.fd, address, sizeof address);
        if (length > 0) return str_copy_n(arena, address, (size_t)length);
        process_wait(bridge->process, GLANCE_MS / 1e3);
    }
    error_hint(error,
               "dataset.python, or KILN_PYTHON, names a Python that has gymnasium and pyzmq");
    return NULL;
}

Bridge *bridge_open(Arena *arena, BridgeOptions options, Error *error) {
    Bridge *bridge = NEW(arena, Bridge);
    *bridge =
        (Bridge){options, options.address ? str_format(arena, "the bridge at %s", options.address)
                                          : str_format(arena, "the bridge to %s", options.id)};
    const char *address = options.address ? options.address : start(arena, bridge, error);
    if (address) bridge->requester = requester_open(arena, address, (RequesterOptions){0}, error);
    return bridge->requester ? bridge : NULL;
}

static bool await_reply(const Bridge *bridge, FrameList *reply, Error *error) {
    bool has_told = bridge->process;
    for (double began = system_seconds();;) {
        ReplyStatus status = requester_receive(bridge->requester, GLANCE_MS / 1e3, reply);
        if (status == REPLY_ARRIVED) return true;
        if (status == PEER_LOST && !(bridge->process && process_wait(bridge->process, 1)))
            return fail(error, ERROR_STOPPED, "the connection to %s is lost", bridge->name);
        if (!may_wait(bridge, began, error)) return false;
        if (has_told || requester_has_met_peer(bridge->requester) ||
            system_seconds() - began < SECONDS_BEFORE_NEWS)
            continue;
        log_info("waiting for %s; `kiln help bridge` says how to start one", bridge->name);
        has_told = true;
    }
}

const json_t *bridge_call(Bridge *bridge, Arena *arena, json_t *header, Bytes data,
                          FrameList *frames, Error *error) {
    json_object_set_new(header, "protocol", json_integer(BRIDGE_PROTOCOL));
    Bytes request[] = {bytes_of_text(json_line(arena, json_own(arena, header))), data};
    FrameList reply;
    if (!requester_send(bridge->requester, (FrameList){request, data.size ? 2 : 1}, error) ||
        !await_reply(bridge, &reply, error))
        return NULL;
    const json_t *answer = json_parse(arena, reply.items[0], bridge->name, error);
    const char *problem = json_string_value(json_object_get(answer, "error"));
    if (problem) fail(error, ERROR_DATA, "%s: %s", bridge->name, problem);
    *frames = (FrameList){reply.items + 1, reply.count - 1};
    return failed(error) ? NULL : answer;
}

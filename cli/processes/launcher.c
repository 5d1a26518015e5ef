// Starts the ranks, on the hosts that answer, until the run has ended.
#include "cli/processes/launcher.h"

#include "backends/mpi/mpi.h"
#include "cli/display/table.h"
#include "cli/display/terminal.h"
#include "cli/processes/mpirun.h"
#include "cli/processes/signals.h"
#include "core/base/log.h"
#include "core/base/secrets.h"
#include "core/train/run/summary.h"

#include <fnmatch.h>
#include <stdlib.h>

enum { MOST_RANKS_ON_A_HOST = 1024 };

typedef struct {
    HostList hosts;
    int64_t restarts;
} Wishes;

bool launcher_is_wanted(const Invocation *call) {
    const char *count = option_value(call, "nproc");
    return (count && !str_equal(count, "1")) || option_given(call, "hosts") ||
           option_given(call, "max-restarts") || option_given(call, "env");
}

static bool read_hosts(const Invocation *call, int usual, HostList *hosts, Error *error) {
    char *rest = str_copy(call->arena, option_value(call, "hosts"));
    for (char *entry; (entry = strsep(&rest, ","));) {
        if (fnmatch("[[:alnum:]]*([[:alnum:]._@-])?(:[1-9]?([0-9])?([0-9]))", entry,
                    FNM_EXTMATCH)) {
            fail(error, ERROR_CONFIG, "--hosts: \"%s\" is not of the form HOST or HOST:RANKS",
                 entry);
            return error_hint(error, "separate them by commas, as in --hosts node1:8,node2:4");
        }
        const char *name = strsep(&entry, ":");
        PUSH(call->arena, hosts, (Host){name, entry ? (int)strtol(entry, NULL, 10) : usual});
    }
    return true;
}

static bool read_wishes(const Invocation *call, Wishes *wishes, Error *error) {
    const char *restarts = option_value(call, "max-restarts");
    int64_t count;
    *wishes = (Wishes){0};
    if (!option_count(call, "nproc", 1, MOST_RANKS_ON_A_HOST, &count, error) ||
        (restarts && !str_equal(restarts, "0") &&
         !option_count(call, "max-restarts", 0, 1000000, &wishes->restarts, error)))
        return false;
    if (option_given(call, "hosts")) return read_hosts(call, (int)count, &wishes->hosts, error);
    PUSH(call->arena, &wishes->hosts, (Host){NULL, (int)count});
    return refuse_options(call, (const char *[]){"env", NULL},
                          "ranks on this machine get all variables", error);
}

bool launcher_check(const Invocation *call, Error *error) {
    if (mpi_launched_count() < 2)
        return read_wishes(call, &(Wishes){0}, error) && mpi_check(call->arena, error);
    fail(error, ERROR_CONFIG, "mpirun or srun has started the ranks already");
    return error_hint(error, "leave out --nproc, --hosts and --max-restarts");
}

// With the call's options of those names.
static StringList arguments_with(const Invocation *call, const char *const *names) {
    StringList arguments = {0};
    PUSH(call->arena, &arguments, "train");
    for (; *names; names++) {
        StringList values = option_values(call, *names);
        for (int i = 0; i < values.count; i++)
            PUSH(call->arena, &arguments,
                 str_format(call->arena, "--%s%s%s", *names, *values.items[i] ? "=" : "",
                            values.items[i]));
    }
    return arguments;
}

static void add_words(Arena *arena, StringList *arguments, StringList words) {
    for (int i = 0; i < words.count; i++)
        PUSH(arena, arguments, words.items[i]);
}

static StringList resuming(const Invocation *call, const char *folder, StringList overrides) {
    StringList arguments = arguments_with(call, (const char *[]){"config-dir", "json", NULL});
    PUSH(call->arena, &arguments, "--trust");
    PUSH(call->arena, &arguments, str_format(call->arena, "--resume=%s", folder));
    add_words(call->arena, &arguments, overrides);
    return arguments;
}

// One that was away at the last restart may be back.
static HostList hosts_that_answer(const Invocation *call, HostList all,
                                  const volatile sig_atomic_t *stop) {
    HostList answering = {0};
    for (const Host *host = all.items; host < all.items + all.count && !*stop; host++)
        if (!host->name || mpirun_reaches(call, *host, stop))
            PUSH(call->arena, &answering, *host);
        else
            log_warning("kiln does not start on %s, so the run goes on without that host",
                        host->name);
    return answering;
}

// The leader could not say so itself.
static void mark(const char *path, RunStatus status) {
    Arena *arena = arena_new();
    const RunFolder *folder = path && summary_status(path) == RUN_RUNNING
                                  ? run_folder_lock(arena, path, &(Error){0})
                                  : NULL;
    if (folder) summary_set_status(folder, status, &(Error){0});
    arena_free(arena);
}

static bool give_up(const Invocation *call, const LaunchAttempt *last, const char *folder,
                    bool was_stopped, Error *error) {
    mark(folder, RUN_FAILED);
    if (!folder && was_stopped)
        return fail(error, ERROR_STOPPED, "stopped before the run had begun");
    fail(error, ERROR_RUN, last->has_joined ? "a rank was lost" : "the ranks did not start");
    if (folder)
        error_hint(
            error, "continue from the last checkpoint, if any, with kiln train --resume=%s%s",
            shell_word(call->arena, folder),
            option_given(call, "max-restarts") ? "" : "; --max-restarts N does that by itself");
    if (!last->has_joined && option_given(call, "hosts"))
        error_hint(error,
                   "each host needs Open MPI, kiln at the same path, and ssh without a password");
    return false;
}

static void tell_of_loss(const Invocation *call, const LaunchAttempt *attempt) {
    int length = (int)strlen(attempt->obituary);
    if (attempt->folder) terminal_copy_to(path_join(call->arena, attempt->folder, RUN_LOG));
    if (terminal_width()) terminal_show(" "); // over the leader's bar
    terminal_show("");
    if (length) log_warning("%.*s", length - 1, attempt->obituary);
}

// Ranks that do not even start are tried again only if that leaves out a host.
static bool supervise(Invocation *call, StringList arguments, Error *error) {
    const volatile sig_atomic_t *stop = signals_request_stop();
    Wishes wishes;
    if (!read_wishes(call, &wishes, error)) return false;
    const char *folder = NULL;
    HostList hosts = wishes.hosts;
    LaunchAttempt attempt = {0};
    for (int64_t restart = 1; hosts.count && !*stop; restart++) {
        if (!mpirun_train(call, hosts, arguments, stop, &attempt, error)) return false;
        call->exit_code = attempt.exit_code;
        if (attempt.has_ended) return true;
        if (attempt.folder) arguments = resuming(call, folder = attempt.folder, (StringList){0});
        if (attempt.has_joined || !*stop) tell_of_loss(call, &attempt);
        if (restart > wishes.restarts || *stop) break;
        int before = hosts.count;
        hosts = hosts_that_answer(call, wishes.hosts, stop);
        if (!attempt.has_joined && hosts.count >= before) break;
        log_warning("a rank was lost: restart %lld of %lld", (long long)restart,
                    (long long)wishes.restarts);
    }
    return give_up(call, &attempt, folder, *stop, error);
}

bool launcher_train(Invocation *call, Error *error) {
    StringList arguments = arguments_with(
        call, (const char *[]){"resume", "trust", "config-dir", "config-name", "json", NULL});
    PUSH(call->arena, &arguments, "--");
    add_words(call->arena, &arguments, call->words);
    add_words(call->arena, &arguments, call->overrides);
    secrets_pass_on(call->arena);
    return supervise(call, arguments, error);
}

bool launcher_resume(Invocation *call, const char *folder, StringList overrides, Error *error) {
    return supervise(call, resuming(call, folder, overrides), error);
}

// Starts mpirun, and sees that it ends.
//
// mpirun answers SIGINT and SIGTERM by killing its ranks within a second, and passes SIGUSR1 on. So
// it runs where the terminal's signals do not reach it, and gets that one for all of them.
#include "cli/processes/mpirun.h"

#include "cli/display/terminal.h"
#include "cli/processes/mpirun_output.h"
#include "cli/processes/rank.h"
#include "core/base/system.h"

#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

// In seconds. A host that hangs or is cut off can keep mpirun from ever ending.
static const double for_a_probe = 30, for_joining = 300, for_winding_up = 10, between_signals = 1;

enum { NOT_FOUND = 127 };

typedef struct {
    pid_t process;
    struct pollfd streams[2];
    MpirunOutput output;
} Mpirun;

// Others reach another host only on request, since mpirun does not encrypt them.
static bool is_passed_on(const Invocation *call, const char *name) {
    return (str_starts_with(name, "KILN_") && !str_ends_with(name, "PASSPHRASE")) ||
           str_starts_with(name, "NCCL_") || str_equal(name, "NO_COLOR") ||
           strings_contain(option_values(call, "env"), name);
}

static StringList command_for(const Invocation *call, HostList hosts, StringList arguments) {
    Arena *arena = call->arena;
    StringList command = {0}, slots = {0};
    int count = 0;
    for (const Host *host = hosts.items; host < hosts.items + hosts.count; count += host++->ranks)
        PUSH(arena, &slots,
             str_format(arena, "%s:%d", host->name ? host->name : "localhost", host->ranks));
    const char *briefing = str_format(arena, LAUNCHER_VARIABLE "=%d %f %d", terminal_width(),
                                      system_seconds() - call->began, call->is_job);
    const char *start[] = {"mpirun",
                           "--allow-run-as-root",
                           "--oversubscribe",
                           "--bind-to",
                           "none",
                           "--stdin",
                           "none",
                           "--host",
                           str_join(arena, slots, ","),
                           "-n",
                           str_format(arena, "%d", count),
                           "-x",
                           briefing};
    for (int i = 0; i < COUNT_OF(start); i++)
        PUSH(arena, &command, start[i]);
    for (char **variable = environ; *variable; variable++) {
        const char *name = str_copy_n(arena, *variable, strcspn(*variable, "="));
        if (!is_passed_on(call, name)) continue;
        PUSH(arena, &command, "-x");
        PUSH(arena, &command, name);
    }
    PUSH(arena, &command, system_program(arena));
    for (int i = 0; i < arguments.count; i++)
        PUSH(arena, &command, arguments.items[i]);
    PUSH(arena, &command, NULL);
    return command;
}

// In the new process. Ranks on one host need no search for fast networks, which takes a while.
static void become_mpirun(StringList command, HostList hosts, int output, int messages) {
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(output, STDOUT_FILENO);
    dup2(messages, STDERR_FILENO);
    if (hosts.count == 1) setenv("OMPI_MCA_pml", "ob1", 0);
    execvp(command.items[0], (char **)command.items);
    dprintf(STDOUT_FILENO, REPORT_EXIT "%d\n", NOT_FOUND);
    _exit(NOT_FOUND);
}

static bool start(const Invocation *call, Mpirun *self, HostList hosts, StringList arguments,
                  Error *error) {
    StringList command = command_for(call, hosts, arguments);
    int output[2] = {-1, -1}, messages[2] = {-1, -1};
    signal(SIGCHLD, SIG_DFL);
    fflush(stdout);
    self->process = pipe2(output, O_CLOEXEC) == 0 && pipe2(messages, O_CLOEXEC) == 0 ? fork() : -1;
    if (self->process == 0) become_mpirun(command, hosts, output[1], messages[1]);
    if (self->process < 0) return fail_errno(error, ERROR_RUN, "cannot start mpirun");
    close(output[1]);
    close(messages[1]);
    self->streams[0] = (struct pollfd){output[0], POLLIN};
    self->streams[1] = (struct pollfd){messages[0], POLLIN};
    return true;
}

static void close_stream(struct pollfd *stream) {
    if (stream->fd >= 0) close(stream->fd);
    stream->fd = -1;
}

// Returns false if there has been nothing for that long.
static bool read_output(Mpirun *self, int milliseconds) {
    if (poll(self->streams, COUNT_OF(self->streams), milliseconds) <= 0) return false;
    for (int i = 0; i < COUNT_OF(self->streams); i++) {
        if (!self->streams[i].revents) continue;
        char bytes[4096];
        ssize_t count = read(self->streams[i].fd, bytes, sizeof bytes);
        if (count > 0)
            mpirun_output_take(&self->output, i, bytes, (size_t)count);
        else
            close_stream(&self->streams[i]);
    }
    return true;
}

static volatile sig_atomic_t suspended;

static void note_suspension(int number) {
    suspended = 1;
}

// Ctrl-Z. Returns the seconds until the shell went on.
static double suspend(const Mpirun *self) {
    double began = system_seconds();
    suspended = 0;
    kill(self->process, SIGTSTP);
    raise(SIGSTOP);
    kill(self->process, SIGCONT);
    return system_seconds() - began;
}

// Ranks that have joined keep their own timeout. The signal to stop is repeated, since one that has
// yet to start misses it. Returns the wait status.
static int attend(Mpirun *self, double patience, const volatile sig_atomic_t *stop) {
    const LaunchAttempt *attempt = self->output.attempt;
    double to_join = system_seconds() + patience, to_end = INFINITY, signalled = -INFINITY;
    int status = 0;
    signal(SIGTSTP, note_suspension);
    for (; waitpid(self->process, &status, WNOHANG) == 0; read_output(self, 10)) {
        if (suspended) to_join += suspend(self);
        double now = system_seconds();
        if (*stop) to_join = fmin(to_join, now + for_winding_up);
        if (attempt->has_ended || self->output.reports_loss)
            to_end = fmin(to_end, now + for_winding_up);
        if (now > to_end || (now > to_join && !attempt->has_joined)) kill(-self->process, SIGKILL);
        if (!*stop || now < signalled + between_signals) continue;
        kill(self->process, SIGUSR1);
        signalled = now;
    }
    signal(SIGTSTP, SIG_DFL);
    while (read_output(self, 0)) {
    }
    for (int i = 0; i < COUNT_OF(self->streams); i++)
        close_stream(&self->streams[i]);
    return status;
}

bool mpirun_train(const Invocation *call, HostList hosts, StringList arguments,
                  const volatile sig_atomic_t *stop, LaunchAttempt *attempt, Error *error) {
    Mpirun mpirun = {.output = mpirun_output_new(call->arena, attempt, true)};
    if (!start(call, &mpirun, hosts, arguments, error)) return false;
    attend(&mpirun, for_joining, stop);
    if (mpirun.output.reports_loss) attempt->obituary = "";
    if (attempt->exit_code != NOT_FOUND) return true;
    fail(error, ERROR_CONFIG, "several ranks need mpirun, which is not on the PATH");
    return error_hint(error, "install Open MPI (openmpi-bin on Debian)");
}

bool mpirun_reaches(const Invocation *call, Host host, const volatile sig_atomic_t *stop) {
    LaunchAttempt attempt;
    Mpirun mpirun = {.output = mpirun_output_new(call->arena, &attempt, false)};
    host.ranks = 1;
    return start(call, &mpirun, (HostList){&host, 1},
                 (StringList){(const char *[]){"--version"}, 1}, &(Error){0}) &&
           attend(&mpirun, for_a_probe, stop) == 0;
}

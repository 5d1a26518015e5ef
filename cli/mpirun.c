// Starts mpirun, reads the ranks' reports, and sees that it ends.
//
// mpirun answers SIGINT and SIGTERM by killing its ranks within a second, and passes only SIGUSR1
// on. So it runs where the terminal's signals do not reach it, and gets that one for all of them.
#include "cli/mpirun.h"

#include "cli/rank.h"
#include "cli/terminal.h"
#include "core/base/file.h"
#include "core/base/system.h"

#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

// In seconds. A host that is cut off can keep mpirun from ever ending.
static const double for_a_probe = 30, for_winding_up = 10, between_signals = 1;

typedef struct {
    pid_t process;
    int output;
    Text line; // of that, so far
    bool is_probe;
    double deadline;
    Attempt *attempt;
} Mpirun;

static StringList command_for(Arena *arena, HostList hosts, StringList arguments) {
    static const char *const usual[] = {"mpirun",          "--quiet",   "--allow-run-as-root",
                                        "--oversubscribe", "--bind-to", "none",
                                        "--stdin",         "none"};
    StringList command = {0}, slots = {0};
    int count = 0;
    for (int i = 0; i < COUNT_OF(usual); i++)
        PUSH(arena, &command, usual[i]);
    for (const Host *host = hosts.items; host < hosts.items + hosts.count; count += host++->ranks)
        PUSH(arena, &slots,
             str_format(arena, "%s:%d", host->name ? host->name : "localhost", host->ranks));
    const char *own[] = {"--host", str_join(arena, slots, ","),
                         "-n",     str_format(arena, "%d", count),
                         "-x",     str_format(arena, LAUNCHER_VARIABLE "=%d", terminal_width())};
    for (int i = 0; i < COUNT_OF(own); i++)
        PUSH(arena, &command, own[i]);
    for (char **variable = environ; *variable; variable++) {
        if (!str_starts_with(*variable, "KILN_") && !str_starts_with(*variable, "NO_COLOR="))
            continue;
        PUSH(arena, &command, "-x");
        PUSH(arena, &command, str_copy_n(arena, *variable, strcspn(*variable, "=")));
    }
    PUSH(arena, &command, system_program(arena));
    for (int i = 0; i < arguments.count; i++)
        PUSH(arena, &command, arguments.items[i]);
    PUSH(arena, &command, NULL);
    return command;
}

// In the new process. Ranks on one host need no search for fast networks, which takes a while.
static void become_mpirun(StringList command, HostList hosts, int output, bool is_probe) {
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(output, STDOUT_FILENO);
    if (is_probe) dup2(output, STDERR_FILENO);
    if (hosts.count == 1) setenv("OMPI_MCA_pml", "ob1", 0);
    execvp(command.items[0], (char **)command.items);
    const char *report = REPORT_EXIT "127\n";
    descriptor_write(STDOUT_FILENO, report, strlen(report));
    _exit(127);
}

static bool start(Arena *arena, Mpirun *self, HostList hosts, StringList arguments, Error *error) {
    StringList command = command_for(arena, hosts, arguments);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) return fail_errno(error, ERROR_RUN, "cannot start mpirun");
    signal(SIGCHLD, SIG_DFL);
    fflush(stdout);
    self->process = fork();
    if (self->process == 0) become_mpirun(command, hosts, ends[1], self->is_probe);
    if (self->process < 0) fail_errno(error, ERROR_RUN, "cannot start mpirun");
    close(ends[1]);
    if (self->process < 0) close(ends[0]);
    self->output = ends[0];
    self->line = (Text){.arena = arena};
    return self->process > 0;
}

static void take_line(Mpirun *self) {
    const char *line = text_string(&self->line);
    Attempt *attempt = self->attempt;
    if (str_starts_with(line, REPORT_FOLDER)) {
        attempt->folder = str_copy(self->line.arena, line + strlen(REPORT_FOLDER));
    } else if (str_starts_with(line, REPORT_EXIT)) {
        attempt->has_ended = true;
        attempt->exit_code = (int)strtol(line + strlen(REPORT_EXIT), NULL, 10);
    } else if (str_starts_with(line, REPORT_LOST)) {
        self->deadline = fmin(self->deadline, system_seconds() + for_winding_up);
    } else if (!self->is_probe) {
        puts(line);
        fflush(stdout);
    }
    self->line = (Text){.arena = self->line.arena};
}

// Returns false if there has been nothing for that long.
static bool read_output(Mpirun *self, int milliseconds) {
    char bytes[4096];
    if (poll(&(struct pollfd){self->output, POLLIN}, 1, milliseconds) <= 0) return false;
    ssize_t count = read(self->output, bytes, sizeof bytes);
    if (count == 0) poll(NULL, 0, 5); // it is about to end
    for (ssize_t i = 0; i < count; i++)
        if (bytes[i] == '\n')
            take_line(self);
        else
            text_append_n(&self->line, &bytes[i], 1);
    return count > 0;
}

// The signal is repeated, since a rank that has yet to start misses it. Returns the wait status.
static int attend(Mpirun *self, const volatile sig_atomic_t *stop) {
    int status = 0;
    for (double signalled = -INFINITY; waitpid(self->process, &status, WNOHANG) == 0;
         read_output(self, 50)) {
        double now = system_seconds();
        if (now > self->deadline) kill(-self->process, SIGKILL);
        if (!*stop || now < signalled + between_signals) continue;
        kill(self->process, self->is_probe ? SIGTERM : SIGUSR1);
        signalled = now;
    }
    while (read_output(self, 0)) {
    }
    close(self->output);
    clearerr(stdout);
    return status;
}

bool mpirun_train(Arena *arena, HostList hosts, StringList arguments,
                  const volatile sig_atomic_t *stop, Attempt *attempt, Error *error) {
    *attempt = (Attempt){0};
    Mpirun mpirun = {.deadline = INFINITY, .attempt = attempt};
    if (!start(arena, &mpirun, hosts, arguments, error)) return false;
    attend(&mpirun, stop);
    if (attempt->exit_code != 127) return true;
    fail(error, ERROR_CONFIG, "several ranks need mpirun, which is not on the PATH");
    return error_hint(error, "install Open MPI (openmpi-bin on Debian)");
}

bool mpirun_reaches(Arena *arena, Host host, const volatile sig_atomic_t *stop) {
    Mpirun mpirun = {.is_probe = true, system_seconds() + for_a_probe, &(Attempt){0}};
    host.ranks = 1;
    return start(arena, &mpirun, (HostList){&host, 1},
                 (StringList){(const char *[]){"--version"}, 1}, &(Error){0}) &&
           attend(&mpirun, stop) == 0;
}

// Starts, watches and ends other programs.
#include "core/base/process.h"

#include "core/base/file.h"
#include "core/base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SECONDS_TO_TIDY_UP = 2 };

struct Process {
    pid_t id, keeper; // the second leads the group
    siginfo_t end;    // zeroed until then
};

// It stays a zombie, so that its id names no other process.
bool process_wait(Process *process, double seconds) {
    for (double deadline = system_seconds() + seconds; !process->end.si_pid; usleep(500)) {
        if (waitid(P_PID, (id_t)process->id, &process->end, WEXITED | WNOHANG | WNOWAIT) != 0)
            process->end.si_pid = process->id;
        if (process->end.si_pid || system_seconds() >= deadline) break;
    }
    return process->end.si_pid;
}

static void end(void *resource) {
    Process *process = resource;
    if (process->id) {
        kill(process->id, SIGTERM);
        process_wait(process, SECONDS_TO_TIDY_UP);
        kill(process->id, SIGKILL); // it may have left the group
    }
    kill(-process->keeper, SIGKILL);
    if (process->id) waitpid(process->id, NULL, 0);
    waitpid(process->keeper, NULL, 0);
}

// A `group` of 0 is a new one. Returns 0 on failure, and `errno` says why.
static pid_t spawn(const char *const *arguments, int input, int output, pid_t group) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t options;
    posix_spawnattr_init(&options);
    posix_spawnattr_setsigmask(&options, &none);
    posix_spawnattr_setsigdefault(&options, &all);
    posix_spawnattr_setpgroup(&options, group);
    posix_spawnattr_setflags(&options, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK |
                                           POSIX_SPAWN_SETSIGDEF);
    pid_t id;
    int problem =
        posix_spawnp(&id, arguments[0], &actions, &options, (char *const *)arguments, environ);
    posix_spawnattr_destroy(&options);
    posix_spawn_file_actions_destroy(&actions);
    errno = problem;
    return problem ? 0 : id;
}

// It reads a pipe that closes however kiln ends, and then ends its group. PR_SET_PDEATHSIG would
// reach a user's shell, but not what that has started.
static pid_t start_keeper(Arena *arena) {
    const char *script =
        str_format(arena, "trap '' TERM HUP; exec >&- 2>&-; read _; kill 0; sleep %d; kill -KILL 0",
                   SECONDS_TO_TIDY_UP);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) return 0;
    descriptor_own(arena, ends[1]);
    const char *arguments[] = {"/bin/sh", "-c", script, NULL};
    return spawn(arguments, descriptor_own(arena, ends[0]), ends[0], 0);
}

Process *process_start(Arena *arena, const char *const *arguments, int input, int output,
                       Error *error) {
    signal(SIGCHLD, SIG_DFL); // if kiln was started with it ignored, no status would be kept
    Process *process = NEW(arena, Process);
    if ((process->keeper = start_keeper(arena))) {
        arena_defer(arena, end, process);
        if ((process->id = spawn(arguments, input, output, process->keeper))) return process;
    }
    fail_errno(error, ERROR_DATA, "cannot run %s", arguments[0]);
    return NULL;
}

bool process_succeeded(const Process *process) {
    return process->end.si_code == CLD_EXITED && process->end.si_status == 0;
}

ShortText process_fate(const Process *process) {
    ShortText fate;
    int status = process->end.si_status;
    if (process->end.si_code == CLD_EXITED)
        snprintf(fate.text, sizeof fate.text, "exited with %d", status);
    else
        snprintf(fate.text, sizeof fate.text, "got signal %d (%s)", status, strsignal(status));
    return fate;
}

static void close_descriptor(void *descriptor) {
    close(*(int *)descriptor);
}

int descriptor_own(Arena *arena, int descriptor) {
    if (descriptor >= 0)
        arena_defer(arena, close_descriptor, arena_copy(arena, &descriptor, sizeof descriptor));
    return descriptor;
}

int descriptor_in_memory(Arena *arena, const char *data, size_t size, Error *error) {
    int file = descriptor_own(arena, memfd_create("kiln", MFD_CLOEXEC));
    if (file >= 0 && descriptor_write(file, data, size) && lseek(file, 0, SEEK_SET) == 0)
        return file;
    fail_errno(error, ERROR_RUN, "cannot make a file in memory");
    return -1;
}

// Starts, watches and ends other programs.
#include "core/base/process.h"

#include "core/base/file.h"
#include "core/base/system.h"

#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SECONDS_TO_TIDY_UP = 2 };

struct Process {
    pid_t id;
    siginfo_t end; // zeroed until then
};

// It stays a zombie, so that its id still names its group and no other.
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
    kill(process->id, SIGTERM);
    process_wait(process, SECONDS_TO_TIDY_UP);
    kill(-process->id, SIGKILL);
    waitpid(process->id, NULL, 0);
}

Process *process_start(Arena *arena, const char *const *arguments, int input, int output,
                       Error *error) {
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
    posix_spawnattr_setflags(&options, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK |
                                           POSIX_SPAWN_SETSIGDEF);
    signal(SIGCHLD, SIG_DFL); // if kiln was started with it ignored, no status would be kept
    Process *process = NEW(arena, Process);
    int problem = posix_spawnp(&process->id, arguments[0], &actions, &options,
                               (char *const *)arguments, environ);
    posix_spawnattr_destroy(&options);
    posix_spawn_file_actions_destroy(&actions);
    if (problem) {
        errno = problem;
        fail_errno(error, ERROR_DATA, "cannot run %s", arguments[0]);
        return NULL;
    }
    arena_defer(arena, end, process);
    return process;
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

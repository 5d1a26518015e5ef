// Forks the jobs, and waits for them.
#include "cli/processes/jobs.h"

#include "cli/display/terminal.h"
#include "cli/processes/launcher.h"
#include "cli/train.h"
#include "core/base/log.h"
#include "core/base/system.h"
#include "core/loggers/loggers.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define JOBS_LOCK ".jobs-lock"

// A signal ends these waits at once, unless it comes just before one.
static const struct timespec short_wait = {.tv_nsec = 50000000};

typedef struct {
    const Invocation *call;
    const Sweep *sweep;
    pid_t *processes; // by job; 0 unless it runs
    int *places;      // by job: one that no other running job has, below the number side by side
    int running, ended;
    JobTally tally;
} Runner;

// The descriptor stays open, and each job inherits it.
bool jobs_await_strays(Arena *arena, const char *folder, const volatile sig_atomic_t *stop,
                       Error *error) {
    int lock =
        open(path_join(arena, folder, JOBS_LOCK), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (lock < 0) return fail_errno(error, ERROR_RUN, "cannot write in %s", folder);
    for (int waits = 0; !*stop && flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
         waits++) {
        if (waits == 10) log_info("waiting for the jobs of the killed sweep to finish saving");
        nanosleep(&short_wait, NULL);
    }
    return true;
}

// Its ranks open the run anew, so here it is only checked.
static bool train_on_ranks(Invocation *call, const LaunchRequest *request, Error *error) {
    Arena *arena = arena_new();
    terminal_set_quiet(true);
    const Launch *launch = launch_prepare(arena, call->registry, request, error);
    bool is_allowed = launch && launch_is_allowed(call, launch, error);
    arena_free(arena);
    return is_allowed && launcher_resume(call, request->run, request->config.overrides, error);
}

static bool train_alone(Invocation *call, const LaunchRequest *request, Error *error) {
    Launch *launch = launch_prepare(call->arena, call->registry, request, error);
    return launch && launch_is_allowed(call, launch, error) && train_launch(call, launch, error);
}

// In the job's process; returns its exit code.
// Returns the set of that one signal.
static sigset_t mask_child_ends(int how) {
    sigset_t child_ended;
    sigemptyset(&child_ended);
    sigaddset(&child_ended, SIGCHLD);
    sigprocmask(how, &child_ended, NULL);
    return child_ended;
}

static int be_job(const Runner *runner, int job, pid_t parent) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != parent) return EXIT_STOPPED;
    mask_child_ends(SIG_UNBLOCK);
    close(runner->sweep->folder->lock);
    if (!freopen("/dev/null", "w", stdout)) return ERROR_RUN;
    system_set_share((Share){runner->places[job], runner->sweep->record.parallel});
    Invocation call = *runner->call;
    call.arena = arena_new();
    call.began = system_seconds();
    call.is_job = true;
    terminal_set_quiet(runner->sweep->record.parallel > 1);
    terminal_restart(str_format(call.arena, "job %d: ", job));

    Error error = {0};
    LaunchRequest request = sweep_job_request(runner->sweep, job);
    if ((launcher_is_wanted(&call) ? train_on_ranks : train_alone)(&call, &request, &error))
        return call.exit_code;
    terminal_copy_to(path_join(call.arena, request.run, RUN_LOG));
    terminal_error(&error);
    return (int)error.kind;
}

// A job that crashes, or fails before its first step, cannot say so itself.
static void mark_failed(const char *path) {
    Arena *arena = arena_new();
    RunStatus status = summary_status(path);
    const RunFolder *folder = status == RUN_FAILED || status == RUN_FINISHED
                                  ? NULL
                                  : run_folder_lock(arena, path, &(Error){0});
    if (folder) summary_set_status(folder, RUN_FAILED, &(Error){0});
    arena_free(arena);
}

// `why` is NULL unless it failed.
static void end_job(Runner *runner, int job, bool stopped, const char *why) {
    const SweepFolder *record = &runner->sweep->record;
    runner->ended++;
    runner->tally.stopped += stopped;
    runner->tally.failed += why != NULL;
    if (why) mark_failed(sweep_job_path(runner->call->arena, record, job));
    log_info("job %d %s%s (%d of %d)", job,
             why       ? "failed: "
             : stopped ? "stopped"
                       : "finished",
             why ? why : "", runner->ended, record->jobs.count);
}

static bool is_taken(const Runner *runner, int place) {
    for (int job = 0; job < runner->sweep->record.jobs.count; job++)
        if (runner->processes[job] && runner->places[job] == place) return true;
    return false;
}

static void start_job(Runner *runner, int job) {
    Arena *arena = runner->call->arena;
    const Sweep *sweep = runner->sweep;
    LaunchRequest request = sweep_job_request(sweep, job);
    if (summary_status(request.run) == RUN_FINISHED && !request.config.overrides.count) {
        runner->ended++;
        return;
    }
    log_info("job %d: %s", job, sweep_label(arena, sweep->record.jobs.items[job].swept));
    // Jobs that run side by side are quiet, so they cannot say it themselves.
    if (sweep->record.parallel > 1 && request.config.overrides.count)
        log_info("job %d: changing to %s", job, str_join(arena, request.config.overrides, " "));
    while (is_taken(runner, runner->places[job]))
        runner->places[job]++;
    fflush(stdout);
    pid_t parent = getpid(), process = fork();
    if (process == 0) _exit(be_job(runner, job, parent));
    if (process < 0) {
        end_job(runner, job, false, str_format(arena, "it has no process: %s", strerror(errno)));
        return;
    }
    runner->processes[job] = process;
    runner->running++;
}

static void collect_jobs(Runner *runner) {
    for (int job = 0, status; job < runner->sweep->record.jobs.count; job++) {
        if (!runner->processes[job] || waitpid(runner->processes[job], &status, WNOHANG) <= 0)
            continue;
        runner->processes[job] = 0;
        runner->running--;
        int code = WEXITSTATUS(status);
        const char *why = WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
                          : code && code != EXIT_STOPPED
                              ? str_format(runner->call->arena, "exit code %d", code)
                              : NULL;
        end_job(runner, job, !why && code == EXIT_STOPPED, why);
    }
}

JobTally jobs_run(const Invocation *call, const Sweep *sweep, const volatile sig_atomic_t *stop) {
    int count = sweep->record.jobs.count, next = 0;
    Runner runner = {call, sweep, NEW_ARRAY(call->arena, pid_t, count),
                     NEW_ARRAY(call->arena, int, count)};
    wandb_share_outages();
    signal(SIGCHLD, SIG_DFL);
    sigset_t child_ended = mask_child_ends(SIG_BLOCK);
    for (bool asked = false; runner.running || (next < count && !*stop); collect_jobs(&runner)) {
        while (next < count && runner.running < sweep->record.parallel && !*stop)
            start_job(&runner, next++);
        bool asks = *stop && !asked;
        for (int job = 0; asks && job < count; job++)
            if (runner.processes[job]) kill(runner.processes[job], SIGTERM);
        asked |= asks;
        if (runner.running) sigtimedwait(&child_ended, NULL, &short_wait);
    }
    runner.tally.stopped += count - next;
    return runner.tally;
}

bool jobs_apart(void (*work)(const void *context, Error *error), const void *context,
                Error *error) {
    Error *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED) return fail_errno(error, ERROR_RUN, "cannot start a process");
    signal(SIGCHLD, SIG_DFL);
    fflush(stdout);
    pid_t process = fork();
    if (process == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        work(context, shared);
        _exit(0);
    }
    int status = 0;
    if (process < 0) fail_errno(error, ERROR_RUN, "cannot start a process");
    while (process > 0 && waitpid(process, &status, 0) < 0 && errno == EINTR) {
    }
    if (!failed(error)) *error = *shared;
    if (status)
        fail(error, ERROR_RUN, "its check crashed: %s",
             WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "see above");
    munmap(shared, sizeof *shared);
    return !failed(error);
}

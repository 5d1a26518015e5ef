// Checks a sweep's jobs, has them run, and reports how it ended.
#include "cli/processes/sweep.h"

#include "cli/display/closing.h"
#include "cli/display/standings.h"
#include "cli/display/table.h"
#include "cli/display/terminal.h"
#include "cli/processes/jobs.h"
#include "cli/processes/launcher.h"
#include "cli/processes/signals.h"
#include "cli/train.h"
#include "core/base/log.h"
#include "core/base/system.h"

enum { SECONDS_BETWEEN_LINES = 5 };

static const volatile sig_atomic_t never;

typedef struct {
    const Invocation *call;
    const Sweep *sweep;
    int job;
} Check;

// A job that has a folder is checked as it would be resumed.
static void check_here(const void *context, Error *error) {
    const Check *check = context;
    const Invocation *call = check->call;
    const Sweep *sweep = check->sweep;
    int job = check->job;
    Arena *arena = arena_new();
    terminal_set_quiet(true);
    LaunchRequest request = sweep_job_request(sweep, job);
    if (sweep->folder && sweep_job_has_folder(sweep, job) && !sweep->starts_over) {
        Launch *launch = launch_prepare(arena, call->registry, &request, error);
        if (launch && !launch->nothing_to_do) check_launch(arena, call, launch, error);
    } else {
        Launch launch = {.config = launch_config(arena, call->registry,
                                                 &sweep->planned.items[job].request, error),
                         .recipe = sweep->recipe};
        if (launch.config) check_launch(arena, call, &launch, error);
    }
    arena_free(arena);
}

static bool check_job(const Invocation *call, const Sweep *sweep, int job, Error *error) {
    return jobs_apart(check_here, &(Check){call, sweep, job}, error) ||
           sweep_blame(job, sweep->record.jobs.items[job].swept, error);
}

static bool check_jobs(const Invocation *call, const Sweep *sweep,
                       const volatile sig_atomic_t *stop, Error *error) {
    double shown = system_seconds();
    for (int job = 0; job < sweep->record.jobs.count && !*stop && !failed(error); job++) {
        const char *line =
            str_format(call->arena, "checking job %d of %d", job + 1, sweep->record.jobs.count);
        if (terminal_width()) {
            terminal_show(line);
        } else if (system_seconds() > shown + SECONDS_BETWEEN_LINES) {
            log_info("%s", line);
            shown = system_seconds();
        }
        check_job(call, sweep, job, error);
    }
    terminal_show("");
    return !failed(error);
}

// What fails every job, such as data that is not found from this folder, is told once.
static bool check_any_job_can_go_on(const Invocation *call, const Sweep *sweep, Error *error) {
    Error first = {0};
    for (int job = 0; job < sweep->record.jobs.count; job++) {
        Error problem = {0};
        if (summary_status(sweep_job_path(call->arena, &sweep->record, job)) == RUN_FINISHED)
            continue;
        if (check_job(call, sweep, job, &problem)) return true;
        if (!failed(&first)) first = problem;
    }
    *error = first;
    return !failed(error);
}

bool sweep_check(Invocation *call, const ConfigRequest *request, Error *error) {
    const Sweep *sweep = sweep_plan(call->arena, call->registry, request, error);
    if (!sweep || !check_jobs(call, sweep, &never, error)) return false;
    print_swept_values(call, &sweep->record);
    return true;
}

enum { MOST_SIDE_BY_SIDE = 100000 };

static bool read_parallel(const Invocation *call, SweepFolder *record, Error *error) {
    if (launcher_is_wanted(call)) {
        record->parallel = 1;
        return refuse_options(call, (const char *[]){"jobs", NULL},
                              "the ranks of one job take all of the hardware", error);
    }
    if (!option_given(call, "jobs")) return true;
    int64_t count;
    if (!option_count(call, "jobs", 1, MOST_SIDE_BY_SIDE, &count, error)) return false;
    record->parallel = (int)min_i64(count, record->jobs.count);
    if (record->parallel > system_core_count())
        log_warning("%d jobs side by side are more than the %d cores", record->parallel,
                    system_core_count());
    return true;
}

static int count_with(Ranking ranking, RunStatus status) {
    int count = 0;
    for (int i = 0; i < ranking.standings.count; i++)
        count += ranking.standings.items[i].status == status;
    return count;
}

static void explain_ranking(Ranking ranking) {
    if (ranking.losses == LOSSES_PASSED_OVER)
        log_info("ranked by %s, since the jobs' losses differ", ranking.monitor);
    if (ranking.losses == LOSSES_INCOMPARABLE)
        log_warning("the ranks mean little: the jobs' losses differ, and they share no validation "
                    "metric that says which way is better; add one under `metrics`, or set "
                    "callbacks.checkpoint.monitor");
    for (int i = 0; i < ranking.standings.count; i++)
        if (ranking.standings.items[i].status == RUN_FINISHED && !ranking.standings.items[i].rank)
            log_warning("some finished jobs have no best %s of the same kind, and no rank",
                        ranking.monitor);
}

static bool conclude(Invocation *call, const Sweep *sweep, JobTally tally, Error *error) {
    const SweepFolder *record = &sweep->record;
    Ranking ranking = ranking_read(call->arena, call->registry, record);
    bool is_whole = !tally.stopped && count_with(ranking, RUN_FINISHED) == record->jobs.count;
    RunStatus status = tally.stopped               ? RUN_STOPPED
                       : is_whole && !tally.failed ? RUN_FINISHED
                                                   : RUN_FAILED;
    print_standings(call, record, ranking, status);
    explain_ranking(ranking);
    ranking_warn_of_changed_data(record);
    if (!write_standings(call->arena, record, ranking, error) ||
        !summary_reset(sweep->folder, &sweep->recipe, status, error))
        return false;
    const char *command =
        str_format(call->arena, "kiln train --resume=%s", shell_word(call->arena, record->path));
    if (tally.stopped) {
        log_info("stopped and saved with %d of %d jobs finished; continue with\n  %s",
                 count_with(ranking, RUN_FINISHED), record->jobs.count, command);
        call->exit_code = EXIT_STOPPED;
    }
    if (status == RUN_FINISHED) say_sweep_closing(call->arena, record, ranking);
    if (status != RUN_FAILED) return true;
    fail(error, ERROR_RUN, "%d of %d jobs failed", tally.failed, record->jobs.count);
    return error_hint(error, "each has its " RUN_LOG "; `%s` tries them again", command);
}

bool sweep_run(Invocation *call, const LaunchRequest *request, const char *folder, Error *error) {
    Arena *arena = call->arena;
    const volatile sig_atomic_t *stop = signals_request_stop();
    Sweep *sweep = folder ? sweep_open(arena, call->registry, folder, request, error)
                          : sweep_plan(arena, call->registry, &request->config, error);
    if (!sweep || !read_parallel(call, &sweep->record, error)) return false;
    if (!folder && !sweep->dated && !run_folder_check_unused(sweep->record.path, error))
        return false;
    if (folder && !jobs_await_strays(arena, folder, stop, error)) return false;
    system_set_share((Share){.count = sweep->record.parallel});
    bool is_new = !folder || sweep->changed || sweep->starts_over;
    if (!(is_new ? check_jobs(call, sweep, stop, error)
                 : check_any_job_can_go_on(call, sweep, error)))
        return false;
    if (*stop) {
        log_info("stopped before any job had started");
        call->exit_code = EXIT_STOPPED;
        return true;
    }
    if (!sweep_claim(sweep, error) ||
        (!folder && !jobs_await_strays(arena, sweep->record.path, stop, error)))
        return false;
    terminal_copy_to(path_join(arena, sweep->record.path, RUN_LOG));
    log_info("%s sweep of %d job%s: %s", folder ? "resuming a" : "starting a",
             sweep->record.jobs.count, sweep->record.jobs.count == 1 ? "" : "s",
             sweep->record.path);
    return conclude(call, sweep, jobs_run(call, sweep, stop), error);
}

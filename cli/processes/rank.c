// Joins and leaves the other ranks.
#include "cli/processes/rank.h"

#include "backends/mpi/mpi.h"
#include "cli/display/terminal.h"
#include "core/base/log.h"
#include "core/plugin/plugins.h"
#include "core/train/settings/whereabouts.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

static bool has_launcher;

static void report(const char *what, const char *value) {
    if (!has_launcher) return;
    printf("%s%s\n", what, value);
    fflush(stdout);
}

void rank_report_folder(const char *folder) {
    report(REPORT_FOLDER, folder);
}

// A rank that outlived its mpirun would keep the run's folder locked.
static void follow_launcher(Invocation *call) {
    char *rest = getenv(LAUNCHER_VARIABLE);
    has_launcher = rest;
    if (!has_launcher) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    terminal_assume_width((int)strtol(rest, &rest, 10));
    call->began -= strtod(rest, &rest);
    call->is_job = strtol(rest, NULL, 10);
    unsetenv(LAUNCHER_VARIABLE);
}

// The leader has said all that the setup gave cause for. What comes now is this rank's own.
void rank_begin(Arena *arena) {
    if (ranks_lead()) return;
    terminal_restart(str_format(arena, "%s: ", ranks_name(ranks_own())));
    terminal_set_mute(false);
}

static bool trains_alone(const Invocation *call, const ConfigRequest *request) {
    Whereabouts outline = {0};
    whereabouts_load(call->arena, call->registry, *request, &outline, &(Error){0});
    return outline.is_alone;
}

bool rank_enter(Invocation *call, const ConfigRequest *request, Error *error) {
    follow_launcher(call);
    bool joins = mpi_launched_count() > 1 && (has_launcher || !trains_alone(call, request));
    if (joins && !mpi_join(call->arena, error)) return false;
    if (ranks_lead()) {
        report(REPORT_JOINED, "");
        return true;
    }
    terminal_set_quiet(true);
    terminal_set_mute(true);
    // It loads only what the leader has been allowed to.
    plugins_trust(call->registry);
    return call->trusts = true;
}

bool rank_check(const Config *config, Error *error) {
    const Settings *settings = settings_of(config);
    ranks_set_timeout(settings->ranks.timeout_sec);
    if (ranks_count() > 1 && settings->ranks.average_every_steps &&
        settings->log_interval % settings->ranks.average_every_steps)
        log_warning("the ranks also average at each logged row, and log_interval (%lld) is no "
                    "multiple of ranks.average_every_steps",
                    (long long)settings->log_interval);
    if (settings->distributed == DISTRIBUTED_AUTO || settings->distributed == (ranks_count() > 1))
        return true;
    if (settings->distributed) {
        instance_fail(config->settings, "distributed", error,
                      "is true, and there is only one rank");
        return error_hint(error,
                          "add --nproc N, start kiln through mpirun or srun, or set it to auto");
    }
    instance_fail(config->settings, "distributed", error, "is false, and there are %d ranks",
                  ranks_count());
    return error_hint(
        error, "set it to auto%s",
        has_launcher ? "" : ", or type distributed=false to have each process train alone");
}

static void give_up(void *error) {
    ranks_give_up(error);
}

void rank_leave(Invocation *call, Error *error) {
    bool is_silent = !ranks_lead();
    if (failed(error) || !ranks_agree(error)) {
        // The leader's word ends the others, so it comes after its message is out.
        if (ranks_lead())
            arena_defer(call->arena, give_up, arena_copy(call->arena, error, sizeof *error));
        else
            is_silent = ranks_give_up(error);
        call->exit_code = (int)error->kind;
    }
    if (is_silent)
        *error = (Error){0};
    else if (ranks_lost_one())
        report(REPORT_LOST, "");
    else
        report(REPORT_EXIT, str_format(call->arena, "%d", call->exit_code));
    if (!ranks_have_parted() && !failed(error)) ranks_leave();
}

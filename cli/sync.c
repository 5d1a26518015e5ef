// kiln sync: sends to Weights & Biases what runs have waiting.
#include "cli/listing/run_search.h"
#include "core/base/log.h"
#include "core/base/system.h"
#include "core/config/override.h"
#include "core/config/yaml.h"
#include "core/loggers/loggers.h"
#include "core/loggers/wandb/sender.h"
#include "core/net/storage/storage.h"
#include "core/train/run/summary.h"
#include "core/train/settings/trust.h"
#include "core/train/settings/whereabouts.h"
#include "core/train/sweep/sweep_folder.h"

#include <limits.h>

#define LOGGER_KEY "loggers.wandb"

static bool check_overrides(const Invocation *call, Error *error) {
    for (int i = 0; i < call->overrides.count; i++) {
        const char *override = call->overrides.items[i], *key = override_key(call->arena, override);
        bool is_read = key_is_within(key, LOGGER_KEY) && !str_equal(key, LOGGER_KEY ".mode") &&
                       !str_equal(key, LOGGER_KEY ".final_wait_sec");
        if (is_read || is_whereabouts_key(key) || str_equal(override, "logger=wandb")) continue;
        fail(error, ERROR_CONFIG, "%s would do nothing in kiln sync", override);
        return error_hint(error,
                          "it takes the project, entity, name, group, tags and notes of "
                          "%s",
                          LOGGER_KEY);
    }
    return true;
}

static bool find_runs(const Invocation *call, StringList *runs, Error *error) {
    Arena *arena = call->arena;
    for (int i = 0; i < call->words.count; i++)
        if (is_url(call->words.items[i]))
            return fail(error, ERROR_CONFIG, "%s: only a run on this machine can be sent",
                        call->words.items[i]);
    StringList named;
    if (!runs_named(call, NEWEST_RUN, &named, error)) return false;
    for (int i = 0; i < named.count; i++) {
        if (!sweep_folder_exists(named.items[i])) {
            PUSH(arena, runs, named.items[i]);
            continue;
        }
        const SweepFolder *sweep = sweep_folder_read(arena, named.items[i], error);
        if (!sweep) return false;
        for (int job = 0; job < sweep->jobs.count; job++) {
            const char *path = sweep_job_path(arena, sweep, job);
            if (!summary_check_version(path, error)) return false;
            if (run_folder_exists(path) && summary_status(path) != RUN_PENDING)
                PUSH(arena, runs, path);
        }
    }
    return true;
}

// Only the logger is loaded from the run's config, so its plugins and its data are not needed. A
// folder that says where in W&B it belongs needs trust, even if its config does not.
static const WandbOptions *load_options(const Invocation *call, Arena *arena, const char *folder,
                                        Error *error) {
    const Value *whole = yaml_read(arena, path_join(arena, folder, RUN_CONFIG), error);
    if (!whole) return NULL;
    Value *own = value_find(whole, LOGGER_KEY), *saved = value_new(arena, VALUE_MAP, (Origin){0});
    bool has_say = !value_is_null(own) || path_is_file(path_join(arena, folder, RUN_WANDB));
    value_set_path(arena, saved, LOGGER_KEY,
                   value_is_null(own) ? value_new(arena, VALUE_MAP, (Origin){0})
                                      : value_copy(arena, own));
    ConfigRequest request = call_request(call);
    request.saved = saved;
    const Config *config = settings_load(arena, call->registry, &request, error);
    Recipe recipe = summary_recipe(arena, folder);
    if (!config || (has_say && !option_given(call, "trust") &&
                    !trust_check(config, &recipe, trust_typed(arena, config), error)))
        return NULL;
    trust_record(config, &recipe);
    InstanceList loggers = settings_of(config)->loggers;
    for (int i = 0; i < loggers.count; i++)
        if (loggers.items[i]->type == &wandb_logger) return loggers.items[i]->self;
    fail(error, ERROR_CONFIG, LOGGER_KEY " is not the logger wandb");
    return NULL;
}

// Only attempts that get no further count against the retries.
static bool deliver(WandbSender *sender, Connection *connection, Error *error) {
    int retries;
    if (!storage_retries(&retries, error)) return false;
    for (int failures = 1;; failures++) {
        int64_t sent = wandb_sent_count(sender);
        if (wandb_send(sender, true, error)) return true;
        if (wandb_sent_count(sender) > sent) failures = 1;
        if (connection->fault != FAULT_PASSING || failures > retries) return false;
        log_warning("%s; trying again", error->message);
        *error = (Error){0};
        if (!connection_wait_until(connection, system_seconds() + storage_pause_seconds(failures),
                                   error))
            return false;
    }
}

static bool sync_run(const Invocation *call, const char *folder, Error *error) {
    Arena *arena = arena_new();
    Connection *connection = connection_new(arena, NULL);
    const WandbOptions *options = load_options(call, arena, folder, error);
    if (options && !run_folder_lock(arena, folder, error)) {
        error->hint[0] = '\0';
        if (error->kind == ERROR_CONFIG) error_hint(error, "send the run once it has ended");
    }
    WandbSender *sender =
        failed(error) ? NULL : wandb_sender_open(arena, options, folder, connection, error);
    if (sender && deliver(sender, connection, error)) {
        long long count = wandb_sent_count(sender);
        log_info("%s is up to date in W&B, with %lld new row%s", folder, count,
                 count == 1 ? "" : "s");
    } else if (sender) {
        error->kind = ERROR_RUN;
    }
    arena_free(arena);
    return !failed(error);
}

static bool run(Invocation *call, Error *error) {
    StringList runs = {0};
    if (!check_overrides(call, error) || !find_runs(call, &runs, error)) return false;
    if (!runs.count) return fail(error, ERROR_DATA, "none of the jobs has started");
    if (runs.count == 1) return sync_run(call, runs.items[0], error);
    int left = 0;
    for (int i = 0; i < runs.count; i++) {
        Error trouble = {0};
        if (sync_run(call, runs.items[i], &trouble)) continue;
        log_warning("%s: %s%s%s", runs.items[i], trouble.message,
                    trouble.hint[0] ? "\n  hint: " : "", trouble.hint);
        left++;
    }
    return !left ||
           fail(error, ERROR_RUN, "W&B does not have all of %d of the %d runs", left, runs.count);
}

const Command sync_command = {
    "sync",
    "RUN... [OVERRIDE...]",
    "send runs to Weights & Biases",
    "Sends what W&B lacks of each run: one that was offline, that ended while the service was "
    "away,\n"
    "or that never had logger=wandb. RUN is a run's folder, a sweep's (all its jobs), a folder\n"
    "to search, an experiment's name (its newest run) or latest. The key comes from WANDB_API_KEY\n"
    "or ~/.netrc. The exit code is 0 only if nothing is left.\n"
    "\n"
    "  kiln sync latest\n"
    "  kiln sync results/birds loggers.wandb.project=birds\n",
    .options = {{"trust", NULL, "send someone else's run to where it says"}, CONFIG_DIR_OPTION},
    .least_words = 1,
    .most_words = INT_MAX,
    .takes_overrides = true,
    .run = run,
};

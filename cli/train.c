// kiln train: starts or resumes a run.
#include "cli/train.h"

#include "cli/display/closing.h"
#include "cli/display/display.h"
#include "cli/display/profile.h"
#include "cli/display/table.h"
#include "cli/display/terminal.h"
#include "cli/processes/launcher.h"
#include "cli/processes/rank.h"
#include "cli/processes/signals.h"
#include "cli/processes/sweep.h"
#include "cli/subject.h"
#include "core/base/log.h"
#include "core/plugin/op_check.h"
#include "core/plugin/plugins.h"
#include "core/train/diagram/diagram.h"
#include "core/train/muster.h"
#include "core/train/run/remote_runs.h"
#include "core/train/settings/trust.h"
#include "core/train/trainer.h"

#include <stdio.h>

static bool make_request(const Invocation *call, LaunchRequest *request, Error *error) {
    *request = (LaunchRequest){.resume = option_given(call, "resume"),
                               .run = option_value(call, "resume")};
    if (!call_experiment(call, false, &request->config, error)) return false;
    // `--resume RUN`, with a space.
    const char *word = request->config.experiment;
    if (request->resume && !request->run && word_names_run(word)) {
        request->run = word;
        request->config.experiment = NULL;
    }
    return refuse_run_as_experiment(call, &request->config, error);
}

static void announce(const Setup *setup, const RunFolder *folder) {
    int64_t parameters = 0;
    for (int i = 0; i < setup->task->models.count; i++) {
        VariableList variables = setup->task->models.items[i]->store->variables;
        for (int j = 0; j < variables.count; j++)
            if (variables.items[j]->role == VARIABLE_PARAMETER && !variables.items[j]->frozen)
                parameters += shape_count(variables.items[j]->shape);
    }
    DType dtype = device_dtype(setup->device);
    const BatchSource *source = setup->modes.items->source;
    int64_t samples = 0;
    for (int i = 0; i < setup->modes.count; i++)
        if (!setup->modes.items[i].shares_data)
            samples += setup->modes.items[i].source->split->count;
    log_info("training %s parameters on %s%s sample%s for %s step%s, on %s%s%s%s",
             count_text(parameters).text, source->rollouts ? "rollouts of " : "",
             count_text(samples).text, samples == 1 ? "" : "s",
             count_text(setup->progress.total_steps).text,
             setup->progress.total_steps == 1 ? "" : "s",
             ranks_count() > 1 ? str_format(setup->arena, "%d ranks of ", ranks_count()) : "",
             device_description(setup->device), dtype == DTYPE_F32 ? "" : ", in ",
             dtype == DTYPE_F32 ? "" : dtype_name(dtype));
    if (!setup->validation.count && !source->rollouts) log_info("the data has no validation split");
    log_info("run folder: %s", folder->path);
}

typedef struct {
    const Invocation *call;
    const ProfilerSettings *settings;
    json_t *extras; // for the result of --json
} ProfileViewer;

// With --json the output is one object, so the last report waits for that.
static void show_profile(void *context, json_t *report) {
    const ProfileViewer *viewer = context;
    if (option_given(viewer->call, "json")) {
        json_object_set(viewer->extras, "profile", report);
        return;
    }
    terminal_show("");
    print_profile(report, viewer->settings);
    fflush(stdout);
}

static void print_result(const Invocation *call, const char *folder, json_t *extras) {
    Arena *arena = call->arena;
    json_t *summary = summary_read(arena, folder);
    json_t *result = json_own(arena, json_pack("{s:o}", "run", json_from_text(folder)));
    if (option_given(call, "json")) {
        json_object_update(result, summary);
        json_object_update(result, extras);
        print_json(arena, result);
        return;
    }
    const char *key;
    json_t *value, *best = json_object_get(summary, "best");
    json_object_set(result, "step", json_object_get(summary, "step"));
    json_object_foreach(json_object_get(summary, "final"), key, value) {
        if (strchr(key, '/') && !is_detail_key(key)) json_object_set(result, key, value);
    }
    const char *monitor = json_string_value(json_object_get(best, "monitor"));
    if (monitor) {
        json_object_set(result, str_format(arena, "best %s", monitor),
                        json_object_get(best, "value"));
        json_object_set(result, "best step", json_object_get(best, "step"));
    }
    json_object_update(result, json_object_get(summary, "test"));
    print_pairs(arena, result);
    terminal_record(json_line(arena, result));
}

bool launch_is_allowed(const Invocation *call, const Launch *launch, Error *error) {
    if (call->command != &train_command || launch->nothing_to_do) return true;
    if (!call->trusts && !trust_check(launch->config, &launch->recipe, launch->vouched, error))
        return false;
    trust_record(launch->config, &launch->recipe);
    return true;
}

static Setup *open_setup(Arena *arena, const Invocation *call, const Launch *launch, Error *error) {
    if (!config_fetch_urls(arena, launch->config, launch->checkpoint ? URLS_TRAINED : URLS_RESTART,
                           error))
        return NULL;
    if (ranks_lead()) plugins_warn_of_idle(arena, launch->config);
    recipe_find_files(arena, &launch->recipe, launch->config, !launch->checkpoint);
    return setup_open(arena, call->registry, call->backends, launch->config, launch->checkpoint,
                      error);
}

Setup *check_launch(Arena *arena, const Invocation *call, Launch *launch, Error *error) {
    Setup *setup =
        launch_is_allowed(call, launch, error) ? open_setup(arena, call, launch, error) : NULL;
    if (setup && call->command == &check_command &&
        !plugin_ops_check(arena, launch->config, setup->device, error))
        return NULL;
    bool has_weights =
        setup && (setup->settings->load_checkpoint_path || setup->settings->load_parts.count ||
                  launch->checkpoint || option_given(call, "lr-range"));
    return !has_weights || trainer_open(setup, launch, (TrainerHooks){0}, error) ? setup : NULL;
}

static void save_diagram(const Setup *setup, const char *folder) {
    Arena *arena = arena_new();
    Error *error = NEW(arena, Error);
    if (!diagram_write(diagram_of(arena, setup->modes), folder, error))
        log_warning("the run will have no diagram: %s", error->message);
    arena_free(arena);
}

static bool claim(Arena *arena, const Setup *setup, Launch *launch, Error *error) {
    if (!launch_claim(arena, launch, error)) return false;
    terminal_copy_to(path_join(arena, launch->folder->path, RUN_LOG));
    announce(setup, launch->folder);
    save_diagram(setup, launch->folder->path);
    return summary_set_length(launch->folder, setup->progress.total_steps, error);
}

static void conclude(const Invocation *call, const Setup *setup, const char *folder,
                     RunStatus status, json_t *extras) {
    if (status == RUN_STOPPED && !call->is_job)
        log_info("stopped and saved at step %lld; continue with\n  kiln train --resume=%s%s",
                 (long long)setup->progress.step, shell_word(call->arena, folder),
                 ranks_count() > 1
                     ? "\nand --nproc, or under mpirun or srun, on any number of ranks"
                     : "");
    if (status == RUN_FINISHED || option_given(call, "json")) print_result(call, folder, extras);
    // The run is saved, whether or not anyone still reads its output.
    fflush(stdout);
    clearerr(stdout);
    if (status == RUN_FINISHED && !call->is_job) say_closing(call->arena, setup, folder);
}

bool train_launch(Invocation *call, Launch *launch, Error *error) {
    Arena *arena = call->arena;
    Display display = {0};
    ProfileViewer viewer = {call, .extras = json_own(arena, json_object())};
    TrainerHooks hooks = {signals_request_stop(), call->began, display_step,      &display,
                          show_profile,           &viewer,     rank_report_folder};
    if (launch->nothing_to_do) {
        if (!ranks_lead()) return true;
        log_info("the run is finished; raise %s or max_steps to train it further",
                 settings_length_key(arena, settings_of(launch->config)));
        print_result(call, launch->folder->path, viewer.extras);
        return true;
    }
    viewer.settings = &settings_of(launch->config)->profiler;
    Setup *setup =
        rank_check(launch->config, error) ? open_setup(arena, call, launch, error) : NULL;
    Trainer *trainer = setup ? trainer_open(setup, launch, hooks, error) : NULL;
    if (!ranks_agree(error) || !trainer || !trainer_muster(trainer, error) ||
        (ranks_lead() && !claim(arena, setup, launch, error)))
        return false;

    rank_begin(arena);
    RunStatus status = trainer_run(trainer, error);
    terminal_show("");
    if (status == RUN_FAILED) return false;
    if (status == RUN_STOPPED) call->exit_code = EXIT_STOPPED;
    if (ranks_lead()) conclude(call, setup, launch->folder->path, status, viewer.extras);
    return true;
}

static Launch *prepare(Invocation *call, const LaunchRequest *request, Error *error) {
    Launch *launch = launch_prepare(call->arena, call->registry, request, error);
    if (!launch) return NULL;
    call->trusts = option_given(call, "trust") || !(launch->checkpoint || launch->earlier_folder);
    if (launch->is_sweep && ranks_count() > 1) {
        fail(error, ERROR_CONFIG, "the ranks of mpirun or srun train one run, not a sweep");
        error_hint(error, "start kiln once, with --nproc or --hosts");
    } else if (!launch->is_sweep && option_given(call, "jobs")) {
        fail(error, ERROR_CONFIG, "--jobs would do nothing, since this is no sweep");
        error_hint(error, "add -m; threads=N sets the threads of one run");
    }
    return !failed(error) && (launch->is_sweep || launch_is_allowed(call, launch, error)) ? launch
                                                                                          : NULL;
}

static void train(Invocation *call, const LaunchRequest *request, Error *error) {
    Launch *launch = ranks_lead() ? prepare(call, request, error) : NULL;
    launch = muster_launch(call->arena, call->registry, request, launch, error);
    if (launch && launch->is_sweep)
        sweep_run(call, request, launch->earlier_folder, error);
    else if (launch)
        train_launch(call, launch, error);
}

static bool run(Invocation *call, Error *error) {
    signals_request_stop();
    LaunchRequest request;
    if (!make_request(call, &request, error)) return false;
    if (launcher_is_wanted(call)) {
        if (!launcher_check(call, error)) return false;
        if (!launch_is_sweep(call->arena, call->registry, &request) && !option_given(call, "jobs"))
            return launcher_train(call, error);
    }
    if (rank_enter(call, &request.config, error)) train(call, &request, error);
    rank_leave(call, error);
    return !failed(error);
}

const Command train_command = {
    "train",
    "EXPERIMENT [OVERRIDE...] [--resume[=RUN]] [-m] [--jobs N] [--nproc N]",
    "train a model or a sweep of them, or continue one",
    "EXPERIMENT is a YAML file, or a name from `kiln list`. An OVERRIDE is key=value, as in "
    "Hydra;\n"
    "`kiln help settings` lists the keys. Ctrl-C, SIGTERM and SIGUSR1 save and exit with code 75.\n"
    "\n"
    "--resume continues the run in run_dir, else the experiment's newest, else the newest of all,\n"
    "with its saved config and the overrides typed now. --resume=auto is for job scripts: it\n"
    "continues the run that the same command started, or starts it. Where the run is gone, both\n"
    "look in remote_backup.destination. A RUN may also be an s3://, sftp:// or https:// URL.\n"
    "\n"
    "-m makes a sweep of values such as a,b or range(3). It checks all jobs first, and ends with "
    "a\n"
    "ranked table. --resume skips its finished jobs and continues the others.\n"
    "\n"
    "--nproc trains on several processes, one for each GPU; under mpirun or srun, kiln finds them "
    "by\n"
    "itself. batch_size stays the whole batch, and a run resumes on any number of them.\n"
    "\n"
    "  kiln train classification/fashion_cnn lr=0.003 num_epochs=3\n"
    "  kiln train classification/fashion_cnn profiler=default max_steps=20\n"
    "  kiln train classification/fashion_cnn -m lr=0.001,0.003 'seed=range(3)' --jobs 2\n"
    "  kiln train --resume num_epochs=6\n",
    .options = {{"resume", "RUN", "continue a run", .optional = true},
                MULTIRUN_OPTION,
                {"jobs", "N", "run that many jobs of a sweep side by side", 'j'},
                {"nproc", "N", "train on that many ranks, on each host"},
                {"hosts", "HOSTS", "on these machines: HOST or HOST:RANKS, with commas between"},
                {"env", "NAME", "pass that variable on to those machines; may be repeated"},
                {"max-restarts", "N",
                 "if a rank is lost, resume that often on the hosts that remain"},
                TRUST_OPTION,
                CONFIG_DIR_OPTION,
                CONFIG_NAME_OPTION,
                JSON_OPTION},
    .most_words = 1,
    .takes_overrides = true,
    .run = run,
};

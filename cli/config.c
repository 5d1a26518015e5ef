// kiln config: prints the composed config, or how it came to be.
#include "cli/config_views.h"
#include "core/base/log.h"
#include "core/config/yaml.h"
#include "core/plugin/plugins.h"
#include "core/train/run/lookup.h"
#include "core/train/sweep/sweep.h"

#include <stdio.h>

static bool has_missing(const Value *value) {
    for (int i = 0; i < value->children.count; i++)
        if (has_missing(value->children.items[i])) return true;
    return value_is_missing(value);
}

// Reading someone else's config is how a user comes to trust its plugins, so it must load none.
static bool is_shown_only(const Invocation *call, const ConfigRequest *request) {
    return request->saved && !plugins_are_trusted(call->registry, request->saved);
}

bool compose_for_view(Arena *arena, const Invocation *call, const ConfigRequest *request,
                      Composition *composition, Error *error) {
    if (request->config_name)
        return config_compose(arena, call->registry, &settings_record, request, composition, error);
    const Registry *registry =
        is_shown_only(call, request) ? registry_copy(arena, call->registry) : call->registry;
    return settings_compose(arena, registry, request, composition, error);
}

// A config with `???` in it cannot be checked yet, and printing it is how a user finds those.
static bool can_be_checked(const Invocation *call, const ConfigRequest *request,
                           const Composition *composition) {
    return !request->config_name && !has_missing(composition->tree) &&
           !is_shown_only(call, request);
}

static const Value *load_tree(Arena *arena, const Invocation *call, const ConfigRequest *request,
                              Error *error) {
    Composition composition;
    if (!compose_for_view(arena, call, request, &composition, error) ||
        (can_be_checked(call, request, &composition) &&
         !config_finish(arena, call->registry, &settings_record, &composition, error)))
        return NULL;
    return option_given(call, "resolve") ? resolve(arena, composition.context, NULL, error)
                                         : composition.tree;
}

// Nothing is printed unless all the jobs compose.
static bool print_jobs(const Invocation *call, const ConfigRequest *request, bool as_json,
                       Error *error) {
    SweepJobList jobs = {0};
    if (!sweep_jobs(call->arena, call->registry, *request, request->config_name, &jobs, error))
        return false;
    Text out = {.arena = call->arena};
    for (int i = 0; i < jobs.count; i++) {
        Arena *arena = arena_new();
        const Value *tree = load_tree(arena, call, &jobs.items[i].request, error);
        if (tree && as_json)
            text_printf(&out, "%s\n", json_format_inline(arena, tree));
        else if (tree)
            text_printf(&out, "--- # job %d: %s\n%s", i,
                        yaml_format_inline(arena, jobs.items[i].swept), yaml_format(arena, tree));
        arena_free(arena);
        if (!tree) return sweep_blame(i, jobs.items[i].swept, error);
    }
    fputs(text_string(&out), stdout);
    return true;
}

static const Value *saved_config(const Invocation *call, const char *run, Error *error) {
    Arena *arena = call->arena;
    StringList folders = {0};
    if (!str_ends_with(run, ".ckpt") &&
        !lookup_named_runs(arena, call->registry, run, call_request(call), &folders, error))
        return NULL;
    if (folders.count && run_folder_exists(folders.items[0]))
        return yaml_read(arena, path_join(arena, folders.items[0], RUN_CONFIG), error);
    const Checkpoint *checkpoint =
        lookup_checkpoint(arena, call->registry, run, call_request(call), error);
    return checkpoint ? checkpoint_config(arena, checkpoint, error) : NULL;
}

static bool open_run(const Invocation *call, ConfigRequest *request, Error *error) {
    if (!word_names_run(request->experiment)) return true;
    request->saved = saved_config(call, request->experiment, error);
    request->experiment = NULL;
    return request->saved;
}

// As a run would save it.
static const Value *final_tree(const Invocation *call, const ConfigRequest *request, Error *error) {
    Arena *arena = call->arena;
    Composition composition;
    if (!compose_for_view(arena, call, request, &composition, error)) return NULL;
    if (!can_be_checked(call, request, &composition))
        return resolve(arena, composition.context, NULL, error);
    const Config *config =
        config_finish(arena, call->registry, &settings_record, &composition, error);
    if (config && composition.name && !settings_of(config)->experiment_name)
        value_set(arena, config->tree, "experiment_name",
                  value_string(arena, composition.name, (Origin){0}));
    return config ? config->tree : NULL;
}

static bool print_diff(const Invocation *call, const ConfigRequest *first, bool as_json,
                       Error *error) {
    const char *names[] = {first->config_name ? first->config_name : call->words.items[0],
                           option_value(call, "diff")};
    ConfigRequest second = {.config_dirs = first->config_dirs, .builtins = first->builtins};
    if (first->config_name && !word_names_run(names[1]))
        second.config_name = names[1];
    else
        second.experiment = names[1];
    if (!open_run(call, &second, error)) return false;
    const Value *trees[] = {final_tree(call, first, error), NULL};
    if (!trees[0] || !(trees[1] = final_tree(call, &second, error))) return false;
    print_differences(call->arena, names, trees, as_json);
    return true;
}

static bool check_options(const Invocation *call, Error *error) {
    static const char *formats[] = {"yaml", "json"};
    static const char *const views[] = {"explain", "tree", "diff"};
    const char *format = option_value(call, "format"), *view = NULL;
    if (format && !strings_contain((StringList){formats, COUNT_OF(formats)}, format)) {
        fail(error, ERROR_CONFIG, "--format: there is no format %s", format);
        return hint_nearest(error, format, (StringList){formats, COUNT_OF(formats)});
    }
    for (int i = 0; i < COUNT_OF(views); i++) {
        if (!option_given(call, views[i])) continue;
        if (view)
            return fail(error, ERROR_CONFIG, "--%s and --%s cannot be given together", view,
                        views[i]);
        view = views[i];
    }
    return true;
}

static bool take_first_job(const Invocation *call, ConfigRequest *request, Error *error) {
    SweepJobList jobs = {0};
    if (!sweep_jobs(call->arena, call->registry, *request, request->config_name, &jobs, error))
        return false;
    log_info("this is job 0 of %d: %s", jobs.count, sweep_label(call->arena, jobs.items[0].swept));
    *request = jobs.items[0].request;
    return true;
}

static bool run(Invocation *call, Error *error) {
    ConfigRequest request;
    if (!check_options(call, error) || !call_experiment(call, true, &request, error) ||
        !open_run(call, &request, error))
        return false;
    const char *format = option_value(call, "format");
    bool as_json = option_given(call, "json") || (format && str_equal(format, "json"));
    if (call_sweeps(call, &request)) {
        if (!option_given(call, "explain") && !option_given(call, "diff") &&
            !option_given(call, "tree"))
            return print_jobs(call, &request, as_json, error);
        if (!take_first_job(call, &request, error)) return false;
    }
    if (option_given(call, "explain"))
        return print_explanation(call, request, option_values(call, "explain"), as_json, error);
    if (option_given(call, "diff")) return print_diff(call, &request, as_json, error);
    if (option_given(call, "tree")) {
        Composition composition;
        if (compose_for_view(call->arena, call, &request, &composition, error))
            print_defaults_tree(call->arena, &composition, as_json);
        return !failed(error);
    }

    const Value *tree = load_tree(call->arena, call, &request, error);
    if (tree) fputs((as_json ? json_format : yaml_format)(call->arena, tree), stdout);
    return tree;
}

const Command config_command = {
    "config",
    "EXPERIMENT [OVERRIDE...] [--resolve] [--format yaml|json] [--explain KEY]",
    "print the composed config, or where a value came from",
    "In place of an experiment, a run folder, a checkpoint or latest gives a run's saved config.\n"
    "With --config-name this is plain Hydra composition: none of kiln's defaults, no short forms\n"
    "and no check of keys. With -m, each job is a YAML document, or a line of JSON.\n"
    "\n"
    "  kiln config classification/fashion_cnn optimizer=sgd --explain optimizer.momentum\n"
    "  kiln config classification/fashion_cnn --diff latest\n",
    .options = {{"resolve", NULL, "replace each ${...} by its value"},
                {"format", "yaml|json", "yaml unless given"},
                {"json", NULL, "the same as --format json"},
                {"explain", "KEY", "each file, line and override that set the key, in order"},
                {"tree", NULL, "the configs that the defaults lists merge, in order"},
                {"diff", "OTHER", "what differs from another experiment or run"},
                MULTIRUN_OPTION,
                TRUST_OPTION,
                CONFIG_DIR_OPTION,
                CONFIG_NAME_OPTION},
    .most_words = 1,
    .takes_overrides = true,
    .run = run,
};

// Decides between starting and resuming, and sets up a new run.
#include "core/train/run/launch.h"

#include "core/base/log.h"
#include "core/config/yaml.h"
#include "core/train/backup/mirror.h"
#include "core/train/run/resume.h"

Launch *launch_follow(Arena *arena, const Registry *registry, const ConfigRequest *request,
                      Error *error) {
    Launch launch = {.config = launch_config(arena, registry, request, error)};
    return launch.config ? arena_copy(arena, &launch, sizeof launch) : NULL;
}

static Launch *start_anew(Arena *arena, const Registry *registry, const ConfigRequest *request,
                          const Whereabouts *whereabouts, Error *error) {
    if (!request->experiment && !request->config_name) {
        fail(error, ERROR_CONFIG, "name an experiment to train");
        error_hint(error, "`kiln list` shows them; `kiln train --resume` continues the last run");
        return NULL;
    }
    Launch *launch = NEW(arena, Launch);
    launch->is_sweep = request->occasion.in_sweep;
    if (launch->is_sweep) return launch;
    launch->config = launch_config(arena, registry, request, error);
    if (!launch->config) return NULL;
    launch->recipe = recipe_new(arena, request, launch->config->composition.file);
    const char *run_dir = settings_of(launch->config)->run_dir;
    launch->run_dir_is_dated = whereabouts->pattern;
    return !run_dir || launch->run_dir_is_dated || run_folder_check_unused(run_dir, error) ? launch
                                                                                           : NULL;
}

// Marks a request that the config makes a sweep. Returns the run or sweep to continue, if any.
static const char *find_source(Arena *arena, const Registry *registry, LaunchRequest *request,
                               Whereabouts *whereabouts, Error *error) {
    // Without --resume, what is wrong with the config is best told by loading all of it.
    Error *outline_error = request->resume ? error : NEW(arena, Error);
    whereabouts_load(arena, registry, request->config, whereabouts, outline_error);
    if (whereabouts->sweeps && !request->config.occasion.in_sweep) {
        request->config.occasion.in_sweep = true;
        whereabouts_load(arena, registry, request->config, whereabouts, outline_error);
    }
    const char *source = NULL;
    if (!failed(error) && (request->resume || whereabouts->resume_training))
        resume_find(arena, registry, request, whereabouts, &source, error);
    return source;
}

bool launch_is_sweep(Arena *arena, const Registry *registry, const LaunchRequest *typed) {
    LaunchRequest request = *typed;
    const char *source =
        find_source(arena, registry, &request, &(Whereabouts){0}, NEW(arena, Error));
    return source ? sweep_folder_exists(source) : request.config.occasion.in_sweep;
}

Launch *launch_prepare(Arena *arena, const Registry *registry, const LaunchRequest *typed,
                       Error *error) {
    LaunchRequest request = *typed;
    Whereabouts whereabouts = {0};
    const char *source = find_source(arena, registry, &request, &whereabouts, error);
    if (failed(error)) return NULL;
    if (!source) return start_anew(arena, registry, &request.config, &whereabouts, error);
    if (!sweep_folder_exists(source))
        return resume_open(arena, registry, &request, &whereabouts, source, error);
    return arena_copy(arena, &(Launch){.is_sweep = true, .earlier_folder = source}, sizeof(Launch));
}

static bool write_text(Arena *arena, const RunFolder *folder, const char *name, const char *text,
                       Error *error) {
    return file_write(path_join(arena, folder->path, name), text, strlen(text), error);
}

static bool write_attachments(Arena *arena, const RunFolder *folder, AttachmentList files,
                              Error *error) {
    for (int i = 0; i < files.count; i++) {
        const char *path = path_join(arena, folder->path, files.items[i].name);
        Bytes bytes = files.items[i].bytes;
        if (!folder_make(path_parent(arena, path), error) ||
            !file_write(path, bytes.data, bytes.size, error))
            return false;
    }
    return true;
}

bool launch_write(const RunFolder *folder, const Recipe *recipe, const char *config,
                  AttachmentList attachments, RunStatus status, Error *error) {
    Arena *arena = arena_new();
    const Value *overrides = value_from_strings(arena, recipe_overrides(arena, recipe));
    bool written = write_text(arena, folder, RUN_OVERRIDES, yaml_format(arena, overrides), error) &&
                   summary_reset(folder, recipe, status, error) &&
                   write_attachments(arena, folder, attachments, error) &&
                   write_text(arena, folder, RUN_CONFIG, config, error);
    arena_free(arena);
    return written;
}

// A run that is restored to its `run_dir` may find its own past there.
static bool clear_place(Arena *arena, const Launch *launch, const char *path, Error *error) {
    if (!launch->is_restored || !run_folder_exists(path) || mirror_exists(path)) return true;
    Recipe present = summary_recipe(arena, path);
    return !recipe_is_of_same_run(&present, &launch->recipe) ||
           run_folder_set_aside(arena, path, error);
}

bool launch_claim(Arena *arena, Launch *launch, Error *error) {
    const Settings *settings = settings_of(launch->config);
    if (!launch->folder) {
        Whereabouts whereabouts = {settings->results_dir, settings->experiment_name,
                                   settings->run_dir};
        bool is_dated;
        const char *path = whereabouts_new_folder(arena, &whereabouts, &is_dated);
        if (is_dated || launch->run_dir_is_dated)
            launch->folder = run_folder_create_free(arena, path, error);
        else if (clear_place(arena, launch, path, error))
            launch->folder = run_folder_create(arena, path, error);
        if (error->kind == ERROR_RUN)
            error_hint(error, "results_dir or run_dir puts the run in another folder");
    }
    return launch->folder &&
           (!launch->is_restored ||
            mirror_inherit(launch->folder, launch->earlier_folder, error)) &&
           launch_write(launch->folder, &launch->recipe, config_format(arena, launch->config->tree),
                        launch->config->attachments, RUN_RUNNING, error);
}

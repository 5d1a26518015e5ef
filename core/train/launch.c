// Decides between starting and resuming, and sets up a new run.
#include "core/train/launch.h"

#include "core/config/yaml.h"
#include "core/train/lookup.h"
#include "core/train/resume.h"
#include "core/train/summary.h"

static bool adopt_model(Arena *arena, const Registry *registry, const ConfigRequest *request,
                        Config *config, Error *error) {
    const Settings *settings = settings_of(config);
    const char *source = settings->load_checkpoint_path;
    if (settings->model || !source || str_ends_with(source, ".safetensors")) return true;
    Checkpoint *checkpoint = lookup_checkpoint(arena, registry, source, *request, error);
    Value *saved = checkpoint ? checkpoint_config(arena, checkpoint, error) : NULL;
    if (!saved) return false;
    checkpoint_close(checkpoint);
    Value *model = value_remove(saved, "model");
    if (model) value_set(arena, config->tree, "model", model);
    return true;
}

Config *launch_config(Arena *arena, const Registry *registry, const ConfigRequest *request,
                      Error *error) {
    Config *config = config_load(arena, registry, &settings_record, request, error);
    if (!config || !adopt_model(arena, registry, request, config, error)) return NULL;
    if (!settings_of(config)->experiment_name)
        value_set(arena, config->tree, "experiment_name",
                  value_string(arena, config->composition.name, (Origin){0}));
    config->settings =
        instantiate_record(arena, registry, &settings_record, config->tree, "", error);
    return config->settings ? config : NULL;
}

static Launch *start_anew(Arena *arena, const Registry *registry, const ConfigRequest *request,
                          Error *error) {
    if (!request->experiment && !request->config_name) {
        fail(error, ERROR_CONFIG, "name an experiment to train");
        error_hint(error, "`kiln list` shows them; `kiln train --resume` continues the last run");
        return NULL;
    }
    Launch *launch = NEW(arena, Launch);
    launch->config = launch_config(arena, registry, request, error);
    if (!launch->config) return NULL;
    launch->recipe = recipe_new(arena, request, launch->config);
    const char *run_dir = settings_of(launch->config)->run_dir;
    return !run_dir || run_folder_check_unused(run_dir, error) ? launch : NULL;
}

Launch *launch_prepare(Arena *arena, const Registry *registry, const LaunchRequest *request,
                       Error *error) {
    Whereabouts whereabouts;
    const char *source = NULL;
    if (!whereabouts_load(arena, registry, request->config, &whereabouts, error)) return NULL;
    if ((request->resume || whereabouts.resume_training) &&
        !resume_find(arena, registry, request, &whereabouts, &source, error))
        return NULL;
    return source ? resume_open(arena, registry, request, source, error)
                  : start_anew(arena, registry, &request->config, error);
}

static bool write_text(Arena *arena, const RunFolder *folder, const char *name, const char *text,
                       Error *error) {
    return file_write(path_join(arena, folder->path, name), text, strlen(text), error);
}

bool launch_claim(Arena *arena, Launch *launch, Error *error) {
    const Settings *settings = settings_of(launch->config);
    if (!launch->folder && settings->run_dir) {
        launch->folder = run_folder_create(arena, settings->run_dir, error);
    } else if (!launch->folder) {
        Whereabouts whereabouts = {settings->results_dir, settings->experiment_name};
        launch->folder = run_folder_create_dated(arena, lookup_folder(arena, &whereabouts), error);
    }
    if (!launch->folder) return false;
    StringList typed = recipe_overrides(arena, &launch->recipe);
    Value *overrides = value_new(arena, VALUE_LIST, (Origin){0});
    for (int i = 0; i < typed.count; i++)
        value_append(arena, overrides, value_string(arena, typed.items[i], (Origin){0}));
    return write_text(arena, launch->folder, RUN_OVERRIDES, yaml_format(arena, overrides), error) &&
           summary_begin(launch->folder, &launch->recipe, error) &&
           write_text(arena, launch->folder, RUN_CONFIG, config_format(arena, launch->config->tree),
                      error);
}

// Works out a run's folder from its config.
#include "core/train/settings/whereabouts.h"

#include "core/base/file.h"
#include "core/config/hydra_block.h"
#include "core/train/run/run_folder.h"

static const char *const whereabouts_keys[] = {"results_dir", "experiment_name", "run_dir",
                                               "load_checkpoint_path", "resume_training"};

bool is_whereabouts_key(const char *key) {
    for (int i = 0; i < COUNT_OF(whereabouts_keys); i++)
        if (str_equal(key, whereabouts_keys[i])) return true;
    return key_is_within("hydra.run.dir", key) || key_is_within("hydra.sweep.dir", key);
}

const char *whereabouts_folder(Arena *arena, const Whereabouts *whereabouts) {
    if (whereabouts->run_dir) return whereabouts->run_dir;
    if (!whereabouts->experiment_name) return whereabouts->results_dir;
    return path_join(arena, whereabouts->results_dir, whereabouts->experiment_name);
}

const char *whereabouts_new_folder(Arena *arena, const Whereabouts *whereabouts, bool *is_dated) {
    *is_dated = !whereabouts->run_dir || whereabouts->pattern;
    return whereabouts->run_dir
               ? whereabouts->run_dir
               : run_folder_dated_name(arena, whereabouts_folder(arena, whereabouts));
}

// NULL unless it resolves to a scalar. What is wrong with it is told when all of the config loads.
static Value *scalar_at(Arena *arena, const Composition *composition, const char *path) {
    Value *value = resolve_at(arena, composition->context, path, NULL, &(Error){0});
    return value && value->text && !value_is_missing(value) ? value : NULL;
}

static const char *text_at(Arena *arena, const Composition *composition, const char *path,
                           const char *otherwise) {
    const Value *value = scalar_at(arena, composition, path);
    return value_is_null(value) ? otherwise : value->text;
}

static void set_in_block(Arena *arena, Composition *composition, const char *path,
                         const char *text) {
    value_set_path(arena, composition->context.hydra, path,
                   value_string(arena, resolve_escape_text(arena, text), (Origin){0}));
}

static const char *dated_folder(Arena *arena, const Composition *composition) {
    Whereabouts usual = {text_at(arena, composition, "results_dir", USUAL_RESULTS_DIR),
                         text_at(arena, composition, "experiment_name", composition->name)};
    return path_join(arena, whereabouts_folder(arena, &usual),
                     resolve_time(arena, composition->context.now, RUN_DATE_FORMAT));
}

bool settings_compose(Arena *arena, const Registry *registry, const ConfigRequest *request,
                      Composition *composition, Error *error) {
    if (!config_compose(arena, registry, &settings_record, request, composition, error))
        return false;
    const char *key = composition->in_sweep ? "sweep.dir" : "run.dir";
    if (!hydra_block_has(composition, key))
        set_in_block(arena, composition, key, dated_folder(arena, composition));
    else if (value_is_null(value_get(composition->tree, "run_dir")))
        value_set(arena, composition->tree, "run_dir",
                  value_string(arena, str_format(arena, "${hydra:%s}", key),
                               value_find(composition->context.hydra, key)->origin));

    const char *folder = request->occasion.sweep_dir;
    if (!folder) folder = text_at(arena, composition, "run_dir", NULL);
    if (folder && composition->in_sweep) {
        const char *subdir = text_at(arena, composition, "hydra.sweep.subdir", NULL);
        folder = subdir ? path_join(arena, folder, subdir) : NULL;
    }
    if (folder)
        set_in_block(arena, composition, "runtime.output_dir",
                     path_absolute(arena, path_expand(arena, folder)));
    return true;
}

// `mode: graph` chooses the task, unless the config has chosen another than the usual one.
static bool follow_mode(Arena *arena, Composition *composition, Error *error) {
    const Value *mode = value_get(composition->tree, "mode"),
                *task = value_get(composition->tree, "task");
    const Value *target = value_get(task, "_target_");
    if (!value_is_text(mode, "graph") || value_is_text(target ? target : task, "graph"))
        return true;
    if (!value_is_null(task) && !value_is_text(target ? target : task, "classification"))
        return fail_at(error, mode->origin,
                       "mode: graph chooses the task, and the config names another");
    value_set(arena, composition->tree, "task", value_string(arena, "graph", mode->origin));
    return true;
}

Config *settings_load(Arena *arena, const Registry *registry, const ConfigRequest *request,
                      Error *error) {
    Composition composition;
    return settings_compose(arena, registry, request, &composition, error) &&
                   follow_mode(arena, &composition, error)
               ? config_finish(arena, registry, &settings_record, &composition, error)
               : NULL;
}

static bool read_outline(Arena *arena, const Registry *registry, const ConfigRequest *request,
                         Whereabouts *whereabouts, Error *error) {
    Composition outline;
    if (!settings_compose(arena, registry, request, &outline, error)) return false;
    Value *known = value_new(arena, VALUE_MAP, (Origin){0});
    for (int i = 0; i < COUNT_OF(whereabouts_keys); i++) {
        Value *value = scalar_at(arena, &outline, whereabouts_keys[i]);
        if (value) value_set(arena, known, whereabouts_keys[i], value);
    }
    Value *distributed = scalar_at(arena, &outline, "distributed");
    if (distributed) value_set(arena, known, "distributed", distributed);
    const Instance *instance =
        instantiate_record(arena, registry, &settings_record, known, "", error);
    if (!instance) return false;
    const Settings *settings = instance->self;
    *whereabouts =
        (Whereabouts){settings->results_dir,
                      settings->experiment_name ? settings->experiment_name : outline.name,
                      settings->run_dir,
                      settings->load_checkpoint_path,
                      settings->resume_training,
                      !settings->distributed,
                      hydra_block_sweeps(arena, &outline),
                      outline.file,
                      .backups = text_at(arena, &outline, "remote_backup.destination", NULL)};
    // `run_dir: ${hydra:runtime.output_dir}` has no value for a sweep as a whole.
    if (!settings->run_dir && outline.in_sweep && hydra_block_has(&outline, "sweep.dir")) {
        const char *folder = text_at(arena, &outline, "hydra.sweep.dir", NULL);
        whereabouts->run_dir = folder ? path_expand(arena, folder) : NULL;
    }
    return true;
}

static const char *pattern_of(Arena *arena, const char *folder) {
    if (!strchr(folder, ANY_TEXT)) return NULL;
    Text pattern = {.arena = arena};
    for (const char *c = folder; *c; c++)
        text_printf(&pattern, *c == ANY_TEXT ? "*" : strchr("*?[\\", *c) ? "\\%c" : "%c", *c);
    if (!str_ends_with(pattern.data, "*")) text_append(&pattern, "*"); // for a suffix
    return text_string(&pattern);
}

static bool load_one(Arena *arena, const Registry *registry, ConfigRequest request,
                     Whereabouts *whereabouts, Error *error) {
    if (!read_outline(arena, registry, &request, whereabouts, error)) return false;
    Whereabouts at_any_time;
    request.occasion.now = ANY_TIME;
    if (read_outline(arena, registry, &request, &at_any_time, &(Error){0}))
        whereabouts->pattern = pattern_of(arena, whereabouts_folder(arena, &at_any_time));
    return true;
}

bool whereabouts_load(Arena *arena, const Registry *registry, ConfigRequest request,
                      Whereabouts *whereabouts, Error *error) {
    if (!request.experiment && !request.config_name && !request.saved)
        request.saved = value_new(arena, VALUE_MAP, (Origin){0});
    request.outline = true;
    if (!load_one(arena, registry, request, whereabouts, error)) return false;
    if (request.occasion.in_sweep) return true;
    Whereabouts *other = NEW(arena, Whereabouts);
    request.occasion.in_sweep = true;
    if (load_one(arena, registry, request, other, &(Error){0}) &&
        !str_equal(whereabouts_folder(arena, whereabouts), whereabouts_folder(arena, other)))
        whereabouts->of_sweeps = other;
    return true;
}

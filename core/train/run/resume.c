// Opens the run to continue, and applies the overrides typed now to its saved config.
#include "core/train/run/resume.h"

#include "core/base/log.h"
#include "core/config/override.h"
#include "core/config/yaml.h"
#include "core/optim/optimizer.h"
#include "core/train/backup/backup.h"
#include "core/train/backup/mirror.h"
#include "core/train/run/remote_runs.h"
#include "core/train/run/summary.h"
#include "core/train/settings/trust.h"

#include <fnmatch.h>

// What the saved state is made of, or the position in the data depends on.
static const char *const fixed_keys[] = {
    "task",      "model",      "freeze",         "load_checkpoint_path",
    "strict",    "batch_size", "seed",           "shuffle",
    "drop_last", "tokenizer",  "chat_format",    "lora",
    "thaw",      "load_parts", "loss_weighting", "mode",
    "nodes",     "phases",
};

// Within those.
static const char *const free_keys[] = {"nodes.*.optimizer.lr", "nodes.*.optimizer.weight_decay",
                                        "nodes.*.scheduler",    "nodes.*.weight",
                                        "nodes.*.dataset",      "loss_weighting.normalize"};

// Picks the checkpoint, and locks its run's folder if that is where it continues.
static bool open_source(Arena *arena, Launch *launch, const char *source, const Whereabouts *typed,
                        Error *error) {
    bool is_remote = is_url(source);
    if (is_remote &&
        !(source = remote_fetch(source, (FetchOptions){FETCH_FRESH, &resume_chooser}, error)))
        return false;
    bool is_file = !path_is_folder(source);
    const char *parent = path_parent(arena, source);
    const char *folder = is_file ? path_parent(arena, parent) : source;
    if (is_file && !(str_equal(path_name(parent), RUN_CHECKPOINTS) &&
                     path_is_file(path_join(arena, folder, RUN_CONFIG))))
        folder = NULL;
    if (folder && !summary_check_version(folder, error)) return false;
    launch->earlier_folder = folder;
    bool is_copy = folder && (is_remote || mirror_exists(folder));
    launch->is_restored = is_copy && !is_file;
    bool in_place = folder && !is_copy &&
                    (!typed->run_dir || path_is_same(typed->run_dir, folder) ||
                     (typed->pattern && fnmatch(typed->pattern, folder, 0) == 0));

    if (is_file && !(folder && str_equal(path_name(source), LAST_CHECKPOINT))) {
        Checkpoint *newest;
        launch->checkpoint = checkpoint_open(arena, source, error);
        if (!launch->checkpoint) return false;
        if (!in_place) return true;
        if (!lookup_newest(arena, folder, &newest, error)) return false;
        if (!newest || newest->milestone.step != launch->checkpoint->milestone.step) return true;
        checkpoint_close(newest);
        checkpoint_close(launch->checkpoint);
    }
    if (in_place && !(launch->folder = run_folder_lock(arena, folder, error))) return false;
    return lookup_newest(arena, folder, &launch->checkpoint, error);
}

// Leaves out the overrides that only found the run, and those that it has already: a job script
// types them all again, and `+key`, `~key` and group choices cannot be applied twice.
static bool is_new(Arena *arena, const Launch *launch, const LaunchRequest *request,
                   const char *override) {
    const char *key = override_key(arena, override);
    if (str_equal(key, "resume_training")) return false;
    if (str_equal(key, "load_checkpoint_path")) {
        if (!request->resume) return false;
    } else if (is_whereabouts_key(key)) {
        return !launch->folder;
    }
    return !recipe_has_applied(arena, &launch->recipe, request->config.overrides, key);
}

static bool is_fixed(Arena *arena, const Settings *settings, const char *path) {
    const TaskType *task = settings->task->type;
    if (str_equal(path, settings_length_key(arena, settings))) return false;
    for (const char *const *field = task->adjustable_fields; field && *field; field++)
        if (str_picks_path(key_join(arena, "task", *field), path)) return false;
    for (const char *const *key = task->fixed_settings; key && *key; key++)
        if (key_is_within(path, *key)) return true;
    for (int i = 0; i < COUNT_OF(free_keys); i++)
        if (str_picks_path(free_keys[i], path)) return false;
    for (int i = 0; i < COUNT_OF(fixed_keys); i++)
        if (str_picks_path(fixed_keys[i], path)) return true;
    return false;
}

static void append_optimizer(Text *text, const Instance *optimizer) {
    const Instance *rest = optimizer_for(optimizer, &(Variable){0});
    text_append(text, optimizer->component->name);
    if (rest != optimizer) text_printf(text, " with %s", rest->component->name);
}

// State is restored by name, so another kind of optimizer could take that of the earlier one.
static const char *optimizers_text(Arena *arena, const Settings *settings) {
    Text text = {.arena = arena};
    append_optimizer(&text, settings->optimizer);
    for (int i = 0; i < settings->optimizer_groups.count; i++) {
        const OptimizerGroup *group = settings->optimizer_groups.items[i]->self;
        if (!group->optimizer) continue;
        text_printf(&text, ", and for %s ", str_join(arena, group->params, ","));
        append_optimizer(&text, group->optimizer);
    }
    return text_string(&text);
}

static bool check_changes(Arena *arena, const Config *before, const Config *after,
                          ChangeList changes, Error *error) {
    const char *old_optimizers = optimizers_text(arena, settings_of(before));
    const char *new_optimizers = optimizers_text(arena, settings_of(after));
    if (!str_equal(old_optimizers, new_optimizers))
        fail(error, ERROR_CONFIG, "a resumed run cannot change optimizer: %s -> %s", old_optimizers,
             new_optimizers);
    for (int i = 0; i < changes.count; i++)
        if (is_fixed(arena, settings_of(before), changes.items[i].path))
            fail(error, ERROR_CONFIG, "a resumed run cannot change %s",
                 change_text(arena, changes.items[i]));
    return !failed(error) ||
           error_hint(error, "start a new run from its weights with load_checkpoint_path=RUN");
}

static bool is_of_monitored_metric(const Launch *launch, const char *path) {
    const json_t *best =
        launch->checkpoint ? json_object_get(launch->checkpoint->manifest, "best") : NULL;
    const char *monitor = json_string_value(json_object_get(best, "monitor"));
    return monitor && str_starts_with(path, "metrics.") &&
           key_is_within(path + strlen("metrics."), path_name(monitor));
}

// Whether a loss or reward has kept its name, and is now other code, as from an edited plugin.
static bool is_measured_by_other_code(Arena *arena, const Config *before, const Config *after) {
    InstanceList all = instances_within(arena, after->settings);
    for (int i = 0; i < all.count; i++) {
        const Instance *own = all.items[i];
        if (!own->kind || !own->kind->is_yardstick) continue;
        const char *name = own->component->name;
        if (registry_find(before->registry, own->kind, name) !=
            registry_find(after->registry, own->kind, name))
            return true;
    }
    return false;
}

static void note_changes(Arena *arena, Launch *launch, ChangeList changes) {
    const Settings *settings = settings_of(launch->config);
    const char *length = settings_length_key(arena, settings);
    bool backup_is_due = launch->folder && backup_is_behind(launch->folder->path);
    bool loggers_are_due = false;
    for (int i = 0; i < changes.count; i++) {
        const char *path = changes.items[i].path;
        launch->changed = true;
        launch->yardstick_changed |= key_is_within(path, "loss") ||
                                     str_picks_path("nodes.*.weight", path) ||
                                     is_of_monitored_metric(launch, path);
        launch->lr_changed |= str_equal(path, "lr") || str_ends_with(path, "optimizer.lr");
        loggers_are_due |= key_is_within(path, "loggers");
        launch->reopened |= str_equal(path, length) || str_equal(path, "max_steps") ||
                            key_is_within(path, "callbacks");
        backup_is_due |= str_equal(path, "remote_backup.destination");
    }
    bool finished = launch->folder && summary_status(launch->folder->path) == RUN_FINISHED &&
                    (!launch->checkpoint || launch->checkpoint->milestone.finished);
    launch->nothing_to_do =
        finished && !launch->reopened &&
        !(launch->checkpoint &&
          (loggers_are_due || (backup_is_due && settings->remote_backup.destination)));
    for (int i = 0; i < changes.count; i++) {
        const char *text = change_text(arena, changes.items[i]);
        if (launch->nothing_to_do)
            log_warning("not applied, since the run is finished: %s", text);
        else
            log_info("changed %s", text);
    }
}

// Those typed now, or else those of the run's start that are still there: its config is whole
// without them.
static StringList config_dirs(Arena *arena, StringList typed, StringList saved) {
    if (typed.count) return typed;
    StringList present = {0};
    for (int i = 0; i < saved.count; i++)
        if (path_is_folder(saved.items[i])) PUSH(arena, &present, saved.items[i]);
    return present;
}

static const char *text_of(const Value *map, const char *key) {
    const Value *value = value_get(map, key);
    return value_is_null(value) || !value->text ? "" : value->text;
}

// A checkpoint may be someone else's, so its config does not choose where the new folder goes,
// unless its run lies there already.
static void place_new_folder(Arena *arena, Value *saved, const char *earlier_folder,
                             const char *results_dir) {
    value_set(arena, saved, "run_dir", value_new(arena, VALUE_NULL, (Origin){0}));
    value_remove(saved, "hydra");
    const char *name = text_of(saved, "experiment_name");
    const char *home = path_join(arena, path_expand(arena, text_of(saved, "results_dir")), name);
    if (earlier_folder && path_is_same(home, path_join(arena, earlier_folder, ".."))) return;
    value_set(arena, saved, "results_dir", value_string(arena, results_dir, (Origin){0}));
    if (name[0] == '/' || strstr(name, "..") || strstr(name, "${"))
        value_set(arena, saved, "experiment_name", value_string(arena, "resumed", (Origin){0}));
}

// What is typed now, and what the experiment says if it is named again. A sweep's jobs get their
// overrides from its folder, so those are nobody's word.
static LeafList vouched_values(Arena *arena, const Registry *registry, const ConfigRequest *request,
                               const Config *config) {
    if (request->is_replayed) return (LeafList){0};
    LeafList vouched = trust_typed(arena, config);
    const Config *named = request->experiment || request->config_name
                              ? settings_load(arena, registry, request, NEW(arena, Error))
                              : NULL;
    if (named) instance_outside_values(arena, named->settings, &vouched);
    return vouched;
}

static bool load_config(Arena *arena, const Registry *registry, const LaunchRequest *request,
                        const Whereabouts *whereabouts, Launch *launch, Error *error) {
    const Checkpoint *checkpoint = launch->checkpoint;
    const char *folder = launch->earlier_folder;
    launch->recipe = checkpoint
                         ? recipe_from_json(arena, json_object_get(checkpoint->manifest, "recipe"))
                         : summary_recipe(arena, folder);
    Value *saved = checkpoint ? checkpoint_config(arena, checkpoint, error)
                              : yaml_read(arena, path_join(arena, folder, RUN_CONFIG), error);
    if (!saved) return false;
    if (!launch->folder && value_is(saved, VALUE_MAP))
        place_new_folder(arena, saved, folder, whereabouts->results_dir);
    if (launch->is_restored && whereabouts->run_dir && !whereabouts->pattern &&
        value_is(saved, VALUE_MAP))
        value_set(
            arena, saved, "run_dir",
            value_string(arena, resolve_escape_text(arena, whereabouts->run_dir), (Origin){0}));

    ConfigRequest again = {
        .saved = saved,
        .config_dirs = config_dirs(arena, request->config.config_dirs, launch->recipe.config_dirs),
        .builtins = request->config.builtins};
    ConfigRequest as_saved = again;
    as_saved.is_only_compared = true;
    const Config *before = settings_load(arena, registry, &as_saved, error);
    if (!before) return false;
    Recipe compared = launch->recipe;
    if (request->config.experiment) compared.experiment = request->config.experiment;
    compared.config_dirs = again.config_dirs;
    recipe_report_edits(&compared, again.builtins, before);
    for (int i = 0; i < request->config.overrides.count; i++)
        if (is_new(arena, launch, request, request->config.overrides.items[i]))
            PUSH(arena, &again.overrides, request->config.overrides.items[i]);
    launch->config = settings_load(arena, registry, &again, error);
    if (!launch->config) return false;
    for (int i = 0; i < again.overrides.count; i++)
        PUSH(arena, &launch->recipe.later_overrides, again.overrides.items[i]);
    ChangeList changes = value_diff(arena, before->tree, launch->config->tree);
    if (checkpoint && !check_changes(arena, before, launch->config, changes, error)) return false;
    note_changes(arena, launch, changes);
    launch->yardstick_changed |= is_measured_by_other_code(arena, before, launch->config);
    launch->vouched = vouched_values(arena, registry, &request->config, launch->config);
    return true;
}

// Restoring leaves fresh what a checkpoint lacks, so one that has lost tensors must not get there.
static bool check_edits(Arena *arena, const Checkpoint *checkpoint, Error *error) {
    StringList edits;
    if (checkpoint_obstacle(checkpoint)) {
        fail(error, ERROR_DATA, "%s cannot be resumed, since %s", checkpoint->path,
             checkpoint_obstacle(checkpoint));
        return error_hint(error, "start a new run from its weights with load_checkpoint_path=%s",
                          checkpoint->path);
    }
    if (json_to_strings(arena, json_object_get(checkpoint->manifest, EDITS_KEY), &edits) &&
        edits.count)
        log_warning("%s was edited, so the run does not go on as it would have: %s",
                    checkpoint->path, str_join(arena, edits, "; "));
    return true;
}

Launch *resume_open(Arena *arena, const Registry *registry, const LaunchRequest *request,
                    const Whereabouts *whereabouts, const char *source, Error *error) {
    Launch *launch = NEW(arena, Launch);
    Whereabouts typed;
    if (!whereabouts_load(arena, registry, (ConfigRequest){.overrides = request->config.overrides},
                          &typed, error) ||
        !open_source(arena, launch, source, &typed, error))
        return NULL;
    const Checkpoint *checkpoint = launch->checkpoint;
    if (checkpoint && !check_edits(arena, checkpoint, error)) return NULL;
    bool emptied =
        !checkpoint && launch->folder && summary_status(launch->folder->path) == RUN_FINISHED;
    if (checkpoint)
        log_info("resuming from %s (step %lld)%s", checkpoint->path,
                 (long long)checkpoint->milestone.step, launch->folder ? "" : " in a new folder");
    else if (!emptied && summary_status(source) != RUN_PENDING)
        log_info("%s has no checkpoint yet, so it starts again from step 0", source);
    if (!load_config(arena, registry, request, whereabouts, launch, error)) return NULL;
    if (emptied && !launch->nothing_to_do) {
        fail(error, ERROR_DATA, "%s is finished, and its checkpoints are gone", source);
        error_hint(error, "put them back, or start a new run");
        return NULL;
    }
    bool repaired =
        !checkpoint || !launch->folder || run_folder_repair(launch->folder, checkpoint, error);
    return repaired ? launch : NULL;
}

Launch *resume_follow(Arena *arena, const Registry *registry, const LaunchRequest *request,
                      const char *file, Error *error) {
    Launch *launch = NEW(arena, Launch);
    if (str_equal(path_name(file), RUN_CONFIG))
        launch->earlier_folder = path_parent(arena, file);
    else if (!(launch->checkpoint = checkpoint_open(arena, file, error)))
        return NULL;
    return load_config(arena, registry, request, &(Whereabouts){USUAL_RESULTS_DIR}, launch, error)
               ? launch
               : NULL;
}

// Reopens a sweep: takes the overrides that are typed now, and plans missing jobs again.
#include "core/net/hub.h"
#include "core/train/sweep/sweep.h"

#include "core/base/log.h"
#include "core/config/override.h"
#include "core/config/yaml.h"

static bool touches_swept(const Sweep *sweep, const char *key) {
    static const struct {
        const char *key, *outranked;
    } winners[] = {{"max_steps", "num_epochs"}, {"optimizer.lr", "lr"}};
    const Value *swept = sweep->record.jobs.items[0].swept;
    for (int i = 0; i < swept->children.count; i++)
        if (key_is_within(swept->children.items[i]->key, key)) return true;
    for (int i = 0; i < COUNT_OF(winners); i++)
        if (str_equal(key, winners[i].key) && value_get(swept, winners[i].outranked)) return true;
    return key_is_within(key, "sweep");
}

static bool only_finds_it(const Sweep *sweep, const LaunchRequest *typed,
                          const Override *override) {
    const char *key = override->key;
    if (!override->value || !is_whereabouts_key(key)) return false;
    if (str_equal(key, "load_checkpoint_path")) return !typed->resume;
    if (!typed->run || str_equal(typed->run, "auto")) return true;
    return str_equal(key, "results_dir") || str_equal(key, "resume_training") ||
           (override->value->text &&
            path_is_same(path_expand(sweep->arena, override->value->text), sweep->record.path));
}

// A job script types the whole command again, so what the sweep has already is passed over.
static bool take_override(Sweep *sweep, const LaunchRequest *typed, const char *text,
                          Error *error) {
    Arena *arena = sweep->arena;
    Override override;
    if (!override_parse(arena, text, &override, error)) return false;
    const char *key = override_key(arena, text);
    if (only_finds_it(sweep, typed, &override) ||
        recipe_has_applied(arena, &sweep->recipe, typed->config.overrides, key))
        return true;
    if (override.sweep.type != DOMAIN_ONE || touches_swept(sweep, key) || is_whereabouts_key(key) ||
        key_is_for_hydra(key)) {
        if (strings_contain(sweep->recipe.overrides, text)) return true;
        fail_at(error, override.origin,
                "a resumed sweep keeps its jobs and their folders, so it cannot take %s", text);
        return error_hint(error, "leave out --resume to start another sweep");
    }
    PUSH(arena, &sweep->recipe.later_overrides, text);
    sweep->changed = true;
    return true;
}

// The folder may be someone else's, whose record must not send the jobs elsewhere.
static StringList without_whereabouts(Arena *arena, StringList overrides) {
    StringList others = {0};
    for (int i = 0; i < overrides.count; i++)
        if (!is_whereabouts_key(override_key(arena, overrides.items[i])))
            PUSH(arena, &others, overrides.items[i]);
    return others;
}

static bool plan_same_jobs(Sweep *sweep, Error *error) {
    SweepFolder recorded = sweep->record;
    sweep->record.jobs.items = NULL;
    sweep->record.jobs.capacity = 0;
    bool is_same = sweep_plan_jobs(sweep, error) && sweep->record.jobs.count == recorded.jobs.count;
    for (int i = 0; is_same && i < recorded.jobs.count; i++)
        is_same = value_equal(sweep->record.jobs.items[i].swept, recorded.jobs.items[i].swept);
    sweep->record = recorded;
    if (is_same) return true;
    fail(error, ERROR_DATA, "the config files now make other jobs");
    return error_context(error, "%s lacks some of its jobs' folders, which cannot be made again",
                         recorded.path);
}

// `latest` means another run by now, and a branch on the Hub may have moved, so the jobs take what
// it meant at the start.
static void pin_weights(Sweep *sweep, const Value *saved) {
    const Value *path = value_get(saved, "load_checkpoint_path");
    if (!value_is(path, VALUE_STRING) ||
        !(str_ends_with(path->text, ".ckpt") || hub_is_address(path->text)) ||
        value_get(sweep->record.jobs.items[0].swept, "load_checkpoint_path"))
        return;
    StringList overrides = {0};
    for (int i = 0; i < sweep->request.overrides.count; i++)
        PUSH(sweep->arena, &overrides, sweep->request.overrides.items[i]);
    PUSH(
        sweep->arena, &overrides,
        str_format(sweep->arena, "++load_checkpoint_path=%s", override_format(sweep->arena, path)));
    sweep->request.overrides = overrides;
}

static void warn_of_edits(const Sweep *sweep, int survivor, const Value *saved) {
    Arena *arena = sweep->arena;
    const Value *planned =
        yaml_parse(arena, RUN_CONFIG, sweep->planned.items[survivor].config, &(Error){0});
    ChangeList changes = saved && planned ? value_diff(arena, saved, planned) : (ChangeList){0};
    StringList later =
        summary_recipe(arena, sweep_job_path(arena, &sweep->record, survivor)).later_overrides;
    for (int i = 0; i < changes.count; i++) {
        bool was_typed = false;
        for (int j = 0; j < later.count; j++)
            was_typed |= key_is_within(changes.items[i].path, override_key(arena, later.items[j]));
        if (!was_typed)
            log_warning("the config files have been edited since (%s), so those jobs differ from "
                        "the others",
                        change_text(arena, changes.items[i]));
    }
}

// If no job has begun, all are planned again, so that they agree.
static bool plan_missing_jobs(Sweep *sweep, Error *error) {
    Arena *arena = sweep->arena;
    int missing = 0, survivor = -1;
    bool has_begun = false;
    for (int i = 0; i < sweep->record.jobs.count; i++) {
        bool has_folder = sweep_job_has_folder(sweep, i);
        missing += !has_folder;
        if (has_folder) survivor = i;
        has_begun |=
            has_folder && summary_status(sweep_job_path(arena, &sweep->record, i)) != RUN_PENDING;
    }
    if (!missing) return true;
    sweep->starts_over = !has_begun;
    const Value *saved =
        survivor < 0 ? NULL
                     : yaml_read(arena,
                                 path_join(arena, sweep_job_path(arena, &sweep->record, survivor),
                                           RUN_CONFIG),
                                 &(Error){0});
    pin_weights(sweep, saved);
    if (!plan_same_jobs(sweep, error)) return false;
    log_info("%d of the jobs will be composed again, from the files as they are now",
             has_begun ? missing : sweep->record.jobs.count);
    if (has_begun) warn_of_edits(sweep, survivor, saved);
    return true;
}

Sweep *sweep_open(Arena *arena, const Registry *registry, const char *path,
                  const LaunchRequest *typed, Error *error) {
    if (!summary_check_version(path, error)) return NULL;
    RunFolder *folder = run_folder_lock(arena, path, error);
    const SweepFolder *record = folder ? sweep_folder_read(arena, path, error) : NULL;
    if (!record) return NULL;
    Recipe recipe = summary_recipe(arena, path);
    recipe.later_overrides = without_whereabouts(arena, recipe.later_overrides);
    Sweep *sweep = NEW(arena, Sweep);
    *sweep = (Sweep){arena,  registry, recipe_request(&recipe, typed->config.builtins),
                     recipe, *record,  .folder = folder};
    if (typed->config.config_dirs.count) sweep->request.config_dirs = typed->config.config_dirs;
    for (int i = 0; i < typed->config.overrides.count; i++)
        if (!take_override(sweep, typed, typed->config.overrides.items[i], error)) return NULL;
    return plan_missing_jobs(sweep, error) ? sweep : NULL;
}

// A job that was resumed by itself has overrides of its own among the sweep's.
LaunchRequest sweep_job_request(const Sweep *sweep, int job) {
    const char *path = sweep_job_path(sweep->arena, &sweep->record, job);
    StringList due = sweep->recipe.later_overrides;
    Arena *arena = arena_new();
    const json_t *manifest = due.count ? run_folder_manifest(arena, path) : NULL;
    StringList had = recipe_from_json(arena, json_object_get(manifest, "recipe")).later_overrides;
    for (int i = 0; i < had.count && due.count; i++)
        if (str_equal(had.items[i], due.items[0])) due = (StringList){due.items + 1, due.count - 1};
    arena_free(arena);
    return (LaunchRequest){
        {.overrides = due, .builtins = sweep->request.builtins, .is_replayed = true},
        .resume = true,
        .run = path};
}

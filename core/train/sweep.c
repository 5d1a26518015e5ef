// Turns a sweep's jobs into run folders.
#include "core/train/sweep.h"

#include "core/base/log.h"
#include "core/config/override.h"
#include "core/train/summary.h"

#include <errno.h>
#include <sys/stat.h>

static bool compose_outline(Arena *arena, const Registry *registry, ConfigRequest request,
                            Composition *outline, Error *error) {
    request.outline = request.occasion.in_sweep = true;
    return config_compose(arena, registry, &settings_record, &request, outline, error);
}

static StringList without_sweep_settings(Arena *arena, StringList overrides) {
    StringList others = {0};
    for (int i = 0; i < overrides.count; i++)
        if (!str_starts_with(overrides.items[i], "sweep."))
            PUSH(arena, &others, overrides.items[i]);
    return others;
}

static bool check_swept_keys(const Value *swept, Error *error) {
    for (int i = 0; i < swept->children.count; i++) {
        const Value *entry = swept->children.items[i];
        if (!key_is_within(entry->key, "sweep") && !str_equal(entry->key, "run_dir") &&
            !str_equal(entry->key, "results_dir") && !str_equal(entry->key, "resume_training"))
            continue;
        fail_at(error, entry->origin, "%s is a setting of the whole sweep, and cannot be swept",
                entry->key);
        if (str_ends_with(entry->key, "_dir"))
            error_hint(error, "hydra.sweep.subdir names the jobs' folders");
        return false;
    }
    return true;
}

bool sweep_jobs(Arena *arena, const Registry *registry, ConfigRequest request, bool plain,
                SweepJobList *jobs, Error *error) {
    Composition outline, bare;
    if (!compose_outline(arena, registry, request, &outline, error)) return false;
    bool has_settings = true;
    // A primary config of Hydra's has no `sweep` for `sweep.mode=zip` to set.
    if (request.config_name) {
        ConfigRequest others = request;
        others.overrides = without_sweep_settings(arena, request.overrides);
        if (!compose_outline(arena, registry, others, &bare, error)) return false;
        if (value_get(bare.tree, "sweep"))
            has_settings = !plain;
        else
            request = others;
    }
    const Value *written =
        has_settings ? resolve_at(arena, outline.context, "sweep", NULL, error) : NULL;
    const Instance *options =
        failed(error) ? NULL
                      : instantiate_record(arena, registry, &sweep_record, written, "sweep", error);
    return options &&
           sweep_expand(arena, &request, &outline, *(const SweepOptions *)options->self, jobs,
                        error) &&
           (plain || check_swept_keys(jobs->items[0].swept, error));
}

const char *sweep_label(Arena *arena, const Value *swept) {
    StringList parts = {0};
    for (int i = 0; i < swept->children.count; i++)
        PUSH(arena, &parts,
             str_format(arena, "%s=%s", swept->children.items[i]->key,
                        override_format(arena, swept->children.items[i])));
    return parts.count ? str_join(arena, parts, " ") : "nothing is swept";
}

bool sweep_blame(int job, const Value *swept, Error *error) {
    Arena *arena = arena_new();
    error_context(error, "job %d (%.300s)", job, sweep_label(arena, swept));
    arena_free(arena);
    return false;
}

static const char *job_folder(Arena *arena, const Composition *composition, Error *error) {
    const Value *name = resolve_at(arena, composition->context, "hydra.sweep.subdir", NULL, error);
    if (value_is_null(name) || !name->text || value_is_missing(name) ||
        !sweep_name_is_sound(name->text)) {
        fail_at(error, name ? name->origin : (Origin){0},
                "hydra.sweep.subdir is %s, which names no folder inside the sweep's",
                value_describe(name).text);
        return NULL;
    }
    return name->text;
}

// Of a job's config, only the text is kept.
static bool plan_job(Sweep *sweep, SweepJob job, Error *error) {
    Arena *arena = sweep->arena, *scratch = arena_new();
    job.request.occasion.sweep_dir = sweep->record.path;
    Config *config = launch_config(scratch, sweep->registry, &job.request, error);
    const char *folder = config ? job_folder(scratch, &config->composition, error) : NULL;
    if (folder) {
        value_set(scratch, config->tree, "run_dir", value_new(scratch, VALUE_NULL, (Origin){0}));
        PUSH(arena, &sweep->planned,
             (PlannedJob){job.request, recipe_new(arena, &job.request, config->composition.file),
                          str_copy(arena, config_format(scratch, config->tree))});
        PUSH(arena, &sweep->record.jobs, (SweepEntry){str_copy(arena, folder), job.swept});
    }
    arena_free(scratch);
    return folder || sweep_blame(job.request.occasion.job, job.swept, error);
}

// With a slash at their ends, sorted names put each folder just before those inside it.
static bool check_folders_apart(const Sweep *sweep, Error *error) {
    StringList names = {0};
    for (int i = 0; i < sweep->record.jobs.count; i++)
        PUSH(sweep->arena, &names,
             str_format(sweep->arena, "%s/", sweep->record.jobs.items[i].folder));
    strings_sort(names);
    for (int i = 1; i < names.count; i++) {
        if (!str_starts_with(names.items[i], names.items[i - 1])) continue;
        fail(error, ERROR_CONFIG, "hydra.sweep.subdir puts two jobs into the folder %s",
             names.items[i - 1]);
        return error_hint(error, "add ${hydra.job.num} to it");
    }
    return true;
}

static bool plan_jobs(Sweep *sweep, Error *error) {
    SweepJobList jobs = {0};
    sweep->planned.count = sweep->record.jobs.count = 0;
    if (!sweep_jobs(sweep->arena, sweep->registry, sweep->request, false, &jobs, error))
        return false;
    for (int i = 0; i < jobs.count; i++)
        if (!plan_job(sweep, jobs.items[i], error)) return false;
    return check_folders_apart(sweep, error);
}

Sweep *sweep_plan(Arena *arena, const Registry *registry, const ConfigRequest *request,
                  Error *error) {
    Sweep *sweep = NEW(arena, Sweep);
    *sweep = (Sweep){arena, registry, *request, .record.parallel = 1};
    sweep->request.occasion.in_sweep = true;
    Whereabouts whereabouts;
    if (!whereabouts_load(arena, registry, sweep->request, &whereabouts, error)) return NULL;
    sweep->recipe = recipe_new(arena, request, whereabouts.file);
    sweep->parent = whereabouts.run_dir ? NULL : whereabouts_folder(arena, &whereabouts);
    sweep->record.path =
        sweep->parent ? run_folder_dated_name(arena, sweep->parent) : whereabouts.run_dir;
    return plan_jobs(sweep, error) ? sweep : NULL;
}

static bool touches_swept(const Sweep *sweep, const char *key) {
    const Value *swept = sweep->record.jobs.items[0].swept;
    for (int i = 0; i < swept->children.count; i++)
        if (key_is_within(swept->children.items[i]->key, key)) return true;
    return key_is_within(key, "sweep") || key_is_within(key, "hydra.sweeper");
}

// A job script types the whole command again, so what the sweep has already is passed over.
static bool take_override(Sweep *sweep, StringList typed, const char *text, Error *error) {
    Arena *arena = sweep->arena;
    Override override;
    if (!override_parse(arena, text, &override, error)) return false;
    const char *key = override_key(arena, text);
    if (is_whereabouts_key(key) && override.sweep.type == DOMAIN_ONE) return true;
    if (recipe_has_applied(arena, &sweep->recipe, typed, key)) return true;
    if (override.sweep.type != DOMAIN_ONE || touches_swept(sweep, key)) {
        if (strings_contain(sweep->recipe.overrides, text)) return true;
        fail_at(error, override.origin, "a resumed sweep keeps its jobs, so it cannot take %s",
                text);
        return error_hint(error, "leave out --resume to start another sweep");
    }
    PUSH(arena, &sweep->recipe.later_overrides, text);
    sweep->changed = true;
    return true;
}

static bool has_all_folders(const Sweep *sweep) {
    for (int i = 0; i < sweep->record.jobs.count; i++)
        if (!run_folder_exists(sweep_job_path(sweep->arena, &sweep->record, i))) return false;
    return true;
}

static bool plan_again(Sweep *sweep, Error *error) {
    SweepFolder recorded = sweep->record;
    sweep->record.jobs = (__typeof__(recorded.jobs)){0};
    bool is_same = plan_jobs(sweep, error) && sweep->record.jobs.count == recorded.jobs.count;
    for (int i = 0; is_same && i < recorded.jobs.count; i++)
        is_same = value_equal(sweep->record.jobs.items[i].swept, recorded.jobs.items[i].swept);
    sweep->record = recorded;
    if (is_same) return true;
    fail(error, ERROR_DATA, "the config files now make other jobs");
    return error_context(error, "%s lacks some of its jobs' folders, which cannot be made again",
                         recorded.path);
}

// The folder may be someone else's, whose record must not send the jobs elsewhere.
static StringList without_whereabouts(Arena *arena, StringList overrides) {
    StringList others = {0};
    for (int i = 0; i < overrides.count; i++)
        if (!is_whereabouts_key(override_key(arena, overrides.items[i])))
            PUSH(arena, &others, overrides.items[i]);
    return others;
}

Sweep *sweep_open(Arena *arena, const Registry *registry, const char *path,
                  const ConfigRequest *typed, Error *error) {
    RunFolder *folder = run_folder_lock(arena, path, error);
    const SweepFolder *record = folder ? sweep_folder_read(arena, path, error) : NULL;
    if (!record) return NULL;
    Recipe recipe = summary_recipe(arena, path);
    recipe.later_overrides = without_whereabouts(arena, recipe.later_overrides);
    Sweep *sweep = NEW(arena, Sweep);
    *sweep = (Sweep){arena,  registry, recipe_request(&recipe, typed->builtins),
                     recipe, *record,  .folder = folder};
    if (typed->config_dirs.count) sweep->request.config_dirs = typed->config_dirs;
    for (int i = 0; i < typed->overrides.count; i++)
        if (!take_override(sweep, typed->overrides, typed->overrides.items[i], error)) return NULL;
    return has_all_folders(sweep) || plan_again(sweep, error) ? sweep : NULL;
}

// Another command may have taken the name since the jobs were planned.
static bool make_dated_folder(Sweep *sweep, Error *error) {
    if (!folder_make(sweep->parent, error)) return false;
    while (mkdir(sweep->record.path, 0777) != 0) {
        if (errno != EEXIST)
            return fail_errno(error, ERROR_RUN, "cannot make the folder %s", sweep->record.path);
        sweep->record.path = run_folder_dated_name(sweep->arena, sweep->parent);
        if (!plan_jobs(sweep, error)) return false;
    }
    return true;
}

static bool make_folder(Sweep *sweep, Error *error) {
    if (sweep->parent && !make_dated_folder(sweep, error)) return false;
    const char *path = sweep->record.path;
    if (!run_folder_check_unused(path, error)) return false;
    for (int i = 0; i < sweep->record.jobs.count; i++)
        if (!run_folder_check_unused(sweep_job_path(sweep->arena, &sweep->record, i), error))
            return false;
    return folder_make(path, error) &&
           (sweep->folder = run_folder_lock(sweep->arena, path, error)) &&
           run_folder_check_unused(path, error);
}

bool sweep_claim(Sweep *sweep, Error *error) {
    if (!(sweep->folder || make_folder(sweep, error)) ||
        !summary_mark(sweep->folder, &sweep->recipe, RUN_RUNNING, error) ||
        !sweep_folder_write(&sweep->record, error))
        return false;
    for (int i = 0; i < sweep->planned.count && !failed(error); i++) {
        Arena *scratch = arena_new();
        const PlannedJob *job = &sweep->planned.items[i];
        const char *path = sweep_job_path(scratch, &sweep->record, i);
        const RunFolder *folder =
            run_folder_exists(path) ? NULL : run_folder_create(scratch, path, error);
        if (folder) launch_write(folder, &job->recipe, job->config, RUN_PENDING, error);
        arena_free(scratch);
    }
    return !failed(error);
}

LaunchRequest sweep_job_request(const Sweep *sweep, int job) {
    return (LaunchRequest){
        {.overrides = sweep->recipe.later_overrides, .builtins = sweep->request.builtins},
        .resume = true,
        .run = sweep_job_path(sweep->arena, &sweep->record, job)};
}

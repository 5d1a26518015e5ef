// Turns a sweep's jobs into run folders.
#include "core/train/sweep/sweep.h"

#include "core/base/log.h"
#include "core/config/override.h"
#include "core/train/run/summary.h"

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

// The table must not show a value that never reached the job.
static bool check_values_stand(const Composition *composition, const Value *swept, Error *error) {
    for (int i = 0; i < composition->typed.count; i++) {
        const TypedOverride *own = &composition->typed.items[i];
        const Value *value =
            own->is_group || *own->text == '~' ? NULL : value_get(swept, own->path);
        if (!value || value_equal(value, value_find(composition->tree, own->path))) continue;
        for (int j = i + 1; j < composition->typed.count; j++) {
            const TypedOverride *later = &composition->typed.items[j];
            bool merges = value_is(value, VALUE_MAP) && *later->text != '~';
            if (later->is_group || merges || !key_is_within(own->path, later->path)) continue;
            fail_at(error, later->origin, "%s undoes the sweep over %s", later->text, own->path);
            return error_hint(error, "remove one of the two, or put the sweep last");
        }
    }
    return true;
}

// As in Hydra, the sweep's folder is named before any value is swept.
static void warn_of_own_folder(Arena *arena, const Sweep *sweep, const Settings *settings,
                               const char *folder) {
    const char *whole = sweep->dated ? sweep->dated : sweep->record.path;
    bool is_dated;
    const char *own = whereabouts_new_folder(
        arena, &(Whereabouts){settings->results_dir, settings->experiment_name, settings->run_dir},
        &is_dated);
    if (!sweep->folder && !str_equal(own, whole) &&
        !str_ends_with(own, path_join(arena, "/", folder)) &&
        !argument_sweeps_experiments(sweep->request.experiment))
        log_warning("all jobs go to %s, although its name depends on a swept value; "
                    "hydra.sweep.subdir names their own folders",
                    whole);
}

static void warn_of_idle_settings(const Config *config, const Value *swept) {
    if (composition_typed(&config->composition, "hydra.run.dir"))
        log_warning("hydra.run.dir has no effect on a sweep; hydra.sweep.dir names its folder");
    bool ranks_by_loss = value_is_null(value_find(config->tree, "callbacks.checkpoint.monitor"));
    for (int i = 0; i < swept->children.count && ranks_by_loss; i++)
        if (key_is_within(swept->children.items[i]->key, "loss"))
            log_warning("the jobs' losses differ, so ranking them takes a validation metric: the "
                        "first that they share, or callbacks.checkpoint.monitor");
}

// Of a job's config, only what goes into its folder is kept.
static bool plan_job(Sweep *sweep, SweepJob job, Error *error) {
    Arena *arena = sweep->arena, *scratch = arena_new();
    job.request.occasion.sweep_dir = sweep->record.path;
    Value *swept = value_copy(arena, job.swept);
    config_withdraw_secrets(arena, swept);
    job.swept = swept;
    Config *config = launch_config(scratch, sweep->registry, &job.request, error);
    const char *folder = config && check_values_stand(&config->composition, job.swept, error)
                             ? job_folder(scratch, &config->composition, error)
                             : NULL;
    if (folder) {
        warn_of_own_folder(scratch, sweep, settings_of(config), folder);
        warn_of_idle_settings(config, job.swept);
        value_set(scratch, config->tree, "run_dir", value_new(scratch, VALUE_NULL, (Origin){0}));
        PUSH(arena, &sweep->planned,
             (PlannedJob){job.request, recipe_new(arena, &job.request, config->composition.file),
                          str_copy(arena, config_format(scratch, config->tree)),
                          attachments_copy(arena, config->attachments)});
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

bool sweep_plan_jobs(Sweep *sweep, Error *error) {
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
    bool is_dated;
    const char *path = whereabouts_new_folder(arena, &whereabouts, &is_dated);
    sweep->dated = is_dated ? path : NULL;
    sweep->record.path = is_dated ? run_folder_free_name(arena, path) : path;
    return sweep_plan_jobs(sweep, error) ? sweep : NULL;
}

// Another command may have taken the name since the jobs were planned.
static bool make_dated_folder(Sweep *sweep, Error *error) {
    if (!folder_make(path_parent(sweep->arena, sweep->dated), error)) return false;
    while (mkdir(sweep->record.path, 0777) != 0) {
        if (errno != EEXIST)
            return fail_errno(error, ERROR_RUN, "cannot make the folder %s", sweep->record.path);
        sweep->record.path = run_folder_free_name(sweep->arena, sweep->dated);
        if (!sweep_plan_jobs(sweep, error)) return false;
    }
    return true;
}

static bool make_folder(Sweep *sweep, Error *error) {
    if (sweep->dated && !make_dated_folder(sweep, error)) return false;
    const char *path = sweep->record.path;
    if (!run_folder_check_unused(path, error)) return false;
    for (int i = 0; i < sweep->record.jobs.count; i++)
        if (!run_folder_check_unused(sweep_job_path(sweep->arena, &sweep->record, i), error))
            return false;
    return folder_make(path, error) &&
           (sweep->folder = run_folder_lock(sweep->arena, path, error)) &&
           run_folder_check_unused(path, error);
}

bool sweep_job_has_folder(const Sweep *sweep, int job) {
    const char *path = sweep_job_path(sweep->arena, &sweep->record, job);
    return run_folder_exists(path) || path_is_file(path_join(sweep->arena, path, RUN_CONFIG));
}

bool sweep_claim(Sweep *sweep, Error *error) {
    if (!(sweep->folder || make_folder(sweep, error)) ||
        !summary_reset(sweep->folder, &sweep->recipe, RUN_RUNNING, error) ||
        !sweep_folder_write(&sweep->record, error))
        return false;
    for (int i = 0; i < sweep->planned.count && !failed(error); i++) {
        Arena *scratch = arena_new();
        const PlannedJob *job = &sweep->planned.items[i];
        const char *path = sweep_job_path(scratch, &sweep->record, i);
        const RunFolder *folder = !sweep_job_has_folder(sweep, i)
                                      ? run_folder_create(scratch, path, error)
                                  : sweep->starts_over ? run_folder_lock(scratch, path, error)
                                                       : NULL;
        if (folder)
            launch_write(folder, &job->recipe, job->config, job->attachments, RUN_PENDING, error);
        arena_free(scratch);
    }
    return !failed(error);
}

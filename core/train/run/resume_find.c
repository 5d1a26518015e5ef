// Finds the run that a resume means.
#include "core/train/run/resume.h"

#include "core/base/log.h"
#include "core/train/backup/mirror.h"
#include "core/train/backup/search.h"
#include "core/train/run/remote_runs.h"
#include "core/train/run/summary.h"

// A run that has not saved yet comes first only if the newest one that has is finished.
static const char *pick_run(Arena *arena, StringList folders) {
    for (int i = 0; i < folders.count; i++)
        if (run_folder_checkpoints(arena, folders.items[i]).count ||
            sweep_folder_exists(folders.items[i]))
            return summary_status(folders.items[i]) == RUN_FINISHED ? folders.items[0]
                                                                    : folders.items[i];
    return folders.count ? folders.items[0] : NULL;
}

// Files of one name, such as a/train.yaml and b/train.yaml, keep their runs in one folder. A copy,
// or a file that has moved, is still the same experiment.
static bool are_other_experiments(Arena *arena, const char *first, const char *second) {
    Error *unreadable = NEW(arena, Error);
    Bytes a, b;
    return first && second && file_map(arena, first, &a, unreadable) &&
           file_map(arena, second, &b, unreadable) &&
           (a.size != b.size || memcmp(a.data, b.data, a.size) != 0);
}

static bool is_same_command(Arena *arena, const Recipe *recipe, const char *file,
                            StringList overrides) {
    return recipe_started_with(recipe, overrides) &&
           !are_other_experiments(arena, recipe->experiment, file);
}

static const char *pick_same_command(Arena *arena, StringList folders, const char *file,
                                     StringList overrides) {
    for (int i = 0; i < folders.count; i++) {
        Recipe recipe = summary_recipe(arena, folders.items[i]);
        if (is_same_command(arena, &recipe, file, overrides)) return folders.items[i];
    }
    return NULL;
}

typedef struct {
    Arena *arena;
    const Whereabouts *whereabouts;
    const StringList *overrides; // NULL unless the command must be the same
} Sought;

static bool is_sought(const void *context, const Recipe *recipe, const Value *config) {
    const Sought *sought = context;
    const Whereabouts *whereabouts = sought->whereabouts;
    const Value *run_dir = value_get(config, "run_dir");
    if (whereabouts->run_dir && !whereabouts->pattern)
        return value_is(run_dir, VALUE_STRING) &&
               str_equal(path_expand(sought->arena, run_dir->text), whereabouts->run_dir);
    return !sought->overrides ||
           is_same_command(sought->arena, recipe, whereabouts->file, *sought->overrides);
}

// Starting afresh beside a backup that cannot be reached would bury it under a newer one.
static bool find_backup(Sought sought, const char **source, Error *error) {
    const Whereabouts *whereabouts = sought.whereabouts;
    RemoteRun found;
    if (!backup_search(sought.arena, path_expand(sought.arena, whereabouts->backups),
                       whereabouts->experiment_name, is_sought, &sought, &found, error))
        return error_context(error, "there is no run here, and its backup cannot be looked for");
    *source = found.folder;
    return true;
}

static bool is_same_run(const void *context, const Recipe *recipe, const Value *config) {
    return recipe_is_of_same_run(context, recipe);
}

// The run in `folder`, or its backup if another machine has taken that further.
static const char *furthest_copy(Arena *arena, const Whereabouts *whereabouts, const char *folder) {
    if (summary_status(folder) == RUN_FINISHED) return folder;
    Recipe recipe = summary_recipe(arena, folder);
    long long step =
        json_integer_value(json_object_get(run_folder_manifest(arena, folder), "step"));
    RemoteRun found;
    Error *error = NEW(arena, Error);
    if (!backup_search(arena, path_expand(arena, whereabouts->backups),
                       whereabouts->experiment_name, is_same_run, &recipe, &found, error))
        log_warning("cannot tell whether the backup is ahead of %s: %s", folder, error->message);
    if (!found.folder || found.step <= step) return folder;
    log_info("%s is at step %lld, and its backup is ahead", folder, step);
    return found.folder;
}

static StringList without_backups(StringList folders) {
    int kept = 0;
    for (int i = 0; i < folders.count; i++)
        if (!mirror_exists(folders.items[i])) folders.items[kept++] = folders.items[i];
    folders.count = kept;
    return folders;
}

static StringList only_of_kind(StringList folders, bool sweeps) {
    int kept = 0;
    for (int i = 0; i < folders.count; i++)
        if (sweep_folder_exists(folders.items[i]) == sweeps)
            folders.items[kept++] = folders.items[i];
    folders.count = kept;
    return folders;
}

bool resume_find(Arena *arena, const Registry *registry, const LaunchRequest *request,
                 const Whereabouts *whereabouts, const char **source, Error *error) {
    const char *run = request->resume ? request->run : whereabouts->load_checkpoint_path;
    bool automatic = request->resume && run && str_equal(run, "auto");
    bool newest = !run || (!request->resume && str_equal(run, "latest"));
    StringList folders;
    if (automatic || newest) {
        folders = without_backups(lookup_runs(arena, whereabouts));
    } else if ((is_url(run) || str_ends_with(run, ".ckpt")) && !request->config.occasion.in_sweep) {
        *source = path_expand(arena, run);
        return true;
    } else if (!lookup_named_runs(arena, registry, run, request->config, &folders, error)) {
        return false;
    }
    bool sweeps = request->config.occasion.in_sweep;
    if (sweeps || automatic) folders = only_of_kind(folders, sweeps);
    *source = automatic && (!whereabouts->run_dir || whereabouts->pattern)
                  ? pick_same_command(arena, folders, whereabouts->file, request->config.overrides)
                  : pick_run(arena, folders);
    Sought sought = {arena, whereabouts, automatic ? &request->config.overrides : NULL};
    if ((automatic || newest) && !sweeps && whereabouts->backups) {
        if (*source && !sweep_folder_exists(*source))
            *source = furthest_copy(arena, whereabouts, *source);
        if (!*source && !find_backup(sought, source, error)) return false;
    }
    if (*source || automatic) return true;
    fail(error, ERROR_DATA, "there is no %s in %s",
         sweeps ? "sweep to resume" : "checkpoint to resume from",
         !automatic && !newest  ? run
         : whereabouts->pattern ? whereabouts->pattern
                                : whereabouts_folder(arena, whereabouts));
    return error_hint(error, "name a run with --resume=FOLDER, or use --resume=auto, which starts "
                             "one if there is none");
}

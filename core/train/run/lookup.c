// Searches folders for runs and checkpoints.
#include "core/train/run/lookup.h"

#include "core/base/log.h"
#include "core/config/yaml.h"
#include "core/train/backup/mirror.h"
#include "core/train/sweep/ranking.h"

#include <fnmatch.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>

// results_dir/EXPERIMENT/DATE_TIME, where an experiment's name may have slashes.
enum { DEEPEST_RUN = 8 };

typedef struct {
    const char *path;
    struct timespec touched;
} FoundRun;

typedef LIST(FoundRun) FoundRuns;

static void find_runs(Arena *arena, const char *folder, int depth, FoundRuns *found) {
    if (run_folder_exists(folder) || sweep_folder_exists(folder)) {
        struct stat status = {0};
        if (stat(path_join(arena, folder, RUN_SUMMARY), &status) != 0) stat(folder, &status);
        PUSH(arena, found, (FoundRun){folder, status.st_mtim});
        return;
    }
    StringList names = depth > 0 ? folder_list(arena, folder) : (StringList){0};
    for (int i = 0; i < names.count; i++)
        if (names.items[i][0] != '.')
            find_runs(arena, path_join(arena, folder, names.items[i]), depth - 1, found);
}

static int newest_run_first(const void *first, const void *second) {
    const FoundRun *a = first, *b = second;
    if (a->touched.tv_sec != b->touched.tv_sec)
        return a->touched.tv_sec < b->touched.tv_sec ? 1 : -1;
    if (a->touched.tv_nsec != b->touched.tv_nsec)
        return a->touched.tv_nsec < b->touched.tv_nsec ? 1 : -1;
    return strcmp(b->path, a->path);
}

static StringList newest_first(Arena *arena, FoundRuns found) {
    if (found.count) qsort(found.items, (size_t)found.count, sizeof *found.items, newest_run_first);
    StringList paths = {0};
    for (int i = 0; i < found.count; i++)
        PUSH(arena, &paths, found.items[i].path);
    return paths;
}

static StringList runs_within(Arena *arena, const char *folder, int depth) {
    FoundRuns found = {0};
    find_runs(arena, folder, depth, &found);
    return newest_first(arena, found);
}

// A pattern such as outputs/*/* holds the runs of every experiment.
static bool is_of_experiment(Arena *arena, const char *folder, const Whereabouts *whereabouts) {
    Recipe recipe = summary_recipe(arena, folder);
    if (!whereabouts->run_dir || !whereabouts->experiment_name) return true;
    if (whereabouts->file && recipe.experiment &&
        path_is_same(recipe.experiment, whereabouts->file))
        return true;
    const SweepFolder *sweep =
        sweep_folder_exists(folder) ? sweep_folder_read(arena, folder, &(Error){0}) : NULL;
    if (sweep) folder = sweep_job_path(arena, sweep, 0);
    const Value *config = yaml_read(arena, path_join(arena, folder, RUN_CONFIG), &(Error){0});
    return value_is_text(value_get(config, "experiment_name"), whereabouts->experiment_name);
}

static void find_at(Arena *arena, const Whereabouts *whereabouts, FoundRuns *found) {
    int depth = whereabouts->run_dir ? 0 : whereabouts->experiment_name ? 1 : DEEPEST_RUN;
    if (!whereabouts->pattern) {
        find_runs(arena, whereabouts_folder(arena, whereabouts), depth, found);
        return;
    }
    glob_t matches = {0};
    glob(whereabouts->pattern, 0, NULL, &matches);
    for (size_t i = 0; i < matches.gl_pathc; i++)
        if (is_of_experiment(arena, matches.gl_pathv[i], whereabouts))
            find_runs(arena, str_copy(arena, matches.gl_pathv[i]), depth, found);
    globfree(&matches);
}

StringList lookup_runs(Arena *arena, const Whereabouts *whereabouts) {
    FoundRuns found = {0};
    for (; whereabouts; whereabouts = whereabouts->of_sweeps)
        find_at(arena, whereabouts, &found);
    return newest_first(arena, found);
}

static bool fail_no_run(Arena *arena, const char *run, const char *results_dir, Error *error) {
    StringList runs = runs_within(arena, results_dir, DEEPEST_RUN), names = {0};
    if (str_equal(run, "latest") || !runs.count) {
        fail(error, ERROR_DATA, "%s: there is no such file or run, and %s holds no runs", run,
             results_dir);
        return error_hint(error, "give the run's folder, or add results_dir=FOLDER");
    }
    PUSH(arena, &names, "latest");
    size_t prefix = strlen(path_join(arena, results_dir, ""));
    for (int i = 0; i < runs.count; i++) {
        const char *parent = path_parent(arena, runs.items[i]);
        const char *name = strlen(parent) > prefix ? parent + prefix : runs.items[i];
        bool listed = false;
        for (int j = 0; j < names.count; j++)
            listed |= str_equal(names.items[j], name);
        if (!listed) PUSH(arena, &names, name);
    }
    fail(error, ERROR_DATA, "%s is no checkpoint, run folder or experiment with a run in %s", run,
         results_dir);
    return hint_nearest(error, run, names);
}

// A destination of backups means the same whether it is a folder or a URL.
static StringList backups_within(Arena *arena, const char *folder) {
    StringList runs = runs_within(arena, folder, DEEPEST_RUN), backups = {0};
    for (int i = 0; i < runs.count; i++)
        if (mirror_exists(runs.items[i])) PUSH(arena, &backups, runs.items[i]);
    return backups;
}

static bool looks_like_hub_name(Arena *arena, const char *run) {
    return fnmatch("[[:alnum:]]*/?*", run, FNM_PATHNAME) == 0 &&
           !path_is_folder(path_parent(arena, run));
}

bool lookup_named_runs(Arena *arena, const Registry *registry, const char *run,
                       ConfigRequest request, StringList *folders, Error *error) {
    *folders = runs_within(arena, path_expand(arena, run), 1);
    if (folders->count) return true;
    Whereabouts typed, experiment;
    if (!whereabouts_load(arena, registry, request, &typed, error)) return false;
    bool latest = str_equal(run, "latest");
    *folders = lookup_runs(arena, &(Whereabouts){typed.results_dir, latest ? NULL : run});
    request.experiment = run;
    request.config_name = NULL;
    request.saved = NULL;
    bool is_experiment =
        !latest && whereabouts_load(arena, registry, request, &experiment, NEW(arena, Error));
    if (is_experiment && (!folders->count || experiment.of_sweeps))
        *folders = lookup_runs(arena, &experiment);
    if (!folders->count) *folders = backups_within(arena, path_expand(arena, run));
    if (folders->count) return true;
    fail_no_run(arena, run, typed.results_dir, error);
    bool has_guess = str_starts_with(error->hint, "did you mean");
    return !is_experiment && !has_guess && looks_like_hub_name(arena, run) &&
           error_rehint(error, "%s; a model on the Hugging Face Hub is written hf://%s",
                        str_copy(arena, error->hint), run);
}

static bool is_later(Milestone a, Milestone b) {
    return a.step != b.step ? a.step > b.step : a.logged && !b.logged;
}

bool lookup_newest(Arena *arena, const char *folder, Checkpoint **newest, Error *error) {
    StringList paths = run_folder_checkpoints(arena, folder);
    Checkpoint **all = NEW_ARRAY(arena, Checkpoint *, paths.count);
    Error *damage = NEW_ARRAY(arena, Error, paths.count);
    for (int i = 0; i < paths.count; i++) {
        if (checkpoint_peek(arena, paths.items[i], &all[i], &damage[i]) || !all[i]->too_new)
            continue;
        *error = damage[i];
        return false;
    }
    int chosen;
    do {
        chosen = -1;
        for (int i = 0; i < paths.count; i++)
            if (!failed(&damage[i]) &&
                (chosen < 0 || is_later(all[i]->milestone, all[chosen]->milestone)))
                chosen = i;
    } while (chosen >= 0 && !checkpoint_verify(all[chosen], &damage[chosen]));

    *newest = chosen >= 0 ? all[chosen] : NULL;
    for (int i = 0; i < paths.count; i++) {
        if (i != chosen) checkpoint_close(all[i]);
        if (*newest && failed(&damage[i]))
            log_warning("%s; falling back to %s", damage[i].message, (*newest)->path);
    }
    if (*newest || !paths.count) return true;
    return fail(error, ERROR_DATA, "%s has no valid checkpoint: %s", folder, damage[0].message);
}

static Checkpoint *best_or_newest(Arena *arena, const char *folder, Error *error) {
    const char *best = path_join(arena, folder, RUN_CHECKPOINTS "/" BEST_CHECKPOINT);
    Error *damage = NEW(arena, Error);
    Checkpoint *checkpoint = path_is_file(best) ? checkpoint_open(arena, best, damage) : NULL;
    if (checkpoint) return checkpoint;
    if (failed(damage)) log_warning("%s; taking the run's last checkpoint", damage->message);
    return lookup_newest(arena, folder, &checkpoint, error) ? checkpoint : NULL;
}

// The sweep's own path if no job has a checkpoint.
static const char *best_job(Arena *arena, const Registry *registry, const char *path,
                            Error *error) {
    const SweepFolder *sweep = sweep_folder_read(arena, path, error);
    if (!sweep) return NULL;
    Ranking ranking = ranking_read(arena, registry, sweep);
    ranking_warn_of_changed_data(sweep);
    for (int i = 0; i < ranking.standings.count; i++) {
        Standing standing = ranking.standings.items[i];
        const char *folder = sweep_job_path(arena, sweep, standing.job);
        if (!run_folder_checkpoints(arena, folder).count) continue;
        if (isnan(standing.cost))
            log_warning("no job of %s has a result yet; taking job %d", path, standing.job);
        else if (i || summary_status(path) != RUN_FINISHED)
            log_warning(
                "not all jobs of %s have finished with a checkpoint; job %d is the best so far",
                path, standing.job);
        return folder;
    }
    return path;
}

Checkpoint *lookup_checkpoint(Arena *arena, const Registry *registry, const char *run,
                              ConfigRequest request, Error *error) {
    const char *path = path_expand(arena, run);
    bool is_config = str_ends_with(run, ".yaml") || str_ends_with(run, ".yml");
    if (str_ends_with(run, ".ckpt") || (path_is_file(path) && !is_config))
        return checkpoint_open(arena, path, error);
    StringList folders;
    if (!lookup_named_runs(arena, registry, run, request, &folders, error)) return NULL;
    for (int i = 0; i < folders.count; i++) {
        const char *folder = folders.items[i];
        if (sweep_folder_exists(folder) && !(folder = best_job(arena, registry, folder, error)))
            return NULL;
        if (run_folder_checkpoints(arena, folder).count)
            return best_or_newest(arena, folder, error);
        if (i + 1 < folders.count)
            log_warning("%s has no checkpoint yet", folders.items[i]);
        else
            fail(error, ERROR_DATA, "%s has no checkpoint yet", folders.items[i]);
    }
    return NULL;
}

// Tells from a listing which runs there are, and which of their files are needed.
#include "core/train/run/remote_runs.h"

#include "core/data/dataset.h"
#include "core/train/backup/backup.h"

#include <stdlib.h>

enum { STEPS_TO_RESUME = 2 }; // the newest may be damaged

static int compare_name(const void *name, const void *file) {
    return strcmp(name, ((const StoredFile *)file)->name);
}

static const StoredFile *file_named(StoredFiles files, const char *name) {
    return bsearch(name, files.items, (size_t)files.count, sizeof *files.items, compare_name);
}

// NULL if the file is no checkpoint of a run.
static const char *run_of(Arena *arena, StoredFiles files, const char *name) {
    const char *own = path_name(name), *parent = path_parent(arena, name);
    if (!str_equal(path_name(parent), RUN_CHECKPOINTS) ||
        !(str_equal(own, BEST_CHECKPOINT) || str_equal(own, LAST_CHECKPOINT) ||
          checkpoint_step_named(own) >= 0))
        return NULL;
    const char *folder = strchr(parent, '/') ? path_parent(arena, parent) : "";
    return file_named(files, path_join(arena, folder, RUN_CONFIG)) ? folder : NULL;
}

static int newest_first(const void *first, const void *second) {
    const RemoteRun *a = first, *b = second;
    if (a->modified != b->modified) return a->modified < b->modified ? 1 : -1;
    return strcmp(b->folder, a->folder);
}

ListedRuns remote_runs_among(Arena *arena, StoredFiles files) {
    ListedRuns runs = {0};
    for (int i = 0; i < files.count; i++) {
        const char *folder = run_of(arena, files, files.items[i].name);
        if (!folder) continue;
        if (!runs.count || !str_equal(runs.items[runs.count - 1].folder, folder))
            PUSH(arena, &runs, (RemoteRun){folder});
        RemoteRun *run = &runs.items[runs.count - 1];
        run->modified = max_i64(run->modified, files.items[i].modified);
        run->step = max_i64(run->step, checkpoint_step_named(path_name(files.items[i].name)));
    }
    if (runs.count) qsort(runs.items, (size_t)runs.count, sizeof *runs.items, newest_first);
    return runs;
}

typedef struct {
    Arena *arena;
    StoredFiles all, taken;
    const char *run;
} Picking;

static bool take(Picking *picking, const char *name) {
    const StoredFile *file =
        file_named(picking->all, path_join(picking->arena, picking->run, name));
    if (file) PUSH(picking->arena, &picking->taken, *file);
    return file;
}

// last.ckpt is the newest step's under another name.
static void take_newest(Picking *picking, int count) {
    const char *folder = path_join(picking->arena, picking->run, RUN_CHECKPOINTS "/");
    int64_t before = INT64_MAX;
    for (; count; count--) {
        int64_t newest = -1;
        for (int i = 0; i < picking->all.count; i++) {
            const char *name = picking->all.items[i].name;
            int64_t step =
                str_starts_with(name, folder) ? checkpoint_step_named(name + strlen(folder)) : -1;
            if (step < before) newest = max_i64(newest, step);
        }
        if (newest < 0) break;
        take(picking, checkpoint_name_at(picking->arena, newest));
        before = newest;
    }
    if (before == INT64_MAX) take(picking, RUN_CHECKPOINTS "/" LAST_CHECKPOINT);
}

static void take_run(Arena *arena, StoredFiles *files, const char *run, bool resumes) {
    Picking picking = {arena, *files, .run = run};
    take(&picking, RUN_CONFIG);
    take(&picking, RUN_SUMMARY);
    take(&picking, RUN_METRICS);
    bool has_best = take(&picking, RUN_CHECKPOINTS "/" BEST_CHECKPOINT);
    if (resumes || !has_best) take_newest(&picking, resumes ? STEPS_TO_RESUME : 1);
    if (resumes) {
        take(&picking, RUN_RECORDS);
        take(&picking, RUN_WANDB);
        take(&picking, RUN_LOG);
        take(&picking, BACKUP_RECORD);
    }
    *files = picking.taken;
}

// A sweep is ranked by all its jobs, and a published model's folder may have runs lying in it.
static bool choose_model(Arena *arena, StoredFiles *files, const char **folder, Error *error) {
    ListedRuns runs = remote_runs_among(arena, *files);
    if (!runs.count || file_named(*files, SWEEP_FILE) ||
        (file_named(*files, "config.json") && !file_named(*files, RUN_CONFIG)))
        return true;
    take_run(arena, files, *folder = runs.items[0].folder, false);
    return true;
}

static bool choose_resumed(Arena *arena, StoredFiles *files, const char **folder, Error *error) {
    ListedRuns runs = remote_runs_among(arena, *files);
    if (file_named(*files, SWEEP_FILE)) {
        fail(error, ERROR_CONFIG, "a sweep cannot be resumed from a server");
        return error_hint(error, "copy its folder here, or name one of its jobs");
    }
    if (!runs.count) return fail(error, ERROR_DATA, "it holds no run with a checkpoint");
    take_run(arena, files, *folder = runs.items[0].folder, true);
    return true;
}

const Chooser model_chooser = {"model", choose_model};
const Chooser resume_chooser = {"resume", choose_resumed, .copes_with_damage = true};

bool config_fetch_urls(Arena *arena, const Config *config, UrlPurpose purpose, Error *error) {
    PathFields fields = instance_url_fields(arena, config->settings);
    bool starts = purpose != URLS_TRAINED && !settings_of(config)->resume_training;
    for (int i = 0; i < fields.count; i++) {
        PathField field = fields.items[i];
        if (field.leaf.kind == &dataset_kind || (field.only_starts && !starts)) continue;
        bool is_cached = purpose == URLS_REPLAYED || (purpose == URLS_RESTART && field.only_starts);
        FetchOptions options = {is_cached ? FETCH_CACHED : FETCH_USUAL, &model_chooser};
        if (!remote_fetch_field(field, options, error)) return false;
    }
    return true;
}

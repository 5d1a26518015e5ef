// Lists a destination, and reads what each of its runs was started with.
#include "core/train/backup/search.h"

#include "core/base/log.h"
#include "core/base/utf8.h"
#include "core/config/yaml.h"
#include "core/train/run/run_folder.h"

static bool passes(Storage *storage, const char *run, BackupTest *test, const void *context,
                   Error *error) {
    Arena *arena = storage->arena;
    const char *summary, *config;
    if (!storage_read_text(storage, path_join(arena, run, RUN_SUMMARY), &summary, error) ||
        !storage_read_text(storage, path_join(arena, run, RUN_CONFIG), &config, error))
        return false;
    if (!summary || !config) {
        log_warning("%s is passed over, since it has no %s; --resume takes it by that name",
                    storage_place(storage, arena, run), summary ? RUN_CONFIG : RUN_SUMMARY);
        return false;
    }
    const json_t *json = json_parse(arena, bytes_of_text(summary), RUN_SUMMARY, &(Error){0});
    Recipe recipe = recipe_from_json(arena, json_object_get(json, "recipe"));
    return test(context, &recipe, yaml_parse(arena, RUN_CONFIG, config, &(Error){0}));
}

// Deeper runs are a sweep's jobs, or of an experiment with a longer name.
bool backup_search(Arena *arena, const char *destination, const char *experiment_name,
                   BackupTest *test, const void *context, RemoteRun *found, Error *error) {
    Arena *scratch = arena_new();
    const char *folder =
        experiment_name && storage_name_is_plain(experiment_name) ? experiment_name : "";
    Storage *storage = storage_open(scratch, destination, NULL, error);
    StoredFiles files;
    *found = (RemoteRun){0};
    ListedRuns runs = storage && storage_list(storage, folder, &files, error)
                          ? remote_runs_among(scratch, files)
                          : (ListedRuns){0};
    for (int i = 0; i < runs.count && !found->folder && !failed(error); i++) {
        RemoteRun run = runs.items[i];
        if ((!*folder || str_equal(path_parent(scratch, run.folder), folder)) &&
            passes(storage, run.folder, test, context, error))
            *found = (RemoteRun){storage_place(storage, arena, run.folder), run.modified, run.step};
    }
    arena_free(scratch);
    return !failed(error);
}

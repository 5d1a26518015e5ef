// Reads and writes sweep.yaml.
#include "core/train/sweep/sweep_folder.h"

#include "core/config/yaml.h"

#include <limits.h>

enum { SWEEP_FORMAT_VERSION = 1 };

const char *sweep_job_path(Arena *arena, const SweepFolder *sweep, int job) {
    return path_join(arena, sweep->path, sweep->jobs.items[job].folder);
}

bool sweep_name_is_sound(const char *folder) {
    static const char *const files[] = {SWEEP_FILE, SWEEP_TABLE, RUN_SUMMARY, RUN_LOG,
                                        RUN_CHECKPOINTS};
    for (int i = 0; i < COUNT_OF(files); i++)
        if (strcspn(folder, "/") == strlen(files[i]) && str_starts_with(folder, files[i]))
            return false;
    for (const char *part = folder;; part += strcspn(part, "/") + 1) {
        size_t length = strcspn(part, "/");
        if (!length || length > NAME_MAX || *part == '.') return false;
        if (!part[length]) return true;
    }
}

static bool read_jobs(Arena *arena, const Value *jobs, SweepFolder *sweep) {
    for (int i = 0; value_is(jobs, VALUE_LIST) && i < jobs->children.count; i++) {
        const Value *folder = value_get(jobs->children.items[i], "folder");
        const Value *swept = value_get(jobs->children.items[i], "swept");
        if (!value_is(folder, VALUE_STRING) || !sweep_name_is_sound(folder->text) ||
            !value_is(swept, VALUE_MAP))
            return false;
        PUSH(arena, &sweep->jobs, (SweepEntry){folder->text, swept});
    }
    return sweep->jobs.count;
}

SweepFolder *sweep_folder_read(Arena *arena, const char *path, Error *error) {
    const char *file = path_join(arena, path, SWEEP_FILE);
    const Value *root = yaml_read(arena, file, error);
    if (!root) {
        error->kind = ERROR_DATA;
        return NULL;
    }
    const Value *version = value_get(root, "format_version"),
                *parallel = value_get(root, "parallel_jobs");
    if (value_is(version, VALUE_INT) && version->integer > SWEEP_FORMAT_VERSION) {
        fail(error, ERROR_DATA, "%s has format version %s, and is from a newer kiln", file,
             version->text);
        return NULL;
    }
    SweepFolder *sweep = NEW(arena, SweepFolder);
    sweep->path = path;
    if (value_is(version, VALUE_INT) && value_is(parallel, VALUE_INT) && parallel->integer > 0 &&
        read_jobs(arena, value_get(root, "jobs"), sweep)) {
        sweep->parallel = (int)min_i64(parallel->integer, sweep->jobs.count);
        return sweep;
    }
    fail(error, ERROR_DATA, "%s is damaged: it does not list a sweep's jobs", file);
    error_hint(error, "each job is a run of its own, which --resume=FOLDER continues");
    return NULL;
}

bool sweep_folder_write(const SweepFolder *sweep, Error *error) {
    Arena *arena = arena_new();
    Text text = {.arena = arena};
    text_printf(&text, "format_version: %d\nparallel_jobs: %d\njobs:\n", SWEEP_FORMAT_VERSION,
                sweep->parallel);
    for (int i = 0; i < sweep->jobs.count; i++) {
        Value *job = value_new(arena, VALUE_MAP, (Origin){0});
        value_set(arena, job, "folder",
                  value_string(arena, sweep->jobs.items[i].folder, (Origin){0}));
        value_set(arena, job, "swept", value_copy(arena, sweep->jobs.items[i].swept));
        text_printf(&text, "  - %s\n", yaml_format_inline(arena, job));
    }
    if (yaml_parse(arena, SWEEP_FILE, text.data, error))
        file_write(path_join(arena, sweep->path, SWEEP_FILE), text.data, text.length, error);
    arena_free(arena);
    return !failed(error);
}

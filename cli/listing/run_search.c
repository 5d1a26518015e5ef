// Searches folders for runs, also for those that could not be resumed.
#include "cli/listing/run_search.h"

#include "cli/subject.h"
#include "core/train/run/lookup.h"
#include "core/train/run/summary.h"

#include <sys/stat.h>

enum { DEEPEST_RUN = 8 };

bool folder_is_new(ByteMap *seen, const char *folder) {
    struct stat status;
    if (stat(folder, &status) || !S_ISDIR(status.st_mode)) return false;
    uint64_t identity[] = {status.st_dev, status.st_ino};
    return !byte_map_add(seen, (Bytes){(uint8_t *)identity, sizeof identity}, 0)->value++;
}

// Also one that has lost its checkpoints, or one of its files.
static bool looks_like_run(Arena *arena, const char *folder) {
    static const char *const files[] = {RUN_CONFIG, RUN_OVERRIDES, RUN_SUMMARY, RUN_METRICS};
    int found = 0;
    for (int i = 0; i < COUNT_OF(files); i++)
        found += path_is_file(path_join(arena, folder, files[i]));
    return found >= COUNT_OF(files) - 1 || run_folder_exists(folder) || sweep_folder_exists(folder);
}

static void search(ByteMap *seen, const char *folder, int depth, StringList *runs) {
    Arena *scratch = arena_new();
    StringList names = folder_list(scratch, folder);
    for (int i = 0; i < names.count; i++) {
        const char *path = path_join(scratch, str_equal(folder, ".") ? "" : folder, names.items[i]);
        if (names.items[i][0] == '.' || !folder_is_new(seen, path)) continue;
        if (looks_like_run(scratch, path))
            PUSH(seen->arena, runs, str_copy(seen->arena, path));
        else if (depth > 1)
            search(seen, path, depth - 1, runs);
    }
    arena_free(scratch);
}

StringList runs_beneath(Arena *arena, const char *folder) {
    StringList runs = {0};
    ByteMap seen = {.arena = arena};
    if (folder_is_new(&seen, folder)) search(&seen, folder, DEEPEST_RUN, &runs);
    return runs;
}

// Rows that have been passed on alone still tell a story.
StringList runs_at(Arena *arena, const char *folder) {
    bool is_run = looks_like_run(arena, folder);
    StringList runs = is_run ? (StringList){0} : runs_beneath(arena, folder);
    if (is_run || (!runs.count && path_is_file(path_join(arena, folder, RUN_METRICS))))
        PUSH(arena, &runs, folder);
    return runs;
}

static const char *folder_meant(Arena *arena, const char *word) {
    char *path = path_expand(arena, word);
    for (size_t end = strlen(path); end > 1 && path[end - 1] == '/';)
        path[--end] = '\0';
    const char *parent = path_parent(arena, path);
    bool is_checkpoint = path_is_file(path) && str_equal(path_name(parent), RUN_CHECKPOINTS);
    return is_checkpoint ? path_parent(arena, parent) : path;
}

static bool find(const Invocation *call, const char *word, RunScope scope, StringList *runs,
                 Error *error) {
    Arena *arena = call->arena;
    const char *path = folder_meant(arena, word);
    if ((*runs = runs_at(arena, path)).count) return true;
    if (str_ends_with(path, ".ckpt") && path_is_file(path)) {
        fail(error, ERROR_DATA, "%s lies in no run's folder, and holds no history itself", word);
        return error_hint(error, "give the run's folder");
    }
    Whereabouts typed;
    if (!whereabouts_load(arena, call->registry, call_request(call), &typed, error)) return false;
    *runs = runs_at(arena, path_join(arena, typed.results_dir, word));
    if (runs->count && scope == ALL_RUNS) return true;

    StringList named;
    Error *absence = NEW(arena, Error);
    if (lookup_named_runs(arena, call->registry, word, call_request(call), &named, absence)) {
        *runs = named;
        if (scope == NEWEST_RUN || str_equal(word, "latest")) runs->count = 1;
    }
    if (runs->count || (scope == ALL_RUNS && path_is_folder(path))) return true;
    *error = *absence;
    return explain_no_run(call, word, error);
}

bool runs_named(const Invocation *call, RunScope scope, StringList *runs, Error *error) {
    ByteMap seen = {.arena = call->arena};
    *runs = (StringList){0};
    for (int i = 0; i < call->words.count; i++) {
        StringList found;
        if (!find(call, call->words.items[i], scope, &found, error)) return false;
        for (int j = 0; j < found.count; j++) {
            if (scope == NEWEST_RUN && !summary_check_version(found.items[j], error)) return false;
            if (folder_is_new(&seen, found.items[j])) PUSH(call->arena, runs, found.items[j]);
        }
    }
    return true;
}

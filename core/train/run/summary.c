// Writes and reads summary.json.
#include "core/train/run/summary.h"

#include "core/base/ranks.h"
#include "core/base/system.h"

enum { SUMMARY_FORMAT_VERSION = 1 };

const char *const run_status_names[] = {"running", "finished", "stopped", "failed", "pending"};

static json_t *common_part(Arena *arena, RunStatus status) {
    return json_own(arena, json_pack("{s:i, s:s}", "format_version", SUMMARY_FORMAT_VERSION,
                                     "status", run_status_names[status]));
}

static bool finish(Arena *arena, const RunFolder *folder, const Recipe *recipe, json_t *json,
                   Error *error) {
    json_object_set_new(json, "recipe", recipe_to_json(recipe));
    json_object_set_new(json, "kiln_version", json_string(KILN_VERSION));
    json_object_set_new(json, "compiler", json_string(__VERSION__));
    bool written = json_write_file(path_join(arena, folder->path, RUN_SUMMARY), json, error);
    arena_free(arena);
    return written;
}

bool summary_reset(const RunFolder *folder, const Recipe *recipe, RunStatus status, Error *error) {
    Arena *arena = arena_new();
    return finish(arena, folder, recipe, common_part(arena, status), error);
}

json_t *best_to_json(Best best) {
    if (!best.step) return json_null();
    return json_pack("{s:o, s:s, s:o, s:I}", "monitor", json_from_text(best.key), "mode",
                     best.maximise ? "max" : "min", "value", json_from_number(best.value), "step",
                     (json_int_t)best.step);
}

bool summary_end(const RunFolder *folder, const Recipe *recipe, const Summary *summary,
                 Error *error) {
    Arena *arena = arena_new();
    const Progress *progress = summary->progress;
    json_t *json = common_part(arena, summary->status);
    if (summary->failure) json_object_set_new(json, "error", json_from_text(summary->failure));
    json_object_set_new(json, "step", json_integer(progress->step));
    json_object_set_new(json, "total_steps", json_integer(progress->total_steps));
    json_object_set_new(json, "finished_early", json_boolean(progress->stop));
    json_object_set_new(json, "final",
                        summary->last_row ? json_deep_copy(summary->last_row) : json_object());
    json_object_set_new(json, "best", best_to_json(progress->best));
    json_object_set_new(json, "test", json_object());
    row_to_json(summary->test, json_object_get(json, "test"));
    if (json_object_size(summary->tables)) json_object_set(json, "tables", summary->tables);
    json_object_set_new(
        json, "hardware",
        json_pack("{s:o, s:i, s:I, s:o, s:i}", "cpu", json_from_text(system_cpu_name().text),
                  "cores", system_core_count(), "memory_bytes", (json_int_t)system_memory(),
                  "device", json_from_text(summary->device), "ranks", ranks_count()));
    return finish(arena, folder, recipe, json, error);
}

// Takes over `value`.
static bool amend(const RunFolder *folder, const char *key, json_t *value, Error *error) {
    Arena *arena = arena_new();
    json_t *json = summary_read(arena, folder->path);
    if (!json_is_object(json)) json = common_part(arena, RUN_RUNNING);
    json_object_set_new(json, key, value);
    bool written = json_write_file(path_join(arena, folder->path, RUN_SUMMARY), json, error);
    arena_free(arena);
    return written;
}

bool summary_set_status(const RunFolder *folder, RunStatus status, Error *error) {
    return amend(folder, "status", json_string(run_status_names[status]), error);
}

bool summary_set_length(const RunFolder *folder, int64_t total_steps, Error *error) {
    return amend(folder, "total_steps", json_integer(total_steps), error);
}

json_t *summary_read(Arena *arena, const char *folder) {
    return json_read_file(arena, path_join(arena, folder, RUN_SUMMARY), NEW(arena, Error));
}

bool summary_check_version(const char *folder, Error *error) {
    Arena *arena = arena_new();
    const json_t *summary =
        path_is_file(path_join(arena, folder, RUN_SUMMARY)) ? summary_read(arena, folder) : NULL;
    double version = json_number_value(json_object_get(summary, "format_version"));
    arena_free(arena);
    if (version <= SUMMARY_FORMAT_VERSION) return true;
    fail(error, ERROR_DATA,
         "%s is from a newer kiln: its " RUN_SUMMARY
         " has format version %g, and this one reads %d",
         folder, version, SUMMARY_FORMAT_VERSION);
    return error_hint(error, "update kiln");
}

static bool says_running(const json_t *summary) {
    const char *status = json_string_value(json_object_get(summary, "status"));
    return status && str_equal(status, run_status_names[RUN_RUNNING]);
}

// A trainer writes its last summary before it lets go of the folder, so it is read once more.
json_t *summary_read_current(Arena *arena, const char *folder) {
    json_t *summary = summary_read(arena, folder);
    if (!says_running(summary) || run_folder_is_held(folder)) return summary;
    summary = summary_read(arena, folder);
    if (says_running(summary)) json_object_set_new(summary, "status", json_string("killed"));
    return summary;
}

RunStatus summary_status(const char *folder) {
    Arena *arena = arena_new();
    const char *name = json_string_value(json_object_get(summary_read(arena, folder), "status"));
    RunStatus status = RUN_RUNNING;
    for (int i = 0; name && i < COUNT_OF(run_status_names); i++)
        if (str_equal(name, run_status_names[i])) status = (RunStatus)i;
    arena_free(arena);
    return status;
}

Recipe summary_recipe(Arena *arena, const char *folder) {
    return recipe_from_json(arena, json_object_get(summary_read(arena, folder), "recipe"));
}

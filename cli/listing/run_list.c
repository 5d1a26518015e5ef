// Reads runs' summaries, the ends of their journals, and their configs.
#include "cli/listing/run_list.h"

#include "cli/display/table.h"
#include "cli/listing/run_search.h"
#include "core/base/system.h"
#include "core/config/yaml.h"
#include "core/train/journal/tail.h"
#include "core/train/run/summary.h"
#include "core/train/sweep/sweep_folder.h"

#include <sys/stat.h>

static bool has_file(Arena *arena, const char *folder, const char *name) {
    return path_is_file(path_join(arena, folder, name));
}

// Sets `*status` to NULL if the summary is damaged.
static json_t *read_summary(Arena *arena, const char *folder, const char **status) {
    json_t *summary =
        has_file(arena, folder, RUN_SUMMARY) ? summary_read_current(arena, folder) : NULL;
    *status = json_string_value(json_object_get(summary, "status"));
    StringList known = {(const char **)run_status_names, RUN_PENDING + 1};
    if (*status && !strings_contain(known, *status) && !str_equal(*status, "killed"))
        *status = NULL;
    return summary;
}

static void set_number(json_t *facts, const char *key, const json_t *value) {
    if (json_is_number(value)) json_object_set(facts, key, (json_t *)value);
}

static void set_best(json_t *facts, const json_t *best) {
    const char *monitor, *mode;
    double value;
    if (json_unpack((json_t *)best, "{s:s, s:s, s:F}", "monitor", &monitor, "mode", &mode, "value",
                    &value))
        return;
    json_object_update_new(
        facts, json_pack("{s:s, s:s, s:f}", "monitor", monitor, "mode", mode, "best", value));
    set_number(facts, "best_step", json_object_get(best, "step"));
}

static void set_damaged(ListedRun *run, const char *file) {
    json_object_set_new(run->facts, "status", json_string("damaged"));
    json_object_set_new(run->facts, "error", json_sprintf("its %s is missing or unreadable", file));
}

// Adds it with the facts that runs and sweeps share.
static ListedRun *add_entry(RunList *list, Arena *scratch, const char *folder,
                            const ListedRun *sweep, json_t **summary) {
    const char *status;
    Error *too_new = NEW(scratch, Error);
    *summary = read_summary(scratch, folder, &status);
    if (!summary_check_version(folder, too_new)) {
        *summary = NULL;
        status = "newer";
    }
    Recipe recipe = recipe_from_json(scratch, json_object_get(*summary, "recipe"));
    struct stat file = {0};
    if (recipe.occasion.now <= 0) stat(folder, &file);
    double started =
        recipe.occasion.now > 0 ? 1e-6 * (double)recipe.occasion.now : (double)file.st_mtime;
    ListedRun *run = NEW(list->arena, ListedRun);
    *run = (ListedRun){str_copy(list->arena, folder), .sweep = sweep,
                       .started = sweep ? sweep->started : started, .place = list->runs.count,
                       .results = json_own(list->arena, json_object())};
    run->facts = json_own(
        list->arena,
        json_pack("{s:o, s:s, s:o, s:s?, s:n, s:n, s:n, s:n, s:n, s:n, s:f, s:n, s:o, s:n}", "run",
                  json_from_text(folder), "kind", sweep ? "job" : "run", "sweep",
                  json_from_text(sweep ? sweep->path : NULL), "status", status, "step",
                  "total_steps", "monitor", "mode", "best", "best_step", "age",
                  round(fmax(system_date() - run->started, 0)), "duration", "overrides",
                  json_from_strings(recipe_overrides(scratch, &recipe)), "error"));
    json_t *error = json_object_get(*summary, "error");
    if (json_is_string(error)) json_object_set(run->facts, "error", error);
    if (failed(too_new)) json_object_set_new(run->facts, "error", json_from_text(too_new->message));
    if (!status) set_damaged(run, RUN_SUMMARY);
    PUSH(list->arena, &list->runs, run);
    return run;
}

static const char *text_fact(const ListedRun *run, const char *key) {
    const char *text = json_string_value(json_object_get(run->facts, key));
    return text ? text : "";
}

// One that has not ended has its progress in its journal, and its best in its last checkpoint.
static ListedRun *add_run(RunList *list, const char *folder, const ListedRun *sweep) {
    Arena *scratch = arena_new();
    json_t *summary;
    ListedRun *run = add_entry(list, scratch, folder, sweep, &summary);
    json_t *row = json_object_get(summary, "final"), *state = summary;
    if (!row && !str_equal(text_fact(run, "status"), "newer")) {
        row = journal_row_up_to(scratch, folder, INT64_MAX);
        bool has_saved = has_file(scratch, folder, RUN_CHECKPOINTS "/" LAST_CHECKPOINT);
        state = has_saved ? run_folder_manifest(scratch, folder) : NULL;
    }
    const json_t *sources[] = {state, row, summary};
    for (int i = 0; i < COUNT_OF(sources); i++) {
        set_number(run->facts, "step", json_object_get(sources[i], "step"));
        set_number(run->facts, "total_steps", json_object_get(sources[i], "total_steps"));
    }
    set_number(run->facts, "duration", json_object_get(row, "time"));
    set_best(run->facts, json_object_get(state, "best"));
    const char *key;
    json_t *value;
    json_object_foreach(row, key, value) {
        if (!is_detail_key(key)) json_object_set(run->results, key, value);
    }
    json_object_update(run->results, json_object_get(summary, "test"));
    if (summary && !has_file(scratch, folder, RUN_CONFIG)) set_damaged(run, RUN_CONFIG);
    arena_free(scratch);
    return run;
}

static double number_fact(const ListedRun *run, const char *key) {
    return json_number_value(json_object_get(run->facts, key));
}

// The first job that has a best says what is compared. As in a sweep's ranking, finished jobs win.
static bool is_better(const ListedRun *job, const ListedRun *best) {
    if (!*text_fact(job, "monitor") || !best) return *text_fact(job, "monitor");
    bool is_finished = str_equal(text_fact(job, "status"), "finished");
    if (is_finished != str_equal(text_fact(best, "status"), "finished")) return is_finished;
    double gain = number_fact(job, "best") - number_fact(best, "best");
    return str_equal(text_fact(job, "monitor"), text_fact(best, "monitor")) &&
           (str_equal(text_fact(best, "mode"), "max") ? gain > 0 : gain < 0);
}

static void add_sweep(RunList *list, const char *folder) {
    static const char *const inherited[] = {"monitor", "mode", "best", "best_step"};
    Arena *scratch = arena_new();
    json_t *summary;
    ListedRun *sweep = add_entry(list, scratch, folder, NULL, &summary), *best = NULL;
    sweep->is_sweep = true;
    const SweepFolder *record = sweep_folder_read(scratch, folder, NEW(scratch, Error));
    if (!record && !str_equal(text_fact(sweep, "status"), "newer")) set_damaged(sweep, SWEEP_FILE);
    int finished = 0, jobs = record ? record->jobs.count : 0;
    double seconds = 0;
    for (int i = 0; i < jobs; i++) {
        const char *path = sweep_job_path(scratch, record, i);
        if (!path_is_folder(path)) continue;
        ListedRun *job = add_run(list, path, sweep);
        if (!folder_is_new(&list->seen, path)) list->runs.count--;
        finished += str_equal(text_fact(job, "status"), "finished");
        seconds += number_fact(job, "duration");
        if (is_better(job, best)) best = job;
    }
    for (int i = 0; best && i < COUNT_OF(inherited); i++)
        json_object_set(sweep->facts, inherited[i], json_object_get(best->facts, inherited[i]));
    json_object_update_new(sweep->facts, json_pack("{s:s, s:o, s:i, s:i}", "kind", "sweep",
                                                   "duration", json_from_number(seconds), "jobs",
                                                   jobs, "finished_jobs", finished));
    arena_free(scratch);
}

// The jobs of a sweep that cannot be read are found as runs.
void run_list_add(RunList *list, StringList folders) {
    for (int i = 0; i < folders.count; i++) {
        const char *folder = folders.items[i];
        if (!folder_is_new(&list->seen, folder)) continue;
        if (!sweep_folder_exists(folder)) {
            add_run(list, folder, NULL);
            continue;
        }
        add_sweep(list, folder);
        run_list_add(list, runs_beneath(list->arena, folder));
    }
}

static const Value *config_of(Arena *arena, ListedRun *run) {
    if (!run->config && has_file(arena, run->path, RUN_CONFIG))
        run->config = yaml_read(arena, path_join(arena, run->path, RUN_CONFIG), &(Error){0});
    if (!run->config) run->config = value_new(arena, VALUE_MAP, (Origin){0});
    return run->config;
}

json_t *listed_run_value(Arena *arena, ListedRun *run, const char *key) {
    json_t *fact = json_object_get(run->facts, key);
    if (fact) return fact;
    const Value *setting = strchr(key, '/') ? NULL : value_find(config_of(arena, run), key);
    const Value *name = value_get(setting, "_target_");
    if (setting) return json_own(arena, json_from_value(name ? name : setting));
    json_t *result = json_object_get(run->results, key);
    return result || !strchr(key, '/') ? result : journal_last_value(arena, run->path, key);
}

static void add_key(Arena *arena, StringList *keys, const char *key) {
    if (!strings_contain(*keys, key)) PUSH(arena, keys, key);
}

static void add_setting_keys(Arena *arena, const Value *map, const char *path, StringList *keys) {
    for (int i = 0; value_is(map, VALUE_MAP) && i < map->children.count; i++) {
        const char *key = key_join(arena, path, map->children.items[i]->key);
        add_key(arena, keys, key);
        add_setting_keys(arena, map->children.items[i], key, keys);
    }
}

void listed_run_add_keys(Arena *arena, ListedRun *run, StringList *keys) {
    const char *key;
    json_t *value;
    json_object_foreach(run->facts, key, value) add_key(arena, keys, key);
    json_object_foreach(run->results, key, value) add_key(arena, keys, key);
    add_setting_keys(arena, config_of(arena, run), "", keys);
}

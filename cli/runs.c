// kiln runs: a table of runs, with their status and best values.
#include "cli/display/table.h"
#include "cli/listing/run_query.h"
#include "cli/listing/run_search.h"
#include "core/base/log.h"
#include "core/train/settings/whereabouts.h"

#include <stdio.h>

static bool find_runs(const Invocation *call, RunList *list, Error *error) {
    Arena *arena = call->arena;
    for (int i = 0; i < call->overrides.count; i++) {
        const char *override = call->overrides.items[i];
        if (str_starts_with(override, "results_dir=")) continue;
        fail(error, ERROR_CONFIG, "%s would do nothing: runs takes only results_dir=", override);
        return error_hint(error, "to choose runs, write --where %s", shell_word(arena, override));
    }
    Whereabouts typed;
    if (!whereabouts_load(arena, call->registry, call_request(call), &typed, error)) return false;
    if (!call->words.count && call->overrides.count && !path_is_folder(typed.results_dir)) {
        fail(error, ERROR_DATA, "there is no folder %s", typed.results_dir);
        return error_hint(error, "results_dir names the folder that `kiln train` put the runs in");
    }
    StringList folders;
    if (!runs_named(call, ALL_RUNS, &folders, error)) return false;
    run_list_add(list, call->words.count ? folders : runs_at(arena, typed.results_dir));
    if (!list->runs.count)
        log_info("there are no runs in %s",
                 call->words.count ? str_join(arena, call->words, ", ") : typed.results_dir);
    return true;
}

static json_t *progress_cell(const ListedRun *run) {
    const json_t *done = json_object_get(run->facts, run->is_sweep ? "finished_jobs" : "step");
    const json_t *all = json_object_get(run->facts, run->is_sweep ? "jobs" : "total_steps");
    if (!json_is_integer(all)) return json_is_integer(done) ? json_deep_copy(done) : json_null();
    return json_sprintf("%lld/%lld%s", (long long)json_integer_value(done),
                        (long long)json_integer_value(all), run->is_sweep ? " jobs" : "");
}

static json_t *time_cell(const ListedRun *run, const char *key) {
    const json_t *seconds = json_object_get(run->facts, key);
    return json_is_number(seconds) ? json_string(span_text(json_number_value(seconds)).text)
                                   : json_null();
}

// The first column says already where the run is. What sets a job apart comes first.
static json_t *overrides_cell(Arena *arena, const ListedRun *run) {
    const json_t *error = json_object_get(run->facts, "error");
    const char *status = value_text(arena, json_object_get(run->facts, "status"));
    if (str_equal(status, "damaged") || str_equal(status, "newer"))
        return json_sprintf("(%s)", value_text(arena, error));
    StringList all = {0}, shared = {0}, shown = {0};
    json_to_strings(arena, json_object_get(run->facts, "overrides"), &all);
    if (run->sweep)
        json_to_strings(arena, json_object_get(run->sweep->facts, "overrides"), &shared);
    for (int turn = 0; turn < 2; turn++)
        for (int i = 0; i < all.count; i++)
            if (strings_contain(shared, all.items[i]) == turn &&
                !str_starts_with(all.items[i], "run_dir=") &&
                !str_starts_with(all.items[i], "results_dir="))
                PUSH(arena, &shown, all.items[i]);
    return json_from_text(str_join(arena, shown, " "));
}

// A setting is shown as it is written, and a result is rounded.
static json_t *chosen_cell(Arena *arena, ListedRun *run, const char *key) {
    json_t *value = listed_run_value(arena, run, key);
    if (!value || json_is_null(value)) return json_null();
    bool is_result = strchr(key, '/') || json_object_get(run->results, key) == value;
    return is_result ? json_incref(value) : json_from_text(value_text(arena, value));
}

static json_t *table_row(Arena *arena, ListedRun *run, StringList columns) {
    const json_t *facts = run->facts;
    json_t *row = json_pack(
        "{s:O, s:O, s:O, s:O, s:o, s:o, s:o}", "run", json_object_get(facts, "run"), "status",
        json_object_get(facts, "status"), "monitor", json_object_get(facts, "monitor"), "best",
        json_object_get(facts, "best"), "progress", progress_cell(run), "age",
        time_cell(run, "age"), "duration", time_cell(run, "duration"));
    for (int i = 0; i < columns.count; i++)
        if (!json_object_get(row, columns.items[i]) && !str_equal(columns.items[i], "overrides"))
            json_object_set_new(row, columns.items[i], chosen_cell(arena, run, columns.items[i]));
    json_object_set_new(row, "overrides", overrides_cell(arena, run));
    return row;
}

// The facts hold it flat, so that each part can be a KEY.
static void nest_best(json_t *row) {
    static const char *const parts[][2] = {
        {"monitor", "monitor"}, {"mode", "mode"}, {"value", "best"}, {"step", "best_step"}};
    json_t *best = json_is_null(json_object_get(row, "best")) ? json_null() : json_object();
    for (int i = 0; i < COUNT_OF(parts); i++) {
        json_object_set(best, parts[i][0], json_object_get(row, parts[i][1]));
        json_object_del(row, parts[i][1]);
    }
    json_object_set_new(row, "best", best);
}

static json_t *json_row(Arena *arena, ListedRun *run, StringList columns) {
    json_t *row = json_copy(run->facts), *chosen = json_object();
    nest_best(row);
    json_object_set(row, "final", run->results);
    for (int i = 0; i < columns.count; i++) {
        json_t *value = listed_run_value(arena, run, columns.items[i]);
        json_object_set(chosen, columns.items[i], value ? value : json_null());
    }
    json_object_set_new(row, "columns", chosen);
    return row;
}

static bool run(Invocation *call, Error *error) {
    Arena *arena = call->arena;
    RunList list = {arena, .seen.arena = arena};
    RunQuery query;
    if (!run_query_parse(call, &query, error) || !find_runs(call, &list, error)) return false;
    int found = list.runs.count;
    if (!run_query_apply(&query, call->registry, &list, error)) return false;
    if (found && !list.runs.count) log_info("no run matches");
    if (query.sort_key && !strings_contain(query.columns, query.sort_key))
        PUSH(arena, &query.columns, query.sort_key);
    bool as_json = option_given(call, "json");
    json_t *rows = json_own(arena, json_array());
    for (int i = 0; i < list.runs.count; i++)
        json_array_append_new(
            rows, (as_json ? json_row : table_row)(arena, list.runs.items[i], query.columns));
    if (as_json)
        print_json(arena, rows);
    else if (list.runs.count)
        print_fitted(arena, rows, 3, (int)json_object_size(json_array_get(rows, 0)) - 4);
    return true;
}

const Command runs_command = {
    "runs",
    "[RUN...] [--status STATUS] [--where CONDITION] [--sort KEY] [-c KEYS] [-n COUNT]",
    "a table of runs, with their status and best values",
    "It lists the runs, sweeps and jobs in results, or in the folder that results_dir= names; the\n"
    "newest comes first. A RUN here is an experiment, for all its runs, or any folder to search.\n"
    "\n"
    "A STATUS is running, finished, stopped, failed, killed, pending, damaged or newer. A KEY is\n"
    "a setting such as optimizer.momentum, the last value of a result such as val/accuracy, or "
    "one\n"
    "of best, step, age and duration. A CONDITION compares a KEY by < <= > >= = or !=; text may\n"
    "hold * and ?.\n"
    "\n"
    "  kiln runs classification/fashion_cnn --sort best -n 5\n"
    "  kiln runs --status running,killed\n"
    "  kiln runs --where 'lr<0.01' --where 'age<2d' -c lr,val/accuracy\n",
    .options = {{"status", "STATUS", "only those; several have commas between"},
                {"where", "CONDITION", "only those of which it holds; may be repeated"},
                {"sort", "KEY", "the best first, or where no direction is known the lowest"},
                {"reverse", NULL, "in the opposite order", 'r'},
                {"columns", "KEYS", "show these too, with commas between", 'c'},
                {"count", "COUNT", "only the first so many", 'n'},
                CONFIG_DIR_OPTION,
                JSON_OPTION},
    .most_words = INT32_MAX,
    .takes_overrides = true,
    .run = run,
};

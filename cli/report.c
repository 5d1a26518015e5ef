// kiln report: one HTML page of a run, of several, or of a sweep.
#include "core/report/report.h"

#include "cli/command.h"
#include "core/base/log.h"
#include "core/config/override.h"
#include "core/train/lookup.h"
#include "core/train/sweep_folder.h"

#include <stdio.h>
#include <strings.h>

// Not REPORT_FILE, which a run in the working folder would have.
#define COMPARISON_FILE "comparison.html"

static void add_run(Arena *arena, const char *folder, StringList *runs) {
    for (int i = 0; i < runs->count; i++)
        if (path_is_same(runs->items[i], folder)) return;
    PUSH(arena, runs, folder);
}

static bool add_jobs(Arena *arena, const char *folder, StringList *runs, Error *error) {
    if (!report_own_file(arena, folder, SWEEP_FILE)) {
        fail(error, ERROR_DATA, "%s is a link out of its folder",
             path_join(arena, folder, SWEEP_FILE));
        return error_hint(error, "name the jobs' folders instead");
    }
    const SweepFolder *sweep = sweep_folder_read(arena, folder, error);
    for (int i = 0; sweep && i < sweep->jobs.count; i++) {
        const char *job = sweep_job_path(arena, sweep, i);
        if (report_own_file(arena, folder,
                            path_join(arena, sweep->jobs.items[i].folder, RUN_CONFIG)))
            add_run(arena, job, runs);
        else
            log_warning("%s is left out: it is missing, or a link out of the sweep's folder", job);
    }
    return sweep;
}

// A folder that has been passed on without its checkpoints still has a story.
static bool holds_run(Arena *arena, const char *folder) {
    return run_folder_exists(folder) || sweep_folder_exists(folder) ||
           path_is_file(path_join(arena, folder, RUN_METRICS));
}

// The runs and sweeps that a word means: all those in a folder, or the newest of a name.
static bool find(const Invocation *call, const char *word, StringList *found, Error *error) {
    Arena *arena = call->arena;
    char *path = path_expand(arena, word);
    for (size_t end = strlen(path); end > 1 && path[end - 1] == '/';)
        path[--end] = '\0';
    if (path_is_file(path)) {
        const char *parent = path_parent(arena, path);
        if (str_equal(path_name(parent), RUN_CHECKPOINTS)) path = path_parent(arena, parent);
    }
    if (holds_run(arena, path)) {
        PUSH(arena, found, path);
        return true;
    }
    if (str_ends_with(path, ".ckpt") && path_is_file(path)) {
        fail(error, ERROR_DATA, "%s lies in no run's folder, and holds no history itself", word);
        return error_hint(error, "give the run's folder");
    }
    if (!lookup_named_runs(arena, call->registry, word, call_request(call), found, error))
        return false;
    if (!path_is_same(path_parent(arena, found->items[0]), path)) found->count = 1;
    strings_sort(*found);
    return true;
}

// Any other file could be one that the report is made of.
static bool check_output(const char *output, Error *error) {
    const char *extension = strrchr(path_name(output), '.');
    bool is_page = extension && (!strcasecmp(extension, ".html") || !strcasecmp(extension, ".htm"));
    if (is_page || !path_is_file(output)) return true;
    fail(error, ERROR_CONFIG, "the output would overwrite %s, which is no HTML file", output);
    return error_hint(error, "give -o a name that ends in .html");
}

static bool find_all(const Invocation *call, StringList *named, Error *error) {
    for (int i = 0; i < call->overrides.count; i++) {
        if (str_equal(override_key(call->arena, call->overrides.items[i]), "results_dir")) continue;
        fail(error, ERROR_CONFIG, "%s would do nothing to a report", call->overrides.items[i]);
        return error_hint(error, "it takes only results_dir=FOLDER, where names are sought");
    }
    for (int i = 0; i < call->words.count; i++) {
        StringList found = {0};
        if (!find(call, call->words.items[i], &found, error)) return false;
        for (int j = 0; j < found.count; j++)
            add_run(call->arena, found.items[j], named);
    }
    return true;
}

static bool run(Invocation *call, Error *error) {
    Arena *arena = call->arena;
    StringList named = {0}, runs = {0};
    if (!find_all(call, &named, error)) return false;
    for (int i = 0; i < named.count; i++) {
        if (!sweep_folder_exists(named.items[i]))
            add_run(arena, named.items[i], &runs);
        else if (!add_jobs(arena, named.items[i], &runs, error))
            return false;
    }
    if (!runs.count) return fail(error, ERROR_DATA, "%s has no jobs to show", call->words.items[0]);

    const char *only = named.count == 1 ? named.items[0] : NULL;
    const char *typed = option_value(call, "output");
    const char *output = typed  ? path_expand(arena, typed)
                         : only ? path_join(arena, only, REPORT_FILE)
                                : COMPARISON_FILE;
    if (path_is_folder(output) && typed) output = path_join(arena, output, REPORT_FILE);
    if (!check_output(output, error)) return false;
    Report *report = report_new(arena, only && sweep_folder_exists(only) ? "Sweep" : NULL, runs);
    report_catch_up(report);
    if (!report_write(report, output, 0, error))
        return error_hint(error, "choose another place with -o FILE");
    puts(output);
    return true;
}

const Command report_command = {
    "report",
    "RUN... [OVERRIDE...] [-o FILE]",
    "write one HTML page that shows a run, or compares several",
    "RUN is the folder of a run or a sweep, a folder of those, an experiment's name (its newest\n"
    "run) or latest. The page of one run or sweep is report.html in its folder, and that of\n"
    "several is " COMPARISON_FILE " in this one. results_dir=FOLDER says where names are sought.\n",
    {{"output", "FILE", "write the page there", 'o'}, CONFIG_DIR_OPTION},
    .least_words = 1,
    .most_words = INT32_MAX,
    .takes_overrides = true,
    .run = run,
};

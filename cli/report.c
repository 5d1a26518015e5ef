// kiln report: one HTML page of a run, of several, or of a sweep.
#include "core/report/report.h"

#include "cli/listing/run_search.h"
#include "cli/output.h"
#include "core/base/log.h"
#include "core/config/override.h"
#include "core/train/run/summary.h"
#include "core/train/sweep/sweep_folder.h"

#include <stdio.h>
#include <strings.h>
#include <unistd.h>

// Not REPORT_FILE, which a run in the working folder would have.
#define COMPARISON_FILE "comparison.html"

typedef struct {
    StringList folders;
    ByteMap seen; // a job may be named beside its sweep
} Shown;

static void add_run(Arena *arena, const char *folder, Shown *runs) {
    if (folder_is_new(&runs->seen, folder)) PUSH(arena, &runs->folders, folder);
}

static bool add_jobs(Arena *arena, const char *folder, Shown *runs, Error *error) {
    if (!report_own_file(arena, folder, SWEEP_FILE)) {
        fail(error, ERROR_DATA, "%s is a link out of its folder",
             path_join(arena, folder, SWEEP_FILE));
        return error_hint(error, "name the jobs' folders instead");
    }
    const SweepFolder *sweep = sweep_folder_read(arena, folder, error);
    for (int i = 0; sweep && i < sweep->jobs.count; i++) {
        const char *job = sweep_job_path(arena, sweep, i);
        if (!summary_check_version(job, error)) return false;
        if (report_own_file(arena, folder,
                            path_join(arena, sweep->jobs.items[i].folder, RUN_CONFIG)))
            add_run(arena, job, runs);
        else
            log_warning("%s is left out: it is missing, or a link out of the sweep's folder", job);
    }
    return sweep;
}

static bool check_overrides(const Invocation *call, Error *error) {
    for (int i = 0; i < call->overrides.count; i++) {
        if (str_equal(override_key(call->arena, call->overrides.items[i]), "results_dir")) continue;
        fail(error, ERROR_CONFIG, "%s would do nothing to a report", call->overrides.items[i]);
        return error_hint(error, "it takes only results_dir=FOLDER, where names are sought");
    }
    return true;
}

// Any other name promises another format, or is that of a file which the report is made of.
static const char *typed_output(Arena *arena, const char *typed, Error *error) {
    const char *path = path_expand(arena, typed), *extension = strrchr(path_name(path), '.');
    if (is_standard_stream(typed)) return typed;
    if (path_is_folder(path) || str_ends_with(path, "/"))
        return path_join(arena, path, REPORT_FILE);
    if (extension && (!strcasecmp(extension, ".html") || !strcasecmp(extension, ".htm")))
        return path;
    fail(error, ERROR_CONFIG, "-o %s: a report is an HTML page", typed);
    error_hint(error, "give a name that ends in .html, a folder, or - for standard output");
    return NULL;
}

static bool write_page(const Invocation *call, Report *report, const char *output, Error *error) {
    if (is_standard_stream(output)) {
        Bytes page = report_page(call->arena, report, 0);
        return descriptor_write(STDOUT_FILENO, page.data, page.size) ||
               fail_errno(error, ERROR_RUN, "cannot write to standard output");
    }
    if (!output_prepare(call, NULL, output, error)) return false;
    if (!report_write(report, output, 0, error))
        return error_hint(error, "choose another place with -o FILE");
    puts(output);
    return true;
}

static bool run(Invocation *call, Error *error) {
    Arena *arena = call->arena;
    StringList named;
    if (!check_overrides(call, error) || !runs_named(call, NEWEST_RUN, &named, error)) return false;
    Shown runs = {.seen.arena = arena};
    for (int i = 0; i < named.count; i++) {
        if (!sweep_folder_exists(named.items[i]))
            add_run(arena, named.items[i], &runs);
        else if (!add_jobs(arena, named.items[i], &runs, error))
            return false;
    }
    if (!runs.folders.count)
        return fail(error, ERROR_DATA, "%s has no jobs to show", call->words.items[0]);

    const char *only = named.count == 1 ? named.items[0] : NULL;
    const char *typed = option_value(call, "output");
    const char *output = typed  ? typed_output(arena, typed, error)
                         : only ? path_join(arena, only, REPORT_FILE)
                                : COMPARISON_FILE;
    if (!output) return false;
    Report *report =
        report_new(arena, only && sweep_folder_exists(only) ? "Sweep" : NULL, runs.folders);
    report_catch_up(report);
    report_warn_of_damage(report);
    return write_page(call, report, output, error);
}

const Command report_command = {
    "report",
    "RUN... [OVERRIDE...] [-o FILE]",
    "write one HTML page that shows a run, or compares several",
    "RUN is the folder of a run or a sweep, a folder to search, an experiment's name (its newest\n"
    "run) or latest. The page of one run or sweep is report.html in its folder, and that of\n"
    "several is " COMPARISON_FILE " in this one. results_dir=FOLDER says where names are sought.\n",
    {{"output", "FILE", "write the page there; - is standard output", 'o', .streams = true},
     CONFIG_DIR_OPTION},
    .least_words = 1,
    .most_words = INT32_MAX,
    .takes_overrides = true,
    .run = run,
};

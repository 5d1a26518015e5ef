// One HTML page that tells the story of a run, or compares several, and needs no network.
//
//     Report *report = report_new(arena, "lr sweep", folders);
//     report_catch_up(report);
//     report_write(report, "report.html", 0, error);
//
// The folders may be someone else's, damaged, or still being written. A report reads only regular
// files that lie inside them, and leaves out what it cannot read. Its memory and its size are
// bounded, however long the runs are.
#pragma once

#include "core/base/file.h"

#define REPORT_FILE "report.html"

typedef struct Report Report;

// `title` may be NULL. With one folder the page has all that the run left, and with more it has
// their curves, samples, settings and results.
Report *report_new(Arena *arena, const char *title, StringList folders);
// Reads what the runs have logged since the last call, and returns whether there was anything.
bool report_catch_up(Report *report);
// Of the lines that the last such call could not read.
void report_warn_of_damage(const Report *report);
// If `refresh_seconds` is not 0, the caller will make the page again about
// that often, and it reloads itself.
Bytes report_page(Arena *arena, const Report *report, double refresh_seconds);
// Writes it atomically.
bool report_write(Report *report, const char *path, double refresh_seconds, Error *error);

// The path of a folder's file; NULL unless it is a regular one, and no link leads out of the folder
// on the way to it.
const char *report_own_file(Arena *arena, const char *folder, const char *name);

// One thing that a run logs.
#pragma once

#include "core/formats/image/image.h"
#include "core/train/journal/histogram.h"
#include "core/train/row.h"

typedef enum {
    ENTRY_SCALARS, // a row of metrics.jsonl
    ENTRY_SYSTEM,  // the use of the machine, under keys such as system/cpu_percent
    ENTRY_IMAGE,
    ENTRY_TEXT,
    ENTRY_POINTS,
    ENTRY_HISTOGRAM,
    ENTRY_NOTE,  // a few words in `text` on what happened at the step; it has no key and no file
    ENTRY_START, // of a process, whose first row can be that of `step`; readers pass it over
    ENTRY_KINDS,
} EntryKind;

enum { POINT_SIZE = 6 }; // x, y, z; then red, green and blue, from 0 to 255

typedef struct {
    EntryKind kind;
    int64_t step, epoch;
    double time; // seconds in the training loop so far
    double date; // seconds since 1970; set by the reader

    Row scalars;     // of scalars and the system; a value that was not finite is read as NaN
    const char *key; // of a sample or a histogram: "samples/generated"
    Histogram histogram;
    // A picture, a text or points are given as one of these, and written to a file in samples/: as
    // PNG, as UTF-8, and as a JSON array of arrays. A picture that is read has its size alone.
    Image image;
    const char *text;
    Array points;     // float32 [count, POINT_SIZE]
    const char *file; // set by the reader: within the run's folder
} LogEntry;

// With all that it points to.
LogEntry log_entry_copy(Arena *arena, const LogEntry *entry);
bool log_entry_has_file(const LogEntry *entry);
// Writes that file, and sets `file`.
bool log_entry_write_file(Arena *arena, LogEntry *entry, const char *folder, Error *error);

// Its line of metrics.jsonl or records.jsonl, which the arena owns.
json_t *log_entry_to_json(Arena *arena, const LogEntry *entry);
// The `step` of a line, whatever else it holds; -1 unless that is a whole number.
int64_t log_step_in(const json_t *json);
// False for a line that is damaged, of an unknown kind, or that names a file outside samples/. A
// time that no run can have is damage. Takes NULL.
bool log_entry_from_json(Arena *arena, const json_t *json, bool is_row, LogEntry *entry);

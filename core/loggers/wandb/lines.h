// A journal's entries as the lines of W&B's history, and of its system metrics.
//
// A line of history holds all that a step has logged. Its `_step` counts the lines, since W&B
// drops those that go back, and the run's own step is the metric `step`.
#pragma once

#include "core/net/wandb/client.h"
#include "core/train/journal/reader.h"

// How far one of the two streams has got: its number of lines, and the last of them.
typedef struct {
    int64_t count, step;
    double date;
    int64_t digest; // of its values, but for those that depend on the clock
} Mark;

typedef struct {
    json_t *values;   // null stands for NaN
    WandbFiles files; // that they refer to
} Line;

typedef struct {
    const char *folder;
    JournalReader *reader;
    bool has_ended;       // nothing will be added to the journal
    JournalPlace place;   // just after the last line
    const LogEntry *next; // has been read, and is in no line yet
} Lines;

Lines lines_open(Arena *arena, const char *folder, JournalPlace from, bool has_ended);
// Makes the line of that number. False at the end, and at a step that may still log more.
bool lines_next(Lines *lines, Arena *arena, int64_t number, Line *line);
// Whether lines are made of such entries.
bool is_of_history(const LogEntry *entry);
// From an ENTRY_SYSTEM.
json_t *line_of_system(Arena *arena, const LogEntry *entry);

// W&B's JSON has a bare NaN where ours has null. Parsing gives NULL for what is no object.
const char *line_format(Arena *arena, const json_t *values);
json_t *line_parse(Arena *arena, const char *text);

// That of a stream of `count` lines which ends with this one.
Mark mark_of(const json_t *values, int64_t count);
// Whether the entry was logged no later than the mark's line.
bool mark_covers(Mark mark, const LogEntry *entry);

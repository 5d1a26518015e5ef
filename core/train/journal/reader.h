// Reads a run's journal, in the order of its steps, also while a trainer writes it.
//
//     JournalReader *reader = journal_read(arena, folder, (JournalPlace){0});
//     for (const LogEntry *entry; (entry = journal_next(reader));) ...
//
// It passes over damaged lines, over a row whose step leaps ahead of those around it, and over
// entries whose files are missing or are links: the folder may be someone else's. Where the records
// give no date, entries are dated from the run's start in summary.json, else from the rows' file.
#pragma once

#include "core/train/journal/entry.h"

enum { ROWS_PASSED_OVER = -1 };

// Where a reader is. A zeroed one is the start. It holds until the run is resumed, which may cut
// the files.
typedef struct {
    int64_t rows, records; // bytes into metrics.jsonl, or ROWS_PASSED_OVER, and into records.jsonl
    double date_zero;      // the date at which the run's time would have been 0; 0 at the start
    int64_t step;          // of the last row
} JournalPlace;

// Whole lines that could not be read.
typedef struct {
    int64_t rows, records;
} JournalDamage;

typedef struct JournalReader JournalReader;

// It sees the files as far as they are written now. Missing ones are empty.
JournalReader *journal_read(Arena *arena, const char *folder, JournalPlace from);
// NULL at the end. The entry lasts until the next call.
const LogEntry *journal_next(JournalReader *reader);
// Just after the entry that was returned last.
JournalPlace journal_place(const JournalReader *reader);
// Of what this reader has seen.
JournalDamage journal_damage(const JournalReader *reader);

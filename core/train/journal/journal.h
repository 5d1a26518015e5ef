// A run's journal: the one place that everything is logged to. Rows of scalars go to metrics.jsonl,
// the other entries to records.jsonl, and pictures, texts and points to files in samples/.
//
//     journal_add(journal, (LogEntry){ENTRY_TEXT, step, epoch, time, .key = "samples/text", .text =
//     t});
//
// A thread does the writing, so adding only copies. TensorBoard, W&B and the report read the files
// back: see logger.h.
#pragma once

#include "core/compile/device.h"
#include "core/train/journal/entry.h"
#include "core/train/run/checkpoint.h"

typedef struct Journal Journal;

// Goes on from the milestone: see journal_cut. The use of `device` and of the process is logged
// beside some rows. Freeing the arena writes what is left.
Journal *journal_open(Arena *arena, const char *folder, const char *source, Milestone from,
                      Device *device, Error *error);
// The time of the last row when it was opened; 0 if it had none.
double journal_time_so_far(const Journal *journal);

// A file of a sample that cannot be written costs a warning.
void journal_add(Journal *journal, LogEntry entry);
// Fails once a line could not be written.
bool journal_check(Journal *journal, Error *error);
// Waits until all that was added is on disk, as it must be before a checkpoint that follows it.
bool journal_flush(Journal *journal, Error *error);

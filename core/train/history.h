// metrics.jsonl: one JSON object per logged step, in order.
#pragma once

#include "core/train/callback.h"

typedef struct {
    const char *path;
    int descriptor;
    json_t *last_row; // NULL if there is none yet
} History;

// Opens the file to append to, with the rows of `source` (the same file, or that of a run which is
// being branched) up to the milestone. The steps after it will be logged again.
History *history_open(Arena *arena, const char *path, const char *source, Milestone from,
                      Error *error);
// Writes `step`, `epoch`, `time` and the row.
bool history_append(History *history, const Progress *progress, Error *error);
// The row of a step in the file at `path`; NULL if there is none.
json_t *history_row_at(Arena *arena, const char *path, int64_t step);
// Puts the rows so far on disk, as they must be before a checkpoint that follows them.
bool history_flush(const History *history, Error *error);

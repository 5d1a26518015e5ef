// Looks into a journal's files from their ends, so a long run costs no more than a short one.
#pragma once

#include "core/formats/json.h"

// In bytes, with its line end. A longer one is damage.
enum { LONGEST_JOURNAL_LINE = 16 << 20 };

// The last row of metrics.jsonl up to that step; NULL if there is none.
json_t *journal_row_up_to(Arena *arena, const char *folder, int64_t step);
// The last value of a key; NULL unless it is in the last few megabytes of rows.
json_t *journal_last_value(Arena *arena, const char *folder, const char *key);

// No bytes if the file is missing, or `folder` is NULL.
Bytes journal_map(Arena *arena, const char *folder, const char *name, Error *error);
// The line that holds the byte `at`, with its line end if it has one.
Bytes journal_line_at(Bytes file, size_t at);
// NULL unless it is JSON, and within the limits.
json_t *journal_parse(Arena *arena, Bytes line);

// Takes a journal back to a checkpoint. What came after that will be logged again.
#pragma once

#include "core/train/run_folder.h"

// Leaves in `folder` the journal of `source` up to the milestone. That is the same folder, that of
// a run which is being branched, or NULL for none.
bool journal_cut(const char *folder, const char *source, Milestone from, Error *error);
// The last row of metrics.jsonl up to that step; NULL if there is none.
json_t *journal_row_up_to(Arena *arena, const char *folder, int64_t step);

// Takes a journal back to a checkpoint. What came after that will be logged again.
#pragma once

#include "core/train/journal/tail.h"
#include "core/train/run/run_folder.h"

// Leaves in `folder` the journal of `source` up to the milestone. That is the same folder, that of
// a run which is being branched, or NULL for none. A whole line whose step cannot be read stays,
// unless the milestone is step 0.
bool journal_cut(const char *folder, const char *source, Milestone from, Error *error);

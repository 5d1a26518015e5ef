// A mode of a course, opened.
#pragma once

#include "core/train/evaluator.h"
#include "core/train/step/batch_source.h"

typedef struct {
    Dataset *dataset;
    Task *task;
    BatchSource *source;
    Evaluator *evaluator;
    bool shares_data; // the dataset is an earlier mode's; the place in it is its own
} Mode;

typedef LIST(Mode) ModeList;

// The keys that measuring a split adds to a row in any phase; none if no mode has that split.
Row modes_keys(Arena *arena, ModeList modes, const Course *course, SplitId split);
// Measures those of the phase's modes that have the split. Where there are several modes, the last
// phase also has SPLIT/loss, the sum of theirs: so no earlier phase can leave the best checkpoint.
bool modes_evaluate(ModeList modes, const Course *course, Moment moment, SplitId split,
                    int64_t step, Row *results, Error *error);
// The results so far that are no single numbers.
json_t *modes_tables(Arena *arena, ModeList modes);
// As dataset_fingerprint, of all their data.
const char *modes_fingerprint(Arena *arena, ModeList modes, Error *error);
// Saves or restores where they are in their data.
void modes_sync(ModeList modes, State state);
